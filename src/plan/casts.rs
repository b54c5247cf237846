//! What a message advises for two types that do not go together.

use super::stages::can_cast;
use crate::base::pair::Pair;
use crate::config::CastType;
use crate::table::types::{Column, Type};

/// Where a user can give one of these columns another type. A file or a frame has no `query`.
pub fn where_to_convert<'a>(columns: impl IntoIterator<Item = &'a Column>) -> &'static str {
    if columns.into_iter().any(Column::is_in_database) {
        "in a `query`"
    } else {
        "before you pass in the frame or file"
    }
}

/// The rule, in backquotes, if there is one that gives both types one, and that keeps their equal values equal.
pub fn advised_rule(column: &str, types: Pair<&Type>) -> Option<String> {
    let is_plain = column.starts_with(char::is_alphabetic)
        && column.chars().all(|c| c.is_alphanumeric() || c == '_')
        && !column.eq_ignore_ascii_case("null");
    let name = if is_plain { column.to_owned() } else { serde_json::json!(column).to_string() };
    let may_count = types.any(|ty| ty.is_instant()) && types.any(|ty| ty.is_numeric());
    // No cast fits an integer, since it would be taken for days or microseconds whatever it counts.
    if may_count && types.any(|ty| matches!(ty, Type::Integer { .. })) {
        let unit = if types.any(|ty| **ty == Type::Date) { "days" } else { "milliseconds" };
        return Some(format!(
            "`{{column_names: [{name}], epoch_unit: {unit}}}`, if the numbers count {unit} from 1970"
        ));
    }
    let to = fitting(types);
    if !types.all(|ty| can_cast(ty, to)) {
        return None;
    }
    let caution = match to {
        CastType::Int64 if types.any(|ty| ty.is_float()) => ", which cuts any fraction",
        _ if may_count => ", or with `epoch_unit` if the numbers count from 1970",
        _ => "",
    };
    Some(format!("`{{column_names: [{name}], cast_to: {to:?}}}`{caution}"))
}

/// The cast under which the equal values of two types stay equal.
fn fitting(types: Pair<&Type>) -> CastType {
    let both = |test: fn(&Type) -> bool| types.all(|ty| test(ty));
    let either = |test: fn(&Type) -> bool| types.any(|ty| test(ty));
    let has_text = either(|ty| *ty == Type::Text);
    if both(|ty| ty.is_numeric() || *ty == Type::Boolean) {
        let has_whole = either(|ty| ty.is_whole() || *ty == Type::Boolean);
        if has_whole { CastType::Int64 } else { CastType::Float64 }
    } else if has_text && either(Type::is_float) {
        CastType::Float64
    } else if has_text && either(Type::is_instant) || both(Type::is_instant) {
        CastType::Datetime
    } else if has_text && either(|ty| ty.is_exact() && !ty.is_whole()) {
        CastType::Decimal
    } else {
        CastType::String
    }
}
