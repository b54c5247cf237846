//! Logical column types, which mean the same on every backend.

use std::fmt;

use crate::base::error::{Error, Result};
use crate::base::prose::grouped;

const MAX_COLUMNS: usize = 20_000;

/// The name of the [`Type::Unsupported`] of a column whose values a policy hides.
pub const MASKED: &str = "masked";

/// What a driver puts before the name of a type whose values its backend rounds. No real name holds a NUL.
pub const ROUNDED: &str = "\0rounded ";

/// Refuses a table with too many columns. `owner` names it, as the subject of the message.
pub fn check_width(columns: usize, owner: &str) -> Result<()> {
    if columns > MAX_COLUMNS {
        return Err(Error::Config(format!(
            "{owner} has more than the limit of {} columns.",
            grouped(MAX_COLUMNS as u64)
        )));
    }
    Ok(())
}

/// The type of a column. A width, precision or scale is `None` where the backend does not declare it.
#[derive(Debug, Clone, PartialEq)]
pub enum Type {
    /// The column holds no value at all, like an empty CSV column.
    Null,
    Boolean,
    Integer {
        bits: Option<u8>,
        signed: bool,
    },
    /// An exact number, with its precision and its scale.
    Decimal(Option<(u32, u32)>),
    Float {
        bits: Option<u8>,
    },
    Text,
    Uuid,
    Binary,
    Date,
    Time,
    /// A date and time. `precision` counts the digits of a second's fraction.
    Timestamp {
        precision: Option<u8>,
        zoned: bool,
    },
    Interval,
    Json,
    List(Box<Type>),
    Struct(Vec<(String, Type)>),
    /// A map, with the types of its keys and its values. Its entries have no order.
    Map(Box<Type>, Box<Type>),
    /// A type that has an exact text form, by which it compares with text and with the one type of this name.
    Printed(String),
    /// A type that cannot be compared, with the backend's name for it.
    Unsupported(String),
}

impl Type {
    pub const INT64: Self = Self::Integer { bits: Some(64), signed: true };
    pub const FLOAT64: Self = Self::Float { bits: Some(64) };
    pub const FLOAT32: Self = Self::Float { bits: Some(32) };

    /// The name that Polars prints for such a type in Python, or else our own name for it.
    pub fn polars_name(&self) -> String {
        match self {
            Self::Integer { bits, signed } => format!("{}Int{}", if *signed { "" } else { "U" }, bits.unwrap_or(64)),
            Self::Float { bits } => format!("Float{}", bits.unwrap_or(64)),
            Self::Decimal(Some((precision, scale))) => format!("Decimal(precision={precision}, scale={scale})"),
            Self::Timestamp { precision, zoned } => {
                let unit = match precision {
                    Some(..=3) => "ms",
                    Some(7..) => "ns",
                    _ => "us",
                };
                format!("Datetime(time_unit='{unit}', time_zone={})", if *zoned { "'UTC'" } else { "None" })
            }
            Self::Text => "String".into(),
            Self::Interval => "Duration".into(),
            Self::List(element) => format!("List({})", element.polars_name()),
            Self::Map(..) => self.without_maps().polars_name(),
            Self::Printed(name) | Self::Unsupported(name) => name.clone(),
            _ => {
                let name = self.to_string();
                name[..1].to_uppercase() + &name[1..]
            }
        }
    }

    /// The type's name with the width, sign, precision and fields that its plain name leaves out.
    pub fn full_name(&self) -> String {
        match self {
            Self::Integer { bits: Some(bits), signed: false } => format!("unsigned {bits}-bit {self}"),
            Self::Integer { bits: Some(bits), .. } | Self::Float { bits: Some(bits) } => format!("{bits}-bit {self}"),
            Self::Timestamp { precision: Some(digits), .. } => format!("{self}({digits})"),
            Self::List(element) => format!("list of {}", element.full_name()),
            Self::Map(key, value) => format!("map of {} to {}", key.full_name(), value.full_name()),
            Self::Struct(fields) => {
                let fields = Vec::from_iter(fields.iter().map(|(name, ty)| format!("{name}: {}", ty.full_name())));
                format!("struct({})", fields.join(", "))
            }
            _ => self.to_string(),
        }
    }

    /// This type with each map as a list of `key` and `value` structs, which is how a frame holds a map.
    pub fn without_maps(&self) -> Self {
        match self {
            Self::List(element) => Self::List(Box::new(element.without_maps())),
            Self::Struct(fields) => {
                Self::Struct(fields.iter().map(|(name, ty)| (name.clone(), ty.without_maps())).collect())
            }
            Self::Map(key, value) => Self::List(Box::new(Self::entry(key, value).without_maps())),
            other => other.clone(),
        }
    }

    /// The type of one entry of a map: a struct of its `key` and its `value`.
    pub fn entry(key: &Self, value: &Self) -> Self {
        Self::Struct(vec![("key".into(), key.clone()), ("value".into(), value.clone())])
    }

    /// Whether this is an integer or a decimal.
    pub fn is_exact(&self) -> bool {
        matches!(self, Self::Integer { .. } | Self::Decimal(_))
    }

    /// Whether this is an integer, or a decimal of scale 0.
    pub fn is_whole(&self) -> bool {
        matches!(self, Self::Integer { .. } | Self::Decimal(Some((_, 0))))
    }

