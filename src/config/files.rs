//! Sides that are files, or tables made of files.

use std::fmt;
use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::location::{Computed, Location};
use super::scalars::{Character, Endpoint, Secret, TableName, TextEncoding, Texts};
use super::sides::{Conflict, SideKind, WrittenSide};
use super::sql_sides::{Check, conflicts_among, more_than_one, shaping_checks};

pub type StorageOptions = IndexMap<String, Secret>;

/// CSV, Parquet, JSON, Arrow, Avro, ORC or Excel files. This is the default type.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct FileSide {
    /// A file, a folder or a glob, relative to the working directory, or an s3://, gs://, abfss:// or https:// address.
    pub path: PathBuf,
    /// The file's format. By default its suffix decides, and an unknown suffix means CSV.
    pub format: Option<FileFormat>,
    /// How to read the file, where detection is not enough.
    #[serde(default)]
    pub options: FileOptions,
    /// A filter on the rows, in SQL.
    pub r#where: Option<String>,
    /// Further columns, each by its name and a SQL expression.
    #[serde(default)]
    pub computed: Computed,
}

impl FileSide {
    pub fn at(path: PathBuf) -> Self {
        Self { path, format: None, options: FileOptions::default(), r#where: None, computed: Computed::new() }
    }

    fn checks(&self) -> [Check; 3] {
        let options = &self.options;
        let has_detail = options.escapes_in.is_some() || options.line_ending.is_some();
        let is_separator = |escape| options.separator.as_ref().is_some_and(|separator| separator.0 == escape);
        let lacks_quotes = options.escapes_in == Some(EscapesIn::QuotedFields) && options.quote().is_none();
        [
            (
                has_detail && options.escape_char.is_none(),
                "options",
                "`escapes_in` and `line_ending` need `escape_char`.",
            ),
            (options.escape().is_some_and(is_separator), "options", "`escape_char` and `separator` must differ."),
            (lacks_quotes, "options", "`escapes_in: quoted_fields` needs a `quote_char`."),
        ]
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum FileFormat {
    Csv,
    Parquet,
    Json,
    Ndjson,
    Arrow,
    Avro,
    Orc,
    Excel,
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct FileOptions {
    /// The character between fields. By default a comma, semicolon, tab or pipe, found from the header.
    pub separator: Option<Character>,
    /// The character around a quoted field, `"` by default. Null turns quoting off.
    #[serde(default, deserialize_with = "present")]
    pub quote_char: Option<Option<Character>>,
    /// The character that starts an escape such as \N or \", which is a backslash in the exports of MySQL, Postgres and Spark.
    pub escape_char: Option<Character>,
    /// Which fields have escapes, where the files do not show that.
    pub escapes_in: Option<EscapesIn>,
    /// What ends a row of a file that has escapes and no quotes, where the file does not show that.
    pub line_ending: Option<LineEnding>,
    /// False when the file has no header. Its columns are then column_1, column_2 and so on.
    pub has_header: Option<bool>,
    /// Lines to skip before looking for the header.
    pub skip_rows: Option<u32>,
    /// How many of the last rows to drop, such as totals, in a CSV or Excel file. Blank rows do not count.
    #[serde(default)]
    pub skip_footer: u32,
    /// Text to read as NULL, in every column, before types are inferred.
    pub null_values: Option<Texts>,
    /// The text encoding, when it is neither UTF-8 nor UTF-16 with a byte order mark.
    pub encoding: Option<TextEncoding>,
    /// True when a CSV file's numbers are written as 1,5.
    pub decimal_comma: Option<bool>,
    /// False reads every column as text.
    pub infer_schema: Option<bool>,
    /// False keeps ISO dates and timestamps as text.
    pub try_parse_dates: Option<bool>,
    /// The sheet of a workbook. It is needed where more than one has rows under the keys.
    pub sheet_name: Option<String>,
    /// True compares a workbook's formulas by their saved results, even where those may never have been calculated.
    #[serde(default)]
    pub trust_formula_results: bool,
    /// False keeps the name=value folders that a glob or a folder holds from becoming columns.
    pub hive_partitioning: Option<bool>,
    /// Settings for the object store, such as region, endpoint or access_key_id.
    #[serde(default)]
    pub storage_options: StorageOptions,
    /// Has no effect: types always follow from the whole file.
    #[serde(rename = "infer_schema_length")]
    pub _infer_schema_length: Option<u64>,
}

/// The fields in which `escape_char` starts an escape.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum EscapesIn {
    /// As MySQL and Postgres's text format write. \N is NULL, and an empty field is the empty text.
    AllFields,
    /// As Spark writes. An empty field is NULL.
    QuotedFields,
}

/// What ends a row.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum LineEnding {
    /// A line feed. A carriage return before it is part of the last value.
    Lf,
    /// A carriage return and a line feed.
    Crlf,
}

impl FileOptions {
    /// The character around a quoted field, unless quoting is off.
    pub fn quote(&self) -> Option<u8> {
        self.quote_char.as_ref().map_or(Some(b'"'), |quote| quote.as_ref().map(|quote| quote.0))
    }

    /// The character that starts an escape. A quote that escapes itself is ordinary CSV, which has none.
    pub fn escape(&self) -> Option<u8> {
        self.escape_char.as_ref().map(|escape| escape.0).filter(|escape| Some(*escape) != self.quote())
    }

    pub fn reads_partitions(&self) -> bool {
        self.hive_partitioning != Some(false)
    }
}

/// Tells a key that is set to null from one that is absent.
fn present<'de, T: Deserialize<'de>, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Option<T>, D::Error> {
    T::deserialize(deserializer).map(Some)
}

/// A Delta Lake table.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct DeltaSide {
    /// The folder that holds _delta_log, here or on an object store.
    pub table_uri: PathBuf,
    /// The version to read. By default, the latest.
    pub version: Option<u64>,
    /// Settings for the object store, such as region, endpoint or access_key_id.
    pub storage_options: Option<StorageOptions>,
    /// A filter on the rows, in SQL.
    pub r#where: Option<String>,
    /// Further columns, each by its name and a SQL expression.
    #[serde(default)]
    pub computed: Computed,
}

/// An Iceberg table.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct IcebergSide {
    /// The table's metadata file, or its folder, here or on an object store. Give this, or `catalog` and `table`.
    pub table_uri: Option<PathBuf>,
    /// The REST catalog that knows the table.
    pub catalog: Option<Box<IcebergCatalog>>,
    /// The table's name in that catalog, as namespace.table.
    pub table: Option<TableName>,
    /// The snapshot to read. By default, the current one.
    pub snapshot_id: Option<u64>,
    /// Settings for the object store, such as region, endpoint or access_key_id.
    pub storage_options: Option<StorageOptions>,
    /// A filter on the rows, in SQL.
    pub r#where: Option<String>,
    /// Further columns, each by its name and a SQL expression.
    #[serde(default)]
    pub computed: Computed,
}

