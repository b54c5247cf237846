//! Finds the ways in which two sides spell the same values differently.

use indexmap::IndexSet;
use serde_json::{Value as Json, json};

use super::draft::{DraftRule, Fields, field, governing};
use super::encodings::ESCAPED_NULL;
use crate::base::pair::{Pair, Side};
use crate::config::Matching;
use crate::plan::{ColumnPlan, Step};
use crate::table::types::{Column, Storage, Type};
use crate::table::value::{Value, parse_number};

const NULL_WORDS: [&str; 13] =
    ["", "n/a", "na", "#n/a", "null", "(null)", "<null>", "none", "nil", "nan", "-", "--", "?"];
const NULL_NUMBERS: [&str; 6] = ["-1", "-9", "-99", "-999", "-9999", "-99999"];
const DATES: [&str; 17] = [
    "%Y-%m-%d",
    "%d/%m/%Y",
    "%m/%d/%Y",
    "%d.%m.%Y",
    "%d-%m-%Y",
    "%m-%d-%Y",
    "%Y/%m/%d",
    "%Y.%m.%d",
    "%Y%m%d",
    "%d %b %Y",
    "%d %B %Y",
    "%d-%b-%Y",
    "%B %d, %Y",
    "%d/%m/%y",
    "%m/%d/%y",
    "%d.%m.%y",
    "%d-%b-%y",
];
const TIMES: [&str; 6] = ["", " %H:%M:%S", " %H:%M", " %H:%M:%S.%f", " %I:%M:%S %p", " %I:%M %p"];
const SPACED_GROUP: (&str, &str) = ("[ '\u{a0}\u{202f}’]([0-9]{3})", "$1");
const DOTTED_GROUP: (&str, &str) = (r"\.([0-9]{3})", "$1");
const NUMBER_STYLES: [(&str, &[(&str, &str)]); 6] = [
    ("thousands separators", &[(",([0-9]{3})", "$1")]),
    ("thousands separators", &[SPACED_GROUP]),
    ("decimal commas", &[(",", ".")]),
    ("decimal commas", &[DOTTED_GROUP, (",", ".")]),
    ("decimal commas", &[SPACED_GROUP, (",", ".")]),
    // This one leaves the other side's decimal points alone, where that is text too.
    (
        "decimal commas",
        &[(r"^(-?[0-9]+)(?:\.([0-9]{3}))?(?:\.([0-9]{3}))?(?:\.([0-9]{3}))?,([0-9]+)$", "${1}${2}${3}${4}.${5}")],
    ),
];
/// Alternatives are weighed on about this many pairs.
const WEIGHED_PAIRS: usize = 500;

/// Settings to add to a column's rule, which forgive one kind of difference.
#[derive(Clone)]
pub struct RuleChange {
    /// What it forgives, as in "they differ only by ...".
    pub cause: String,
    pub fields: Fields,
}

impl RuleChange {
    pub fn new(cause: &str, fields: Fields) -> Self {
        Self { cause: cause.into(), fields }
    }

    pub fn assumes_zone(&self) -> bool {
        self.fields.contains_key("assume_timezone")
    }
}

/// One column, and the stored values on which it differs.
pub struct Differing<'a> {
    pub matching: &'a Matching,
    pub column: &'a ColumnPlan,
    pub pairs: Vec<Pair<Value<'static>>>,
}

