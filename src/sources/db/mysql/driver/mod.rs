//! MySQL and MariaDB, through sqlx. `connect` takes a URL, and gives a `Session` whose rows arrive in the binary
//! protocol, which keeps every bit of a float.
//!
//! Read `Session::query` below first. `wire` decodes the values, `warnings` catches the values that the server got wrong, `grants` reads the
//! user's privileges, and `foreign` finds tables on other servers.

mod foreign;
mod grants;
mod warnings;
mod wire;

use std::time::Duration;

use futures_util::TryStreamExt;
use sqlx::mysql::{MySqlConnectOptions, MySqlDatabaseError, MySqlRow};
use sqlx::{Column, ConnectOptions, Connection, Executor, MySqlConnection, Row, Statement, TypeInfo};

use self::wire::Wire;
use crate::config::{Relation, Rows};
use crate::sources::db::blocking::Blocking;
use crate::sources::db::catalog::policies::PolicySearch;
use crate::sources::db::catalog::tables::{KeyColumn, enforced_keys};
use crate::sources::db::restrictions::Restrictions;
use crate::sources::db::session::{Attempt, Cause, Fault, RowSink, Session, Watch, first_row, leading_columns};
use crate::sources::db::via_sqlx::{self, sql};
use crate::sources::db::{Probe, keepalive};
use crate::sql::Writer;
use crate::sql::dialect::Dialect;
use crate::table::types::Type;
use crate::table::value::Value;

struct Mysql {
    /// The connection is declared first, so that it is dropped while its runtime lives.
    connection: Option<MySqlConnection>,
    blocking: Blocking,
    options: MySqlConnectOptions,
    /// The server's id of this connection, by which another can cancel its statement.
    id: Option<String>,
    dialect: &'static Dialect,
    /// The connection was sent to another database than its URI names.
    has_moved: bool,
    /// The user's privileges, once they have been asked for.
    grants: Option<Vec<grants::Grant>>,
}

pub fn connect(url: &url::Url, password: Option<&str>, watch: Watch) -> Attempt<Box<dyn Session>> {
    let mut options =
        MySqlConnectOptions::from_url(url).map_err(fault)?.disable_statement_logging().pipes_as_concat(false);
    if let Some(password) = password {
        options = options.password(password);
    }
    let blocking = Blocking::new(watch)?;
    let connection = Some(blocking.connect(async { options.connect().await.map_err(fault) })?);
    keepalive::enable(options.get_port());
    let dialect = Dialect::named("mysql");
    let mut session = Mysql { connection, blocking, options, id: None, dialect, has_moved: false, grants: None };
    session.list_more_warnings()?;
    let [id, version] = first_row(session.texts("SELECT CONNECTION_ID(), VERSION()")?)?;
    if version.contains("MariaDB") {
        session.dialect = Dialect::named("mariadb");
    }
    session.id = Some(id);
    Ok(Box::new(session))
}

fn fault(error: sqlx::Error) -> Fault {
    if error.as_database_error().is_some_and(|error| error.message().ends_with(".MD5 does not exist")) {
        return Fault::unknown(
            "it has no MD5, which picks a sample's keys. Have `INSTALL COMPONENT 'file://component_classic_hashing'` \
             run on it, or compare every row",
        );
    }
    via_sqlx::fault(error, |error| match error.try_downcast_ref().map(MySqlDatabaseError::number) {
        Some(1044 | 1045 | 1046 | 1049 | 1698) => Cause::Login,
        Some(1146) => Cause::MissingTable,
        Some(1142 | 1143) => Cause::Privilege,
        Some(1053 | 1927) => Cause::Network,
        _ => Cause::Unknown,
    })
}

impl Mysql {
    /// Runs `work`, whose statement a second connection kills when the watch says to stop.
    fn run<T>(&mut self, work: impl AsyncFnOnce(&mut MySqlConnection) -> Attempt<T>) -> Attempt<T> {
        let connection = self.connection.as_mut().ok_or_else(|| Fault::unknown("the connection is closed"))?;
        let cancel = async {
            let statement = format!("KILL QUERY {}", self.id.as_ref()?);
            let mut second = self.options.connect().await.ok()?;
            second.execute(sql(&statement)).await.ok()?;
            second.close().await.ok()
        };
        self.blocking.run(work(connection), cancel)
    }

    /// The rows of a `SHOW` statement, whose columns are text or, for all that matters here, digits.
    fn show(&mut self, statement: &str) -> Attempt<Vec<Vec<String>>> {
        let rows = self.run(async |connection| connection.fetch_all(sql(statement)).await.map_err(fault))?;
        let text =
            |row: &MySqlRow, at| row.try_get_unchecked::<Option<&[u8]>, _>(at).ok().flatten().map(<[u8]>::to_vec);
        let texts = |row| {
            (0..Row::len(row)).map(|at| String::from_utf8_lossy(&text(row, at).unwrap_or_default()).into()).collect()
        };
        Ok(rows.iter().map(texts).collect())
    }

