//! `veridelta run`.

use std::path::{Path, PathBuf};

use super::arguments::{DEFAULT_CONFIG, OutputArguments, RunArguments};
use super::console::Console;
use super::write_report;
use crate::base::control::Control;
use crate::base::error::Result;
use crate::base::prose::section;
use crate::base::threads::isolated;
use crate::base::trace::Phase;
use crate::commands::init::KeySearch;
use crate::commands::run::{self, Files, Page, Wanted};
use crate::config::{Comparison, Config, Mentions};
use crate::findings::Coverage;
use crate::findings::baseline::Baseline;
use crate::output::finished::{Finished, Written};
use crate::output::results_table::Run;
use crate::output::run_report::Verdict;
use crate::output::{Destinations, discrepancies, is_stdout, otel};

pub fn run(arguments: &RunArguments, console: &Console, control: &Control) -> Result<Verdict> {
    let run = Run::start();
    control.trace.begin(Phase::Prepare);
    // `--report` is not written over a file until it is known to name no input.
    let mut is_report_cleared = false;
    let finished = match isolated(|| comparison(arguments, console, control)) {
        Err(error) => Finished::failed(error, control.trace.clone()),
        Ok(comparison) => match isolated(|| prepare(arguments, &comparison, &mut is_report_cleared)) {
            Err(error) => Finished { comparison: Some(comparison), ..Finished::failed(error, control.trace.clone()) },
            Ok(baseline) => compare(arguments, comparison, baseline.as_ref(), &run, console, control),
        },
    };
    let files = arguments.outputs.files().into_iter();
    let outputs = files.filter_map(|(flag, path)| Some((&flag[2..], path?.display().to_string())));
    let report = finished.report(&run, arguments.plan.mode(), outputs.collect());
    let reported = write_report(arguments.plan.report.as_deref(), is_report_cleared, &report, console);
    if let Some(error) = &finished.error {
        return Err(error.clone());
    }
    reported?;

    let printed = match (&finished.summary, arguments.common.json) {
        (Some(summary), true) => console.print_json(summary),
        (Some(summary), false) => {
            let segments = summary
                .segments
                .iter()
                .map(|segment| section(&format!("Drift by {}", segment.column), &segment.lines()));
            let coverage = section("Coverage", &finished.further_notes());
            let counts = summary.text_for_people(finished.coverage.as_ref().is_some_and(Coverage::is_complete));
            console.print(&format!("\n{counts}{coverage}{}", String::from_iter(segments)))
        }
        (None, true) => console.print_json(&report),
        (None, false) => console.print(&report.plan_text()),
    };
    // Drift is still drift when nobody reads the report.
    if report.status.kind == Verdict::Drift { Ok(Verdict::Drift) } else { printed.map(|()| report.status.kind) }
}

/// The configuration file. `None` where two sides are compared without one.
fn config_path(arguments: &RunArguments) -> Option<&Path> {
    arguments.sides.source.is_none().then(|| arguments.config.as_deref().unwrap_or(DEFAULT_CONFIG.as_ref()))
}

fn comparison(arguments: &RunArguments, console: &Console, control: &Control) -> Result<Comparison> {
    let mut config = match arguments.sides.config(
        KeySearch::Constraints,
        (&arguments.scope, arguments.strategy),
        console,
        control,
    )? {
        Some(config) => config,
        None => Config::load(config_path(arguments).unwrap_or(DEFAULT_CONFIG.as_ref()))?,
    };
    if let Some(strategy) = arguments.strategy {
        config = config.with_strategy(strategy);
    }
    config.with_flags(&arguments.scope)?.comparison()
}

/// Checks what the flags name, and reads any baseline.
fn prepare(
    arguments: &RunArguments,
    comparison: &Comparison,
    is_report_cleared: &mut bool,
) -> Result<Option<Baseline>> {
    check_destinations(arguments, comparison, is_report_cleared)?;
    arguments.baseline.as_deref().map(Baseline::open).transpose()
}

