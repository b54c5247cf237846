//! Dialects are data: each file in `dialects/` says how one backend spells things, or why it cannot.
//!
//! [`Dialect::named`] takes such a file's name, and gives its settings, checked and merged with those of the file that
//! it extends. Read `operations.rs` first, beside `dialects/postgres.toml`. Each other file here describes one table of
//! a dialect file. In a pattern, `{0}`, `{1}` and so on stand for arguments, which [`fill`] puts in.

mod declarations;
mod operations;
mod repair;
mod statements;
mod structure;
mod transaction;
mod types;

use std::collections::{BTreeMap, HashMap};
use std::sync::{LazyLock, OnceLock};

use serde::Deserialize;

pub use operations::Op;
pub use repair::{Literals, ReachCheck, RepairSetup};
pub use statements::{Catalog, ResultsSetup, SessionSetup, Standalone};
pub use structure::{GrantLevel, StructureQueries};
pub use types::{NativeType, split_outside};

/// A file of `dialects/`, which its backend registers.
pub struct DialectFile {
    pub name: &'static str,
    pub text: &'static str,
}

inventory::collect!(DialectFile);

/// How one backend spells SQL, and what it can and cannot do exactly.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Dialect {
    /// The backend's name in messages.
    pub name: String,
    /// Its usual type for text.
    pub text_type: String,
    pub identifier: Quoting,
    pub literal: Quoting,
    /// Names that were not quoted are stored in capitals.
    #[serde(default)]
    pub stores_capitals: bool,
    /// Even a quoted name finds a column in any letter case, and the first where a query has two.
    #[serde(default)]
    pub names_ignore_case: bool,
    pub concat_separator: String,
    /// An integer needs no cast to be joined to text, which is faster.
    #[serde(default)]
    pub concat_takes_integers: bool,
    pub max_select_columns: usize,
    /// The most digits and the largest scale of a decimal. Absent where there is no limit.
    pub decimal_limits: Option<(u32, u32)>,
    /// The largest scale at which a product of two decimals is still exact, where that is below the limit.
    pub most_product_scale: Option<u32>,
    /// A cheaper decimal type for numbers that fit it: its digits before and after the point, and the cast to it.
    pub narrow_decimal: Option<(u32, u32, String)>,
    /// A decimal in a form that `MIN` and `MAX` order by value, where it is not one already.
    pub ordered_decimal: Option<String>,
    /// A date or timestamp in a form that `MIN` and `MAX` order by value, where it is not one already.
    pub ordered_instant: Option<String>,
    /// `ORDER BY` sorts text by code point only up to this many characters.
    pub sorts_text_up_to: Option<usize>,
    /// `GROUP BY` puts all NaNs together, and both zeros.
    #[serde(default)]
    pub groups_floats: bool,
    /// `hash` is not that of the UTF-8 for text outside ASCII.
    #[serde(default)]
    pub hashes_utf16: bool,
    /// A hash of up to 60 bits to use in place of `hash`, for finding a join's rows again in the same backend.
    pub key_hash: Option<String>,
    /// A hash of up to 60 bits that is cheaper than `key_hash`, and need only spread a hint's sample evenly.
    pub sample_hash: Option<String>,
    /// What follows a stored table's name, to read only about `{0}` percent of its blocks.
    pub some_blocks: Option<String>,
    /// How many rows so far, this one included, have a value for `{0}`. It must need no sort.
    pub running_count: Option<String>,
    /// The backend is one server or one file, so `auto` times it, and reads its rows where that beats checksums. Rows
    /// that leave a warehouse or a cluster may be billed, and its first rows say little of its pace. It must take `LIMIT`.
    #[serde(default)]
    pub is_timed: bool,
    /// Over a fast link, reading both tables is faster than the backend's own join, so `auto` may do that.
    #[serde(default)]
    pub joins_slowly: bool,
    pub column_hashes: Option<ColumnHashes>,
    /// Takes an integer as one bit of a word: the word's number, and an aggregate that counts a word's distinct bits.
    pub word_and_bits: Option<(String, String)>,
    /// A table's name, used as an expression, means its whole row even where a column has that name.
    #[serde(default)]
    pub table_name_hides_column: bool,
    /// The most numbers, of up to 19 digits, that one statement should list.
    pub most_listed: usize,
    /// Whether `{0}` is among the integers in `{1}`, however many. `{2}` has each in parentheses. Without it they are
    /// spread over several lists.
    pub is_listed: Option<String>,
    /// For a backend whose subqueries cannot start with `WITH`, sqlparser's name for the dialect, with which that
    /// clause is written out.
    pub inlines_with: Option<String>,
    /// A table `{1}` with the text columns `{2}` and `{3}`, of the rows in `{0}`, each a pair of literals in parentheses.
    pub text_pairs: Option<String>,
    /// A number with an exponent is a double, and is faster than a cast of its text, which is parsed for every row.
    #[serde(default)]
    pub has_double_literals: bool,
    /// The backend's doubles can be NaN.
    pub has_nan: bool,
    /// `=` is wrong for doubles, such as false for two NaNs, so their codes are compared.
    #[serde(default)]
    pub compares_floats_as_text: bool,
    /// A form of the double `{0}` for which `=` is right, and that is cheaper than its `FloatCode`.
    pub exact_float: Option<String>,
    /// `=` is wrong for bytes, such as blind to trailing zeros.
    #[serde(default)]
    pub compares_bytes_as_text: bool,
    /// A timestamp with nanoseconds spans fewer years, so another cannot always be cast to it.
    #[serde(default)]
    pub nanos_shorten_range: bool,
    /// What follows `ORDER BY` to take the first `{0}` rows, where that is not `LIMIT`.
    pub first_rows: Option<String>,
    /// Ends a subquery so that the planner computes its columns once, and does not inline them.
    pub fence: String,
    pub join: JoinStyle,
    /// Whether `{0}` and `{1}` are equal or both NULL, for an engine whose join is faster if it drops identical rows,
    /// and faster again as a left join.
    pub are_identical: Option<String>,
    /// A class of the characters that `lowercase` may get wrong. Rows with one are not decided in SQL.
    /// A backend with no regular expressions doubts every character outside ASCII.
    pub doubtful_lowercase: Option<String>,
    /// Where a division by zero is no error: sqlparser's name for the dialect, and a divisor `{0}` that fails at zero.
    pub nonzero: Option<(String, String)>,
    pub regex: Option<RegexStyle>,
    #[serde(default)]
    pub session: SessionSetup,
    #[serde(default)]
    pub transaction: transaction::TransactionQueries,
    pub catalog: Catalog,
    pub structure: StructureQueries,
    pub results: ResultsSetup,
    pub standalone: Standalone,
    pub repair: RepairSetup,
    pub declarations: declarations::Declarations,
    operations: HashMap<Op, Spelling>,
    types: Vec<types::TypeRule>,
}

