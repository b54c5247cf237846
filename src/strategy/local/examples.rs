//! Reads a few differing and a few ordinary rows, for hints and errors to go by.

use super::rereads::Rereads;
use crate::base::error::Result;
use crate::base::pair::{Pair, Side};
use crate::findings::{Examples, FEWEST_EXAMPLES, Kind, MOST_EXAMPLE_COLUMNS, MOST_EXAMPLES, Tally};
use crate::plan::Plan;
use crate::plan::paired_forms::PairedForms;
use crate::sources::parts::{Table, gather, part_starts};
use crate::table::value::Value;

/// A part has to be decoded whole, so only as many are read as hold about this many cells, or else three.
const MOST_CELLS: usize = 4_000_000;

pub fn add_unpaired(
    plan: &Plan,
    tables: Pair<&dyn Table>,
    rereads: &Rereads,
    tally: &Tally,
    examples: &mut Examples,
) -> Result<()> {
    for side in Side::BOTH {
        let unpaired = tally.unpaired[side] as usize;
        // A text file's one or two may be its totals.
        let is_text = plan.columns().any(|column| column.declared[side].is_inferred());
        if unpaired == 0 || unpaired < FEWEST_EXAMPLES && !is_text {
            continue;
        }
        let mut rows = Vec::new();
        let step = unpaired.div_ceil(64 * MOST_EXAMPLES);
        for window in rereads.unpaired(side) {
            rows.extend(window?.into_iter().step_by(step));
        }
        add(plan, Kind::only_in(side), tables[side], &rows, examples)?;
    }
    Ok(())
}

/// Adds some of these differing rows to the examples. Their numbers ascend.
pub fn add(plan: &Plan, kind: Kind, table: &dyn Table, rows: &[u32], examples: &mut Examples) -> Result<()> {
    let inputs = Vec::from_iter(plan.inputs(kind.side()).take(plan.width().min(MOST_EXAMPLE_COLUMNS)));
    let rows = in_few_parts(table, &unlisted(plan, kind, table, rows, examples)?, inputs.len());
    if rows.is_empty() {
        return Ok(());
    }
    examples.add(plan, kind, &gather(table, &inputs, &rows)?, 0..rows.len())
}

/// Picks out the rows that no baseline lists, before a few are chosen, since most may be listed.
fn unlisted(plan: &Plan, kind: Kind, table: &dyn Table, rows: &[u32], examples: &mut Examples) -> Result<Vec<u32>> {
    if !examples.has_baseline() || rows.is_empty() {
        return Ok(rows.to_vec());
    }
    let keys = gather(table, &Vec::from_iter(plan.inputs(kind.side()).take(plan.keys.len())), rows)?;
    Ok(examples.unlisted(plan, kind, &keys, 0..rows.len())?.into_iter().map(|at| rows[at]).collect())
}

/// Adds some ordinary rows to the examples. The table must hold all the side's rows, or a fair sample.
pub fn add_usual(plan: &Plan, side: Side, table: &dyn Table, examples: &mut Examples) -> Result<()> {
    let mut places = examples.places_to_check(plan, side);
    let Some(&last) = places.last() else { return Ok(()) };
    if !table.is_columnar() {
        places = (0..=last).collect();
    }
    let all = Vec::from_iter(plan.inputs(side));
    let inputs = Vec::from_iter(places.iter().map(|&place| all[place]));
    let spread = Vec::from_iter((0..table.rows() as u32).step_by(table.rows().div_ceil(64 * MOST_EXAMPLES).max(1)));
    examples.add_usual(plan, side, &places, &gather(table, &inputs, &in_few_parts(table, &spread, inputs.len()))?)
}

/// The first value of this key column that is unparsed.
pub fn unparsed_key(plan: &Plan, side: Side, table: &dyn Table, at: usize) -> Option<String> {
    let inputs = Vec::from_iter(plan.inputs(side).take(at + 1));
    let in_part = |(part, &size): (usize, &usize)| {
        let keys = PairedForms::stored(&plan.keys, side, &table.read(part, &inputs, None).ok()?).ok()?;
        (0..size).find_map(
            |row| if let Value::Unparsed(text) = keys.value(at, row) { Some(text.into_owned()) } else { None },
        )
    };
    table.part_sizes().iter().enumerate().filter(|(_, size)| **size > 0).find_map(in_part)
}

/// Some of the rows, which ascend, from parts that are spread evenly among them.
fn in_few_parts(table: &dyn Table, rows: &[u32], width: usize) -> Vec<u32> {
    let sizes = table.part_sizes();
    let starts = part_starts(table);
    let part_of = |row: u32| starts.partition_point(|start| *start <= row as usize) - 1;
    let most = (MOST_CELLS / (width * table.rows() / sizes.len().max(1)).max(1)).clamp(3, MOST_EXAMPLES);
    let parts = Vec::from_iter(
        (0..most).filter_map(|at| rows.get(at * rows.len().saturating_sub(1) / (most - 1))).map(|row| part_of(*row)),
    );
    let kept = Vec::from_iter(rows.iter().copied().filter(|row| parts.binary_search(&part_of(*row)).is_ok()));
    // An even step could keep time with a pattern in the data.
    let step = kept.len().div_ceil(MOST_EXAMPLES).max(1);
    kept.chunks(step).zip(0..).map(|(some, at)| some[super::mix(at) as usize % some.len()]).collect()
}
