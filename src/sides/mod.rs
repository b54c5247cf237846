//! The two sides of a comparison, once they are open.
//!
//! It takes a comparison's locations, and gives each side's columns, its connection, and any of its rows. This file
//! opens the sides. Read it first, and then `rows`, which picks and reads.

mod headers;
mod job;
mod key_set;
pub mod keys;
mod parked;
mod planning;
pub mod profile;
mod rows;
pub mod scope;
mod sharing;
mod sql;
pub mod totals;

pub use self::job::{Job, may_leave, refused};
pub use self::key_set::{KeySet, MOST_LISTED_KEYS};
pub use self::planning::announce;
pub use self::rows::{Fetched, Fit, HeldFile, Pick, Purpose, SharedTable, count_bytes};
use self::sharing::{Sharing, connection_for_both};
pub use self::sql::OpenSql;
use crate::base::control::{Control, Event};
use crate::base::error::{Error, Result};
use crate::base::pair::{Pair, Side};
use crate::base::threads::on_both;
use crate::config::{Comparison, Data, Files, Keying, Location, Matching, SAME_ROWS, SqlSide};
use crate::plan::{Plan, folded, squashed};
use crate::sources;
use crate::sources::db::{Backend, Origin, Pool, Probe};
use crate::sources::files::{self, Extent, Opening, Twin, Twins};
use crate::sql::SqlTable;
use crate::table::types::Column;

pub struct OpenSides {
    pub open: Pair<OpenSide>,
    pub labels: Pair<String>,
    control: Control,
    sharing: Sharing,
    /// The sides' storage when they were opened, if a recheck is to ask after it.
    first_storage: Pair<Vec<String>>,
}

pub enum OpenSide {
    File(HeldFile),
    Sql(Box<OpenSql>),
}

/// What a side is opened together with.
#[derive(Clone, Copy)]
enum Company<'a> {
    /// Nothing, since it is only described.
    Alone,
    /// Both sides are plain files, which can share some work.
    Files(Twin<'a>),
    Other,
}

impl OpenSides {
    pub fn open(comparison: &Comparison, control: &Control, pool: &Pool) -> Result<Self> {
        control.tell(Event::Phase("Opening the sides"));
        let mut sides = Self::connect(comparison, control, pool)?;
        if comparison.recheck.is_some() {
            sides.first_storage = sides.storage_ids()?;
        }
        Ok(sides)
    }

    fn connect(comparison: &Comparison, control: &Control, pool: &Pool) -> Result<Self> {
        if let [Some(source), Some(target)] = Side::BOTH.map(|side| comparison.sql(side)) {
            let origin = |side: Side, config: SqlSide| Origin::new(side, config, comparison, control, pool);
            let origins =
                Pair::new(origin(Side::Source, source.within_limits_of(target)), origin(Side::Target, target.clone()));
            if let Some(connection) = connection_for_both(&origins)? {
                // A warehouse has no snapshot to share.
                let is_warehouse = Backend::of(&*source.server).keeps_values;
                let sharing = if is_warehouse { Sharing::None } else { Sharing::Snapshot };
                let open = OpenSql::together(connection, origins.target)?.map(|sql| OpenSide::Sql(Box::new(sql)));
                return Ok(Self { sharing, ..Self::of(open, comparison, control)? });
            }
        }
        let mut open = OpenSide::both(comparison, Probe::Values, control, pool, |opened| opened?)?;
        // While one side took long to open, anything may have become of the other.
        if let Some(side) = open.find(|open| matches!(open, OpenSide::Sql(sql) if sql.was_let_go())) {
            open[side] = OpenSide::new(comparison, side, (Probe::Values, Extent::Whole), control, pool)??;
        }
        Self::of(open, comparison, control)
    }

    pub fn of(open: Pair<OpenSide>, comparison: &Comparison, control: &Control) -> Result<Self> {
        if let Pair { source: OpenSide::Sql(source), target: OpenSide::Sql(target) } = &open
            && source.has_rows_of(target)
        {
            return Err(Error::Config(SAME_ROWS.into()));
        }
        let labels = comparison.sides.as_ref().map(ToString::to_string);
        Ok(Self { open, labels, control: control.clone(), sharing: Sharing::None, first_storage: Pair::default() })
    }

    /// Both tables, for a strategy that needs two SQL sides.
    pub fn tables(&mut self) -> Result<Pair<SqlTable>> {
        Pair::try_from_fn(|side| Ok(self.open[side].sql()?.table.clone()))
    }

    pub fn sql_tables(&self) -> Pair<Option<&SqlTable>> {
        self.open.as_ref().map(|open| if let OpenSide::Sql(sql) = open { Some(&sql.table) } else { None })
    }

    /// Whether each backend can be asked for just these keys, and so need not send every row.
    pub fn can_read_only(&self, keys: &KeySet, plan: &Plan) -> bool {
        let tables = self.sql_tables();
        Side::BOTH.into_iter().all(|side| tables[side].is_none_or(|table| keys.can_narrow(plan, side, table)))
    }

    /// How many snapshots have followed the sides' first. While this stays the same, so do the rows.
    pub fn later_snapshots(&self) -> u32 {
        let of = |open: &OpenSide| if let OpenSide::Sql(sql) = open { sql.later_snapshots } else { 0 };
        of(&self.open.source) + of(&self.open.target)
    }

    fn storage_ids(&mut self) -> Result<Pair<Vec<String>>> {
        self.on_both(|_, open| match open {
            OpenSide::Sql(sql) => sql.connection()?.storage_ids(),
            OpenSide::File(_) => Ok(Vec::new()),
        })
    }

