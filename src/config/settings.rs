//! The root of the configuration file, as it is written. A run works on the `Comparison` that it resolves to.

use std::fmt;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::decode::read_apart;
use super::location::Location;
use super::results::Results;
use super::rules::{Rule, WhitespaceMode};
use super::scalars::{Allowance, Fraction, Secret, Sentinel, Share, Span};
use super::scope::{RecheckSettings, WindowSettings};
use super::sides::SideConfig;
use super::structure::StructureSetting;
use crate::base::pair::{Pair, Side};

/// Two tables to compare, and the rules under which they hold the same data.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[schemars(title = "Veridelta configuration", deny_unknown_fields, extend("required" = ["source", "target"]))]
#[schemars(extend("oneOf" = [{"required": ["primary_keys"]}, {"required": ["totals"]}]))]
pub struct Settings {
    /// The comparison's name, in reports and the results table. By default, that of the target's table or file.
    pub name: Option<String>,
    /// The side that is taken as right, such as the old system.
    #[serde(default, deserialize_with = "read_apart")]
    #[schemars(!default)]
    pub source: Option<SideConfig>,
    /// The side that is checked against it.
    #[serde(default, deserialize_with = "read_apart")]
    #[schemars(!default)]
    pub target: Option<SideConfig>,
    /// The columns that identify a row, by their target names. With none, whole rows are compared, copy for copy.
    #[serde(default)]
    #[schemars(!default, with = "Vec<String>")]
    pub primary_keys: Option<Vec<String>>,
    /// In place of `primary_keys`: compare each side's row count and sums, group by group.
    #[serde(default)]
    #[schemars(!default, with = "Totals")]
    pub totals: Option<Totals>,
    /// Whether a key may repeat. Default error.
    pub duplicate_keys: Option<DuplicateKeys>,
    /// Compare only recent rows, or only rows that have settled.
    pub window: Option<WindowSettings>,
    /// Compare this share of the keys, picked by their hashes.
    pub sample_fraction: Option<Fraction>,
    /// Picks other keys for the sample. Default 0.
    pub sample_seed: Option<u64>,
    /// Tell rows in flight from drift, on tables that are being written.
    pub recheck: Option<RecheckSettings>,
    /// How particular columns are compared.
    pub rules: Option<Vec<Rule>>,
    /// The highest passing share of differing rows: (added + removed + changed) / source rows. Default 0.
    pub threshold: Option<Share>,
    /// Which columns may be on one side only. With none, the target may gain columns, and one that it lost is drift.
    pub schema_mode: Option<SchemaMode>,
    /// What a column means that is on one side only, and that no rule ignores. With none, `schema_mode` decides.
    pub unpaired_columns: Option<UnpairedColumns>,
    /// Leftover columns, and discovered tables, also pair where their names differ only in case, _, - and spaces.
    #[serde(default)]
    pub loose_names: bool,
    /// Columns, for each of whose values the added, removed and changed rows are counted.
    #[serde(default)]
    pub segments: Vec<String>,
    /// Make a column mismatch on every row when its two types differ.
    #[serde(default)]
    pub strict_types: bool,
    /// Trim and lowercase all column names, and the names in keys and rules.
    #[serde(default)]
    pub normalize_column_names: bool,
    /// The absolute tolerance of numeric columns whose rule sets none. Default 0.
    pub default_absolute_tolerance: Option<Allowance>,
    /// The relative tolerance of numeric columns whose rule sets none. Default 0.
    pub default_relative_tolerance: Option<Allowance>,
    /// Whether two NULLs match, in columns whose rule does not say. Default true.
    pub default_treat_null_as_equal: Option<bool>,
    /// The whitespace mode of text columns whose rule sets none. Default none.
    #[serde(default)]
    pub default_whitespace_mode: WhitespaceMode,
    /// Values that become NULL in the columns of their type whose rule sets no `null_values`.
    #[serde(default)]
    pub default_null_values: Vec<Sentinel>,
    /// How many drifting columns the text and Markdown summaries list. Default 5.
    pub report_top_columns_limit: Option<u32>,
    /// How many changed rows, lowest keys first, a keys-only pushdown run fetches the values of.
    #[serde(default)]
    pub pushdown_sample_rows: u32,
    /// How many rows a keys-only pushdown run may fetch, where the backend cannot decide their values exactly.
    #[serde(default)]
    pub fetch_undecided: u32,
    /// A folder for files of the added, removed and changed rows.
    pub output_path: Option<PathBuf>,
    /// The format of the files in `output_path`. Default parquet.
    #[serde(default)]
    pub output_format: OutputFormat,
    /// Where the comparison runs. Default auto.
    pub strategy: Option<Strategy>,
    /// Let two sides match when a `where`, `query`, `skip_footer`, window or sample left both empty.
    #[serde(default)]
    pub allow_empty: bool,
    /// Cancel a statement, on its server, that runs longer than this, such as 30m.
    pub statement_timeout: Option<Span>,
    /// A table that gets a row for each differing key.
    pub results: Option<Results>,
    /// Each side's SQL that has a variable: with its value, and as written.
    #[serde(skip)]
    pub(crate) with_variables: Vec<(Secret, String)>,
    /// Also compare the two catalogs: types, defaults, keys, checks, indexes, triggers and sequences. A loss is drift.
    pub structure: Option<StructureSetting>,
}

/// Each side is reduced to a row for each group, and those rows are compared.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct Totals {
    /// The columns that make a group. With none, all the rows are one.
    #[serde(default)]
    pub by: Vec<String>,
    /// The columns to add up. The rows are always counted.
    #[serde(default)]
    pub sum: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum UnpairedColumns {
    /// It is left out, with a warning.
    Warn,
    /// It fails the comparison. The rows are still compared.
    Drift,
}

#[derive(Debug, Clone, Copy, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum DuplicateKeys {
    /// A repeated key stops the run.
    Error,
    /// Among the rows of one key, equal rows pair first, and the rest in sorted order.
    Pair,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum SchemaMode {
    /// Compare the columns that both sides have, and warn about the rest.
    #[default]
    Intersection,
    /// Both sides must have the same columns.
    Exact,
    /// The target may have more columns.
    AllowAdditions,
    /// The target may have fewer columns.
    AllowRemovals,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum OutputFormat {
    #[default]
    Parquet,
    Csv,
    Json,
    Ndjson,
    Arrow,
}

impl OutputFormat {
    pub const ALL: [Self; 5] = [Self::Parquet, Self::Csv, Self::Json, Self::Ndjson, Self::Arrow];

    pub fn suffix(self) -> String {
        format!("{self:?}").to_lowercase()
    }
}

/// Where a comparison runs.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Strategy {
    /// The fastest of the others that can give the right answer.
    Auto,
    /// One full outer join, in the backend that holds both sides.
    Pushdown,
    /// Each backend sums row hashes, and only rows of unequal buckets are fetched.
    Checksum,
    /// Every row is read and compared on this machine.
    Local,
}

impl fmt::Display for Strategy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Auto => "auto",
            Self::Pushdown => "pushdown",
            Self::Checksum => "checksum",
            Self::Local => "local",
        })
    }
}

impl Settings {
    pub fn locations(&self) -> Pair<Option<&Location>> {
        Pair::new(&self.source, &self.target).map(|side| Some(&side.as_ref()?.location))
    }

    /// What `pushdown:` on the sides asks for.
    pub(super) fn pushdown_flags(&self) -> [Option<bool>; 2] {
        Side::BOTH.map(|side| self.locations()[side]?.sql()?.pushdown)
    }
}
