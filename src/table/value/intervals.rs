//! Intervals from text, as months and nanoseconds. A year is 12 months, and a day is 24 hours.

use std::sync::LazyLock;

use regex::Regex;

use super::Exact;
use super::temporal::{DAY, SECOND};

const MINUTE: i128 = 60 * SECOND;
const HOUR: i128 = 60 * MINUTE;

/// Reads ISO 8601, as in `P1Y2M3DT4H5M6.5S`, or what Postgres and DuckDB write, as in `-1 years +3 days -04:05:06.5`.
pub fn parse(text: &str) -> Option<(i32, i128)> {
    if text.starts_with('P') { parse_iso(text) } else { parse_words(text) }
}

/// Each part has its own sign, as Postgres writes it. [`super::temporal::interval_text`] writes this form too.
fn parse_iso(text: &str) -> Option<(i32, i128)> {
    let (mut date, mut time) = text.strip_prefix('P').map(|rest| rest.split_once('T').unwrap_or((rest, "")))?;
    if text.ends_with(['P', 'T']) {
        return None;
    }
    let years = whole(take_part(&mut date, 'Y'))?;
    let months = whole(take_part(&mut date, 'M'))?;
    let days = whole(take_part(&mut date, 'D'))?;
    let hours = whole(take_part(&mut time, 'H'))?;
    let minutes = whole(take_part(&mut time, 'M'))?;
    let nanos = Exact::parse(take_part(&mut time, 'S'))?.units_at(9)?;
    if !date.is_empty() || !time.is_empty() {
        return None;
    }
    Some((i32::try_from(years * 12 + months).ok()?, nanos.checked_add(days * DAY + hours * HOUR + minutes * MINUTE)?))
}

/// Takes the number before this letter off the start of the text. A part that is left out is zero.
fn take_part<'a>(text: &mut &'a str, letter: char) -> &'a str {
    let Some((number, rest)) = text.split_once(letter) else { return "0" };
    *text = rest;
    number
}

fn whole(digits: &str) -> Option<i128> {
    digits.parse::<i64>().ok().map(i128::from)
}

/// A sign belongs to its own part alone, and the clock's sign to the whole clock.
fn parse_words(text: &str) -> Option<(i32, i128)> {
    static PARTS: LazyLock<Regex> = LazyLock::new(|| {
        let count = |unit: &str| format!("(?:([+-]?[0-9]+) (?:{unit})s? )?");
        let clock = r"(?:([+-]?)([0-9]{2,}):([0-5][0-9]):([0-5][0-9](?:\.[0-9]+)?) )?";
        Regex::new(&format!("^{}{}{}{clock}$", count("year"), count("mon|month"), count("day")))
            .expect("the pattern is valid")
    });
    // With this space, every part ends in one.
    let text = format!("{text} ");
    let parts = PARTS.captures(&text)?;
    let part = |at: usize| parts.get(at).map_or("0", |part| part.as_str());
    let months = whole(part(1))? * 12 + whole(part(2))?;
    let clock = whole(part(5))? * HOUR + whole(part(6))? * MINUTE + Exact::parse(part(7))?.units_at(9)?;
    let clock = if part(4) == "-" { -clock } else { clock };
    Some((i32::try_from(months).ok()?, whole(part(3))? * DAY + clock))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_style_gives_the_same_interval() {
        let mixed = Some((-14, 3 * DAY - 4 * HOUR - 5 * MINUTE - 6 * SECOND - SECOND / 2));
        for text in ["-1 years -2 mons +3 days -04:05:06.5", "P-1Y-2M3DT-4H-5M-6.5S", "P-14MT244493.5S"] {
            assert_eq!(parse(text), mixed, "{text}");
        }
    }

    #[test]
    fn other_text_is_no_interval() {
        for text in ["", " ", "P", "PT", "P1", "P1D2M", "P1.5D", "1", "1 day ", "1 day 2 mons", "1 day ago", "00:60:00"]
        {
            assert_eq!(parse(text), None, "{text}");
        }
    }
}
