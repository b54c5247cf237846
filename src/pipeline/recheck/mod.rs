//! Reads the differing keys again after a wait, to tell rows in flight from drift.
//!
//! It takes a comparison's findings, and takes out of them the keys that settle. Each try is the same comparison, on
//! those keys alone. `states` keeps what the sides have held for them, `groups` and `keyless` have the stricter rules
//! for `totals` and for no key, and `witnesses` tells a reload from ordinary writes. Read this file first.

mod groups;
mod keyless;
mod states;
mod witnesses;

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use self::states::States;
use self::witnesses::Witnesses;
use super::driver;
use crate::base::control::{Control, Event};
use crate::base::error::{Error, Result};
use crate::base::may_leave::MayLeave;
use crate::base::pair::{Pair, Side};
use crate::base::prose::grouped;
use crate::config::{Keying, Recheck};
use crate::findings::{Detail, Findings};
use crate::plan::Plan;
use crate::sides::{Job, KeySet, OpenSide, OpenSides};
use crate::strategy::pushdown::Pushdown;
use crate::strategy::{Halt, Method, choose};

/// More than this is not a matter of rows in flight.
const MOST_KEYS: usize = 10_000;

const RELOADED: &str = "a side seems to have been emptied, reloaded or swapped during the run";

#[derive(Default)]
pub struct Rechecked {
    pub settled: u64,
    /// How many of the keys that did not settle changed at the source meanwhile, where that can be told.
    pub still_changing: Option<u64>,
    pub warning: Option<String>,
}

/// The keys that still differ, and how to compare them again.
struct Watch<'a> {
    /// The plan of the rows that are compared, with no window and no sample: a key stays watched if it leaves them.
    plan: Plan,
    /// The plan that the sides are read by. The groups of `totals` are still those of the rows in the window.
    read_plan: Plan,
    /// The plan of the whole run, with no segments.
    run_plan: Plan,
    job: Job<'a>,
    open: Arc<KeySet>,
    /// How many rows the run's own comparison counted in the source.
    first_source_rows: u64,
}

/// Takes the keys that settle out of the findings.
pub fn run(
    recheck: Recheck,
    sides: &mut OpenSides,
    plan: &Plan,
    findings: &mut Findings,
    job: Job<'_>,
) -> Result<Rechecked> {
    if findings.tally.differing() == 0 {
        return Ok(Rechecked { still_changing: Some(0), ..Rechecked::default() });
    }
    if sides.open.all(|open| matches!(open, OpenSide::File(_))) {
        return Ok(skipped("files are not read again"));
    }
    let Some(differing) = KeySet::of_few_rows(&findings.rows, &plan.as_compared(), MOST_KEYS)? else {
        return Ok(skipped(&format!("more than {} keys differ, so the drift stands", grouped(MOST_KEYS as u64))));
    };
    let mut watch = Watch::new(plan, differing, findings.tally.rows.source, job);
    let mut states = States::first(sides, &watch)?;
    let witnesses = Witnesses::find(sides, plan, &watch, findings.tally.rows)?;
    let mut settled = HashSet::new();
    for _ in 0..recheck.times {
        sides.release();
        wait(recheck.after, job.control)?;
        job.control.tell(Event::Phase("Reading the differing keys again"));
        if !sides.have_same_columns()? {
            return stopped("a side's columns changed during the run", job);
        }
        // A load may begin or end between two statements, so the witnesses are asked before and after.
        if witnesses.tell_of_reload(sides)? {
            return stopped(RELOADED, job);
        }
        let mut matching = if plan.is_totals() {
            groups::matching(&mut states, sides, &watch)?
        } else {
            watch.matching_keys(&mut states, sides)?
        };
        if witnesses.tell_of_reload(sides)? {
            return stopped(RELOADED, job);
        }
        matching.retain(|key| states.was_found(*key));
        if plan.is_totals() || plan.keying == Keying::Keyless {
            // An edit can move a difference to a group or a row that has matched, so each try judges all of them afresh.
            settled = HashSet::from_iter(matching);
        } else {
            settled.extend(matching);
            watch.close(&settled);
        }
        if watch.open.digests().iter().all(|key| settled.contains(key)) {
            break;
        }
    }
    watch.close(&settled);
    findings.take_out(&settled, &watch.plan)?;
    Ok(Rechecked { settled: settled.len() as u64, still_changing: states.changing(&watch.open), warning: None })
}

