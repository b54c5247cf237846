//! After a run: says where the drift is, and what explains most of each column's differences.

use super::causes::{self, Pairs};
use super::draft::as_compared;
use super::places;
use super::spellings::Differing;
use crate::base::error::Result;
use crate::base::may_leave::MayLeave;
use crate::base::pair::{Pair, Side};
use crate::base::prose::{counted, grouped};
use crate::base::row_text::RowText;
use crate::config::Matching;
use crate::findings::{Gaps, Hint, Hints, Outcome, Quota};
use crate::table::value::{Exact, Value, temporal};

/// What a run keeps of each column's differing pairs.
pub const HINT_PAIRS: Quota = Quota { pairs: 200, bytes: 1 << 20 };
const MOST_COLUMNS: usize = 50;

/// The hints for a run that found drift.
pub fn hints(outcome: &Outcome, matching: &Matching, may_leave: MayLeave) -> Result<Hints> {
    let plan = &outcome.plan;
    let summary = &outcome.summary;
    if summary.is_match {
        return Ok(Hints::default());
    }
    let mut hints =
        Vec::from_iter(places::totals_row(outcome).map(Hint::plain).into_iter().chain(places::shared(outcome)));
    if let Some(odd) = &outcome.evidence.odd_column {
        hints.push(Hint::plain(format!(
            "Column '{}' explains most of the added and removed rows: without it, {} of {} checked would pair. Give \
             it a rule, or leave it out with `ignore: true`.",
            plan.keys[odd.place].name,
            grouped(odd.explained as u64),
            counted(odd.checked as u64, "row"),
        )));
    }
    let mut studied = Vec::new();
    let drifting =
        plan.values.iter().enumerate().filter(|(_, column)| summary.column_mismatches.contains_key(&column.name));
    for (at, column) in drifting.take(MOST_COLUMNS) {
        let pairs = outcome.evidence.pairs(plan, at, usize::MAX)?;
        let compared = Vec::from_iter(pairs.iter().map(|pair| as_compared(column, pair).map(Value::into_owned)));
        if !pairs.is_empty() {
            studied.push((at, Differing { matching, column, pairs }, compared));
        }
    }
    for (at, differing, compared) in &studied {
        let name = &differing.column.name;
        match studied.iter().find(|(other, _, others)| other != at && causes::are_swapped(compared, others)) {
            Some((other, ..)) if other < at => {}
            Some((_, other, _)) => hints.push(Hint::plain(format!(
                "Columns '{name}' and '{}' hold each other's values in the target.",
                other.column.name
            ))),
            None => {
                hints.extend(
                    explanation(differing, compared, outcome)
                        .map(|hint| hint.reworded(|end| format!("Column '{name}' {end}"))),
                );
                let gaps = Some(&outcome.evidence.gaps[*at])
                    .filter(|gaps| gaps.numbers > 0 && gaps.pairs == summary.column_mismatches[name]);
                hints.extend(gaps.map(|gaps| Hint::revealing(RowText::of_compared(net(name, gaps)), None)));
            }
        }
    }
    Ok(Hints::new(hints, may_leave))
}

/// What explains most of a column's differing pairs, as the end of a sentence that starts with the column.
fn explanation(differing: &Differing<'_>, compared: &Pairs, outcome: &Outcome) -> Option<Hint> {
    if let Some(hint) = differing.backslash_escapes() {
        return Some(hint);
    }
    let mut changes = if outcome.plan.is_totals() { Vec::new() } else { differing.spellings() };
    // A zone shifts every row, so where many match today it is no rule to look for. The hint then says just the shift.
    let summary = &outcome.summary;
    let paired_rows = summary.total_rows_source.saturating_sub(summary.removed_count);
    if summary.column_mismatches[&differing.column.name] * 10 < paired_rows * 9 {
        changes.retain(|change| !change.assumes_zone());
    }
    let explained = if changes.is_empty() { 0 } else { differing.explained(&changes) };
    let checked = compared.len();
    if explained * 2 > checked {
        Some(Hint::plain(format!(
            "differs only by {} on {} of {} checked. Run `veridelta suggest` to look for a rule.",
            Vec::from_iter(changes.iter().map(|change| change.cause.as_str())).join(" and "),
            grouped(explained as u64),
            counted(checked as u64, "differing row"),
        )))
    } else if differing.pairs.iter().filter(|pair| is_day_number(pair)).count() * 2 > checked {
        Some(Hint::plain("has a spreadsheet's day numbers on one side. Format those cells as dates.".into()))
    } else {
        causes::cause(compared)
    }
}

/// The sentence on the sum of a column's differences.
fn net(name: &str, gaps: &Gaps) -> String {
    let signed = |gap: &Exact| match gap.to_string() {
        long if long.len() > 40 => format!("{:+e}", gap.to_f64()),
        digits => format!("{}{digits}", if *gap > Exact::ZERO { "+" } else { "" }),
    };
    format!(
        "Column '{name}' has a net difference of {} over {}, target less source. The largest is {}.",
        signed(&gaps.net),
        counted(gaps.numbers, "changed row"),
        signed(&gaps.largest)
    )
}

/// Whether one value is a date, and the other is a spreadsheet's number for that day.
fn is_day_number(pair: &Pair<Value<'_>>) -> bool {
    const DAY_NUMBER_OF_1970: f64 = 25_569.0;
    Side::BOTH.into_iter().any(|side| {
        let days = temporal::parse_iso(&pair[side].spelled())
            .map(|iso| iso.nanos as f64 / temporal::DAY as f64 + DAY_NUMBER_OF_1970);
        days.zip(pair[side.other()].spelled().parse::<f64>().ok())
            .is_some_and(|(days, number)| (days - number).abs() < 1.0)
    })
}
