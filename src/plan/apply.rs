//! The plan's steps and comparators, applied to values.
//!
//! Polars's own casts and parsers turn what they cannot read into NULL, and its decimals stop at
//! 38 digits, so these are done here.

use std::borrow::Cow;
use std::ops::Range;

use bigdecimal::num_bigint::BigInt;
use chrono::format::{Parsed, StrftimeItems, parse_and_remainder};
use chrono::{DateTime, Offset, TimeZone};

use crate::base::pair::{Pair, Side};
use crate::config::{CastType, EpochUnit, Replacement, WhitespaceMode};
use crate::plan::{ColumnPlan, Comparator, Step, TypedStep, encodings};
use crate::table::types::{Padding, Type};
use crate::table::value::similarity::{is_within_edits, jaro_winkler};
use crate::table::value::temporal::{self, DAY, Layout, SECOND};
use crate::table::value::{self, Exact, Numeral, Value, equal, postgres, wall_clock};

/// The value that is compared, after each of a side's steps in turn.
#[inline]
pub fn apply_all<'a>(value: Value<'a>, steps: &'a [TypedStep]) -> Value<'a> {
    steps.iter().fold(value, |value, typed| apply(value, &typed.step))
}

/// The value after one step. What a step cannot convert becomes unparsed text, and never NULL.
pub fn apply<'a>(value: Value<'a>, step: &'a Step) -> Value<'a> {
    let or_unparsed = |result: Option<Value<'a>>, value: Value<'a>| {
        result.unwrap_or_else(|| Value::Unparsed(value.spelled().into_owned().into()))
    };
    match (step, value) {
        (Step::NullIf(sentinels), value) if sentinels.iter().any(|sentinel| equal(sentinel, &value)) => Value::Null,
        (_, value @ (Value::Null | Value::Unparsed(_))) => value,
        (Step::ToText { scale, zone }, value) => Value::Text(to_text(&value, *scale, *zone).into()),
        (Step::Cast(to), value) => or_unparsed(cast(&value, *to), value),
        (Step::ParseDatetime(format), value) => {
            or_unparsed(parse_datetime(&value.spelled(), format).map(Value::Timestamp), value)
        }
        (Step::Split(separator), Value::Text(text)) => {
            let items = text.split(separator.as_str()).filter(|_| !text.is_empty());
            Value::List(items.map(|item| Value::Text(item.to_owned().into())).collect())
        }
        (Step::ParseNumber(format), value) => or_unparsed(format.read(&value.spelled()).map(Value::Decimal), value),
        (Step::FromEpoch { unit, zone }, value) => or_unparsed(count_or_iso(&value, *unit, *zone), value),
        (Step::FromBase64, value) => or_unparsed(base64_or_hexadecimal(&value.spelled()), value),
        (Step::ParseMoney, value) => or_unparsed(money_or_numeral(&value.spelled()), value),
        (Step::ParseArray { element, padding }, value) => {
            or_unparsed(array_or_json(&value.spelled(), element, *padding), value)
        }
        (Step::AssumeZone(zone), value) => or_unparsed(in_zone(&value, *zone).map(Value::Timestamp), value),
        (Step::BytesToUuid, Value::Binary(bytes)) => {
            let value = (*bytes).try_into().map(u128::from_be_bytes).map_or(Value::Binary(bytes), Value::Uuid);
            Value::Text(value.spelled().into_owned().into())
        }
        (Step::BitsToNumber, value) => or_unparsed(unsigned_value(&value.spelled()), value),
        (Step::ToBits(width), value) => Value::Text(to_bits(&value.spelled(), *width as usize).into()),
        (_, Value::Text(text)) => Value::Text(edit(text, step)),
        (_, value) => value,
    }
}

fn edit<'a>(text: Cow<'a, str>, step: &Step) -> Cow<'a, str> {
    let mut written = String::new();
    match (edit_into(&text, step, &mut written), text) {
        (Edited::Written, _) => written.into(),
        (Edited::Kept(span), Cow::Borrowed(text)) => text[span].into(),
        (Edited::Kept(span), text) if span.len() == text.len() => text,
        (Edited::Kept(span), text) => text[span].to_owned().into(),
    }
}

/// Where the result of a step on text is.
pub enum Edited {
    /// The result is this part of the text itself.
    Kept(Range<usize>),
    /// The result is in the buffer.
    Written,
}

