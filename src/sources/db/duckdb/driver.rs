//! DuckDB, in this process. Rows arrive as Arrow batches.

use std::path::Path;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Instant;

use duckdb::{AccessMode, Config, Connection};

use crate::base::error::Error;
use crate::config::{Relation, Rows, Secret};
use crate::sources::db::Probe;
use crate::sources::db::catalog::policies::{CatalogObject, PolicySearch, Reach, select};
use crate::sources::db::restrictions::Restrictions;
use crate::sources::db::session::{Attempt, Cause, Fault, RowSink, Session, Watch, leading_columns};
use crate::sql::Writer;
use crate::sql::computed::Addition;
use crate::sql::dialect::Dialect;
use crate::table::frame::arrow;

/// The functions with which its extensions read from a database server.
const FOREIGN_FUNCTIONS: [&str; 7] = [
    "postgres_scan",
    "postgres_scan_pushdown",
    "postgres_query",
    "mysql_scan",
    "mysql_query",
    "odbc_scan",
    "odbc_query",
];

struct Duckdb {
    connection: Connection,
    watch: Watch,
}

pub fn connect(path: &Path, writes: bool, watch: Watch) -> Attempt<Box<dyn Session>> {
    // An absolute path cannot be taken for `:memory:` or a service's prefix.
    let path = std::path::absolute(path).map_err(Fault::unknown)?;
    let config = Config::default()
        .access_mode(if writes { AccessMode::ReadWrite } else { AccessMode::ReadOnly })
        .and_then(|config| config.with("autoinstall_known_extensions", "false"));
    let connection = config.and_then(|config| Connection::open_with_flags(path, config)).map_err(fault)?;
    Ok(Box::new(Duckdb { connection, watch }))
}

/// Opens a database at MotherDuck, whose extension DuckDB downloads on first use.
pub fn connect_motherduck(name: &str, token: Option<Secret>, watch: Watch) -> Attempt<Box<dyn Session>> {
    let token = token.ok_or_else(|| {
        Error::Config("A MotherDuck database needs `motherduck_token`, or the variable MOTHERDUCK_TOKEN.".into())
    })?;
    let config = Config::default()
        .with("motherduck_token", token.expose())
        .and_then(|config| config.custom_user_agent("veridelta"));
    let connection =
        config.and_then(|config| Connection::open_with_flags(format!("md:{name}"), config)).map_err(fault)?;
    Ok(Box::new(Duckdb { connection, watch }))
}

fn fault(error: duckdb::Error) -> Fault {
    // The lines after the first repeat the statement.
    let message = error.to_string().lines().next().unwrap_or_default().to_owned();
    let is_missing = message.contains("Table with name") && message.contains("does not exist");
    Fault::Backend(if is_missing { Cause::MissingTable } else { Cause::Unknown }, message)
}

impl Duckdb {
    /// Runs `work`, while another thread interrupts it when the watch says to stop.
    fn run<T>(&self, work: impl FnOnce(&Connection) -> Attempt<T>) -> Attempt<T> {
        let started = Instant::now();
        let interrupt = self.connection.interrupt_handle();
        let watch = &self.watch;
        let outcome = std::thread::scope(|scope| {
            let (_is_running, running) = mpsc::channel::<()>();
            scope.spawn(move || {
                while running.recv_timeout(Watch::INTERVAL) == Err(RecvTimeoutError::Timeout) {
                    if watch.check(started).is_err() {
                        interrupt.interrupt();
                    }
                }
            });
            work(&self.connection)
        });
        // An interrupted stream may look like one that ended.
        watch.check(started).and(outcome)
    }
}

impl Session for Duckdb {
    fn dialect(&self) -> &'static Dialect {
        Dialect::named("duckdb")
    }

    fn columns(&mut self, relation: &Relation, _: Probe) -> Attempt<Vec<(String, String)>> {
        let query = match &relation.rows {
            Rows::Table(parts) => format!("SELECT * FROM {}", Writer { dialect: self.dialect() }.table(parts)),
            Rows::Query(query) => query.clone(),
        };
        let rows = self.texts(&format!("SELECT column_name, column_type FROM (DESCRIBE (\n{query}\n))"))?;
        Ok(leading_columns(rows)?.into_iter().map(|[name, ty]| (name, ty)).collect())
    }

    /// DuckDB has no policies of its own, but a view or a query can read from a server that has.
    fn restrictions(&mut self, relation: &Relation) -> Attempt<Restrictions> {
        PolicySearch::new(relation, &[]).run(|search| {
            let views =
                self.texts("SELECT schema_name, view_name, 1, 'view', sql FROM duckdb_views() WHERE NOT internal")?;
            let reach = Reach::of(&select(Writer { dialect: self.dialect() }, relation), CatalogObject::of_rows(views));
            search.foreign_if_called(&reach.text, &FOREIGN_FUNCTIONS);
            Ok(())
        })
    }

    /// `QUALIFY` takes window functions, and refuses `unnest` and the macros over it. An aggregate has failed before.
    fn changes_row_count(&mut self, addition: &Addition) -> Attempt<bool> {
        let query = addition.selecting_of_no_rows("1");
        self.execute(&format!("{query} QUALIFY row_number() OVER () = 0 AND {} IS NULL", addition.expression))?;
        Ok(false)
    }

    /// A file's catalog is named after the link that it was opened by, so that name is left out.
    fn table_id(&mut self, table: &[String]) -> Attempt<Option<Vec<String>>> {
        let present = self.texts("SELECT current_database(), current_schema()")?.concat();
        let [catalog, schema] = &present[..] else { return Ok(None) };
        let mut parts = table.to_vec();
        if parts.len() > 1 && parts[0].eq_ignore_ascii_case(catalog) {
            parts.remove(0);
        }
        if parts.len() == 1 {
            parts.insert(0, schema.clone());
        }
        Ok(Some(parts.iter().map(|part| part.to_ascii_lowercase()).collect()))
    }

    fn namespace_id(&mut self) -> Attempt<Option<String>> {
        Ok(self.texts("SELECT current_schema()")?.concat().pop())
    }

    fn execute(&mut self, sql: &str) -> Attempt<()> {
        // Only the ICU extension has these settings. Without it, every zone is UTC already.
        let is_icu_setting = sql.starts_with("SET TimeZone") || sql.starts_with("SET Calendar");
        if is_icu_setting && self.texts("SELECT 1 FROM duckdb_settings() WHERE name = 'TimeZone'")?.is_empty() {
            return Ok(());
        }
        self.run(|connection| connection.execute_batch(sql).map_err(fault))
    }

    fn query(&mut self, sql: &str, rows: &mut dyn RowSink) -> Attempt<()> {
        self.run(|connection| {
            for batch in connection.prepare(sql).map_err(fault)?.stream_arrow([]).map_err(fault)? {
                let batch = batch.map_err(fault)?;
                let readers =
                    batch.columns().iter().map(|column| arrow::reader(column)).collect::<Result<Vec<_>, _>>()?;
                for row in 0..batch.num_rows() {
                    readers.iter().enumerate().for_each(|(column, read)| rows.cell(column, read(row)));
                    rows.end_row()?;
                }
            }
            Ok(())
        })
    }
}
