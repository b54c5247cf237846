//! Reads one file that has escapes, and writes its rows as ordinary CSV.

use std::io::{self, BufRead, BufReader, Read};

use super::{Dialect, NULL_MARK, Style};
use crate::base::control::Cancel;
use crate::config::LineEnding;
use crate::sources::files::csv::scan::CsvScan;
use crate::sources::files::pieces::Syntax;

const ROWS_BETWEEN_CHECKS: u64 = 4096;

pub enum Fault {
    Io(io::Error),
    /// What is wrong with the row, as the end of a sentence.
    Syntax(&'static str),
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}

/// What a side's files show of their writer, when they are read in one style.
#[derive(Default)]
pub struct Signs {
    pub has_escape: bool,
    /// Some field is `\N`, with no quotes.
    pub has_null_mark: bool,
    /// Some separator or line break is escaped.
    pub has_escaped_break: bool,
    pub has_quoted_field: bool,
    /// Some field has nothing in it, not even quotes.
    pub has_empty_field: bool,
    /// Below the header, some field has no quotes and is no number.
    pub has_bare_text: bool,
    /// Some quote is escaped where quotes mean nothing, or is not escaped where they do.
    pub has_stray_quote: bool,
    /// The rows of some file differ in their number of fields.
    pub is_ragged: bool,
    /// Some file's last byte is the escape character, as where an export was cut off.
    pub may_end_in_escape: bool,
    /// Nothing tells whether a carriage return ends some file's rows, or their last values.
    pub has_doubtful_return: bool,
}

/// What comes after a field.
#[derive(PartialEq)]
enum Break {
    Separator,
    RowEnd,
}

pub struct Rewriter<'a, R> {
    input: BufReader<R>,
    dialect: Dialect<'a>,
    quote: u8,
    signs: &'a mut Signs,
    /// What ends a row in the style with no quotes. Unless it is stated, the first row shows it.
    line_ending: Option<LineEnding>,
    /// The text of the field that is being read.
    field: Vec<u8>,
    /// The row so far, as it is rewritten.
    row: Vec<u8>,
    /// The number of fields in the last row that was not blank.
    width: Option<usize>,
}

impl<'a, R: Read> Rewriter<'a, R> {
    pub fn new(input: R, dialect: Dialect<'a>, signs: &'a mut Signs) -> Self {
        Self {
            input: BufReader::with_capacity(1 << 16, input),
            dialect,
            quote: dialect.options.quote().unwrap_or(b'"'),
            signs,
            line_ending: dialect.options.line_ending,
            field: Vec::new(),
            row: Vec::new(),
            width: None,
        }
    }

    /// Hands each rewritten row to `keep`. A fault comes with the number of its row.
    pub fn run(mut self, mut keep: impl FnMut(&[u8]) -> io::Result<()>, cancel: &Cancel) -> Result<(), (u64, Fault)> {
        let skipped = u64::from(self.dialect.options.skip_rows.unwrap_or(0));
        let mut number = 0;
        let mut copy_rows = || -> Result<(), Fault> {
            while self.peek()?.is_some() {
                number += 1;
                if number % ROWS_BETWEEN_CHECKS == 0 {
                    cancel.check().map_err(io::Error::other)?;
                }
                self.row.clear();
                if number <= skipped {
                    self.input.skip_until(b'\n')?;
                } else {
                    self.read_row()?;
                }
                self.row.push(b'\n');
                keep(&self.row)?;
            }
            Ok(())
        };
        copy_rows().map_err(|fault| (number, fault))
    }

    fn read_row(&mut self) -> Result<(), Fault> {
        let mut fields = 1;
        while self.read_field()? == Break::Separator {
            self.row.push(self.dialect.separator);
            fields += 1;
        }
        // An empty line is the empty text in a single column, and a blank line among several.
        let is_empty_line = fields == 1 && self.field.is_empty() && self.row != NULL_MARK.as_bytes();
        if is_empty_line && self.width.is_some_and(|width| width > 1) {
            self.row.clear();
        } else if !is_empty_line {
            self.signs.is_ragged |= self.width.replace(fields).is_some_and(|width| width != fields);
        }
        Ok(())
    }

    fn read_field(&mut self) -> Result<Break, Fault> {
        self.field.clear();
        if self.dialect.style == Style::Unquoted || !self.skip(self.quote)? {
            return self.read_bare_field();
        }
        self.signs.has_quoted_field = true;
        loop {
            let byte = self.next()?.ok_or(Fault::Syntax("opens a quote that is never closed"))?;
            if byte == self.quote && !self.skip(self.quote)? {
                break;
            }
            let byte = if byte == self.dialect.escape { self.read_escape()? } else { byte };
            self.push(byte)?;
        }
        self.write_text();
        let after = self.next()?;
        self.break_at(after)?.ok_or(Fault::Syntax("has text after a closing quote"))
    }

