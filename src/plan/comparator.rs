//! Stage 8: which types compare with which, and how.

use std::collections::HashMap;

use super::casts::{advised_rule, where_to_convert};
use super::columns::Paired;
use crate::base::error::{Error, Result};
use crate::base::pair::Pair;
use crate::config::{Matching, Rule};
use crate::table::types::{Storage, Type};
use crate::table::value::{Exact, Tolerance};

/// How two values that are not NULL are compared. Equal values match under all but `Never`.
#[derive(Debug, Clone, PartialEq)]
pub enum Comparator {
    Equal,
    /// No two values match, because the types differ under `strict_types`.
    Never,
    /// Two numbers match if they are within the tolerance.
    Within(Tolerance),
    /// Two texts match if they are at most so many edits apart.
    Levenshtein(u32),
    /// Two texts match if they are at least so similar.
    JaroWinkler(f64),
    /// Two instants match if they are at most so many nanoseconds apart.
    WithinNanos(i128),
    /// Two nested values, whose numbers or timestamps may each be as far apart as one of these allows.
    Inside(Vec<Comparator>),
}

impl Comparator {
    /// What asked for this comparison, for messages.
    pub fn setting(&self) -> &'static str {
        match self {
            Self::Equal => "equality",
            Self::Never => "strict_types",
            Self::Within(_) | Self::Inside(_) => "the tolerance",
            Self::Levenshtein(_) => "max_levenshtein_distance",
            Self::JaroWinkler(_) => "min_jaro_winkler_similarity",
            Self::WithinNanos(_) => "time_tolerance",
        }
    }

    /// The settings that let unequal values match.
    pub fn forgiving_settings(&self) -> Vec<&'static str> {
        match self {
            Self::Equal | Self::Never => Vec::new(),
            Self::Within(Tolerance { absolute, relative }) => {
                let gaps = [("absolute_tolerance", absolute), ("relative_tolerance", relative)];
                gaps.into_iter().filter(|(_, gap)| !gap.is_zero()).map(|(setting, _)| setting).collect()
            }
            Self::Inside(parts) => parts.iter().flat_map(Self::forgiving_settings).collect(),
            _ => vec![self.setting()],
        }
    }
}

/// The comparator for a column that has these types after its steps.
pub fn choose(
    matching: &Matching,
    paired: &Paired<'_>,
    types: Pair<&Type>,
    warnings: &mut Vec<String>,
) -> Result<Comparator> {
    let name = &paired.name;
    let rule = paired.rule;
    let Pair { source, target } = types;
    let is_inferred = paired.columns.any(|column| column.is_inferred());
    if matching.strict_types && rule.cast_to.is_none() && !is_same_type(source, target, is_inferred) {
        let are_named_alike = source.to_string() == target.to_string();
        let Pair { source, target } = types.map(|ty| if are_named_alike { ty.full_name() } else { ty.to_string() });
        warnings.push(format!("Column '{name}' fails `strict_types`: its types differ ({source} and {target})."));
        return Ok(Comparator::Never);
    }
    let may_count = types.any(|ty| ty.is_instant()) && types.any(|ty| ty.is_numeric());
    if may_count && matching.lets_counts_differ {
        warnings.push(format!(
            "Column '{name}' is {source} in the source and {target} in the target, so a run needs a rule for it."
        ));
        return Ok(Comparator::Never);
    }
    if !can_compare(types) {
        let remedy = match advised_rule(name, types) {
            Some(rule) => format!("Give both one type with a rule such as {rule}"),
            None => format!("Convert it {}", where_to_convert([paired.columns.source, paired.columns.target])),
        };
        return Err(Error::Config(format!(
            "Column '{name}' is {source} in the source and {target} in the target, which cannot be compared. \
             {remedy}, or leave it out with `ignore: true`."
        )));
    }
    let is_of_kind =
        |test: fn(&Type) -> bool| types.any(|ty| test(ty)) && types.all(|ty| test(ty) || **ty == Type::Text);
    let [absolute, relative] = [
        (&rule.absolute_tolerance, &matching.default_absolute_tolerance),
        (&rule.relative_tolerance, &matching.default_relative_tolerance),
    ]
    .map(|(own, default)| own.as_ref().or(default.as_ref()).map_or(Exact::ZERO, |allowance| allowance.0.clone()));
    let comparator = if is_of_kind(Type::is_numeric) {
        (!absolute.is_zero() || !relative.is_zero()).then_some(Comparator::Within(Tolerance { absolute, relative }))
    } else if is_of_kind(Type::is_instant) {
        rule.time_tolerance.as_ref().map(|span| Comparator::WithinNanos(span.0.as_nanos() as i128))
    } else if types.all(|ty| **ty == Type::Text) {
        let similarity = rule.min_jaro_winkler_similarity.as_ref().map(|least| Comparator::JaroWinkler(least.0));
        rule.max_levenshtein_distance.map(Comparator::Levenshtein).or(similarity)
    } else {
        inside(rule, types)
    };
    let forgives =
        [&rule.absolute_tolerance, &rule.relative_tolerance].into_iter().flatten().any(|gap| !gap.0.is_zero())
            || rule.time_tolerance.is_some()
            || rule.max_levenshtein_distance.is_some()
            || rule.min_jaro_winkler_similarity.is_some();
    let allows_rounding = paired.columns.any(|column| column.storage == Storage::Rounded);
    if comparator.is_none() && forgives && paired.is_named && !allows_rounding {
        warnings.push(format!(
            "The tolerance on column '{name}' does not apply to its types ({source} and {target}), so it is compared \
             exactly. A `cast_to` would change its type."
        ));
    }
    Ok(comparator.unwrap_or(Comparator::Equal))
}

