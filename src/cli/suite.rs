//! `veridelta suite`.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};

use clap::Args;
use clap::builder::{PathBufValueParser, TypedValueParser};

use super::arguments::{Common, DEFAULT_CONFIG, MemoryArguments, PlanArguments, RepairFlags};
use super::console::Console;
use super::selection::SelectArguments;
use super::{outdated, write_report};
use crate::base::confinement::resolved;
use crate::base::control::{Control, Event};
use crate::base::error::Result;
use crate::base::prose::{printable, short_hash};
use crate::commands::dry_run::ScanSummary;
use crate::commands::run::Batch;
use crate::commands::suite::{self, Asked, Earlier, Entries, SuiteEntry};
use crate::config::{DbtFlags, Mentions, ScopeFlags, Suite};
use crate::output::finished::Finished;
use crate::output::ownership::Signed;
use crate::output::results_table::Run;
use crate::output::run_report::Verdict;
use crate::output::suite::{self as outputs, LeftOut, Overview, SuiteReport};
use crate::output::{Destinations, Staging, discrepancies, is_stdout};
use crate::sources::db::{Pool, Probe};

#[derive(Args)]
pub struct SuiteArguments {
    /// The suite's file.
    #[arg(short, long, value_name = "PATH", default_value = DEFAULT_CONFIG)]
    pub config: PathBuf,
    /// How many comparisons run at once.
    #[arg(short, long, value_name = "N", default_value_t = 4, value_parser = clap::value_parser!(u16).range(1..=256))]
    pub jobs: u16,
    #[command(flatten)]
    pub names: SelectArguments,
    #[command(flatten)]
    pub memory: MemoryArguments,
    #[command(flatten)]
    pub common: Common,
    #[command(flatten)]
    pub plan: PlanArguments,
    /// Write a JUnit XML file, with a test case for each comparison.
    #[arg(long, value_name = "PATH")]
    pub junit: Option<PathBuf>,
    /// Write a Markdown summary.
    #[arg(long, value_name = "PATH")]
    pub markdown: Option<PathBuf>,
    /// The most changed values of each comparison in that summary, lowest keys first.
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub markdown_max_rows: usize,
    /// Write an HTML index, and each comparison's report in a folder beside it.
    #[arg(long, value_name = "PATH")]
    pub html: Option<PathBuf>,
    /// The most rows in each table of those reports.
    #[arg(long, value_name = "N", default_value_t = 1000)]
    pub html_max_rows: usize,
    /// Accept the drift that this folder's files list, one for each comparison that has any.
    #[arg(long, value_name = "FOLDER")]
    pub baseline: Option<PathBuf>,
    /// Write each comparison's drift to this folder, for --baseline.
    #[arg(long, value_name = "FOLDER", value_parser = PathBufValueParser::new().try_map(folder))]
    pub save_baseline: Option<PathBuf>,
    /// Write to this folder, for each target connection, the SQL that would repair its tables.
    #[arg(long, value_name = "FOLDER", value_parser = PathBufValueParser::new().try_map(folder))]
    pub repair_sql: Option<PathBuf>,
    #[command(flatten)]
    pub repair: RepairFlags,
    /// Run only what did not finish in the run of this --report, and carry over the rest.
    #[arg(long, value_name = "REPORT", conflicts_with = "dry_run")]
    pub resume: Option<PathBuf>,
    #[command(flatten)]
    pub scope: ScopeFlags,
    #[command(flatten)]
    pub dbt: DbtFlags,
}

fn folder(path: PathBuf) -> Result<PathBuf, &'static str> {
    if is_stdout(&path) { Err("a suite writes several files here, so it needs a folder") } else { Ok(path) }
}

impl SuiteArguments {
    /// The flags that name a file to write, with their paths.
    pub fn output_flags(&self) -> Vec<(&'static str, &Path)> {
        let report = self.plan.report.as_deref().map(|path| ("--report", path));
        output_files(self).map(|file| (file.flag, file.path)).chain(report).collect()
    }
}

struct OutputFile<'a> {
    flag: &'static str,
    path: &'a Path,
    kind: Signed,
    render: fn(&Overview<'_>) -> Result<String>,
}

fn output_files(arguments: &SuiteArguments) -> impl Iterator<Item = OutputFile<'_>> {
    let file = |flag, path, kind, render| Option::as_deref(path).map(|path| OutputFile { flag, path, kind, render });
    let files = [
        file("--junit", &arguments.junit, Signed::Junit, outputs::junit as fn(&Overview<'_>) -> _),
        file("--markdown", &arguments.markdown, Signed::Markdown, |all| Ok(outputs::markdown(all))),
        file("--html", &arguments.html, Signed::Html, outputs::index),
    ];
    files.into_iter().flatten()
}

/// A suite's run, once its files are written.
pub struct Done {
    name: String,
    run: Run,
    all: Vec<Finished>,
    left_out: LeftOut,
    is_of_models: bool,
}

impl Done {
    pub fn overview(&self) -> Overview<'_> {
        let Self { name, run, all, left_out, is_of_models } = self;
        Overview { name, run, all, left_out, is_of_models: *is_of_models }
    }
}

