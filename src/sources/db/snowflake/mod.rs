//! Snowflake.
//!
//! This file takes a side's settings, and gives the `Server` that they name: read it first. `connections` fills in what
//! the side leaves to Snowflake's own files, `driver` opens a session, and `dbt` makes the settings from a dbt target.

mod connections;
mod dbt;
#[cfg(feature = "snowflake")]
mod driver;

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use url::Url;

use super::backend::register;
use crate::config::{Check, Endpoint, Secret, Server, SideKind, SqlSettings, Token, UriForm, sql_side, stated};

register! {
    server: SnowflakeSide,
    named_by: SideKind::of::<SnowflakeSide>(),
    dialects: ["snowflake"],
    keeps_values: true,
    feature: "snowflake",
    connect: |side, _, watch| driver::connect(side, watch),
}

inventory::submit!(UriForm {
    scheme: "snowflake",
    host: "account",
    user: Some("user"),
    password: Some("password"),
    path: &["database", "schema_name"]
});

sql_side! {
    type "snowflake";
    /// A table or query in Snowflake.
    pub struct SnowflakeSide {
        /// A connection in Snowflake's connections.toml, which gives what the side leaves out. Without one, `account`,
        /// `warehouse`, `database` and `schema_name` are required, and so is `user` unless a token logs in. With one,
        /// `account` and `endpoint` are refused.
        connection_name: Option<String>,
        /// The account identifier, such as myorg-myaccount or xy12345.us-east-2.aws.
        #[serde(default)]
        account: String,
        /// The login name. A token needs none.
        #[serde(default)]
        user: String,
        /// The virtual warehouse that runs the statements.
        #[serde(default)]
        warehouse: String,
        /// The database of a table whose name has none.
        #[serde(default)]
        database: String,
        /// The schema of a table whose name has none.
        #[serde(default)]
        schema_name: String,
        /// The role to use, where it is not the user's default.
        role: Option<String>,
        /// The way to log in. Only `externalbrowser` and `programmatic_access_token` have to be named.
        authenticator: Option<Authenticator>,
        /// The password, or a programmatic access token.
        password: Option<Secret>,
        /// An OAuth access token.
        token: Option<Secret>,
        /// A file with an OAuth access token. It is read at each login.
        token_file_path: Option<PathBuf>,
        /// The user's RSA key, as a PKCS#8 PEM file.
        private_key_path: Option<PathBuf>,
        /// The user's RSA key itself, as PEM or as DER in Base64.
        private_key: Option<Secret>,
        /// The passphrase of an encrypted key.
        private_key_passphrase: Option<Secret>,
        /// An OAuth client, which needs `oauth_client_secret` and `oauth_token_request_url`.
        oauth_client_id: Option<String>,
        /// The secret of the OAuth client.
        oauth_client_secret: Option<Secret>,
        /// The identity provider's token service.
        oauth_token_request_url: Option<Endpoint>,
        /// The scope to ask for. By default, session:role:ROLE if there is a `role`.
        oauth_scope: Option<String>,
        /// The service's URL, for a private link or an emulator.
        endpoint: Option<Endpoint>,
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "SnowflakeAuthenticator")]
enum Authenticator {
    Snowflake,
    SnowflakeJwt,
    Oauth,
    OauthClientCredentials,
    ProgrammaticAccessToken,
    Externalbrowser,
}

impl SnowflakeSide {
    /// The way to log in of each credential that is given.
    fn logins(&self) -> Vec<Authenticator> {
        use Authenticator::*;
        let is_programmatic = self.authenticator == Some(ProgrammaticAccessToken);
        let or_programmatic = |usual| if is_programmatic { ProgrammaticAccessToken } else { usual };
        let given = [
            (self.password.is_some(), or_programmatic(Snowflake)),
            (self.token.is_some(), or_programmatic(Oauth)),
            (self.token_file_path.is_some(), or_programmatic(Oauth)),
            (self.private_key_path.is_some(), SnowflakeJwt),
            (self.private_key.is_some(), SnowflakeJwt),
            (self.oauth_client_id.is_some(), OauthClientCredentials),
            (self.authenticator == Some(Externalbrowser), Externalbrowser),
        ];
        given.into_iter().filter_map(|(is_given, login)| is_given.then_some(login)).collect()
    }

    fn token(&self) -> Option<Token> {
        Token::of(&self.token.clone().or(self.password.clone()), &self.token_file_path)
    }