    /// Whether a table was truncated or replaced since the sides were opened, as far as its backend tells.
    pub fn have_new_storage(&mut self) -> Result<bool> {
        let now = self.storage_ids()?;
        Ok(Side::BOTH.into_iter().any(|side| self.first_storage[side].iter().any(|id| !now[side].contains(id))))
    }

    /// Whether each SQL side still has the columns that it was opened with.
    pub fn have_same_columns(&mut self) -> Result<bool> {
        if self.sharing != Sharing::None {
            self.open.source.sql()?.connect_as_it_now_is()?;
        }
        let are_same = self.on_both(|side, open| match open {
            OpenSide::Sql(sql) => sql.has_same_columns(side),
            OpenSide::File(_) => Ok(true),
        })?;
        Ok(are_same.all(|is_same| *is_same))
    }

    /// Fails if a file has changed since its rows were read.
    pub fn check_files_unchanged(&self) -> Result<()> {
        Side::BOTH.into_iter().try_for_each(|side| match &self.open[side] {
            OpenSide::File(held) => held.check_unchanged(),
            OpenSide::Sql(_) => Ok(()),
        })
    }

    /// Why a side's last statement failed, where its server gave up on a value that could simply be read.
    pub fn gave_up(&self) -> Option<String> {
        self.open.source.gave_up().or(self.open.target.gave_up()).map(str::to_owned)
    }
}

impl OpenSide {
    /// The outer error is a server that cannot be reached, and the inner one a side that cannot be read.
    pub fn new(
        comparison: &Comparison,
        side: Side,
        (probe, extent): (Probe, Extent),
        control: &Control,
        pool: &Pool,
    ) -> Result<Result<Self>> {
        Self::open(comparison, side, (probe, extent), Company::Alone, control, pool)
    }

    /// Opens both sides at once, each as `new` does. An error from `judge` cancels the other side.
    pub fn both<T: Send>(
        comparison: &Comparison,
        probe: Probe,
        control: &Control,
        pool: &Pool,
        judge: impl Fn(Result<Result<Self>>) -> Result<T> + Sync,
    ) -> Result<Pair<T>> {
        let twins = Twins::default();
        let are_files = comparison.sides.all(|data| matches!(data, Data::Stored(Location::Files(Files::Plain(_)))));
        on_both(Pair::new((), ()), control, |side, ()| {
            twins.open(side, |twin| {
                let company = if are_files { Company::Files(twin) } else { Company::Other };
                judge(Self::open(comparison, side, (probe, Extent::Whole), company, control, pool))
            })
        })
    }

    fn open(
        comparison: &Comparison,
        side: Side,
        (probe, extent): (Probe, Extent),
        company: Company<'_>,
        control: &Control,
        pool: &Pool,
    ) -> Result<Result<Self>> {
        let config = match &comparison.sides[side] {
            Data::Frame(frame) => return Ok(files::in_memory::open(*frame.clone()).map(HeldFile::new).map(Self::File)),
            Data::Stored(Location::Files(files)) => {
                let name_form = if comparison.matching.loose_names { squashed } else { folded };
                let mut keys = key_spellings(&comparison.matching, side);
                // The header lacks a computed key.
                keys.retain(|names| {
                    !files.shaping().1.keys().any(|own| names.iter().any(|name| name_form(name) == name_form(own)))
                });
                let twin = if let Company::Files(twin) = company { Some(twin) } else { None };
                let faces_table = matches!(company, Company::Other) && comparison.sql(side.other()).is_some();
                let refuses_empty_rows = faces_table && comparison.matching.keying() == Keying::Keyless;
                let opening = Opening { keys: &keys, name_form, extent, refuses_empty_rows, twin, control };
                return Ok(sources::open_files(files, opening).map(HeldFile::new).map(Self::File));
            }
            Data::Stored(Location::Sql(config)) => match comparison.sql(Side::Target) {
                Some(target) if config.reaches(target) => config.within_limits_of(target),
                _ => config.clone(),
            },
        };
        let origin = Origin::new(side, config, comparison, control, pool);
        let connection = match origin.connect(None) {
            Err(error) if origin.config.server.file().is_some() => return Ok(Err(error)),
            connection => connection?,
        };
        Ok(OpenSql::alone(side, connection, probe).map(|sql| Self::Sql(Box::new(sql))))
    }

    fn gave_up(&self) -> Option<&str> {
        let Self::Sql(sql) = self else { return None };
        sql.gave_up()
    }

    fn park(&mut self) {
        if let Self::Sql(sql) = self {
            sql.park();
        }
    }

    pub fn schema(&self) -> Vec<Column> {
        match self {
            Self::File(held) => held.file.columns.clone(),
            Self::Sql(sql) => sql.table.schema(),
        }
    }

    pub fn sql(&mut self) -> Result<&mut OpenSql> {
        match self {
            Self::Sql(sql) => Ok(sql),
            Self::File(_) => Err(Error::Internal("A file was taken for a SQL side".into())),
        }
    }
}

/// For each key, the names that it may have on this side.
fn key_spellings(matching: &Matching, side: Side) -> Vec<Vec<String>> {
    let spellings = |key: &String| {
        let is_key = |name: &String| folded(name) == folded(key);
        let renames =
            matching.rules.iter().filter(|rule| side == Side::Source && rule.rename_to.as_ref().is_some_and(is_key));
        renames.flat_map(|rule| &rule.column_names).chain([key]).cloned().collect()
    };
    matching.primary_keys.iter().map(spellings).collect()
}
