//! Files with backslash escapes. Each is rewritten as ordinary CSV, so that the rest of the reader knows one syntax, and
//! the same bytes on two sides are the same values.
//!
//! Writers disagree: `D:\new` is a path from Spark, and two lines from Postgres. Unless the options leave only one
//! [`Style`], a side's files are tried in each, and must show which they have. Read [`rewritten`] first. `rewriter` reads
//! one file in one style.

mod rewriter;

use std::io::{self, BufWriter, Write};

use rayon::prelude::*;
use xxhash_rust::xxh3::Xxh3;

use self::rewriter::{Fault, Rewriter, Signs};
use super::{HEADER_BYTES, header};
use crate::base::control::Control;
use crate::base::error::{Error, Result};
use crate::config::{EscapesIn, FileOptions};
use crate::sources::files::text::{Buffer, Text};
use crate::sources::files::{Opening, unreadable};

/// What stands for NULL in a rewritten file. A text that has a backslash is quoted there.
pub const NULL_MARK: &str = "\\N";

const ADVICE: &str =
    r"If the file escapes with backslashes, as MySQL, Postgres and Spark do, set `options: {escape_char: '\'}`.";
const STYLES: &str = "Beside `escape_char`, set `quote_char: null` for Postgres's text format or MySQL's default, \
                      `escapes_in: all_fields` and `quote_char` for MySQL's ENCLOSED BY, or `escapes_in: quoted_fields` for Spark.";
/// How far from a damaged row a backslash is looked for.
const NEAR_BYTES: usize = 4096;

/// How a writer uses its escapes.
#[derive(Clone, Copy, PartialEq)]
enum Style {
    /// Postgres's text format, and MySQL's default. Every field has escapes, and a quote is a character like any other.
    Unquoted,
    /// MySQL's with ENCLOSED BY. Every field has escapes, and each text is in quotes.
    Enclosed,
    /// Spark's, and Postgres's CSV with ESCAPE. Only a quoted field has escapes, for a quote and for a backslash.
    InQuotes,
}

/// All that decides how an escaped file is read.
#[derive(Clone, Copy)]
struct Dialect<'a> {
    style: Style,
    escape: u8,
    separator: u8,
    options: &'a FileOptions,
}

/// Why a side's files cannot be read in one style.
struct Failure {
    /// How far the reading got, as the file's place and the row.
    reach: (usize, u64),
    error: Error,
}

/// What all of a side's files come to in one style.
struct Trial {
    style: Style,
    signs: Signs,
    /// The hash of the rewritten files.
    digest: u128,
}

/// The advice for a damaged row at this place in a text. It is empty unless escapes could be the cause.
pub fn advice(text: &str, at: usize) -> &'static str {
    let near = &text.as_bytes()[at.saturating_sub(NEAR_BYTES)..text.len().min(at + NEAR_BYTES)];
    if near.contains(&b'\\') { ADVICE } else { "" }
}

/// The files as ordinary CSV, and their separator.
pub fn rewritten(texts: Vec<Text>, escape: u8, options: &FileOptions, opening: Opening<'_>) -> Result<(Vec<Text>, u8)> {
    let control = opening.control;
    let separator = separator_of(&texts[0], options, opening)?;
    let dialect = |style| Dialect { style, escape, separator, options };
    let style = match allowed_styles(options)[..] {
        [only] => only,
        ref several => {
            let trials = several.par_iter().map(|&style| try_out(&texts, dialect(style), control)).collect();
            control.cancel.check()?;
            choose(trials, separator, &texts[0].original.name)?
        }
    };
    Ok((texts.into_iter().map(|text| rewrite(text, dialect(style), control)).collect::<Result<_>>()?, separator))
}

fn separator_of(text: &Text, options: &FileOptions, opening: Opening<'_>) -> Result<u8> {
    if let Some(separator) = &options.separator {
        return Ok(separator.0);
    }
    let mut buffer = Buffer::default();
    let start = text.open()?.read(text.start, HEADER_BYTES, &mut buffer)?;
    let is_whole = text.start + start.len() as u64 == text.end;
    // A tab is the databases' own separator, and a row that has one may well have more commas.
    let first_line = start.lines().nth(options.skip_rows.unwrap_or(0) as usize).unwrap_or_default();
    if options.has_header == Some(false) && first_line.contains('\t') {
        return Ok(b'\t');
    }
    let found = header::find(start, is_whole, options, opening)
        .or_else(|| header::find(start, is_whole, &FileOptions { quote_char: Some(None), ..options.clone() }, opening));
    Ok(found.filter(|header| header.names.len() > 1).map_or(b'\t', |header| header.syntax.separator))
}

fn allowed_styles(options: &FileOptions) -> Vec<Style> {
    let is_quote_stated = matches!(options.quote_char, Some(Some(_)));
    match options.escapes_in {
        _ if options.quote().is_none() => vec![Style::Unquoted],
        Some(EscapesIn::QuotedFields) => vec![Style::InQuotes],
        Some(EscapesIn::AllFields) if is_quote_stated => vec![Style::Enclosed],
        Some(EscapesIn::AllFields) => vec![Style::Unquoted, Style::Enclosed],
        None if is_quote_stated => vec![Style::Enclosed, Style::InQuotes],
        None => vec![Style::Unquoted, Style::Enclosed, Style::InQuotes],
    }
}

