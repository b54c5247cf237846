//! CSV files. `open` takes the files, and gives their columns and their rows in parts.
//!
//! One pass checks every row and infers the types. The columns then stay text, and are read under their types, so no
//! digit is lost.
//!
//! Read `open_one` first. `header` finds the header and the separator, `records` splits the text with the help of
//! `marks`, `grid` does that faster for plain lines, `scan` checks the rows, and `table` reads a part again. `escapes`
//! first rewrites a file that has backslash escapes.

mod escapes;
mod grid;
mod header;
mod marks;
mod records;
mod scan;
mod table;

use std::collections::VecDeque;
use std::sync::Arc;

use self::records::{Records, Stop};
use self::scan::CsvScan;
use self::table::{CsvPart, CsvTable};
use super::inference::Inference;
use super::pieces::{Ascent, PIECE_BYTES, Reading, Role, Syntax};
use super::shown::Shown;
use super::text::{Buffer, Text};
use super::union::{SharedColumns, Union};
use super::{Extent, FileContent, NO_KEY_ADVICE, OpenFile, Opening, Watched, unreadable};
use crate::base::control::Control;
use crate::base::error::Result;
use crate::base::trace::Count;
use crate::config::{Character, FileOptions};
use crate::sources::parts::Notes;
use crate::table::types::{self, Column, Type};

/// The header must lie within this many bytes.
const HEADER_BYTES: usize = 1 << 20;

/// One file's columns, each with its name and what its values have shown.
type Inferences = Vec<(String, Inference)>;

pub fn open(files: Vec<Watched>, options: &FileOptions, opening: Opening<'_>) -> Result<OpenFile> {
    let texts = files.into_iter().map(|file| Text::new(file, options, opening.control)).collect::<Result<_>>()?;
    let Some(escape) = options.escape() else { return open_texts(texts, options, opening) };
    let (texts, separator) = escapes::rewritten(texts, escape, options, opening)?;
    let ordinary = FileOptions { separator: Some(Character(separator)), quote_char: None, ..options.clone() };
    open_texts(texts, &ordinary, opening)
}

fn open_texts(texts: Vec<Text>, options: &FileOptions, opening: Opening<'_>) -> Result<OpenFile> {
    let mut layout = SharedColumns::default();
    let mut union = Union::default();
    let mut shared = Inferences::new();
    let mut rows = 0;
    let mut file_ends = Vec::new();
    let mut side = SideScan { reading: Reading::new(Role::Alone, opening.control), first: None };
    for text in texts {
        let (table, own, own_rows) = open_one(text, options, opening, &mut side)?;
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
    union.notes = side.finish();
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
fn open_one(
    text: Text,
    options: &FileOptions,
    opening: Opening<'_>,
    side: &mut SideScan<'_>,
) -> Result<(CsvTable, Inferences, u64)> {
    let file = text.open()?;
    let mut buffer = Buffer::default();
    let start = file.read(text.start, HEADER_BYTES, &mut buffer)?;
    let is_whole = text.start + start.len() as u64 == text.end;
    // A file with escapes may have a NUL as its first value.
    if !text.is_rewritten && start.chars().take(4).any(|c| c == '\0') {
        return Err(
            file.fault(0, "holds NUL bytes. For UTF-16 with no byte order mark, set `options: {encoding: utf-16le}`")
        );
    }
    let header = header::find(start, is_whole, options, opening).ok_or_else(|| {
        unreadable(&text.original.name, "it has no header line. It may be empty, or hold an unclosed quote")
            .advising(if text.is_rewritten { "" } else { escapes::advice(start, 0) })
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
    drop(buffer);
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
        inferences = side
            .scan(&mut table, rows_start, &header.names, options, opening)
            .map_err(|error| error.advising(advice))?;
        rows = table.sizes.iter().sum::<usize>() as u64;
    }
    let mut columns: Inferences = header.names.into_iter().zip(inferences).collect();
    // Separators at the end of every line are a spreadsheet's leftovers, not columns.
    while columns.last().is_some_and(|(name, inference)| name.is_empty() && inference.ty() == Type::Null) {
        columns.pop();
    }
    Ok((table, columns, rows))
}

/// The checking of a side's rows, file after file.
struct SideScan<'a> {
    reading: Reading<'a>,
    /// How the first file is written.
    first: Option<Layout>,
}

/// All that decides what a file's bytes mean.
#[derive(Clone, PartialEq)]
struct Layout {
    spelling: String,
    names: Vec<String>,
    /// The place of the only key, if its text is always its value.
    key: Option<usize>,
}

impl SideScan<'_> {
    /// Checks every row from `start` on, and notes where the table's parts are. Gives what each column has shown.
    fn scan(
        &mut self,
        table: &mut CsvTable,
        start: u64,
        names: &[String],
        options: &FileOptions,
        opening: Opening<'_>,
    ) -> Result<Vec<Inference>> {
        let has_plain_key = opening.keys.len() == 1 && table.null_values.is_empty();
        let key = names.iter().position(|name| opening.is_key(name)).filter(|_| has_plain_key);
        let reading = (options.infer_schema, options.try_parse_dates);
        let spelling = format!("CSV {} {:?}", table.spelling(), (table.width, key, reading));
        let layout = Layout { spelling, names: names.to_vec(), key };
        if self.first.is_none() {
            self.reading.role = Role::new(opening.twin, layout.spelling.clone(), opening.control.memory);
        }
        // In a file that is not written as the first one is, the same bytes are other values.
        let mut role_set_aside = None;
        if *self.first.get_or_insert_with(|| layout.clone()) != layout {
            role_set_aside = Some(std::mem::replace(&mut self.reading.role, Role::Alone));
            self.reading.keys = Ascent::Other;
        }
        self.reading.shown = Shown::of_width(table.width, options);
        let mut parts = Vec::new();
        let scan = CsvScan { table, key, refuses_empty_rows: opening.refuses_empty_rows };
        self.reading.read(&table.text, start, &scan, |piece| {
            parts.push((CsvPart::of(&piece), piece.height()));
            Ok(())
        })?;
        (table.parts, table.sizes) = parts.into_iter().unzip();
        if let Some(role) = role_set_aside {
            self.reading.role = role;
        }
        Ok(self.reading.shown.columns.drain(..).map(|column| column.inference).collect())
    }

    fn finish(self) -> Notes {
        let ascending = self.first.and_then(|layout| layout.key).filter(|_| self.reading.keys != Ascent::Other);
        Notes { ascending, overlap: self.reading.role.finish(None) }
    }
}

impl CsvTable {
    /// Ends the text before its last `rows` rows that are not blank, which need not keep to the rules for quotes.
    fn drop_footer(&mut self, mut offset: u64, rows: usize, control: &Control) -> Result<()> {
        let mut buffer = Buffer::default();
        let mut length = PIECE_BYTES;
        let mut starts = VecDeque::new();
        let file = self.text.open()?;
        while rows > 0 && offset < self.text.end && length <= CsvScan::MAX_ROW_BYTES {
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
            length = if records.at == 0 { length * 2 } else { PIECE_BYTES };
            offset += records.at as u64;
        }
        drop(file);
        // Where a row is too long, the scan says so.
        if let Some(&start) = starts.front().filter(|_| offset == self.text.end) {
            self.text.end = start;
        }
        Ok(())
    }
}
