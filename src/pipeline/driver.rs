//! Has a strategy narrow the rows, reads what it leaves, and compares that here.

use super::evidence::FurtherRows;
use super::preview::Preview;
use super::unhashed::Unhashed;
use crate::base::control::Event;
use crate::base::error::Result;
use crate::base::may_leave::MayLeave;
use crate::base::pair::{Pair, Side};
use crate::findings::{Detail, Findings, Recorder, Sink, Tally};
use crate::plan::Plan;
use crate::plan::paired_forms::PairedForms;
use crate::sides::{Job, OpenSides, Pick, SharedTable, keys, scope};
use crate::sources::parts::{Table, batches};
use crate::strategy::checksum::Cleared;
use crate::strategy::{Halt, Method, Narrowed, Standing, Suspects, local};
use crate::table::frame::{self, Spool};
use crate::table::value::Value;

/// One attempt at a comparison, once its rows are narrowed.
pub struct Driver<'a> {
    pub sides: &'a mut OpenSides,
    /// The plan of the rows that are compared, which under `totals` are groups.
    pub plan: &'a Plan,
    /// The plan that the sides are read by.
    pub read_plan: &'a Plan,
    /// The picks that give all the rows that are compared.
    pub scope: &'a Pair<Vec<Pick>>,
    pub job: Job<'a>,
    pub tally: Tally,
    pub recorder: Recorder,
}

/// Compares the sides by this method, or by reading them whole where a checksum fails in a way that allows it.
pub fn find(
    method: Method,
    sides: &mut OpenSides,
    plan: &Plan,
    job: Job<'_>,
    reasons: &mut Vec<String>,
) -> Result<Findings, Halt> {
    let recovery = method.recovery();
    let narrowed = method.narrow(sides, plan, job, reasons);
    let findings = narrowed.and_then(|narrowed| Ok(examine(narrowed, sides, plan, job, reasons)?));
    sides.park();
    match findings {
        Err(Halt::Failed(error)) => find(recovery.after(error, sides)?, sides, plan, job, reasons),
        findings => findings,
    }
}

fn examine(
    narrowed: Narrowed,
    sides: &mut OpenSides,
    plan: &Plan,
    job: Job<'_>,
    reasons: &mut Vec<String>,
) -> Result<Findings> {
    let Narrowed { settled, recorder, scope, suspects, unread, listing } = narrowed;
    // A join has applied the window already, so its column need not be read.
    let read_plan = if Pick::follow_a_join(&scope) { plan.unscoped() } else { plan.clone() };
    let read_plan = &read_plan.as_read(recorder.detail() == Detail::Rows || job.needs.previews_each_kind);
    let has_preview = suspects.iter().any(|suspects| matches!(suspects.standing, Standing::Previewed));
    let compared = &plan.as_compared();
    let mut driver = Driver { sides, plan: compared, read_plan, scope: &scope, job, tally: settled, recorder };
    let mut preview = Preview::default();
    let mut trial_rows = None;

    for Suspects { pick, standing } in suspects {
        let picks = Pick::within(&scope, pick);
        match standing {
            Standing::Unknown => driver.compare_all(&picks, reasons)?,
            Standing::Unequal(cleared) => trial_rows = driver.compare_unequal(&picks, *cleared)?,
            Standing::Undecided { rows, has_unparsed_counted } => {
                preview.undecided = Some(driver.decide(&picks, rows, has_unparsed_counted)?)
            }
            Standing::Differing => preview.listed = Some(driver.record_differing(&picks)?),
            Standing::Previewed => preview.listed = Some(driver.fetch_joined(&picks)?),
        }
    }

    let Driver { sides, tally, recorder, .. } = driver;
    let mut findings = recorder.finish(tally);
    findings.listing = listing;
    if has_preview || job.needs.may_leave == MayLeave::Keys {
        preview.add_to(&mut findings, read_plan, job)?;
    }
    if job.needs.may_leave != MayLeave::Keys {
        let mut further = FurtherRows { sides, scope: &scope, plan: read_plan, job };
        further.complete(&mut findings, unread, trial_rows)?;
    }
    sides.check_files_unchanged()?;
    Ok(findings)
}

pub fn as_tables(tables: &Pair<SharedTable>) -> Pair<&dyn Table> {
    tables.as_ref().map(|table| &**table as &dyn Table)
}

