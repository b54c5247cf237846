//! The module `veridelta._native`, which the package in `python/` wraps. Configurations arrive as YAML text
//! whose variables are already expanded, and reports leave as JSON text.
//!
//! Read the functions of `native`, at the end of this file, first: each is one call that Python can make. `frames.rs`
//! carries frames across, and `outputs.rs` holds a finished comparison.

mod frames;
mod logging;
mod outputs;

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList};

use crate::Baseline;
use crate::Contract;
use crate::RepairTriggers;
use crate::Repairing;
use crate::RunOptions;
use crate::ScanSummary;
use crate::base::control::Control;
use crate::base::error::{Error, Result};
use crate::base::pair::{Pair, Side};
use crate::base::threads::isolated;
use crate::commands::advice;
use crate::commands::validate::{self as validation, Scope};
use crate::config::{self, Comparison, Config, Content, Leniency, Node, Settings};
use crate::output::html::Heading;
use crate::output::results_table::Run;
use crate::output::{Staging, otel, suite as suite_outputs};
use crate::pipeline;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// The SQL that `load` has put variables' values into, each with its text as written. Python hands it back expanded.
static LOADED_WITH_VARIABLES: Mutex<Vec<(config::Secret, String)>> = Mutex::new(Vec::new());

const WRITTEN_IN_PYTHON: Leniency = Leniency { missing_sides: true, missing_variables: false, is_expanded: true };

/// The source's and the target's frame. A side that the configuration gives has none.
type Frames<'py> = [Option<Bound<'py, PyAny>>; 2];

impl From<Error> for PyErr {
    fn from(error: Error) -> Self {
        Python::attach(|py| {
            let class = py.import("veridelta.exceptions").and_then(|module| module.getattr(error.type_name()));
            class.and_then(|class| class.call1((error.to_string(),))).map_or_else(|other| other, Self::from_value)
        })
    }
}

fn json(value: &impl serde::Serialize) -> Result<String> {
    serde_json::to_string(value).map_err(|error| Error::Internal(error.to_string()))
}

fn settings(config: &str) -> Result<Settings> {
    let reading = config::read(config, WRITTEN_IN_PYTHON);
    let mut settings = reading.settings.filter(|_| reading.problems.is_empty()).ok_or_else(|| {
        Error::Config(Vec::from_iter(reading.problems.iter().map(|problem| problem.by_path())).join("\n"))
    })?;
    let loaded = LOADED_WITH_VARIABLES.lock().unwrap_or_else(PoisonError::into_inner);
    settings.with_variables = loaded
        .iter()
        .filter(|(expanded, _)| reading.sql_texts.iter().any(|sql| sql.contains(expanded.expose())))
        .cloned()
        .collect();
    Ok(settings)
}

fn triggers_named(name: &str) -> Result<RepairTriggers> {
    <RepairTriggers as clap::ValueEnum>::from_str(name, false)
        .map_err(|_| Error::Config(format!("`repair_triggers` is 'fire' or 'skip', and not '{name}'.")))
}

/// The comparison of this configuration and these frames. The inner error is that of settings which lack a side.
fn comparison(config: &str, frames: Frames<'_>) -> PyResult<Result<Comparison>> {
    let [source, target] = frames.map(|frame| frame.as_ref().map(frames::import).transpose());
    Ok(Comparison::with_frames(&settings(config)?, Pair::new(source?, target?)))
}

/// Works without the GIL. A signal whose handler raises, as Ctrl-C's does, cancels the work.
fn detached<T: Send>(py: Python<'_>, work: impl FnOnce(&Control) -> Result<T> + Send) -> PyResult<T> {
    let control = &Control::default();
    logging::start();
    py.detach(|| {
        std::thread::scope(|scope| {
            let (is_running, running) = mpsc::channel::<()>();
            let worker = scope.spawn(move || {
                let outcome = isolated(|| work(control));
                // This ends the wait below.
                drop(is_running);
                outcome
            });
            let mut signal = Ok(());
            while running.recv_timeout(Duration::from_millis(50)) == Err(RecvTimeoutError::Timeout) {
                signal =
                    signal.and_then(|()| Python::attach(|py| py.check_signals().and_then(|()| logging::pass_on(py))));
                if signal.is_err() {
                    control.cancel.cancel();
                }
            }
            let outcome = worker.join().map_err(Error::from_panic)?;
            signal.and(Python::attach(logging::pass_on)).and_then(|()| Ok(outcome?))
        })
    })
}

