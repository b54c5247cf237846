//! The type that a column is read as, where its side leaves a choice.

use super::columns::Paired;
use super::comparator::{can_compare, can_pair_as_keys};
use crate::base::pair::{Pair, Side};
use crate::config::{CastType, Matching, WhitespaceMode};
use crate::table::types::{Column, Storage, Type};
use crate::table::value::Value;

/// The type that each side's column is read as. Only a text file, or a column with no value at all, leaves a choice.
pub fn stored_types(matching: &Matching, paired: &Paired<'_>, is_key: bool) -> Pair<Type> {
    // As text, one side's strings would be parsed as documents, so that the string `"1"` matched the string `1`.
    if !is_key
        && paired.columns.all(|column| column.is_from_json())
        && paired.columns.any(|column| column.ty == Type::Json)
    {
        return Pair::new(Type::Json, Type::Json);
    }
    let mut types = own_type_or_text(matching, paired, is_key);
    for side in Side::BOTH {
        if types[side] == Type::Null {
            types[side] = types[side.other()].clone();
        }
    }
    let types = with_decimal_commas(types, matching, paired, is_key);
    let rule = paired.rule;
    let is_converted = rule.cast_to.is_some()
        || rule.pad_zeros.is_some()
        || rule.split.is_some()
        || rule.number_format.is_some()
        || rule.binary_format.is_some()
        || rule.epoch_unit.is_some();
    if is_converted { types } else { brought_together(types, matching, paired, is_key) }
}

/// Each column's own type, or text where its spelling matters to a rule or to the other side.
fn own_type_or_text(matching: &Matching, paired: &Paired<'_>, is_key: bool) -> Pair<Type> {
    let columns = paired.columns;
    Pair::from_fn(|side| {
        let other = columns[side.other()];
        let has_typed_cells = matches!(columns[side].storage, Storage::Inferred { has_typed_cells: true, .. });
        let pairs_with_text = other.ty == Type::Text && !other.is_inferred() && (is_key || !has_typed_cells);
        // A cast says what the values are, and takes a number that text would not parse as.
        let follows_other = pairs_with_text && paired.rule.cast_to.is_none() && !is_parsed(paired, &columns[side].ty);
        let is_spelled = follows_other || may_be_grouped(paired, columns[side]);
        let as_text = columns[side].is_inferred() && (is_spelled || needs_text(matching, paired, &columns[side].ty));
        if as_text { Type::Text } else { columns[side].ty.clone() }
    })
}

/// Reads text with decimal commas as numbers, where it meets numbers.
fn with_decimal_commas(mut types: Pair<Type>, matching: &Matching, paired: &Paired<'_>, is_key: bool) -> Pair<Type> {
    let columns = paired.columns;
    for side in Side::BOTH {
        // As text, `1.000` would be read with a decimal point, and match 1.
        let has_decimal_comma = matches!(columns[side].storage, Storage::Inferred { has_decimal_comma: true, .. });
        let meets_numbers = match paired.rule.cast_to {
            Some(to) => matches!(to, CastType::Int64 | CastType::Float64 | CastType::Decimal),
            None => !is_key && types[side.other()].is_numeric(),
        };
        if has_decimal_comma
            && meets_numbers
            && types[side] == Type::Text
            && !needs_text(matching, paired, &Type::Decimal(None))
        {
            types[side] = Type::Decimal(None);
        }
    }
    types
}

/// Reads a text file's column as the other side's type if it fits that, and as text if the two would not go together.
fn brought_together(mut types: Pair<Type>, matching: &Matching, paired: &Paired<'_>, is_key: bool) -> Pair<Type> {
    let columns = paired.columns;
    let go_together = |types: &Pair<Type>| match is_key {
        true => can_pair_as_keys(types.as_ref()) || paired.rule.datetime_format.is_some(),
        false => can_compare(types.as_ref()),
    };
    if !go_together(&types) && columns.all(|column| column.is_inferred()) {
        return Pair::new(Type::Text, Type::Text);
    }
    for side in Side::BOTH {
        let Storage::Inferred { fits_float, fits_uuid, .. } = columns[side].storage else { continue };
        let other = &types[side.other()];
        let fits = match (&types[side], other) {
            (Type::Date, Type::Timestamp { .. }) => is_key,
            (Type::Text, Type::Uuid) => fits_uuid && !needs_text(matching, paired, other),
            (own, Type::Float { .. }) => is_key && own.is_exact() && fits_float,
            _ => false,
        };
        if fits {
            types[side] = other.clone();
        } else if !is_key && !go_together(&types) {
            types[side] = Type::Text;
        }
    }
    types
}

/// Whether the column has numbers such as `1.234`, under a `number_format` in which a point separates thousands.
fn may_be_grouped(paired: &Paired<'_>, column: &Column) -> bool {
    let is_plain_text =
        matches!(column.storage, Storage::Inferred { has_typed_cells: false, has_decimal_comma: false, .. });
    let groups_with_point = paired.rule.number_format.as_ref().is_some_and(|format| format.groups_with_point());
    is_plain_text && groups_with_point && matches!(column.ty, Type::Decimal(Some((_, 3))))
}

/// Whether the column has ISO dates or plain numbers, which the rule's format takes as they are or leaves alone.
fn is_parsed(paired: &Paired<'_>, inferred: &Type) -> bool {
    if inferred.is_numeric() {
        return paired.rule.number_format.is_some() || paired.rule.epoch_unit.is_some();
    }
    let may_fit = |format: &str| ["%Y-", "%F", "%+"].iter().any(|start| format.starts_with(start));
    inferred.is_instant() && paired.rule.datetime_format.as_ref().is_some_and(|format| !may_fit(&format.0))
}

/// Whether a rule works on the column's spelling, which its inferred type would lose.
fn needs_text(matching: &Matching, paired: &Paired<'_>, inferred: &Type) -> bool {
    let rule = paired.rule;
    let parses = rule.datetime_format.is_some() && !is_parsed(paired, inferred);
    let respells = rule.pad_zeros.is_some() || parses || rule.cast_to == Some(CastType::String);
    let edits = rule.regex_replace.is_some()
        || rule.value_map.is_some()
        || rule.split.is_some()
        || rule.binary_format.is_some()
        || rule.case_insensitive == Some(true)
        || rule.whitespace_mode.is_some_and(|mode| mode != WhitespaceMode::None)
        || rule.max_levenshtein_distance.is_some()
        || rule.min_jaro_winkler_similarity.is_some();
    let sentinels = rule.null_values.as_ref().unwrap_or(&matching.default_null_values);
    let has_sentinel = !inferred.is_instant()
        && sentinels.iter().any(|one| matches!(&one.0, Value::Text(text) if Value::try_read(text, inferred).is_some()));
    // A pattern or a default is not meant for numbers and booleans, as it is not in a typed table.
    let reaches = |is_named: bool| is_named || !(inferred.is_numeric() || *inferred == Type::Boolean);
    respells
        || edits && reaches(paired.is_named)
        || has_sentinel && reaches(paired.is_named && rule.null_values.is_some())
}
