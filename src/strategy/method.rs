//! A strategy that is compiled for one plan: the statements that it would send, and how it narrows.

use super::choose::may_fall_back;
use super::pushdown::{Pushdown, not_in_place};
use super::{Halt, Narrowed, checksum};
use crate::base::error::{Error, Result};
use crate::base::may_leave::MayLeave;
use crate::base::pair::{Pair, Side};
use crate::config::Strategy;
use crate::findings::Sink;
use crate::plan::Plan;
use crate::sides::{Job, OpenSides, keys, totals};
use crate::sql::{self, Checksum, Refusal, Scoping, Selection, SqlTable, Statement};

pub enum Method {
    Join(Box<Pushdown>),
    Sums(Box<Checksum>),
    /// Every rule works under `checksum`, if need be by reading every row. This says why it has to.
    NoSums(String),
    /// Reads each side whole. A side that its backend adds up for `totals` has that statement here.
    Read(Pair<Option<Statement>>),
}

/// What may follow a statement that failed.
#[derive(Clone, Copy)]
pub enum Recovery {
    None,
    AnotherStrategy,
    ReadEverything,
}

impl Method {
    pub fn prepare(strategy: Strategy, sides: &mut OpenSides, plan: &Plan, job: Job<'_>) -> Result<Self, Halt> {
        if plan.is_totals() {
            return Self::for_totals(sides, plan, job);
        }
        match strategy {
            Strategy::Pushdown => Ok(Self::Join(Pushdown::new(sides.tables()?, plan, job)?.into())),
            Strategy::Checksum => match checksum::prepare(sides, plan, job)? {
                checksum::Prepared::Ready(checksum) => Ok(Self::Sums(checksum)),
                checksum::Prepared::Refused(why) if may_fall_back(job.comparison) => Err(Halt::Refused(why)),
                checksum::Prepared::Refused(why) | checksum::Prepared::NoHash(why) => Ok(Self::NoSums(why)),
            },
            Strategy::Auto | Strategy::Local => Ok(Self::Read(Pair::default())),
        }
    }

    /// Refuses where a backend cannot add up rows that must stay in it.
    fn for_totals(sides: &OpenSides, plan: &Plan, job: Job<'_>) -> Result<Self, Halt> {
        let statement = |side: Side| match totals::statement(sides.sql_tables()[side]?, plan, side, job)? {
            Ok(totals) => Some(Ok(totals.statement)),
            Err(refusal) if job.needs.may_leave < MayLeave::Rows => Some(Err(refusal)),
            Err(_) => None,
        };
        Ok(Self::Read(Pair::try_from_fn(|side| statement(side).transpose())?))
    }

    /// The scans that a run may take on one SQL side, for `validate` to check and a dry run to price. A join counts for
    /// the source.
    pub fn statements(&self, table: &SqlTable, plan: &Plan, side: Side) -> Result<Vec<Statement>, Refusal> {
        let narrowed = Scoping { plan, side, table, other: None }.narrowed(false);
        let table = narrowed.as_ref().unwrap_or(table);
        let read = || sql::read(table, plan, side, plan.width(), &Selection::All);
        let mut statements = Vec::new();
        match self {
            Self::Join(pushdown) => {
                statements.extend(sql::key_check(table, plan, side)?);
                statements.extend((side == Side::Source).then(|| pushdown.join.statement.clone()));
            }
            Self::Sums(checksum) => {
                statements.extend(sql::key_check(table, plan, side)?);
                statements.extend([read()?, checksum.sums(side, checksum::FEWEST_BUCKETS, None)?]);
            }
            Self::Read(totals) if let Some(statement) = &totals[side] => statements.push(statement.clone()),
            Self::NoSums(_) | Self::Read(_) if plan.width() == 0 => statements.push(sql::count(table, side)?),
            Self::NoSums(_) | Self::Read(_) => statements.push(read()?),
        }
        Ok(statements)
    }

    /// Adds to `reasons` whatever makes it leave more to be read than the rows that differ.
    pub fn narrow(
        self,
        sides: &mut OpenSides,
        plan: &Plan,
        job: Job<'_>,
        reasons: &mut Vec<String>,
    ) -> Result<Narrowed, Halt> {
        let mut narrowed = self.find_suspects(sides, plan, job, reasons)?;
        if let Some(evidence) = narrowed.recorder.evidence() {
            evidence.examples.leave_out(job.needs.baseline);
        }
        Ok(narrowed)
    }

    fn find_suspects(
        self,
        sides: &mut OpenSides,
        plan: &Plan,
        job: Job<'_>,
        reasons: &mut Vec<String>,
    ) -> Result<Narrowed, Halt> {
        let why = match self {
            Self::Join(pushdown) => return pushdown.narrow(sides, plan, job, reasons),
            Self::Sums(sums) => match checksum::narrow(*sums, sides, plan, job, reasons)? {
                Ok(narrowed) => return Ok(narrowed),
                Err(why) => why,
            },
            Self::NoSums(why) => why,
            Self::Read(_) => return Ok(Narrowed::everything(sides, plan, job)?),
        };
        reasons.push(format!("every row was read, as {why}"));
        Ok(Narrowed::everything(sides, plan, job)?)
    }

    pub fn recovery(&self) -> Recovery {
        match self {
            Self::Join(_) => Recovery::AnotherStrategy,
            Self::Sums(_) => Recovery::ReadEverything,
            Self::NoSums(_) | Self::Read(_) => Recovery::None,
        }
    }
}

impl Recovery {
    /// The method to try after this error, unless the attempt has to end.
    pub fn after(self, error: Error, sides: &mut OpenSides) -> Result<Method, Halt> {
        let has_moved_on = sides.later_snapshots() > 0 && error.to_string() == keys::unstable().to_string();
        match (self, sides.gave_up()) {
            (Self::AnotherStrategy, Some(why)) => {
                Err(Halt::Refused(not_in_place(&sides.tables()?.source, Refusal(why))))
            }
            (Self::ReadEverything, Some(why)) => Ok(Method::NoSums(why)),
            (Self::ReadEverything, None) if has_moved_on => {
                Ok(Method::NoSums("a side was written to while the run waited for the other".into()))
            }
            _ => Err(Halt::Failed(error)),
        }
    }
}