fn compare(
    arguments: &RunArguments,
    comparison: Comparison,
    baseline: Option<&Baseline>,
    run: &Run,
    console: &Console,
    control: &Control,
) -> Finished {
    let outputs = &arguments.outputs;
    let wanted = Wanted {
        baseline,
        files: Files {
            baseline: outputs.save_baseline.clone(),
            html: outputs.html.clone().map(|path| Page { path, max_rows: outputs.html_max_rows }),
            markdown: outputs.markdown.clone().map(|path| Page { path, max_rows: outputs.markdown_max_rows }),
            otel: outputs.otel.clone(),
            repair: outputs.repair_sql.clone(),
            ..Files::default()
        },
        repair: outputs.repair_sql.as_ref().map(|_| outputs.repair.request()),
        hints: !arguments.common.quiet,
        metrics: outputs.otel_send,
        config_path: config_path(arguments),
        outcome: false,
    };
    let results = comparison.outputs.results.clone();
    let mut finished = run::one(comparison, wanted, arguments.plan.scan(), run, control, &|one| note(one, console));
    if finished.error.is_some() || finished.summary.is_none() {
        return finished;
    }
    if let Some(results) = results {
        console.note(&format!("Results saved to: {}", results.table));
    }
    if let Some(metrics) = finished.metrics.as_ref().filter(|_| outputs.otel_send) {
        finished.error = isolated(|| send(metrics, console)).err();
    }
    finished
}

/// Prints the hints, and where each file was saved.
fn note(finished: &Finished, console: &Console) {
    finished.hints.iter().for_each(|hint| console.note(&format!("hint: {hint}")));
    for (kind, path) in finished.written.iter().filter(|(_, path)| !is_stdout(path)) {
        let what = match kind {
            Written::Rows => "Artifacts",
            Written::Baseline => "Baseline",
            Written::Html => "HTML report",
            Written::Markdown => "Markdown summary",
            Written::Repair => "Repair",
            Written::Metrics => "OpenTelemetry metrics",
        };
        console.note(&format!("{what} saved to: {}", std::path::absolute(path).as_ref().unwrap_or(path).display()));
    }
}

fn send(metrics: &str, console: &Console) -> Result<()> {
    let endpoint = otel::Endpoint::from_environment()?;
    endpoint.send(metrics)?;
    console.note(&format!("OpenTelemetry metrics sent to: {endpoint}"));
    Ok(())
}

impl RunArguments {
    /// The flags that name a file to write, with their paths.
    pub fn output_flags(&self) -> Vec<(&'static str, &Path)> {
        let flags = self.outputs.files().into_iter().chain([("--report", self.plan.report.as_ref())]);
        flags.filter_map(|(flag, path)| Some((flag, path?.as_path()))).collect()
    }
}

impl OutputArguments {
    fn files(&self) -> [(&'static str, Option<&PathBuf>); 5] {
        [
            ("--save-baseline", &self.save_baseline),
            ("--html", &self.html),
            ("--markdown", &self.markdown),
            ("--otel", &self.otel),
            ("--repair-sql", &self.repair_sql),
        ]
        .map(|(flag, path)| (flag, path.as_ref()))
    }
}

/// Fails if an output would replace an input or another output, or cannot be written.
fn check_destinations(arguments: &RunArguments, comparison: &Comparison, is_report_cleared: &mut bool) -> Result<()> {
    let mentions = config_path(arguments).map(Mentions::in_file).unwrap_or_default();
    let mut destinations = Destinations::sparing(&mentions).probing(!arguments.plan.dry_run);
    destinations.protect_data(comparison);
    if let Some(path) = config_path(arguments) {
        destinations.protect(path, "the configuration");
    }
    // A baseline may be saved over the one that is read, so that one is protected only from the rest.
    let [(flag, saved), rest @ ..] = arguments.outputs.files();
    let saving = saved.iter().try_for_each(|path| destinations.claim(path, flag));
    if let Some(path) = &arguments.baseline {
        destinations.protect(path, "the baseline");
    }
    arguments.plan.report.iter().try_for_each(|path| destinations.claim(path, "--report"))?;
    *is_report_cleared = true;
    saving?;
    for (flag, path) in rest {
        path.iter().try_for_each(|path| destinations.claim(path, flag))?;
    }
    discrepancies::claim(comparison, &mut destinations)
}
