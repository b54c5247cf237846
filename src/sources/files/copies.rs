//! Private copies of files that were downloaded, unpacked or transcoded. They have no names, so they disappear
//! with the process.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use polars::error::PolarsResult;
use polars_utils::mmap::MMapSemaphore;
use positioned_io::{Cursor, ReadAt};

use crate::base::control::Cancel;

/// One file's bytes: a whole open file, or a stretch of one that several share.
#[derive(Clone)]
pub struct Stretch {
    file: Arc<File>,
    start: u64,
    length: u64,
    is_shared: bool,
}

impl Stretch {
    pub fn whole(file: File, length: u64) -> Self {
        Self { file: Arc::new(file), start: 0, length, is_shared: false }
    }

    pub fn len(&self) -> u64 {
        self.length
    }

    pub fn reader(&self, offset: u64) -> impl Read + use<> {
        Cursor::new_pos(self.clone(), offset)
    }

    /// The first ten bytes, which are enough to tell a compressed file or a byte order mark.
    pub fn first_bytes(&self) -> io::Result<Vec<u8>> {
        let mut first = Vec::new();
        self.reader(0).take(10).read_to_end(&mut first)?;
        Ok(first)
    }

    /// A file that holds just these bytes, from its start.
    pub fn to_file(&self) -> io::Result<File> {
        let mut file =
            if self.is_shared { copied(self.reader(0), &Cancel::default())? } else { self.file.try_clone()? };
        file.rewind()?;
        Ok(file)
    }

    /// Maps a range of these bytes into memory.
    pub fn mapped(&self, range: Range<u64>) -> PolarsResult<MMapSemaphore> {
        polars::error::polars_ensure!(range.end <= self.length, ComputeError: "a part of it lies past its end");
        let mut options = memmap2::MmapOptions::new();
        options.offset(self.start + range.start).len((range.end - range.start) as usize);
        MMapSemaphore::new_from_file_with_options(&self.file, options)
    }
}

impl ReadAt for Stretch {
    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
        let wanted = self.length.saturating_sub(offset).min(buffer.len() as u64) as usize;
        self.file.read_at(self.start + offset, &mut buffer[..wanted])
    }
}

/// One side's copies. The first stay open one by one, and the rest share a file, as there may be more of them
/// than a process can have open.
#[derive(Clone)]
pub struct Copies(Arc<Mutex<Shelf>>);

/// Where one side's copies are kept.
struct Shelf {
    /// How many more copies may each stay open as a file of its own.
    room: u64,
    shared: Option<Arc<File>>,
}

impl Default for Copies {
    fn default() -> Self {
        // A suite opens several sides at once.
        let room = rlimit::increase_nofile_limit(u64::MAX).unwrap_or_default() / 16;
        Self(Arc::new(Mutex::new(Shelf { room: room.min(4096), shared: None })))
    }
}

impl Copies {
    /// Copies all that a reader gives.
    pub fn copy(&self, from: impl Read, cancel: &Cancel) -> io::Result<Stretch> {
        self.keep(copied(from, cancel)?)
    }

    /// Takes over a file that has no name.
    pub fn keep(&self, mut file: File) -> io::Result<Stretch> {
        let length = file.metadata()?.len();
        let mut shelf = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if shelf.room > 0 {
            shelf.room -= 1;
            return Ok(Stretch::whole(file, length));
        }
        let shared = match &shelf.shared {
            Some(shared) => shared.clone(),
            None => shelf.shared.insert(Arc::new(tempfile::tempfile()?)).clone(),
        };
        let start = (&*shared).seek(SeekFrom::End(0))?;
        file.rewind()?;
        io::copy(&mut file, &mut &*shared)?;
        Ok(Stretch { file: shared, start, length, is_shared: true })
    }
}

fn copied(mut from: impl Read, cancel: &Cancel) -> io::Result<File> {
    let mut to = io::BufWriter::with_capacity(1 << 18, tempfile::tempfile()?);
    while io::copy(&mut from.by_ref().take(16 << 20), &mut to)? > 0 {
        cancel.check()?;
    }
    to.flush()?;
    Ok(to.into_parts().0)
}
