//! The counts and the verdict.

use std::fmt::Write;

use indexmap::IndexMap;

use super::{Kind, Scope, Segment, Tally};
use crate::base::pair::Pair;
use crate::base::prose::{counted, grouped, printable, section};
use crate::config::Comparison;
use crate::plan::Plan;
use crate::plan::structure::{Change, StructureFinding, finding};

/// The counts and the verdict, as `veridelta run --json` prints them.
#[derive(Debug, Clone, PartialEq, serde::Serialize, schemars::JsonSchema)]
#[schemars(title = "veridelta run --json", deny_unknown_fields)]
#[non_exhaustive]
pub struct Summary {
    /// Rows in the source.
    pub total_rows_source: u64,
    /// Rows in the target.
    pub total_rows_target: u64,
    /// Rows that only the target has.
    pub added_count: u64,
    /// Rows that only the source has.
    pub removed_count: u64,
    /// Rows on both sides that differ in a compared column.
    pub changed_count: u64,
    /// For each column that differs anywhere, the changed rows where it does.
    pub column_mismatches: IndexMap<String, u64>,
    /// The verdict: `mismatch_ratio` is at most the threshold, no column on one side only fails it, and no structure was lost.
    pub is_match: bool,
    /// Differing rows that a baseline accepted, which the other counts leave out.
    pub accepted_count: u64,
    /// Added, removed and changed rows together.
    pub total_mismatches: u64,
    /// `total_mismatches` over the source's rows, or over 1 when it has none.
    pub mismatch_ratio: f64,
    /// 100 times one minus the ratio, to two places. At least 0, and at most 99.99 while anything differs.
    pub match_rate_percentage: f64,
    /// Nothing differs.
    pub is_perfect_match: bool,
    /// The target's rows minus the source's.
    pub volume_shift: i64,
    /// These counts as a plain-text report.
    pub report_summary: String,
    /// What narrowed the comparison. It is there only with a window, a sample, a recheck or totals.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scope: Option<Scope>,
    /// Where the drift is. It is there only with `segments`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub segments: Vec<Segment>,
    /// There only with `structure`: what the target lost, what could not be compared, and what it gained.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub structure: Option<Vec<StructureFinding>>,
    /// For a dbt model, a sentence for each column whose type changed its family.
    #[serde(skip)]
    pub(crate) retyped: Vec<String>,
}

/// What a summary is made from.
pub struct Counts {
    pub rows: Pair<u64>,
    pub unpaired: Pair<u64>,
    pub changed: u64,
    pub accepted: u64,
    pub column_mismatches: IndexMap<String, u64>,
    /// The columns that only one side has, and that no rule ignores.
    pub lone_columns: Pair<Vec<String>>,
}

impl Counts {
    pub fn of(plan: &Plan, tally: &Tally) -> Self {
        let columns = plan.values.iter().map(|column| column.name.clone()).zip(tally.mismatches.iter().copied());
        let &Tally { rows, unpaired, changed, accepted, .. } = tally;
        let column_mismatches = columns.filter(|(_, count)| *count > 0).collect();
        Self { rows, unpaired, changed, accepted, column_mismatches, lone_columns: plan.skipped.clone() }
    }
}

impl Summary {
    pub(crate) fn new(tally: Counts, scope: Option<Scope>, caveats: &[String], comparison: &Comparison) -> Self {
        let total_mismatches = tally.unpaired.source + tally.unpaired.target + tally.changed;
        let retyped = comparison.retyped_columns().to_vec();
        let has_columns = comparison.passing.failing_side(&tally.lone_columns).is_none() && retyped.is_empty();
        let mismatch_ratio = total_mismatches as f64 / tally.rows.source.max(1) as f64;
        let rate: f64 = format!("{:.2}", (1.0 - mismatch_ratio).max(0.0) * 100.0).parse().unwrap_or(0.0);
        let summary = Self {
            total_rows_source: tally.rows.source,
            total_rows_target: tally.rows.target,
            added_count: tally.unpaired.target,
            removed_count: tally.unpaired.source,
            changed_count: tally.changed,
            column_mismatches: tally.column_mismatches,
            is_match: has_columns && mismatch_ratio <= comparison.passing.threshold,
            accepted_count: tally.accepted,
            total_mismatches,
            mismatch_ratio,
            match_rate_percentage: if total_mismatches == 0 { 100.0 } else { rate.min(99.99) },
            is_perfect_match: has_columns && total_mismatches == 0,
            volume_shift: tally.rows.target as i64 - tally.rows.source as i64,
            report_summary: String::new(),
            scope,
            segments: Vec::new(),
            structure: None,
            retyped,
        };
        summary.with_report(caveats, comparison)
    }

