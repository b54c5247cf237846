//! What a run did, or would do, as JSON. It holds no secret and no value from a row.

use std::fmt::Write;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Serialize;

use super::finished::{EarlierRun, Finished};
use crate::base::error::Error;
use crate::base::pair::{Pair, Side};
use crate::base::prose::{grouped, listed, printable};
use crate::base::trace::{Columns, Count, Facts, Phase, Reason, SideFacts, Status, Validated};
use crate::config::{Comparison, LoadMode, Location, Validation};
use crate::findings::{Coverage, Scope, Summary};
use crate::output::results_table::Run;
use crate::plan::structure::StructureFinding;

pub const VERSION: u32 = 1;

/// What one comparison did, or would do. It serializes as the JSON of `--report`.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct RunReport {
    /// The version of this format.
    version: u32,
    mode: Mode,
    /// The id that the run's rows have in the results table.
    run_id: String,
    started_at: String,
    /// The comparison's name. Null where the configuration could not be read.
    pub(crate) name: Option<String>,
    /// A hash that changes with any setting but a secret.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    config_hash: Option<String>,
    /// In a suite, a hash that changes with the baseline and with `--repair-deletes`. Absent with neither.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    flags_hash: Option<String>,
    /// The earlier run that `--resume` took the result from. Absent for any other result.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    carried_from: Option<EarlierRun>,
    pub(crate) status: Status<Verdict>,
    error: Option<Failure>,
    /// The strategy that ran or was running, or that a dry run expects.
    pub(crate) strategy: Option<Chosen>,
    source: Option<SideReport>,
    target: Option<SideReport>,
    /// The part that each column has in the comparison. Null until both sides' columns were read.
    columns: Option<Columns>,
    /// The window, the sample, the recheck and the totals. Absent with none of them.
    #[serde(skip_serializing_if = "Option::is_none")]
    scope: Option<Scope>,
    /// What narrows the verdict.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    coverage: Option<Coverage>,
    /// What the target's structure lost and gained. There only with `structure`, once it was compared.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    structure: Option<Vec<StructureFinding>>,
    counts: Counts,
    warnings: Vec<String>,
    phases: Vec<PhaseReport>,
    /// The files and folders that were asked for, by their setting or flag.
    outputs: IndexMap<&'static str, String>,
    results: Option<ResultsReport>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    Execute,
    DryRun,
}

