//! A temporary file for what does not fit in memory.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use bytemuck::Pod;

use crate::error::{Error, Result};

/// The file is made on first use. It has no name, so it is private and disappears with the process.
#[derive(Default)]
pub struct Scratch(Mutex<Option<File>>);

impl Scratch {
    /// Returns where the items went.
    pub fn append<T: Pod>(&self, items: &[T]) -> Result<Range<u64>> {
        self.with_file(|file| {
            let start = file.seek(SeekFrom::End(0))?;
            file.write_all(bytemuck::cast_slice(items)).map(|()| start..start + size_of_val(items) as u64)
        })
    }

    pub fn read<T: Pod>(&self, range: &Range<u64>) -> Result<Vec<T>> {
        let mut items = bytemuck::zeroed_vec((range.end - range.start) as usize / size_of::<T>());
        self.with_file(|file| {
            file.seek(SeekFrom::Start(range.start))?;
            file.read_exact(bytemuck::cast_slice_mut(&mut items))
        })?;
        Ok(items)
    }

    fn with_file<T>(&self, act: impl FnOnce(&mut File) -> io::Result<T>) -> Result<T> {
        let mut file = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let outcome = match &mut *file {
            Some(file) => act(file),
            None => tempfile::tempfile().and_then(|created| act(file.insert(created))),
        };
        outcome.map_err(|error| {
            Error::Connector(format!(
                "Rows cannot be kept in the temporary folder '{}': {error}. Free some space, or set TMPDIR.",
                std::env::temp_dir().display()
            ))
        })
    }
}
