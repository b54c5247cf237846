//! A text file as UTF-8 that can be read at any offset.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};

use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;
use positioned_io::ReadAt;

use super::{Watched, unreadable};
use crate::config::FileOptions;
use crate::control::Control;
use crate::error::{Error, Result};

pub struct Text {
    pub original: Watched,
    /// The original, or a private copy of it in UTF-8.
    utf8: File,
    is_transcoded: bool,
    /// Where the text starts, after any byte order mark.
    pub start: u64,
    pub end: u64,
}

impl Text {
    pub fn open(original: Watched, options: &FileOptions) -> Result<Self> {
        let (declared, mut file) = (options.encoding.as_ref().map(|encoding| encoding.0), original.handle()?);
        let prepare = || -> io::Result<_> {
            let mut first = Vec::new();
            (&file).take(3).read_to_end(&mut first)?;
            let (encoding, mark) = Encoding::for_bom(&first).unwrap_or((declared.unwrap_or(UTF_8), 0));
            if encoding == UTF_8 {
                return Ok((file.metadata()?.len(), file, mark as u64, false));
            }
            file.seek(SeekFrom::Start(mark as u64))?;
            let mut copy = tempfile::tempfile()?;
            let length =
                io::copy(&mut DecodeReaderBytesBuilder::new().encoding(Some(encoding)).build(file), &mut copy)?;
            Ok((length, copy, 0, true))
        };
        let (end, utf8, start, is_transcoded) = prepare().map_err(|error| unreadable(&original.name, error))?;
        Ok(Self { original, utf8, is_transcoded, start, end })
    }

    /// Up to `length` bytes of text from `offset`, ending on a whole character.
    pub fn read<'b>(&self, offset: u64, length: usize, buffer: &'b mut Vec<u8>) -> Result<&'b str> {
        self.read_bytes(offset, length, buffer)?;
        let is_cut = offset + (buffer.len() as u64) < self.end;
        let invalid_at = match simdutf8::compat::from_utf8(buffer) {
            // The decoder writes this character for bytes that it cannot decode.
            Ok(text) => match self.is_transcoded.then(|| text.find('\u{fffd}')).flatten() {
                None => return Ok(text),
                Some(at) => at,
            },
            Err(error) if error.error_len().is_none() && is_cut => {
                return str::from_utf8(&buffer[..error.valid_up_to()]).map_err(|_| self.original.changed());
            }
            Err(error) => error.valid_up_to(),
        };
        let cause = "is not valid in the file's encoding, which is UTF-8 unless set. Name the encoding, as in \
                     `options: {encoding: windows-1252}`";
        Err(self.fault(offset + invalid_at as u64, cause))
    }

    /// The whole text, once all of it is known to be valid.
    pub fn checked(&self, control: &Control) -> Result<File> {
        let (mut offset, mut buffer) = (self.start, Vec::new());
        while offset < self.end {
            offset += self.read(offset, 1 << 20, &mut buffer)?.len() as u64;
            control.cancel.check()?;
        }
        let mut file = &self.utf8;
        let rewound = file.seek(SeekFrom::Start(self.start)).and_then(|_| file.try_clone());
        rewound.map_err(|error| unreadable(&self.original.name, error))
    }

    fn read_bytes(&self, offset: u64, length: usize, buffer: &mut Vec<u8>) -> Result<()> {
        buffer.resize(length.min((self.end - offset) as usize), 0);
        self.utf8.read_exact_at(offset, buffer).map_err(|error| unreadable(&self.original.name, error))
    }

    /// An error that names the line at `offset`.
    pub fn fault(&self, offset: u64, cause: &str) -> Error {
        let (mut line, mut at, mut buffer, mut ends_in_return) = (1, 0, Vec::new(), false);
        while at < offset && self.read_bytes(at, (offset - at).min(1 << 20) as usize, &mut buffer).is_ok() {
            line += line_starts(&String::from_utf8_lossy(&buffer)).count() - 1;
            line -= usize::from(ends_in_return && buffer.starts_with(b"\n"));
            ends_in_return = buffer.ends_with(b"\r");
            at += buffer.len() as u64;
        }
        unreadable(&self.original.name, format!("line {line} {cause}"))
    }
}

pub fn line_starts(text: &str) -> impl Iterator<Item = usize> {
    let bytes = text.as_bytes();
    let ends = memchr::memchr2_iter(b'\n', b'\r', bytes).filter(|&at| !bytes[at..].starts_with(b"\r\n"));
    std::iter::once(0).chain(ends.map(|at| at + 1))
}
