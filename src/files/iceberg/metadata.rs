//! Finds and reads a table's metadata file.

use std::collections::BTreeMap;
use std::io::Read;

use flate2::read::MultiGzDecoder;
use iceberg::spec::TableMetadata;
use object_store::path::Path;
use object_store::{ObjectStore, ObjectStoreExt};

use crate::config::{StorageOptions, without_credentials};
use crate::control::{Control, Event};
use crate::files::Address;
use crate::files::remote::Fault;

const SUFFIXES: [&str; 2] = [".metadata.json", ".metadata.json.gz"];
const ADVICE: &str = "Give the metadata file that the catalog names as `table_uri`";

pub async fn read(
    address: &Address,
    options: &StorageOptions,
    is_current: bool,
    control: &Control,
) -> Result<TableMetadata, Fault> {
    let (store, mut key) = (address.store(options, &control.confinement)?, address.key()?);
    if !key.as_ref().ends_with(".json") && !key.as_ref().ends_with(".json.gz") {
        key = newest(&*store, &key.join("metadata"), control).await?;
    }
    let mut bytes = store.get(&key).await?.bytes().await?.to_vec();
    if key.as_ref().ends_with(".gz") || key.as_ref().ends_with(".gz.metadata.json") {
        MultiGzDecoder::new(std::mem::take(&mut bytes).as_slice()).read_to_end(&mut bytes)?;
    }
    let mut metadata: serde_json::Value = serde_json::from_slice(&bytes)?;
    if let Some(version @ 4..) = metadata["format-version"].as_u64() {
        return Err(format!("its format version is {version}, and only 1 to 3 are read").into());
    }
    // The library reads a snapshot under the schema that it names. The table as it stands has the columns that
    // were added, renamed or dropped since.
    let current = metadata["current-schema-id"].as_i64().or(metadata["schema"]["schema-id"].as_i64()).unwrap_or(0);
    let snapshots = metadata.get_mut("snapshots").and_then(serde_json::Value::as_array_mut).into_iter().flatten();
    for snapshot in snapshots.filter(|snapshot| snapshot.is_object() && (is_current || snapshot["schema-id"].is_null()))
    {
        snapshot["schema-id"] = current.into();
    }
    let metadata: TableMetadata = serde_json::from_value(metadata)?;
    if !metadata.properties().contains_key("write.metadata.path") && is_copy(address, &key, metadata.location()) {
        let original = without_credentials(metadata.location());
        return Err(format!(
            "it is a copy whose metadata still names the files of '{original}', which would be read in its place"
        )
        .into());
    }
    Ok(metadata)
}

/// Whether the metadata file is in the `metadata` folder of some other place than the table's location.
fn is_copy(address: &Address, key: &Path, location: &str) -> bool {
    let Some((folder, _)) = key.as_ref().rsplit_once("metadata/").filter(|(_, name)| !name.contains('/')) else {
        return false;
    };
    let bucket = |address: &Address| match address {
        Address::Object { root, .. } => root.split(['/', '@']).nth(2).map(String::from),
        _ => None,
    };
    let is_here = |location: Address| {
        bucket(&location) == bucket(address)
            && location.key().is_ok_and(|key| key.as_ref() == folder.trim_end_matches('/'))
    };
    !Address::parse(location).is_some_and(is_here)
}

/// Files named `v7.metadata.json` are committed by being there. With `00007-ID.metadata.json`, only the
/// catalog knows which were committed.
async fn newest(store: &dyn ObjectStore, folder: &Path, control: &Control) -> Result<Path, Fault> {
    let mut versions = BTreeMap::new();
    for object in store.list_with_delimiter(Some(folder)).await?.objects {
        let name = object.location.filename().filter(|name| SUFFIXES.iter().any(|suffix| name.ends_with(suffix)));
        let number = name.and_then(|name| name.trim_start_matches('v').split(['-', '.']).next()?.parse::<u64>().ok());
        if let Some(number) = number
            && versions.insert(number, object.location).is_some()
        {
            return Err(format!("it has two metadata files of version {number}. {ADVICE}").into());
        }
    }
    let (_, newest) = versions.pop_last().ok_or("its `metadata` folder has no metadata file")?;
    if let Some(name) = newest.filename().filter(|name| !name.starts_with('v')) {
        let warning = format!(
            "The Iceberg table is read from its newest metadata file, '{name}', which a failed commit may have left. {ADVICE}."
        );
        control.tell(Event::Warning(&warning));
    }
    Ok(newest)
}
