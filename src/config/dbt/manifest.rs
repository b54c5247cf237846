//! dbt's `manifest.json`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use indexmap::IndexMap;
use serde::de::{DeserializeOwned, Error as _};
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::base::error::{Error, Result};

/// The manifest versions that are read: those of dbt 1.6, of 1.7, and of 1.8 and later.
const VERSIONS: [&str; 3] = ["v10", "v11", "v12"];

/// The packages of the adapters that others are built on.
const PARENT_ADAPTERS: [&str; 3] = ["postgres", "spark", "fabric"];

#[derive(Deserialize)]
pub struct Manifest {
    pub metadata: ManifestMetadata,
    pub nodes: BTreeMap<String, Resource>,
    #[serde(default)]
    pub sources: BTreeMap<String, Resource>,
    #[serde(default)]
    pub functions: BTreeMap<String, Resource>,
    #[serde(default)]
    pub macros: BTreeMap<String, Macro>,
    #[serde(default)]
    pub semantic_models: BTreeMap<String, SemanticModel>,
}

/// What the semantic layer is told about the one model that this depends on.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct SemanticModel {
    pub depends_on: Dependencies,
    pub entities: Vec<Entity>,
}

#[derive(Deserialize)]
pub struct Entity {
    pub name: String,
    pub r#type: String,
    /// A column or any SQL. Without it, the entity's name is its column's.
    pub expr: Option<String>,
}

#[derive(Deserialize)]
pub struct ManifestMetadata {
    dbt_schema_version: String,
    pub adapter_type: Option<String>,
    pub project_name: Option<String>,
    pub invocation_id: Option<String>,
    generated_at: Option<String>,
}

/// A model, seed, snapshot, source, function or test.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Resource {
    pub resource_type: String,
    pub package_name: String,
    pub name: String,
    pub version: Value,
    pub original_file_path: String,
    /// The name of the file that dbt writes for it, below the folder of its kind.
    pub path: String,
    pub database: Option<String>,
    pub schema: String,
    pub alias: String,
    /// The database, the schema and the alias together, each with quotes if dbt gives it any.
    pub relation_name: Option<String>,
    pub raw_code: String,
    /// The code after Jinja. It is there only if the command that wrote the manifest compiled the node.
    pub compiled_code: Option<String>,
    /// When dbt last parsed it, in seconds since 1970.
    created_at: Option<f64>,
    /// Where a source's files are.
    pub external: Value,
    /// A function's arguments.
    pub arguments: Value,
    /// A function's type.
    pub returns: Value,
    pub checksum: Value,
    pub contract: Value,
    #[serde(deserialize_with = "with_every_setting")]
    pub config: Configured,
    /// The settings before Jinja, which are the same for every target.
    pub unrendered_config: BTreeMap<String, Value>,
    pub meta: Option<Meta>,
    pub depends_on: Dependencies,
    pub columns: IndexMap<String, DescribedColumn>,
    pub constraints: Vec<DeclaredConstraint>,
    pub test_metadata: Option<GenericTest>,
    pub attached_node: Option<String>,
}

/// A node's `config`, after Jinja.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Configured {
    pub materialized: String,
    pub unique_key: Value,
    /// The file of an `external` model.
    pub location: Value,
    pub meta: Option<Meta>,
    pub severity: String,
    pub r#where: Option<String>,
    /// Every setting of a node, after Jinja.
    #[serde(skip)]
    pub all: BTreeMap<String, Value>,
}

fn with_every_setting<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Configured, D::Error> {
    let json = Box::<RawValue>::deserialize(deserializer)?;
    let known: Configured = serde_json::from_str(json.get()).map_err(D::Error::custom)?;
    Ok(Configured { all: serde_json::from_str(json.get()).map_err(D::Error::custom)?, ..known })
}

impl Configured {
    /// The setting of this name, or null.
    pub fn setting(&self, name: &str) -> &Value {
        self.all.get(name).unwrap_or(&Value::Null)
    }

    /// The Jinja of the hooks, which dbt renders only when it runs them.
    pub fn hooks(&self) -> String {
        let hooks = ["pre-hook", "post-hook"].into_iter().filter_map(|name| self.setting(name).as_array()).flatten();
        Vec::from_iter(hooks.filter_map(|hook| hook["sql"].as_str())).join("\n")
    }
}

fn instant(seconds: Option<f64>) -> Option<SystemTime> {
    UNIX_EPOCH.checked_add(Duration::try_from_secs_f64(seconds?).ok()?)
}

impl Resource {
    /// When dbt last parsed it. It does so again after a change of its files, of a variable or of the target.
    pub fn parsed_at(&self) -> Option<SystemTime> {
        instant(self.created_at)
    }

