//! Some keys, by which rows are read again.

use std::ops::Range;

use indexmap::IndexSet;

use crate::base::error::Result;
use crate::base::pair::Side;
use crate::findings::{Kind, RowSets};
use crate::plan::Plan;
use crate::plan::paired_forms::PairedForms;
use crate::sql::SqlTable;
use crate::table::value::Value;

/// Past this many keys, reading the whole side beats listing them.
pub const MOST_LISTED_KEYS: usize = 50_000;
/// The listed keys are bounded in bytes too, since with no key each is a whole row.
const MOST_BYTES_LISTED: usize = 32 << 20;
const MOST_PER_STATEMENT: usize = 5_000;

#[derive(Clone, Default)]
pub struct KeySet {
    digests: IndexSet<u128>,
    /// The values of the first keys, up to `MOST_LISTED_KEYS` and `MOST_BYTES_LISTED`.
    values: Vec<Vec<Value<'static>>>,
    listed_bytes: usize,
}

impl KeySet {
    /// The keys of all these differing rows.
    pub fn of_rows(rows: &RowSets, plan: &Plan) -> Result<Self> {
        Self::of_kinds(rows, &Kind::ALL, plan)
    }

    /// The keys of the differing rows of these kinds.
    pub fn of_kinds(rows: &RowSets, kinds: &[Kind], plan: &Plan) -> Result<Self> {
        Ok(Self::gather(rows, kinds, plan, usize::MAX)?.unwrap_or_default())
    }

    /// The keys of these differing rows, or `None` where there are more than `most`.
    pub fn of_few_rows(rows: &RowSets, plan: &Plan, most: usize) -> Result<Option<Self>> {
        Self::gather(rows, &Kind::ALL, plan, most)
    }

    fn gather(rows: &RowSets, kinds: &[Kind], plan: &Plan, most: usize) -> Result<Option<Self>> {
        let mut all = Self::default();
        for set in kinds.iter().map(|&kind| rows.of(kind)) {
            for (at, &height) in set.batches.sizes().iter().enumerate() {
                let batch = set.batches.first_columns(at, set.key_count)?;
                all.insert_rows(&PairedForms::shown(&plan.keys, set.kind.side(), &batch)?, height);
                if all.digests().len() > most {
                    return Ok(None);
                }
            }
        }
        Ok(Some(all))
    }

    pub fn insert_rows(&mut self, keys: &PairedForms<'_>, rows: usize) {
        keys.digests(rows).enumerate().for_each(|(row, digest)| self.insert(digest, || keys.values(row)));
    }

    pub fn insert(&mut self, digest: u128, values: impl FnOnce() -> Vec<Value<'static>>) {
        if self.digests.insert(digest) && self.values.len() < MOST_LISTED_KEYS && self.listed_bytes < MOST_BYTES_LISTED
        {
            let values = values();
            self.listed_bytes += values.iter().map(|value| size_of::<Value>() + value.heap_bytes()).sum::<usize>();
            self.values.push(values);
        }
    }

    pub fn retain(&mut self, is_kept: impl Fn(u128) -> bool) {
        let mut digests = self.digests.iter();
        self.values.retain(|_| digests.next().is_some_and(|digest| is_kept(*digest)));
        self.digests.retain(|digest| is_kept(*digest));
    }

    pub fn digests(&self) -> &IndexSet<u128> {
        &self.digests
    }

    /// Whether the key is in one of the runs that [`Self::narrow`] gave. A statement may give the rows of others too.
    pub fn is_in_run(&self, digest: u128, run: &Range<usize>) -> bool {
        self.digests.get_index_of(&digest).is_some_and(|place| run.contains(&place))
    }

    /// Whether one statement can ask the table for just these keys.
    pub fn can_narrow(&self, plan: &Plan, side: Side, table: &SqlTable) -> bool {
        let are_few = self.digests.len() <= table.most_keys(&self.values).min(MOST_PER_STATEMENT);
        are_few && self.values.len() == self.digests.len() && table.with_keys(plan, side, &self.values).is_some()
    }

    /// Runs of the keys, each with the tables narrowed to at least its rows. There is one run where any table cannot be.
    pub fn narrow(&self, plan: &Plan, tables: &[(Side, &SqlTable)]) -> Vec<(Range<usize>, Vec<SqlTable>)> {
        let most = tables.iter().map(|(_, table)| table.most_keys(&self.values)).fold(MOST_PER_STATEMENT, usize::min);
        let run = |(at, keys): (usize, &[Vec<Value<'static>>])| {
            let narrowed = tables.iter().map(|(side, table)| table.with_keys(plan, *side, keys));
            let first = at * most;
            Some((first..first + keys.len(), narrowed.collect::<Option<_>>()?))
        };
        let are_listed = self.values.len() == self.digests.len();
        let runs = are_listed.then(|| self.values.chunks(most).enumerate().map(run).collect());
        let whole = || vec![(0..self.digests.len(), tables.iter().map(|(_, table)| (*table).clone()).collect())];
        runs.flatten().unwrap_or_else(whole)
    }
}
