//! `veridelta suggest` and `veridelta crosswalk`.

use std::path::PathBuf;

use clap::Args;
use serde::Serialize;
use serde_json::{Value, json};

use super::arguments::{Common, DEFAULT_CONFIG, MemoryArguments};
use super::console::Console;
use super::selection::{Incomparable, SelectArguments, Selected, selected};
use crate::base::control::Control;
use crate::base::error::{Error, Result};
use crate::base::prose::listed;
use crate::commands::advice::{
    self, Fields, crosswalk::Thresholds, entries_yaml, rules_yaml, suggest::DEFAULT_MAX_SHARE,
};
use crate::commands::suite::of_its_own;
use crate::config::{self, Comparison, DbtFlags, ScopeFlags};
use crate::output::finished::Obstacle;

#[derive(Args)]
pub struct SuggestArguments {
    /// The configuration file, or a suite's.
    #[arg(short, long, value_name = "PATH", default_value = DEFAULT_CONFIG)]
    config: PathBuf,
    /// The largest gap that a tolerance may explain, as a share of the larger value.
    #[arg(long, value_name = "SHARE", default_value_t = DEFAULT_MAX_SHARE, value_parser = share_above(0.0))]
    max_share: f64,
    #[command(flatten)]
    names: SelectArguments,
    #[command(flatten)]
    pub memory: MemoryArguments,
    #[command(flatten)]
    pub common: Common,
    #[command(flatten)]
    dbt: DbtFlags,
}

#[derive(Args)]
pub struct CrosswalkArguments {
    /// The configuration file, or a suite's.
    #[arg(short, long, value_name = "PATH", default_value = DEFAULT_CONFIG)]
    config: PathBuf,
    /// The share of a source value's rows that must have one target value.
    #[arg(long, value_name = "SHARE", default_value_t = Thresholds::default().min_confidence, value_parser = share_above(0.5))]
    min_confidence: f64,
    /// The agreeing rows that an entry needs.
    #[arg(long, value_name = "N", default_value_t = Thresholds::default().min_support, value_parser = clap::value_parser!(u64).range(1..1 << 62))]
    min_support: u64,
    /// The share of the rows to count, chosen by their keys.
    #[arg(long, value_name = "SHARE", default_value_t = Thresholds::default().sample_fraction, value_parser = share_above(0.0))]
    sample_fraction: f64,
    #[command(flatten)]
    names: SelectArguments,
    #[command(flatten)]
    pub memory: MemoryArguments,
    #[command(flatten)]
    pub common: Common,
    #[command(flatten)]
    dbt: DbtFlags,
}

/// A parser for a flag whose value is above `floor` and at most 1.
fn share_above(floor: f64) -> impl Fn(&str) -> Result<f64, String> + Clone {
    move |text| {
        let share = text.parse().ok().filter(|share| advice::check_share("", *share, floor).is_ok());
        share.ok_or(format!("must be above {floor} and at most 1"))
    }
}

/// A proposal, as the command line shows it.
trait Proposed: Serialize {
    fn rule(&self) -> &Fields;
    fn evidence(&self, shows_values: bool) -> Vec<String>;
    /// Its column, and the place of the rule that governs that today.
    fn governed(&self) -> (&str, Option<usize>);
}

macro_rules! proposed {
    ($($proposal:ty),*) => {$(
        impl Proposed for $proposal {
            fn rule(&self) -> &Fields {
                &self.rule
            }

            fn evidence(&self, shows_values: bool) -> Vec<String> {
                <$proposal>::evidence(self, shows_values)
            }

            fn governed(&self) -> (&str, Option<usize>) {
                (&self.column, self.governing_rule_index)
            }
        }
    )*};
}

proposed!(advice::suggest::Suggestion, advice::crosswalk::Proposal);

/// One of a suite's proposals, as `--json` prints it.
#[derive(Serialize)]
struct Named<'a, T> {
    comparison: &'a str,
    #[serde(flatten)]
    proposal: &'a T,
}

