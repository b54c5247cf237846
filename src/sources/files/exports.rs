//! A folder of exports, which has one file or subfolder for each table.

use std::collections::BTreeMap;
use std::path::Path;

use super::finding::table_kind;
use super::globs::is_note;
use super::partitions::is_partition;
use super::{Address, suffix_of, unpacked_name};
use crate::base::control::Control;
use crate::base::error::{Error, Result};
use crate::base::prose::listed;
use crate::config::{Export, Files};

/// What a folder of exports holds.
#[derive(Default)]
pub struct Exports {
    /// Each table's file or subfolder, by the table's name.
    pub tables: BTreeMap<String, Export>,
    /// The names of the files and subfolders that are no tables.
    pub others: Vec<String>,
}

/// The name of the table in a file, which is the file's less its suffixes, or in a subfolder.
pub fn table_name(path: &Path) -> String {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    if path.is_dir() {
        return name.into_owned();
    }
    Path::new(unpacked_name(&name)).file_stem().unwrap_or_default().to_string_lossy().into_owned()
}

/// Lists the folder that is a side's `path`. A file that `is_excluded` keeps its whole name as its table's, so that it
/// stands in no other's way.
pub fn list(side: &Files, is_excluded: impl Fn(&str) -> bool, control: &Control) -> Result<Exports> {
    let shown = side.name();
    let refusal = |cause: &str| Error::Config(format!("Tables cannot be discovered in '{shown}': {cause}."));
    let failed = |error| Error::Connector(format!("The folder '{shown}' cannot be listed: {error}."));
    let Address::Local(folder) = Address::of(side)? else {
        return Err(refusal("it is not on this machine. List its tables under `comparisons`"));
    };
    control.confinement.check(&folder)?;
    if folder.join("_delta_log").is_dir() {
        return Err(refusal("it is one Delta table. Name the folder that holds it"));
    }
    let mut exports = Exports::default();
    let mut by_table = BTreeMap::<String, Vec<Export>>::new();
    for entry in folder.read_dir().map_err(failed)? {
        let path = entry.map_err(failed)?.path();
        control.confinement.check(&path).map_err(|_| control.confinement.refusal(&folder))?;
        let name =
            path.file_name().and_then(|name| name.to_str()).ok_or_else(|| refusal("a name in it is not UTF-8"))?;
        if path.is_dir() && is_partition(name) {
            return Err(refusal("it has name=value folders, so it is one table. Name the folder that holds it"));
        }
        if holds_no_rows(&path, name) {
            exports.others.push(name.into());
            continue;
        }
        let table = table_name(&path);
        let table = if is_excluded(name) && !is_excluded(&table) { name.into() } else { table };
        by_table.entry(table).or_default().push(Export { file_name: name.into(), lake: table_kind(&path) });
    }
    for (table, mut found) in by_table {
        // `mysqldump --tab` writes each table's definition beside its rows.
        if found.len() > 1 {
            let definitions = found.extract_if(.., |export| export.file_name == format!("{table}.sql"));
            exports.others.extend(definitions.map(|export| export.file_name));
        }
        if found.len() > 1 {
            let mut names = Vec::from_iter(found.iter().map(|export| &export.file_name));
            names.sort();
            return Err(refusal(&format!(
                "{} would each be the table '{table}'. Put a table's parts in a subfolder, or name the other files in \
                 `exclude` under `discover`",
                listed(names)
            )));
        }
        exports.tables.insert(table, found.remove(0));
    }
    exports.others.sort();
    if exports.tables.is_empty() {
        return Err(refusal("it has no data file and no subfolder"));
    }
    Ok(exports)
}

/// Whether a name in the folder is hidden, a note such as a README, a marker such as `_SUCCESS`, or a pipe.
fn holds_no_rows(path: &Path, name: &str) -> bool {
    if name.starts_with('.') {
        return true;
    }
    let is_marker = name.starts_with('_') && suffix_of(name).is_empty();
    // A link that leads nowhere stays a table, whose comparison then fails.
    path.metadata().is_ok_and(|target| !target.is_dir() && (!target.is_file() || is_marker || is_note(name)))
}
