//! The differing rows of a run, kept until the outputs are made.

use std::collections::HashSet;

use polars::prelude::*;

use super::{Detail, Differences, Kind, Sink};
use crate::base::error::Result;
use crate::base::pair::Side;
use crate::plan::Plan;
use crate::table::frame::{self, Batch, Cells, Spool};
use crate::table::types::Type;
use crate::table::value::Value;

/// The added, the removed or the changed rows, laid out as in [`Differences`].
pub struct RowSet {
    pub kind: Kind,
    pub names: Vec<String>,
    pub types: Vec<Type>,
    pub key_count: usize,
    /// How many columns at the end say whether a compared column matches.
    flag_count: usize,
    pub batches: Spool,
}

/// Where a row is in a [`RowSet`].
pub struct RowPlace {
    batch: usize,
    row: usize,
}

impl RowSet {
    pub fn new(plan: &Plan, kind: Kind, detail: Detail) -> Self {
        let side = kind.side();
        let mut columns: Vec<_> =
            plan.keys.iter().map(|key| (key.name.clone(), key.inputs[side].shown_type())).collect();
        let values = |side: Side, suffix: &'static str| {
            plan.values.iter().map(move |column| (format!("{}{suffix}", column.name), column.inputs[side].shown_type()))
        };
        match (kind, detail) {
            (Kind::Changed, Detail::Rows) => {
                columns.extend(values(Side::Source, "_source").chain(values(Side::Target, "_target")))
            }
            (_, Detail::Rows) => {
                columns.extend(values(side, ""));
                columns.extend(plan.one_sided[side].iter().map(|input| (input.name.clone(), input.shown_type())));
            }
            _ => {}
        }
        let flag_count = if kind == Kind::Changed { plan.values.len() } else { 0 };
        columns.extend(values(side, "_is_match").take(flag_count).map(|(name, _)| (name, Type::Boolean)));
        let (mut names, types): (Vec<String>, _) = columns.into_iter().unzip();
        // A key may be named like a generated column, such as `x_source` beside `x`.
        let mut taken = HashSet::new();
        for name in &mut names {
            while !taken.insert(name.clone()) {
                name.push('_');
            }
        }
        Self { kind, names, types, key_count: plan.keys.len(), flag_count, batches: Spool::default() }
    }

    pub fn len(&self) -> usize {
        self.batches.sizes().iter().sum()
    }

    /// Up to `limit` rows, lowest keys first, holding few more than that at any time.
    pub fn lowest(&self, limit: usize) -> Result<Batch> {
        let mut held = Vec::new();
        let mut rows = 0;
        for batch in self.batches.iter() {
            let batch = batch?;
            rows += frame::height(&batch);
            held.push(batch);
            if rows / 2 > limit {
                held = vec![self.sorted(&held, limit)?];
                rows = limit;
            }
        }
        self.sorted(&held, limit)
    }

    /// Drops all but the `limit` rows with the lowest keys.
    pub fn keep_lowest(&mut self, limit: usize) -> Result<()> {
        let lowest = self.lowest(limit)?;
        self.batches = Spool::default();
        self.batches.push(lowest)
    }

    /// Where up to `limit` rows are, lowest keys first. Only the keys are read.
    pub fn lowest_places(&self, limit: usize) -> Result<Vec<RowPlace>> {
        let key_types = &self.types[..self.key_count];
        let mut held = Vec::new();
        let lowest = |held: &[Batch]| {
            let batch = frame::concat_batches(held, key_types.iter().chain([&Type::INT64; 2]))?;
            frame::take(&batch, &frame::lowest_keys(&batch, key_types, limit)?)
        };
        let mut held_rows = 0;
        for (at, &rows) in self.batches.sizes().iter().enumerate() {
            let mut keys = self.batches.first_columns(at, self.key_count)?;
            keys.extend([Series::from_iter(std::iter::repeat_n(at as i64, rows)), Series::from_iter(0..rows as i64)]);
            held.push(keys);
            held_rows += rows;
            if held_rows / 2 > limit {
                held = vec![lowest(&held)?];
                held_rows = limit;
            }
        }
        let batch = lowest(&held)?;
        let batches = batch[self.key_count].i64()?;
        let rows = batch[self.key_count + 1].i64()?;
        let places = batches.into_no_null_iter().zip(rows.into_no_null_iter());
        Ok(places.map(|(batch, row)| RowPlace { batch: batch as usize, row: row as usize }).collect())
    }

    /// What `read` makes of each of these rows. One batch is in memory at a time, since values can be long.
    pub fn map_rows<T>(&self, places: &[RowPlace], read: impl Fn(&[Cells], usize) -> T) -> Result<Vec<T>> {
        let mut by_batch = Vec::from_iter(places.iter().enumerate());
        by_batch.sort_by_key(|(_, place)| place.batch);
        let mut made = Vec::new();
        for together in by_batch.chunk_by(|a, b| a.1.batch == b.1.batch) {
            let rows = Vec::from_iter(together.iter().map(|(_, place)| place.row as IdxSize));
            let cells = self.cells(&frame::take(&self.batches.get(together[0].1.batch)?, &rows)?)?;
            made.extend(together.iter().enumerate().map(|(row, (rank, _))| (*rank, read(&cells, row))));
        }
        made.sort_by_key(|(rank, _)| *rank);
        Ok(made.into_iter().map(|(_, value)| value).collect())
    }

    fn sorted(&self, batches: &[Batch], limit: usize) -> Result<Batch> {
        let batch = frame::concat_batches(batches, &self.types)?;
        frame::take(&batch, &frame::lowest_keys(&batch, &self.types[..self.key_count], limit)?)
    }

    pub fn cells(&self, batch: &[Series]) -> Result<Vec<Cells>> {
        frame::cells(batch, &self.types)
    }

    /// Where a changed row has a side's value of the compared column at this place.
    pub fn place_of(&self, side: Side, column: usize) -> usize {
        self.key_count + side as usize * self.flag_count + column
    }

    /// The places, among the compared columns, of those that differ on a row.
    pub fn differing<'c>(&self, cells: &'c [Cells], row: usize) -> impl Iterator<Item = usize> + use<'c> {
        let flags = cells[cells.len() - self.flag_count..].iter().enumerate();
        flags.filter(move |(_, flag)| flag.get(row) == Value::Boolean(false)).map(|(place, _)| place)
    }

    /// The batch, or its first columns, under this set's names.
    pub fn frame(&self, batch: &[Series]) -> Result<DataFrame> {
        let columns = batch.iter().zip(&self.names).map(|(series, name)| series.clone().with_name(name.into()).into());
        Ok(DataFrame::new(frame::height(batch), columns.collect())?)
    }
}