impl Differing<'_> {
    /// The settings that these changes come to, and the rule with them.
    pub fn draft(&self, changes: &[RuleChange]) -> Option<(Fields, DraftRule)> {
        let mut fields: Fields = changes.iter().flat_map(|change| change.fields.clone()).collect();
        let draft = DraftRule::new(self.matching, self.column, &fields)?;
        // A text rule makes a file's numbers text, in which 1.50 is not 1.5.
        if draft.column.types().all(|ty| **ty == Type::Text)
            && !fields.contains_key("pad_zeros")
            && self.floats_lose_nothing()
        {
            fields.extend(field("cast_to", "Float64"));
            return DraftRule::new(self.matching, self.column, &fields).map(|draft| (fields, draft));
        }
        Some((fields, draft))
    }

    /// Whether a side is a file's fractions, all of which a float holds whole, as it does the differing values.
    fn floats_lose_nothing(&self) -> bool {
        let is_fractions = |column: &Column| {
            matches!(
                (&column.ty, &column.storage),
                (Type::Decimal(Some((_, 1..))), Storage::Inferred { fits_float: true, .. })
            )
        };
        let is_short = |text: &str| text.bytes().filter(u8::is_ascii_digit).count() <= 15 && !is_padded(text);
        self.column.declared.any(is_fractions) && self.texts().all(is_short)
    }

    /// The number of pairs that match under these changes.
    pub fn explained(&self, changes: &[RuleChange]) -> usize {
        self.explained_of_every(1, changes)
    }

    /// The number of pairs that match under these changes, among every `step`th pair.
    fn explained_of_every(&self, step: usize, changes: &[RuleChange]) -> usize {
        self.draft(changes)
            .map_or(0, |(_, draft)| self.pairs.iter().step_by(step).filter(|pair| draft.matches(pair)).count())
    }

    /// The changes that together explain the most pairs, with none that is not needed.
    pub fn spellings(&self) -> Vec<RuleChange> {
        let mut changes =
            Vec::from_iter(self.sentinels().filter(|change| self.draft(std::slice::from_ref(change)).is_some()));
        changes.extend(self.zones().into_iter().next());
        if self.column.inputs.any(|input| input.stored == Type::Text) {
            let mut edited =
                [changes.clone(), vec![RuleChange::new("padding with spaces", field("whitespace_mode", "both"))]]
                    .concat();
            // Lowercase would keep a map from finding its capitals.
            let has_capitals =
                |step: &Step| matches!(step, Step::Map(map) if map.keys().any(|key| key.contains(char::is_uppercase)));
            if !self.column.inputs.source.steps.iter().any(|typed| has_capitals(&typed.step)) {
                edited.push(RuleChange::new("letter case", field("case_insensitive", true)));
            }
            // A rule that edits text also makes the other side's column text, where that is in a text file.
            let bases = [changes, edited.clone()];
            let as_floats = self
                .floats_lose_nothing()
                .then(|| RuleChange::new("how numbers are written", field("cast_to", "Float64")));
            let formats = as_floats
                .into_iter()
                .chain(self.date_formats())
                .chain(self.zero_padding())
                .chain(self.number_styles())
                .chain(self.number_formats())
                .chain(self.spaces())
                .chain(self.epoch_units())
                .chain(self.base64());
            let options = formats.flat_map(|format| bases.clone().map(|base| [base, vec![format.clone()]].concat()));
            changes = self.best(std::iter::once(edited).chain(options));
        } else if self.column.types().any(|ty| ty.is_instant()) && self.column.types().any(|ty| ty.is_numeric()) {
            changes = self.best(self.epoch_units().into_iter().map(|unit| [changes.clone(), vec![unit]].concat()));
        }
        self.without_needless(changes)
    }

    /// The option that explains the most pairs, with the fewest changes.
    fn best(&self, options: impl Iterator<Item = Vec<RuleChange>>) -> Vec<RuleChange> {
        let step = self.pairs.len().div_ceil(WEIGHED_PAIRS).max(1);
        let weighed = options.map(|option| (self.explained_of_every(step, &option), option));
        let best = weighed.min_by_key(|(explained, option)| (std::cmp::Reverse(*explained), option.len()));
        best.map(|(_, option)| option).unwrap_or_default()
    }

    /// Drops each change without which as many pairs are explained.
    fn without_needless(&self, mut changes: Vec<RuleChange>) -> Vec<RuleChange> {
        let mut most = self.explained(&changes);
        for at in (0..changes.len()).rev() {
            let fewer = [&changes[..at], &changes[at + 1..]].concat();
            let explained = if fewer.is_empty() { 0 } else { self.explained(&fewer) };
            if explained >= most {
                most = explained;
                changes = fewer;
            }
        }
        changes
    }

    pub(super) fn texts(&self) -> impl Iterator<Item = &str> {
        let values = self.pairs.iter().flat_map(|pair| [&pair.source, &pair.target]);
        values.filter_map(|value| if let Value::Text(text) = value { Some(text.trim()) } else { None })
    }

    /// Common spellings of NULL that stand where the other side is NULL.
    fn sentinels(&self) -> Option<RuleChange> {
        let today = DraftRule::new(self.matching, self.column, &Fields::new())?;
        let mut found = IndexSet::new();
        for (pair, side) in self.pairs.iter().flat_map(|pair| Side::BOTH.map(|side| (pair, side))) {
            if pair[side].is_null() || !today.normalized(pair)[side.other()].is_null() {
                continue;
            }
            let stored = &self.column.inputs[side].stored;
            let spelled = pair[side].spelled();
            let whole = parse_number(&spelled).and_then(|number| number.as_exact()?.to_i64());
            let number = whole.filter(|number| NULL_NUMBERS.contains(&number.to_string().as_str()));
            let is_null_word = spelled == ESCAPED_NULL || NULL_WORDS.contains(&spelled.trim().to_lowercase().as_str());
            if *stored == Type::Text && (number.is_some() || is_null_word) {
                found.insert(json!(spelled));
            } else if stored.is_numeric() {
                found.extend(number.map(Json::from));
            }
        }
        let defaults = || self.matching.default_null_values.iter().map(|sentinel| sentinel.to_json()).collect();
        let mut all: Vec<Json> = today.rule["null_values"].as_array().cloned().unwrap_or_else(defaults);
        if found.is_empty() {
            return None;
        }
        all.extend(found);
        Some(RuleChange::new("a spelling of NULL", field("null_values", all)))
    }

    /// The formats to try, if one side has dates or timestamps. Text without an offset names no instant, so a zoned
    /// timestamp gets none.
    fn date_formats(&self) -> Vec<RuleChange> {
        let is_dated = self.column.declared.any(|column| column.ty.is_instant() && !column.ty.is_zoned());
        let formats = TIMES.iter().filter(|_| is_dated).flat_map(|time| DATES.map(|date| format!("{date}{time}")));
        formats
            .map(|format| RuleChange::new(&format!("the date format {format}"), field("datetime_format", format)))
            .collect()
    }

    fn zero_padding(&self) -> Option<RuleChange> {
        let width = self.texts().filter(|text| is_padded(text)).map(str::len).max()?;
        Some(RuleChange::new("padding with zeros", field("pad_zeros", width)))
    }

    fn number_styles(&self) -> Vec<RuleChange> {
        let is_styled =
            |text: &str| text.ends_with(|c: char| c.is_ascii_digit()) && !text.contains(char::is_alphabetic);
        if !self.texts().any(is_styled) {
            return Vec::new();
        }
        // Where the rule reads both sides as text, dropping points would also make the other's 1.250 into 1250.
        let edits_both = self.column.declared.all(|column| column.is_inferred() || column.ty == Type::Text);
        NUMBER_STYLES
            .into_iter()
            .filter(|(_, style)| !(edits_both && style.contains(&DOTTED_GROUP)))
            .map(|(cause, style)| self.replacing(cause, style))
            .collect()
    }

    fn spaces(&self) -> Option<RuleChange> {
        self.texts().any(|text| text.contains('\u{a0}')).then(|| self.replacing("no-break spaces", &[(r"\xA0", " ")]))
    }

    /// The change that adds these replacements after those that the column has.
    fn replacing(&self, cause: &str, replacements: &[(&str, &str)]) -> RuleChange {
        let mut all = governing(self.matching, self.column)["regex_replace"].as_object().cloned().unwrap_or_default();
        all.extend(replacements.iter().map(|(pattern, with)| (pattern.to_string(), json!(with))));
        RuleChange::new(cause, field("regex_replace", all))
    }
}

fn is_padded(text: &str) -> bool {
    let text = text.strip_prefix('-').unwrap_or(text);
    text.len() > 1 && text.starts_with('0') && text.bytes().all(|byte| byte.is_ascii_digit())
}
