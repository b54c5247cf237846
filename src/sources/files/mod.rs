//! Files as sides, here or on an object store.
//!
//! It takes a side's path and options, and gives an [`OpenFile`]: the columns with their types, and the rows in parts
//! or as a stream. Read `open` below first. It goes through these steps:
//!
//! - `finding` lists the files, with `walk` on a disk or `objects` in a store. Each becomes a `Watched` file,
//!   which `packing` unpacks if it is compressed.
//! - A format's module reads them: `csv`, `parquet`, `json`, `excel`, or `batches` for Arrow, Avro and ORC.
//!   `pieces` spreads a CSV or JSON file over the cores.
//! - `union` makes one table of several files, and `partitions` adds the columns that their folders name.
//!
//! `shaping` then applies the side's `where` and `computed`.

pub(super) mod address;
mod aws_profile;
pub(super) mod batches;
mod collector;
mod confined_store;
mod copies;
mod csv;

mod excel;
pub mod exports;
mod finding;
mod globs;

pub mod in_memory;
mod inference;
mod json;
mod kept;
mod objects;
mod packing;
pub(super) mod parquet;
mod partitions;
mod pieces;
pub(super) mod remote;
pub(super) mod shaping;
mod shown;
mod store_logins;
pub(super) mod store_settings;
mod text;
mod titles;
mod union;
mod walk;
mod watched;

use std::collections::HashSet;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::Arc;

use self::finding::FoundFile;
pub use self::finding::{check_confined, local_files, table_kind};
use self::packing::PACKED_SUFFIXES;
use self::partitions::{PartitionedStreams, Partitions};
pub use self::pieces::{Twin, Twins};
pub use self::titles::NO_KEY_ADVICE;
use self::union::Union;
use self::{address::Address, batches::Stream, watched::Watched};
use crate::base::control::Control;
use crate::base::error::{Error, Result};
use crate::base::row_text::RowText;
use crate::base::trace::Count;
use crate::config::{FileFormat, FileSide};
use crate::plan::Input;
use crate::sources::parts::SharedTable;
use crate::table::frame::Spool;
use crate::table::types::Column;

/// A side's files, opened as one table.
pub struct OpenFile {
    pub columns: Vec<Column>,
    content: FileContent,
    pub rows: Count,
    pub files: Count,
    pub bytes: u64,
    /// No header was found by the keys, so the names of its columns may be a row's values.
    pub lacks_header: bool,
    /// For text files, the number of rows in each file and all before it.
    file_ends: Vec<usize>,
    pub(super) shaping: Option<shaping::Shaping>,
}

/// The ways in which an open file gives its rows.
pub(super) enum FileContent {
    /// Parts that can be read in any order, and more than once.
    Parts(SharedTable),
    /// A table whose files are listed and opened once their rows are wanted.
    #[cfg_attr(not(any(feature = "delta", feature = "iceberg")), expect(dead_code))]
    Lake(Box<dyn Lake>),
    /// Files that can only be read from start to end.
    Streams(Vec<Box<dyn Stream>>),
    /// Such streams, with the columns that their folders name.
    PartitionedStreams(Box<PartitionedStreams>),
}

/// A snapshot of a Delta or Iceberg table.
pub(super) trait Lake: Send + Sync {
    /// Opens its data files, as a table from which any of these inputs can be read.
    fn open(&self, inputs: &[&Input]) -> Result<StoredRows>;
}

/// A side's rows, ready to be read.
#[derive(Clone)]
pub struct StoredRows {
    pub table: SharedTable,
    /// The size of the files.
    pub bytes: u64,
}

/// How much of a text file to read on opening it.
#[derive(Clone, Copy, PartialEq)]
pub enum Extent {
    Whole,
    /// Only the file's start is read. Its columns then have no type, and its rows cannot be compared.
    Header,
}

/// What opening a file needs to know of the run.
#[derive(Clone, Copy)]
pub struct Opening<'a> {
    /// For each key, the names that it may have on this side. A text file's header is found by them.
    pub keys: &'a [Vec<String>],
    /// Gives the form in which names are compared. Two that are the same in it are one name.
    pub name_form: fn(&str) -> String,
    pub extent: Extent,
    /// A row of empty fields cannot be passed over, since it may be a table's row of NULLs and no key tells.
    pub refuses_empty_rows: bool,
    /// The side's place in a pair of files that are opened at once.
    pub twin: Option<Twin<'a>>,
    pub control: &'a Control,
}

