//! From a backend's type names to logical types.

// Every run compiles all of a dialect's patterns, and matches only a few short names.
use regex_lite::{Regex, RegexBuilder};
use serde::{Deserialize, Deserializer};

use super::Dialect;
use crate::table::types::{ExportedAs, Padding, ROUNDED, Storage, Type};
use crate::table::value::Value;

/// Says how to read one of a backend's types. The first rule applies whose `name` matches the whole of a type's name.
/// In its patterns, `{0}` is the column and `{1}` the type's name.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TypeRule {
    #[serde(deserialize_with = "whole_name")]
    name: Regex,
    /// The logical type, where `$1` stands for a group of `name`.
    is: String,
    /// The column as the operations take it: text with an exact collation, and any float as a double.
    value: Option<String>,
    /// The column in a form that the driver decodes without loss.
    fetch: Option<String>,
    /// The stored value as text where it does not fit the type, and NULL elsewhere.
    misfit: Option<String>,
    /// True where `value` may not be the stored value.
    doubt: Option<String>,
    /// A constant that the column can be compared with as it is stored, so that an index serves. Here `{0}` is a
    /// number, date or UTC timestamp with no quotes, and `{1}` any value as a literal.
    constant: Option<String>,
    /// The first and last year that such a constant can be in, where a backend would clamp one outside them.
    years: Option<(i32, i32)>,
    /// A test, which an index can serve, for the misfits that do not sort among the values.
    find_misfits: Option<String>,
    /// The type is a bit string: text of its bits, or an integer whose width is the first group of `name`.
    #[serde(default)]
    is_bits: bool,
    /// The form in which the backend writes the type to a text file, where that is not the logical type's text.
    exported_as: Option<ExportForm>,
}

/// A dialect file's name for an [`ExportedAs`]. The width of any padding is the first group of the rule's `name`.
#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
enum ExportForm {
    Padded,
    Money,
    Array,
    PaddedArray,
}

impl TypeRule {
    /// `width` is the number in the first group of `name`, if there is one.
    fn storage(&self, width: Option<u32>) -> Storage {
        let padding = Padding { width };
        match self.exported_as {
            Some(ExportForm::Padded) => Storage::Exported(ExportedAs::Padded(padding)),
            Some(ExportForm::Money) => Storage::Exported(ExportedAs::Money),
            Some(ExportForm::Array) => Storage::Exported(ExportedAs::Array(None)),
            Some(ExportForm::PaddedArray) => Storage::Exported(ExportedAs::Array(Some(padding))),
            None if self.is_bits => Storage::Bits { width },
            None if self.misfit.is_some() => Storage::Loose,
            None => Storage::Database,
        }
    }
}

/// Reads a pattern that must match the whole of a name.
pub(super) fn whole_name<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Regex, D::Error> {
    let pattern = format!("^(?:{})$", String::deserialize(deserializer)?);
    RegexBuilder::new(&pattern).dot_matches_new_line(true).build().map_err(serde::de::Error::custom)
}

/// A column's type in its backend, with the patterns of the [`TypeRule`] that applies to it.
#[derive(Debug, Clone)]
pub struct NativeType {
    pub name: String,
    pub logical: Type,
    pub value: &'static str,
    pub fetch: &'static str,
    pub misfit: Option<&'static str>,
    pub doubt: Option<&'static str>,
    pub constant: Option<&'static str>,
    pub years: Option<(i32, i32)>,
    pub find_misfits: Option<&'static str>,
    pub storage: Storage,
}

impl NativeType {
    /// The type of a value that a statement has computed, and that so needs no conversion.
    pub fn of_result(logical: Type) -> Self {
        Self {
            name: logical.to_string(),
            logical,
            value: UNCHANGED,
            fetch: UNCHANGED,
            misfit: None,
            doubt: None,
            constant: None,
            years: None,
            find_misfits: None,
            storage: Storage::Database,
        }
    }

    /// Whether the type reaches this date or timestamp.
    pub fn spans(&self, value: &Value<'_>) -> bool {
        let year = || value.spelled().split('-').next()?.parse().ok();
        self.years.is_none_or(|(first, last)| year().is_some_and(|year| (first..=last).contains(&year)))
    }
}

