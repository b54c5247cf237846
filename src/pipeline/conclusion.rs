//! Sums up what a comparison found: its counts, its warnings, and what its verdict does not cover.

use super::recheck::Rechecked;
use crate::base::control::Event;
use crate::base::error::{Error, Result};
use crate::base::may_leave::MayLeave;
use crate::base::pair::{Pair, Side};
use crate::base::prose::counted;
use crate::config::Comparison;
use crate::findings::{Counts, Coverage, Detail, Findings, Outcome, Scope, Summary, Tally, sample_caveat};
use crate::plan::Plan;
use crate::sides::Job;
use crate::strategy::choose::Choice;

/// `read_plan` is that of the sides' own rows, which under `totals` are not those that were compared.
pub fn outcome(
    mut read_plan: Plan,
    findings: Findings,
    rechecked: Option<Rechecked>,
    choice: Choice,
    labels: Pair<String>,
    job: Job<'_>,
) -> Result<Outcome> {
    let Job { comparison, control, needs, .. } = job;
    let mut plan = read_plan.as_compared();
    let mut warnings = unparsed_warnings(&plan, &findings.tally);
    if findings.tally.rows.all(|rows| *rows == 0) {
        warnings.push(empty_sides(comparison, &read_plan)?);
    }
    if !findings.has_every_key && needs.detail > Detail::Counts && !needs.previews_each_kind {
        warnings.push(ROWS_STAY.into());
    }
    let mut scope = Scope::of(comparison).map(|scope| scope.with_counts(&plan, &findings.tally));
    if let Some((rechecked, scope)) = rechecked.zip(scope.as_mut()) {
        scope.settled_count = Some(rechecked.settled);
        scope.still_changing_count = rechecked.still_changing;
        warnings.extend(rechecked.warning);
    }
    warnings.iter().for_each(|warning| control.tell(Event::Warning(warning)));

    let of_sample = sample_caveat(&plan);
    plan.caveats.extend(scope.iter().flat_map(Scope::caveats).chain(of_sample));
    control.trace.facts().caveats.clone_from(&plan.caveats);
    read_plan.caveats.clone_from(&plan.caveats);

    let mut summary = Summary::new(Counts::of(&plan, &findings.tally), scope, &plan.caveats, comparison);
    summary.segments = findings.segments(&plan)?;
    let forgiven = forgiven_rows(&read_plan, &findings.tally);
    let coverage = Coverage::of(comparison).with_plan(&read_plan, &forgiven).with_counts(&summary);
    let leaves_out_rows = read_plan.is_scoped()
        || coverage.filters.iter().any(|filter| filter.setting != "computed")
        || comparison.sql_sides().any(|side| side.allows_hidden_rows);
    Ok(Outcome {
        coverage,
        summary,
        hints: Default::default(),
        repair_sql: None,
        warnings: [plan.warnings.clone(), warnings].concat(),
        plan,
        labels,
        strategy: choice.strategy,
        reason: choice.reason(),
        keys_only: needs.may_leave == MayLeave::Keys,
        rows: findings.rows,
        preview: findings.preview,
        drift: findings.drift,
        baseline: needs.baseline.cloned(),
        leaves_out_rows,
        listing: findings.listing,
        evidence: findings.evidence,
    })
}

/// For each of the plan's compared columns, the rows that match only through its rule, where those were counted.
fn forgiven_rows(read_plan: &Plan, tally: &Tally) -> Vec<Option<u64>> {
    if !read_plan.is_totals() {
        return tally.forgiven.clone();
    }
    // The first figure is that of `row_count`. A step works on the rows, and only their totals were compared.
    let of_sums = read_plan.values.iter().zip(&tally.forgiven[1..]);
    of_sums.map(|(column, rows)| rows.filter(|_| !column.has_steps())).collect()
}

const ROWS_STAY: &str = "With no key, a row's key is its values, and a keys-only run fetches those of no more rows \
                         than `pushdown_sample_rows`. The outputs lack the other rows that differ.";

fn unparsed_warnings(plan: &Plan, tally: &Tally) -> Vec<String> {
    let mut warnings = Vec::new();
    for (at, column) in plan.columns().enumerate() {
        for side in Side::BOTH.into_iter().filter(|&side| tally.unparsed[side][at] > 0) {
            warnings.push(format!(
                "Column '{}' of the {side} has {} that cannot be read as {}. Such a value matches only the same text.",
                column.name,
                counted(tally.unparsed[side][at], "value"),
                column.inputs[side].ty()
            ));
        }
    }
    warnings
}

/// The warning for two empty sides, or the error where a filter may have emptied them.
fn empty_sides(comparison: &Comparison, plan: &Plan) -> Result<String> {
    if comparison.passing.needs_rows {
        let (filter, advice) = match (&plan.window, plan.sample) {
            (Some(_), _) => ("within the `window`", "its bounds"),
            (_, Some(_)) => ("within the sample", "`sample_fraction`"),
            _ => ("after their `where`, `query` or `skip_footer`", "the filter"),
        };
        return Err(Error::DataIntegrity(format!(
            "Both sides are empty {filter}, so nothing was compared. Check {advice}, or set `allow_empty: true` if no \
             rows is a valid result."
        )));
    }
    Ok("Both sides are empty, so no row was compared.".into())
}
