//! A file as parts that can be read in any order, a few columns at a time.

use polars::prelude::*;
use polars_arrow::bitmap::MutableBitmap;
use polars_parquet::read::Filter;
use rayon::prelude::*;

use super::chunk::Levels;
use super::file::{ParquetFile, decoded_size};
use super::flat::Flat;
use super::schema::ParquetColumn;
use crate::base::error::Result;
use crate::plan::Input;
use crate::sources::files::batches::rows_per_batch;
use crate::sources::parts::{Table, digest_of};
use crate::table::frame::arrow::{field_reader, logical_type, native_series};
use crate::table::frame::{self, Batch};
use crate::table::types::Type;
use crate::table::value::Value;

/// A row group with more rows, or with more bytes in one chunk, is read in several parts.
const ROWS_PER_PART: usize = 1 << 20;
const BYTES_PER_PART: usize = 128 << 20;
/// The fewest rows in a part. Writers put this many values in a page however large they are, and each part would unpack
/// the whole page.
const FEWEST_ROWS_PER_PART: usize = 1 << 10;

pub struct ParquetTable {
    file: ParquetFile,
    parts: Vec<GroupPart>,
    sizes: Vec<usize>,
}

/// Some rows of one row group that follow one another.
#[derive(Clone, Copy)]
struct GroupPart {
    group: usize,
    /// The number of the part's first row in the group.
    start: usize,
    size: usize,
}

impl ParquetTable {
    pub fn new(file: ParquetFile) -> Self {
        let mut parts = Vec::new();
        for (group, stored) in file.metadata.row_groups().iter().enumerate() {
            let rows = file.rows_in(group);
            let largest = stored.columns().iter().map(decoded_size).max().unwrap_or(0);
            let pieces = largest.div_ceil(BYTES_PER_PART).max(1);
            let step = rows.div_ceil(pieces).clamp(FEWEST_ROWS_PER_PART, ROWS_PER_PART);
            parts.extend((0..rows).step_by(step).map(|start| GroupPart { group, start, size: step.min(rows - start) }));
        }
        Self { file, sizes: parts.iter().map(|part| part.size).collect(), parts }
    }

    /// Has Polars decode these rows of a column, or gives `None` where that is left to the general decoder.
    fn read_flat(&self, part: GroupPart, column: &ParquetColumn, rows: Option<&[IdxSize]>) -> Result<Option<Series>> {
        let GroupPart { group, start, size } = part;
        let flat = self.file.chunks(group, column).first().and_then(|chunk| Flat::of(&column.field, chunk));
        let Some(flat) = flat else { return Ok(None) };
        let (bytes, Levels::RunLength) = self.file.checked_chunk(group, column.first_leaf)? else { return Ok(None) };
        let few = rows.filter(|rows| rows.len() * 4 < size);
        let filter = few.map_or(Filter::Range(start..start + size), |rows| {
            let mut mask = MutableBitmap::from_len_zeroed(self.file.rows_in(group));
            rows.iter().for_each(|&row| mask.set(start + row as usize, true));
            Filter::Mask(mask.freeze())
        });
        let series = flat.decode(bytes, filter).filter(|series| series.len() == few.map_or(size, <[_]>::len));
        let Some(series) = series else { return Ok(None) };
        Ok(Some(match rows {
            Some(_) if few.is_some() => frame::compacted(series)?,
            Some(rows) if rows.len() < size => frame::take(&[series], rows)?.remove(0),
            _ => series,
        }))
    }

    pub fn column_type(&self, place: usize) -> Type {
        logical_type(&self.file.columns[place].field)
    }

    /// Reads these rows of the column at this place in the file.
    pub fn column(&self, part: usize, place: usize, rows: Option<&[IdxSize]>) -> Result<Series> {
        match self.read_flat(self.parts[part], &self.file.columns[place], rows)? {
            Some(series) => Ok(series),
            None => self.converted(part, place, rows, &self.column_type(place), |value| value),
        }
    }

    pub fn column_digest(&self, part: usize, place: usize) -> Result<u128> {
        let GroupPart { group, start, size } = self.parts[part];
        let column = &self.file.columns[place];
        let leaves = column.first_leaf..column.first_leaf + column.leaves;
        let chunks = leaves.map(|leaf| self.file.chunk_digest(group, leaf)).collect::<Result<Vec<_>>>()?;
        let reading = format!("{:?} {:?} {start} {size} {}", column.field, column.decoded_as, self.file.rows_in(group));
        Ok(digest_of(&[reading.as_bytes(), bytemuck::cast_slice(&chunks)]))
    }

    /// Has arrow-rs, the general decoder, read these rows of a column. `convert` makes each value one of the type `ty`.
    pub fn converted(
        &self,
        part: usize,
        place: usize,
        rows: Option<&[IdxSize]>,
        ty: &Type,
        convert: impl Fn(Value<'_>) -> Value<'_>,
    ) -> Result<Series> {
        let part = self.parts[part];
        let column = &self.file.columns[place];
        let bytes = self.file.chunks(part.group, column).iter().map(decoded_size).fold(0, usize::saturating_add);
        let batch = rows_per_batch(self.file.rows_in(part.group), bytes);
        let mut arrays = self.file.arrays(part.group, column, part.start, batch)?;
        let mut pieces = Vec::new();
        for start in (0..part.size).step_by(batch) {
            let array = arrays.read()?;
            let end = part.size.min(start + batch);
            let stored = field_reader(&column.field, &array)?;
            let read = |row: usize| convert(stored(row));
            let values = match rows {
                Some(rows) => {
                    let [from, to] = [start, end].map(|bound| rows.partition_point(|&row| (row as usize) < bound));
                    rows[from..to].iter().map(|&row| read(row as usize - start)).collect()
                }
                None => (0..end - start).map(&read).collect(),
            };
            pieces.push(native_series(values, ty)?);
        }
        frame::concat(pieces, ty)
    }
}

impl Table for ParquetTable {
    fn part_sizes(&self) -> &[usize] {
        &self.sizes
    }

    fn read(&self, part: usize, inputs: &[&Input], rows: Option<&[IdxSize]>) -> Result<Batch> {
        self.check_unchanged()?;
        inputs.par_iter().map(|input| self.column(part, input.position, rows)).collect()
    }

    fn digest(&self, part: usize, input: &Input) -> Result<Option<u128>> {
        self.column_digest(part, input.position).map(Some)
    }

    fn is_columnar(&self) -> bool {
        true
    }

    fn check_unchanged(&self) -> Result<()> {
        self.file.file.check_unchanged()
    }
}
