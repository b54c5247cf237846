//! One comparison, from its open sides to its outcome.
//!
//! It takes a job, and gives an [`Outcome`]. A strategy narrows the rows, and the `driver` reads what is left and
//! compares it here. A `recheck` takes out the keys that settle, and `conclusion` sums up. Read this file first, and then
//! `driver`.

mod conclusion;
mod driver;
mod evidence;
mod fallback;
mod one_key;
mod preview;
mod recheck;
pub mod structure;
mod unhashed;

pub use self::fallback::reading_where_faster;
pub use self::one_key::{KeyPart, Readings, look_up};
use crate::base::control::{Control, Event};
use crate::base::error::Result;
use crate::base::pair::Side;
use crate::base::trace::{Count, Phase};
use crate::config::Comparison;
use crate::findings::Outcome;
use crate::plan::structure::finding;
use crate::plan::{Input, Plan};
use crate::repair::{self, Draft, RepairRequest};
use crate::sides::{Job, OpenSide, OpenSides, announce};
use crate::sources::db::{Pool, Probe};
use crate::sources::files::Extent;
use crate::strategy::{Method, choose};

/// Runs a comparison. Also gives the changes that would mend the differing rows, where a `repair` is asked
/// for and some differ.
pub fn run(job: Job<'_>, repair: Option<&RepairRequest>) -> Result<(Outcome, Option<Draft>)> {
    reading_where_faster(job, |job| run_once(job, repair))
}

fn run_once(job: Job<'_>, repair: Option<&RepairRequest>) -> Result<(Outcome, Option<Draft>)> {
    let (mut sides, mut plan) = open(job)?;
    if let Some(request) = repair {
        request.check_sides(&sides, &plan, job.comparison)?;
    }
    let structure = structure::compare(&mut sides, job.comparison)?;
    plan.caveats.extend(structure.iter().flat_map(|findings| finding::caveats(findings)));
    let mut outcome = compare(&mut sides, plan, job)?;
    outcome.summary = outcome.summary.with_structure(structure, &outcome.plan.caveats, job.comparison);
    let draft = match repair {
        Some(request) => repair::draft(request, &mut sides, &outcome.plan, &outcome.rows, job)?,
        None => None,
    };
    Ok((outcome, draft))
}

/// Opens the sides, fits the rules and any baseline to their columns, and tells the warnings of both.
pub fn open(job: Job<'_>) -> Result<(OpenSides, Plan)> {
    choose::first_choice(job.comparison)?;
    job.control.trace.begin(Phase::Open);
    let sides = OpenSides::open(job.comparison, job.control, job.pool)?;
    let mut plan = sides.plan(job.comparison)?;
    if let Some(baseline) = job.needs.baseline {
        plan.warnings.extend(baseline.resolve(&plan.as_compared())?.warnings());
    }
    announce(&plan, job.control);
    Ok((sides, plan))
}

/// Compares the rows of sides that are open, by the first strategy that serves.
pub fn compare(sides: &mut OpenSides, plan: Plan, job: Job<'_>) -> Result<Outcome> {
    find_and_conclude(sides, plan, job).map_err(|error| error.kept_within(job.needs.may_leave))
}

fn find_and_conclude(sides: &mut OpenSides, plan: Plan, job: Job<'_>) -> Result<Outcome> {
    job.control.trace.begin(Phase::Compare);
    let (choice, mut findings) = choose::first_to_serve(job.comparison, |choice| {
        choice.record(job.control);
        let method = Method::prepare(choice.strategy, sides, &plan, job)?;
        driver::find(method, sides, &plan, job, &mut choice.reasons)
    })?;
    job.note_reading_for_speed(false);
    job.control.tell(Event::Strategy(&choice.to_string()));
    choice.record(job.control);
    for side in Side::BOTH {
        job.control.trace.facts().sides[side].rows = Count::exact(findings.tally.rows[side]);
    }
    let rechecked = match job.comparison.recheck {
        Some(recheck) => Some(recheck::run(recheck, sides, &plan, &mut findings, job)?),
        None => None,
    };
    if rechecked.is_some() {
        preview::refill(&mut findings, sides, &plan, job)?;
    }
    conclusion::outcome(plan, findings, rechecked, choice, sides.labels.clone(), job)
}

/// One side, as it is described before any rule.
pub struct Description {
    pub columns: Vec<Input>,
    /// The sets of columns that a constraint keeps unique.
    pub unique_keys: Vec<Vec<String>>,
}

pub fn describe(comparison: &Comparison, side: Side, control: &Control) -> Result<Description> {
    let open = OpenSide::new(comparison, side, (Probe::Catalog, Extent::Whole), control, &Pool::default())??;
    let columns = open.schema().iter().enumerate().map(|(at, column)| Input::unchanged(at, column)).collect();
    let unique_keys = if let OpenSide::Sql(sql) = open { sql.table.unique_keys } else { Vec::new() };
    Ok(Description { columns, unique_keys })
}
