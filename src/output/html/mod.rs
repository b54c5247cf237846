//! The report as one page that loads nothing. Every text reaches it through the template's escaping.
//!
//! [`write`] takes an outcome and gives the page. Read `page.html.jinja` first: this file works out what it shows.

mod heading;

use std::io::{self, Write};

use serde::Serialize;
use serde_json::json;

pub use self::heading::Heading;
use super::pieces::{Piece, Shown};
use crate::base::error::Result;
use crate::base::pair::{Pair, Side};
use crate::base::prose::{counted, grouped, printable};
use crate::base::templates::{Escaping, Templates};
use crate::config::Keying;
use crate::findings::{Kind, Outcome, RowSet, Segment, SegmentValue};
use crate::plan::structure::StructureFinding;
use crate::table::frame::Cells;
use crate::table::types::Type;
use crate::table::value::Value;

pub const STYLE: &str = include_str!("page.css");
const TEMPLATES: &[(&str, &str)] = &[("page", include_str!("page.html.jinja"))];

/// One table of differing rows.
#[derive(Serialize)]
struct Table {
    title: &'static str,
    caption: String,
    keys: Vec<String>,
    /// Columns that show a source and a target value.
    compared: Vec<Compared>,
    /// Columns that show one value.
    plain: Vec<String>,
    /// A reader can narrow the table to the rows that differ in one column.
    is_filtered: bool,
    rows: Vec<Row>,
}

#[derive(Serialize)]
struct Compared {
    place: usize,
    name: String,
}

#[derive(Serialize, Default)]
struct Row {
    /// The places of the columns that differ.
    differing: String,
    keys: Vec<Vec<Piece>>,
    cells: Vec<Cell>,
}

#[derive(Serialize)]
struct Cell {
    class: &'static str,
    column: Option<usize>,
    pieces: Vec<Piece>,
}

pub fn write(outcome: &Outcome, heading: &Heading, most_rows: usize, out: &mut dyn Write) -> io::Result<()> {
    let summary = &outcome.summary;
    let plan = &outcome.plan;
    let worst = summary.column_mismatches.values().copied().max().unwrap_or(1);
    let places: std::collections::HashMap<&str, usize> =
        plan.values.iter().map(|column| &*column.name).zip(0..).collect();
    let bar = |(name, count): (&str, u64)| {
        let width = (count * 100).div_ceil(worst);
        json!({"place": places[name], "name": printable(name), "count": grouped(count), "width": width})
    };
    let matching =
        plan.values.iter().map(|column| &column.name).filter(|name| !summary.column_mismatches.contains_key(*name));
    let groups = [
        (
            if plan.keying == Keying::Keyless { "With no key, matched on" } else { "Matched by key on" },
            plan.keys.iter().map(|key| &key.name).collect::<Vec<_>>(),
        ),
        ("Compared, with no drift", matching.collect()),
        ("Ignored by a rule", plan.ignored.iter().collect()),
        ("Skipped: only in the source", plan.skipped.source.iter().collect()),
        ("Skipped: only in the target", plan.skipped.target.iter().collect()),
    ];
    let group = |(title, names): (&str, Vec<&String>)| {
        let names = Vec::from_iter(names.into_iter().map(|name| printable(name)));
        json!({"title": title, "names": names})
    };
    let mut figures = vec![
        ("Source rows", summary.total_rows_source),
        ("Target rows", summary.total_rows_target),
        ("Added", summary.added_count),
        ("Removed", summary.removed_count),
        ("Changed", summary.changed_count),
    ];
    if summary.accepted_count > 0 {
        figures.push(("Accepted by the baseline", summary.accepted_count));
    }
    let figures = figures.iter().map(|(label, count)| json!({"label": label, "count": grouped(*count)}));
    let coverage = outcome.coverage.lines();
    let is_news = |warning: &&String| !plan.caveats.contains(warning) && !repeats_coverage(warning, &coverage);
    let warnings = summary.retyped.iter().chain(outcome.warnings.iter().filter(is_news));
    let page = json!({
        "style": STYLE,
        "script": include_str!("page.js"),
        "heading": heading.context(),
        "coverage": Vec::from_iter(coverage.iter().map(|line| printable(line))),
        "hints": Vec::from_iter(outcome.hints.lines(most_rows > 0).iter().map(|hint| printable(hint))),
        "segments": Vec::from_iter(summary.segments.iter().map(chart)),
        "structure_headline": summary.structure_headline(),
        "structure": Vec::from_iter(summary.structure.iter().flatten().map(structure_row)),
        "status": outcome.status(),
        "is_match": summary.is_match,
        "differing": counted(summary.total_mismatches, "differing row"),
        "match_rate": summary.match_rate_percentage,
        "source": printable(&outcome.labels.source),
        "target": printable(&outcome.labels.target),
        "strategy": outcome.strategy.to_string(),
        "reason": printable(&outcome.reason),
        "keys_only": outcome.keys_only,
        "figures": Vec::from_iter(figures),
        "warnings": Vec::from_iter(warnings.map(|warning| printable(warning))),
        "bars": Vec::from_iter(summary.drifting().into_iter().map(bar)),
        "groups": Vec::from_iter(groups.into_iter().filter(|(_, names)| !names.is_empty()).map(group)),
        "tables": tables(outcome, most_rows)?,
    });
    out.write_all(Templates::new(TEMPLATES, Escaping::Markup).render("page", &page)?.as_bytes())
}

