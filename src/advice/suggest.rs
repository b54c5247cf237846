//! `veridelta suggest`: rules that would explain the differences, each checked by running it.

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::value::RawValue;

use super::draft::{Draft, Fields};
use super::spellings::Differing;
use super::tolerances::tolerance;
use crate::config::Settings;
use crate::control::Control;
use crate::db::Pool;
use crate::engine::{self, Job};
use crate::error::{Error, Result};
use crate::frame;
use crate::outcome::{Detail, Kind, Outcome};
use crate::plan::Plan;
use crate::prose::grouped;
use crate::value::Value;

/// Each round runs one draft of every column that has none accepted yet.
const MOST_ROUNDS: usize = 4;
const EXAMPLES: usize = 3;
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
    /// Those that match under the rule.
    explained: u64,
    /// For a tolerance, the largest gap that it explains. In seconds, for timestamps.
    largest_gap: Option<f64>,
    /// The lowest keys of the explained rows, up to three.
    #[schemars(with = "Vec<Fields>")]
    examples: Vec<IndexMap<String, Box<RawValue>>>,
    /// The whole rule, with the settings of the one that governs the column today.
    pub rule: Fields,
    /// That one's place in `rules`, from 0.
    pub governing_rule_index: Option<usize>,
}

/// A draft that explains some differing values. Whether it spoils a matching one, only a run can tell.
struct Candidate {
    settings: Fields,
    draft: Draft,
    largest_gap: Option<f64>,
}

/// `None` when no column differs.
pub fn suggest(settings: &Settings, max_share: f64, control: &Control) -> Result<Option<Vec<Suggestion>>> {
    super::check_share("max_share", max_share, 0.0)?;
    if engine::stays_in_place(settings) {
        return Err(Error::Config(
            "`suggest` reads the values that differ, and this comparison lets none leave the database. Name \
             `strategy: checksum` or `strategy: local`, with no `pushdown` setting on the sides, to let them."
                .into(),
        ));
    }
    let (control, pool) = (&control.child(), &Pool::default());
    let job = Job { most_evidence: usize::MAX, ..Job::new(settings, Detail::Rows, control, pool) };
    let (mut sides, plan) = engine::open(job)?;
    let today = engine::compare(&mut sides, Plan { one_sided: Default::default(), ..plan }, job)?;
    let mut waiting = Vec::new();
    for (at, column) in today.plan.values.iter().enumerate() {
        let differing = Differing { settings, column, pairs: today.evidence.pairs(&today.plan, at)? };
        waiting.push((at, candidates(&differing, max_share).into_iter()));
        control.cancel.check()?;
    }

    let (silent, mut suggestions) = (&Control { observer: None, ..control.clone() }, Vec::new());
    for _ in 0..MOST_ROUNDS {
        let round: Vec<_> = waiting.iter_mut().filter_map(|(at, rest)| Some((*at, rest.next()?))).collect();
        if round.is_empty() {
            break;
        }
        let values = round.iter().map(|(_, candidate)| candidate.draft.column.clone()).collect();
        let tried = engine::compare(
            &mut sides,
            Plan { values, ..today.plan.clone() },
            Job::new(settings, Detail::Keys, silent, pool),
        )?;
        for (place, (at, candidate)) in round.into_iter().enumerate() {
            if let Some(suggestion) = verified(candidate, (&today, at), (&tried, place))? {
                waiting.retain(|(column, _)| *column != at);
                suggestions.push((at, suggestion));
            }
        }
    }
    suggestions.sort_by_key(|(at, _)| *at);
    Ok((today.summary.changed_count > 0).then(|| suggestions.into_iter().map(|(_, suggestion)| suggestion).collect()))
}

