//! JSON files: objects, one after another or in arrays. Each object is a row.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use serde::Deserialize;
use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::collector::{self, Cell, Collector};
use super::kept::KeptCells;
use super::pieces::{Ascent, Block, Boundary, Reading, Role, Syntax, Window};
use super::shown::Shown;
use super::text::Text;
use super::union::Union;
use super::{OpenFile, Opening, Watched};
use crate::base::error::{Error, Result};
use crate::config::FileOptions;
use crate::table::types::Storage;
use crate::table::value::{MAX_JSON_DEPTH, non_finite};

const WHITE_SPACE: [char; 4] = [' ', '\t', '\r', '\n'];

pub fn open(files: Vec<Watched>, options: &FileOptions, opening: Opening<'_>) -> Result<OpenFile> {
    let spelling = format!("JSON {:?}", (&options.null_values, options.infer_schema, options.try_parse_dates));
    let mut reading = Reading::new(Role::new(opening.twin, spelling, opening.control.memory), opening.control);
    reading.most_rows = collector::most_rows(opening.extent);
    let syntax = JsonSyntax { options, source_cells: reading.role.source_cells() };
    let first_name = files[0].name.clone();
    let mut kept = KeptCells::borrowing_from(reading.role.source_cells());
    let mut file_ends = Vec::new();
    for file in files {
        let text = Text::new(file, options, opening.control)?;
        reading.read(&text, text.start, &syntax, |piece| piece.kept.keep_all(&mut kept))?;
        text.original.check_unchanged()?;
        file_ends.push(reading.rows);
    }
    let kept = Arc::new(kept);
    let mut table = Union::default();
    table.push_shared(kept.clone(), (0..reading.shown.columns.len()).collect());
    table.notes.overlap = reading.role.finish(Some(kept));
    let mut file = collector::opened(&first_name, reading.shown, Arc::new(table), file_ends, opening.extent)?;
    for column in &mut file.columns {
        match &mut column.storage {
            Storage::Inferred { is_json, .. } => *is_json = true,
            typed => *typed = Storage::Json,
        }
    }
    Ok(file)
}

/// Where the reader is, between the rows.
#[derive(Clone, Copy, PartialEq)]
enum Place {
    Outside,
    AtArrayStart,
    AfterRow,
    AfterComma,
}

struct JsonSyntax<'a> {
    options: &'a FileOptions,
    source_cells: Option<Arc<KeptCells>>,
}

impl Syntax for JsonSyntax<'_> {
    type Rows = Collector;

    const MAX_ROW_BYTES: usize = usize::MAX;

    fn likely_boundaries(text: &str) -> impl Iterator<Item = Boundary> {
        memchr::memchr_iter(b'}', text.as_bytes()).filter_map(|last| {
            let after = text[last + 1..].trim_start_matches(WHITE_SPACE);
            let after_comma = after.strip_prefix(',').map(|rest| rest.trim_start_matches(WHITE_SPACE));
            let is_before_row = after_comma.unwrap_or(after).starts_with('{');
            is_before_row.then_some(Boundary { at: last + 1, is_in_array: after_comma.is_some() })
        })
    }

    /// A boundary is right after a row, or at either end of the file.
    fn read(
        &self,
        window: &Window<'_>,
        start: Boundary,
        until: usize,
        shown: &mut Shown,
        kept: &mut Collector,
    ) -> Result<Block> {
        let mut block = Block { start, end: start, rows: 0, keys: Ascent::Other };
        let mut place = if start.is_in_array { Place::AfterRow } else { Place::Outside };
        let mut at = start.at;
        while let Some(next) = window.text.as_bytes().get(at) {
            let mut length = 1;
            place = match (next, place) {
                (b' ' | b'\t' | b'\r' | b'\n', place) => place,
                (b'[', Place::Outside) => Place::AtArrayStart,
                (b']', Place::AtArrayStart | Place::AfterRow) => Place::Outside,
                (b']', Place::AfterComma) => return Err(malformed(window, at).quoting("trailing comma")),
                (b',', Place::AfterRow) => Place::AfterComma,
                (_, Place::AfterRow) => return Err(malformed(window, at).quoting("expected `,` or `]`")),
                _ if block.end.at >= until => return Ok(block),
                (_, place) => {
                    let Some(row_length) = self.read_row(window, at, shown, kept)? else {
                        return Ok(block);
                    };
                    length = row_length;
                    block.rows += 1;
                    block.end = Boundary { at: at + length, is_in_array: place != Place::Outside };
                    if place == Place::Outside { place } else { Place::AfterRow }
                }
            };
            at += length;
        }
        if window.is_final && place != Place::Outside {
            return Err(malformed(window, at).quoting("an array is never closed"));
        }
        if window.is_final {
            block.end = Boundary { at, is_in_array: false };
        }
        Ok(block)
    }

    fn copy(&self, rows: Range<usize>, kept: &mut Collector) -> Result<()> {
        let source = self.source_cells.as_ref().ok_or_else(|| Error::Internal("The source kept no cells".into()))?;
        kept.borrow(rows, source)
    }
}

