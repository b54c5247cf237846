//! Tells whether two tables hold the same data, under rules that you declare.
//!
//! ```
//! use veridelta::polars::prelude::*;
//!
//! let config = veridelta::Config::from_yaml("{primary_keys: [id], default_absolute_tolerance: 0.01}")?;
//! let source = df!("id" => [1, 2], "amount" => [10.0, 20.0])?;
//! let target = df!("id" => [1, 2], "amount" => [10.01, 25.0])?;
//!
//! let result = veridelta::compare_frames(&config, source, target)?;
//! assert_eq!(result.summary.changed_count, 1);
//! assert_eq!(result.get_mismatches("amount")?, df!("id" => [2], "amount_source" => [20.0], "amount_target" => [25.0])?);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! [`Config::load`] and [`run`] do what `veridelta run` does.

// Each folder imports only from those before it. A test holds them to this order.
mod base;

mod table;

mod config;

mod plan;

mod sql;

mod sources;

mod findings;

mod sides;

mod strategy;

mod repair;

mod pipeline;

mod output;

mod commands;

mod mcp;

#[doc(hidden)]
pub mod cli;

#[cfg(feature = "python")]
mod python;

pub use base::control::Cancel;
pub use base::error::{Error, Result};
pub use base::memory::MemoryLimit;
pub use commands::contract::{Contract, DriftReport, compare_contracts};
pub use commands::dry_run::ScanSummary;
pub use commands::run::diff_result::DiffResult;
pub use config::{Config, Strategy, StructureKind};
pub use findings::baseline::Baseline;
pub use findings::{
    ColumnCoverage, Coverage, Filter, RecheckScope, RuleCoverage, SampleScope, Scope, Segment, SegmentValue, Summary,
    TotalsScope, WindowScope,
};
pub use output::run_report::RunReport;
pub use plan::structure::StructureFinding;
/// `polars-core`, whose frames this crate takes and returns. They are those of the `polars` of the same version.
pub use polars;
use repair::RepairRequest;
pub use repair::{RepairTriggers, Repairing};

use base::control::Control;
use base::pair::Pair;
use base::threads::isolated;
use base::trace::Phase;
use commands::run::{self, Wanted};
use config::Comparison;
use output::finished::Finished;
use output::results_table::Run;
use output::run_report::Mode;
use polars::prelude::DataFrame;

#[cfg(doctest)]
#[doc = include_str!("../docs/library.md")]
struct ManualExample;

/// What a run takes besides its configuration.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct RunOptions {
    /// Keep a clone, to stop the run from another thread.
    pub cancel: Cancel,
    /// Drift to leave out of the counts, the verdict and the rows.
    pub baseline: Option<Baseline>,
    /// It bounds the comparison, and not the differing rows that the result holds.
    pub memory_limit: MemoryLimit,
    /// Also write the statements that [`DiffResult::repair_sql`] gives.
    pub repair: Option<Repairing>,
    /// Lets that repair write to a table that has triggers.
    pub repair_triggers: Option<RepairTriggers>,
    /// Lets hints and errors hold values from rows.
    pub show_values: bool,
}

/// Compares the configuration's two sides, and writes what its `output_path` and `results` ask for.
pub fn run(config: &Config) -> Result<DiffResult> {
    run_with(config, &RunOptions::default())
}

/// [`run`], with options.
pub fn run_with(config: &Config, options: &RunOptions) -> Result<DiffResult> {
    run_and_report(config, options).0
}

/// The report of what [`run`] would do. Nothing is compared or written.
pub fn dry_run(config: &Config, scan: ScanSummary) -> Result<RunReport> {
    let (run, control) = (Run::start(), Control::default());
    let finished = run::one(config.comparison()?, Wanted::default(), Some(scan), &run, &control, &|_| {});
    match finished.error {
        Some(error) => Err(error.flattened()),
        None => Ok(finished.report(&run, Mode::DryRun, Default::default())),
    }
}

/// Compares two frames under the configuration's keys and rules. Its sides and strategy are not used.
pub fn compare_frames(config: &Config, source: DataFrame, target: DataFrame) -> Result<DiffResult> {
    compare_frames_with(config, source, target, &RunOptions::default())
}

/// [`compare_frames`], with options.
pub fn compare_frames_with(
    config: &Config,
    source: DataFrame,
    target: DataFrame,
    options: &RunOptions,
) -> Result<DiffResult> {
    run_resolved(Comparison::resolve(&config.settings, Some(Pair::new(source, target))), options, &Run::start()).0
}

/// [`run_with`], and the report of what it did, whether it finished or not.
pub fn run_and_report(config: &Config, options: &RunOptions) -> (Result<DiffResult>, RunReport) {
    run_resolved(config.comparison(), options, &Run::start())
}

fn run_resolved(comparison: Result<Comparison>, options: &RunOptions, run: &Run) -> (Result<DiffResult>, RunReport) {
    let control = &Control { cancel: options.cancel.clone(), memory: options.memory_limit, ..Control::default() };
    let wanted = Wanted {
        baseline: options.baseline.as_ref(),
        repair: options.repair.map(|repairing| RepairRequest::new(repairing, options.repair_triggers)),
        hints: true,
        outcome: true,
        ..Wanted::default()
    };
    control.trace.begin(Phase::Prepare);
    let mut finished = match comparison {
        Ok(comparison) => run::one(comparison, wanted, None, run, control, &|_| {}),
        Err(error) => Finished::failed(error, control.trace.clone()),
    };
    let outcome = finished.take(|finished| finished.outcome.take());
    let result = outcome.and_then(|outcome| isolated(|| DiffResult::new(outcome, options.show_values)));
    finished.error = result.as_ref().err().cloned();
    let result = result.map_err(|error| error.showing_values(options.show_values).flattened());
    (result, finished.report(run, Mode::Execute, Default::default()))
}
