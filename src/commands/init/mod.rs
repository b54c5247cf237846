//! `veridelta init`: a first configuration, with a key that the data supports.
//!
//! [`draft`] takes two sides as they were typed, and gives the text of a configuration. `schema.rs` does that for two
//! whole schemas. Read this file first.

mod places;
mod schema;

use std::collections::{HashMap, HashSet};

use serde_json::{Value, json};

pub use self::places::GivenSide;
use self::places::side_of;
pub use self::schema::draft_suite;
use crate::base::control::{Control, Event};
use crate::base::error::{Error, Result};
use crate::base::pair::Pair;
use crate::base::prose::{counted, printable};
use crate::config::{self, Comparison, Config};
use crate::findings::Detail;
use crate::pipeline;
use crate::plan::{Input, Plan, folded};
use crate::sides::Job;
use crate::sources::db::Pool;
use crate::table::types::Type;

/// How many columns are tried alone as the key. Each try reads the candidate's columns on both sides.
const MOST_SINGLE_TRIES: usize = 12;
/// How many of the likeliest columns are then tried in twos.
const MOST_PAIRED_COLUMNS: usize = 6;

const EVERY_COLUMN: &str = "
# A column that only one side has fails the comparison, unless a rule ignores it.
unpaired_columns: drift
";

const REST: &str = "
# Values that differ pass only where a rule forgives them. `veridelta suggest` proposes rules from the data.
# rules:
#   - {column_names: [amount], absolute_tolerance: 0.005}
#   - {column_names: [email], whitespace_mode: both, case_insensitive: true}
#   - {column_names: [old_name], rename_to: new_name}
#   - {pattern: loaded_, ignore: true}

# A folder for files of the rows that differ.
# output_path: differences
";

/// The text of the configuration. `keys` is empty where they are to be found.
pub fn draft(places: Pair<GivenSide<'_>>, keys: &[String], control: &Control) -> Result<String> {
    let sides = Pair::try_from_fn(|side| side_of(&places[side], side, true))?;
    let config = |keys: &[String]| json!({"source": sides.source.to_connect, "target": sides.target.to_connect, "primary_keys": keys});
    let comparison = |keys: &[String]| Config::from_yaml(&config(keys).to_string())?.comparison();
    let (keys, basis) = match keys {
        [] => find_key(&comparison, control)?,
        _ => (keys.to_vec(), "as given".to_owned()),
    };
    let plan = pipeline::open(Job::new(&comparison(&keys)?, Detail::Counts, control, &Pool::default()))?.1;
    let warnings = String::from_iter(plan.warnings.iter().map(|warning| format!("# {}\n", one_line(warning))));
    Ok(format!(
        "# Check this file with `veridelta validate --schemas`, then compare with `veridelta run`.\n\n\
         # The side that is taken as right.\n{}\n\n# The side that is checked against it.\n{}\n\n\
         # The columns that identify a row: {basis}.\n{}\n\n# {} will be compared.\n{warnings}{EVERY_COLUMN}{REST}",
        block("source", &sides.source.to_write)?,
        block("target", &sides.target.to_write)?,
        block("primary_keys", &json!(keys))?,
        if keys.is_empty() {
            counted(plan.width() as u64, "column")
        } else {
            counted(plan.values.len() as u64, "other column")
        },
    ))
}

fn block(name: &str, value: &Value) -> Result<String> {
    config::to_yaml(&json!({name: value}))
}

/// The text with no line break, so that a column's name cannot end a comment.
fn one_line(text: &str) -> String {
    printable(text).replace(['\n', '\r', '\u{85}', '\u{2028}', '\u{2029}'], " ")
}

/// The key, and what speaks for it.
fn find_key(comparison: &dyn Fn(&[String]) -> Result<Comparison>, control: &Control) -> Result<(Vec<String>, String)> {
    let keyless = comparison(&[])?;
    let described = Pair::try_from_fn(|side| pipeline::describe(&keyless, side, control))?;
    // In reverse, so that the first of two alike names stays.
    let targets: HashMap<_, _> =
        described.target.columns.iter().rev().map(|column| (folded(&column.name), column)).collect();
    let in_target = |name: &String| targets.get(&folded(name)).copied();
    // A loader may give the target a key of its own, which the source lacks.
    let sources = HashSet::<_>::from_iter(described.source.columns.iter().map(|column| folded(&column.name)));
    let in_both = |name: &String| in_target(name).filter(|_| sources.contains(&folded(name)));
    let declared = described.source.unique_keys.iter().chain(&described.target.unique_keys);
    let declared = declared.filter_map(|key| key.iter().map(|name| Some(in_both(name)?.name.clone())).collect());
    let declared: Vec<Vec<String>> = declared.collect();

    let mut columns: Vec<&Input> = described.source.columns.iter().filter_map(|own| in_target(&own.name)).collect();
    columns.retain(|column| {
        column.stored.is_whole() || column.stored.is_instant() || matches!(column.stored, Type::Text | Type::Uuid)
    });
    let sounds_like_key =
        |name: &str| ["id", "key", "code", "number", "_no"].iter().any(|end| folded(name).ends_with(end));
    columns.sort_by_cached_key(|column| !sounds_like_key(&column.name));
    let singles = columns.iter().take(MOST_SINGLE_TRIES).map(|column| vec![column.name.clone()]);
    let few = &columns[..columns.len().min(MOST_PAIRED_COLUMNS)];
    let pairs = (1..few.len()).flat_map(|b| (0..b).map(move |a| vec![few[a].name.clone(), few[b].name.clone()]));

    let silent = &Control { observer: None, ..control.clone() };
    let mut misfit = None;
    let mut was_data_tried = false;
    for key in declared.iter().cloned().chain(singles).chain(pairs) {
        let is_declared = declared.contains(&key);
        match shared_rows(&comparison(&key)?, silent).map_err(Error::flattened) {
            Ok(_) if is_declared => return Ok((key, "a constraint of the table, and unique on both sides".into())),
            Ok((shared, fewest)) if shared * 2 > fewest => {
                let basis =
                    format!("a guess, as it is unique on both sides today and pairs {}", counted(shared, "row"));
                return Ok((key, basis));
            }
            Ok(_) | Err(Error::DataIntegrity(_)) => was_data_tried = true,
            Err(error @ Error::Config(_)) => _ = misfit.get_or_insert(error),
            Err(error) => return Err(error),
        }
    }
    if let Some(error) = misfit.filter(|_| !was_data_tried) {
        return Err(error);
    }
    control.tell(Event::Warning(
        "No key was found: none of the likely columns, alone or in twos, is unique on both sides and pairs most rows. \
         The configuration compares with no key. To use one, name it with --key.",
    ));
    Ok((Vec::new(), "none was found. With no key, an edited row counts as one removed and one added".into()))
}

/// How many rows pair by the key, and the rows of the smaller side.
fn shared_rows(comparison: &Comparison, control: &Control) -> Result<(u64, u64)> {
    let pool = &Pool::default();
    let summary = pipeline::reading_where_faster(Job::new(comparison, Detail::Counts, control, pool), |job| {
        let (mut sides, plan) = pipeline::open(job)?;
        Ok(pipeline::compare(&mut sides, Plan { keys: plan.keys, ..Plan::default() }, job)?.summary)
    })?;
    Ok((summary.total_rows_source - summary.removed_count, summary.total_rows_source.min(summary.total_rows_target)))
}