    pub fn is_float(&self) -> bool {
        matches!(self, Self::Float { .. })
    }

    pub fn is_numeric(&self) -> bool {
        self.is_exact() || self.is_float()
    }

    /// Whether this is a date or a timestamp.
    pub fn is_instant(&self) -> bool {
        matches!(self, Self::Date | Self::Timestamp { .. })
    }

    pub fn is_zoned(&self) -> bool {
        matches!(self, Self::Timestamp { zoned: true, .. })
    }

    pub fn is_nested(&self) -> bool {
        matches!(self, Self::Json | Self::List(_) | Self::Struct(_) | Self::Map(..))
    }

    /// Whether this type, or any type inside it, passes the test.
    pub fn contains(&self, test: &impl Fn(&Type) -> bool) -> bool {
        test(self)
            || match self {
                Self::List(element) => element.contains(test),
                Self::Struct(fields) => fields.iter().any(|(_, field)| field.contains(test)),
                Self::Map(key, value) => key.contains(test) || value.contains(test),
                _ => false,
            }
    }

    /// The most digits before and after the point, for an exact type that has a limit.
    pub fn digits(&self) -> Option<(u32, u32)> {
        match *self {
            Self::Integer { bits, signed } => {
                let unused = 128 - u32::from(bits.unwrap_or(64)) + u32::from(signed);
                Some(((u128::MAX >> unused).ilog10() + 1, 0))
            }
            Self::Decimal(Some((precision, scale))) => Some((precision.saturating_sub(scale), scale)),
            _ => None,
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = match self {
            Self::Null => "null",
            Self::Boolean => "boolean",
            Self::Integer { .. } => "integer",
            Self::Decimal(Some((precision, scale))) => return write!(f, "decimal({precision},{scale})"),
            Self::Decimal(None) => "decimal",
            Self::Float { .. } => "float",
            Self::Text => "text",
            Self::Uuid => "UUID",
            Self::Binary => "binary",
            Self::Date => "date",
            Self::Time => "time",
            Self::Timestamp { zoned: true, .. } => "zoned timestamp",
            Self::Timestamp { .. } => "timestamp",
            Self::Interval => "interval",
            Self::Json => "JSON",
            Self::List(element) => return write!(f, "list of {element}"),
            Self::Struct(_) => "struct",
            Self::Map(key, value) => return write!(f, "map of {key} to {value}"),
            Self::Printed(name) | Self::Unsupported(name) => name,
        };
        f.write_str(name)
    }
}

/// One column of a side.
#[derive(Debug, Clone)]
pub struct Column {
    pub name: String,
    pub ty: Type,
    pub storage: Storage,
}

/// How firmly a side holds a column to its type.
#[derive(Debug, Clone, PartialEq)]
pub enum Storage {
    /// Every value has the type.
    Typed,
    /// The side is a database, and every value has the type.
    Database,
    /// The side is a database, which writes the values to a text file in a form of its own.
    Exported(ExportedAs),
    /// A value may not fit the type, as in SQLite or a MySQL zero date. It is then unparsed text.
    Loose,
    /// The backend rounds the stored values as it reads them: a timestamp to milliseconds, a decimal to its scale,
    /// and the numbers in JSON to doubles.
    Rounded,
    /// The values are shapes as well-known binary, whose coordinates mean something only in the system that this names.
    Spatial(String),
    /// The values are bit strings, held as the text of their bits or as their unsigned value.
    Bits {
        /// How many bits an integer stands for, where that is declared.
        width: Option<u32>,
    },
    /// The side is a JSON file, and the column holds only strings, or some arrays or objects. Every value has the type.
    Json,
    /// The side is a text file. The type was inferred from the values, and the column can be read as another.
    Inferred {
        /// A float holds each of its numbers without loss.
        fits_float: bool,
        /// Each of its values spells a UUID.
        fits_uuid: bool,
        /// Its numbers are written as `1,5`.
        has_decimal_comma: bool,
        /// Its cells declare their type, as JSON numbers do, so their spelling is no part of the data.
        has_typed_cells: bool,
        /// Its cells are the values of a JSON file.
        is_json: bool,
    },
}

/// Postgres's own text for a type, where that is not the text of the logical type.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum ExportedAs {
    Padded(Padding),
    /// An amount such as `$1,234.50`.
    Money,
    /// Elements between braces, with their padding if they have any.
    Array(Option<Padding>),
}

/// The spaces that fill a `CHAR(n)`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Padding {
    /// The characters that the text is filled up to, where that is declared.
    pub width: Option<u32>,
}

impl Column {
    /// Whether its side is a SQL relation, which a `query` can reshape. A file or a frame is not.
    pub fn is_in_database(&self) -> bool {
        use Storage::*;
        matches!(self.storage, Database | Exported(_) | Loose | Rounded | Bits { .. })
    }

    pub fn is_inferred(&self) -> bool {
        matches!(self.storage, Storage::Inferred { .. })
    }

    /// Whether its cells are the values of a JSON file, and so can be read as documents whatever its type.
    pub fn is_from_json(&self) -> bool {
        matches!(self.storage, Storage::Json | Storage::Inferred { is_json: true, .. })
    }
}
