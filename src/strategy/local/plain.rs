//! Compares one plain column of rows that are known to pair, where they lie in their parts.

use polars::prelude::Series;
use rayon::prelude::*;

use super::stored;
use crate::base::error::Result;
use crate::base::pair::Pair;
use crate::plan::cell_pairs::CellPairs;
use crate::plan::{ColumnPlan, Comparator};
use crate::sources::parts::Run;
use crate::table::types::Type;

/// What some runs hold in one plain column.
pub struct PlainColumn {
    /// The column's place among the compared ones.
    place: usize,
    differing: Vec<Pair<u32>>,
    /// The source's rows that match only through the column's rule.
    forgiven: Vec<u32>,
}

impl PlainColumn {
    /// The rows that it gives are numbered from `firsts`, where those of the runs are numbered from 0.
    pub fn check(
        (place, column): (usize, &ColumnPlan),
        series: Pair<&Series>,
        runs: &[Run],
        firsts: Pair<usize>,
    ) -> Result<Self> {
        let mut pairs = Vec::new();
        let mut forgiven = Vec::new();
        stored::compare(series, runs, |rows| pairs.push(rows))?;
        // A rule may forgive every row, and then no other column need be gathered for them.
        let has_rules = column.comparator != Comparator::Equal || !column.inputs.source.steps.is_empty();
        if has_rules && !pairs.is_empty() {
            let bare = column.bare();
            let mut buffers = Pair::default();
            let cells = CellPairs::new(column, series)?;
            let as_stored = CellPairs::new(&bare, series)?;
            // Two texts that are stored differently are not equal.
            let is_text = series.all(|series| series.dtype().is_string()) && column.inputs.source.stored == Type::Text;
            pairs.retain(|rows| {
                let is_match = cells.matches(*rows, &mut buffers);
                if is_match && (is_text || !as_stored.matches(*rows, &mut buffers)) {
                    forgiven.push((firsts.source + rows.source) as u32);
                }
                !is_match
            });
        }
        let differing = pairs.into_iter().map(|rows| Pair::from_fn(|side| (firsts[side] + rows[side]) as u32));
        Ok(Self { place, differing: differing.collect(), forgiven })
    }
}

/// Adds the rows that may differ to `suspects`, which it sorts. Gives the places of some columns, each with how many of
/// the other rows match only through its rule.
pub fn add_suspects(checked: &[PlainColumn], suspects: &mut Vec<Pair<u32>>) -> Vec<(usize, u64)> {
    suspects.extend(checked.iter().flat_map(|checked| &checked.differing));
    suspects.sort_by_key(|pair| pair.source);
    suspects.dedup();
    let is_settled = |row: &&u32| suspects.binary_search_by_key(*row, |pair| pair.source).is_err();
    let count = |checked: &PlainColumn| (checked.place, checked.forgiven.iter().filter(is_settled).count() as u64);
    checked.par_iter().map(count).collect()
}
