//! Drift that was accepted on purpose, as the JSON file that lists it.
//!
//! It takes such a file and a plan, and gives an [`Accepted`], which says of each differing row how much of it is
//! accepted. The other way round, [`write`] takes a finished comparison and gives the file.
//!
//! Read `entries` first, for what the file holds. `accepted` applies the entries, and `saving` writes them, keeping
//! those that `earlier` says the run did not cover. `keys` spells a key's values. `listed` keeps known drift
//! out of hints.

mod accepted;
mod earlier;
mod entries;
mod keys;
mod listed;
mod saving;

use std::collections::BTreeSet;
use std::io::BufReader;
use std::path::Path;
use std::sync::Arc;

use serde_json::value::RawValue;

pub use self::accepted::Accepted;
pub use self::entries::digest_text;
use self::entries::{AcceptedChange, AcceptedRow};
pub use self::listed::ListedKeys;
pub use self::saving::write;
#[cfg(feature = "python")]
pub use self::saving::write_accepted;
use super::Kind;
use crate::base::error::{Error, Result};
use crate::base::prose::listed;
use crate::config::Keying;
use crate::plan::Plan;
use crate::table::value::Value;

/// The rows whose drift a run accepts.
#[derive(Debug, Clone)]
pub struct Baseline {
    file: Arc<BaselineFile>,
    /// The names in its entries' keys.
    key_names: BTreeSet<String>,
    has_digests: bool,
}

/// Drift that a run accepts, by primary key.
#[derive(Debug, serde::Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "veridelta run --baseline")]
pub struct BaselineFile {
    /// The comparison's key columns. With none, a row's key is all its columns that are compared exactly.
    primary_keys: Vec<String>,
    // Entries stay text until they are used, since there can be millions.
    /// Rows that may be in the target alone.
    #[serde(default)]
    #[schemars(!default, with = "Vec<AcceptedRow>")]
    added: Vec<Box<RawValue>>,
    /// Rows that may be in the source alone.
    #[serde(default)]
    #[schemars(!default, with = "Vec<AcceptedRow>")]
    removed: Vec<Box<RawValue>>,
    /// Rows that may differ, each in the columns that it lists.
    #[serde(default)]
    #[schemars(!default, with = "Vec<AcceptedChange>")]
    changed: Vec<Box<RawValue>>,
}

impl BaselineFile {
    fn list(&self, kind: Kind) -> &[Box<RawValue>] {
        [&self.added, &self.removed, &self.changed][kind as usize]
    }
}

impl Baseline {
    /// Reads the file that `--save-baseline` writes.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        Self::open(path.as_ref()).map_err(Error::flattened)
    }

    pub(crate) fn open(path: &Path) -> Result<Self> {
        let label = format!("The baseline '{}'", path.display());
        let file =
            std::fs::File::open(path).map_err(|error| Error::Config(format!("{label} cannot be read: {error}.")))?;
        Self::parse(file, &label)
    }

    pub(crate) fn parse(file: impl std::io::Read, label: &str) -> Result<Self> {
        let text = BufReader::new(encoding_rs_io::DecodeReaderBytes::new(file));
        let file: BaselineFile = serde_json::from_reader(text)
            .map_err(|error| Error::Config(format!("{label} is not valid.")).quoting(error))?;
        let mut key_names = BTreeSet::from_iter(file.primary_keys.iter().cloned());
        let mut has_digests = false;
        for kind in Kind::ALL {
            for (text, number) in file.list(kind).iter().zip(1..) {
                let invalid = |fault: &str| {
                    Error::Config(format!("{label} is not valid: entry {number} under `{kind}` {fault}."))
                };
                let entry = AcceptedChange::parse(text.get(), kind, &file.primary_keys)
                    .map_err(|error| invalid("cannot be read").quoting(error))?;
                if let Some(fault) = entry.fault(kind, !file.primary_keys.is_empty()) {
                    return Err(invalid(fault));
                }
                if key_names.is_empty() {
                    key_names.extend(entry.key.keys().cloned());
                }
                let has_the_names =
                    entry.key.len() == key_names.len() && entry.key.keys().all(|name| key_names.contains(name));
                if !entry.key.is_empty() && !has_the_names {
                    return Err(invalid(&format!(
                        "has the key [{}], not [{}]",
                        listed(entry.key.keys()),
                        listed(&key_names)
                    )));
                }
                has_digests |= entry.digest.is_some();
            }
        }
        Ok(Self { file: Arc::new(file), key_names, has_digests })
    }

    /// Whether some entry accepts only the values that it was saved from.
    pub(crate) fn has_digests(&self) -> bool {
        self.has_digests
    }

    /// Reads each entry of one list, and gives it with the text that it was read from.
    fn entries(&self, kind: Kind) -> impl Iterator<Item = (AcceptedChange, &str)> {
        self.file.list(kind).iter().map(move |text| {
            let entry = AcceptedChange::parse(text.get(), kind, &self.file.primary_keys);
            (entry.expect("every entry was read when the file was"), text.get())
        })
    }

    /// Fails unless the baseline lists rows by the plan's key.
    fn check_keys(&self, plan: &Plan) -> Result<()> {
        let keys = BTreeSet::from_iter(plan.keys.iter().map(|key| key.name.clone()));
        let key_is = |is_keyless, names: &BTreeSet<String>| match is_keyless {
            true if names.is_empty() => "no key".to_owned(),
            true => format!("no key, and the columns {}", listed(names)),
            false => format!("the primary key {}", listed(names)),
        };
        let was_keyless = self.file.primary_keys.is_empty();
        let is_keyless = plan.keying == Keying::Keyless;
        if keys.is_empty() {
            return Err(Error::Config(plan.lacks_key_for("A baseline")));
        } else if was_keyless == is_keyless && (self.key_names.is_empty() || self.key_names == keys) {
            return Ok(());
        }
        Err(Error::Config(format!(
            "The baseline lists rows by {}, but this comparison uses {}. Save a new one with --save-baseline.",
            key_is(was_keyless, &self.key_names),
            key_is(is_keyless, &keys)
        )))
    }

    /// Indexes the entries, with their keys read as the plan's types.
    pub(crate) fn resolve(&self, plan: &Plan) -> Result<Accepted> {
        self.check_keys(plan)?;
        Ok(Accepted::new(self, plan))
    }
}

/// An entry's key as the plan's types: empty where its digest names the row, and `None` where it does not fit them.
fn key_values<'e>(entry: &'e AcceptedChange, kind: Kind, plan: &Plan) -> Option<Vec<Value<'e>>> {
    let named = plan.keys.iter().filter_map(|key| Some((entry.key.get(&key.name)?, key)));
    named.map(|(value, key)| keys::read(value.text(), &key.inputs[kind.side()].shown_type())).collect()
}
