//! Splits text into records and fields.
//!
//! The CSV libraries pad a short row, read past an unclosed quote, or do not tell `""` from an
//! empty field. Each of those could turn a damaged file into a match.

use std::borrow::Cow;
use std::ops::Range;

use super::escapes::NULL_MARK;
use super::marks::Marks;

#[derive(Debug, Clone, Copy)]
pub struct Syntax {
    pub separator: u8,
    pub quote: Option<u8>,
}

impl Syntax {
    pub fn has_quotes(self, text: &[u8]) -> bool {
        self.quote.is_some_and(|quote| memchr::memchr(quote, text).is_some())
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Field<'a> {
    /// The field without the quotes around it. Quotes inside are still doubled.
    raw: &'a str,
    quote: Option<u8>,
}

impl<'a> Field<'a> {
    pub fn unquoted(raw: &'a str) -> Self {
        Self { raw, quote: None }
    }

    /// Whether the field is empty and not quoted, which is NULL.
    #[inline]
    pub fn is_absent(&self) -> bool {
        self.raw.is_empty() && self.quote.is_none()
    }

    /// Whether the field is what stands for NULL in a file that had escapes.
    #[inline]
    pub fn is_null_mark(&self) -> bool {
        self.raw == NULL_MARK && self.quote.is_none()
    }

    #[inline]
    pub fn text(&self) -> Cow<'a, str> {
        match self.quote.map(char::from) {
            Some(quote) if self.raw.contains(quote) => {
                self.raw.replace(&format!("{quote}{quote}"), &quote.to_string()).into()
            }
            _ => self.raw.into(),
        }
    }
}

/// Why no further record was read.
#[derive(Debug, PartialEq)]
pub enum Stop {
    /// The text holds no further whole record.
    End,
    UnclosedQuote,
    TextAfterQuote,
}

/// A cursor over the records of a text.
pub struct Records<'a> {
    text: &'a str,
    /// Where the next record starts.
    pub at: usize,
    syntax: Syntax,
    /// Nothing follows the text, so its last record needs no line ending.
    is_final: bool,
    /// Where each field of the last record starts, and where one more would.
    starts: Vec<usize>,
    marks: Marks<'a>,
}

impl<'a> Records<'a> {
    pub fn new(text: &'a str, syntax: Syntax, is_final: bool) -> Self {
        Self { text, at: 0, syntax, is_final, starts: Vec::new(), marks: Marks::new(text.as_bytes(), syntax.separator) }
    }

    /// Reads the next record. On a stop, `at` stays at that record's start.
    #[inline]
    pub fn next(&mut self) -> Result<(), Stop> {
        let bytes = self.text.as_bytes();
        let separator = self.syntax.separator;
        let mut at = self.at;
        if at >= bytes.len() {
            return Err(Stop::End);
        }
        self.starts.clear();
        loop {
            self.starts.push(at);
            at = match self.syntax.quote.filter(|quote| bytes.get(at) == Some(quote)) {
                Some(quote) => self.after_closing_quote(at + 1, quote)?,
                None => self.marks.next_from(at),
            };
            if bytes.get(at) != Some(&separator) {
                break;
            }
            at += 1;
        }
        self.end_record(at)
    }

    /// Reads the next record of a text that holds no quote. What follows the first `fields` fields is taken as one
    /// more.
    #[inline]
    pub fn next_unquoted(&mut self, fields: usize) -> Result<(), Stop> {
        let rest = self.text.as_bytes().get(self.at..).filter(|rest| !rest.is_empty()).ok_or(Stop::End)?;
        let line = &rest[..memchr::memchr2(b'\n', b'\r', rest).unwrap_or(rest.len())];
        let separators = line.iter().zip(self.at + 1..).filter(|(byte, _)| **byte == self.syntax.separator);
        self.starts.clear();
        self.starts.push(self.at);
        separators.take(fields).for_each(|(_, start)| self.starts.push(start));
        self.end_record(self.at + line.len())
    }

    #[inline]
    fn end_record(&mut self, at: usize) -> Result<(), Stop> {
        self.starts.push(at + 1);
        self.at = match &self.text.as_bytes()[at..] {
            [] | [b'\r'] if !self.is_final => return Err(Stop::End),
            [] => at,
            [b'\r', b'\n', ..] => at + 2,
            [b'\r' | b'\n', ..] => at + 1,
            _ => return Err(Stop::TextAfterQuote),
        };
        Ok(())
    }

    fn after_closing_quote(&self, mut at: usize, quote: u8) -> Result<usize, Stop> {
        let bytes = self.text.as_bytes();
        loop {
            let unclosed = if self.is_final { Stop::UnclosedQuote } else { Stop::End };
            at += memchr::memchr(quote, &bytes[at..]).ok_or(unclosed)? + 1;
            if bytes.get(at) != Some(&quote) {
                return Ok(at);
            }
            at += 1;
        }
    }

    /// The number of fields in the record.
    #[inline]
    pub fn width(&self) -> usize {
        self.starts.len() - 1
    }

    /// Some neighbouring fields of the record, with their quotes and the separators between them.
    #[inline]
    pub fn as_written(&self, fields: &Range<usize>) -> &'a str {
        &self.text[self.starts[fields.start]..self.starts[fields.end] - 1]
    }

    /// The text from the start of a field's content on, and the length of that content.
    #[inline]
    pub fn ahead(&self, at: usize) -> (&'a [u8], usize) {
        let ahead = &self.text.as_bytes()[self.starts[at]..];
        let length = self.starts[at + 1] - self.starts[at] - 1;
        match ahead {
            [first, inside @ ..] if Some(*first) == self.syntax.quote => (inside, length - 2),
            _ => (ahead, length),
        }
    }

    #[inline]
    pub fn field(&self, at: usize) -> Field<'a> {
        let written = self.as_written(&(at..at + 1));
        let quote = self.syntax.quote.filter(|quote| written.as_bytes().first() == Some(quote));
        Field { raw: if quote.is_some() { &written[1..written.len() - 1] } else { written }, quote }
    }

    /// Whether the record has nothing in it, as the rows that spreadsheets leave behind.
    #[inline]
    pub fn is_blank(&self) -> bool {
        self.text.as_bytes()[self.starts[0]..self.starts[self.width()] - 1]
            .iter()
            .all(|byte| *byte == self.syntax.separator)
    }

    /// Whether the record is one field of nothing but white space.
    #[inline]
    pub fn is_only_spaces(&self) -> bool {
        self.width() == 1 && !self.is_blank() && self.as_written(&(0..1)).trim().is_empty()
    }

    /// Whether a table of so many columns passes over the record. Spaces are a value where they can be a whole row.
    #[inline]
    pub fn is_no_row(&self, columns: usize) -> bool {
        self.is_blank() || columns > 1 && self.is_only_spaces()
    }
}

/// The integer that the text starts with, and its length.
#[inline]
pub fn leading_integer(text: &[u8]) -> Option<(i64, usize)> {
    atoi_simd::parse_prefix::<i64, false, false>(text).ok()
}
