//! Parts whose keys both sides store in the same bytes, as two snapshots of a lake table or two exports often do.
//!
//! The rows of two such parts pair one by one. A column that is the same bytes too is decoded only once, which still
//! finds any damage in it. The keys are still checked, against those of all other parts.
//!
//! Rows of CSV and JSON files that are the same bytes were found when the files were opened. Only their keys are left to
//! check.

use std::collections::HashMap;

use rayon::prelude::*;

use super::ascents::Ascents;
use super::fingerprint::{Fingerprint, Fingerprinter, is_plain, matches_as_stored};
use super::plain::{self, PlainColumn};
use super::rows;
use crate::base::control::Control;
use crate::base::error::Result;
use crate::base::pair::{Pair, Side};
use crate::findings::{Sink, Tally};
use crate::plan::{ColumnPlan, Plan};
use crate::sources::parts::{Overlap, Run, Table, check_height, part_starts};
use crate::table::frame::{self, Batch};

/// A part of each side, with the same keys in the same order.
pub struct SharedPart {
    parts: Pair<usize>,
    /// The places of the compared columns that the sides store in different bytes.
    unlike: Vec<usize>,
}

/// What one shared part holds.
struct Checked {
    ascents: Ascents,
    unparsed_keys: Vec<u64>,
    /// The rows that may differ, side by side.
    suspects: Pair<Batch>,
    forgiven: Vec<(usize, u64)>,
}

/// The rows of text files that are sure to match because they are written alike. There are none unless they are most of
/// the rows, as the others are then picked out one by one.
pub fn written_alike<'t>(plan: &Plan, tables: Pair<&'t dyn Table>) -> &'t [Run] {
    let overlaps = tables.map(|table| table.notes()?.overlap.as_ref());
    let Pair { source: Some(Overlap::Source(source)), target: Some(Overlap::Target(found_in, runs)) } = overlaps else {
        return &[];
    };
    let is_fit = |column: &ColumnPlan| {
        matches_as_stored(column) && column.inputs.source.position == column.inputs.target.position
    };
    let are_most = 2 * runs.iter().map(|run| run.length).sum::<usize>() > tables.target.rows();
    if source == found_in && are_most && plan.columns().all(is_fit) { runs } else { &[] }
}

/// The rows of the shared parts.
pub fn runs_of(shared: &[SharedPart], tables: Pair<&dyn Table>) -> Vec<Run> {
    let starts = tables.map(part_starts);
    let run = |SharedPart { parts, .. }: &SharedPart| Run {
        start: Pair::from_fn(|side| starts[side][parts[side]]),
        length: tables.source.part_sizes()[parts.source],
    };
    shared.iter().map(run).collect()
}

/// Finds the shared parts. There are none under a rule by which equal stored values can differ or stay unparsed.
pub fn find(fingerprinter: &Fingerprinter<'_>, tables: Pair<&dyn Table>, control: &Control) -> Result<Vec<SharedPart>> {
    let plan = fingerprinter.plan();
    let has_fit_rules = plan.keys.iter().all(ColumnPlan::is_reflexive) && plan.values.iter().all(matches_as_stored);
    if !has_fit_rules || !fingerprinter.can_defer || !tables.all(|table| table.is_columnar()) {
        return Ok(Vec::new());
    }
    let digests_of_keys = |side: Side| {
        let of_part = |part: usize| {
            control.cancel.check()?;
            plan.keys.iter().map(|key| tables[side].digest(part, &key.inputs[side])).collect()
        };
        (0..tables[side].part_sizes().len()).into_par_iter().map(of_part).collect::<Result<Vec<Option<Vec<u128>>>>>()
    };
    let mut in_target: HashMap<_, _> =
        digests_of_keys(Side::Target)?.into_iter().zip(0..).filter_map(|(keys, part)| Some((keys?, part))).collect();
    let mut pairs = Vec::new();
    for (source, keys) in digests_of_keys(Side::Source)?.into_iter().enumerate() {
        let target = keys.and_then(|keys| in_target.remove(&keys));
        pairs.extend(target.map(|target| Pair::new(source, target)).filter(|_| tables.source.part_sizes()[source] > 0));
    }
    let shared = |parts: Pair<usize>| {
        control.cancel.check()?;
        let mut unlike = Vec::new();
        for (at, column) in plan.values.iter().enumerate() {
            let digests = Pair::try_from_fn(|side| tables[side].digest(parts[side], &column.inputs[side]))?;
            if digests.source.is_none() || digests.source != digests.target {
                unlike.push(at);
            }
        }
        Ok(unlike.iter().all(|&at| is_plain(&plan.values[at])).then_some(SharedPart { parts, unlike }))
    };
    pairs.into_par_iter().map(shared).filter_map(Result::transpose).collect()
}

