//! The suite as JUnit XML, with a test case for each comparison.

use serde_json::json;

use super::{Overview, count, new_count, render};
use crate::base::error::{Error, Result};
use crate::base::prose::printable;
use crate::findings::Summary;
use crate::output::finished::Finished;
use crate::output::run_report::Verdict;

pub fn junit(overview: &Overview<'_>) -> Result<String> {
    let all = overview.all;
    let context = json!({
        "tests": all.len(),
        "failures": count(all, Verdict::Drift),
        "errors": count(all, Verdict::Failed),
        "skipped": new_count(all),
        "cases": Vec::from_iter(all.iter().map(case)),
        "left_out": fit_for_xml(&overview.uncovered().join("\n")),
    });
    render("junit", &context)
}

fn case(one: &Finished) -> serde_json::Value {
    let element = match one.verdict() {
        Verdict::Drift => Some("failure"),
        Verdict::Failed => Some("error"),
        Verdict::Planned | Verdict::Match => None,
    };
    let message = one.remark().or_else(|| one.summary.as_ref().map(counts)).unwrap_or_default();
    let caveats = one.trace.facts().caveats.clone();
    let caveats = [caveats, one.structure_lines(), one.notes_in_suite()].concat().join("\n");
    json!({
        "name": fit_for_xml(&printable(one.name())),
        "seconds": format!("{:.3}", one.trace.seconds()),
        "element": element,
        "is_skipped": one.is_new(),
        "type": one.error.as_ref().map_or("Drift", Error::type_name),
        "message": fit_for_xml(&message),
        "caveats": fit_for_xml(&caveats),
        "details": fit_for_xml(one.summary.as_ref().map_or("", |summary| &summary.report_summary)),
    })
}

fn counts(summary: &Summary) -> String {
    let Summary { added_count, removed_count, changed_count, .. } = summary;
    let structure = summary.structure_headline().map(|headline| format!("; structure: {headline}")).unwrap_or_default();
    let retyped = if summary.retyped.is_empty() { "" } else { "; a column's type changed" };
    format!("{added_count} added, {removed_count} removed, {changed_count} changed{retyped}{structure}")
}

/// The text without control characters, U+FFFE and U+FFFF, which XML cannot hold even when they are escaped.
fn fit_for_xml(text: &str) -> String {
    let lines = Vec::from_iter(text.lines().map(printable));
    lines.join("\n").replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}
