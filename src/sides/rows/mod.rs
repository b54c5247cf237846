//! Picks some of a side's rows, and reads them.
//!
//! It takes an open side and a list of [`Pick`]s, each of which narrows what the ones before it left. It gives those
//! rows as they are stored. Every read of rows comes through here, whichever strategy or feature asks. Read this file
//! first, and then `sql` or `file`.

mod file;
mod ranges;
mod sql;

use std::sync::Arc;

use self::file::FileRows;
pub use self::file::HeldFile;
pub use self::sql::count_bytes;
pub(super) use self::sql::{SqlRows, with_keys};
use super::totals::Totals;
use super::{Job, KeySet, OpenSide, OpenSides, scope};
use crate::base::error::{Error, Result};
use crate::base::pair::{Pair, Side};
use crate::config::Sample;
use crate::plan::Plan;
pub use crate::sources::parts::SharedTable;
use crate::sql::{Numbering, Scoping, SqlTable};
use crate::table::frame::Spool;

/// One way to narrow a side's rows.
#[derive(Clone)]
pub enum Pick {
    /// The plan's window and sample, going by this side's rows alone. [`Pick::own_scope`] makes one.
    OwnScope {
        pairs_nulls: bool,
    },
    /// The rows that a join compared, which its one connection has to read. It comes first.
    Joined(Box<SqlTable>),
    Sample(Sample),
    /// About this share of a stored table's blocks. The two sides' are not those of the same keys.
    Blocks(f64),
    Keys(Arc<KeySet>),
    /// All but the keys with these digests, which are sorted.
    OtherKeys(Arc<[u128]>),
    /// The rows to which a backend gives one of these numbers, which are the hashes of keys or a checksum's buckets.
    Numbers(Arc<Numbering>, Vec<u64>),
    /// The rows of a file at these places, which ascend.
    Places(Vec<u32>),
}

/// How well a side has applied its picks. Each is worse than the one before it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fit {
    Exact,
    /// Some rows outside the window or the sample may be among those that it gives.
    Superset,
    /// The side lacks the early and late rows of keys that the other side has inside the window.
    OwnRows,
    /// The backend cannot apply a window, a sample or a share of blocks, and so gives all the rows that it would have without.
    Unsupported,
}

/// What rows are read for, as logs and reports tell it.
#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    Comparison,
    /// To choose how a checksum hashes the rows.
    Trial,
    /// To see which keys a side has. That counts as no scan, and as no row fetched.
    Lookup,
}

/// The rows of a SQL relation or of files, or the groups that `totals` makes of either.
pub trait SideRows {
    /// Narrows the rows further.
    fn pick(&mut self, pick: &Pick) -> Result<Fit>;

    /// Reads all the plan's inputs, for the rows that are left.
    fn read(&mut self, purpose: Purpose) -> Result<Spool>;

    /// The rows that are left, for a comparison. A file that can be read in parts is not copied.
    fn table(&mut self) -> Result<SharedTable> {
        Ok(Arc::new(self.read(Purpose::Comparison)?))
    }

    /// Why more had to be read than was meant to be, once the rows are read.
    fn remark(&self) -> Option<String> {
        None
    }

    fn pick_all(&mut self, picks: &[Pick]) -> Result<Fit> {
        picks.iter().try_fold(Fit::Exact, |worst, pick| Ok(worst.max(self.pick(pick)?)))
    }
}

/// What was read of one side.
pub struct Fetched {
    pub table: SharedTable,
    pub fit: Fit,
    pub remark: Option<String>,
}

impl Pick {
    /// The pick for the plan's window and sample. A backend is first asked whether any key in the window holds a NULL.
    pub fn own_scope(open: &mut OpenSide, plan: &Plan, side: Side) -> Result<Self> {
        let OpenSide::Sql(open) = open else { return Ok(Self::OwnScope { pairs_nulls: false }) };
        let table = open.table.clone();
        let scoping = Scoping { plan, side, table: &table, other: None };
        // Where the backend cannot tell, pairing NULLs is slower, and never wrong.
        let pairs_nulls = scope::has_null_keys(open, &[scoping])?.unwrap_or(true);
        Ok(Self::OwnScope { pairs_nulls })
    }

    /// The picks for every row of these keys on both sides, whether or not it is in the window or the sample.
    pub fn keys(keys: impl Into<Arc<KeySet>>) -> Pair<Vec<Self>> {
        let keys = keys.into();
        Pair::from_fn(|_| vec![Self::Keys(keys.clone())])
    }