impl JsonSyntax<'_> {
    /// Reads the object that starts at this place, and gives its length. `None` if the window ends within it.
    fn read_row(
        &self,
        window: &Window<'_>,
        at: usize,
        shown: &mut Shown,
        collector: &mut Collector,
    ) -> Result<Option<usize>> {
        let mut text = &window.text[at..];
        if !window.is_final {
            // The parser takes a number that is cut off for a wrong one.
            text = text.trim_end_matches(['-', '+', '.', 'e', 'E']);
        }
        let mut rows = serde_json::Deserializer::from_str(text).into_iter::<Row<'_>>();
        match rows.next() {
            Some(Ok(Row(fields))) => {
                let fields = fields.into_iter().map(|(name, value)| (name, value.get()));
                self.keep_row(window, at, fields, shown, collector)?;
                Ok(Some(rows.byte_offset()))
            }
            Some(Err(error)) if error.is_syntax() => self.read_row_with_words(window, at, text, shown, collector),
            Some(Err(error)) if window.is_final || !error.is_eof() => Err(unparsed(window, at, &error)),
            _ => Ok(None),
        }
    }

    /// Reads an object that is not standard JSON, and may hold words such as `NaN`. `text` starts with it.
    #[cold]
    fn read_row_with_words(
        &self,
        window: &Window<'_>,
        at: usize,
        text: &str,
        shown: &mut Shown,
        collector: &mut Collector,
    ) -> Result<Option<usize>> {
        let masked = non_finite::masked(text);
        // The window may end within a word.
        let is_in_word = |c: char| !window.is_final && (c.is_ascii_alphabetic() || c == '-');
        let masked = masked.trim_end_matches(is_in_word);
        let fields = match serde_json::from_str(masked) {
            Ok(Row(fields)) => fields,
            Err(error) if window.is_final || !error.is_eof() => return Err(unparsed(window, at, &error)),
            Err(_) => return Ok(None),
        };
        let fields = fields.into_iter().map(|(name, value)| (name, non_finite::as_written(text, masked, value.get())));
        self.keep_row(window, at, fields, shown, collector)?;
        Ok(Some(masked.len()))
    }

    /// Keeps the row at this place, given each field's name and JSON.
    #[inline]
    fn keep_row<'t>(
        &self,
        window: &Window<'_>,
        at: usize,
        fields: impl Iterator<Item = (Name<'t>, &'t str)>,
        shown: &mut Shown,
        collector: &mut Collector,
    ) -> Result<()> {
        let mut likely_place = 0;
        for (Name(name), value) in fields {
            let place = match shown.names.get_index(likely_place) {
                Some((own, _)) if *own == name => likely_place,
                _ => shown.place_of(name.into(), 0, self.options)?,
            };
            likely_place = place + 1;
            let cell = cell(value).map_err(|cause| malformed(window, at).quoting(cause))?;
            if !collector.push(place, cell, shown, self.options) {
                return Err(malformed(window, at).quoting("an object has a key twice"));
            }
        }
        collector.end_row()
    }
}

/// The error for what the parser found in the row at this place. It counts lines from there, and not from the file's start.
fn unparsed(window: &Window<'_>, at: usize, error: &serde_json::Error) -> Error {
    let lines_before = window.text[at..].split_inclusive('\n').take(error.line().saturating_sub(1));
    let said = error.to_string();
    let cause = said.split(" at line ").next().unwrap_or_default();
    let refusal = malformed(window, at + lines_before.map(str::len).sum::<usize>() + error.column().saturating_sub(1));
    // serde quotes a value of the wrong kind, and tells any other fault by its place.
    if cause.starts_with("invalid type") { refusal.quoting_values(cause) } else { refusal.quoting(cause) }
}

/// The error for a fault at this place in the window.
fn malformed(window: &Window<'_>, at: usize) -> Error {
    let byte = window.offset + at as u64;
    window.fault(at, &format!("is not JSON with an object for each row, near byte {byte} of the file"))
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
