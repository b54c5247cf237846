//! What `veridelta diff` prints.
//!
//! It takes a comparison's outcome, or the rows of one key, and gives text that fits a terminal. Read [`overview`]
//! first. `changed`, `unpaired` and `one_key` lay out rows on a `page`, which is made of each `line`. `records` writes
//! the same rows for a program.

mod changed;
mod line;
mod one_key;
mod page;
pub mod records;
mod unpaired;
mod values;

use self::line::{Line, Tone};
use self::page::Page;
pub use self::page::Screen;
pub use self::values::readings;
use crate::base::error::Result;
use crate::base::pair::{Pair, Side};
use crate::base::prose::{counted, grouped};
use crate::config::Keying;
use crate::findings::{Kind, OneKey, Outcome, RowSets, Summary};
use crate::plan::Plan;

/// The order in which rows are listed.
const KINDS: [Kind; 3] = [Kind::Changed, Kind::Added, Kind::Removed];
/// The counts name this many of the drifting columns.
const MOST_COLUMNS: usize = 12;
/// More hints than this would push the rows off the screen.
const MOST_HINTS: usize = 6;

/// The counts, the hints, the first `limit` rows of each kind, and what the verdict does not cover.
pub fn overview(outcome: &Outcome, limit: usize, screen: Screen) -> Result<String> {
    let Outcome { plan, summary, .. } = outcome;
    let mut page = Page::new(screen);
    let rows = Pair::new(summary.total_rows_source, summary.total_rows_target);
    write_sides(&mut page, &outcome.labels, rows.map(|rows| format!(", {}", counted(rows, "row"))));
    if plan.keying != Keying::Keyless && !plan.keys.is_empty() {
        let names = Vec::from_iter(plan.keys.iter().map(|key| key.name.as_str()));
        page.paragraph(&Line::new("  key     ", Tone::Faint), &Line::new(&names.join(", "), Tone::Plain));
    }

    page.blank();
    let verdict = verdict(summary.is_match);
    page.paragraph(&verdict, &Line::new(&counts(summary), Tone::Strong));
    if !summary.column_mismatches.is_empty() {
        page.paragraph(&Line::spaces(verdict.width()), &drifting_columns(summary));
    }
    write_hints(&mut page, &outcome.hints.lines(true));

    let shown = outcome.rows_with_values();
    if let Some(rows) = shown {
        write_rows(&mut page, plan, rows, KINDS.map(|kind| summary.count(kind)), limit)?;
    }
    for segment in &summary.segments {
        write_list(&mut page, &format!("Drift by {}", segment.column), &segment.lines());
    }
    write_list(&mut page, "Types", &summary.retyped);
    if let Some(headline) = summary.structure_headline() {
        page.heading(&Line::new("Structure  ", Tone::Strong).and(&headline, Tone::Plain));
        write_items(&mut page, &summary.structure_lines());
    }
    write_list(&mut page, "Coverage", &outcome.coverage.lines());
    if shown.is_some() && limit > 0 && summary.total_mismatches > 0 {
        write_footer(&mut page, plan);
    }
    Ok(page.finish())
}

/// The counts of differing rows, in a few words.
pub fn counts(summary: &Summary) -> String {
    if summary.total_mismatches == 0 {
        let other = if summary.accepted_count > 0 { "other " } else { "" };
        return format!("no {other}row differs");
    }
    let counts = KINDS.map(|kind| format!("{} {kind}", grouped(summary.count(kind)))).join(", ");
    if summary.is_match { format!("{counts}, which `threshold` lets pass") } else { counts }
}

/// One key's row, or where the key repeats, those of its rows that differ.
pub fn of_one_key(found: &OneKey, limit: usize, screen: Screen) -> Result<String> {
    let OneKey { plan, stored, tally, .. } = found;
    let mut page = Page::new(screen);
    write_sides(&mut page, &found.labels, Pair::default());
    page.blank();
    let is_repeated = stored.any(|rows| rows.len() > 1);
    let finding = match stored.find(Vec::is_empty) {
        _ if is_repeated => {
            let Pair { source, target } = stored.as_ref().map(|rows| counted(rows.len() as u64, "row"));
            format!("this key has {source} in the source, and {target} in the target")
        }
        Some(side) => format!("only the {} has this key", side.other()),
        None if tally.changed > 0 => {
            let differing = tally.mismatches.iter().filter(|rows| **rows > 0).count();
            format!("this row differs in {}", counted(differing as u64, "column"))
        }
        None if found.is_match => "this row matches".into(),
        None => "this row's values match, but the two sides' columns differ".into(),
    };
    page.paragraph(&verdict(found.is_match), &Line::new(&finding, Tone::Strong));
    if is_repeated {
        let totals = KINDS.map(|kind| found.differing.of(kind).len() as u64);
        write_rows(&mut page, plan, &found.differing, totals, limit)?;
    } else {
        one_key::write(&mut page, plan, stored.as_ref().map(|rows| rows.first().map(Vec::as_slice)));
    }
    write_list(&mut page, "Coverage", &found.caveats);
    Ok(page.finish())
}

