//! The summary that CI posts to a job page or a pull request.

use std::fmt::Write;

use super::schema_url;
use crate::base::error::{Error, Result};

use crate::base::prose::{counted, grouped, printable};
use crate::findings::{Outcome, RowSet, Segment, Summary};
use crate::plan::structure::StructureFinding;
use crate::table::types::Type;
use crate::table::value::Value;

/// GitHub refuses a comment of more than 65,536 characters.
pub const MOST_BYTES: usize = 60_000;
/// The room that is kept free for the value table's heading and last line.
const SPARE_BYTES: usize = 200;
const MOST_VALUE_CHARACTERS: usize = 60;
const MOST_FINDINGS: usize = 20;
const MOST_FINDING_CHARACTERS: usize = 80;
const MOST_SEGMENTS: usize = 8;
const MOST_SEGMENT_VALUES: usize = 10;

/// The summary, with fewer columns and values than were asked for where those would not fit in a comment.
pub fn render(outcome: &Outcome, top_columns: usize, most_values: usize) -> Result<String> {
    let mut listed = top_columns.min(outcome.summary.column_mismatches.len());
    loop {
        let counts = counts(outcome, top_columns > 0, listed);
        let comment = comment(outcome, top_columns > 0, listed)?;
        match (MOST_BYTES - SPARE_BYTES).checked_sub(counts.len() + comment.len()) {
            Some(room) => {
                let values = values(outcome, most_values, room)?;
                let heading = if values.is_empty() { "" } else { "\n#### Changed values\n\n" };
                return Ok(counts + heading + &values + &comment);
            }
            None if listed == 0 => return Ok(counts + &comment),
            None => listed = listed * 9 / 10,
        }
    }
}

fn counts(outcome: &Outcome, lists_columns: bool, listed: usize) -> String {
    let summary = &outcome.summary;
    let mut text = format!("### Veridelta: {}\n\n", outcome.status());
    if outcome.keys_only {
        text += "_Compared inside the database, so this run holds primary keys only._\n\n";
    }
    text.extend(summary.structure_headline().map(|headline| format!("**Structure:** {headline}.\n\n")));
    text.extend(outcome.plan.caveats.iter().map(|caveat| format!("**Not covered:** {}\n\n", code(caveat))));
    let notes = outcome.coverage.notes();
    if !notes.is_empty() {
        text += "**Coverage:**\n\n";
        text.extend(notes.iter().map(|note| format!("- {}\n", short_code(note, 1000))));
        text += "\n";
    }
    text += "| Metric | Value |\n| :--- | ---: |\n";
    let accepted = (summary.accepted_count > 0).then(|| ("Accepted by the baseline", grouped(summary.accepted_count)));
    let metrics = [
        ("Match rate", format!("{:?}%", summary.match_rate_percentage)),
        ("Source rows", grouped(summary.total_rows_source)),
        ("Target rows", grouped(summary.total_rows_target)),
        ("Volume shift", format!("{}{}", summary.shift_sign(), grouped(summary.volume_shift.unsigned_abs()))),
        ("Added", grouped(summary.added_count)),
        ("Removed", grouped(summary.removed_count)),
        ("Changed", grouped(summary.changed_count)),
    ];
    text.extend(metrics.into_iter().chain(accepted).map(|(metric, value)| row([metric, &value])));
    let drifting = summary.drifting();
    if lists_columns && drifting.is_empty() {
        text += "\n#### Column-level drift\n\nNo column-level drift.\n";
    } else if lists_columns {
        text += "\n#### Column-level drift\n\n| Column | Mismatches |\n| :--- | ---: |\n";
        text.extend(drifting[..listed].iter().map(|(name, count)| row([code(name), grouped(*count)])));
        if listed < drifting.len() {
            let columns = counted(drifting.len() as u64, "column");
            let _ = writeln!(text, "\n_Showing the top {} of {columns} with drift._", grouped(listed as u64));
        }
    }
    text += &structure(summary.structure.as_deref().unwrap_or_default());
    text + &String::from_iter(summary.segments.iter().take(MOST_SEGMENTS).map(segment))
}

/// The table of the structure's findings, whose losses come first.
fn structure(findings: &[StructureFinding]) -> String {
    if findings.is_empty() {
        return String::new();
    }
    let mut text = String::from("\n#### Structure\n\n");
    text += &(row(["Finding", "Kind", "Columns", "Source", "Target"]) + &row([":---"; 5]));
    for finding in findings.iter().take(MOST_FINDINGS) {
        let columns = Some(finding.columns.join(", ")).filter(|columns| !columns.is_empty());
        let cell = |text: &Option<String>| text.as_ref().map(|text| short_code(text, MOST_FINDING_CHARACTERS));
        let cells = [&columns, &finding.source, &finding.target].map(|text| cell(text).unwrap_or_default());
        text += &row([finding.change().title().into(), finding.kind.to_string()].into_iter().chain(cells));
    }
    if findings.len() > MOST_FINDINGS {
        let _ = writeln!(text, "\n_Showing {MOST_FINDINGS} of {}._", counted(findings.len() as u64, "finding"));
    }
    text
}

