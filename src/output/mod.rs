//! What a run leaves behind: files, pages, metrics, its report and its results table.
//!
//! This folder takes a run's `Outcome`, or the `Finished` of each of a suite's comparisons, and gives text and files.
//! It decides nothing about a verdict. Read `finished.rs` first, and then `markdown.rs` for a whole output.
//!
//! Every file is written with the same care: `destinations.rs` checks its path before the run, `staging.rs` makes it
//! appear whole or not at all, and `ownership.rs` tells an earlier output from somebody else's file.

mod columnar;
pub mod dbt_macro;
mod destinations;
pub mod diff;
pub mod discrepancies;
pub mod finished;
pub mod html;
pub mod markdown;
pub mod otel;
pub mod ownership;
mod pieces;
pub mod results_table;
pub mod run_report;
mod staging;
pub mod suite;
pub mod text_rows;
pub mod written_files;

pub use destinations::Destinations;
pub use staging::{Staging, is_stdout, is_stream};

/// Where the JSON Schema of an output is published. Scripts look for these addresses.
pub fn schema_url(name: &str) -> String {
    format!("https://veridelta.github.io/veridelta/schema/{name}.schema.json")
}
