//! The first differing rows, which are read to be shown where a join leaves the rest in its backend.
//! `pushdown_sample_rows` and `diff` ask for them.

use crate::base::error::Result;
use crate::base::pair::{Pair, Side};
use crate::findings::{Detail, Findings, Kind, Needs};
use crate::plan::Plan;
use crate::sides::Job;
use crate::strategy::local;
use crate::strategy::pushdown::{check_no_row_is_needed, most_whole_rows};
use crate::table::frame::Spool;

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
