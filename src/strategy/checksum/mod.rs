//! The comparison across two backends, or of a file with one.
//!
//! Each side sums its rows' hashes in buckets by key. It takes the open sides, and gives picks for the rows of the
//! buckets whose sums differ. A `trial` chooses what is hashed, `narrowing` finds the buckets, and `halves` asks each
//! side. Under `auto`, a `forecast` first tells whether reading would be faster. Read this file first.

mod cleared;
mod costs;
mod fields;
mod file_sums;
mod forecast;
mod halves;
mod narrowing;
mod sums;
mod trial;

pub use self::cleared::Cleared;
use self::costs::Costs;
pub use self::costs::FEWEST_BUCKETS;
use self::forecast::Forecast;
use self::halves::Halves;
pub use self::trial::shows_values;
use super::choose::may_fall_back;
use super::pace::{can_be_timed, count_rows};
use super::{Halt, Narrowed, Standing, Suspects, Unread};
use crate::base::control::Event;
use crate::base::error::Result;
use crate::base::pair::{Pair, Side};
use crate::base::prose::grouped;
use crate::config::Keying;
use crate::findings::Recorder;
use crate::plan::Plan;
use crate::sides::{Job, OpenSide, OpenSides, Pick};
use crate::sql::dialect::Op;
use crate::sql::{Buckets, Checksum, Refusal, Scoping, SqlTable, Term};

/// Under `auto`, tables up to this size are read: that takes fewer statements than hashing them.
pub const SMALL_TABLE_ROWS: u64 = 10_000;

/// What a step of a checksum came to, or else why every row has to be read.
type OrReadAll<T> = Result<T, String>;

/// Whether the sides can be summed. The texts say why not.
pub enum Prepared {
    Ready(Box<Checksum>),
    Refused(String),
    NoHash(String),
}

/// Compiles the sums, with a hash that both servers compute rightly.
pub fn prepare(sides: &mut OpenSides, plan: &Plan, job: Job<'_>) -> Result<Prepared> {
    let mut checksum = match compile(sides.sql_tables(), plan) {
        Ok(checksum) => Box::new(checksum),
        Err(Refusal(reason)) => return Ok(Prepared::Refused(format!("a backend cannot hash the rows ({reason})"))),
    };
    if checksum.is_native {
        return Ok(Prepared::Ready(checksum));
    }
    for op in [Op::Hash, Op::SpareHash] {
        let trials = sides.on_both(|_, open| match open {
            OpenSide::Sql(open) => Ok(open.attempt(|connection| connection.check_hash(op))),
            OpenSide::File(_) => Ok(Ok(())),
        })?;
        job.control.cancel.check()?;
        if trials.all(Result::is_ok) {
            checksum.shared_hash = op;
            return Ok(Prepared::Ready(checksum));
        }
    }
    Ok(Prepared::NoHash("the servers have no hash function in common".into()))
}

/// Compiles the sums over each side's rows in scope, which go by that side's rows alone.
fn compile(tables: Pair<Option<&SqlTable>>, plan: &Plan) -> Result<Checksum, Refusal> {
    if plan.keying == Keying::Keyless && plan.window_goes_by_key() {
        return Err(Refusal("with no key, the window's column would have to be compared exactly".into()));
    }
    let narrowed = |side, table| Scoping { plan, side, table, other: None }.narrowed(false);
    Checksum::new(Pair::try_from_fn(|side| tables[side].map(|table| narrowed(side, table)).transpose())?, plan)
}

