//! The arguments that name two sides in place of a configuration file.

use std::path::PathBuf;

use clap::Args;

use super::console::Console;
use crate::base::control::Control;
use crate::base::error::Result;
use crate::base::pair::Pair;
use crate::commands::init::{KeySearch, TypedSides};
use crate::config::{Config, ScopeFlags, Strategy};

#[derive(Args)]
pub struct SideArguments {
    /// A data file, a Delta folder, an Iceberg metadata file, a SQLite or DuckDB file, or the URI of a database or a
    /// warehouse. It takes the place of a configuration file.
    #[arg(index = 1, requires = "target_side", conflicts_with = "config")]
    pub source: Option<PathBuf>,
    /// The side that is checked against the source, in any of the same forms.
    #[arg(index = 2, id = "target_side", value_name = "TARGET")]
    pub target: Option<PathBuf>,
    /// The table, for each side that is a database.
    #[arg(short, long, value_name = "NAME", requires = "source", conflicts_with = "config")]
    table: Option<String>,
    /// The target's table, if it has another name.
    #[arg(long, value_name = "NAME", requires = "source", conflicts_with = "config")]
    target_table: Option<String>,
    /// A primary key column. Repeat it for a key of several columns [default: a table's constraint].
    #[arg(short, long = "key", value_name = "COLUMN", requires = "source", conflicts_with = "config")]
    keys: Vec<String>,
    /// A column to leave out of the comparison. Repeat it for several.
    #[arg(long = "ignore", value_name = "COLUMN", requires = "source", conflicts_with = "config")]
    ignored: Vec<String>,
}

impl SideArguments {
    /// The configuration of the two sides, or `None` where none were typed. It says which key it has found.
    pub fn config(
        &self,
        search: KeySearch<'_>,
        (scope, strategy): (&ScopeFlags, Option<Strategy>),
        console: &Console,
        control: &Control,
    ) -> Result<Option<Config>> {
        let (Some(source), Some(target)) = (&self.source, &self.target) else { return Ok(None) };
        let typed = TypedSides {
            locations: Pair::new(source, target),
            table: self.table.as_deref(),
            target_table: self.target_table.as_deref(),
            keys: &self.keys,
            ignored: &self.ignored,
            scope,
            strategy,
        };
        // The search for a key is no part of the run that is reported.
        let (config, on_key) = typed.config(search, &Control { trace: Default::default(), ..control.clone() })?;
        on_key.iter().for_each(|sentence| console.note(sentence));
        Ok(Some(config))
    }
}
