//! A suite's outcome: for a terminal, a script, a CI server and a browser.
//!
//! Each output takes an [`Overview`] of the suite's finished comparisons, and gives text or JSON. Read this file
//! first. `junit.rs`, `index.rs` and `markdown.rs` each write one format, and `models.rs` arranges a dbt project's.

mod index;
mod junit;
mod markdown;
mod models;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Serialize;

pub use self::index::{index, link};
pub use self::junit::junit;
pub use self::markdown::markdown;
use super::finished::{EarlierRun, Finished, Obstacle, Written};
use crate::base::error::{Error, Result};
use crate::base::pair::Side;
use crate::base::prose::{counted, grouped, listed, printable, section};
use crate::base::templates::{Escaping, Templates};
use crate::base::trace::{Reason, Status};
use crate::findings::{Coverage, NO_STRUCTURE, Summary};
use crate::output::results_table::Run;
use crate::output::run_report::{self, Failure, Mode, RunReport, Verdict};
use crate::plan::structure::{Change, StructureFinding};

const TITLES: [&str; 8] =
    ["Comparison", "Status", "Strategy", "Source rows", "Target rows", "Added", "Removed", "Changed"];

/// A suite's run, as its outputs show it.
pub struct Overview<'a> {
    /// The suite's name, which is that of its file.
    pub name: &'a str,
    pub run: &'a Run,
    pub all: &'a [Finished],
    pub left_out: &'a LeftOut,
    /// The comparisons are of dbt models, before and after a change.
    pub is_of_models: bool,
}

impl Overview<'_> {
    /// What the suite as a whole does not cover.
    fn uncovered(&self) -> Vec<String> {
        let lacks_structure = |one: &&Finished| one.coverage.as_ref().is_some_and(|own| own.structure_not_compared);
        let lacking = Vec::from_iter(self.all.iter().filter(lacks_structure).map(Finished::name));
        let has_structure = |one: &Finished| one.comparison.as_ref().is_some_and(|own| own.structure.is_some());
        let note = match self.all.iter().any(has_structure) {
            true => format!("Structure was not compared in {}.", listed(&lacking)),
            false => NO_STRUCTURE.into(),
        };
        let is_in_doubt =
            |one: &&Finished| one.summary.as_ref().is_some_and(|own| own.count_of(Change::NotCompared) > 0);
        let in_doubt = Vec::from_iter(self.all.iter().filter(is_in_doubt).map(Finished::name));
        let mut lines = self.left_out.lines();
        if !lacking.is_empty() {
            lines.push(note);
        }
        if !in_doubt.is_empty() {
            lines.push(format!("Some or all of the structure could not be compared in {}.", listed(in_doubt)));
        }
        lines
    }
}

/// The names of what a suite did not compare.
#[derive(Clone, Default, Serialize, JsonSchema)]
pub struct LeftOut {
    /// Views, which `discover` takes only with `views: true`.
    pub views: Vec<String>,
    /// What its `include` and `exclude` rule out.
    pub excluded: Vec<String>,
    /// What `--select` does not name.
    pub unselected: Vec<String>,
    /// What `--exclude` names. Absent where there is none.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub excluded_by_flag: Vec<String>,
    /// The dbt models that `--modified` does not take. Absent where there is none.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unmodified: Vec<String>,
    /// The unchanged dbt seeds and snapshots that both targets keep in one table. Absent where there is none.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub not_models: Vec<String>,
    /// The discovered schemas whose server may hide tables from this user, and does not say. Absent where there is none.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub maybe_hidden_in: Vec<String>,
}

