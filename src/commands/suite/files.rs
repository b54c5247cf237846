//! The files that a suite keeps for each comparison, under names made from the comparison's.

use std::path::{Path, PathBuf};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use super::Asked;
use super::selection::is_named;
use crate::base::error::Result;
use crate::commands::run::{Files, Page};
use crate::config::Comparison;
use crate::output::finished::{Finished, Written};
use crate::output::ownership::{self, Signed};
use crate::output::suite::link;
use crate::output::written_files::WrittenFiles;
use crate::output::{Destinations, discrepancies};

/// A name as one part of a path, whatever it holds.
pub(super) fn file_name(name: &str) -> String {
    const ENCODED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'_').remove(b'-').remove(b'.').remove(b' ');
    let encoded = utf8_percent_encode(name, ENCODED).to_string();
    encoded.strip_prefix('.').map_or(encoded.clone(), |rest| format!("%2E{rest}"))
}

/// The folder `nightly_reports` for the index `nightly.html`.
fn pages_beside(index: &Path) -> PathBuf {
    index.with_file_name(format!("{}_reports", index.file_stem().unwrap_or_default().to_string_lossy()))
}

/// The name of the comparison that a file or folder with this suffix would be for.
fn name_in(path: &Path, suffix: &str) -> Option<String> {
    let name = path.file_name()?.to_str()?.strip_suffix(suffix)?;
    Some(percent_decode_str(name).decode_utf8_lossy().into_owned())
}

/// What a folder holds under a name that passes the test, followed by `suffix`.
fn selected_in(folder: &Path, suffix: &str, is_wanted: impl Fn(&str) -> bool) -> Vec<PathBuf> {
    let is_selected = |path: &PathBuf| name_in(path, suffix).is_some_and(|name| is_wanted(&name));
    folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()).filter(is_selected).collect()
}

impl Asked<'_> {
    pub fn files(&self, comparison: &Comparison) -> Files {
        let within = |folder: &Path, suffix: &str| folder.join(file_name(&comparison.name) + suffix);
        Files {
            html: self.html.map(|(index, max_rows)| Page { path: within(&pages_beside(index), ".html"), max_rows }),
            index: self.html.and_then(|(index, _)| Some(format!("../{}", link(index.file_name()?)))),
            baseline: self.saved_baselines.map(|folder| within(folder, ".json")),
            suite_id: Some(self.suite_id.clone()),
            ..Files::default()
        }
    }

    pub fn baseline_file(&self, comparison: &Comparison) -> Option<PathBuf> {
        Some(self.baselines?.join(file_name(&comparison.name) + ".json")).filter(|file| file.exists())
    }

    /// Removes what this suite's earlier runs wrote for the selected comparisons, before it is known which those are.
    /// Another suite may share a folder, and keeps its files.
    pub fn remove_earlier_runs(
        &self,
        patterns: &[String],
        output_folders: &[PathBuf],
        inputs: &Destinations,
    ) -> Result<()> {
        let is_selected =
            |name: &str| (patterns.is_empty() || is_named(patterns, name)) && !is_named(self.excluded, name);
        let is_this_suite = |suite_id: Option<String>| suite_id.as_ref() == Some(&self.suite_id);
        let pages = self.html.iter().flat_map(|(index, _)| selected_in(&pages_beside(index), ".html", is_selected));
        let pages =
            pages.filter(|page| name_in(page, ".html").is_some_and(|name| ownership::is_suite_page(page, &name)));
        pages.filter(|path| !inputs.is_taken(path)).try_for_each(|path| ownership::remove(&path))?;
        for folder in output_folders.iter().flat_map(|folder| selected_in(folder, "", is_selected)) {
            if WrittenFiles::read(&folder).is_some_and(|written| is_this_suite(written.suite_id)) {
                discrepancies::remove_earlier(&folder, inputs)?;
            }
        }
        Ok(())
    }

    /// How the names of this suite's repairs start. It has no dot, so the suite `nightly` never takes a script of
    /// `nightly.eu` for its own.
    pub(super) fn repair_stem(&self) -> String {
        file_name(&self.suite_name).replace('.', "%2E")
    }

    /// Removes all of this suite's repairs, whichever comparisons are selected now. A script may hold any of them.
    pub fn remove_earlier_repairs(&self, inputs: &Destinations) -> Result<()> {
        let repairs = self.repairs.iter().flat_map(|(folder, _)| selected_in(folder, ".sql", |_| true));
        // A suite that is run from another folder has another id, and the same name.
        let stem = format!("{}.", self.repair_stem());
        let has_its_name = |path: &Path| path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(&stem));
        let own = repairs.filter(|path| {
            ownership::writer_of_repair(path).is_some_and(|id| id == self.suite_id || has_its_name(path))
        });
        own.filter(|path| !inputs.is_taken(path)).try_for_each(|path| ownership::remove(&path))
    }

    /// Removes a comparison's earlier page, whichever run wrote it, unless it is carried over.
    pub(super) fn remove_earlier_page(&self, one: &Finished) -> Result<()> {
        let page = one.comparison.as_ref().and_then(|comparison| self.files(comparison).html);
        let page = page.filter(|page| one.file(Written::Html).is_none() && Signed::Html.is_at(&page.path));
        page.iter().try_for_each(|page| ownership::remove(&page.path))
    }
}