/// Adds to `reasons` whatever makes it leave more to be read than the rows that differ.
pub fn narrow(
    mut checksum: Checksum,
    sides: &mut OpenSides,
    plan: &Plan,
    job: Job<'_>,
    reasons: &mut Vec<String>,
) -> Result<OrReadAll<Narrowed>, Halt> {
    let scope = sides.on_both(|side, open| Pick::own_scope(open, plan, side))?;
    for side in Side::BOTH {
        // A NULL key changes how a window joins a side's rows.
        if let (Some(table), Pick::OwnScope { pairs_nulls: true }) = (sides.sql_tables()[side], &scope[side]) {
            match (Scoping { plan, side, table, other: None }).narrowed(true) {
                Ok(table) => checksum.tables[side] = Some(table),
                Err(Refusal(why)) => return Ok(Err(why)),
            }
        }
    }
    let read_plan = job.as_read(plan);
    let mut halves = Halves::new(sides, checksum, scope.map(|pick| vec![pick]), &read_plan, job);

    job.control.tell(Event::Phase("Counting rows"));
    let (rows, counted) =
        count_rows(halves.sides, halves.checksum.tables.as_ref().map(Option::as_ref), plan, SMALL_TABLE_ROWS)?;
    if may_fall_back(job.comparison) && rows <= SMALL_TABLE_ROWS {
        return Err(Halt::Refused(format!("tables of up to {} rows are simply read", grouped(SMALL_TABLE_ROWS))));
    }
    let is_timed = may_fall_back(job.comparison) && job.reads_for_speed.is_some() && can_be_timed(job.comparison);
    let mut forecast = is_timed.then(|| Forecast::new(&mut halves, rows)).transpose()?;
    if let Some(Ok(forecast)) = &forecast {
        forecast.refuse_if_slower(None)?;
    }
    let can_pick_rows = halves.can_pick_rows();
    let Some(costs) = plan_hashes(&mut halves, rows, can_pick_rows)? else {
        reasons.append(&mut halves.checksum.opaque);
        return Ok(Err("too many rows of a sample differ".into()));
    };
    match &mut forecast {
        Some(Ok(forecast)) => {
            if halves.checksum.terms.iter().any(|term| matches!(term, Term::Point(_) | Term::Apart)) {
                forecast.time_hashing(&mut halves)?;
            }
            reasons.push(forecast.refuse_if_slower(Some(&costs))?);
        }
        Some(Err(why)) => reasons.push(std::mem::take(why)),
        None => {}
    }
    job.note_reading_for_speed(false);
    reasons.append(&mut halves.checksum.opaque);
    let sums = match narrowing::run(&mut halves, costs, counted)? {
        Ok(sums) => sums,
        Err(why) => return Ok(Err(why)),
    };
    let unequal_rows = sums.unequal.rows;
    if unequal_rows.any(|rows| *rows > 0) && !can_pick_rows {
        return Ok(Err("the tables are too wide to fetch only some".into()));
    }

    let members = |side: Side| if unequal_rows[side] > 0 { sums.unequal.members.as_slice() } else { &[] };
    let pick = halves.picks(Pair::from_fn(|side| Buckets { modulus: sums.modulus, members: members(side) }))?;
    let scope = halves.scope.clone();
    let (cleared, settled) = Cleared::new(halves, sums, plan);
    reasons.extend(cleared.remarks(plan));
    Ok(Ok(Narrowed {
        settled,
        recorder: Recorder::new(plan, job.needs)?,
        scope,
        unread: if cleared.rows > 0 { Unread::MatchingRows } else { Unread::Nothing },
        suspects: vec![Suspects { pick: Some(pick), standing: Standing::Unequal(Box::new(cleared)) }],
        listing: None,
    }))
}

/// Chooses what each column adds to a row's hash. `None` where every row had better be read.
fn plan_hashes(halves: &mut Halves<'_>, rows: u64, can_pick_rows: bool) -> Result<Option<Costs>> {
    let plan = halves.plan;
    // The rows of a repeated key pair by their exact values, so none may be cleared by less.
    if plan.keying == Keying::Unique && can_pick_rows {
        if rows > SMALL_TABLE_ROWS {
            return trial::run(halves, rows, narrowing::most_unequal(halves));
        }
        trial::assume(&mut halves.checksum, plan);
    }
    Ok(Some(Costs::of_types(rows, plan.inputs(Side::Source).map(|input| &input.stored))))
}
