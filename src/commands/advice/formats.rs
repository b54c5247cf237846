//! Finds the `number_format` that a column's differing values call for.

use std::collections::HashMap;

use serde_json::json;

use super::draft::field;
use super::spellings::{Differing, RuleChange};

/// What separates thousands, and what comes before the fraction.
const SEPARATORS: [(&str, &str); 5] = [(",", "."), (".", ","), (" ", ","), (" ", "."), ("'", ".")];

impl Differing<'_> {
    /// The formats to try, if the texts are amounts with a currency, or with parentheses or a minus after them.
    pub(super) fn number_formats(&self) -> Vec<RuleChange> {
        let is_numeral = |c: char| c.is_ascii_digit() || c.is_whitespace() || "+-().,'".contains(c);
        let amounts =
            Vec::from_iter(self.texts().filter(|text| text.len() < 64 && text.contains(|c: char| c.is_ascii_digit())));
        let mut symbols = HashMap::<&str, usize>::new();
        for symbol in amounts.iter().map(|text| text.trim_matches(is_numeral)).filter(|symbol| !symbol.is_empty()) {
            *symbols.entry(symbol).or_default() += 1;
        }
        let is_currency = |symbol: &&str| {
            // One lowercase letter is more likely a unit, as in `5m`.
            let is_unit = symbol.len() == 1 && symbol.contains(char::is_lowercase) || symbol.contains('%');
            symbol.chars().count() <= 3 && !is_unit
        };
        let currency = symbols
            .into_iter()
            .max_by_key(|(symbol, count)| (*count, *symbol))
            .map(|(symbol, _)| symbol)
            .filter(is_currency);
        if currency.is_none() && !amounts.iter().any(|text| text.ends_with([')', '-'])) {
            return Vec::new();
        }
        let change = |(thousands, decimal): (&str, &str)| {
            let mut format = json!({"currency": currency, "thousands": thousands, "decimal": decimal});
            if let Some(fields) = format.as_object_mut() {
                fields.retain(|_, value| !value.is_null());
            }
            RuleChange::new("how amounts are written", field("number_format", format))
        };
        SEPARATORS.map(change).into()
    }
}
