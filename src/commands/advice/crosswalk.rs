//! `veridelta crosswalk`: `value_map` entries that the data supports.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::check_share;
use super::draft::{DraftRule, Fields, field};
use crate::base::control::{Control, Event};
use crate::base::error::{Error, Result};
use crate::base::pair::{Pair, Side};
use crate::base::prose::{counted, grouped};
use crate::config::{Comparison, Matching, Sample};
use crate::findings::Detail;
use crate::pipeline;
use crate::plan::apply::{apply_all, is_match};
use crate::plan::{ColumnPlan, Comparator, Input, Plan, Step};
use crate::sides::Job;
use crate::sources::db::Pool;
use crate::sql::Counting;
use crate::strategy::pairings::{self, Pairing};
use crate::table::types::Type;
use crate::table::value::Value;

/// The entries proposed for one column.
#[derive(Serialize, JsonSchema)]
pub struct Proposal {
    /// The column, by its name in outputs.
    pub column: String,
    /// The column's entries today, and the new ones.
    value_map: IndexMap<String, String>,
    /// The new entries, most rows first.
    entries: Vec<MapEntry>,
    /// The place in `rules`, from 0, of the rule that governs the column today.
    pub governing_rule_index: Option<usize>,
    /// The governing rule's settings, with the new map.
    #[serde(skip)]
    pub rule: Fields,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Entry")]
struct MapEntry {
    source_value: String,
    target_value: String,
    /// The paired rows that have the source value.
    rows: u64,
    /// The paired rows that have both the source value and the target value.
    agreeing_rows: u64,
    /// `agreeing_rows` as a share of `rows`.
    confidence: f64,
}

/// What an entry needs to be proposed.
#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Thresholds {
    /// The share of a source value's rows that must have one target value.
    #[schemars(extend("exclusiveMinimum" = 0.5, "maximum" = 1))]
    pub min_confidence: f64,
    /// The agreeing rows that an entry needs.
    #[schemars(range(min = 1))]
    pub min_support: u64,
    /// The share of the rows to count, chosen by their keys.
    #[schemars(extend("exclusiveMinimum" = 0, "maximum" = 1))]
    pub sample_fraction: f64,
}

impl Default for Thresholds {
    fn default() -> Self {
        Self { min_confidence: 0.95, min_support: 5, sample_fraction: 1.0 }
    }
}

/// A proposal for each column in which a `value_map` would make more rows match.
pub fn crosswalk(comparison: &Comparison, thresholds: Thresholds, control: &Control) -> Result<Vec<Proposal>> {
    let Thresholds { min_confidence, min_support, sample_fraction } = thresholds;
    check_share("min_confidence", min_confidence, 0.5)?;
    check_share("sample_fraction", sample_fraction, 0.0)?;
    if !(1..1 << 62).contains(&min_support) {
        return Err(Error::Config("`min_support` must be a count of rows, and at least 1.".into()));
    }
    let counting = Counting { min_support, sample: Sample::of(sample_fraction, 0) };
    let comparison = &super::to_study(comparison, "crosswalk", control)?;
    let pool = &Pool::default();
    let job = Job::new(comparison, Detail::Counts, control, pool);
    pipeline::reading_where_faster(job, |job| proposals(job, counting, min_confidence))
}

