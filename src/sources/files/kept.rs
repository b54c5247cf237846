//! The cells that were collected from JSON and spreadsheet files. Only those with a value are kept, so the cost of
//! a table whose rows each have a few of many fields follows its size.
//!
//! A row that the target writes as the source does is not kept twice. It is borrowed from the source's cells.

use std::io::Write;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use polars::prelude::*;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::base::error::{Error, Result};
use crate::plan::Input;
use crate::sources::parts::{Lines, Table};
use crate::table::frame::{Batch, SPOOL_MEMORY_BYTES, Scratch};
use crate::table::types::Type;

/// The mark that starts a kept string, to tell it from a number or a document with the same spelling.
pub const STRING_MARK: &str = "\"";

/// The bytes before a cell's text.
const CELL_HEAD_BYTES: usize = 6;
const BYTES_PER_PART: usize = 2 << 20;
/// The most rows times columns in a part. It counts the NULLs of each column that has a cell, as they take room once
/// the part is read.
const AREA_PER_PART: usize = 1 << 22;
const ROWS_PER_PART: usize = 1 << 18;

/// A part that is being filled, row by row.
#[derive(Default)]
pub struct OpenPart {
    /// How many columns have a cell in this part, or more where it borrows rows.
    pub width: usize,
    /// Each cell is its column in two bytes, the length of its text in four, and that text.
    cells: Vec<u8>,
    /// Where each row's cells end.
    row_ends: Vec<u32>,
    loans: Vec<Loan>,
}

/// Rows of a part whose cells are those of some rows in one part of the lender.
struct Loan {
    rows: Range<usize>,
    lender_part: usize,
    /// The place of the first of them in the lender's part.
    lender_row: usize,
}

impl OpenPart {
    #[inline]
    pub fn push(&mut self, column: usize, mark: &str, text: &str) {
        self.cells.extend((column as u16).to_le_bytes());
        self.cells.extend(((mark.len() + text.len()) as u32).to_le_bytes());
        self.cells.extend(mark.as_bytes());
        self.cells.extend(text.as_bytes());
    }

    pub fn end_row(&mut self) -> Result<()> {
        let too_long = |_| Error::Config("A row is longer than the limit of 4 GB.".into());
        self.row_ends.push(self.cells.len().try_into().map_err(too_long)?);
        Ok(())
    }

    /// Adds the rows that have these numbers in the lender.
    pub fn borrow(&mut self, mut rows: Range<usize>, lender: &KeptCells) -> Result<()> {
        while !rows.is_empty() {
            let lender_part = lender.parts.partition_point(|part| part.rows.end <= rows.start);
            let lent = &lender.parts[lender_part];
            let count = lent.rows.end.min(rows.end) - rows.start;
            if self.loans.last().is_none_or(|last| last.lender_part != lender_part) {
                self.width += lent.width;
            }
            let lender_row = rows.start - lent.rows.start;
            self.loans.push(Loan { rows: self.rows()..self.rows() + count, lender_part, lender_row });
            (0..count).try_for_each(|_| self.end_row())?;
            rows.start += count;
        }
        Ok(())
    }

    pub fn rows(&self) -> usize {
        self.row_ends.len()
    }

    pub fn is_full(&self) -> bool {
        self.rows() >= ROWS_PER_PART || self.cells.len() >= BYTES_PER_PART || self.rows() * self.width >= AREA_PER_PART
    }
}

/// The cells of a whole table, part by part.
#[derive(Default)]
pub struct KeptCells {
    parts: Vec<StoredPart>,
    sizes: Vec<usize>,
    bytes_in_memory: usize,
    scratch: Scratch,
    /// The table that rows are borrowed from, which borrows none itself.
    lender: Option<Arc<KeptCells>>,
}

struct StoredPart {
    /// The numbers of its rows in the table.
    rows: Range<usize>,
    width: usize,
    place: Place,
    loans: Vec<Loan>,
}

/// Where a part's bytes are: its cells, and then the end of each row.
enum Place {
    InMemory(Bytes),
    InFile(Range<u64>),
}