/// The 64-bit hashes that `native_hash` combines. In each, `{0}` is the value, `{1}` a seed of 63 bits, and `{2}` the
/// column's number. Two unequal values may share one only by chance. It may be NULL for NULL alone.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ColumnHashes {
    /// The operator for exclusive or.
    pub joined_by: String,
    pub boolean: String,
    /// For a value that fits 64 signed bits.
    pub integer: String,
    /// For a declared precision and scale.
    pub decimal: String,
    pub float: String,
    pub text: String,
    pub date: String,
    /// For one with no zone.
    pub timestamp: String,
    pub other: String,
}

/// How a name or a literal is quoted. The text goes in place of `{0}`, with each character in `escapes` replaced.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Quoting {
    pattern: String,
    escapes: BTreeMap<char, String>,
}

impl Quoting {
    pub fn quoted(&self, text: &str) -> String {
        if !self.escapes.keys().any(|&c| text.contains(c)) {
            return fill(&self.pattern, &[text]);
        }
        let mut escaped = String::with_capacity(text.len());
        for c in text.chars() {
            match self.escapes.get(&c) {
                Some(escape) => escaped += escape,
                None => escaped.push(c),
            }
        }
        fill(&self.pattern, &[escaped])
    }
}

/// How the two sides are joined, so that a row which one side lacks is kept.
#[derive(Debug, Deserialize)]
#[serde(tag = "style", rename_all = "snake_case", deny_unknown_fields)]
pub enum JoinStyle {
    Full {},
    /// Two left joins, for an engine whose full join is missing or quadratic. A side with no index for the join is
    /// stored first, between `before_side` and `after_side`, so that the engine builds one.
    TwoLeftJoins {
        before_side: String,
        after_side: String,
        uses_table_index: bool,
    },
}

/// The syntax and the behaviour of a backend's regular expressions.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RegexStyle {
    pub matching: RegexEngine,
    /// A character by its code point, with `{0}` for `code_point_digits` or more hexadecimal digits.
    /// Absent for POSIX extended syntax, which has no such escape and only groups that capture.
    pub code_point: Option<String>,
    #[serde(default)]
    pub code_point_digits: usize,
    pub end_of_text: String,
    /// How a replacement names the group `{0}`.
    pub group: String,
    /// How a replacement names the whole match.
    pub whole_match: String,
    /// The characters that need a backslash in a replacement.
    pub escaped_in_replacement: String,
}