/// The comparator for the parts of a nested value. Only a rule's own tolerances reach inside a value, since the
/// defaults are for numeric columns.
fn inside(rule: &Rule, types: Pair<&Type>) -> Option<Comparator> {
    let holds = |test: fn(&Type) -> bool| types.any(|ty| ty.is_nested() && ty.contains(&test));
    let [absolute, relative] = [&rule.absolute_tolerance, &rule.relative_tolerance]
        .map(|allowance| allowance.as_ref().map_or(Exact::ZERO, |allowance| allowance.0.clone()));
    let has_gap = !absolute.is_zero() || !relative.is_zero();
    let mut parts = Vec::new();
    if has_gap && holds(Type::is_numeric) {
        parts.push(Comparator::Within(Tolerance { absolute, relative }));
    }
    if let Some(span) = &rule.time_tolerance
        && holds(Type::is_instant)
    {
        parts.push(Comparator::WithinNanos(span.0.as_nanos() as i128));
    }
    (!parts.is_empty()).then_some(Comparator::Inside(parts))
}

/// Whether a value of one type can ever equal a value of the other.
pub fn can_compare(types: Pair<&Type>) -> bool {
    let both = |test: fn(&Type) -> bool| types.all(|ty| test(ty));
    let is_text_and_scalar = types.any(|ty| **ty == Type::Text)
        && !types.any(|ty| matches!(ty, Type::List(_) | Type::Struct(_) | Type::Map(..)));
    if are_printed_apart(types.source, types.target) {
        return false;
    }
    is_text_and_scalar
        || types.any(|ty| matches!(ty, Type::Map(..))) && both(Type::is_nested)
        || types.any(|ty| **ty == Type::Json)
        || both(|ty| ty.is_numeric() || *ty == Type::Boolean)
        || both(Type::is_instant)
        || both(|ty| matches!(ty, Type::Time | Type::Interval))
        || std::mem::discriminant(types.source) == std::mem::discriminant(types.target)
}

/// Whether a type that is known only by its text meets another, which may print other data alike.
fn are_printed_apart(a: &Type, b: &Type) -> bool {
    match (a, b) {
        (Type::Printed(_), Type::Text | Type::Json | Type::Null) | (Type::Text | Type::Json | Type::Null, _) => false,
        (Type::Printed(_), _) | (_, Type::Printed(_)) => a != b,
        (Type::List(a), Type::List(b)) => are_printed_apart(a, b),
        (Type::Struct(a), Type::Struct(b)) => {
            let others = by_name(b);
            a.iter().any(|(name, ty)| others.get(name).is_some_and(|other| are_printed_apart(ty, other)))
        }
        (Type::Map(..), _) | (_, Type::Map(..)) => are_printed_apart(&a.without_maps(), &b.without_maps()),
        _ => false,
    }
}

/// Whether two types are alike enough for rows to pair by them. This is stricter than [`can_compare`].
pub fn can_pair_as_keys(types: Pair<&Type>) -> bool {
    let both = |test: fn(&Type) -> bool| types.all(|ty| test(ty));
    both(Type::is_exact)
        || both(Type::is_float)
        || both(|ty| matches!(ty, Type::Timestamp { .. }))
        || both(|ty| matches!(ty, Type::Text | Type::Uuid))
        || types.source == types.target && !types.source.is_nested()
}

pub fn check_key(paired: &Paired<'_>, types: Pair<&Type>) -> Result<()> {
    let name = &paired.name;
    if can_pair_as_keys(types) {
        return Ok(());
    }
    let remedy = match advised_rule(name, types) {
        Some(rule) => format!("Give both one type with a rule such as {rule}"),
        None => format!(
            "Choose another key, or convert this one {}",
            where_to_convert([paired.columns.source, paired.columns.target])
        ),
    };
    Err(Error::Config(format!(
        "The primary key '{name}' is {} in the source and {} in the target, which do not pair as keys. {remedy}.",
        types.source, types.target
    )))
}

/// Whether two types are one under `strict_types`. Width, precision and scale count where both sides declare them. A
/// text file declares none, nor whether its fractions are floats or decimals.
fn is_same_type(a: &Type, b: &Type, is_inferred: bool) -> bool {
    fn agree<T: PartialEq>(a: &Option<T>, b: &Option<T>) -> bool {
        a.is_none() || b.is_none() || a == b
    }
    match (a, b) {
        (Type::Decimal(_) | Type::Float { .. }, Type::Decimal(_) | Type::Float { .. }) if is_inferred => true,
        (Type::Integer { bits: a, signed: a_signed }, Type::Integer { bits: b, signed: b_signed }) => {
            agree(&a.map(|bits| (bits, a_signed)), &b.map(|bits| (bits, b_signed)))
        }
        (Type::Decimal(a), Type::Decimal(b)) => agree(a, b),
        (Type::Float { bits: a }, Type::Float { bits: b }) => agree(a, b),
        (Type::Timestamp { precision: a, zoned: a_zoned }, Type::Timestamp { precision: b, zoned: b_zoned }) => {
            agree(a, b) && a_zoned == b_zoned
        }
        (Type::List(a), Type::List(b)) => is_same_type(a, b, is_inferred),
        (Type::Map(..), _) | (_, Type::Map(..)) => is_same_type(&a.without_maps(), &b.without_maps(), is_inferred),
        (Type::Struct(a), Type::Struct(b)) => {
            let others = by_name(b);
            let is_same = |(name, ty): &(String, Type)| {
                others.get(name).is_some_and(|other| is_same_type(ty, other, is_inferred))
            };
            a.len() == b.len() && a.iter().all(is_same)
        }
        _ => a == b,
    }
}

fn by_name(fields: &[(String, Type)]) -> HashMap<&String, &Type> {
    fields.iter().map(|(name, ty)| (name, ty)).collect()
}
