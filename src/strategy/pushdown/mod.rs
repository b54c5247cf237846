//! The comparison as one join in the backend that holds both sides.
//!
//! It takes two tables on one connection. It gives the counts, and the keys of the differing rows or the hashes to read
//! those rows by. The keys are checked first (`checked`). The join then runs (`joiner`, `answer`), and runs again only
//! if its answer shows that more has to be listed. Read this file first.

mod answer;
mod candidates;
mod checked;
mod joiner;
mod listing;
pub mod standalone;
mod suspects;
pub mod timing;
mod undecided;

use self::answer::Answer;
pub use self::checked::Checked;
use self::joiner::{Joiner, Keep, Request};
pub use self::suspects::{MOST_ROWS_FOR_HINTS, check_no_row_is_needed, is_unattended, most_whole_rows};
use self::undecided::{Allowance, Undecided};
use super::{Halt, Narrowed};
use crate::base::control::Event;
use crate::base::pair::Pair;
use crate::base::prose::counted;
use crate::config::Keying;
use crate::findings::Detail;
use crate::plan::Plan;
use crate::sides::{Job, MOST_LISTED_KEYS, OpenSides, keys};
use crate::sql::{Join, Listed, Refusal, SqlTable};

/// A join that the backend is known to be able to compute.
pub struct Pushdown {
    /// The tables, before any window or sample.
    whole: Pair<SqlTable>,
    /// The join as it is where no key holds a NULL.
    pub join: Join,
    /// The backend can fill the results table itself, unless it leaves a row undecided.
    lists_in_place: bool,
}

pub fn not_in_place(table: &SqlTable, Refusal(reason): Refusal) -> String {
    format!("{} cannot compare in place ({reason})", table.dialect.name)
}

fn refusing(tables: &Pair<SqlTable>) -> impl Fn(Refusal) -> Halt + Copy {
    |refusal| Halt::Refused(not_in_place(&tables.source, refusal))
}

/// How many rows one statement can ask for by their hashes.
fn most_listed(table: &SqlTable) -> usize {
    table.dialect.most_listed.min(MOST_LISTED_KEYS)
}

impl Pushdown {
    pub fn new(whole: Pair<SqlTable>, plan: &Plan, job: Job<'_>) -> Result<Self, Halt> {
        let tables = checked::narrowed(&whole, plan, false).map_err(refusing(&whole))?;
        let lists_in_place = listing::in_place(&tables, plan, job, false).is_some();
        if most_whole_rows(plan, job) == Some(0) {
            check_no_row_is_needed(job, lists_in_place)?;
        }
        let request = Request::new(plan, job, lists_in_place);
        let joined_plan = request.plan(plan, job);
        let join = Join::new(tables.as_ref(), &joined_plan, false, request.listed()).map_err(refusing(&whole))?;
        Ok(Self { whole, join, lists_in_place })
    }

    /// Adds to `reasons` where values have to be fetched.
    pub fn narrow(
        self,
        sides: &mut OpenSides,
        plan: &Plan,
        job: Job<'_>,
        reasons: &mut Vec<String>,
    ) -> Result<Narrowed, Halt> {
        timing::refuse_if_slower(sides, &self.whole, plan, job)?;
        job.control.tell(Event::Phase("Checking the keys"));
        let checked = Checked::new(sides, &self.whole, plan)?;
        let joiner = Joiner::new(&checked, plan, job);
        let listing = self.lists_in_place.then(|| joiner.listing()).flatten();
        let mut request = Request::new(plan, job, listing.is_some());
        let may_fetch = Allowance::new(&checked.tables.source, job).rows > 0;
        request.lists_undecided = self.join.may_be_undecided && may_fetch && joiner.can_list_undecided();

        let (request, answer) = match join_with_hints(&joiner, sides, &request)? {
            Some(hinted) => hinted,
            None => join_until_answered(&joiner, sides, request)?,
        };
        sides.park();
        if let Some(undecided) = request.undecided.as_ref().or(answer.undecided()) {
            let rows = counted(undecided.rows, "row");
            reasons.push(format!("{rows} had to be compared here, as {}", undecided.cause(plan)));
        }
        let listing = listing.filter(|_| request.lists_in_place);
        Ok(suspects::of_answer(answer, request, &joiner, sides, plan, listing)?)
    }
}

