//! Batches kept for later, in memory while they are few and in a temporary file after that.

use std::io::Cursor;
use std::ops::Range;

use polars::prelude::*;

use super::{Batch, Scratch, batch_of, height};
use crate::error::Result;

const MEMORY_BYTES: usize = 32 << 20;

#[derive(Default)]
pub struct Spool {
    kept: Vec<Kept>,
    sizes: Vec<usize>,
    /// Each column's data type, or `None` where the batches disagree on it.
    dtypes: Vec<Option<DataType>>,
    bytes_in_memory: usize,
    scratch: Scratch,
}

enum Kept {
    InMemory(Batch),
    InFile(Range<u64>),
}

impl Spool {
    pub fn push(&mut self, batch: Batch) -> Result<()> {
        let (rows, bytes) = (height(&batch), batch.iter().map(size_of_series).sum::<usize>());
        if rows == 0 {
            return Ok(());
        }
        if self.kept.is_empty() {
            self.dtypes = batch.iter().map(|series| Some(series.dtype().clone())).collect();
        }
        for (dtype, series) in self.dtypes.iter_mut().zip(&batch) {
            dtype.take_if(|dtype| dtype != series.dtype());
        }
        let kept = if self.bytes_in_memory + bytes <= MEMORY_BYTES {
            self.bytes_in_memory += bytes;
            Kept::InMemory(batch)
        } else {
            let columns =
                batch.into_iter().zip(0..).map(|(series, at)| series.with_name(format!("{at}").into()).into());
            let mut encoded = Vec::with_capacity(bytes + bytes / 8);
            IpcWriter::new(&mut encoded).with_parallel(false).finish(&mut DataFrame::new(rows, columns.collect())?)?;
            Kept::InFile(self.scratch.append(&encoded)?)
        };
        self.kept.push(kept);
        self.sizes.push(rows);
        Ok(())
    }

    /// The rows in each batch.
    pub fn sizes(&self) -> &[usize] {
        &self.sizes
    }

    pub fn bytes(&self) -> u64 {
        let in_file =
            self.kept.iter().map(|kept| if let Kept::InFile(range) = kept { range.end - range.start } else { 0 });
        self.bytes_in_memory as u64 + in_file.sum::<u64>()
    }

    /// Whether some batches carry the column as text, and others as its own type.
    pub fn is_mixed(&self, column: usize) -> bool {
        self.dtypes.get(column).is_some_and(Option::is_none)
    }

    pub fn is_in_memory(&self) -> bool {
        self.kept.iter().all(|kept| matches!(kept, Kept::InMemory(_)))
    }

    pub fn get(&self, at: usize) -> Result<Batch> {
        match &self.kept[at] {
            Kept::InMemory(batch) => Ok(batch.clone()),
            Kept::InFile(range) => Ok(batch_of(IpcReader::new(Cursor::new(self.scratch.read::<u8>(range)?)).finish()?)),
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = Result<Batch>> {
        (0..self.kept.len()).map(|at| self.get(at))
    }

    /// A frame that is in memory already, in parts that can be worked on in parallel.
    pub fn of_frame(frame: &DataFrame) -> Result<Self> {
        const ROWS_PER_PART: usize = 1 << 16;
        let parts = (0..frame.height()).step_by(ROWS_PER_PART).map(|start| frame.slice(start as i64, ROWS_PER_PART));
        let (sizes, kept) = parts.map(|part| (part.height(), Kept::InMemory(batch_of(part)))).unzip();
        Ok(Self { kept, sizes, ..Self::default() })
    }
}

/// Polars leaves out the 16 bytes with which each text points to its characters.
fn size_of_series(series: &Series) -> usize {
    series.estimated_size() + if series.dtype().is_string() { series.len() * 16 } else { 0 }
}
