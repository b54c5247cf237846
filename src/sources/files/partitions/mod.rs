//! Hive partitions: `name=value` folders, which hold a column's value for every row of the files in them.
//!
//! [`Partitions`] takes a side's files, and adds those columns to the table that they are opened as. Read
//! `Partitions::of` first. `columns` puts the values beside the rows as they are read.

mod columns;

use std::sync::Arc;

use std::collections::BTreeSet;

use indexmap::IndexMap;
use percent_encoding::percent_decode_str;

pub use self::columns::PartitionedStreams;
use self::columns::{FolderValue, PartitionColumns, PartitionedTable};
use super::finding::FoundFile;
use super::inference::Inference;
use super::union::{SharedColumns, Union};
use super::{Extent, FileContent, OpenFile, Opening, Watched, unreadable};
use crate::base::error::{Error, Result};
use crate::base::prose::listed;
use crate::base::trace::Count;
use crate::config::FileOptions;
use crate::plan::{self, Input, folded};
use crate::sources::parts::Table;
use crate::table::frame::Cells;
use crate::table::types::Column;
use crate::table::value::{self, Exact, Value};

const NULL_FOLDER: &str = "__HIVE_DEFAULT_PARTITION__";
const WAY_OUT: &str = "To read the files alone, set `options: {hive_partitioning: false}`.";

/// The columns that the folders of a side's files name.
pub struct Partitions<'a> {
    files: Vec<String>,
    /// Each column's value in each file.
    columns: IndexMap<String, Vec<FolderValue>>,
    options: &'a FileOptions,
}

pub fn is_partition(folder: &str) -> bool {
    folder.find('=').is_some_and(|at| at > 0)
}

/// The path less the values of its partitions, which are values from rows.
pub fn without_values(path: &str) -> String {
    let Some((folders, file)) = path.rsplit_once('/') else { return path.into() };
    let hidden = folders.split('/').map(|folder| match folder.split_once('=') {
        Some((name, _)) => format!("{name}=*"),
        None => folder.into(),
    });
    format!("{}/{file}", Vec::from_iter(hidden).join("/"))
}

/// The value that a file's folders give each column.
fn cells_of(found: &FoundFile) -> Result<IndexMap<String, FolderValue>> {
    let fault = |cause: &str| unreadable(&found.file.name, cause).advising(WAY_OUT);
    let decoded = |text| match percent_decode_str(text).decode_utf8() {
        Ok(text) => Ok(text.into_owned()),
        Err(_) => Err(fault("its folder's name has percent escapes that are not UTF-8")),
    };
    let mut cells = IndexMap::new();
    for (name, value) in found.partition.iter().filter_map(|folder| folder.split_once('=')) {
        let name = decoded(name)?;
        let cell = Some(decoded(value)?).filter(|value| value != NULL_FOLDER);
        if *cells.entry(name.clone()).or_insert_with(|| cell.clone()) != cell {
            return Err(fault(&format!("its folders give the column '{name}' two values")));
        }
    }
    Ok(cells)
}

impl<'a> Partitions<'a> {
    /// Reads the files' folders, which must all name the same columns.
    pub fn of(found: &[FoundFile], options: &'a FileOptions) -> Result<Self> {
        let mut columns = IndexMap::from_iter(cells_of(&found[0])?.into_keys().map(|name| (name, Vec::new())));
        for one in found {
            let cells = cells_of(one)?;
            if BTreeSet::from_iter(cells.keys()) != BTreeSet::from_iter(columns.keys()) {
                let named = |names: String| if names.is_empty() { "no column".into() } else { names };
                let own = named(listed(cells.keys()));
                let shared = named(listed(columns.keys()));
                let cause = format!("its folders are partitions by {own}, and an earlier file's by {shared}");
                return Err(unreadable(&one.file.name, cause).advising(WAY_OUT));
            }
            for (name, cell) in cells {
                columns[&name].push(cell);
            }
        }
        Ok(Self { files: found.iter().map(|one| one.file.name.clone()).collect(), columns, options })
    }

    pub fn is_empty(&self) -> bool {
        self.columns.is_empty()
    }

    /// The keys that are no partition columns, and that a header must therefore hold.
    pub fn other_keys(&self, keys: &[Vec<String>]) -> Vec<Vec<String>> {
        let is_partition = |key: &String| self.columns.keys().any(|name| folded(name) == folded(key));
        keys.iter().filter(|spellings| !spellings.iter().any(is_partition)).cloned().collect()
    }

    /// Adds the columns to text files, which were opened together since their types follow from all of them.
    pub fn added_to_text(&self, mut opened: OpenFile, opening: Opening<'_>) -> Result<OpenFile> {
        let ends = std::mem::take(&mut opened.file_ends);
        self.check_agreement(&opened, |row| ends.partition_point(|&end| end <= row), opening)?;
        let added = self.add_columns(&mut opened.columns);
        if let FileContent::Parts(table) = &mut opened.content
            && !added.is_empty()
        {
            *table = Arc::new(PartitionedTable::new(table.clone(), ends, added));
        }
        Ok(opened)
    }

