//! The rows of a SQL side. Picks become conditions in its statements, and what those let through is filtered here.

use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use super::{Fit, Pick, Purpose, SideRows, ranges};
use crate::base::error::{Error, Result};
use crate::base::pair::Side;
use crate::plan::Plan;
use crate::plan::paired_forms::PairedForms;
use crate::sides::{Job, KeySet, OpenSql};
use crate::sql::{self, Numbering, Refusal, Scoping, Selection, SqlTable, Statement};
use crate::table::frame::{self, Batch, Spool};

pub struct SqlRows<'a> {
    /// The side whose connection reads the rows.
    open: &'a mut OpenSql,
    plan: &'a Plan,
    side: Side,
    job: Job<'a>,
    /// The side's table, with the picks that need only one statement.
    table: SqlTable,
    keys: Option<Arc<KeySet>>,
    other_keys: Option<Arc<[u128]>>,
    numbers: Option<(Arc<Numbering>, Vec<u64>)>,
    /// So many rows may be left that `partition_on` is worth its connections.
    may_be_many: bool,
}

impl<'a> SqlRows<'a> {
    pub fn new(open: &'a mut OpenSql, plan: &'a Plan, side: Side, job: Job<'a>) -> Self {
        let table = open.table.clone();
        Self { open, plan, side, job, table, keys: None, other_keys: None, numbers: None, may_be_many: true }
    }

    /// The table as each statement is to read it, with the run of the picked keys that it is for.
    pub fn tables(&self) -> Vec<(Range<usize>, SqlTable)> {
        let Some(keys) = &self.keys else { return vec![(0..0, self.table.clone())] };
        let runs = keys.narrow(self.plan, &[(self.side, &self.table)]);
        runs.into_iter().map(|(run, mut tables)| (run, tables.remove(0))).collect()
    }

    /// Narrows the table to the window and the sample of `plan`, unless the backend cannot.
    fn narrow(&mut self, plan: &Plan, pairs_nulls: bool) -> Fit {
        let scoping = Scoping { plan, side: self.side, table: &self.table, other: None };
        match scoping.narrowed(pairs_nulls) {
            Ok(table) => {
                self.table = table;
                // The backend keeps any row of which it is unsure.
                if plan.window_goes_by_key() { Fit::OwnRows } else { Fit::Superset }
            }
            Err(Refusal(reason)) => {
                tracing::info!("The backend of the {} cannot pick its rows: {reason}", self.side);
                Fit::Unsupported
            }
        }
    }

    fn statements(&self, table: &SqlTable, purpose: Purpose) -> Result<Vec<Statement>> {
        let selections = match &self.numbers {
            Some((numbering, numbers)) => {
                numbers.chunks(table.dialect.most_listed).map(|some| Selection::Numbers(numbering, some)).collect()
            }
            None => vec![Selection::All],
        };
        let statement = |selection: &Selection<'_>| {
            let read = sql::read(table, self.plan, self.side, usize::MAX, selection)?;
            Ok(match purpose {
                Purpose::Comparison => read,
                Purpose::Trial => Statement { kind: "sample", ..read },
                Purpose::Lookup => Statement { kind: "lookup of keys", scans: Vec::new(), ..read },
            })
        };
        selections.iter().map(statement).collect()
    }
}

impl SideRows for SqlRows<'_> {
    fn pick(&mut self, pick: &Pick) -> Result<Fit> {
        let plan = self.plan;
        match pick {
            Pick::OwnScope { .. } if !plan.is_scoped() => {}
            Pick::OwnScope { pairs_nulls } => return Ok(self.narrow(plan, *pairs_nulls)),
            Pick::Sample(sample) => return Ok(self.narrow(&Plan { sample: Some(*sample), ..plan.unscoped() }, false)),
            Pick::Blocks(share) => match self.table.some_blocks(*share) {
                Some(table) => self.table = table,
                None => return Ok(Fit::Unsupported),
            },
            Pick::Joined(table) => self.table = (**table).clone(),
            Pick::Keys(keys) => self.keys = Some(keys.clone()),
            Pick::OtherKeys(digests) => self.other_keys = Some(digests.clone()),
            Pick::Numbers(numbering, numbers) => self.numbers = Some((numbering.clone(), numbers.clone())),
            Pick::Places(_) => return Err(Error::Internal("A SQL side's rows were picked by their places".into())),
        }
        self.may_be_many &= matches!(pick, Pick::OwnScope { .. } | Pick::OtherKeys(_));
        Ok(Fit::Exact)
    }

    fn read(&mut self, purpose: Purpose) -> Result<Spool> {
        let Self { plan, side, job, .. } = *self;
        let keys = self.keys.clone();
        let other_keys = self.other_keys.clone();
        let rows = Mutex::new(if self.may_be_many { Spool::for_a_side(job.control.memory) } else { Spool::default() });
        let keep = |mut batch: Batch, run: &Range<usize>| {
            count_bytes(&batch, side, job);
            if purpose != Purpose::Lookup {
                job.control.trace.facts().sides[side].rows_fetched += frame::height(&batch) as u64;
            }
            if let Some(keys) = &keys {
                batch = with_keys(&batch, plan, side, |key| keys.is_in_run(key, run))?;
            }
            if let Some(others) = other_keys.as_ref().filter(|others| !others.is_empty()) {
                batch = with_keys(&batch, plan, side, |key| others.binary_search(&key).is_err())?;
            }
            rows.lock().unwrap_or_else(PoisonError::into_inner).push(batch)
        };
        for (run, table) in self.tables() {
            if self.may_be_many
                && let Some(statements) = ranges::statements(self.open, &table, plan, side)?
            {
                ranges::fetch(self.open, &statements, job.control, |batch| keep(batch, &run))?;
                continue;
            }
            for statement in self.statements(&table, purpose)? {
                self.open.connection()?.fetch(&statement, &mut |batch| keep(batch, &run))?;
            }
        }
        Ok(rows.into_inner().unwrap_or_else(PoisonError::into_inner))
    }
}

/// The rows of a stored batch whose keys' digests pass the test.
pub fn with_keys(batch: &Batch, plan: &Plan, side: Side, test: impl Fn(u128) -> bool) -> Result<Batch> {
    let keys = PairedForms::stored(&plan.keys, side, batch)?;
    let numbered = (0..).zip(keys.digests(frame::height(batch)));
    let kept = Vec::from_iter(numbered.filter(|(_, key)| test(*key)).map(|(row, _)| row));
    frame::take(batch, &kept)
}

/// Adds a batch that has left the side's backend to the run's report, and gives its bytes.
pub fn count_bytes(batch: &Batch, side: Side, job: Job<'_>) -> usize {
    let bytes: usize = batch.iter().map(|series| series.estimated_size()).sum();
    job.control.trace.facts().sides[side].bytes_fetched += bytes as u64;
    bytes
}
