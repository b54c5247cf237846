//! Decodes Postgres's binary `COPY` format.

use std::fmt::Write;

use crate::sources::db::session::{Attempt, Cause, Fault, RowSink};
use crate::table::frame::{Bare, BatchBuilder};
use crate::table::value::temporal::{self, DAY};
use crate::table::value::{Exact, Value, postgres};

const SIGNATURE: &[u8] = b"PGCOPY\n\xff\r\n\0";
/// The instant from which Postgres counts, 2000-01-01, in nanoseconds since 1970.
const EPOCH: i128 = 10_957 * DAY;

/// Decodes the messages of one `COPY`.
pub struct CopyDecoder {
    /// The OID of each column's type.
    types: Vec<u32>,
    has_started: bool,
    has_ended: bool,
}

impl CopyDecoder {
    pub fn new(types: Vec<u32>) -> Self {
        Self { types, has_started: false, has_ended: false }
    }

    /// Gives the rows of one message to the sink. The server sends whole rows in each.
    pub fn decode(&mut self, message: &[u8], rows: &mut dyn RowSink) -> Attempt<()> {
        let malformed = || Fault::unknown("the server sent a row that cannot be decoded");
        let mut input = Undecoded(message);
        if !self.has_started {
            self.has_started = true;
            input.skip_header().ok_or_else(malformed)?;
        }
        while !input.0.is_empty() {
            match input.take().map(i16::from_be_bytes) {
                Some(-1) => self.has_ended = true,
                Some(fields) if fields as usize == self.types.len() => {
                    let mut columns = self.types.iter().copied().enumerate();
                    let decoded = match rows.builder() {
                        Some(builder) => columns.try_for_each(|(column, ty)| input.fill(builder, column, ty)),
                        None => columns.try_for_each(|(column, ty)| input.field(ty, |value| rows.cell(column, value))),
                    };
                    decoded.ok_or_else(malformed)?;
                    rows.end_row()?;
                }
                _ => return Err(malformed()),
            }
        }
        Ok(())
    }

    /// Fails unless the mark of the end has come.
    pub fn finish(self) -> Attempt<()> {
        self.has_ended.then_some(()).ok_or_else(|| Fault::Backend(Cause::Network, "the rows were cut short".into()))
    }
}

/// A field of one of the commonest types, in the form that its column takes with no conversion.
#[inline(always)]
fn bare(field: &[u8], ty: u32) -> Option<Bare<'_>> {
    let int32 = || field.try_into().ok().map(i32::from_be_bytes).map(i64::from);
    let int64 = || field.try_into().ok().map(i64::from_be_bytes);
    Some(match ty {
        oid::TEXT | oid::VARCHAR => Bare::Text(simdutf8::basic::from_utf8(field).ok()?),
        oid::INT4 => Bare::Integer(int32()?),
        oid::INT8 => Bare::Integer(int64()?),
        oid::FLOAT8 => Bare::Double(f64::from_bits(int64()? as u64)),
        oid::BOOL => Bare::Boolean(*field.first()? != 0),
        oid::DATE => Bare::Days(int32()? + (EPOCH / DAY) as i64),
        oid::TIMESTAMP | oid::TIMESTAMPTZ => Bare::Micros(int64()?.checked_add((EPOCH / 1000) as i64)?),
        _ => return None,
    })
}

/// The bytes that are still to be decoded. Each method takes from their front, and gives `None` if they are malformed.
struct Undecoded<'a>(&'a [u8]);

