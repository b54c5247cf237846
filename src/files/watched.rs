//! A file that is read more than once, and must not change meanwhile.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::ops::Range;
use std::path::Path;
use std::time::SystemTime;

use flate2::read::MultiGzDecoder;
use polars_utils::mmap::MMapSemaphore;

use super::unreadable;
use crate::control::Control;
use crate::error::{Error, Result};

const GZIP_MARK: [u8; 3] = [0x1f, 0x8b, 8];

pub struct Watched {
    /// For messages.
    pub name: String,
    file: File,
    stamp: (u64, Option<SystemTime>),
}

impl Watched {
    pub fn open(path: &Path, control: &Control) -> Result<Self> {
        let name = path.display().to_string();
        // A pipe can be read only once, so it is copied.
        let file =
            File::open(path).and_then(|file| if file.metadata()?.is_file() { Ok(file) } else { copy(file, control) });
        control.cancel.check()?;
        Self::of(file.map_err(|error| unreadable(&name, error))?, name, control)
    }

    /// A gzip file is unpacked first.
    pub fn of(mut file: File, name: String, control: &Control) -> Result<Self> {
        let unpacked = || -> io::Result<_> {
            let mut first = Vec::new();
            file.rewind()?;
            (&file).take(3).read_to_end(&mut first)?;
            if first == GZIP_MARK {
                file.rewind()?;
                let failed = |error: io::Error| io::Error::other(format!("its gzip data cannot be unpacked ({error})"));
                file = copy(MultiGzDecoder::new(&file), control).map_err(failed)?;
            }
            Ok((stamp(&file)?, file))
        }();
        control.cancel.check()?;
        let (stamp, file) = unpacked.map_err(|error| unreadable(&name, error))?;
        Ok(Self { name, file, stamp })
    }

    pub fn len(&self) -> u64 {
        self.stamp.0
    }

    /// The file, from its start. All such handles share one position.
    pub fn handle(&self) -> Result<File> {
        let rewound = self.file.try_clone().and_then(|mut file| file.rewind().map(|()| file));
        rewound.map_err(|error| unreadable(&self.name, error))
    }

    /// Only the pages that are then touched are read.
    pub fn mapped(&self, range: Range<u64>) -> Result<MMapSemaphore> {
        let mut options = memmap2::MmapOptions::new();
        options.offset(range.start).len((range.end - range.start) as usize);
        MMapSemaphore::new_from_file_with_options(&self.file, options).map_err(|error| unreadable(&self.name, error))
    }

    pub fn check_unchanged(&self) -> Result<()> {
        match stamp(&self.file) {
            Ok(stamp) if stamp == self.stamp => Ok(()),
            _ => Err(self.changed()),
        }
    }

    pub fn changed(&self) -> Error {
        unreadable(&self.name, "it changed during the comparison. Run again once it is fully written")
    }
}

fn stamp(file: &File) -> io::Result<(u64, Option<SystemTime>)> {
    file.metadata().map(|metadata| (metadata.len(), metadata.modified().ok()))
}

/// The copy has no name, so it is private and disappears with the process.
fn copy(mut from: impl Read, control: &Control) -> io::Result<File> {
    let mut to = io::BufWriter::with_capacity(1 << 18, tempfile::tempfile()?);
    while io::copy(&mut from.by_ref().take(16 << 20), &mut to)? > 0 {
        control.cancel.check()?;
    }
    to.flush()?;
    Ok(to.into_parts().0)
}
