//! The Parquet files of a Delta or Iceberg table, read as that table's columns.
//!
//! It takes the files that a table lists and the fields that it has today, and gives a table in parts (`table`, to
//! be read first). Deletes are found by `DataFile::scan`. `stores` fetches the files, and `shape` finds each field in a
//! file and converts its values.

mod shape;
mod stores;
mod table;

use arrow::array::ArrayRef;
use arrow::datatypes::Field;
use rayon::prelude::*;

use self::shape::{Shape, Source};
pub use self::shape::{TableField, widened};
pub use self::stores::{ListedFile, Stores};
pub use self::table::LakeRows;
use super::file::{ParquetFile, decoded_size};
use crate::base::control::Cancel;
use crate::base::error::Result;
use crate::sources::files::batches::rows_per_batch;
use crate::sources::files::unreadable;
use crate::table::frame::arrow::{Reader, field_reader};
use crate::table::value::Value;

/// One open data file or delete file of a table.
pub struct DataFile {
    file: ParquetFile,
    cancel: Cancel,
}

/// Some rows of a file that follow one another.
pub struct Slice<'a> {
    /// The place of the slice's first row in the file.
    pub first_row: u64,
    pub rows: usize,
    columns: Vec<Values<'a>>,
}

/// One field's values in a slice: an array of the file, or one value for every row.
enum Values<'a> {
    Stored(&'a Field, ArrayRef, &'a Shape),
    Constant(&'a Value<'static>),
}

impl DataFile {
    /// Where the file has each of these fields.
    fn sources(&self, fields: &[TableField]) -> Result<Vec<Source>> {
        let stored = Vec::from_iter(self.file.columns.iter().map(|column| &column.field));
        Source::all(&stored, fields).map_err(|cause| unreadable(&self.file.file.name, cause))
    }

    /// Passes on every row, deleted or not, with these fields.
    pub fn scan(&self, fields: &[TableField], mut receive: impl FnMut(Slice<'_>) -> Result<()>) -> Result<()> {
        let Self { file, cancel } = self;
        let sources = self.sources(fields)?;
        let mut first_row = 0;
        for group in (0..file.metadata.num_row_groups()).filter(|&group| file.rows_in(group) > 0) {
            let bytes =
                file.metadata.row_group(group).columns().iter().map(decoded_size).fold(0, usize::saturating_add);
            let rows = file.rows_in(group);
            let batch = rows_per_batch(file.rows_in(group), bytes);
            let mut decoders = Vec::new();
            for source in &sources {
                let arrays = source.place().map(|at| file.arrays(group, &file.columns[at], 0, batch));
                decoders.push(arrays.transpose()?);
            }
            for start in (0..rows).step_by(batch) {
                cancel.check()?;
                let columns = decoders.par_iter_mut().zip(&sources).map(|(arrays, source)| match (source, arrays) {
                    (Source::Stored { place, shape, .. }, Some(arrays)) => {
                        Ok(Values::Stored(&file.columns[*place].field, arrays.read()?, shape))
                    }
                    (Source::Constant(value), _) => Ok(Values::Constant(value)),
                    (Source::Stored { .. }, None) => unreachable!("each stored column has a decoder"),
                });
                let columns = columns.collect::<Result<_>>()?;
                let rows = batch.min(rows - start);
                receive(Slice { first_row, rows, columns })?;
                first_row += rows as u64;
            }
        }
        file.file.check_unchanged()
    }
}

impl Slice<'_> {
    /// Reads the field at this place among those that were asked for.
    pub fn reader(&self, at: usize) -> Result<Reader<'_>> {
        Ok(match &self.columns[at] {
            Values::Stored(field, array, Shape::Same) => field_reader(field, array)?,
            Values::Stored(field, array, shape) => {
                let read = field_reader(field, array)?;
                Box::new(move |row| shape.apply(read(row)))
            }
            Values::Constant(value) => Box::new(|_| (*value).clone()),
        })
    }
}