/// An Iceberg REST catalog. It takes no login, or one of a token, an OAuth client and SigV4.
#[derive(Debug, Clone, Deserialize, Serialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct IcebergCatalog {
    /// Its URL, without /v1.
    pub uri: Endpoint,
    /// The warehouse to use, where the catalog has several.
    pub warehouse: Option<String>,
    /// What follows /v1 in its paths, where it does not say so itself.
    pub prefix: Option<String>,
    /// A bearer token.
    pub token: Option<Secret>,
    /// An OAuth client, which needs `client_secret`.
    pub client_id: Option<String>,
    /// The secret of the OAuth client.
    pub client_secret: Option<Secret>,
    /// The token service. By default, the catalog's own.
    pub oauth2_server_uri: Option<Endpoint>,
    /// The scope to ask for. Default catalog.
    pub scope: Option<String>,
    /// Signs each request with SigV4 for this service, such as glue or s3tables, by the AWS login of `storage_options`.
    pub signing_name: Option<String>,
    /// The region to sign for. By default, that of `storage_options`.
    pub signing_region: Option<String>,
}

impl IcebergSide {
    fn checks(&self) -> Vec<Check> {
        let mut checks = vec![
            (
                self.table_uri.is_none() && self.catalog.is_none(),
                "table_uri",
                "The key 'table_uri' is required, or else 'catalog'.",
            ),
            (
                self.table_uri.is_some() && self.catalog.is_some(),
                "catalog",
                "Give only one of `table_uri` and `catalog`.",
            ),
            (self.table.is_some() != self.catalog.is_some(), "table", "Give `catalog` and `table` together."),
            (self.table.as_ref().is_some_and(|name| name.0.len() < 2), "table", "Expected namespace.table."),
        ];
        checks.extend(self.catalog.iter().flat_map(|catalog| catalog.checks()));
        checks
    }
}

impl IcebergCatalog {
    fn checks(&self) -> [Check; 4] {
        let has_client = self.client_id.is_some();
        let logins = [self.token.is_some(), has_client, self.signing_name.is_some()];
        let has_client_detail = self.oauth2_server_uri.is_some() || self.scope.is_some();
        let has_region_alone = self.signing_region.is_some() && self.signing_name.is_none();
        [
            (more_than_one(logins), "catalog", "Give only one of `token`, `client_id` and `signing_name`."),
            (has_client != self.client_secret.is_some(), "catalog", "Give `client_id` and `client_secret` together."),
            (has_client_detail && !has_client, "catalog", "`oauth2_server_uri` and `scope` need `client_id`."),
            (has_region_alone, "catalog", "`signing_region` needs `signing_name`."),
        ]
    }
}

/// Any side that is read from files.
#[derive(Debug, Clone)]
pub enum Files {
    Plain(Box<FileSide>),
    Delta(DeltaSide),
    Iceberg(IcebergSide),
}