/// The added, the removed and the changed rows, all in the same detail.
pub struct RowSets {
    detail: Detail,
    sets: [RowSet; 3],
}

impl RowSets {
    pub fn new(plan: &Plan, detail: Detail) -> Self {
        Self { detail, sets: Kind::ALL.map(|kind| RowSet::new(plan, kind, detail)) }
    }

    /// Empty sets for all the drift, accepted or not. Two texts follow the keys: the row's digest, which is empty where
    /// it is unknown, and a 1 or a 0 for whether a baseline accepted each difference.
    pub fn of_drift(plan: &Plan) -> Self {
        let mut drift = Self::new(plan, Detail::Keys);
        for set in &mut drift.sets {
            for name in ["accepted", "digest"] {
                set.names.insert(set.key_count, name.into());
                set.types.insert(set.key_count, Type::Text);
            }
        }
        drift
    }

    /// Sets that hold each row's keys and then so many texts.
    pub fn with_texts(plan: &Plan, texts: usize) -> Self {
        let mut sets = Self::new(&plan.keys_alone(), Detail::Keys);
        for set in &mut sets.sets {
            set.names.extend((0..texts).map(|at| at.to_string()));
            set.types.extend(vec![Type::Text; texts]);
        }
        sets
    }

    pub fn of(&self, kind: Kind) -> &RowSet {
        &self.sets[kind as usize]
    }

    pub fn of_mut(&mut self, kind: Kind) -> &mut RowSet {
        &mut self.sets[kind as usize]
    }
}

impl Sink for RowSets {
    fn detail(&self) -> Detail {
        self.detail
    }

    fn accept(&mut self, differences: Differences) -> Result<()> {
        self.sets[differences.kind as usize].batches.push(differences.columns)
    }
}