/// What the study of one comparison came to.
enum Study<T> {
    Proposals(Vec<T>),
    /// There is no proposal, for the reason in this sentence.
    Nothing(&'static str),
}

pub fn suggest(arguments: &SuggestArguments, console: &Console, control: &Control) -> Result<()> {
    let study = |comparison: &Comparison, control: &Control| {
        Ok(match advice::suggest::suggest(comparison, arguments.max_share, control)? {
            None => Study::Nothing("No column differs on the rows that both sides have."),
            Some(found) if found.is_empty() => Study::Nothing("No rule explains the differences within --max-share."),
            Some(found) => Study::Proposals(found),
        })
    };
    let selected = selected(&arguments.config, &arguments.names, &arguments.dbt, &ScopeFlags::default(), control)?;
    advise(selected, &arguments.common, console, control, study)
}

pub fn crosswalk(arguments: &CrosswalkArguments, console: &Console, control: &Control) -> Result<()> {
    let &CrosswalkArguments { min_confidence, min_support, sample_fraction, .. } = arguments;
    let thresholds = Thresholds { min_confidence, min_support, sample_fraction };
    let study = |comparison: &Comparison, control: &Control| {
        let found = advice::crosswalk::crosswalk(comparison, thresholds, control)?;
        Ok(if found.is_empty() {
            Study::Nothing("No value_map entries met the thresholds.")
        } else {
            Study::Proposals(found)
        })
    };
    let selected = selected(&arguments.config, &arguments.names, &arguments.dbt, &ScopeFlags::default(), control)?;
    advise(selected, &arguments.common, console, control, study)
}

/// Studies the file's comparison, or each of its suite's, and prints the proposals.
fn advise<T: Proposed>(
    mut selected: Selected,
    common: &Common,
    console: &Console,
    control: &Control,
    study: impl Fn(&Comparison, &Control) -> Result<Study<T>>,
) -> Result<()> {
    if selected.is_suite {
        return advise_suite(selected, common, console, control, study);
    }
    let found = match study(&selected.comparisons.remove(0)?, control)? {
        Study::Proposals(found) => found,
        Study::Nothing(why) => {
            console.note(why);
            Vec::new()
        }
    };
    for proposal in &found {
        proposal.evidence(console.shows_values).iter().for_each(|line| console.note(line));
        // Even under `--quiet`: pasted last, the rule would do nothing.
        if let (column, Some(place)) = proposal.governed() {
            console.say(&format!(
                "Note: rules[{place}] governs '{column}' today. The proposed rule keeps its settings: put it first in rules."
            ));
        }
    }
    match (common.json, found.is_empty()) {
        (true, _) => console.print_json(&found),
        (_, true) => Ok(()),
        _ => console.print(&rules_yaml(found.iter().map(T::rule))?),
    }
}

/// Studies each selected comparison of a suite. One that cannot be studied does not stop the rest.
fn advise_suite<T: Proposed>(
    Selected { comparisons, left_out, .. }: Selected,
    common: &Common,
    console: &Console,
    control: &Control,
    study: impl Fn(&Comparison, &Control) -> Result<Study<T>>,
) -> Result<()> {
    let mut all = Vec::new();
    let mut failed = Vec::new();
    left_out.lines().iter().for_each(|line| console.note(line));
    for comparison in &comparisons {
        let comparison = match comparison {
            Ok(comparison) => comparison,
            Err(Incomparable { name, obstacle: obstacle @ Obstacle::Unbuilt(_) }) => {
                console.say(&format!("error: {name}: {obstacle}"));
                failed.push((name, Error::Config(obstacle.to_string())));
                continue;
            }
            Err(Incomparable { name, obstacle }) => {
                console.note(&format!("{name}: {obstacle}"));
                continue;
            }
        };
        let name = &comparison.name;
        if !advice::has_rows_to_study(comparison) {
            console.note(&format!("{name}: It has no key to pair differing rows by, so it is not studied."));
            continue;
        }
        match study(comparison, &of_its_own(name.clone(), control)) {
            Ok(Study::Proposals(found)) => {
                let evidence = found.iter().flat_map(|proposal| proposal.evidence(console.shows_values));
                evidence.for_each(|line| console.note(&format!("{name}: {line}")));
                all.push((comparison, found));
            }
            Ok(Study::Nothing(why)) => console.note(&format!("{name}: {why}")),
            Err(error) => {
                control.cancel.check()?;
                console.say(&format!("error: {name}: {}", error.clone().showing_values(console.shows_values)));
                failed.push((name, error));
            }
        }
    }
    if !common.json && !all.is_empty() {
        let rules = all.iter().map(|(comparison, found)| (*comparison, found.iter().map(T::rule).collect()));
        let is_of_models = all.iter().any(|(comparison, _)| comparison.model.is_some());
        console.print(&if is_of_models { properties_yaml(rules)? } else { entries_yaml(rules)? })?;
    }
    if let Some((_, error)) = failed.first() {
        let names = listed(failed.iter().map(|(name, _)| name));
        return Err(error.clone().after(&format!("{names} could not be studied.")));
    }
    let named = all
        .iter()
        .flat_map(|(comparison, found)| found.iter().map(|proposal| Named { comparison: &comparison.name, proposal }));
    if common.json { console.print_json(&Vec::from_iter(named)) } else { Ok(()) }
}

/// Entries for a dbt project's YAML files. Each rule is its column's `meta`, which comes before the model's own rules.
fn properties_yaml<'a>(all: impl Iterator<Item = (&'a Comparison, Vec<&'a Fields>)>) -> Result<String> {
    let column = |rule: &Fields| {
        let mut settings = rule.clone();
        settings.retain(|name, value| !value.is_null() && (name != "ignore" || *value == true));
        // A rule that renames keeps the source's name for its column.
        let name = match rule.get("rename_to").filter(|name| !name.is_null()) {
            Some(name) => name.clone(),
            None => settings.shift_remove("column_names").unwrap_or_default()[0].clone(),
        };
        json!({"name": name, "config": {"meta": {"veridelta": settings}}})
    };
    let mut sections = indexmap::IndexMap::<String, Vec<Value>>::new();
    for (comparison, rules) in all {
        let Some(model) = &comparison.model else { continue };
        let entry = json!({"name": model.own_name, "columns": Vec::from_iter(rules.into_iter().map(column))});
        sections.entry(format!("{}s", model.kind)).or_default().push(entry);
    }
    config::to_yaml(&sections)
}
