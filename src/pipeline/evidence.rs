//! Reads some more rows for hints to go by, where a strategy has left them unread and that costs little.

use crate::base::error::Result;
use crate::base::pair::{Pair, Side};
use crate::config::Sample;
use crate::findings::{Detail, Findings};
use crate::plan::Plan;
use crate::sides::{Fit, Job, OpenSides, Pick, Purpose};
use crate::sql::{FEW_DIFFERING, SqlTable};
use crate::strategy::pushdown::{MOST_ROWS_FOR_HINTS, is_unattended};
use crate::strategy::{Unread, local};
use crate::table::frame::Spool;

/// About how many differing rows a sample should hold, and how many ordinary ones where it is only for those.
const SAMPLED: f64 = 150.0;
/// Ordinary rows are picked from blocks that hold about this many, so that few come from any one block.
const ROWS_IN_BLOCKS: u64 = 20_000;

/// Where further rows can be read.
pub struct FurtherRows<'a> {
    pub sides: &'a mut OpenSides,
    /// The picks that give all the rows that were compared.
    pub scope: &'a Pair<Vec<Pick>>,
    pub plan: &'a Plan,
    pub job: Job<'a>,
}

impl FurtherRows<'_> {
    /// `trial_rows` are rows picked at random that were read already.
    pub fn complete(&mut self, findings: &mut Findings, unread: Unread, trial_rows: Option<Pair<Spool>>) -> Result<()> {
        if !self.job.needs.wants_evidence() || findings.tally.differing() + findings.tally.accepted == 0 {
            return Ok(());
        }
        match unread {
            Unread::Nothing => Ok(()),
            Unread::MatchingRows => self.add_ordinary_rows(findings, trial_rows),
            Unread::DifferingRows => self.add_differing_rows(findings),
        }
    }

    /// The rows that were read are mostly those that differ, and so no fair sample of the ordinary ones.
    fn add_ordinary_rows(&mut self, findings: &mut Findings, trial_rows: Option<Pair<Spool>>) -> Result<()> {
        let examples = &mut findings.evidence.examples;
        examples.forget_usual();
        let is_wanted = Pair::from_fn(|side| !examples.places_to_check(self.plan, side).is_empty());
        let rows = match trial_rows {
            Some(rows) => rows.map(Some),
            None => {
                let rows = findings.tally.rows.source.max(findings.tally.rows.target);
                let share = ROWS_IN_BLOCKS as f64 / rows as f64;
                let has_blocks =
                    |table: &Option<&SqlTable>| table.is_some_and(|table| table.some_blocks(share).is_some());
                if share < 0.5 && !self.plan.is_scoped() && self.sides.sql_tables().all(has_blocks) {
                    self.read_sample(Some(Pick::Blocks(share)), is_wanted, ROWS_IN_BLOCKS)?
                } else {
                    self.read_sample(None, is_wanted, rows)?
                }
            }
        };
        for side in Side::BOTH {
            if let Some(rows) = &rows[side] {
                local::examples::add_usual(self.plan, side, rows, examples)?;
            }
        }
        Ok(())
    }

    fn add_differing_rows(&mut self, findings: &mut Findings) -> Result<()> {
        let tally = &findings.tally;
        let differing = tally.differing() + tally.accepted;
        let is_cheap = tally.rows.all(|rows| *rows <= MOST_ROWS_FOR_HINTS);
        if differing <= FEW_DIFFERING || !is_cheap {
            return Ok(());
        }
        if let Pair { source: Some(source), target: Some(target) } =
            self.read_sample(None, Pair::new(true, true), differing)?
        {
            let mut job = self.job.needing_only(Detail::Counts);
            job.needs.evidence = self.job.needs.evidence;
            job.needs.baseline = self.job.needs.baseline;
            findings.evidence = local::find(self.plan, Pair::new(&source, &target), job)?.evidence;
        }
        Ok(())
    }

    /// A share of the keys in which about `SAMPLED` of `among` rows fall. It is taken of what `first` leaves. `None` for a
    /// side that is not wanted, or whose backend cannot pick them.
    fn read_sample(&mut self, first: Option<Pick>, is_wanted: Pair<bool>, among: u64) -> Result<Pair<Option<Spool>>> {
        let keeps_rows = Pick::follow_a_join(self.scope) && is_unattended(self.job);
        if keeps_rows || self.plan.sampled_keys().is_empty() || is_wanted.all(|is_wanted| !is_wanted) {
            return Ok(Pair::default());
        }
        // With the seed of the comparison's own sample, this one would take the same keys again.
        let seed = self.job.comparison.matching.sample.map_or(0, |sample| sample.seed.wrapping_add(1));
        let sample = Sample::of(SAMPLED / among as f64, seed).map(|sample| Sample { is_portable: false, ..sample });
        let picks = Pick::within(self.scope, first.map(|pick| Pair::from_fn(|_| pick.clone())));
        let picks = Pick::within(&picks, sample.map(|sample| Pair::from_fn(|_| Pick::Sample(sample))));
        self.sides.with_rows(&picks, self.plan, self.job, |side, rows, fit| {
            (is_wanted[side] && fit != Fit::Unsupported).then(|| rows.read(Purpose::Comparison)).transpose()
        })
    }
}