/// All the changes that help, and then all but one of them, in case one spoils a matching row.
fn candidates(differing: &Differing<'_>, max_share: f64) -> Vec<Candidate> {
    if differing.pairs.is_empty() {
        return Vec::new();
    }
    let all = differing.spellings();
    let fewer = (0..all.len()).map(|at| [&all[..at], &all[at + 1..]].concat());
    let candidate = |mut changes: Vec<_>| {
        let gaps = tolerance(&differing.draft(&changes)?.1, &differing.pairs, max_share);
        let without = if changes.is_empty() { 0 } else { differing.explained(&changes) };
        let gaps = gaps.filter(|(change, _)| {
            differing.explained(&[&changes[..], std::slice::from_ref(change)].concat()) > without
        });
        let largest_gap = gaps.map(|(change, gap)| {
            changes.push(change);
            gap
        });
        let ((settings, draft), explained) = (differing.draft(&changes)?, differing.explained(&changes));
        (explained > 0 && !changes.is_empty()).then_some((explained, Candidate { settings, draft, largest_gap }))
    };
    let mut found: Vec<_> = std::iter::once(all.clone()).chain(fewer).filter_map(candidate).collect();
    found.sort_by_key(|(explained, _)| std::cmp::Reverse(*explained));
    found.into_iter().map(|(_, candidate)| candidate).collect()
}

/// A suggestion, if some rows stop differing in the column and none starts to.
fn verified(candidate: Candidate, today: (&Outcome, usize), tried: (&Outcome, usize)) -> Result<Option<Suggestion>> {
    let mut still_differing = HashSet::new();
    each_key(tried, |key| _ = still_differing.insert(digest(key)))?;
    let (mut differing, mut explained, mut lowest) = (0, 0, Vec::<Vec<Value<'static>>>::new());
    each_key(today, |key| {
        differing += 1;
        if !still_differing.remove(&digest(key)) {
            explained += 1;
            let is_lower = |other: &Vec<Value<'_>>| {
                other
                    .iter()
                    .zip(key)
                    .map(|(a, b)| a.key_order(b))
                    .find(|order| order.is_ne())
                    .is_some_and(|order| order.is_lt())
            };
            lowest
                .insert(lowest.partition_point(is_lower), key.iter().map(|value| value.clone().into_owned()).collect());
            lowest.truncate(EXAMPLES);
        }
    })?;
    let (plan, at) = (&today.0.plan, today.1);
    let example = |key: Vec<Value<'_>>| {
        let entries = plan.keys.iter().zip(key);
        entries
            .filter_map(|(column, value)| Some((column.name.clone(), RawValue::from_string(value.to_json()).ok()?)))
            .collect()
    };
    Ok((explained > 0 && still_differing.is_empty()).then(|| Suggestion {
        column: plan.values[at].name.clone(),
        settings: candidate.settings,
        differing,
        explained,
        largest_gap: candidate.largest_gap,
        examples: lowest.into_iter().map(example).collect(),
        rule: candidate.draft.rule,
        governing_rule_index: plan.values[at].rule,
    }))
}

/// Visits the key of each row that differs in one compared column.
fn each_key((outcome, column): (&Outcome, usize), mut visit: impl FnMut(&[Value<'_>])) -> Result<()> {
    let changed = outcome.rows.of(Kind::Changed);
    for batch in changed.batches.iter() {
        let batch = batch?;
        let (keys, flags) =
            (changed.cells(&batch[..changed.key_count])?, &batch[batch.len() - outcome.plan.values.len() + column]);
        for (row, _) in
            (0..frame::height(&batch)).zip(flags.bool()?.iter()).filter(|(_, is_match)| *is_match == Some(false))
        {
            visit(&Vec::from_iter(keys.iter().map(|cells| cells.get(row))));
        }
    }
    Ok(())
}

fn digest(key: &[Value<'_>]) -> u64 {
    let mut hasher = DefaultHasher::new();
    key.iter().for_each(|value| value.to_json().hash(&mut hasher));
    hasher.finish()
}

impl Suggestion {
    pub fn example_count(&self) -> usize {
        self.examples.len()
    }

    /// Its evidence, as lines for a reader.
    pub fn evidence(&self) -> [String; 2] {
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
        [
            format!(
                "{}: {} explains {} of {} differing rows{}",
                self.column,
                Vec::from_iter(settings).join(", "),
                grouped(self.explained),
                grouped(self.differing),
                self.largest_gap.map_or(String::new(), |gap| format!(", the largest gap {}{unit}", six_digits(gap))),
            ),
            format!("  for example {}", Vec::from_iter(self.examples.iter().map(key)).join("; ")),
        ]
    }
}
