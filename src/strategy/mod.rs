//! The strategies, each of which narrows the rows that have to be read.
//!
//! A strategy takes the open sides and a plan. It gives a [`Narrowed`]: the rows that it could decide where they are,
//! and picks for the rest. `pipeline` reads those and has `local` compare them, so no strategy knows of rechecks or
//! repairs. Read `choose` first, and then `method`.

pub mod checksum;
pub mod choose;
pub mod local;
mod method;
mod pace;
mod pair_counts;
pub mod pairings;
pub mod pushdown;

pub use self::method::Method;
use crate::base::error::{Error, Result};
use crate::base::pair::Pair;
use crate::findings::{Recorder, Tally};
use crate::plan::Plan;
use crate::sides::{Job, OpenSides, Pick};
use crate::sql::Refusal;

/// What a strategy has decided, and what it leaves to be read.
pub struct Narrowed {
    /// The counts so far.
    pub settled: Tally,
    /// The sink for the differing rows. It holds those that a join has listed by their keys.
    pub recorder: Recorder,
    /// The picks that give all the rows that are compared.
    pub scope: Pair<Vec<Pick>>,
    pub suspects: Vec<Suspects>,
    /// What will not have been read once the suspects are.
    pub unread: Unread,
    /// The `WITH` clause with which the backend can list the differing keys for a results table.
    pub listing: Option<String>,
}

/// Some rows that have to be read.
pub struct Suspects {
    /// What narrows each side's scope to these rows. `None` takes them all.
    pub pick: Option<Pair<Pick>>,
    pub standing: Standing,
}

/// What is known of some suspects, and so what becomes of their comparison.
pub enum Standing {
    /// Nothing is known.
    Unknown,
    /// They are in a checksum's unequal buckets, and it has cleared all other rows.
    Unequal(Box<checksum::Cleared>),
    /// A join counted them, and could not tell whether they match.
    Undecided {
        /// How many of them each side has.
        rows: Pair<u64>,
        /// The join's counts of unparsed values take in these rows.
        has_unparsed_counted: bool,
    },
    /// They are all the rows that a join found to differ, and it has counted their differences.
    Differing,
    /// A join has counted them among others that differ, and they are read only to be shown.
    Previewed,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Unread {
    Nothing,
    MatchingRows,
    /// Neither the matching rows nor most of the differing ones.
    DifferingRows,
}

/// Why a strategy gave no answer.
pub enum Halt {
    /// The strategy cannot give the right answer, though another strategy may.
    Refused(String),
    Failed(Error),
}

impl Narrowed {
    /// Nothing is decided, so every row in scope has to be read.
    pub fn everything(sides: &mut OpenSides, plan: &Plan, job: Job<'_>) -> Result<Self> {
        let compared = plan.as_compared();
        Ok(Self {
            settled: Tally::new(&compared),
            recorder: Recorder::new(&compared, job.needs)?,
            scope: sides.everything(plan)?,
            suspects: vec![Suspects { pick: None, standing: Standing::Unknown }],
            unread: Unread::Nothing,
            listing: None,
        })
    }
}

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

impl From<Refusal> for Halt {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal.0)
    }
}