    /// The names and types of a query's columns, from preparing it.
    fn query_columns(&mut self, query: &str) -> Attempt<Vec<(String, String)>> {
        let statement = self.run(async |connection| connection.prepare(sql(query)).await.map_err(fault))?;
        let writer = Writer { dialect: self.dialect };
        let column = |column: &sqlx::mysql::MySqlColumn| {
            (column.name().to_owned(), column.type_info().name().to_lowercase().replace("boolean", "tinyint"))
        };
        let mut columns: Vec<(String, String)> = statement.columns().iter().map(column).collect();
        // The driver calls text with a binary collation binary, so the server is asked which is which.
        let mut unsure: Vec<_> =
            columns.iter_mut().filter(|(_, ty)| ty.contains("binary") || ty.contains("blob")).collect();
        if !unsure.is_empty() {
            let sets: Vec<_> =
                unsure.iter().map(|(name, _)| format!("CHARSET(q.{})", writer.identifier(name))).collect();
            let probe = format!(
                "SELECT {} FROM (SELECT 1) AS one LEFT JOIN (SELECT * FROM (\n{query}\n) AS q LIMIT 0) AS q ON FALSE",
                sets.join(", ")
            );
            for (column, _) in unsure.iter_mut().zip(self.texts(&probe)?.concat()).filter(|(_, set)| set != "binary") {
                column.1 = "text".into();
            }
        }
        Ok(columns)
    }
}

