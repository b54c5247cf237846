//! Reads the rows of one key from both sides, and compares them.

use std::sync::Arc;

use crate::base::control::Event;
use crate::base::error::{Error, Result};
use crate::base::may_leave::MayLeave;
use crate::base::pair::{Pair, Side};
use crate::base::prose::listed;
use crate::config::Keying;
use crate::findings::{Coverage, OneKey};
use crate::plan::paired_forms::PairedForms;
use crate::plan::{ColumnPlan, Plan, folded};
use crate::sides::{Job, KeySet, OpenSides, Pick, scope};
use crate::strategy::local;
use crate::table::frame::{self, Batch, ColumnBuilder, Spool};
use crate::table::types::Type;
use crate::table::value::Value;

/// One column of a key, with its value as a user typed it.
#[derive(Clone)]
pub struct KeyPart {
    pub column: String,
    /// The texts that the value may stand for, the likeliest first. `None` is NULL.
    pub readings: Readings,
}

pub type Readings = [Option<String>; 3];

pub fn look_up(typed: &[KeyPart], job: Job<'_>) -> Result<OneKey> {
    let (mut sides, whole_plan) = super::open(job)?;
    // The groups of `totals` are those of the rows in the window. Any other key is read wherever it is.
    let read_plan = if whole_plan.is_totals() { whole_plan } else { whole_plan.unscoped() };
    let plan = read_plan.as_compared();
    let readings = Arc::new(readings(&plan, &in_key_order(&plan, typed)?)?);
    check_is_read_by_key(&sides, &readings, &read_plan, job)?;

    job.control.tell(Event::Phase("Reading the key"));
    let read = sides.read(&Pick::keys(readings.clone()), &read_plan, job)?;
    sides.check_files_unchanged()?;
    for &key in readings.digests() {
        let rows = Pair::try_from_fn(|side| scope::rows_with_keys(&read[side], &plan, side, job, |own| own == key))?;
        if rows.all(|rows| rows.sizes().is_empty()) {
            continue;
        }
        let found = local::find(&plan, Pair::new(&rows.source, &rows.target), job)?;
        let retyped = job.comparison.retyped_columns();
        let has_columns = job.comparison.passing.failing_side(&plan.skipped).is_none() && retyped.is_empty();
        return Ok(OneKey {
            stored: Pair::try_from_fn(|side| stored_values(&rows[side], &plan, side))?,
            is_match: found.tally.differing() == 0 && has_columns,
            caveats: plan.caveats.iter().chain(retyped).cloned().chain(unused_settings(job)).collect(),
            tally: found.tally,
            differing: found.rows,
            labels: sides.labels,
            plan,
        });
    }
    let is_filtered = Coverage::of(job.comparison).filters.iter().any(|filter| filter.setting == "where");
    let among = if is_filtered { " among the rows that `where` leaves" } else { "" };
    Err(Error::DataIntegrity(format!("Neither side has the key that --row names{among}, so nothing was compared.")))
}

/// The typed values, one for each column of the key.
fn in_key_order<'t>(plan: &Plan, typed: &'t [KeyPart]) -> Result<Vec<&'t Readings>> {
    if plan.keying == Keying::Keyless || plan.keys.is_empty() {
        return Err(Error::Config("--row shows one key, and this comparison has none. Name one with --key.".into()));
    }
    let value_of = |key: &ColumnPlan| {
        let names = [&key.name, &key.declared.source.name, &key.declared.target.name];
        let exact = typed.iter().find(|part| names.contains(&&part.column));
        let part = exact.or_else(|| typed.iter().find(|part| folded(&part.column) == folded(&key.name)))?;
        Some(&part.readings)
    };
    let values: Option<Vec<&Readings>> = plan.keys.iter().map(value_of).collect();
    values.filter(|values| values.len() == typed.len()).ok_or_else(|| {
        let names = listed(plan.keys.iter().map(|key| &key.name));
        Error::Config(format!("The key is {names}. Give --row COLUMN=VALUE once for each of its columns."))
    })
}

/// The keys that the typed values may stand for, the likeliest first: as outputs show a key, and then as it is stored.
fn readings(plan: &Plan, typed: &[&Readings]) -> Result<KeySet> {
    let mut keys = KeySet::default();
    for reading in 0..Readings::default().len() {
        let texts = Vec::from_iter(typed.iter().map(|readings| readings[reading].as_deref()));
        for side in Side::BOTH {
            let types = plan.keys.iter().map(|key| key.inputs[side].ty().clone());
            if let Some(batch) = one_row(&texts, types) {
                keys.insert_rows(&PairedForms::shown(&plan.keys, side, &batch)?, 1);
            }
        }
        for side in Side::BOTH {
            let types = plan.keys.iter().map(|key| key.inputs[side].stored.clone());
            if let Some(batch) = one_row(&texts, types) {
                keys.insert_rows(&PairedForms::stored(&plan.keys, side, &batch)?, 1);
            }
        }
    }
    if keys.digests().is_empty() {
        let types = Vec::from_iter(plan.keys.iter().map(|key| format!("'{}' is {}", key.name, key.types().source)));
        return Err(Error::Config(format!("--row has a value that the key cannot hold: {}.", types.join(", "))));
    }
    Ok(keys)
}

/// The texts as a row of these types, if each spells a value of its type.
fn one_row(texts: &[Option<&str>], types: impl Iterator<Item = Type>) -> Option<Batch> {
    let column = |(text, ty): (&Option<&str>, Type)| {
        let value = text.map_or(Some(Value::Null), |text| Value::try_read(text, &ty))?;
        let mut column = ColumnBuilder::new(&ty);
        column.push(&value);
        Some(column.finish())
    };
    texts.iter().zip(types).map(column).collect()
}

/// Fails where other rows may not leave a backend, and it would have to send them all.
fn check_is_read_by_key(sides: &OpenSides, keys: &KeySet, plan: &Plan, job: Job<'_>) -> Result<()> {
    if job.needs.may_leave == MayLeave::Keys && !sides.can_read_only(keys, plan) {
        return Err(Error::Config(
            "The backend cannot be asked for this key alone, so --row would read every row. Add `--strategy local` to \
             allow that."
                .into(),
        ));
    }
    Ok(())
}

fn stored_values(rows: &Spool, plan: &Plan, side: Side) -> Result<Vec<Vec<Value<'static>>>> {
    let types = Vec::from_iter(plan.inputs(side).map(|input| input.stored.clone()));
    let mut values = Vec::new();
    for batch in rows.iter() {
        let batch = batch?;
        let cells = frame::cells(&batch, &types)?;
        let row_at = |row: usize| Vec::from_iter(cells.iter().map(|column| column.get(row).into_owned()));
        values.extend((0..frame::height(&batch)).map(row_at));
    }
    Ok(values)
}

/// A sentence on the settings of the comparison that have no part in the verdict on one key, if it has any.
fn unused_settings(job: Job<'_>) -> Option<String> {
    let comparison = job.comparison;
    let picks_keys = comparison.matching.summed.is_none();
    let settings = [
        ("`window`", picks_keys && comparison.matching.window.is_some()),
        ("`sample_fraction`", picks_keys && comparison.matching.sample.is_some()),
        ("`recheck`", comparison.recheck.is_some()),
        ("`structure`", comparison.structure.is_some()),
        ("`threshold`", comparison.passing.threshold > 0.0),
    ];
    let unused = Vec::from_iter(settings.into_iter().filter(|(_, is_set)| *is_set).map(|(name, _)| name));
    (!unused.is_empty()).then(|| format!("--row looks at this key alone, and so applies no {}.", unused.join(", ")))
}
