//! Exports as databases and their tools write them.

mod escapes;
mod folders;
mod orc;
mod packed;
mod python_json;