/// What became of a comparison, in order from best to worst.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// Nothing was compared, and nothing is wrong: this is a dry run, or a new dbt model.
    Planned,
    Match,
    Drift,
    Failed,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Failure {
    /// ConfigError, ConnectorError or DataIntegrityError. Any other type is a bug.
    pub r#type: &'static str,
    /// The cause, and what to do about it.
    pub message: String,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Chosen {
    pub kind: String,
    reason: String,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
struct SideReport {
    r#type: &'static str,
    description: String,
    rows: Count,
    files: Count,
    /// Rows whose values came to this machine.
    rows_fetched: Count,
    /// The size in memory of those rows and of any bucket sums, or the size of the file.
    bytes_fetched: Count,
    /// How many statements read the side's table, a join counting for both sides. Unavailable for a file.
    #[schemars(default)]
    scans: Count,
    /// What BigQuery expects the run's scans to process. A join counts for the source.
    bytes_to_be_billed: Count,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
struct Counts {
    added: Count,
    removed: Count,
    changed: Count,
    accepted: Count,
    column_mismatches: IndexMap<String, Count>,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
struct PhaseReport {
    name: Phase,
    status: Status<Progress>,
    elapsed_seconds: Option<f64>,
}

#[derive(Debug, Clone, Copy, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Progress {
    Completed,
    Failed,
    Skipped,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
struct ResultsReport {
    table: String,
    load_mode: LoadMode,
    /// The backend inserted the rows itself, so they never came to this machine.
    in_place: bool,
    rows_written: Count,
    validation: Status<Validated>,
}

/// What a report is made from.
struct Account<'a> {
    mode: Mode,
    comparison: Option<&'a Comparison>,
    facts: Facts,
    summary: Option<&'a Summary>,
    error: Option<&'a Error>,
}

impl Finished {
    /// The comparison's run report. `outputs` are the files that a front end was asked for, by their flag.
    pub fn report(&self, run: &Run, mode: Mode, outputs: IndexMap<&'static str, String>) -> RunReport {
        let mut facts = self.trace.facts().clone();
        facts.warnings.extend(self.remark().filter(|_| self.error.is_none()));
        // A result that was carried over has these among its warnings already.
        facts.warnings.extend(self.retyped_columns().iter().filter(|_| self.carried_from.is_none()).cloned());
        let comparison = self.comparison.as_ref();
        let summary = self.summary.as_ref();
        let error = self.error.as_ref();
        RunReport {
            coverage: self.coverage.clone().or_else(|| comparison.map(Coverage::of)),
            flags_hash: self.flags_hash.clone(),
            carried_from: self.carried_from.clone(),
            ..Account { mode, comparison, facts, summary, error }.report(run, self.verdict(), outputs)
        }
    }
}

impl From<&Error> for Failure {
    fn from(error: &Error) -> Self {
        Self { r#type: error.type_name(), message: error.to_string() }
    }
}

impl Account<'_> {
    fn side(&self, config: &Location, facts: &SideFacts) -> SideReport {
        let has_compared = self.summary.is_some() || self.mode == Mode::DryRun;
        let is_exact_size = facts.files.is_exact() || facts.bytes_fetched == 0;
        SideReport {
            r#type: config.type_name(),
            description: config.to_string(),
            rows: facts.rows,
            files: facts.files,
            rows_fetched: if has_compared {
                Count::exact(facts.rows_fetched)
            } else {
                Count::partial(facts.rows_fetched)
            },
            bytes_fetched: match (has_compared, is_exact_size) {
                (false, _) => Count::partial(facts.bytes_fetched),
                (true, true) => Count::exact(facts.bytes_fetched),
                (true, false) => Count::estimated(Some(facts.bytes_fetched)),
            },
            scans: match (config.sql(), has_compared) {
                (None, _) => Count::default(),
                (Some(_), true) => Count::exact(facts.scans),
                (Some(_), false) => Count::partial(facts.scans),
            },
            bytes_to_be_billed: facts.bytes_to_be_billed,
        }
    }

    fn why_skipped(&self) -> Reason {
        match (self.error, self.mode) {
            (Some(_), _) => Reason::PriorFailure,
            (None, Mode::DryRun) => Reason::DryRun,
            (None, Mode::Execute) => Reason::NotExecuted,
        }
    }

    fn phase(&self, name: Phase) -> PhaseReport {
        let spells = self.facts.completed.iter().filter(|(phase, _)| *phase == name);
        let seconds = spells.map(|(_, seconds)| *seconds).reduce(|a, b| a + b);
        let ended =
            |has_failed| Status { kind: if has_failed { Progress::Failed } else { Progress::Completed }, reason: None };
        let (status, elapsed_seconds) = match self.facts.running {
            Some((phase, started)) if phase == name => {
                (ended(self.error.is_some()), Some(started.elapsed().as_secs_f64()))
            }
            _ if seconds.is_some() => {
                let was_last = self.facts.completed.last().is_some_and(|(phase, _)| *phase == name);
                (ended(self.facts.has_failed && was_last), seconds)
            }
            _ => (Status { kind: Progress::Skipped, reason: Some(self.why_skipped()) }, None),
        };
        PhaseReport { name, status, elapsed_seconds }
    }

    fn results(&self) -> Option<ResultsReport> {
        let results = self.comparison?.outputs.results.as_ref()?;
        let unreached = match (results.validation, self.error) {
            (Validation::Disabled, _) => Status { kind: Validated::Disabled, reason: Some(Reason::ValidationDisabled) },
            (_, Some(_)) => Status { kind: Validated::Skipped, reason: Some(Reason::FailureBeforeValidation) },
            _ => Status { kind: Validated::Skipped, reason: Some(self.why_skipped()) },
        };
        Some(ResultsReport {
            table: results.table.to_string(),
            load_mode: results.load_mode,
            in_place: self.facts.was_written_in_place,
            rows_written: self.facts.rows_written,
            validation: self.facts.validation.unwrap_or(unreached),
        })
    }

    fn report(self, run: &Run, kind: Verdict, mut outputs: IndexMap<&'static str, String>) -> RunReport {
        let folder = self.comparison.and_then(|comparison| comparison.outputs.folder.as_ref());
        outputs.extend(folder.map(|folder| ("output_path", folder.display().to_string())));
        let has_no_counts = self.error.is_none() && self.summary.is_none();
        let reason = has_no_counts.then(|| self.why_skipped());
        let locations = self.comparison.map(Comparison::locations).unwrap_or_default();
        let Pair { source, target } = Pair::from_fn(|side| Some(self.side(locations[side]?, &self.facts.sides[side])));
        let count = |of: fn(&Summary) -> u64| self.summary.map(of).map(Count::exact).unwrap_or_default();
        let columns = self.summary.iter().flat_map(|summary| &summary.column_mismatches);
        let phases = [Phase::Prepare, Phase::Open, Phase::Compare, Phase::WriteFiles, Phase::WriteResults];
        RunReport {
            version: VERSION,
            mode: self.mode,
            run_id: run.id.clone(),
            started_at: run.time(),
            name: self.comparison.map(|comparison| comparison.name.clone()),
            config_hash: self.comparison.map(|comparison| comparison.config_hash.clone()),
            flags_hash: None,
            carried_from: None,
            coverage: None,
            structure: self.summary.and_then(|summary| summary.structure.clone()),
            status: Status { kind, reason },
            error: self.error.map(|error| Failure { message: error.in_own_words(), ..error.into() }),
            source,
            target,
            scope: self.summary.map_or_else(|| self.comparison.and_then(Scope::of), |summary| summary.scope.clone()),
            counts: Counts {
                added: count(|summary| summary.added_count),
                removed: count(|summary| summary.removed_count),
                changed: count(|summary| summary.changed_count),
                accepted: count(|summary| summary.accepted_count),
                column_mismatches: columns.map(|(name, rows)| (name.clone(), Count::exact(*rows))).collect(),
            },
            phases: phases.map(|phase| self.phase(phase)).into(),
            results: self.results(),
            strategy: self.facts.strategy.map(|(kind, reason)| Chosen { kind, reason }),
            columns: self.facts.columns,
            warnings: self.facts.warnings,
            outputs,
        }
    }
}

impl RunReport {
    /// The JSON that `--report` writes, and that `veridelta schema report` describes.
    pub fn to_json_value(&self) -> serde_json::Value {
        serde_json::json!(self)
    }

    /// A dry run's plan, for a reader.
    pub(crate) fn plan_text(&self) -> String {
        let mut lines: Vec<(&str, String)> = Vec::new();
        for (side, report) in Side::BOTH.into_iter().zip([&self.source, &self.target]) {
            let Some(report) = report else { continue };
            let figures =
                [(report.rows, "row(s)"), (report.files, "file(s)"), (report.bytes_to_be_billed, "bytes to be billed")];
            let figures = figures.into_iter().filter_map(|(count, what)| {
                Some(format!("; {}{} {what}", if count.is_exact() { "" } else { "about " }, grouped(count.value()?)))
            });
            lines.push((side.name(), report.description.clone() + &figures.collect::<String>()));
        }
        lines.extend(
            self.strategy.iter().map(|chosen| ("strategy", format!("{}, because {}", chosen.kind, chosen.reason))),
        );
        if let Some(Columns { keys, compared, ignored, source_only, target_only }) = &self.columns {
            let groups = [
                ("keys", keys),
                ("compared", compared),
                ("ignored", ignored),
                ("source only", source_only),
                ("target only", target_only),
            ];
            lines.extend(
                groups.into_iter().filter(|(_, names)| !names.is_empty()).map(|(title, names)| (title, listed(names))),
            );
        }
        let scope = self.scope.iter().flat_map(|scope| scope.caveats().into_iter().chain(scope.recheck_line()));
        lines.extend(scope.map(|line| ("scope", line)));
        lines.extend(self.coverage.iter().flat_map(Coverage::planned_notes).map(|line| ("coverage", line)));
        lines.extend(self.outputs.iter().map(|(setting, path)| (*setting, path.clone())));
        lines.extend(
            self.results.iter().map(|results| ("results", format!("{}, by {}", results.table, results.load_mode))),
        );
        let mut text = format!("Plan for '{}'", printable(self.name.as_deref().unwrap_or_default()));
        for (title, value) in &lines {
            let _ = write!(text, "\n  {:<15}{}", format!("{title}:"), printable(value));
        }
        text
    }
}
