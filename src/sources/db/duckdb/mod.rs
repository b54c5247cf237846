//! DuckDB files, and databases at MotherDuck.
//!
//! This file takes a side's settings, and gives the `Server` that they name: read it first. `driver.rs` opens a session
//! on that server, and `dbt.rs` makes the settings from a dbt target.

mod dbt;
#[cfg(feature = "duckdb")]
mod driver;

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::backend::register;
use super::identity::is_same_path;
use crate::config::{Check, Secret, Server, SideKind, SqlSettings, sql_side, stated};

register! {
    server: DuckdbSide,
    named_by: SideKind::of::<DuckdbSide>(),
    dialects: ["duckdb"],
    keeps_values: false,
    feature: "duckdb" or "duckdb-bundled",
    connect: |side, writes, watch| match side.motherduck() {
        Some(name) => driver::connect_motherduck(name, side.token(), watch),
        None => driver::connect(&side.database, writes, watch),
    },
}

sql_side! {
    type "duckdb";
    /// A table or query in a DuckDB file or at MotherDuck.
    pub struct DuckdbSide {
        /// The DuckDB file, which is opened read-only, or md:NAME for a database at MotherDuck.
        database: PathBuf,
        /// The access token for MotherDuck. By default, the variable MOTHERDUCK_TOKEN.
        motherduck_token: Option<Secret>,
    }
}

impl DuckdbSide {
    /// The database's name at MotherDuck, with any options after it.
    fn motherduck(&self) -> Option<&str> {
        let (prefix, name) = self.database.to_str()?.split_once(':')?;
        ["md", "motherduck"].contains(&prefix.to_lowercase().as_str()).then_some(name)
    }

    /// Whether an option after the name chooses the server or turns TLS off, such as `motherduck_host`.
    fn reroutes(&self) -> bool {
        let options = self.motherduck().and_then(|name| name.split_once('?')).map_or("", |(_, options)| options);
        let is_of_route = |name: &str| ["host", "port", "tls"].iter().any(|word| name.to_lowercase().ends_with(word));
        url::form_urlencoded::parse(options.as_bytes()).any(|(name, _)| is_of_route(name.trim()))
    }

    fn token(&self) -> Option<Secret> {
        let variables =
            ["MOTHERDUCK_TOKEN", "motherduck_token"].into_iter().filter_map(|name| std::env::var(name).ok());
        let tokens = self.motherduck_token.clone().into_iter().chain(variables.map(|token| Secret(token.into())));
        tokens.into_iter().find(|token| !token.expose().is_empty())
    }
}

impl SqlSettings for DuckdbSide {
    fn server(&self) -> Arc<dyn Server> {
        Arc::new(self.clone())
    }

    fn checks(&self) -> Vec<Check> {
        let name = self.motherduck();
        vec![
            (
                name.is_some_and(|name| name.to_lowercase().contains("token=")),
                "database",
                "Give the token as `motherduck_token`, and not in the database's name.",
            ),
            (
                self.reroutes() && self.motherduck_token.as_ref().is_none_or(|token| token.expose().is_empty()),
                "database",
                "MOTHERDUCK_TOKEN is not sent to a server that an option chooses. Give the side its own `motherduck_token`.",
            ),
            (
                name.is_none() && self.motherduck_token.is_some(),
                "motherduck_token",
                "A token is only for a MotherDuck database, such as md:sales.",
            ),
        ]
    }
}

impl Server for DuckdbSide {
    fn secrets(&self) -> Vec<String> {
        Secret::texts([&self.motherduck().and_then(|_| self.token())])
    }

    fn stated(&self) -> serde_json::Value {
        stated(self)
    }

    fn file(&self) -> Option<&Path> {
        self.motherduck().is_none().then_some(&self.database)
    }

    fn is_hosted(&self) -> bool {
        self.motherduck().is_some()
    }

    fn is_at(&self, other: &dyn Server) -> bool {
        let Some(other) = other.downcast::<Self>() else { return false };
        match (self.motherduck(), other.motherduck()) {
            (None, None) => is_same_path(&self.database, &other.database),
            (name, other_name) => name == other_name,
        }
    }

    fn has_login_of(&self, other: &dyn Server) -> bool {
        self.is_at(other)
    }

    fn namespace(&self) -> [Option<String>; 2] {
        [None, None]
    }
}

impl fmt::Display for DuckdbSide {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.motherduck() {
            Some(name) => write!(f, "the MotherDuck database '{}'", name.split('?').next().unwrap_or(name)),
            None => write!(f, "the DuckDB file '{}'", self.database.display()),
        }
    }
}
