//! A side as the local engine reads it: in parts, as often as needed.

use std::hash::{BuildHasher, RandomState};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, LazyLock};

use polars::prelude::{IdxSize, Series};
use rayon::prelude::*;
use xxhash_rust::xxh3::xxh3_128_with_seed;

use crate::base::error::{Error, Result};
use crate::base::memory::MemoryLimit;
use crate::base::pair::{Pair, Side};
use crate::base::threads::compute_both;
use crate::plan::{ColumnPlan, Input};
use crate::table::frame::{self, Batch, Spool};

/// Rows in numbered parts, each of which can be read alone, in any order and more than once.
pub trait Table: Sync {
    /// The number of rows in each part.
    fn part_sizes(&self) -> &[usize];

    /// Reads these inputs of one part: all its rows, or those listed in ascending order. A table that holds only the
    /// plan's columns, as a [`Spool`] does, must be asked for the first of them.
    fn read(&self, part: usize, inputs: &[&Input], rows: Option<&[IdxSize]>) -> Result<Batch>;

    /// The table as lines of text, with these inputs to be hashed as they are written.
    fn lines(&self, _hashed: &[&Input]) -> Option<Box<dyn Lines + '_>> {
        None
    }

    /// A hash of how a part stores this input, where that can be had without decoding it. Two parts with one digest,
    /// of any tables, hold the same values in the same order.
    fn digest(&self, _part: usize, _input: &Input) -> Result<Option<u128>> {
        Ok(None)
    }

    /// What was found out about these very rows when their files were opened.
    fn notes(&self) -> Option<&Notes> {
        None
    }

    /// Whether it is cheap to read a part a few columns at a time, wherever they are in the plan.
    fn is_columnar(&self) -> bool {
        false
    }

    fn rows(&self) -> usize {
        self.part_sizes().iter().sum()
    }

    /// Fails if the parts that were read may not belong together.
    fn check_unchanged(&self) -> Result<()> {
        Ok(())
    }
}

/// A table that several owners read.
pub type SharedTable = Arc<dyn Table + Send>;

/// Rows that follow one another on both sides.
#[derive(Clone, Copy)]
pub struct Run {
    pub start: Pair<usize>,
    pub length: usize,
}

impl Run {
    pub fn end(&self) -> Pair<usize> {
        self.start.map(|start| start + self.length)
    }
}

/// What checking the rows of text files found out on the way.
#[derive(Default)]
pub struct Notes {
    /// The position of a column that is written as integers, each above the one before it.
    pub ascending: Option<usize>,
    pub overlap: Option<Overlap>,
}

/// Which rows of two sides are written in the same bytes, with each column at the same position.
pub enum Overlap {
    Source(OverlapId),
    /// No row of either side is in two of the runs.
    Target(OverlapId, Vec<Run>),
}

/// Tells the source that a target's runs were found in from every other table.
#[derive(Clone, Copy, PartialEq)]
pub struct OverlapId(u64);

impl OverlapId {
    pub fn unique() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Self(NEXT.fetch_add(1, Ordering::Relaxed))
    }
}

/// A text table, some of whose fields are hashed without being made into columns.
pub trait Lines: Sync {
    /// How the hashed fields are written. Where two tables agree on this, rows with equal hashes hold the same text in
    /// each hashed field.
    fn spelling(&self) -> String;

    /// Folds the hashed fields of a part's rows, all or those listed, into `hashes`. Returns these other inputs of them,
    /// and about how many bytes they take.
    fn read(
        &self,
        part: usize,
        inputs: &[&Input],
        rows: Option<&[IdxSize]>,
        hashes: &mut [u64],
    ) -> Result<(Batch, usize)>;
}

/// A digest of these pieces, for [`Table::digest`]. Its seed is new for each process, so no two inputs collide twice.
pub fn digest_of(pieces: &[&[u8]]) -> u128 {
    static SEED: LazyLock<u64> = LazyLock::new(|| RandomState::new().hash_one(0));
    let hashes = Vec::from_iter(pieces.iter().map(|piece| xxh3_128_with_seed(piece, *SEED)));
    xxh3_128_with_seed(bytemuck::cast_slice(&hashes), *SEED)
}

