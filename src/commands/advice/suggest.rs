//! `veridelta suggest`: rules that would explain the differences, each checked by running it.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::value::RawValue;

use super::causes::clock_shift;
use super::draft::{DraftRule, Fields, as_compared};
use super::effects::{Effect, effects};
use super::spellings::{Differing, RuleChange};
use super::tolerances::RemainingGaps;
use crate::base::control::{Control, Event};
use crate::base::error::Result;
use crate::base::may_leave::MayLeave;
use crate::base::pair::{Pair, Side};
use crate::base::prose::grouped;
use crate::base::row_text::{Gate, RowText};
use crate::config::{Comparison, Feature, Keying, Matching};
use crate::findings::{Detail, Kind, Outcome, Quota};
use crate::pipeline;
use crate::plan::{ColumnPlan, Comparator, Plan};
use crate::sides::{Job, KeySet, OpenSides, Pick};
use crate::sources::db::Pool;
use crate::sql::FEW_DIFFERING;
use crate::strategy::choose::features_of_the_run;
use crate::strategy::local;
use crate::table::types::Type;
use crate::table::value::Value;

/// The most runs in which drafts are tried. Each tries one draft of every column that has none accepted yet.
const MOST_ROUNDS: usize = 4;
/// Spellings are looked for in at most this much of a column's differing values.
const STUDIED_BYTES: usize = 16 << 20;
pub const DEFAULT_MAX_SHARE: f64 = 0.01;

/// A rule that would explain some of a column's differences, and its evidence.
#[derive(Serialize, JsonSchema)]
pub struct Suggestion {
    /// The column, by its name in outputs.
    pub column: String,
    /// What the rule adds.
    settings: Fields,
    /// The rows on which the column differs today.
    differing: u64,
    /// The rows on which the column differs today, and matches under the rule.
    explained: u64,
    /// For a tolerance, the largest gap that it explains. In seconds, for timestamps.
    largest_gap: Option<f64>,
    /// The lowest keys of the explained rows, up to three.
    #[schemars(with = "Vec<Fields>")]
    examples: Vec<IndexMap<String, Box<RawValue>>>,
    /// The whole rule, with the settings of the one that governs the column today.
    pub rule: Fields,
    /// The place in `rules`, from 0, of the rule that governs the column today.
    pub governing_rule_index: Option<usize>,
}

/// A draft that explains some differing values. Whether it spoils a matching one, only a run can tell.
struct Candidate {
    settings: Fields,
    draft: DraftRule,
    largest_gap: Option<f64>,
}

/// At most one suggestion for each column that differs. `None` when no column differs.
pub fn suggest(comparison: &Comparison, max_share: f64, control: &Control) -> Result<Option<Vec<Suggestion>>> {
    super::check_share("max_share", max_share, 0.0)?;
    let mut comparison = super::to_study(comparison, "suggest", control)?;
    comparison.matching.lets_counts_differ = true;
    let comparison = &comparison;
    comparison.check_together(&[features_of_the_run(comparison).as_slice(), &[Feature::Suggest]].concat())?;
    let pool = &Pool::default();
    let mut job = Job::new(comparison, Detail::Rows, control, pool);
    job.needs.evidence = Quota::EVERYTHING;
    pipeline::reading_where_faster(job, |job| suggest_once(job, max_share))
}

