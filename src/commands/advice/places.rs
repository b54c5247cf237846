//! Says where the differing rows are: what most of them share, and few other rows do.

use std::sync::LazyLock;

use regex_lite::Regex;

use crate::base::pair::{Pair, Side};
use crate::base::prose::{counted, grouped};
use crate::base::row_text::RowText;
use crate::config::Keying;
use crate::findings::{Hint, Kind, Outcome, Shared, Trait};
use crate::plan::FOOTER_ADVICE;
use crate::table::types::Type;
use crate::table::value::Value;

static TOTAL: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?i)^\W*(grand |sub)?(totals?|sum|summe|gesamt)\b").expect("the pattern is valid"));

/// A hint for each thing that most of the added, the removed or the changed rows have in common.
pub fn shared(outcome: &Outcome) -> Vec<Hint> {
    let plan = &outcome.plan;
    let summary = &outcome.summary;
    // The examples were taken before a recheck had its say.
    if outcome.coverage.settled_count > 0 || plan.is_totals() {
        return Vec::new();
    }
    let columns = Vec::from_iter(plan.columns());
    let totals = [summary.added_count, summary.removed_count, summary.changed_count];
    let sentence = |kind: Kind, Shared { place, what, rows, checked, usual_share }: Shared| {
        let ty = &columns[place].inputs[kind.side()].stored;
        let shown = |value: &Value<'_>| {
            if let Value::Text(text) = value { format!("'{text}'") } else { value.shown(ty).into_owned() }
        };
        let (with_values, without_values) = match what {
            Trait::Is(Value::Null) => ("as NULL".into(), "as NULL"),
            Trait::Is(value) => (format!("as {}", shown(&value)), "as one value"),
            Trait::Day(midnight) => {
                let zone = if ty.is_zoned() { " in UTC" } else { "" };
                (format!("on {}{zone}", Value::Date(midnight).spelled()), "on one day")
            }
            Trait::Between(low, high) => (format!("from {} to {}", shown(&low), shown(&high)), "in one range"),
        };
        let share = if rows == checked { "All".into() } else { grouped(rows as u64) };
        let noun = format!("{kind} row");
        let of = format!(
            "{}{}",
            counted(checked as u64, &noun),
            if checked as u64 == totals[kind as usize] { "" } else { " checked" }
        );
        let usual = if usual_share < 0.01 { "under 1%".into() } else { format!("about {:.0}%", usual_share * 100.0) };
        // With no key, the columns that stand in for one hold the row's values.
        let is_key = place < plan.keys.len() && plan.keying != Keying::Keyless;
        let with_values = if is_key { RowText::of_key(with_values) } else { RowText::of_compared(with_values) };
        Hint::revealing(with_values, Some(without_values.into())).reworded(|what| {
            format!(
                "{share} of the {of} have '{}' {what}, against {usual} of the {}'s rows.",
                columns[place].name,
                kind.side()
            )
        })
    };
    let of_kind =
        |kind| outcome.evidence.examples.shared(plan, kind).into_iter().map(move |shared| sentence(kind, shared));
    Kind::ALL.into_iter().flat_map(of_kind).collect()
}

/// The hint for a text file with a few unpaired rows, of which one looks like its totals.
pub fn totals_row(outcome: &Outcome) -> Option<String> {
    let plan = &outcome.plan;
    let summary = &outcome.summary;
    let is_text_file = |side: &Side| plan.columns().any(|column| column.declared[*side].is_inferred());
    let unpaired = Pair::new(summary.removed_count, summary.added_count);
    let has_few = |side: &Side| (1..=3).contains(&unpaired[*side]);
    let in_side = |side: Side| {
        // Its column is text against numbers, and yet matches on every paired row.
        let stray = plan.columns().find(|column| {
            let is_text =
                column.declared[side].is_inferred() && column.declared[side].ty == Type::Text && !column.has_steps();
            is_text
                && column.declared[side.other()].ty.is_numeric()
                && !summary.column_mismatches.contains_key(&column.name)
        });
        if let Some(column) = stray {
            return Some(format!(
                "Column '{}' is not a plain number on a row that only the {side} has. Look for a row of totals or units. {FOOTER_ADVICE}",
                column.name
            ));
        }
        let is_like_totals = |row: &Vec<Option<Value<'static>>>| {
            let lacks_key =
                !plan.keys.is_empty() && row.iter().take(plan.keys.len()).all(|key| *key == Some(Value::Null));
            lacks_key || row.iter().flatten().any(|value| TOTAL.is_match(&value.spelled()))
        };
        let rows = outcome.evidence.examples.of(Kind::only_in(side));
        rows.iter()
            .any(is_like_totals)
            .then(|| format!("A row that only the {side} has looks like a row of totals. {FOOTER_ADVICE}"))
    };
    Side::BOTH.into_iter().filter(is_text_file).filter(has_few).find_map(in_side)
}
