//! The tools that every other folder uses. They take nothing from the rest of the crate, and know nothing of tables.
//!
//! Read `error.rs` first, for the one error type and how it keeps values out of messages. Then `pair.rs`, for the two
//! sides of a comparison, and `control.rs`, for what every step is handed so that it can stop and report.

pub mod confinement;
pub mod control;
pub mod env;
pub mod error;
pub mod hosts;
pub mod http;
pub mod ini;
pub mod may_leave;
pub mod memory;
pub mod pair;
pub mod prose;
pub mod row_text;
pub mod sql_tree;
pub mod templates;
pub mod threads;
pub mod trace;
pub mod withheld;
