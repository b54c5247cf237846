//! A Polars frame as a side.

use std::sync::Arc;

use polars::prelude::*;

use super::{FileContent, OpenFile};
use crate::base::error::Result;
use crate::base::trace::Count;
use crate::plan::Input;
use crate::sources::parts::Table;
use crate::table::frame::{self, Batch};
use crate::table::types::{self, Storage, Type};

/// The rows in a part. Parts are worked on in parallel.
const ROWS_PER_PART: usize = 1 << 16;
/// The Python package hands over a column that cannot be compared as a struct, whose one field has this before the
/// name of the column's type.
const UNSUPPORTED: &str = "veridelta.unsupported:";
/// The Python package's mark for a column with maps, which Polars holds as lists. The numbers of those lists follow the mark.
const MAPS: &str = "veridelta.maps:";

struct FrameTable {
    frame: DataFrame,
    sizes: Vec<usize>,
}

pub fn open(frame: DataFrame) -> Result<OpenFile> {
    let rows = frame.height();
    let described = frame.into_columns().into_iter().map(described).collect::<Result<Vec<_>>>()?;
    let (columns, stored) = described.into_iter().unzip();
    let frame = DataFrame::new(rows, stored)?;
    let sizes = (0..rows).step_by(ROWS_PER_PART).map(|start| ROWS_PER_PART.min(rows - start)).collect();
    Ok(OpenFile::new(columns, FileContent::Parts(Arc::new(FrameTable { frame, sizes })), Count::exact(rows as u64)))
}

/// A column's description, and its values less any mark.
fn described(mut stored: Column) -> Result<(types::Column, Column)> {
    let name = stored.name().clone();
    let mut ty = frame::logical_type(stored.dtype());
    if let Type::Struct(fields) = ty.clone()
        && let [(mark, inner)] = fields.as_slice()
    {
        if let Some(own_name) = mark.strip_prefix(UNSUPPORTED) {
            ty = Type::Unsupported(own_name.into());
        } else if let Some(numbers) = mark.strip_prefix(MAPS) {
            let numbers = Vec::from_iter(numbers.split(',').filter_map(|number| number.parse().ok()));
            ty = with_maps(inner, &numbers, &mut 0);
            stored = stored.struct_()?.field_by_name(mark)?.with_name(name.clone()).into();
        }
    }
    Ok((types::Column { name: name.to_string(), ty, storage: Storage::Typed }, stored))
}

/// The type with a map in place of each list that has one of these numbers. Lists are numbered from the outermost in,
/// and `count` holds how many came before.
fn with_maps(ty: &Type, numbers: &[usize], count: &mut usize) -> Type {
    match ty {
        Type::List(element) => {
            let is_map = numbers.contains(count);
            *count += 1;
            match with_maps(element, numbers, count) {
                Type::Struct(entry) if is_map && entry.len() == 2 => {
                    Type::Map(Box::new(entry[0].1.clone()), Box::new(entry[1].1.clone()))
                }
                element => Type::List(Box::new(element)),
            }
        }
        Type::Struct(fields) => {
            Type::Struct(fields.iter().map(|(name, ty)| (name.clone(), with_maps(ty, numbers, count))).collect())
        }
        other => other.clone(),
    }
}

impl Table for FrameTable {
    fn part_sizes(&self) -> &[usize] {
        &self.sizes
    }

    fn read(&self, part: usize, inputs: &[&Input], rows: Option<&[IdxSize]>) -> Result<Batch> {
        let column = |input: &&Input| {
            let column = self.frame.columns()[input.position].slice((part * ROWS_PER_PART) as i64, ROWS_PER_PART);
            let series = column.take_materialized_series();
            series.trim_lists_to_normalized_offsets().unwrap_or(series).rechunk()
        };
        let batch = Vec::from_iter(inputs.iter().map(column));
        rows.map_or_else(|| Ok(batch.clone()), |rows| frame::take(&batch, rows))
    }
}
