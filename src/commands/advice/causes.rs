//! Names a fault that no rule should forgive, from a column's differing values as they were compared.

use std::collections::{HashMap, HashSet};
use std::hash::Hash;
use std::time::Duration;

use crate::base::pair::{Pair, Side};
use crate::base::prose::{counted, grouped};
use crate::base::row_text::RowText;
use crate::findings::{Gaps, Hint};
use crate::plan::apply::instant;
use crate::table::value::temporal::{self, SECOND};
use crate::table::value::{Exact, Value};

/// Fewer pairs than this may fit a pattern by chance.
const FEWEST_PAIRS: usize = 3;
const HOUR: i128 = 3600 * SECOND;

pub type Pairs = [Pair<Value<'static>>];
/// Gives a cause, and how many of the pairs it explains.
type Finder = fn(&Pairs) -> Option<(Hint, usize)>;

/// The fault that explains most of the pairs, as the end of a sentence that starts with the column.
pub fn cause(pairs: &Pairs) -> Option<Hint> {
    let finders: [Finder; 6] = [nulls, unparsed, time_shift, number_shift, factor, cut];
    let (what, rows) = finders.iter().filter_map(|find| find(pairs)).find(|(_, rows)| *rows * 2 > pairs.len())?;
    let checked = counted(pairs.len() as u64, "differing row");
    Some(what.reworded(|what| format!("{what}, on {} of {checked} checked.", grouped(rows as u64))))
}

/// Whether most of one column's values went to the other, and the other's came to it.
pub fn are_swapped(own: &Pairs, other: &Pairs) -> bool {
    let spelled = |value: &Value<'_>| value.spelled().into_owned();
    let reversed: HashSet<_> = other.iter().map(|pair| (spelled(&pair.target), spelled(&pair.source))).collect();
    let found = Vec::from_iter(
        own.iter().map(|pair| (spelled(&pair.source), spelled(&pair.target))).filter(|pair| reversed.contains(pair)),
    );
    let has_no_bit = own.iter().all(|pair| !matches!(pair.source, Value::Boolean(_)));
    has_no_bit && found.len() * 2 > own.len()
}

/// Each distinct item with how often it comes, the commonest first.
fn tallied<T: Hash + Ord>(items: impl Iterator<Item = T>) -> Vec<(T, usize)> {
    let mut counts = HashMap::<T, usize>::new();
    items.for_each(|item| *counts.entry(item).or_default() += 1);
    let mut counts = Vec::from_iter(counts);
    counts.sort_by(|a, b| b.1.cmp(&a.1).then(a.0.cmp(&b.0)));
    counts
}

/// The commonest item with its count, if that is at least `fewest`.
fn commonest<T: Hash + Ord>(items: impl Iterator<Item = T>, fewest: usize) -> Option<(T, usize)> {
    tallied(items).into_iter().next().filter(|(_, count)| *count >= fewest)
}

/// Finds that one side has NULL where the other has a value.
fn nulls(pairs: &Pairs) -> Option<(Hint, usize)> {
    let lone_null = |pair: &Pair<Value<'_>>| pair.find(Value::is_null).filter(|side| !pair[side.other()].is_null());
    let (side, rows) = commonest(pairs.iter().filter_map(lone_null).map(Side::name), FEWEST_PAIRS)?;
    Some((Hint::plain(format!("is NULL in the {side} where the other side has a value")), rows))
}

/// Finds text that does not parse.
fn unparsed(pairs: &Pairs) -> Option<(Hint, usize)> {
    let side_of = |pair: &Pair<Value<'_>>| pair.find(|value| matches!(value, Value::Unparsed(_)));
    let mut found = pairs.iter().filter_map(|pair| side_of(pair).map(|side| (side, pair[side].spelled())));
    let (side, text) = found.next()?;
    let text = String::from_iter(text.chars().take(60));
    let with_example = format!("has text that does not parse, such as '{text}' in the {side}");
    Some((
        Hint::revealing(
            RowText::of_compared(with_example),
            Some(format!("has text that does not parse in the {side}")),
        ),
        1 + found.count(),
    ))
}

/// The size of a gap in nanoseconds, in words.
pub fn length(gap: i128) -> String {
    match (gap.unsigned_abs(), HOUR as u128) {
        (nanos, hour) if nanos % (24 * hour) == 0 && nanos > 0 => counted((nanos / hour / 24) as u64, "day"),
        (nanos, hour) if nanos % hour == 0 => counted((nanos / hour) as u64, "hour"),
        (nanos, _) => {
            humantime::format_duration(Duration::new((nanos / SECOND as u128) as u64, (nanos % SECOND as u128) as u32))
                .to_string()
        }
    }
}

/// Says that most of the pairs are a clock's shift apart, as the end of a sentence that starts with the column.
pub fn clock_shift(pairs: &Pairs) -> Option<String> {
    let (gap, rows) = *time_gaps(pairs).first()?;
    let is_of_clock = gap % (HOUR / 4) == 0 && gap.abs() < 24 * HOUR;
    let way = if gap > 0 { "later" } else { "earlier" };
    (is_of_clock && rows >= FEWEST_PAIRS && rows * 2 > pairs.len())
        .then(|| format!("is {} {way} in the target", length(gap)))
}

/// Each gap from a source's instant to the target's, with how often it comes, the commonest first.
fn time_gaps(pairs: &Pairs) -> Vec<(i128, usize)> {
    let finite = |value: &Value<'_>| instant(value).filter(|nanos| temporal::is_finite(*nanos));
    tallied(pairs.iter().filter_map(|pair| Some(finite(&pair.target)? - finite(&pair.source)?)).filter(|gap| *gap != 0))
}

/// Finds a constant gap between instants, or the two gaps of a time zone.
fn time_shift(pairs: &Pairs) -> Option<(Hint, usize)> {
    let gaps = time_gaps(pairs);
    let &(gap, rows) = gaps.first()?;
    let way = if gap > 0 { "later" } else { "earlier" };
    // Summer time gives a zone two offsets.
    let is_other_offset =
        |other: i128| (other - gap).abs() == HOUR && gap % (HOUR / 4) == 0 && other.signum() == gap.signum();
    let (what, rows) = match gaps.get(1).filter(|(other, _)| is_other_offset(*other)) {
        Some(&(other, more)) => {
            (format!("is {} or {} {way} in the target, as across a time zone", length(gap), length(other)), rows + more)
        }
        None => (format!("is {} {way} in the target", length(gap)), rows),
    };
    // Up to a day tells of a clock. A longer gap from a placeholder date would give the other date away.
    let what = match gap.abs() <= 24 * HOUR {
        true => Hint::plain(what),
        false => {
            Hint::revealing(RowText::of_compared(what), Some(format!("is {way} in the target by a constant time")))
        }
    };
    (rows >= FEWEST_PAIRS).then_some((what, rows))
}

/// The pairs that are two numbers. `None` if all of those are the same two, which would fit any pattern.
fn numbers(pairs: &Pairs) -> Option<Vec<(Exact, Exact)>> {
    let all =
        Vec::from_iter(pairs.iter().filter_map(|pair| Gaps::number(&pair.source).zip(Gaps::number(&pair.target))));
    all.iter().any(|pair| *pair != all[0]).then_some(all)
}

/// Finds a constant difference between numbers.
fn number_shift(pairs: &Pairs) -> Option<(Hint, usize)> {
    let gaps = numbers(pairs)?.into_iter().map(|(source, target)| target.minus(&source).to_string());
    let (gap, rows) = commonest(gaps, FEWEST_PAIRS)?;
    let (size, way) = gap.strip_prefix('-').map_or((gap.as_str(), "higher"), |size| (size, "lower"));
    let without_size = format!("is {way} in the target by a constant amount");
    Some((Hint::revealing(RowText::of_compared(format!("is {size} {way} in the target")), Some(without_size)), rows))
}

/// Finds a constant ratio between numbers.
fn factor(pairs: &Pairs) -> Option<(Hint, usize)> {
    let ratios = numbers(pairs)?.into_iter().map(|(source, target)| target.to_f64() / source.to_f64());
    let mut ratios = Vec::from_iter(ratios.filter(|ratio| ratio.is_normal()));
    ratios.sort_by(f64::total_cmp);
    let middle = *ratios.get(ratios.len() / 2)?;
    // The products may have been rounded, but by far less than they changed.
    let slack = (0.002 * middle.abs()).min((middle - 1.0).abs() / 50.0);
    let rows = ratios.iter().filter(|ratio| (*ratio - middle).abs() <= slack).count();
    let shown: f64 = format!("{middle:.3e}").parse().ok()?;
    let times = |factor: &str| format!("is the source's value times {factor} in the target");
    // A power of ten tells of a unit. Any other factor of a source that holds 1 would be the target's value.
    let what = match format!("{:e}", shown.abs()).starts_with("1e") {
        true => Hint::plain(times(&shown.to_string())),
        false => Hint::revealing(RowText::of_compared(times(&shown.to_string())), Some(times("a constant"))),
    };
    (rows >= FEWEST_PAIRS && shown != 1.0).then_some((what, rows))
}

/// A text that is only the start of the other side's.
struct Shortened {
    side: Side,
    characters: usize,
    bytes: usize,
}

/// Finds that one side's texts were cut, and at what length.
fn cut(pairs: &Pairs) -> Option<(Hint, usize)> {
    let shortened = |pair: &Pair<Value<'static>>| {
        let (Value::Text(source), Value::Text(target)) = (&pair.source, &pair.target) else { return None };
        let (side, short, long) =
            if source.len() < target.len() { (Side::Source, source, target) } else { (Side::Target, target, source) };
        let is_cut = !short.is_empty() && long.starts_with(&**short);
        is_cut.then(|| Shortened { side, characters: short.chars().count(), bytes: short.len() })
    };
    let cuts = Vec::from_iter(pairs.iter().filter_map(shortened));
    let (side, rows) = commonest(cuts.iter().map(|cut| cut.side.name()), FEWEST_PAIRS)?;
    // A cut may lose the spaces before it, or stop short of half a character.
    let characters = cuts.iter().map(|cut| cut.characters).max()?;
    let bytes = cuts.iter().map(|cut| cut.bytes).max()?;
    let at_characters = cuts.iter().filter(|cut| cut.characters == characters).count();
    let at_bytes = cuts.iter().filter(|cut| cut.bytes == bytes).count();
    let limit = if at_bytes > at_characters && at_bytes * 2 > rows {
        format!("to {}", counted(bytes as u64, "byte"))
    } else if at_characters * 2 > rows {
        format!("to {}", counted(characters as u64, "character"))
    } else {
        "short".into()
    };
    Some((Hint::plain(format!("is cut {limit} in the {side}")), rows))
}
