//! The two ways in which a format with few types carries other values: times as counts from 1970, and bytes as base64.

use base64::Engine;
use base64::alphabet::{STANDARD, URL_SAFE};
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};

use crate::config::EpochUnit;
use crate::table::value::temporal::{self, DAY};
use crate::table::value::{Exact, Value, parse_number};

/// A count that reaches further from 1970 than this, about 246,000 years, is no time that outputs can show.
const FARTHEST: u128 = 90_000_000 * DAY as u128;

/// The date or timestamp that is so many units after 1970. `None` for what is no number, and where a part of a day or
/// of a nanosecond would be lost.
pub fn from_epoch(count: &Value<'_>, unit: EpochUnit) -> Option<Value<'static>> {
    let count = match count {
        Value::Text(text) => parse_number(text)?.as_exact()?.clone(),
        Value::Integer(count) | Value::Decimal(count) => count.clone(),
        // A float stands for its exact value if that is whole, and otherwise for its shortest spelling.
        _ => match count.as_float().filter(|float| float.is_finite())? {
            float if float.fract() == 0.0 => Exact::from_float(float)?,
            _ => Exact::parse(&count.spelled())?,
        },
    };
    let nanos = match unit {
        EpochUnit::Days => count.units_at(0)?.checked_mul(DAY)?,
        _ => count.units_at(unit.nanos().ilog10())?,
    };
    if nanos.unsigned_abs() >= FARTHEST {
        return None;
    }
    Some(if unit == EpochUnit::Days { Value::Date(nanos) } else { Value::Timestamp(nanos) })
}

/// The count that [`from_epoch`] turns into this date or timestamp. A day's part is left out.
pub fn to_epoch(instant: &Value<'_>, unit: EpochUnit) -> Option<Value<'static>> {
    let nanos = instant.as_instant().filter(|nanos| temporal::is_finite(*nanos))?;
    Some(match unit {
        EpochUnit::Days => Value::integer(nanos.div_euclid(DAY)),
        _ => Value::Decimal(Exact::new(nanos, unit.nanos().ilog10())),
    })
}

/// Reads base64 in the standard or the URL alphabet, with or without its padding. Postgres and MySQL break it into
/// lines, so line breaks do not count.
pub fn from_base64(text: &str) -> Option<Value<'static>> {
    const ANY_PADDING: GeneralPurposeConfig =
        GeneralPurposeConfig::new().with_decode_padding_mode(DecodePaddingMode::Indifferent);
    const STANDARD_READER: GeneralPurpose = GeneralPurpose::new(&STANDARD, ANY_PADDING);
    const URL_READER: GeneralPurpose = GeneralPurpose::new(&URL_SAFE, ANY_PADDING);
    let text = text.replace(['\r', '\n'], "");
    let bytes = STANDARD_READER.decode(&text).or_else(|_| URL_READER.decode(&text)).ok()?;
    Some(Value::Binary(bytes.into()))
}

/// The text that [`from_base64`] turns into these bytes.
pub fn to_base64(bytes: &Value<'_>) -> Option<Value<'static>> {
    let Value::Binary(bytes) = bytes else { return None };
    Some(Value::Text(base64::engine::general_purpose::STANDARD.encode(bytes).into()))
}