fn skipped(why: &str) -> Rechecked {
    Rechecked { warning: Some(format!("The `recheck` was skipped: {why}.")), ..Rechecked::default() }
}

/// Ends a recheck with nothing settled, not even by an earlier try.
fn stopped(why: &str, job: Job<'_>) -> Result<Rechecked> {
    if job.needs.is_for_repair {
        return Err(Error::Connector(format!(
            "No repair is written, as {why}. Run again once the tables are at rest."
        )));
    }
    let warning =
        format!("The `recheck` was stopped, and nothing settled: {why}. Run again once the tables are at rest.");
    Ok(Rechecked { warning: Some(warning), ..Rechecked::default() })
}

fn wait(length: Duration, control: &Control) -> Result<()> {
    control.tell(Event::Phase("Waiting to read the differing keys again"));
    tracing::info!("Waiting {length:?} to read the differing keys again");
    control.wait(length)
}

impl<'a> Watch<'a> {
    fn new(plan: &Plan, keys: KeySet, first_source_rows: u64, job: Job<'a>) -> Self {
        let compared = Plan { segments: Vec::new(), ..plan.as_compared().unscoped().as_read(false) };
        let read_plan = if plan.is_totals() { plan.clone() } else { compared.clone() };
        let run_plan = Plan { segments: Vec::new(), ..plan.clone() };
        let mut own_job = job.needing_only(Detail::to_tell_apart(compared.keys.is_empty()));
        own_job.needs.baseline = job.needs.baseline;
        Self { plan: compared, read_plan, run_plan, job: own_job, open: Arc::new(keys), first_source_rows }
    }

    /// Stops watching these keys.
    fn close(&mut self, settled: &HashSet<u128>) {
        Arc::make_mut(&mut self.open).retain(|key| !settled.contains(&key));
    }

    /// Reads the open keys again, and gives those for which the target matches a state of the source.
    fn matching_keys(&self, states: &mut States, sides: &mut OpenSides) -> Result<Vec<u128>> {
        states.read_again(sides, self)?;
        let mut matching = states.matching_keys(self)?;
        if self.job.needs.may_leave == MayLeave::Keys {
            matching.extend(self.join_again(sides)?);
        }
        if self.plan.keying == Keying::Keyless {
            return keyless::confirmed(matching, sides, self);
        }
        Ok(matching)
    }

    /// The candidates with which a comparison of their rows found no fault.
    fn faultless<'k>(&self, candidates: impl IntoIterator<Item = &'k u128>, findings: &Findings) -> Result<Vec<u128>> {
        let differing = KeySet::of_rows(&findings.rows, &self.plan)?;
        Ok(candidates.into_iter().copied().filter(|key| !differing.digests().contains(key)).collect())
    }

    /// The open keys whose rows match now, as the backend's join finds.
    fn join_again(&self, sides: &mut OpenSides) -> Result<Vec<u128>> {
        let Self { ref plan, ref open, job, .. } = *self;
        let whole = sides.tables()?;
        let mut matching = Vec::new();
        for (run, tables) in open.narrow(plan, &Side::BOTH.map(|side| (side, &whole[side]))) {
            let join = Pushdown::new(Pair::from_fn(|side| tables[side as usize].clone()), plan, job);
            let found =
                join.and_then(|join| driver::find(Method::Join(join.into()), sides, plan, job, &mut Vec::new()));
            // A keys-only run has no other strategy to try.
            let findings = found.map_err(|halt| match halt {
                Halt::Refused(reason) => choose::refused(job.comparison, &reason),
                Halt::Failed(error) => error,
            })?;
            matching.extend(self.faultless(&open.digests()[run], &findings)?);
        }
        Ok(matching)
    }

    /// Compares all that the run compared, on new snapshots.
    fn compare_everything(&self, sides: &mut OpenSides) -> Result<Findings> {
        let Self { ref run_plan, job, .. } = *self;
        let (_, findings) = choose::first_to_serve(job.comparison, |choice| {
            let method = Method::prepare(choice.strategy, sides, run_plan, job)?;
            driver::find(method, sides, run_plan, job, &mut choice.reasons)
        })?;
        Ok(findings)
    }
}
