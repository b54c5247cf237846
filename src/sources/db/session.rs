//! What a driver provides: a [`Session`], which gives rows to a [`RowSink`] or fails with a [`Fault`].

use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use base64::Engine;

use super::Probe;
use super::restrictions::Restrictions;
use crate::base::control::Cancel;
use crate::base::error::Error;
use crate::config::Relation;
use crate::sql::computed::Addition;
use crate::sql::dialect::Dialect;
use crate::table::frame::BatchBuilder;
use crate::table::structure::StoredColumn;
use crate::table::types::Type;
use crate::table::value::Value;

pub const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);
pub const CANCEL_TIMEOUT: Duration = Duration::from_secs(5);

/// One connection to one backend. Every call stops when its [`Watch`] says so, and stops the
/// statement on the server too.
pub trait Session: Send {
    fn dialect(&self) -> &'static Dialect;

    /// Lets the driver prepare, once the transaction is open and set up.
    fn begun(&mut self) -> Attempt<()> {
        Ok(())
    }

    /// Each column's name and its type's name, as the dialect's `types` know it.
    fn columns(&mut self, relation: &Relation, probe: Probe) -> Attempt<Vec<(String, String)>>;

    /// The columns of the table that `columns` last described, where that answer also said which may be NULL.
    fn declared_columns(&self) -> Option<Vec<StoredColumn>> {
        None
    }

    /// Sets of columns that an enforced constraint keeps unique and not NULL.
    fn unique_keys(&mut self, _table: &[String]) -> Attempt<Vec<Vec<String>>> {
        Ok(Vec::new())
    }

    /// Whether the user is sure to hold a privilege on the whole server, on a schema, or on a table of one.
    fn has_privilege(&mut self, _privilege: &str, _object: &[String]) -> Attempt<bool> {
        Ok(false)
    }

    /// What policies keep from this user, of the side's rows. It is asked after `columns`.
    fn restrictions(&mut self, _relation: &Relation) -> Attempt<Restrictions> {
        Ok(Restrictions::default())
    }

    /// Whether a `computed` column would drop, repeat or merge rows. The server may also say so by an error.
    fn changes_row_count(&mut self, addition: &Addition) -> Attempt<bool> {
        // Of no rows, only an aggregate makes one. Servers refuse a function that returns a set within a `CASE`.
        let nested = format!("CASE WHEN {} IS NULL THEN 1 END", addition.expression);
        Ok(!self.texts(&addition.selecting_of_no_rows(&nested))?.is_empty())
    }

    /// The relation as statements must read it, where the settings that they need would change the user's own SQL.
    fn isolated(&mut self, _relation: &Relation) -> Attempt<Option<Relation>> {
        Ok(None)
    }

    /// Keeps others from truncating, rewriting or renaming what the relation reads, until the transaction
    /// ends. It waits for a lock no longer than `patience`.
    fn lock(&mut self, _relation: &Relation, _patience: Option<Duration>) -> Attempt<()> {
        Ok(())
    }

    /// A table that the transaction has opened, and that its snapshot cannot show as it was.
    fn replaced_table(&mut self) -> Attempt<Option<String>> {
        Ok(None)
    }

    /// Says whether a policy may hide rows. If not, the server is made to refuse a statement that one filters, where it
    /// can.
    fn allow_hidden_rows(&mut self, _is_allowed: bool) -> Attempt<()> {
        Ok(())
    }

    /// Looks names up in another database from now on, within the same transaction.
    fn use_database(&mut self, _name: &str) -> Attempt<()> {
        Err(Fault::unknown("a connection cannot change its database"))
    }

    /// An id that tells this running server from every other, its replicas and clones included.
    fn server_id(&mut self) -> Attempt<Option<String>> {
        Ok(None)
    }

    /// An id that tells the table from every other on its server. Names that lead to one table should get the same.
    fn table_id(&mut self, table: &[String]) -> Attempt<Option<Vec<String>>> {
        Ok((table.len() > 1).then(|| table.to_vec()))
    }

    /// An id that two sessions on one server share only if a query's names mean the same in both.
    fn namespace_id(&mut self) -> Attempt<Option<String>> {
        Ok(None)
    }

    /// What a statement that runs with no Veridelta can check for itself.
    fn guards(&self) -> Guards {
        Guards::default()
    }

    /// Runs a statement and drops its result.
    fn execute(&mut self, sql: &str) -> Attempt<()> {
        self.texts(sql).map(drop)
    }

    /// Runs statements of our own in turn, in one exchange where the driver can. None may hold a user's SQL.
    fn execute_all(&mut self, statements: &[String]) -> Attempt<()> {
        statements.iter().try_for_each(|sql| self.execute(sql))
    }