impl Opening<'_> {
    /// Whether the header may be further down than the first line that is not blank.
    fn looks_past_titles(&self) -> bool {
        !self.control.confinement.hides_values
    }

    /// Whether a line with these fields is the header.
    fn finds_keys(&self, names: &[String]) -> bool {
        let names: HashSet<_> = names.iter().map(|name| (self.name_form)(name)).collect();
        self.keys.iter().all(|spellings| spellings.iter().any(|key| names.contains(&(self.name_form)(key))))
    }

    fn is_key(&self, name: &str) -> bool {
        self.keys.iter().flatten().any(|key| (self.name_form)(key) == (self.name_form)(name))
    }
}

impl OpenFile {
    pub(super) fn new(columns: Vec<Column>, content: FileContent, rows: Count) -> Self {
        Self {
            columns,
            content,
            rows,
            files: Count::default(),
            bytes: 0,
            lacks_header: false,
            file_ends: Vec::new(),
            shaping: None,
        }
    }

    /// The rows, with these inputs. They are read into a spool where the files are streams, or have a `where` or
    /// `computed` columns. Other files' parts are read where they are.
    pub fn fetch(&self, inputs: &[&Input], control: &Control) -> Result<StoredRows> {
        let Some(shaping) = &self.shaping else { return self.fetch_stored(inputs, control) };
        let own = Vec::from_iter(inputs.iter().copied().filter(|input| shaping.is_own(input)));
        let mut read = Vec::from_iter(&shaping.read);
        // One download then serves both.
        let is_lake = matches!(self.content, FileContent::Lake(_));
        if is_lake {
            read.extend(own.iter().filter(|input| shaping.read.iter().all(|other| other.position != input.position)));
        }
        let operands = self.fetch_stored(&read, control)?;
        let stored = if own.is_empty() || is_lake { operands.clone() } else { self.fetch_stored(&own, control)? };
        let shaped = shaping.apply(&*operands.table, &*stored.table, inputs, control)?;
        Ok(StoredRows { table: Arc::new(shaped), bytes: stored.bytes })
    }

    fn fetch_stored(&self, inputs: &[&Input], control: &Control) -> Result<StoredRows> {
        let mut spool = Spool::for_a_side(control.memory);
        match &self.content {
            FileContent::Parts(table) => return Ok(StoredRows { table: table.clone(), bytes: self.bytes }),
            FileContent::Lake(lake) => return lake.open(inputs),
            FileContent::Streams(streams) => {
                let parts: Option<Vec<_>> = streams.iter().map(|stream| stream.parts()).collect::<Result<_>>()?;
                if let Some(tables) = parts {
                    let mut union = Union::default();
                    tables.into_iter().for_each(|table| union.push_shared(table, (0..self.columns.len()).collect()));
                    return Ok(StoredRows { table: Arc::new(union), bytes: self.bytes });
                }
                streams.iter().try_for_each(|stream| batches::read(&**stream, inputs, &mut spool, control))?;
            }
            FileContent::PartitionedStreams(streams) => streams.read(inputs, &mut spool, control)?,
        }
        Ok(StoredRows { table: Arc::new(spool), bytes: self.bytes })
    }
}

/// Opens the files of a side, which must all have one format.
pub(super) fn open(side: &FileSide, opening: Opening<'_>) -> Result<OpenFile> {
    let found = data_files(side, opening.control)?;
    let partitions = Partitions::of(&found, &side.options)?;
    let found = Vec::from_iter(found.into_iter().map(|found| found.file));
    let files = Count::exact(found.len() as u64);
    let bytes = found.iter().map(Watched::len).sum();
    let formats = found.iter().map(|file| format_of(side, file.content_name())).collect::<Result<Vec<_>>>()?;
    if let Some(odd) = formats.iter().position(|format| *format != formats[0]) {
        let first = partitions::without_values(&found[0].name);
        let cause = format!("its format is not that of '{first}'. Narrow the glob, or set `format`");
        return Err(unreadable(&found[odd].name, cause));
    }
    if side.options.skip_footer > 0 && !matches!(formats[0], FileFormat::Csv | FileFormat::Excel) {
        return Err(Error::Config(
            "`skip_footer` is for CSV and Excel files. Leave out other rows with `where`.".into(),
        ));
    }
    if side.options.escape_char.is_some() && formats[0] != FileFormat::Csv {
        return Err(Error::Config("`escape_char` is for CSV files.".into()));
    }
    let twin = opening.twin.and_then(|twin| twin.for_large_text(formats[0], &found));
    let opening = Opening { keys: &partitions.other_keys(opening.keys), twin, ..opening };
    let open = |found| match formats[0] {
        FileFormat::Csv => csv::open(found, &side.options, opening),
        FileFormat::Parquet => parquet::open(found),
        FileFormat::Json | FileFormat::Ndjson => json::open(found, &side.options, opening),
        FileFormat::Excel => excel::open(found, &side.options, opening),
        FileFormat::Arrow => batches::open(found, batches::Encoding::Arrow),
        FileFormat::Avro => batches::open(found, batches::Encoding::Avro),
        FileFormat::Orc => batches::open(found, batches::Encoding::Orc),
    };
    let declares_types =
        matches!(formats[0], FileFormat::Parquet | FileFormat::Arrow | FileFormat::Avro | FileFormat::Orc);
    let opened = match (partitions.is_empty(), declares_types) {
        (true, _) => open(found)?,
        (false, true) => partitions.open_typed(found, open, opening)?,
        (false, false) => partitions.added_to_text(open(found)?, opening)?,
    };
    let names = Vec::from_iter(opened.columns.iter().map(|column| column.name.clone()));
    Ok(OpenFile { files, bytes, lacks_header: !declares_types && !opening.finds_keys(&names), ..opened })
}

