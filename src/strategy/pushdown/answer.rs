//! Reads the join's result, each row of which counts a group of joined rows.

use polars::prelude::*;

use super::candidates::Candidates;
use super::joiner::{Joiner, Keep, Request};
use super::undecided::{Allowance, Hashes, Undecided};
use super::{most_listed, most_whole_rows};
use crate::base::error::Result;
use crate::base::pair::{Pair, Side};
use crate::config::Keying;
use crate::findings::digests::ValueHashes;
use crate::findings::{Differences, Kind, Recorder, Tally, segment_label};
use crate::plan::ColumnPlan;
use crate::plan::paired_forms::PairedForms;
use crate::sides::KeySet;
use crate::sides::keys::{count, sum_over};
use crate::sql::{FEW_DIFFERING, ForgivenLayout, Grouped, JoinLayout, Listed};
use crate::table::frame::{self, Batch, Cells};
use crate::table::types::Type;
use crate::table::value::Value;

/// The join's result rows, added up as they arrive.
pub struct Answer {
    pub layout: JoinLayout,
    keep: Keep,
    /// The sides' numbers of rows, and what was found in the rows that the backend decided.
    pub tally: Tally,
    pub recorder: Recorder,
    /// The rows that one side lacks and that were set aside, which the tally does not count as unpaired.
    pub unpaired_aside: Pair<u64>,
    /// The undecided rows whose keys are not in `set_aside`.
    undecided: Undecided,
    /// How many of those to keep the hashes of. It is 0 where the join does not list them.
    most_undecided: u64,
    /// The keys that an earlier join left undecided, none of whose rows are counted here.
    set_aside: Hashes,
    /// A key's rows must then be fetched from both sides, whichever has the one that differs.
    keys_may_repeat: bool,
    /// The key hashes of the differing rows, while they are wanted and few enough.
    pub listed: Option<Hashes>,
    /// The keys of those rows, while they are few. There are none where rows are best found by their hashes.
    pub listed_keys: Option<KeySet>,
    key_columns: Vec<ColumnPlan>,
    most_listed: usize,
    /// The join lists only its first differing rows.
    is_bounded: bool,
    /// Past `most_listed` the lowest hashes are kept, where otherwise all are dropped.
    lists_lowest: bool,
    /// The keys to take a preview from.
    pub candidates: Option<Candidates>,
}

/// One row of the join's result.
struct Group<'c> {
    cells: &'c [Cells],
    row: usize,
    /// How many joined rows it counts.
    joined: u64,
}

impl<'c> Group<'c> {
    fn cell(&self, column: usize) -> Value<'c> {
        self.cells[column].get(self.row)
    }

    fn figure(&self, column: usize) -> Result<u64> {
        sum_over(self.joined, &self.cell(column))
    }

    /// A figure that not every join has.
    fn figure_or_zero(&self, column: Option<usize>) -> Result<u64> {
        column.map_or(Ok(0), |column| self.figure(column))
    }
}

impl Answer {
    pub fn new(layout: JoinLayout, request: &Request, joiner: &Joiner<'_>) -> Result<Self> {
        let Joiner { plan, job, checked } = joiner;
        let table = &checked.tables.source;
        let mut tally = Tally { forgiven: vec![None; plan.values.len()], ..Tally::new(plan) };
        layout.forgiven.iter().for_each(|places| tally.forgiven[places.column] = Some(0));
        let most_whole_rows = most_whole_rows(plan, *job);
        let has_plain_keys = plan.keying == Keying::Unique && !plan.keys.iter().any(ColumnPlan::has_steps);
        let finds_by_keys = request.keep == Keep::Hashes && has_plain_keys && !plan.is_scoped();
        Ok(Self {
            layout,
            keep: request.keep,
            tally,
            recorder: Recorder::new(plan, request.needs(*job).without_values())?,
            unpaired_aside: Pair::default(),
            undecided: Undecided::default(),
            most_undecided: match request.listed() {
                Listed::Nothing | Listed::FirstDiffering => 0,
                _ => Allowance::new(table, *job).most_listed,
            },
            set_aside: request.undecided.as_ref().map(|undecided| undecided.hashes.clone()).unwrap_or_default(),
            keys_may_repeat: plan.keying != Keying::Unique,
            listed: (request.keep == Keep::Hashes).then(Hashes::default),
            listed_keys: finds_by_keys.then(KeySet::default),
            key_columns: plan.keys.clone(),
            most_listed: most_whole_rows.unwrap_or_else(|| most_listed(table)),
            is_bounded: request.is_for_hints,
            lists_lowest: most_whole_rows.is_some(),
            candidates: Candidates::new(plan, request.keep, *job),
        })
    }

