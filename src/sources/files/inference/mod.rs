//! Infers the type of a text file's column. An [`Inference`] takes the column's values one by one, and gives the type
//! that all of them fit without loss.
//!
//! Read `Inference::see` first. `familiar` only skips, quickly, the values that would change nothing.

mod familiar;

use crate::config::FileOptions;
use crate::table::types::{Storage, Type};
use crate::table::value::{self, Numeral, Value, temporal};

/// What all the values so far could be read as.
#[derive(Clone, Copy, PartialEq)]
enum ValueKind {
    Empty,
    Boolean,
    Number,
    Instant,
    Uuid,
    Text,
}

/// What the values of one column have shown so far.
#[derive(Clone, PartialEq)]
pub struct Inference {
    kind: ValueKind,
    reads_dates: bool,
    whole_digits: u32,
    scale: u32,
    has_fraction: bool,
    exceeds_int64: bool,
    exceeds_float: bool,
    has_time: bool,
    has_offset: Option<bool>,
    has_nanos: bool,
}

impl Inference {
    pub fn new(options: &FileOptions) -> Self {
        Self {
            kind: if options.infer_schema == Some(false) { ValueKind::Text } else { ValueKind::Empty },
            reads_dates: options.try_parse_dates != Some(false),
            whole_digits: 0,
            scale: 0,
            has_fraction: false,
            exceeds_int64: false,
            exceeds_float: false,
            has_time: false,
            has_offset: None,
            has_nanos: false,
        }
    }

    /// Whether further values can change nothing.
    #[inline]
    pub fn is_settled(&self) -> bool {
        self.kind == ValueKind::Text
    }

    /// Takes in one value. Once a value does not fit the kind of the first, the column is text.
    #[inline]
    pub fn see(&mut self, text: &str) {
        if self.kind == ValueKind::Empty {
            let kinds = [ValueKind::Boolean, ValueKind::Number, ValueKind::Instant, ValueKind::Uuid];
            self.kind = kinds.into_iter().find(|&kind| self.fits(kind, text)).unwrap_or(ValueKind::Text);
        } else if !self.fits(self.kind, text) {
            self.kind = ValueKind::Text;
        }
    }

    /// Takes in a value that its file holds as a string. It may be a date or a UUID, which JSON has no type for, but
    /// never a number or a boolean.
    pub fn see_string(&mut self, text: &str) {
        self.see(text);
        if matches!(self.kind, ValueKind::Boolean | ValueKind::Number) {
            self.kind = ValueKind::Text;
        }
    }

    /// Takes in what other rows of the column showed.
    pub fn merge(&mut self, other: &Self) {
        let do_offsets_clash = self.has_offset.zip(other.has_offset).is_some_and(|(a, b)| a != b);
        self.kind = match (self.kind, other.kind) {
            (ValueKind::Empty, kind) | (kind, ValueKind::Empty) => kind,
            (own, other) if own == other && !do_offsets_clash => own,
            _ => ValueKind::Text,
        };
        self.whole_digits = self.whole_digits.max(other.whole_digits);
        self.scale = self.scale.max(other.scale);
        self.has_fraction |= other.has_fraction;
        self.exceeds_int64 |= other.exceeds_int64;
        self.exceeds_float |= other.exceeds_float;
        self.has_time |= other.has_time;
        self.has_offset = self.has_offset.or(other.has_offset);
        self.has_nanos |= other.has_nanos;
    }

    /// Whether the values that showed `other` would change nothing here.
    pub fn covers(&self, other: &Self) -> bool {
        let mut merged = self.clone();
        merged.merge(other);
        self.is_settled() || merged == *self
    }

    /// Whether the text is of this kind. If it is, its digits or its zone are noted.
    #[inline]
    fn fits(&mut self, kind: ValueKind, text: &str) -> bool {
        match kind {
            // A column of T and F may as well be codes.
            ValueKind::Boolean => text.len() > 1 && value::parse_boolean(text).is_some(),
            ValueKind::Number => self.fits_number(text),
            ValueKind::Instant => self.reads_dates && self.fits_instant(text),
            ValueKind::Uuid => value::parse_uuid(text).is_some(),
            ValueKind::Empty | ValueKind::Text => true,
        }
    }

    #[inline]
    fn fits_number(&mut self, text: &str) -> bool {
        let Some(numeral) = Numeral::scan(text).filter(Numeral::is_lossless) else {
            self.has_fraction = true;
            return value::parse_non_finite(text).is_some();
        };
        let (whole_digits, scale) = numeral.digits();
        self.whole_digits = self.whole_digits.max(whole_digits);
        self.scale = self.scale.max(scale);
        self.has_fraction |= !numeral.is_integer();
        if whole_digits + scale > 15 {
            self.exceeds_int64 = self.exceeds_int64 || numeral.value().to_i64().is_none();
            self.exceeds_float = self.exceeds_float || Value::try_read(text, &Type::FLOAT64).is_none();
        }
        true
    }

    #[inline]
    fn fits_instant(&mut self, text: &str) -> bool {
        let Some(iso) = temporal::parse_iso(text) else { return false };
        self.has_time |= iso.has_time;
        self.has_nanos |= !iso.fits_micros;
        !iso.has_time || *self.has_offset.get_or_insert(iso.has_offset) == iso.has_offset
    }

    /// The type that every value so far fits.
    pub fn ty(&self) -> Type {
        match self.kind {
            ValueKind::Empty => Type::Null,
            ValueKind::Boolean => Type::Boolean,
            ValueKind::Number if !self.has_fraction && !self.exceeds_int64 => {
                Type::Integer { bits: None, signed: true }
            }
            ValueKind::Number => {
                let scale = self.scale.max(self.has_fraction.into());
                Type::Decimal(Some((self.whole_digits + scale, scale)))
            }
            ValueKind::Instant if self.has_time => {
                Type::Timestamp { precision: self.has_nanos.then_some(9), zoned: self.has_offset == Some(true) }
            }
            ValueKind::Instant => Type::Date,
            ValueKind::Uuid | ValueKind::Text => Type::Text,
        }
    }

    pub fn storage(&self, has_decimal_comma: bool, has_typed_cells: bool) -> Storage {
        Storage::Inferred {
            fits_float: !self.exceeds_float || self.is_settled(),
            fits_uuid: self.kind == ValueKind::Uuid,
            has_decimal_comma,
            has_typed_cells,
            is_json: false,
        }
    }
}
