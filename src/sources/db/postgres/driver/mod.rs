//! Postgres, through sqlx. `connect` takes a URL, and gives a `Session` whose rows arrive by binary `COPY`.
//!
//! Read `Session::query` below first. `link` holds the connection, `binary` decodes the rows, `columns` names their
//! types, and `plans` finds what a query reads.

mod binary;
mod columns;
pub mod link;
mod plans;

use std::time::Duration;

use futures_util::TryStreamExt;
use sqlx::postgres::{PgRow, PgTypeKind};
use sqlx::{Column, Executor, Row, Statement};

use self::link::{Link, fault};
use self::plans::HAS_FOREIGN_TABLES;
use crate::config::{Relation, Rows};
use crate::sources::db::Probe;
use crate::sources::db::catalog::policies::PolicySearch;
use crate::sources::db::catalog::tables::{KeyColumn, enforced_keys};
use crate::sources::db::restrictions::Restrictions;
use crate::sources::db::session::{Attempt, Cause, Fault, Guards, RowSink, Session, Watch, first_row, leading_columns};
use crate::sources::db::via_sqlx::sql;
use crate::sql::Writer;
use crate::sql::computed::Addition;
use crate::sql::dialect::Dialect;

/// A clause that fails where a policy hides rows.
///
/// Only the server knows whose policies apply behind a view, so it is made to plan the query with `row_security` off.
/// An `OFFSET` is computed even where a policy leaves no row.
const NO_HIDDEN_ROWS: &str = "OFFSET (
SELECT CASE
  WHEN set_config('row_security', 'off', true) IS NULL THEN NULL
  WHEN query_to_xml(${1}${0} LIMIT 0${1}$, false, false, '') IS NULL THEN NULL
  WHEN set_config('row_security', earlier, true) IS NOT NULL THEN 0 END
FROM (SELECT current_setting('row_security') AS earlier OFFSET 0) AS setting)";

const TABLE_ID: &str = "SELECT CAST(CAST({1} AS regclass) AS oid)";

struct Postgres {
    link: Link,
    dialect: &'static Dialect,
    /// A side asked for `row_security` to be on, so the server will not refuse to filter the other's rows either.
    filters_rows: bool,
    /// The database has a foreign table, or dblink.
    has_foreign_tables: bool,
    /// The database has foreign tables, and no side of this transaction allows one to be read.
    refuses_foreign_tables: bool,
}

pub fn connect(url: &url::Url, password: Option<&str>, watch: Watch) -> Attempt<Box<dyn Session>> {
    let link = Link::open(url, password, watch)?;
    let mut session = Postgres {
        link,
        dialect: Dialect::named("postgres"),
        filters_rows: false,
        has_foreign_tables: false,
        refuses_foreign_tables: false,
    };
    let facts = session.texts(
        "SELECT CAST(current_setting('server_version_num') AS integer) >= 130000, \
         current_setting('server_encoding') = 'UTF8' AND EXISTS (SELECT FROM pg_collation WHERE collname = 'und-x-icu')",
    )?;
    match facts.concat().as_slice() {
        [is_recent, _] if is_recent != "true" => return Err(Fault::unknown("Veridelta needs Postgres 13 or later")),
        [_, is_unicode] if is_unicode == "true" => {}
        _ => session.dialect = Dialect::named("postgres-legacy-encoding"),
    }
    Ok(Box::new(session))
}

impl Postgres {
    fn writer(&self) -> Writer {
        Writer { dialect: self.dialect }
    }

    /// A literal that casts to the table's `regclass`.
    fn class(&self, table: &[String]) -> String {
        self.writer().about("CAST({1} AS regclass)", table)
    }

    /// Whether a policy would filter the relation's rows, which the server says by refusing to read them.
    fn meets_policy(&mut self, relation: &Relation) -> Attempt<bool> {
        let rows = self.writer().filtered(relation);
        let count = self.counting(relation);
        let outcome = self.with_row_security(false, |session| {
            // Policies are applied to an unused query too, and it is not planned, so no index is read.
            session.execute(&format!("EXPLAIN WITH unread AS (SELECT FROM {rows}) SELECT"))?;
            // A function opens its tables only when it runs.
            if session.filters_rows { session.execute(&count) } else { Ok(()) }
        })?;
        match outcome {
            Ok(()) => Ok(false),
            Err(Fault::Backend(Cause::HiddenRows, _)) => Ok(true),
            // The statement that reads the side will say what else is wrong, and still fails on a policy.
            Err(Fault::Backend(..)) if !self.filters_rows => Ok(false),
            Err(fault) => Err(fault),
        }
    }

