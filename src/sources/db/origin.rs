//! Opening a connection, and wording what goes wrong on it.

use std::fmt;
use std::time::{Duration, Instant};

use super::pool::{Open, Pool};
use super::session::{Attempt, Cause, Fault, Session, Watch};
use super::{Connection, backend, check_driver, tokens};
use crate::base::control::{Control, Event};
use crate::base::error::{Error, Result};
use crate::base::pair::Side;
use crate::base::row_text::RowText;
use crate::base::withheld::before_any_value;
use crate::config::{Comparison, SqlSide};
use crate::sql::dialect::fill;
use crate::sql::{Assumptions, Refusal, Writer};

/// What a connection was opened from, and so how to open another.
#[derive(Clone)]
pub struct Origin {
    pub role: ConnectionRole,
    pub config: SqlSide,
    pub timeout: Option<Duration>,
    pub control: Control,
    pub pool: Pool,
}

/// What a connection is to the run. Messages name it so.
#[derive(Clone, Copy, PartialEq)]
pub enum ConnectionRole {
    /// It reads one of the compared sides.
    Side(Side),
    /// It writes the results table.
    Results,
}

impl From<Side> for ConnectionRole {
    fn from(side: Side) -> Self {
        Self::Side(side)
    }
}

impl fmt::Display for ConnectionRole {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Side(side) => side.fmt(f),
            Self::Results => f.write_str("results"),
        }
    }
}

/// What a transaction is opened for.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Access<'a> {
    /// Reading only, on the named snapshot if one is given.
    Read(Option<&'a str>),
    Write,
}

impl Origin {
    pub fn new(
        role: impl Into<ConnectionRole>,
        config: SqlSide,
        comparison: &Comparison,
        control: &Control,
        pool: &Pool,
    ) -> Self {
        let role = role.into();
        Self { role, config, timeout: comparison.statement_timeout, control: control.clone(), pool: pool.clone() }
    }

    /// Opens a read-only transaction, on the named snapshot if one is given.
    pub fn connect(&self, snapshot: Option<&str>) -> Result<Connection> {
        let server = &self.config.server;
        if let Some(path) = server.file().filter(|path| !path.is_file()) {
            check_driver(&**server)?;
            return Err(Error::Connector(format!(
                "The {}'s database file '{}' does not exist. Check the path: a relative one starts at the working directory.",
                self.role,
                path.display()
            )));
        }
        // The server may have closed an idle connection.
        while let Some(mut open) = self.pool.take(&self.config, &self.watch()) {
            if self.set_up(&mut *open.session, Access::Read(snapshot)).is_ok() {
                return Ok(Connection::new(self.pool.lease(open), self.clone()));
            }
        }
        self.open(Access::Read(snapshot), &self.pool)
    }

    /// Opens a transaction that can write. It is rolled back unless it is committed.
    pub fn connect_to_write(&self) -> Result<Connection> {
        self.warnings().iter().for_each(|warning| self.control.tell(Event::Warning(warning)));
        self.open(Access::Write, &Pool::default())
    }

    /// A warning for each option in the URI that has no effect.
    pub fn warnings(&self) -> Vec<String> {
        let warning =
            |option: &String| format!("The URI of the {} has an option {option}, which is ignored.", self.role);
        self.config.server.ignored_options().iter().map(warning).collect()
    }

    fn watch(&self) -> Watch {
        Watch::new(self.control.cancel.clone(), self.timeout)
    }

    fn open(&self, access: Access<'_>, pool: &Pool) -> Result<Connection> {
        let server = &self.config.server;
        let started = Instant::now();
        let watch = self.watch();
        let session = backend::open(&**server, access == Access::Write, watch.clone()).and_then(|mut session| {
            self.set_up(&mut *session, access)?;
            // The connection that exported a snapshot has checked this server already.
            if !matches!(access, Access::Read(Some(_))) {
                check(&mut *session, Assumptions::new)?;
            }
            Ok((idle_limit(&mut *session)?, session))
        });
        let (idle_limit, session) =
            session.map_err(|fault| self.error(&format!("Connecting to the {}, {server},", self.role), fault))?;
        pool.set_reached(&server.to_string(), true);
        tracing::info!("Connected to {server} in {:.3}s", started.elapsed().as_secs_f64());
        Ok(Connection::new(pool.lease(Open { session, config: self.config.clone(), watch, idle_limit }), self.clone()))
    }

