//! Many values at once, in Polars columns.
//!
//! This folder takes values one by one, or Arrow arrays, and gives a [`Batch`] of rows. [`BatchBuilder`] makes a batch,
//! [`Cells`] reads a column of one, and a [`Spool`] keeps many. Read this file first, and then `cells.rs`.
//!
//! A column whose values Polars has no lossless type for (a 60-digit decimal, an infinite date,
//! unparsed text) is carried as text, and read back under its logical type.

pub mod arrow;
mod builder;
mod cells;
mod scratch;
mod spool;

use polars::prelude::*;

pub use builder::{Bare, BatchBuilder, ColumnBuilder, is_ordinary};
pub use cells::Cells;
pub use scratch::{Scratch, unusable as unusable_scratch};
pub use spool::{SPOOL_MEMORY_BYTES, Spool};

use crate::base::error::Result;
use crate::table::types::Type;

/// Some rows of one side: a series per column, in the plan's order, each in one chunk.
pub type Batch = Vec<Series>;

/// The number of rows in a batch.
pub fn height(batch: &[Series]) -> usize {
    batch.first().map_or(0, |series| series.len())
}

pub fn batch_of(frame: DataFrame) -> Batch {
    frame.into_columns().into_iter().map(|column| column.take_materialized_series().rechunk()).collect()
}

/// The rows of a batch that have these numbers, in this order.
pub fn take(batch: &[Series], rows: &[IdxSize]) -> Result<Batch> {
    let column = |series: &Series| {
        let taken = series.take_slice(rows)?;
        Ok(if rows.len() * 2 < series.len() { compacted(taken)? } else { taken })
    };
    batch.iter().map(column).collect()
}

/// Copies the series's texts and bytes into buffers of their own. A few that were taken from many would otherwise keep
/// all of them in memory.
pub fn compacted(series: Series) -> PolarsResult<Series> {
    Ok(match series.dtype() {
        DataType::String => series.str()?.apply_kernel(&|texts| texts.clone().gc().boxed()).into_series(),
        DataType::Binary => series.binary()?.apply_kernel(&|bytes| bytes.clone().gc().boxed()).into_series(),
        DataType::List(_) => series.list()?.apply_to_inner(&compacted)?.into_series(),
        DataType::Array(..) => series.array()?.apply_to_inner(&compacted)?.into_series(),
        DataType::Struct(_) => series.struct_()?.try_apply_fields(|field| compacted(field.clone()))?.into_series(),
        _ => series,
    })
}

/// The series as text, spelled so that it reads back as the same values.
pub fn as_text(series: &Series, ty: &Type) -> Result<Series> {
    let cells = Cells::new(series, ty)?;
    let mut builder = ColumnBuilder::new(&Type::Text);
    (0..series.len()).for_each(|row| builder.push(&cells.get(row)));
    Ok(builder.finish().with_name(series.name().clone()))
}

/// Joins the pieces of one column, as text if they are not all carried alike.
pub fn concat(mut pieces: Vec<Series>, ty: &Type) -> Result<Series> {
    if let Some(dtype) = pieces.iter().map(|piece| piece.dtype().clone()).find(|dtype| !dtype.is_null()) {
        for piece in pieces.iter_mut().filter(|piece| piece.dtype().is_null()) {
            *piece = Series::full_null(PlSmallStr::EMPTY, piece.len(), &dtype);
        }
    }
    if pieces.windows(2).any(|two| two[0].dtype() != two[1].dtype()) {
        pieces = pieces.iter().map(|piece| as_text(piece, ty)).collect::<Result<_>>()?;
    }
    let mut pieces = pieces.into_iter();
    let mut whole = pieces.next().unwrap_or_else(|| ColumnBuilder::new(ty).finish());
    for piece in pieces {
        whole.append_owned(piece)?;
    }
    Ok(whole.rechunk())
}

/// Stacks batches that have these column types.
pub fn concat_batches<'a>(batches: &[Batch], types: impl IntoIterator<Item = &'a Type>) -> Result<Batch> {
    let column = |(at, ty): (usize, &Type)| concat(batches.iter().map(|batch| batch[at].clone()).collect(), ty);
    types.into_iter().enumerate().map(column).collect()
}

/// A reader for each column of a batch.
pub fn cells(batch: &[Series], types: &[Type]) -> Result<Vec<Cells>> {
    batch.iter().zip(types).map(|(series, ty)| Cells::new(series, ty)).collect()
}

/// Up to `limit` row numbers, lowest keys first. The keys are the first columns, and have these types.
pub fn lowest_keys(batch: &[Series], key_types: &[Type], limit: usize) -> Result<Vec<IdxSize>> {
    let keys = cells(batch, key_types)?;
    let mut rows: Vec<IdxSize> = (0..height(batch) as IdxSize).collect();
    let order = |a: &IdxSize, b: &IdxSize| {
        let mut orders = keys.iter().map(|key| key.get(*a as usize).key_order(&key.get(*b as usize)));
        orders.find(|order| order.is_ne()).unwrap_or(a.cmp(b))
    };
    if limit < rows.len() {
        rows.select_nth_unstable_by(limit, order);
        rows.truncate(limit);
    }
    rows.sort_by(order);
    Ok(rows)
}

/// The logical type that a Polars data type stands for.
pub fn logical_type(dtype: &DataType) -> Type {
    let integer = |bits| Type::Integer { bits: Some(bits), signed: dtype.is_signed_integer() };
    match dtype {
        DataType::Null => Type::Null,
        DataType::Boolean => Type::Boolean,
        DataType::Int8 | DataType::UInt8 => integer(8),
        DataType::Int16 | DataType::UInt16 => integer(16),
        DataType::Int32 | DataType::UInt32 => integer(32),
        DataType::Int64 | DataType::UInt64 => integer(64),
        DataType::Int128 => integer(128),
        DataType::Decimal(precision, scale) => Type::Decimal(Some((*precision as u32, *scale as u32))),
        DataType::Float32 => Type::FLOAT32,
        DataType::Float64 => Type::FLOAT64,
        DataType::String | DataType::Categorical(..) | DataType::Enum(..) => Type::Text,
        DataType::Binary => Type::Binary,
        DataType::Date => Type::Date,
        DataType::Time => Type::Time,
        DataType::Datetime(unit, zone) => {
            Type::Timestamp { precision: Some(9 - unit_nanos(*unit).ilog10() as u8), zoned: zone.is_some() }
        }
        DataType::Duration(_) => Type::Interval,
        DataType::List(element) | DataType::Array(element, _) => Type::List(Box::new(logical_type(element))),
        DataType::Struct(fields) => {
            Type::Struct(fields.iter().map(|field| (field.name.to_string(), logical_type(&field.dtype))).collect())
        }
        other => Type::Unsupported(other.to_string()),
    }
}

/// The nanoseconds in one unit.
fn unit_nanos(unit: TimeUnit) -> i128 {
    match unit {
        TimeUnit::Milliseconds => 1_000_000,
        TimeUnit::Microseconds => 1_000,
        TimeUnit::Nanoseconds => 1,
    }
}
