//! Keeps a transaction's snapshot true to the tables that it reads.
//!
//! A snapshot covers rows, and not a `TRUNCATE` or a swap of two names. So the tables are locked against
//! those as the transaction starts, and a backend that can tell is asked whether one came in between.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use super::origin::{Access, texts_if_permitted};
use super::session::{Attempt, Cause, Fault};
use super::{Connection, Origin};
use crate::base::control::Event;
use crate::base::error::{Error, Result};
use crate::config::Rows;
use crate::sql::Writer;

/// How often a transaction is started, while tables are replaced under it, before the run gives up.
const MOST_STARTS: usize = 5;
/// How often two sides may take turns at being locked by others, before the run gives up.
const MOST_TURNS: usize = 20;

/// The longest wait for a lock while another is held. A writer who waits for that one stalls every reader behind it,
/// a second connection of this run among them.
const PATIENCE: Duration = Duration::from_secs(1);
/// The longest that a transaction keeps its locks and its snapshot while it has nothing to do.
const LONGEST_IDLE: Duration = Duration::from_secs(3);
/// A wait for a lock that takes longer is told to the user.
const LONGEST_SILENT_WAIT: Duration = Duration::from_secs(2);

/// A side that could not be locked at once, by its place among those asked for.
struct Busy(usize, Error);

impl Connection {
    /// Locks all that these sides read, before anything is read. It waits long only for one side, while it holds no other.
    pub fn hold(&mut self, sides: &[Origin]) -> Result<()> {
        let mut sides = sides.to_vec();
        let mut starts = 1;
        let mut turns = 0;
        loop {
            match self.lock(&sides, None)? {
                Some(Busy(_, error)) if turns == MOST_TURNS => return Err(error),
                Some(Busy(place, _)) => {
                    sides.swap(0, place);
                    turns += 1;
                }
                None => match self.check_snapshot() {
                    Ok(()) => return Ok(()),
                    Err(Fault::Backend(Cause::Replaced, what)) if starts < MOST_STARTS => {
                        tracing::info!("Starting again on {}, as {what}", self.origin.config.server);
                        starts += 1;
                    }
                    Err(fault) => return Err(self.failed_to_open(fault)),
                },
            }
            self.restart().map_err(|fault| self.failed_to_open(fault))?;
        }
    }

    /// Locks each side in turn, and gives the first that is busy.
    ///
    /// It waits for the first side no longer than `first_patience`, and only briefly for the rest. A failure of no
    /// known cause on one of the rest counts as its being busy. If it was not, it fails again once that side comes
    /// first.
    fn lock(&mut self, sides: &[Origin], first_patience: Option<Duration>) -> Result<Option<Busy>> {
        let own = self.origin.clone();
        for (place, side) in sides.iter().enumerate() {
            self.serve(side)?;
            let relation = &side.config.relation;
            let patience = if place == 0 { first_patience } else { Some(PATIENCE) };
            let locked = match patience {
                None => telling_of_a_long_wait(side, || self.session.lock(relation, None)),
                patience => self.session.lock(relation, patience),
            };
            match locked {
                Ok(()) => {}
                Err(fault @ Fault::Backend(Cause::Unknown, _)) if place > 0 => {
                    let busy = Busy(place, self.failed_to_open(fault));
                    return self.serve(&own).map(|()| Some(busy));
                }
                Err(fault) => return Err(self.failed_to_open(fault)),
            }
        }
        self.serve(&own)?;
        self.holds_tables = true;
        let allows_hidden_rows = sides.iter().any(|side| side.config.allows_hidden_rows);
        self.session.allow_hidden_rows(allows_hidden_rows).map_err(|fault| self.failed_to_open(fault))?;
        Ok(None)
    }

    /// Whether it keeps a snapshot or locks from one statement to the next.
    pub fn is_transaction(&self) -> bool {
        let setup = &self.dialect().session;
        !setup.begin.is_empty() || setup.end.is_some()
    }

    /// How much longer the transaction may stay open with nothing to do. That is well within the server's own limit.
    pub fn idle_time_left(&mut self) -> Duration {
        self.longest_idle().saturating_sub(self.session.idle_time())
    }

