//! `veridelta init`.

use std::path::PathBuf;

use clap::Args;

use super::arguments::DEFAULT_CONFIG;
use super::console::Console;
use crate::base::control::Control;
use crate::base::error::{Error, Result};
use crate::base::pair::Pair;
use crate::commands::init::{self, GivenSide};
use crate::output::{Staging, is_stdout};

#[derive(Args)]
pub struct InitArguments {
    /// A data file, a Delta folder, an Iceberg metadata file, a SQLite or DuckDB file, or the URI of a database or a warehouse.
    source: String,
    /// The side that is checked against the source, in any of the same forms.
    target: String,
    /// The table, for each side that is a database.
    #[arg(short, long, value_name = "NAME")]
    table: Option<String>,
    /// The target's table, if it has another name.
    #[arg(long, value_name = "NAME")]
    target_table: Option<String>,
    /// Write a suite for every table of this schema or dataset. A folder of exports needs no name.
    #[arg(long, value_name = "NAME", conflicts_with_all = ["table", "target_table", "keys"])]
    #[arg(num_args = 0..=1, default_missing_value = "")]
    schema: Option<String>,
    /// The target's schema, if it has another name.
    #[arg(long, value_name = "NAME", requires = "schema")]
    target_schema: Option<String>,
    /// A primary key column, if it is known. Repeat it for a key of several columns.
    #[arg(short, long = "key", value_name = "COLUMN")]
    keys: Vec<String>,
    /// A column to leave out of the comparison. Repeat it for several.
    #[arg(long = "ignore", value_name = "COLUMN", conflicts_with = "schema")]
    ignored: Vec<String>,
    /// The file to write. It must not exist. `-` is stdout.
    #[arg(short, long, value_name = "PATH", default_value = DEFAULT_CONFIG)]
    config: PathBuf,
    /// Let errors hold values from rows.
    #[arg(long)]
    pub show_values: bool,
}

pub fn init(arguments: &InitArguments, console: &Console, control: &Control) -> Result<()> {
    let path = &arguments.config;
    let table = arguments.table.as_deref();
    if path.is_file() && !is_stdout(path) {
        return Err(Error::Config(format!("'{}' exists already. Name another file with -c.", path.display())));
    }
    let source = GivenSide { location: &arguments.source, table };
    let target = GivenSide { location: &arguments.target, table: arguments.target_table.as_deref().or(table) };
    let (text, doubt) = match arguments.schema.as_deref() {
        Some(schema) => {
            let schemas = Pair::new(schema, arguments.target_schema.as_deref().unwrap_or(schema));
            (init::draft_suite(Pair::new(source, target), schemas, control)?, "remarks")
        }
        None => (init::draft(Pair::new(source, target), &arguments.keys, &arguments.ignored, control)?, "key"),
    };
    let mut staging = Staging::default();
    staging.write(path, |out| out.write_all(text.as_bytes()))?;
    staging.commit()?;
    console.end_progress();
    let saved = if is_stdout(path) { String::new() } else { format!("Configuration saved to: {}. ", path.display()) };
    console.note(&format!("{saved}Check its {doubt} and variables before a run."));
    Ok(())
}
