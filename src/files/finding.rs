//! The files that a path or a glob stands for.

use std::path::{Path, PathBuf};

use glob::MatchOptions;

use super::objects::download;
use super::remote::{self, Remote};
use super::{Address, Watched, format_by_suffix, suffix_of, unreadable};
use crate::config::{FileFormat, Files};
use crate::confinement::Confinement;
use crate::control::Control;
use crate::error::{Error, Result};
use crate::prose::listed;

pub(super) const WILDCARDS: [char; 3] = ['*', '?', '['];
/// As in a shell.
pub(super) const MATCHING: MatchOptions =
    MatchOptions { case_sensitive: true, require_literal_separator: true, require_literal_leading_dot: true };
/// A table's `type`, and the folder and the ending of a file that it has.
pub(super) const TABLE_SIGNS: [(&str, &str, &str); 2] =
    [("delta", "_delta_log", ".json"), ("iceberg", "metadata", ".metadata.json")];

/// At least one file. A path that exists is never a glob.
pub fn find(side: Files<'_>, control: &Control) -> Result<Vec<Watched>> {
    // Every file stays open until the comparison ends.
    let _ = rlimit::increase_nofile_limit(u64::MAX);
    let address = Address::of(side)?;
    let downloads = match &address {
        Address::Local(path) => {
            let open = |path: &PathBuf| control.confinement.check(path).and_then(|()| Watched::open(path, control));
            return on_disk(path)?.iter().map(open).collect();
        }
        Address::Web(url) => vec![(side.name(), Remote::new(side, control)?.run(remote::get(url))?)],
        Address::Object { root, key, .. } => {
            let remote = Remote::new(side, control)?;
            remote.run(async { download(&*address.store(&remote.options, &control.confinement)?, root, key).await })?
        }
    };
    downloads.into_iter().map(|(name, file)| Watched::of(file, name, control)).collect()
}

/// The files on this machine that a side names now.
pub fn local_files(side: Files<'_>) -> Vec<PathBuf> {
    let Ok(Address::Local(path)) = Address::of(side) else { return Vec::new() };
    on_disk(&path).unwrap_or_else(|_| vec![path])
}

/// Fails if a side on this machine leads outside the roots, before any message can tell what is there.
pub fn check_confined(side: Files<'_>, confinement: &Confinement) -> Result<()> {
    let Ok(Address::Local(path)) = Address::of(side) else { return Ok(()) };
    confinement.check(&path)?;
    let is_glob = |path: &&Path| path.to_string_lossy().contains(WILDCARDS);
    // Each folder that a glob passes through counts. The outermost comes first, so nothing outside is listed.
    let (mut patterns, fixed): (Vec<&Path>, Vec<&Path>) = path.ancestors().partition(is_glob);
    fixed.iter().take(1).try_for_each(|folder| confinement.check(&Path::new(".").join(folder)))?;
    while let Some(pattern) = patterns.pop() {
        let mut matches = glob::glob_with(&pattern.to_string_lossy(), MATCHING).into_iter().flatten().flatten();
        // The refusal names the glob, and not what it found.
        if matches.any(|found| confinement.check(&found).is_err()) {
            return Err(confinement.refusal(&path));
        }
    }
    Ok(())
}

/// The `type` of the table that a folder seems to hold.
pub fn table_kind(folder: &Path) -> Option<&'static str> {
    TABLE_SIGNS.iter().find(|kind| folder.join(kind.1).is_dir()).map(|kind| kind.0)
}

fn on_disk(path: &Path) -> Result<Vec<PathBuf>> {
    let name = path.display().to_string();
    if path.is_dir() {
        let advice = match table_kind(path) {
            Some(kind) => format!("Read the table in it with `type: {kind}` and `table_uri`"),
            None => format!("Name its files with a glob, such as '{}'", path.join("*.parquet").display()),
        };
        return Err(unreadable(&name, format!("it is a folder. {advice}")));
    }
    if path.try_exists().unwrap_or(true) {
        return Ok(vec![path.into()]);
    }
    let is_glob = name.contains(WILDCARDS);
    let matches = glob::glob_with(&name, MATCHING).ok().filter(|_| is_glob).into_iter().flatten();
    let mut found = matches.collect::<Result<Vec<_>, _>>().map_err(|error| unreadable(&name, error))?;
    found.retain(|path| !path.is_dir());
    found.retain(|path| !is_marker(&path.to_string_lossy()));
    let names_in = |folder: PathBuf| folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.file_name());
    for folder in
        found.iter().find(|file| is_parquet(&file.to_string_lossy())).iter().flat_map(|file| file.ancestors().skip(1))
    {
        let is_there = |(_, inside, ending): &&(_, _, &str)| {
            names_in(folder.join::<&str>(*inside)).any(|name| name.to_string_lossy().ends_with(ending))
        };
        if let Some((kind, ..)) = TABLE_SIGNS.iter().find(is_there) {
            return Err(unreadable(&name, inside_table(kind, folder.display())));
        }
    }
    if found.is_empty() {
        let fault =
            if is_glob { format!("No file matches '{name}'") } else { format!("The file '{name}' does not exist") };
        return Err(Error::Connector(format!(
            "{fault}. Check the path: a relative one starts at the working directory.{}",
            neighbours(path)
        )));
    }
    Ok(found)
}

/// Such as the `_SUCCESS` that Spark leaves.
pub(super) fn is_marker(path: &str) -> bool {
    path.rsplit('/').next().is_some_and(|name| name.starts_with('_') && !name.contains('.'))
}

pub(super) fn is_parquet(name: &str) -> bool {
    format_by_suffix(&suffix_of(name)) == Some(FileFormat::Parquet)
}

pub(super) fn inside_table(kind: &str, folder: impl std::fmt::Display) -> String {
    format!("'{folder}' is a table whose files also hold deleted rows. Read it with `type: {kind}` and `table_uri`")
}

fn neighbours(path: &Path) -> String {
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(".".as_ref());
    let names =
        folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.file_name().to_string_lossy().into_owned());
    let mut names: Vec<String> = names.filter(|name| format_by_suffix(&suffix_of(name)).is_some()).collect();
    let wanted = path.file_name().unwrap_or_default().to_string_lossy();
    names.sort_by_cached_key(|name| (strsim::levenshtein(name, &wanted), name.clone()));
    if names.is_empty() { String::new() } else { format!(" The data files beside it are {}.", listed(names)) }
}
