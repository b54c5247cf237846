//! Reads a side from start to end, a few parts at a time, as fingerprints.

use std::ops::Range;

use polars::prelude::IdxSize;
use rayon::prelude::*;

use super::ascents::Ascents;
use super::fingerprint::{Fingerprint, Fingerprinter, Size};
use crate::base::control::Control;
use crate::base::error::{Error, Result};
use crate::base::pair::Side;
use crate::plan::Input;
use crate::sources::parts::{Table, gather};
use crate::table::frame::{self, Batch};

const PARTS_PER_THREAD: usize = 4;

pub struct Scan<'a> {
    side: Side,
    table: &'a dyn Table,
    fingerprinter: &'a Fingerprinter<'a>,
    control: &'a Control,
    next_part: usize,
    rows_read: usize,
    /// The rows that were read and are not yet dealt with.
    pub pending: Vec<Fingerprint>,
    /// The parts that they came from, so that a row that differs need not be read again.
    kept: Vec<KeptPart>,
    /// The pending hashes leave out the plain columns.
    pub defers: bool,
    pub ascents: Ascents,
    /// How many values of each key and compared column are unparsed.
    pub unparsed: Vec<u64>,
    /// The rows of each part that was read, and their size.
    pub sizes: Vec<(Range<usize>, Size)>,
}

struct KeptPart {
    part: usize,
    rows: Range<usize>,
    batch: Batch,
}

/// Fails for a table whose rows cannot be numbered in 32 bits.
pub fn check_size(side: Side, table: &dyn Table) -> Result<()> {
    if u32::try_from(table.rows()).is_err() {
        return Err(Error::Config(format!(
            "The {side} has {} rows, more than a local comparison can hold. Compare it in its database, or in slices.",
            table.rows()
        )));
    }
    Ok(())
}

impl<'a> Scan<'a> {
    pub fn new(
        side: Side,
        table: &'a dyn Table,
        fingerprinter: &'a Fingerprinter<'a>,
        control: &'a Control,
    ) -> Result<Self> {
        Ok(Self {
            side,
            table,
            fingerprinter,
            control,
            next_part: 0,
            rows_read: 0,
            pending: Vec::new(),
            kept: Vec::new(),
            defers: fingerprinter.can_defer,
            ascents: Ascents::default(),
            unparsed: vec![0; fingerprinter.plan().width()],
            sizes: Vec::new(),
        })
    }

    /// The rows that are pending or not yet read.
    pub fn rows_left(&self) -> usize {
        self.table.rows() - self.rows_read + self.pending.len()
    }

    /// Reads on until enough rows are pending to keep every core busy, or the side ends.
    pub fn top_up(&mut self) -> Result<()> {
        let first_pending = self.pending.first().map_or(self.rows_read, |entry| entry.row as usize);
        self.kept.retain(|kept| kept.rows.end > first_pending);
        // One part comes first, to learn how long the rows are.
        if self.rows_read == 0 {
            self.read_up_to(1, 1)?;
        }
        let threads = rayon::current_num_threads();
        let by_cells = (threads << 19).min(self.fingerprinter.most_cells) / self.fingerprinter.plan().width();
        let most_bytes = (threads << 25).min(self.control.memory.share(16));
        // Later parts may have far longer rows, so only a few are read before the bytes are counted again.
        while self.next_part < self.table.part_sizes().len() {
            let wanted = by_cells.min(most_bytes / self.pending_row_bytes().max(1)).max(2);
            if self.pending.len() >= wanted {
                break;
            }
            self.read_up_to(wanted, PARTS_PER_THREAD * threads)?;
        }
        Ok(())
    }

    /// The average size of the rows in the parts that are pending, or else in the last that was read.
    fn pending_row_bytes(&self) -> usize {
        let first = self.pending.first().map_or(self.rows_read.saturating_sub(1), |entry| entry.row as usize);
        let parts = &self.sizes[self.sizes.partition_point(|(rows, _)| rows.end <= first)..];
        let rows: usize = parts.iter().map(|(rows, _)| rows.len()).sum();
        parts.iter().map(|(_, size)| size.bytes).sum::<usize>() / rows.max(1)
    }