    pub fn is_snapshot(&self) -> bool {
        self.resource_type == "snapshot"
    }

    pub fn is_ephemeral(&self) -> bool {
        self.config.materialized == "ephemeral"
    }

    /// Whether it is one of the hooks at the start or the end of a run.
    pub fn is_hook(&self) -> bool {
        self.resource_type == "operation"
    }

    /// Whether it is a seed over 1 MB, of which dbt takes no checksum.
    pub fn is_large_seed(&self) -> bool {
        self.resource_type == "seed" && self.checksum["name"] == "path"
    }
}

#[derive(Deserialize)]
pub struct Meta {
    veridelta: Option<Box<RawValue>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct DescribedColumn {
    pub meta: Option<Meta>,
    pub config: Configured,
    pub constraints: Vec<DeclaredConstraint>,
}

#[derive(Deserialize)]
pub struct DeclaredConstraint {
    pub r#type: String,
    #[serde(default)]
    pub columns: Vec<String>,
}

#[derive(Deserialize)]
pub struct GenericTest {
    pub name: String,
    #[serde(default)]
    pub kwargs: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Dependencies {
    pub nodes: BTreeSet<String>,
    pub macros: BTreeSet<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Macro {
    pub name: String,
    pub package_name: String,
    pub original_file_path: String,
    pub macro_sql: String,
    pub depends_on: Dependencies,
    created_at: Option<f64>,
}

impl Macro {
    /// When dbt last parsed it.
    pub fn parsed_at(&self) -> Option<SystemTime> {
        instant(self.created_at)
    }
}

impl Manifest {
    /// Reads a manifest of a version that is known. `advice` is added to the error of a file that cannot be opened.
    pub fn read(path: &Path, advice: &str) -> Result<Self> {
        #[derive(Deserialize)]
        struct MetadataOnly {
            metadata: ManifestMetadata,
        }
        let written = artifact::<MetadataOnly>(path, advice)?.metadata.dbt_schema_version;
        let version = written.rsplit_once("/manifest/").map(|(_, file)| file.trim_end_matches(".json"));
        if !version.is_some_and(|version| VERSIONS.contains(&version)) {
            return Err(Error::Config(format!(
                "'{}' has the version '{}', and Veridelta reads the manifests {}, of dbt 1.6 and later.",
                path.display(),
                version.unwrap_or(&written),
                VERSIONS.join(", ")
            )));
        }
        artifact(path, advice)
    }

    /// Whether the package is the project itself.
    pub fn is_own(&self, package: &str) -> bool {
        self.metadata.project_name.as_deref() == Some(package)
    }

    /// Whether the package comes with dbt or with its adapter.
    pub fn is_built_in(&self, package: &str) -> bool {
        let is_adapter = |name| self.metadata.adapter_type.as_deref() == Some(name) || PARENT_ADAPTERS.contains(&name);
        !self.is_own(package) && (package == "dbt" || package.strip_prefix("dbt_").is_some_and(is_adapter))
    }

    /// When dbt began to read the project for this manifest.
    pub fn generated_at(&self) -> Option<SystemTime> {
        chrono::DateTime::parse_from_rfc3339(self.metadata.generated_at.as_ref()?).ok().map(SystemTime::from)
    }

    /// The node or function of this id.
    pub fn node(&self, id: &str) -> Option<&Resource> {
        self.nodes.get(id).or(self.functions.get(id))
    }

    /// The model, seed or snapshot of this id, if it has a table or a view.
    pub fn table(&self, id: &str) -> Option<&Resource> {
        let has_rows = |node: &&Resource| ["model", "seed", "snapshot"].contains(&node.resource_type.as_str());
        self.nodes.get(id).filter(has_rows).filter(|node| !node.is_ephemeral())
    }
}

/// The JSON of `meta.veridelta`. dbt moved `meta` under `config` in 1.10, so both places are read.
pub fn own_settings<'a>(config: &'a Configured, meta: Option<&'a Meta>) -> Option<&'a str> {
    config.meta.iter().chain(meta).find_map(|meta| Some(meta.veridelta.as_ref()?.get()))
}

/// Reads one of the JSON files that dbt writes. `advice` is added to the error of a file that cannot be opened.
pub fn artifact<T: DeserializeOwned>(path: &Path, advice: &str) -> Result<T> {
    let file = std::fs::File::open(path)
        .map_err(|error| Error::Config(format!("'{}' cannot be read: {error}. {advice}", path.display())))?;
    serde_json::from_reader(std::io::BufReader::new(encoding_rs_io::DecodeReaderBytes::new(file)))
        .map_err(|error| Error::Config(format!("'{}' is not as dbt writes it.", path.display())).quoting(error))
}