/// For each compared column, the rows on which it differs. `None` where one join cannot tell that exactly.
pub fn count_mismatches(
    sides: &mut OpenSides,
    checked: &Checked,
    plan: &Plan,
    job: Job<'_>,
) -> Result<Option<Vec<u64>>, Halt> {
    let job = job.needing_only(Detail::Counts);
    match Joiner::new(checked, plan, job).run(sides, &Request::new(plan, job, false)) {
        Ok(answer) => Ok(answer.undecided().is_none().then_some(answer.tally.mismatches)),
        Err(Halt::Refused(_)) => Ok(None),
        Err(halt) => Err(halt),
    }
}

/// Runs the join that also lists rows for hints, if there is one. `None` too if it leaves a row undecided: its list may
/// lack some of those. Only extreme values are such, so the plain join then starts afresh.
fn join_with_hints(
    joiner: &Joiner<'_>,
    sides: &mut OpenSides,
    request: &Request,
) -> Result<Option<(Request, Answer)>, Halt> {
    let Some(with_hints) = joiner.with_hints(request, sides)? else { return Ok(None) };
    let answer = joiner.run(sides, &with_hints)?;
    Ok(answer.undecided().is_none().then_some((with_hints, answer)))
}

/// Joins again for as long as an answer lacks something. Gives the last request, and its answer.
fn join_until_answered(
    joiner: &Joiner<'_>,
    sides: &mut OpenSides,
    mut request: Request,
) -> Result<(Request, Answer), Halt> {
    loop {
        let answer = joiner.run(sides, &request)?;
        match follow_up(joiner, sides, &request, &answer)? {
            Some(next) => request = next,
            None => return Ok((request, answer)),
        }
    }
}

/// The join that has to follow this one, if its answer lacks something.
fn follow_up(
    joiner: &Joiner<'_>,
    sides: &mut OpenSides,
    request: &Request,
    answer: &Answer,
) -> Result<Option<Request>, Halt> {
    let Joiner { plan, job, .. } = joiner;
    let mut next = request.clone();
    if let Some(undecided) = answer.undecided() {
        if request.undecided.is_some() {
            return Err(keys::unstable().into());
        }
        next.undecided = undecided_rows(joiner, sides, undecided, request.listed())?;
        next.lists_undecided = true;
        if request.lists_in_place {
            // The backend's own list would lack what is found here.
            next.lists_in_place = false;
            next.keep = Keep::new(plan, *job, false);
        }
    }
    let lacks_undecided = answer.undecided().is_some() && request.listed() == Listed::Nothing;
    if !lacks_undecided && suspects::are_worth_hints(answer, *job) && joiner.numberings().is_some() {
        next.keep = Keep::Hashes;
    }
    // One row's values decide how the others of a repeated key pair, so none of them may be counted by the join.
    let must_set_aside = answer.undecided().is_some() && plan.keying != Keying::Unique;
    let needs_more = next.keep != request.keep || next.lists_in_place != request.lists_in_place;
    Ok((lacks_undecided || must_set_aside || needs_more).then_some(next))
}

/// The rows that have to be fetched for what a join left undecided, or `None` if it did not list them. Refuses where
/// they cannot or may not be fetched.
fn undecided_rows(
    joiner: &Joiner<'_>,
    sides: &mut OpenSides,
    undecided: &Undecided,
    listed: Listed,
) -> Result<Option<Undecided>, Halt> {
    let Joiner { plan, job, checked, .. } = joiner;
    let refuse = refusing(&checked.tables);
    // With no key, the rows that an unsure one may pair with cannot be found by a hash.
    let is_lost = plan.keying == Keying::Keyless && undecided.is_unsure;
    if is_lost || joiner.numberings().is_none() {
        return Err(refuse(Refusal(undecided.cause(plan))));
    }
    let allowance = Allowance::new(&checked.tables.source, *job);
    let is_row_for_key = plan.keying == Keying::Unique;
    if is_row_for_key || undecided.rows > allowance.most_listed {
        allowance.check(undecided, plan).map_err(refuse)?;
    }
    if listed == Listed::Nothing {
        return Ok(None);
    }
    let mut undecided = undecided.clone();
    if !is_row_for_key {
        undecided.widen_to_keys(sides, &checked.tables, plan)?;
        allowance.check(&undecided, plan).map_err(refuse)?;
    }
    Ok(Some(undecided))
}
