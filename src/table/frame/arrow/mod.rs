//! Types and values from Arrow arrays.
//!
//! This folder takes the fields and arrays that arrow-rs decodes, and gives logical types (this file) and a reader of
//! values (`values.rs`). Read this file first. `extension.rs` covers types that are stored as another, and `native.rs`
//! turns values into the series that a user of Polars expects.

mod extension;
mod flat;
mod native;
mod values;

use std::collections::HashSet;

use arrow::datatypes::{DataType, Field, FieldRef};

pub use self::extension::{Extension, reference_system};
pub use self::flat::flat_series;
pub use self::native::native_series;
pub use self::values::{Reader, field_reader, reader};
use crate::table::types::{Column, Storage, Type};

pub fn column(field: &Field) -> Column {
    let systems = reference_systems(field);
    let storage = if systems.is_empty() { Storage::Typed } else { Storage::Spatial(systems.join(" and ")) };
    Column { name: field.name().clone(), ty: logical_type(field), storage }
}

/// The fields directly inside a type. A map has one, the struct of its key and its value.
pub fn children(ty: &DataType) -> &[FieldRef] {
    use DataType::*;
    match ty {
        List(item) | LargeList(item) | ListView(item) | LargeListView(item) | FixedSizeList(item, _) => {
            std::slice::from_ref(item)
        }
        Map(inner, _) | RunEndEncoded(_, inner) => std::slice::from_ref(inner),
        Struct(fields) => fields,
        Dictionary(_, values) => children(values),
        _ => &[],
    }
}

/// The coordinate reference system of each column of shapes in the field, however deep.
fn reference_systems(field: &Field) -> Vec<String> {
    match Extension::of(field) {
        Some(Extension::Shapes(system)) => vec![system],
        _ => children(field.data_type()).iter().flat_map(|child| reference_systems(child)).collect(),
    }
}

pub fn logical_type(field: &Field) -> Type {
    let stored = stored_type(field.data_type());
    match Extension::of(field) {
        Some(extension) => extension.logical_type(stored),
        None => stored,
    }
}

/// The logical type of the stored values, whatever extension they stand for.
fn stored_type(stored: &DataType) -> Type {
    use DataType::*;
    let bits = || stored.primitive_width().map(|bytes| (bytes * 8) as u8);
    match stored {
        Null => Type::Null,
        Boolean => Type::Boolean,
        Int8 | Int16 | Int32 | Int64 => Type::Integer { bits: bits(), signed: true },
        UInt8 | UInt16 | UInt32 | UInt64 => Type::Integer { bits: bits(), signed: false },
        Decimal32(precision, scale)
        | Decimal64(precision, scale)
        | Decimal128(precision, scale)
        | Decimal256(precision, scale) => {
            // A negative scale counts zeros before the point.
            let zeros = u32::from(scale.min(&0).unsigned_abs());
            Type::Decimal(Some((u32::from(*precision) + zeros, scale.max(&0).unsigned_abs().into())))
        }
        Float16 | Float32 | Float64 => Type::Float { bits: bits() },
        Utf8 | LargeUtf8 | Utf8View => Type::Text,
        Binary | LargeBinary | BinaryView | FixedSizeBinary(_) => Type::Binary,
        Date32 | Date64 => Type::Date,
        Time32(_) | Time64(_) => Type::Time,
        Timestamp(unit, zone) => Type::Timestamp { precision: Some(3 * *unit as u8), zoned: zone.is_some() },
        Duration(_) | Interval(_) => Type::Interval,
        List(item) | LargeList(item) | ListView(item) | LargeListView(item) | FixedSizeList(item, _) => {
            Type::List(Box::new(logical_type(item)))
        }
        Map(entries, _) => match children(entries.data_type()) {
            [key, value] => Type::Map(Box::new(logical_type(key)), Box::new(logical_type(value))),
            _ => Type::Unsupported("map without keys and values".into()),
        },
        Struct(fields)
            if HashSet::<&String>::from_iter(fields.iter().map(|field| field.name())).len() < fields.len() =>
        {
            Type::Unsupported("struct with a repeated field name".into())
        }
        Struct(fields) => {
            Type::Struct(fields.iter().map(|field| (field.name().clone(), logical_type(field))).collect())
        }
        Dictionary(_, values) => stored_type(values),
        RunEndEncoded(_, values) => logical_type(values),
        Union(..) => Type::Unsupported("union".into()),
    }
}
