//! Many comparisons in one run: which there are, and what each writes.
//!
//! [`Entries`] takes a suite's file or a dbt project, and gives its comparisons. [`run`] takes those, and gives what
//! became of each. Read this file first.

mod discovery;
mod files;
mod models;
mod repairs;
mod resume;
mod retyping;
mod selection;

use std::path::Path;
use std::sync::Arc;

use self::files::file_name;
pub use self::resume::Earlier;
pub use self::selection::SelectArguments;
use super::run::retry::through_lost_connections;
use super::run::{self, Batch, Task, Wanted};
use crate::base::control::{Control, Event};
use crate::base::error::{Error, Result};
use crate::base::prose::short_hash;
use crate::base::trace::Trace;
use crate::config::{Comparison, LoadMode, Suite, SuiteTables};
use crate::findings::baseline::Baseline;
use crate::output::finished::{Excerpt, Finished, Obstacle};
use crate::output::suite::LeftOut;
use crate::repair::RepairRequest;
use crate::sources::db::Pool;

const ALL_EXCLUDED: &str = "--exclude leaves nothing to compare.";

/// One of a suite's comparisons, before it runs.
#[derive(Clone)]
pub struct SuiteEntry {
    pub comparison: Comparison,
    pub obstacle: Option<Obstacle>,
    /// The table was discovered, and has no constraint to take a key from.
    pub lacks_key: bool,
}

/// The comparisons of a suite's file.
pub struct Entries {
    /// Every comparison, whether it is selected or not.
    pub all: Vec<SuiteEntry>,
    pub selected: Vec<SuiteEntry>,
    pub left_out: LeftOut,
}

