//! Runs the join once, listing as much as a request asks for.

use super::answer::Answer;
use super::suspects::{MOST_ROWS_FOR_HINTS, wants_rows_for_hints};
use super::undecided::Undecided;
use super::{Checked, listing, most_whole_rows, refusing};
use crate::base::control::Event;
use crate::base::error::Result;
use crate::base::may_leave::MayLeave;
use crate::base::pair::{Pair, Side};
use crate::config::Keying;
use crate::findings::baseline::Baseline;
use crate::findings::{Detail, Needs};
use crate::plan::Plan;
use crate::sides::{Job, OpenSides, keys};
use crate::sql::{self, Join, Listed, Numbering, Omitted, SqlTable};
use crate::strategy::Halt;
use crate::table::frame;

/// What is kept of the differing rows that a join finds.
#[derive(Clone, Copy, PartialEq)]
pub enum Keep {
    Counts,
    Keys,
    /// The hashes of their keys, by which the rows are then read.
    Hashes,
}

/// What one join is asked for.
#[derive(Clone)]
pub struct Request {
    pub keep: Keep,
    /// The backend is to fill the results table, which then needs no key from here.
    pub lists_in_place: bool,
    pub lists_undecided: bool,
    /// Only hints want the differing rows, so the join lists no more than a few.
    pub is_for_hints: bool,
    /// What an earlier join left undecided. This one sets all the rows of those keys aside.
    pub undecided: Option<Undecided>,
}

pub struct Joiner<'a> {
    pub checked: &'a Checked,
    /// The plan, with the keying that the keys turned out to need.
    pub plan: Plan,
    pub job: Job<'a>,
}

/// A job's needs, less the results table if the backend fills that itself.
fn needs_here(job: Job<'_>, lists_in_place: bool) -> Needs<'_> {
    Needs { fills_results: job.needs.fills_results && !lists_in_place, ..job.needs }
}

impl Keep {
    pub fn new(plan: &Plan, job: Job<'_>, lists_in_place: bool) -> Self {
        let needs = needs_here(job, lists_in_place);
        let wants_values = needs.detail == Detail::Rows || needs.wants_digests();
        if !needs.wants_keys() || most_whole_rows(plan, job) == Some(0) {
            Self::Counts
        } else if plan.keying == Keying::Keyless || (wants_values && needs.may_leave == MayLeave::Rows) {
            Self::Hashes
        } else {
            Self::Keys
        }
    }
}

impl Request {
    pub fn new(plan: &Plan, job: Job<'_>, lists_in_place: bool) -> Self {
        Self {
            keep: Keep::new(plan, job, lists_in_place),
            lists_in_place,
            lists_undecided: false,
            is_for_hints: false,
            undecided: None,
        }
    }

    pub fn listed(&self) -> Listed {
        if self.is_for_hints {
            Listed::FirstDiffering
        } else if self.keep != Keep::Counts || self.undecided.is_some() {
            Listed::Differing
        } else if self.lists_undecided {
            Listed::Undecided
        } else {
            Listed::Nothing
        }
    }

    /// What is still needed of the differing rows here.
    pub fn needs<'a>(&self, job: Job<'a>) -> Needs<'a> {
        needs_here(job, self.lists_in_place)
    }

    /// The plan that the join follows. It counts no segments where every differing row is read anyway.
    pub fn plan(&self, plan: &Plan, job: Job<'_>) -> Plan {
        let mut plan = plan.clone();
        if self.keep == Keep::Hashes && job.needs.may_leave == MayLeave::Rows {
            plan.segments.clear();
        }
        plan
    }
}

impl<'a> Joiner<'a> {
    pub fn new(checked: &'a Checked, plan: &Plan, job: Job<'a>) -> Self {
        Self { checked, plan: Plan { keying: checked.keying(plan), ..plan.clone() }, job }
    }

    pub fn listing(&self) -> Option<String> {
        listing::in_place(&self.checked.tables, &self.plan, self.job, self.checked.pairs_nulls())
    }

    pub fn can_list_undecided(&self) -> bool {
        self.compile(&self.plan, Listed::Undecided).is_ok()
    }

    /// The request, changed so that its join also lists the few rows that hints need, which spares a second join.
    /// `None` where the backend cannot bound that list, or the tables may be too large for hints.
    pub fn with_hints(&self, request: &Request, sides: &mut OpenSides) -> Result<Option<Request>> {
        let is_plain = self.plan.keying == Keying::Unique && self.plan.segments.is_empty();
        if !is_plain || request.listed() != Listed::Nothing || !wants_rows_for_hints(self.job) {
            return Ok(None);
        }
        if self.compile(&self.plan, Listed::FirstDiffering).is_err() || self.numberings().is_none() {
            return Ok(None);
        }
        let rows = match self.checked.keys.source.rows {
            Some(rows) => Some(rows),
            None => sides.shared_connection()?.row_estimate(&self.checked.tables.source.relation)?,
        };
        // An estimate may be a little off.
        let is_small = rows.is_none_or(|rows| rows <= MOST_ROWS_FOR_HINTS + MOST_ROWS_FOR_HINTS / 10);
        Ok(is_small.then(|| Request { keep: Keep::Hashes, is_for_hints: true, ..request.clone() }))
    }

