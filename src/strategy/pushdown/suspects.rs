//! Works out, from the join's answer, which rows are still to be read.

use std::sync::Arc;

use super::answer::Answer;
use super::joiner::{Joiner, Keep, Request};
use crate::base::error::{Error, Result};
use crate::base::may_leave::MayLeave;
use crate::base::pair::{Pair, Side};
use crate::config::Keying;
use crate::findings::{Detail, Recorder};
use crate::plan::Plan;
use crate::sides::{Job, KeySet, MOST_LISTED_KEYS, OpenSides, Pick};
use crate::sql::FEW_DIFFERING;
use crate::strategy::{Narrowed, Standing, Suspects, Unread};

/// Past this many rows, the further scans for hints take too long for something that was not asked for.
pub const MOST_ROWS_FOR_HINTS: u64 = 1_000_000;

/// How many whole rows may leave a keys-only run with no key, where a row's key is its values. `None` for any other run.
pub fn most_whole_rows(plan: &Plan, job: Job<'_>) -> Option<usize> {
    let most = if plan.keys.is_empty() { 0 } else { job.comparison.outputs.preview_rows.min(MOST_LISTED_KEYS) };
    (plan.keying == Keying::Keyless && job.needs.may_leave == MayLeave::Keys).then_some(most)
}

/// Fails where a setting needs the differing rows of a run that may not fetch them all.
pub fn check_no_row_is_needed(job: Job<'_>, lists_in_place: bool) -> Result<()> {
    let setting = if job.needs.baseline.is_some() {
        "a baseline"
    } else if job.needs.fills_results && !lists_in_place {
        "this `results` table"
    } else {
        return Ok(());
    };
    Err(Error::Config(format!(
        "With no key, {setting} needs the values of every row that differs, and a keys-only run fetches those of no \
         more rows than `pushdown_sample_rows`. Raise that, or name `strategy: checksum`."
    )))
}

/// A job that writes its drift to a table and shows no row has nobody to read its hints, so no row leaves for them.
pub fn is_unattended(job: Job<'_>) -> bool {
    job.needs.fills_results && job.needs.detail < Detail::Rows
}

pub(super) fn wants_rows_for_hints(job: Job<'_>) -> bool {
    job.needs.wants_evidence() && job.needs.may_leave == MayLeave::Rows && !is_unattended(job)
}

/// Whether the differing rows are few enough to be read just for hints.
pub(super) fn are_worth_hints(answer: &Answer, job: Job<'_>) -> bool {
    let tally = &answer.tally;
    let may_differ = tally.differing() + answer.undecided().map_or(0, |undecided| undecided.rows);
    let may_fail = may_differ as f64 > job.comparison.passing.threshold * tally.rows.source as f64;
    let is_cheap = tally.differing() <= FEW_DIFFERING && tally.rows.all(|rows| *rows <= MOST_ROWS_FOR_HINTS);
    wants_rows_for_hints(job) && tally.differing() > 0 && may_fail && is_cheap
}

pub(super) fn of_answer(
    mut answer: Answer,
    mut request: Request,
    joiner: &Joiner<'_>,
    sides: &mut OpenSides,
    plan: &Plan,
    listing: Option<String>,
) -> Result<Narrowed> {
    if request.is_for_hints && !are_worth_hints(&answer, joiner.job) {
        request.keep = Keep::Counts;
        answer.listed = None;
    }
    if request.keep == Keep::Hashes && answer.candidates.is_some() {
        // A few rows are all read, since hints go by them. Of more, only those that are shown.
        if answer.tally.differing() <= FEW_DIFFERING {
            answer.candidates = None;
        } else {
            request.keep = Keep::Counts;
            answer.listed = None;
        }
    }
    let job = Job { needs: request.needs(joiner.job), ..joiner.job };
    let undecided = request.undecided.or_else(|| answer.undecided().cloned());
    let Answer { tally, mut recorder, listed, listed_keys, candidates, .. } = answer;
    let may_read_rows = job.needs.may_leave == MayLeave::Rows;
    let is_listed_whole = match most_whole_rows(plan, job) {
        Some(most) => request.keep == Keep::Hashes && tally.differing() <= most as u64,
        None => request.keep == Keep::Hashes || (may_read_rows && tally.differing() == 0),
    };

    let mut wanted = Vec::new();
    let mut suspects = Vec::new();
    let findable = listed_keys.filter(|keys| listed.is_some() && is_listed_whole && can_find(keys, joiner));
    if let Some(keys) = findable.filter(|_| undecided.is_none()) {
        let keys = Arc::new(keys);
        let pick = Some(Pair::from_fn(|_| Pick::Keys(keys.clone())));
        suspects.push(Suspects { pick, standing: Standing::Differing });
    } else if let Some(hashes) = listed {
        wanted.push((hashes, if is_listed_whole { Standing::Differing } else { Standing::Previewed }));
    } else if request.keep == Keep::Hashes {
        // Reading both tables beats listing so many keys.
        return Ok(Narrowed { listing, ..Narrowed::everything(sides, plan, job)? });
    }
    if let Some(candidates) = candidates {
        wanted.push((candidates.hashes_of_lowest()?, Standing::Previewed));
    }
    if let Some(undecided) = undecided {
        let has_unparsed_counted = joiner.plan.keying != Keying::Unique;
        wanted.push((undecided.hashes, Standing::Undecided { rows: undecided.side_rows, has_unparsed_counted }));
    }
    wanted.retain(|(hashes, _)| hashes.any(|hashes| !hashes.is_empty()));

    if !wanted.is_empty() {
        let numberings = match joiner.numberings() {
            Some(numberings) => numberings.map(Arc::new),
            None if may_read_rows => return Ok(Narrowed { listing, ..Narrowed::everything(sides, plan, job)? }),
            None => return Err(Error::Config(TOO_WIDE.into())),
        };
        for (hashes, standing) in wanted {
            let pick = |side: Side| Pick::Numbers(numberings[side].clone(), hashes[side].iter().copied().collect());
            suspects.push(Suspects { pick: Some(Pair::from_fn(pick)), standing });
        }
    }
    if is_listed_whole {
        // Every differing row is yet to be read, and is recorded then.
        recorder = Recorder::new(plan, if may_read_rows { job.needs } else { job.needs.without_values() })?;
    }
    Ok(Narrowed {
        settled: tally,
        recorder,
        scope: joiner.checked.tables.as_ref().map(|table| vec![Pick::Joined(Box::new(table.clone()))]),
        suspects,
        unread: if is_listed_whole { Unread::MatchingRows } else { Unread::DifferingRows },
        listing,
    })
}

/// Whether both sides can be asked for these keys by their values. An index serves that, and a hash takes a scan.
fn can_find(keys: &KeySet, joiner: &Joiner<'_>) -> bool {
    let can_list = |side: Side| keys.can_narrow(&joiner.plan, side, &joiner.checked.tables[side]);
    !keys.digests().is_empty() && Side::BOTH.into_iter().all(can_list)
}

const TOO_WIDE: &str = "The tables are too wide to fetch only some of their rows. Remove `pushdown_sample_rows`, or \
                        leave some columns out with `ignore: true`.";