/// Does all that the command does, except print its result.
pub fn execute(arguments: &SuiteArguments, console: &Console, control: &Control) -> Result<(Done, SuiteReport)> {
    let plan = &arguments.plan;
    let mut done = Done {
        name: arguments.config.file_stem().unwrap_or_default().to_string_lossy().into(),
        run: Run::start(),
        all: Vec::new(),
        left_out: LeftOut::default(),
        is_of_models: arguments.dbt.dbt_project.is_some(),
    };
    let resumed = arguments.resume.as_deref().filter(|report| !is_of_finished_run(report));
    let outcome = compare(arguments, resumed, &mut done, console, control);
    let are_cleared = outcome.is_ok();
    // A suite that failed as a whole still says so in each file, or CI would show the last run's.
    if let Err(error) = &outcome {
        done.all = vec![Finished::failed(error.clone(), Default::default())];
    }
    let outcome = outcome.and(control.cancel.check());
    let overview = done.overview();
    let mut staging = Staging::default();
    let mut files =
        output_files(arguments).filter(|file| !plan.dry_run && (are_cleared || file.kind.may_replace(file.path)));
    let staged =
        files.try_for_each(|file| staging.write(file.path, |out| out.write_all((file.render)(&overview)?.as_bytes())));
    let outcome = outcome.and(staged.and_then(|()| staging.commit()));

    let warnings = control.trace.facts().warnings.clone();
    let reported = Overview { all: if are_cleared { &done.all } else { &[] }, ..overview };
    let mut report = outputs::report(&reported, plan.mode(), outcome.as_ref().err(), warnings);
    report.outputs.extend(output_files(arguments).map(|file| (&file.flag[2..], file.path.display().to_string())));
    // A resumed run that fails as a whole must not lose the results that it was to carry over.
    let report_path = plan
        .report
        .as_deref()
        .filter(|path| are_cleared || !resumed.is_some_and(|earlier| is_same_file(earlier, path)));
    outcome.and(write_report(report_path, are_cleared, &report, console))?;
    Ok((done, report))
}

pub fn suite(arguments: &SuiteArguments, console: &Console, control: &Control) -> Result<Verdict> {
    let (done, report) = execute(arguments, console, control)?;
    let overview = done.overview();
    let plan = &arguments.plan;
    let Done { all, left_out, .. } = &done;
    let printed = match (plan.dry_run, arguments.common.json) {
        (false, true) => console.print_json(&outputs::summary(&overview)),
        (false, false) => console.print(&outputs::text(&overview)),
        (true, true) => console.print_json(&report),
        (true, false) => {
            let plans = all.iter().zip(&report.comparisons).map(|(one, report)| {
                let remark = one.remark().map(|remark| format!("\n  {}", printable(&remark)));
                report.plan_text() + &remark.unwrap_or_default()
            });
            let files = report.outputs.iter().map(|(flag, path)| format!("Output {flag}: {}", printable(path)));
            let left_out = left_out.lines().into_iter().map(|line| printable(&line));
            console.print(&Vec::from_iter(plans.chain(left_out).chain(files)).join("\n"))
        }
    };
    // A fault is still one when nobody reads the report.
    match outputs::worst(all) {
        verdict @ (Verdict::Drift | Verdict::Failed) => Ok(verdict),
        verdict => printed.map(|()| verdict),
    }
}

fn is_same_file(a: &Path, b: &Path) -> bool {
    resolved(a).ok() == resolved(b).ok()
}

/// Whether the report is of a suite that ran to its end. Such a report leaves nothing to resume. Carrying it over would
/// pass, night after night, with nothing compared.
fn is_of_finished_run(report: &Path) -> bool {
    if !report.is_file() {
        return false;
    }
    let Ok(file) = std::fs::File::open(report) else { return false };
    let text = std::io::BufReader::new(encoding_rs_io::DecodeReaderBytes::new(file));
    let report: serde_json::Value = serde_json::from_reader(text).unwrap_or_default();
    report["comparisons"].is_array() && ["match", "drift"].iter().any(|kind| report["status"]["kind"] == *kind)
}

fn asked(arguments: &SuiteArguments) -> Asked<'_> {
    let suite = arguments.dbt.dbt_project.as_ref().unwrap_or(&arguments.config);
    let suite = resolved(suite).unwrap_or_else(|_| suite.clone());
    Asked {
        // An index on stdout has no folder beside it for the pages.
        html: arguments.html.as_deref().filter(|index| !is_stdout(index)).map(|index| (index, arguments.html_max_rows)),
        baselines: arguments.baseline.as_deref(),
        saved_baselines: arguments.save_baseline.as_deref(),
        repairs: arguments.repair_sql.as_deref().map(|folder| (folder, arguments.repair.request())),
        suite_name: suite.file_stem().unwrap_or_default().to_string_lossy().into(),
        hints: !arguments.common.quiet,
        markdown_values: arguments.markdown.as_ref().map(|_| arguments.markdown_max_rows),
        excluded: &arguments.names.exclude,
        suite_id: short_hash(&suite.to_string_lossy()),
    }
}

