//! Drift that was accepted on purpose, as the JSON file that lists it.

mod keys;
mod saving;

use std::collections::{BTreeSet, HashMap};
use std::io::BufReader;
use std::path::Path;

use indexmap::IndexMap;

use self::keys::{KeyValue, identity};
pub use self::saving::write;
use crate::error::{Error, Result};
use crate::outcome::Kind;
use crate::plan::Plan;
use crate::prose::{counted, listed};
use crate::value::Value;

/// The rows whose drift a run accepts.
#[derive(Debug, Clone)]
pub struct Baseline {
    file: BaselineFile,
}

/// Drift that a run accepts, by primary key.
#[derive(Debug, Clone, serde::Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "veridelta run --baseline")]
pub struct BaselineFile {
    /// The comparison's key columns.
    #[schemars(length(min = 1))]
    primary_keys: Vec<String>,
    /// The keys of rows that may be in the target alone.
    #[serde(default)]
    #[schemars(!default)]
    added: Vec<Key>,
    /// The keys of rows that may be in the source alone.
    #[serde(default)]
    #[schemars(!default)]
    removed: Vec<Key>,
    /// Rows that may differ, each in the columns that it lists.
    #[serde(default)]
    #[schemars(!default)]
    changed: Vec<AcceptedChange>,
}

type Key = IndexMap<String, KeyValue>;

#[derive(Debug, Clone, serde::Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
struct AcceptedChange {
    /// The row's key, after the rules that apply to it.
    key: Key,
    /// The columns that may differ on this row.
    #[schemars(length(min = 1))]
    columns: Vec<String>,
}

impl Baseline {
    /// Reads the file that `--save-baseline` writes.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        let label = format!("The baseline '{}'", path.as_ref().display());
        let file =
            std::fs::File::open(path).map_err(|error| Error::Config(format!("{label} cannot be read: {error}.")))?;
        Self::parse(file, &label)
    }

    pub(crate) fn parse(file: impl std::io::Read, label: &str) -> Result<Self> {
        let unusable = |cause: String| Error::Config(format!("{label} {cause}."));
        let text = BufReader::new(encoding_rs_io::DecodeReaderBytes::new(file));
        let file: BaselineFile =
            serde_json::from_reader(text).map_err(|error| unusable(format!("is not valid: {error}")))?;
        match file.fault() {
            Some(fault) => Err(unusable(format!("is not valid: {fault}"))),
            None => Ok(Self { file }),
        }
    }

    fn check_keys<'a>(&self, keys: impl Iterator<Item = &'a String> + Clone) -> Result<()> {
        if BTreeSet::from_iter(keys.clone().map(String::as_str)) == self.file.key_names() {
            return Ok(());
        }
        Err(Error::Config(format!(
            "The baseline lists rows by the primary key {}, but this comparison uses {}. Save a new one with \
             --save-baseline.",
            listed(&self.file.primary_keys),
            listed(keys)
        )))
    }

    /// The entries, with their keys read as the plan's types.
    pub(crate) fn resolve(&self, plan: &Plan) -> Result<Accepted> {
        self.check_keys(plan.keys.iter().map(|key| &key.name))?;
        let places: HashMap<&String, usize> = plan.values.iter().map(|column| &column.name).zip(0..).collect();
        let mut accepted = Accepted::default();
        for (kind, key, columns) in self.file.entries() {
            let values = plan.keys.iter().map(|own| key[&own.name].read(&own.inputs[kind.side()].shown_type()));
            match values.collect::<Option<Vec<_>>>() {
                Some(values) => {
                    let known = columns.iter().filter_map(|name| places.get(name));
                    accepted.rows[kind as usize].entry(identity(values)).or_default().extend(known);
                }
                None => accepted.unreadable += 1,
            }
        }
        Ok(accepted)
    }
}

impl BaselineFile {
    fn key_names(&self) -> BTreeSet<&str> {
        self.primary_keys.iter().map(String::as_str).collect()
    }

    fn entries(&self) -> impl Iterator<Item = (Kind, &Key, &[String])> {
        let added = self.added.iter().map(|key| (Kind::Added, key, &[][..]));
        let removed = self.removed.iter().map(|key| (Kind::Removed, key, &[][..]));
        added.chain(removed).chain(self.changed.iter().map(|change| (Kind::Changed, &change.key, &change.columns[..])))
    }

    fn fault(&self) -> Option<String> {
        let names = self.key_names();
        if names.is_empty() {
            return Some("`primary_keys` is empty".into());
        }
        self.entries().find_map(|(kind, key, columns)| {
            if key.len() != names.len() || key.keys().any(|name| !names.contains(name.as_str())) {
                Some(format!("an entry under `{kind}` has the key [{}], not [{}]", listed(key.keys()), listed(&names)))
            } else {
                (kind == Kind::Changed && columns.is_empty()).then(|| "an entry under `changed` has no column".into())
            }
        })
    }
}

/// A baseline, ready for one plan's rows to be looked up in it.
#[derive(Default)]
pub struct Accepted {
    /// For each kind, the keys, and with a changed row's key the places of its accepted columns.
    rows: [HashMap<Vec<u8>, Vec<usize>>; 3],
    unreadable: u64,
}

impl Accepted {
    pub fn columns<'v>(&self, kind: Kind, key: impl IntoIterator<Item = Value<'v>>) -> Option<&[usize]> {
        self.rows[kind as usize].get(&identity(key)).map(Vec::as_slice)
    }

    pub fn warning(&self) -> Option<String> {
        let rows = counted(self.unreadable, "row");
        (self.unreadable > 0)
            .then(|| format!("The baseline lists {rows} whose key is not of the key's type, and so accepts nothing."))
    }
}
