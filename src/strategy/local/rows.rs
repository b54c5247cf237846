//! The exact comparison of rows that are side by side.

use polars::prelude::*;
use rayon::prelude::*;

use crate::base::error::Result;
use crate::base::pair::{Pair, Side};
use crate::findings::{Detail, Differences, Kind, Sink, Tally};
use crate::plan::cell_pairs::CellPairs;
use crate::plan::{ColumnPlan, Input, Plan, apply};
use crate::table::frame::{self, Batch, Cells, ColumnBuilder};
use crate::table::value::Value;

/// Compares two batches row by row, but for the compared columns at the `cleared` places, which ascend and
/// are known to match. Returns the rows that differ.
pub fn compare(
    plan: &Plan,
    batches: Pair<Batch>,
    cleared: &[usize],
    tally: &mut Tally,
    sink: &mut dyn Sink,
) -> Result<Vec<IdxSize>> {
    let key_count = plan.keys.len();
    let columns = plan.values.par_iter().enumerate();
    let matches = columns.map(|(at, column)| match cleared.binary_search(&at).is_ok() {
        true => Ok(vec![true; frame::height(&batches.source)]),
        false => matches(column, batches.as_ref().map(|batch| &batch[key_count + at])),
    });
    let matches = matches.collect::<Result<Vec<_>>>()?;
    sink.see(plan, &batches, &matches)?;
    let is_changed = |row: &IdxSize| matches.iter().any(|column| !column[*row as usize]);
    let changed: Vec<IdxSize> = (0..frame::height(&batches.source) as IdxSize).filter(is_changed).collect();
    tally.changed += changed.len() as u64;
    for (count, column) in tally.mismatches.iter_mut().zip(&matches) {
        *count += column.iter().filter(|is_match| !**is_match).count() as u64;
    }
    for (at, column) in plan.values.iter().enumerate() {
        if tally.forgiven[at].is_some() && !column.rule_settings().is_empty() && cleared.binary_search(&at).is_err() {
            let as_stored = self::matches(&column.bare(), batches.as_ref().map(|batch| &batch[key_count + at]))?;
            let forgiven = matches[at].iter().zip(as_stored).filter(|(is_match, as_stored)| **is_match && !as_stored);
            tally.forgive(at, Some(forgiven.count() as u64));
        }
    }
    if let Some(evidence) = sink.evidence().filter(|_| cleared.is_empty()) {
        evidence.examples.add(plan, Kind::Changed, &batches.source, changed.iter().map(|row| *row as usize))?;
    }
    if changed.is_empty() || sink.detail() == Detail::Counts {
        return Ok(changed);
    }
    let shown = |side: Side, range: std::ops::Range<usize>| {
        let inputs: Vec<_> = plan.inputs(side).collect();
        normalized(
            &frame::take(&batches[side][range.clone()], &changed)?,
            &inputs[range.clone()],
            key_count - range.start,
        )
    };
    let mut columns = shown(Side::Source, 0..key_count)?;
    if sink.detail() >= Detail::Compared {
        columns.extend(shown(Side::Source, key_count..plan.width())?);
        columns.extend(shown(Side::Target, key_count..plan.width())?);
    }
    let flags =
        |column: &Vec<bool>| changed.iter().map(|&row| column[row as usize]).collect::<BooleanChunked>().into_series();
    columns.extend(matches.iter().map(flags));
    sink.accept(Differences { kind: Kind::Changed, columns }).map(|()| changed)
}

/// Whether each row of one column matches.
fn matches(column: &ColumnPlan, series: Pair<&Series>) -> Result<Vec<bool>> {
    if column.never_matches() {
        return Ok(vec![false; series.source.len()]);
    }
    let dtype = series.source.dtype();
    // Polars clears the identical cells at once, which leaves few for the exact comparison.
    let mut matches = match column.is_reflexive() && dtype == series.target.dtype() && !dtype.is_nested() {
        true => series.source.equal_missing(series.target)?.iter().map(|same| same == Some(true)).collect(),
        false => vec![false; series.source.len()],
    };
    let cells = CellPairs::new(column, series)?;
    let unsure = matches.par_iter_mut().enumerate().with_min_len(4096).filter(|(_, is_match)| !**is_match);
    unsure.for_each_init(Pair::default, |buffers, (row, is_match)| {
        *is_match = cells.matches(Pair::new(row, row), buffers)
    });
    Ok(matches)
}

/// The batch after stages 1 to 7, typed as far as Polars can hold it. Its first `key_count` columns are keys.
pub fn normalized(batch: &[Series], inputs: &[&Input], key_count: usize) -> Result<Batch> {
    let column = |(at, (series, input)): (usize, (&Series, &&Input))| {
        let shown = input.shown_type();
        let is_as_shown = input.steps.is_empty() && frame::logical_type(series.dtype()) == shown.without_maps();
        if is_as_shown && frame::is_ordinary(series) {
            return Ok(series.clone());
        }
        let cells = Cells::new(series, &input.stored)?;
        let mut builder = ColumnBuilder::new(&shown);
        for row in 0..series.len() {
            match apply::apply_all(cells.get(row), &input.steps).conformed(&shown) {
                // It is carried as text, and would be read back as another row's key.
                Value::Unparsed(text) if at < key_count && Value::try_read(&text, &shown).is_some() => {
                    builder.push(&Value::Unparsed(format!("{text} (unparsed)").into()));
                }
                value => builder.push(&value),
            }
        }
        Ok(builder.finish())
    };
    batch.par_iter().zip(inputs).enumerate().map(column).collect()
}
