//! Checks the rows of a CSV file, and shows their values to the inferences.

use std::ops::Range;

use super::escapes;
use super::grid::Grid;
use super::records::{Field, Records, Stop, leading_integer};
use super::table::CsvTable;
use crate::base::error::Result;
use crate::base::prose::counted;
use crate::sources::files::pieces::{Ascent, Block, Boundary, Syntax, Window};
use crate::sources::files::shown::Shown;
use crate::sources::files::text::line_starts;
use crate::table::value::parse_short_integer;

const EMPTY_ROW: &str = "has only empty fields. That is how a database exports a row of NULLs, and how a spreadsheet \
                         leaves an empty row. Name a key, delete the line, or export NULL as a mark that `null_values` lists";

pub struct CsvScan<'a> {
    pub table: &'a CsvTable,
    /// The place of the column whose ascent is noted.
    pub key: Option<usize>,
    pub refuses_empty_rows: bool,
}

impl Syntax for CsvScan<'_> {
    /// No row is kept, as it can be read again. The grid is only room to work in.
    type Rows = Grid;

    const MAX_ROW_BYTES: usize = 256 << 20;

    fn likely_boundaries(text: &str) -> impl Iterator<Item = Boundary> {
        line_starts(text).skip(1).map(between_lines)
    }

    fn read(
        &self,
        window: &Window<'_>,
        start: Boundary,
        until: usize,
        shown: &mut Shown,
        grid: &mut Grid,
    ) -> Result<Block> {
        match self.read_plain_lines(window.text, start.at, until, shown, grid) {
            Some(block) => Ok(block),
            None => self.read_records(window, start.at, until, shown),
        }
    }

    fn copy(&self, _: Range<usize>, _: &mut Grid) -> Result<()> {
        Ok(())
    }
}

fn between_lines(at: usize) -> Boundary {
    Boundary { at, is_in_array: false }
}

impl CsvScan<'_> {
    /// Reads a block whose lines make a grid. Gives `None`, and shows nothing, if they do not.
    fn read_plain_lines(
        &self,
        text: &str,
        start: usize,
        until: usize,
        shown: &mut Shown,
        grid: &mut Grid,
    ) -> Option<Block> {
        let CsvTable { syntax, width, has_decimal_comma, .. } = *self.table;
        if width == 1 || has_decimal_comma {
            return None;
        }
        let last = until - 1 + memchr::memchr2(b'\n', b'\r', text.as_bytes().get(until - 1..)?)?;
        let end = last + 1 + usize::from(text[last..].starts_with("\r\n"));
        let lines = &text.as_bytes()[start..end];
        if !grid.fill(lines, syntax, width) {
            return None;
        }
        let rest = &text[start..];
        for (at, column) in shown.columns.iter_mut().enumerate() {
            let mut row = 0;
            while let Some((found, field)) = grid.next_unfamiliar(rest.as_bytes(), at, row, &column.inference) {
                self.table.cell(Field::unquoted(&rest[field]), true).inspect(|text| column.inference.see(text));
                row = found + 1;
            }
        }
        let keys = self.key.map_or(Ascent::Other, |key| ascent_of(rest.as_bytes(), grid.fields(key, 0)));
        Some(Block { start: between_lines(start), end: between_lines(end), rows: grid.rows(), keys })
    }

    fn read_records(&self, window: &Window<'_>, start: usize, until: usize, shown: &mut Shown) -> Result<Block> {
        let table = self.table;
        let mut records = Records::new(window.text, table.syntax, window.is_final);
        records.at = start;
        let inferences = shown.columns.iter_mut().map(|column| &mut column.inference);
        let mut open = Vec::from_iter(inferences.enumerate().filter(|(_, inference)| !inference.is_settled()));
        let mut rows = 0;
        let mut keys = if self.key.is_some() { Ascent::NoRows } else { Ascent::Other };
        while records.at < until {
            let row_start = records.at;
            let cause = match records.next() {
                Err(Stop::End) => break,
                Err(Stop::UnclosedQuote) => "opens a quote that is never closed".into(),
                Err(Stop::TextAfterQuote) => {
                    "has text after a closing quote. A quote inside a quoted field is written twice".into()
                }
                Ok(()) if self.refuses_empty_rows && records.is_blank() && records.width() == table.width => {
                    EMPTY_ROW.into()
                }
                Ok(()) if records.is_no_row(table.width) => continue,
                Ok(()) if records.width() != table.width => {
                    format!("has {} where the header has {}", counted(records.width() as u64, "field"), table.width)
                }
                Ok(()) => {
                    for (at, inference) in &mut open {
                        let (ahead, length) = records.ahead(*at);
                        if table.has_decimal_comma || !inference.is_familiar(ahead, length) {
                            table.cell(records.field(*at), true).inspect(|text| inference.see(text));
                        }
                    }
                    if let Some(key) = self.key.filter(|_| keys != Ascent::Other) {
                        keys = keys.then(Ascent::of(parse_short_integer(&records.field(key).text())));
                    }
                    rows += 1;
                    continue;
                }
            };
            let advice = if table.text.is_rewritten { "" } else { escapes::advice(window.text, row_start) };
            return Err(window.fault(row_start, &cause).advising(advice));
        }
        Ok(Block { start: between_lines(start), end: between_lines(records.at), rows, keys })
    }
}

/// The ascent of these fields of the text.
fn ascent_of(text: &[u8], fields: impl Iterator<Item = Range<usize>>) -> Ascent {
    let mut ascent = Ascent::NoRows;
    for field in fields {
        let key = leading_integer(&text[field.start..]).filter(|(_, length)| *length == field.len());
        ascent = ascent.then(Ascent::of(key.map(|(number, _)| number)));
        if ascent == Ascent::Other {
            break;
        }
    }
    ascent
}
