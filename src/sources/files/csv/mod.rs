//! CSV files. `open` takes the files, and gives their columns and their rows in parts.
//!
//! One pass checks every row and infers the types. The columns then stay text, and are read under their types, so no
//! digit is lost.
//!
//! Read `open_one` first. `header` finds the header and the separator, `records` splits the text with the help of
//! `marks`, `grid` does that faster for plain lines, and `table` reads a part again.

mod grid;
mod header;
mod marks;
mod records;
mod table;

use std::collections::VecDeque;
use std::sync::Arc;

use self::grid::{GRID_BYTES, Grid};
use self::records::{Field, Records, Stop};
use self::table::{CsvPart, CsvTable, ROWS_PER_STRIDE};
use super::inference::Inference;
use super::text::Text;
use super::union::{SharedColumns, Union};
use super::{Extent, FileContent, NO_KEY_ADVICE, OpenFile, Opening, Watched, unreadable};
use crate::base::control::Control;
use crate::base::error::Result;
use crate::base::prose::counted;
use crate::base::trace::Count;
use crate::config::FileOptions;
use crate::table::types::{self, Column, Type};

/// The bytes in a part, which are few enough to stay in the processor's cache. The header must lie within the first
/// part.
const PART_BYTES: usize = 1 << 20;
const MAX_ROW_BYTES: usize = 256 << 20;

/// One file's columns, each with its name and what its values have shown.
type Inferences = Vec<(String, Inference)>;

pub fn open(files: Vec<Watched>, options: &FileOptions, opening: Opening<'_>) -> Result<OpenFile> {
    let mut layout = SharedColumns::default();
    let mut union = Union::default();
    let mut shared = Inferences::new();
    let mut rows = 0;
    let mut file_ends = Vec::new();
    for file in files {
        let (table, own, own_rows) = open_one(file, options, opening)?;
        let places =
            layout.places(&table.text.original.name, &Vec::from_iter(own.iter().map(|column| column.0.clone())))?;
        shared.iter_mut().zip(&places).for_each(|((_, shared), &place)| shared.merge(&own[place].1));
        if shared.is_empty() {
            shared = own;
        }
        rows += own_rows;
        file_ends.push(rows as usize);
        union.push(table, places);
    }
    let column = |(name, inference): (String, Inference)| Column {
        name,
        ty: inference.ty(),
        storage: inference.storage(options.decimal_comma == Some(true), false),
    };
    let rows = if opening.extent == Extent::Whole { Count::exact(rows) } else { Count::estimated(Some(rows)) };
    let columns = shared.into_iter().map(column).collect();
    Ok(OpenFile { file_ends, ..OpenFile::new(columns, FileContent::Parts(Arc::new(union)), rows) })
}

