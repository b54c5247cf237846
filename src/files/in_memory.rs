//! A Polars frame as a side.

use polars::prelude::*;

use super::{Content, OpenFile};
use crate::error::{Error, Result};
use crate::frame::{self, Batch};
use crate::local::Table;
use crate::pair::Side;
use crate::plan::Input;
use crate::trace::Count;
use crate::types::{self, Storage};

/// Parts are worked on in parallel.
const ROWS_PER_PART: usize = 1 << 16;

struct FrameTable {
    frame: DataFrame,
    sizes: Vec<usize>,
}

pub fn open(frame: LazyFrame, side: Side) -> Result<OpenFile> {
    let frame =
        frame.collect().map_err(|error| Error::Connector(format!("The {side} frame cannot be read: {error}")))?;
    let column = |column: &Column| types::Column {
        name: column.name().to_string(),
        ty: frame::logical_type(column.dtype()),
        storage: Storage::Typed,
    };
    let (columns, rows) = (frame.columns().iter().map(column).collect(), frame.height());
    let sizes = (0..rows).step_by(ROWS_PER_PART).map(|start| ROWS_PER_PART.min(rows - start)).collect();
    Ok(OpenFile::new(columns, Content::Parts(Box::new(FrameTable { frame, sizes })), Count::exact(rows as u64)))
}

impl Table for FrameTable {
    fn part_sizes(&self) -> &[usize] {
        &self.sizes
    }

    fn read(&self, part: usize, inputs: &[&Input], rows: Option<&[IdxSize]>) -> Result<Batch> {
        let column = |input: &&Input| {
            let column = self.frame.columns()[input.position].slice((part * ROWS_PER_PART) as i64, ROWS_PER_PART);
            let series = column.take_materialized_series();
            series.trim_lists_to_normalized_offsets().unwrap_or(series).rechunk()
        };
        let batch = Vec::from_iter(inputs.iter().map(column));
        rows.map_or_else(|| Ok(batch.clone()), |rows| frame::take(&batch, rows))
    }
}
