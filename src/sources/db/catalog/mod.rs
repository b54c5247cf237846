//! What a server knows about its tables without reading them.
//!
//! It takes a connection and the name of a table or a schema, and mostly runs the queries in the dialect's file. This
//! file gives a table's columns and size, and is the one to read first. `tables` lists a schema for `discover`,
//! `structure` reads keys, indexes and defaults, and `policies` helps the drivers find row policies and masks.

pub(super) mod policies;
pub(super) mod structure;
pub(super) mod tables;

use super::session::{Attempt, Cause, Fault};
use super::{Connection, Probe};
use crate::base::error::{Error, Result};
use crate::config::{Relation, Rows};
use crate::sql::{Statement, Writer};
use crate::table::types::Type;

/// Whether a table is there.
pub enum Presence {
    Absent,
    /// The table is there, and this user may not read it.
    Unreadable,
    Columns(Vec<String>),
}

/// What a look for a table found.
pub struct Sighting {
    pub presence: Presence,
    /// The name under which the table is found, or would be created.
    pub name: Vec<String>,
    /// The type of each of the columns in `presence`.
    pub types: Vec<Type>,
}

impl Connection {
    /// Reads a relation's columns. A name that is not there as written is changed to the case in which the backend
    /// stores unquoted names.
    pub(super) fn columns(&mut self, relation: &mut Relation, probe: Probe) -> Attempt<Vec<(String, String)>> {
        let columns = self.session.columns(relation, probe);
        if let (Err(Fault::Backend(Cause::MissingTable, _)), Rows::Table(parts)) = (&columns, &relation.rows)
            && let Some(folded) = self.folded(parts)
        {
            relation.rows = Rows::Table(folded);
            return match self.session.columns(relation, probe) {
                Err(Fault::Backend(Cause::MissingTable, _)) => columns,
                found => found,
            };
        }
        columns
    }

    /// The name as it would be stored if it had no quotes, where that is another and is worth a try.
    fn folded(&self, name: &[String]) -> Option<Vec<String>> {
        let fold = match self.dialect() {
            dialect if dialect.stores_capitals => str::to_uppercase,
            dialect if dialect.catalog.folds_to_lowercase => str::to_lowercase,
            _ => return None,
        };
        Some(Vec::from_iter(name.iter().map(|part| fold(part)))).filter(|folded| folded != name)
    }

    /// Whether a table is there, and the name under which it is found or would be created.
    pub fn presence(&mut self, table: &[String]) -> Result<(Presence, Vec<String>)> {
        self.sighting(table, Probe::Catalog).map(|Sighting { presence, name, .. }| (presence, name))
    }

    /// Looks for a table and its columns' types.
    pub fn sighting(&mut self, table: &[String], probe: Probe) -> Result<Sighting> {
        let mut relation = Relation { rows: Rows::Table(table.to_vec()), filter: None };
        let columns = self.columns(&mut relation, probe);
        let mut types = Vec::new();
        let select = Writer { dialect: self.dialect() }.select_all(&relation.rows) + " WHERE 1 = 0";
        let presence = match columns.and_then(|columns| self.session.explain(&select).map(|()| columns)) {
            Ok(columns) => {
                types.extend(columns.iter().map(|(_, ty)| self.dialect().native_type(ty).logical));
                Presence::Columns(columns.into_iter().map(|(name, _)| name).collect())
            }
            Err(Fault::Backend(Cause::MissingTable, _)) => Presence::Absent,
            Err(Fault::Backend(Cause::Privilege, _)) => Presence::Unreadable,
            Err(fault) => return Err(self.origin.error(&format!("Looking for {}", self.origin.config), fault)),
        };
        let name = if let Rows::Table(name) = relation.rows { name } else { table.to_vec() };
        Ok(Sighting { presence, name, types })
    }

    /// The rows of one of the dialect's queries about a table or a schema. A NULL is empty.
    pub fn ask_about(&mut self, query: &str, name: &[String]) -> Result<Vec<Vec<String>>> {
        let rows = self.try_about(query, name);
        self.session.is_spoiled |= rows.is_err();
        rows.map_err(|fault| self.catalog_error(fault))
    }

    fn try_about(&mut self, query: &str, name: &[String]) -> Attempt<Vec<Vec<String>>> {
        let sql = Writer { dialect: self.dialect() }.about(query, name);
        self.session.texts(&sql)
    }

    fn catalog_error(&self, fault: Fault) -> Error {
        self.origin.error(&format!("Reading the catalog of {}", self.origin.config.server), fault)
    }

    /// Whether the table's engine keeps what a transaction wrote, even after a rollback.
    pub fn cannot_roll_back(&mut self, table: &[String]) -> Result<bool> {
        let Some(query) = &self.dialect().catalog.cannot_roll_back else { return Ok(false) };
        Ok(!self.ask_about(query, table)?.is_empty())
    }

    /// An estimate of the relation's rows, from the server's statistics. It has none for a query or a filter.
    pub fn row_estimate(&mut self, relation: &Relation) -> Result<Option<u64>> {
        let (Rows::Table(table), None) = (&relation.rows, &relation.filter) else { return Ok(None) };
        match &self.dialect().catalog.row_estimate {
            Some(query) => Ok(self.ask_about(query, table)?.concat().first().and_then(|rows| rows.parse().ok())),
            None => self.session.row_estimate(table).map_err(|fault| self.catalog_error(fault)),
        }
    }

    /// Each column's name and type, in the words of the dialect's `column_types`.
    pub fn column_types(&mut self, query: &str, table: &[String]) -> Result<Vec<Vec<String>>> {
        Ok(self.ask_about(query, table)?.into_iter().map(|row| row.into_iter().take(2).collect()).collect())
    }

    /// What a statement would bill, where the backend bills by the byte and can tell without running it.
    pub fn bytes_to_be_billed(&mut self, statement: &Statement) -> Result<Option<u64>> {
        let action = format!("Pricing the {} on {}", statement.kind, self.origin.config.server);
        self.session.bytes_to_be_billed(&statement.sql).map_err(|fault| self.origin.error(&action, fault))
    }
}
