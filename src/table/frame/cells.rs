//! Reads a series value by value.

use polars::prelude::*;
use polars_arrow::array::{Array, BinaryViewArray, BooleanArray, PrimitiveArray, Utf8ViewArray};

use super::{logical_type, unit_nanos};
use crate::base::error::{Error, Result};
use crate::table::types::Type;
use crate::table::value::{Exact, Value, temporal};

/// Reads the cells of one column as values of its logical type.
pub struct Cells {
    array: TypedArray,
    ty: Type,
}

enum TypedArray {
    Null,
    Boolean(BooleanArray),
    Int32(PrimitiveArray<i32>),
    Int64(PrimitiveArray<i64>),
    /// Exact numbers, as units of the scale that it carries.
    Int128(PrimitiveArray<i128>, u32),
    Float32(PrimitiveArray<f32>),
    Float64(PrimitiveArray<f64>),
    Date(PrimitiveArray<i32>),
    /// Counts of a unit of time, with the nanoseconds in that unit.
    Timestamp(PrimitiveArray<i64>, i128),
    Duration(PrimitiveArray<i64>, i128),
    Time(PrimitiveArray<i64>),
    Text(Utf8ViewArray),
    Binary(BinaryViewArray),
    Nested(Vec<Value<'static>>),
}

fn array<A: Array + Clone>(series: &Series) -> Result<A> {
    let physical = series.to_physical_repr().rechunk();
    let array = physical.chunks().first().and_then(|chunk| chunk.as_any().downcast_ref::<A>().cloned());
    array.ok_or_else(|| Error::Internal(format!("A column of {} has an unexpected layout", series.dtype())))
}

impl Cells {
    pub fn new(series: &Series, ty: &Type) -> Result<Self> {
        let typed = match series.dtype() {
            DataType::Null => TypedArray::Null,
            DataType::Boolean => TypedArray::Boolean(array(series)?),
            DataType::Int32 => TypedArray::Int32(array(series)?),
            DataType::UInt64 | DataType::Int128 => TypedArray::Int128(array(&series.cast(&DataType::Int128)?)?, 0),
            dtype if dtype.is_integer() => TypedArray::Int64(array(&series.cast(&DataType::Int64)?)?),
            DataType::Decimal(_, scale) => TypedArray::Int128(array(series)?, *scale as u32),
            DataType::Float32 => TypedArray::Float32(array(series)?),
            DataType::Float64 => TypedArray::Float64(array(series)?),
            DataType::Date => TypedArray::Date(array(series)?),
            DataType::Datetime(unit, _) => TypedArray::Timestamp(array(series)?, unit_nanos(*unit)),
            DataType::Duration(unit) => TypedArray::Duration(array(series)?, unit_nanos(*unit)),
            DataType::Time => TypedArray::Time(array(series)?),
            DataType::Binary if *ty != Type::Json => TypedArray::Binary(array(series)?),
            DataType::List(_) | DataType::Array(..) | DataType::Struct(_) => TypedArray::Nested(nested(series, ty)?),
            _ => TypedArray::Text(array(&series.strict_cast(&DataType::String)?)?),
        };
        Ok(Self { array: typed, ty: ty.clone() })
    }

    /// The cells, where each is the very text that is stored. That is quicker to read than [`Self::get`].
    pub fn texts(&self) -> Option<&Utf8ViewArray> {
        match (&self.array, &self.ty) {
            (TypedArray::Text(array), Type::Text) => Some(array),
            _ => None,
        }
    }

    #[inline]
    pub fn get(&self, row: usize) -> Value<'_> {
        let value = match &self.array {
            TypedArray::Null => None,
            TypedArray::Boolean(array) => array.get(row).map(Value::Boolean),
            TypedArray::Int32(array) => array.get(row).map(Value::integer),
            TypedArray::Int64(array) => array.get(row).map(Value::integer),
            TypedArray::Int128(array, 0) => array.get(row).map(Value::integer),
            TypedArray::Int128(array, scale) => array.get(row).map(|units| Value::Decimal(Exact::new(units, *scale))),
            TypedArray::Float32(array) => array.get(row).map(Value::Float32),
            TypedArray::Float64(array) => array.get(row).map(Value::Float),
            TypedArray::Date(array) => array
                .get(row)
                .map(|days| Value::Date(temporal::from_units(days.into(), temporal::DAY, i32::MAX.into()))),
            TypedArray::Timestamp(array, unit) => {
                array.get(row).map(|count| Value::Timestamp(temporal::from_units(count, *unit, i64::MAX)))
            }
            TypedArray::Duration(array, unit) => {
                array.get(row).map(|count| Value::Interval { months: 0, nanos: i128::from(count) * unit })
            }
            TypedArray::Time(array) => array.get(row).map(Value::Time),
            TypedArray::Text(array) => array.get(row).map(|text| Value::read(text, &self.ty)),
            TypedArray::Binary(array) => array.get(row).map(|bytes| match (&self.ty, bytes.try_into()) {
                (Type::Uuid, Ok(bytes)) => Value::Uuid(u128::from_be_bytes(bytes)),
                _ => Value::Binary(bytes.into()),
            }),
            TypedArray::Nested(values) => Some(values[row].clone()),
        };
        value.unwrap_or(Value::Null)
    }
}

/// The values of a column of lists or structs. `ty` says what the parts are, where their own data types do not: maps,
/// UUIDs, or values that are carried as text.
fn nested(series: &Series, ty: &Type) -> Result<Vec<Value<'static>>> {
    let values = |series: &Series, ty: Option<&Type>| -> Result<Vec<Value<'static>>> {
        let cells = Cells::new(series, ty.unwrap_or(&logical_type(series.dtype())))?;
        Ok((0..series.len()).map(|row| cells.get(row).into_owned()).collect())
    };
    let mut rows: Vec<Value<'static>> = match series.dtype() {
        DataType::Array(element, _) => return nested(&series.cast(&DataType::List(element.clone()))?, ty),
        DataType::Struct(_) => {
            let declared = if let Type::Struct(fields) = ty { fields.as_slice() } else { &[] };
            let mut rows = vec![Vec::new(); series.len()];
            for (at, field) in series.struct_()?.fields_as_series().iter().enumerate() {
                let name = field.name().as_str();
                let is_named = |field: &&(String, Type)| field.0 == name;
                let ty = declared.get(at).filter(is_named).or_else(|| declared.iter().find(is_named));
                for (row, value) in rows.iter_mut().zip(values(field, ty.map(|field| &field.1))?) {
                    row.push((name.to_owned(), value));
                }
            }
            rows.into_iter().map(Value::structure).collect()
        }
        _ => {
            let list = series.list()?.rechunk();
            let element = match ty {
                Type::List(element) => Some((**element).clone()),
                Type::Map(key, value) => Some(Type::entry(key, value)),
                _ => None,
            };
            let items = values(&list.get_inner(), element.as_ref())?;
            let row = |bounds: &[i64]| {
                let items = &items[bounds[0] as usize..bounds[1] as usize];
                let map = matches!(ty, Type::Map(..)).then(|| Value::map_of_entries(items)).flatten();
                map.unwrap_or_else(|| Value::List(items.to_vec()))
            };
            list.downcast_as_array().offsets().windows(2).map(row).collect()
        }
    };
    for (row, is_null) in rows.iter_mut().zip(series.is_null().iter()) {
        if is_null == Some(true) {
            *row = Value::Null;
        }
    }
    Ok(rows)
}