/// Applies a step from text to text, and uses `written` only where the result is no part of `text`. Any other step
/// keeps the whole text.
#[inline]
pub fn edit_into(text: &str, step: &Step, written: &mut String) -> Edited {
    written.clear();
    match step {
        // A `$` may name a group, which only the regex library can fill in.
        Step::Replace(Replacement { pattern, with, .. }) if with.contains('$') => match pattern.replace_all(text, with)
        {
            Cow::Owned(changed) => *written = changed,
            Cow::Borrowed(_) => return Edited::Kept(0..text.len()),
        },
        Step::Replace(Replacement { pattern, with, .. }) => {
            let mut copied = None;
            for found in pattern.find_iter(text) {
                written.extend([&text[copied.unwrap_or(0)..found.start()], with]);
                copied = Some(found.end());
            }
            let Some(copied) = copied else { return Edited::Kept(0..text.len()) };
            written.push_str(&text[copied..]);
        }
        Step::Trim(mode) => return Edited::Kept(trimmed(text, *mode)),
        Step::Unpad(padding) => return Edited::Kept(0..postgres::unpadded(text, *padding).len()),
        Step::Lowercase if !text.is_ascii() => *written = text.to_lowercase(),
        Step::Lowercase if text.bytes().any(|byte| byte.is_ascii_uppercase()) => {
            written.push_str(text);
            written.make_ascii_lowercase();
        }
        Step::Map(entries) if let Some(mapped) = entries.get(text) => written.push_str(mapped),
        Step::PadZeros(width) => {
            let (sign, digits) = text.split_at(usize::from(text.starts_with(['+', '-'])));
            written.push_str(sign);
            written.extend(std::iter::repeat_n('0', (*width as usize).saturating_sub(text.chars().count())));
            written.push_str(digits);
        }
        Step::FoldUuid if value::parse_uuid(text).is_some() => *written = text.to_ascii_lowercase(),
        _ => return Edited::Kept(0..text.len()),
    }
    Edited::Written
}

fn trimmed(text: &str, mode: WhitespaceMode) -> Range<usize> {
    let trims = |end: WhitespaceMode| mode == end || mode == WhitespaceMode::Both;
    let kept = if trims(WhitespaceMode::Right) { text.trim_end() } else { text };
    let start = if trims(WhitespaceMode::Left) { kept.len() - kept.trim_start().len() } else { 0 };
    start..kept.len()
}

/// The first instant at which the zone's clock showed this time. Text that spells its own offset keeps it.
fn in_zone(value: &Value<'_>, zone: chrono_tz::Tz) -> Option<i128> {
    let nanos = instant(value)?;
    let has_offset = matches!(value, Value::Text(text) if temporal::parse_iso(text)?.has_offset);
    if has_offset {
        return Some(nanos);
    }
    let [first, _] = wall_clock::instants(nanos, zone)?;
    Some(first)
}

/// A rule applies to both sides, so the text may be the side that spells its times in ISO.
fn count_or_iso(value: &Value<'_>, unit: EpochUnit, zone: chrono_tz::Tz) -> Option<Value<'static>> {
    encodings::from_epoch(value, unit).or_else(|| match unit {
        EpochUnit::Days => Value::try_read(&value.spelled(), &Type::Date).map(Value::into_owned),
        _ => in_zone(value, zone).map(Value::Timestamp),
    })
}

/// Base64 has no backslash, so no text can be read both ways.
fn base64_or_hexadecimal(text: &str) -> Option<Value<'static>> {
    encodings::from_base64(text).or_else(|| Value::try_read(text, &Type::Binary).map(Value::into_owned))
}

fn money_or_numeral(text: &str) -> Option<Value<'static>> {
    let numeral = || Value::try_read(text, &Type::Decimal(None)).map(Value::into_owned);
    postgres::parse_money(text).map(Value::Decimal).or_else(numeral)
}

fn array_or_json(text: &str, element: &Type, padding: Option<Padding>) -> Option<Value<'static>> {
    let json = || {
        let document = Value::try_read(text, &Type::List(Box::new(element.clone())))?;
        matches!(document, Value::List(_)).then(|| document.into_owned())
    };
    postgres::parse_array(text, element, padding).or_else(json)
}

fn unsigned_value(bits: &str) -> Option<Value<'static>> {
    BigInt::parse_bytes(bits.as_bytes(), 2).map(|number| Value::Integer(Exact::from_big(number.into())))
}

/// Writes a numeral as `width` bits, and leaves text that is so many bits already. A numeral of `width` digits is too
/// large for that many bits, so no text can be read both ways.
fn to_bits(text: &str, width: usize) -> String {
    let is_bits = text.len() == width && text.bytes().all(|digit| matches!(digit, b'0' | b'1'));
    match text.parse::<u128>() {
        Ok(number) if !is_bits => format!("{number:0width$b}"),
        _ => text.to_owned(),
    }
}

