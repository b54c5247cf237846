//! The data files of a snapshot as one table in parts, less their deleted rows.

use std::sync::Arc;

use polars::prelude::{IdxSize, Series};
use rayon::prelude::*;

use super::DataFile;
use super::shape::{Shape, Source, TableField};
use crate::base::error::Result;
use crate::plan::Input;
use crate::sources::files::StoredRows;
use crate::sources::files::parquet::table::ParquetTable;
use crate::sources::files::union::Union;
use crate::sources::parts::{Table, digest_of, part_starts};
use crate::table::frame::Batch;
use crate::table::frame::arrow::native_series;
use crate::table::types::Type;

/// Gathers the data files from which some inputs are to be read.
pub struct LakeRows {
    union: Union,
    /// For each of the table's columns that is among the inputs, its place there.
    places: Vec<usize>,
    bytes: u64,
}

/// One data file, read as some of its table's fields.
struct LakeFile {
    stored: ParquetTable,
    fields: Vec<(Source, Type)>,
    /// For each part, its deleted rows in ascending order.
    deleted: Vec<Vec<IdxSize>>,
    sizes: Vec<usize>,
}

impl LakeRows {
    pub fn new(inputs: &[&Input]) -> Self {
        let mut places = vec![usize::MAX; inputs.iter().map(|input| input.position + 1).max().unwrap_or(0)];
        inputs.iter().enumerate().for_each(|(at, input)| places[input.position] = at);
        Self { union: Union::default(), places, bytes: 0 }
    }

    /// `fields` has one for each input. `deleted` has the places of rows in the file, in ascending order.
    pub fn push(&mut self, file: DataFile, fields: &[TableField], mut deleted: &[u64]) -> Result<()> {
        let sources = file.sources(fields)?;
        self.bytes += file.file.file.len();
        let stored = ParquetTable::new(file.file);
        let mut by_part = Vec::new();
        let mut sizes = Vec::new();
        for (start, &size) in part_starts(&stored).into_iter().zip(stored.part_sizes()) {
            let own;
            (own, deleted) = deleted.split_at(deleted.partition_point(|&row| row < (start + size) as u64));
            by_part.push(Vec::from_iter(own.iter().map(|row| (row - start as u64) as IdxSize)));
            sizes.push(size - own.len());
        }
        let fields = sources.into_iter().zip(fields.iter().map(|field| field.ty.clone())).collect();
        self.union.push(LakeFile { stored, fields, deleted: by_part, sizes }, self.places.clone());
        Ok(())
    }

    pub fn finish(self) -> StoredRows {
        StoredRows { table: Arc::new(self.union), bytes: self.bytes }
    }
}

impl LakeFile {
    /// Where some of a part's remaining rows, or all of them, are stored. `None` for all that are stored.
    fn stored_rows(&self, part: usize, rows: Option<&[IdxSize]>) -> Option<Vec<IdxSize>> {
        if self.deleted[part].is_empty() {
            return rows.map(<[_]>::to_vec);
        }
        let mut deleted = self.deleted[part].iter().peekable();
        let stored = 0..self.stored.part_sizes()[part] as IdxSize;
        let kept = Vec::from_iter(stored.filter(|row| deleted.next_if_eq(&row).is_none()));
        Some(match rows {
            Some(rows) => rows.iter().map(|&row| kept[row as usize]).collect(),
            None => kept,
        })
    }

    fn column(&self, part: usize, input: &Input, rows: Option<&[IdxSize]>) -> Result<Series> {
        match &self.fields[input.position] {
            (Source::Stored { place, shape: Shape::Same, .. }, ty) if self.stored.column_type(*place) == *ty => {
                self.stored.column(part, *place, rows)
            }
            (Source::Stored { place, shape, .. }, ty) => {
                self.stored.converted(part, *place, rows, ty, |value| shape.apply(value))
            }
            (Source::Constant(value), ty) => {
                let height = rows.map_or(self.sizes[part], <[_]>::len);
                Ok(native_series(vec![value.clone()], ty)?.new_from_index(0, height))
            }
        }
    }
}

impl Table for LakeFile {
    fn part_sizes(&self) -> &[usize] {
        &self.sizes
    }

    fn read(&self, part: usize, inputs: &[&Input], rows: Option<&[IdxSize]>) -> Result<Batch> {
        self.check_unchanged()?;
        let rows = self.stored_rows(part, rows);
        inputs.par_iter().map(|input| self.column(part, input, rows.as_deref())).collect()
    }

    fn digest(&self, part: usize, input: &Input) -> Result<Option<u128>> {
        let field = &self.fields[input.position];
        let stored = field.0.place().map(|place| self.stored.column_digest(part, place)).transpose()?;
        let reading = format!("{field:?} {stored:?} {}", self.sizes[part]);
        Ok(Some(digest_of(&[reading.as_bytes(), bytemuck::cast_slice(&self.deleted[part])])))
    }

    fn is_columnar(&self) -> bool {
        true
    }

    fn check_unchanged(&self) -> Result<()> {
        self.stored.check_unchanged()
    }
}