/// The side's files, each taken out of any zip archive. Empty parts are left out, unless there is no other.
fn data_files(side: &FileSide, control: &Control) -> Result<Vec<FoundFile>> {
    let mut filled = Vec::new();
    let mut empty = Vec::new();
    for FoundFile { mut file, partition } in finding::find(side, control)? {
        // A workbook is a zip archive too.
        if format_of(side, &file.name)? != FileFormat::Excel || file.name.to_ascii_lowercase().ends_with(".zip") {
            file = file.unzipped(control)?;
        }
        // The other formats' writers leave a schema even where there are no rows, so no bytes means a failed write.
        let may_be_empty = matches!(
            format_of(side, file.content_name())?,
            FileFormat::Csv | FileFormat::Json | FileFormat::Ndjson | FileFormat::Orc
        );
        let files = if may_be_empty && file.len() == 0 { &mut empty } else { &mut filled };
        files.push(FoundFile { file, partition });
    }
    Ok(if filled.is_empty() { empty } else { filled })
}

/// A file's format: the side's `format`, or else what its suffix says, or else CSV.
pub(super) fn format_of(side: &FileSide, name: &str) -> Result<FileFormat> {
    let suffix = suffix_of(name);
    if ["7z", "rar", "tar", "tgz"].contains(&suffix.as_str()) {
        return Err(Error::Config(format!("'{name}' is a .{suffix} archive, which is not read. Unpack it first.")));
    }
    Ok(side.format.or(format_by_suffix(&suffix)).unwrap_or(FileFormat::Csv))
}

/// The suffix before any such as `.gz`, in lower case.
fn suffix_of(name: &str) -> String {
    Path::new(unpacked_name(name)).extension().unwrap_or_default().to_string_lossy().to_ascii_lowercase()
}

/// The name less any suffixes such as `.gz`.
fn unpacked_name(mut name: &str) -> &str {
    while let Some(suffix) = PACKED_SUFFIXES.iter().find(|suffix| name.to_ascii_lowercase().ends_with(*suffix)) {
        name = &name[..name.len() - suffix.len()];
    }
    name
}

fn format_by_suffix(suffix: &str) -> Option<FileFormat> {
    Some(match suffix {
        "csv" | "tsv" => FileFormat::Csv,
        "parquet" | "pq" => FileFormat::Parquet,
        "json" | "ndjson" | "jsonl" => FileFormat::Json,
        "arrow" | "arrows" | "ipc" | "feather" => FileFormat::Arrow,
        "avro" => FileFormat::Avro,
        "orc" => FileFormat::Orc,
        "xlsx" | "xlsm" | "xlsb" | "xls" | "ods" => FileFormat::Excel,
        _ => return None,
    })
}

/// The error of a file that cannot be read. The cause must be in our own words: a decoder's are added with
/// [`Error::quoting`].
pub(super) fn unreadable(name: &str, cause: impl std::fmt::Display) -> Error {
    let message = |name: &str| format!("The file '{name}' cannot be read: {cause}.");
    match partitions::without_values(name) {
        hidden if hidden == name => Error::Connector(message(name)),
        hidden => Error::Connector(message(&hidden)).withholding(RowText::volunteered(message(name))),
    }
}

/// Runs a decoder, and turns its panic into an error. Some panic on a damaged file, which is no bug of ours.
pub(super) fn catching_panics<T, E: ToString>(decode: impl FnOnce() -> Result<T, E>) -> Result<T, String> {
    match catch_unwind(AssertUnwindSafe(decode)) {
        Ok(outcome) => outcome.map_err(|error| error.to_string()),
        Err(_) => Err("its data does not decode".into()),
    }
}