    /// Has the backend check a query's syntax, names, types and privileges, without running it.
    fn explain(&mut self, sql: &str) -> Attempt<()> {
        self.execute(&format!("EXPLAIN {sql}"))
    }

    /// An estimate of the rows in the table that `columns` last described, where the dialect has no query for that.
    fn row_estimate(&mut self, _table: &[String]) -> Attempt<Option<u64>> {
        Ok(None)
    }

    /// What a statement would bill, where the backend can tell without running it.
    fn bytes_to_be_billed(&mut self, _sql: &str) -> Attempt<Option<u64>> {
        Ok(None)
    }

    /// Streams a query's rows. It succeeds only if every row was delivered.
    fn query(&mut self, sql: &str, rows: &mut dyn RowSink) -> Attempt<()>;

    /// The rows of a small result, as text. NULL is the empty text.
    fn texts(&mut self, sql: &str) -> Attempt<Vec<Vec<String>>> {
        let mut texts = TextSink::default();
        self.query(sql, &mut texts)?;
        Ok(texts.rows)
    }

    /// The rows of a small result as text, from a query after whose failure the connection has to go on.
    fn try_texts(&mut self, sql: &str) -> Attempt<Vec<Vec<String>>> {
        self.texts(sql)
    }
}

/// SQL with which a statement that runs without Veridelta makes the checks that a driver would.
#[derive(Default, Clone, Copy)]
pub struct Guards {
    /// A clause to end a query with. It fails where a policy filters the rows of the query `{0}`, even to none.
    /// `{1}` is a word that `{0}` does not hold.
    pub no_hidden_rows: Option<&'static str>,
    /// A query as in the dialect's `catalog`, for one value that tells a table from every other.
    pub table_id: Option<&'static str>,
}

/// Takes a result's rows from a driver, cell by cell.
pub trait RowSink {
    /// The types of the columns, where they are known, for a driver that cannot tell them.
    fn types(&self) -> Option<&[Type]> {
        None
    }

    /// Whether the result is known to be a few rows.
    fn is_small(&self) -> bool {
        true
    }

    fn cell(&mut self, column: usize, value: Value<'_>);
    fn end_row(&mut self) -> Result<(), Error>;

    /// Where the cells go, for a driver that can fill its columns directly.
    fn builder(&mut self) -> Option<&mut BatchBuilder> {
        None
    }

    /// The type that a column should have, which is text where that is not known.
    fn expected(&self, column: usize) -> &Type {
        self.types().and_then(|types| types.get(column)).unwrap_or(&Type::Text)
    }

    /// Fails unless a row has as many columns as the statement should give.
    fn check_width(&self, columns: usize) -> Attempt<()> {
        match self.types() {
            Some(types) if types.len() != columns => Err(Fault::incomplete("a row has the wrong number of columns")),
            _ => Ok(()),
        }
    }

    /// Takes a value that the backend sent as text. A float may have more digits than its shortest spelling.
    fn spelled(&mut self, column: usize, text: Option<&str>) {
        let Some(text) = text else { return self.cell(column, Value::Null) };
        let float = match self.expected(column) {
            &Type::FLOAT32 => text.parse().ok().map(Value::Float32),
            Type::Float { .. } => text.parse().ok().map(Value::Float),
            _ => None,
        };
        self.cell(column, float.unwrap_or(Value::Text(text.into())));
    }

    /// Takes a whole row of an HTTP API, in which every value is text, and bytes are Base64.
    fn json_row(&mut self, texts: &mut dyn ExactSizeIterator<Item = Option<&str>>) -> Attempt<()> {
        self.check_width(texts.len())?;
        for (column, text) in texts.enumerate() {
            match text.filter(|_| *self.expected(column) == Type::Binary) {
                Some(encoded) => {
                    let bytes = base64::prelude::BASE64_STANDARD.decode(encoded);
                    self.cell(
                        column,
                        Value::Binary(bytes.map_err(|_| Fault::incomplete("a value is damaged"))?.into()),
                    );
                }
                None => self.spelled(column, text),
            }
        }
        Ok(self.end_row()?)
    }
}

/// The first `N` columns of each row of a small result, as an array that a pattern can give names to.
pub fn leading_columns<const N: usize>(rows: Vec<Vec<String>>) -> Attempt<Vec<[String; N]>> {
    let leading = |mut row: Vec<String>| {
        row.truncate(N);
        row.try_into().map_err(|_| Fault::incomplete("a row has the wrong number of columns"))
    };
    rows.into_iter().map(leading).collect()
}

/// The first `N` columns of a small result that must have a row.
pub fn first_row<const N: usize>(rows: Vec<Vec<String>>) -> Attempt<[String; N]> {
    leading_columns(rows)?.into_iter().next().ok_or_else(|| Fault::incomplete("the server gave no row"))
}

/// Fails unless as many rows arrived as the service said there are.
pub fn check_count(delivered: u64, announced: Option<u64>) -> Attempt<()> {
    match announced {
        Some(announced) if announced == delivered => Ok(()),
        Some(announced) => Err(Fault::incomplete(format!("{delivered} rows arrived where {announced} were due"))),
        None => Err(Fault::incomplete("the service did not say how many rows there are")),
    }
}

/// Keeps a small result as text.
#[derive(Default)]
struct TextSink {
    rows: Vec<Vec<String>>,
    row: Vec<String>,
}

impl RowSink for TextSink {
    fn cell(&mut self, _: usize, value: Value<'_>) {
        self.row.push(if value.is_null() { String::new() } else { value.spelled().into_owned() });
    }

