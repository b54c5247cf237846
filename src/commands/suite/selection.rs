//! `--select` and `--exclude`, which choose among a suite's comparisons.

use std::collections::HashSet;

use crate::base::error::{Error, Result};
use crate::base::prose::{fits, listed};

#[derive(Clone, Default, clap::Args)]
pub struct SelectArguments {
    /// Only a suite's comparisons with these names, where `*` and `?` are wildcards. A dbt project also takes dbt's
    /// selectors, such as `orders+` and `tag:nightly`.
    #[arg(short, long, value_name = "NAME", num_args = 1..)]
    pub select: Vec<String>,
    /// Leave these out, even if --select names them. They are written as for --select.
    #[arg(long, value_name = "NAME", num_args = 1..)]
    pub exclude: Vec<String>,
}

impl SelectArguments {
    /// Fails if either flag was given for a file that holds one comparison.
    pub fn check_is_unused(&self) -> Result<()> {
        let flags = [("--select", &self.select), ("--exclude", &self.exclude)];
        match flags.into_iter().find(|(_, values)| !values.is_empty()) {
            Some((flag, _)) => {
                Err(Error::Config(format!("{flag} picks among a suite's comparisons, and this file holds one.")))
            }
            None => Ok(()),
        }
    }
}

/// The patterns in a flag's values, each of which may be a list with commas.
fn patterns(values: &[String]) -> impl Iterator<Item = &str> {
    values.iter().flat_map(|value| value.split(','))
}

/// Whether any of a flag's patterns fits the name.
pub(super) fn is_named(values: &[String], name: &str) -> bool {
    patterns(values).any(|pattern| fits(pattern, name))
}

/// The names that a flag's patterns fit. Where the names `are_complete`, a pattern that fits none is refused.
pub(super) fn named(flag: &str, values: &[String], names: &[&str], are_complete: bool) -> Result<HashSet<String>> {
    let is_idle = |pattern: &&str| are_complete && !names.iter().any(|name| fits(pattern, name));
    if let Some(pattern) = patterns(values).find(is_idle) {
        return Err(Error::Config(format!("{flag} '{pattern}' fits no comparison. These are: {}.", listed(names))));
    }
    Ok(names.iter().filter(|name| is_named(values, name)).map(|name| name.to_string()).collect())
}