    /// How each side's rows are found by the hashes that the join lists. `None` for tables that are too wide for that.
    pub fn numberings(&self) -> Option<Pair<Numbering>> {
        let read_plan = self.job.as_read(&self.plan);
        let of_side = |side: Side| {
            let table = &self.checked.tables[side];
            let numbering = Numbering::of_keys(table, &self.plan, side).ok();
            numbering.filter(|numbering| numbering.can_pick(table, &read_plan, side)).ok_or(())
        };
        Pair::try_from_fn(of_side).ok()
    }

    fn compile(&self, plan: &Plan, listed: Listed) -> Result<Join, Halt> {
        let tables = &self.checked.tables;
        // The sides' counts make up for omitted rows. Counting anything but a whole table could cost as much as the join.
        let most_omitted = if plan.keying != Keying::Unique || !tables.all(SqlTable::is_whole_table) {
            Omitted::Nothing
        } else if listed >= Listed::Differing || !plan.segments.is_empty() {
            Omitted::Identical
        } else {
            Omitted::IdenticalAndAdded
        };
        Join::omitting(tables.as_ref(), plan, self.checked.pairs_nulls(), listed, most_omitted)
            .map_err(refusing(tables))
    }

    /// Where only keys are kept, the backend also hashes the values that a baseline's digests stand for.
    fn compile_for(&self, request: &Request) -> Result<Join, Halt> {
        let plan = request.plan(&self.plan, self.job);
        let needs = self.job.needs;
        if request.keep != Keep::Keys || !needs.wants_digests() {
            return self.compile(&plan, request.listed());
        }
        match self.compile(&plan, Listed::Hashed) {
            // The counts need no digest, and saving a baseline says so if it lacks one.
            Err(Halt::Refused(_)) if !needs.baseline.is_some_and(Baseline::has_digests) => {
                self.compile(&plan, request.listed())
            }
            join => join,
        }
    }

    pub fn run(&self, sides: &mut OpenSides, request: &Request) -> Result<Answer, Halt> {
        let Join { statement, layout, .. } = self.compile_for(request)?;
        let mut answer = Answer::new(layout, request, self)?;
        self.job.control.tell(Event::Phase("Joining the tables"));
        let mut has_answer = false;
        sides.shared_connection()?.fetch(&statement, &mut |batch| {
            has_answer |= frame::height(&batch) > 0;
            answer.add(&batch, &statement.types)
        })?;
        if statement.is_one_row && !has_answer {
            return Err(keys::missing_count().into());
        }
        if matches!(request.listed(), Listed::Nothing | Listed::FirstDiffering) && answer.undecided().is_some() {
            // Other rows were set aside with the undecided ones, and another join follows.
            return Ok(answer);
        }
        if answer.layout.omitted > Omitted::Nothing {
            self.count_omitted(sides, &mut answer)?;
        }
        let has_moved = |side: Side| self.checked.keys[side].rows.is_some_and(|rows| rows != answer.tally.rows[side]);
        if Side::BOTH.into_iter().any(has_moved) {
            return Err(keys::unstable().into());
        }
        Ok(answer)
    }

    /// Each paired row is one of either side, so the sides' counts tell how many the join left out.
    fn count_omitted(&self, sides: &mut OpenSides, answer: &mut Answer) -> Result<()> {
        let aside = answer.unpaired_aside;
        let tally = &mut answer.tally;
        let omits_added = answer.layout.omitted == Omitted::IdenticalAndAdded;
        for side in Side::BOTH {
            // Only a count after the join can show that a target with no snapshot gained rows during it.
            tally.rows[side] = match self.checked.keys[side].rows.filter(|_| side == Side::Source || !omits_added) {
                Some(rows) => rows,
                None => keys::count(
                    &sides.shared_connection()?.fetch_row(&sql::count(&self.checked.tables[side], side)?)?[0],
                )?,
            };
        }
        let paired = tally.rows.source.checked_sub(tally.unpaired.source + aside.source);
        match paired.and_then(|paired| tally.rows.target.checked_sub(paired + aside.target)) {
            Some(added) if omits_added || added == tally.unpaired.target => tally.unpaired.target = added,
            _ => return Err(keys::unstable()),
        }
        Ok(())
    }
}