/// Opens one file. It also gives the number of rows, which is an estimate unless they were read.
fn open_one(file: Watched, options: &FileOptions, opening: Opening<'_>) -> Result<(CsvTable, Inferences, u64)> {
    let text = Text::new(file, options, opening.control)?;
    let file = text.open()?;
    let mut buffer = Vec::new();
    let start = file.read(text.start, PART_BYTES, &mut buffer)?;
    let is_whole = text.start + start.len() as u64 == text.end;
    if start.chars().take(4).any(|c| c == '\0') {
        return Err(
            file.fault(0, "holds NUL bytes. For UTF-16 with no byte order mark, set `options: {encoding: utf-16le}`")
        );
    }
    let header = header::find(start, is_whole, options, opening).ok_or_else(|| {
        unreadable(&text.original.name, "it has no header line. It may be empty, or hold an unclosed quote")
    })?;
    if !opening.looks_past_titles() && header::could_be_data(&start[..header.end]) {
        let cause = "its first line is no plain header. Name its `format`, or allow row values";
        return Err(unreadable(&text.original.name, cause));
    }
    if header.holds_keys {
        let top = header.top(start, is_whole, options);
        top.check(&text.original.name, |number| format!("line {number}"), options, opening)?;
    }
    drop(file);
    let rows_start = text.start + header.end as u64;
    let first_rows = &start[header.end..];
    let lines = first_rows.split(['\n', '\r']).filter(|line| !line.is_empty()).count() as f64;
    let mut rows = (lines * (text.end - rows_start) as f64 / first_rows.len().max(1) as f64) as u64;
    types::check_width(header.names.len(), &format!("The file '{}'", text.original.name))?;
    let mut table = CsvTable {
        text,
        syntax: header.syntax,
        width: header.names.len(),
        null_values: options.null_values.clone().unwrap_or_default().0,
        has_decimal_comma: options.decimal_comma == Some(true),
        holds_keys: header.holds_keys,
        parts: Vec::new(),
        sizes: Vec::new(),
    };
    let mut inferences = vec![Inference::new(options); table.width];
    // Without the keys, the rows may not even be split rightly, and the missing key is the cause to name.
    if header.holds_keys && opening.extent == Extent::Whole {
        let advice = if opening.keys.is_empty() { NO_KEY_ADVICE } else { "" };
        table.drop_footer(rows_start, options.skip_footer as usize, opening.control)?;
        table.scan(rows_start, &mut inferences, opening.control).map_err(|error| error.advising(advice))?;
        rows = table.sizes.iter().sum::<usize>() as u64;
    }
    let mut columns: Inferences = header.names.into_iter().zip(inferences).collect();
    // Separators at the end of every line are a spreadsheet's leftovers, not columns.
    while columns.last().is_some_and(|(name, inference)| name.is_empty() && inference.ty() == Type::Null) {
        columns.pop();
    }
    Ok((table, columns, rows))
}

/// What checking one part found.
struct ScannedPart {
    rows: usize,
    /// Where each stride starts within the part.
    strides: Vec<u32>,
    has_no_blanks: bool,
}

impl CsvTable {
    /// Ends the text before its last `rows` rows that are not blank, which need not keep to the rules for quotes.
    fn drop_footer(&mut self, mut offset: u64, rows: usize, control: &Control) -> Result<()> {
        let mut buffer = Vec::new();
        let mut length = PART_BYTES;
        let mut starts = VecDeque::new();
        let file = self.text.open()?;
        while rows > 0 && offset < self.text.end && length <= MAX_ROW_BYTES {
            control.cancel.check()?;
            let text = file.read(offset, length, &mut buffer)?;
            let is_final = offset + text.len() as u64 == self.text.end;
            let mut records = Records::new(text, self.syntax, is_final);
            loop {
                let start = records.at;
                match records.next() {
                    Err(Stop::End) => break,
                    Ok(()) if records.is_no_row(self.width) => continue,
                    Err(_) if records.next_unquoted(0).is_err() => break,
                    _ => starts.push_back(offset + start as u64),
                }
                starts.drain(..starts.len().saturating_sub(rows));
            }
            length = if records.at == 0 { length * 2 } else { PART_BYTES };
            offset += records.at as u64;
        }
        drop(file);
        // Where a row is too long, the scan says so.
        if let Some(&start) = starts.front().filter(|_| offset == self.text.end) {
            self.text.end = start;
        }
        Ok(())
    }

