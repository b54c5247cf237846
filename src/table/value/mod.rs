//! Single values, held without loss, and what it means for two of them to be equal.
//!
//! This is the definition that every SQL dialect has to agree with. It takes text or a stored value, and gives a
//! [`Value`] that can be compared (`equality.rs`), hashed (`class.rs`), sorted (`order.rs`) and spelled
//! (`spelling.rs`). Read `examples.rs` first, and then `equality.rs`.

mod class;
mod equality;
mod exact;
#[cfg(test)]
mod examples;
mod intervals;
mod json;
pub mod non_finite;
mod order;
pub mod postgres;
pub mod similarity;
mod spelling;
pub mod temporal;
pub mod wall_clock;

use std::borrow::Cow;
use std::cmp::Ordering;

pub use equality::{FloatTolerance, Tolerance, equal, equal_or_close, nearest_equal_float};
pub use exact::{Exact, Numeral};
pub use json::MAX_JSON_DEPTH;
pub use spelling::{
    first_60_bits, float_code, parse_boolean, parse_non_finite, parse_number, parse_short_integer, parse_uuid,
};

/// One cell, or one part of a nested cell.
#[derive(Debug, Clone, PartialEq)]
pub enum Value<'a> {
    Null,
    Boolean(bool),
    /// A number from an integer column, or from a decimal one of scale 0.
    Integer(Exact),
    Decimal(Exact),
    /// A double. A decimal column's NaN and infinities are held as this too.
    Float(f64),
    /// A single-precision float. It is kept apart from `Float` because its shortest spelling is shorter.
    Float32(f32),
    Text(Cow<'a, str>),
    Uuid(u128),
    Binary(Cow<'a, [u8]>),
    /// A date, as the `Timestamp` of its midnight.
    Date(i128),
    /// Nanoseconds since 1970 in UTC. The type's two extremes are the infinities.
    Timestamp(i128),
    /// Nanoseconds since midnight.
    Time(i64),
    /// A length of time. A day counts as 24 hours. A month has no fixed length, so it stays apart.
    Interval {
        months: i32,
        nanos: i128,
    },
    /// A JSON document, as written.
    Json(Cow<'a, str>),
    List(Vec<Value<'static>>),
    /// Names and their values, sorted by name.
    Struct(Vec<(String, Value<'static>)>),
    /// Keys and their values, sorted by the keys' spellings.
    Map(Vec<(Value<'static>, Value<'static>)>),
    /// Text that does not fit the column's type. It equals only the same text.
    Unparsed(Cow<'a, str>),
}

impl Value<'_> {
    pub fn integer(number: impl Into<i128>) -> Self {
        Self::Integer(Exact::new(number.into(), 0))
    }

    pub fn structure(mut fields: Vec<(String, Value<'static>)>) -> Self {
        fields.sort_by(|a, b| a.0.cmp(&b.0));
        Self::Struct(fields)
    }

    pub fn map(mut entries: Vec<(Value<'static>, Value<'static>)>) -> Self {
        entries.sort_by(|a, b| a.0.spelled().cmp(&b.0.spelled()));
        Self::Map(entries)
    }

    /// The map that a list of `key` and `value` structs stands for, if every item is one.
    pub fn map_of_entries(items: &[Value<'static>]) -> Option<Self> {
        let entry = |item: &Value<'static>| match item {
            Value::Struct(fields) => match fields.as_slice() {
                [(first, key), (second, value)] if first == "key" && second == "value" => {
                    Some((key.clone(), value.clone()))
                }
                _ => None,
            },
            _ => None,
        };
        items.iter().map(entry).collect::<Option<_>>().map(Self::map)
    }

    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    /// Roughly the memory that the value takes besides its own size.
    #[inline]
    pub fn heap_bytes(&self) -> usize {
        let nested = |value: &Value<'_>| size_of::<Self>() + value.heap_bytes();
        match self {
            Self::Text(text) | Self::Json(text) | Self::Unparsed(text) => text.len(),
            Self::Binary(bytes) => bytes.len(),
            Self::List(items) => items.iter().map(nested).sum(),
            Self::Struct(fields) => fields.iter().map(|(name, value)| name.len() + nested(value)).sum(),
            Self::Map(entries) => entries.iter().map(|(key, value)| nested(key) + nested(value)).sum(),
            _ => 0,
        }
    }

    pub fn as_exact(&self) -> Option<&Exact> {
        match self {
            Self::Integer(number) | Self::Decimal(number) => Some(number),
            _ => None,
        }
    }

    pub fn as_float(&self) -> Option<f64> {
        match *self {
            Self::Float(number) => Some(number),
            Self::Float32(number) => Some(number.into()),
            _ => None,
        }
    }

    pub fn as_instant(&self) -> Option<i128> {
        match *self {
            Self::Date(nanos) | Self::Timestamp(nanos) => Some(nanos),
            _ => None,
        }
    }

    pub fn into_owned(self) -> Value<'static> {
        match self {
            Self::Null => Value::Null,
            Self::Boolean(value) => Value::Boolean(value),
            Self::Integer(value) => Value::Integer(value),
            Self::Decimal(value) => Value::Decimal(value),
            Self::Float(value) => Value::Float(value),
            Self::Float32(value) => Value::Float32(value),
            Self::Text(value) => Value::Text(value.into_owned().into()),
            Self::Uuid(value) => Value::Uuid(value),
            Self::Binary(value) => Value::Binary(value.into_owned().into()),
            Self::Date(value) => Value::Date(value),
            Self::Timestamp(value) => Value::Timestamp(value),
            Self::Time(value) => Value::Time(value),
            Self::Interval { months, nanos } => Value::Interval { months, nanos },
            Self::Json(value) => Value::Json(value.into_owned().into()),
            Self::List(value) => Value::List(value),
            Self::Struct(value) => Value::Struct(value),
            Self::Map(value) => Value::Map(value),
            Self::Unparsed(value) => Value::Unparsed(value.into_owned().into()),
        }
    }

    /// The order of "lowest keys first", among values of one key column. NULL is lowest.
    pub fn key_order(&self, other: &Value<'_>) -> Ordering {
        if self.is_null() || other.is_null() {
            other.is_null().cmp(&self.is_null())
        } else if let (Some(a), Some(b)) = (self.as_exact(), other.as_exact()) {
            a.cmp(b)
        } else if let (Some(a), Some(b)) = (self.as_instant(), other.as_instant()) {
            a.cmp(&b)
        } else if let (Some(a), Some(b)) = (self.as_float(), other.as_float()) {
            a.total_cmp(&b)
        } else if self.as_exact().is_some() != other.as_exact().is_some() {
            // A decimal column's NaN and infinities follow its numbers.
            other.as_exact().is_some().cmp(&self.as_exact().is_some())
        } else {
            self.spelled().cmp(&other.spelled())
        }
    }
}