    /// The rows that this join is the first to leave undecided, if there are any.
    pub fn undecided(&self) -> Option<&Undecided> {
        Some(&self.undecided).filter(|undecided| undecided.rows > 0)
    }

    pub fn add(&mut self, batch: &[Series], types: &[Type]) -> Result<()> {
        let cells = frame::cells(batch, types)?;
        let mut differing: [Vec<IdxSize>; 3] = Default::default();
        for row in 0..frame::height(batch) {
            let group = Group { cells: &cells, row, joined: count(&cells[self.layout.joined].get(row))? };
            let counts = self.count(&group)?;
            for kind in Kind::ALL.into_iter().filter(|kind| counts[*kind as usize] > 0) {
                differing[kind as usize].push(row as IdxSize);
                if self.keep != Keep::Keys {
                    self.count_segments(&group, kind, counts[kind as usize]);
                }
            }
        }
        for (kind, rows) in Kind::ALL.into_iter().zip(differing).filter(|(_, rows)| !rows.is_empty()) {
            match self.keep {
                Keep::Counts => {}
                Keep::Keys => self.record(kind, &frame::take(batch, &rows)?, types)?,
                Keep::Hashes => {
                    self.list(kind, &rows, &cells)?;
                    self.list_keys(kind, &rows, batch)?;
                    if let Some(candidates) = &mut self.candidates {
                        candidates.add(kind, batch, &rows, &self.layout)?;
                    }
                }
            }
        }
        Ok(())
    }

    /// Adds a group to the tally. Returns how many of its rows are added, removed and changed.
    fn count(&mut self, group: &Group<'_>) -> Result<[u64; 3]> {
        let rows = Pair::try_from_fn(|side| group.figure(self.layout.rows[side]))?;
        Side::BOTH.into_iter().for_each(|side| self.tally.rows[side] += rows[side]);
        let is_set_aside = self.sets_aside(group, rows)?;
        let Self { layout, tally, unpaired_aside, .. } = self;
        // The matching rows of a repeated key cannot be set aside, so its unparsed values are all counted here.
        if !is_set_aside || self.keys_may_repeat {
            for side in Side::BOTH {
                for &(column, place) in &layout.unparsed[side] {
                    tally.unparsed[side][column] += group.figure(place)?;
                }
            }
        }
        let unpaired = Pair::from_fn(|side| group.joined - rows[side.other()]);
        if is_set_aside {
            Side::BOTH.into_iter().for_each(|side| unpaired_aside[side] += unpaired[side]);
            return Ok([0; 3]);
        }
        let changed = group.figure_or_zero(layout.changed)?;
        Side::BOTH.into_iter().for_each(|side| tally.unpaired[side] += unpaired[side]);
        tally.changed += changed;
        for (total, column) in tally.mismatches.iter_mut().zip(layout.mismatches.clone()) {
            *total += group.figure(column)?;
        }
        for &ForgivenLayout { column, forgiven, unknown } in &layout.forgiven {
            tally.forgive(column, (group.figure(unknown)? == 0).then_some(group.figure(forgiven)?));
        }
        Ok([unpaired.target, unpaired.source, changed])
    }