fn verdict(is_match: bool) -> Line {
    let word = if is_match { Line::new("MATCH", Tone::Pass) } else { Line::new("DRIFT", Tone::Fail) };
    word.followed_by(&Line::spaces(2))
}

fn write_sides(page: &mut Page, labels: &Pair<String>, endings: Pair<String>) {
    for side in Side::BOTH {
        let lead = values::sign(side).and(side.name(), Tone::Of(side)).followed_by(&Line::spaces(2));
        page.paragraph(&lead, &Line::new(&labels[side], Tone::Plain).and(&endings[side], Tone::Faint));
    }
}

fn write_hints(page: &mut Page, hints: &[String]) {
    let lead = Line::new("hint   ", Tone::Hint);
    if !hints.is_empty() {
        page.blank();
    }
    hints.iter().take(MOST_HINTS).for_each(|hint| page.paragraph(&lead, &Line::new(hint, Tone::Plain)));
    if hints.len() > MOST_HINTS {
        let more = format!("… and {} more, which `veridelta run --show-values` prints", hints.len() - MOST_HINTS);
        page.paragraph(&Line::spaces(lead.width()), &Line::new(&more, Tone::Faint));
    }
}

fn drifting_columns(summary: &Summary) -> Line {
    let drifting = summary.drifting();
    let mut line = Line::default();
    for (at, (name, rows)) in drifting.iter().take(MOST_COLUMNS).enumerate() {
        line = line.and(if at == 0 { "in " } else { ", " }, Tone::Faint).and(name, Tone::Plain);
        line = line.and(&format!(" ({})", grouped(*rows)), Tone::Faint);
    }
    match drifting.len().saturating_sub(MOST_COLUMNS) {
        0 => line,
        more => line.and(&format!(" and {}", counted(more as u64, "more column")), Tone::Faint),
    }
}

/// `totals` counts the rows of each of the `KINDS`, of which `rows` may hold only some.
fn write_rows(page: &mut Page, plan: &Plan, rows: &RowSets, totals: [u64; 3], limit: usize) -> Result<()> {
    for (kind, total) in KINDS.into_iter().zip(totals) {
        let set = rows.of(kind);
        let shown = set.len().min(limit) as u64;
        if shown == 0 {
            continue;
        }
        let (title, place) = match kind {
            Kind::Changed => ("Changed", ""),
            Kind::Added => ("Added", ", only in the target"),
            Kind::Removed => ("Removed", ", only in the source"),
        };
        let some_of = if shown < total { format!("{} of ", grouped(shown)) } else { String::new() };
        let detail = format!("  {some_of}{}{place}", counted(total, "row"));
        page.heading(&Line::new(title, Tone::Strong).and(&detail, Tone::Faint));
        match kind {
            Kind::Changed => changed::write(page, plan, set, limit)?,
            Kind::Added | Kind::Removed => unpaired::write(page, plan, set, limit)?,
        }
    }
    Ok(())
}

fn write_list(page: &mut Page, title: &str, items: &[String]) {
    if !items.is_empty() {
        page.heading(&Line::new(title, Tone::Strong));
    }
    write_items(page, items);
}

fn write_items(page: &mut Page, items: &[String]) {
    items.iter().for_each(|item| page.paragraph(&Line::new("  - ", Tone::Faint), &Line::new(item, Tone::Plain)));
}

/// Says what the values are, and how to see more.
fn write_footer(page: &mut Page, plan: &Plan) {
    let mut sentences = Vec::new();
    if plan.columns().any(|column| column.has_steps() && !column.rule_settings().is_empty()) {
        sentences.push("Values are shown after their rules.");
    }
    if plan.keying != Keying::Keyless && !plan.keys.is_empty() {
        sentences.push("--row KEY=VALUE shows one row in full.");
    }
    sentences.push("--format jsonl lists all that differ.");
    page.heading(&Line::new(&sentences.join(" "), Tone::Faint));
}
