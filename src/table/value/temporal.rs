//! Dates, times and intervals as text, in any year that a backend can store.

use std::fmt::Write;
use std::ops::Range;

use chrono::{Datelike, NaiveDate};

pub const SECOND: i128 = 1_000_000_000;
pub const DAY: i128 = 86_400 * SECOND;
pub const INFINITY: i128 = i128::MAX;
pub const NEGATIVE_INFINITY: i128 = i128::MIN;
/// The years 1000 to 9999, which every backend can store.
pub const ORDINARY_YEARS: Range<i128> = -354_285 * DAY..2_932_897 * DAY;

/// The calendar repeats every 400 years, which extends chrono to years past its range.
const DAYS_IN_400_YEARS: i64 = 146_097;
const DAYS_FROM_YEAR_1_TO_1970: i64 = 719_163;

pub fn is_finite(nanos: i128) -> bool {
    nanos != INFINITY && nanos != NEGATIVE_INFINITY
}

/// Whether every backend can take the instant as a constant: whole microseconds, in the years 1000 to 9999.
pub fn is_ordinary(nanos: i128) -> bool {
    ORDINARY_YEARS.contains(&nanos) && nanos % 1000 == 0
}

/// The instant `count` units after 1970, where `limit` and its negative stand for the infinities.
#[inline]
pub fn from_units(count: i64, unit: i128, limit: i64) -> i128 {
    match count {
        _ if count == limit => INFINITY,
        _ if count <= -limit => NEGATIVE_INFINITY,
        _ => i128::from(count) * unit,
    }
}

/// The start of the instant's day. An infinity stays as it is.
pub fn midnight(nanos: i128) -> i128 {
    if is_finite(nanos) { nanos - nanos.rem_euclid(DAY) } else { nanos }
}

/// A date or timestamp read from ISO text.
pub struct Iso {
    pub nanos: i128,
    pub has_time: bool,
    pub has_offset: bool,
    /// The second's fraction has at most six digits, trailing zeros aside.
    pub fits_micros: bool,
}

/// Reads `2026-03-01`, or that with `T` or a space, a time and perhaps an offset.
/// Also reads what Postgres writes for the infinities and for years before 1.
pub fn parse_iso(text: &str) -> Option<Iso> {
    let day = |nanos| Iso { nanos, has_time: false, has_offset: false, fits_micros: true };
    match text {
        "infinity" => return Some(day(INFINITY)),
        "-infinity" => return Some(day(NEGATIVE_INFINITY)),
        _ => {}
    }
    let before_year_one = text.ends_with(" BC");
    let mut rest = Scanner(text.strip_suffix(" BC").unwrap_or(text).as_bytes());
    let padded = text.starts_with('0');
    let year = rest.number(4, if padded { 4 } else { 7 })?;
    let month = rest.after(b'-')?.number(2, 2)?;
    let day_of_month = rest.after(b'-')?.number(2, 2)?;
    let year = match (year, before_year_one) {
        (0, _) => return None,
        (_, true) => 1 - year,
        _ => year,
    };
    let date = NaiveDate::from_ymd_opt(year.rem_euclid(400) as i32, month as u32, day_of_month as u32)?;
    let days = i64::from(date.num_days_from_ce()) + year.div_euclid(400) * DAYS_IN_400_YEARS;
    let start = i128::from(days - DAYS_FROM_YEAR_1_TO_1970) * DAY;
    if rest.0.is_empty() {
        return Some(day(start));
    }
    if !(rest.eat(b' ') || rest.eat(b'T')) {
        return None;
    }
    let time = rest.clock(2).filter(|&time| i128::from(time) < DAY)?;
    let has_offset = !rest.0.is_empty();
    let offset = if has_offset { rest.offset()? } else { 0 };
    let nanos = start + i128::from(time) - i128::from(offset) * SECOND;
    Some(Iso { nanos, has_time: true, has_offset, fits_micros: time % 1000 == 0 })
}

/// Reads a time of day, or a MySQL `TIME`, which may be negative or pass 24 hours.
pub fn parse_time(text: &str) -> Option<i64> {
    let mut rest = Scanner(text.as_bytes());
    let sign = if rest.eat(b'-') { -1 } else { 1 };
    let nanos = rest.clock(3)?;
    rest.0.is_empty().then_some(sign * nanos)
}

/// The text that is still to be read.
struct Scanner<'a>(&'a [u8]);

