//! `veridelta diff`.

use std::cell::Cell;
use std::io::{self, BufWriter, IsTerminal};
use std::path::PathBuf;

use clap::Args;

use super::arguments::{Common, DEFAULT_CONFIG, MemoryArguments};
use super::console::Console;
use super::selection::{Incomparable, SelectArguments, selected};
use super::sides::SideArguments;
use crate::base::control::{Control, Event};
use crate::base::error::{Error, Result};
use crate::base::prose::listed;
use crate::commands::diff::{self, Asked};
use crate::commands::init::KeySearch;
use crate::config::{Comparison, Config, DbtFlags, ScopeFlags, Strategy};
use crate::findings::Outcome;
use crate::findings::baseline::Baseline;
use crate::output::diff::records::{self, Records};
use crate::output::diff::{self as shown, Screen};
use crate::pipeline::KeyPart;

const DEFAULT_LIMIT: usize = 20;

#[derive(Args)]
#[command(mut_arg("source", |source| source.conflicts_with_all(["select", "exclude", "dbt_project"])))]
pub struct DiffArguments {
    #[command(flatten)]
    sides: SideArguments,
    /// The configuration file, or a suite's.
    #[arg(short, long, value_name = "PATH", default_value = DEFAULT_CONFIG)]
    config: PathBuf,
    #[command(flatten)]
    names: SelectArguments,
    /// The most changed, added and removed rows to show, lowest keys first [default: 20 as text, and otherwise all].
    #[arg(short = 'n', long, value_name = "N")]
    limit: Option<usize>,
    /// How the rows are written on stdout.
    #[arg(short, long, default_value = "text")]
    format: Format,
    /// Show one key's row in full, with why each column matches or does not. Repeat it for a key of several columns.
    #[arg(long, value_name = "KEY=VALUE", value_parser = key_part, conflicts_with_all = ["format", "baseline"])]
    row: Vec<KeyPart>,
    /// Where the comparison runs, whatever the configuration says.
    #[arg(long)]
    strategy: Option<Strategy>,
    /// Leave out the drift that this file lists.
    #[arg(long, value_name = "PATH")]
    baseline: Option<PathBuf>,
    /// Print only warnings and errors on stderr.
    #[arg(short, long)]
    quiet: bool,
    /// Log each file, connection and statement on stderr, with no SQL text, value or credential.
    #[arg(short, long)]
    verbose: bool,
    #[command(flatten)]
    pub memory: MemoryArguments,
    #[command(flatten)]
    scope: ScopeFlags,
    #[command(flatten)]
    dbt: DbtFlags,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    /// The counts, the hints and the first rows, to fit the terminal.
    Text,
    /// A JSON object for each differing row.
    Jsonl,
    /// A line for each differing value.
    Csv,
}

fn key_part(text: &str) -> Result<KeyPart, String> {
    let (column, value) = text.split_once('=').ok_or("must be a column, an equals sign and a value, as in id=4")?;
    Ok(KeyPart { column: column.into(), readings: shown::readings(value) })
}

impl DiffArguments {
    /// Whoever types `diff` has asked for values.
    pub fn common(&self) -> Common {
        Common { json: false, quiet: self.quiet, verbose: self.verbose, show_values: true }
    }
}

/// Prints the differences, and says whether the sides match.
pub fn diff(arguments: &DiffArguments, console: &Console, control: &Control) -> Result<bool> {
    let baseline = arguments.baseline.as_deref().map(Baseline::open).transpose()?;
    let limit = arguments.limit.unwrap_or(DEFAULT_LIMIT);
    let (is_match, printed) = if !arguments.row.is_empty() {
        let comparison = comparison(arguments, KeySearch::Rows { first_trial: None }, console, control)?;
        let found = diff::one_key(&comparison, &arguments.row, control)?;
        (found.is_match, console.print(&shown::of_one_key(&found, limit, screen())?))
    } else if arguments.format == Format::Text {
        let asked = Asked { limit: Some(limit), hints: true, baseline: baseline.as_ref() };
        let outcome = differences(arguments, &asked, console, control)?;
        (outcome.summary.is_match, console.print(&shown::overview(&outcome, limit, screen())?))
    } else {
        let asked = Asked { limit: arguments.limit, hints: false, baseline: baseline.as_ref() };
        let outcome = differences(arguments, &asked, console, control)?;
        stream(&outcome, arguments, console)?;
        (outcome.summary.is_match, Ok(()))
    };
    // Drift is still drift when nobody reads the rows.
    if is_match { printed.map(|()| true) } else { Ok(false) }
}

