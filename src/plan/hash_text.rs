//! The text that values are hashed as, written here as `sql::encoding` has a backend write it.
//!
//! A row is its fields, each followed by `|`. NULL is `~`, and text that could hold a `|` follows its length, so the key
//! `(7, 'a|b', NULL)` is `7|3:a|b|~`. Samples, checksums and the digests in baselines all hash this text.

use std::borrow::Cow;
use std::fmt::Write;
use std::sync::LazyLock;

use regex::Regex;

use crate::table::types::Type;
use crate::table::value::{Value, float_code};

/// Appends one value of a key.
pub fn write_key(value: &Value<'_>, row: &mut String) {
    let is_free_text = matches!(value, Value::Text(_) | Value::Uuid(_));
    write_field(value, is_free_text, row, || Some(own_text(value)));
}

/// Appends a value of the type `own`, spelled as an equal value of the type `other` would be. Returns false, and
/// appends nothing, where the two types have no such spelling.
pub fn write_value(value: &Value<'_>, own: &Type, other: &Type, row: &mut String) -> bool {
    write_field(value, is_free_text(own) || is_free_text(other), row, || shared_text(value, own, other))
}

/// One value as the text that `sql::digests` has a backend hash.
pub fn text_of_value(value: &Value<'_>, ty: &Type) -> String {
    let mut text = String::new();
    write_field(value, true, &mut text, || shared_text(value, ty, ty).or_else(|| Some(value.spelled())));
    whole_row(&text).to_owned()
}

/// The fields that were written, as the text to hash.
pub fn whole_row(row: &str) -> &str {
    row.strip_suffix('|').unwrap_or("0")
}

/// Whether a list with such elements has exact JSON, which is the same from every engine.
pub fn prints_alike(element: &Type) -> bool {
    match element {
        Type::List(inner) => prints_alike(inner),
        _ => matches!(
            element,
            Type::Boolean | Type::Text | Type::Uuid | Type::Date | Type::Integer { bits: Some(..=64), .. }
        ),
    }
}

fn shared_text<'v>(value: &'v Value<'_>, own: &Type, other: &Type) -> Option<Cow<'v, str>> {
    match (own, other) {
        (Type::Json | Type::Text, Type::Json) | (Type::Json, Type::Text | Type::List(_)) => compact_json(value),
        (Type::List(element), Type::List(_) | Type::Json) if prints_alike(element) && is_parsed(value) => {
            Some(value.spelled())
        }
        (own, other) if own.is_nested() || other.is_nested() => None,
        (Type::Text, Type::Interval) if let Some(interval) = Value::try_read(&value.spelled(), other) => {
            Some(interval.spelled().into_owned().into())
        }
        (_, Type::Text) => natural_text(value, own),
        (own, float) if float.is_float() && (own.is_exact() || *own == Type::Boolean) => {
            Some(beside_float(&own_text(value), float).into())
        }
        (Type::Date, Type::Timestamp { .. }) => {
            Some(Value::Timestamp(value.as_instant()?).spelled().into_owned().into())
        }
        (Type::Time, Type::Interval) | (Type::Interval, Type::Time) => None,
        _ => Some(own_text(value)),
    }
}

fn is_free_text(ty: &Type) -> bool {
    matches!(ty, Type::Text | Type::Printed(_)) || ty.is_nested()
}

fn write_field<'v>(
    value: &Value<'_>,
    is_free_text: bool,
    row: &mut String,
    spell: impl FnOnce() -> Option<Cow<'v, str>>,
) -> bool {
    let (tag, text) = match value {
        Value::Null => (None, "~".into()),
        Value::Unparsed(text) => (Some('?'), Cow::Borrowed(&**text)),
        _ if let Some(text) = spell() => (is_free_text.then_some(':'), text),
        _ => return false,
    };
    if let Some(tag) = tag {
        _ = write!(row, "{}{tag}", text.len());
    }
    row.extend([&text, "|"]);
    true
}

fn own_text<'v>(value: &'v Value<'_>) -> Cow<'v, str> {
    match value {
        Value::Boolean(true) => "1".into(),
        Value::Boolean(false) => "0".into(),
        // A decimal column's NaN and infinities are floats too.
        _ if let Some(float) = value.as_float() => float_code(float).into(),
        _ => value.spelled(),
    }
}

fn natural_text<'v>(value: &'v Value<'_>, ty: &Type) -> Option<Cow<'v, str>> {
    match (value, ty) {
        (Value::Boolean(_), _) => Some(value.spelled()),
        (_, Type::Decimal(Some((_, scale @ 1..)))) if let Some(number) = value.as_exact() => {
            Some(number.text_at_scale(*scale).into())
        }
        (_, Type::Float { .. }) => {
            let size = value.as_float()?.abs();
            (size == 0.0 || (1e-4..1e15).contains(&size)).then(|| value.spelled())
        }
        _ => Some(own_text(value)),
    }
}

/// The code of the float that an exact number equals, where it is short enough to be sure of that.
fn beside_float(digits: &str, float: &Type) -> String {
    let significant = digits.trim_start_matches(['-', '0', '.']).bytes().filter(|byte| *byte != b'.').count();
    let nearest = match *float {
        Type::FLOAT32 => digits.parse::<f32>().ok().map(f64::from).filter(|_| digits.len() <= 37 && significant <= 6),
        _ => digits.parse::<f64>().ok().filter(|_| digits.len() <= 280 && significant <= 15),
    };
    nearest.map_or_else(|| format!("n{digits}"), float_code)
}

fn is_parsed(value: &Value<'_>) -> bool {
    match value {
        Value::List(items) => items.iter().all(is_parsed),
        _ => !matches!(value, Value::Unparsed(_)),
    }
}

/// JSON as the `CompactJson` operation spells it. `None` for text that is not JSON, whose spaces count.
fn compact_json<'v>(value: &'v Value<'_>) -> Option<Cow<'v, str>> {
    static STRING_OR_GAP: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"("(?:[^"\\]|\\.)*")|([,:]) +"#).expect("the pattern is valid"));
    let (Value::Json(text) | Value::Text(text)) = value else { return None };
    serde_json::from_str::<serde::de::IgnoredAny>(text).ok()?;
    Some(STRING_OR_GAP.replace_all(text, "$1$2"))
}