/// Counts the differences in the shared parts, and hands over the changed rows. Gives the ascents of their keys.
pub fn compare(
    shared: &[SharedPart],
    fingerprinter: &Fingerprinter<'_>,
    tables: Pair<&dyn Table>,
    tally: &mut Tally,
    sink: &mut dyn Sink,
    control: &Control,
) -> Result<Ascents> {
    let plan = fingerprinter.plan();
    let mut ascents = Ascents::default();
    for some in shared.chunks(rayon::current_num_threads()) {
        let checked = some.par_iter().map(|part| part.check(fingerprinter, tables, control));
        for checked in checked.collect::<Result<Vec<_>>>()? {
            ascents.append(&checked.ascents);
            for side in Side::BOTH {
                tally.unparsed[side].iter_mut().zip(&checked.unparsed_keys).for_each(|(all, some)| *all += some);
            }
            checked.forgiven.iter().for_each(|&(column, rows)| tally.forgive(column, Some(rows)));
            if frame::height(&checked.suspects.source) > 0 {
                rows::compare(plan, checked.suspects, &[], tally, sink)?;
            }
        }
    }
    Ok(ascents)
}

impl SharedPart {
    fn check(&self, fingerprinter: &Fingerprinter<'_>, tables: Pair<&dyn Table>, control: &Control) -> Result<Checked> {
        let plan = fingerprinter.plan();
        let rows = tables.source.part_sizes()[self.parts.source];
        control.advance(2 * rows)?;
        let batches = self.read(plan, tables, rows)?;

        let mut entries = vec![Fingerprint::default(); rows];
        let mut unparsed_keys = vec![0; plan.keys.len()];
        fingerprinter.fill_keys(Side::Source, &batches.source, &mut entries, &mut unparsed_keys)?;
        let ascents = Ascents::of_part(entries.iter().map(Fingerprint::key));

        let whole = [Run { start: Pair::default(), length: rows }];
        let check = |&at: &usize| {
            let series = batches.as_ref().map(|batch| &batch[plan.keys.len() + at]);
            PlainColumn::check((at, &plan.values[at]), series, &whole, Pair::default())
        };
        let mut pairs = Vec::new();
        let forgiven = plain::add_suspects(&self.unlike.par_iter().map(check).collect::<Result<Vec<_>>>()?, &mut pairs);
        let suspects = match pairs.len() == rows {
            true => batches,
            false => {
                let taken = Vec::from_iter(pairs.iter().map(|pair| pair.source));
                Pair::try_from_fn(|side| frame::take(&batches[side], &taken))?
            }
        };
        Ok(Checked { ascents, unparsed_keys, suspects, forgiven })
    }

    /// Both parts' keys and compared columns. The target's are the source's own, but for those that are unlike.
    fn read(&self, plan: &Plan, tables: Pair<&dyn Table>, rows: usize) -> Result<Pair<Batch>> {
        let inputs = Pair::new(
            Vec::from_iter(plan.inputs(Side::Source).take(plan.width())),
            Vec::from_iter(self.unlike.iter().map(|&at| &plan.values[at].inputs.target)),
        );
        let Pair { source, target: unlike } = Pair::try_from_fn(|side| {
            let batch = tables[side].read(self.parts[side], &inputs[side], None)?;
            check_height(&batch, rows, side).map(|()| batch)
        })?;
        let mut target = source.clone();
        for (at, series) in self.unlike.iter().zip(unlike) {
            target[plan.keys.len() + at] = series;
        }
        Ok(Pair::new(source, target))
    }
}