fn suggest_once(job: Job<'_>, max_share: f64) -> Result<Option<Vec<Suggestion>>> {
    let Job { comparison, control, pool, reads_for_speed, .. } = job;
    let (mut sides, plan) = pipeline::open(job)?;
    let today = pipeline::compare(&mut sides, Plan { one_sided: Default::default(), ..plan }, job)?;
    let mut waiting = Vec::new();
    for at in 0..today.plan.values.len() {
        waiting.push((at, candidates(&comparison.matching, &today, at, max_share)?.into_iter()));
        control.cancel.check()?;
    }

    let silent = &Control { observer: None, ..control.clone() };
    let mut suggestions = Vec::new();
    for _ in 0..MOST_ROUNDS {
        let round: Vec<_> = waiting.iter_mut().filter_map(|(at, rest)| Some((*at, rest.next()?))).collect();
        if round.is_empty() {
            break;
        }
        let mut values = Vec::from_iter(round.iter().map(|(_, candidate)| candidate.draft.column.clone()));
        // The rows of a repeated key pair by all their columns.
        if today.plan.keying != Keying::Unique {
            let others =
                today.plan.values.iter().enumerate().filter(|(at, _)| round.iter().all(|tried| tried.0 != *at));
            values.extend(others.map(|(_, column)| column.clone()));
        }
        let plan = Plan { values, ..today.plan.clone() };
        let width = plan.values.len();
        let columns = Vec::from_iter(round.iter().map(|(at, _)| *at));
        let job = Job { reads_for_speed, ..Job::new(comparison, Detail::Keys, silent, pool) };
        let tried = match keys_that_can_differ(&sides, &today, &columns, &plan)? {
            Some(keys) => {
                let rows = sides.read(&Pick::keys(keys), &plan, job)?;
                local::find(&plan, Pair::new(&rows.source, &rows.target), job)?.rows
            }
            None => pipeline::compare(&mut sides, plan, job)?.rows,
        };
        for ((at, candidate), effect) in round.into_iter().zip(effects(&today, &columns, &tried, width, control)?) {
            if effect.only_helps() {
                waiting[at].1 = Default::default();
                suggestions.push((at, Suggestion::new(&today.plan, at, candidate, effect)));
            }
        }
    }
    suggestions.sort_by_key(|(at, _)| *at);
    for at in (0..today.plan.values.len()).filter(|at| suggestions.iter().all(|(explained, _)| explained != at)) {
        tell_of_shift(&today, at, control)?;
    }
    Ok((today.summary.changed_count > 0).then(|| suggestions.into_iter().map(|(_, suggestion)| suggestion).collect()))
}

/// Says why a column that is shifted like a clock got no rule, since a user would expect one.
fn tell_of_shift(today: &Outcome, at: usize, control: &Control) -> Result<()> {
    let column = &today.plan.values[at];
    if !column.types().any(|ty| ty.is_instant()) {
        return Ok(());
    }
    let pairs = today.evidence.pairs(&today.plan, at, STUDIED_BYTES)?;
    let compared = Vec::from_iter(pairs.iter().map(|pair| as_compared(column, pair).map(Value::into_owned)));
    if let Some(shift) = clock_shift(&compared) {
        control.tell(Event::Warning(&format!(
            "Column '{}' {shift} on most rows that differ, and no rule forgives that. `assume_timezone` explains a \
             shift only where just one side has a time zone and no row is left unshifted. Correct the times where they \
             are written.",
            column.name
        )));
    }
    Ok(())
}

/// The keys of today's changed rows, where no other row can differ under the `tried` plan and both sides can be asked for
/// just those. `columns` has the places of its columns among today's.
fn keys_that_can_differ(sides: &OpenSides, today: &Outcome, columns: &[usize], tried: &Plan) -> Result<Option<KeySet>> {
    let spoils_no_match = |(&at, draft): (&usize, &ColumnPlan)| {
        let column = &today.plan.values[at];
        let matches_only_equals = !column.has_steps() && column.comparator == Comparator::Equal;
        // Steps could tell two spellings of one number apart, but equal texts have one spelling.
        let sees_no_spelling = !draft.has_steps() || column.inputs.all(|input| input.stored == Type::Text);
        matches_only_equals && local::matches_as_stored(column) && local::matches_as_stored(draft) && sees_no_spelling
    };
    let is_plain = tried.keying == Keying::Unique && !tried.is_scoped();
    let are_few = today.summary.changed_count <= FEW_DIFFERING;
    if !is_plain || !are_few || !columns.iter().zip(&tried.values).all(spoils_no_match) {
        return Ok(None);
    }
    let keys = KeySet::of_kinds(&today.rows, &[Kind::Changed], &today.plan)?;
    let can_list = |side: Side| sides.sql_tables()[side].is_some_and(|table| keys.can_narrow(tried, side, table));
    Ok(Side::BOTH.into_iter().all(can_list).then_some(keys))
}