    /// Checks every row, notes where its stride starts, and shows its values to the inferences.
    fn scan(&mut self, mut offset: u64, inferences: &mut [Inference], control: &Control) -> Result<()> {
        let mut buffer = Vec::new();
        let mut length = PART_BYTES;
        let file = self.text.open()?;
        while offset < self.text.end {
            let text = file.read(offset, length, &mut buffer)?;
            let mut records = Records::new(text, self.syntax, offset + text.len() as u64 == self.text.end);
            let has_quotes = self.syntax.quote.is_some_and(|quote| memchr::memchr(quote, text.as_bytes()).is_some());
            let mut scanned = ScannedPart { rows: 0, strides: Vec::new(), has_no_blanks: true };
            if !has_quotes && self.width > 1 && !self.has_decimal_comma {
                records.at = self.scan_plain_lines(text, &mut scanned, inferences);
            }
            let ScannedPart { rows, strides, has_no_blanks } = self
                .scan_part(&mut records, scanned, inferences)
                .map_err(|(at, cause)| file.fault(offset + at as u64, &cause))?;
            if records.at == 0 && length >= MAX_ROW_BYTES {
                let cause =
                    format!("starts a row longer than the limit of {} MB. A quote may be unclosed", length >> 20);
                return Err(file.fault(offset, &cause));
            }
            length = if records.at == 0 { length * 2 } else { PART_BYTES };
            control.advance(rows)?;
            self.sizes.push(rows);
            self.parts.push(CsvPart { offset, length: records.at, strides, is_bare: has_no_blanks && !has_quotes });
            offset += records.at as u64;
        }
        Ok(())
    }

    /// Checks the first rows of a text that holds no quote, as long as they make a grid, and shows their values to the
    /// inferences. Gives where the rest starts.
    fn scan_plain_lines(&self, text: &str, scanned: &mut ScannedPart, inferences: &mut [Inference]) -> usize {
        let mut grid = Grid::default();
        let mut start = 0;
        loop {
            let rest = &text.as_bytes()[start..];
            let least = GRID_BYTES.min(rest.len());
            let end = memchr::memchr(b'\n', &rest[least..]).map(|at| least + at).or(memchr::memrchr(b'\n', rest));
            let Some(end) = end.filter(|end| grid.fill(&rest[..=*end], self.syntax.separator, self.width)) else {
                return start;
            };
            for (column, inference) in inferences.iter_mut().enumerate() {
                let mut row = 0;
                while let Some((found, field)) = grid.next_unfamiliar(rest, column, row, inference) {
                    let field = Field::unquoted(&text[start..][field]);
                    self.cell(field, true).inspect(|text| inference.see(text));
                    row = found + 1;
                }
            }
            let first_stride = scanned.rows.next_multiple_of(ROWS_PER_STRIDE) - scanned.rows;
            let strides = (first_stride..grid.rows()).step_by(ROWS_PER_STRIDE);
            scanned.strides.extend(strides.map(|row| (start + grid.start_of(row)) as u32));
            scanned.rows += grid.rows();
            start += end + 1;
        }
    }

    /// Checks the rows that are left of one part, and shows their values to the inferences. The error is where a fault
    /// is, and what it is.
    fn scan_part(
        &self,
        records: &mut Records<'_>,
        ScannedPart { mut rows, mut strides, mut has_no_blanks }: ScannedPart,
        inferences: &mut [Inference],
    ) -> Result<ScannedPart, (usize, String)> {
        let mut open = Vec::from_iter(inferences.iter_mut().enumerate().filter(|(_, column)| !column.is_settled()));
        loop {
            let start = records.at;
            let cause = match records.next() {
                Err(Stop::End) => return Ok(ScannedPart { rows, strides, has_no_blanks }),
                Err(Stop::UnclosedQuote) => "opens a quote that is never closed".into(),
                Err(Stop::TextAfterQuote) => {
                    "has text after a closing quote. A quote inside a quoted field is written twice".into()
                }
                Ok(()) if records.is_no_row(self.width) => {
                    has_no_blanks = false;
                    continue;
                }
                Ok(()) if records.width() != self.width => {
                    format!("has {} where the header has {}", counted(records.width() as u64, "field"), self.width)
                }
                Ok(()) => {
                    for (at, inference) in &mut open {
                        let (ahead, length) = records.ahead(*at);
                        if self.has_decimal_comma || !inference.is_familiar(ahead, length) {
                            self.cell(records.field(*at), true).inspect(|text| inference.see(text));
                        }
                    }
                    strides.extend((rows % ROWS_PER_STRIDE == 0).then_some(start as u32));
                    rows += 1;
                    continue;
                }
            };
            return Err((start, cause));
        }
    }
}
