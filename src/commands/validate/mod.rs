//! Finds everything that can be found wrong with a configuration before a run.
//!
//! It takes a configuration, a suite or a dbt project, and gives errors and warnings with their places in the file. Read `check` first,
//! which examines one comparison.

pub mod check;
mod suite;

use std::path::Path;

use schemars::JsonSchema;
use serde::Serialize;

pub use self::suite::validate_models;
use crate::base::control::{Control, Event};
use crate::base::error::Result;
use crate::commands::run::Wanted;
use crate::commands::suite::SelectArguments;
use crate::commands::validate::check::{Check, Remark};
use crate::config::{self, Comparison, Leniency, PathPart, Position, Problem, Reading, path_to};
use crate::output::results_table::Destination;
use crate::output::{Destinations, discrepancies};
use crate::sources::db::Pool;

/// What a check of a configuration file found.
#[derive(Serialize, JsonSchema)]
#[schemars(title = "veridelta validate --json")]
pub struct Validation {
    /// The file, as it was named.
    pub config: String,
    /// There is no error. There may be warnings.
    pub valid: bool,
    /// What would stop a run.
    pub errors: Vec<String>,
    /// What would make a run compare less, or fetch more, than may be meant.
    pub warnings: Vec<String>,
    /// The errors and warnings again, each with its place in the file.
    pub findings: Vec<Finding>,
}

#[derive(Serialize, JsonSchema)]
pub struct Finding {
    /// Whether it would stop a run.
    pub severity: Severity,
    /// Its entry in `errors` or `warnings`.
    pub message: String,
    /// Empty where no one setting is the cause.
    locations: Vec<Place>,
}

#[derive(Clone, Copy, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Error,
    Warning,
}

#[derive(Serialize, JsonSchema)]
struct Place {
    /// The keys and indexes that lead to the setting. Absent where the file does not parse.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    path: Vec<PathPart>,
    /// Counted from 1.
    line: usize,
    /// Counted from 1.
    column: usize,
    /// What is wrong there.
    message: String,
}

/// How far a check goes.
#[derive(Clone, Copy)]
pub struct Scope {
    pub connects: bool,
    pub allows_missing_variables: bool,
}

impl Scope {
    pub fn leniency(self) -> Leniency {
        Leniency { missing_variables: self.allows_missing_variables, ..Leniency::default() }
    }
}

impl Finding {
    /// A finding that no one setting is the cause of.
    fn unplaced(is_error: bool, message: String) -> Self {
        Self { severity: if is_error { Severity::Error } else { Severity::Warning }, message, locations: Vec::new() }
    }
}

impl Validation {
    pub fn new(path: &Path, findings: Vec<Finding>) -> Self {
        let [errors, warnings] = [Severity::Error, Severity::Warning].map(|severity| {
            let alike = findings.iter().filter(|finding| finding.severity == severity);
            alike.map(|finding| finding.message.clone()).collect::<Vec<_>>()
        });
        Self { config: path.display().to_string(), valid: errors.is_empty(), errors, warnings, findings }
    }
}

/// Fails only when the check itself cannot finish.
pub fn validate(path: &Path, scope: Scope, names: &SelectArguments, control: &Control) -> Result<Validation> {
    let findings = match config::read_file(path) {
        Ok(text) if config::is_suite(&text) => suite::findings(&text, scope, names, control)?,
        Ok(text) => {
            names.check_is_unused()?;
            findings(&config::read(&text, scope.leniency()), scope, control)?
        }
        Err(error) => vec![Finding::unplaced(true, error.to_string())],
    };
    Ok(Validation::new(path, findings))
}

pub fn findings(reading: &Reading, scope: Scope, control: &Control) -> Result<Vec<Finding>> {
    let remarks = remarks(reading, scope, control)?.into_iter().map(|Remark { is_error, path, message }| Finding {
        severity: if is_error { Severity::Error } else { Severity::Warning },
        locations: Vec::from_iter(
            reading.position(&path).filter(|_| !path.is_empty()).map(|at| place(&path, at, &message)),
        ),
        message,
    });
    Ok(of_the_file(&reading.unset_variables, &reading.problems).chain(remarks).collect())
}

fn place(path: &[PathPart], Position { line, column }: Position, message: &str) -> Place {
    Place { path: path.to_vec(), line, column, message: message.to_owned() }
}

fn of_the_file(unset_variables: &[String], problems: &[Problem]) -> impl Iterator<Item = Finding> {
    let unset = unset_variables.iter().map(|name| Finding {
        severity: Severity::Warning,
        message: format!("Environment variable '{name}' is not set, so the text '{name}' was checked in its place."),
        locations: Vec::new(),
    });
    unset.chain(problems.iter().map(|problem| Finding {
        severity: Severity::Error,
        message: problem.to_string(),
        locations: vec![place(&problem.path, problem.position, &problem.message)],
    }))
}

fn remarks(reading: &Reading, scope: Scope, control: &Control) -> Result<Vec<Remark>> {
    let Some(settings) = &reading.settings else { return Ok(Vec::new()) };
    let comparison = match Comparison::resolve(settings, None) {
        Ok(comparison) => comparison,
        Err(error) if reading.problems.is_empty() => return Err(error),
        Err(_) => return Ok(check::unreadable_sides(settings.locations())),
    };
    check_comparison(&comparison, reading.problems.is_empty(), scope, control, &Pool::default())
}

/// Checks one comparison. Unless it `is_sound`, it was read only in part.
fn check_comparison(
    comparison: &Comparison,
    is_sound: bool,
    scope: Scope,
    control: &Control,
    pool: &Pool,
) -> Result<Vec<Remark>> {
    let wanted = Wanted::default();
    let mut check = Check::new(wanted.job(comparison, control, pool));
    check.kinds_of_sides()?;
    // Settings that were read only in part could name the wrong server.
    let choice = match is_sound && check.remarks.is_empty() {
        false => None,
        true if scope.connects => check.online()?,
        true => Some(check.offline()?),
    };
    if scope.connects {
        check.noted(
            path_to("output_path", None),
            discrepancies::claim(comparison, &mut Destinations::new(comparison)),
        )?;
    }
    if let Some(results) = comparison.outputs.results.as_ref().filter(|_| scope.connects && choice.is_some()) {
        let destination = Destination::check(results, &[(comparison, &control.trace)], &[comparison], control);
        check.noted(path_to("results", None), destination)?;
    }
    if let Some(choice) = choice.filter(|_| !check.remarks.iter().any(|remark| remark.is_error)) {
        control.tell(Event::Strategy(&choice.to_string()));
    }
    Ok(check.remarks)
}