fn structure_row(finding: &StructureFinding) -> serde_json::Value {
    let shown = |text: &Option<String>| text.as_deref().map(printable);
    json!({
        "change": finding.change(),
        "title": finding.change().title(),
        "kind": finding.kind,
        "columns": printable(&finding.columns.join(", ")),
        "source": shown(&finding.source),
        "target": shown(&finding.target),
        "reason": shown(&finding.not_compared),
    })
}

/// The chart of one segment, with a stacked bar for each value.
fn chart(segment: &Segment) -> serde_json::Value {
    const MOST_BARS: usize = 40;
    let (values, others) = segment.first(MOST_BARS);
    let longest = values.first().map_or(1, |value| value.counts().iter().sum());
    let bar = |value: &SegmentValue| {
        let parts = Kind::ALL.into_iter().zip(value.counts()).filter(|(_, rows)| *rows > 0);
        let parts = parts.map(
            |(kind, rows)| json!({"kind": kind, "count": grouped(rows), "width": rows as f64 * 100.0 / longest as f64}),
        );
        let text = value.value.as_deref().map_or(Value::Null, |text| Value::Text(text.into()));
        json!({"label": Shown::new(&text, &Type::Text).pieces(), "parts": Vec::from_iter(parts)})
    };
    json!({"column": printable(&segment.column), "bars": Vec::from_iter(values.iter().map(bar)), "others": others})
}

fn tables(outcome: &Outcome, most_rows: usize) -> Result<Vec<Table>> {
    let summary = &outcome.summary;
    let sets = [
        ("Sample of changed rows", outcome.changed_preview(), summary.changed_count),
        ("Changed rows", Some(outcome.rows.of(Kind::Changed)), summary.changed_count),
        ("Added rows, only in the target", Some(outcome.rows.of(Kind::Added)), summary.added_count),
        ("Removed rows, only in the source", Some(outcome.rows.of(Kind::Removed)), summary.removed_count),
    ];
    let mut tables = Vec::new();
    for (title, set, total) in sets {
        if let Some(set) = set
            && set.len() > 0
            && most_rows > 0
        {
            tables.push(table(outcome, title, set, total, most_rows)?);
        }
    }
    Ok(tables)
}

fn table(outcome: &Outcome, title: &'static str, set: &RowSet, total: u64, most_rows: usize) -> Result<Table> {
    let lowest = set.lowest_places(most_rows)?;
    let keys = set.key_count;
    let names = |range: std::ops::Range<usize>| set.names[range].iter().map(|name| printable(name)).collect();
    let mut table = Table {
        title,
        caption: match lowest.len() as u64 {
            shown if shown < total => {
                format!("The {} with the lowest keys, of {}", grouped(shown), counted(total, "row"))
            }
            _ => counted(total, "row"),
        },
        keys: names(0..keys),
        compared: Vec::new(),
        plain: Vec::new(),
        is_filtered: set.kind == Kind::Changed,
        rows: Vec::new(),
    };

    let plain = |pieces| Cell { class: "", column: None, pieces };
    let columns = &outcome.plan.values;
    if set.kind != Kind::Changed {
        table.plain = names(keys..set.names.len());
    } else if set.names.len() == keys + columns.len() {
        table.plain = vec!["Columns that differ".into()];
    } else {
        let differing = set.map_rows(&lowest, |cells, row| Vec::from_iter(set.differing(cells, row)))?;
        let places = std::collections::BTreeSet::from_iter(differing.into_iter().flatten());
        table.compared =
            places.into_iter().map(|place| Compared { place, name: printable(&columns[place].name) }).collect();
    }
    let rows = set.map_rows(&lowest, |cells, at| {
        let shown = |place: usize| Shown::new(&cells[place].get(at), &set.types[place]).pieces();
        let mut row = Row { keys: (0..keys).map(shown).collect(), ..Row::default() };
        let differing: Vec<usize> = set.differing(cells, at).collect();
        row.differing = differing.iter().map(usize::to_string).collect::<Vec<_>>().join(" ");
        row.cells = match set.kind {
            Kind::Changed if table.compared.is_empty() => {
                let names: Vec<_> = differing.iter().map(|&place| printable(&columns[place].name)).collect();
                vec![plain(vec![Piece::plain(names.join(", "))])]
            }
            Kind::Changed => side_by_side(set, cells, at, &table.compared, &differing),
            _ => (keys..cells.len()).map(|place| plain(shown(place))).collect(),
        };
        row
    })?;
    Ok(Table { rows, ..table })
}

/// The cells of a changed row: the source's and the target's value of each column that the table shows.
fn side_by_side(set: &RowSet, cells: &[Cells], row: usize, compared: &[Compared], differing: &[usize]) -> Vec<Cell> {
    let both = |column: &Compared| {
        let values = Pair::from_fn(|side| {
            let place = set.place_of(side, column.place);
            Shown::new(&cells[place].get(row), &set.types[place])
        });
        let (classes, pieces) = match differing.binary_search(&column.place) {
            Ok(_) => (["first old", "new"], Side::BOTH.map(|side| values[side].against(&values[side.other()]))),
            Err(_) => (["first same", "same"], Side::BOTH.map(|side| values[side].pieces())),
        };
        let column = Some(column.place);
        classes.into_iter().zip(pieces).map(move |(class, pieces)| Cell { class, column, pieces })
    };
    compared.iter().flat_map(both).collect()
}

/// Whether a warning only names the columns of one side again, as a line on coverage already does.
pub fn repeats_coverage(warning: &str, coverage: &[String]) -> bool {
    let fact = warning.strip_suffix(" Columns on one side are not compared.");
    fact.is_some_and(|fact| coverage.iter().any(|line| line.contains(fact)))
}