impl LeftOut {
    pub fn lines(&self) -> Vec<String> {
        let groups = [
            (&self.views, "view", "which `discover` takes only with `views: true`"),
            (&self.excluded, "table", "by `include` or `exclude`"),
            (&self.unselected, "comparison", "by --select"),
            (&self.excluded_by_flag, "comparison", "by --exclude"),
            (&self.unmodified, "model", "in which --modified finds no change"),
            (&self.not_models, "unchanged table", "which both dbt targets share"),
        ];
        let groups = groups.into_iter().filter(|(names, ..)| !names.is_empty());
        let mut lines = Vec::from_iter(groups.map(|(names, noun, why)| {
            format!("Left out {}, {why}: {}.", counted(names.len() as u64, noun), listed(names))
        }));
        if !self.maybe_hidden_in.is_empty() {
            lines.push(format!(
                "In {}, only the tables that this user may see were found, and the server does not say whether there \
                 are more. Name each table in `include` to be sure of it.",
                listed(&self.maybe_hidden_in)
            ));
        }
        lines
    }
}

/// What `veridelta suite --json` prints.
#[derive(Serialize, JsonSchema)]
#[schemars(title = "veridelta suite --json")]
pub struct SuiteSummary {
    /// The suite passes: nothing drifted or failed. Where `matched_count` is 0, no data was compared.
    is_match: bool,
    matched_count: usize,
    drifted_count: usize,
    failed_count: usize,
    /// The new dbt models, which pass with nothing to compare them with.
    #[schemars(default)]
    new_count: usize,
    comparisons: Vec<Compared>,
    #[schemars(default)]
    left_out: LeftOut,
}

#[derive(Serialize, JsonSchema)]
struct Compared {
    name: String,
    status: Verdict,
    strategy: Option<String>,
    /// The counts, as `run --json` prints them. Null where nothing was compared.
    summary: Option<Summary>,
    error: Option<Failure>,
    /// For a discovered table that one side lacks, the side that has it.
    only_in: Option<&'static str>,
    /// For a dbt model that was not compared: `new`, `removed` or `unbuilt`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    model: Option<&'static str>,
    /// For a dbt model, a sentence for each column whose type changed its family, which is drift. Absent where none did.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    retyped: Vec<String>,
    /// What a side may be hiding from the comparison. Absent where there is nothing to say.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    caveats: Vec<String>,
    /// What narrows its verdict. Absent where nothing was compared.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    coverage: Option<Coverage>,
    /// What the target lost, what could not be compared, and what it gained. There only with `structure`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    structure: Option<Vec<StructureFinding>>,
    /// The earlier run that `--resume` took the result from. Absent for any other result.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    carried_from: Option<EarlierRun>,
}

/// What `veridelta suite --report` writes.
#[derive(Serialize, JsonSchema)]
pub struct SuiteReport {
    /// The version of this format.
    version: u32,
    mode: Mode,
    run_id: String,
    /// The worst of the comparisons'.
    status: Status<Verdict>,
    /// What stopped the suite as a whole.
    error: Option<Failure>,
    warnings: Vec<String>,
    /// The files that were asked for, by their flag.
    pub outputs: IndexMap<&'static str, String>,
    pub comparisons: Vec<RunReport>,
    #[schemars(default)]
    left_out: LeftOut,
}

/// The worst verdict of all. A dbt project passes where it has only new models, or where `--modified` finds no change.
pub fn worst(all: &[Finished]) -> Verdict {
    all.iter().filter(|one| !one.is_new()).map(Finished::verdict).max().unwrap_or(Verdict::Match)
}

/// Whether the suite passes only because it had nothing to compare.
fn had_nothing_to_compare(all: &[Finished]) -> bool {
    all.iter().all(Finished::is_new)
}

/// The verdict at the top of a page or a comment.
fn verdict_in_words(all: &[Finished]) -> &'static str {
    match worst(all) {
        Verdict::Match if had_nothing_to_compare(all) => "NOTHING COMPARED",
        Verdict::Match => "PASSED",
        _ => "FAILED",
    }
}