    fn url(&self) -> Option<Url> {
        let account = self.account.trim_end_matches(".snowflakecomputing.com");
        let domain = if account.contains(".cn-") { "cn" } else { "com" };
        Endpoint::or_host(self.endpoint.as_ref(), &format!("{account}.snowflakecomputing.{domain}"))
    }
}

impl SqlSettings for SnowflakeSide {
    fn server(&self) -> Arc<dyn Server> {
        Arc::new(self.clone())
    }

    fn complete(&mut self) -> Result<(), (&'static str, String)> {
        let Some(name) = self.connection_name.clone() else { return Ok(()) };
        self.add_connection(&name).map_err(|why| ("connection_name", why))
    }

    fn checks(&self) -> Vec<Check> {
        let logins = self.logins();
        let needs_user =
            logins.iter().all(|login| [Authenticator::Snowflake, Authenticator::SnowflakeJwt].contains(login));
        let client = [
            self.oauth_client_id.is_some(),
            self.oauth_client_secret.is_some(),
            self.oauth_token_request_url.is_some(),
        ];
        vec![
            (self.account.is_empty(), "account", "The key 'account' is required."),
            (self.user.is_empty() && needs_user, "user", "The key 'user' is required."),
            (self.warehouse.is_empty(), "warehouse", "The key 'warehouse' is required."),
            (self.database.is_empty(), "database", "The key 'database' is required."),
            (self.schema_name.is_empty(), "schema_name", "The key 'schema_name' is required."),
            (
                !self.account.is_empty() && self.url().is_none(),
                "account",
                "Expected an account identifier, such as myorg-myaccount.",
            ),
            (
                logins.len() > 1,
                "password",
                "Give only one of `password`, `token`, `token_file_path`, `private_key_path`, `private_key`, \
                 `oauth_client_id` and `authenticator: externalbrowser`.",
            ),
            (
                self.authenticator.is_some_and(|named| !logins.contains(&named)),
                "authenticator",
                "The side does not give the credential for this way to log in.",
            ),
            (
                (client.contains(&true) || self.oauth_scope.is_some()) && client.contains(&false),
                "oauth_client_id",
                "Give `oauth_client_id`, `oauth_client_secret` and `oauth_token_request_url` together.",
            ),
            (
                self.private_key_passphrase.is_some() && !logins.contains(&Authenticator::SnowflakeJwt),
                "private_key_passphrase",
                "A passphrase needs `private_key_path` or `private_key`.",
            ),
        ]
    }
}

impl Server for SnowflakeSide {
    fn secrets(&self) -> Vec<String> {
        Secret::texts([
            &self.password,
            &self.token,
            &self.private_key,
            &self.private_key_passphrase,
            &self.oauth_client_secret,
        ])
    }

    fn stated(&self) -> serde_json::Value {
        stated(self)
    }

    fn token_file(&self) -> Option<PathBuf> {
        self.token_file_path.clone()
    }

    fn file(&self) -> Option<&Path> {
        None
    }

    fn is_at(&self, other: &dyn Server) -> bool {
        other.downcast::<Self>().is_some_and(|other| self.url() == other.url())
    }

    fn has_login_of(&self, other: &dyn Server) -> bool {
        let login = |side: &Self| {
            let role = side.role.as_deref().unwrap_or_default();
            // A token says whose it is, and may be limited to one role.
            let token = side.token().filter(|_| side.logins() != [Authenticator::Snowflake]);
            let client = [&side.oauth_client_id, &side.oauth_scope].map(Option::clone);
            (side.url(), [&side.account, &side.user, role].map(str::to_uppercase), token, client)
        };
        other.downcast().is_some_and(|other| login(self) == login(other))
    }

    fn lends_sessions_to(&self, other: &dyn Server) -> bool {
        let Some(other) = other.downcast::<Self>() else { return false };
        self.warehouse == other.warehouse && self.private_key_path == other.private_key_path
    }

    /// The database and schema as Snowflake stores them: in capitals, unless they need or have quotes.
    fn namespace(&self) -> [Option<String>; 2] {
        let is_plain = |name: &str| name.chars().all(|c| c.is_ascii_alphanumeric() || "_$".contains(c));
        [&self.database, &self.schema_name].map(|name| {
            match name.strip_prefix('"').and_then(|name| name.strip_suffix('"')) {
                Some(quoted) => Some(quoted.replace("\"\"", "\"")),
                None => Some(if is_plain(name) { name.to_uppercase() } else { name.clone() }),
            }
        })
    }
}

impl fmt::Display for SnowflakeSide {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the Snowflake account '{}'", self.account)
    }
}