/// A part's own cells, while they are read.
struct KeptPart {
    cells: Bytes,
    row_ends: Bytes,
}

/// Finds the cells of one part's rows, its own or borrowed ones.
struct RowFinder<'a> {
    own: KeptPart,
    loans: &'a [Loan],
    lender: Option<&'a KeptCells>,
    /// The lender's part that was last read, with its number.
    lent: Option<(usize, KeptPart)>,
}

impl RowFinder<'_> {
    /// The part that has a row's cells, and the row's place in it.
    #[inline]
    fn find(&mut self, row: usize) -> Result<(&KeptPart, usize)> {
        let next_loan = self.loans.get(self.loans.partition_point(|loan| loan.rows.end <= row));
        let Some(loan) = next_loan.filter(|loan| loan.rows.contains(&row)) else { return Ok((&self.own, row)) };
        self.lent.take_if(|(number, _)| *number != loan.lender_part);
        let (_, part) = match &mut self.lent {
            Some(lent) => lent,
            none => {
                let lender = self.lender.ok_or_else(|| Error::Internal("Rows were borrowed from no table".into()))?;
                none.insert((loan.lender_part, lender.part(loan.lender_part)?))
            }
        };
        Ok((part, loan.lender_row + row - loan.rows.start))
    }
}

impl KeptCells {
    pub fn borrowing_from(lender: Option<Arc<Self>>) -> Self {
        Self { lender, ..Self::default() }
    }

    pub fn push(&mut self, mut part: OpenPart) -> Result<()> {
        if part.rows() == 0 {
            return Ok(());
        }
        let first_row = self.parts.last().map_or(0, |last| last.rows.end);
        let rows = first_row..first_row + part.rows();
        part.cells.extend(part.row_ends.drain(..).flat_map(u32::to_le_bytes));
        let place = if self.bytes_in_memory + part.cells.len() <= SPOOL_MEMORY_BYTES {
            self.bytes_in_memory += part.cells.len();
            Place::InMemory(Bytes::copy_from_slice(&part.cells))
        } else {
            Place::InFile(self.scratch.append(|file| file.write_all(&part.cells))?)
        };
        self.sizes.push(rows.len());
        self.parts.push(StoredPart { rows, width: part.width, place, loans: part.loans });
        Ok(())
    }

    fn part(&self, part: usize) -> Result<KeptPart> {
        let mut cells = match &self.parts[part].place {
            Place::InMemory(bytes) => bytes.clone(),
            Place::InFile(range) => self.scratch.mapped(range)?,
        };
        let row_ends = cells.split_off(cells.len() - size_of::<u32>() * self.sizes[part]);
        Ok(KeptPart { cells, row_ends })
    }
}

/// For each column up to the last that is wanted, its place among the inputs.
fn places_among(inputs: &[&Input]) -> Vec<Option<usize>> {
    let mut places = vec![None; inputs.iter().map(|input| input.position + 1).max().unwrap_or(0)];
    for (at, input) in inputs.iter().enumerate().rev() {
        places[input.position] = Some(at);
    }
    places
}

/// A column that is being read, with a NULL for each row that has no cell in it.
struct Padded {
    cells: StringChunkedBuilder,
    rows: usize,
}

impl Padded {
    fn pad(&mut self, rows: usize) {
        (self.rows..rows).for_each(|_| self.cells.append_null());
        self.rows = rows;
    }

    fn set(&mut self, row: usize, kept: &str, ty: &Type) {
        self.pad(row);
        self.rows += 1;
        match (kept.strip_prefix(STRING_MARK), ty) {
            (Some(text), Type::Json) => self.cells.append_value(serde_json::Value::from(text).to_string()),
            (text, _) => self.cells.append_value(text.unwrap_or(kept)),
        }
    }
}

