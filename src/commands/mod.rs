//! Each command from its start to its end. The front ends only parse and print.
//!
//! A command takes a configuration and what a front end asks of it. It gives a result as data, and writes any files
//! through `output/`. Read `run/mod.rs` first: every comparison that gives a verdict goes through it.

pub mod advice;
pub mod contract;
pub mod dbt;
pub mod diff;
pub mod dry_run;
pub mod init;
pub mod run;
pub mod suite;
pub mod validate;
