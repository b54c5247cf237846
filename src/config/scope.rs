//! Which rows a run covers, and whether it looks at them twice: windows, samples and rechecks.

use std::fmt;
use std::str::FromStr;
use std::time::{Duration, SystemTime};

use schemars::JsonSchema;
use serde::Deserialize;
use sqlparser::dialect::GenericDialect;
use sqlparser::tokenizer::{Token, Tokenizer};

use super::combinations::refused_setting;
use super::files::Files;
use super::location::Location;
use super::scalars::{Fraction, Span, Tries, WrittenBound};
use super::settings::Settings;
use super::structure::StructureSetting;
use crate::base::error::{Error, Result};
use crate::table::value::Exact;
use crate::table::value::temporal::{self, Layout};

/// Compares only the keys whose column is at or after `since` on some side, and at or after `until` on neither.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[schemars(rename = "Window", deny_unknown_fields)]
pub struct WindowSettings {
    /// A date, timestamp or number, by its target name. A rule may ignore it. NULL is inside the window.
    pub(super) column: String,
    /// An ISO date or timestamp, which is UTC unless it has an offset; a number; or a duration and `ago`, which
    /// needs `assume_timezone` on a column with no time zone.
    pub(super) since: Option<WrittenBound>,
    /// The window ends just before this bound, which is written as `since` is.
    pub(super) until: Option<WrittenBound>,
}

/// Reads the differing keys again after a wait, and drops those that then match.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[schemars(rename = "Recheck", deny_unknown_fields)]
pub struct RecheckSettings {
    /// The wait before each try, such as 30s.
    after: Span,
    /// The most tries. Default 1.
    times: Option<Tries>,
}

/// What a command line puts in place of these settings.
#[derive(Clone, Default, clap::Args)]
#[command(next_help_heading = "Scope")]
pub struct ScopeFlags {
    /// Compare only the rows for which this SQL is true, on both sides. A side's own `where` still applies.
    #[arg(long = "where", value_name = "SQL", value_parser = condition)]
    filter: Option<String>,
    /// Where the configuration's `window` starts: a date, a timestamp, a number, or such as '1d ago'.
    #[arg(long, value_name = "BOUND", allow_negative_numbers = true)]
    since: Option<Bound>,
    /// Where it ends.
    #[arg(long, value_name = "BOUND", allow_negative_numbers = true)]
    until: Option<Bound>,
    /// Wait this long, such as 30s, and read the differing keys once more.
    #[arg(long, value_name = "WAIT", value_parser = humantime::parse_duration)]
    recheck: Option<Duration>,
    /// Compare this share of the keys, such as 0.01.
    #[arg(long, value_name = "SHARE", value_parser = fraction)]
    sample_fraction: Option<f64>,
    /// Count the differing rows for each value of these columns, in place of the configuration's `segments`.
    #[arg(long, value_name = "COLUMN", value_delimiter = ',')]
    by: Vec<String>,
    /// Also compare the two catalogs, and fail on what the target lost: types, keys, defaults, indexes and more.
    #[arg(long)]
    structure: bool,
}

/// One end of a window, as it is written.
#[derive(Debug, Clone)]
pub enum Bound {
    At(Edge),
    Ago(Duration),
}

#[derive(Debug, Clone, PartialEq)]
pub enum Edge {
    /// An instant in nanoseconds, which is a whole number of microseconds.
    Instant(i128),
    Number(Exact),
}

/// One reading of this machine's clock, from which all the windows of a command are counted.
#[derive(Clone, Copy)]
pub struct Now(Duration);

#[derive(Debug, Clone)]
pub struct Window {
    pub column: String,
    pub since: Option<Edge>,
    pub until: Option<Edge>,
    /// A bound was counted back from the clock.
    pub is_relative: bool,
    /// Whether `since` was counted back from the clock.
    pub since_is_ago: bool,
    /// Set where `until` was counted back from the clock: the first instant that is more than a day past now. No row
    /// with such a time is in flight, so it is inside the window.
    pub far_future: Option<i128>,
}

#[derive(Debug, Clone, Copy)]
pub struct Sample {
    pub fraction: f64,
    pub seed: u64,
    /// The sample must pick the same keys on every backend. Otherwise a backend's own faster hash will do.
    pub is_portable: bool,
}

#[derive(Debug, Clone, Copy)]
pub struct Recheck {
    pub after: Duration,
    pub times: u32,
}

impl Now {
    pub fn read() -> Self {
        Self(SystemTime::now().duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default())
    }
}

impl FromStr for Bound {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        const LONGEST_AGO: Duration = Duration::from_secs(500 * 365 * 86_400);
        const MOST_DIGITS: u32 = 38;
        let text = text.trim();
        let ago = text.strip_suffix("ago").and_then(|span| humantime::parse_duration(span.trim()).ok());
        let instant = temporal::parse_iso(text).filter(|iso| temporal::is_ordinary(iso.nanos));
        let number = Exact::parse(text).filter(|number| number.whole_digits().max(number.scale()) <= MOST_DIGITS);
        match (ago, instant, number) {
            (Some(span), ..) if span <= LONGEST_AGO => Ok(Self::Ago(span)),
            (_, Some(iso), _) => Ok(Self::At(Edge::Instant(iso.nanos))),
            (.., Some(number)) => Ok(Self::At(Edge::Number(number))),
            _ => Err("Expected a date such as 2026-03-01, a timestamp with up to six decimals, a number, or a \
                      duration and `ago`, such as 10m ago."
                .into()),
        }
    }
}

