//! What became of one comparison.

use std::path::{Path, PathBuf};

use super::markdown;
use super::results_table::Pending;
use super::run_report::Verdict;
use crate::base::error::{Error, Result};
use crate::base::pair::{Pair, Side};
use crate::base::trace::Trace;
use crate::config::Comparison;
use crate::findings::{Coverage, NO_STRUCTURE, Outcome, Summary};
use crate::repair::Draft;
use crate::table::types::Type;

/// Why a discovered table, or a dbt model, is not compared.
#[derive(Clone, Copy, PartialEq)]
pub enum Obstacle {
    OnlyIn(Side),
    NewModel,
    RemovedModel,
    Unbuilt(Unbuilt),
}

/// Why a dbt model's relations do not show what its change does.
#[derive(Clone, Copy, PartialEq)]
pub enum Unbuilt {
    /// This side's relation does not exist.
    In(Side),
    /// Both manifests name one relation.
    Apart,
    /// Both relations read one file.
    InItsOwnFile,
    /// dbt's last command failed on the model, or skipped it.
    LastTime,
    /// The model, or something upstream, may have changed since it was built.
    SinceItChanged,
    /// The model's last build only added to its table.
    FromScratch,
}

impl Obstacle {
    pub fn only_in(self) -> Option<Side> {
        match self {
            Self::OnlyIn(side) => Some(side),
            Self::NewModel => Some(Side::Target),
            Self::RemovedModel => Some(Side::Source),
            Self::Unbuilt(_) => None,
        }
    }

    pub fn model_state(self) -> Option<&'static str> {
        match self {
            Self::OnlyIn(_) => None,
            Self::NewModel => Some("new"),
            Self::RemovedModel => Some("removed"),
            Self::Unbuilt(_) => Some("unbuilt"),
        }
    }
}

impl std::fmt::Display for Obstacle {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::OnlyIn(side) => return write!(f, "Only the {side} has this table."),
            Self::NewModel => "This model is new, so there is nothing to compare it with.",
            Self::RemovedModel => "This model was removed.",
            Self::Unbuilt(Unbuilt::In(Side::Target)) => {
                "This model is unbuilt: its relation does not exist. Build it, or leave it out with --modified or --exclude."
            }
            Self::Unbuilt(Unbuilt::In(Side::Source)) => {
                "This model is unbuilt in the state: that relation does not exist. If production is on another \
                 connection, name it with --state-target."
            }
            Self::Unbuilt(Unbuilt::Apart) => {
                "This model is unbuilt: both manifests name one relation. Build it under another target than production's, \
                 or name production's with --state-target."
            }
            Self::Unbuilt(Unbuilt::InItsOwnFile) => {
                "This model is unbuilt: both relations read one file. Give each target its own `location`, or its own \
                 `external_root` and name production's with --state-target."
            }
            Self::Unbuilt(Unbuilt::SinceItChanged) => {
                "This model is unbuilt: it, or something upstream, may have changed, and dbt's results and log show no \
                 build of them all since. Run `dbt build`."
            }
            Self::Unbuilt(Unbuilt::FromScratch) => {
                "This model is unbuilt: it may have changed, and dbt only added to its table, so older rows remain. Run \
                 `dbt build --full-refresh`, or drop the table and build it."
            }
            Self::Unbuilt(Unbuilt::LastTime) => {
                "This model is unbuilt: dbt's last command failed on it or skipped it, so its rows may be older ones."
            }
        })
    }
}

/// A kind of file that a run wrote.
#[derive(Clone, Copy, PartialEq)]
pub enum Written {
    Rows,
    Baseline,
    Html,
    Markdown,
    Metrics,
    Repair,
}

/// A run that `--resume` took a result from.
#[derive(Debug, Clone, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
pub struct EarlierRun {
    pub run_id: String,
    pub started_at: String,
}

/// What a suite's Markdown summary shows of one comparison, below the table.
pub struct Excerpt {
    pub hints: Vec<String>,
    /// The table of changed values, in Markdown. It is empty unless they were asked for.
    pub values: String,
}

impl Excerpt {
    /// The hints, and up to so many changed values. With none of those, no hint holds a value either.
    pub fn of(outcome: &Outcome, most_values: usize) -> Result<Self> {
        // One comparison must leave room for others.
        let values = markdown::values(outcome, most_values, markdown::MOST_BYTES / 4)?;
        Ok(Self { hints: outcome.hints.lines(most_values > 0), values })
    }
}

