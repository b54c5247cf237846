//! Exports as databases and their tools write them.

mod empty_rows;
mod escapes;
mod folders;
mod orc;
mod packed;
mod python_json;
