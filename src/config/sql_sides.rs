//! The settings that every SQL side has, and the `database` side, which names its backend by a URI.

use std::path::PathBuf;
use std::sync::{Arc, LazyLock};

use regex::Regex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::location::{Computed, Location, Relation, Rows, SqlSide};
use super::scalars::{DatabaseUri, Secret, TableName};
use super::server::{Server, Token, UriLogin, UriScheme};
use super::sides::{Conflict, SideKind};

/// Finds the semicolons that end a query, and any comments after them that cannot be the end of a string or a name.
static QUERY_END: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"(\s*;(\s*--[^\n'"`\]$]*)*)+$"#).expect("the pattern is valid"));

/// Declares a `type` of side: these settings, and after them those that say which rows to compare.
macro_rules! sql_side {
    (type $type_name:literal; $(#[$doc:meta])* pub struct $name:ident { $($own:tt)* }) => {
        $(#[$doc])*
        #[derive(Debug, Clone, serde::Deserialize, serde::Serialize, schemars::JsonSchema)]
        #[schemars(deny_unknown_fields)]
        pub struct $name {
            $($own)*
            /// The table or view, in one to three dotted parts. Give this or `query`.
            table: Option<$crate::config::TableName>,
            /// One SELECT statement in the backend's own SQL. Give this or `table`.
            query: Option<String>,
            /// A filter on the rows, in the backend's own SQL.
            r#where: Option<String>,
            /// Further columns, each by its name and an expression in the backend's own SQL.
            #[serde(default)]
            computed: $crate::config::Computed,
            /// True on both sides means `strategy: pushdown`, and false on both means `strategy: local`.
            pushdown: Option<bool>,
            /// `allow` compares the rows that this user sees, where a policy hides others. By default that is an error.
            #[serde(default)]
            restricted_rows: $crate::config::RestrictedRows,
            /// Masked columns whose stored values this user sees, so that they can be compared. By default a masked
            /// column is an error.
            #[serde(default)]
            unmasked_columns: Vec<String>,
        }

        impl $name {
            fn selection(&self) -> $crate::config::Selection<'_> {
                $crate::config::Selection {
                    table: self.table.as_ref(),
                    query: self.query.as_deref(),
                    filter: self.r#where.as_deref(),
                    computed: &self.computed,
                    pushdown: self.pushdown,
                    restricted_rows: self.restricted_rows,
                    unmasked_columns: &self.unmasked_columns,
                }
            }
        }

        impl $crate::config::WrittenSide for $name {
            const TYPE: &str = $type_name;

            fn complete(&mut self) -> Result<(), (&'static str, String)> {
                $crate::config::SqlSettings::complete(self)
            }

            fn conflicts(&self) -> Vec<$crate::config::Conflict> {
                self.selection().conflicts(self)
            }

            fn location(self) -> $crate::config::Location {
                self.selection().location(Self::TYPE, &self)
            }
        }
    };
}

pub(crate) use sql_side;

/// Whether a fault is there, the key to point at, and what to say.
pub type Check = (bool, &'static str, &'static str);

/// The faults that these checks found.
pub(super) fn conflicts_among(checks: impl Iterator<Item = Check>) -> Vec<Conflict> {
    checks.filter(|(is_there, ..)| *is_there).map(|(_, key, message)| (key, message)).collect()
}

/// Whether several settings are given, of those that exclude one another.
pub fn more_than_one<const N: usize>(are_given: [bool; N]) -> bool {
    are_given.into_iter().filter(|is_given| *is_given).count() > 1
}

/// The checks of a side's `where` and `computed`, which files and SQL sides share.
pub(super) fn shaping_checks(filter: Option<&str>, computed: &Computed) -> [Check; 2] {
    let is_blank = |text: &str| text.trim().is_empty();
    let has_blank = computed.iter().any(|(name, sql)| is_blank(name) || is_blank(sql));
    [
        (filter.is_some_and(is_blank), "where", "The filter is empty. Remove `where` to compare every row."),
        (has_blank, "computed", "Each `computed` column needs a name and an expression."),
    ]
}

/// What a SQL side's own settings mean.
pub trait SqlSettings {
    fn server(&self) -> Arc<dyn Server>;
    fn checks(&self) -> Vec<Check>;

    /// Fills in what the side leaves to a vendor's own file. The error is the key to point at, and what to say.
    fn complete(&mut self) -> Result<(), (&'static str, String)> {
        Ok(())
    }

    /// The column by whose ranges the rows are read, and how many ranges there are.
    fn partitioning(&self) -> Option<(String, u32)> {
        None
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum RestrictedRows {
    #[default]
    Error,
    Allow,
}

/// The settings that say which rows of a SQL side to compare.
pub struct Selection<'a> {
    pub table: Option<&'a TableName>,
    pub query: Option<&'a str>,
    pub filter: Option<&'a str>,
    pub computed: &'a Computed,
    pub restricted_rows: RestrictedRows,
    pub unmasked_columns: &'a [String],
    pub pushdown: Option<bool>,
}

impl Selection<'_> {
    pub fn conflicts(&self, own: &impl SqlSettings) -> Vec<Conflict> {
        let shared = [
            (self.table.is_some() == self.query.is_some(), "table", "Give exactly one of `table` and `query`."),
            (self.query.is_some_and(|sql| sql.trim().is_empty()), "query", "The query is empty."),
        ];
        conflicts_among(shared.into_iter().chain(shaping_checks(self.filter, self.computed)).chain(own.checks()))
    }

    pub fn location(&self, type_name: &'static str, own: &impl SqlSettings) -> Location {
        let server = own.server();
        let rows = match self.table {
            Some(name) => Rows::Table(server.qualified(&name.0)),
            None => Rows::Query(QUERY_END.replace(self.query.unwrap_or_default().trim(), "").into()),
        };
        Location::Sql(SqlSide {
            type_name,
            server,
            relation: Relation { rows, filter: self.filter.map(|filter| filter.trim().into()) },
            computed: self.computed.clone(),
            table_as_written: self.table.map(|name| name.0.clone()),
            pushdown: self.pushdown,
            allows_hidden_rows: self.restricted_rows == RestrictedRows::Allow,
            unmasked_columns: self.unmasked_columns.to_vec(),
            partitioning: own.partitioning(),
        })
    }
}

sql_side! {
    type "database";
    /// A table or query in a database that a URI names.
    pub struct DatabaseSide {
        /// postgresql://user@host:5432/database, the same with redshift, mysql, mssql or clickhouse,
        /// trino://user@host:8080/catalog/schema, or sqlite:///path/to/file.db.
        pub uri: DatabaseUri,
        /// The password, with no need to escape it. It wins over one in the URI.
        pub password: Option<Secret>,
        /// A JWT for Trino, or an Entra ID token for SQL Server, in place of a password.
        pub access_token: Option<Secret>,
        /// A file with such a token. It is read again during a run, so that the token can be renewed.
        pub access_token_path: Option<PathBuf>,
        /// An integer or decimal column by whose ranges the rows are read. Needs `partitions`.
        pub partition_on: Option<String>,
        /// How many ranges of `partition_on` to read.
        #[schemars(range(min = 2, max = 1024))]
        pub partitions: Option<u32>,
    }
}

inventory::submit!(SideKind::of::<DatabaseSide>());

impl SqlSettings for DatabaseSide {
    fn server(&self) -> Arc<dyn Server> {
        let uri = self.uri.0.expose();
        let token = Token::of(&self.access_token, &self.access_token_path);
        let login = UriLogin { password: self.password.clone(), token };
        let server = UriScheme::of(uri).and_then(|scheme| (scheme.read)(uri, login));
        server.expect("a URI is checked as it is read")
    }

    fn checks(&self) -> Vec<Check> {
        let is_alone = self.partition_on.is_some() != self.partitions.is_some();
        let is_off_range = self.partitions.is_some_and(|count| !(2..=1024).contains(&count));
        let uri = self.uri.0.expose();
        let takes_token = UriScheme::of(uri).is_ok_and(|scheme| scheme.takes_token);
        let has_password = self.password.is_some() || url::Url::parse(uri).is_ok_and(|url| url.password().is_some());
        let has_token = self.access_token.is_some();
        let has_file = self.access_token_path.is_some();
        let token = if has_token { "access_token" } else { "access_token_path" };
        vec![
            ((has_token || has_file) && !takes_token, token, "Only a trino or mssql URI takes a token."),
            (
                more_than_one([has_password, has_token, has_file]),
                token,
                "Give only one of a password, `access_token` and `access_token_path`.",
            ),
            (is_alone, "partitions", "Give `partition_on` and `partitions` together."),
            (is_off_range, "partitions", "Expected from 2 to 1024 partitions."),
        ]
    }

    fn partitioning(&self) -> Option<(String, u32)> {
        self.partition_on.clone().zip(self.partitions)
    }
}