    fn end_row(&mut self) -> Result<(), Error> {
        self.rows.push(std::mem::take(&mut self.row));
        Ok(())
    }
}

/// The outcome of a call to a driver.
pub type Attempt<T> = Result<T, Fault>;

/// Why a call to a driver failed. `Origin::error` words it for the user.
pub enum Fault {
    /// The backend failed, and said so in these words.
    Backend(Cause, String),
    /// The statement ran past `statement_timeout`.
    TimedOut,
    /// Something other than the backend failed, or the run was cancelled.
    Other(Error),
}

/// The kind of a backend's failure, which decides the advice that the user gets.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Cause {
    /// The server refused the user, the password or the database.
    Login,
    /// A token or a key was refused, or could not be had.
    Credentials,
    Network,
    /// The service had a fault of its own, which may pass.
    Service,
    /// A result was cut short or damaged.
    Incomplete,
    Tls,
    MissingTable,
    Privilege,
    /// A policy would have hidden rows.
    HiddenRows,
    /// A table changed in a way that no snapshot covers.
    Replaced,
    /// The server could not compute a value, and gave another.
    GaveUp,
    Unknown,
}

impl Fault {
    pub fn unknown(message: impl ToString) -> Self {
        Self::Backend(Cause::Unknown, message.to_string())
    }

    pub fn incomplete(message: impl ToString) -> Self {
        Self::Backend(Cause::Incomplete, message.to_string())
    }

    /// The fault for an HTTP error status, with the service's own words for it.
    pub fn of_status(code: u16, message: Option<&str>) -> Self {
        let cause = match code {
            401 => Cause::Credentials,
            // An emulator's answer to a request that it lacks.
            501 => Cause::Unknown,
            408 | 429 | 500.. => Cause::Service,
            _ => Cause::Unknown,
        };
        let status = format!("the service answered with status {code}");
        Self::Backend(cause, message.map_or(status.clone(), |message| format!("{status}: {message}")))
    }

    pub fn not_utf8() -> Self {
        Self::unknown(
            "a text value is not valid UTF-8. Correct it, ignore its column, or read it as binary in a `query`",
        )
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self::Other(error)
    }
}

/// Tells a statement when it has to stop: on a cancellation, or past its timeout.
#[derive(Clone)]
pub struct Watch {
    /// The run's handle. Clones of the watch share it, so that a pooled session can be handed to another run.
    cancel: Arc<Mutex<Cancel>>,
    pub timeout: Option<Duration>,
}

impl Watch {
    pub const INTERVAL: Duration = Duration::from_millis(25);

    pub fn new(cancel: Cancel, timeout: Option<Duration>) -> Self {
        Self { cancel: Arc::new(Mutex::new(cancel)), timeout }
    }

    pub fn with_timeout(&self, timeout: Option<Duration>) -> Self {
        Self { timeout, ..self.clone() }
    }

    /// Makes this watch, and its clones, stop with the other's run from now on.
    pub fn follow(&self, other: &Self) {
        let cancel = other.cancel.lock().unwrap_or_else(PoisonError::into_inner).clone();
        *self.cancel.lock().unwrap_or_else(PoisonError::into_inner) = cancel;
    }

    /// Fails if the run was cancelled, or a statement that started then has run out of time.
    pub fn check(&self, started: Instant) -> Attempt<()> {
        self.cancel.lock().unwrap_or_else(PoisonError::into_inner).check()?;
        if self.timeout.is_some_and(|timeout| started.elapsed() >= timeout) { Err(Fault::TimedOut) } else { Ok(()) }
    }
}
