//! Turns what a file stores into what its table has today: fields are renamed, added, dropped and widened.

use std::collections::HashMap;

use arrow::datatypes::{DataType, Field};
use parquet::arrow::PARQUET_FIELD_ID_META_KEY;

use crate::table::frame::arrow::{children, logical_type};
use crate::table::types::{Column, Storage, Type};
use crate::table::value::Value;
use crate::table::value::temporal::DAY;

/// A column of a table, or a part of one.
#[derive(Clone)]
pub struct TableField {
    pub name: String,
    pub ty: Type,
    /// A struct's fields, a list's element, or a map's key and value.
    pub inside: Vec<TableField>,
    /// The id by which it is found in a file that has field ids.
    pub id: Option<i32>,
    /// The names by which it is found in any other file. With `None`, such a file cannot be read.
    pub stored_names: Option<Vec<String>>,
    pub ignores_case: bool,
    /// The field's value where a file lacks it. With `None`, every file must have it.
    pub default: Option<Value<'static>>,
}

impl TableField {
    pub fn column(&self) -> Column {
        Column { name: self.name.clone(), ty: self.ty.clone(), storage: Storage::Typed }
    }

    /// The type of a struct that has these fields.
    pub fn struct_type(fields: &[Self]) -> Type {
        Type::Struct(fields.iter().map(|field| (field.name.clone(), field.ty.clone())).collect())
    }
}

/// Where a field's values come from, in one file.
#[derive(Debug)]
pub enum Source {
    Stored { place: usize, name: String, shape: Shape },
    Constant(Value<'static>),
}

/// How to turn a stored value into one of the table's type.
#[derive(Debug)]
pub enum Shape {
    Same,
    Widened(Type),
    List(Box<Shape>),
    Map(Box<Shape>, Box<Shape>),
    Struct(Vec<(String, Source)>),
}

impl Source {
    /// The source of each wanted field, among the stored fields of a file or a struct.
    pub fn all(stored: &[&Field], wanted: &[TableField]) -> Result<Vec<Self>, String> {
        let mut by_id = HashMap::new();
        let mut by_name = HashMap::new();
        let mut by_lowercase = HashMap::new();
        for (place, field) in stored.iter().enumerate() {
            let id = field.metadata().get(PARQUET_FIELD_ID_META_KEY).and_then(|id| id.parse::<i32>().ok());
            by_id.extend(id.map(|id| (id, place)));
            by_name.insert(field.name(), place);
            by_lowercase.insert(field.name().to_lowercase(), place);
        }
        let source = |wanted: &TableField| {
            let named = |name: &String| {
                by_name.get(name).or_else(|| by_lowercase.get(&name.to_lowercase()).filter(|_| wanted.ignores_case))
            };
            let place = match (wanted.id, &wanted.stored_names) {
                (Some(id), _) if !by_id.is_empty() => by_id.get(&id),
                (_, Some(names)) => names.iter().find_map(named),
                (_, None) => {
                    return Err(format!(
                        "'{}' has no field ids in it, and the table has no name mapping. Rewrite the file, or set the \
                         table's `schema.name-mapping.default`",
                        wanted.name
                    ));
                }
            };
            match (place, &wanted.default) {
                (Some(&place), _) => {
                    let name = stored[place].name().clone();
                    let shape = Shape::of(stored[place], wanted)?;
                    Ok(Self::Stored { place, name, shape })
                }
                (None, Some(default)) => Ok(Self::Constant(default.clone())),
                (None, None) => Err(format!("it lacks '{}', which its table requires", wanted.name)),
            }
        };
        wanted.iter().map(source).collect()
    }

    pub fn place(&self) -> Option<usize> {
        if let Self::Stored { place, .. } = self { Some(*place) } else { None }
    }
}

impl Shape {
    fn of(stored: &Field, wanted: &TableField) -> Result<Self, String> {
        let inner = |stored: &Field, at: usize| Self::of(stored, &wanted.inside[at]).map(Box::new);
        Ok(match (stored.data_type(), &wanted.ty) {
            (DataType::List(item), Type::List(_)) => Self::List(inner(item, 0)?),
            (DataType::Map(entries, _), Type::Map(..)) if let [key, value] = children(entries.data_type()) => {
                Self::Map(inner(key, 0)?, inner(value, 1)?)
            }
            (DataType::Struct(fields), Type::Struct(_)) => {
                let sources = Source::all(&Vec::from_iter(fields.iter().map(AsRef::as_ref)), &wanted.inside)?;
                Self::Struct(wanted.inside.iter().map(|field| field.name.clone()).zip(sources).collect())
            }
            (_, ty) => match logical_type(stored) {
                own if own == *ty || own == Type::Null => Self::Same,
                own if stored.data_type().is_nested() || ty.is_nested() || matches!(own, Type::Unsupported(_)) => {
                    return Err(format!("'{}' is {own} in it, and {ty} in its table", wanted.name));
                }
                _ => Self::Widened(ty.clone()),
            },
        })
    }

    pub fn apply<'a>(&self, stored: Value<'a>) -> Value<'a> {
        match (self, stored) {
            (Self::Widened(ty), stored) => widened(stored, ty),
            (Self::List(item), Value::List(items)) => {
                Value::List(items.into_iter().map(|one| item.apply(one)).collect())
            }
            (Self::Map(key, value), Value::Map(entries)) => {
                Value::map(entries.into_iter().map(|entry| (key.apply(entry.0), value.apply(entry.1))).collect())
            }
            (Self::Struct(sources), mut stored @ Value::Struct(_)) => {
                let field = |(today, source): &(String, Source)| match source {
                    Source::Stored { name, shape, .. } => (today.clone(), shape.apply(stored.take_field(name))),
                    Source::Constant(value) => (today.clone(), value.clone()),
                };
                Value::structure(sources.iter().map(field).collect())
            }
            (_, stored) => stored,
        }
    }
}

/// A value as the table's type, where it was stored as a narrower one or with no annotation.
pub fn widened<'a>(stored: Value<'a>, ty: &Type) -> Value<'a> {
    match (stored, ty) {
        (Value::Float32(number), &Type::FLOAT64) => Value::Float(number.into()),
        (Value::Date(nanos), Type::Timestamp { .. }) => Value::Timestamp(nanos),
        (Value::Integer(days), Type::Date) if let Some(days) = days.to_i64() => Value::Date(i128::from(days) * DAY),
        (Value::Integer(micros), Type::Timestamp { precision: Some(6), .. }) if let Some(micros) = micros.to_i64() => {
            Value::Timestamp(i128::from(micros) * 1000)
        }
        (Value::Binary(bytes), Type::Text) => Value::Text(match String::from_utf8(bytes.into_owned()) {
            Ok(text) => text.into(),
            // Replacing only the invalid bytes would make different ones equal.
            Err(invalid) => format!("\u{fffd}{}", hex::encode(invalid.as_bytes())).into(),
        }),
        (Value::Binary(bytes), Type::Uuid) if let Ok(id) = <[u8; 16]>::try_from(&*bytes) => {
            Value::Uuid(u128::from_be_bytes(id))
        }
        (Value::Text(text), Type::Binary) => Value::Binary(text.as_bytes().to_vec().into()),
        (stored, _) => stored.conformed(ty),
    }
}