impl Session for Mysql {
    fn dialect(&self) -> &'static Dialect {
        self.dialect
    }

    /// A pooled connection may have been left in the other side's database.
    fn begun(&mut self) -> Attempt<()> {
        match self.options.get_database().map(str::to_owned) {
            Some(home) if self.has_moved => self.use_database(&home),
            _ => Ok(()),
        }
    }

    fn columns(&mut self, relation: &Relation, _: Probe) -> Attempt<Vec<(String, String)>> {
        let table = match &relation.rows {
            Rows::Query(query) => return self.query_columns(query),
            Rows::Table(parts) => Writer { dialect: self.dialect }.table(parts),
        };
        // The catalog hides columns that this user may not read, which must not pass as absent.
        self.execute(&format!("SELECT * FROM {table} LIMIT 0"))?;
        let described = self.show(&format!("SHOW FULL COLUMNS FROM {table}"))?;
        // MariaDB stores JSON as text with a check. A view's definition may be hidden.
        let definition = self.show(&format!("SHOW CREATE TABLE {table}")).unwrap_or_default().concat().concat();
        let is_json = |name: &str| {
            let name = Writer { dialect: self.dialect }.identifier(name);
            definition.lines().any(|line| {
                line.trim_start().starts_with(&name) && line.contains(&format!("CHECK (json_valid({name}))"))
            })
        };
        let column = |[name, declared, collation]: [String; 3]| {
            let ty = match declared.split(" /*").next().unwrap_or_default() {
                // A timestamp with no precision in its name has none.
                ty @ ("datetime" | "timestamp") => format!("{ty}(0)"),
                ty if ty == "json" || ty == "longtext" && is_json(&name) => "json".into(),
                ty if !collation.is_empty() => format!("{ty} in {}", collation.split('_').next().unwrap_or_default()),
                ty => ty.to_owned(),
            };
            (name, ty)
        };
        Ok(leading_columns(described)?.into_iter().map(column).collect())
    }

    fn unique_keys(&mut self, table: &[String]) -> Attempt<Vec<Vec<String>>> {
        let rows = self.show(&format!("SHOW INDEX FROM {}", Writer { dialect: self.dialect }.table(table)))?;
        let part = |[_table, non_unique, index, _place, column, _, _, _, _, nullable]: [String; 10]| {
            // A part that is an expression has no column's name.
            let is_enforced = non_unique == "0" && nullable.is_empty() && !column.is_empty();
            KeyColumn { index, column, is_enforced }
        };
        let mut keys = enforced_keys(leading_columns(rows)?.into_iter().map(part));
        // In a system-versioned table each key ends in the end of the period, which is the same in every current row.
        if keys.iter().any(|key| key.len() > 1) {
            let query = "SELECT column_name FROM information_schema.columns WHERE table_name = {3} \
                         AND table_schema = COALESCE({4}, DATABASE()) AND generation_expression = 'ROW END'";
            let ends = self.texts(&Writer { dialect: self.dialect }.about(query, table))?.concat();
            keys.iter_mut().filter(|key| key.len() > 1).for_each(|key| key.retain(|name| !ends.contains(name)));
        }
        Ok(keys)
    }

    fn has_privilege(&mut self, privilege: &str, object: &[String]) -> Attempt<bool> {
        self.holds(privilege, object)
    }

    fn restrictions(&mut self, relation: &Relation) -> Attempt<Restrictions> {
        PolicySearch::new(relation, &[]).run(|search| self.find_foreign_tables(search))
    }

    /// The snapshot starts with the first row that is read, and so must wait for the locks of both sides. A `SELECT`
    /// would run its constant subqueries, even with `LIMIT 0`.
    fn lock(&mut self, relation: &Relation, patience: Option<Duration>) -> Attempt<()> {
        let rows = Writer { dialect: self.dialect }.filtered(relation);
        let locking = format!("DO IF(FALSE, (SELECT 1 FROM {rows} LIMIT 0), 0)");
        let Some(patience) = patience else { return self.execute(&locking) };
        self.execute(&format!("SET lock_wait_timeout = {}", patience.as_secs().max(1)))?;
        let locked = self.execute(&locking);
        locked.and(self.execute("SET lock_wait_timeout = DEFAULT"))
    }

    fn use_database(&mut self, name: &str) -> Attempt<()> {
        self.has_moved = true;
        self.show(&format!("USE {}", Writer { dialect: self.dialect }.identifier(name))).map(drop)
    }

    /// A clone keeps its `server_uuid`. But a `UUID()` ends in the machine's address and a number drawn for each start.
    fn server_id(&mut self) -> Attempt<Option<String>> {
        match self.texts("SELECT CONCAT_WS(' ', @@hostname, @@port, @@datadir, RIGHT(UUID(), 17))") {
            // A proxy may not know these.
            Err(Fault::Backend(Cause::Unknown | Cause::Privilege, _)) => Ok(None),
            rows => Ok(rows?.concat().pop()),
        }
    }

    fn table_id(&mut self, table: &[String]) -> Attempt<Option<Vec<String>>> {
        let query = "SELECT @@lower_case_table_names, COALESCE({4}, DATABASE()), {3}";
        let row = self.texts(&Writer { dialect: self.dialect }.about(query, table))?.concat();
        let Some((folds_case, name)) = row.split_first() else { return Ok(None) };
        Ok(Some(name.iter().map(|part| if folds_case == "0" { part.clone() } else { part.to_lowercase() }).collect()))
    }

    fn namespace_id(&mut self) -> Attempt<Option<String>> {
        Ok(self.texts("SELECT DATABASE()")?.concat().pop())
    }

    fn execute(&mut self, statement: &str) -> Attempt<()> {
        self.run(async |connection| {
            // MySQL cannot prepare the start of a transaction. Anything else is prepared, so that a
            // `where` cannot hold a second statement.
            let outcome = match statement.starts_with("START") {
                true => connection.execute(sql(statement)).await,
                false => sqlx::query(sql(statement)).persistent(false).execute(connection).await,
            };
            outcome.map(drop).map_err(fault)
        })?;
        if statement.starts_with("INSERT") { self.check_insert() } else { Ok(()) }
    }

    /// `EXPLAIN` would run small subqueries, and needs privileges on the tables behind a view.
    fn explain(&mut self, query: &str) -> Attempt<()> {
        self.run(async |connection| connection.prepare(sql(query)).await.map(drop).map_err(fault))
    }

    fn query(&mut self, query: &str, rows: &mut dyn RowSink) -> Attempt<()> {
        self.run(async |connection| {
            let mut stream = sqlx::query(sql(query)).persistent(false).fetch(connection);
            let mut decoders: Option<Vec<Wire>> = None;
            while let Some(row) = stream.try_next().await.map_err(fault)? {
                let decoders = decoders.get_or_insert_with(|| {
                    row.columns()
                        .iter()
                        .map(|column| {
                            Wire::of(column.type_info().name(), *rows.expected(column.ordinal()) == Type::Binary)
                        })
                        .collect()
                });
                for (at, wire) in decoders.iter().enumerate() {
                    let bytes = row.try_get_unchecked::<Option<&[u8]>, _>(at).map_err(fault)?;
                    match bytes {
                        Some(bytes) => wire.fill(rows, at, bytes).ok_or_else(Fault::not_utf8)?,
                        None => rows.cell(at, Value::Null),
                    }
                }
                rows.end_row()?;
            }
            Ok(())
        })?;
        self.check_read()
    }
}

impl Drop for Mysql {
    fn drop(&mut self) {
        if let Some(connection) = self.connection.take() {
            self.blocking.close(connection.close());
        }
    }
}
