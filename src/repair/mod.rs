//! Writes, and never runs, the SQL that would make the target match the source.
//!
//! It takes the rows that a comparison found to differ, and gives a [`Draft`]. The drafts for one connection make a
//! [`Script`]. A row passes through these files, and any of them may decline it for one of the `reasons`:
//!
//! 1. `by_value`, or `by_key` in a keys-only run, proposes a change that the `target` can take.
//! 2. `constraints` works out which unique values and parent rows the change needs, frees or removes.
//! 3. `drafting` asks the target whether the change names its row, and who holds those values now.
//! 4. `order` finds a sequence in which no change breaks a constraint, and `script` writes it.
//!
//! Read `draft` at the end of this file first, and then the steps in that order.

mod by_key;
mod by_value;
mod constraints;
mod draft;
mod drafting;
mod hazards;
mod order;
mod probing;
mod reach;
mod reasons;
mod script;
mod secrets;
mod spelling;
mod stored_rows;
mod target;

use std::sync::Arc;

pub use self::draft::Draft;
use self::drafting::Drafter;
pub use self::script::Script;
use self::target::Target;
use crate::base::control::Event;
use crate::base::error::{Error, Result};
use crate::base::may_leave::MayLeave;
use crate::base::pair::Side;
use crate::base::prose::{counted, grouped};
use crate::config::{Comparison, Feature, Rows};
use crate::findings::{Kind, RowSets};
use crate::plan::Plan;
use crate::sides::{Job, OpenSides, may_leave};
use crate::strategy::choose::features_of_the_run;
use crate::table::frame::Scratch;

/// What a row takes in memory until its script is written, at most. Its statement waits in a temporary file.
const BYTES_PER_ROW: usize = 400;

/// Which statements a repair may hold.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Repairing {
    /// The script holds `INSERT` and `UPDATE` statements.
    WithoutDeletes,
    /// The script holds `DELETE` statements as well.
    WithDeletes,
}

/// How a repair treats the target's triggers. With neither, a row whose statement would fire one is left as it is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
#[non_exhaustive]
pub enum RepairTriggers {
    /// Let them fire.
    Fire,
    /// Turn them off within the script's transaction, on Postgres.
    Skip,
}

/// What is asked of a repair. A suite's comparisons share one, and with it one temporary file.
#[derive(Clone)]
pub struct RepairRequest {
    pub deletes: bool,
    triggers: Option<RepairTriggers>,
    scratch: Arc<Scratch>,
}

impl Repairing {
    pub(crate) fn new(deletes: bool) -> Self {
        if deletes { Self::WithDeletes } else { Self::WithoutDeletes }
    }
}

impl RepairRequest {
    pub fn new(repairing: Repairing, triggers: Option<RepairTriggers>) -> Self {
        Self { deletes: repairing == Repairing::WithDeletes, triggers, scratch: Arc::default() }
    }

    /// Fails where the settings alone rule a repair out.
    pub fn check(&self, comparison: &Comparison) -> Result<()> {
        let is_table = comparison.sql(Side::Target).is_some_and(|side| matches!(side.relation.rows, Rows::Table(_)));
        if !is_table {
            return Err(Error::Config("--repair-sql needs a target that is a `table` in a database.".into()));
        }
        let mut features = features_of_the_run(comparison);
        features.push(Feature::Repair);
        features.extend(self.deletes.then_some(Feature::RepairDeletes));
        comparison.check_together(&features)
    }

    /// Fails where the columns or the target's backend rule a repair out.
    pub fn check_sides(&self, sides: &OpenSides, plan: &Plan, comparison: &Comparison) -> Result<()> {
        if plan.keys.is_empty() {
            return Err(Error::Config(plan.lacks_key_for("A repair")));
        }
        let Some(dialect) = sides.sql_tables().target.map(|table| table.dialect) else { return Ok(()) };
        if self.triggers == Some(RepairTriggers::Skip) && dialect.repair.skip_triggers.is_none() {
            return Err(Error::Config(format!(
                "--repair-triggers skip cannot turn triggers off on {}. Leave it out, or use `fire`.",
                dialect.name
            )));
        }
        match dialect.repair.no_copies.as_ref().filter(|_| may_leave(comparison) == MayLeave::Keys) {
            Some(reason) => Err(Error::Config(format!(
                "A keys-only run cannot write a repair for {}: {reason}. Use `strategy: checksum` or `local`.",
                dialect.name
            ))),
            None => Ok(()),
        }
    }
}

/// Proposes and checks a change for each differing row. It gives `None` where no row differs.
pub fn draft(
    request: &RepairRequest,
    sides: &mut OpenSides,
    plan: &Plan,
    rows: &RowSets,
    job: Job<'_>,
) -> Result<Option<Draft>> {
    let differing: usize = Kind::ALL.iter().map(|kind| rows.of(*kind).len()).sum();
    if differing == 0 {
        return Ok(None);
    }
    job.control.tell(Event::Phase("Writing the repair"));
    let most_rows = job.control.memory.share(BYTES_PER_ROW);
    if differing > most_rows {
        return Err(Error::Config(format!(
            "{} differ, and --repair-sql can put {} in order within the memory limit. Raise --memory-limit, load the \
             table again, or repair it in slices.",
            counted(differing as u64, "row"),
            grouped(most_rows as u64)
        )));
    }
    let target = sides.with_sql(Side::Target, |sql| Target::read(sql, plan, request, job.comparison))?;
    let draft = if job.needs.may_leave == MayLeave::Keys {
        let source = sides.with_sql(Side::Source, |sql| by_key::source_to_copy(sql, plan, job.comparison))?;
        sides.with_sql(Side::Target, |sql| by_key::draft(Drafter::new(&target, sql, job)?, source.as_ref(), rows))?
    } else {
        let fetched = stored_rows::Fetched::read(&target, sides, rows, job)?;
        let has_moved_on = sides.later_snapshots() > 0;
        sides.with_sql(Side::Target, |sql| {
            by_value::draft(Drafter::new(&target, sql, job)?, &fetched, rows, has_moved_on)
        })?
    };
    Ok(Some(draft))
}