pub fn report(overview: &Overview<'_>, mode: Mode, error: Option<&Error>, warnings: Vec<String>) -> SuiteReport {
    let &Overview { all, run, left_out, .. } = overview;
    let kind = match error {
        Some(_) => Verdict::Failed,
        None if had_nothing_to_compare(all) && matches!(mode, Mode::DryRun) => Verdict::Planned,
        None => worst(all),
    };
    let reason = match kind {
        Verdict::Planned => Some(Reason::DryRun),
        Verdict::Match if had_nothing_to_compare(all) => Some(Reason::NotExecuted),
        _ => None,
    };
    let report_of = |one: &Finished| {
        let kinds = [("html", Written::Html), ("save-baseline", Written::Baseline), ("repair-sql", Written::Repair)];
        let files = kinds.into_iter().filter_map(|(flag, kind)| Some((flag, one.file(kind)?.display().to_string())));
        one.report(run, mode, files.collect())
    };
    SuiteReport {
        version: run_report::VERSION,
        mode,
        run_id: run.id.clone(),
        status: Status { kind, reason },
        error: error.map(|error| Failure { message: error.in_own_words(), ..error.into() }),
        warnings,
        outputs: IndexMap::new(),
        comparisons: all.iter().map(report_of).collect(),
        left_out: left_out.clone(),
    }
}

fn count(all: &[Finished], verdict: Verdict) -> usize {
    all.iter().filter(|one| one.verdict() == verdict).count()
}

fn new_count(all: &[Finished]) -> usize {
    all.iter().filter(|one| one.is_new()).count()
}

fn strategy(one: &Finished) -> Option<String> {
    one.trace.facts().strategy.as_ref().map(|(kind, _)| kind.clone())
}

pub fn summary(&Overview { all, left_out, .. }: &Overview<'_>) -> SuiteSummary {
    let caveats = |one: &Finished| one.trace.facts().caveats.clone();
    let compared = |one: &Finished| Compared {
        name: one.name().into(),
        status: one.verdict(),
        strategy: strategy(one),
        summary: one.summary.clone(),
        error: one.error.as_ref().map(Failure::from),
        retyped: one.retyped_columns().to_vec(),
        caveats: caveats(one),
        coverage: one.coverage.clone(),
        structure: one.summary.as_ref().and_then(|summary| summary.structure.clone()),
        carried_from: one.carried_from.clone(),
        only_in: one.obstacle.and_then(Obstacle::only_in).map(Side::name),
        model: one.obstacle.and_then(Obstacle::model_state),
    };
    SuiteSummary {
        is_match: worst(all) == Verdict::Match,
        matched_count: count(all, Verdict::Match),
        drifted_count: count(all, Verdict::Drift),
        failed_count: count(all, Verdict::Failed),
        new_count: new_count(all),
        comparisons: all.iter().map(compared).collect(),
        left_out: left_out.clone(),
    }
}

/// The word for a comparison in the column "Status".
pub fn word(one: &Finished) -> String {
    let of_verdict = || ["planned", "match", "DRIFT", "ERROR"][one.verdict() as usize].into();
    one.obstacle.and_then(Obstacle::model_state).map_or_else(of_verdict, str::to_uppercase)
}

fn headline(all: &[Finished]) -> String {
    let new = new_count(all);
    if all.is_empty() {
        return "No data was compared, since everything was left out".into();
    } else if had_nothing_to_compare(all) {
        return format!("No data was compared, since the run holds only {}", counted(new as u64, "new model"));
    }
    let [matched, drifted, failed] =
        [Verdict::Match, Verdict::Drift, Verdict::Failed].map(|verdict| count(all, verdict));
    let comparisons = counted(all.len() as u64, "comparison");
    let new = if new == 0 { String::new() } else { format!(", {new} new") };
    format!("{comparisons}: {matched} matched, {drifted} drifted, {failed} could not finish{new}")
}

/// The first of these items, and how many more there are.
fn shortened(mut items: Vec<String>, most: usize) -> String {
    if items.len() > most {
        let more = format!("and {} more", items.len() - most);
        items.splice(most.., [more]);
    }
    items.join(", ")
}

