//! The table that gets a row for each differing key.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::location::{Rows, SqlSide};
use super::path_to;
use super::problem::Problem;
use super::sides::SideConfig;
use super::yaml::{Content, Node};
use crate::base::error::{Error, Result};

/// A table that gets a row for each differing key. Its other keys are those of a SQL side. With none but
/// `table`, it is on the source's connection.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
pub struct Results {
    /// What to do about a table that exists. Default create_and_load.
    #[serde(default)]
    pub load_mode: LoadMode,
    /// Whether the rows written are counted before they are kept. Default validate_if_possible.
    #[serde(default)]
    pub validation: Validation,
    #[serde(skip)]
    pub(super) side: Option<SideConfig>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum LoadMode {
    /// Create the table. It must not exist.
    #[default]
    CreateAndLoad,
    /// Add to the table. It must exist.
    AppendExisting,
    /// Replace the rows of the comparisons that finish, in a table that is created if need be.
    Replace,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Validation {
    /// Count them, unless the user may not read the table.
    #[default]
    ValidateIfPossible,
    /// Do not count them.
    Disabled,
    /// Fail if they cannot be counted.
    Require,
}

impl std::fmt::Display for LoadMode {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(["create_and_load", "append_existing", "replace"][*self as usize])
    }
}

/// A checked `results`: where the table is, and how it is loaded.
#[derive(Clone)]
pub struct ResultsTable {
    pub table: SqlSide,
    pub load_mode: LoadMode,
    pub validation: Validation,
}

const NEEDS_A_TABLE: &str = "Results go in a database's `table`. For files, use `output_path`.";

impl Results {
    pub fn table(&self) -> Option<&SqlSide> {
        self.side.as_ref()?.location.sql()
    }

    pub(super) fn resolve(&self) -> Result<ResultsTable> {
        let table = self.table().ok_or_else(|| Error::Config(NEEDS_A_TABLE.into()))?.clone();
        Ok(ResultsTable { table, load_mode: self.load_mode, validation: self.validation })
    }

    /// The faults in these settings, each with the key to point at. `compared` are the sides that the run reads.
    pub(super) fn conflicts<'a>(
        &self,
        compared: impl Iterator<Item = &'a SideConfig>,
    ) -> Vec<(&'static str, &'static str)> {
        let Some(side) = &self.side else { return Vec::new() };
        let Some(table) = side.location.sql().filter(|table| table.table_as_written.is_some()) else {
            return vec![("table", NEEDS_A_TABLE)];
        };
        let mut found = side.conflicts.clone();
        if table.relation.filter.is_some() || table.pushdown.is_some() || table.partitioning.is_some() {
            found.push(("table", "A results table takes no `where`, `pushdown` or `partitions`."));
        }
        if compared.filter_map(|side| side.location.sql()).any(|side| side.may_read(table)) {
            found.push(("table", IS_COMPARED));
        }
        found
    }
}

pub const IS_COMPARED: &str = "The results table may be one of the compared tables. Name another.";

impl SqlSide {
    /// Whether this side could be reading that table, under any spelling and as any user.
    pub fn may_read(&self, other: &Self) -> bool {
        let Rows::Table(written) = &other.relation.rows else { return false };
        let is_word_of = |sql: &String| {
            let name = regex::escape(written.last().map_or("", String::as_str));
            regex::Regex::new(&format!(r"(?i)(^|\W){name}($|\W)")).is_ok_and(|name| name.is_match(sql))
        };
        let is_named = match &self.relation.rows {
            Rows::Table(read) => {
                read.iter().rev().zip(written.iter().rev()).all(|(a, b)| a.to_lowercase() == b.to_lowercase())
            }
            Rows::Query(query) => is_word_of(query),
        };
        let expressions = self.relation.filter.iter().chain(self.computed.values());
        let mut subqueries = expressions.filter(|sql| sql.to_lowercase().contains("select"));
        self.server.is_at(&*other.server) && (is_named || subqueries.any(is_word_of))
    }
}

/// Takes the keys that say where the table is out of `results`, and reads them as a side.
pub(super) fn take_side(root: &mut Node, problems: &mut Vec<Problem>) -> Option<SideConfig> {
    let is_sql = |side: &&Node| side.entry("path").is_none();
    let inherited = ["source", "target"].iter().filter_map(|name| Some(&root.entry(name)?.value)).find(is_sql).cloned();
    let results = root.entry_mut("results")?;
    let Content::Mapping(entries) = &mut results.content else { return None };
    let own = entries.extract_if(.., |entry| !["load_mode", "validation"].contains(&entry.key.as_str())).collect();
    let mut side = Node::new(results.position, Content::Mapping(own));
    match (side.entry("type"), side.entry("uri"), inherited) {
        (None, Some(_), _) => side.set("type", "database"),
        (None, None, Some(mut inherited)) => {
            for key in ["table", "query", "where", "computed", "pushdown", "partition_on", "partitions"] {
                inherited.take(key);
            }
            side = side.over(inherited);
        }
        (None, None, None) => {
            let message = "Say where the table is, with the `type` and keys of a SQL side.";
            problems.push(Problem::at(side.position, message).within(&path_to("results", None)));
            return None;
        }
        (Some(_), ..) => {}
    }
    SideConfig::read(&side, "results", problems)
}