/// Registers a `type` of side that is read from files, with any checks of its own.
macro_rules! file_side {
    ($type_name:literal, $settings:ty, $variant:path $(, $checks:path)?) => {
        impl WrittenSide for $settings {
            const TYPE: &str = $type_name;

            fn conflicts(&self) -> Vec<Conflict> {
                let checks = shaping_checks(self.r#where.as_deref(), &self.computed).into_iter()$(.chain($checks(self)))?;
                conflicts_among(checks)
            }

            fn location(self) -> Location {
                Location::Files($variant(self.into()))
            }
        }

        inventory::submit!(SideKind::of::<$settings>());
    };
}

file_side!("file", FileSide, Files::Plain, FileSide::checks);
file_side!("delta", DeltaSide, Files::Delta);
file_side!("iceberg", IcebergSide, Files::Iceberg, IcebergSide::checks);

impl Files {
    pub(super) fn type_name(&self) -> &'static str {
        match self {
            Self::Plain(_) => FileSide::TYPE,
            Self::Delta(_) => DeltaSide::TYPE,
            Self::Iceberg(_) => IcebergSide::TYPE,
        }
    }

    /// Where the files are, or `None` where only a catalog knows that.
    pub fn path(&self) -> Option<&Path> {
        match self {
            Self::Plain(side) => Some(&side.path),
            Self::Delta(side) => Some(&side.table_uri),
            Self::Iceberg(side) => side.table_uri.as_deref(),
        }
    }

    /// The side's `where` and its `computed` columns.
    pub fn shaping(&self) -> (Option<&str>, &Computed) {
        match self {
            Self::Plain(side) => (side.r#where.as_deref(), &side.computed),
            Self::Delta(side) => (side.r#where.as_deref(), &side.computed),
            Self::Iceberg(side) => (side.r#where.as_deref(), &side.computed),
        }
    }

    pub fn storage_options(&self) -> StorageOptions {
        match self {
            Self::Plain(side) => side.options.storage_options.clone(),
            Self::Delta(DeltaSide { storage_options, .. }) | Self::Iceberg(IcebergSide { storage_options, .. }) => {
                storage_options.clone().unwrap_or_default()
            }
        }
    }

    /// The path, or the name in a catalog, fit to be shown.
    pub fn name(&self) -> String {
        match self {
            Self::Iceberg(IcebergSide { table: Some(name), .. }) => name.0.join("."),
            _ => without_credentials(&self.path().unwrap_or(Path::new("")).to_string_lossy()),
        }
    }
}

impl fmt::Display for Files {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = self.name();
        match self {
            Self::Plain(_) => write!(f, "the file '{name}'"),
            Self::Delta(side) => {
                write!(f, "the Delta table '{name}'")?;
                side.version.iter().try_for_each(|version| write!(f, " at version {version}"))
            }
            Self::Iceberg(side) => {
                write!(f, "the Iceberg table '{name}'")?;
                side.catalog.iter().try_for_each(|catalog| write!(f, " in {}", catalog.uri.0))?;
                side.snapshot_id.iter().try_for_each(|snapshot| write!(f, " at snapshot {snapshot}"))
            }
        }
    }
}

/// A path as it is, and of a URL only the scheme, host and path. Azure's container stands where a user would.
pub fn without_credentials(location: &str) -> String {
    let Some((scheme, rest)) = location.split_once("://") else { return location.into() };
    // It is taken apart as text, since a password with a stray character makes a URL that does not parse.
    let authority = rest.split(['/', '?', '#']).next().unwrap_or_default();
    let is_cut_password = |end: &str| !end.contains('@') && end.parse::<u16>().is_err();
    let has_stray_character = authority.split_once(':').is_some_and(|(_, end)| is_cut_password(end));
    let rest = match rest.rsplit_once('@') {
        Some((_login, place)) if has_stray_character => place,
        _ => rest,
    };
    let rest = rest.split(['?', '#']).next().unwrap_or_default();
    let is_login = |text: &str| text.contains(':') || !text.contains('/') && !scheme.starts_with("abfs");
    match rest.rsplit_once('@') {
        Some((start, place)) if is_login(start) => format!("{scheme}://{place}"),
        _ => format!("{scheme}://{rest}"),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_url_keeps_only_its_scheme_host_and_path() {
        for (location, shown) in [
            ("https://token:x@files.example:8443/a.csv?sig=secret#part", "https://files.example:8443/a.csv"),
            ("odd://user:pass#word@host/db", "odd://host/db"),
            ("s3://key@bucket/a.csv", "s3://bucket/a.csv"),
            ("s3://key:with/slash@bucket/a.csv", "s3://bucket/a.csv"),
            ("s3://bucket/by/me@work/a.csv", "s3://bucket/by/me@work/a.csv"),
            ("abfss://container@account.example/a.csv?sig=secret", "abfss://container@account.example/a.csv"),
            ("data/what?.csv", "data/what?.csv"),
        ] {
            assert_eq!(super::without_credentials(location), shown);
        }
    }
}
