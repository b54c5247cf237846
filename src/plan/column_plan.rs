//! The plan of one pair of columns: each side's steps, and the comparator for their results.

use super::casts::where_to_convert;
use super::columns::Paired;
use super::{Comparator, FOOTER_ADVICE, Step, TypedStep, bits, comparator, inferred, rounding, stages};
use crate::base::error::{Error, Result};
use crate::base::pair::{Pair, Side};
use crate::config::{CastType, Matching, Rule};
use crate::table::types::{Column, MASKED, Storage, Type};

/// A source's column and a target's that pair, and how their values are compared.
#[derive(Debug, Clone)]
pub struct ColumnPlan {
    /// The name in outputs.
    pub name: String,
    pub inputs: Pair<Input>,
    pub comparator: Comparator,
    /// Two NULLs match.
    pub nulls_match: bool,
    /// The one side that is a wall clock in a zone, so that a time in a repeated hour stands for two instants.
    pub wall_clock: Option<(Side, chrono_tz::Tz)>,
    /// The place, among the rules, of the one that governs the column.
    pub rule: Option<usize>,
    /// The governing rule names the column, and does not just match it by pattern.
    pub is_named: bool,
    /// The column's `value_map` is one of the few that are long enough to be a join in SQL.
    pub joins_its_map: bool,
    /// The two columns, as their sides describe them.
    pub declared: Pair<Column>,
}

/// One side's column, and the steps that lead to the value that is compared.
#[derive(Debug, Clone)]
pub struct Input {
    /// Its place among the side's columns.
    pub position: usize,
    pub name: String,
    /// The type that it is read as.
    pub stored: Type,
    /// A stored value may not fit that type.
    pub is_loose: bool,
    /// The column is a text file's numbers, each of which a float holds without loss.
    pub(super) fits_float: bool,
    pub steps: Vec<TypedStep>,
}

impl Input {
    /// The column at this position, read as its own type and with no steps.
    pub fn unchanged(position: usize, column: &Column) -> Self {
        let is_loose = column.storage == Storage::Loose;
        let fits_float = matches!(column.storage, Storage::Inferred { fits_float: true, .. });
        Self { position, name: column.name.clone(), stored: column.ty.clone(), is_loose, fits_float, steps: Vec::new() }
    }

    /// The type in outputs. A text file's fractions are floats there, as other readers of it have them.
    pub fn shown_type(&self) -> Type {
        match self.ty() {
            Type::Decimal(Some((_, 1..))) if self.fits_float => Type::FLOAT64,
            ty => ty.clone(),
        }
    }

    /// The type after the first `steps` steps.
    pub fn type_after(&self, steps: usize) -> &Type {
        self.steps[..steps].last().map_or(&self.stored, |step| &step.output)
    }

    /// The type that is compared.
    pub fn ty(&self) -> &Type {
        self.type_after(self.steps.len())
    }

    /// Whether a step can leave a value unparsed.
    pub fn can_fail(&self) -> bool {
        let can_fail = |(at, typed): (usize, &TypedStep)| match (&typed.step, self.type_after(at)) {
            (Step::Cast(CastType::Date | CastType::Datetime), from) if from.is_instant() => false,
            (Step::Cast(CastType::Int64 | CastType::Float64), &(Type::Boolean | Type::INT64)) => false,
            (Step::FromEpoch { .. } | Step::FromBase64 | Step::ParseMoney | Step::ParseArray { .. }, _) => true,
            (step, _) => {
                matches!(step, Step::ParseDatetime(_) | Step::ParseNumber(_) | Step::AssumeZone(_) | Step::Cast(_))
            }
        };
        self.steps.iter().enumerate().any(can_fail)
    }

    pub(super) fn push(&mut self, step: Step, output: Type) {
        self.steps.push(TypedStep { step, output });
    }
}

impl ColumnPlan {
    pub(super) fn of(paired: &Paired<'_>, inputs: Pair<Input>, comparator: Comparator, nulls_match: bool) -> Self {
        Self {
            name: paired.name.clone(),
            inputs,
            comparator,
            nulls_match,
            wall_clock: None,
            joins_its_map: false,
            rule: paired.rule_place,
            is_named: paired.is_named,
            declared: paired.columns.map(Column::clone),
        }
    }

    /// The plan that this compared column would have under a rule that names it. `None` if the rule does not fit.
    pub fn under(&self, matching: &Matching, rule: &Rule) -> Option<Self> {
        let positions = self.inputs.as_ref().map(|input| input.position);
        let columns = self.declared.as_ref();
        let paired = Paired { name: self.name.clone(), positions, columns, rule, rule_place: None, is_named: true };
        plan_column(matching, &paired, false, &mut Vec::new()).ok()
    }

    pub fn types(&self) -> Pair<&Type> {
        self.inputs.as_ref().map(Input::ty)
    }

