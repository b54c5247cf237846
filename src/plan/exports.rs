//! A database's column against a text file, which may hold that database's own text for its values.

use super::columns::Paired;
use super::{Input, Step};
use crate::base::pair::Side;
use crate::config::CastType;
use crate::table::types::{ExportedAs, Storage, Type};

/// How the other side's database writes the column, if this side is a text file's text.
fn export_form(input: &Input, paired: &Paired<'_>, side: Side) -> Option<ExportedAs> {
    let own = paired.columns[side];
    let is_file_text = (own.is_inferred() || own.is_from_json()) && *input.ty() == Type::Text;
    match paired.columns[side.other()].storage {
        Storage::Exported(form) if is_file_text => Some(form),
        _ => None,
    }
}

/// Takes off the padding of a `CHAR(n)`. That comes before any rule, since the database's side has none by then.
pub fn unpad(input: &mut Input, paired: &Paired<'_>, side: Side) {
    if let Some(ExportedAs::Padded(padding)) = export_form(input, paired, side) {
        input.push(Step::Unpad(padding), Type::Text);
    }
}

/// Reads money or an array, unless the column's rule has parsed the text or asks for text.
pub fn parse(input: &mut Input, paired: &Paired<'_>, side: Side) {
    let wants_text = paired.rule.pad_zeros.is_some() || paired.rule.cast_to == Some(CastType::String);
    match (export_form(input, paired, side), &paired.columns[side.other()].ty) {
        (Some(ExportedAs::Money), _) if !wants_text => input.push(Step::ParseMoney, Type::Decimal(None)),
        // A JSON file has arrays of its own, so its strings are only strings.
        (Some(ExportedAs::Array(padding)), list @ Type::List(element)) if !paired.columns[side].is_from_json() => {
            input.push(Step::ParseArray { element: (**element).clone(), padding }, list.clone());
        }
        _ => {}
    }
}
