//! Decodes values in MySQL's binary protocol.

use crate::sources::db::session::RowSink;
use crate::table::frame::Bare;
use crate::table::value::{Exact, Value};

/// The form in which a column's values arrive.
#[derive(Clone, Copy)]
pub enum Wire {
    Signed,
    Unsigned,
    Single,
    Double,
    Decimal,
    Bytes,
    Text,
}

impl Wire {
    pub fn of(type_name: &str, wants_bytes: bool) -> Self {
        match type_name {
            "BOOLEAN" | "TINYINT" | "SMALLINT" | "MEDIUMINT" | "INT" | "BIGINT" => Self::Signed,
            name if name.ends_with("UNSIGNED") => Self::Unsigned,
            "FLOAT" => Self::Single,
            "DOUBLE" => Self::Double,
            "DECIMAL" => Self::Decimal,
            // The driver calls text with a binary collation binary, so its name for the type cannot decide.
            _ if wants_bytes => Self::Bytes,
            _ => Self::Text,
        }
    }

    /// Puts a value into its column, and makes no `Value` of it where that can be helped. `None` if it is malformed.
    #[inline]
    pub fn fill(self, rows: &mut dyn RowSink, column: usize, bytes: &[u8]) -> Option<()> {
        let mut is_pushed = |bare: Bare<'_>| rows.builder().is_some_and(|builder| builder.push_bare(column, bare));
        match self {
            Self::Signed => {
                let unused = 64_usize.checked_sub(8 * bytes.len()).filter(|bits| *bits < 64)?;
                let number = (little_endian(bytes) << unused).cast_signed() >> unused;
                if !is_pushed(Bare::Integer(number)) {
                    rows.cell(column, Value::integer(number));
                }
            }
            Self::Double => {
                let number = f64::from_le_bytes(bytes.try_into().ok()?);
                if !is_pushed(Bare::Double(number)) {
                    rows.cell(column, Value::Float(number));
                }
            }
            Self::Text => {
                let text = str::from_utf8(bytes).ok()?;
                if !is_pushed(Bare::Text(text)) {
                    rows.cell(column, Value::Text(text.into()));
                }
            }
            Self::Unsigned => rows.cell(column, Value::integer(little_endian(bytes))),
            Self::Single => rows.cell(column, Value::Float32(f32::from_le_bytes(bytes.try_into().ok()?))),
            Self::Decimal => rows.cell(column, Value::Decimal(Exact::parse(str::from_utf8(bytes).ok()?)?)),
            Self::Bytes => rows.cell(column, Value::Binary(bytes.into())),
        }
        Some(())
    }
}

/// An integer of up to eight bytes.
fn little_endian(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte))
}
