//! Under `auto`, gives up a join that is slower than reading both tables.

use super::is_unattended;
use crate::base::pair::Pair;
use crate::config::Keying;
use crate::plan::Plan;
use crate::sides::{Job, OpenSides};
use crate::sql::{Join, Listed, SqlTable};
use crate::strategy::Halt;
use crate::strategy::choose::may_fall_back;
use crate::strategy::pace::{Pace, count_rows};

/// Smaller tables are joined in less time than it takes to time them.
const FEWEST_TIMED_ROWS: u64 = 5_000;

/// Refuses where the backend joins slowly, and the first rows show that reading them is faster.
pub fn refuse_if_slower(sides: &mut OpenSides, whole: &Pair<SqlTable>, plan: &Plan, job: Job<'_>) -> Result<(), Halt> {
    // A window or a sample is applied in the join, and a results table is filled in place.
    let is_open = may_fall_back(job.comparison) && !plan.is_scoped() && !is_unattended(job);
    if !is_open || !whole.source.dialect.joins_slowly {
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
