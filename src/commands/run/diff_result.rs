//! The result that the library returns.

use std::path::Path;
use std::sync::Arc;

use polars::prelude::*;

use crate::base::error::{Error, Result};
use crate::base::prose::listed;
use crate::config::Strategy;
use crate::findings::{Coverage, Kind, Outcome, RowSet, Summary, baseline};
use crate::output::Staging;

/// What a comparison found. The frames are in key order, and hold values as they were compared:
/// after the rules' stages 1 to 7. A column that Polars cannot hold without loss is text.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct DiffResult {
    /// The counts and the verdict.
    pub summary: Summary,
    /// Rows that only the target has.
    pub added: DataFrame,
    /// Rows that only the source has.
    pub removed: DataFrame,
    /// Changed rows: the keys, then `{column}_source`, `{column}_target` and `{column}_is_match`.
    pub changed: DataFrame,
    /// For the rows of `changed`, the keys and each `{column}_is_match`. A keys-only run has this too.
    pub changed_columns: DataFrame,
    /// From a keys-only run with `pushdown_sample_rows`: that many changed rows, with their values.
    pub changed_sample: Option<DataFrame>,
    /// No value left the backend, so `added`, `removed` and `changed` hold the keys alone.
    pub keys_only: bool,
    /// The strategy that ran.
    pub strategy: Strategy,
    /// What the command line would print as warnings.
    pub warnings: Vec<String>,
    /// What narrowed the comparison.
    pub coverage: Coverage,
    /// What the command line would print as hints. They hold values only under `RunOptions::show_values`.
    pub hints: Vec<String>,
    outcome: Kept,
}

#[derive(Clone)]
struct Kept(Arc<Outcome>);

impl std::fmt::Debug for Kept {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("..")
    }
}

impl DiffResult {
    pub(crate) fn new(outcome: Outcome, shows_values: bool) -> Result<Self> {
        let whole = |set: &RowSet| set.frame(&set.lowest(usize::MAX)?);
        let changed = whole(outcome.rows.of(Kind::Changed))?;
        let keys = 0..outcome.plan.keys.len();
        let flags = changed.width() - outcome.plan.values.len()..changed.width();
        Ok(Self {
            added: whole(outcome.rows.of(Kind::Added))?,
            removed: whole(outcome.rows.of(Kind::Removed))?,
            changed_columns: columns_at(&changed, keys.clone().chain(flags))?,
            changed: if outcome.keys_only { columns_at(&changed, keys)? } else { changed },
            changed_sample: outcome.changed_preview().map(whole).transpose()?,
            keys_only: outcome.keys_only,
            strategy: outcome.strategy,
            summary: outcome.summary.clone(),
            warnings: outcome.warnings.clone(),
            coverage: outcome.coverage.clone(),
            hints: outcome.hints.lines(shows_values),
            outcome: Kept(Arc::new(outcome)),
        })
    }

    pub(crate) fn outcome(&self) -> &Outcome {
        &self.outcome.0
    }

    /// Writes all the drift that this run found, accepted or not, as a [`Baseline`](crate::Baseline). It keeps the
    /// entries of the run's own baseline, and of one at this path, that the run may not have covered.
    pub fn save_baseline(&self, path: impl AsRef<Path>) -> Result<()> {
        let mut staging = Staging::default();
        staging.write(path.as_ref(), |out| baseline::write(self.outcome(), Some(path.as_ref()), out).map(drop))?;
        staging.commit()
    }

    /// The statements that would make the target match, if [`RunOptions::repair`](crate::RunOptions) asked for them.
    pub fn repair_sql(&self) -> Option<&str> {
        self.outcome().repair_sql.as_deref()
    }

    /// The keys and both values of the rows where one column differs. A keys-only result has no
    /// values, and gives every changed key.
    pub fn get_mismatches(&self, column: &str) -> Result<DataFrame> {
        let compared = || self.outcome().plan.values.iter().map(|column| &column.name);
        let at = compared().position(|name| name == column).ok_or_else(|| {
            Error::Config(format!("Column '{column}' was not compared. These were: {}.", listed(compared())))
        })?;
        if self.keys_only {
            return Ok(self.changed.clone());
        }
        let count = compared().len();
        let keys = self.changed.width() - 3 * count;
        let differs = !self.changed.columns()[keys + 2 * count + at].bool()?;
        Ok(columns_at(&self.changed, (0..keys).chain([keys + at, keys + count + at]))?.filter(&differs)?)
    }
}

fn columns_at(frame: &DataFrame, places: impl Iterator<Item = usize>) -> PolarsResult<DataFrame> {
    DataFrame::new(frame.height(), places.map(|at| frame.columns()[at].clone()).collect())
}
