//! JSON files: objects, one after another or in arrays. Each object is a row.

use std::borrow::Cow;
use std::fmt;

use serde::Deserialize;
use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::collector::{Cell, Collector};
use super::text::{OpenText, Text};
use super::{OpenFile, Opening, Watched};
use crate::base::error::{Error, Result};
use crate::config::FileOptions;
use crate::table::value::MAX_JSON_DEPTH;

/// The bytes that are parsed at once, unless one row has more.
const STRETCH_BYTES: usize = 1 << 18;

pub fn open(files: Vec<Watched>, options: &FileOptions, opening: Opening<'_>) -> Result<OpenFile> {
    let mut collector = Collector::new(options, opening);
    let first_name = files[0].name.clone();
    for file in files {
        let text = Text::new(file, options, opening.control)?;
        let mut reader =
            RowReader { file: text.open()?, collector: &mut collector, offset: text.start, place: Place::Outside };
        let mut buffer = Vec::new();
        let mut length = STRETCH_BYTES;
        while reader.offset < text.end && !reader.collector.has_enough() {
            opening.control.cancel.check()?;
            let start = reader.offset;
            let stretch = reader.file.read(start, length, &mut buffer)?;
            reader.read(stretch, start + stretch.len() as u64 == text.end)?;
            length = if reader.offset == start { length * 2 } else { STRETCH_BYTES };
        }
        if reader.place != Place::Outside && !reader.collector.has_enough() {
            return Err(reader.malformed(0).quoting("an array is never closed"));
        }
        text.original.check_unchanged()?;
        collector.end_file();
    }
    collector.finish(&first_name)
}

/// Where the reader is, between the rows.
#[derive(Clone, Copy, PartialEq)]
enum Place {
    Outside,
    AtArrayStart,
    AfterRow,
    AfterComma,
}

/// Reads one file's rows into the collector.
struct RowReader<'r, 'a> {
    file: OpenText<'r>,
    collector: &'r mut Collector<'a>,
    /// Where the text that is still to be read starts in the file.
    offset: u64,
    place: Place,
}

impl RowReader<'_, '_> {
    /// Reads the whole rows of a stretch that starts at `offset`. `is_final` says that nothing follows it.
    fn read(&mut self, mut rest: &str, is_final: bool) -> Result<()> {
        if !is_final {
            // The parser takes a number that is cut off for a wrong one.
            rest = rest.trim_end_matches(['-', '+', '.', 'e', 'E']);
        }
        while let Some(&next) = rest.as_bytes().first().filter(|_| !self.collector.has_enough()) {
            let mut length = 1;
            self.place = match (next, self.place) {
                (b' ' | b'\t' | b'\r' | b'\n', place) => place,
                (b'[', Place::Outside) => Place::AtArrayStart,
                (b']', Place::AtArrayStart | Place::AfterRow) => Place::Outside,
                (b']', Place::AfterComma) => return Err(self.malformed(0).quoting("trailing comma")),
                (b',', Place::AfterRow) => Place::AfterComma,
                (_, Place::AfterRow) => return Err(self.malformed(0).quoting("expected `,` or `]`")),
                (_, place) => {
                    let Some(row_length) = self.read_row(rest, is_final)? else { return Ok(()) };
                    length = row_length;
                    if place == Place::Outside { place } else { Place::AfterRow }
                }
            };
            rest = &rest[length..];
            self.offset += length as u64;
        }
        Ok(())
    }

    /// Reads the object that the text starts with, and gives its length. `None` if the text ends within it.
    fn read_row(&mut self, text: &str, is_final: bool) -> Result<Option<usize>> {
        let mut rows = serde_json::Deserializer::from_str(text).into_iter::<Row<'_>>();
        let fields = match rows.next() {
            Some(Ok(Row(fields))) => fields,
            Some(Err(error)) if is_final || !error.is_eof() => return Err(self.unparsed(text, &error)),
            _ => return Ok(None),
        };
        for (Name(name), value) in fields {
            let place = self.collector.field(&name)?;
            let cell = cell(value.get()).map_err(|cause| self.malformed(0).quoting(cause))?;
            if !self.collector.push(place, cell) {
                return Err(self.malformed(0).quoting("an object has a key twice"));
            }
        }
        self.collector.end_row()?;
        Ok(Some(rows.byte_offset()))
    }

    /// The error for what the parser found in the text. It counts lines from the start of that text, and not of the file.
    fn unparsed(&self, text: &str, error: &serde_json::Error) -> Error {
        let lines_before = text.split_inclusive('\n').take(error.line().saturating_sub(1));
        let said = error.to_string();
        let cause = said.split(" at line ").next().unwrap_or_default();
        let refusal = self.malformed(lines_before.map(str::len).sum::<usize>() + error.column().saturating_sub(1));
        // serde quotes a value of the wrong kind, and tells any other fault by its place.
        if cause.starts_with("invalid type") { refusal.quoting_values(cause) } else { refusal.quoting(cause) }
    }

    /// The error for a fault that is this many bytes ahead.
    fn malformed(&self, ahead: usize) -> Error {
        let at = self.offset + ahead as u64;
        self.file.fault(at, &format!("is not JSON with an object for each row, near byte {at} of the file"))
    }
}

/// A field's name, which is copied only if it has an escape.
#[derive(Deserialize)]
struct Name<'a>(#[serde(borrow)] Cow<'a, str>);

/// An object's fields in their order, with any that it has twice.
struct Row<'a>(Vec<(Name<'a>, &'a RawValue)>);

impl<'de> Deserialize<'de> for Row<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Row(Vec::with_capacity(16)))
    }
}

impl<'de> Visitor<'de> for Row<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut entries: A) -> Result<Self, A::Error> {
        while let Some(field) = entries.next_entry()? {
            self.0.push(field);
        }
        Ok(self)
    }
}

/// The cell for one value, from its JSON.
fn cell(json: &str) -> Result<Cell<'_>, String> {
    Ok(match json.as_bytes() {
        b"null" => Cell::Null,
        [b'"', .., b'"'] if !json.contains('\\') => Cell::String(json[1..json.len() - 1].into()),
        [b'"', ..] => {
            Cell::String(Cow::Owned(serde_json::from_str(json).map_err(|_| "a string is not valid Unicode")?))
        }
        [b'[' | b'{', ..] if depth(json) >= MAX_JSON_DEPTH => {
            return Err(format!("a value is past the limit of {MAX_JSON_DEPTH} levels of nesting"));
        }
        [b'[' | b'{', ..] => Cell::Nested(json),
        _ => Cell::Typed(json.into()),
    })
}

/// How many levels of nesting valid JSON has.
fn depth(json: &str) -> usize {
    let mut bytes = json.bytes();
    let mut is_in_string = false;
    let mut depth = 0;
    let mut deepest = 0;
    while let Some(byte) = bytes.next() {
        match (byte, is_in_string) {
            (b'"', _) => is_in_string = !is_in_string,
            (b'\\', true) => _ = bytes.next(),
            (b'[' | b'{', false) => {
                depth += 1;
                deepest = deepest.max(depth);
            }
            (b']' | b'}', false) => depth -= 1,
            _ => {}
        }
    }
    deepest
}