impl Scanner<'_> {
    /// Passes over this byte if it comes next, and says whether it did.
    fn eat(&mut self, byte: u8) -> bool {
        let found = self.0.first() == Some(&byte);
        self.0 = &self.0[usize::from(found)..];
        found
    }

    fn after(&mut self, byte: u8) -> Option<&mut Self> {
        self.eat(byte).then_some(self)
    }

    /// Reads a number of `fewest` to `most` digits.
    fn number(&mut self, fewest: usize, most: usize) -> Option<i64> {
        let length = self.0.iter().take(most).take_while(|b| b.is_ascii_digit()).count();
        let (digits, rest) = self.0.split_at(length);
        self.0 = rest;
        (length >= fewest).then(|| digits.iter().fold(0, |sum, digit| sum * 10 + i64::from(digit - b'0')))
    }

    /// Reads two digits of minutes or seconds.
    fn sixtieths(&mut self) -> Option<i64> {
        self.number(2, 2).filter(|&number| number < 60)
    }

    /// Reads `HH:MM`, perhaps with seconds and their fraction, as nanoseconds.
    fn clock(&mut self, hour_digits: usize) -> Option<i64> {
        let minutes = self.number(2, hour_digits)? * 60 + self.after(b':')?.sixtieths()?;
        let mut nanos = minutes * 60 * SECOND as i64;
        if self.eat(b':') {
            nanos += self.sixtieths()? * SECOND as i64;
            if self.eat(b'.') {
                let before = self.0.len();
                let fraction = self.number(1, 9)?;
                let digits = before - self.0.len();
                nanos += fraction * 10_i64.pow(9 - digits as u32);
                while self.eat(b'0') {}
            }
        }
        Some(nanos)
    }

    /// Reads the rest of the text as an offset from UTC, in seconds.
    fn offset(&mut self) -> Option<i64> {
        self.eat(b' ');
        if matches!(self.0, b"Z" | b"z" | b"UTC") {
            return Some(0);
        }
        let is_negative = self.eat(b'-');
        if !is_negative && !self.eat(b'+') {
            return None;
        }
        let sign = if is_negative { -1 } else { 1 };
        let mut seconds = self.number(2, 2).filter(|&hours| hours < 24)? * 3600;
        for unit in [60, 1] {
            if !self.0.is_empty() {
                self.eat(b':');
                seconds += self.sixtieths()? * unit;
            }
        }
        self.0.is_empty().then_some(sign * seconds)
    }
}

/// How much of an instant to write.
#[derive(Clone, Copy)]
pub enum Layout {
    Date,
    /// The date and the time, with no trailing zero in the second's fraction.
    Shortest,
    /// The date and the time, with six digits of fraction, or nine where six would lose some.
    Padded,
}

pub fn instant_text(nanos: i128, layout: Layout) -> String {
    match nanos {
        INFINITY => return "infinity".into(),
        NEGATIVE_INFINITY => return "-infinity".into(),
        _ => {}
    }
    let days = nanos.div_euclid(DAY) as i64 + DAYS_FROM_YEAR_1_TO_1970;
    let date = NaiveDate::from_num_days_from_ce_opt(days.rem_euclid(DAYS_IN_400_YEARS) as i32).unwrap_or_default();
    let year = i64::from(date.year()) + days.div_euclid(DAYS_IN_400_YEARS) * 400;
    let (year, era) = if year < 1 { (1 - year, " BC") } else { (year, "") };
    let mut text = format!("{year:04}-{:02}-{:02}", date.month(), date.day());
    let time = nanos.rem_euclid(DAY) as i64;
    if !matches!(layout, Layout::Date) {
        text.push(' ');
        write_clock(&mut text, time.unsigned_abs(), matches!(layout, Layout::Padded));
    }
    text + era
}

/// The instant as ISO text: with a `T`, and with an offset where it has a zone.
pub fn iso_text(nanos: i128, layout: Layout, is_zoned: bool) -> String {
    with_offset(instant_text(nanos, layout), is_zoned).replacen(' ', "T", 1)
}

/// Adds `+00:00` to the text of a finite instant, if `is_zoned`.
pub fn with_offset(text: String, is_zoned: bool) -> String {
    match text.strip_suffix(" BC") {
        _ if !is_zoned || text.ends_with("infinity") => text,
        Some(instant) => format!("{instant}+00:00 BC"),
        None => text + "+00:00",
    }
}

pub fn time_text(nanos: i64) -> String {
    let mut text = String::from(if nanos < 0 { "-" } else { "" });
    write_clock(&mut text, nanos.unsigned_abs(), false);
    text
}

pub fn interval_text(months: i32, nanos: i128) -> String {
    format!("P{months}MT{}S", super::Exact::new(nanos, 9))
}

fn write_clock(text: &mut String, nanos: u64, padded: bool) {
    let seconds = nanos / SECOND as u64;
    let fraction = nanos % SECOND as u64;
    let _ = write!(text, "{:02}:{:02}:{:02}.{fraction:09}", seconds / 3600, seconds / 60 % 60, seconds % 60);
    let kept = match padded {
        true => text.strip_suffix("000").unwrap_or(text),
        false => text.trim_end_matches('0').trim_end_matches('.'),
    };
    text.truncate(kept.len());
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_offset_form_names_the_same_instant() {
        for text in [
            "2026-03-01 10:00",
            "2026-03-01T10:00:00Z",
            "2026-03-01 10:00:00.000000000000 UTC",
            "2026-03-01 12:00:00+02",
            "2026-03-01 15:30:00 +0530",
            "2026-02-28T23:00:00-11:00",
        ] {
            assert_eq!(parse_iso(text).unwrap().nanos, 1_772_359_200 * SECOND, "{text}");
        }
    }

    #[test]
    fn text_that_would_lose_something_is_refused() {
        for text in ["2026-02-30", "0000-00-00", "2026-3-1", "2026-03-01 24:00", "2026-03-01 10:00:00.0000000001"] {
            assert!(parse_iso(text).is_none(), "{text}");
        }
    }

    #[test]
    fn far_years_survive_a_round_trip() {
        for text in ["4713-01-01 00:00:00 BC", "0001-12-31 23:59:59.5 BC", "5874897-12-31 00:00:00.000000001"] {
            assert_eq!(instant_text(parse_iso(text).unwrap().nanos, Layout::Shortest), text);
        }
    }
}