/// The drafts to try on a column, best first: all the changes that help, and then those with another zone or with one
/// change left out, in case one spoils a matching row.
fn candidates(matching: &Matching, today: &Outcome, at: usize, max_share: f64) -> Result<Vec<Candidate>> {
    let pairs = today.evidence.pairs(&today.plan, at, STUDIED_BYTES)?;
    if pairs.is_empty() {
        return Ok(Vec::new());
    }
    let differing = Differing { matching, column: &today.plan.values[at], pairs };
    let all = differing.spellings();
    let fewer = (0..all.len()).map(|at| [&all[..at], &all[at + 1..]].concat());
    let other_zone = all.iter().position(RuleChange::assumes_zone).and_then(|at| {
        let mut changes = all.clone();
        changes[at] = differing.zones().into_iter().nth(1)?;
        Some(changes)
    });
    let mut found = Vec::new();
    for mut changes in std::iter::once(all.clone()).chain(other_zone).chain(fewer) {
        let Some((_, draft)) = differing.draft(&changes) else { continue };
        let mut largest_gap = None;
        if let Some(mut gaps) = RemainingGaps::new(&draft, max_share) {
            // Every pair is seen, since the studied ones may lack the largest gap.
            today.evidence.visit(&today.plan, at, 1, |pair| gaps.see(&pair))?;
            if let Some((change, gap)) = gaps.tolerance() {
                let without = if changes.is_empty() { 0 } else { differing.explained(&changes) };
                let with = [changes.clone(), vec![change]].concat();
                if differing.explained(&with) > without {
                    changes = with;
                    largest_gap = Some(gap);
                }
            }
        }
        let explained = differing.explained(&changes);
        if let Some((settings, draft)) = differing.draft(&changes).filter(|_| explained > 0 && !changes.is_empty()) {
            found.push((explained, Candidate { settings, draft, largest_gap }));
        }
    }
    found.sort_by_key(|(explained, _)| std::cmp::Reverse(*explained));
    Ok(found.into_iter().map(|(_, candidate)| candidate).collect())
}

impl Suggestion {
    fn new(plan: &Plan, at: usize, candidate: Candidate, effect: Effect) -> Self {
        let example = |key: Vec<Value<'_>>| {
            let entries = plan.keys.iter().zip(key);
            entries
                .filter_map(|(column, value)| Some((column.name.clone(), RawValue::from_string(value.to_json()).ok()?)))
                .collect()
        };
        Self {
            column: plan.values[at].name.clone(),
            settings: candidate.settings,
            differing: effect.differing,
            explained: effect.explained,
            largest_gap: candidate.largest_gap,
            examples: effect.examples.into_iter().map(example).collect(),
            rule: in_shared_format(candidate.draft.rule),
            governing_rule_index: plan.values[at].rule,
        }
    }

    pub fn example_count(&self) -> usize {
        self.examples.len()
    }

    /// The suggestion's evidence, as lines for a reader.
    pub fn evidence(&self, shows_values: bool) -> Vec<String> {
        let settings = self.settings.iter().map(|(name, value)| match (value.as_str(), value.as_f64()) {
            (Some(text), _) => format!("{name} {text}"),
            (_, Some(number)) => format!("{name} {number}"),
            _ => format!("{name} {value}"),
        });
        let unit = if self.settings.contains_key("time_tolerance") { "s" } else { "" };
        let six_digits = |gap: f64| format!("{gap:.5e}").parse().unwrap_or(gap);
        let key = |key: &IndexMap<String, Box<RawValue>>| {
            Vec::from_iter(key.iter().map(|(name, value)| format!("{name}={value}"))).join(", ")
        };
        let mut lines = vec![format!(
            "{}: {} explains {} of {} differing rows{}",
            self.column,
            Vec::from_iter(settings).join(", "),
            grouped(self.explained),
            grouped(self.differing),
            self.largest_gap.map_or(String::new(), |gap| format!(", the largest gap {}{unit}", six_digits(gap))),
        )];
        let examples =
            RowText::of_key(format!("  for example {}", Vec::from_iter(self.examples.iter().map(key)).join("; ")));
        lines.extend(examples.open(Gate::new(shows_values, MayLeave::Rows)).map(String::from));
        lines
    }
}

/// The JSON of `suggest` is that of the Python package, whose schema has no room for these settings. So they are in a
/// rule only where they are set.
fn in_shared_format(mut rule: Fields) -> Fields {
    const OWN_SETTINGS: [&str; 6] =
        ["time_tolerance", "split", "number_format", "binary_format", "epoch_unit", "assume_timezone"];
    rule.retain(|name, value| !(value.is_null() && OWN_SETTINGS.contains(&name.as_str())));
    rule
}
