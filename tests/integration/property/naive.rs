//! The rules, value by value and as plainly as possible. It shares no code with the engine.

use std::cell::RefCell;
use std::cmp::Ordering;
use std::collections::BTreeMap;

use bigdecimal::{BigDecimal, RoundingMode, ToPrimitive};
use chrono::{NaiveDate, NaiveDateTime, NaiveTime};
use regex::Regex;
use serde_json::Value;

use super::generator::Column;

#[derive(Debug, Clone)]
pub enum Cell {
    Null,
    Bool(bool),
    Whole(BigDecimal),
    Decimal(BigDecimal),
    Float(f64),
    Text(String),
    Instant(NaiveDateTime),
    Bytes(Vec<u8>),
    Unparsed(String),
}

use Cell::*;

pub fn is_exact(column: &Column) -> bool {
    let has = |setting: &str| column.rule.get(setting).is_some();
    let has_tolerance = (has("absolute_tolerance") || has("relative_tolerance")) && column.rule["cast_to"] != "Boolean";
    !(has_tolerance || has("max_levenshtein_distance") || has("time_tolerance") || has("treat_null_as_equal"))
}

/// The order of two values of one column.
pub fn order(a: &Cell, b: &Cell) -> Ordering {
    let rank = |cell: &Cell| match cell {
        Null => 0,
        Float(number) if number.is_nan() => 2,
        Unparsed(_) => 3,
        _ => 1,
    };
    rank(a).cmp(&rank(b)).then(match (a, b) {
        (Bool(a), Bool(b)) => a.cmp(b),
        (Whole(a) | Decimal(a), Whole(b) | Decimal(b)) => a.cmp(b),
        (Float(a), Float(b)) => a.partial_cmp(b).unwrap_or(Ordering::Equal),
        (Text(a), Text(b)) | (Unparsed(a), Unparsed(b)) => a.cmp(b),
        (Instant(a), Instant(b)) => a.cmp(b),
        (Bytes(a), Bytes(b)) => a.cmp(b),
        _ => Ordering::Equal,
    })
}

fn instant(text: &str) -> Option<NaiveDateTime> {
    let date = text.parse::<NaiveDate>().ok().filter(|_| text.len() == 10);
    date.map(|date| date.and_time(NaiveTime::MIN)).or_else(|| text.replace(' ', "T").parse().ok())
}

/// Compiling a pattern for each value would take most of a test's time.
fn with_regex<T>(pattern: &str, apply: impl FnOnce(&Regex) -> T) -> T {
    thread_local!(static COMPILED: RefCell<BTreeMap<String, Regex>> = RefCell::default());
    COMPILED.with_borrow_mut(|compiled| {
        apply(compiled.entry(pattern.to_owned()).or_insert_with(|| Regex::new(pattern).unwrap()))
    })
}

fn is(pattern: &str, text: &str) -> bool {
    with_regex(pattern, |regex| regex.is_match(text))
}

pub fn normalized(text: Option<&str>, column: &Column, side: usize) -> Cell {
    let (Some(text), rule) = (text, &column.rule) else { return Null };
    let mut cell = match column.types[side] {
        "int" | "bigint" => Whole(text.parse().unwrap()),
        "double" => Float(text.parse().unwrap()),
        "bool" => Bool(text == "true"),
        "text" => Text(text.into()),
        "date" | "timestamp" => Instant(instant(text).unwrap()),
        _ => Decimal(text.parse().unwrap()),
    };
    let is_sentinel = |sentinel: &Value| match &cell {
        Text(text) => sentinel == text,
        _ => sentinel.is_number() && equal(&Decimal(sentinel.to_string().parse().unwrap()), &cell),
    };
    if rule["null_values"].as_array().is_some_and(|sentinels| sentinels.iter().any(is_sentinel)) {
        return Null;
    }
    if let Text(text) = &mut cell {
        *text = edited(text, rule, side);
    }
    if let Some(width) = rule["pad_zeros"].as_u64() {
        let mut text = if let Text(text) = cell { text } else { text.to_owned() };
        while text.chars().count() < width as usize {
            text.insert(usize::from(text.starts_with(['+', '-'])), '0');
        }
        cell = Text(text);
    }
    if let (Some(format), Text(text)) = (rule["datetime_format"].as_str(), &cell) {
        cell = NaiveDate::parse_from_str(text, format)
            .map_or(Unparsed(text.clone()), |date| Instant(date.and_time(NaiveTime::MIN)));
    }
    if let (true, Text(text)) = (rule["binary_format"] == "base64", &cell) {
        cell = base64(text).map_or(Unparsed(text.clone()), Bytes);
    }
    if let Some(unit) = rule["epoch_unit"].as_str() {
        cell = since_1970(cell, unit);
    }
    cast(cell, rule["cast_to"].as_str().unwrap_or_default())
}

/// No text in the pool has padding, or mixes the two alphabets.
fn base64(text: &str) -> Option<Vec<u8>> {
    const ALPHABET: &str = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    let mut bits = String::new();
    for character in text.replace('\n', "").replace('-', "+").replace('_', "/").chars() {
        bits += &format!("{:06b}", ALPHABET.find(character)?);
    }
    let (whole, spare) = bits.split_at(bits.len() / 8 * 8);
    let bytes = (0..whole.len()).step_by(8).map(|at| u8::from_str_radix(&whole[at..at + 8], 2).unwrap());
    (spare.len() < 6 && !spare.contains('1')).then(|| bytes.collect())
}