/// Which of several possible matches an engine finds.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RegexEngine {
    /// The engine is Veridelta's own, so every pattern works as written.
    Own,
    /// The first alternative that matches wins, as in Perl.
    First,
    /// The longest match wins, as in POSIX.
    Longest,
}

#[derive(Debug, Deserialize)]
#[serde(untagged)]
enum Spelling {
    Pattern(String),
    Refused { refuse: String },
}

impl Dialect {
    /// The dialect in the file of this name, which is read on first use. Only a driver or a dialect file chooses a
    /// dialect by name. Nothing else asks which dialect it has.
    pub fn named(name: &str) -> &'static Self {
        static LOADED: LazyLock<HashMap<&str, OnceLock<Dialect>>> =
            LazyLock::new(|| inventory::iter::<DialectFile>().map(|file| (file.name, OnceLock::new())).collect());
        LOADED[name].get_or_init(|| load(name))
    }

    #[cfg(test)]
    pub fn all() -> impl Iterator<Item = (&'static str, &'static Self)> {
        inventory::iter::<DialectFile>().map(|file| (file.name, Self::named(file.name)))
    }

    /// The operation's pattern, or the reason that there is none.
    pub fn spelling(&self, op: Op) -> Result<&str, &str> {
        match self.operations.get(&op) {
            Some(Spelling::Pattern(pattern)) => Ok(pattern),
            Some(Spelling::Refused { refuse }) => Err(refuse),
            None => Err("its dialect file lacks an operation"),
        }
    }
}

fn load(name: &str) -> Dialect {
    let mut table = merged(name);
    let substitutions = table.remove("substitutions");
    let mut whole = toml::Value::Table(table);
    // The substitutions are made in the order of their names, so one can hold another whose name is later.
    for (name, text) in substitutions.iter().filter_map(toml::Value::as_table).flatten() {
        substitute(&mut whole, &format!("${name}"), text.as_str().unwrap_or_default());
    }
    whole.try_into().expect("a test loads every embedded dialect")
}

fn substitute(value: &mut toml::Value, name: &str, with: &str) {
    match value {
        toml::Value::String(text) => *text = text.replace(name, with),
        toml::Value::Array(items) => items.iter_mut().for_each(|item| substitute(item, name, with)),
        toml::Value::Table(table) => table.iter_mut().for_each(|(_, item)| substitute(item, name, with)),
        _ => {}
    }
}

/// The file's tables, laid over those of the file that it `extends`. Its `types` come before that one's.
fn merged(name: &str) -> toml::Table {
    let file = inventory::iter::<DialectFile>().find(|file| file.name == name).expect("a backend registered the file");
    let mut own: toml::Table = file.text.parse().expect("a test parses every embedded dialect");
    let Some(toml::Value::String(parent)) = own.remove("extends") else { return own };
    let mut whole = merged(&parent);
    for (key, value) in own {
        match (whole.get_mut(&key), value) {
            (Some(toml::Value::Table(inherited)), toml::Value::Table(table)) => inherited.extend(table),
            (Some(toml::Value::Array(inherited)), toml::Value::Array(first)) => drop(inherited.splice(..0, first)),
            (_, value) => drop(whole.insert(key, value)),
        }
    }
    whole
}

/// Puts the arguments in place of `{0}` to `{9}`, in one pass, so that no argument is read as a pattern.
pub fn fill(pattern: &str, arguments: &[impl AsRef<str>]) -> String {
    let mut pieces = pattern.split('{');
    let mut filled = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        match piece.as_bytes() {
            [digit @ b'0'..=b'9', b'}', ..] => {
                filled.extend([arguments[usize::from(digit - b'0')].as_ref(), &piece[2..]])
            }
            _ => filled.extend(["{", piece]),
        }
    }
    filled
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn every_dialect_spells_or_refuses_every_operation() {
        for (name, dialect) in Dialect::all() {
            let missing: Vec<_> = Op::ALL.iter().filter(|op| !dialect.operations.contains_key(op)).collect();
            assert!(missing.is_empty(), "{name} lacks {missing:?}");
        }
    }

    #[test]
    fn a_backend_registers_every_file() {
        let files = std::fs::read_dir("dialects").unwrap().map(|file| file.unwrap().file_name().into_string().unwrap());
        let registered = Dialect::all().map(|(name, _)| format!("{name}.toml"));
        assert_eq!(BTreeSet::from_iter(files), BTreeSet::from_iter(registered));
    }

    #[test]
    fn an_argument_is_never_read_as_a_pattern() {
        assert_eq!(fill("f({0}, {1}, '{x}{1,6}')", &["'{1}'", "b"]), "f('{1}', b, '{x}{1,6}')");
    }
}
