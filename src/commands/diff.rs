//! `veridelta diff`: a comparison for a person, who has asked to see the rows. It writes no file and no table.

use super::advice::{HINT_PAIRS, hints};
use crate::base::control::Control;
use crate::base::error::{Error, Result};
use crate::base::prose::grouped;
use crate::config::Comparison;
use crate::findings::baseline::Baseline;
use crate::findings::{Detail, Kind, OneKey, Outcome};
use crate::pipeline::{self, KeyPart};
use crate::sides::Job;
use crate::sources::db::Pool;

pub struct Asked<'a> {
    /// How many rows of each kind are shown. `None` asks for them all.
    pub limit: Option<usize>,
    pub hints: bool,
    pub baseline: Option<&'a Baseline>,
}

/// Compares the sides. The outcome has the values of the rows that are to be shown, and a warehouse sends no others.
pub fn differences(comparison: &Comparison, asked: &Asked<'_>, control: &Control) -> Result<Outcome> {
    let comparison = &showing(comparison, asked.limit.unwrap_or(usize::MAX));
    let pool = &Pool::default();
    let detail = if asked.limit == Some(0) { Detail::Counts } else { Detail::Rows };
    let mut job = Job::new(comparison, detail, control, pool);
    job.needs.baseline = asked.baseline;
    job.needs.previews_each_kind = detail == Detail::Rows;
    if asked.hints {
        job.needs.evidence = HINT_PAIRS;
    }
    let (mut outcome, _) = pipeline::run(job, None)?;
    if asked.hints {
        outcome.hints = hints(&outcome, &comparison.matching, job.needs.may_leave)?;
    }
    if asked.limit.is_none() {
        check_has_every_row(&outcome)?;
    }
    Ok(outcome)
}

pub fn one_key(comparison: &Comparison, key: &[KeyPart], control: &Control) -> Result<OneKey> {
    let comparison = &showing(comparison, 0);
    let pool = &Pool::default();
    let job = Job::new(comparison, Detail::Rows, control, pool);
    pipeline::look_up(key, job).map_err(|error| error.kept_within(job.needs.may_leave))
}

/// The comparison with no outputs of its own, and with leave to fetch this many rows of each kind.
fn showing(comparison: &Comparison, rows: usize) -> Comparison {
    let mut comparison = comparison.clone();
    comparison.outputs.folder = None;
    comparison.outputs.results = None;
    comparison.outputs.preview_rows = rows;
    comparison
}

/// A program that reads a list of the rows would take a part of it for the whole.
fn check_has_every_row(outcome: &Outcome) -> Result<()> {
    let held = outcome.rows_with_values().map_or(0, |rows| Kind::ALL.iter().map(|kind| rows.of(*kind).len()).sum());
    let differing = outcome.summary.total_mismatches;
    if held as u64 == differing {
        return Ok(());
    }
    Err(Error::Config(format!(
        "{} rows differ, and the backend could not be asked for just those. Add `--strategy local` to read both \
         tables, or --limit to list only some.",
        grouped(differing)
    )))
}
