//! `veridelta init` and `veridelta mcp`.

use std::path::PathBuf;

use clap::Args;

use super::arguments::DEFAULT_CONFIG;
use super::console::Console;
use crate::control::Control;
use crate::error::{Error, Result};
use crate::mcp::{self, Permissions};
use crate::pair::Pair;
use crate::report::Staging;
use crate::starter::{self, Place};

#[derive(Args)]
pub struct InitArguments {
    /// A data file, a Delta or Iceberg folder, a SQLite or DuckDB file, or a database's URI.
    source: String,
    /// The same, for the side that is checked.
    target: String,
    /// The table, for each side that is a database.
    #[arg(short, long, value_name = "NAME")]
    table: Option<String>,
    /// The target's table, if it has another name.
    #[arg(long, value_name = "NAME")]
    target_table: Option<String>,
    /// A primary key column, if it is known. Repeat it for a key of several columns.
    #[arg(short, long = "key", value_name = "COLUMN")]
    keys: Vec<String>,
    /// The file to write. It must not exist.
    #[arg(short, long, value_name = "PATH", default_value = DEFAULT_CONFIG)]
    config: PathBuf,
}

pub fn init(arguments: &InitArguments, console: &Console, control: &Control) -> Result<()> {
    let (path, table) = (&arguments.config, arguments.table.as_deref());
    if path.is_file() {
        return Err(Error::Config(format!("'{}' exists already. Name another file with -c.", path.display())));
    }
    let source = Place { location: &arguments.source, table };
    let target = Place { location: &arguments.target, table: arguments.target_table.as_deref().or(table) };
    let (text, mut staging) =
        (starter::draft(Pair::new(source, target), &arguments.keys, control)?, Staging::default());
    staging.write(path, |out| out.write_all(text.as_bytes()))?;
    staging.commit()?;
    console.end_progress();
    console.note(&format!("Configuration saved to: {}. Check its key and variables before a run.", path.display()));
    Ok(())
}

#[derive(Args)]
pub struct McpArguments {
    /// A folder whose files the tools may use. Repeat it for more. Relative paths start at the first.
    #[arg(long = "root", value_name = "DIR", default_value = ".", value_parser = folder)]
    roots: Vec<PathBuf>,
    /// Let the tools return values from the data.
    #[arg(long)]
    allow_row_values: bool,
    /// Let the tools run a side's `query` or `where`, and write `results`.
    #[arg(long)]
    allow_queries: bool,
    /// The most rows, value map entries or example keys in one answer.
    #[arg(long, value_name = "N", default_value_t = 50, value_parser = clap::value_parser!(u32).range(1..))]
    max_rows: u32,
    /// Log each file, connection and statement on stderr, with no SQL text, value or credential.
    #[arg(short, long)]
    pub verbose: bool,
}

fn folder(path: &str) -> Result<PathBuf, &'static str> {
    std::fs::canonicalize(path).ok().filter(|path| path.is_dir()).ok_or("it is not a directory")
}

pub fn mcp(arguments: &McpArguments, control: &Control) -> Result<()> {
    let McpArguments { roots, allow_row_values, allow_queries, max_rows, .. } = arguments;
    std::env::set_current_dir(&roots[0])
        .map_err(|error| Error::Config(format!("The root '{}' cannot be entered: {error}.", roots[0].display())))?;
    let permissions = Permissions {
        roots: roots.clone(),
        row_values: *allow_row_values,
        queries: *allow_queries,
        max_rows: *max_rows as usize,
    };
    mcp::serve(permissions, control)
}
