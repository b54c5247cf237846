//! Counts which target value each source value pairs with.

use std::borrow::Cow;
use std::collections::HashMap;

use polars::prelude::PlHashMap;
use rayon::prelude::*;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::Halt;
use super::choose::first_to_serve;
use super::local::{self, Partitions};
use super::pair_counts::{Codes, PairCounts};
use super::pushdown::{self, Checked};
use crate::base::control::Event;
use crate::base::error::Result;
use crate::base::pair::{Pair, Side};
use crate::config::{Keying, Strategy};
use crate::findings::{Detail, Differences, Sink};
use crate::plan::apply::apply_all;
use crate::plan::{ColumnPlan, Comparator, Plan, TypedStep, is_sampled};
use crate::sides::{Job, OpenSides, keys, scope};
use crate::sql::{self, Counting, Refusal, SqlTable};
use crate::table::frame::{self, Batch, Cells, SPOOL_MEMORY_BYTES};
use crate::table::types::Type;
use crate::table::value::Value;

/// With fewer columns, a join that looks for the unchanged ones seldom pays.
const FEWEST_COLUMNS_TO_SIFT: usize = 3;

/// A source value, and the other value that most of its rows have in the target.
pub struct Pairing {
    pub values: Pair<String>,
    pub rows: u64,
    pub agreeing_rows: u64,
}

/// Gives the pairings of each compared column. The plan's columns must be text in the source, and must never match.
pub fn count(sides: &mut OpenSides, plan: &Plan, counting: Counting, job: Job<'_>) -> Result<Vec<Vec<Pairing>>> {
    let (choice, pairings) = first_to_serve(job.comparison, |choice| {
        if choice.strategy == Strategy::Pushdown {
            return in_backend(sides, plan, counting, job);
        }
        if choice.strategy == Strategy::Checksum {
            choice.reasons.push("checksums cannot count values".into());
        }
        choice.strategy = Strategy::Local;
        Ok(locally(sides, plan, counting, job)?)
    })?;
    job.control.tell(Event::Strategy(&choice.to_string()));
    Ok(pairings)
}

fn locally(sides: &mut OpenSides, plan: &Plan, counting: Counting, job: Job<'_>) -> Result<Vec<Vec<Pairing>>> {
    let most_bytes = job.control.memory.share(16).max(1 << 20);
    let unchanged = Partitions::new(1, usize::MAX, most_bytes.min(SPOOL_MEMORY_BYTES));
    let mut counter = Counter { counting, changed: PairCounts::new(2 * most_bytes), unchanged };
    job.control.tell(Event::Phase("Reading rows"));
    let read_plan = job.as_read(plan);
    let everything = sides.everything(plan)?;
    let fetched = sides.fetch(&everything, &read_plan, job)?;
    let tables = scope::complete(sides, &read_plan, fetched, job)?;
    local::compare(plan, tables.as_ref().map(|table| &**table as _), &mut counter, job.control)?;

    let mut candidates = Vec::new();
    counter.changed.visit(|counts| {
        candidates.extend(majorities(&counts, counting));
        job.control.cancel.check()
    })?;
    let hash = |(column, pairing): &(usize, Pairing)| code_hash(*column, &pairing.values.source);
    let mut unchanged: PlHashMap<u64, u64> = candidates.iter().map(|candidate| (hash(candidate), 0)).collect();
    counter.unchanged.visit(0, |hashes| {
        for hash in hashes {
            if let Some(rows) = unchanged.get_mut(hash) {
                *rows += 1;
            }
        }
    })?;
    let mut all = Vec::from_iter(plan.values.iter().map(|_| Vec::new()));
    for candidate in candidates {
        let rows = candidate.1.rows + unchanged[&hash(&candidate)];
        let (column, pairing) = candidate;
        if pairing.agreeing_rows * 2 > rows {
            all[column].push(Pairing { rows, ..pairing });
        }
    }
    Ok(all)
}

