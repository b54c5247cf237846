//! Under `auto`, gives up a join that is slower than reading both tables.

use super::is_unattended;
use crate::base::pair::{Pair, Side};
use crate::config::Keying;
use crate::plan::Plan;
use crate::sides::{Job, OpenSides, keys};
use crate::sql::{self, Join, Listed, SqlTable, Statement};
use crate::strategy::Halt;
use crate::strategy::choose::may_fall_back;
use crate::strategy::pace::{Pace, count_rows};

/// Smaller tables are joined in less time than it takes to time them.
const FEWEST_TIMED_ROWS: u64 = 5_000;
/// Smaller tables in a file take a few milliseconds either way.
const FEWEST_READ_ROWS: u64 = 1_000;

/// Refuses where the backend joins slowly, and reading its rows is faster.
pub fn refuse_if_slower(sides: &mut OpenSides, whole: &Pair<SqlTable>, plan: &Plan, job: Job<'_>) -> Result<(), Halt> {
    if may_fall_back(job.comparison) && job.reads_for_speed.is_some() && whole.source.dialect.joins_slowly {
        job.note_reading_for_speed(true);
        weigh(sides, whole, plan, job)?;
        job.note_reading_for_speed(false);
    }
    Ok(())
}

fn weigh(sides: &mut OpenSides, whole: &Pair<SqlTable>, plan: &Plan, job: Job<'_>) -> Result<(), Halt> {
    if job.comparison.sql_sides().all(|side| side.server.file().is_some()) {
        return refuse_unless_small(sides, whole, plan);
    }
    // A window or a sample is applied in the join, and a results table is filled in place.
    if plan.is_scoped() || is_unattended(job) {
        return Ok(());
    }
    let tables = whole.as_ref().map(Some);
    let (rows, _) = count_rows(sides, tables, plan, FEWEST_TIMED_ROWS)?;
    if rows < FEWEST_TIMED_ROWS {
        return Ok(());
    }
    let read_plan = job.as_read(plan);
    let Ok(pace) = Pace::measure(sides, tables, &read_plan, rows, job)? else { return Ok(()) };
    let firsts = Pair::from_fn(|side| whole[side].first_rows(&read_plan, side, pace.timed_rows));
    // Where keys may repeat they seldom do, and the join is then that of unique keys.
    let keying = if plan.keying == Keying::Repeated { Keying::Unique } else { plan.keying };
    let plan = Plan { keying, segments: Vec::new(), ..plan.clone() };
    let Ok(join) = Join::new(firsts.as_ref(), &plan, false, Listed::Nothing) else { return Ok(()) };
    let seconds = pace.time(sides, Pair::new(Some(join.statement), None), job)?;
    pace.refuse_if_slower("a join", pace.start + seconds).map(drop)
}

/// A file has no link to time.
fn refuse_unless_small(sides: &mut OpenSides, whole: &Pair<SqlTable>, plan: &Plan) -> Result<(), Halt> {
    for side in Side::BOTH {
        let statement = sql::count(&whole[side].first_rows(plan, side, FEWEST_READ_ROWS), side)?;
        let row = sides.shared_connection()?.fetch_row(&Statement { scans: Vec::new(), ..statement })?;
        if keys::count(&row[0])? == FEWEST_READ_ROWS {
            return Err(Halt::Refused(format!("reading {} is faster than its own join", whole[side].dialect.name)));
        }
    }
    Ok(())
}
