//! The files of added, removed and changed rows in `output_path`.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use polars::prelude::*;

use super::written_files::{Digesting, WrittenFiles};
use super::{Destinations, Staging, columnar, ownership, text_rows};
use crate::base::control::{Control, Event};
use crate::base::error::{Error, Result};
use crate::base::prose::listed;
use crate::config::{Comparison, OutputFormat};
use crate::findings::{Kind, Outcome, RowSet};
use crate::table::frame::{self, Batch};

const PREVIEW_STEM: &str = "changed_rows_sample";
/// Rows are put in key order while that takes little memory, and are streamed as found after that.
const MOST_SORTED_CELLS: usize = 1 << 22;

fn stem(kind: Kind, keys_only: bool) -> String {
    format!("{kind}_rows{}", if keys_only { "_pks_only" } else { "" })
}

fn file_in(folder: &Path, stem: &str, format: OutputFormat) -> PathBuf {
    folder.join(format!("{stem}.{}", format.suffix()))
}

/// Every file that some run may leave in the folder.
pub fn all_files(folder: &Path) -> impl Iterator<Item = (PathBuf, OutputFormat)> {
    let stems =
        Kind::ALL.into_iter().flat_map(|kind| [stem(kind, false), stem(kind, true)]).chain([PREVIEW_STEM.into()]);
    stems.flat_map(move |stem| OutputFormat::ALL.map(|format| (file_in(folder, &stem, format), format)))
}

const SETTING: &str = "`output_path`";

/// Fails if one of the files would replace an input or another output. Unlike [`claim`], it does not try to write.
pub fn reserve(comparison: &Comparison, destinations: &mut Destinations) -> Result<()> {
    comparison
        .outputs
        .folder
        .iter()
        .flat_map(|folder| all_files(folder))
        .try_for_each(|(path, _)| destinations.reserve(&path, SETTING))
}

/// Fails if one of the files would replace an input or another output, or cannot be written.
pub fn claim(comparison: &Comparison, destinations: &mut Destinations) -> Result<()> {
    comparison.outputs.folder.iter().flat_map(|folder| all_files(folder)).try_for_each(|(path, format)| {
        destinations.reserve(&path, SETTING)?;
        if format == comparison.outputs.format { destinations.check_writable(&path, SETTING) } else { Ok(()) }
    })
}

/// Removes the files that an earlier run is known to have left in the folder, unless one of them is an input.
pub fn remove_earlier(folder: &Path, inputs: &Destinations) -> Result<()> {
    let Some(written) = WrittenFiles::read(folder) else { return Ok(()) };
    let earlier = Vec::from_iter(all_files(folder).map(|(path, _)| path).filter(|path| written.has(path)));
    if earlier.iter().any(|path| inputs.is_taken(path)) {
        return Ok(());
    }
    earlier.iter().chain([&WrittenFiles::path_in(folder)]).try_for_each(|path| ownership::remove(path))
}

/// Stages this run's files, and the record of them. It gives false if there are none.
pub fn stage(
    outcome: &Outcome,
    comparison: &Comparison,
    suite_id: Option<&str>,
    staging: &mut Staging,
    control: &Control,
) -> Result<bool> {
    let (Some(folder), format) = (&comparison.outputs.folder, comparison.outputs.format) else { return Ok(false) };
    // Another run may have written here since this one started.
    remove_earlier(folder, &Destinations::default())?;
    control.tell(Event::Phase("Writing the rows that differ"));
    let sets = Kind::ALL.into_iter().map(|kind| {
        let set = outcome.rows.of(kind);
        (stem(kind, outcome.keys_only), set, if outcome.keys_only { set.key_count } else { set.names.len() })
    });
    let preview = outcome.changed_preview().into_iter().map(|set| (PREVIEW_STEM.into(), set, set.names.len()));
    let sets = sets.chain(preview).filter(|(_, set, _)| set.len() > 0);
    let sets = Vec::from_iter(sets.map(|(stem, set, width)| (file_in(folder, &stem, format), set, width)));
    check_other_files(folder, &Vec::from_iter(sets.iter().map(|(path, ..)| path)), control)?;
    let mut written = WrittenFiles::new(suite_id);
    for &(ref path, set, width) in &sets {
        let batches = batches(set)?.map(|batch| {
            let batch = batch?[..width].to_vec();
            control.advance(frame::height(&batch)).map(|()| batch)
        });
        staging.write(path, |out| {
            let mut out = Digesting::new(out);
            match format {
                OutputFormat::Parquet | OutputFormat::Arrow => write_columnar(set, batches, format, &mut out)?,
                _ => text_rows::write(&set.names[..width], &set.types, batches, format, &mut out)?,
            }
            written.add(path, &out);
            Ok(())
        })?;
    }
    if !sets.is_empty() {
        written.stage(folder, staging)?;
    }
    Ok(!sets.is_empty())
}

/// Fails if a file is in the way, and warns of one that could pass for this run's. Once the earlier run's files are
/// gone, any that has one of their names is somebody else's.
fn check_other_files(folder: &Path, to_write: &[&PathBuf], control: &Control) -> Result<()> {
    let others = Vec::from_iter(all_files(folder).map(|(path, _)| path).filter(|path| path.is_file()));
    if let Some(other) = others.iter().find(|path| to_write.contains(path)) {
        let advice = format!(
            "A release that kept no record of its files may have left it. The folder has {}.",
            listed(others.iter().filter_map(|path| path.file_name()?.to_str()))
        );
        return Err(ownership::in_the_way(other, SETTING).advising(&advice));
    }
    let record = WrittenFiles::path_in(folder);
    if !to_write.is_empty() && record.exists() {
        return Err(ownership::in_the_way(&record, SETTING));
    }
    others.iter().for_each(|path| control.tell(Event::Warning(&ownership::left_alone(path))));
    Ok(())
}

fn batches(set: &RowSet) -> Result<Box<dyn Iterator<Item = Result<Batch>> + '_>> {
    if set.len() * set.names.len() <= MOST_SORTED_CELLS && set.batches.is_in_memory() {
        return Ok(Box::new([set.lowest(usize::MAX)].into_iter()));
    }
    Ok(Box::new(set.batches.iter()))
}

fn write_columnar(
    set: &RowSet,
    batches: impl Iterator<Item = Result<Batch>>,
    format: OutputFormat,
    out: &mut dyn Write,
) -> io::Result<()> {
    // A file has one type per column, so a column that some batch carries as text is text throughout.
    let uniform = |(at, series): (usize, &Series)| {
        let is_coded = series.dtype().is_categorical() || series.dtype().is_enum();
        if is_coded || set.batches.is_mixed(at) { frame::as_text(series, &set.types[at]) } else { Ok(series.clone()) }
    };
    let frame = |batch: Result<Batch>| set.frame(&batch?.iter().enumerate().map(uniform).collect::<Result<Batch>>()?);
    let mut frames = batches.map(frame).peekable();
    let Some(first) = frames.peek() else { return Ok(()) };
    let schema = first.as_ref().map_err(Error::clone)?.schema().clone();
    match format {
        OutputFormat::Parquet => columnar::write_parquet(&schema, frames, out),
        _ => columnar::write_arrow(&schema, frames, out),
    }
}
