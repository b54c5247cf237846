//! A file that is read more than once, and must not change meanwhile. It is open only while it is read.

use std::fs::{File, Metadata};
use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use polars_utils::mmap::MMapSemaphore;

use super::copies::{Copies, Stretch};
use super::packing::{self, Codec};
use super::unreadable;
use crate::base::control::Control;
use crate::base::error::{Error, Result};

/// One of a side's files, with what tells whether it has changed.
pub struct Watched {
    /// What messages call the file.
    pub name: String,
    /// The name of the file that was taken out of it, if it is a zip archive.
    member: Option<String>,
    bytes: Bytes,
    /// Where further copies go.
    pub copies: Copies,
}

/// Where a file's bytes are read from.
enum Bytes {
    Original(Original),
    /// A private copy, with the file on this machine that it was unpacked from, if there is one.
    Copied(Stretch, Option<Original>),
}

struct Original {
    path: PathBuf,
    stamp: Stamp,
}

/// The facts about a file that change when it is written.
#[derive(PartialEq)]
struct Stamp {
    length: u64,
    modified: Option<SystemTime>,
    /// The inode and when it last changed, which tell a replacement that has the same length and date.
    #[cfg(unix)]
    inode: (u64, i64, i64),
}

impl Stamp {
    fn of(metadata: &Metadata) -> Self {
        #[cfg(unix)]
        use std::os::unix::fs::MetadataExt;
        Self {
            length: metadata.len(),
            modified: metadata.modified().ok(),
            #[cfg(unix)]
            inode: (metadata.ino(), metadata.ctime(), metadata.ctime_nsec()),
        }
    }
}

impl Watched {
    pub fn open(path: &Path, copies: &Copies, control: &Control) -> Result<Self> {
        Self::open_as(path.display().to_string(), path, copies, control)
    }

    /// Opens a file that messages are to call by this name.
    pub fn open_as(name: String, path: &Path, copies: &Copies, control: &Control) -> Result<Self> {
        let open = || -> io::Result<_> {
            let file = File::open(path)?;
            let metadata = file.metadata()?;
            if !metadata.is_file() {
                // A pipe can be read only once.
                return Ok(Bytes::Copied(copies.copy(file, &control.cancel)?, None));
            }
            Ok(Bytes::Original(Original { path: std::path::absolute(path)?, stamp: Stamp::of(&metadata) }))
        };
        let bytes = open();
        control.cancel.check()?;
        let bytes = bytes.map_err(|error| unreadable(&name, error))?;
        Self { name, member: None, bytes, copies: copies.clone() }.unpacked(control)
    }

    pub fn downloaded(name: String, copy: Stretch, copies: &Copies, control: &Control) -> Result<Self> {
        Self { name, member: None, bytes: Bytes::Copied(copy, None), copies: copies.clone() }.unpacked(control)
    }

    /// The file itself, or an unpacked copy if it is compressed.
    fn unpacked(self, control: &Control) -> Result<Self> {
        let packed = self.bytes()?;
        let first = packed.first_bytes().map_err(|error| unreadable(&self.name, error))?;
        if first.is_empty() && self.member.is_none() && packing::has_packed_suffix(&self.name) {
            return Err(unreadable(
                &self.name,
                "it has no bytes, where a compressed file with no rows still has a few",
            ));
        }
        let Some(codec) = Codec::of(self.content_name(), &first) else { return Ok(self) };
        let copy = codec.decoder(packed.reader(0)).and_then(|decoder| self.copies.copy(decoder, &control.cancel));
        control.cancel.check()?;
        let cause = format!("its {} data cannot be unpacked", codec.name());
        let copy = copy.map_err(|error| unreadable(&self.name, cause).quoting(error))?;
        Ok(self.read_from(copy))
    }

    /// The file itself, or a copy of the data file in it if it is a zip archive.
    pub fn unzipped(self, control: &Control) -> Result<Self> {
        let packed = self.bytes()?;
        let first = packed.first_bytes().map_err(|error| unreadable(&self.name, error))?;
        if !packing::is_zip(&self.name, &first) {
            return Ok(self);
        }
        let (member, copy) = packing::unzip(&self.name, &packed, &self.copies, &control.cancel)?;
        Self { member: Some(member), ..self }.read_from(copy).unpacked(control)
    }

    fn read_from(self, copy: Stretch) -> Self {
        let original = match self.bytes {
            Bytes::Original(original) => Some(original),
            Bytes::Copied(_, original) => original,
        };
        Self { bytes: Bytes::Copied(copy, original), ..self }
    }

    /// The name whose suffix tells the format. For a zip archive it is that of the file inside.
    pub fn content_name(&self) -> &str {
        self.member.as_ref().unwrap_or(&self.name)
    }

    pub fn len(&self) -> u64 {
        match &self.bytes {
            Bytes::Original(original) => original.stamp.length,
            Bytes::Copied(copy, _) => copy.len(),
        }
    }

    /// Opens the file, for as long as the answer is kept. It fails if the file has changed.
    pub fn bytes(&self) -> Result<Stretch> {
        let original = match &self.bytes {
            Bytes::Original(original) => original,
            Bytes::Copied(copy, _) => return Ok(copy.clone()),
        };
        let file = File::open(&original.path).map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => self.changed(),
            _ => unreadable(&self.name, error),
        })?;
        self.check_stamp(original, file.metadata())?;
        Ok(Stretch::whole(file, original.stamp.length))
    }

    /// A handle on the file, at its start. Such handles may share one position.
    pub fn handle(&self) -> Result<File> {
        self.bytes()?.to_file().map_err(|error| unreadable(&self.name, error))
    }

    /// Maps a range of the file into memory. Only the pages that are then touched are read.
    pub fn mapped(&self, range: Range<u64>) -> Result<MMapSemaphore> {
        self.bytes()?.mapped(range).map_err(|error| unreadable(&self.name, error))
    }

    pub fn check_unchanged(&self) -> Result<()> {
        match &self.bytes {
            Bytes::Original(original) | Bytes::Copied(_, Some(original)) => {
                self.check_stamp(original, original.path.metadata())
            }
            Bytes::Copied(_, None) => Ok(()),
        }
    }

    fn check_stamp(&self, original: &Original, now: io::Result<Metadata>) -> Result<()> {
        if now.is_ok_and(|now| Stamp::of(&now) == original.stamp) { Ok(()) } else { Err(self.changed()) }
    }

    /// The error of a file that changed during the run.
    pub fn changed(&self) -> Error {
        unreadable(&self.name, "it changed during the comparison. Run again once it is fully written")
    }
}