fn code_hash(column: usize, code: &str) -> u64 {
    xxh3_64_with_seed(code.as_bytes(), column as u64)
}

/// A row's value after the steps, as a `value_map` would hold it, unless it is NULL or too long for a code.
#[inline(always)]
fn code_at<'a>(cells: &'a Cells, steps: &'a [TypedStep], row: usize) -> Option<Cow<'a, str>> {
    let text: Cow<'a, str> = match cells.texts() {
        Some(texts) if steps.is_empty() => texts.get(row)?.into(),
        _ => match apply_all(cells.get(row), steps) {
            Value::Null => return None,
            Value::Text(text) => text,
            other => other.spelled().into_owned().into(),
        },
    };
    let is_short = text.len() <= Counting::LONGEST_CODE || text.chars().count() <= Counting::LONGEST_CODE;
    is_short.then_some(text)
}

fn in_backend(sides: &mut OpenSides, plan: &Plan, counting: Counting, job: Job<'_>) -> Result<Vec<Vec<Pairing>>, Halt> {
    let whole = sides.tables()?;
    let refuse = |refusal| Halt::Refused(pushdown::not_in_place(&whole.source, refusal));
    let unique = &Plan { keying: Keying::Unique, ..plan.clone() };
    let statements = |tables: &Pair<SqlTable>, pairs_nulls| {
        let of_column = |column: &_| sql::pairings(tables.as_ref(), unique, column, pairs_nulls, counting);
        plan.values.iter().map(of_column).collect::<Result<Vec<_>, _>>().map_err(refuse)
    };
    statements(&whole, false)?;
    pushdown::timing::refuse_if_slower(sides, &whole, plan, job)?;
    let checked = Checked::new(sides, &whole, plan)?;
    if checked.keying(plan) != Keying::Unique {
        return Err(refuse(Refusal(
            "it does not count values under `duplicate_keys: pair` where a key repeats".into(),
        )));
    }
    let unchanged = hardly_changed(sides, &checked, plan, counting, job)?;
    let connection = sides.shared_connection()?;
    let mut all = Vec::new();
    for (at, statement) in statements(&checked.tables, checked.pairs_nulls())?.into_iter().enumerate() {
        if unchanged.contains(&at) {
            all.push(Vec::new());
            continue;
        }
        let column = &plan.values[at];
        let mut pairings = Vec::new();
        let mut has_doubt = false;
        connection.fetch(&statement, &mut |batch| {
            let cells = frame::cells(&batch, &statement.types)?;
            let columns = sql::PairingColumns::of(&cells).ok_or_else(keys::missing_count)?;
            for row in 0..frame::height(&batch) {
                has_doubt |= columns.source.get(row).is_null();
                let values = Pair::new(columns.source.get(row), columns.target.get(row))
                    .map(|value| value.spelled().into_owned());
                pairings.push(Pairing {
                    values,
                    rows: keys::count(&columns.rows.get(row))?,
                    agreeing_rows: keys::count(&columns.agreeing_rows.get(row))?,
                });
            }
            Ok(())
        })?;
        if has_doubt {
            return Err(refuse(Refusal(format!("column '{}' holds values that it cannot spell exactly", column.name))));
        }
        all.push(pairings);
    }
    Ok(all)
}

/// The places of the columns that differ on too few rows for any pairing. One join tells that of them all, where
/// counting the values of each takes a slower one.
fn hardly_changed(
    sides: &mut OpenSides,
    checked: &Checked,
    plan: &Plan,
    counting: Counting,
    job: Job<'_>,
) -> Result<Vec<usize>, Halt> {
    // Equal values of any other type may be spelled differently.
    let is_text = |at: &usize| plan.values[*at].types().all(|ty| **ty == Type::Text);
    let places = Vec::from_iter((0..plan.values.len()).filter(is_text));
    if places.len() < FEWEST_COLUMNS_TO_SIFT {
        return Ok(Vec::new());
    }
    let exactly =
        |&at: &usize| ColumnPlan { comparator: Comparator::Equal, nulls_match: true, ..plan.values[at].clone() };
    let compared = Plan { values: places.iter().map(exactly).collect(), ..plan.clone() };
    let mismatches = pushdown::count_mismatches(sides, checked, &compared, job)?.unwrap_or_default();
    Ok(places.into_iter().zip(mismatches).filter(|(_, rows)| *rows < counting.min_support).map(|(at, _)| at).collect())
}

