//! Picks the rows of a window and a sample where rows are compared here.
//!
//! A SQL side may arrive narrowed by its own rows alone. The keys that only the other side then has are looked up in
//! it, since a missed update leaves an old row behind, and a row in flight a late one.

use std::sync::{Arc, Mutex, PoisonError};

use polars::prelude::IdxSize;
use rayon::prelude::*;

use super::keys::count;
use super::{Fetched, Fit, Job, KeySet, OpenSides, OpenSql, SharedTable};
use crate::base::control::Event;
use crate::base::error::Result;
use crate::base::pair::{Pair, Side};
use crate::plan::paired_forms::PairedForms;
use crate::plan::{Input, Plan, Timing, is_sampled};
use crate::sources::parts::{Table, by_part, check_height, rows_per_read};
use crate::sql::{Refusal, Scoping};
use crate::table::frame::Spool;

/// What decides whether a row is in scope.
struct ScopedRow<'a> {
    key: u128,
    keys: &'a PairedForms<'a>,
    timed: Option<&'a PairedForms<'a>>,
    plan: &'a Plan,
    sampled_keys: &'a [usize],
    number: usize,
}

/// The digests of the sampled keys that have a row of each timing, sorted.
#[derive(Default)]
struct Marks([Vec<u128>; 3]);

impl ScopedRow<'_> {
    fn timing(&self) -> Timing {
        let window = self.plan.window.as_ref().zip(self.timed);
        window.map_or(Timing::Inside, |(window, timed)| window.timing(&timed.value(0, self.number)))
    }

    fn is_in_scope(&self, marks: &[Marks]) -> bool {
        let has = |timing| marks.iter().any(|marks| marks.has(timing, self.key));
        let is_in_window = match self.plan.window.as_ref().filter(|window| !window.is_key) {
            Some(window) => (window.since.is_none() || has(Timing::Inside)) && !has(Timing::Late),
            None => self.timing() == Timing::Inside,
        };
        is_in_window && self.is_sampled()
    }

    fn is_sampled(&self) -> bool {
        let key = self.sampled_keys.iter().map(|&at| self.keys.value(at, self.number));
        self.plan.sample.is_none_or(|sample| is_sampled(sample, self.plan.keying, key))
    }
}

impl Marks {
    /// The marks that `ScopedRow::is_in_scope` goes by.
    fn of_window(table: &dyn Table, plan: &Plan, side: Side, job: Job<'_>) -> Result<Self> {
        match plan.window.as_ref().filter(|window| !window.is_key) {
            Some(window) if window.since.is_some() => Self::of(table, plan, side, &[Timing::Inside, Timing::Late], job),
            Some(_) => Self::of(table, plan, side, &[Timing::Late], job),
            None => Ok(Self::default()),
        }
    }

    /// Marks the keys of the sampled rows that have one of these timings.
    fn of(table: &dyn Table, plan: &Plan, side: Side, timings: &[Timing], job: Job<'_>) -> Result<Self> {
        let marks = Mutex::new(Self::default());
        each_part(table, plan, side, job, |_, rows| {
            let timed = rows.map(|row| (row.timing(), row));
            let marked = timed.filter(|(timing, row)| timings.contains(timing) && row.is_sampled());
            let marked = Vec::from_iter(marked.map(|(timing, row)| (timing, row.key)));
            let mut marks = marks.lock().unwrap_or_else(PoisonError::into_inner);
            marked.into_iter().for_each(|(timing, key)| marks.0[timing as usize].push(key));
            Ok(())
        })?;
        let mut marks = marks.into_inner().unwrap_or_else(PoisonError::into_inner);
        marks.0.iter_mut().for_each(|keys| keys.par_sort_unstable());
        Ok(marks)
    }

    fn has(&self, timing: Timing, key: u128) -> bool {
        self.0[timing as usize].binary_search(&key).is_ok()
    }
}

