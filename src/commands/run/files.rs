//! The files of one comparison, written all together or not at all.

use std::path::PathBuf;

use crate::base::control::{Control, Event};
use crate::base::error::Result;
use crate::base::prose::counted;
use crate::config::Comparison;
use crate::findings::Outcome;
use crate::findings::baseline::{self, Baseline};
use crate::output::finished::Written;
use crate::output::html::Heading;
use crate::output::ownership::{self, Signed};
use crate::output::results_table::Run;
use crate::output::{Staging, discrepancies, html, is_stdout, markdown};
use crate::repair::Script;

/// The files that a front end asks for. The configuration's `output_path` is written with them.
#[derive(Default)]
pub struct Files {
    pub baseline: Option<PathBuf>,
    pub html: Option<Page>,
    pub markdown: Option<Page>,
    pub otel: Option<PathBuf>,
    pub repair: Option<PathBuf>,
    /// Set by a suite, which chooses these files' names. It replaces none that it did not write, and writes the repairs
    /// itself.
    pub suite_id: Option<String>,
    /// A suite's index, as a link from the page.
    pub index: Option<String>,
}

/// What the files are made from.
pub(super) struct Made<'a> {
    pub outcome: &'a Outcome,
    pub metrics: Option<&'a str>,
    pub script: Option<&'a Script>,
}

pub struct Page {
    pub path: PathBuf,
    /// The most rows in each of its tables.
    pub max_rows: usize,
}

impl Files {
    pub(super) fn show_rows(&self) -> bool {
        [&self.html, &self.markdown].into_iter().flatten().any(|page| page.max_rows > 0)
    }

    /// Fails if a suite's page or baseline would replace a file of another kind.
    pub(super) fn check_chosen_names(&self) -> Result<()> {
        if self.suite_id.is_none() {
            return Ok(());
        }
        if let Some(page) = self.html.as_ref().filter(|page| !Signed::Html.may_replace(&page.path)) {
            return Err(ownership::in_the_way(&page.path, "--html"));
        }
        match &self.baseline {
            Some(path) if path.is_file() && Baseline::open(path).is_err() => {
                Err(ownership::in_the_way(path, "--save-baseline"))
            }
            _ => Ok(()),
        }
    }

    pub(super) fn write(
        &self,
        Made { outcome, metrics, script }: Made<'_>,
        comparison: &Comparison,
        run: &Run,
        control: &Control,
    ) -> Result<Vec<(Written, PathBuf)>> {
        let mut staging = Staging::default();
        let mut written = Vec::new();
        if discrepancies::stage(outcome, comparison, self.suite_id.as_deref(), &mut staging, control)? {
            written.extend(comparison.outputs.folder.clone().map(|folder| (Written::Rows, folder)));
        }
        if let Some(path) = &self.baseline {
            let earlier = Some(path.as_path()).filter(|path| !is_stdout(path));
            let mut kept = 0;
            staging.write(path, |out| baseline::write(outcome, earlier, out).map(|entries| kept = entries))?;
            if kept > 0 {
                let kept = counted(kept, "earlier row");
                control.tell(Event::Warning(&format!(
                    "The saved baseline keeps {kept} that this run may not have covered."
                )));
            } else if outcome.plan.is_scoped() {
                control
                    .tell(Event::Warning("The saved baseline lists only the drift within the window or the sample."));
            }
            written.push((Written::Baseline, path.clone()));
        }
        if let Some(Page { path, max_rows }) = &self.html {
            let heading = Heading { index: self.index.clone(), ..Heading::new(comparison, run) };
            staging.write(path, |out| html::write(outcome, &heading, *max_rows, out))?;
            written.push((Written::Html, path.clone()));
        }
        if let Some(Page { path, max_rows }) = &self.markdown {
            let text = markdown::render(outcome, comparison.outputs.top_columns, *max_rows)?;
            staging.write(path, |out| out.write_all(text.as_bytes()))?;
            written.push((Written::Markdown, path.clone()));
        }
        if let Some((path, metrics)) = self.otel.as_ref().zip(metrics) {
            staging.write(path, |out| writeln!(out, "{metrics}"))?;
            written.push((Written::Metrics, path.clone()));
        }
        if let Some((path, script)) = self.repair.as_ref().zip(script) {
            staging.write(path, |out| script.write(out))?;
            written.push((Written::Repair, path.clone()));
        }
        control.cancel.check()?;
        staging.commit()?;
        Ok(written)
    }
}