/// Reads every file in one style.
fn try_out(texts: &[Text], dialect: Dialect<'_>, control: &Control) -> Result<Trial, Failure> {
    let mut signs = Signs::default();
    let mut hash = Xxh3::new();
    for (at, text) in texts.iter().enumerate() {
        let input = text.reader().map_err(|error| Failure { reach: (at, 0), error })?;
        let keep = |row: &[u8]| {
            hash.update(row);
            Ok(())
        };
        let outcome = Rewriter::new(input, dialect, &mut signs).run(keep, &control.cancel);
        outcome.map_err(|(row, fault)| Failure { reach: (at, row), error: error_of(text, row, fault) })?;
    }
    Ok(Trial { style: dialect.style, signs, digest: hash.digest128() })
}

/// The style that the files show. It fails where two styles are likely, and give other values.
fn choose(outcomes: Vec<Result<Trial, Failure>>, separator: u8, name: &str) -> Result<Style> {
    let mut trials = Vec::new();
    let mut faults = Vec::new();
    for outcome in outcomes {
        match outcome {
            Ok(trial) => trials.push(trial),
            Err(fault) => faults.push(fault),
        }
    }
    if trials.is_empty()
        && let Some(furthest) = faults.into_iter().max_by_key(|failure| failure.reach)
    {
        return Err(furthest.error);
    }
    let could_be_enclosed = trials.iter().any(|trial| trial.style == Style::Enclosed);
    let flaws: [fn(&Trial) -> bool; 2] = [|trial| trial.signs.is_ragged, Trial::is_unlike_its_writer];
    for is_flawed in flaws {
        if !trials.iter().all(is_flawed) {
            trials.retain(|trial| !is_flawed(trial));
        }
    }
    likeliest(&trials, separator == b'\t', could_be_enclosed).ok_or_else(|| {
        unreadable(name, "its backslashes, quotes or empty fields mean different things to different writers")
            .advising(STYLES)
    })
}

/// The one style among these that is beyond doubt, if there is one.
fn likeliest(trials: &[Trial], has_tabs: bool, could_be_enclosed: bool) -> Option<Style> {
    let signs_in = |style| trials.iter().find(|trial| trial.style == style).map(|trial| &trial.signs);
    let first = &trials[0];
    if first.style == Style::InQuotes {
        // It is the only style left. In it, \N would be text, which takes good evidence.
        let is_in_doubt = first.signs.has_null_mark && (could_be_enclosed || !first.signs.has_quoted_field);
        return if is_in_doubt || first.signs.may_end_in_escape { None } else { Some(first.style) };
    }
    if trials.iter().all(|trial| trial.digest == first.digest) {
        return Some(first.style);
    }
    if trials.iter().any(|trial| trial.signs.has_quoted_field) {
        // With tabs it could as well be a Postgres column of JSON strings, whose quotes are part of its values.
        let could_be_unquoted = has_tabs && signs_in(Style::Unquoted).is_some();
        let quotes_every_text = signs_in(Style::Enclosed).is_some_and(|signs| !signs.has_bare_text);
        return if quotes_every_text && !could_be_unquoted { Some(Style::Enclosed) } else { None };
    }
    let signs = &first.signs;
    let is_from_database = signs.has_null_mark || signs.has_escaped_break || (has_tabs && signs.has_escape);
    if is_from_database || signs_in(Style::InQuotes).is_none() { Some(first.style) } else { None }
}

impl Trial {
    /// Whether the files hold something that the style's writers never write.
    fn is_unlike_its_writer(&self) -> bool {
        let signs = &self.signs;
        signs.has_stray_quote || (self.style == Style::Enclosed && signs.has_quoted_field && signs.has_empty_field)
    }
}

fn rewrite(text: Text, dialect: Dialect<'_>, control: &Control) -> Result<Text> {
    let failed = |error: io::Error| unreadable(&text.original.name, error);
    let mut signs = Signs::default();
    let mut copy = BufWriter::new(tempfile::tempfile().map_err(failed)?);
    let keep = |row: &[u8]| copy.write_all(row);
    let outcome = Rewriter::new(text.reader()?, dialect, &mut signs).run(keep, &control.cancel);
    control.cancel.check()?;
    outcome.map_err(|(row, fault)| error_of(&text, row, fault))?;
    if signs.has_doubtful_return {
        let cause = "its first row ends in a carriage return, which MySQL would also write for a value that ends in one. Set \
                     `line_ending: crlf` if it ends the row, or `line_ending: lf` if it is part of the value";
        return Err(unreadable(&text.original.name, cause));
    }
    let file = copy.into_inner().map_err(|error| failed(error.into_error()))?;
    let copy = text.original.copies.keep(file).map_err(failed)?;
    Ok(text.rewritten_as(copy))
}

fn error_of(text: &Text, row: u64, fault: Fault) -> Error {
    let name = &text.original.name;
    match fault {
        Fault::Io(error) => unreadable(name, error),
        Fault::Syntax(cause) => unreadable(name, format!("row {row} {cause}")).advising(STYLES),
    }
}
