//! Values to text and back, without loss.

use std::borrow::Cow;

use super::temporal::{self, Layout};
use super::{Exact, Numeral, Value, intervals, json, nearest_equal_float};
use crate::table::types::Type;

impl<'a> Value<'a> {
    /// The text that [`Value::read`] turns back into this value.
    pub fn spelled(&self) -> Cow<'_, str> {
        match self {
            Self::Null => "null".into(),
            Self::Boolean(true) => "true".into(),
            Self::Boolean(false) => "false".into(),
            Self::Integer(number) | Self::Decimal(number) => number.to_string().into(),
            Self::Float(number) => float_text(*number).into(),
            Self::Float32(number) => float_text(*number).into(),
            Self::Text(text) | Self::Json(text) | Self::Unparsed(text) => Cow::Borrowed(text),
            Self::Uuid(id) => {
                let hex = format!("{id:032x}");
                [&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-").into()
            }
            Self::Binary(bytes) => format!("\\x{}", hex::encode(bytes)).into(),
            Self::Date(nanos) => temporal::instant_text(*nanos, Layout::Date).into(),
            Self::Timestamp(nanos) => temporal::instant_text(*nanos, Layout::Shortest).into(),
            Self::Time(nanos) => temporal::time_text(*nanos).into(),
            Self::Interval { months, nanos } => temporal::interval_text(*months, *nanos).into(),
            Self::List(_) | Self::Struct(_) | Self::Map(_) => self.to_json().into(),
        }
    }

    /// The text for a reader: a decimal has its column's scale, and a zoned timestamp its offset.
    pub fn shown(&self, ty: &Type) -> Cow<'_, str> {
        match (self, ty) {
            (Self::Integer(number) | Self::Decimal(number), Type::Decimal(Some((_, scale @ ..=38)))) => {
                number.text_at_scale(*scale).into()
            }
            (Self::Timestamp(_), _) => temporal::with_offset(self.spelled().into_owned(), ty.is_zoned()).into(),
            _ => self.spelled(),
        }
    }

    /// The value of type `ty` that the text spells, or else unparsed text.
    #[inline]
    pub fn read(text: &'a str, ty: &Type) -> Self {
        Self::try_read(text, ty).unwrap_or(Self::Unparsed(text.into()))
    }

    /// The value of type `ty` that the text spells, if it spells one.
    #[inline]
    pub fn try_read(text: &'a str, ty: &Type) -> Option<Self> {
        match ty {
            Type::Text | Type::Printed(_) => Some(Self::Text(text.into())),
            Type::Json => Some(Self::Json(text.into())),
            Type::Boolean => parse_boolean(text).map(Self::Boolean),
            Type::Integer { .. } | Type::Decimal(_) | Type::Float { .. } => parse_number(text)?.fitted(ty),
            Type::Uuid => parse_uuid(text).map(Self::Uuid),
            Type::Binary => Some(Self::Binary(hex::decode(text.strip_prefix("\\x")?).ok()?.into())),
            Type::Date => Self::Timestamp(temporal::parse_iso(text)?.nanos).fitted(ty),
            Type::Timestamp { .. } => Some(Self::Timestamp(temporal::parse_iso(text)?.nanos)),
            Type::Time => temporal::parse_time(text).map(Self::Time),
            Type::Interval => intervals::parse(text).map(|(months, nanos)| Self::Interval { months, nanos }),
            Type::List(_) | Type::Struct(_) | Type::Map(..) => json::parse(text, ty),
            Type::Null | Type::Unsupported(_) => None,
        }
    }

    /// This value as a column of type `ty` holds it: converted if nothing is lost, else unparsed.
    #[inline]
    pub fn conformed(self, ty: &Type) -> Self {
        match (&self, ty) {
            (Self::Null | Self::Unparsed(_), _)
            | (Self::Text(_), Type::Text | Type::Printed(_))
            | (Self::Integer(_), Type::Integer { .. })
            | (Self::Boolean(_), Type::Boolean)
            | (Self::Binary(_), Type::Binary)
            | (Self::Timestamp(_), Type::Timestamp { .. })
            | (Self::Date(_), Type::Date)
            | (Self::Json(_), Type::Json)
            | (Self::List(_), Type::List(_))
            | (Self::Map(_), Type::Map(..))
            | (Self::Struct(_), Type::Struct(_)) => self,
            (Self::Text(Cow::Borrowed(text)), _) => Self::read(text, ty),
            _ => self.fitted(ty).unwrap_or_else(|| Value::read(&self.spelled(), ty).into_owned()),
        }
    }

    /// A number or instant as `ty` holds it, if it can.
    #[inline]
    fn fitted(&self, ty: &Type) -> Option<Value<'static>> {
        match (self, ty) {
            (Self::Integer(number) | Self::Decimal(number), _) if ty.is_whole() => {
                (number.scale() == 0).then(|| Value::Integer(number.clone()))
            }
            (Self::Integer(number) | Self::Decimal(number), Type::Decimal(_)) => Some(Value::Decimal(number.clone())),
            (Self::Integer(_) | Self::Decimal(_), Type::Float { .. }) => nearest_equal_float(self, ty),
            (Self::Integer(number), Type::Boolean) => match number.to_i64()? {
                bit @ (0 | 1) => Some(Value::Boolean(bit == 1)),
                _ => None,
            },
            (Self::Float32(number), Type::Float { bits: Some(32) }) => Some(Value::Float32(*number)),
            (Self::Float(number), Type::Float { bits: Some(32) }) => {
                let narrow = *number as f32;
                (number.is_nan() || f64::from(narrow) == *number).then_some(Value::Float32(narrow))
            }
            (Self::Float(number), Type::Float { .. }) => Some(Value::Float(*number)),
            (Self::Float(number), Type::Decimal(_)) if !number.is_finite() => Some(Value::Float(*number)),
            (Self::Timestamp(nanos), Type::Date) => {
                (temporal::midnight(*nanos) == *nanos).then_some(Value::Date(*nanos))
            }
            _ => None,
        }
    }
}

