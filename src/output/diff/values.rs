//! Values as a terminal shows them, and in a few words how two of them differ.

use std::time::Duration;

use super::line::{Line, Tone};
use crate::base::pair::{Pair, Side};
use crate::output::pieces::{Class, Piece, Shown};
use crate::pipeline::Readings;
use crate::plan::{ColumnPlan, Comparator, Input};
use crate::table::types::Type;
use crate::table::value::{Exact, Value};

/// The sign of the lines that hold a side's values.
pub fn sign(side: Side) -> Line {
    Line::new(if side == Side::Source { "- " } else { "+ " }, Tone::Of(side))
}

/// A value of a differing row. A text file's fractions are held as floats there, and get their own digits back.
pub fn of_row(value: Value<'_>, input: &Input) -> Shown {
    Shown::new(&value.conformed(input.ty()), input.ty())
}

pub fn alone(value: &Shown, tone: Tone) -> Line {
    line_of(&value.pieces(), tone, tone)
}

/// Two values that differ, each with the part marked that the other lacks.
pub fn against_each_other(values: &Pair<Shown>) -> Pair<Line> {
    Pair::from_fn(|side| line_of(&values[side].against(&values[side.other()]), Tone::Of(side), Tone::Marked(side)))
}

/// The line must tell values apart with no colour too, so signs are bracketed and text that reads as NULL is quoted.
fn line_of(pieces: &[Piece], tone: Tone, marked_tone: Tone) -> Line {
    let is_text = pieces.iter().all(|piece| piece.class == Class::Text);
    if is_text && String::from_iter(pieces.iter().map(|piece| piece.text.as_str())) == "NULL" {
        return Line::new("\"NULL\"", tone);
    }
    let add = |line: Line, piece: &Piece| {
        let tone = if piece.is_marked { marked_tone } else { tone };
        match piece.class {
            Class::Word if piece.text == "empty" => line.and("\"\"", Tone::Faint),
            Class::Word => line.and(&piece.text, Tone::Faint),
            Class::Sign if piece.text.starts_with("U+") => line.and(&format!("<{}>", piece.text), tone),
            Class::Sign | Class::Text => line.and(&piece.text, tone),
        }
    };
    pieces.iter().fold(Line::default(), add)
}

/// What a value may stand for that was typed or copied from the screen: itself, or the text that is shown that way.
pub fn readings(typed: &str) -> Readings {
    let as_typed = Some(typed.to_owned());
    match typed {
        "NULL" => [None, None, as_typed],
        "\"NULL\"" | "\"\"" => [Some(typed.trim_matches('"').into()), as_typed.clone(), as_typed],
        _ => [as_typed.clone(), Some(without_signs(typed)), as_typed],
    }
}

fn without_signs(shown: &str) -> String {
    let spaced = shown.replace('·', " ").replace("\\t", "\t").replace("\\n", "\n").replace("\\r", "\r");
    let mut parts = spaced.split("<U+");
    let mut text = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let sign = part.split_once('>');
        match sign.and_then(|(digits, rest)| Some((char::from_u32(u32::from_str_radix(digits, 16).ok()?)?, rest))) {
            // The sign only names the letter before it.
            Some((named, rest)) if named.is_alphanumeric() && text.ends_with(named) => text += rest,
            Some((unseen, rest)) => text += &format!("{unseen}{rest}"),
            None => text += &format!("<U+{part}"),
        }
    }
    text
}

/// Cuts two values to their widths, around the place where they start to differ.
pub fn cut_around_difference(values: &Pair<Line>, widths: Pair<usize>) -> Pair<Line> {
    let shared = values.source.shared_width(&values.target);
    let too_long = Side::BOTH.into_iter().filter(|side| values[*side].width() > widths[*side]);
    let Some(width) = too_long.map(|side| widths[side]).min() else { return values.clone() };
    if shared < width * 2 / 3 {
        return Pair::from_fn(|side| values[side].cut(widths[side]));
    }
    let overflow = values.source.width().max(values.target.width()) - width;
    let skipped = (shared - width / 3).min(overflow + 2);
    Pair::from_fn(|side| values[side].without_start(skipped).cut(widths[side]))
}

/// What a reader might not see in two values that do not match, once their rules are applied. It is empty where the
/// values speak for themselves.
pub fn difference(column: &ColumnPlan, values: &Pair<Value<'_>>) -> String {
    let Pair { source, target } = values;
    if source.is_null() && target.is_null() {
        return "treat_null_as_equal is off".into();
    }
    if source.is_null() || target.is_null() {
        return String::new();
    }
    if column.comparator == Comparator::Never {
        return "strict_types".into();
    }
    if let Some(side) = values.find(|value| matches!(value, Value::Unparsed(_))) {
        return format!("the {side}'s is no {}", column.types()[side]);
    }
    match (source, target) {
        (Value::Text(source), Value::Text(target)) => text_difference(source, target),
        _ => gap(values).unwrap_or_default(),
    }
}

fn text_difference(source: &str, target: &str) -> String {
    let look = |text: &str| alone(&Shown::new(&Value::Text(text.into()), &Type::Text), Tone::Plain);
    if source.trim() == target.trim() {
        "whitespace".into()
    } else if source.to_lowercase() == target.to_lowercase() {
        "letter case".into()
    } else if source.split_whitespace().eq(target.split_whitespace()) {
        "whitespace within".into()
    } else if source.len().max(target.len()) < 100 && look(source) == look(target) {
        "one holds the sign itself".into()
    } else {
        String::new()
    }
}

/// How far the target's number or time is from the source's, such as `+0.25` or `-5h`.
pub fn gap(values: &Pair<Value<'_>>) -> Option<String> {
    const LONGEST: usize = 24;
    let text = match (values.source.as_instant(), values.target.as_instant()) {
        (Some(source), Some(target)) => time_gap(target.checked_sub(source)?)?,
        _ => number(&values.target)?.minus(&number(&values.source)?).to_string(),
    };
    let signed = if text.starts_with('-') { text } else { format!("+{text}") };
    Some(signed).filter(|signed| signed.len() <= LONGEST && signed != "+0")
}

fn number(value: &Value<'_>) -> Option<Exact> {
    match *value {
        Value::Float(number) => Exact::shortest(number),
        Value::Float32(number) => Exact::shortest(number),
        _ => value.as_exact().cloned(),
    }
}

/// Days are the largest unit, since months and years have no one length.
fn time_gap(nanos: i128) -> Option<String> {
    const DAY: u64 = 86_400 * 1_000_000_000;
    let size = u64::try_from(nanos.unsigned_abs()).ok()?;
    let days = (size >= DAY).then(|| format!("{}d", size / DAY));
    let rest = Some(size % DAY).filter(|rest| *rest > 0);
    let rest = rest.map(|rest| humantime::format_duration(Duration::from_nanos(rest)).to_string());
    let parts = Vec::from_iter(days.into_iter().chain(rest));
    (size > 0).then(|| format!("{}{}", if nanos < 0 { "-" } else { "" }, parts.join(" ")))
}
