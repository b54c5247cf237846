//! Connections to SQL backends.
//!
//! It takes a SQL side, and statements that `sql` has written. It gives a [`Connection`], which describes the side's
//! columns and streams a statement's rows in batches. [`Origin`] opens one, and words its errors.
//!
//! Read `session.rs` first, for the trait that each driver implements, and then `sqlite/`, the smallest backend. Every
//! backend has a folder, and `backend.rs` says how that makes itself known.

// A build with few drivers leaves some of what they share unused.
#![cfg_attr(not(feature = "default"), allow(dead_code))]

// Naming a backend's folder here registers it.
mod bigquery;
mod clickhouse;
mod databricks;
mod duckdb;
mod mysql;
mod postgres;
mod redshift;
mod snowflake;
mod sqlite;
mod sqlserver;
mod trino;

mod backend;
mod blocking;
mod catalog;
mod computed;
mod identity;
mod keepalive;
mod origin;
mod pool;
mod restrictions;
pub(super) mod session;
mod snapshot;
pub(super) mod tokens;
pub(super) mod uri;
mod via_sqlx;
pub(super) mod web;

use std::collections::HashMap;
use std::time::Instant;

pub use self::backend::{Backend, check_driver};
pub use self::catalog::policies::mentions;
pub use self::catalog::{Presence, Sighting};
pub use self::identity::Identity;
use self::origin::check;
pub use self::origin::{ConnectionRole, Origin};
use self::pool::Lease;
pub use self::pool::Pool;
use self::restrictions::Restrictions;
pub use self::session::Guards;
use self::session::{Cause, Fault, RowSink};
use crate::base::control::Control;
use crate::base::error::{Error, Result};
use crate::base::pair::Side;
use crate::base::prose::counted;
use crate::config::{Relation, Rows, SqlSide};
use crate::sql::dialect::{Dialect, Op};
use crate::sql::{Assumptions, SqlTable, Statement, Writer};
use crate::table::frame::{self, Batch, BatchBuilder};
use crate::table::types::{MASKED, Type};
use crate::table::value::Value;

/// A transaction: read-only and on one snapshot, unless it was opened to write.
pub struct Connection {
    session: Lease,
    origin: Origin,
    /// The transaction has locked the tables of its sides.
    holds_tables: bool,
    /// Why the last statement failed, where the server gave up on a value. The transaction is none the worse.
    pub gave_up: Option<String>,
}

/// How far to look for a side's column types.
#[derive(Clone, Copy, PartialEq)]
pub enum Probe {
    /// No row is read, so a column that declares no type has none.
    Catalog,
    /// A column that declares no type takes that of its values, which are read for it.
    Values,
}

impl Connection {
    fn new(session: Lease, origin: Origin) -> Self {
        Self { session, origin, holds_tables: false, gave_up: None }
    }