    /// A statement that reads the relation's rows. It runs the functions in a query's columns too.
    fn counting(&self, relation: &Relation) -> String {
        let counted = if matches!(relation.rows, Rows::Query(_)) { "veridelta_query.*" } else { "*" };
        format!("SELECT count({counted}) FROM {}", self.writer().filtered(relation))
    }

    /// Runs `work` in a savepoint, under this setting. The inner error is the server's answer to it, which leaves the
    /// transaction open.
    fn with_row_security<T>(&mut self, is_on: bool, work: impl FnOnce(&mut Self) -> Attempt<T>) -> Attempt<Attempt<T>> {
        self.execute_all(&["SAVEPOINT policies".into(), format!("SET LOCAL row_security = {is_on}")])?;
        let outcome = match work(self) {
            Err(fault @ (Fault::TimedOut | Fault::Other(_) | Fault::Backend(Cause::Network, _))) => return Err(fault),
            outcome => outcome,
        };
        // No snapshot can be exported from within a savepoint.
        self.execute_all(&["ROLLBACK TO policies".into(), "RELEASE policies".into()])?;
        Ok(outcome)
    }
}

impl Session for Postgres {
    fn dialect(&self) -> &'static Dialect {
        self.dialect
    }

    fn begun(&mut self) -> Attempt<()> {
        self.filters_rows = false;
        self.refuses_foreign_tables = false;
        let facts = self.try_texts(&format!("SELECT pg_backend_pid(), CAST(({HAS_FOREIGN_TABLES}) AS text)"))?;
        let [process, has_foreign_tables] = first_row(facts)?;
        self.has_foreign_tables = has_foreign_tables == "true";
        self.link.process = Some(process);
        Ok(())
    }

    fn columns(&mut self, relation: &Relation, _: Probe) -> Attempt<Vec<(String, String)>> {
        self.columns_of(&relation.rows)
    }

    fn unique_keys(&mut self, table: &[String]) -> Attempt<Vec<Vec<String>>> {
        // A parent table's constraint does not cover the tables that inherit from it.
        let rows = self.texts(&format!(
            "SELECT indexrelid, attname, attnotnull FROM pg_index JOIN pg_class ON pg_class.oid = indrelid
             JOIN pg_attribute ON attrelid = indrelid AND attnum = ANY (indkey[0:indnkeyatts - 1])
             WHERE indrelid = {} AND indisunique AND indisvalid AND indimmediate AND indpred IS NULL AND indexprs IS NULL
               AND (relkind = 'p' OR NOT relhassubclass) ORDER BY 1",
            self.class(table)
        ))?;
        let part =
            |[index, column, not_null]: [String; 3]| KeyColumn { index, column, is_enforced: not_null == "true" };
        Ok(enforced_keys(leading_columns(rows)?.into_iter().map(part)))
    }

    fn restrictions(&mut self, relation: &Relation) -> Attempt<Restrictions> {
        PolicySearch::new(relation, &[]).run(|search| {
            search.hides_rows = self.meets_policy(relation)?;
            if self.has_foreign_tables { self.find_foreign_tables(search) } else { Ok(()) }
        })
    }

    /// A `CASE` would miss such a function in a window's `PARTITION BY`. An aggregate has failed before this.
    fn changes_row_count(&mut self, addition: &Addition) -> Attempt<bool> {
        let query = addition.selecting_of_no_rows(&addition.expression);
        self.unfiltered(|session| session.selects_a_set(&query))
    }

    /// Planning locks every table that the rows come from, through views, subqueries and partitions.
    fn lock(&mut self, relation: &Relation, patience: Option<Duration>) -> Attempt<()> {
        self.execute("SET LOCAL row_security = on")?;
        if let Some(patience) = patience {
            self.execute(&format!("SET LOCAL lock_timeout = {}", patience.as_millis()))?;
        }
        self.execute(&format!("EXPLAIN SELECT FROM {}", self.writer().filtered(relation)))?;
        if patience.is_some() {
            self.execute("SET LOCAL lock_timeout TO DEFAULT")?;
        }
        Ok(())
    }

    fn replaced_table(&mut self) -> Attempt<Option<String>> {
        Ok(self.try_texts(include_str!("replaced.sql"))?.concat().pop())
    }

    fn allow_hidden_rows(&mut self, is_allowed: bool) -> Attempt<()> {
        self.filters_rows = is_allowed;
        self.refuses_foreign_tables = self.has_foreign_tables && !is_allowed;
        self.execute(&format!("SET LOCAL row_security = {is_allowed}"))
    }

    /// A replica or a clone has the same system identifier, but did not start in the same microsecond.
    fn server_id(&mut self) -> Attempt<Option<String>> {
        Ok(self.try_texts("SELECT pg_postmaster_start_time()")?.concat().pop())
    }

    fn table_id(&mut self, table: &[String]) -> Attempt<Option<Vec<String>>> {
        Ok(self.texts(&format!("{}, current_database()", self.writer().about(TABLE_ID, table)))?.pop())
    }

    fn namespace_id(&mut self) -> Attempt<Option<String>> {
        Ok(self.texts("SELECT CAST(ROW(current_database(), current_schemas(false)) AS text)")?.concat().pop())
    }

    fn guards(&self) -> Guards {
        Guards { no_hidden_rows: Some(NO_HIDDEN_ROWS), table_id: Some(TABLE_ID) }
    }

    fn execute(&mut self, statement: &str) -> Attempt<()> {
        self.link.run(async |connection| {
            // Preparing keeps a `where` from holding a second statement. But it takes two exchanges, and until a
            // transaction is open, a pooler may send them to different servers.
            let outcome = match statement.contains(';') {
                true => sqlx::query(sql(statement)).persistent(false).execute(connection).await,
                false => connection.execute(sql(statement)).await,
            };
            outcome.map(drop).map_err(fault)
        })
    }

    fn execute_all(&mut self, statements: &[String]) -> Attempt<()> {
        let all = statements.join(";\n");
        self.link.run(async |connection| connection.execute(sql(&all)).await.map(drop).map_err(fault))
    }

    /// The false filter keeps the planner from reading the ends of an index to cost the query.
    fn explain(&mut self, query: &str) -> Attempt<()> {
        self.execute(&format!("EXPLAIN SELECT FROM (\n{query}\n) AS checked WHERE false"))
    }

    /// It takes one exchange and no `COPY`. After one that fails as it starts, sqlx takes each answer for that of the statement before.
    fn try_texts(&mut self, query: &str) -> Attempt<Vec<Vec<String>>> {
        let rows = self.link.run(async |connection| connection.fetch_all(sql(query)).await.map_err(fault))?;
        let text = |row: &PgRow, at: usize| match row.try_get_unchecked::<Option<String>, _>(at) {
            Ok(text) => Ok(text.unwrap_or_default()),
            Err(_) => Err(Fault::not_utf8()),
        };
        rows.iter().map(|row| (0..row.len()).map(|at| text(row, at)).collect()).collect()
    }

    fn query(&mut self, query: &str, rows: &mut dyn RowSink) -> Attempt<()> {
        self.link.run(async |connection| {
            let statement = connection.prepare(sql(query)).await.map_err(fault)?;
            let decoders = statement.columns().iter().map(|column| match column.type_info().kind() {
                PgTypeKind::Domain(base) => base.oid(),
                _ => column.type_info().oid(),
            });
            let mut decoder = binary::CopyDecoder::new(decoders.map(|oid| oid.map_or(0, |oid| oid.0)).collect());
            let copy = format!("COPY (\n{query}\n) TO STDOUT (FORMAT binary)");
            let mut messages = connection.copy_out_raw(&copy).await.map_err(fault)?;
            while let Some(message) = messages.try_next().await.map_err(fault)? {
                decoder.decode(&message, rows)?;
            }
            decoder.finish()
        })?;
        // Only a comparison's own statements have types.
        if self.refuses_foreign_tables && rows.types().is_some() { self.check_no_foreign_table() } else { Ok(()) }
    }
}
