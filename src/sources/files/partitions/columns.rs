//! Reads files' rows with their partitions' columns beside them.

use polars::prelude::*;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::base::control::Control;
use crate::base::error::{Error, Result};
use crate::plan::Input;
use crate::sources::files::batches::{self, Stream};
use crate::sources::parts::{Lines, SharedTable, Table, digest_of, part_starts};
use crate::table::frame::{self, Batch, Spool};

/// A folder's value, as text like a CSV file's.
pub type FolderValue = Option<String>;

/// The columns that follow the files' own.
pub struct PartitionColumns {
    /// The position of the first of these columns.
    pub start: usize,
    /// Each column's value in each file.
    columns: Vec<Vec<FolderValue>>,
}

/// Rows that follow one another in one file.
struct FileRun {
    file: usize,
    rows: usize,
}

impl PartitionColumns {
    pub fn after(own_columns: usize) -> Self {
        Self { start: own_columns, columns: Vec::new() }
    }

    pub fn push(&mut self, cells: Vec<FolderValue>) {
        self.columns.push(cells);
    }

    pub fn is_empty(&self) -> bool {
        self.columns.is_empty()
    }

    /// An input's value in each file, or `None` if it is one of the files' own columns.
    fn cells(&self, input: &Input) -> Option<&[FolderValue]> {
        Some(&self.columns[input.position.checked_sub(self.start)?])
    }

    /// The inputs that the files hold themselves.
    fn own<'i>(&self, inputs: &[&'i Input]) -> Vec<&'i Input> {
        inputs.iter().copied().filter(|input| input.position < self.start).collect()
    }

    /// A batch of all the inputs, from a batch of those that the files hold and the runs of its rows.
    fn joined(&self, inputs: &[&Input], own: Batch, runs: &[FileRun]) -> Result<Batch> {
        let mut own = own.into_iter();
        let column = |input: &&Input| {
            let Some(cells) = self.cells(input) else {
                return own.next().ok_or_else(|| Error::Internal("A batch lacks a column".into()));
            };
            let rows = runs.iter().flat_map(|run| std::iter::repeat_n(cells[run.file].as_deref(), run.rows));
            Ok(StringChunked::from_iter_options(PlSmallStr::EMPTY, rows).into_series())
        };
        inputs.iter().map(column).collect()
    }
}

/// A table in parts, with its partitions' columns after its own.
pub struct PartitionedTable {
    own: SharedTable,
    part_starts: Vec<usize>,
    /// The number of rows in each file and all before it.
    file_ends: Vec<usize>,
    added: PartitionColumns,
}

impl PartitionedTable {
    pub fn new(own: SharedTable, file_ends: Vec<usize>, added: PartitionColumns) -> Self {
        let part_starts = part_starts(&*own);
        Self { own, part_starts, file_ends, added }
    }

    /// The files that these rows of a part come from, in order.
    fn runs(&self, part: usize, rows: Option<&[IdxSize]>) -> Vec<FileRun> {
        let start = self.part_starts[part];
        let wanted = rows.map_or(self.part_sizes()[part], <[_]>::len);
        let mut runs = Vec::new();
        let mut done = 0;
        while done < wanted {
            let row = start + rows.map_or(done, |rows| rows[done] as usize);
            let file = self.file_ends.partition_point(|&end| end <= row);
            let end = self.file_ends[file] - start;
            let until = rows.map_or(end.min(wanted), |rows| rows.partition_point(|&row| (row as usize) < end));
            runs.push(FileRun { file, rows: until - done });
            done = until;
        }
        runs
    }
}

impl Table for PartitionedTable {
    fn part_sizes(&self) -> &[usize] {
        self.own.part_sizes()
    }

    fn read(&self, part: usize, inputs: &[&Input], rows: Option<&[IdxSize]>) -> Result<Batch> {
        let own = self.added.own(inputs);
        let own = if own.is_empty() { Batch::new() } else { self.own.read(part, &own, rows)? };
        self.added.joined(inputs, own, &self.runs(part, rows))
    }

    fn lines(&self, hashed: &[&Input]) -> Option<Box<dyn Lines + '_>> {
        let added = hashed.iter().enumerate().filter_map(|(at, input)| Some((at, self.added.cells(input)?)));
        let added = added.collect();
        Some(Box::new(PartitionedLines { table: self, own: self.own.lines(&self.added.own(hashed))?, added }))
    }

    fn digest(&self, part: usize, input: &Input) -> Result<Option<u128>> {
        let Some(cells) = self.added.cells(input) else { return self.own.digest(part, input) };
        let folders = Vec::from_iter(self.runs(part, None).iter().map(|run| (&cells[run.file], run.rows)));
        Ok(Some(digest_of(&[format!("{folders:?}").as_bytes()])))
    }

    fn is_columnar(&self) -> bool {
        self.own.is_columnar()
    }

    fn check_unchanged(&self) -> Result<()> {
        self.own.check_unchanged()
    }
}

struct PartitionedLines<'a> {
    table: &'a PartitionedTable,
    own: Box<dyn Lines + 'a>,
    /// The hashed partition columns, each with its place among the hashed inputs.
    added: Vec<(usize, &'a [FolderValue])>,
}

impl Lines for PartitionedLines<'_> {
    fn spelling(&self) -> String {
        self.added.iter().fold(self.own.spelling(), |spelling, (at, _)| format!("{spelling}, folder {at}"))
    }

    fn read(
        &self,
        part: usize,
        inputs: &[&Input],
        rows: Option<&[IdxSize]>,
        hashes: &mut [u64],
    ) -> Result<(Batch, usize)> {
        let (own, bytes) = self.own.read(part, &self.table.added.own(inputs), rows, hashes)?;
        let runs = self.table.runs(part, rows);
        let mut hashes = hashes.iter_mut();
        for run in runs.iter().filter(|_| !self.added.is_empty()) {
            let folders = format!("{:?}", Vec::from_iter(self.added.iter().map(|(_, cells)| &cells[run.file])));
            hashes.by_ref().take(run.rows).for_each(|hash| *hash = xxh3_64_with_seed(folders.as_bytes(), *hash));
        }
        Ok((self.table.added.joined(inputs, own, &runs)?, bytes))
    }
}

/// Streams, with their partitions' columns after their own.
pub struct PartitionedStreams {
    /// The streams, each with its file's number.
    pub streams: Vec<(Box<dyn Stream>, usize)>,
    pub added: PartitionColumns,
    /// A column of the files, which is read to count the rows where only partition columns are wanted.
    pub any_input: Option<Input>,
}

impl PartitionedStreams {
    pub fn read(&self, inputs: &[&Input], spool: &mut Spool, control: &Control) -> Result<()> {
        let mut own = self.added.own(inputs);
        if own.is_empty() {
            let unreadable = || Error::Config("The partitions' files have no column that can be read.".into());
            own.push(self.any_input.as_ref().ok_or_else(unreadable)?);
        }
        for (stream, file) in &self.streams {
            let mut rows = Spool::default();
            batches::read(&**stream, &own, &mut rows, control)?;
            for batch in rows.iter() {
                let batch = batch?;
                let run = FileRun { file: *file, rows: frame::height(&batch) };
                spool.push(self.added.joined(inputs, batch, &[run])?)?;
            }
        }
        Ok(())
    }
}
