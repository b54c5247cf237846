//! Nested values as JSON text, keeping every digit of every number.

use std::collections::HashMap;
use std::fmt;

use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::{Value, non_finite, parse_number};
use crate::table::types::Type;

pub const MAX_JSON_DEPTH: usize = 128;

/// Parses a document and gives its leaves the types that `ty` declares, where it declares any.
///
/// A document that is invalid, nested too deeply or holds a key twice has no one meaning, and gives `None`.
pub fn parse(text: &str, ty: &Type) -> Option<Value<'static>> {
    if let Ok(raw) = serde_json::from_str(text) {
        return convert(raw, &|part| part, ty, MAX_JSON_DEPTH);
    }
    // Python's words for numbers that are not finite are those numbers, and no strings.
    let text = text.trim_ascii();
    let masked = Some(text).filter(|text| text.starts_with(['[', '{'])).map(non_finite::masked)?;
    if masked.len() < text.len() {
        return None;
    }
    let as_written = |part| non_finite::as_written(text, &masked, part);
    convert(serde_json::from_str(&masked).ok()?, &as_written, ty, MAX_JSON_DEPTH)
}

/// The value of one part of a document. `as_written` gives a part's own text, where the parser had it masked. `depth` is
/// how many more levels may follow.
fn convert<'t>(
    raw: &'t RawValue,
    as_written: &impl Fn(&'t str) -> &'t str,
    ty: &Type,
    depth: usize,
) -> Option<Value<'static>> {
    let text = raw.get();
    let depth = depth.checked_sub(1)?;
    let leaf = match as_written(text).as_bytes().first()? {
        b'[' if let Type::Map(key, value) = ty => {
            let entries = Type::List(Box::new(Type::entry(key, value)));
            let Value::List(entries) = convert(raw, as_written, &entries, depth + 1)? else { return None };
            return Value::map_of_entries(&entries);
        }
        b'[' => {
            // A Postgres array has one type however many dimensions it has.
            let element = if let Type::List(element) = ty { element } else { ty };
            let items: Vec<&RawValue> = serde_json::from_str(text).ok()?;
            let items = items.into_iter().map(|item| convert(item, as_written, element, depth));
            return items.collect::<Option<_>>().map(Value::List);
        }
        b'{' => {
            let entries = serde_json::Deserializer::from_str(text).deserialize_map(ObjectEntries).ok()?;
            let declared = if let Type::Struct(fields) = ty { fields.as_slice() } else { &[] };
            let declared: HashMap<_, _> = declared.iter().map(|(name, ty)| (name, ty)).collect();
            let fields = entries.into_iter().map(|(name, item)| {
                let ty = declared.get(&name).copied().unwrap_or(&Type::Null);
                Some((name, convert(item, as_written, ty, depth)?))
            });
            let value = Value::structure(fields.collect::<Option<_>>()?);
            let repeats = matches!(&value, Value::Struct(fields) if fields.windows(2).any(|two| two[0].0 == two[1].0));
            return (!repeats).then_some(value);
        }
        b'"' => Value::Text(serde_json::from_str::<String>(text).ok()?.into()),
        b'n' => Value::Null,
        first @ (b't' | b'f') => Value::Boolean(*first == b't'),
        _ => parse_number(as_written(text))?,
    };
    let declares_scalar = !matches!(ty, Type::Null | Type::List(_) | Type::Struct(_) | Type::Map(..));
    Some(if declares_scalar { leaf.conformed(ty) } else { leaf })
}

/// Reads an object's entries, repeated keys included.
struct ObjectEntries;

impl<'de> Visitor<'de> for ObjectEntries {
    type Value = Vec<(String, &'de RawValue)>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        std::iter::from_fn(|| map.next_entry().transpose()).collect()
    }
}

impl Value<'_> {
    /// The value as JSON. What JSON has no type for is a string.
    pub fn to_json(&self) -> String {
        let quoted = |text: &str| serde_json::Value::from(text).to_string();
        match self {
            Self::List(items) => format!("[{}]", items.iter().map(Value::to_json).collect::<Vec<_>>().join(",")),
            Self::Struct(fields) => {
                let fields = fields.iter().map(|(name, value)| format!("{}:{}", quoted(name), value.to_json()));
                format!("{{{}}}", fields.collect::<Vec<_>>().join(","))
            }
            Self::Map(entries) => {
                let entry = |(key, value): &(Value<'_>, Value<'_>)| {
                    format!(r#"{{"key":{},"value":{}}}"#, key.to_json(), value.to_json())
                };
                format!("[{}]", entries.iter().map(entry).collect::<Vec<_>>().join(","))
            }
            Self::Null | Self::Boolean(_) | Self::Integer(_) | Self::Decimal(_) => self.spelled().into_owned(),
            _ if self.as_float().is_some_and(f64::is_finite) => self.spelled().into_owned(),
            _ => quoted(&self.spelled()),
        }
    }
}
