//! A value as pieces of text, with the part that differs marked and the invisible made visible.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;
use unicode_security::skeleton;

use crate::table::types::Type;
use crate::table::value::Value;

/// A longer value is cut, around the place where it differs.
const MOST_CHARACTERS: usize = 240;
const MOST_CHARACTERS_OF_ONE: usize = 4000;
const CHARACTERS_BEFORE_DIFFERENCE: usize = 40;

static INVISIBLE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"[\p{Other}\p{Separator}\p{Default_Ignorable_Code_Point}]")
        .expect("the tests show an invisible character")
});

/// A run of a value's text that is styled alike.
#[derive(Debug, PartialEq, serde::Serialize)]
pub struct Piece {
    pub class: Class,
    pub is_marked: bool,
    pub text: String,
}

/// What a piece is. A page has these names as its CSS classes.
#[derive(Debug, Clone, Copy, PartialEq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Class {
    #[serde(rename = "")]
    Text,
    /// It stands for something that cannot be seen.
    Sign,
    /// It stands for a whole value, or for a part that is left out.
    Word,
}

impl Piece {
    pub fn plain(text: String) -> Self {
        Self { class: Class::Text, is_marked: false, text }
    }

    fn word(text: &str) -> Self {
        Self { class: Class::Word, ..Self::plain(text.into()) }
    }
}

/// A value that is about to be shown.
#[derive(PartialEq)]
pub struct Shown {
    /// The value's text, or `None` for NULL.
    characters: Option<Vec<char>>,
    is_text: bool,
    most_characters: usize,
}

impl Shown {
    pub fn new(value: &Value<'_>, ty: &Type) -> Self {
        Self {
            characters: (!value.is_null()).then(|| value.shown(ty).chars().collect()),
            is_text: matches!(
                value,
                Value::Text(_) | Value::Json(_) | Value::List(_) | Value::Struct(_) | Value::Map(_) | Value::Binary(_)
            ),
            most_characters: MOST_CHARACTERS,
        }
    }

    /// A value that a reader has asked for by its key, which is cut only where it would fill several screens.
    pub fn whole(value: &Value<'_>, ty: &Type) -> Self {
        Self { most_characters: MOST_CHARACTERS_OF_ONE, ..Self::new(value, ty) }
    }

    pub fn pieces(&self) -> Vec<Piece> {
        self.marked(0..0, false)
    }

    /// Marks what lies between the start and the end that two texts share.
    pub fn against(&self, other: &Self) -> Vec<Piece> {
        let (Some(own), Some(other), true) = (&self.characters, &other.characters, self.is_text) else {
            return self.pieces();
        };
        let start = own.iter().zip(other).take_while(|(a, b)| a == b).count();
        let end = own[start..].iter().rev().zip(other[start..].iter().rev()).take_while(|(a, b)| a == b).count();
        let looks = |text: &[char]| String::from_iter(skeleton(&String::from_iter(&text[start..text.len() - end])));
        self.marked(start..own.len() - end, looks(own) == looks(other))
    }

    /// The pieces of the text, with this range of characters marked. `looks_same` says that the marked part could be
    /// taken for the other side's.
    fn marked(&self, marked: Range<usize>, looks_same: bool) -> Vec<Piece> {
        let text = match self.characters.as_deref() {
            None => return vec![Piece::word("NULL")],
            Some([]) => return vec![Piece::word("empty")],
            Some(text) => text,
        };
        let is_late = marked.start + CHARACTERS_BEFORE_DIFFERENCE > self.most_characters;
        let first = if is_late { marked.start - CHARACTERS_BEFORE_DIFFERENCE } else { 0 };
        let last = text.len().min(first + self.most_characters);
        let mut pieces = Vec::from_iter((first > 0).then(|| Piece::word("…")));
        for at in first..last {
            let is_marked = marked.contains(&at);
            // A letter and its accent look the same whether they are one character or two.
            let is_accent = is_marked && ('\u{300}'..'\u{370}').contains(&text[at]);
            let is_plain_space = !(is_marked && marked.len() < 3) && is_between_words(text, at);
            let sign = match text[at] {
                ' ' if is_plain_space => None,
                ' ' => Some("·".to_owned()),
                '\t' => Some("\\t".into()),
                '\n' => Some("\\n".into()),
                '\r' => Some("\\r".into()),
                c if is_accent || INVISIBLE.is_match(c.encode_utf8(&mut [0; 4])) => Some(code_point(c)),
                _ => None,
            };
            let hides_difference = is_marked && looks_same && (marked.len() < 3 || !text[at].is_ascii());
            let is_look_alike = sign.is_none() && (hides_difference || passes_for_latin(text, at));
            match (sign, pieces.last_mut()) {
                (Some(text), _) => pieces.push(Piece { class: Class::Sign, is_marked, text }),
                (None, Some(piece)) if piece.class == Class::Text && piece.is_marked == is_marked => {
                    piece.text.push(text[at])
                }
                (None, _) => pieces.push(Piece { is_marked, ..Piece::plain(text[at].into()) }),
            }
            if is_look_alike {
                pieces.push(Piece { class: Class::Sign, is_marked, text: code_point(text[at]) });
            }
        }
        if last < text.len() {
            pieces.push(Piece::word("…"));
        }
        pieces
    }
}

fn code_point(c: char) -> String {
    format!("U+{:04X}", u32::from(c))
}

/// Whether the character is a letter of another script, beside a Latin one that it could be mistaken for.
fn passes_for_latin(text: &[char], at: usize) -> bool {
    let is_beside_latin =
        || [at.wrapping_sub(1), at + 1].iter().any(|&next| text.get(next).is_some_and(char::is_ascii_alphabetic));
    text[at] >= '\u{370}'
        && text[at].is_alphabetic()
        && is_beside_latin()
        && skeleton(&text[at].to_string()).all(|c| c.is_ascii())
}

fn is_between_words(text: &[char], at: usize) -> bool {
    [at.wrapping_sub(1), at + 1].iter().all(|&next| text.get(next).is_some_and(|c| !c.is_whitespace()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn against(own: &str, other: &str) -> String {
        let [own, other] = [own, other].map(|text| Shown::new(&Value::Text(text.into()), &Type::Text));
        let piece = |piece: Piece| if piece.is_marked { format!("[{}]", piece.text) } else { piece.text };
        own.against(&other).into_iter().map(piece).collect()
    }

    #[test]
    fn marks_the_difference_and_shows_the_invisible() {
        assert_eq!(against("New York ", "New York"), "New York[·]");
        assert_eq!(against("a\u{a0}b\u{200b}", "a b\u{200b}"), "a[U+00A0]bU+200B");
        assert_eq!(against("e\u{301}", "é"), "[e][U+0065][U+0301]");
        assert_eq!(against("P\u{430}ris", "Paris"), "P[\u{430}][U+0430]ris");
        assert_eq!(against("Paris", "P\u{430}ris"), "P[a][U+0061]ris");
        assert_eq!(against("Москва", "Казань"), "[Москва]");
        assert_eq!(against("", "a"), "empty");
    }

    #[test]
    fn a_long_value_is_cut_around_its_difference() {
        let [own, other] = ["x", "y"].map(|middle| format!("{0}{middle}{0}", "a".repeat(1000)));
        assert_eq!(against(&own, &other), format!("…{}[x]{}…", "a".repeat(40), "a".repeat(199)));
    }
}
