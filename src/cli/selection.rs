//! The comparisons that a command line names: a configuration's one, or some of a suite's or a dbt project's.

use std::path::Path;

use crate::base::control::Control;
use crate::base::error::{Error, Result};
pub use crate::commands::suite::SelectArguments;
use crate::commands::suite::{Entries, SuiteEntry};
use crate::config::{self, Comparison, DbtFlags, ScopeFlags, Suite};
use crate::output::finished::Obstacle;
use crate::output::suite::LeftOut;
use crate::sources::db::{Pool, Probe};

pub struct Selected {
    /// Each comparison, in order. `?` turns one that cannot be compared into an error that names it.
    pub comparisons: Vec<Result<Comparison, Incomparable>>,
    /// They come from a suite's file or a dbt project, even if there is only one.
    pub is_suite: bool,
    pub left_out: LeftOut,
}

/// A table that one side lacks, or a dbt model that is new, removed or unbuilt.
pub struct Incomparable {
    pub name: String,
    pub obstacle: Obstacle,
}

impl From<Incomparable> for Error {
    fn from(Incomparable { name, obstacle }: Incomparable) -> Self {
        Self::Config(format!("'{name}' cannot be compared. {obstacle}"))
    }
}

/// The selected comparisons of the dbt project that the flags name, or else of the file. It connects to discover a
/// suite's tables, and to look at a project's relations. Under `--modified` there may be no comparison.
pub fn selected(
    path: &Path,
    names: &SelectArguments,
    dbt: &DbtFlags,
    scope: &ScopeFlags,
    control: &Control,
) -> Result<Selected> {
    let pool = Pool::keeping(2);
    let entries = match dbt.project(scope)? {
        Some(project) => Entries::of_models(&project, names, (scope, Some(Probe::Values)), control, &pool)?,
        None => {
            let text = config::read_file(path)?;
            let file = path.display().to_string();
            if !config::is_suite(&text) {
                names.check_is_unused()?;
                let config = config::read(&text, Default::default()).into_config(&file)?.with_flags(scope)?;
                let comparisons = vec![Ok(config.comparison()?)];
                return Ok(Selected { comparisons, is_suite: false, left_out: LeftOut::default() });
            }
            let suite = Suite::read(&text, scope, Default::default()).checked(&file, scope)?;
            Entries::of_suite(&suite, names, true, control, &pool)?
        }
    };
    let comparable = |SuiteEntry { comparison, obstacle, .. }| match obstacle {
        Some(obstacle) => Err(Incomparable { name: comparison.name, obstacle }),
        None => Ok(comparison),
    };
    let comparisons = entries.selected.into_iter().map(comparable).collect();
    Ok(Selected { comparisons, is_suite: true, left_out: entries.left_out })
}