/// A YAML node as Python objects. An unquoted scalar becomes a tuple of its text, since its place decides its type.
fn tree<'py>(py: Python<'py>, node: &Node) -> PyResult<Bound<'py, PyAny>> {
    Ok(match &node.content {
        _ if node.is_null() => py.None().into_bound(py),
        Content::Scalar { text, plain: true } => (text,).into_pyobject(py)?.into_any(),
        Content::Scalar { text, .. } => text.into_pyobject(py)?.into_any(),
        Content::List(items) => {
            PyList::new(py, items.iter().map(|item| tree(py, item)).collect::<PyResult<Vec<_>>>()?)?.into_any()
        }
        Content::Mapping(entries) => {
            let mapping = PyDict::new(py);
            entries.iter().try_for_each(|entry| mapping.set_item(&entry.key, tree(py, &entry.value)?))?;
            mapping.into_any()
        }
    })
}

#[pymodule(name = "_native")]
mod native {
    #[pymodule_export]
    use super::frames::Frame;
    #[pymodule_export]
    use super::outputs::Outcome;
    use super::*;

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    /// The `veridelta` command.
    #[pyfunction]
    fn main(py: Python<'_>, arguments: Vec<OsString>) -> u8 {
        py.detach(|| crate::cli::main(arguments))
    }

    /// The checked file with its variables expanded, and the names of those that are not set.
    #[pyfunction]
    fn load(py: Python<'_>, path: PathBuf, allows_unset: bool) -> PyResult<(Bound<'_, PyAny>, Vec<String>)> {
        let leniency = Leniency { missing_variables: allows_unset, ..Leniency::default() };
        let mut reading = config::read(&config::read_text(&path, "configuration", "")?, leniency);
        let expanded = reading.expanded.take();
        let unset = reading.unset_variables.clone();
        let with_variables = reading.into_config(&path.display().to_string())?.settings.with_variables;
        let mut loaded = LOADED_WITH_VARIABLES.lock().unwrap_or_else(PoisonError::into_inner);
        loaded.retain(|(earlier, _)| with_variables.iter().all(|(expanded, _)| expanded.expose() != earlier.expose()));
        loaded.extend(with_variables);
        Ok((tree(py, &expanded.ok_or_else(|| Error::Internal("A configuration has no tree".into()))?)?, unset))
    }

    #[pyfunction]
    fn check(config: &str) -> Result<()> {
        settings(config).map(drop)
    }

    /// The outcome or the error, and the run report either way.
    #[pyfunction]
    fn run(
        py: Python<'_>,
        config: &str,
        frames: Frames<'_>,
        baseline: Option<&str>,
        memory_limit: Option<&str>,
        repair: Option<(bool, Option<String>)>,
        show_values: bool,
    ) -> PyResult<(Py<PyAny>, String)> {
        let comparison = comparison(config, frames)?;
        let top_columns = comparison.as_ref().map_or(0, |comparison| comparison.outputs.top_columns);
        let baseline = baseline.map(|text| Baseline::parse(text.as_bytes(), "The baseline")).transpose()?;
        let memory_limit = memory_limit.map(str::parse).transpose()?.unwrap_or_default();
        let run = Run::start();
        let repair_triggers =
            repair.as_ref().and_then(|(_, triggers)| triggers.as_deref()).map(triggers_named).transpose()?;
        let repair = repair.map(|(deletes, _)| Repairing::new(deletes));
        let heading = comparison.as_ref().map(|comparison| Heading::new(comparison, &run)).unwrap_or_default();
        let (result, report) = detached(py, |control| {
            let options = RunOptions {
                cancel: control.cancel.clone(),
                baseline,
                memory_limit,
                repair,
                repair_triggers,
                show_values,
            };
            Ok(crate::run_resolved(comparison, &options, &run))
        })?;
        let outcome = match result {
            Ok(result) => Py::new(py, Outcome { result, top_columns, heading })?.into_any(),
            Err(error) => PyErr::from(error).into_value(py).into_any(),
        };
        Ok((outcome, json(&report)?))
    }

    /// Takes the flags of `veridelta suite`, and gives what `--json` prints, the run report, and the text.
    #[pyfunction]
    fn suite(py: Python<'_>, flags: Vec<OsString>) -> PyResult<(String, String, String)> {
        detached(py, |control| {
            let (done, report) = crate::cli::run_suite(flags, control)?;
            let overview = done.overview();
            Ok((json(&suite_outputs::summary(&overview))?, json(&report)?, suite_outputs::text(&overview)))
        })
    }