/// How many rows of so many columns one thread should hold at once.
pub fn rows_per_read(width: usize, memory: MemoryLimit) -> usize {
    (memory.share(1024).min(1 << 22) / width.max(1)).max(1024)
}

/// Fails unless a whole part has the rows that its table declares.
pub fn check_height(batch: &[Series], rows: usize, side: Side) -> Result<()> {
    if batch.iter().any(|series| series.len() != rows) {
        return Err(Error::Connector(format!(
            "The {side} does not hold the rows that it declares. It may be damaged."
        )));
    }
    Ok(())
}

/// The number in the whole table of each part's first row.
pub fn part_starts(table: &dyn Table) -> Vec<usize> {
    let mut starts = Vec::new();
    let mut start = 0;
    for size in table.part_sizes() {
        starts.push(start);
        start += size;
    }
    starts
}

/// Reads these inputs of each part that has rows.
pub fn batches<'t>(table: &'t dyn Table, inputs: Vec<&'t Input>) -> impl Iterator<Item = Result<Batch>> + 't {
    let parts = table.part_sizes().iter().enumerate().filter(|(_, size)| **size > 0);
    parts.map(move |(part, _)| table.read(part, &inputs, None))
}

/// Sorts rows of the whole table, which ascend, into its parts. Gives each part that has some, with their places in it.
pub fn by_part(table: &dyn Table, mut rows: &[u32]) -> Vec<(usize, Vec<IdxSize>)> {
    let mut parts = Vec::new();
    let mut start = 0;
    for (part, size) in table.part_sizes().iter().enumerate() {
        let (within, rest) = rows.split_at(rows.partition_point(|&row| (row as usize) < start + size));
        if !within.is_empty() {
            parts.push((part, within.iter().map(|row| row - start as u32).collect()));
        }
        rows = rest;
        start += size;
    }
    parts
}

/// Reads the rows that have these numbers in the whole table, in the order given.
pub fn gather(table: &dyn Table, inputs: &[&Input], rows: &[u32]) -> Result<Batch> {
    let mut order: Vec<IdxSize> = (0..rows.len() as IdxSize).collect();
    order.sort_unstable_by_key(|&at| rows[at as usize]);
    let wanted = by_part(table, &Vec::from_iter(order.iter().map(|&at| rows[at as usize])));
    let pieces = wanted.par_iter().map(|(part, rows)| table.read(*part, inputs, Some(rows)));
    let batch = frame::concat_batches(&pieces.collect::<Result<Vec<_>>>()?, inputs.iter().map(|input| &input.stored))?;
    if order.is_sorted() {
        return Ok(batch);
    }
    let mut places = vec![0; rows.len()];
    order.iter().zip(0..).for_each(|(&at, place)| places[at as usize] = place);
    frame::take(&batch, &places)
}

/// Reads these columns of paired rows from both tables, so that a pair has one place in the two batches.
pub fn gather_pairs<'p>(
    tables: Pair<&dyn Table>,
    columns: impl Iterator<Item = &'p ColumnPlan>,
    pairs: &[Pair<u32>],
) -> Result<Pair<Batch>> {
    let columns = Vec::from_iter(columns);
    compute_both(Pair::new(Side::Source, Side::Target), |side| {
        let inputs = Vec::from_iter(columns.iter().map(|column| &column.inputs[side]));
        gather(tables[side], &inputs, &Vec::from_iter(pairs.iter().map(|pair| pair[side])))
    })
}

/// Rows that were already fetched, with their columns in the plan's order.
impl Table for Spool {
    fn part_sizes(&self) -> &[usize] {
        self.sizes()
    }

    fn read(&self, part: usize, inputs: &[&Input], rows: Option<&[IdxSize]>) -> Result<Batch> {
        let batch = self.first_columns(part, inputs.len())?;
        rows.map_or_else(|| Ok(batch.clone()), |rows| frame::take(&batch, rows))
    }
}
