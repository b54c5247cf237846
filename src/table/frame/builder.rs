//! Builds series from values.

use polars::prelude::*;

use super::{Batch, Cells, logical_type, unit_nanos};
use crate::table::types::Type;
use crate::table::value::{Value, temporal};

/// Polars can print and write instants to about the year 260,000.
const FARTHEST_INSTANT: u128 = 90_000_000 * temporal::DAY as u128;

/// Collects the values of one column. It turns to text at the first value that its Polars type cannot hold exactly.
pub struct ColumnBuilder {
    ty: Type,
    buffer: Buffer,
}

enum Buffer {
    Boolean(BooleanChunkedBuilder),
    /// Holds integers, and also dates as days and timestamps as units of time.
    Int64(PrimitiveChunkedBuilder<Int64Type>),
    /// Holds exact numbers as units of the scale that it carries.
    Int128(PrimitiveChunkedBuilder<Int128Type>, u32),
    Float32(PrimitiveChunkedBuilder<Float32Type>),
    Float64(PrimitiveChunkedBuilder<Float64Type>),
    Binary(BinaryChunkedBuilder),
    Text(StringChunkedBuilder),
}

fn time_unit(precision: Option<u8>) -> TimeUnit {
    if precision > Some(6) { TimeUnit::Nanoseconds } else { TimeUnit::Microseconds }
}

impl ColumnBuilder {
    pub fn new(ty: &Type) -> Self {
        Self::with_room(ty, 0)
    }

    fn with_room(ty: &Type, rows: usize) -> Self {
        let name = PlSmallStr::EMPTY;
        let buffer = match *ty {
            Type::Boolean => Buffer::Boolean(BooleanChunkedBuilder::new(name, rows)),
            Type::Integer { bits: None | Some(..=32), .. }
            | Type::INT64
            | Type::Date
            | Type::Time
            | Type::Timestamp { .. } => Buffer::Int64(PrimitiveChunkedBuilder::new(name, rows)),
            Type::Integer { .. } => Buffer::Int128(PrimitiveChunkedBuilder::new(name, rows), 0),
            Type::Decimal(Some((..=38, scale @ ..=38))) => {
                Buffer::Int128(PrimitiveChunkedBuilder::new(name, rows), scale)
            }
            Type::FLOAT32 => Buffer::Float32(PrimitiveChunkedBuilder::new(name, rows)),
            Type::Float { .. } => Buffer::Float64(PrimitiveChunkedBuilder::new(name, rows)),
            Type::Binary => Buffer::Binary(BinaryChunkedBuilder::new(name, rows)),
            _ => Buffer::Text(StringChunkedBuilder::new(name, rows)),
        };
        Self { ty: ty.clone(), buffer }
    }

    /// Adds a value of the column's type, NULL, or unparsed text.
    #[inline]
    pub fn push(&mut self, value: &Value<'_>) {
        if self.try_push(value).is_none() {
            // Text holds any value, so the second try cannot fail.
            self.switch_to_text();
            self.try_push(value);
        }
    }

    /// Adds the value, or gives `None` if the buffer cannot hold it exactly.
    #[inline]
    fn try_push(&mut self, value: &Value<'_>) -> Option<()> {
        match (&mut self.buffer, value) {
            (Buffer::Boolean(buffer), Value::Null) => buffer.append_null(),
            (Buffer::Int64(buffer), Value::Null) => buffer.append_null(),
            (Buffer::Int128(buffer, _), Value::Null) => buffer.append_null(),
            (Buffer::Float32(buffer), Value::Null) => buffer.append_null(),
            (Buffer::Float64(buffer), Value::Null) => buffer.append_null(),
            (Buffer::Binary(buffer), Value::Null) => buffer.append_null(),
            (Buffer::Text(buffer), Value::Null) => buffer.append_null(),
            (Buffer::Boolean(buffer), Value::Boolean(value)) => buffer.append_value(*value),
            (Buffer::Int64(buffer), _) => buffer.append_value(count(value, &self.ty)?),
            (Buffer::Int128(buffer, scale), _) => {
                let units = value.as_exact()?.units_at(*scale);
                buffer.append_value(units.filter(|units| units.unsigned_abs() < 10_u128.pow(38))?);
            }
            (Buffer::Float32(buffer), Value::Float32(value)) => buffer.append_value(*value),
            (Buffer::Float64(buffer), Value::Float(value)) => buffer.append_value(*value),
            (Buffer::Binary(buffer), Value::Binary(bytes)) => buffer.append_value(bytes),
            (Buffer::Text(buffer), _) => buffer.append_value(value.spelled()),
            _ => return None,
        }
        Some(())
    }

