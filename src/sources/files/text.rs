//! A text file as UTF-8 that can be read at any offset.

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
    /// A private copy in UTF-8, where the original has another encoding.
    transcoded: Option<Stretch>,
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
            return Ok(Self { original, transcoded: None, start: mark as u64, end: bytes.len() });
        }
        let decoded = DecodeReaderBytesBuilder::new().encoding(Some(encoding)).build(bytes.reader(mark as u64));
        let copy = original.copies.copy(decoded, &control.cancel);
        control.cancel.check()?;
        let copy = copy.map_err(|error| unreadable(&original.name, error))?;
        Ok(Self { original, start: 0, end: copy.len(), transcoded: Some(copy) })
    }

    pub fn open(&self) -> Result<OpenText<'_>> {
        Ok(OpenText { text: self, bytes: self.transcoded.clone().map_or_else(|| self.original.bytes(), Ok)? })
    }
}

impl OpenText<'_> {
    /// Reads up to `length` bytes of text from `offset`, ending on a whole character.
    pub fn read<'b>(&self, offset: u64, length: usize, buffer: &'b mut Vec<u8>) -> Result<&'b str> {
        self.read_bytes(offset, length, buffer)?;
        let is_cut = offset + (buffer.len() as u64) < self.text.end;
        let invalid_at = match simdutf8::compat::from_utf8(buffer) {
            // The decoder writes this character for bytes that it cannot decode.
            Ok(text) => match self.text.transcoded.is_some().then(|| text.find('\u{fffd}')).flatten() {
                None => return Ok(text),
                Some(at) => at,
            },
            Err(error) if error.error_len().is_none() && is_cut => {
                return str::from_utf8(&buffer[..error.valid_up_to()]).map_err(|_| self.text.original.changed());
            }
            Err(error) => error.valid_up_to(),
        };
        let cause = "is not valid in the file's encoding, which is UTF-8 unless set. Name the encoding, as in \
                     `options: {encoding: windows-1252}`";
        Err(self.fault(offset + invalid_at as u64, cause))
    }

    fn read_bytes(&self, offset: u64, length: usize, buffer: &mut Vec<u8>) -> Result<()> {
        buffer.resize(length.min((self.text.end - offset) as usize), 0);
        self.bytes.read_exact_at(offset, buffer).map_err(|error| unreadable(&self.text.original.name, error))
    }

    /// An error that names the line at `offset`.
    pub fn fault(&self, offset: u64, cause: &str) -> Error {
        let mut line = 1;
        let mut at = 0;
        let mut buffer = Vec::new();
        let mut ends_in_return = false;
        while at < offset && self.read_bytes(at, (offset - at).min(1 << 20) as usize, &mut buffer).is_ok() {
            line += line_starts(&String::from_utf8_lossy(&buffer)).count() - 1;
            line -= usize::from(ends_in_return && buffer.starts_with(b"\n"));
            ends_in_return = buffer.ends_with(b"\r");
            at += buffer.len() as u64;
        }
        unreadable(&self.text.original.name, format!("line {line} {cause}"))
    }
}

/// Where each line of the text starts, whichever line endings it has.
pub fn line_starts(text: &str) -> impl Iterator<Item = usize> {
    let bytes = text.as_bytes();
    let ends = memchr::memchr2_iter(b'\n', b'\r', bytes).filter(|&at| !bytes[at..].starts_with(b"\r\n"));
    std::iter::once(0).chain(ends.map(|at| at + 1))
}
