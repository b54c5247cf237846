//! What a run works on: the settings, with every default filled in and every choice between them made.

use std::path::{Path, PathBuf};
use std::time::Duration;

use polars::prelude::DataFrame;
use serde_json::json;

use super::dbt::ModelFacts;
use super::files::FileSide;
use super::hash::config_hash;
use super::location::{Location, SqlSide};
use super::results::{Results, ResultsTable};
use super::rules::{Rule, WhitespaceMode};
use super::scalars::Secret;
use super::scalars::{Allowance, Sentinel};
use super::scope::{Now, Recheck, Sample, Window};
use super::settings::{DuplicateKeys, OutputFormat, SchemaMode, Settings, Strategy, UnpairedColumns};
use super::sides::SideConfig;
use super::structure::{StructureCheck, StructureSetting};
use crate::base::error::{Error, Result};
use crate::base::pair::{Pair, Side};

#[derive(Clone)]
pub struct Comparison {
    pub name: String,
    pub sides: Pair<Data>,
    pub matching: Matching,
    pub recheck: Option<Recheck>,
    /// What is compared of the two catalogs, if anything is.
    pub structure: Option<StructureCheck>,
    pub passing: Passing,
    pub strategy: Strategy,
    /// How many undecided rows a keys-only run may fetch.
    pub fetch_undecided: u64,
    pub statement_timeout: Option<Duration>,
    pub outputs: Outputs,
    /// Set where the sides are a dbt model, before and after a change.
    pub model: Option<ModelFacts>,
    /// Changes with any setting but a secret.
    pub config_hash: String,
    pub(crate) with_variables: Vec<(Secret, String)>,
}

#[derive(Clone)]
#[expect(clippy::large_enum_variant, reason = "a run has two")]
pub enum Data {
    Stored(Location),
    Frame(Box<DataFrame>),
}

/// What tells rows apart.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Keying {
    #[default]
    Unique,
    /// A key may repeat, and its rows pair copy for copy.
    Repeated,
    /// Rows pair copy for copy, and the key is every column that is compared exactly.
    Keyless,
}

/// Which rows pair and how, and when their values are equal.
#[derive(Clone, Default)]
pub struct Matching {
    /// Under `totals`, the columns that make a group.
    pub primary_keys: Vec<String>,
    /// Under `totals`, the columns to add up.
    pub summed: Option<Vec<String>>,
    pub segments: Vec<String>,
    pub loose_names: bool,
    pub keys_may_repeat: bool,
    pub window: Option<Window>,
    pub sample: Option<Sample>,
    pub rules: Vec<Rule>,
    pub schema_mode: SchemaMode,
    pub strict_types: bool,
    pub normalize_column_names: bool,
    pub default_absolute_tolerance: Option<Allowance>,
    pub default_relative_tolerance: Option<Allowance>,
    pub nulls_differ: bool,
    pub default_whitespace_mode: WhitespaceMode,
    pub default_null_values: Vec<Sentinel>,
    /// A column of numbers against times differs on every row, where it is otherwise an error. `suggest` can then look
    /// for the unit that they count in.
    pub lets_counts_differ: bool,
}

/// When the counts are a match.
#[derive(Clone, Copy, Default)]
pub struct Passing {
    pub threshold: f64,
    /// Two empty sides are an error, as when a filter may be wrong.
    pub needs_rows: bool,
    /// For each side, whether a column that only it has is drift.
    pub lone_column_fails: Pair<bool>,
}

impl Passing {
    /// The first side whose lone columns fail the comparison, given the names of those that no rule ignores.
    pub fn failing_side(&self, lone_columns: &Pair<Vec<String>>) -> Option<Side> {
        Side::BOTH.into_iter().find(|&side| self.lone_column_fails[side] && !lone_columns[side].is_empty())
    }
}

#[derive(Clone)]
pub struct Outputs {
    /// The folder for files of the differing rows.
    pub folder: Option<PathBuf>,
    pub format: OutputFormat,
    pub results: Option<ResultsTable>,
    /// How many drifting columns a summary lists.
    pub top_columns: usize,
    /// How many changed rows a keys-only run fetches the values of.
    pub preview_rows: usize,
}

impl Comparison {
    /// `frames` stand in for the sides, and are compared locally.
    pub fn resolve(settings: &Settings, frames: Option<Pair<DataFrame>>) -> Result<Self> {
        Self::with_frames(settings, frames.map(|frames| frames.map(Some)).unwrap_or_default())
    }

    /// Resolves the settings, where a frame may stand in for either side.
    pub fn with_frames(settings: &Settings, frames: Pair<Option<DataFrame>>) -> Result<Self> {
        Self::resolve_at(settings, frames, Now::read())
    }

