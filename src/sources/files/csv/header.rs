//! Finds the header and the separator.

use super::records::{Records, Stop, Syntax};
use crate::config::FileOptions;
use crate::sources::files::Opening;
use crate::sources::files::text::line_starts;
use crate::sources::files::titles::{FilledCells, Line, ROWS_BELOW_HEADER, Top, could_be_names};

const SEPARATORS: [u8; 4] = *b",;\t|";

/// A line read as a header.
pub struct Header {
    pub syntax: Syntax,
    pub names: Vec<String>,
    start: usize,
    /// Where the rows start.
    pub end: usize,
    /// Every key is among its names.
    pub holds_keys: bool,
}

/// Finds the header: the first line that holds every key as a whole field, or else the first that is not blank, whose
/// names then explain the missing key. `text` is the start of the file, or all of it if `is_whole`.
pub fn find(text: &str, is_whole: bool, options: &FileOptions, opening: Opening<'_>) -> Option<Header> {
    let quote = options.quote();
    let has_header = options.has_header != Some(false);
    let holds_keys = |header: &Header| !has_header || opening.finds_keys(&header.names);
    let mut separators = options.separator.as_ref().map_or(SEPARATORS.to_vec(), |separator| vec![separator.0]);
    let mut fallback = None;
    let mut first_spaces = None;
    for start in line_starts(text).skip(options.skip_rows.unwrap_or(0) as usize) {
        if let Some(separator) = declared_separator(&text[start..]) {
            if options.separator.is_none() && separator.is_ascii() {
                separators = vec![separator];
            }
            continue;
        }
        let mut line = Records::new(&text[start..], Syntax { separator: separators[0], quote }, is_whole);
        if !has_header && line.next().is_ok() && line.is_only_spaces() {
            first_spaces.get_or_insert(start);
        }
        let read = |&separator: &u8| read_line(text, start, Syntax { separator, quote }, is_whole).ok();
        let Some(mut readings) = separators.iter().filter_map(read).collect::<Option<Vec<Header>>>() else { continue };
        // Of two readings that both hold the keys, the one with more fields is right.
        readings.sort_by_key(|header| std::cmp::Reverse(header.names.len()));
        if opening.keys.is_empty() && has_header && opening.looks_past_titles() {
            let Some(widest) = readings.first() else { continue };
            match &fallback {
                None if widest.names[1..].iter().all(|name| name.trim().is_empty()) => {
                    fallback = readings.into_iter().next();
                    continue;
                }
                Some(first) if !is_below_title(widest, first, text, is_whole) => break,
                _ => {}
            }
        }
        if let Some(at) = readings.iter().position(holds_keys) {
            let mut header = Header { holds_keys: true, ..readings.swap_remove(at) };
            if !has_header {
                header.names = (1..=header.names.len()).map(|number| format!("column_{number}")).collect();
                // In a single column, the lines of spaces above are rows too.
                header.end = first_spaces.filter(|_| header.names.len() == 1).unwrap_or(start);
            }
            return Some(header);
        }
        fallback = fallback.or(readings.into_iter().next());
        if !opening.looks_past_titles() {
            break;
        }
    }
    fallback.map(|header| Header { holds_keys: opening.keys.is_empty(), ..header })
}

/// Whether the second line is the header, where there is no key and the first line has a lone cell. That cell may as
/// well be the header of a single column, whose values happen to hold a separator.
fn is_below_title(second: &Header, first: &Header, text: &str, is_whole: bool) -> bool {
    let is_like_title = first.names.len() > 1 || first.names[0].trim().contains(' ') || second.syntax.separator == b',';
    let third = read_line(text, second.end, second.syntax, is_whole).ok().flatten();
    is_like_title && could_be_names(&second.names) && third.is_none_or(|row| row.names.len() == second.names.len())
}

/// The separator that Excel's `sep=;` line declares, if this is such a line.
fn declared_separator(line: &str) -> Option<u8> {
    match line.as_bytes() {
        [b's', b'e', b'p', b'=', separator, b'\r' | b'\n', ..] => Some(*separator),
        _ => None,
    }
}

impl Header {
    /// The start of the table: the lines above the header that were not skipped and, if there are any, the first rows
    /// below it.
    pub fn top(&self, text: &str, is_whole: bool, options: &FileOptions) -> Top {
        let names = Vec::from_iter(self.names.iter().cloned().enumerate().filter(|(_, name)| !name.is_empty()));
        let named_width = names.last().map_or(0, |(column, _)| column + 1);
        let before = &text[..self.start];
        let mut above = Vec::new();
        let mut read_up_to = 0;
        let starts = Vec::from_iter(line_starts(before));
        for (&start, number) in starts.iter().zip(1..).skip(options.skip_rows.unwrap_or(0) as usize) {
            if start < read_up_to || declared_separator(&before[start..]).is_some() {
                continue;
            }
            // A title need not keep to the rules for quotes.
            let read = |syntax| {
                let mut records = Records::new(&before[start..], syntax, true);
                records.next().ok().map(|()| records)
            };
            let Some(line) = read(self.syntax).or_else(|| read(Syntax { quote: None, ..self.syntax })) else {
                continue;
            };
            read_up_to = start + line.at;
            let cells = texts(&line);
            if let Some((last, _)) = cells.last() {
                let is_aligned = line.width() >= named_width && *last < self.names.len();
                above.push(Line { number, cells, is_aligned });
            }
        }
        let mut records = Records::new(&text[self.end..], self.syntax, is_whole);
        let mut below = Vec::new();
        while !above.is_empty() && below.len() < ROWS_BELOW_HEADER && records.next().is_ok() {
            below.extend(Some(texts(&records)).filter(|cells| !cells.is_empty()));
        }
        Top { above, header_number: starts.len(), names, below }
    }
}

fn texts(record: &Records<'_>) -> FilledCells {
    let fields = (0..record.width()).map(|at| (at, record.field(at).text()));
    fields.filter(|(_, text)| !text.trim().is_empty()).map(|(at, text)| (at, text.into_owned())).collect()
}

/// Whether what was taken for a header runs over several lines, or is JSON or a binary format.
pub fn could_be_data(header: &str) -> bool {
    let header = header.lines().skip_while(|line| line.starts_with("sep=")).collect::<Vec<_>>().join("\n");
    let is_odd = |c: char| c.is_control() && c != '\t';
    header.trim_start().starts_with(['{', '[']) || header.trim().contains(is_odd)
}

/// Reads the line at `start` as a header, or gives `None` if it is blank.
fn read_line(text: &str, start: usize, syntax: Syntax, is_whole: bool) -> Result<Option<Header>, Stop> {
    let mut records = Records::new(&text[start..], syntax, is_whole);
    records.next()?;
    let names = (0..records.width()).map(|at| records.field(at).text().into_owned()).collect();
    let is_blank = records.is_blank() || records.is_only_spaces();
    Ok((!is_blank).then_some(Header { syntax, names, start, end: start + records.at, holds_keys: false }))
}
