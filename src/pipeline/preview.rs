//! The first differing rows, which are read to be shown where a join leaves the rest in its backend.
//! `pushdown_sample_rows` and `diff` ask for them.

use crate::base::control::Event;
use crate::base::error::Result;
use crate::base::pair::{Pair, Side};
use crate::findings::{Detail, Findings, Kind, Needs, Quota};
use crate::plan::Plan;
use crate::plan::paired_forms::PairedForms;
use crate::sides::{Job, KeySet, OpenSides, Pick};
use crate::strategy::local;
use crate::strategy::pushdown::{check_no_row_is_needed, most_whole_rows};
use crate::table::frame::{self, Spool};

const NEXT_ROWS_STAY: &str =
    "The first rows that differed have settled, and the next cannot be asked for by key. Run it again to see them.";

/// The rows that have left the backend.
#[derive(Default)]
pub struct Preview {
    /// The rows that were read to be shown.
    pub listed: Option<Pair<Spool>>,
    /// The rows that the backend could not decide, some of which may differ.
    pub undecided: Option<Pair<Spool>>,
}

impl Preview {
    /// Gives the findings their preview. With no key, also drops the rows that are more than may be shown.
    pub fn add_to(self, findings: &mut Findings, plan: &Plan, job: Job<'_>) -> Result<()> {
        let most_whole_rows = most_whole_rows(plan, job);
        let differing = findings.tally.differing() + findings.tally.accepted;
        findings.has_every_key = most_whole_rows.is_none_or(|most| differing <= most as u64);
        let most = most_whole_rows.unwrap_or(job.comparison.outputs.preview_rows);

        let mut rows = self.listed.unwrap_or_default();
        if let Some(undecided) = self.undecided.filter(|_| findings.has_every_key && most > 0) {
            for side in Side::BOTH {
                undecided[side].iter().try_for_each(|batch| rows[side].push(batch?))?;
            }
        }
        let compare = |detail: Detail| {
            let needs = Needs { detail, fills_results: false, lists_drift: false, ..job.needs };
            local::find(plan, Pair::new(&rows.source, &rows.target), Job { needs, ..job })
        };
        let has_rows_to_show = job.needs.previews_each_kind || !plan.values.is_empty();
        if job.needs.detail == Detail::Rows && most > 0 && has_rows_to_show {
            let mut preview = compare(Detail::Rows)?.rows;
            // Too many to hold in memory stay as they are, since none of them is dropped.
            for kind in Kind::ALL {
                let set = preview.of_mut(kind);
                if set.len() > most || set.batches.is_in_memory() {
                    set.keep_lowest(most)?;
                }
            }
            findings.preview = Some(preview);
        }
        if most_whole_rows.is_none() {
            return Ok(());
        }
        // A row's key is its values, so the rows that are shown are all that hints and outputs may hold.
        let shown = compare(job.needs.detail.min(Detail::Keys))?;
        findings.evidence = shown.evidence;
        if !findings.has_every_key {
            check_no_row_is_needed(job, findings.listing.is_some())?;
            findings.rows = shown.rows;
            findings.drift = None;
        }
        Ok(())
    }
}

/// Reads the rows to show again, where a recheck has settled some of the first ones and others have moved up.
pub fn refill(findings: &mut Findings, sides: &mut OpenSides, plan: &Plan, job: Job<'_>) -> Result<()> {
    let most = job.comparison.outputs.preview_rows;
    let Some(preview) = findings.preview.as_ref().filter(|_| job.needs.previews_each_kind) else { return Ok(()) };
    if Kind::ALL.into_iter().all(|kind| preview.of(kind).len() >= findings.rows.of(kind).len().min(most)) {
        return Ok(());
    }
    let plan = &Plan { segments: Vec::new(), ..plan.unscoped() };
    let mut keys = KeySet::default();
    for kind in Kind::ALL {
        let lowest = findings.rows.of(kind).lowest(most)?;
        keys.insert_rows(&PairedForms::shown(&plan.keys, kind.side(), &lowest)?, frame::height(&lowest));
    }
    if !sides.can_read_only(&keys, plan) {
        job.control.tell(Event::Warning(NEXT_ROWS_STAY));
        return Ok(());
    }
    let rows = sides.read(&Pick::keys(keys), plan, job)?;
    let needs = Needs { evidence: Quota::default(), ..job.needs };
    findings.preview = Some(local::find(plan, Pair::new(&rows.source, &rows.target), Job { needs, ..job })?.rows);
    Ok(())
}
