//! What the comparison of the rows found, before a recheck and before it is summed up.

use std::collections::HashSet;

use polars::prelude::IdxSize;

use super::{Evidence, Kind, RowSet, RowSets, Segment, SegmentCounts, Tally};
use crate::base::error::Result;
use crate::plan::Plan;
use crate::plan::paired_forms::PairedForms;
use crate::table::frame;

/// The counts and the rows that differ. Only `drift` holds what a baseline accepts.
pub struct Findings {
    pub tally: Tally,
    pub rows: RowSets,
    /// The keys and digests of all the drift, if they were asked for and `rows` cannot give them.
    pub drift: Option<RowSets>,
    /// The keys of the rows that were recorded one by one, each with its value in every segment.
    pub(super) labelled: RowSets,
    /// The segments of the other differing rows.
    pub(super) counted_segments: SegmentCounts,
    pub evidence: Evidence,
    /// The first differing rows with their values, where `rows` lacks those.
    pub preview: Option<RowSets>,
    /// The `WITH` clause with which the backend can list the differing keys for a results table.
    pub listing: Option<String>,
    /// False where a keys-only run has no key, and so holds only some of the rows that differ.
    pub has_every_key: bool,
}

impl Findings {
    /// Forgets every row of the keys with these digests.
    pub fn take_out(&mut self, keys: &HashSet<u128>, plan: &Plan) -> Result<()> {
        let mut gone = Tally::new(plan);
        for kind in Kind::ALL {
            remove_keys(self.rows.of_mut(kind), keys, plan, Some(&mut gone))?;
            remove_keys(self.labelled.of_mut(kind), keys, plan, None)?;
            if let Some(drift) = &mut self.drift {
                remove_keys(drift.of_mut(kind), keys, plan, None)?;
            }
            if let Some(preview) = &mut self.preview {
                remove_keys(preview.of_mut(kind), keys, plan, None)?;
            }
        }
        self.tally.take_out(&gone);
        Ok(())
    }

    pub fn segments(&self, plan: &Plan) -> Result<Vec<Segment>> {
        let mut counts = self.counted_segments.clone();
        counts.add_labelled(&self.labelled)?;
        Ok(counts.finish(plan))
    }
}

/// Removes the rows of the keys with these digests from a set, and counts them in `gone`.
fn remove_keys(set: &mut RowSet, keys: &HashSet<u128>, plan: &Plan, mut gone: Option<&mut Tally>) -> Result<()> {
    for batch in std::mem::take(&mut set.batches).iter() {
        let batch = batch?;
        let cells = set.cells(&batch)?;
        let own_keys = PairedForms::shown(&plan.keys, set.kind.side(), &batch)?;
        let mut kept = Vec::new();
        for (row, key) in own_keys.digests(frame::height(&batch)).enumerate() {
            if !keys.contains(&key) {
                kept.push(row as IdxSize);
            } else if let Some(gone) = &mut gone {
                gone.count_row(set.kind);
                set.differing(&cells, row).for_each(|column| gone.mismatches[column] += 1);
            }
        }
        set.batches.push(frame::take(&batch, &kept)?)?;
    }
    Ok(())
}
