//! Batches kept for later, in memory while they are few and in a temporary file after that.

use std::io;
use std::ops::Range;

use polars::prelude::*;
use polars_io::prelude::{IpcReader, IpcWriter, SerReader, SerWriter};

use super::{Batch, Scratch, batch_of, height};
use crate::base::error::Result;
use crate::base::memory::MemoryLimit;

/// Rows that take more than this go to a temporary file.
pub const SPOOL_MEMORY_BYTES: usize = 32 << 20;
const SIDE_MEMORY_BYTES: usize = 256 << 20;

/// A list of batches that can be read again in any order, however large it grows.
pub struct Spool {
    kept: Vec<KeptBatch>,
    sizes: Vec<usize>,
    /// Each column's data type, or `None` where the batches disagree on it.
    dtypes: Vec<Option<DataType>>,
    bytes_in_memory: usize,
    /// Batches go to the file once they would take more than this.
    most_in_memory: usize,
    scratch: Scratch,
}

enum KeptBatch {
    InMemory(Batch),
    InFile { range: Range<u64>, columns: usize },
}

impl Default for Spool {
    fn default() -> Self {
        Self::holding(SPOOL_MEMORY_BYTES)
    }
}

impl Spool {
    /// A spool that keeps nothing in memory.
    pub fn in_file() -> Self {
        Self::holding(0)
    }

    /// A spool for all the rows of a side. A million ordinary ones then need no file, where memory allows.
    pub fn for_a_side(memory: MemoryLimit) -> Self {
        Self::holding(memory.share(32).clamp(SPOOL_MEMORY_BYTES, SIDE_MEMORY_BYTES))
    }

    fn holding(most_in_memory: usize) -> Self {
        let scratch = Scratch::default();
        Self { kept: Vec::new(), sizes: Vec::new(), dtypes: Vec::new(), bytes_in_memory: 0, most_in_memory, scratch }
    }

    pub fn push(&mut self, batch: Batch) -> Result<()> {
        let rows = height(&batch);
        let bytes = batch.iter().map(size_of_series).sum::<usize>();
        if rows == 0 {
            return Ok(());
        }
        if self.kept.is_empty() {
            self.dtypes = batch.iter().map(|series| Some(series.dtype().clone())).collect();
        }
        for (dtype, series) in self.dtypes.iter_mut().zip(&batch) {
            dtype.take_if(|dtype| dtype != series.dtype());
        }
        let kept = if self.bytes_in_memory + bytes < self.most_in_memory {
            self.bytes_in_memory += bytes;
            KeptBatch::InMemory(batch)
        } else {
            let columns =
                batch.into_iter().zip(0..).map(|(series, at)| series.with_name(format!("{at}").into()).into());
            let mut frame = DataFrame::new(rows, columns.collect())?;
            let write =
                |file: &mut _| IpcWriter::new(file).with_parallel(false).finish(&mut frame).map_err(io::Error::other);
            KeptBatch::InFile { range: self.scratch.append(write)?, columns: frame.width() }
        };
        self.kept.push(kept);
        self.sizes.push(rows);
        Ok(())
    }

    /// The number of rows in each batch.
    pub fn sizes(&self) -> &[usize] {
        &self.sizes
    }

    /// Whether some batches carry the column as text, and others as its own type.
    pub fn is_mixed(&self, column: usize) -> bool {
        self.dtypes.get(column).is_some_and(Option::is_none)
    }

    pub fn is_in_memory(&self) -> bool {
        self.kept.iter().all(|kept| matches!(kept, KeptBatch::InMemory(_)))
    }

    pub fn get(&self, at: usize) -> Result<Batch> {
        self.first_columns(at, usize::MAX)
    }

    /// Reads up to `width` columns of the batch at this place.
    pub fn first_columns(&self, at: usize, width: usize) -> Result<Batch> {
        match &self.kept[at] {
            _ if width == 0 => Ok(Vec::new()),
            KeptBatch::InMemory(batch) => Ok(batch[..width.min(batch.len())].to_vec()),
            KeptBatch::InFile { range, columns } => self.scratch.read(range, |piece| {
                let reader = IpcReader::new(piece).with_projection(Some(Vec::from_iter(0..width.min(*columns))));
                reader.finish().map(batch_of).map_err(io::Error::other)
            }),
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = Result<Batch>> {
        (0..self.kept.len()).map(|at| self.get(at))
    }
}

/// The memory that a series takes. Polars's estimate leaves out the 16 bytes with which each text points to its
/// characters.
fn size_of_series(series: &Series) -> usize {
    series.estimated_size() + if series.dtype().is_string() { series.len() * 16 } else { 0 }
}
