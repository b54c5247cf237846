//! A rule for one column, as it would be pasted first in `rules`.

use serde_json::{Value as Json, json};

use crate::base::error::Result;
use crate::base::pair::Pair;
use crate::config::{self, Comparison, Matching, Rule};
use crate::plan::apply::{apply_all, is_match};
use crate::plan::{ColumnPlan, Step};
use crate::table::types::Type;
use crate::table::value::Value;

/// Settings of a rule, by name.
pub type Fields = serde_json::Map<String, Json>;

const TEXT_SETTINGS: [&str; 10] = [
    "binary_format",
    "split",
    "number_format",
    "regex_replace",
    "whitespace_mode",
    "case_insensitive",
    "value_map",
    "datetime_format",
    "max_levenshtein_distance",
    "min_jaro_winkler_similarity",
];

pub fn field(name: &str, value: impl Into<Json>) -> Fields {
    Fields::from_iter([(name.to_owned(), value.into())])
}

/// A rule that is being tried on one column.
#[derive(Clone)]
pub struct DraftRule {
    /// The rule's settings, with null for what it leaves unset.
    pub rule: Fields,
    /// The column's plan under the rule.
    pub column: ColumnPlan,
}

impl DraftRule {
    /// The rule that governs the column today, made to name it alone, with these changes. `None` if that does
    /// not fit the column.
    pub fn new(matching: &Matching, column: &ColumnPlan, changes: &Fields) -> Option<Self> {
        let mut rule = governing(matching, column);
        rule.extend(changes.clone());
        // Read back from its text, so that what is tried is what is printed.
        let read: Rule = config::from_text(&config::to_yaml(&set_only(&rule)).ok()?, "").ok()?;
        Some(Self { column: column.under(matching, &read)?, rule })
    }

    /// A pair of stored values after stages 1 to 7.
    pub fn normalized<'a>(&'a self, pair: &'a Pair<Value<'static>>) -> Pair<Value<'a>> {
        as_compared(&self.column, pair)
    }

    pub fn matches(&self, pair: &Pair<Value<'static>>) -> bool {
        let values = self.normalized(pair);
        is_match(&self.column, &values.source, &values.target)
    }
}

/// A pair of values as the evidence keeps them, after stages 1 to 7.
pub fn as_compared<'a>(column: &'a ColumnPlan, pair: &'a Pair<Value<'static>>) -> Pair<Value<'a>> {
    Pair::from_fn(|side| {
        let input = &column.inputs[side];
        let stored = match &pair[side] {
            Value::Text(text) => Value::read(text, &input.stored),
            other => other.clone(),
        };
        apply_all(stored, &input.steps)
    })
}

/// The settings of the rule that governs the column today, changed to name it alone.
pub fn governing(matching: &Matching, column: &ColumnPlan) -> Fields {
    let mut rule = column.rule.map_or_else(Rule::default, |place| matching.rules[place].clone());
    if rule.rename_to.is_none() {
        rule.column_names = vec![column.name.clone()];
        rule.pattern = None;
    }
    // What a pattern's rule holds for other kinds of column would start to apply once it names this one.
    let has_sentinel = column.inputs.any(|input| input.steps.iter().any(|typed| matches!(typed.step, Step::NullIf(_))));
    if !column.is_named && !has_sentinel {
        rule.null_values = rule.null_values.map(|_| Vec::new());
    }
    let mut fields = rule.fields();
    if !column.is_named && column.inputs.all(|input| input.stored != Type::Text) {
        for name in TEXT_SETTINGS {
            if let Some(field) = fields.get_mut(name) {
                *field = Json::Null;
            }
        }
    }
    fields
}

/// The rule without the settings that it leaves unset.
fn set_only(rule: &Fields) -> Fields {
    let is_unset =
        |name: &str, value: &Json| name == "ignore" && *value == false || name == "column_names" && *value == json!([]);
    let is_set = |(name, value): &(String, Json)| !(value.is_null() || is_unset(name, value));
    rule.clone().into_iter().filter(is_set).collect()
}

pub fn rules_yaml<'a>(rules: impl IntoIterator<Item = &'a Fields>) -> Result<String> {
    config::to_yaml(&json!({"rules": Vec::from_iter(rules.into_iter().map(set_only))}))
}

/// Entries for a suite's `comparisons`. Their `rules` replace the defaults, so each keeps today's after the new ones.
pub fn entries_yaml<'a>(all: impl Iterator<Item = (&'a Comparison, Vec<&'a Fields>)>) -> Result<String> {
    let entry = |(comparison, new): (&Comparison, Vec<&Fields>)| {
        let is_replaced = |today: &Fields| {
            new.iter().any(|rule| today["pattern"].is_null() && rule["column_names"] == today["column_names"])
        };
        let today = comparison.matching.rules.iter().map(Rule::fields).filter(|today| !is_replaced(today));
        let rules = new.iter().copied().map(set_only).chain(today.map(|rule| set_only(&rule)));
        json!({"name": comparison.name, "rules": Vec::from_iter(rules)})
    };
    config::to_yaml(&json!({"comparisons": Vec::from_iter(all.map(entry))}))
}
