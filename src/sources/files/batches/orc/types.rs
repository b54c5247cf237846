//! ORC's types as Arrow's. A footer lists its types by number, and the first is the struct of the columns.

use std::sync::Arc;

use arrow::datatypes::{DECIMAL128_MAX_PRECISION, DataType, Field};
use orc_arrow::datatypes as theirs;
use orc_rust::proto::{Type, r#type::Kind};

use crate::table::frame::arrow::{Extension, children};

/// The file's columns, each with the number of its type.
pub fn columns(types: &[Type]) -> Vec<(u32, Field)> {
    types[0].subtypes.iter().copied().zip(fields_of(types, &types[0])).collect()
}

fn fields_of(types: &[Type], structure: &Type) -> Vec<Field> {
    structure.subtypes.iter().zip(&structure.field_names).map(|(&id, name)| field(types, id, name)).collect()
}

fn field(types: &[Type], id: u32, name: &str) -> Field {
    let ty = &types[id as usize];
    let part = |at: usize, name| field(types, ty.subtypes[at], name);
    let marked = |extension: Extension, stored| extension.mark(Field::new(name, stored, true));
    let refused = |what: &str| marked(Extension::Unknown(what.into()), DataType::Null);
    // Arrow's own timestamps hold either every year or every nanosecond, and ORC's hold both.
    let timestamp = |zoned| marked(Extension::Int96 { zoned }, DataType::FixedSizeBinary(12));
    let has_precision = (1..=DECIMAL128_MAX_PRECISION.into()).contains(&ty.precision()) && ty.scale() <= ty.precision();
    let stored = match ty.kind() {
        Kind::Boolean => DataType::Boolean,
        Kind::Byte => DataType::Int8,
        Kind::Short => DataType::Int16,
        Kind::Int => DataType::Int32,
        Kind::Long => DataType::Int64,
        Kind::Float => DataType::Float32,
        Kind::Double => DataType::Float64,
        Kind::String | Kind::Varchar | Kind::Char => DataType::Utf8,
        Kind::Binary => DataType::Binary,
        Kind::Date => DataType::Date32,
        Kind::Decimal if has_precision => DataType::Decimal128(ty.precision() as u8, ty.scale() as i8),
        Kind::Decimal => return refused("ORC decimal with no precision"),
        Kind::Timestamp => return timestamp(false),
        Kind::TimestampInstant => return timestamp(true),
        Kind::List => DataType::List(Arc::new(part(0, "item"))),
        Kind::Map => {
            let entry = vec![part(0, "keys").with_nullable(false), part(1, "values")];
            DataType::Map(Arc::new(Field::new_struct("entries", entry, false)), false)
        }
        Kind::Struct if ty.subtypes.is_empty() => return refused("ORC struct with no fields"),
        Kind::Struct => DataType::Struct(fields_of(types, ty).into()),
        Kind::Union => return refused("ORC union"),
    };
    Field::new(name, stored, true)
}

pub fn has_timestamps(field: &Field) -> bool {
    matches!(Extension::of(field), Some(Extension::Int96 { .. }))
        || children(field.data_type()).iter().any(|inner| has_timestamps(inner))
}

/// The types of a file that has only these columns, and whose timestamps are of another kind.
pub fn relabelled(types: &[Type], columns: &[u32], timestamps_as: Kind) -> Vec<Type> {
    let mut types = types.to_vec();
    types[0].subtypes = columns.to_vec();
    types[0].field_names = columns.iter().map(u32::to_string).collect();
    for ty in types.iter_mut().filter(|ty| matches!(ty.kind(), Kind::Timestamp | Kind::TimestampInstant)) {
        ty.set_kind(timestamps_as);
    }
    types
}

/// The schema that asks the library for timestamps as decimal numbers of seconds, which hold any year.
pub fn with_wide_timestamps(schema: &theirs::Schema) -> theirs::Schema {
    theirs::Schema::new(Vec::from_iter(schema.fields().iter().map(widened)))
}

fn widened(field: &theirs::FieldRef) -> theirs::FieldRef {
    let wide = match field.data_type() {
        theirs::DataType::Timestamp(..) => theirs::DataType::Decimal128(DECIMAL128_MAX_PRECISION, 9),
        theirs::DataType::List(item) => theirs::DataType::List(widened(item)),
        theirs::DataType::Map(entries, is_sorted) => theirs::DataType::Map(widened(entries), *is_sorted),
        theirs::DataType::Struct(fields) => theirs::DataType::Struct(fields.iter().map(widened).collect()),
        other => other.clone(),
    };
    Arc::new(field.as_ref().clone().with_data_type(wide))
}
