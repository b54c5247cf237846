//! Checks a suite's file or a dbt project, and each of its comparisons.

use std::path::Path;

use super::{Finding, Scope, Validation, check_comparison, of_the_file};
use crate::base::control::Control;
use crate::base::error::{Error, Result};
use crate::commands::suite::{Entries, SelectArguments};
use crate::config::{Comparison, DbtFlags, ScopeFlags, Suite};
use crate::output::finished::Obstacle;
use crate::sources::db::{Pool, Probe};

/// Checks the comparisons of one suite.
struct Checker {
    scope: Scope,
    control: Control,
    pool: Pool,
    found: Vec<Finding>,
}

pub fn findings(text: &str, scope: Scope, names: &SelectArguments, control: &Control) -> Result<Vec<Finding>> {
    let suite = Suite::read(text, &ScopeFlags::default(), scope.leniency());
    let mut checker = Checker::new(scope, control);
    checker.found.extend(of_the_file(&suite.unset_variables, &suite.problems));
    if !suite.problems.is_empty() {
        return Ok(checker.found);
    }
    let entries = Entries::of_suite(&suite, names, scope.connects, &checker.control, &checker.pool);
    let Some(entries) = checker.noted(entries)? else { return Ok(checker.found) };
    checker.check_entries(&entries)?;
    if let Some(discovery) = suite.discovery.as_ref().filter(|_| !scope.connects) {
        checker.check("discover", &discovery.template)?;
        discovery.overrides.iter().try_for_each(|own| checker.check(&own.name, &own.stand_in))?;
    }
    Ok(checker.found)
}

/// Checks the dbt project in this folder. It fails only when the check itself cannot finish.
pub fn validate_models(
    folder: &Path,
    flags: &DbtFlags,
    scope: Scope,
    names: &SelectArguments,
    control: &Control,
) -> Result<Validation> {
    let mut checker = Checker::new(scope, control);
    let whole = ScopeFlags::default();
    if let Some(project) = checker.noted(flags.project(&whole))?.flatten() {
        checker.found.extend(project.warnings.iter().map(|warning| Finding::unplaced(false, warning.clone())));
        let how = (&whole, scope.connects.then_some(Probe::Catalog));
        let entries = Entries::of_models(&project, names, how, &checker.control, &checker.pool);
        if let Some(entries) = checker.noted(entries)? {
            checker.check_entries(&entries)?;
        }
    }
    Ok(Validation::new(folder, checker.found))
}

impl Checker {
    fn new(scope: Scope, control: &Control) -> Self {
        // Each comparison has a strategy of its own, which a dry run lists.
        let control = Control { observer: None, ..control.clone() };
        Self { scope, control, pool: Pool::keeping(2), found: Vec::new() }
    }

    /// Turns a fault of the configuration into a finding, and passes any other error on.
    fn noted<T>(&mut self, result: Result<T>) -> Result<Option<T>> {
        match result.map_err(Error::flattened) {
            Err(Error::Config(message)) => {
                self.found.push(Finding::unplaced(true, message));
                Ok(None)
            }
            result => result.map(Some),
        }
    }

    fn check_entries(&mut self, entries: &Entries) -> Result<()> {
        for entry in &entries.selected {
            let name = &entry.comparison.name;
            let mut add =
                |is_error, message: &str| self.found.push(Finding::unplaced(is_error, format!("{name}: {message}")));
            match entry.obstacle {
                Some(Obstacle::OnlyIn(side)) => add(false, &format!("Only the {side} has this table, which is drift.")),
                Some(Obstacle::RemovedModel) => add(false, "This model was removed, which is drift."),
                Some(obstacle @ Obstacle::NewModel) => add(false, &obstacle.to_string()),
                // A check that does not connect may come before the build.
                Some(obstacle @ Obstacle::Unbuilt(_)) => add(self.scope.connects, &obstacle.to_string()),
                None => {
                    entry.comparison.retyped_columns().iter().for_each(|sentence| add(false, sentence));
                    self.check(name, &entry.comparison)?;
                }
            }
        }
        Ok(())
    }

    fn check(&mut self, name: &str, comparison: &Comparison) -> Result<()> {
        for remark in check_comparison(comparison, true, self.scope, &self.control, &self.pool)? {
            self.found.push(Finding::unplaced(remark.is_error, format!("{name}: {}", remark.message)));
        }
        Ok(())
    }
}
