//! Two sides as they are typed on a command line, as a configuration that is never written down.

use std::path::Path;

use super::keys::{ByKey, constrained_key, find_key};
use super::places::{GivenSide, side_of};
use crate::base::control::Control;
use crate::base::error::{Error, Result};
use crate::base::pair::{Pair, Side};
use crate::base::prose::listed;
use crate::config::{Config, ScopeFlags, Strategy};
use crate::findings::Summary;
use crate::output::is_stream;

pub struct TypedSides<'a> {
    pub locations: Pair<&'a Path>,
    pub table: Option<&'a str>,
    pub target_table: Option<&'a str>,
    pub keys: &'a [String],
    pub ignored: &'a [String],
    /// A key is looked for among the rows that its `--where` leaves.
    pub scope: &'a ScopeFlags,
    /// The search for a key keeps to it too, since it decides what may leave a backend.
    pub strategy: Option<Strategy>,
}

/// How far to look for a key where none is typed.
#[derive(Clone, Copy)]
pub enum KeySearch<'a> {
    /// A table's constraint, which costs no row.
    Constraints,
    /// A constraint, or else columns that the rows show to be unique. `first_trial` compares by the likeliest of those.
    Rows { first_trial: Option<&'a dyn Fn(Config) -> Result<Summary>> },
}

impl TypedSides<'_> {
    /// The configuration, with a sentence on its key where none was typed.
    pub fn config(&self, search: KeySearch<'_>, control: &Control) -> Result<(Config, Option<String>)> {
        if !self.keys.is_empty() {
            return Ok((self.with_key(self.keys)?, None));
        }
        let comparison = |keys: &[String]| self.with_key(keys)?.with_flags(&self.scope.filter_alone())?.comparison();
        let keyless = comparison(&[])?;
        let has_table = keyless.sql_sides().next().is_some();
        let tries_rows = matches!(search, KeySearch::Rows { .. });
        if has_table || tries_rows {
            self.check_can_be_read_twice()?;
        }
        let mut found = if has_table { constrained_key(&keyless, self.ignored, control)? } else { None };
        if let (None, KeySearch::Rows { first_trial }) = (&found, search) {
            let by_key = first_trial.map(|trial| move |keys: &[String]| trial(self.with_key(keys)?));
            let first_trial = by_key.as_ref().map(|trial| trial as ByKey<'_, Summary>);
            found = match find_key(&comparison, self.ignored, first_trial, control) {
                // No key fits. If the sides do not fit each other either, the comparison with none says so.
                Err(Error::Config(_)) => None,
                found => found?,
            };
        }
        match found {
            Some(key) => {
                let sentence = format!("Key: {}, {}. --key names another.", listed(&key.columns), key.basis);
                Ok((self.with_key(&key.columns)?, Some(sentence)))
            }
            None => {
                let start = if tries_rows { "No key was found. With" } else { "With" };
                let sentence = format!(
                    "{start} no --key, whole rows are compared: an edited row counts as one removed and one added."
                );
                Ok((self.with_key(&[])?, Some(sentence)))
            }
        }
    }

    fn check_can_be_read_twice(&self) -> Result<()> {
        match self.locations.find(|path| is_stream(path)) {
            Some(side) => Err(Error::Config(format!(
                "The {side} is a pipe, which can be read only once, so its key cannot be looked for. Name it with --key."
            ))),
            None => Ok(()),
        }
    }

    fn with_key(&self, keys: &[String]) -> Result<Config> {
        let config = self.of_sides(keys)?;
        Ok(match self.strategy {
            Some(strategy) => config.with_strategy(strategy),
            None => config,
        })
    }

    fn of_sides(&self, keys: &[String]) -> Result<Config> {
        let [Some(source), Some(target)] = Side::BOTH.map(|side| self.locations[side].to_str()) else {
            return self.of_files_with_odd_names(keys);
        };
        let places = Pair::new(
            GivenSide { location: source, table: self.table },
            GivenSide { location: target, table: self.target_table.or(self.table) },
        );
        let sides = Pair::try_from_fn(|side| Ok::<_, Error>(side_of(&places[side], side, true)?.to_connect))?;
        let has_table = sides.as_ref().map(|side| side.get("table").is_some());
        if self.target_table.is_some() && !has_table.target {
            return Err(Error::Config("--target-table names a table, and the target is no database.".into()));
        }
        if self.table.is_some() && !has_table.any(|has_table| *has_table) {
            return Err(Error::Config("--table names a table, and neither side is a database.".into()));
        }
        Config::of_flags(&super::settings(sides.as_ref(), keys, self.ignored))
    }

    /// A path that is not Unicode can only be a file's, and no setting can spell it.
    fn of_files_with_odd_names(&self, keys: &[String]) -> Result<Config> {
        if self.table.or(self.target_table).is_some() || !self.ignored.is_empty() {
            return Err(Error::Config(
                "A path that is not UTF-8 takes no --table or --ignore. Rename the file.".into(),
            ));
        }
        Config::for_files(self.locations.source, self.locations.target, keys)
    }
}