impl KeptPart {
    /// Each cell of a row, as its column and its text.
    #[inline]
    fn cells_of(&self, row: usize) -> impl Iterator<Item = (usize, &[u8])> {
        let end_of = |row: usize| u32::from_le_bytes(self.row_ends.as_chunks().0[row]) as usize;
        let mut rest = &self.cells[row.checked_sub(1).map_or(0, end_of)..end_of(row)];
        std::iter::from_fn(move || {
            let (column, after) = rest.split_first_chunk()?;
            let (length, after) = after.split_first_chunk()?;
            let text;
            (text, rest) = after.split_at(u32::from_le_bytes(*length) as usize);
            Some((u16::from_le_bytes(*column).into(), text))
        })
    }
}

impl KeptCells {
    /// The inputs of these rows of a part, as columns. `see` is shown each cell of those rows too, with its row's place among
    /// them and its column.
    fn columns(
        &self,
        part: usize,
        inputs: &[&Input],
        rows: Option<&[IdxSize]>,
        mut see: impl FnMut(usize, usize, &[u8]),
    ) -> Result<Batch> {
        let height = rows.map_or(self.sizes[part], <[_]>::len);
        let mut finder = RowFinder {
            own: self.part(part)?,
            loans: &self.parts[part].loans,
            lender: self.lender.as_deref(),
            lent: None,
        };
        let places = places_among(inputs);
        let mut columns = Vec::from_iter(inputs.iter().map(|_| None::<Box<Padded>>));
        let empty = || Box::new(Padded { cells: StringChunkedBuilder::new(PlSmallStr::EMPTY, height), rows: 0 });
        for number in 0..height {
            let (holder, row) = finder.find(rows.map_or(number, |rows| rows[number] as usize))?;
            for (column, text) in holder.cells_of(row) {
                see(number, column, text);
                if let Some(&Some(at)) = places.get(column) {
                    let text = str::from_utf8(text).map_err(|error| Error::Internal(error.to_string()))?;
                    columns[at].get_or_insert_with(empty).set(number, text, &inputs[at].stored);
                }
            }
        }
        let nulls = Series::full_null(PlSmallStr::EMPTY, height, &DataType::String);
        let finish = |mut column: Box<Padded>| {
            column.pad(height);
            column.cells.finish().into_series()
        };
        let columns = Vec::from_iter(columns.into_iter().map(|column| column.map(finish)));
        let column = |input: &&Input| places[input.position].and_then(|at| columns[at].clone());
        Ok(inputs.iter().map(|input| column(input).unwrap_or_else(|| nulls.clone())).collect())
    }
}

impl Table for KeptCells {
    fn part_sizes(&self) -> &[usize] {
        &self.sizes
    }

    fn read(&self, part: usize, inputs: &[&Input], rows: Option<&[IdxSize]>) -> Result<Batch> {
        self.columns(part, inputs, rows, |_, _, _| {})
    }

    fn lines(&self, hashed: &[&Input]) -> Option<Box<dyn Lines + '_>> {
        Some(Box::new(KeptLines { table: self, places: places_among(hashed) }))
    }
}

struct KeptLines<'a> {
    table: &'a KeptCells,
    places: Vec<Option<usize>>,
}

impl Lines for KeptLines<'_> {
    fn spelling(&self) -> String {
        "kept cells".into()
    }

    fn read(
        &self,
        part: usize,
        inputs: &[&Input],
        rows: Option<&[IdxSize]>,
        hashes: &mut [u64],
    ) -> Result<(Batch, usize)> {
        let seed = hashes.first().copied().unwrap_or_default();
        // A sum, since fields come in any order. Each column has its own seed, so values cannot trade places.
        let own_seed = |place: usize| xxh3_64_with_seed(&place.to_le_bytes(), seed);
        let seeds = Vec::from_iter(self.places.iter().map(|place| place.map(own_seed)));
        let mut bytes = 0;
        let batch = self.table.columns(part, inputs, rows, |row, column, text| {
            bytes += CELL_HEAD_BYTES + text.len();
            if let Some(&Some(seed)) = seeds.get(column) {
                hashes[row] = hashes[row].wrapping_add(xxh3_64_with_seed(text, seed));
            }
        })?;
        Ok((batch, bytes))
    }
}
