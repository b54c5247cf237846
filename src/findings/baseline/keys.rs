//! Key values as a baseline spells them.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;
use serde::de::{Deserialize, Deserializer, Error};
use serde_json::value::RawValue;

use crate::table::types::Type;
use crate::table::value::temporal::{self, DAY, Layout, SECOND};
use crate::table::value::{Exact, Value};

/// Comes before unparsed text, which could otherwise be read as the value that it spells.
const UNPARSED: &str = "unparsed: ";

/// One column of a key. A number keeps every digit that it was written with.
#[derive(Debug, Clone)]
pub struct KeyValue {
    /// The value without its quotes, or `None` for NULL.
    text: Option<Box<str>>,
    is_quoted: bool,
}

impl<'de> Deserialize<'de> for KeyValue {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let raw = Box::<RawValue>::deserialize(deserializer)?;
        let text = match raw.get().as_bytes() {
            b"null" => None,
            [b'[' | b'{', ..] => {
                return Err(D::Error::custom("a key's value must be text, a number, a boolean or null"));
            }
            [b'"', ..] => serde_json::from_str(raw.get()).map_err(D::Error::custom)?,
            _ => Some(raw.get().into()),
        };
        Ok(Self { text, is_quoted: raw.get().starts_with('"') })
    }
}

impl schemars::JsonSchema for KeyValue {
    fn schema_name() -> Cow<'static, str> {
        "KeyValue".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({ "type": ["string", "number", "boolean", "null"] })
    }
}

impl KeyValue {
    /// The value without its quotes, or `None` for NULL.
    pub fn text(&self) -> Option<&str> {
        self.text.as_deref()
    }

    pub fn to_json(&self) -> String {
        if self.is_quoted { serde_json::json!(self.text).to_string() } else { self.text().unwrap_or("null").into() }
    }
}

/// The value that a [`KeyValue`]'s text stands for. `None` where no value of the type is spelled so.
pub fn read<'a>(text: Option<&'a str>, ty: &Type) -> Option<Value<'a>> {
    let Some(text) = text else { return Some(Value::Null) };
    if let Some(unparsed) =
        text.strip_prefix(UNPARSED).filter(|_| !matches!(ty, Type::Text | Type::Printed(_) | Type::Binary))
    {
        return Some(Value::Unparsed(unparsed.into()));
    }
    // The other spellings are those of the Python package. Its year is 365 days, where an interval's is 12 months.
    if *ty == Type::Interval
        && let Some(nanos) = python_duration(text)
    {
        return Some(Value::Interval { months: 0, nanos });
    }
    Value::try_read(text, ty).or_else(|| match ty {
        Type::Binary => Some(Value::Binary(text.as_bytes().into())),
        &Type::FLOAT32 => {
            let wide: f64 = text.parse().ok()?;
            (f64::from(wide as f32) == wide).then_some(Value::Float32(wide as f32))
        }
        _ => None,
    })
}

/// Reads an ISO duration in which a year is 365 days, as nanoseconds.
fn python_duration(text: &str) -> Option<i128> {
    static PARTS: LazyLock<Regex> = LazyLock::new(|| {
        let count = "[0-9]{1,15}";
        Regex::new(&format!(
            "^-?P(?:({count})Y)?(?:({count})D)?(?:T(?:({count})H)?(?:({count})M)?(?:({count}(?:\\.[0-9]+)?)S)?)?$"
        ))
        .expect("a test reads a duration")
    });
    let mut nanos = 0;
    for (part, unit) in PARTS.captures(text)?.iter().skip(1).zip([365 * DAY, DAY, 3600 * SECOND, 60 * SECOND, SECOND]) {
        nanos += part.map_or(Some(0), |part| Exact::parse(part.as_str())?.units_at(9))? * (unit / SECOND);
    }
    Some(if text.starts_with('-') { -nanos } else { nanos })
}

/// The JSON that [`read`] turns back into this value.
pub fn to_json(value: &Value<'_>, ty: &Type) -> String {
    match value {
        Value::Timestamp(nanos) => {
            Value::Text(temporal::iso_text(*nanos, Layout::Shortest, ty.is_zoned()).into()).to_json()
        }
        Value::Binary(bytes) => match str::from_utf8(bytes) {
            Ok(text) if !text.starts_with("\\x") => Value::Text(text.into()).to_json(),
            _ => value.to_json(),
        },
        Value::Unparsed(text) => Value::Text(format!("{UNPARSED}{text}").into()).to_json(),
        Value::List(_) | Value::Struct(_) | Value::Map(_) => Value::Text(value.spelled()).to_json(),
        // Many JSON readers would round a longer number.
        Value::Integer(_) | Value::Decimal(_) if matches!(ty, Type::Decimal(_)) => {
            Value::Text(value.shown(ty)).to_json()
        }
        _ => value.to_json(),
    }
}

/// Bytes that only equal keys of the same types share.
pub fn identity<'v>(key: impl IntoIterator<Item = Value<'v>>) -> Vec<u8> {
    let mut bytes = Vec::new();
    for value in key {
        value.push_class(if matches!(value, Value::Json(_)) { &Type::Json } else { &Type::Null }, &mut bytes);
    }
    bytes
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_the_durations_that_python_writes() {
        assert_eq!(python_duration("P1DT5.000007S"), Some(DAY + 5 * SECOND + 7000));
        assert_eq!(python_duration("-P1Y2DT3H4M"), Some(-(367 * DAY + 184 * 60 * SECOND)));
        assert_eq!(python_duration("P1M"), None);
    }
}