/// Whether a row that decides the window has a NULL in its key, or else why the backend cannot apply the window.
pub fn has_null_keys(open: &mut OpenSql, scopings: &[Scoping<'_>]) -> Result<Result<bool, Refusal>> {
    for scoping in scopings {
        match scoping.null_keys() {
            Ok(Some(statement)) if count(&open.connection()?.fetch_row(&statement)?[0])? > 0 => return Ok(Ok(true)),
            Ok(_) => {}
            Err(refusal) => return Ok(Err(refusal)),
        }
    }
    Ok(Ok(false))
}

/// Makes of what was fetched exactly the rows in scope. `plan` is as it was read.
pub fn complete(sides: &mut OpenSides, plan: &Plan, fetched: Pair<Fetched>, job: Job<'_>) -> Result<Pair<SharedTable>> {
    if fetched.all(|fetched| fetched.fit == Fit::Exact) {
        return Ok(fetched.map(|fetched| fetched.table));
    }
    job.control.tell(Event::Phase("Picking the rows in scope"));
    let is_narrowed = fetched.as_ref().map(|fetched| fetched.fit == Fit::OwnRows);
    let tables = fetched.as_ref().map(|fetched| &*fetched.table as &dyn Table);
    let mut looked_up = Pair::<Spool>::default();
    if is_narrowed.any(|is_narrowed| *is_narrowed) {
        let missing = missing_keys(tables, plan, is_narrowed, job)?.map(Arc::new);
        looked_up = sides.on_both(|side, open| match missing[side].digests().is_empty() {
            true => Ok(Spool::default()),
            false => open.read_keys(&missing[side], plan, side, job),
        })?;
    }
    let all = Pair::from_fn(|side| [tables[side], &looked_up[side]]);
    let mut marks = Vec::new();
    for side in Side::BOTH {
        for table in all[side] {
            marks.push(Marks::of_window(table, plan, side, job)?);
        }
    }
    Pair::try_from_fn(|side| {
        let kept = rows_where(&all[side], plan, side, job, |row| row.is_in_scope(&marks))?;
        Ok(Arc::new(kept) as SharedTable)
    })
}

/// The rows in scope, going by this one side's rows as a backend would.
pub(super) fn by_own_rows(table: &dyn Table, plan: &Plan, side: Side, job: Job<'_>) -> Result<Spool> {
    let marks = [Marks::of_window(table, plan, side, job)?];
    rows_where(&[table], plan, side, job, |row| row.is_in_scope(&marks))
}

/// The rows whose keys' digests pass the test.
pub fn rows_with_keys(
    table: &dyn Table,
    plan: &Plan,
    side: Side,
    job: Job<'_>,
    test: impl Fn(u128) -> bool + Sync,
) -> Result<Spool> {
    rows_where(&[table], plan, side, job, |row| test(row.key))
}

/// The rows at these places in the whole table, which ascend.
pub(super) fn rows_at(table: &dyn Table, plan: &Plan, side: Side, job: Job<'_>, places: &[u32]) -> Result<Spool> {
    let kept = Mutex::new(Spool::default());
    by_part(table, places).par_iter().try_for_each(|(part, rows)| {
        job.control.cancel.check()?;
        copy_rows(table, *part, rows, plan, side, job, &kept)
    })?;
    Ok(kept.into_inner().unwrap_or_else(PoisonError::into_inner))
}

/// For each narrowed side, the keys that it lacks, and that are in the window as far as the other side knows.
fn missing_keys(tables: Pair<&dyn Table>, plan: &Plan, is_narrowed: Pair<bool>, job: Job<'_>) -> Result<Pair<KeySet>> {
    const ALL: [Timing; 3] = [Timing::Early, Timing::Inside, Timing::Late];
    let timings = |side| if is_narrowed[side] { &ALL[..] } else { &[Timing::Late] };
    let marks = Pair::try_from_fn(|side| Marks::of(tables[side], plan, side, timings(side), job))?;
    Pair::try_from_fn(|side| {
        let missing = Mutex::new(KeySet::default());
        let other = side.other();
        if is_narrowed[side] {
            each_part(tables[other], plan, other, job, |_, rows| {
                for row in rows.filter(|row| row.timing() == Timing::Inside && !marks[other].has(Timing::Late, row.key))
                {
                    if !ALL.iter().any(|timing| marks[side].has(*timing, row.key)) && row.is_sampled() {
                        let mut missing = missing.lock().unwrap_or_else(PoisonError::into_inner);
                        missing.insert(row.key, || row.keys.values(row.number));
                    }
                }
                Ok(())
            })?;
        }
        Ok(missing.into_inner().unwrap_or_else(PoisonError::into_inner))
    })
}

/// All the inputs of `plan`, for the rows of these tables that pass the test.
fn rows_where(
    tables: &[&dyn Table],
    plan: &Plan,
    side: Side,
    job: Job<'_>,
    test: impl Fn(&ScopedRow<'_>) -> bool + Sync,
) -> Result<Spool> {
    let kept = Mutex::new(Spool::default());
    for &table in tables {
        each_part(table, plan, side, job, |part, rows| {
            let wanted = Vec::from_iter(rows.filter(|row| test(row)).map(|row| row.number as IdxSize));
            copy_rows(table, part, &wanted, plan, side, job, &kept)
        })?;
        table.check_unchanged()?;
    }
    Ok(kept.into_inner().unwrap_or_else(PoisonError::into_inner))
}

/// Adds some rows of one part to `kept`, with all the inputs of `plan`.
fn copy_rows(
    table: &dyn Table,
    part: usize,
    rows: &[IdxSize],
    plan: &Plan,
    side: Side,
    job: Job<'_>,
    kept: &Mutex<Spool>,
) -> Result<()> {
    let inputs = Vec::from_iter(plan.inputs(side));
    rows.chunks(rows_per_read(inputs.len(), job.control.memory)).try_for_each(|rows| {
        let batch = table.read(part, &inputs, Some(rows))?;
        kept.lock().unwrap_or_else(PoisonError::into_inner).push(batch)
    })
}

/// Reads the keys and the window's column, part by part on every core.
fn each_part(
    table: &dyn Table,
    plan: &Plan,
    side: Side,
    job: Job<'_>,
    see: impl Fn(usize, &mut dyn Iterator<Item = ScopedRow<'_>>) -> Result<()> + Sync,
) -> Result<()> {
    let timed = plan.window.as_ref().map(|window| &window.column);
    let mut inputs = Vec::from_iter(plan.inputs(side));
    let is_timed = |input: &&Input| timed.is_some_and(|timed| input.position == timed.inputs[side].position);
    let mut place = inputs.iter().position(is_timed);
    // The columns between the keys and the window's need not be read from a columnar table.
    if let Some(far) = place.filter(|place| table.is_columnar() && *place > plan.keys.len()) {
        inputs.swap(far, plan.keys.len());
        place = Some(plan.keys.len());
    }
    inputs.truncate(plan.keys.len().max(place.map_or(0, |place| place + 1)));
    let sampled_keys = &plan.sampled_keys();
    table.part_sizes().par_iter().enumerate().filter(|(_, size)| **size > 0).try_for_each(|(part, &size)| {
        job.control.advance(size)?;
        let batch = table.read(part, &inputs, None)?;
        check_height(&batch, size, side)?;
        let keys = &PairedForms::stored(&plan.keys, side, &batch)?;
        let timed = place.map(|place| PairedForms::stored(timed, side, &batch[place..])).transpose()?;
        let row = |(number, key)| ScopedRow { key, keys, timed: timed.as_ref(), plan, sampled_keys, number };
        see(part, &mut keys.digests(size).enumerate().map(row))
    })
}