    #[cold]
    fn switch_to_text(&mut self) {
        let text = Self { ty: self.ty.clone(), ..Self::new(&Type::Text) };
        let earlier = std::mem::replace(self, text).finish();
        let cells = Cells::new(&earlier, &self.ty).expect("a builder's own series can be read");
        (0..earlier.len()).for_each(|row| self.push(&cells.get(row)));
    }

    pub fn finish(self) -> Series {
        match (self.buffer, self.ty) {
            (Buffer::Boolean(buffer), _) => buffer.finish().into_series(),
            (Buffer::Int64(buffer), Type::Date) => {
                let days: Int32Chunked = buffer.finish().iter().map(|days| days.map(|days| days as i32)).collect();
                days.into_date().into_series()
            }
            (Buffer::Int64(buffer), Type::Time) => buffer.finish().into_time().into_series(),
            (Buffer::Int64(buffer), Type::Timestamp { precision, zoned }) => {
                buffer.finish().into_datetime(time_unit(precision), zoned.then_some(TimeZone::UTC)).into_series()
            }
            (Buffer::Int64(buffer), _) => buffer.finish().into_series(),
            (Buffer::Int128(buffer, scale), _) => {
                buffer.finish().into_decimal_unchecked(38, scale as usize).into_series()
            }
            (Buffer::Float32(buffer), _) => buffer.finish().into_series(),
            (Buffer::Float64(buffer), _) => buffer.finish().into_series(),
            (Buffer::Binary(buffer), _) => buffer.finish().into_series(),
            (Buffer::Text(buffer), _) => buffer.finish().into_series(),
        }
    }
}

/// The value in the units of a 64-bit column, where it is a whole number of them.
#[inline]
fn count(value: &Value<'_>, ty: &Type) -> Option<i64> {
    let (nanos, unit) = match (value, ty) {
        (Value::Integer(number), Type::Integer { .. }) => return number.to_i64(),
        (Value::Time(nanos), Type::Time) => return (0..temporal::DAY as i64).contains(nanos).then_some(*nanos),
        (Value::Date(nanos), Type::Date) => (*nanos, temporal::DAY),
        (Value::Timestamp(nanos), Type::Timestamp { precision, .. }) => (*nanos, unit_nanos(time_unit(*precision))),
        _ => return None,
    };
    // 64-bit division is several times faster.
    let count = i64::try_from(nanos).map_or_else(|_| nanos / unit, |nanos| (nanos / unit as i64).into());
    let count = i64::try_from(count).ok().filter(|count| count.unsigned_abs() < i64::MAX as u64)?;
    let is_in_range = nanos.unsigned_abs() < FARTHEST_INSTANT;
    let is_whole = i128::from(count) * unit == nanos;
    (is_in_range && is_whole).then_some(count)
}

/// Whether other programs can read the series as it is. Where a [`ColumnBuilder`] would turn to text they cannot, as with
/// an infinite date, or a decimal that has more digits than its type.
pub fn is_ordinary(series: &Series) -> bool {
    let bits = series.to_physical_repr();
    match series.dtype() {
        DataType::Date => bits.i32().is_ok_and(|days| {
            days.iter().flatten().all(|day| u128::from(day.unsigned_abs()) < FARTHEST_INSTANT / temporal::DAY as u128)
        }),
        DataType::Datetime(unit, _) => bits.i64().is_ok_and(|counts| {
            let limit = (FARTHEST_INSTANT / unit_nanos(*unit) as u128).min(i64::MAX as u128);
            counts.iter().flatten().all(|count| u128::from(count.unsigned_abs()) < limit)
        }),
        DataType::Decimal(precision, _) => bits.i128().is_ok_and(|all| {
            let limit = 10_u128.pow(*precision as u32);
            all.iter().flatten().all(|units| units.unsigned_abs() < limit)
        }),
        dtype => !logical_type(dtype).contains(&|ty| matches!(ty, Type::Struct(fields) if fields.is_empty())),
    }
}

