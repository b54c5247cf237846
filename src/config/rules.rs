//! What a user may declare about columns.

use std::fmt;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::number_format::NumberFormat;
use super::scalars::{
    Allowance, DatetimeFormat, Fraction, PadWidth, Pattern, Replacements, Sentinel, Separator, Span, Zone,
};
use super::sql_sides::more_than_one;
use crate::table::value::temporal::{DAY, SECOND};

/// How some columns are compared. One rule governs a column: the first that names it, else the
/// first whose pattern matches.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct Rule {
    /// The columns, by their source names. A renamed column answers to its target name first.
    #[serde(default)]
    pub column_names: Vec<String>,
    /// A regular expression that is matched at the start of each column name.
    pub pattern: Option<Pattern>,
    /// Leave these columns out of the comparison.
    #[serde(default)]
    pub ignore: bool,
    /// The target's name for the one source column in `column_names`.
    pub rename_to: Option<String>,
    /// Stage 1: values that become NULL. Each applies to columns of its own type, and text also to the dates,
    /// timestamps and unparsed values that it spells.
    pub null_values: Option<Vec<Sentinel>>,
    /// Stage 2: patterns and their replacements, applied in order to every match. Groups are $1 or ${1}.
    pub regex_replace: Option<Replacements>,
    /// Stage 3: the ends from which Unicode whitespace is stripped.
    pub whitespace_mode: Option<WhitespaceMode>,
    /// Stage 3: lowercase the text.
    pub case_insensitive: Option<bool>,
    /// Stage 4: source values and the target values that they stand for.
    pub value_map: Option<IndexMap<String, String>>,
    /// Stage 5: turn values into text, padded with zeros after the sign to this width.
    pub pad_zeros: Option<PadWidth>,
    /// Stage 6: parse text with this strptime pattern. %f is a fraction of a second.
    pub datetime_format: Option<DatetimeFormat>,
    /// Stage 6: turn text into a list of the texts between these separators.
    pub split: Option<Separator>,
    /// Stage 6: read text such as ($1,234.50) as an exact decimal.
    pub number_format: Option<NumberFormat>,
    /// Stage 6: read text in this encoding as bytes.
    pub binary_format: Option<BinaryFormat>,
    /// Stage 6: read numbers as counts of this unit since 1970 in UTC. Days give dates, and the others timestamps.
    pub epoch_unit: Option<EpochUnit>,
    /// Stage 6: read timestamps that have no zone as the wall clock in this one.
    pub assume_timezone: Option<Zone>,
    /// Stage 6: label zoned timestamps with this zone. The instants stay the same, so it shows only in a cast to text.
    pub timezone: Option<Zone>,
    /// Stage 7: convert both sides to this type.
    pub cast_to: Option<CastType>,
    /// Stage 8: the largest gap between two numbers that still match.
    pub absolute_tolerance: Option<Allowance>,
    /// Stage 8: a further allowed gap, as a share of the source value.
    pub relative_tolerance: Option<Allowance>,
    /// Stage 8: the most character edits between two texts that still match.
    pub max_levenshtein_distance: Option<u32>,
    /// Stage 8: the lowest Jaro-Winkler similarity between two texts that still match.
    pub min_jaro_winkler_similarity: Option<Fraction>,
    /// Stage 8: the largest gap between two timestamps that still match, such as 1ms or 2s.
    pub time_tolerance: Option<Span>,
    /// Stage 9: whether two NULLs match.
    pub treat_null_as_equal: Option<bool>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum WhitespaceMode {
    #[default]
    None,
    Left,
    Right,
    Both,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum CastType {
    Int64,
    Float64,
    String,
    Boolean,
    Date,
    Datetime,
    Decimal,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum BinaryFormat {
    Base64,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum EpochUnit {
    Days,
    Seconds,
    Milliseconds,
    Microseconds,
    Nanoseconds,
}

impl EpochUnit {
    pub const ALL: [Self; 5] = [Self::Days, Self::Seconds, Self::Milliseconds, Self::Microseconds, Self::Nanoseconds];

    /// The nanoseconds in one unit.
    pub fn nanos(self) -> i128 {
        match self {
            Self::Days => DAY,
            Self::Seconds => SECOND,
            Self::Milliseconds => 1_000_000,
            Self::Microseconds => 1000,
            Self::Nanoseconds => 1,
        }
    }
}

impl fmt::Display for EpochUnit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl Rule {
    /// Every setting by its name, with null for those that are unset.
    pub fn fields(&self) -> Map<String, Value> {
        let Self {
            column_names,
            pattern,
            ignore,
            rename_to,
            null_values,
            regex_replace,
            whitespace_mode,
            case_insensitive,
            value_map,
            pad_zeros,
            datetime_format,
            split,
            number_format,
            binary_format,
            epoch_unit,
            assume_timezone,
            timezone,
            cast_to,
            absolute_tolerance,
            relative_tolerance,
            max_levenshtein_distance,
            min_jaro_winkler_similarity,
            time_tolerance,
            treat_null_as_equal,
        } = self;
        let replacements =
            |all: &Replacements| Map::from_iter(all.0.iter().map(|one| (one.pattern.to_string(), json!(one.with))));
        let duration = |span: &Span| humantime::format_duration(span.0).to_string();
        let fields = [
            ("column_names", json!(column_names)),
            ("pattern", json!(pattern.as_ref().map(|pattern| pattern.0.as_str()))),
            ("absolute_tolerance", json!(absolute_tolerance.as_ref().map(|gap| gap.0.to_f64()))),
            ("relative_tolerance", json!(relative_tolerance.as_ref().map(|gap| gap.0.to_f64()))),
            ("max_levenshtein_distance", json!(max_levenshtein_distance)),
            ("min_jaro_winkler_similarity", json!(min_jaro_winkler_similarity.as_ref().map(|least| least.0))),
            ("case_insensitive", json!(case_insensitive)),
            ("whitespace_mode", json!(whitespace_mode)),
            ("regex_replace", json!(regex_replace.as_ref().map(replacements))),
            ("pad_zeros", json!(pad_zeros.as_ref().map(|width| width.0))),
            ("value_map", json!(value_map)),
            ("null_values", json!(null_values)),
            ("treat_null_as_equal", json!(treat_null_as_equal)),
            ("datetime_format", json!(datetime_format.as_ref().map(|format| &format.0))),
            ("timezone", json!(timezone.as_ref().map(|zone| zone.0.name()))),
            ("cast_to", json!(cast_to)),
            ("ignore", json!(ignore)),
            ("rename_to", json!(rename_to)),
            ("time_tolerance", json!(time_tolerance.as_ref().map(duration))),
            ("split", json!(split.as_ref().map(|separator| &separator.0))),
            ("number_format", json!(number_format)),
            ("assume_timezone", json!(assume_timezone.as_ref().map(|zone| zone.0.name()))),
            ("binary_format", json!(binary_format)),
            ("epoch_unit", json!(epoch_unit)),
        ];
        fields.into_iter().map(|(name, value)| (name.to_owned(), value)).collect()
    }

    /// Settings that do not go together, each with the key to point at.
    pub(super) fn conflicts(&self) -> Vec<(&'static str, &'static str)> {
        let mut found = Vec::new();
        if self.max_levenshtein_distance.is_some() && self.min_jaro_winkler_similarity.is_some() {
            let message = "Give `max_levenshtein_distance` or `min_jaro_winkler_similarity`, not both.";
            found.push(("min_jaro_winkler_similarity", message));
        }
        if more_than_one([self.datetime_format.is_some(), self.number_format.is_some(), self.split.is_some()]) {
            let setting = if self.split.is_some() { "split" } else { "number_format" };
            found.push((setting, "Give just one of `datetime_format`, `number_format` and `split`."));
        }
        let parses_otherwise = self.datetime_format.is_some() || self.number_format.is_some() || self.split.is_some();
        if self.binary_format.is_some() && (parses_otherwise || self.epoch_unit.is_some()) {
            let message =
                "`binary_format` does not go with `datetime_format`, `number_format`, `split` or `epoch_unit`.";
            found.push(("binary_format", message));
        }
        if self.epoch_unit.is_some() && self.split.is_some() {
            found.push(("epoch_unit", "Give `epoch_unit` or `split`, not both."));
        }
        found.extend(self.number_format.as_ref().and_then(NumberFormat::fault).map(|fault| ("number_format", fault)));
        if self.rename_to.is_some() && self.column_names.len() != 1 {
            found.push(("rename_to", "`rename_to` needs exactly one name in `column_names`."));
        }
        found
    }
}
