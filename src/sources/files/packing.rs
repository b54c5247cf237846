//! Compressed files and zip archives. Each is known by its first bytes, whatever its name.

use std::io::{self, BufReader, Read};

use zip::ZipArchive;

use super::copies::{Copies, Stretch};
use super::globs::is_note;
use super::unreadable;
use crate::base::control::Cancel;
use crate::base::error::Result;
use crate::base::prose::listed;

/// The suffixes that compressed files and archives have after that of their format.
pub const PACKED_SUFFIXES: [&str; 7] = [".gz", ".gzip", ".zst", ".zstd", ".bz2", ".xz", ".zip"];

#[derive(Clone, Copy)]
pub enum Codec {
    Gzip,
    Zstandard,
    Bzip2,
    Xz,
}

const BZIP2_MARKS: [&[u8]; 2] = [b"1AY&SY", b"\x17rE8P\x90"];

impl Codec {
    /// The codec of a file that starts with these bytes, if it is compressed.
    pub fn of(name: &str, first: &[u8]) -> Option<Self> {
        match first {
            [0x1f, 0x8b, 8, ..] => Some(Self::Gzip),
            // The second mark is that of a frame of notes, with which pzstd starts.
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => Some(Self::Zstandard),
            // A text may start with BZh, so the mark of a block or of the stream's end must follow.
            [b'B', b'Z', b'h', b'1'..=b'9', mark @ ..] if BZIP2_MARKS.contains(&mark) => Some(Self::Bzip2),
            [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => Some(Self::Xz),
            // A file that is cut off within one of these marks could pass for a short text.
            [b'B'] | [b'B', b'Z'] | [b'B', b'Z', b'h', ..] if name.ends_with(".bz2") => Some(Self::Bzip2),
            [0x28] if name.ends_with(".zst") => Some(Self::Zstandard),
            [0x1f] if name.ends_with(".gz") => Some(Self::Gzip),
            _ => None,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Gzip => "gzip",
            Self::Zstandard => "Zstandard",
            Self::Bzip2 => "bzip2",
            Self::Xz => "xz",
        }
    }

    /// A reader of every stream in the file, one after another. It fails where one is cut off.
    pub fn decoder(self, packed: impl Read + 'static) -> io::Result<Box<dyn Read>> {
        Ok(match self {
            Self::Gzip => Box::new(flate2::read::MultiGzDecoder::new(packed)),
            Self::Zstandard => Box::new(zstd::Decoder::new(packed)?),
            Self::Bzip2 => Box::new(bzip2::read::MultiBzDecoder::new(packed)),
            Self::Xz => Box::new(liblzma::read::XzDecoder::new_multi_decoder(packed)),
        })
    }
}

pub fn has_packed_suffix(name: &str) -> bool {
    PACKED_SUFFIXES.iter().any(|suffix| name.to_ascii_lowercase().ends_with(suffix))
}

/// Whether a file that starts with these bytes is a zip archive, or the start of one.
pub fn is_zip(name: &str, first: &[u8]) -> bool {
    let is_cut_mark = matches!(first, b"P" | b"PK" | b"PK\x03") && name.ends_with(".zip");
    first.starts_with(b"PK\x03\x04") || first.starts_with(b"PK\x05\x06") || is_cut_mark
}

/// The name and a copy of the one data file in a zip archive.
pub fn unzip(name: &str, packed: &Stretch, copies: &Copies, cancel: &Cancel) -> Result<(String, Stretch)> {
    let damaged = |error: &dyn std::error::Error| unreadable(name, "its zip data cannot be unpacked").quoting(error);
    let file = packed.to_file().map_err(|error| unreadable(name, error))?;
    let mut archive = ZipArchive::new(BufReader::new(file)).map_err(|error| damaged(&error))?;
    let mut members = Vec::new();
    let mut starts = Vec::new();
    for at in 0..archive.len() {
        let member = archive.by_index_raw(at).map_err(|error| damaged(&error))?;
        starts.push(member.header_start());
        if !member.is_dir() {
            members.push((at, member.name().map_err(|error| damaged(&error))?.into_owned()));
        }
    }
    // The library shows only the last of two joined archives, or of two members that have one name.
    let listing_end = archive.central_directory_start();
    let listed_members = listed_members(packed, archive.comment().len() as u64);
    let starts_late = starts.iter().min().unwrap_or(&listing_end) != &0;
    if starts_late || listed_members.is_none_or(|count| count > archive.len()) {
        return Err(unreadable(name, "it holds two archives, or two files of one name. Unpack it first"));
    }
    if members.len() > 1 {
        members.retain(|(_, path)| may_hold_rows(path));
    }
    let (at, member) = match &members[..] {
        [only] => only.clone(),
        [] => return Err(unreadable(name, "it is a zip archive with no data file in it")),
        _ if members.iter().any(|(_, path)| path == "[Content_Types].xml" || path == "mimetype") => {
            return Err(unreadable(name, "it seems to be a workbook. Set `format: excel`"));
        }
        _ => {
            let cause = "it is a zip archive of several files. Unpack it, and name one of them or their folder";
            let paths = listed(members.iter().map(|(_, path)| super::partitions::without_values(path)));
            return Err(unreadable(name, cause).quoting(format!("it holds {paths}")));
        }
    };
    let copy = copies.copy(archive.by_index(at).map_err(|error| damaged(&error))?, cancel);
    cancel.check()?;
    Ok((member, copy.map_err(|error| damaged(&error))?))
}

/// Whether a member of an archive is neither hidden, a marker such as `_SUCCESS`, nor a note such as a README.
fn may_hold_rows(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path);
    let is_marker = name.starts_with('_') && !name.contains('.');
    !name.starts_with('.') && !is_marker && !is_note(name)
}

/// How many members an archive's last record counts, or zero where the count is kept elsewhere. `None` if the file does
/// not end with that record and its comment.
fn listed_members(archive: &Stretch, comment_length: u64) -> Option<usize> {
    let mut record = [0; 22];
    archive.reader(archive.len().checked_sub(22 + comment_length)?).read_exact(&mut record).ok()?;
    let count = u16::from_le_bytes([record[10], record[11]]);
    record.starts_with(b"PK\x05\x06").then_some(if count == u16::MAX { 0 } else { count.into() })
}
