//! A CSV file whose rows were checked, read again part by part.

use std::borrow::Cow;
use std::ops::Range;

use polars::prelude::*;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::records::{Field, Records, Syntax, leading_integer};
use crate::base::error::Result;
use crate::plan::Input;
use crate::sources::files::pieces::Piece;
use crate::sources::files::text::{Buffer, Text};
use crate::sources::files::unreadable;
use crate::sources::parts::{Lines, Table};
use crate::table::frame::Batch;
use crate::table::types::Type;
use crate::table::value::parse_short_integer;

/// Rows that are at most this far apart are read again in one go.
const NEAR_ROWS: usize = 32;

/// Up to this many fields are found faster one by one than by splitting the whole row.
const FEW_FIELDS: usize = 3;

/// A checked CSV file, with where each of its parts is.
pub struct CsvTable {
    pub text: Text,
    pub syntax: Syntax,
    pub width: usize,
    pub null_values: Vec<String>,
    pub has_decimal_comma: bool,
    pub holds_keys: bool,
    pub parts: Vec<CsvPart>,
    pub sizes: Vec<usize>,
}

/// A stretch of the file that holds whole rows.
pub struct CsvPart {
    offset: u64,
    /// For each block, where it starts within the part and the number of its first row. A last entry has the part's
    /// length and its number of rows.
    blocks: Vec<(u32, u32)>,
}

impl CsvPart {
    pub fn of<R>(piece: &Piece<R>) -> Self {
        let first = piece.blocks[0].start.at;
        let mut blocks = vec![(0, 0)];
        let mut rows = 0;
        for block in &piece.blocks {
            rows += block.rows as u32;
            blocks.push(((block.end.at - first) as u32, rows));
        }
        Self { offset: piece.offset + first as u64, blocks }
    }

    fn bytes(&self) -> usize {
        self.blocks[self.blocks.len() - 1].0 as usize
    }

    /// Where in the part the blocks are that hold these rows, and the number of the first row in them.
    fn holding(&self, rows: &Range<usize>) -> (Range<usize>, usize) {
        let first = self.blocks.partition_point(|&(_, row)| row as usize <= rows.start) - 1;
        let past_last = self.blocks.partition_point(|&(_, row)| (row as usize) < rows.end).max(first);
        (self.blocks[first].0 as usize..self.blocks[past_last].0 as usize, self.blocks[first].1 as usize)
    }
}

impl CsvTable {
    /// All that decides which text a field holds.
    pub fn spelling(&self) -> String {
        format!("{:?}", (self.syntax, &self.null_values, self.has_decimal_comma, self.text.is_rewritten))
    }

