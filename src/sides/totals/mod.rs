//! A side as `totals` compares it, with a row for each group.
//!
//! It takes a side's rows in scope, and gives rows that fit `Plan::of_totals`. A backend adds them up where it can,
//! as `backend` has it do. Otherwise the rows are read. Either way `groups` merges the parts of each group.
//! Read this file first.

mod backend;
mod groups;

use std::sync::Arc;

use self::groups::Groups;
use super::rows::{SideRows, SqlRows, with_keys};
use super::{Fit, Job, KeySet, OpenSide, Pick, Purpose, refused, scope};
use crate::base::control::Event;
use crate::base::error::{Error, Result};
use crate::base::may_leave::MayLeave;
use crate::base::pair::Side;
use crate::config::Strategy;
use crate::plan::paired_forms::PairedForms;
use crate::plan::{Input, Plan, is_comparable};
use crate::sources::parts::Table;
use crate::sql::{self, Refusal, Scoping, SqlTable, TotalsStatement};
use crate::table::frame::Spool;

/// Under `totals` each row tells by itself whether it is in the window, so no keys are joined.
const SCOPE: Pick = Pick::OwnScope { pairs_nulls: false };

pub(super) struct Totals<'a> {
    open: &'a mut OpenSide,
    /// The plan of the single rows, as they are read.
    plan: Plan,
    side: Side,
    job: Job<'a>,
    /// The groups that were picked, unless all are wanted.
    keys: Option<Arc<KeySet>>,
    /// Why the backend could not add the rows up itself.
    refusal: Option<Refusal>,
}

/// The statement with which the backend would add up this table. `None` where its rows are to be read.
pub fn statement(table: &SqlTable, plan: &Plan, side: Side, job: Job<'_>) -> Option<Result<TotalsStatement, Refusal>> {
    if job.comparison.strategy == Strategy::Local {
        return None;
    }
    let narrowed = Scoping { plan, side, table, other: None }.narrowed(false);
    let statement = narrowed.and_then(|narrowed| sql::totals(&narrowed, plan, side));
    Some(statement.map_err(|refusal| cannot_add(table, refusal)))
}

fn cannot_add(table: &SqlTable, Refusal(why): Refusal) -> Refusal {
    Refusal(format!("{} cannot add it up ({why})", table.dialect.name))
}

impl<'a> Totals<'a> {
    pub fn new(open: &'a mut OpenSide, plan: &Plan, side: Side, job: Job<'a>) -> Self {
        let mut plan = plan.as_read(false);
        // A batch with no column has no rows, so a bare count has to read one.
        if plan.inputs(side).next().is_none() {
            let columns = open.schema();
            let first = columns.iter().position(|column| is_comparable(&column.ty));
            plan.one_sided[side].extend(first.map(|at| Input::unchanged(at, &columns[at])));
        }
        Self { open, plan, side, job, keys: None, refusal: None }
    }

    /// The groups as the side's backend adds them up. `None` for a file, and where the rows have to be read.
    fn in_backend(&mut self) -> Result<Option<Spool>> {
        let Self { ref plan, side, job, .. } = *self;
        let OpenSide::Sql(open) = &mut *self.open else { return Ok(None) };
        let mut rows = SqlRows::new(open, plan, side, job);
        if let Some(keys) = &self.keys {
            rows.pick(&Pick::Keys(keys.clone()))?;
        }
        let compared = plan.of_totals();
        let mut all = Spool::default();
        for (run, table) in rows.tables() {
            let groups = match statement(&table, plan, side, job) {
                Some(Ok(statement)) => {
                    backend::add_up(open, &statement, plan, side, job)?.map_err(|refusal| cannot_add(&table, refusal))
                }
                Some(Err(refusal)) => Err(refusal),
                None => return Ok(None),
            };
            let groups = match groups {
                Ok(groups) => groups.into_rows()?,
                Err(Refusal(why)) if job.needs.may_leave < MayLeave::Rows => {
                    return Err(refused(job.comparison, Strategy::Pushdown, &why));
                }
                Err(refusal) => {
                    self.refusal = Some(refusal);
                    return Ok(None);
                }
            };
            let Some(keys) = &self.keys else { return Ok(Some(groups)) };
            for batch in groups.iter() {
                all.push(with_keys(&batch?, &compared, side, |key| keys.is_in_run(key, &run))?)?;
            }
        }
        Ok(Some(all))
    }

    /// Reads the single rows, and adds them up here.
    fn of_single_rows(&mut self) -> Result<Spool> {
        let Self { ref plan, side, job, .. } = *self;
        let mut rows = self.open.single_rows(plan, side, job)?;
        let picks = Vec::from_iter([SCOPE].into_iter().chain(self.keys.clone().map(Pick::Keys)));
        let fit = rows.pick_all(&picks)?;
        let mut table = rows.table()?;
        drop(rows);
        self.open.park();
        if fit != Fit::Exact {
            table = Arc::new(scope::by_own_rows(&*table, plan, side, job)?);
        }
        add_up_rows(&*table, plan, side, job)?.into_rows()
    }
}

impl SideRows for Totals<'_> {
    fn pick(&mut self, pick: &Pick) -> Result<Fit> {
        match pick {
            // With no `by`, there is just one group to pick.
            Pick::Keys(_) if self.plan.keys.is_empty() => {}
            Pick::Keys(keys) => self.keys = Some(keys.clone()),
            _ => return Err(Error::Internal("Groups can be picked only by their keys".into())),
        }
        Ok(Fit::Exact)
    }

    fn read(&mut self, _: Purpose) -> Result<Spool> {
        self.job.control.tell(Event::Phase("Adding up the totals"));
        match self.in_backend()? {
            Some(groups) => Ok(groups),
            None => self.of_single_rows(),
        }
    }

    fn remark(&self) -> Option<String> {
        self.refusal.as_ref().map(|Refusal(why)| format!("every row of the {} was read, as {why}", self.side))
    }
}

fn add_up_rows<'p>(table: &dyn Table, plan: &'p Plan, side: Side, job: Job<'p>) -> Result<Groups<'p>> {
    let mut groups = Groups::new(plan, side, job.control);
    let inputs = Vec::from_iter(plan.inputs(side).take(plan.width()));
    for (part, &size) in table.part_sizes().iter().enumerate().filter(|(_, size)| **size > 0) {
        job.control.advance(size)?;
        let batch = if inputs.is_empty() { Vec::new() } else { table.read(part, &inputs, None)? };
        let values = PairedForms::stored(plan.columns(), side, &batch)?;
        (0..size).try_for_each(|row| groups.add(1, |at| values.value(at, row)))?;
    }
    table.check_unchanged().map(|()| groups)
}
