//! A text file as UTF-8 that can be read at any offset.

use std::cell::Cell;
use std::io::{BufReader, Read};

use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;
use positioned_io::ReadAt;

use super::copies::Stretch;
use super::{Watched, unreadable};
use crate::base::control::Control;
use crate::base::error::{Error, Result};
use crate::config::FileOptions;

/// A text file, in UTF-8 whatever its own encoding.
pub struct Text {
    pub original: Watched,
    /// A private copy that is read in place of the original.
    copy: Option<Stretch>,
    /// The original has another encoding.
    is_transcoded: bool,
    /// The original has escapes, and the copy is ordinary CSV.
    pub is_rewritten: bool,
    /// Where the text starts, after any byte order mark.
    pub start: u64,
    pub end: u64,
}

/// The text, while its file is open.
pub struct OpenText<'a> {
    text: &'a Text,
    bytes: Stretch,
}

impl Text {
    pub fn new(original: Watched, options: &FileOptions, control: &Control) -> Result<Self> {
        control.cancel.check()?;
        let declared = options.encoding.as_ref().map(|encoding| encoding.0);
        let bytes = original.bytes()?;
        let first = bytes.first_bytes().map_err(|error| unreadable(&original.name, error))?;
        let (encoding, mark) = Encoding::for_bom(&first).unwrap_or((declared.unwrap_or(UTF_8), 0));
        if encoding == UTF_8 {
            return Ok(Self {
                original,
                copy: None,
                is_transcoded: false,
                is_rewritten: false,
                start: mark as u64,
                end: bytes.len(),
            });
        }
        let decoded = DecodeReaderBytesBuilder::new().encoding(Some(encoding)).build(bytes.reader(mark as u64));
        let copy = original.copies.copy(decoded, &control.cancel);
        control.cancel.check()?;
        let copy = copy.map_err(|error| unreadable(&original.name, error))?;
        Ok(Self { original, start: 0, end: copy.len(), copy: Some(copy), is_transcoded: true, is_rewritten: false })
    }

    /// Makes all later reads use `copy`, which holds the rows as ordinary CSV with no escapes.
    pub fn rewritten_as(self, copy: Stretch) -> Self {
        Self { start: 0, end: copy.len(), copy: Some(copy), is_rewritten: true, ..self }
    }

    /// A reader of the whole text, which is not checked to be valid.
    pub fn reader(&self) -> Result<impl Read + use<>> {
        Ok(self.open()?.bytes.reader(self.start))
    }

    pub fn open(&self) -> Result<OpenText<'_>> {
        Ok(OpenText { text: self, bytes: self.copy.clone().map_or_else(|| self.original.bytes(), Ok)? })
    }
}

/// Room to read into. Each thread uses its last one again, as clearing a new one takes a third as long as the reading.
pub struct Buffer(Vec<u8>);

thread_local!(static SPARE: Cell<Vec<u8>> = const { Cell::new(Vec::new()) });
const MOST_SPARE_BYTES: usize = 2 << 20;

impl Default for Buffer {
    fn default() -> Self {
        Self(SPARE.take())
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        if self.0.len() <= MOST_SPARE_BYTES {
            SPARE.set(std::mem::take(&mut self.0));
        }
    }
}

impl OpenText<'_> {
    /// Reads up to `length` bytes of text from `offset`, ending on a whole character.
    pub fn read<'b>(&self, offset: u64, length: usize, buffer: &'b mut Buffer) -> Result<&'b str> {
        let cause = "is not valid in the file's encoding, which is UTF-8 unless set. Name the encoding, as in \
                     `options: {encoding: windows-1252}`";
        let bytes = self.read_bytes(offset, length, buffer)?;
        self.as_text(offset, bytes).map_err(|invalid_at| self.fault(offset + invalid_at as u64, cause))
    }

    /// Reads as `read` does, for a caller that has no use for the error.
    pub fn read_quietly<'b>(&self, offset: u64, length: usize, buffer: &'b mut Buffer) -> Option<&'b str> {
        self.as_text(offset, self.read_bytes(offset, length, buffer).ok()?).ok()
    }

    /// The bytes at `offset` as text. The error is the place of the first that is not valid.
    fn as_text<'b>(&self, offset: u64, bytes: &'b [u8]) -> Result<&'b str, usize> {
        let is_cut = !self.ends_at(offset + bytes.len() as u64);
        let text = match simdutf8::compat::from_utf8(bytes) {
            Ok(text) => text,
            Err(error) if error.error_len().is_none() && is_cut => {
                simdutf8::compat::from_utf8(&bytes[..error.valid_up_to()]).map_err(|error| error.valid_up_to())?
            }
            Err(error) => return Err(error.valid_up_to()),
        };
        // The decoder writes this character for bytes that it cannot decode.
        let undecoded = if self.text.is_transcoded { text.find('\u{fffd}') } else { None };
        undecoded.map_or(Ok(text), Err)
    }

    pub fn ends_at(&self, offset: u64) -> bool {
        offset == self.text.end
    }

    /// The first offset from this one on that is not within a character.
    pub fn next_character(&self, offset: u64) -> Result<u64> {
        let mut buffer = Buffer::default();
        let within = self.read_bytes(offset, 3, &mut buffer)?.iter().take_while(|byte| (0x80..0xc0).contains(*byte));
        Ok(offset + within.count() as u64)
    }

    fn read_bytes<'b>(&self, offset: u64, length: usize, buffer: &'b mut Buffer) -> Result<&'b [u8]> {
        let length = length.min((self.text.end - offset) as usize);
        buffer.0.resize(length.max(buffer.0.len()), 0);
        let bytes = &mut buffer.0[..length];
        self.bytes.read_exact_at(offset, bytes).map_err(|error| unreadable(&self.text.original.name, error))?;
        Ok(bytes)
    }

    /// An error that names the line at `offset`.
    pub fn fault(&self, offset: u64, cause: &str) -> Error {
        if self.text.is_rewritten {
            return unreadable(&self.text.original.name, format!("row {} {cause}", self.row_at(offset)));
        }
        let mut line = 1;
        let mut at = 0;
        let mut buffer = Buffer::default();
        let mut ends_in_return = false;
        while at < offset
            && let Ok(bytes) = self.read_bytes(at, (offset - at).min(1 << 20) as usize, &mut buffer)
        {
            line += line_starts(&String::from_utf8_lossy(bytes)).count() - 1;
            line -= usize::from(ends_in_return && bytes.starts_with(b"\n"));
            ends_in_return = bytes.ends_with(b"\r");
            at += bytes.len() as u64;
        }
        unreadable(&self.text.original.name, format!("line {line} {cause}"))
    }

    /// The number of the row at `offset` in a rewritten file, whose lines are not the original's.
    fn row_at(&self, offset: u64) -> u64 {
        let mut row = 1;
        let mut is_in_quotes = false;
        for byte in BufReader::new(self.bytes.reader(0).take(offset)).bytes().map_while(Result::ok) {
            is_in_quotes ^= byte == b'"';
            row += u64::from(byte == b'\n' && !is_in_quotes);
        }
        row
    }
}

/// Where each line of the text starts, whichever line endings it has.
pub fn line_starts(text: &str) -> impl Iterator<Item = usize> {
    let bytes = text.as_bytes();
    let ends = memchr::memchr2_iter(b'\n', b'\r', bytes).filter(|&at| !bytes[at..].starts_with(b"\r\n"));
    std::iter::once(0).chain(ends.map(|at| at + 1))
}