    /// Whether the group's rows have to be compared here. `rows` is how many each side has in it.
    fn sets_aside(&mut self, group: &Group<'_>, rows: Pair<u64>) -> Result<bool> {
        let Self { layout, undecided, set_aside, .. } = self;
        let holder = |side: Side| if rows[side] > 0 { side } else { side.other() };
        let hashes = Pair::from_fn(|side| group.cell(layout.key_hashes[holder(side)]));
        if !set_aside.source.is_empty()
            && !hashes.source.is_null()
            && set_aside.source.contains(&count(&hashes.source)?)
        {
            return Ok(true);
        }
        let is_unsure = group.figure_or_zero(layout.unsure)? > 0;
        let undecided_rows = group.figure_or_zero(layout.undecided_rows)?;
        if !is_unsure && undecided_rows == 0 {
            return Ok(false);
        }
        undecided.rows += undecided_rows.max(1);
        Side::BOTH.into_iter().for_each(|side| undecided.side_rows[side] += rows[side]);
        undecided.is_unsure |= is_unsure;
        if let Some(column) = layout.undecided.filter(|column| !group.cell(*column).is_null()) {
            undecided.column = Some(group.figure(column)? as usize);
        }
        if undecided.rows <= self.most_undecided {
            for side in Side::BOTH {
                undecided.hashes[side].insert(count(&hashes[side])?);
            }
        }
        Ok(true)
    }

    fn count_segments(&mut self, group: &Group<'_>, kind: Kind, rows: u64) {
        for (segment, grouped) in self.layout.segments[kind.side()].iter().enumerate() {
            let label = segment_label(&grouped.value(|column| group.cell(column)));
            self.recorder.counted_segments.add(segment, label, kind, rows);
        }
    }

    fn list(&mut self, kind: Kind, rows: &[IdxSize], cells: &[Cells]) -> Result<()> {
        let Some(listed) = &mut self.listed else { return Ok(()) };
        for side in Side::BOTH {
            let holder = if kind == Kind::Changed { side } else { kind.side() };
            if holder != side && !self.keys_may_repeat {
                continue;
            }
            for &row in rows {
                let hash = cells[self.layout.key_hashes[holder]].get(row as usize);
                if hash.is_null() && self.is_bounded {
                    // This group is all the rows past the bound.
                    self.listed = None;
                    return Ok(());
                }
                listed[side].insert(count(&hash)?);
                if self.lists_lowest && listed[side].len() > self.most_listed {
                    listed[side].pop_last();
                }
            }
        }
        self.listed.take_if(|listed| listed.any(|hashes| hashes.len() > self.most_listed));
        Ok(())
    }

    fn list_keys(&mut self, kind: Kind, rows: &[IdxSize], batch: &[Series]) -> Result<()> {
        self.listed_keys.take_if(|keys| (keys.digests().len() + rows.len()) as u64 > FEW_DIFFERING);
        let Some(listed) = &mut self.listed_keys else { return Ok(()) };
        let shown = frame::take(&batch[self.layout.keys[kind.side()].clone()], rows)?;
        listed.insert_rows(&PairedForms::shown(&self.key_columns, kind.side(), &shown)?, rows.len());
        Ok(())
    }

    /// Each row of the batch is one differing row of this kind.
    fn record(&mut self, kind: Kind, batch: &[Series], types: &[Type]) -> Result<()> {
        let keys = &batch[self.layout.keys[kind.side()].clone()];
        let mut columns: Batch = keys.to_vec();
        if kind == Kind::Changed {
            for flags in &batch[self.layout.mismatches.clone()] {
                columns.push(flags.equal(0)?.into_series());
            }
        }
        let hashes = match self.layout.value_hashes {
            Some(places) => ValueHashes::from_backend(places.map(|at| &batch[at]))?,
            None => ValueHashes::Unknown,
        };
        let cells = frame::cells(batch, types)?;
        let labels_of = |grouped: &Grouped| {
            let label = |row| segment_label(&grouped.value(|column| cells[column].get(row)));
            StringChunked::from_iter((0..frame::height(batch)).map(label)).into_series()
        };
        let labels = self.layout.segments[kind.side()].iter().map(labels_of).collect();
        let kept = self.recorder.record(Differences { kind, columns }, &hashes, labels)?;
        if let Some(candidates) = &mut self.candidates {
            candidates.add(kind, batch, &kept, &self.layout)?;
        }
        Ok(())
    }
}
