//! A table less the rows that both sides store alike.

use std::ops::Range;

use polars::prelude::IdxSize;

use crate::base::error::Result;
use crate::base::pair::{Pair, Side};
use crate::plan::Input;
use crate::sources::parts::{Lines, Run, Table, part_starts};
use crate::table::frame::Batch;

/// The rows that are still to be paired.
pub struct OtherRows<'a> {
    table: &'a dyn Table,
    /// The table's parts that have such rows, each with where they are in it.
    parts: Vec<(usize, Vec<Range<IdxSize>>)>,
    sizes: Vec<usize>,
}

impl<'a> OtherRows<'a> {
    /// Leaves out the side's rows in these runs, no two of which may overlap.
    pub fn new(tables: Pair<&'a dyn Table>, side: Side, shared: &[Run]) -> Self {
        let table = tables[side];
        let mut left_out = Vec::from_iter(shared.iter().map(|run| run.start[side]..run.end()[side]));
        left_out.sort_unstable_by_key(|rows| rows.start);
        let mut left_out = left_out.into_iter().filter(|rows| !rows.is_empty()).peekable();
        let mut parts = Vec::new();
        let mut next = 0;
        for (part, (start, size)) in part_starts(table).into_iter().zip(table.part_sizes()).enumerate() {
            let mut ranges = Vec::new();
            while next < start + size {
                if let Some(rows) = left_out.next_if(|rows| rows.start == next) {
                    next = rows.end;
                    continue;
                }
                let end = left_out.peek().map_or(usize::MAX, |rows| rows.start).min(start + size);
                ranges.push((next - start) as IdxSize..(end - start) as IdxSize);
                next = end;
            }
            if !ranges.is_empty() {
                parts.push((part, ranges));
            }
        }
        let sizes = parts.iter().map(|(_, ranges)| ranges.iter().map(Range::len).sum()).collect();
        Self { table, parts, sizes }
    }

    /// The table's own part and rows for these rows of a part. `None` stands for all rows.
    fn in_table(&self, part: usize, rows: Option<&[IdxSize]>) -> (usize, Option<Vec<IdxSize>>) {
        let (own_part, ranges) = &self.parts[part];
        if self.sizes[part] == self.table.part_sizes()[*own_part] {
            return (*own_part, rows.map(<[_]>::to_vec));
        }
        let all = Vec::from_iter(ranges.iter().cloned().flatten());
        let own_rows = match rows {
            Some(rows) => rows.iter().map(|&row| all[row as usize]).collect(),
            None => all,
        };
        (*own_part, Some(own_rows))
    }
}

impl Table for OtherRows<'_> {
    fn part_sizes(&self) -> &[usize] {
        &self.sizes
    }

    fn read(&self, part: usize, inputs: &[&Input], rows: Option<&[IdxSize]>) -> Result<Batch> {
        let (part, rows) = self.in_table(part, rows);
        self.table.read(part, inputs, rows.as_deref())
    }

    fn lines(&self, hashed: &[&Input]) -> Option<Box<dyn Lines + '_>> {
        Some(Box::new(OtherLines { others: self, lines: self.table.lines(hashed)? }))
    }

    fn is_columnar(&self) -> bool {
        self.table.is_columnar()
    }
}

struct OtherLines<'a> {
    others: &'a OtherRows<'a>,
    lines: Box<dyn Lines + 'a>,
}

impl Lines for OtherLines<'_> {
    fn spelling(&self) -> String {
        self.lines.spelling()
    }

    fn read(
        &self,
        part: usize,
        inputs: &[&Input],
        rows: Option<&[IdxSize]>,
        hashes: &mut [u64],
    ) -> Result<(Batch, usize)> {
        let (part, rows) = self.others.in_table(part, rows);
        self.lines.read(part, inputs, rows.as_deref(), hashes)
    }
}
