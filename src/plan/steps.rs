//! What can be done to a value on its way to being compared.

use indexmap::IndexMap;

use crate::config::{CastType, EpochUnit, NumberReader, Replacement, WhitespaceMode};
use crate::table::types::{Padding, Type};
use crate::table::value::Value;

/// A step, and the type of what it gives.
#[derive(Debug, Clone, PartialEq)]
pub struct TypedStep {
    pub step: Step,
    pub output: Type,
}

/// One change to a value. NULL and unparsed text pass through every step unchanged, unless `NullIf` lists that text.
#[derive(Debug, Clone, PartialEq)]
pub enum Step {
    /// Turns any of these values into NULL. They have the column's own type, or are unparsed text.
    NullIf(Vec<Value<'static>>),
    Replace(Replacement),
    Trim(WhitespaceMode),
    Lowercase,
    Map(IndexMap<String, String>),
    /// Spells the value as text. Decimals keep `scale` digits, and timestamps are shown in `zone` with its offset.
    ToText {
        scale: u32,
        zone: Option<chrono_tz::Tz>,
    },
    PadZeros(u32),
    ParseDatetime(String),
    Split(String),
    ParseNumber(NumberReader),
    /// Reads a count of units since 1970. Text may also be ISO, which with no offset is a wall clock in `zone`.
    FromEpoch {
        unit: EpochUnit,
        zone: chrono_tz::Tz,
    },
    /// Reads base64 as bytes. Text may also be `\x` and hexadecimal digits.
    FromBase64,
    /// Reads a wall clock, or ISO text, as the first instant that it can stand for in the zone.
    AssumeZone(chrono_tz::Tz),
    /// Casts to any type but text, for which there is `ToText`.
    Cast(CastType),
    /// Lowercases text that spells a UUID, so that it pairs with one.
    FoldUuid,
    /// Spells sixteen bytes as the text of their UUID, and any others as hexadecimal text.
    BytesToUuid,
    /// Reads a bit string's text as its unsigned value.
    BitsToNumber,
    /// Spells a number, or its numeral, as this many bits. Text that is so many bits already stays.
    ToBits(u32),
    /// Takes off the spaces with which Postgres fills a `CHAR(n)` in a text file.
    Unpad(Padding),
    /// Reads Postgres's text for money, or a plain numeral.
    ParseMoney,
    /// Reads Postgres's text for an array, or a JSON array.
    ParseArray {
        element: Type,
        padding: Option<Padding>,
    },
}

impl Step {
    /// The setting that asked for this step.
    pub fn setting(&self) -> &'static str {
        match self {
            Self::NullIf(_) => "null_values",
            Self::Replace(_) => "regex_replace",
            Self::Trim(_) => "whitespace_mode",
            Self::Lowercase => "case_insensitive",
            Self::Map(_) => "value_map",
            Self::ToText { .. } => "a conversion to text",
            Self::PadZeros(_) => "pad_zeros",
            Self::ParseDatetime(_) => "datetime_format",
            Self::Split(_) => "split",
            Self::ParseNumber(_) => "number_format",
            Self::FromEpoch { .. } => "epoch_unit",
            Self::FromBase64 => "binary_format",
            Self::AssumeZone(_) => "assume_timezone",
            Self::Cast(_) => "cast_to",
            Self::FoldUuid => "text against a UUID",
            Self::BytesToUuid => "bytes against a UUID",
            Self::BitsToNumber | Self::ToBits(_) => "a bit string against another type",
            Self::Unpad(_) | Self::ParseMoney | Self::ParseArray { .. } => "Postgres's text in a file",
        }
    }

    /// Whether the step reads a database's own text in a file. No rule asks for that.
    pub fn reads_export(&self) -> bool {
        matches!(self, Self::Unpad(_) | Self::ParseMoney | Self::ParseArray { .. })
    }
}