    /// The settings through which values that differ as they are stored can match.
    pub fn rule_settings(&self) -> Vec<&'static str> {
        let steps = self.inputs.source.steps.iter().chain(&self.inputs.target.steps).map(|typed| &typed.step);
        let is_padded = steps.clone().any(|step| matches!(step, Step::PadZeros(_)));
        let of_steps = steps.filter_map(|step| match step {
            Step::ToText { .. } => (!is_padded).then_some("cast_to"),
            Step::FoldUuid | Step::BytesToUuid | Step::BitsToNumber | Step::ToBits(_) => None,
            step if step.reads_export() => None,
            step => Some(step.setting()),
        });
        indexmap::IndexSet::<_>::from_iter(of_steps.chain(self.comparator.forgiving_settings())).into_iter().collect()
    }

    pub fn has_steps(&self) -> bool {
        self.inputs.any(|input| !input.steps.is_empty())
    }

    /// This column as it would be compared with no rule.
    pub fn bare(&self) -> Self {
        let mut inputs = self.inputs.clone();
        Side::BOTH.into_iter().for_each(|side| inputs[side].steps.retain(|typed| typed.step.reads_export()));
        Self {
            inputs,
            comparator: Comparator::Equal,
            nulls_match: true,
            wall_clock: None,
            joins_its_map: false,
            ..self.clone()
        }
    }

    /// Whether two equal values are spelled alike, whichever side and backend hold them.
    pub fn has_one_spelling(&self) -> bool {
        comparator::can_pair_as_keys(self.types()) && !self.types().source.is_float()
    }

    /// Whether two values that are equal after their steps are sure to match.
    pub fn matches_equals(&self) -> bool {
        self.nulls_match && self.comparator != Comparator::Never
    }

    /// Whether no two values can match, not even two NULLs.
    pub fn never_matches(&self) -> bool {
        !self.nulls_match && self.comparator == Comparator::Never
    }

    /// Whether two equal stored values are sure to match.
    pub fn is_reflexive(&self) -> bool {
        let Pair { source, target } = &self.inputs;
        let same_steps = source.steps.iter().map(|typed| &typed.step).eq(target.steps.iter().map(|typed| &typed.step));
        same_steps && source.stored == target.stored && self.matches_equals()
    }
}

type WallClock = Option<(Side, chrono_tz::Tz)>;

/// Both sides' inputs with their steps, and the side that is a wall clock, if one is.
pub(super) fn inputs_of(matching: &Matching, paired: &Paired<'_>, is_key: bool) -> Result<(Pair<Input>, WallClock)> {
    check_comparable(paired)?;
    let stored = inferred::stored_types(matching, paired, is_key);
    let mut inputs = Pair::from_fn(|side| {
        let input = Input::unchanged(paired.positions[side], paired.columns[side]);
        let is_loose = input.is_loose || input.stored == Type::Text && stored[side].is_numeric();
        Input { stored: stored[side].clone(), is_loose, ..input }
    });
    bits::align(&mut inputs, paired)?;
    let mut inputs = Pair::try_from_fn(|side| stages::with_steps(inputs[side].clone(), matching, paired, side))?;
    for side in Side::BOTH {
        match (inputs[side].ty(), inputs[side.other()].ty()) {
            (Type::Text, Type::Uuid) => inputs[side].push(Step::FoldUuid, Type::Text),
            (Type::Binary, Type::Uuid) => inputs[side].push(Step::BytesToUuid, Type::Text),
            _ => {}
        }
    }
    stages::check_used(&inputs, paired)?;
    let wall_clock = stages::wall_clock(&inputs);
    Ok((inputs, wall_clock))
}

/// Refuses two columns that no rule could make comparable.
fn check_comparable(paired: &Paired<'_>) -> Result<()> {
    let name = &paired.name;
    if let Some(side) = paired.columns.find(|column| matches!(&column.ty, Type::Unsupported(name) if name == MASKED)) {
        return Err(Error::Config(format!(
            "Column '{name}' of the {side} is masked, so values that differ could look the same. If this user sees \
             its stored values, list it in the {side}'s `unmasked_columns`. Or leave it out with `ignore: true`."
        )));
    }
    if let Some(side) = paired.columns.find(|column| !is_comparable(&column.ty)) {
        return Err(Error::Config(format!(
            "Column '{name}' of the {side} has the type {}, which cannot be compared. Leave it out with \
             `ignore: true`, or convert it {}.",
            paired.columns[side].ty,
            where_to_convert([paired.columns[side]])
        )));
    }
    if let (Storage::Spatial(source), Storage::Spatial(target)) =
        (&paired.columns.source.storage, &paired.columns.target.storage)
        && source != target
    {
        return Err(Error::Config(format!(
            "Column '{name}' holds {source} in the source and {target} in the target, so equal coordinates need not \
             be the same place. Write both in one system, or leave it out with `ignore: true`."
        )));
    }
    Ok(())
}

pub(super) fn plan_column(
    matching: &Matching,
    paired: &Paired<'_>,
    is_key: bool,
    warnings: &mut Vec<String>,
) -> Result<ColumnPlan> {
    let name = &paired.name;
    let (inputs, wall_clock) = inputs_of(matching, paired, is_key)?;
    rounding::check(matching, paired)?;
    let types = inputs.as_ref().map(Input::ty);
    let has_one_zone =
        types.all(|ty| matches!(ty, Type::Timestamp { .. })) && types.source.is_zoned() != types.target.is_zoned();
    if has_one_zone && paired.rule.assume_timezone.is_none() && paired.rule.epoch_unit.is_none() {
        let naive = if types.source.is_zoned() { Side::Target } else { Side::Source };
        warnings.push(format!(
            "Column '{name}' has a time zone on one side only. The {naive}'s timestamps are read as UTC."
        ));
    }
    let (comparator, nulls_match) = if is_key {
        let may_have_totals = paired.columns.any(|column| column.is_inferred() && column.ty == Type::Text);
        comparator::check_key(paired, types)
            .map_err(|error| error.advising(if may_have_totals { FOOTER_ADVICE } else { "" }))?;
        (Comparator::Equal, true)
    } else {
        let nulls_match = paired.rule.treat_null_as_equal.unwrap_or(!matching.nulls_differ);
        (comparator::choose(matching, paired, types, warnings)?, nulls_match)
    };
    Ok(ColumnPlan { wall_clock, ..ColumnPlan::of(paired, inputs, comparator, nulls_match) })
}

/// Whether the type, and every type inside it, is one that can be compared.
pub fn is_comparable(ty: &Type) -> bool {
    !ty.contains(&|ty| matches!(ty, Type::Unsupported(_)))
}