    /// Shows `see` these rows of a part, which are in ascending order, or all of them. Past the first `fields` fields,
    /// the rest of a row may be left in one piece.
    fn visit(
        &self,
        part: usize,
        rows: Option<&[IdxSize]>,
        fields: usize,
        mut see: impl FnMut(&Records<'_>),
    ) -> Result<()> {
        let size = self.sizes[part];
        let part = &self.parts[part];
        let mut buffer = Buffer::default();
        let file = self.text.open()?;
        let mut visit_run = |run: Range<usize>, is_wanted: &mut dyn FnMut(usize) -> bool| {
            let (bytes, mut row) = part.holding(&run);
            let text = file.read(part.offset + bytes.start as u64, bytes.len(), &mut buffer)?;
            let splits_little = fields <= FEW_FIELDS && !self.syntax.has_quotes(text.as_bytes());
            // One field is split off at least, which tells a line of spaces from a row.
            let fields = fields.max(1);
            let width = if splits_little { self.width.min(fields + 1) } else { self.width };
            let mut records = Records::new(text, self.syntax, true);
            while row < run.end {
                let read = if splits_little { records.next_unquoted(fields) } else { records.next() };
                match read {
                    Ok(()) if records.is_no_row(self.width) => continue,
                    Ok(()) if records.width() == width => {}
                    _ => return Err(self.text.original.changed()),
                }
                if is_wanted(row) {
                    see(&records);
                }
                row += 1;
            }
            Ok(())
        };
        let Some(rows) = rows else { return visit_run(0..size, &mut |_| true) };
        rows.chunk_by(|a, b| (b - a) as usize <= NEAR_ROWS).try_for_each(|near| {
            let mut wanted = near.iter().peekable();
            let run = near[0] as usize..near[near.len() - 1] as usize + 1;
            visit_run(run, &mut |row| wanted.next_if(|wanted| **wanted as usize == row).is_some())
        })
    }

    /// Reads the inputs as columns of text. `see` is shown each row too, with at least `fields` fields split off.
    fn columns(
        &self,
        part: usize,
        inputs: &[&Input],
        rows: Option<&[IdxSize]>,
        fields: usize,
        mut see: impl FnMut(&Records<'_>),
    ) -> Result<Batch> {
        let height = rows.map_or(self.sizes[part], <[_]>::len);
        let mut builders = Vec::from_iter(inputs.iter().map(|_| StringChunkedBuilder::new(PlSmallStr::EMPTY, height)));
        let fields = inputs.iter().map(|input| input.position + 1).fold(fields, usize::max);
        self.visit(part, rows, fields, |record| {
            for (builder, input) in builders.iter_mut().zip(inputs) {
                builder.append_option(self.cell(record.field(input.position), !matches!(input.stored, Type::Text)));
            }
            see(record);
        })?;
        Ok(builders.into_iter().map(|builder| builder.finish().into_series()).collect())
    }

    /// The field's text, or `None` for NULL. Only a column that is text can hold the empty text.
    #[inline]
    pub fn cell<'a>(&self, field: Field<'a>, is_typed: bool) -> Option<Cow<'a, str>> {
        let text = field.text();
        if field.is_absent() || is_typed && text.is_empty() || self.null_values.iter().any(|null| *null == text) {
            return None;
        }
        if self.text.is_rewritten && field.is_null_mark() {
            return None;
        }
        if self.has_decimal_comma && is_typed && !text.contains(':') {
            return Some(with_decimal_point(&text).into());
        }
        Some(text)
    }
}

/// Respells `1.234,5` as `1234.5`. A point that groups no thousands becomes a comma, so that it never reads as a
/// fraction.
fn with_decimal_point(text: &str) -> String {
    let whole = text.split(',').next().unwrap_or_default();
    let mut groups = whole.trim_start_matches('-').split('.');
    let is_grouped = groups.next().is_some_and(|first| (1..=3).contains(&first.len()) && !first.starts_with('0'))
        && groups.all(|group| group.len() == 3)
        && whole.bytes().all(|byte| byte.is_ascii_digit() || b"-.".contains(&byte));
    let swapped = text.char_indices().filter_map(|(at, c)| match c {
        '.' if is_grouped && at < whole.len() => None,
        '.' => Some(','),
        ',' => Some('.'),
        _ => Some(c),
    });
    swapped.collect()
}

impl Table for CsvTable {
    fn part_sizes(&self) -> &[usize] {
        &self.sizes
    }

    fn read(&self, part: usize, inputs: &[&Input], rows: Option<&[IdxSize]>) -> Result<Batch> {
        self.columns(part, inputs, rows, 0, |_| {})
    }

    fn lines(&self, hashed: &[&Input]) -> Option<Box<dyn Lines + '_>> {
        let runs = hashed.chunk_by(|a, b| a.position + 1 == b.position);
        let spans = runs.map(|run| run[0].position..run[0].position + run.len()).collect();
        Some(Box::new(CsvLines { table: self, spans }))
    }

    fn check_unchanged(&self) -> Result<()> {
        if !self.holds_keys {
            return Err(unreadable(&self.text.original.name, "no line near its start holds the primary keys"));
        }
        self.text.original.check_unchanged()
    }
}

struct CsvLines<'a> {
    table: &'a CsvTable,
    /// The runs of neighbouring fields, each of which is hashed at once.
    spans: Vec<Range<usize>>,
}

impl Lines for CsvLines<'_> {
    fn spelling(&self) -> String {
        format!("{} {:?}", self.table.spelling(), Vec::from_iter(self.spans.iter().map(Range::len)))
    }

    fn read(
        &self,
        part: usize,
        inputs: &[&Input],
        rows: Option<&[IdxSize]>,
        hashes: &mut [u64],
    ) -> Result<(Batch, usize)> {
        let bytes = self.table.parts[part].bytes() * hashes.len() / self.table.sizes[part].max(1);
        if let [input] = inputs
            && let Some(numbers) = self.read_with_integers(part, input, rows, hashes)?
        {
            return Ok((vec![numbers], bytes));
        }
        let mut hashes = hashes.iter_mut();
        let batch = self.table.columns(part, inputs, rows, self.fields_to_split(), |record| {
            if let Some(hash) = hashes.next() {
                *hash = self.hash(record, *hash);
            }
        })?;
        Ok((batch, bytes))
    }
}

