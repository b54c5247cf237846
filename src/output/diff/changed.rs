//! Changed rows: each one's key, and the values that differ.

use super::line::{Line, Tone};
use super::page::{GAP, Page, TableColumn, narrow, table_width};
use super::values::{self, against_each_other, alone, cut_around_difference, sign};
use crate::base::error::Result;
use crate::base::pair::{Pair, Side};
use crate::base::prose::counted;
use crate::findings::RowSet;
use crate::plan::Plan;
use crate::table::frame::Cells;

/// A row lists this many of its differing columns.
const MOST_COLUMNS: usize = 12;
/// Values go one below the other, rather than side by side in columns that are narrower than this.
const NARROWEST_VALUE: usize = 20;

struct ChangedRow {
    key: Vec<Line>,
    changes: Vec<Change>,
    /// How many more columns differ.
    unlisted: usize,
}

struct Change {
    column: Line,
    values: Pair<Line>,
    note: Line,
}

pub fn write(page: &mut Page, plan: &Plan, set: &RowSet, limit: usize) -> Result<()> {
    let rows = set.map_rows(&set.lowest_places(limit)?, |cells, row| ChangedRow::read(plan, set, cells, row))?;
    match side_by_side(page, set, &rows) {
        Some(columns) => write_table(page, &columns, &rows),
        None => rows.iter().for_each(|row| write_stacked(page, set, row)),
    }
    Ok(())
}

impl ChangedRow {
    fn read(plan: &Plan, set: &RowSet, cells: &[Cells], row: usize) -> Self {
        let change = |at: usize| {
            let column = &plan.values[at];
            let values = Pair::from_fn(|side| cells[set.place_of(side, at)].get(row));
            let shown = Pair::from_fn(|side| values::of_row(values[side].clone(), &column.inputs[side]));
            Change {
                column: Line::new(&column.name, Tone::Plain),
                values: against_each_other(&shown),
                note: Line::new(&values::difference(column, &values), Tone::Faint),
            }
        };
        let key_part =
            |at: usize| alone(&values::of_row(cells[at].get(row), &plan.keys[at].inputs.source), Tone::Strong);
        let mut differing = set.differing(cells, row);
        Self {
            key: (0..set.key_count).map(key_part).collect(),
            changes: differing.by_ref().take(MOST_COLUMNS).map(change).collect(),
            unlisted: differing.count(),
        }
    }

    fn remark(&self) -> Option<String> {
        (self.unlisted > 0).then(|| format!("… and {}", counted(self.unlisted as u64, "more column")))
    }
}

/// The columns of a table that has the two values side by side, if the page has room for one.
fn side_by_side(page: &Page, set: &RowSet, rows: &[ChangedRow]) -> Option<Vec<TableColumn>> {
    let changes = || rows.iter().flat_map(|row| &row.changes);
    let title = |text: &str| Line::new(text, Tone::Faint);
    let key_column = |at: usize| TableColumn {
        aligns_right: set.types[at].is_numeric(),
        ..TableColumn::holding(title(&set.names[at]), rows.iter().map(|row| &row.key[at]))
    };
    let mut columns = Vec::from_iter((0..set.key_count).map(key_column));
    columns.push(TableColumn::holding(title("column"), changes().map(|change| &change.column)));
    let mut values = Side::BOTH.map(|side| {
        TableColumn::holding(Line::new(side.name(), Tone::Of(side)), changes().map(|change| &change.values[side]))
    });
    let notes = TableColumn::holding(Line::default(), changes().map(|change| &change.note));

    let room = page.width.checked_sub(table_width(columns.iter().chain([&notes]).map(|column| column.width)))?;
    if table_width(values.iter().map(|column| column.width.min(NARROWEST_VALUE))) > room {
        return None;
    }
    narrow(&mut values, room);
    columns.extend(values);
    columns.push(notes);
    Some(columns)
}

fn write_table(page: &mut Page, columns: &[TableColumn], rows: &[ChangedRow]) {
    page.table_head(columns);
    for row in rows {
        let key_count = row.key.len();
        let widths = Pair::new(columns[key_count + 1].width, columns[key_count + 2].width);
        for (at, change) in row.changes.iter().enumerate() {
            let mut cells = if at == 0 { row.key.clone() } else { vec![Line::default(); key_count] };
            let Pair { source, target } = cut_around_difference(&change.values, widths);
            cells.extend([change.column.clone(), source, target, change.note.clone()]);
            page.table_row(columns, &cells);
        }
        if let Some(remark) = row.remark() {
            let indent = GAP + table_width(columns[..key_count].iter().map(|column| column.width));
            page.paragraph(&Line::spaces(indent), &Line::new(&remark, Tone::Faint));
        }
    }
}

fn write_stacked(page: &mut Page, set: &RowSet, row: &ChangedRow) {
    let mut key = Line::default();
    for (at, (name, value)) in set.names.iter().zip(&row.key).enumerate() {
        let space = if at == 0 { "" } else { " " };
        key = key.and(&format!("{space}{name}="), Tone::Faint).followed_by(value);
    }
    page.paragraph(&Line::spaces(GAP), &key);
    for change in &row.changes {
        let title = change.column.clone().followed_by(&Line::spaces(GAP)).followed_by(&change.note);
        page.paragraph(&Line::spaces(2 * GAP), &title);
        let leads = Pair::from_fn(|side| Line::spaces(2 * GAP).followed_by(&sign(side)));
        let values = cut_around_difference(&change.values, leads.as_ref().map(|lead| page.width - lead.width()));
        Side::BOTH.into_iter().for_each(|side| page.paragraph(&leads[side], &values[side]));
    }
    if let Some(remark) = row.remark() {
        page.paragraph(&Line::spaces(2 * GAP), &Line::new(&remark, Tone::Faint));
    }
}
