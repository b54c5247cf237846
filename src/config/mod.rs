//! Turns what a user wrote into a [`Comparison`].
//!
//! It takes a configuration file, a suite's file or a dbt project, with the command line's flags. It gives a checked
//! `Comparison` for each pair of tables, or else every problem with its line and column. It connects to nothing.
//!
//! Read `settings.rs` first, which is the file's root as it is written, and then `comparison.rs`, which is what a run
//! works on. `read_tree` below holds the steps between: `yaml` parses the text, `environment` expands its variables,
//! `decode` fills the types, `sides` reads each side by its `type`, and `checks` finds what does not go together.

mod checks;
mod combinations;
mod comparison;
mod dbt;
mod decode;
mod discovery;
mod document;
mod environment;
mod files;
mod hash;
mod location;
mod mentions;
mod number_format;
mod problem;
mod results;
mod rules;
mod scalars;
mod scope;
mod server;
mod settings;
mod sides;
mod sql_sides;
mod structure;
mod suite;
mod yaml;

use std::path::{Path, PathBuf};

pub use checks::SAME_ROWS;
pub use combinations::Feature;
pub use comparison::{Comparison, Data, Keying, Matching, Passing};
pub use dbt::{DbtAdapter, DbtFields, DbtFlags, DbtModel, DbtProject, DbtRelation, dbt_macro_folder};
pub use discovery::{Discover, Discovery, Export};
pub use document::{from_text, read_text, to_yaml};
#[cfg(feature = "delta")]
pub use files::DeltaSide;
pub use files::{EscapesIn, FileFormat, FileOptions, FileSide, Files, LineEnding, StorageOptions, without_credentials};
#[cfg(feature = "iceberg")]
pub use files::{IcebergCatalog, IcebergSide};
pub use hash::stated;
pub use location::{Computed, Location, Relation, Rows, SqlSide};
pub use mentions::Mentions;
pub use number_format::NumberReader;
pub use problem::{PathPart, Position, Problem, path_to};
pub use results::{IS_COMPARED, LoadMode, ResultsTable, Validation};
pub use rules::{CastType, EpochUnit, Rule, WhitespaceMode};
pub(crate) use scalars::Character;
pub use scalars::{Endpoint, Number, Piece, Replacement, Secret, Sentinel, Share, TableName};
#[cfg(test)]
pub use scope::Now;
pub use scope::{Edge, Recheck, Sample, ScopeFlags, Window};
pub use server::{Server, Token, UriForm, UriLogin, UriScheme};
pub use settings::{OutputFormat, SchemaMode, Settings, Strategy};
pub use sides::{Conflict, SideConfig, SideKind, WrittenSide};
pub(crate) use sql_sides::sql_side;
pub use sql_sides::{Check, RestrictedRows, Selection, SqlSettings, more_than_one};
pub use structure::{StructureCheck, StructureKind, SuiteTables, TablePair};
pub use suite::{Suite, is_suite};
#[cfg(feature = "python")]
pub use yaml::{Content, Node};

use crate::base::error::{Error, Result};

/// A checked configuration: the keys, the rules and, unless frames are compared, the two sides.
#[derive(Debug, Clone)]
pub struct Config {
    pub(crate) settings: Settings,
}

/// Everything that reading a configuration found.
#[derive(Default)]
pub struct Reading {
    /// The settings, as far as they could be read. They are only fit to run when there is no problem.
    pub settings: Option<Settings>,
    pub problems: Vec<Problem>,
    /// Unset variables that were read as their own names.
    pub unset_variables: Vec<String>,
    /// The values of the variables that the file uses and that are set.
    pub variable_values: Vec<String>,
    /// The whole file, with its variables expanded.
    #[cfg(feature = "python")]
    pub expanded: Option<Node>,
    /// The sides' `where`, `query` and `computed`, as they were written.
    #[cfg(feature = "python")]
    pub sql_texts: Vec<String>,
    root: Option<yaml::Node>,
}

/// The faults that a reading lets pass, for commands that run no comparison.
#[derive(Clone, Copy, Default)]
pub struct Leniency {
    pub missing_sides: bool,
    pub missing_variables: bool,
    /// The variables were expanded already, so `${` is plain text.
    pub is_expanded: bool,
}