/// Everything that the outputs say of one comparison. It is filled in as the comparison runs.
#[derive(Default)]
pub struct Finished {
    /// The comparison. It is `None` where the command failed before it had one.
    pub comparison: Option<Comparison>,
    pub obstacle: Option<Obstacle>,
    pub trace: Trace,
    pub error: Option<Error>,
    pub summary: Option<Summary>,
    /// What narrows the verdict, once the columns are known.
    pub coverage: Option<Coverage>,
    /// The compared columns whose sides declare different types.
    pub retyped: Vec<(String, Pair<Type>)>,
    /// In a suite, a hash of the comparison's baseline and of whether its repair deletes.
    pub flags_hash: Option<String>,
    /// The earlier run that `--resume` took the result from.
    pub carried_from: Option<EarlierRun>,
    pub written: Vec<(Written, PathBuf)>,
    /// Its rows for the results table, until they are written.
    pub results: Option<Pending>,
    /// In a suite, its part of a repair, until the scripts are written.
    pub repair: Option<Draft>,
    // These are there only where they were asked for.
    pub hints: Vec<String>,
    pub excerpt: Option<Excerpt>,
    pub metrics: Option<String>,
    pub outcome: Option<Outcome>,
}

impl Finished {
    pub fn pending(comparison: Comparison, trace: Trace) -> Self {
        Self { comparison: Some(comparison), trace, ..Self::default() }
    }

    /// Stands for a command that failed as a whole.
    pub fn failed(error: Error, trace: Trace) -> Self {
        Self { error: Some(error), trace, ..Self::default() }
    }

    pub fn is_to_be_compared(&self) -> bool {
        self.error.is_none() && self.obstacle.is_none() && self.carried_from.is_none()
    }

    pub fn file(&self, kind: Written) -> Option<&Path> {
        self.written.iter().find(|(written, _)| *written == kind).map(|(_, path)| path.as_path())
    }

    /// Something that a comparison which ran to its end has, or else the error.
    pub fn take<T>(&mut self, part: impl FnOnce(&mut Self) -> Option<T>) -> Result<T> {
        match self.error.clone() {
            Some(error) => Err(error),
            None => part(self).ok_or_else(|| Error::Internal("A comparison was not run".into())),
        }
    }

    pub fn name(&self) -> &str {
        self.comparison.as_ref().map_or("suite", |comparison| &comparison.name)
    }

    /// Whether it is a new dbt model, which is neither a match nor a fault.
    pub fn is_new(&self) -> bool {
        self.obstacle == Some(Obstacle::NewModel) && self.error.is_none()
    }

    /// A sentence for each column of a dbt model whose type changed its family.
    pub fn retyped_columns(&self) -> &[String] {
        self.comparison.as_ref().map(Comparison::retyped_columns).unwrap_or_default()
    }

    pub fn verdict(&self) -> Verdict {
        match (&self.error, &self.summary, self.obstacle) {
            (Some(_), ..) => Verdict::Failed,
            (_, Some(summary), _) if summary.is_match => Verdict::Match,
            (_, None, None | Some(Obstacle::NewModel)) => Verdict::Planned,
            _ => Verdict::Drift,
        }
    }

    /// Why there are no counts.
    pub fn remark(&self) -> Option<String> {
        self.error.as_ref().map(Error::to_string).or(self.obstacle.as_ref().map(Obstacle::to_string))
    }

    /// The remark, or else what the counts do not show.
    pub fn note(&self) -> Option<String> {
        let unshown = [self.retyped_columns(), &self.trace.facts().caveats].concat().join(" ");
        self.remark().or((!unshown.is_empty()).then_some(unshown))
    }

    /// The further notes, less the one on structure that a suite gives once for all its comparisons.
    pub fn notes_in_suite(&self) -> Vec<String> {
        self.further_notes().into_iter().filter(|note| note != NO_STRUCTURE).collect()
    }

    /// What its target's structure lost and gained, for a reader.
    pub fn structure_lines(&self) -> Vec<String> {
        self.summary.iter().flat_map(Summary::structure_lines).collect()
    }

    /// What else a reader must know of its counts.
    pub fn further_notes(&self) -> Vec<String> {
        let carried = self.carried_from.iter().map(|EarlierRun { run_id, started_at }| {
            format!("Carried over from the run {run_id} of {started_at}, and not compared again.")
        });
        carried.chain(self.coverage.iter().filter(|_| self.error.is_none()).flat_map(Coverage::notes)).collect()
    }
}
