//! The rows of files or of a frame. Picks are applied here, to what was read once.

use std::sync::Arc;

use polars::prelude::IdxSize;

use super::{Fit, Pick, Purpose, SharedTable, SideRows};
use crate::base::error::{Error, Result};
use crate::base::pair::Side;
use crate::plan::{Input, Plan};
use crate::sides::{Job, scope};
use crate::sources::files::{OpenFile, StoredRows};
use crate::sources::parts::{Lines, Notes, Table};
use crate::table::frame::{Batch, Spool};

/// An open file, and what has been read of it. A checksum comes back to a file several times.
pub struct HeldFile {
    pub file: Arc<OpenFile>,
    whole: Option<Arc<HeldRows>>,
    /// The rows that the window and the sample take, going by this side alone.
    in_scope: Option<Arc<HeldRows>>,
}

/// Some inputs of a file's rows, any of which can be read again.
struct HeldRows {
    inputs: Vec<Input>,
    table: SharedTable,
}

pub struct FileRows<'a> {
    held: &'a mut HeldFile,
    plan: &'a Plan,
    side: Side,
    job: Job<'a>,
    /// The whole file, or its rows in scope.
    base: Arc<HeldRows>,
    /// What further picks have left of `base`.
    picked: Option<Spool>,
}

impl HeldFile {
    pub fn new(file: OpenFile) -> Self {
        Self { file: Arc::new(file), whole: None, in_scope: None }
    }

    /// Fails if the file has changed since its rows were read.
    pub fn check_unchanged(&self) -> Result<()> {
        self.whole.as_ref().map_or(Ok(()), |whole| whole.check_unchanged())
    }

    fn whole(&mut self, plan: &Plan, side: Side, job: Job<'_>) -> Result<Arc<HeldRows>> {
        if let Some(whole) = self.whole.as_ref().filter(|whole| whole.has_inputs(plan, side)) {
            return Ok(whole.clone());
        }
        let file = &self.file;
        let StoredRows { table, bytes } = file.fetch(&Vec::from_iter(plan.inputs(side)), job.control)?;
        let facts = &mut job.control.trace.facts().sides[side];
        facts.rows_fetched = table.rows() as u64;
        facts.files = file.files;
        facts.bytes_fetched = bytes;
        let whole = HeldRows { inputs: plan.inputs(side).cloned().collect(), table };
        Ok(self.whole.insert(Arc::new(whole)).clone())
    }
}

impl HeldRows {
    /// `likely` is where the input is most often found.
    fn place_of(&self, input: &Input, likely: usize) -> Option<usize> {
        let is_it = |own: &Input| own.position == input.position && own.stored == input.stored;
        if self.inputs.get(likely).is_some_and(is_it) { Some(likely) } else { self.inputs.iter().position(is_it) }
    }

    fn has_inputs(&self, plan: &Plan, side: Side) -> bool {
        plan.inputs(side).enumerate().all(|(at, input)| self.place_of(input, at).is_some())
    }
}

impl Table for HeldRows {
    fn part_sizes(&self) -> &[usize] {
        self.table.part_sizes()
    }

    fn read(&self, part: usize, inputs: &[&Input], rows: Option<&[IdxSize]>) -> Result<Batch> {
        let places = inputs.iter().enumerate().map(|(at, input)| self.place_of(input, at));
        let places = places.collect::<Option<Vec<_>>>();
        let places = places.ok_or_else(|| Error::Internal("A column of a file was not read".into()))?;
        if self.is_columnar() || places.iter().copied().eq(0..places.len()) {
            return self.table.read(part, inputs, rows);
        }
        let width = places.iter().max().map_or(0, |last| last + 1);
        let batch = self.table.read(part, &Vec::from_iter(&self.inputs[..width]), rows)?;
        Ok(places.into_iter().map(|place| batch[place].clone()).collect())
    }

    fn lines(&self, hashed: &[&Input]) -> Option<Box<dyn Lines + '_>> {
        self.table.lines(hashed)
    }

    fn digest(&self, part: usize, input: &Input) -> Result<Option<u128>> {
        self.table.digest(part, input)
    }

    fn notes(&self) -> Option<&Notes> {
        self.table.notes()
    }

    fn is_columnar(&self) -> bool {
        self.table.is_columnar()
    }

    fn check_unchanged(&self) -> Result<()> {
        self.table.check_unchanged()
    }
}

impl<'a> FileRows<'a> {
    pub fn new(held: &'a mut HeldFile, plan: &'a Plan, side: Side, job: Job<'a>) -> Result<Self> {
        let base = held.whole(plan, side, job)?;
        Ok(Self { held, plan, side, job, base, picked: None })
    }

    fn current(&self) -> &dyn Table {
        match &self.picked {
            Some(picked) => picked,
            None => &*self.base,
        }
    }

    fn pick_own_scope(&mut self) -> Result<Fit> {
        let Self { plan, side, job, .. } = *self;
        if self.picked.is_some() {
            self.picked = Some(scope::by_own_rows(self.current(), plan, side, job)?);
        } else if let Some(in_scope) = self.held.in_scope.as_ref().filter(|rows| rows.has_inputs(plan, side)) {
            self.base = in_scope.clone();
        } else {
            let spool = scope::by_own_rows(self.current(), plan, side, job)?;
            self.base = Arc::new(HeldRows { inputs: plan.inputs(side).cloned().collect(), table: Arc::new(spool) });
            self.held.in_scope = Some(self.base.clone());
        }
        Ok(if plan.window_goes_by_key() { Fit::OwnRows } else { Fit::Exact })
    }
}

impl SideRows for FileRows<'_> {
    fn pick(&mut self, pick: &Pick) -> Result<Fit> {
        let Self { plan, side, job, .. } = *self;
        let table = self.current();
        let picked = match pick {
            Pick::OwnScope { .. } if !plan.is_scoped() => return Ok(Fit::Exact),
            Pick::OwnScope { .. } => return self.pick_own_scope(),
            Pick::Sample(sample) => {
                scope::by_own_rows(table, &Plan { sample: Some(*sample), ..plan.unscoped() }, side, job)?
            }
            Pick::Keys(keys) => scope::rows_with_keys(table, plan, side, job, |key| keys.digests().contains(&key))?,
            Pick::OtherKeys(others) if others.is_empty() => return Ok(Fit::Exact),
            Pick::OtherKeys(others) => {
                scope::rows_with_keys(table, plan, side, job, |key| others.binary_search(&key).is_err())?
            }
            Pick::Blocks(_) => return Ok(Fit::Unsupported),
            Pick::Places(places) => scope::rows_at(table, plan, side, job, places)?,
            Pick::Joined(_) | Pick::Numbers(..) => {
                return Err(Error::Internal("A file's rows were picked in SQL".into()));
            }
        };
        self.picked = Some(picked);
        Ok(Fit::Exact)
    }

    fn read(&mut self, _: Purpose) -> Result<Spool> {
        match self.picked.take() {
            Some(picked) => Ok(picked),
            None => scope::rows_with_keys(&*self.base, self.plan, self.side, self.job, |_| true),
        }
    }

    fn table(&mut self) -> Result<SharedTable> {
        Ok(match self.picked.take() {
            Some(picked) => Arc::new(picked),
            None => self.base.clone(),
        })
    }
}
