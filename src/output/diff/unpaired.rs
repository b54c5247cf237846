//! Added or removed rows, with as many of their columns as fit.

use super::line::{Line, Tone};
use super::page::{Page, TableColumn, narrow, table_width};
use super::values::{alone, of_row};
use crate::base::error::Result;
use crate::base::prose::counted;
use crate::config::Keying;
use crate::findings::RowSet;
use crate::plan::Plan;
use crate::table::frame::Cells;

/// A column is left out, rather than cut to less than this. A timestamp with its offset still fits.
const NARROWEST_COLUMN: usize = 25;

/// A key is never left out or cut.
pub fn write(page: &mut Page, plan: &Plan, set: &RowSet, limit: usize) -> Result<()> {
    let key_count = if plan.keying == Keying::Keyless { 0 } else { set.key_count };
    let inputs = Vec::from_iter(plan.inputs(set.kind.side()));
    let read = |cells: &[Cells], row: usize| {
        let cell = |at: usize| {
            let tone = if at < key_count { Tone::Strong } else { Tone::Of(set.kind.side()) };
            alone(&of_row(cells[at].get(row), inputs[at]), tone)
        };
        Vec::from_iter((0..set.names.len()).map(cell))
    };
    let rows = set.map_rows(&set.lowest_places(limit)?, read)?;
    let column = |at: usize| TableColumn {
        aligns_right: set.types[at].is_numeric(),
        ..TableColumn::holding(Line::new(&set.names[at], Tone::Faint), rows.iter().map(|row| &row[at]))
    };
    let columns = fitted((0..set.names.len()).map(column), key_count, page.width);

    page.table_head(&columns);
    for row in &rows {
        let cell = |(at, column): (usize, &TableColumn)| match at < key_count {
            true => row[at].clone(),
            false => row[at].cut(column.width),
        };
        page.table_row(&columns, &Vec::from_iter(columns.iter().enumerate().map(cell)));
    }
    if columns.len() < set.names.len() {
        page.remark(&format!("… and {}", counted((set.names.len() - columns.len()) as u64, "more column")));
    }
    Ok(())
}

/// The keys, and the first of the other columns, narrowed to fit in `width`.
fn fitted(mut all: impl Iterator<Item = TableColumn>, key_count: usize, width: usize) -> Vec<TableColumn> {
    let mut columns = Vec::from_iter(all.by_ref().take(key_count));
    narrow(&mut columns, width);
    let room = width.saturating_sub(table_width(columns.iter().map(|column| column.width)));
    let mut used = 0;
    for column in all {
        used += table_width([column.width.min(NARROWEST_COLUMN)]);
        if used > room && !columns.is_empty() {
            break;
        }
        columns.push(column);
    }
    narrow(&mut columns[key_count..], room);
    columns
}