struct Counter {
    counting: Counting,
    /// The pairs in which the target has another value than the source.
    changed: PairCounts,
    /// A hash for each value that both have. Most belong to no proposal, so they are counted only at the end.
    unchanged: Partitions<u64>,
}

impl Sink for Counter {
    fn detail(&self) -> Detail {
        Detail::Counts
    }

    fn accept(&mut self, _: Differences) -> Result<()> {
        Ok(())
    }

    fn see(&mut self, plan: &Plan, batches: &Pair<Batch>, _: &[Vec<bool>]) -> Result<()> {
        let keys =
            plan.keys.iter().zip(&batches.source).map(|(key, series)| Cells::new(series, &key.inputs.source.stored));
        let keys = keys.collect::<Result<Vec<_>>>()?;
        let key = |row| {
            plan.keys.iter().zip(&keys).map(move |(key, cells)| apply_all(cells.get(row), &key.inputs.source.steps))
        };
        let is_counted =
            |row: &usize| self.counting.sample.is_none_or(|sample| is_sampled(sample, plan.keying, key(*row)));
        let rows: Vec<usize> = (0..frame::height(&batches.source)).filter(is_counted).collect();
        let count_column = |(at, column): (usize, &ColumnPlan)| {
            let cells = Pair::try_from_fn(|side| {
                Cells::new(&batches[side][plan.keys.len() + at], &column.inputs[side].stored)
            })?;
            let mut changed = PlHashMap::<_, u64>::default();
            let mut unchanged = Vec::with_capacity(rows.len());
            for &row in &rows {
                let code = |side: Side| code_at(&cells[side], &column.inputs[side].steps, row);
                match (code(Side::Source), code(Side::Target)) {
                    (None, _) => {}
                    (Some(source), Some(target)) if source == target => unchanged.push(code_hash(at, &source)),
                    (Some(source), target) => *changed.entry((source, target)).or_default() += 1,
                }
            }
            let changed =
                changed.into_iter().map(|((source, target), rows)| ((at, source.into(), target.map(Box::from)), rows));
            Ok((Vec::from_iter(changed), unchanged))
        };
        for (changed, unchanged) in plan.values.par_iter().enumerate().map(count_column).collect::<Result<Vec<_>>>()? {
            changed.into_iter().try_for_each(|(codes, rows)| self.changed.add(codes, rows))?;
            unchanged.into_iter().try_for_each(|hash| self.unchanged.push(0, hash))?;
        }
        Ok(())
    }
}

/// The pairings on which most changed rows of a source value agree, each with its column's place.
fn majorities(counts: &HashMap<Codes, u64>, counting: Counting) -> Vec<(usize, Pairing)> {
    let mut totals = HashMap::<(usize, &str), u64>::new();
    counts.iter().for_each(|((column, source, _), rows)| *totals.entry((*column, source)).or_default() += rows);
    let pairings = counts.iter().filter_map(|((column, source, target), &agreeing_rows)| {
        let target = target.as_ref()?;
        let rows = totals[&(*column, &**source)];
        let is_majority = agreeing_rows >= counting.min_support && agreeing_rows * 2 > rows;
        let values = is_majority.then(|| Pair::new(source.to_string(), target.to_string()))?;
        Some((*column, Pairing { values, rows, agreeing_rows }))
    });
    pairings.collect()
}