fn to_text(value: &Value<'_>, scale: u32, zone: Option<chrono_tz::Tz>) -> String {
    match (value, zone) {
        (Value::Decimal(number), _) => number.text_at_scale(scale),
        (Value::Timestamp(nanos), Some(zone)) if temporal::is_finite(*nanos) => {
            let moment = DateTime::from_timestamp(nanos.div_euclid(SECOND) as i64, 0).unwrap_or_default();
            let offset = zone.offset_from_utc_datetime(&moment.naive_utc()).fix();
            let local = nanos + i128::from(offset.local_minus_utc()) * SECOND;
            format!("{}{offset}", temporal::instant_text(local, Layout::Padded))
        }
        (Value::Timestamp(nanos), _) => temporal::instant_text(*nanos, Layout::Padded),
        _ => value.spelled().into_owned(),
    }
}

/// The value as that type. `None` where it does not fit.
fn cast(value: &Value<'_>, to: CastType) -> Option<Value<'static>> {
    const MICROSECOND: i128 = 1000;
    let int64 = |number: Exact| number.to_i64().map(Value::integer);
    let units = |nanos: i128, unit| temporal::is_finite(nanos).then(|| Exact::new(nanos.div_euclid(unit), 0));
    match (to, value) {
        (_, Value::Boolean(bit)) => cast(&Value::integer(*bit), to),
        (CastType::Int64, Value::Text(text)) => {
            int64(Numeral::scan(text).filter(|_| !text.contains(['e', 'E']))?.value())
        }
        (CastType::Int64, Value::Integer(number) | Value::Decimal(number)) => int64(number.truncated(0)),
        (CastType::Int64, Value::Date(nanos)) => int64(units(*nanos, DAY)?),
        (CastType::Int64, Value::Timestamp(nanos)) => int64(units(*nanos, MICROSECOND)?),
        (CastType::Int64, _) => int64(Exact::from_float(value.as_float()?.trunc())?),
        (CastType::Float64, Value::Text(text)) => match Exact::parse(text) {
            Some(number) => cast(&Value::Decimal(number), to),
            // Of the text that is no numeral, only NaN and the infinities may parse.
            None if text.contains(|c: char| c.is_ascii_digit()) => None,
            None => text.parse().ok().map(Value::Float),
        },
        (CastType::Float64, Value::Integer(number) | Value::Decimal(number)) => {
            let float = number.to_f64();
            let underflows = float == 0.0 && !number.is_zero();
            (float.is_finite() && !underflows).then_some(Value::Float(float))
        }
        (CastType::Float64, _) => value.as_float().map(Value::Float),
        (CastType::Decimal, Value::Text(text)) => {
            Exact::parse(text).map(Value::Decimal).or_else(|| value::parse_non_finite(text).map(Value::Float))
        }
        (CastType::Decimal, Value::Integer(number) | Value::Decimal(number)) => Some(Value::Decimal(number.clone())),
        (CastType::Decimal, Value::Float32(float)) if float.is_finite() => Exact::shortest(*float).map(Value::Decimal),
        (CastType::Decimal, _) => match value.as_float()? {
            float if float.is_finite() => Exact::shortest(float).map(Value::Decimal),
            float => Some(Value::Float(float)),
        },
        (CastType::Boolean, _) => Some(Value::Boolean(!equal(value, &Value::integer(0)))),
        (CastType::Date, Value::Integer(days)) => {
            let days = i32::try_from(days.to_i64()?).ok()?;
            Some(Value::Date(i128::from(days) * DAY))
        }
        (CastType::Date, _) => Some(Value::Date(temporal::midnight(instant(value)?))),
        (CastType::Datetime, Value::Integer(micros)) => {
            Some(Value::Timestamp(i128::from(micros.to_i64()?) * MICROSECOND))
        }
        (CastType::Datetime, _) => instant(value).map(Value::Timestamp),
        (CastType::String, _) => None,
    }
}

/// The instant of a date, a timestamp or ISO text, in nanoseconds since 1970.
pub fn instant(value: &Value<'_>) -> Option<i128> {
    match value {
        Value::Text(text) => temporal::parse_iso(text).map(|iso| iso.nanos),
        _ => value.as_instant(),
    }
}

/// Reads the whole text by a `datetime_format`. A leap second does not parse.
fn parse_datetime(text: &str, format: &str) -> Option<i128> {
    let mut parsed = Parsed::new();
    let mut rest = text;
    for item in StrftimeItems::new(format) {
        if matches!(item, chrono::format::Item::Numeric(chrono::format::Numeric::Nanosecond, _)) {
            // chrono reads a bare %f as a count of nanoseconds, not as a fraction.
            let (digits, after) = rest.split_at(rest.bytes().take(9).take_while(u8::is_ascii_digit).count());
            parsed.set_nanosecond(digits.parse::<i64>().ok()? * 10_i64.pow(9 - digits.len() as u32)).ok()?;
            rest = after;
        } else {
            rest = parse_and_remainder(&mut parsed, rest, std::iter::once(item)).ok()?;
        }
    }
    if !rest.is_empty() || parsed.second() == Some(60) {
        return None;
    }
    if parsed.timestamp().is_none() {
        fill_in_defaults(&mut parsed);
    }
    let offset = parsed.offset().unwrap_or(0);
    let local = parsed.to_naive_datetime_with_offset(offset).ok()?.and_utc();
    Some(i128::from(local.timestamp() - i64::from(offset)) * SECOND + i128::from(local.timestamp_subsec_nanos()))
}

/// Gives the fields that the pattern lacks their lowest values. A field that is set stays as it is.
fn fill_in_defaults(parsed: &mut Parsed) {
    if [parsed.year(), parsed.year_mod_100(), parsed.isoyear(), parsed.isoyear_mod_100()] == [None; 4] {
        let _ = parsed.set_year(1);
    }
    if [parsed.ordinal(), parsed.isoweek(), parsed.week_from_mon(), parsed.week_from_sun()] == [None; 4] {
        let _ = (parsed.set_month(1), parsed.set_day(1));
    }
    let _ = (parsed.set_ampm(false), parsed.set_hour12(12), parsed.set_minute(0), parsed.set_second(0));
}

/// Whether two values match, once their steps are applied. This is stages 8 and 9 of the rules: the comparator, and
/// what NULL matches.
pub fn is_match(column: &ColumnPlan, source: &Value<'_>, target: &Value<'_>) -> bool {
    if source.is_null() || target.is_null() {
        return column.nulls_match && source.is_null() && target.is_null();
    }
    let matches = |source: &Value<'_>, target: &Value<'_>| {
        column.comparator != Comparator::Never
            && (equal(source, target) || is_close(&column.comparator, source, target))
    };
    // A wall clock in a repeated hour was read as its first instant, and may also stand for the second.
    let matches_second_pass = |(side, zone)| {
        let Some(first) = Pair::new(source, target)[side].as_instant() else { return false };
        let [_, last] = wall_clock::passes(first, zone);
        let last = Value::Timestamp(last);
        if side == Side::Source { matches(&last, target) } else { matches(source, &last) }
    };
    matches(source, target) || column.wall_clock.is_some_and(matches_second_pass)
}

/// A stored value after stages 1 to 7, in the form that rows pair by. There, the two instants of a repeated hour are one.
#[inline]
pub fn paired_form<'a>(column: &'a ColumnPlan, side: Side, stored: Value<'a>) -> Value<'a> {
    first_pass(column, apply_all(stored, &column.inputs[side].steps))
}

/// Moves a timestamp in a repeated hour to the first of its two instants, where one side of the column is a wall clock.
#[inline]
pub fn first_pass<'a>(column: &ColumnPlan, value: Value<'a>) -> Value<'a> {
    match (column.wall_clock, value) {
        (Some((_, zone)), Value::Timestamp(nanos)) => Value::Timestamp(wall_clock::passes(nanos, zone)[0]),
        (_, value) => value,
    }
}

/// Whether the comparator forgives the difference between two values that are not equal.
pub fn is_close(comparator: &Comparator, source: &Value<'_>, target: &Value<'_>) -> bool {
    match (comparator, source, target) {
        (Comparator::Within(tolerance), ..) => tolerance.allows(source, target),
        (Comparator::Levenshtein(most), Value::Text(a), Value::Text(b)) => is_within_edits(a, b, *most as usize),
        (Comparator::JaroWinkler(least), Value::Text(a), Value::Text(b)) => jaro_winkler(a, b) >= *least,
        (Comparator::WithinNanos(most), ..) => {
            let [a, b] = [source, target].map(|value| instant(value).filter(|&nanos| temporal::is_finite(nanos)));
            a.zip(b).is_some_and(|(a, b)| (a - b).abs() <= *most)
        }
        (Comparator::Inside(parts), ..) => value::equal_or_close(source, target, &|source, target| {
            // Two texts are not numbers or timestamps, whatever they spell.
            let is_typed = [source, target].iter().any(|value| !matches!(value, Value::Text(_)));
            is_typed && parts.iter().any(|part| is_close(part, source, target))
        }),
        _ => false,
    }
}