/// Compares the sides. Where their key has to be guessed, the comparison by the first guess is kept if that holds.
fn differences(arguments: &DiffArguments, asked: &Asked<'_>, console: &Console, control: &Control) -> Result<Outcome> {
    let tried = Cell::new(None);
    let trial = |config: Config| {
        let comparison = config.with_flags(&arguments.scope)?.comparison()?;
        let outcome = diff::differences(&comparison, asked, &control.with_progress_only())?;
        let summary = outcome.summary.clone();
        tried.set(Some((comparison.config_hash, outcome)));
        Ok(summary)
    };
    let comparison = comparison(arguments, KeySearch::Rows { first_trial: Some(&trial) }, console, control)?;
    let Some((_, outcome)) = tried.take().filter(|(hash, _)| *hash == comparison.config_hash) else {
        return diff::differences(&comparison, asked, control);
    };
    outcome.warnings.iter().for_each(|warning| control.tell(Event::Warning(warning)));
    control.tell(Event::Strategy(&format!("{}, because {}.", outcome.strategy, outcome.reason)));
    Ok(outcome)
}

fn comparison(
    arguments: &DiffArguments,
    search: KeySearch<'_>,
    console: &Console,
    control: &Control,
) -> Result<Comparison> {
    if let Some(config) = arguments.sides.config(search, (&arguments.scope, arguments.strategy), console, control)? {
        return config.with_flags(&arguments.scope)?.comparison();
    }
    let comparison = the_one_selected(arguments, control)?;
    Ok(Comparison { strategy: arguments.strategy.unwrap_or(comparison.strategy), ..comparison })
}

fn the_one_selected(arguments: &DiffArguments, control: &Control) -> Result<Comparison> {
    let DiffArguments { config, names, dbt, scope, .. } = arguments;
    let mut all = selected(config, names, dbt, scope, control)?.comparisons;
    if all.len() > 1 {
        let name = |one: Result<Comparison, Incomparable>| one.map_or_else(|one| one.name, |one| one.name);
        let names = listed(all.into_iter().map(name));
        return Err(Error::Config(format!("diff shows one comparison. Name one of these with --select: {names}.")));
    }
    Ok(all.pop().ok_or_else(|| Error::Config("No comparison is selected, so there is nothing to show.".into()))??)
}

/// `COLUMNS` gives the width where it is set, so that it can be chosen for a pipe too.
fn screen() -> Screen {
    let chosen = std::env::var("COLUMNS").ok().and_then(|columns| columns.parse().ok()).filter(|columns| *columns > 0);
    let measured = || console::Term::stdout().size_checked().map(|(_, columns)| columns.into());
    Screen { width: chosen.or_else(measured), has_colour: console::colors_enabled() }
}

/// Writes the rows on stdout, and the verdict with what it does not cover on stderr.
fn stream(outcome: &Outcome, arguments: &DiffArguments, console: &Console) -> Result<()> {
    console.end_progress();
    let format = match arguments.format {
        Format::Csv if io::stdout().is_terminal() => Records::CsvOnTerminal,
        Format::Csv => Records::Csv,
        _ => Records::JsonLines,
    };
    if let Some(rows) = outcome.rows_with_values() {
        let mut out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
        match records::write(&outcome.plan, rows, format, arguments.limit.unwrap_or(usize::MAX), &mut out) {
            // A reader such as `head` has all that it wants, and the exit code still tells of drift.
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe && !outcome.summary.is_match => {}
            written => written.map_err(|error| Error::Connector(format!("The rows cannot be written: {error}.")))?,
        }
    }
    let verdict = if outcome.summary.is_match { "Match" } else { "Drift" };
    console.note(&format!("{verdict}: {}.", shown::counts(&outcome.summary)));
    let notes = [outcome.summary.retyped.clone(), outcome.summary.structure_lines(), outcome.coverage.lines()].concat();
    notes.iter().for_each(|line| console.note(line));
    Ok(())
}