fn since_1970(cell: Cell, unit: &str) -> Cell {
    let micros_in_unit: i64 = match unit {
        "days" => 86_400_000_000,
        "seconds" => 1_000_000,
        _ => 1,
    };
    let after = |count: &BigDecimal| {
        let micros = (count * micros_in_unit).to_i64()?;
        chrono::DateTime::from_timestamp_micros(micros).map(|utc| utc.naive_utc())
    };
    match cell {
        Whole(count) => after(&count).map_or(Unparsed(count.to_string()), Instant),
        Text(text) => match spelled_number(&text) {
            Some(Decimal(count)) => Instant(after(&count).unwrap()),
            _ => instant(&text).map_or(Unparsed(text), Instant),
        },
        other => other,
    }
}

fn edited(text: &str, rule: &Value, side: usize) -> String {
    let mut text = text.to_owned();
    for (pattern, with) in rule["regex_replace"].as_object().into_iter().flatten() {
        text = with_regex(pattern, |regex| regex.replace_all(&text, with.as_str().unwrap()).into());
    }
    text = match rule["whitespace_mode"].as_str() {
        Some("left") => text.trim_start(),
        Some("right") => text.trim_end(),
        Some("both") => text.trim(),
        _ => &text,
    }
    .into();
    if rule["case_insensitive"] == true {
        text = text.to_lowercase();
    }
    rule["value_map"][&text].as_str().filter(|_| side == 0).map_or(text, Into::into)
}

fn cast(cell: Cell, to: &str) -> Cell {
    let integer = |number: Option<BigDecimal>, spelling: String| {
        let whole = number.map(|number| number.with_scale_round(0, RoundingMode::Down));
        whole.filter(|whole| whole.to_i64().is_some()).map_or(Unparsed(spelling), Whole)
    };
    match (to, cell) {
        ("Int64", Whole(number) | Decimal(number)) => integer(Some(number.clone()), number.to_string()),
        ("Int64", Float(number)) => integer(number.try_into().ok(), number.to_string()),
        ("Int64", Text(text)) => integer(text.parse().ok().filter(|_| is(r"^-?[0-9]+(\.0*)?$|^\.0+$", &text)), text),
        ("Float64", Whole(number) | Decimal(number)) => Float(number.to_string().parse().unwrap()),
        ("Float64", Text(text)) => text.parse().map_or(Unparsed(text), Float),
        ("Boolean", cell) => Bool(!equal(&cell, &Float(0.0))),
        ("Date", Instant(instant)) => Instant(instant.date().and_time(NaiveTime::MIN)),
        (_, cell) => cell,
    }
}

fn spelled_number(text: &str) -> Option<Cell> {
    is(r"^-?((0|[1-9][0-9]*)(\.[0-9]+)?|\.[0-9]+)(e[0-9]+)?$", text).then(|| Decimal(text.parse().unwrap()))
}

pub fn equal(a: &Cell, b: &Cell) -> bool {
    match (a, b) {
        (Null, Null) => true,
        (Text(a), Text(b)) | (Unparsed(a), Unparsed(b)) => a == b,
        (Null | Unparsed(_), _) | (_, Null | Unparsed(_)) => false,
        (Instant(a), Instant(b)) => a == b,
        (Bytes(a), Bytes(b)) => a == b,
        (Float(a), Float(b)) => a == b || a.is_nan() && b.is_nan(),
        (Whole(a) | Decimal(a), Whole(b) | Decimal(b)) => a == b,
        (Whole(a), Float(b)) => BigDecimal::try_from(*b).is_ok_and(|b| *a == b),
        (Decimal(a), Float(b)) => format!("{b:e}").parse::<BigDecimal>().is_ok_and(|b| *a == b),
        (Bool(a), _) => equal(&Whole(u8::from(*a).into()), b),
        (Text(a), Instant(b)) => instant(a) == Some(*b),
        (Text(a), _) => spelled_number(a).is_some_and(|a| equal(&a, b)),
        _ => equal(b, a),
    }
}

pub fn is_match(a: &Cell, b: &Cell, rule: &Value) -> bool {
    let setting = |name: &str| rule.get(name).map_or(BigDecimal::from(0), |number| number.to_string().parse().unwrap());
    let (absolute, relative) = (setting("absolute_tolerance"), setting("relative_tolerance"));
    let float = |number: &BigDecimal| number.to_string().parse::<f64>().unwrap();
    match (a, b) {
        (Null, Null) => rule["treat_null_as_equal"] != false,
        _ if equal(a, b) => true,
        (Text(a), Text(b)) => {
            rule["max_levenshtein_distance"].as_u64().is_some_and(|most| strsim::levenshtein(a, b) as u64 <= most)
        }
        (Instant(a), Instant(b)) => rule["time_tolerance"] == "2s" && (*a - *b).abs() <= chrono::TimeDelta::seconds(2),
        (Whole(a) | Decimal(a), Whole(b) | Decimal(b)) => (a - b).abs() <= absolute + relative * a.abs(),
        (Whole(_) | Decimal(_) | Float(_), Whole(_) | Decimal(_) | Float(_)) => {
            let exact = |cell: &Cell| match cell {
                Whole(number) | Decimal(number) => Some(number.clone()),
                Float(number) => BigDecimal::try_from(*number).ok(),
                _ => None,
            };
            let (Some(a), Some(b)) = (exact(a), exact(b)) else { return false };
            let allowance = float(&absolute) + float(&relative) * float(&a).abs();
            let slack = (f64::EPSILON * (float(&a).abs().max(float(&b).abs()) + allowance)).min(allowance / 1024.0);
            allowance > 0.0 && float(&(a - b).abs()) <= allowance + slack
        }
        _ => false,
    }
}