    pub(super) fn resolve_at(settings: &Settings, mut frames: Pair<Option<DataFrame>>, now: Now) -> Result<Self> {
        let written = settings.locations();
        let strategy = if frames.all(Option::is_some) { Strategy::Local } else { asked_strategy(settings) };
        let sides = Pair::try_from_fn(|side| match (frames[side].take(), written[side]) {
            (Some(frame), _) => Ok(Data::Frame(frame.into())),
            (None, Some(location)) => Ok(Data::Stored(location.clone())),
            (None, None) => Err(Error::Config("The configuration needs both `source` and `target`.".into())),
        })?;
        let matching = Matching::resolve(settings, now);
        let is_filtered = written.any(|side| side.is_some_and(picks_rows))
            || matching.window.as_ref().is_some_and(|window| window.since.is_some() || window.until.is_some())
            || matching.sample.is_some();
        Ok(Self {
            name: settings.name.clone().or_else(|| name_of(written.target?)).unwrap_or_else(|| "comparison".into()),
            sides,
            matching,
            recheck: settings.recheck.as_ref().map(|recheck| recheck.resolve()),
            structure: settings.structure.as_ref().and_then(StructureSetting::resolve),
            passing: Passing {
                threshold: settings.threshold.as_ref().map_or(0.0, |threshold| threshold.0),
                needs_rows: is_filtered && !settings.allow_empty,
                lone_column_fails: lone_column_fails(settings),
            },
            strategy,
            fetch_undecided: settings.fetch_undecided.into(),
            statement_timeout: settings.statement_timeout.as_ref().map(|timeout| timeout.0),
            outputs: Outputs {
                folder: settings.output_path.clone(),
                format: settings.output_format,
                results: settings.results.as_ref().map(Results::resolve).transpose()?,
                top_columns: settings.report_top_columns_limit.unwrap_or(5) as usize,
                preview_rows: settings.pushdown_sample_rows as usize,
            },
            model: None,
            config_hash: config_hash(settings),
            with_variables: settings.with_variables.clone(),
        })
    }

    /// A sentence for each column of a dbt model whose type changed its family. Any of them fails the comparison.
    pub fn retyped_columns(&self) -> &[String] {
        self.model.as_ref().and_then(|model| model.retyped.as_deref()).unwrap_or_default()
    }

    /// A side's SQL with its variables by name, since any of them may be a secret.
    pub fn as_written(&self, sql: String) -> String {
        let texts = self.with_variables.iter().filter(|(expanded, _)| !expanded.expose().is_empty());
        let found =
            texts.filter(|(expanded, _)| sql.contains(expanded.expose())).max_by_key(|(text, _)| text.expose().len());
        found.map_or(sql.clone(), |(expanded, written)| sql.replace(expanded.expose(), written))
    }

    /// Whether the text holds SQL of a side that had a variable in it.
    pub fn has_variable(&self, sql: &str) -> bool {
        self.as_written(sql.to_owned()) != sql
    }

    /// What the variables in the sides' SQL have expanded to.
    pub fn variable_values(&self) -> Vec<String> {
        self.with_variables
            .iter()
            .flat_map(|(expanded, written)| super::environment::values_in(expanded.expose(), written))
            .collect()
    }

    /// One file on both sides, for a command that reads one side alone.
    pub fn of_file(path: &Path) -> Result<Self> {
        let file = Some(SideConfig::of(FileSide::at(path.into())));
        Self::resolve(&Settings { source: file.clone(), target: file, ..Settings::default() }, None)
    }

    /// Where each side is stored, unless it is a frame.
    pub fn locations(&self) -> Pair<Option<&Location>> {
        self.sides.as_ref().map(|data| match data {
            Data::Stored(location) => Some(location),
            Data::Frame(_) => None,
        })
    }

    pub fn sql(&self, side: Side) -> Option<&SqlSide> {
        self.locations()[side]?.sql()
    }

    /// The sides that are in a SQL backend.
    pub fn sql_sides(&self) -> impl Iterator<Item = &SqlSide> {
        Side::BOTH.into_iter().filter_map(|side| self.sql(side))
    }
}

impl Matching {
    pub fn keying(&self) -> Keying {
        match (self.primary_keys.is_empty(), self.keys_may_repeat) {
            _ if self.summed.is_some() => Keying::Unique,
            (true, _) => Keying::Keyless,
            (false, true) => Keying::Repeated,
            (false, false) => Keying::Unique,
        }
    }