    pub fn dialect(&self) -> &'static Dialect {
        self.session.dialect()
    }

    pub fn origin(&self) -> &Origin {
        &self.origin
    }

    /// Reads a side's columns and constraints from the catalog. The side may be either one on this server.
    pub fn describe(&mut self, side: Side, config: &SqlSide, probe: Probe) -> Result<SqlTable> {
        let dialect = self.dialect();
        let mut relation = config.relation.clone();
        let columns = self.columns(&mut relation, probe);
        let described = columns.and_then(|columns| match &relation.rows {
            Rows::Table(parts) => Ok((columns, self.session.unique_keys(parts)?)),
            Rows::Query(_) => Ok((columns, Vec::new())),
        });
        let action = format!("Reading the columns of the {side}, {config},");
        let (columns, unique_keys) = described.map_err(|fault| self.origin.error(&action, fault))?;
        if dialect.names_ignore_case
            && let Some((earlier, name)) = differing_only_in_case(&columns)
        {
            return Err(Error::DataIntegrity(format!(
                "The {side}, {config}, has the columns '{earlier}' and '{name}', which {} cannot tell apart. Give \
                 each column its own name.",
                dialect.name
            )));
        }
        tracing::info!("Read {} of {config}", counted(columns.len() as u64, "column"));
        let stored_width = columns.len();
        let mut restrictions = self.restrictions(side, config, &relation)?;
        // A side that is refused as it is stored needs no further look.
        restrictions.caveats(side, config)?;
        let (computed, columns) = match config.computed.is_empty() {
            true => (String::new(), columns),
            false => self.with_computed(side, config, (&relation, &columns), &mut restrictions, probe)?,
        };
        let shaped = Writer { dialect }.with_columns(&relation, &computed);
        let enclosure = self.session.isolated(&shaped).map_err(|fault| self.origin.error(&action, fault))?;
        let masked = restrictions.still_masked(config);
        let column = |(name, ty): (String, String)| {
            let native = dialect.native_type(if masked.contains(&name) { MASKED } else { &ty });
            (name, native)
        };
        let columns = columns.into_iter().map(column).collect();
        let mut table = SqlTable::new(dialect, relation, columns);
        table.stored_width = stored_width;
        table.computed = computed;
        table.enclosure = enclosure;
        table.unique_keys = unique_keys;
        table.caveats = restrictions.caveats(side, config)?;
        Ok(table)
    }

    /// What policies keep from this user, of the relation whose columns were last read.
    fn restrictions(&mut self, side: Side, config: &SqlSide, relation: &Relation) -> Result<Restrictions> {
        let action = format!("Looking for policies on the {side}, {config},");
        let found = self.session.restrictions(relation).map_err(|fault| self.origin.error(&action, fault))?;
        match &found.failure {
            Some(said) if !config.allows_hidden_rows => {
                Err(self.origin.error(&action, Fault::unknown(said)).advising(&Restrictions::way_past_failure(side)))
            }
            _ => Ok(found),
        }
    }

    pub fn guards(&self) -> Guards {
        self.session.guards()
    }

    /// Fails unless the server's hash function gives what the dialect says that it does.
    pub fn check_hash(&mut self, op: Op) -> Result<()> {
        check(&mut *self.session, |writer| Assumptions::of_hash(writer, op))
            .map_err(|fault| self.origin.error("Hashing a constant", fault))
    }

    /// Has the backend check a statement without running it.
    pub fn explain(&mut self, statement: &Statement) -> Result<()> {
        let action = format!("Checking the {} on {}", statement.kind, self.origin.config.server);
        self.session.explain(&statement.sql).map_err(|fault| self.origin.error(&action, fault))?;
        tracing::info!("Checked the {} on {}", statement.kind, self.origin.config.server);
        Ok(())
    }

    /// Runs a statement that writes. `kind` says what it does, for the log and for errors.
    pub fn execute(&mut self, kind: &str, sql: &str) -> Result<()> {
        let server = &self.origin.config.server;
        let started = Instant::now();
        self.session
            .execute(sql)
            .map_err(|fault| self.origin.error_on_rows(&format!("The {kind} on {server}"), fault))?;
        tracing::info!("The {kind} on {server} took {:.3}s", started.elapsed().as_secs_f64());
        Ok(())
    }

    /// Streams a statement's rows in batches.
    pub fn fetch(&mut self, statement: &Statement, receive: &mut dyn FnMut(Batch) -> Result<()>) -> Result<()> {
        let started = Instant::now();
        let builder = BatchBuilder::new(statement.types.clone());
        let control = self.origin.control.clone();
        statement.scans.iter().for_each(|&side| control.trace.facts().sides[side].scans += 1);
        let mut rows = Batches { statement, builder, count: 0, receive, control: &control };
        let outcome = self.session.query(&statement.sql, &mut rows);
        let outcome = outcome.and_then(|()| self.check_snapshot());
        let kind = statement.kind;
        let server = &self.origin.config.server;
        let seconds = started.elapsed().as_secs_f64();
        self.gave_up = None;
        if let Err(fault) = outcome {
            if let Fault::Backend(Cause::GaveUp, reason) = &fault {
                self.gave_up = Some(reason.clone());
            }
            self.session.is_spoiled = true;
            tracing::warn!("The {kind} on {server} failed after {seconds:.3}s");
            return Err(self.origin.error_on_rows(&format!("The {kind} on {server}"), fault));
        }
        let fetched = if rows.count == 1 { "1 row".into() } else { format!("{} rows", rows.count) };
        tracing::info!("The {kind} on {server} fetched {fetched} in {seconds:.3}s");
        rows.builder.finish().into_iter().try_for_each(rows.receive)
    }

    /// Runs a statement that gives exactly one row, such as an aggregate.
    pub fn fetch_row(&mut self, statement: &Statement) -> Result<Vec<Value<'static>>> {
        let mut batches = Vec::new();
        self.fetch(statement, &mut |batch| {
            batches.push(batch);
            Ok(())
        })?;
        match batches.as_slice() {
            [batch] if frame::height(batch) == 1 => {
                Ok(frame::cells(batch, &statement.types)?.iter().map(|cells| cells.get(0).into_owned()).collect())
            }
            _ => Err(Error::Connector(format!(
                "The {} on {} did not return one row.",
                statement.kind, self.origin.config.server
            ))),
        }
    }
}

/// The first two names of columns that differ only in the case of ASCII letters.
fn differing_only_in_case(columns: &[(String, String)]) -> Option<(&String, &String)> {
    let mut seen = HashMap::new();
    columns.iter().find_map(|(name, _)| match seen.insert(name.to_ascii_lowercase(), name) {
        Some(earlier) if earlier != name => Some((earlier, name)),
        _ => None,
    })
}

/// Gathers a driver's cells into batches, and passes each on as it fills.
struct Batches<'a> {
    statement: &'a Statement,
    builder: BatchBuilder,
    count: u64,
    receive: &'a mut dyn FnMut(Batch) -> Result<()>,
    control: &'a Control,
}

impl RowSink for Batches<'_> {
    fn types(&self) -> Option<&[Type]> {
        Some(&self.statement.types)
    }

    fn is_small(&self) -> bool {
        self.statement.is_one_row
    }

    fn cell(&mut self, column: usize, value: Value<'_>) {
        self.builder.push(column, value);
    }

    fn builder(&mut self) -> Option<&mut BatchBuilder> {
        Some(&mut self.builder)
    }

    fn end_row(&mut self) -> Result<()> {
        self.count += 1;
        let Some(batch) = self.builder.end_row() else { return Ok(()) };
        self.control.advance(frame::height(&batch))?;
        (self.receive)(batch)
    }
}