/// The comparisons of the suite's file. Unless it `discovers`, only those that the file lists.
fn of_file(arguments: &SuiteArguments, discovers: bool, control: &Control, pool: &Pool) -> Result<Entries> {
    let suite = Suite::load(&arguments.config, &arguments.scope)?;
    if let Some(discovery) = suite.discovery.as_ref().filter(|_| !discovers) {
        control.tell(Event::Warning(&format!(
            "A run would add the tables of the schemas '{}' and '{}'. `--scan-summary exhaust_scan_metadata` lists them.",
            discovery.schemas.source.join("."),
            discovery.schemas.target.join(".")
        )));
    }
    Entries::of_suite(&suite, &arguments.names, discovers, control, pool)
}

/// Runs the comparisons, and puts what became of them in `done`. An error is one that stopped the suite as a whole.
fn compare(
    arguments: &SuiteArguments,
    resumed: Option<&Path>,
    done: &mut Done,
    console: &Console,
    control: &Control,
) -> Result<()> {
    let scan = arguments.plan.scan();
    let jobs = usize::from(arguments.jobs);
    let asked = asked(arguments);
    let earlier = resumed.map(Earlier::read).transpose();
    let carries_files = matches!(earlier, Ok(Some(_)));
    outdated::withdraw_suite(arguments, &asked, &done.name, resumed, carries_files)?;
    let earlier = earlier?;
    if arguments.resume.is_some() && resumed.is_none() {
        control.tell(Event::Warning("The run that --resume names had finished, so everything is compared again."));
    }
    let connects = scan != Some(ScanSummary::MetadataOnly);
    let pool = Pool::keeping(2 * jobs);
    let (Entries { all, selected, left_out }, read) = match arguments.dbt.project(&arguments.scope)? {
        Some(project) => {
            done.name.clone_from(&project.name);
            let probe = if scan.is_some() { Probe::Catalog } else { Probe::Values };
            let how = (&arguments.scope, connects.then_some(probe));
            (Entries::of_models(&project, &arguments.names, how, control, &pool)?, project.files)
        }
        None => (of_file(arguments, connects, control, &pool)?, vec![arguments.config.clone()]),
    };
    check_destinations(arguments, &read, &all, &asked)?;

    let total = selected.len();
    let count = AtomicUsize::new(0);
    let on_finish = &|one: &Finished| {
        let count = count.fetch_add(1, Ordering::Relaxed) + 1;
        let name = one.name();
        let carried = if one.carried_from.is_some() { ", carried over" } else { "" };
        console.note(&format!("[{count}/{total}] {name}: {}{carried}", outputs::word(one)));
        one.hints.iter().for_each(|hint| console.note(&format!("hint: {name}: {hint}")));
        if let Some(error) = one.error.clone().filter(|_| console.shows_values) {
            console.say(&format!("error: {name}: {}", error.showing_values(true)));
        }
    };
    let everything = all.iter().map(|entry| &entry.comparison).collect();
    let batch = Batch { run: &done.run, scan, jobs, retries: true, everything, control, pool: &pool, on_finish };
    done.all = suite::run(&selected, &asked, earlier, &batch)?;
    done.left_out = left_out;
    Ok(())
}

/// Fails if an output would replace an input or another output, or cannot be written. `read` are the files that
/// configure the suite.
fn check_destinations(
    arguments: &SuiteArguments,
    read: &[PathBuf],
    entries: &[SuiteEntry],
    asked: &Asked<'_>,
) -> Result<()> {
    let mentions = Mentions::in_file(&arguments.config);
    let mut destinations = Destinations::sparing(&mentions).probing(!arguments.plan.dry_run);
    read.iter().for_each(|file| destinations.protect(file, "the configuration"));
    entries.iter().for_each(|entry| destinations.protect_data(&entry.comparison));
    // A baseline may be saved over the one that is read, so that one is protected only from the rest.
    for SuiteEntry { comparison, .. } in entries {
        asked.files(comparison).baseline.iter().try_for_each(|file| destinations.claim(file, "--save-baseline"))?;
        if let Some(file) = asked.baseline_file(comparison) {
            destinations.protect(&file, "a baseline");
        }
    }
    arguments.plan.report.iter().try_for_each(|path| destinations.claim(path, "--report"))?;
    if let Some(path) = &arguments.resume {
        destinations.protect(path, "the report to resume");
    }
    output_files(arguments).try_for_each(|file| destinations.claim(file.path, file.flag))?;
    // A script is named after its database, which is not known yet.
    let script = arguments.repair_sql.as_ref().map(|folder| folder.join(format!("{}.sql", asked.suite_id)));
    script.iter().try_for_each(|file| destinations.claim(file, "--repair-sql"))?;
    for SuiteEntry { comparison, .. } in entries {
        let files = asked.files(comparison);
        files.html.iter().try_for_each(|page| destinations.reserve(&page.path, "--html"))?;
        discrepancies::reserve(comparison, &mut destinations)?;
    }
    Ok(())
}