impl Driver<'_> {
    fn compare(&mut self, tables: Pair<&dyn Table>) -> Result<Tally> {
        local::compare(self.plan, tables, &mut self.recorder, self.job.control)
    }

    fn compare_all(&mut self, picks: &Pair<Vec<Pick>>, reasons: &mut Vec<String>) -> Result<()> {
        self.job.control.tell(Event::Phase("Reading rows"));
        let fetched = self.sides.fetch(picks, self.read_plan, self.job)?;
        reasons.extend(Side::BOTH.into_iter().filter_map(|side| fetched[side].remark.clone()));
        let tables = scope::complete(self.sides, self.read_plan, fetched, self.job)?;
        self.tally = self.compare(as_tables(&tables))?;
        Ok(())
    }

    /// Compares the rows of a checksum's unequal buckets, and then any columns that it did not hash. Returns the rows
    /// that its trial read.
    fn compare_unequal(&mut self, picks: &Pair<Vec<Pick>>, cleared: Cleared) -> Result<Option<Pair<Spool>>> {
        self.job.control.tell(Event::Phase("Fetching the rows of unequal buckets"));
        let fetched = self.sides.fetch(picks, self.read_plan, self.job)?;
        let in_buckets = fetched.as_ref().map(|fetched| &*fetched.table as &dyn Table);
        if in_buckets.map(|table| table.rows() as u64) != cleared.unequal_rows {
            return Err(keys::unstable());
        }
        // The checksum has counted the unparsed values of these rows too, and their comparison counts them again.
        self.leave_out_unparsed(in_buckets)?;
        let unhashed = Unhashed::new(&cleared, in_buckets, self.plan)?;

        let tables = scope::complete(self.sides, self.read_plan, fetched, self.job)?;
        let found = self.compare(as_tables(&tables))?;
        drop(tables);
        self.tally.add_findings(&found);
        Side::BOTH.into_iter().for_each(|side| self.tally.rows[side] += found.rows[side]);

        if let Some(unhashed) = unhashed {
            unhashed.compare(self)?;
        }
        cleared.confirm(self.sides, self.read_plan, self.job)?;
        Ok(cleared.trial_rows)
    }

    fn leave_out_unparsed(&mut self, tables: Pair<&dyn Table>) -> Result<()> {
        for side in Side::BOTH {
            let counts = &mut self.tally.unparsed[side];
            if counts.iter().all(|count| *count == 0) {
                continue;
            }
            for batch in batches(tables[side], self.plan.inputs(side).take(self.plan.width()).collect()) {
                let batch = batch?;
                let values = PairedForms::stored(self.plan.columns(), side, &batch)?;
                for (at, count) in counts.iter_mut().enumerate().filter(|(_, count)| **count > 0) {
                    let is_unparsed = |row: &usize| matches!(values.value(at, *row), Value::Unparsed(_));
                    *count = count.saturating_sub((0..frame::height(&batch)).filter(is_unparsed).count() as u64);
                }
            }
        }
        Ok(())
    }

    /// Reads rows that a join has listed, and has so found to be in scope.
    fn fetch_joined(&mut self, picks: &Pair<Vec<Pick>>) -> Result<Pair<Spool>> {
        self.job.control.tell(Event::Phase("Fetching the rows that differ"));
        self.sides.read(picks, self.read_plan, self.job)
    }

    /// Compares the rows that a join left undecided, of which the sides have `rows`.
    fn decide(&mut self, picks: &Pair<Vec<Pick>>, rows: Pair<u64>, has_unparsed_counted: bool) -> Result<Pair<Spool>> {
        let fetched = self.fetch_joined(picks)?;
        let mut found = self.compare(Pair::new(&fetched.source, &fetched.target))?;
        if found.rows != rows {
            return Err(keys::unstable());
        }
        if has_unparsed_counted {
            found.unparsed = Tally::new(self.plan).unparsed;
        }
        self.tally.add_findings(&found);
        Ok(fetched)
    }

    /// Records the rows that a join has counted as differing, and fails unless they differ here in the same way.
    fn record_differing(&mut self, picks: &Pair<Vec<Pick>>) -> Result<Pair<Spool>> {
        let fetched = self.fetch_joined(picks)?;
        let found = self.compare(Pair::new(&fetched.source, &fetched.target))?;
        if found.unpaired != self.tally.unpaired || found.mismatches != self.tally.mismatches {
            return Err(keys::unstable());
        }
        Ok(fetched)
    }
}
