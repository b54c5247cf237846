//! Finds values that one side's format could not hold as they are: times as counts from 1970, bytes as base64, and
//! text with backslash escapes.

use super::draft::field;
use super::spellings::{Differing, RuleChange};
use crate::base::pair::{Pair, Side};
use crate::base::prose::{counted, grouped};
use crate::config::EpochUnit;
use crate::findings::Hint;
use crate::plan::apply::instant;
use crate::table::types::Type;
use crate::table::value::{Value, parse_number};

/// What MySQL's and Postgres's text exports write for NULL.
pub const ESCAPED_NULL: &str = r"\N";

impl Differing<'_> {
    /// The units to try, if one side has times where the other has numbers.
    pub(super) fn epoch_units(&self) -> Vec<RuleChange> {
        let is_time_and_number = |pair: &Pair<Value<'_>>| {
            let fits =
                |side: Side| instant(&pair[side]).is_some() && parse_number(&pair[side.other()].spelled()).is_some();
            Side::BOTH.into_iter().any(fits)
        };
        if !self.pairs.iter().any(is_time_and_number) {
            return Vec::new();
        }
        let exact = |unit: EpochUnit| {
            RuleChange::new(&format!("times written as {unit} since 1970"), field("epoch_unit", unit.to_string()))
        };
        // A writer of whole units drops the rest of each time.
        let cut = |(unit, tolerance): (EpochUnit, &str)| {
            let mut fields = exact(unit).fields;
            fields.extend(field("time_tolerance", tolerance));
            RuleChange::new(&format!("times cut to whole {unit} since 1970"), fields)
        };
        let cut_units =
            [(EpochUnit::Seconds, "1s"), (EpochUnit::Milliseconds, "1ms"), (EpochUnit::Microseconds, "1us")];
        EpochUnit::ALL.map(exact).into_iter().chain(cut_units.map(cut)).collect()
    }

    /// The change to try if one side has bytes. Much ordinary text is valid base64, so text alone is no sign of it.
    pub(super) fn base64(&self) -> Option<RuleChange> {
        let has_bytes = self.column.declared.any(|column| matches!(column.ty, Type::Binary | Type::Uuid))
            || self.texts().any(|text| Value::try_read(text, &Type::Binary).is_some());
        has_bytes.then(|| RuleChange::new("bytes written as base64", field("binary_format", "base64")))
    }

    /// The hint for a CSV file whose escapes explain most of the pairs. That takes an option of the side, and no rule.
    pub(super) fn backslash_escapes(&self) -> Option<Hint> {
        let is_csv =
            |side: &Side| self.column.declared[*side].is_inferred() && !self.column.declared[*side].is_from_json();
        let explained = |side: Side| self.pairs.iter().filter(|pair| escapes(&pair[side], &pair[side.other()])).count();
        let checked = self.pairs.len();
        let mut counts = Side::BOTH.into_iter().filter(is_csv).map(|side| (side, explained(side)));
        let (side, rows) = counts.find(|(_, rows)| rows * 2 > checked)?;
        Some(Hint::plain(format!(
            "differs only by backslash escapes in the {side} on {} of {} checked. Give the {side} \
             `options: {{escape_char: '\\'}}`.",
            grouped(rows as u64),
            counted(checked as u64, "differing row"),
        )))
    }
}

/// Whether the first value is the second, written with backslash escapes.
fn escapes(written: &Value<'_>, meant: &Value<'_>) -> bool {
    let Value::Text(written) = written else { return false };
    if written == ESCAPED_NULL {
        return meant.is_null();
    }
    written.contains('\\') && !meant.is_null() && unescaped(written) == meant.spelled()
}

/// The text with the escapes of MySQL and Postgres undone.
fn unescaped(text: &str) -> String {
    let mut plain = String::new();
    let mut characters = text.chars();
    while let Some(character) = characters.next() {
        let escaped = if character == '\\' { characters.next() } else { None };
        plain.push(match escaped {
            None => character,
            Some('0') => '\0',
            Some('b') => '\u{8}',
            Some('f') => '\u{c}',
            Some('n') => '\n',
            Some('r') => '\r',
            Some('t') => '\t',
            Some('v') => '\u{b}',
            Some('Z') => '\u{1a}',
            Some(itself) => itself,
        });
    }
    plain
}