/// A value as a column's buffer holds it. Instants count from 1970.
#[derive(Clone, Copy)]
#[cfg_attr(not(feature = "default"), allow(dead_code))]
pub enum Bare<'a> {
    Text(&'a str),
    Integer(i64),
    Double(f64),
    Boolean(bool),
    Days(i64),
    Micros(i64),
}

/// Collects rows of values into batches.
pub struct BatchBuilder {
    types: Vec<Type>,
    columns: Vec<ColumnBuilder>,
    rows: usize,
    /// The size of the texts and bytes in the rows so far.
    bytes: usize,
}

impl BatchBuilder {
    const CELLS_PER_BATCH: usize = 1 << 18;
    const BYTES_PER_BATCH: usize = 8 << 20;

    pub fn new(types: Vec<Type>) -> Self {
        Self { columns: types.iter().map(ColumnBuilder::new).collect(), types, rows: 0, bytes: 0 }
    }

    #[inline(always)]
    pub fn push(&mut self, column: usize, value: Value<'_>) {
        let column = &mut self.columns[column];
        self.bytes += value.heap_bytes();
        // The commonest values need no conversion, and this runs for each one that a database sends.
        match (&mut column.buffer, &column.ty, &value) {
            (Buffer::Text(buffer), Type::Text, Value::Text(text)) => buffer.append_value(text),
            (Buffer::Float64(buffer), _, Value::Float(number)) => buffer.append_value(*number),
            (Buffer::Boolean(buffer), _, Value::Boolean(bit)) => buffer.append_value(*bit),
            (Buffer::Int64(buffer), ty, _) if let Some(count) = count(&value, ty) => buffer.append_value(count),
            _ => column.push(&value.conformed(&column.ty)),
        }
    }

    /// Adds a value that is already in its column's form. Returns false where the column has another form, so that the
    /// caller must use `push`.
    #[inline(always)]
    pub fn push_bare(&mut self, column: usize, value: Bare<'_>) -> bool {
        const FARTHEST_MICROS: u64 = (FARTHEST_INSTANT / 1000) as u64;
        const FARTHEST_DAYS: u64 = (FARTHEST_INSTANT / temporal::DAY as u128) as u64;
        let ColumnBuilder { buffer, ty } = &mut self.columns[column];
        match (value, buffer, &*ty) {
            (Bare::Text(text), Buffer::Text(buffer), Type::Text) => {
                self.bytes += text.len();
                buffer.append_value(text);
            }
            (Bare::Text(text), Buffer::Int64(buffer), Type::Date | Type::Timestamp { .. }) => {
                let Some(count) = Value::try_read(text, ty).and_then(|value| count(&value, ty)) else { return false };
                buffer.append_value(count);
            }
            (Bare::Integer(number), Buffer::Int64(buffer), Type::Integer { .. }) => buffer.append_value(number),
            (Bare::Double(number), Buffer::Float64(buffer), _) => buffer.append_value(number),
            (Bare::Boolean(bit), Buffer::Boolean(buffer), _) => buffer.append_value(bit),
            (Bare::Days(days), Buffer::Int64(buffer), Type::Date) if days.unsigned_abs() < FARTHEST_DAYS => {
                buffer.append_value(days)
            }
            (Bare::Micros(micros), Buffer::Int64(buffer), Type::Timestamp { precision: None | Some(..=6), .. })
                if micros.unsigned_abs() < FARTHEST_MICROS =>
            {
                buffer.append_value(micros);
            }
            _ => return false,
        }
        true
    }

    /// Ends a row, and gives a batch whenever one is full.
    pub fn end_row(&mut self) -> Option<Batch> {
        self.rows += 1;
        let is_full = self.rows * self.types.len() >= Self::CELLS_PER_BATCH || self.bytes >= Self::BYTES_PER_BATCH;
        is_full.then(|| self.flush())
    }

    /// The rows that are left, if any.
    pub fn finish(mut self) -> Option<Batch> {
        (self.rows > 0).then(|| self.flush())
    }

    fn flush(&mut self) -> Batch {
        let rows = std::mem::take(&mut self.rows);
        self.bytes = 0;
        let fresh = self.types.iter().map(|ty| ColumnBuilder::with_room(ty, rows)).collect();
        let columns = std::mem::replace(&mut self.columns, fresh);
        columns.into_iter().map(ColumnBuilder::finish).collect()
    }
}
