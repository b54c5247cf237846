//! A comparison of totals: which columns are added up, and the plan for the rows that result.

use super::casts::where_to_convert;
use super::columns::Paired;
use super::{ColumnPlan, Comparator, Input, Misfit, Plan, folded};
use crate::base::pair::{Pair, Side};
use crate::base::prose::listed;
use crate::config::path_to;
use crate::table::types::{Column, Storage, Type};

const ROW_COUNT: &str = "row_count";

/// The place of the column with this name, on either side.
pub(super) fn find<'c>(name: &str, columns: impl Iterator<Item = [&'c str; 2]> + Clone) -> Option<usize> {
    let exact = columns.clone().position(|names| names.contains(&name));
    exact.or_else(|| columns.into_iter().position(|names| names.iter().any(|own| folded(own) == folded(name))))
}

/// Takes the summed columns out of `values`, which keeps the rest.
pub(super) fn take_summed<'a>(
    names: &[String],
    values: &mut Vec<Paired<'a>>,
    misfits: &mut Vec<Misfit>,
) -> Vec<Paired<'a>> {
    let all = listed(values.iter().map(|paired| &paired.name));
    let mut summed = Vec::new();
    for name in names {
        match find(name, values.iter().map(|paired| [&*paired.name, &paired.columns.target.name])) {
            Some(at) => summed.push(values.remove(at)),
            None => misfits.push(misfit(format!(
                "`totals` cannot sum '{name}'. It must be on both sides, be listed once, and be neither ignored nor in \
                 `by`. Such columns are {all}."
            ))),
        }
    }
    summed
}

fn misfit(message: String) -> Misfit {
    Misfit { path: path_to("totals", None), message }
}

impl Plan {
    pub(super) fn misfits_of_totals(&self) -> Vec<Misfit> {
        let unsummable = |column: &ColumnPlan| {
            let name = &column.name;
            let types = column.types();
            if let Some(side) = types.find(|ty| !ty.is_numeric() && **ty != Type::Null) {
                let ty = types[side];
                return Some(format!(
                    "`totals` cannot sum '{name}', which is {ty} in the {side}. Give it `number_format` or `cast_to: Decimal`."
                ));
            }
            (types.any(|ty| ty.is_float()) && !matches!(column.comparator, Comparator::Within(_))).then(|| {
                format!("The sum of '{name}' depends on the order of its floats. Give it a tolerance, or `cast_to: Decimal`.")
            })
        };
        let clash = self.columns().find(|column| column.name == ROW_COUNT);
        let clash = clash.map(|column| {
            let place = where_to_convert([&column.declared.source, &column.declared.target]);
            format!("`totals` has a column '{ROW_COUNT}' of its own. Rename the other {place}.")
        });
        self.values.iter().filter_map(unsummable).chain(clash).map(misfit).collect()
    }

    pub fn is_totals(&self) -> bool {
        self.unsummed.is_some()
    }

    /// The plan of the rows that are compared, which under `totals` are groups.
    pub fn as_compared(&self) -> Self {
        if self.is_totals() { self.of_totals() } else { self.clone() }
    }

    /// The plan for rows that hold each group's keys, its number of rows, and its sums.
    pub fn of_totals(&self) -> Self {
        let reduced = |at: usize, column: &ColumnPlan, types: Pair<Type>| {
            let declared = types.map(|ty| Column { name: column.name.clone(), ty, storage: Storage::Typed });
            let inputs = declared.as_ref().map(|column| Input::unchanged(at, column));
            ColumnPlan { inputs, declared, wall_clock: None, joins_its_map: false, ..column.clone() }
        };
        let declared = Pair::from_fn(|_| Column { name: ROW_COUNT.into(), ty: Type::INT64, storage: Storage::Typed });
        let row_count = ColumnPlan {
            name: ROW_COUNT.into(),
            inputs: declared.as_ref().map(|column| Input::unchanged(self.keys.len(), column)),
            declared,
            comparator: Comparator::Equal,
            nulls_match: true,
            wall_clock: None,
            joins_its_map: false,
            rule: None,
            is_named: false,
        };
        let sum_type = |column: &ColumnPlan, side: Side| match column.inputs[side].ty() {
            Type::Float { .. } => Type::FLOAT64,
            ty => Type::Decimal(ty.digits().filter(|(whole, scale)| whole + scale <= 28).map(|(_, scale)| (38, scale))),
        };
        let keys = self.keys.iter().enumerate().map(|(at, key)| reduced(at, key, key.types().map(Type::clone)));
        let sums = self.values.iter().zip(self.keys.len() + 1..);
        let sums = sums.map(|(column, at)| reduced(at, column, Pair::from_fn(|side| sum_type(column, side))));
        Self {
            keys: keys.collect(),
            values: [row_count].into_iter().chain(sums).collect(),
            one_sided: Pair::default(),
            ..self.unscoped()
        }
    }
}