impl<'a> Undecoded<'a> {
    #[inline]
    fn take<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.0.split_off(..N)?.try_into().ok()
    }

    #[inline]
    fn int32(&mut self) -> Option<i32> {
        self.take().map(i32::from_be_bytes)
    }

    fn skip_header(&mut self) -> Option<()> {
        self.0 = self.0.strip_prefix(SIGNATURE)?;
        let _flags = self.int32()?;
        let extension = self.int32()?;
        self.0.split_off(..usize::try_from(extension).ok()?).map(drop)
    }

    /// Puts the next field into its column, and makes no `Value` of it where that can be helped.
    #[inline]
    fn fill(&mut self, builder: &mut BatchBuilder, column: usize, ty: u32) -> Option<()> {
        let Ok(length) = usize::try_from(self.int32()?) else {
            builder.push(column, Value::Null);
            return Some(());
        };
        let field = self.0.split_off(..length)?;
        if bare(field, ty).is_some_and(|value| builder.push_bare(column, value)) {
            return Some(());
        }
        Undecoded(field).value(ty, |value| builder.push(column, value))
    }

    /// Reads a field, which is a length and that many bytes. The value is made where `take` needs it, since moving one
    /// is slow.
    #[inline]
    fn field<T>(&mut self, ty: u32, take: impl FnOnce(Value<'a>) -> T) -> Option<T> {
        match usize::try_from(self.int32()?) {
            Ok(length) => Undecoded(self.0.split_off(..length)?).value(ty, take),
            Err(_) => Some(take(Value::Null)),
        }
    }

    #[inline]
    fn value<T>(mut self, ty: u32, take: impl FnOnce(Value<'a>) -> T) -> Option<T> {
        let text = |bytes| str::from_utf8(bytes).ok().map(Into::into);
        let since_2000 = |count: i64, unit: i128, limit: i64| match count {
            _ if count == limit => temporal::INFINITY,
            _ if count == -limit - 1 => temporal::NEGATIVE_INFINITY,
            _ => EPOCH + i128::from(count) * unit,
        };
        Some(take(match ty {
            oid::BOOL => Value::Boolean(self.take()? != [0]),
            oid::INT2 => Value::integer(i16::from_be_bytes(self.take()?)),
            oid::INT4 => Value::integer(self.int32()?),
            oid::INT8 => Value::integer(i64::from_be_bytes(self.take()?)),
            oid::OID => Value::integer(u32::from_be_bytes(self.take()?)),
            oid::NUMERIC => self.numeric()?,
            oid::FLOAT4 => Value::Float32(f32::from_be_bytes(self.take()?)),
            oid::FLOAT8 => Value::Float(f64::from_be_bytes(self.take()?)),
            oid::TEXT | oid::VARCHAR | oid::NAME => Value::Text(text(self.0)?),
            oid::JSON => Value::Json(text(self.0)?),
            oid::JSONB => Value::Json(text(self.0.strip_prefix(&[1])?)?),
            oid::BYTEA => Value::Binary(self.0.into()),
            oid::UUID => Value::Uuid(u128::from_be_bytes(self.take()?)),
            oid::DATE => Value::Date(since_2000(self.int32()?.into(), DAY, i32::MAX.into())),
            oid::TIMESTAMP | oid::TIMESTAMPTZ => {
                Value::Timestamp(since_2000(i64::from_be_bytes(self.take()?), 1000, i64::MAX))
            }
            oid::TIME => Value::Time(i64::from_be_bytes(self.take()?).checked_mul(1000)?),
            oid::INTERVAL => {
                let micros = i64::from_be_bytes(self.take()?);
                let days = self.int32()?;
                let months = self.int32()?;
                Value::Interval { months, nanos: i128::from(days) * DAY + i128::from(micros) * 1000 }
            }
            // The dialect converts every other scalar to one of the above.
            _ => self.array()?,
        }))
    }

    /// Reads a `numeric`: digits in base 10,000, after the place of the first one and the sign.
    fn numeric(&mut self) -> Option<Value<'static>> {
        let mut word = || self.take().map(u16::from_be_bytes);
        let count = word()?;
        let weight = word()? as i16;
        let sign = word()?;
        let _display_scale = word()?;
        let is_negative = match sign {
            0xc000 => return Some(Value::Float(f64::NAN)),
            0xd000 => return Some(Value::Float(f64::INFINITY)),
            0xf000 => return Some(Value::Float(f64::NEG_INFINITY)),
            _ => sign == 0x4000,
        };
        let scale = 4 * (i64::from(count) - 1 - i64::from(weight));
        let number = if count <= 7 && scale >= -8 {
            let units = (0..count).try_fold(0, |units, _| Some(units * 10_000 + i128::from(word()?)))?;
            let units = units * 10_i128.pow((-scale).max(0) as u32);
            Exact::new(if is_negative { -units } else { units }, scale.max(0) as u32)
        } else {
            let mut digits = String::from(if is_negative { "-0" } else { "0" });
            (0..count).try_for_each(|_| write!(digits, "{:04}", word()?).ok())?;
            Exact::from_big(bigdecimal::BigDecimal::new(digits.parse().ok()?, scale))
        };
        Some(Value::Decimal(number))
    }

    /// Reads an array. One that starts at an index other than 1 keeps its bounds.
    fn array(&mut self) -> Option<Value<'static>> {
        let dimensions = self.int32()?;
        let _has_nulls = self.int32()?;
        let element = self.int32()? as u32;
        let shape = (0..dimensions).map(|_| self.int32().zip(self.int32()));
        let (lengths, starts): (Vec<i32>, Vec<i32>) = shape.collect::<Option<_>>()?;
        let list = if lengths.is_empty() { Value::List(Vec::new()) } else { self.elements(&lengths, element)? };
        if starts.iter().all(|&start| start == 1) {
            return Some(list);
        }
        let bounds =
            |(&start, &length): (&i32, &i32)| format!("[{start}:{}]", i64::from(start) + i64::from(length) - 1);
        let bounds: String = starts.iter().zip(&lengths).map(bounds).collect();
        Some(postgres::with_bounds(&bounds, &list))
    }

    fn elements(&mut self, lengths: &[i32], element: u32) -> Option<Value<'static>> {
        match lengths {
            [] => self.field(element, Value::into_owned),
            [length, inner @ ..] => {
                (0..*length).map(|_| self.elements(inner, element)).collect::<Option<_>>().map(Value::List)
            }
        }
    }
}

mod oid {
    pub const BOOL: u32 = 16;
    pub const BYTEA: u32 = 17;
    pub const NAME: u32 = 19;
    pub const INT8: u32 = 20;
    pub const INT2: u32 = 21;
    pub const INT4: u32 = 23;
    pub const TEXT: u32 = 25;
    pub const OID: u32 = 26;
    pub const JSON: u32 = 114;
    pub const FLOAT4: u32 = 700;
    pub const FLOAT8: u32 = 701;
    pub const VARCHAR: u32 = 1043;
    pub const DATE: u32 = 1082;
    pub const TIME: u32 = 1083;
    pub const TIMESTAMP: u32 = 1114;
    pub const TIMESTAMPTZ: u32 = 1184;
    pub const INTERVAL: u32 = 1186;
    pub const NUMERIC: u32 = 1700;
    pub const UUID: u32 = 2950;
    pub const JSONB: u32 = 3802;
}