    /// A frame with the columns of the configuration's source, and no row.
    #[pyfunction]
    fn describe(py: Python<'_>, config: &str) -> PyResult<Frame> {
        let mut settings = settings(config)?;
        settings.target.clone_from(&settings.source);
        let comparison = Comparison::resolve(&settings, None)?;
        detached(py, |control| frames::without_rows(&pipeline::describe(&comparison, Side::Source, control)?.columns))
    }

    #[pyfunction]
    fn dry_run(py: Python<'_>, config: &str, scan_summary: &str) -> PyResult<String> {
        let scan = <ScanSummary as clap::ValueEnum>::from_str(scan_summary, false)
            .map_err(|_| Error::Config("`scan_summary` must be metadata_only or exhaust_scan_metadata.".into()))?;
        let config = Config { settings: settings(config)? };
        detached(py, |_| json(&crate::dry_run(&config, scan)?))
    }

    #[pyfunction]
    fn validate_file(py: Python<'_>, path: PathBuf, connects: bool, allows_unset: bool) -> PyResult<String> {
        let scope = Scope { connects, allows_missing_variables: allows_unset };
        detached(py, |control| json(&validation::validate(&path, scope, &Default::default(), control)?.findings))
    }

    #[pyfunction]
    fn validate(py: Python<'_>, config: &str, connects: bool) -> PyResult<String> {
        let scope = Scope { connects, allows_missing_variables: false };
        let mut reading = config::read(config, WRITTEN_IN_PYTHON);
        reading.problems.iter_mut().for_each(|problem| problem.position = Default::default());
        detached(py, move |control| json(&validation::findings(&reading, scope, control)?))
    }

    #[pyfunction]
    fn compared_columns(py: Python<'_>, config: &str, frames: Frames<'_>) -> PyResult<Vec<String>> {
        let comparison = comparison(config, frames)??;
        detached(py, |control| {
            let pool = &crate::sources::db::Pool::default();
            let (_, plan) =
                pipeline::open(crate::sides::Job::new(&comparison, crate::findings::Detail::Counts, control, pool))?;
            Ok(plan.values.into_iter().map(|column| column.name).collect())
        })
    }

    #[pyfunction]
    fn suggest(py: Python<'_>, config: &str, frames: Frames<'_>, max_share: f64) -> PyResult<String> {
        let comparison = comparison(config, frames)??;
        detached(py, |control| json(&advice::suggest::suggest(&comparison, max_share, control)?.unwrap_or_default()))
    }

    /// Each proposal, with its whole rule.
    #[pyfunction]
    fn crosswalk(
        py: Python<'_>,
        config: &str,
        frames: Frames<'_>,
        min_confidence: f64,
        min_support: u64,
        sample_fraction: f64,
    ) -> PyResult<String> {
        let comparison = comparison(config, frames)??;
        let thresholds = advice::crosswalk::Thresholds { min_confidence, min_support, sample_fraction };
        detached(py, |control| {
            let proposals = advice::crosswalk::crosswalk(&comparison, thresholds, control)?;
            json(&Vec::from_iter(proposals.iter().map(|proposal| (proposal, &proposal.rule))))
        })
    }

    #[pyfunction]
    fn compare_contracts(old: &str, new: &str) -> Result<String> {
        json(&crate::compare_contracts(&Contract::from_yaml(old)?, &Contract::from_yaml(new)?))
    }

    /// The file's text, once it is known to be a baseline.
    #[pyfunction]
    fn read_baseline(path: PathBuf) -> Result<String> {
        let label = format!("The baseline '{}'", path.display());
        let file = std::fs::File::open(&path).map(encoding_rs_io::DecodeReaderBytes::new);
        let text = file.and_then(std::io::read_to_string);
        let text = text.map_err(|error| Error::Config(format!("{label} cannot be read: {error}.")))?;
        Baseline::parse(text.as_bytes(), &label).map(|_| text)
    }

    /// Writes the whole file or nothing.
    #[pyfunction]
    fn write_file(path: PathBuf, text: &str) -> Result<()> {
        let mut staging = Staging::default();
        staging.write(&path, |out| out.write_all(text.as_bytes()))?;
        staging.commit()
    }

    /// Sends the metrics, and returns where they went.
    #[pyfunction]
    fn send_otlp(py: Python<'_>, export: &str) -> PyResult<String> {
        let endpoint = otel::Endpoint::from_environment()?;
        detached(py, |_| endpoint.send(export).map(|()| endpoint.to_string()))
    }
}