    /// Each side's picks, followed by one more if there is one.
    pub fn within(scope: &Pair<Vec<Self>>, further: Option<Pair<Self>>) -> Pair<Vec<Self>> {
        let mut picks = scope.clone();
        if let Some(Pair { source, target }) = further {
            picks.source.push(source);
            picks.target.push(target);
        }
        picks
    }

    /// Whether these picks start from the rows that a join compared.
    pub fn follow_a_join(picks: &Pair<Vec<Self>>) -> bool {
        matches!(picks.source.first(), Some(Self::Joined(_)))
    }

    fn is_scope(&self) -> bool {
        matches!(self, Self::OwnScope { .. } | Self::Joined(_))
    }
}

impl OpenSide {
    /// The side as `plan` compares it: its rows, or under `totals` its groups.
    pub fn rows<'a>(&'a mut self, plan: &'a Plan, side: Side, job: Job<'a>) -> Result<Box<dyn SideRows + 'a>> {
        if plan.is_totals() {
            return Ok(Box::new(Totals::new(self, plan, side, job)));
        }
        self.single_rows(plan, side, job)
    }

    pub(super) fn single_rows<'a>(
        &'a mut self,
        plan: &'a Plan,
        side: Side,
        job: Job<'a>,
    ) -> Result<Box<dyn SideRows + 'a>> {
        if plan.inputs(side).next().is_none() {
            return Err(Error::Internal(format!("No column of the {side} is read, so its rows would be lost")));
        }
        Ok(match self {
            Self::File(held) => Box::new(FileRows::new(held, plan, side, job)?),
            Self::Sql(open) => Box::new(SqlRows::new(open, plan, side, job)),
        })
    }

    /// Every row of these keys, whether or not it is in the window or the sample.
    pub fn read_keys(&mut self, keys: &Arc<KeySet>, plan: &Plan, side: Side, job: Job<'_>) -> Result<Spool> {
        let mut rows = self.rows(plan, side, job)?;
        rows.pick(&Pick::Keys(keys.clone()))?;
        rows.read(Purpose::Comparison)
    }
}

impl OpenSides {
    /// Applies each side's picks, and then works on what is left.
    pub fn with_rows<T: Send>(
        &mut self,
        picks: &Pair<Vec<Pick>>,
        plan: &Plan,
        job: Job<'_>,
        work: impl Fn(Side, &mut dyn SideRows, Fit) -> Result<T> + Sync,
    ) -> Result<Pair<T>> {
        let pick_and_work = |rows: &mut dyn SideRows, side: Side| {
            let fit = rows.pick_all(&picks[side])?;
            let lacks_scope = plan.is_scoped() && !plan.is_totals() && !picks[side].iter().any(Pick::is_scope);
            work(side, rows, if lacks_scope { fit.max(Fit::Superset) } else { fit })
        };
        if !Pick::follow_a_join(picks) {
            return self.on_both(|side, open| pick_and_work(&mut *open.rows(plan, side, job)?, side));
        }
        let shared = self.open.source.sql()?;
        let outcome = Pair::try_from_fn(|side| pick_and_work(&mut SqlRows::new(shared, plan, side, job), side));
        self.park();
        outcome
    }

    /// Reads the rows that each side's picks leave.
    pub fn read(&mut self, picks: &Pair<Vec<Pick>>, plan: &Plan, job: Job<'_>) -> Result<Pair<Spool>> {
        self.with_rows(picks, plan, job, |_, rows, _| rows.read(Purpose::Comparison))
    }

    /// Reads the rows that each side's picks leave, for [`scope::complete`] to make exact.
    pub fn fetch(&mut self, picks: &Pair<Vec<Pick>>, plan: &Plan, job: Job<'_>) -> Result<Pair<Fetched>> {
        self.with_rows(picks, plan, job, |_, rows, fit| {
            Ok(Fetched { table: rows.table()?, fit, remark: rows.remark() })
        })
    }

    /// The picks with which every row in scope is read, and as few others as the backends can manage.
    pub fn everything(&mut self, plan: &Plan) -> Result<Pair<Vec<Pick>>> {
        if !plan.is_scoped() || plan.is_totals() {
            return Ok(Pair::default());
        }
        // A window with no start leaves out few rows, which would then have to be looked up.
        let has_start = plan.window.as_ref().is_some_and(|window| window.since.is_some() || window.is_key);
        self.on_both(|side, open| match open {
            OpenSide::File(_) => Ok(Vec::new()),
            OpenSide::Sql(_) if has_start => Ok(vec![Pick::own_scope(open, plan, side)?]),
            OpenSide::Sql(_) => Ok(Vec::from_iter(plan.sample.map(Pick::Sample))),
        })
    }
}