    fn longest_idle(&self) -> Duration {
        self.session.idle_limit().map_or(LONGEST_IDLE, |limit| LONGEST_IDLE.min(limit / 2))
    }

    /// Names for the storage of the side that it serves, as far as the backend tells. Ordinary writes keep them all,
    /// and one is gone once a table was truncated or replaced.
    pub fn storage_ids(&mut self) -> Result<Vec<String>> {
        let dialect = self.dialect();
        let config = self.origin.config.clone();
        let mut queries = Vec::from_iter(dialect.transaction.storage_ids.clone());
        if let Rows::Table(name) = &config.relation.rows {
            queries.extend(
                dialect.transaction.table_storage_ids.iter().map(|query| Writer { dialect }.about(query, name)),
            );
        }
        let mut ids = Vec::new();
        if config.server.file().is_some() {
            ids.extend(self.server_id()?);
        }
        for query in queries {
            ids.extend(texts_if_permitted(&mut *self.session, &query).map_err(|fault| self.failed_to_open(fault))?);
        }
        Ok(ids)
    }

    fn restart(&mut self) -> Attempt<()> {
        self.dialect().session.end.iter().try_for_each(|end| self.session.execute(end))?;
        self.origin.set_up(&mut *self.session, Access::Read(None))
    }

    fn failed_to_open(&self, fault: Fault) -> Error {
        self.origin.error(&format!("Opening the {}, {},", self.origin.role, self.origin.config), fault)
    }

    /// Fails if a table was replaced after the snapshot. It is asked after each statement too, since a function can
    /// open a table that no lock covered.
    pub(super) fn check_snapshot(&mut self) -> Attempt<()> {
        if !self.holds_tables {
            return Ok(());
        }
        match self.session.replaced_table()? {
            Some(table) => Err(Fault::Backend(
                Cause::Replaced,
                format!("{table} was truncated, rewritten or replaced after the run took its snapshot"),
            )),
            None => Ok(()),
        }
    }

    /// Makes the connection speak for this side from now on. The side may be in another database of the same server.
    pub fn serve(&mut self, side: &Origin) -> Result<()> {
        let earlier = std::mem::replace(&mut self.origin, side.clone());
        match side.config.server.database_beside(&*earlier.config.server) {
            Some(database) => self.session.use_database(&database).map_err(|fault| self.failed_to_open(fault)),
            None => Ok(()),
        }
    }

    /// A second connection for a side that this one holds, on the same snapshot. `None` where the backend
    /// cannot share one, or has no connection or lock to spare.
    pub fn another(&mut self, side: &Origin) -> Result<Option<Connection>> {
        let Some((export, _)) = &self.dialect().session.share_snapshot else { return Ok(None) };
        let rows = self.session.texts(export).map_err(|fault| self.origin.error("Sharing a snapshot", fault))?;
        let name = rows.concat().concat();
        if name.is_empty() {
            return Ok(None);
        }
        let patience = PATIENCE.min(self.longest_idle());
        let joined = side.connect(Some(&name)).and_then(|mut second| {
            second.lock(std::slice::from_ref(side), Some(patience))?;
            Ok(second)
        });
        side.control.cancel.check()?;
        Ok(joined.inspect_err(|error| tracing::info!("No further connection is used. {}", error.in_own_words())).ok())
    }
}

/// Runs `lock`, and meanwhile tells the user what it is waiting for, if it takes long.
fn telling_of_a_long_wait<T>(side: &Origin, lock: impl FnOnce() -> T) -> T {
    let role = side.role;
    let config = &side.config;
    let control = &side.control;
    let notice = format!("The run is waiting for a lock that another session holds on the {role}, {config}.");
    std::thread::scope(|scope| {
        let (_is_waiting, waiting) = mpsc::channel::<()>();
        scope.spawn(move || {
            if waiting.recv_timeout(LONGEST_SILENT_WAIT) == Err(RecvTimeoutError::Timeout) {
                control.tell(Event::Warning(&notice));
            }
        });
        lock()
    })
}