    fn read_bare_field(&mut self) -> Result<Break, Fault> {
        let Dialect { style, escape, .. } = self.dialect;
        let has_escapes = style != Style::InQuotes;
        let mut is_last_in_file;
        let end = loop {
            let next = self.next()?;
            is_last_in_file = next.is_none();
            if let Some(end) = self.break_at(next)? {
                break end;
            }
            let Some(mut byte) = next else { break Break::RowEnd };
            self.signs.has_stray_quote |= byte == self.quote && style != Style::Unquoted;
            if byte == escape && has_escapes {
                if self.field.is_empty() && self.skip(b'N')? {
                    return self.end_null();
                }
                byte = self.read_escape()?;
            }
            self.push(byte)?;
        };
        let is_number = self.field.iter().all(|byte| byte.is_ascii_digit() || b"+-.eE".contains(byte));
        let is_header = self.width.is_none() && self.dialect.options.has_header != Some(false);
        let is_empty_line = self.row.is_empty() && end == Break::RowEnd;
        self.signs.has_bare_text |= !is_number && !is_header;
        self.signs.has_empty_field |= self.field.is_empty() && !is_empty_line;
        self.signs.may_end_in_escape |= is_last_in_file && self.field.last() == Some(&escape) && !has_escapes;
        self.signs.has_null_mark |= !has_escapes && self.field == [escape, b'N'];
        // Where \N is not NULL, an empty field is, as in ordinary CSV.
        if has_escapes || !self.field.is_empty() {
            self.write_text();
        }
        Ok(end)
    }

    /// Ends a field that started with `\N`.
    fn end_null(&mut self) -> Result<Break, Fault> {
        self.signs.has_null_mark = true;
        self.row.extend(NULL_MARK.as_bytes());
        let after = self.next()?;
        self.break_at(after)?.ok_or(Fault::Syntax("has text after the escape for NULL"))
    }

    /// The byte that an escape stands for. Its escape character was just read.
    fn read_escape(&mut self) -> Result<u8, Fault> {
        let Dialect { style, escape, separator, .. } = self.dialect;
        let unknown = Fault::Syntax("has an escape that its writer would not write");
        let byte = self.next()?.ok_or(Fault::Syntax("ends within an escape"))?;
        self.signs.has_escape = true;
        if byte == escape || byte == self.quote {
            self.signs.has_stray_quote |= byte != escape && style == Style::Unquoted;
            return Ok(byte);
        }
        if style == Style::InQuotes {
            return Err(unknown);
        }
        if [separator, b'\n', b'\r'].contains(&byte) {
            self.signs.has_escaped_break = true;
            return Ok(byte);
        }
        Ok(match byte {
            b'0' => 0,
            b'b' => 0x08,
            b't' => b'\t',
            b'n' => b'\n',
            b'v' => 0x0b,
            b'f' => 0x0c,
            b'r' => b'\r',
            b'\'' => byte,
            _ => return Err(unknown),
        })
    }

    /// The break that starts with the byte that was just read, if one does. The rest of it is then read too.
    #[inline]
    fn break_at(&mut self, byte: Option<u8>) -> io::Result<Option<Break>> {
        let ends_row = match byte {
            None => true,
            Some(byte) if byte == self.dialect.separator => return Ok(Some(Break::Separator)),
            Some(byte @ (b'\n' | b'\r')) => self.ends_row(byte)?,
            Some(_) => false,
        };
        Ok(if ends_row { Some(Break::RowEnd) } else { None })
    }

    /// Whether this line feed or carriage return ends the row. MySQL escapes only the first character of its line
    /// ending, so with no quotes the other one is a value's.
    fn ends_row(&mut self, byte: u8) -> io::Result<bool> {
        if self.dialect.style != Style::Unquoted {
            if byte == b'\r' {
                self.skip(b'\n')?;
            }
            return Ok(true);
        }
        if byte == b'\n' {
            return Ok(*self.line_ending.get_or_insert(LineEnding::Lf) == LineEnding::Lf);
        }
        if self.line_ending == Some(LineEnding::Lf) || !self.skip(b'\n')? {
            return Ok(false);
        }
        let is_first = self.line_ending.replace(LineEnding::Crlf).is_none();
        self.signs.has_doubtful_return |= is_first && self.dialect.options.has_header == Some(false);
        Ok(true)
    }

    #[inline]
    fn push(&mut self, byte: u8) -> Result<(), Fault> {
        if self.row.len() + self.field.len() >= CsvScan::MAX_ROW_BYTES {
            return Err(Fault::Syntax("is longer than the limit for a row. A quote may be unclosed"));
        }
        self.field.push(byte);
        Ok(())
    }

    /// Adds the field to the row, in quotes if it would otherwise be read as something else.
    fn write_text(&mut self) {
        let is_special = |byte: &u8| *byte == self.dialect.separator || matches!(byte, b'"' | b'\\' | b'\n' | b'\r');
        if !self.field.is_empty() && !self.field.iter().any(is_special) {
            self.row.extend(&self.field);
            return;
        }
        self.row.push(b'"');
        for &byte in &self.field {
            if byte == b'"' {
                self.row.push(byte);
            }
            self.row.push(byte);
        }
        self.row.push(b'"');
    }

    #[inline]
    fn peek(&mut self) -> io::Result<Option<u8>> {
        Ok(self.input.fill_buf()?.first().copied())
    }

    #[inline]
    fn next(&mut self) -> io::Result<Option<u8>> {
        let byte = self.peek()?;
        self.input.consume(usize::from(byte.is_some()));
        Ok(byte)
    }

    /// Reads the next byte if it is this one.
    #[inline]
    fn skip(&mut self, byte: u8) -> io::Result<bool> {
        let is_next = self.peek()? == Some(byte);
        self.input.consume(usize::from(is_next));
        Ok(is_next)
    }
}
