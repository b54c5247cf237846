//! Postgres's own text for arrays, money and `CHAR(n)`, as `COPY` writes it to a file.

use std::sync::LazyLock;

use regex::Regex;

use super::{Exact, Value};
use crate::table::types::{Padding, Type};

/// A Postgres array has at most this many dimensions.
const MOST_DIMENSIONS: usize = 6;

/// The text without the spaces that fill a `CHAR(n)`. Text of another length was not padded by Postgres, and stays.
pub fn unpadded(text: &str, padding: Padding) -> &str {
    let is_padded = padding.width.is_none_or(|width| text.chars().count() == width as usize);
    if is_padded { text.trim_end_matches(' ') } else { text }
}

/// Reads an amount such as `-$1,234.50`. Other locales give the point and the comma other meanings, and are not read.
pub fn parse_money(text: &str) -> Option<Exact> {
    static MONEY: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^-?\$(?:0|[1-9][0-9]{0,2}(?:,[0-9]{3})*)\.[0-9]{2}$").expect("the pattern is valid")
    });
    if !MONEY.is_match(text) {
        return None;
    }
    Exact::parse(&text.replace(['$', ','], ""))
}

/// Reads an array such as `{a,"b c",NULL}` or `{{1,2},{3,4}}`. `padding` is that of its elements, if they have any.
pub fn parse_array(text: &str, element: &Type, padding: Option<Padding>) -> Option<Value<'static>> {
    let (bounds, braces) = if text.starts_with('[') { text.split_once('=')? } else { ("", text) };
    let mut reader = ArrayReader { rest: braces, element, padding };
    let list = reader.list(MOST_DIMENSIONS)?;
    if !reader.rest.is_empty() {
        return None;
    }
    Some(if bounds.is_empty() { list } else { with_bounds(bounds, &list) })
}

/// An array whose indexes do not start at 1, given its bounds such as `[0:2]`. No list elsewhere has such indexes, so
/// it is unparsed text, which equals only the same array.
pub fn with_bounds(bounds: &str, list: &Value<'_>) -> Value<'static> {
    Value::Unparsed(format!("{bounds}={}", list.to_json()).into())
}

struct ArrayReader<'a> {
    /// The text that is still to be read.
    rest: &'a str,
    element: &'a Type,
    padding: Option<Padding>,
}

impl ArrayReader<'_> {
    /// Passes over this character if it comes next, and says whether it did.
    fn eat(&mut self, wanted: char) -> bool {
        let Some(rest) = self.rest.strip_prefix(wanted) else { return false };
        self.rest = rest;
        true
    }

    /// Reads the items between two braces. `dimensions` is how many levels of braces may still open.
    fn list(&mut self, dimensions: usize) -> Option<Value<'static>> {
        if dimensions == 0 || !self.eat('{') {
            return None;
        }
        let mut items = Vec::new();
        while !self.eat('}') {
            if !items.is_empty() && !self.eat(',') {
                return None;
            }
            items.push(if self.rest.starts_with('{') { self.list(dimensions - 1)? } else { self.item()? });
        }
        Some(Value::List(items))
    }

    /// Reads one element. Postgres quotes any that is empty, spells NULL, or holds a space, a quote or a backslash.
    fn item(&mut self) -> Option<Value<'static>> {
        if self.eat('"') {
            let text = self.quoted()?;
            return self.typed(&text);
        }
        let (text, rest) = self.rest.split_at(self.rest.find([',', '}'])?);
        self.rest = rest;
        let needs_quotes = text.is_empty() || text.contains(|c: char| c.is_ascii_whitespace() || "{\"\\".contains(c));
        if needs_quotes {
            return None;
        }
        if text.eq_ignore_ascii_case("null") { Some(Value::Null) } else { self.typed(text) }
    }

    /// Reads up to the closing quote. A backslash makes the next character stand for itself.
    fn quoted(&mut self) -> Option<String> {
        let mut text = String::new();
        let mut characters = self.rest.chars();
        loop {
            match characters.next()? {
                '"' => break,
                '\\' => text.push(characters.next()?),
                character => text.push(character),
            }
        }
        self.rest = characters.as_str();
        Some(text)
    }

    fn typed(&self, text: &str) -> Option<Value<'static>> {
        let text = self.padding.map_or(text, |padding| unpadded(text, padding));
        Value::try_read(text, self.element).map(Value::into_owned)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_array_keeps_null_apart_from_the_word() {
        let read = parse_array(r#"{{NULL,"NULL"},{"","a\"\\,}"}}"#, &Type::Text, None).unwrap();
        assert_eq!(read.to_json(), r#"[[null,"NULL"],["","a\"\\,}"]]"#);
    }

    #[test]
    fn text_that_postgres_would_not_write_is_no_array() {
        for text in
            ["", "{", "{a", "{a,}", "{,a}", "{a}}", "{a} ", "{a, b}", r#"{"a"b}"#, r#"{"a\"}"#, "{{{{{{{a}}}}}}}"]
        {
            assert_eq!(parse_array(text, &Type::Text, None), None, "{text}");
        }
        assert_eq!(parse_array("{1,x}", &Type::INT64, None), None);
    }

    #[test]
    fn money_is_read_only_where_its_marks_have_one_meaning() {
        assert_eq!(parse_money("-$1,234.50"), Exact::parse("-1234.5"));
        for text in ["$1.234", "$1.234,50", "$12,34.00", "€1.00", "$1"] {
            assert_eq!(parse_money(text), None, "{text}");
        }
    }
}
