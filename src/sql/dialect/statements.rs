//! The whole statements that a dialect file holds, besides its expressions.

use std::collections::BTreeMap;

use serde::Deserialize;

/// The statements that prepare a connection for a comparison.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SessionSetup {
    /// Opens a read-only transaction on one snapshot.
    pub begin: Vec<String>,
    /// Fixes the settings that the operations rely on, once the transaction is open.
    pub settings: Vec<String>,
    /// The settings that the operations rely on, for a backend that has no session and takes them with each statement.
    pub statement_settings: BTreeMap<String, String>,
    /// Ends the transaction that `begin` opened, so that the connection can serve another comparison.
    pub end: Option<String>,
    /// Has the server stop a statement after `{0}` milliseconds, even if this process is gone.
    pub timeout: Option<String>,
    /// Keeps a backend that runs in this process within `{0}` bytes.
    pub memory_limit: Option<String>,
    /// Keep a backend that runs in this process to the files in the folders that `{0}` lists.
    pub confine: Vec<String>,
    /// A query that names the snapshot if it can be shared, and the statement with which another session joins `{0}`.
    pub share_snapshot: Option<(String, String)>,
}

/// Queries about a table or a schema. In them, `{0}` is its quoted name, and `{1}` that as a literal.
/// `{2}` is all but the last part of the name with a dot after it, or nothing. `{3}` and `{4}` are the last
/// part and the one before it as literals, or NULL. `{5}` is as `{2}`, without the last two parts.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Catalog {
    /// The names of a schema's tables, of every kind but plain views.
    pub tables: String,
    /// The names of a schema's tables of the kinds that another catalog holds. A server may lack that catalog.
    pub more_tables: Option<String>,
    /// `tables` leaves out those on which this user has no privilege.
    #[serde(default)]
    pub hides_tables: bool,
    /// Asks whether this user's privileges cover the whole schema. They do not if it is refused for want of a privilege,
    /// or gives `some`. It may give `unknown`. Any other answer, or a missing table, means that they do.
    pub sight_of_tables: Option<String>,
    /// The names of a schema's plain views.
    pub views: String,
    /// Another way to list a schema, for one that `tables` knows nothing of.
    pub listing: Option<Listing>,
    /// Names that were not quoted are stored in lowercase, and users expect even quoted ones to be found there.
    #[serde(default)]
    pub folds_to_lowercase: bool,
    /// A row for each column of each primary key in a schema.
    pub primary_keys: String,
    /// Where the table's name is in the rows of `primary_keys`. The column's name follows it.
    #[serde(default)]
    pub table_name_at: usize,
    /// For each column of each unique constraint on a table, the constraint, the column, and 1 unless it may be NULL.
    /// It only proposes a key, which a run still checks.
    pub unique_keys: Option<String>,
    /// One number: how many rows the table has, by the server's statistics.
    pub row_estimate: Option<String>,
    /// A row if a failed write to the table would leave some of itself behind.
    pub cannot_roll_back: Option<String>,
    /// Rows that start with each column's name and type, for a dbt macro to check. Absent where there is no macro.
    pub column_types: Option<String>,
}

/// Two statements whose rows start with a schema and a name. A temporary view has no schema.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Listing {
    pub tables_and_views: String,
    pub views: String,
}

/// How to write a results table.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ResultsSetup {
    pub text_type: String,
    pub time_type: String,
    /// The instant that the ISO text `{0}` spells in UTC.
    pub time: String,
    /// What follows the columns of a `CREATE TABLE`.
    #[serde(default)]
    pub after_columns: String,
    /// Opens a transaction that can write. Empty where no transaction spans statements.
    #[serde(default)]
    pub begin: Vec<String>,
    /// Opens the transaction again, where creating a table commits it.
    #[serde(default)]
    pub begin_again: Vec<String>,
    /// Makes the staged table `{0}` the real one, `{1}`, which does not exist. `{2}` is the last part of its name, and
    /// `{3}` and `{4}` are `{0}` and `{2}` as literals.
    pub create: Vec<String>,
    /// The text `{0}` in a form that `=` compares exactly, where the results' columns do not.
    pub exact_text: Option<String>,
    /// A row's `kind`, `row_key` and `comparison` as one value to join on, where `||` does not serve.
    pub finding: Option<String>,
    /// Joins the table `{0}` to the subquery `{1}`, and makes the assignments `{2}` where `{3}` holds. With none, a row
    /// that is found again is copied.
    pub update: Option<String>,
    /// Deletes the rows of the table `{0}` where `{1}` holds, if that is no plain `DELETE`.
    pub delete: Option<String>,
    pub delete_by_copy: Option<DeleteByCopy>,
    /// `INSERT` comes after the `WITH` of its query.
    #[serde(default)]
    pub insert_follows_with: bool,
}

/// How to do without `DELETE`, on a table that turns out not to take one.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DeleteByCopy {
    /// Words of the error that says so.
    pub after_error: String,
    /// The statements that stand in for the `DELETE`. Their arguments are those of `delete`, and `{2}` and `{3}` are
    /// spare tables' names.
    pub statements: Vec<String>,
}

/// What a statement needs in order to run without Veridelta, as those of `veridelta sql` and `veridelta dbt` do.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Standalone {
    /// After `{0}`, the `WITH` clause, raises the `failure` of `veridelta_verdict` unless that is NULL.
    /// `{1}` is a word that `{0}` does not hold.
    pub assertion: String,
    /// What such a statement needs of a session that Veridelta did not set up.
    #[serde(default)]
    pub session_checks: Vec<SessionCheck>,
    /// A query as in `catalog` for how many columns a table has, which can be part of another statement.
    pub column_count: Option<String>,
    /// The dialect to write it in, where that is another.
    pub dialect: Option<String>,
    /// How the names of the functions start that exist only inside Veridelta.
    pub own_functions: Option<String>,
}

/// A condition on the session's settings, without which values could compare wrongly.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SessionCheck {
    /// The check applies only where some column has this logical type, such as `zoned timestamp`.
    pub only_for: Option<String>,
    pub holds: String,
    /// What to do where the condition does not hold. It has no comma.
    pub advice: String,
}
