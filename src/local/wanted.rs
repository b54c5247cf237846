//! The rows that must be read a second time. They are fetched in windows that fit in memory, and
//! each part is read about once however the two sides are ordered.

use std::ops::Range;

use polars::prelude::*;

use super::hashed::{Joined, Suspect};
use super::partitions::Partitions;
use super::table::{Table, gather};
use crate::control::Control;
use crate::error::Result;
use crate::frame::{self, Batch, Spool};
use crate::memory::MemoryLimit;
use crate::pair::{Pair, Side};
use crate::plan::Plan;

/// A side's rows are counted in this many stripes of equal length. A window is a run of stripes.
const STRIPES: usize = 1 << 10;
/// Up to this size a window is made no smaller than it could be. Past it there are `FEW_WINDOWS`, memory allowing.
const SMALL_WINDOW_BYTES: usize = 64 << 20;
const FEW_WINDOWS: usize = 32;

pub struct Wanted {
    rows: Pair<usize>,
    /// By the stripe of the target's row.
    suspects: Partitions<Suspect>,
    suspects_by_source: Vec<usize>,
    unpaired: Pair<Partitions<u32>>,
    memory: MemoryLimit,
    /// What a row takes in memory.
    row_bytes: usize,
}

impl Wanted {
    pub fn new(rows: Pair<usize>, row_bytes: usize, memory: MemoryLimit) -> Self {
        Self {
            rows,
            suspects: Partitions::new(STRIPES, rows.target, memory.share(16)),
            suspects_by_source: vec![0; STRIPES],
            unpaired: rows.map(|rows| Partitions::new(STRIPES, rows, memory.share(32))),
            memory,
            row_bytes,
        }
    }

    fn stripe(&self, side: Side, row: u32) -> usize {
        (u64::from(row) * STRIPES as u64 / self.rows[side] as u64) as usize
    }

    pub fn add(&mut self, joined: &Joined) -> Result<()> {
        for &suspect in &joined.suspects {
            let stripe = self.stripe(Side::Source, suspect.source);
            self.suspects_by_source[stripe] += 1;
            self.suspects.push(self.stripe(Side::Target, suspect.target), suspect)?;
        }
        for side in Side::BOTH {
            for &row in &joined.unpaired[side] {
                let stripe = self.stripe(side, row);
                self.unpaired[side].push(stripe, row)?;
            }
        }
        Ok(())
    }

    /// The runs of stripes to fetch at once, given the rows that are wanted of each stripe.
    fn windows(&self, wanted: &[usize]) -> Vec<Range<usize>> {
        let total: usize = wanted.iter().sum();
        let bytes = SMALL_WINDOW_BYTES.max(total * self.row_bytes / FEW_WINDOWS).min(self.memory.share(16));
        // A tiny limit cannot be kept anyway, and would have each part read again and again.
        let most = (bytes / self.row_bytes).max((total / 4).min(1 << 14));
        let (mut windows, mut rows) = (Vec::<Range<usize>>::new(), 0);
        for (stripe, &count) in wanted.iter().enumerate().filter(|(_, count)| **count > 0) {
            match windows.last_mut().filter(|_| rows + count <= most) {
                Some(window) => (window.end, rows) = (stripe + 1, rows + count),
                None => {
                    windows.push(stripe..stripe + 1);
                    rows = count;
                }
            }
        }
        windows
    }

    /// The numbers of the side's unpaired rows, in ascending order.
    pub fn unpaired(&self, side: Side) -> impl Iterator<Item = Result<Vec<u32>>> {
        self.windows(&self.unpaired[side].sizes()).into_iter().map(move |window| {
            let mut rows = self.unpaired[side].load(window)?;
            rows.sort_unstable();
            Ok(rows)
        })
    }

    fn suspects_in(&self, window: Range<usize>) -> Result<Vec<Suspect>> {
        let mut pairs = self.suspects.load(window)?;
        pairs.sort_unstable_by_key(|pair| pair.source);
        Ok(pairs)
    }

    /// The suspects in the source's order, if there are some and they fit one window.
    pub fn few_suspects(&self) -> Result<Option<Vec<Suspect>>> {
        (self.windows(&self.suspects_by_source).len() == 1).then(|| self.suspects_in(0..STRIPES)).transpose()
    }

    /// Hands over any number of suspects, side by side, in the source's order.
    pub fn fetch_suspects(
        &self,
        tables: Pair<&dyn Table>,
        plan: &Plan,
        control: &Control,
        mut receive: impl FnMut(Pair<Batch>) -> Result<()>,
    ) -> Result<()> {
        let inputs = Pair::from_fn(|side| Vec::from_iter(plan.inputs(side).take(plan.width())));
        let (inputs, windows) = (inputs.as_ref().map(Vec::as_slice), self.windows(&self.suspects_by_source));
        // The target's rows are sorted into the source's windows first. Each carries its source row as a last column.
        let (mut spool, mut pieces) = (Spool::default(), vec![Vec::new(); windows.len()]);
        let window_of =
            |pair: &Suspect| windows.partition_point(|window| window.end <= self.stripe(Side::Source, pair.source));
        for window in self.windows(&self.suspects.sizes()) {
            control.cancel.check()?;
            let pairs = self.suspects_in(window)?;
            let mut batch =
                gather(tables.target, inputs.target, &Vec::from_iter(pairs.iter().map(|pair| pair.target)))?;
            batch.push(Series::from_iter(pairs.iter().map(|pair| pair.source)));
            let mut start = 0;
            while let Some(window) = pairs.get(start).map(window_of) {
                let end = pairs.partition_point(|pair| window_of(pair) <= window);
                pieces[window].push(spool.sizes().len());
                spool.push(frame::take(&batch, &Vec::from_iter(start as IdxSize..end as IdxSize))?)?;
                start = end;
            }
        }
        for pieces in pieces {
            let mut batches = pieces.into_iter().map(|piece| spool.get(piece)).collect::<Result<Vec<_>>>()?;
            let mut rows = Vec::new();
            for source_rows in batches.iter_mut().filter_map(Vec::pop) {
                rows.extend(source_rows.u32()?.into_no_null_iter());
            }
            let mut order = Vec::from_iter(0..rows.len() as IdxSize);
            order.sort_by_key(|&at| rows[at as usize]);
            rows.sort();
            let types = inputs.target.iter().map(|input| &input.stored);
            let (source, target) = rayon::join(
                || gather(tables.source, inputs.source, &rows),
                move || frame::take(&frame::concat_batches(&batches, types)?, &order),
            );
            receive(Pair::new(source?, target?))?;
        }
        Ok(())
    }
}