    /// Opens files that declare their types one by one, to learn whose rows are whose.
    pub fn open_typed(
        &self,
        files: Vec<Watched>,
        open: impl Fn(Vec<Watched>) -> Result<OpenFile>,
        opening: Opening<'_>,
    ) -> Result<OpenFile> {
        let mut layout = SharedColumns::default();
        let mut columns = Vec::new();
        let mut union = Union::default();
        let mut ends = Vec::new();
        let mut streams = Vec::new();
        for (at, file) in files.into_iter().enumerate() {
            opening.control.cancel.check()?;
            let opened = open(vec![file])?;
            self.check_agreement(&opened, |_| at, opening)?;
            let places = layout.typed_places(&self.files[at], opened.columns, &mut columns)?;
            match opened.content {
                FileContent::Parts(table) if streams.is_empty() => {
                    ends.push(ends.last().unwrap_or(&0) + table.rows());
                    union.push_shared(table, places);
                }
                FileContent::Streams(own) if ends.is_empty() => {
                    streams.extend(own.into_iter().map(|stream| (stream, at)))
                }
                _ => return Err(Error::Internal("Files of one format were opened in two ways".into())),
            }
        }
        let fallback = columns.iter().enumerate().find(|(_, column)| plan::is_comparable(&column.ty));
        let any_input = fallback.map(|(at, column)| Input::unchanged(at, column));
        let added = self.add_columns(&mut columns);
        if ends.is_empty() {
            let content = FileContent::PartitionedStreams(Box::new(PartitionedStreams { streams, added, any_input }));
            return Ok(OpenFile::new(columns, content, Count::default()));
        }
        let rows = Count::exact(union.rows() as u64);
        Ok(OpenFile::new(
            columns,
            FileContent::Parts(Arc::new(PartitionedTable::new(Arc::new(union), ends, added))),
            rows,
        ))
    }

    /// Appends the columns that the files do not have themselves.
    fn add_columns(&self, columns: &mut Vec<Column>) -> PartitionColumns {
        let mut added = PartitionColumns::after(columns.len());
        let is_null = |text: &String| self.options.null_values.iter().any(|all| all.0.contains(text));
        for (name, cells) in &self.columns {
            if place_of(name, &columns[..added.start]).is_some() {
                continue;
            }
            let cells = Vec::from_iter(cells.iter().map(|cell| cell.clone().filter(|text| !is_null(text))));
            let mut inference = Inference::new(self.options);
            cells.iter().flatten().for_each(|text| inference.see(text));
            columns.push(Column { name: name.clone(), ty: inference.ty(), storage: inference.storage(false, false) });
            added.push(cells);
        }
        added
    }

    /// Fails where a file holds a partition's column too, with another value than its folder. Readers disagree on which
    /// is right.
    fn check_agreement(&self, opened: &OpenFile, file_of: impl Fn(usize) -> usize, opening: Opening<'_>) -> Result<()> {
        let in_both = self.columns.iter().filter_map(|(name, folders)| {
            let at = place_of(name, &opened.columns).filter(|&at| plan::is_comparable(&opened.columns[at].ty))?;
            Some((Input::unchanged(at, &opened.columns[at]), folders))
        });
        let (inputs, folders): (Vec<Input>, Vec<_>) = in_both.unzip();
        if inputs.is_empty() || opening.extent == Extent::Header {
            return Ok(());
        }
        let inputs = Vec::from_iter(&inputs);
        let table = opened.fetch(&inputs, opening.control)?.table;
        let mut start = 0;
        for (part, &size) in table.part_sizes().iter().enumerate() {
            opening.control.cancel.check()?;
            for ((series, input), folders) in table.read(part, &inputs, None)?.iter().zip(&inputs).zip(&folders) {
                let cells = Cells::new(series, &input.stored)?;
                let differs = |&row: &usize| !agrees(&cells.get(row), folders[file_of(start + row)].as_deref());
                if let Some(row) = (0..size).find(differs) {
                    let cause = format!("its column '{}' holds another value than its folder's name does", input.name);
                    return Err(unreadable(&self.files[file_of(start + row)], cause).advising(WAY_OUT));
                }
            }
            start += size;
        }
        Ok(())
    }
}

/// The place of the column of this name, or else of one that differs from it only in case.
fn place_of(name: &str, columns: &[Column]) -> Option<usize> {
    let exact = columns.iter().position(|column| column.name == name);
    exact.or_else(|| columns.iter().position(|column| folded(&column.name) == folded(name)))
}

/// Whether a file's own value is the one that its folder names. Writers pad numbers, as in `month=03`, and name the
/// folders of NULL and of the empty text alike.
fn agrees(own: &Value<'_>, folder: Option<&str>) -> bool {
    match (own, folder) {
        (Value::Null, _) => matches!(folder, None | Some("" | "NULL" | "null")),
        (_, None) => matches!(own, Value::Text(text) if text.is_empty()),
        (Value::Integer(number) | Value::Decimal(number), Some(text))
            if Exact::parse(text).as_ref() == Some(number) =>
        {
            true
        }
        (_, Some(text)) => value::equal(own, &Value::Text(text.into())),
    }
}
