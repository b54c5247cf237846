//! A temporary file for what does not fit in memory.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use bytes::Bytes;
use polars_io::mmap::MmapBytesReader;
use polars_utils::mmap::MMapSemaphore;
use positioned_io::{SizeCursor, Slice};

use crate::base::error::{Error, Result};

/// The file is made on first use. It has no name, so it is private and disappears with the process.
#[derive(Default)]
pub struct Scratch(Mutex<Option<File>>);

impl Scratch {
    /// Lets `write` add to the end of the file, and returns where its bytes went.
    pub fn append(&self, write: impl FnOnce(&mut File) -> io::Result<()>) -> Result<Range<u64>> {
        self.with_file(|file| {
            let start = file.seek(SeekFrom::End(0))?;
            write(file)?;
            Ok(start..file.stream_position()?)
        })
    }

    /// Lets `read` read the bytes in a range. Several threads can read at once.
    pub fn read<T>(&self, range: &Range<u64>, read: impl FnOnce(ScratchSlice) -> io::Result<T>) -> Result<T> {
        let file = self.with_file(|file| file.try_clone())?;
        let slice = Slice::new(file, range.start, Some(range.end - range.start));
        read(ScratchSlice(SizeCursor::new(slice))).map_err(unusable)
    }

    /// Maps a range into memory. Only the pages that are then touched are read.
    pub fn mapped(&self, range: &Range<u64>) -> Result<Bytes> {
        let mut options = memmap2::MmapOptions::new();
        options.offset(range.start).len((range.end - range.start) as usize);
        let map = |file: &mut File| MMapSemaphore::new_from_file_with_options(file, options).map_err(io::Error::other);
        self.with_file(map).map(Bytes::from_owner)
    }

    fn with_file<T>(&self, act: impl FnOnce(&mut File) -> io::Result<T>) -> Result<T> {
        let mut file = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let outcome = match &mut *file {
            Some(file) => act(file),
            None => tempfile::tempfile().and_then(|created| act(file.insert(created))),
        };
        outcome.map_err(unusable)
    }
}

/// The error for a temporary file that cannot be made, written or read.
pub fn unusable(error: io::Error) -> Error {
    Error::Connector(format!(
        "Rows cannot be kept in the temporary folder '{}': {error}. Free some space, or set TMPDIR.",
        std::env::temp_dir().display()
    ))
}

/// The bytes that one `append` wrote, as a file of their own.
pub struct ScratchSlice(SizeCursor<Slice<File>>);

impl Read for ScratchSlice {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer)
    }
}

impl Seek for ScratchSlice {
    fn seek(&mut self, place: SeekFrom) -> io::Result<u64> {
        self.0.seek(place)
    }
}

impl MmapBytesReader for ScratchSlice {}
