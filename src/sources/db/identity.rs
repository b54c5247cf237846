//! Which rows a side names, as its server sees it, so that two spellings of one table are known for one.

use std::path::Path;
use std::sync::Arc;

use super::Connection;
use crate::base::error::Result;
use crate::config::{Relation, Rows, Server};

/// The rows that a side reads, in the server's own terms.
pub struct Identity {
    server: Arc<dyn Server>,
    server_id: Option<String>,
    /// What the table's name leads to, or the query and what its names are looked up in.
    rows: Option<Vec<String>>,
    filter: Option<String>,
}

impl Identity {
    /// Whether both sides are sure to read the very same rows. Where that cannot be told, it is false.
    pub fn is_surely(&self, other: &Self) -> bool {
        let is_one_server = match (&self.server_id, &other.server_id) {
            (Some(own), Some(others)) => own == others,
            _ => self.server.is_at(&*other.server),
        };
        is_one_server && self.rows.is_some() && self.rows == other.rows && self.filter == other.filter
    }
}

impl Connection {
    /// An id that tells this running server, or this file, from every other, its replicas and clones included.
    pub fn server_id(&mut self) -> Result<Option<String>> {
        let server = &self.origin.config.server;
        match server.file() {
            Some(path) => Ok(file_id(path)),
            None => {
                self.session.server_id().map_err(|fault| self.origin.error(&format!("Identifying {server}"), fault))
            }
        }
    }

    pub fn identity(&mut self, relation: &Relation) -> Result<Identity> {
        let rows = match &relation.rows {
            Rows::Table(parts) => self.session.table_id(parts),
            Rows::Query(query) => self.session.namespace_id().map(|id| id.map(|id| vec![id, query.clone()])),
        };
        let rows = rows.map_err(|fault| self.origin.error(&format!("Identifying {}", self.origin.config), fault))?;
        let server = self.origin.config.server.clone();
        Ok(Identity { server, server_id: self.server_id()?, rows, filter: relation.filter.clone() })
    }
}

/// Whether two paths lead to one file.
pub(super) fn is_same_path(a: &Path, b: &Path) -> bool {
    let resolved = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.to_owned());
    resolved(a) == resolved(b)
}

/// An id that is the same under any link to the file.
#[cfg(unix)]
pub(super) fn file_id(path: &Path) -> Option<String> {
    use std::os::unix::fs::MetadataExt;
    path.metadata().ok().map(|file| format!("{} {}", file.dev(), file.ino()))
}

#[cfg(not(unix))]
pub(super) fn file_id(_path: &Path) -> Option<String> {
    None
}
