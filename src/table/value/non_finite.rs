//! The words `NaN`, `Infinity` and `-Infinity`, which Python writes in JSON although the standard has none of them.

const WORDS: [&str; 3] = ["NaN", "Infinity", "-Infinity"];

/// The array or object that the text starts with, or all the text if that is never closed, with an empty array of the
/// same length in place of each word. A JSON parser takes that wherever it takes a value, and finds every other value
/// where the text has it.
pub fn masked(text: &str) -> String {
    let bytes = text.as_bytes();
    let mut result = String::new();
    let mut copied = 0;
    let mut at = 0;
    let mut depth = 0;
    let mut is_in_string = false;
    while let Some(&byte) = bytes.get(at) {
        let mut length = 1;
        match (byte, is_in_string) {
            (b'"', _) => is_in_string = !is_in_string,
            (b'\\', true) => length = 2,
            (b'[' | b'{', false) => depth += 1,
            (b']' | b'}', false) if depth <= 1 => return result + &text[copied..=at],
            (b']' | b'}', false) => depth -= 1,
            (b'N' | b'I' | b'-', false) => {
                if let Some(word) = WORDS.into_iter().find(|word| text[at..].starts_with(word)) {
                    result += &text[copied..at];
                    result += &format!("[{}]", " ".repeat(word.len() - 2));
                    length = word.len();
                    copied = at + length;
                }
            }
            _ => {}
        }
        at += length;
    }
    result + &text[copied..]
}

/// What the text has where its `masked` form has `part`, which must be a slice of that.
pub fn as_written<'t>(text: &'t str, masked: &str, part: &str) -> &'t str {
    let start = part.as_ptr().addr() - masked.as_ptr().addr();
    &text[start..start + part.len()]
}