/// A comparison's drifting columns, the worst first, each with its count of rows. `spell` makes a name fit the output.
fn drifting_columns(one: &Finished, most: usize, spell: fn(&str) -> String) -> String {
    let drifting = one.summary.iter().flat_map(|summary| summary.drifting());
    shortened(drifting.map(|(name, rows)| format!("{} ({})", spell(name), grouped(rows))).collect(), most)
}

fn cells(one: &Finished) -> Vec<String> {
    let figures = one
        .summary
        .as_ref()
        .map(|s| [s.total_rows_source, s.total_rows_target, s.added_count, s.removed_count, s.changed_count]);
    let words = [printable(one.name()), word(one), strategy(one).unwrap_or_default()];
    words.into_iter().chain(figures.map(|figures| figures.map(grouped)).unwrap_or_default()).collect()
}

fn worst_first(all: &[Finished]) -> Vec<&Finished> {
    let mut sorted = Vec::from_iter(all);
    sorted.sort_by_key(|one| std::cmp::Reverse(one.verdict()));
    sorted
}

/// What the suite prints for a person: the table, the notes and the headline, and then a section for each detail.
pub fn text(overview: &Overview<'_>) -> String {
    let all = overview.all;
    let remarks = all.iter().filter_map(|one| Some(printable(&format!("{}: {}", one.name(), one.note()?))));
    let mut paragraphs = vec![aligned_table(all), Vec::from_iter(remarks).join("\n"), headline(all) + "."];
    paragraphs.retain(|paragraph| !paragraph.is_empty());
    let mut text = paragraphs.join("\n\n") + "\n";

    let mut coverage = overview.uncovered();
    for one in all {
        coverage.extend(one.notes_in_suite().into_iter().map(|note| format!("{}: {note}", one.name())));
    }
    text += &section("Coverage", &coverage);
    for one in all {
        text += &section(&format!("Structure of {}", one.name()), &one.structure_lines());
        for segment in one.summary.iter().flat_map(|summary| &summary.segments) {
            text += &section(&format!("Drift in {} by {}", one.name(), segment.column), &segment.lines());
        }
    }
    text.trim_end().into()
}

/// A line of titles and a line for each comparison, with words to the left, counts to the right, and then the drifting
/// columns.
fn aligned_table(all: &[Finished]) -> String {
    const WORD_COLUMNS: usize = 3;
    const MOST_COLUMNS: usize = 5;
    if all.is_empty() {
        return String::new();
    }
    let mut rows = vec![Vec::from(TITLES.map(String::from))];
    rows.extend(all.iter().map(cells));
    let width = |at: usize| rows.iter().map(|row| row[at].chars().count()).max().unwrap_or(0);
    let widths = Vec::from_iter((0..TITLES.len()).map(width));
    let padded = |(at, text): (usize, &String)| {
        let width = widths[at];
        if at < WORD_COLUMNS { format!("{text:<width$}") } else { format!("{text:>width$}") }
    };
    let mut columns = Vec::from_iter(all.iter().map(|one| drifting_columns(one, MOST_COLUMNS, printable)));
    let title = if columns.iter().all(String::is_empty) { "" } else { "Drifting columns" };
    columns.insert(0, title.into());
    let line = |(row, columns): (&Vec<String>, String)| {
        Vec::from_iter(row.iter().enumerate().map(padded).chain([columns])).join("  ").trim_end().to_owned()
    };
    Vec::from_iter(rows.iter().zip(columns).map(line)).join("\n")
}

/// Fills in the index or the JUnit report, with every value escaped.
fn render(template: &str, context: &serde_json::Value) -> Result<String> {
    const TEMPLATES: &[(&str, &str)] =
        &[("index", include_str!("index.html.jinja")), ("junit", include_str!("junit.xml.jinja"))];
    Templates::new(TEMPLATES, Escaping::Markup).render(template, context)
}
