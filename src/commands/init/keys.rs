//! Finds a key for two sides: a table's constraint, or columns that the rows show to be unique.

use std::collections::{HashMap, HashSet};

use crate::base::control::Control;
use crate::base::error::{Error, Result};
use crate::base::pair::Pair;
use crate::base::prose::counted;
use crate::base::threads::on_both;
use crate::config::Comparison;
use crate::findings::{Detail, Summary};
use crate::pipeline::{self, Description};
use crate::plan::{Input, Plan, folded};
use crate::sides::Job;
use crate::sources::db::Pool;
use crate::table::types::Type;

/// How many columns are tried alone as the key. Each try reads the candidate's columns on both sides.
const MOST_SINGLE_TRIES: usize = 12;
/// How many of the likeliest columns are then tried in twos.
const MOST_PAIRED_COLUMNS: usize = 6;
const CONSTRAINT: &str = "a constraint of the table";

pub struct FoundKey {
    pub columns: Vec<String>,
    /// What speaks for it, as the end of a sentence.
    pub basis: String,
}

/// The first constraint of either table that names no ignored column. A comparison checks that it holds on both sides.
pub fn constrained_key(keyless: &Comparison, ignored: &[String], control: &Control) -> Result<Option<FoundKey>> {
    let key = constraints(&describe(keyless, ignored, control)?).into_iter().next();
    Ok(key.map(|columns| FoundKey { columns, basis: CONSTRAINT.into() }))
}

/// Both sides, without the ignored columns.
fn describe(keyless: &Comparison, ignored: &[String], control: &Control) -> Result<Pair<Description>> {
    let control = &control.child();
    on_both(Pair::new((), ()), control, |side, ()| {
        let mut described = pipeline::describe(keyless, side, control)?;
        described.columns.retain(|column| ignored.iter().all(|name| folded(name) != folded(&column.name)));
        Ok(described)
    })
}

/// The columns by their folded names. Of two alike names, the first stays.
fn by_name(columns: &[Input]) -> HashMap<String, &Input> {
    columns.iter().rev().map(|column| (folded(&column.name), column)).collect()
}

/// Both tables' constraints, by the target's names. A loader may give the target a key of its own, so each must name
/// only columns that both sides have.
fn constraints(described: &Pair<Description>) -> Vec<Vec<String>> {
    let targets = by_name(&described.target.columns);
    let sources = HashSet::<_>::from_iter(described.source.columns.iter().map(|column| folded(&column.name)));
    let in_both = |name: &String| {
        let column = targets.get(&folded(name)).filter(|_| sources.contains(&folded(name)))?;
        Some(column.name.clone())
    };
    let declared = described.source.unique_keys.iter().chain(&described.target.unique_keys);
    declared.filter_map(|key| key.iter().map(in_both).collect()).collect()
}

/// Something that depends on which columns are the key.
pub type ByKey<'a, T> = &'a dyn Fn(&[String]) -> Result<T>;

/// The first of the likely keys that the rows bear out. A key is tried by pairing the rows on it. The first is most often
/// right, so a caller that is going to compare by the key can have its comparison serve as the `first_trial`.
pub fn find_key(
    comparison: ByKey<'_, Comparison>,
    ignored: &[String],
    mut first_trial: Option<ByKey<'_, Summary>>,
    control: &Control,
) -> Result<Option<FoundKey>> {
    let described = describe(&comparison(&[])?, ignored, control)?;
    let declared = constraints(&described);
    let targets = by_name(&described.target.columns);

    let mut columns: Vec<&Input> =
        described.source.columns.iter().filter_map(|own| targets.get(&folded(&own.name)).copied()).collect();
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
        let summary = match first_trial.take().map(|trial| trial(&key).map_err(Error::flattened)) {
            // Another setting may be at fault, which says nothing about the key.
            None | Some(Err(Error::Config(_))) => pair_rows(&comparison(&key)?, silent).map_err(Error::flattened),
            Some(summary) => summary,
        };
        match summary.map(|summary| shared_rows(&summary)) {
            Ok(_) if is_declared => {
                return Ok(Some(FoundKey { columns: key, basis: format!("{CONSTRAINT}, and unique on both sides") }));
            }
            Ok((shared, fewest)) if shared * 2 > fewest => {
                let basis =
                    format!("a guess, as it is unique on both sides today and pairs {}", counted(shared, "row"));
                return Ok(Some(FoundKey { columns: key, basis }));
            }
            Ok(_) | Err(Error::DataIntegrity(_)) => was_data_tried = true,
            Err(error @ Error::Config(_)) => _ = misfit.get_or_insert(error),
            Err(error) => return Err(error),
        }
    }
    misfit.filter(|_| !was_data_tried).map_or(Ok(None), Err)
}

/// Compares the sides' keys alone.
fn pair_rows(comparison: &Comparison, control: &Control) -> Result<Summary> {
    let pool = &Pool::default();
    pipeline::reading_where_faster(Job::new(comparison, Detail::Counts, control, pool), |job| {
        let (mut sides, plan) = pipeline::open(job)?;
        Ok(pipeline::compare(&mut sides, Plan { keys: plan.keys, ..Plan::default() }, job)?.summary)
    })
}

/// How many rows pair by the key, and the rows of the smaller side.
fn shared_rows(summary: &Summary) -> (u64, u64) {
    (summary.total_rows_source - summary.removed_count, summary.total_rows_source.min(summary.total_rows_target))
}