    /// Begins a transaction on the session, and applies the dialect's settings and the run's limits.
    pub(super) fn set_up(&self, session: &mut dyn Session, access: Access<'_>) -> Attempt<()> {
        let dialect = session.dialect();
        let writer = Writer { dialect };
        let setup = &dialect.session;
        let (begin, snapshot) = match access {
            Access::Read(snapshot) => (&setup.begin, snapshot),
            Access::Write => (&dialect.results.begin, None),
        };
        let mut statements = begin.clone();
        if let (Some((_export, join)), Some(name)) = (&setup.share_snapshot, snapshot) {
            statements.push(fill(join, &[writer.literal(name)]));
        }
        statements.extend(setup.settings.iter().cloned());
        if let (Some(set), Some(timeout)) = (&setup.timeout, self.timeout) {
            // Postgres takes no more than a 32-bit count.
            let millis = timeout.as_millis().min(i32::MAX as u128);
            statements.push(fill(set, &[millis.to_string()]));
        }
        if let (Some(set), Some(bytes)) = (&setup.memory_limit, self.control.memory.for_engine()) {
            statements.push(fill(set, &[bytes.to_string()]));
        }
        if let Some(roots) = &self.control.confinement.roots
            && self.config.server.file().is_some()
        {
            let roots = Vec::from_iter(roots.iter().map(|root| writer.literal(&root.to_string_lossy()))).join(", ");
            statements.extend(setup.confine.iter().map(|set| fill(set, &[&roots])));
        }
        session.execute_all(&statements)?;
        session.begun()
    }

    /// The error of a statement that reads or writes rows, whose values the backend may quote.
    pub(super) fn error_on_rows(&self, action: &str, fault: Fault) -> Error {
        let Fault::Backend(cause @ (Cause::Unknown | Cause::Incomplete | Cause::Service), message) = &fault else {
            return self.error(action, fault);
        };
        match before_any_value(message).map(|start| Fault::Backend(*cause, format!("{start} […]"))) {
            Some(cut) => {
                self.error(action, cut).withholding(RowText::volunteered(self.error(action, fault).to_string()))
            }
            None => self.error(action, fault),
        }
    }

    /// The error for a fault, with the way out for its cause. `action` is what failed, as the start of a sentence.
    pub(super) fn error(&self, action: &str, fault: Fault) -> Error {
        let (cause, message) = match fault {
            Fault::Other(error) => return error,
            Fault::Backend(cause, message) => (cause, message),
            Fault::TimedOut => {
                return Error::Connector(format!(
                    "{action} was cancelled after the `statement_timeout` of {}. Raise it, or compare fewer rows with `where`.",
                    humantime::format_duration(self.timeout.unwrap_or_default())
                ));
            }
        };
        if cause == Cause::Network {
            self.control.trace.facts().lost_server = Some(self.config.server.to_string());
        }
        let advice = match cause {
            Cause::Login => "Check the user, the password and the database's name.",
            Cause::Credentials => "Check the credentials, and that they have not expired.",
            Cause::Service => "Run again when the service is well.",
            Cause::Incomplete => "No count is taken from a result that is not whole. Run again.",
            Cause::Network => "Check the host and port, and that the server is running, then run again.",
            Cause::Tls => "Check the server's certificate, and any TLS options in the URI.",
            Cause::MissingTable => "Check the table's name, its letter case and its schema.",
            Cause::Privilege if self.role == ConnectionRole::Results => "Grant this user what the `load_mode` needs.",
            Cause::Privilege => "Grant this user SELECT on the table.",
            Cause::HiddenRows => "Connect as a user who sees every row, or set `restricted_rows: allow` on that side.",
            Cause::Replaced => "Its rows would be missing from the comparison. Run again.",
            Cause::GaveUp => {
                "Use `strategy: local`. If that fails too, change the `query`, `where` or view so that it gives no \
                 warnings."
            }
            Cause::Unknown => "",
        };
        Error::Connector(format!("{action} failed.")).quoting(self.without_secrets(message)).advising(advice)
    }

    /// A backend's words, fit to be shown.
    pub(super) fn without_secrets(&self, mut message: String) -> String {
        for secret in self.config.server.secrets() {
            message = message.replace(&secret, "***");
        }
        tokens::redacted(message)
    }
}

/// How long the server lets a transaction be idle, if it has a limit and tells it.
fn idle_limit(session: &mut dyn Session) -> Attempt<Option<Duration>> {
    let Some(query) = &session.dialect().transaction.idle_limit else { return Ok(None) };
    let millis = texts_if_permitted(session, query)?.concat().parse().ok();
    Ok(millis.filter(|millis| *millis > 0).map(Duration::from_millis))
}

/// The values of a small result, or none where the server or a proxy refuses the query.
pub(super) fn texts_if_permitted(session: &mut dyn Session, query: &str) -> Attempt<Vec<String>> {
    match session.texts(query) {
        Err(Fault::Backend(Cause::Unknown | Cause::Privilege | Cause::MissingTable, _)) => Ok(Vec::new()),
        rows => Ok(rows?.concat()),
    }
}

/// Asks the server to compute some constants, and fails if it does not behave as its dialect assumes.
pub(super) fn check(session: &mut dyn Session, assume: impl Fn(Writer) -> Result<Assumptions, Refusal>) -> Attempt<()> {
    let dialect = session.dialect();
    let assumptions = assume(Writer { dialect }).map_err(|refusal| Error::Internal(refusal.0))?;
    let Some(assumed) = assumptions.broken(&session.texts(&assumptions.sql)?.concat()) else { return Ok(()) };
    Err(Fault::unknown(format!(
        "Veridelta assumes of {} that {assumed}, and on this server that is not so",
        dialect.name
    )))
}