fn segment(segment: &Segment) -> String {
    let mut text = format!(
        "\n#### Drift by {}\n\n| Value | Added | Removed | Changed |\n| :--- | ---: | ---: | ---: |\n",
        short_code(&segment.column, 100)
    );
    let (values, others) = segment.first(MOST_SEGMENT_VALUES);
    for value in values {
        text += &row([short_code(value.label(), MOST_VALUE_CHARACTERS)].into_iter().chain(value.counts().map(grouped)));
    }
    text + &others.map(|others| format!("\n_{others}_\n")).unwrap_or_default()
}

/// The summary as JSON, in a comment that no column name can close.
fn comment(outcome: &Outcome, lists_columns: bool, listed: usize) -> Result<String> {
    let summary = &outcome.summary;
    let shown = Summary {
        column_mismatches: summary.drifting()[..listed]
            .iter()
            .map(|(name, count)| (name.to_string(), *count))
            .collect(),
        report_summary: summary.report(outcome.status(), listed),
        segments: Vec::new(),
        structure: None,
        ..summary.clone()
    };
    let mut json = serde_json::to_value(shown).map_err(|error| Error::Internal(error.to_string()))?;
    if let (Some(fields), false) = (json.as_object_mut(), lists_columns) {
        fields.shift_remove("column_mismatches");
    }
    let escape = |json: String, c: char| json.replace(c, &format!("\\u{:04x}", u32::from(c)));
    let json = ['<', '>', '&', '\u{85}', '\u{2028}', '\u{2029}'].into_iter().fold(json.to_string(), escape);
    Ok(format!("\n<!-- veridelta-summary {}\n{json}\n-->\n", schema_url("run")))
}

/// The table of differing values, in at most `room` bytes besides its last line.
pub fn values(outcome: &Outcome, most: usize, room: usize) -> Result<String> {
    let total: u64 = outcome.summary.column_mismatches.values().sum();
    if most == 0 || total == 0 {
        return Ok(String::new());
    }
    let mut text = String::new();
    let Some(set) = outcome.changed_values() else {
        return Ok(text + "_Set `pushdown_sample_rows` to list the values of a pushdown run._\n");
    };
    let (table, shown) = value_table(outcome, set, most, room)?;
    if shown > 0 {
        text += &table;
    }
    if (shown as u64) < total {
        let _ = writeln!(text, "\n_Showing {} of {}._", grouped(shown as u64), counted(total, "changed value"));
    }
    Ok(text)
}

/// The table, and how many values it shows.
fn value_table(outcome: &Outcome, set: &RowSet, most: usize, room: usize) -> Result<(String, usize)> {
    const SHORTEST_LINE: usize = 20;
    let most = most.min(room / SHORTEST_LINE);
    let keys = set.key_count;
    let columns = &outcome.plan.values;
    let mut lowest = set.lowest_places(most)?;
    let mut values = 0;
    let counts = set.map_rows(&lowest, |cells, row| set.differing(cells, row).count())?;
    let mut needed_rows = 0;
    for count in counts {
        if values >= most {
            break;
        }
        values += count;
        needed_rows += 1;
    }
    lowest.truncate(needed_rows);
    let lines = set.map_rows(&lowest, |cells, at| {
        let cell = |place: usize| code(&literal(&cells[place].get(at), &set.types[place]));
        let line = |column: usize| {
            let sides = [cell(keys + column), cell(keys + columns.len() + column)];
            row((0..keys).map(cell).chain([code(&columns[column].name)]).chain(sides))
        };
        Vec::from_iter(set.differing(cells, at).map(line))
    })?;
    let titles =
        set.names[..keys].iter().map(|name| code(name)).chain(["Column", "Source", "Target"].map(String::from));
    let mut table = row(titles) + &row(vec![":---"; keys + 3]);
    let mut shown = 0;
    for line in lines.into_iter().flatten().take(most) {
        if table.len() + line.len() > room {
            break;
        }
        table += &line;
        shown += 1;
    }
    Ok((table, shown))
}

pub fn row<S: AsRef<str>>(cells: impl IntoIterator<Item = S>) -> String {
    cells.into_iter().fold(String::from("|"), |line, cell| line + " " + cell.as_ref() + " |") + "\n"
}

/// A value as a cell shows it. Text is quoted, so that a trailing space or an empty text shows.
fn literal(value: &Value<'_>, ty: &Type) -> String {
    let text = match value {
        Value::Text(text) | Value::Unparsed(text) => {
            let start: String = text.chars().take(MOST_VALUE_CHARACTERS).collect();
            format!("'{}'", start.escape_debug()).replace("\\\"", "\"")
        }
        _ => value.shown(ty).into_owned(),
    };
    match text.char_indices().nth(MOST_VALUE_CHARACTERS) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text,
    }
}

/// A code span of the text's start.
pub fn short_code(text: &str, most_characters: usize) -> String {
    code(&String::from_iter(text.chars().take(most_characters)))
}

/// A code span that the text cannot end, inside a table cell that it cannot end either.
pub fn code(text: &str) -> String {
    let text = printable(text).replace('|', "\\|");
    let fence = "`".repeat(text.split(|c| c != '`').map(str::len).max().unwrap_or(0) + 1);
    let is_padded = text.is_empty() || text.starts_with(['`', ' ']) || text.ends_with(['`', ' ']);
    let padding = if is_padded { " " } else { "" };
    format!("{fence}{padding}{text}{padding}{fence}")
}