const UNCHANGED: &str = "{0}";

impl Dialect {
    pub fn native_type(&'static self, name: &str) -> NativeType {
        if let Some(name) = name.strip_prefix(ROUNDED) {
            return NativeType { storage: Storage::Rounded, ..self.native_type(name) };
        }
        let found = self.types.iter().find_map(|rule| Some((rule, rule.name.captures(name)?)));
        let logical = found.as_ref().and_then(|(rule, groups)| {
            let mut description = String::new();
            groups.expand(&rule.is, &mut description);
            self.described(&description)
        });
        let storage = match &found {
            Some((rule, groups)) => rule.storage(groups.get(1).and_then(|width| width.as_str().parse().ok())),
            None => Storage::Database,
        };
        let rule = found.map(|(rule, _)| rule);
        NativeType {
            name: name.to_owned(),
            logical: logical.unwrap_or_else(|| Type::Unsupported(name.to_owned())),
            value: rule.and_then(|rule| rule.value.as_deref()).unwrap_or(UNCHANGED),
            fetch: rule.and_then(|rule| rule.fetch.as_deref()).unwrap_or(UNCHANGED),
            misfit: rule.and_then(|rule| rule.misfit.as_deref()),
            doubt: rule.and_then(|rule| rule.doubt.as_deref()),
            constant: rule.and_then(|rule| rule.constant.as_deref()),
            years: rule.and_then(|rule| rule.years),
            find_misfits: rule.and_then(|rule| rule.find_misfits.as_deref()),
            storage,
        }
    }

    /// Reads a rule's `is`: a word and its figures, such as `decimal 10 2`.
    fn described(&'static self, description: &str) -> Option<Type> {
        // An element cannot be converted on its way out, as a column can.
        let element =
            |name: &str| Some(self.native_type(name.trim())).filter(|ty| ty.fetch == UNCHANGED).map(|ty| ty.logical);
        let (kind, rest) = description.split_once(' ').unwrap_or((description, ""));
        let size = rest.parse::<u8>().ok();
        Some(match kind {
            "null" => Type::Null,
            "boolean" => Type::Boolean,
            "integer" | "unsigned" => Type::Integer { bits: size, signed: kind == "integer" },
            "decimal" => {
                Type::Decimal(rest.split_once(' ').and_then(|(p, s)| Some((p.parse().ok()?, s.parse().ok()?))))
            }
            "float" => Type::Float { bits: size },
            "text" => Type::Text,
            "uuid" => Type::Uuid,
            "binary" => Type::Binary,
            "date" => Type::Date,
            "time" => Type::Time,
            "timestamp" | "zoned" => Type::Timestamp { precision: size, zoned: kind == "zoned" },
            "interval" => Type::Interval,
            "json" => Type::Json,
            "list" => Type::List(Box::new(element(rest)?)),
            "printed" => Type::Printed(rest.to_owned()),
            "map" => match split_outside(rest, ',')[..] {
                [key, value] => Type::Map(Box::new(element(key)?), Box::new(element(value)?)),
                _ => return None,
            },
            "struct" => {
                let field = |field: &str| {
                    let name = *split_outside(field.trim(), ' ').first()?;
                    let unquoted = name.strip_prefix('"').and_then(|name| name.strip_suffix('"')).unwrap_or(name);
                    Some((unquoted.replace("\"\"", "\""), element(&field.trim()[name.len()..])?))
                };
                Type::Struct(split_outside(rest, ',').into_iter().map(field).collect::<Option<_>>()?)
            }
            _ => return None,
        })
    }
}

/// Splits at each separator that is outside all quotes and parentheses.
pub fn split_outside(text: &str, separator: char) -> Vec<&str> {
    let mut depth = 0;
    let mut quote = None;
    let is_split = |c: char| {
        match (quote, c) {
            (Some(open), _) => quote = (c != open).then_some(open),
            (None, '"' | '\'') => quote = Some(c),
            (None, '(') => depth += 1,
            (None, ')') => depth -= 1,
            (None, _) => return depth == 0 && c == separator,
        }
        false
    };
    text.split(is_split).collect()
}