    /// The defaults that can make values match, with their values.
    pub fn defaults(&self) -> Vec<(&'static str, String)> {
        let gap =
            |allowance: &Option<Allowance>| Some(allowance.as_ref().filter(|gap| !gap.0.is_zero())?.0.to_string());
        let mode = self.default_whitespace_mode;
        let sentinels = &self.default_null_values;
        let all = [
            ("default_absolute_tolerance", gap(&self.default_absolute_tolerance)),
            ("default_relative_tolerance", gap(&self.default_relative_tolerance)),
            ("default_whitespace_mode", (mode != WhitespaceMode::None).then(|| json!(mode).to_string())),
            ("default_null_values", (!sentinels.is_empty()).then(|| json!(sentinels).to_string())),
        ];
        all.into_iter().filter_map(|(name, value)| Some((name, value?))).collect()
    }

    /// What each rule, and the defaults, select, with the settings in them that can make values match.
    pub fn written_rules(&self) -> Vec<(String, Vec<String>)> {
        let of_rule = |rule: &Rule| {
            let pattern = rule.pattern.iter().map(|pattern| format!("/{}/", pattern.0));
            let selected = Vec::from_iter(rule.column_names.iter().cloned().chain(pattern)).join(", ");
            let is_naming = |name: &str| ["column_names", "pattern", "rename_to"].contains(&name);
            let set = rule
                .fields()
                .into_iter()
                .filter(|(name, value)| !is_naming(name) && !value.is_null() && *value != false);
            (selected, set.map(|(name, _)| name).collect::<Vec<_>>())
        };
        let defaults = self.defaults().into_iter().map(|(name, _)| name.to_owned());
        let all = self.rules.iter().map(of_rule).chain([("*".to_owned(), defaults.collect())]);
        all.filter(|(_, settings)| !settings.is_empty()).collect()
    }

    pub fn resolve(settings: &Settings, now: Now) -> Self {
        let seed = settings.sample_seed.unwrap_or(0);
        let totals = settings.totals.as_ref();
        Self {
            primary_keys: totals.map(|totals| totals.by.clone()).or(settings.primary_keys.clone()).unwrap_or_default(),
            summed: totals.map(|totals| totals.sum.clone()),
            segments: settings.segments.clone(),
            loose_names: settings.loose_names,
            keys_may_repeat: settings.duplicate_keys == Some(DuplicateKeys::Pair),
            window: settings.window.as_ref().map(|window| window.resolve(now)),
            sample: settings.sample_fraction.as_ref().and_then(|fraction| Sample::of(fraction.0, seed)),
            rules: settings.rules.clone().unwrap_or_default(),
            schema_mode: settings.schema_mode.unwrap_or_default(),
            strict_types: settings.strict_types,
            normalize_column_names: settings.normalize_column_names,
            default_absolute_tolerance: settings.default_absolute_tolerance.clone(),
            default_relative_tolerance: settings.default_relative_tolerance.clone(),
            nulls_differ: settings.default_treat_null_as_equal == Some(false),
            default_whitespace_mode: settings.default_whitespace_mode,
            default_null_values: settings.default_null_values.clone(),
            lets_counts_differ: false,
        }
    }
}

/// A column that the target lost is lost data, so it passes only where a setting says so. A new column is not.
fn lone_column_fails(settings: &Settings) -> Pair<bool> {
    let allows_removals = matches!(settings.schema_mode, Some(SchemaMode::Intersection | SchemaMode::AllowRemovals));
    match settings.unpaired_columns {
        Some(UnpairedColumns::Drift) => Pair::new(true, true),
        Some(UnpairedColumns::Warn) => Pair::new(false, false),
        None => Pair::new(!allows_removals, false),
    }
}

/// The strategy that is named by `strategy`, or else by `pushdown` on the sides.
fn asked_strategy(settings: &Settings) -> Strategy {
    match (settings.strategy, settings.pushdown_flags()) {
        (Some(strategy), _) => strategy,
        (None, [Some(true), Some(true)]) => Strategy::Pushdown,
        (None, [Some(false), _] | [_, Some(false)]) => Strategy::Local,
        (None, _) => Strategy::Auto,
    }
}

fn picks_rows(side: &Location) -> bool {
    side.shaping_settings().iter().any(|(setting, _)| ["where", "query", "skip_footer"].contains(setting))
}

/// The name of a side's table or file.
fn name_of(location: &Location) -> Option<String> {
    match location {
        Location::Files(files) => Some(Path::new(&files.name()).file_stem()?.to_string_lossy().into_owned()),
        Location::Sql(side) => side.table_as_written.as_ref()?.last().cloned(),
    }
}

impl std::fmt::Display for Data {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Stored(location) => location.fmt(f),
            Self::Frame(_) => f.write_str("a frame"),
        }
    }
}