    /// Adds the findings on structure. A loss fails the comparison, whatever its rows came to.
    pub(crate) fn with_structure(
        mut self,
        structure: Option<Vec<StructureFinding>>,
        caveats: &[String],
        comparison: &Comparison,
    ) -> Self {
        self.structure = structure;
        if self.count_of(Change::Lost) > 0 {
            self.is_match = false;
            self.is_perfect_match = false;
        }
        self.with_report(caveats, comparison)
    }

    /// How many of the findings on structure are of this sort.
    pub(crate) fn count_of(&self, change: Change) -> u64 {
        change.count(self.structure.as_deref().unwrap_or_default())
    }

    /// The findings on structure, for a reader.
    pub(crate) fn structure_lines(&self) -> Vec<String> {
        finding::lines(self.structure.as_deref().unwrap_or_default())
    }

    /// The counts of the findings on structure, in one line, where structure was compared.
    pub(crate) fn structure_headline(&self) -> Option<String> {
        self.structure.as_deref().map(finding::headline)
    }

    fn with_report(self, caveats: &[String], comparison: &Comparison) -> Self {
        let mut report_summary = self.report(self.status(true), comparison.outputs.top_columns);
        report_summary += &section("Types", &self.retyped);
        report_summary += &section("Structure", &self.structure_lines());
        for caveat in caveats {
            report_summary = format!("{}\n\nNot covered: {}\n", report_summary.trim_end(), printable(caveat));
        }
        Self { report_summary, ..self }
    }

    /// The verdict in words. A pass is called perfect only where `may_be_perfect`.
    pub(crate) fn status(&self, may_be_perfect: bool) -> &'static str {
        let may_be_perfect = may_be_perfect && self.count_of(Change::NotCompared) == 0;
        match (self.is_perfect_match && may_be_perfect, self.is_match) {
            (true, _) => "PASSED (Perfect Match)",
            (false, true) => "PASSED",
            (false, false) => "FAILED",
        }
    }

    /// `report_summary` as people are shown it, which calls no pass perfect that anything narrowed.
    pub(crate) fn text_for_people(&self, is_complete: bool) -> String {
        self.report_summary.replacen(self.status(true), self.status(is_complete), 1)
    }

    pub(crate) fn count(&self, kind: Kind) -> u64 {
        match kind {
            Kind::Added => self.added_count,
            Kind::Removed => self.removed_count,
            Kind::Changed => self.changed_count,
        }
    }

    /// The drifting columns, the worst first.
    pub(crate) fn drifting(&self) -> Vec<(&str, u64)> {
        let mut columns: Vec<_> = self.column_mismatches.iter().map(|(name, count)| (name.as_str(), *count)).collect();
        columns.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
        columns
    }

    pub(crate) fn shift_sign(&self) -> char {
        if self.volume_shift < 0 { '-' } else { '+' }
    }

    /// The counts as plain text, with up to `top_columns` of the drifting columns.
    pub(crate) fn report(&self, status: &str, top_columns: usize) -> String {
        const RULE: &str = "---------------------------";
        let lines = |lines: &[(&str, String)]| {
            lines.iter().map(|(label, value)| format!("{label:<15}{value}\n")).collect::<Vec<_>>().concat()
        };
        let mut text = format!("Veridelta Execution Summary\n{}\n", RULE.replace('-', "="));
        text += &lines(&[("Status:", status.into())]);
        text.extend(self.structure_headline().map(|headline| lines(&[("Structure:", headline)])));
        text += &lines(&[
            ("Match Rate:", format!("{:?}%", self.match_rate_percentage)),
            ("Source Rows:", grouped(self.total_rows_source)),
            ("Target Rows:", grouped(self.total_rows_target)),
            ("Volume Shift:", format!("{}{}", self.shift_sign(), counted(self.volume_shift.unsigned_abs(), "row"))),
        ]);
        let _ = write!(text, "\nRow-Level Discrepancies:\n{RULE}\n");
        text += &lines(&[
            ("Added:", grouped(self.added_count)),
            ("Removed:", grouped(self.removed_count)),
            ("Changed:", grouped(self.changed_count)),
            ("Total Issues:", grouped(self.total_mismatches)),
        ]);
        if self.accepted_count > 0 {
            text += &lines(&[("Accepted:", grouped(self.accepted_count))]);
        }
        if let Some(settled) = self.scope.as_ref().and_then(|scope| scope.settled_count) {
            text += &lines(&[("Settled:", grouped(settled))]);
        }
        for (at, (name, count)) in self.drifting().into_iter().take(top_columns).enumerate() {
            if at == 0 {
                let _ = write!(text, "\nTop Column-Level Drifts:\n{RULE}\n");
            }
            let _ = writeln!(text, "- {}: {}", printable(name), counted(count, "mismatch"));
        }
        text
    }
}
