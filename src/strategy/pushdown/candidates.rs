//! The differing keys that a join lists, from which the first are chosen to be read and shown.

use polars::prelude::*;

use super::joiner::Keep;
use super::undecided::Hashes;
use crate::base::error::Result;
use crate::base::may_leave::MayLeave;
use crate::base::pair::Side;
use crate::config::Keying;
use crate::findings::{Detail, Kind, RowSet};
use crate::plan::Plan;
use crate::sides::Job;
use crate::sides::keys::count;
use crate::sql::{FEW_DIFFERING, JoinLayout};
use crate::table::frame;
use crate::table::types::Type;

pub struct Candidates {
    /// For each kind of row that is shown, its keys and then each side's hash of them.
    sets: Vec<(Kind, RowSet)>,
    /// How many rows of each kind are shown.
    most: usize,
}

impl Candidates {
    /// `None` where no row is shown, or all that differ have to be read anyway.
    pub fn new(plan: &Plan, keep: Keep, job: Job<'_>) -> Option<Self> {
        let Job { needs, comparison, .. } = job;
        let most = comparison.outputs.preview_rows;
        let are_wanted = match needs.may_leave {
            MayLeave::Keys => keep == Keep::Keys,
            // A baseline, a recheck and segments all go by rows that are not shown.
            _ => {
                let needs_other_rows =
                    needs.baseline.is_some() || comparison.recheck.is_some() || !plan.segments.is_empty();
                let shows_few = needs.previews_each_kind && most as u64 <= FEW_DIFFERING;
                keep == Keep::Hashes && shows_few && plan.keying == Keying::Unique && !needs_other_rows
            }
        };
        let keys_and_hashes = |&kind: &Kind| {
            let mut set = RowSet::new(plan, Kind::only_in(kind.side()), Detail::Keys);
            set.types.extend([Type::INT64, Type::INT64]);
            (kind, set)
        };
        let kinds: &[Kind] = if needs.previews_each_kind { &Kind::ALL } else { &[Kind::Changed] };
        (are_wanted && needs.detail == Detail::Rows && most > 0)
            .then(|| Self { sets: kinds.iter().map(keys_and_hashes).collect(), most })
    }

    /// Adds these rows of the join's result, each of which is one differing row of this kind.
    pub fn add(&mut self, kind: Kind, batch: &[Series], rows: &[IdxSize], layout: &JoinLayout) -> Result<()> {
        let Some((_, set)) = self.sets.iter_mut().find(|(own, _)| *own == kind) else { return Ok(()) };
        // Where a key repeats, the other side may have rows of it too.
        let holder = |side: Side| if kind == Kind::Changed { side } else { kind.side() };
        let hashes = Side::BOTH.map(|side| batch[layout.key_hashes[holder(side)]].clone());
        set.batches.push(frame::take(&[&batch[layout.keys[kind.side()].clone()], &hashes].concat(), rows)?)
    }

    /// The hashes of the lowest keys of each kind.
    pub fn hashes_of_lowest(&self) -> Result<Hashes> {
        let mut hashes = Hashes::default();
        for (_, set) in &self.sets {
            let cells = set.cells(&set.lowest(self.most)?)?;
            for side in Side::BOTH {
                for row in 0..self.most.min(set.len()) {
                    hashes[side].insert(count(&cells[set.key_count + side as usize].get(row))?);
                }
            }
        }
        Ok(hashes)
    }
}
