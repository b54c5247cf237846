//! A side as it is typed for `init`, and its settings.

use std::path::Path;

use percent_encoding::percent_decode_str;
use serde_json::{Map, Value, json};

use crate::base::error::{Error, Result};
use crate::base::pair::Side;
use crate::base::prose::without_passwords;
use crate::config::{self, UriForm, UriScheme};
use crate::sources::files;

/// A URI with one of these is a file's, and its faults are told as a file's are.
const FILE_SCHEMES: [&str; 11] = ["file", "http", "https", "s3", "s3a", "gs", "abfs", "abfss", "az", "azure", "adl"];

/// A file, a folder that holds a table, a database file or a URI.
pub struct GivenSide<'a> {
    pub location: &'a str,
    pub table: Option<&'a str>,
}

/// The settings of one side, in two forms.
pub struct SideSettings {
    /// The settings with any password, as they were typed.
    pub to_connect: Value,
    /// The settings to write down, in which a variable stands for any password.
    pub to_write: Value,
}

/// Works out what kind of side was typed. It has no `table` unless it `needs_table`.
pub fn side_of(place: &GivenSide<'_>, side: Side, needs_table: bool) -> Result<SideSettings> {
    let location = place.location;
    let path = Path::new(place.location);
    let is_database = UriScheme::of(location).is_ok();
    let variable = |what: &str| format!("${{{}_{}}}", side.name().to_uppercase(), what.to_uppercase());
    let unnamed = || {
        Error::Config(format!(
            "The {side} is a database. Name its table with --table, or a whole schema with `init --schema`."
        ))
    };
    if let Some(form) = inventory::iter::<UriForm>().find(|form| location.starts_with(&format!("{}://", form.scheme))) {
        let mut config = warehouse(form, location).ok_or_else(|| malformed(form, side))?;
        if needs_table {
            config.insert("table".into(), place.table.ok_or_else(unnamed)?.into());
        }
        let is_secret =
            |name: &str| ["password", "token", "secret", "passphrase"].iter().any(|word| name.contains(word));
        let hide = |(name, value): (&String, &Value)| {
            (name.clone(), if is_secret(name) { variable(name).into() } else { value.clone() })
        };
        let written = Value::Object(config.iter().map(hide).collect());
        return Ok(SideSettings { to_connect: config.into(), to_write: written });
    }
    if !is_database && let Some(scheme) = unknown_scheme(location) {
        let expected = UriScheme::of(location).err().unwrap_or_default();
        return Err(Error::Config(format!("The {side} starts with {scheme}://, which cannot be read. {expected}")));
    }
    if !location.contains("://") && !path.exists() && without_passwords(location) != location {
        return Err(Error::Config(format!("The {side} is neither a file nor a URI. {}", UriScheme::MALFORMED)));
    }
    let is_motherduck = location.starts_with("md:") || location.starts_with("motherduck:");
    let mut config = match path.extension().and_then(|suffix| suffix.to_str()) {
        _ if is_database => json!({"type": "database", "uri": location}),
        _ if is_motherduck => json!({"type": "duckdb", "database": location}),
        Some("duckdb" | "ddb") => json!({"type": "duckdb", "database": location}),
        Some("sqlite" | "sqlite3" | "db") => json!({"type": "database", "uri": format!("sqlite://{location}")}),
        _ if location.ends_with(".metadata.json") => json!({"type": "iceberg", "table_uri": location}),
        _ if let Some(kind) = files::table_kind(path) => json!({"type": kind, "table_uri": location}),
        _ => json!({"path": location}),
    };
    match (matches!(config["type"].as_str(), Some("database" | "duckdb")), needs_table) {
        (true, true) => config["table"] = place.table.ok_or_else(unnamed)?.into(),
        (false, false) => {
            return Err(Error::Config(format!("--schema needs two databases or folders, and the {side} is a file.")));
        }
        _ => {}
    }
    let mut written = config.clone();
    let is_open = |url: &url::Url| !url.query_pairs().any(|(name, _)| name.to_lowercase().contains("password"));
    match url::Url::parse(location).ok().filter(is_open) {
        _ if !is_database && config::without_credentials(location) != location => {
            written["path"] = variable("URI").into()
        }
        _ if !is_database || location.starts_with("sqlite:") => {}
        Some(url) if url.password().is_none() => {}
        Some(mut url) => {
            let uri = url.set_password(None).map_or_else(|()| variable("URI"), |()| url.into());
            written["uri"] = uri.into();
            written["password"] = variable("PASSWORD").into();
        }
        None => written["uri"] = variable("URI").into(),
    }
    Ok(SideSettings { to_connect: config, to_write: written })
}

/// The scheme of a URI that leads to no file either.
fn unknown_scheme(location: &str) -> Option<&str> {
    let (scheme, _) = location.split_once("://")?;
    let is_scheme = scheme.chars().all(|c| c.is_ascii_alphanumeric() || "+-._:".contains(c));
    (is_scheme && !FILE_SCHEMES.contains(&scheme.to_ascii_lowercase().as_str())).then_some(scheme)
}

/// The settings that a warehouse's URI spells. `None` if it does not have this form.
fn warehouse(form: &UriForm, uri: &str) -> Option<Map<String, Value>> {
    let url = url::Url::parse(uri).ok().filter(|url| url.port().is_none())?;
    let parts = Vec::from_iter(url.path().split('/').filter(|part| !part.is_empty()));
    let login = [form.user.zip(Some(url.username())), form.password.zip(url.password())];
    let named = [("type", form.scheme), (form.host, url.host_str()?)].into_iter().chain(login.into_iter().flatten());
    let named = named.chain(form.path.iter().copied().zip(parts.iter().copied())).filter(|(_, text)| !text.is_empty());
    let decoded = named.map(|(name, text)| (name.to_owned(), json!(percent_decode_str(text).decode_utf8_lossy())));
    let option = |(name, text): (std::borrow::Cow<'_, str>, std::borrow::Cow<'_, str>)| {
        let value =
            text.parse::<u64>().ok().filter(|_| name.contains("bytes")).map_or_else(|| json!(text), Value::from);
        (if name == "schema" { "schema_name".into() } else { name.into_owned() }, value)
    };
    (parts.len() <= form.path.len()).then(|| decoded.chain(url.query_pairs().map(option)).collect())
}

fn malformed(form: &UriForm, side: Side) -> Error {
    let user = form.user.map(|user| format!("{user}@")).unwrap_or_default();
    let shape = format!("{user}{}/{}", form.host, form.path.join("/")).to_uppercase();
    Error::Config(format!("The {side} is not a URI such as {}://{shape}?SETTING=VALUE.", form.scheme))
}