impl Config {
    /// Reads a configuration file.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        read(&read_file(path)?, Leniency::default()).into_config(&path.display().to_string())
    }

    /// Reads a configuration from YAML text. It may leave out `source` and `target`, for use with
    /// [`compare_frames`](crate::compare_frames).
    pub fn from_yaml(text: &str) -> Result<Self> {
        read(text, Leniency { missing_sides: true, ..Leniency::default() }).into_config("The configuration")
    }

    /// Compares two files by their keys, with no rules. With no key, whole rows are compared.
    pub fn for_files(
        source: impl Into<PathBuf>,
        target: impl Into<PathBuf>,
        primary_keys: impl IntoIterator<Item = impl Into<String>>,
    ) -> Result<Self> {
        let file = |path| Some(SideConfig::of(FileSide::at(path)));
        let primary_keys: Vec<String> = primary_keys.into_iter().map(Into::into).collect();
        let primary_keys = Some(primary_keys);
        if let Some(message) = checks::key_fault(primary_keys.as_deref()) {
            return Err(Error::Config(message));
        }
        let source = file(source.into());
        let target = file(target.into());
        Ok(Self { settings: Settings { source, target, primary_keys, ..Settings::default() } })
    }

    /// Reads the settings that a command line stands for. The shell has expanded any variables, and no file has lines
    /// to point to.
    pub(crate) fn of_flags(settings: &serde_json::Value) -> Result<Self> {
        match read(&settings.to_string(), Leniency { is_expanded: true, ..Leniency::default() }) {
            Reading { settings: Some(settings), problems, .. } if problems.is_empty() => Ok(Self { settings }),
            Reading { problems, .. } => {
                Err(Error::Config(Vec::from_iter(problems.iter().map(Problem::by_path)).join("\n")))
            }
        }
    }

    /// Uses this strategy, whatever the file says.
    #[must_use]
    pub fn with_strategy(mut self, strategy: Strategy) -> Self {
        self.settings.strategy = Some(strategy);
        self
    }

    pub(crate) fn with_flags(mut self, flags: &ScopeFlags) -> Result<Self> {
        flags.check_windows(self.settings.window.is_some())?;
        flags.apply(&mut self.settings)?;
        Ok(self)
    }

    pub(crate) fn comparison(&self) -> Result<Comparison> {
        Comparison::resolve(&self.settings, None)
    }
}

/// The text of a configuration file.
pub fn read_file(path: &Path) -> Result<String> {
    let advice = " Name another with -c, or compare two files with `veridelta run SOURCE TARGET --key COLUMN`.";
    read_text(path, "configuration", advice)
}

/// Reads the text of a single comparison's configuration. A suite's is refused.
pub fn read(text: &str, leniency: Leniency) -> Reading {
    let mut problems = Vec::new();
    let refused = |problem| Reading { problems: vec![problem], ..Reading::default() };
    match yaml::parse(text, &mut problems) {
        Ok(root) => match suite::suite_key(&root) {
            Some(entry) => refused(Problem::at(entry.position, "This file is a suite. Run it with `veridelta suite`.")),
            None => read_tree(root, problems, leniency),
        },
        Err(problem) => refused(problem),
    }
}

/// Reads the settings from a parsed file. `problems` are those that parsing found.
fn read_tree(mut root: yaml::Node, mut problems: Vec<Problem>, leniency: Leniency) -> Reading {
    let mut reading = Reading::default();
    let written = environment::sql_texts(&root);
    for key in ["source", "target", "results"].into_iter().filter(|_| !leniency.is_expanded) {
        if let Some(node) = root.entry_mut(key) {
            expand_variables(node, path_to(key, None), leniency, &mut problems, &mut reading);
        }
    }
    #[cfg(feature = "python")]
    reading.expanded.replace(root.clone());
    #[cfg(feature = "python")]
    reading.sql_texts.clone_from(&written);
    let results_side = results::take_side(&mut root, &mut problems);
    let mut settings: Option<Settings> = decode::decode(&root, &mut problems);
    if let Some(settings) = &mut settings {
        let mut read_side = |name| {
            let node = &root.entry(name)?.value;
            if node.is_null() || node.rejected.get() {
                return None;
            }
            SideConfig::read(node, name, &mut problems)
        };
        settings.source = read_side("source");
        settings.target = read_side("target");
        let texts = environment::sql_texts(&root).into_iter().zip(written).filter(|(now, written)| now != written);
        settings.with_variables = texts.map(|(now, written)| (Secret(now.into()), written)).collect();
        settings.results = match (settings.results.take(), results_side) {
            (Some(results), Some(side)) => Some(results::Results { side: Some(side), ..results }),
            _ => None,
        };
        problems.extend(checks::across_settings(settings, &root, leniency.missing_sides));
    }
    problems.sort_by_key(|problem| problem.position);
    Reading { settings, problems, root: Some(root), ..reading }
}

/// Expands the variables below a node, and notes in `reading` which were set and which were not.
fn expand_variables(
    node: &mut yaml::Node,
    mut path: Vec<PathPart>,
    leniency: Leniency,
    problems: &mut Vec<Problem>,
    reading: &mut Reading,
) {
    let Reading { unset_variables: unset, variable_values, .. } = reading;
    let mut lookup = |name: &str, has_fallback: bool| match std::env::var_os(name) {
        Some(value) => {
            let value = value.into_string().map_err(drop)?;
            variable_values.push(value.clone());
            Ok(Some(value))
        }
        None if leniency.missing_variables && !has_fallback => {
            if !unset.iter().any(|known| known == name) {
                unset.push(name.to_owned());
            }
            Ok(Some(name.to_owned()))
        }
        None => Ok(None),
    };
    environment::expand_tree(node, &mut path, &mut lookup, problems);
}

/// One error that lists the problems, a line for each.
fn problems_error(file: &str, problems: &[Problem]) -> Error {
    Error::Config(problems.iter().map(|problem| format!("{file}, {problem}")).collect::<Vec<_>>().join("\n"))
}

impl Reading {
    /// Where a setting was written, or else the nearest one around it.
    pub fn position(&self, path: &[PathPart]) -> Option<Position> {
        checks::position(self.root.as_ref()?, path)
    }

    /// The configuration, or an error that lists its problems. `name` is what that error calls the file.
    pub fn into_config(self, name: &str) -> Result<Config> {
        match self.settings {
            Some(settings) if self.problems.is_empty() => Ok(Config { settings }),
            _ => Err(problems_error(name, &self.problems)),
        }
    }
}