impl CsvLines<'_> {
    fn fields_to_split(&self) -> usize {
        let edges = self.spans.iter().map(|span| if span.end == self.table.width { span.start } else { span.end });
        edges.max().unwrap_or(0)
    }

    #[inline]
    fn hash(&self, record: &Records<'_>, seed: u64) -> u64 {
        let written = |span: &Range<usize>| record.as_written(&(span.start..span.end.min(record.width())));
        self.spans.iter().fold(seed, |hash, span| xxh3_64_with_seed(written(span).as_bytes(), hash))
    }

    /// Hashes a part and reads its one other input, most often its key, straight to integers. Changes nothing and gives
    /// `None` unless all its values are plain ones.
    fn read_with_integers(
        &self,
        part: usize,
        input: &Input,
        rows: Option<&[IdxSize]>,
        hashes: &mut [u64],
    ) -> Result<Option<Series>> {
        let is_integer = matches!(input.stored, Type::Integer { bits: None, .. }) && input.steps.is_empty();
        let is_as_written = self.table.null_values.is_empty() && !self.table.has_decimal_comma;
        if !is_integer || !is_as_written || self.spans.is_empty() {
            return Ok(None);
        }
        let is_key_then_rest =
            input.position == 0 && matches!(&self.spans[..], [rest] if *rest == (1..self.table.width));
        let plain = if is_key_then_rest && rows.is_none() { self.read_plain_lines(part, hashes)? } else { None };
        let (numbers, new_hashes) = match plain {
            Some(read) => read,
            None => self.read_records(part, input, rows, hashes)?,
        };
        if numbers.len() != hashes.len() {
            return Ok(None);
        }
        hashes.copy_from_slice(&new_hashes);
        Ok(Some(Int64Chunked::from_vec(PlSmallStr::EMPTY, numbers).into_series()))
    }

    /// Gives those of the input's values that are plain integers, and each row's hash.
    fn read_records(
        &self,
        part: usize,
        input: &Input,
        rows: Option<&[IdxSize]>,
        seeds: &[u64],
    ) -> Result<(Vec<i64>, Vec<u64>)> {
        let mut numbers = Vec::with_capacity(seeds.len());
        let mut hashes = Vec::with_capacity(seeds.len());
        let mut seeds = seeds.iter();
        self.table.visit(part, rows, self.fields_to_split().max(input.position + 1), |record| {
            numbers.extend(parse_short_integer(&record.field(input.position).text()));
            hashes.extend(seeds.next().map(|seed| self.hash(record, *seed)));
        })?;
        Ok((numbers, hashes))
    }

    /// Gives each line's first field as an integer, and the hash of the rest, as `hash` would. `None` unless each line of
    /// the part is such a row.
    fn read_plain_lines(&self, part: usize, seeds: &[u64]) -> Result<Option<(Vec<i64>, Vec<u64>)>> {
        let CsvTable { text, syntax, parts, .. } = self.table;
        let mut buffer = Buffer::default();
        let lines = text.open()?.read(parts[part].offset, parts[part].bytes(), &mut buffer)?.as_bytes();
        if syntax.separator == b'-' || syntax.has_quotes(lines) {
            return Ok(None);
        }
        let mut numbers = Vec::with_capacity(seeds.len());
        let mut hashes = Vec::with_capacity(seeds.len());
        let mut start = 0;
        for (end, seed) in memchr::memchr_iter(b'\n', lines).zip(seeds) {
            let line = &lines[start..end];
            let line = line.strip_suffix(b"\r").unwrap_or(line);
            let Some((number, length)) = leading_integer(line) else { return Ok(None) };
            let Some(rest) = line[length..].strip_prefix(&[syntax.separator]) else { return Ok(None) };
            numbers.push(number);
            hashes.push(xxh3_64_with_seed(rest, *seed));
            start = end + 1;
        }
        // Each line starts with a row. With as many lines as rows, none holds a second one after a carriage return.
        Ok((numbers.len() == seeds.len() && start == lines.len()).then_some((numbers, hashes)))
    }
}