fn proposals(job: Job<'_>, counting: Counting, min_confidence: f64) -> Result<Vec<Proposal>> {
    let Job { comparison, control, .. } = job;
    let (mut sides, plan) = pipeline::open(job)?;
    let mappable: Vec<_> =
        plan.values.iter().filter_map(|column| Some((column, mapped(&comparison.matching, column)?))).collect();
    let values = mappable.iter().map(|(_, draft)| up_to_the_map(&draft.column)).collect();
    let found =
        pairings::count(&mut sides, &Plan { values, one_sided: Default::default(), ..plan.clone() }, counting, job)?;

    let proposal = |((today, DraftRule { mut rule, column }), pairings): ((&ColumnPlan, DraftRule), Vec<Pairing>)| {
        let mut value_map =
            today.rule.and_then(|place| comparison.matching.rules[place].value_map.clone()).unwrap_or_default();
        let is_new = |Pairing { values, .. }: &Pairing| {
            let mapped = Pair::from_fn(|_| values.target.clone());
            !value_map.contains_key(&values.source) && !matches(&column, values) && matches(&column, &mapped)
        };
        let helps =
            |entry: &MapEntry| !matches(today, &Pair::new(entry.source_value.clone(), entry.target_value.clone()));
        let entry = |Pairing { values, rows, agreeing_rows }| MapEntry {
            source_value: values.source,
            target_value: values.target,
            rows,
            agreeing_rows,
            confidence: agreeing_rows as f64 / rows as f64,
        };
        let mut entries: Vec<MapEntry> =
            pairings.into_iter().filter(is_new).map(entry).filter(|entry| entry.confidence >= min_confidence).collect();
        if !entries.iter().any(helps) {
            return None;
        }
        if let Some(side) = Side::BOTH.into_iter().find(|&side| today.inputs[side].ty() != column.inputs[side].ty()) {
            control.tell(Event::Warning(&format!(
                "With a `value_map`, column '{}' of the {side} is read as text, not as {}. Its other values then match only \
                 when they are spelled alike, with no tolerance.",
                today.name,
                today.inputs[side].ty()
            )));
        }
        entries.sort_by(|a, b| (b.agreeing_rows, &a.source_value).cmp(&(a.agreeing_rows, &b.source_value)));
        value_map.extend(entries.iter().map(|entry| (entry.source_value.clone(), entry.target_value.clone())));
        rule["value_map"] = json!(value_map);
        Some(Proposal { column: today.name.clone(), value_map, entries, governing_rule_index: today.rule, rule })
    };
    Ok(mappable.into_iter().zip(found).filter_map(proposal).collect())
}

/// The column under a rule with a `value_map`, if its source is then text and its target could be a code.
fn mapped(matching: &Matching, column: &ColumnPlan) -> Option<DraftRule> {
    let draft = DraftRule::new(matching, column, &field("value_map", Fields::new()))?;
    let Pair { source, target } = draft.column.inputs.as_ref().map(|input| &input.stored);
    let takes_codes = matches!(target, Type::Text | Type::Boolean | Type::Uuid | Type::Date) || target.is_numeric();
    (*source == Type::Text && takes_codes && column.declared.any(|declared| declared.ty == Type::Text)).then_some(draft)
}

fn steps_before_the_map(input: &Input) -> usize {
    let steps = input.steps.iter().map(|typed| &typed.step);
    steps
        .take_while(|step| {
            matches!(step, Step::Unpad(_) | Step::NullIf(_) | Step::Replace(_) | Step::Trim(_) | Step::Lowercase)
        })
        .count()
}

/// The column with only the steps that come before a map. No pair matches under it, so that every one is counted.
fn up_to_the_map(column: &ColumnPlan) -> ColumnPlan {
    let mut inputs = column.inputs.clone();
    for side in Side::BOTH {
        let kept = steps_before_the_map(&inputs[side]);
        inputs[side].steps.truncate(kept);
    }
    ColumnPlan { inputs, comparator: Comparator::Never, nulls_match: false, ..column.clone() }
}

/// Whether two values, as they reach the map's stage, match without an entry.
fn matches(column: &ColumnPlan, texts: &Pair<String>) -> bool {
    let values = Pair::from_fn(|side| {
        let input = &column.inputs[side];
        apply_all(Value::read(&texts[side], &input.stored), &input.steps[steps_before_the_map(input)..])
    });
    !values.any(|value| matches!(value, Value::Unparsed(_))) && is_match(column, &values.source, &values.target)
}

impl Proposal {
    pub fn entry_count(&self) -> usize {
        self.entries.len()
    }

    /// The proposal's evidence, as lines for a reader. The values are the proposal itself, so they are shown whether or
    /// not values were asked for.
    pub fn evidence(&self, _shows_values: bool) -> Vec<String> {
        let line = |entry: &MapEntry| {
            let MapEntry { source_value, target_value, .. } = entry;
            let agreeing = grouped(entry.agreeing_rows);
            let rows = counted(entry.rows, "row");
            let percent = entry.confidence * 100.0;
            format!("  '{source_value}' -> '{target_value}': {agreeing} of {rows} ({percent:.1}%)")
        };
        let count = self.entries.len();
        let title = format!("{}: {count} new value_map {}", self.column, if count == 1 { "entry" } else { "entries" });
        std::iter::once(title).chain(self.entries.iter().map(line)).collect()
    }
}