    fn read_up_to(&mut self, wanted: usize, most_parts: usize) -> Result<()> {
        let sizes = &self.table.part_sizes()[self.next_part..];
        let earlier = self.pending.len();
        let mut rows = earlier;
        let mut count = 0;
        while count < sizes.len().min(most_parts) && rows < wanted {
            rows += sizes[count];
            count += 1;
        }
        self.pending.extend((self.rows_read..self.rows_read + rows - earlier).map(Fingerprint::of_row));

        let mut parts = Vec::new();
        let mut rest = &mut self.pending[earlier..];
        for &size in &sizes[..count] {
            let entries;
            (entries, rest) = rest.split_at_mut(size);
            parts.push((self.next_part, self.rows_read, entries));
            self.next_part += 1;
            self.rows_read += size;
        }
        let fill = |(part, first_row, entries): (usize, usize, &mut [Fingerprint])| {
            self.control.advance(entries.len())?;
            let read = self.fingerprinter.fill(self.side, self.table, part, entries, self.defers)?;
            let ascents = Ascents::of_part(entries.iter().map(Fingerprint::key));
            Ok((part, first_row..first_row + entries.len(), read, ascents))
        };
        let parts = parts.into_par_iter().filter(|(.., entries)| !entries.is_empty());
        for (part, rows, read, ascents) in parts.map(fill).collect::<Result<Vec<_>>>()? {
            self.ascents.append(&ascents);
            self.sizes.push((rows.clone(), read.size));
            self.kept.extend(read.batch.map(|batch| KeptPart { part, rows, batch }));
            self.unparsed.iter_mut().zip(read.unparsed).for_each(|(total, count)| *total += count);
        }
        Ok(())
    }

    /// Whether a pending row can be had without decoding a whole part again.
    pub fn has_at_hand(&self, row: u32) -> bool {
        !self.table.is_columnar() || self.kept.iter().any(|kept| kept.rows.contains(&(row as usize)))
    }

    /// The part that holds a pending row, and the numbers of its rows. Only while it `defers`.
    pub fn holding(&self, row: usize) -> (&Batch, Range<usize>) {
        let kept = &self.kept[self.kept.partition_point(|kept| kept.rows.end <= row)];
        (&kept.batch, kept.rows.clone())
    }

    /// Some pending entries, with hashes that cover every column.
    pub fn completed(&self, mut entries: Vec<Fingerprint>) -> Result<Vec<Fingerprint>> {
        if self.defers && !entries.is_empty() {
            let plan = self.fingerprinter.plan();
            let rows = Vec::from_iter(entries.iter().map(|entry| entry.row));
            let batch = gather(self, &Vec::from_iter(plan.inputs(self.side).take(plan.width())), &rows)?;
            self.fingerprinter.complete(self.side, &batch, &mut entries)?;
        }
        Ok(entries)
    }

    /// Hands over the rows that are left.
    pub fn drain(&mut self, mut take: impl FnMut(&[Fingerprint]) -> Result<()>) -> Result<()> {
        let pending = std::mem::take(&mut self.pending);
        self.pending = self.completed(pending)?;
        self.defers = false;
        loop {
            self.top_up()?;
            if self.pending.is_empty() {
                return Ok(());
            }
            self.kept.clear();
            take(&self.pending)?;
            self.pending.clear();
        }
    }
}

/// The side, with the parts that are still in memory read from there.
impl Table for Scan<'_> {
    fn part_sizes(&self) -> &[usize] {
        self.table.part_sizes()
    }

    fn read(&self, part: usize, inputs: &[&Input], rows: Option<&[IdxSize]>) -> Result<Batch> {
        match (self.kept.iter().find(|kept| kept.part == part), rows) {
            (Some(kept), Some(rows)) if inputs.len() <= kept.batch.len() => {
                frame::take(&kept.batch[..inputs.len()], rows)
            }
            _ => self.table.read(part, inputs, rows),
        }
    }
}
