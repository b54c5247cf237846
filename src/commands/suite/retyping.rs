//! The columns of a dbt model that a change gave another family of type. That is drift even where every value reads
//! alike, since whatever sorts, sums or joins the column now behaves differently.

use std::collections::HashMap;
use std::mem::discriminant;

use crate::base::pair::Pair;
use crate::config::{CastType, Comparison, Keying, Matching, Rule};
use crate::plan::{Plan, can_cast, can_compare};
use crate::table::types::Type;

/// Notes in the comparison each column whose family differs. `names` and `types` are those of the relations' columns.
pub(super) fn mark(comparison: &mut Comparison, names: Pair<&[String]>, types: Pair<&[Type]>) {
    let by_name = Pair::from_fn(|side| {
        HashMap::<&str, &Type>::from_iter(names[side].iter().map(String::as_str).zip(types[side]))
    });
    let mut sentences = Vec::new();
    for pair in Plan::compared_names(&without_converted_columns(&comparison.matching), names) {
        let types = Pair::from_fn(|side| by_name[side][pair[side]]);
        if is_one_family(types.source, types.target) {
            continue;
        }
        let Pair { source, target } = types.map(|ty| if ty.is_nested() { ty.full_name() } else { ty.to_string() });
        sentences.push(format!(
            "Column '{}' went from {source} to {target}, which is drift. If that is meant, give it a rule with `cast_to`.",
            pair.target
        ));
        // Compared as text, or else left out, such a column still lets the rows be counted.
        let matching = &mut comparison.matching;
        let is_key = matching.keying() == Keying::Keyless
            || matching.primary_keys.iter().any(|key| key.eq_ignore_ascii_case(pair.target));
        if is_key || !can_compare(types) {
            let has_text = types.all(|ty| can_cast(ty, CastType::String));
            matching.rules.push(Rule {
                column_names: vec![pair.target.into()],
                cast_to: has_text.then_some(CastType::String),
                ignore: !has_text,
                ..Rule::default()
            });
        }
    }
    if let Some(model) = &mut comparison.model {
        model.retyped = Some(sentences);
    }
}

/// Settings that pair the columns as these do, but ignore each one whose rule converts it. Two types are expected there.
fn without_converted_columns(matching: &Matching) -> Matching {
    let mut matching = Matching { primary_keys: Vec::new(), summed: None, ..matching.clone() };
    for rule in &mut matching.rules {
        rule.ignore |= rule.cast_to.is_some()
            || rule.datetime_format.is_some()
            || rule.number_format.is_some()
            || rule.split.is_some();
    }
    matching
}

/// Whether two types differ at most as two kinds of number do, or as a date and a timestamp. A type that is not known
/// has every family.
fn is_one_family(before: &Type, after: &Type) -> bool {
    match (before, after) {
        (Type::Null | Type::Unsupported(_), _) | (_, Type::Null | Type::Unsupported(_)) => true,
        (Type::List(before), Type::List(after)) => is_one_family(before, after),
        (Type::Map(key, value), Type::Map(new_key, new_value)) => {
            is_one_family(key, new_key) && is_one_family(value, new_value)
        }
        (Type::Struct(before), Type::Struct(after)) => {
            let after = HashMap::<_, _>::from_iter(after.iter().map(|(name, ty)| (name, ty)));
            before.iter().all(|(name, ty)| after.get(name).is_none_or(|new| is_one_family(ty, new)))
        }
        _ if before.is_numeric() => after.is_numeric(),
        _ if before.is_instant() => after.is_instant(),
        _ => discriminant(before) == discriminant(after),
    }
}