/// The number that text spells without loss: no leading zero and no plus sign.
#[inline]
pub fn parse_number(text: &str) -> Option<Value<'static>> {
    if let Some(number) = parse_short_integer(text) {
        return Some(Value::integer(number));
    }
    match Numeral::scan(text).filter(Numeral::is_lossless) {
        Some(numeral) if numeral.is_integer() => Some(Value::Integer(numeral.value())),
        Some(numeral) => Some(Value::Decimal(numeral.value())),
        None => parse_non_finite(text).map(Value::Float),
    }
}

/// Reads an integer of up to 18 digits, with no leading zero and no plus sign.
#[inline]
pub fn parse_short_integer(text: &str) -> Option<i64> {
    let digits = text.strip_prefix('-').unwrap_or(text).as_bytes();
    if !(1..=18).contains(&digits.len()) || matches!(digits, [b'0', _, ..]) {
        return None;
    }
    let add = |sum: i64, digit: &u8| digit.is_ascii_digit().then(|| sum * 10 + i64::from(digit - b'0'));
    let size = digits.iter().try_fold(0, add)?;
    let is_negative = digits.len() < text.len();
    Some(if is_negative { -size } else { size })
}

/// Reads NaN and the infinities, as databases and data frame libraries write them.
pub fn parse_non_finite(text: &str) -> Option<f64> {
    match text {
        "NaN" | "nan" => Some(f64::NAN),
        "Infinity" | "inf" | "Inf" => Some(f64::INFINITY),
        "-Infinity" | "-inf" | "-Inf" => Some(f64::NEG_INFINITY),
        _ => None,
    }
}

/// Reads `true`, `t`, `false` or `f`, in any letter case.
pub fn parse_boolean(text: &str) -> Option<bool> {
    let is = |word: &str| text.eq_ignore_ascii_case(word);
    if is("true") || is("t") { Some(true) } else { (is("false") || is("f")).then_some(false) }
}

/// Reads a UUID: five groups of hexadecimal digits, in either case.
pub fn parse_uuid(text: &str) -> Option<u128> {
    if text.len() != 36 {
        return None;
    }
    text.bytes().enumerate().try_fold(0, |id, (at, byte)| match at {
        8 | 13 | 18 | 23 => (byte == b'-').then_some(id),
        _ => Some(id << 4 | u128::from(char::from(byte).to_digit(16)?)),
    })
}

/// The shortest spelling that reads back as the same float: `1.0`, `0.00001`, `1e+16`, `NaN`, `inf`.
pub fn float_text(number: impl ryu::Float) -> String {
    match ryu::Buffer::new().format(number) {
        "-0.0" => "0.0".into(),
        text if text.contains("e-") => text.into(),
        text => text.replace('e', "e+"),
    }
}

/// A spelling that every backend can compute, where they print floats differently. See `Op::FloatCode`.
pub fn float_code(number: f64) -> String {
    match number {
        0.0 => "0".into(),
        f64::INFINITY => "Infinity".into(),
        f64::NEG_INFINITY => "-Infinity".into(),
        _ if number.is_nan() => "NaN".into(),
        _ => {
            let exponent = (number.abs().ln() * std::f64::consts::LOG2_E - 0.3).floor().max(-1022.0);
            format!("{}p{}", (number / exponent.exp2() * (1_u64 << 52) as f64) as i64, exponent as i32)
        }
    }
}

impl Exact {
    /// The number as plain digits, with at least `scale` of them after the point.
    pub fn text_at_scale(&self, scale: u32) -> String {
        let point = if self.scale() == 0 && scale > 0 { "." } else { "" };
        format!("{self}{point}{}", "0".repeat(scale.saturating_sub(self.scale()) as usize))
    }
}

/// The start of a text's digest, as `Op::Hash` has a backend compute it.
pub fn first_60_bits<D: md5::Digest>(text: &str) -> u64 {
    D::digest(text)[..8].iter().fold(0, |bits, byte| bits << 8 | u64::from(*byte)) >> 4
}