impl Bound {
    fn edge(&self, now: Now) -> Edge {
        match self {
            Self::At(edge) => edge.clone(),
            Self::Ago(span) => Edge::Instant((now.0.as_micros() as i128 - span.as_micros() as i128) * 1000),
        }
    }
}

impl fmt::Display for Edge {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Instant(nanos) => f.write_str(&temporal::iso_text(*nanos, Layout::Shortest, true)),
            Self::Number(number) => number.fmt(f),
        }
    }
}

impl WindowSettings {
    pub(super) fn resolve(&self, now: Now) -> Window {
        let [since, until] = [&self.since, &self.until].map(|bound| bound.as_ref().map(|bound| &bound.0));
        let just_over_a_day_on = (now.0.as_micros() as i128 + 1) * 1000 + temporal::DAY;
        Window {
            column: self.column.clone(),
            since: since.map(|bound| bound.edge(now)),
            until: until.map(|bound| bound.edge(now)),
            is_relative: [since, until].iter().any(|bound| matches!(bound, Some(Bound::Ago(_)))),
            since_is_ago: matches!(since, Some(Bound::Ago(_))),
            far_future: matches!(until, Some(Bound::Ago(_))).then_some(just_over_a_day_on),
        }
    }
}

impl RecheckSettings {
    pub(super) fn resolve(&self) -> Recheck {
        Recheck { after: self.after.0, times: self.times.as_ref().map_or(1, |times| times.0) }
    }
}

impl Sample {
    /// A key's hash puts it in one of this many parts.
    pub const PARTS: u64 = 1_000_000;

    /// `None` for the whole.
    pub fn of(fraction: f64, seed: u64) -> Option<Self> {
        (fraction < 1.0).then_some(Self { fraction, seed, is_portable: true })
    }

    /// How many of the parts are compared.
    pub fn parts(self) -> u64 {
        (self.fraction * Self::PARTS as f64).ceil() as u64
    }

    /// What follows a key's text before it is hashed.
    pub fn salt(self) -> Option<String> {
        (self.seed != 0).then(|| format!("#{}", self.seed))
    }
}

fn fraction(text: &str) -> Result<f64, String> {
    Fraction::check(text.parse().unwrap_or(f64::NAN))
}

fn condition(text: &str) -> Result<String, &'static str> {
    if closes_unopened_bracket(text) {
        return Err("The filter closes a bracket that it did not open.");
    }
    Some(text.trim()).filter(|text| !text.is_empty()).map(String::from).ok_or("The filter is empty.")
}

/// Such a filter would reach outside the brackets that join it to a side's own.
fn closes_unopened_bracket(condition: &str) -> bool {
    let mut depth = 0;
    for token in Tokenizer::new(&GenericDialect, condition).tokenize().unwrap_or_default() {
        match token {
            Token::LParen => depth += 1,
            Token::RParen if depth == 0 => return true,
            Token::RParen => depth -= 1,
            _ => {}
        }
    }
    false
}

/// Narrows a side to the rows that pass both its own filter and this one.
fn add_filter(side: &mut Location, condition: &str) {
    let filter = match side {
        Location::Sql(side) => &mut side.relation.filter,
        Location::Files(Files::Plain(side)) => &mut side.r#where,
        Location::Files(Files::Delta(side)) => &mut side.r#where,
        Location::Files(Files::Iceberg(side)) => &mut side.r#where,
    };
    *filter = Some(match filter.take() {
        // Each has lines of its own, since it may end in a comment.
        Some(own) => format!("(\n{own}\n) AND (\n{condition}\n)"),
        None => condition.to_owned(),
    });
}

impl ScopeFlags {
    pub(super) fn has_filter(&self) -> bool {
        self.filter.is_some()
    }

    /// These flags, less all but `--where`.
    pub(crate) fn filter_alone(&self) -> Self {
        Self { filter: self.filter.clone(), ..Self::default() }
    }

    /// A bound is left out where there is no window, which `check_windows` reports.
    pub fn apply(&self, settings: &mut Settings) -> Result<()> {
        if let Some(condition) = &self.filter {
            let sides = [&mut settings.source, &mut settings.target].into_iter().flatten();
            sides.for_each(|side| add_filter(&mut side.location, condition));
        }
        if !self.by.is_empty() {
            settings.segments.clone_from(&self.by);
        }
        if let Some(window) = &mut settings.window {
            window.since = self.since.clone().map(WrittenBound).or(window.since.take());
            window.until = self.until.clone().map(WrittenBound).or(window.until.take());
        }
        // A configuration that skips some kinds still does.
        if self.structure && settings.structure.as_ref().and_then(StructureSetting::resolve).is_none() {
            settings.structure = Some(StructureSetting::Everything(true));
        }
        if let Some(after) = self.recheck {
            settings.recheck = Some(RecheckSettings { after: Span(after), times: None });
        }
        settings.sample_fraction = self.sample_fraction.map(Fraction).or(settings.sample_fraction.take());
        refused_setting(settings).map_or(Ok(()), |(_, message)| Err(Error::Config(message.into())))
    }

    /// Fails if a bound was given, and would do nothing.
    pub fn check_windows(&self, has_window: bool) -> Result<()> {
        let flags = [("--since", &self.since), ("--until", &self.until)];
        match flags.into_iter().find(|(_, bound)| bound.is_some() && !has_window) {
            Some((flag, _)) => Err(Error::Config(format!(
                "{flag} needs a column to apply to. Name one in the configuration, with `window: {{column: NAME}}`."
            ))),
            None => Ok(()),
        }
    }
}
