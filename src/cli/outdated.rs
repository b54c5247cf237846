//! Takes back an earlier run's outputs as a command starts, since one that is refused or killed could not do so later.
//!
//! A file that a flag names is replaced by a notice, which keeps its permissions and any link to it.

use std::path::{Path, PathBuf};

use super::arguments::{DEFAULT_CONFIG, RunArguments};
use super::suite::SuiteArguments;
use crate::base::error::{Error, Result};
use crate::commands::suite::Asked;
use crate::config::Mentions;
use crate::output::finished::Finished;
use crate::output::ownership::{self, REPAIR_OPENING, Signed};
use crate::output::results_table::Run;
use crate::output::run_report::Mode;
use crate::output::suite::{self, LeftOut, Overview};
use crate::output::{Destinations, Staging, discrepancies};

const NOTICE: &str = "The latest run has no result. It failed, was stopped, or is still running.";

/// Takes back the outputs that an earlier `run` left at the paths which this one names.
pub fn withdraw_run(arguments: &RunArguments) -> Result<()> {
    if arguments.plan.dry_run {
        return Ok(());
    }
    let config = arguments.config.as_deref().unwrap_or(DEFAULT_CONFIG.as_ref());
    let mentions = match arguments.sides.source {
        Some(_) => {
            let sides = arguments.sides.source.iter().chain(&arguments.sides.target);
            Mentions { inputs: sides.map(PathBuf::from).collect(), ..Mentions::default() }
        }
        None => Mentions::in_file(config),
    };
    let mut inputs = Destinations::sparing(&mentions);
    let outputs = &arguments.outputs;
    let report = || pretty(&unfinished().report(&Run::start(), Mode::Execute, Default::default()));
    replace(&arguments.plan.report, Signed::Report, &mut inputs, report)?;
    replace(&outputs.markdown, Signed::Markdown, &mut inputs, || {
        Ok(format!("### Veridelta: NO RESULT\n\n{NOTICE}\n"))
    })?;
    replace(&outputs.html, Signed::Html, &mut inputs, || {
        Ok(format!(
            "<!doctype html>\n<html lang=\"en\">\n<title>Veridelta: NO RESULT</title>\n<p>{NOTICE}</p>\n</html>\n"
        ))
    })?;
    replace(&outputs.otel, Signed::Metrics, &mut inputs, || Ok("{\"resourceMetrics\":[]}\n".into()))?;
    replace(&outputs.repair_sql, Signed::Repair, &mut inputs, || Ok(format!("{REPAIR_OPENING}is empty. {NOTICE}\n")))?;
    mentions.output_folders.iter().try_for_each(|folder| discrepancies::remove_earlier(folder, &inputs))
}

/// Takes back the outputs of a suite's earlier run. A run that resumes another keeps that one's report, and the files
/// of the comparisons that it may carry over.
pub fn withdraw_suite(
    arguments: &SuiteArguments,
    asked: &Asked<'_>,
    name: &str,
    resumed: Option<&Path>,
    carries_files: bool,
) -> Result<()> {
    if arguments.plan.dry_run {
        return Ok(());
    }
    let mentions = match arguments.dbt.dbt_project {
        Some(_) => Mentions::default(),
        None => Mentions::in_file(&arguments.config),
    };
    let mut inputs = Destinations::sparing(&mentions);
    if let Some(report) = resumed {
        inputs.protect(report, "the report to resume");
    }
    let run = Run::start();
    let all = [unfinished()];
    let left_out = LeftOut::default();
    let overview = Overview { name, run: &run, all: &all, left_out: &left_out, is_of_models: false };
    let report = || {
        let without_results = Overview { all: &[], ..overview };
        pretty(&suite::report(&without_results, Mode::Execute, all[0].error.as_ref(), Vec::new()))
    };
    replace(&arguments.plan.report, Signed::Report, &mut inputs, report)?;
    replace(&arguments.junit, Signed::Junit, &mut inputs, || suite::junit(&overview))?;
    replace(&arguments.markdown, Signed::Markdown, &mut inputs, || Ok(suite::markdown(&overview)))?;
    replace(&arguments.html, Signed::Html, &mut inputs, || suite::index(&overview))?;
    asked.remove_earlier_repairs(&inputs)?;
    match carries_files {
        true => Ok(()),
        false => asked.remove_earlier_runs(&arguments.names.select, &mentions.output_folders, &inputs),
    }
}

fn unfinished() -> Finished {
    Finished::failed(Error::Connector(NOTICE.into()), Default::default())
}

fn pretty(report: &impl serde::Serialize) -> Result<String> {
    serde_json::to_string_pretty(report).map(|json| json + "\n").map_err(|error| Error::Internal(error.to_string()))
}

/// Puts a notice in place of an earlier output. One that is an input, or is read-only, is refused later and stays.
fn replace(
    path: &Option<PathBuf>,
    kind: Signed,
    inputs: &mut Destinations,
    notice: impl FnOnce() -> Result<String>,
) -> Result<()> {
    let Some(path) = path.as_deref().filter(|path| kind.is_at(path) && inputs.claim(path, "an output").is_ok()) else {
        return Ok(());
    };
    let notice = notice()?;
    let mut staging = Staging::default();
    let replaced = staging.write(path, |out| out.write_all(notice.as_bytes())).and_then(|()| staging.commit());
    // A full disk has no room for the notice.
    replaced.or_else(|_| ownership::remove(path))
}
