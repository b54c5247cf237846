//! What the configuration needs to know of a SQL backend. Each backend, in `sources::db`, implements and registers it.

use std::any::Any;
use std::fmt::{Debug, Display};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::scalars::Secret;
use crate::base::prose::listed;

/// A database or an account, with the login to it. `Display` names it in messages, and shows no credential.
pub trait Server: Any + Debug + Display + Send + Sync {
    /// Every spelling of everything that no output may show.
    fn secrets(&self) -> Vec<String>;

    /// Every setting that chooses the server, the user or the rows, for `config_hash`. It shows no credential.
    fn stated(&self) -> serde_json::Value;

    /// The environment variables from which the driver takes what the settings leave out. None holds a credential.
    fn choosing_variables(&self) -> &'static [&'static str] {
        &[]
    }

    /// The database's file, for an engine that has one.
    fn file(&self) -> Option<&Path>;

    /// Whether it is a service, though its engine more often runs on a file.
    fn is_hosted(&self) -> bool {
        false
    }

    /// The file of a token that is sent to a host which the side chooses. An agent may name one only within its roots.
    fn token_file(&self) -> Option<PathBuf> {
        None
    }

    /// Whether both are one database or account, whoever logs in.
    fn is_at(&self, other: &dyn Server) -> bool;

    /// Whether a connection to this one sees what a connection to the other would.
    fn has_login_of(&self, other: &dyn Server) -> bool;

    /// The first two parts of a table's name, where the side's settings give them.
    fn namespace(&self) -> [Option<String>; 2];

    /// How many parts a table's name has when it needs no namespace.
    fn whole_name_parts(&self) -> usize {
        3
    }

    /// Whether a user's expression may read tables, whose names the namespace would complete.
    fn may_name_tables(&self, sql: &str) -> bool {
        sql.to_lowercase().contains("select")
    }

    /// Whether an idle session may serve the other, where both have one login, one namespace and the same secrets.
    fn lends_sessions_to(&self, _other: &dyn Server) -> bool {
        false
    }

    /// This side's database, if the other side differs only in that and one connection can move between the two.
    fn database_beside(&self, _other: &dyn Server) -> Option<String> {
        None
    }

    /// This server with the other's limits too, such as on bytes billed. `None` for a backend that has no limits.
    fn within_limits_of(&self, _other: &dyn Server) -> Option<Arc<dyn Server>> {
        None
    }

    /// The options of its URI that have no effect, in words that show no value.
    fn ignored_options(&self) -> &[String] {
        &[]
    }
}

impl dyn Server {
    pub fn downcast<T: Server>(&self) -> Option<&T> {
        (self as &dyn Any).downcast_ref()
    }

    /// A table's name, with the parts that the namespace adds.
    pub(super) fn qualified(&self, table: &[String]) -> Vec<String> {
        let missing = self.namespace().into_iter().take(3_usize.saturating_sub(table.len()));
        let mut parts: Vec<String> = missing.rev().map_while(|part| part).collect();
        parts.reverse();
        [parts, table.to_vec()].concat()
    }
}

/// The settings beside a URI that log in.
#[derive(Default)]
pub struct UriLogin {
    pub password: Option<Secret>,
    pub token: Option<Token>,
}

/// A bearer token that another program has got.
#[derive(Debug, Clone, PartialEq)]
pub enum Token {
    Given(Secret),
    /// The file that holds the token. It is read at each use, since the program may renew it during a run.
    InFile(PathBuf),
}

impl Token {
    pub fn of(given: &Option<Secret>, file: &Option<PathBuf>) -> Option<Self> {
        given.clone().map(Self::Given).or(file.clone().map(Self::InFile))
    }
}

/// Makes a server from a URI and the login beside it. The error shows no credential.
type ReadUri = fn(&str, UriLogin) -> Result<Arc<dyn Server>, String>;

/// A backend that the `uri` of a `database` side can name.
pub struct UriScheme {
    pub names: &'static [&'static str],
    pub read: ReadUri,
    pub takes_token: bool,
}

inventory::collect!(UriScheme);

/// The starts of the URI schemes of engines that can be reached only through Trino.
const BRIDGED_SCHEMES: [&str; 4] = ["oracle", "db2", "ibm_db", "hive"];

impl UriScheme {
    pub const MALFORMED: &str = "Expected a URI such as postgresql://user@host:5432/database. A password that holds \
                                 @, /, ? or # must be percent-encoded, or given as `password`.";

    /// The backend that a URI's scheme names. The error lists the schemes that there are.
    pub fn of(uri: &str) -> Result<&'static Self, String> {
        let name = uri.split_once("://").ok_or(Self::MALFORMED)?.0.to_ascii_lowercase();
        let schemes = || inventory::iter::<Self>();
        schemes().find(|scheme| scheme.names.contains(&name.as_str())).ok_or_else(|| {
            let mut names = Vec::from_iter(schemes().flat_map(|scheme| scheme.names));
            names.sort();
            let is_bridged = BRIDGED_SCHEMES.iter().any(|scheme| name.starts_with(scheme));
            let way_out =
                if is_bridged { " Reach this one through Trino's connector for it, with a trino:// URI." } else { "" };
            format!("Expected one of the schemes {}.{way_out}", listed(names))
        })
    }
}

/// How `init` reads a URI as the settings of a `type` of side. Its query gives any others, by their names.
pub struct UriForm {
    /// The URI's scheme, which is also the side's `type`.
    pub scheme: &'static str,
    /// The setting that takes the URI's host. The fields below likewise name the settings for its other parts.
    pub host: &'static str,
    pub user: Option<&'static str>,
    pub password: Option<&'static str>,
    pub path: &'static [&'static str],
}

inventory::collect!(UriForm);
