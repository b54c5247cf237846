//! Wording shared by messages and reports.

/// A count with thousands separators.
pub fn grouped(count: u64) -> String {
    indicatif::HumanCount(count).to_string()
}

/// A count with its noun, as in "1 row" and "2 rows".
pub fn counted(count: u64, noun: &str) -> String {
    let ending = match (count, noun.ends_with("ch")) {
        (1, _) => "",
        (_, true) => "es",
        (_, false) => "s",
    };
    format!("{} {noun}{ending}", grouped(count))
}

/// Quoted names, cut short so that a wide table does not flood the message.
pub fn listed<S: AsRef<str>>(names: impl IntoIterator<Item = S>) -> String {
    const SHOWN: usize = 30;
    let mut names = names.into_iter();
    let quoted = names.by_ref().take(SHOWN).map(|name| format!("'{}'", name.as_ref()));
    let text = quoted.collect::<Vec<_>>().join(", ");
    match names.count() {
        0 => text,
        more => format!("{text} and {more} more"),
    }
}

/// The candidate that `word` most likely misspells or shortens, if any is near.
pub fn nearest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    const LONGEST_WORD: usize = 100;
    let word = word.to_lowercase();
    if word.len() > LONGEST_WORD {
        return None;
    }
    let is_near = |candidate: &&str| {
        strsim::damerau_levenshtein(&word, candidate) <= word.len().max(candidate.len()) / 3
            || strsim::sorensen_dice(&word, candidate) >= 0.6
            || word.len() > 2 && candidate.split('_').any(|part| part.starts_with(&word))
    };
    let score = |candidate: &str| strsim::sorensen_dice(&word, candidate) + strsim::jaro_winkler(&word, candidate);
    candidates.into_iter().filter(is_near).max_by(|a, b| score(a).total_cmp(&score(b)))
}

/// Whether a terminal would act on the character, or reorder the text around it.
pub fn acts_on_terminal(c: char) -> bool {
    c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Text from users or their data, with everything that a terminal would act on spelled out.
pub fn printable(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for c in text.chars() {
        if acts_on_terminal(c) {
            safe.extend(c.escape_default());
        } else {
            safe.push(c);
        }
    }
    safe
}

/// A mistyped URI or connection string, with stars in place of whatever could be its password.
pub fn without_passwords(typed: &str) -> String {
    const PLACES: [(&str, &str); 2] = [(r"(\w:/+[^/:@]*:).*@", "$1***@"), (r"(?i)((?:password|pwd)\s*=).*", "$1***")];
    let hide = |text: String, (place, stars): (&str, &str)| {
        regex_lite::Regex::new(place).map_or_else(|_| "***".into(), |place| place.replace(&text, stars).into_owned())
    };
    PLACES.into_iter().fold(typed.to_owned(), hide)
}

/// The first 16 hexadecimal digits of the text's SHA-256.
pub fn short_hash(text: &str) -> String {
    hex::encode(&<sha2::Sha256 as sha2::Digest>::digest(text)[..8])
}

/// Whether the whole of a name fits a pattern in which `*` and `?` are wildcards.
pub fn fits(pattern: &str, name: &str) -> bool {
    let wildcards = regex::escape(pattern).replace(r"\*", ".*").replace(r"\?", ".");
    regex_lite::Regex::new(&format!("^(?s:{wildcards})$")).is_ok_and(|wildcards| wildcards.is_match(name))
}

/// A titled list, to go below a summary. It is empty where there is no line.
pub fn section(title: &str, lines: &[String]) -> String {
    let items = String::from_iter(lines.iter().map(|line| format!("- {}\n", printable(line))));
    if items.is_empty() { items } else { format!("\n{}:\n---------------------------\n{items}", printable(title)) }
}