/// What a front end asks of each comparison. The paths are folders.
#[derive(Default)]
pub struct Asked<'a> {
    /// The index, and the most rows in a page's tables.
    pub html: Option<(&'a Path, usize)>,
    pub baselines: Option<&'a Path>,
    pub saved_baselines: Option<&'a Path>,
    pub repairs: Option<(&'a Path, RepairRequest)>,
    pub hints: bool,
    /// A Markdown summary is to be written, with at most so many changed values of each comparison.
    pub markdown_values: Option<usize>,
    /// The values of `--exclude`.
    pub excluded: &'a [String],
    /// What the suite's repairs are named after.
    pub suite_name: String,
    /// Tells this suite's files from those of another that shares a folder.
    pub suite_id: String,
}

impl Entries {
    /// The comparisons of a suite's file, of which `--select` and `--exclude` choose some.
    pub fn of_suite(
        suite: &Suite,
        names: &SelectArguments,
        discovers: bool,
        control: &Control,
        pool: &Pool,
    ) -> Result<Self> {
        let mut entries = Self::of(suite, &names.select, discovers, control, pool)?;
        let is_complete = discovers || suite.discovery.is_none();
        let excluded = selection::named("--exclude", &names.exclude, &entries.names(), is_complete)?;
        entries.left_out.excluded_by_flag = entries.keep(|name| !excluded.contains(name));
        if is_complete && entries.selected.is_empty() {
            return Err(Error::Config(ALL_EXCLUDED.into()));
        }
        Ok(entries)
    }

    /// The listed comparisons, and then those that are discovered. With no patterns, all are selected. While some are
    /// yet to be discovered, a pattern may fit nothing.
    pub fn of(suite: &Suite, patterns: &[String], discovers: bool, control: &Control, pool: &Pool) -> Result<Self> {
        let discover = |discovery| {
            through_lost_connections(control, pool, || discovery::discover(discovery, &suite.listed, control, pool))
        };
        let (found, left_out) = match &suite.discovery {
            Some(discovery) if discovers => discover(discovery)?,
            _ => Default::default(),
        };
        let given = suite.listed.iter().map(|comparison| SuiteEntry {
            comparison: comparison.clone(),
            obstacle: None,
            lacks_key: false,
        });
        let mut entries = Self::new(given.chain(found).collect(), left_out);
        let is_complete = discovers || suite.discovery.is_none();
        let selected = selection::named("--select", patterns, &entries.names(), is_complete)?;
        if is_complete && entries.all.is_empty() {
            return Err(Error::Config("The suite has nothing to compare.".into()));
        }
        entries.left_out.unselected = entries.keep(|name| patterns.is_empty() || selected.contains(name));
        Ok(entries)
    }

    /// These comparisons, all selected.
    fn new(mut all: Vec<SuiteEntry>, left_out: LeftOut) -> Self {
        for SuiteEntry { comparison, .. } in &mut all {
            comparison.outputs.folder =
                comparison.outputs.folder.as_ref().map(|folder| folder.join(file_name(&comparison.name)));
        }
        SuiteTables::introduce(all.iter_mut().map(|entry| &mut entry.comparison).collect());
        Self { selected: all.clone(), all, left_out }
    }

    fn names(&self) -> Vec<&str> {
        self.all.iter().map(|entry| entry.comparison.name.as_str()).collect()
    }

    /// Narrows the selection to the comparisons whose names pass the test, and gives the names of the others.
    fn keep(&mut self, is_kept: impl Fn(&str) -> bool) -> Vec<String> {
        let others = self.selected.extract_if(.., |entry| !is_kept(&entry.comparison.name));
        others.map(|entry| entry.comparison.name).collect()
    }
}

/// Runs the comparisons, and writes their repairs. It fails only before anything is compared.
pub fn run(
    entries: &[SuiteEntry],
    asked: &Asked<'_>,
    earlier: Option<Earlier>,
    batch: &Batch<'_>,
) -> Result<Vec<Finished>> {
    if let Some(folder) = asked.baselines.filter(|folder| !folder.is_dir()) {
        return Err(Error::Config(format!(
            "A suite's --baseline is a folder with a file for each comparison, and '{}' is none.",
            folder.display()
        )));
    }
    let read =
        |entry: &SuiteEntry| asked.baseline_file(&entry.comparison).map(|file| Baseline::open(&file)).transpose();
    let baselines = entries.iter().map(read).collect::<Result<Vec<_>>>()?;
    let each = Control { memory: batch.control.memory.split(batch.jobs.min(entries.len())), ..batch.control.clone() };
    let mut tasks = Vec::from_iter(
        entries.iter().zip(&baselines).map(|(entry, baseline)| task(entry, asked, baseline.as_ref(), &each)),
    );
    if let Some(earlier) = earlier {
        resume(earlier, &mut tasks);
    }
    for Task { finished, .. } in tasks.iter_mut().filter(|_| batch.scan.is_none()) {
        if let Err(error) = asked.remove_earlier_page(finished) {
            finished.error.get_or_insert(error);
        }
    }
    let mut all = run::all(tasks, batch);
    for one in &mut all {
        let completed = models::check_types_were_read(one).and_then(|()| add_excerpt(one, asked));
        one.error = one.error.take().or(completed.err());
    }
    if let Some((folder, _)) = asked.repairs.as_ref().filter(|_| batch.scan.is_none()) {
        repairs::write(&mut all, folder, asked, batch);
    }
    Ok(all)
}

/// Keeps what the Markdown summary shows of a comparison, and lets go of its rows.
fn add_excerpt(one: &mut Finished, asked: &Asked<'_>) -> Result<()> {
    one.excerpt = match (asked.markdown_values, one.outcome.take()) {
        (Some(most_values), Some(outcome)) => Some(Excerpt::of(&outcome, most_values)?),
        (Some(_), None) => Some(Excerpt { hints: one.hints.clone(), values: String::new() }),
        (None, _) => None,
    };
    Ok(())
}

/// Gives each task its result from the earlier run, where that still holds.
fn resume(mut earlier: Earlier, tasks: &mut [Task<'_>]) {
    for task in &mut *tasks {
        if let Err(why) = earlier.carry_over(task) {
            task.control.tell(Event::Warning(&format!("It finished in the earlier run, and runs again, as {why}.")));
        }
    }
    // The earlier run has created the table of those that are carried over.
    let carried = tasks.iter().filter(|task| task.finished.carried_from.is_some());
    let filled = Vec::from_iter(
        carried.filter_map(|task| Some(task.finished.comparison.as_ref()?.outputs.results.clone()?.table)),
    );
    for results in tasks.iter_mut().filter_map(|task| task.finished.comparison.as_mut()?.outputs.results.as_mut()) {
        let is_filled =
            filled.iter().any(|table| table.relation == results.table.relation && table.reaches(&results.table));
        if is_filled && results.load_mode == LoadMode::CreateAndLoad {
            results.load_mode = LoadMode::AppendExisting;
        }
    }
}

fn task<'a>(entry: &SuiteEntry, asked: &Asked<'_>, baseline: Option<&'a Baseline>, outer: &Control) -> Task<'a> {
    let SuiteEntry { comparison, obstacle, lacks_key } = entry.clone();
    let control = of_its_own(comparison.name.clone(), outer);
    let files = asked.files(&comparison);
    if lacks_key {
        control.tell(Event::Warning(
            "Neither side has a primary key or a unique constraint on columns that are compared, so the table is \
             compared with no key, and an edited row counts as one removed and one added. To give it a key, list it \
             under `comparisons`.",
        ));
    }
    let mut repair = asked.repairs.as_ref().map(|(_, request)| request.clone()).filter(|_| obstacle.is_none());
    if let Some(Err(refusal)) = repair.as_ref().map(|request| request.check(&comparison)) {
        control.tell(Event::Warning(&format!("No repair is written. {refusal}")));
        repair = None;
    }
    let error = obstacle.filter(|obstacle| matches!(obstacle, Obstacle::Unbuilt(_)));
    let error = error.map(|obstacle| Error::Config(obstacle.to_string()));
    let deletes = repair.as_ref().is_some_and(|request| request.deletes);
    let flags_hash = (baseline.is_some() || deletes).then(|| short_hash(&format!("{baseline:?} {deletes}")));
    // Under `--show-values` the console's hints hold values, so the summary needs the outcome to word its own.
    let outcome = asked.markdown_values.is_some_and(|most| most > 0 || outer.confinement.shows_values);
    Task {
        finished: Finished { obstacle, error, flags_hash, ..Finished::pending(comparison, control.trace.clone()) },
        wanted: Wanted { files, baseline, repair, hints: asked.hints, outcome, ..Wanted::default() },
        control,
    }
}

/// A control with its own trace, which passes on only warnings, under the comparison's name.
pub fn of_its_own(name: String, outer: &Control) -> Control {
    let told = outer.clone();
    let observer = move |event: Event<'_>| {
        if let Event::Warning(warning) = event {
            told.tell(Event::Warning(&format!("{name}: {warning}")));
        }
    };
    Control { observer: Some(Arc::new(observer)), trace: Trace::default(), ..outer.child() }
}
