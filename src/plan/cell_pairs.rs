//! Matches the cells of two whole columns. Text and doubles, the commonest, take no detour through `Value`.

use polars::prelude::*;
use polars_arrow::array::{PrimitiveArray, Utf8ViewArray};

use super::apply::{Edited, apply_all, edit_into, is_match};
use super::{ColumnPlan, Comparator, Input, Step};
use crate::base::error::Result;
use crate::base::pair::Pair;
use crate::table::frame::Cells;
use crate::table::types::Type;
use crate::table::value::{Exact, FloatTolerance, Tolerance, Value};

/// The two sides' cells of one compared column.
pub struct CellPairs<'p> {
    column: &'p ColumnPlan,
    arrays: Arrays,
}

/// The cells, in the form that is quickest to compare.
enum Arrays {
    Texts(Pair<Utf8ViewArray>),
    Doubles(Pair<PrimitiveArray<f64>>, FloatTolerance),
    Values(Pair<Cells>),
}

/// Room to edit a side's texts in. Each thread needs its own.
#[derive(Default)]
pub struct Buffers {
    edited: String,
    spare: String,
}

impl<'p> CellPairs<'p> {
    /// Takes the two series as they are stored, before any step.
    pub fn new(column: &'p ColumnPlan, series: Pair<&Series>) -> Result<Self> {
        let are = |dtype: DataType| series.all(|series| *series.dtype() == dtype);
        let doubles =
            || Pair::try_from_fn(|side| series[side].f64().map(|all| all.rechunk().downcast_as_array().clone()));
        let arrays = match &column.comparator {
            Comparator::Equal if are(DataType::String) && column.inputs.all(stays_text) => {
                Arrays::Texts(Pair::try_from_fn(|side| {
                    series[side].str().map(|texts| texts.rechunk().downcast_as_array().clone())
                })?)
            }
            Comparator::Within(tolerance) if are(DataType::Float64) && !column.has_steps() => {
                Arrays::Doubles(doubles()?, tolerance.for_floats())
            }
            Comparator::Equal if are(DataType::Float64) && !column.has_steps() => {
                let exactly = Tolerance { absolute: Exact::ZERO, relative: Exact::ZERO };
                Arrays::Doubles(doubles()?, exactly.for_floats())
            }
            _ => Arrays::Values(Pair::try_from_fn(|side| Cells::new(series[side], &column.inputs[side].stored))?),
        };
        Ok(Self { column, arrays })
    }

    /// Whether the cells of these two rows match.
    #[inline]
    pub fn matches(&self, rows: Pair<usize>, buffers: &mut Pair<Buffers>) -> bool {
        let column = self.column;
        match &self.arrays {
            Arrays::Texts(texts) => {
                let source =
                    texts.source.get(rows.source).and_then(|text| buffers.source.edit(text, &column.inputs.source));
                let target =
                    texts.target.get(rows.target).and_then(|text| buffers.target.edit(text, &column.inputs.target));
                source == target && (source.is_some() || column.nulls_match)
            }
            Arrays::Doubles(doubles, tolerance) => {
                match (doubles.source.get(rows.source), doubles.target.get(rows.target)) {
                    (Some(a), Some(b)) => a == b || tolerance.allows(a, b, a - b) || a.is_nan() && b.is_nan(),
                    (a, b) => a.is_none() && b.is_none() && column.nulls_match,
                }
            }
            Arrays::Values(cells) => {
                let values = Pair::from_fn(|side| apply_all(cells[side].get(rows[side]), &column.inputs[side].steps));
                is_match(column, &values.source, &values.target)
            }
        }
    }
}

/// Whether the column is text, and each of its steps gives text or NULL.
fn stays_text(input: &Input) -> bool {
    let edits = |step: &Step| match step {
        Step::NullIf(sentinels) => sentinels.iter().all(|sentinel| matches!(sentinel, Value::Text(_))),
        Step::Unpad(_) => true,
        _ => matches!(step, Step::Replace(_) | Step::Trim(_) | Step::Lowercase | Step::Map(_) | Step::PadZeros(_)),
    };
    input.stored == Type::Text && input.steps.iter().all(|typed| edits(&typed.step))
}

impl Buffers {
    /// The text after the input's steps. `None` where it stands for NULL.
    #[inline]
    fn edit<'t>(&'t mut self, stored: &'t str, input: &Input) -> Option<&'t str> {
        let mut is_edited = false;
        let mut span = 0..stored.len();
        for typed in &input.steps {
            let whole = if is_edited { self.edited.as_str() } else { stored };
            let text = &whole[span.clone()];
            if let Step::NullIf(sentinels) = &typed.step
                && sentinels.iter().any(|sentinel| matches!(sentinel, Value::Text(own) if own == text))
            {
                return None;
            }
            match edit_into(text, &typed.step, &mut self.spare) {
                Edited::Kept(kept) => span = span.start + kept.start..span.start + kept.end,
                Edited::Written => {
                    std::mem::swap(&mut self.edited, &mut self.spare);
                    is_edited = true;
                    span = 0..self.edited.len();
                }
            }
        }
        let whole = if is_edited { self.edited.as_str() } else { stored };
        Some(&whole[span])
    }
}
