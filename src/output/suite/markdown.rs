//! The suite's summary in Markdown, which is as much as a comment on a pull request holds.

use super::{Overview, TITLES, cells, drifting_columns, headline, models, verdict_in_words, worst_first};
use crate::base::error::Error;
use crate::base::prose::counted;
use crate::output::finished::Finished;
use crate::output::markdown::{MOST_BYTES, code, row, short_code};

/// The room that is kept free for headings, and for the lines that say what did not fit.
const SPARE_BYTES: usize = 800;
const MOST_HINT_CHARACTERS: usize = 500;

pub fn markdown(overview: &Overview<'_>) -> String {
    let &Overview { all, is_of_models, .. } = overview;
    let mut text = format!("### Veridelta: {}\n\n{}.\n\n", verdict_in_words(all), headline(all));
    text.extend(overview.uncovered().iter().map(|line| format!("**Not covered:** {}\n\n", short_code(line, 2000))));

    // Where not every row fits, the worst comparisons are the ones that stay, however they are then arranged.
    let mut room = (MOST_BYTES - SPARE_BYTES).saturating_sub(text.len());
    let mut shown = Vec::new();
    for one in worst_first(all) {
        let Some(rest) = room.checked_sub(line(one, is_of_models, models::UNDER).len()) else { break };
        room = rest;
        shown.push(one);
    }
    if is_of_models {
        let tables = models::arranged(&shown);
        for table in &tables {
            text += &table.heading();
            text.extend(table.rows.iter().map(|(mark, one)| line(one, true, mark)));
            text += "\n";
        }
        shown = tables.into_iter().flat_map(|table| table.rows).map(|(_, one)| one).collect();
    } else {
        text += &row(TITLES.into_iter().chain(["Drifting columns", "Note"]));
        text += &row([[":---"; 3].as_slice(), &["---:"; 5], &[":---"; 2]].concat());
        text.extend(shown.iter().map(|one| line(one, false, "")));
        text += "\n";
    }
    if shown.len() < all.len() {
        text += &format!("_Showing {} of {}._\n\n", shown.len(), all.len());
    }

    let mut unshown = 0;
    for section in shown.into_iter().filter_map(details) {
        match room.checked_sub(section.len()) {
            Some(rest) => {
                room = rest;
                text += &section;
            }
            None => unshown += 1,
        }
    }
    if unshown > 0 {
        text += &format!("_The hints and values of {} do not fit._\n", counted(unshown, "more comparison"));
    }
    text.trim_end().to_owned() + "\n"
}

/// A comparison's row of the table, with `mark` before its name.
fn line(one: &Finished, is_model: bool, mark: &str) -> String {
    // A comment is public, and a backend's own words may quote a value.
    let note = one.error.as_ref().map(Error::in_own_words).or_else(|| one.note());
    let findings = one.structure_lines().into_iter().map(|line| format!("{}.", line.trim_end_matches('.')));
    let note = Vec::from_iter(note.into_iter().chain(findings).chain(one.notes_in_suite())).join(" ");
    let mut cells = if is_model { models::cells(one) } else { cells(one) };
    cells[0] = format!("{mark}{}", code(&cells[0]));
    cells.push(drifting_columns(one, models::MOST_IN_A_CELL, code));
    let longest_note = if one.error.is_some() { 300 } else { 2000 };
    cells.push(if note.is_empty() { note } else { short_code(&note, longest_note) });
    row(cells)
}

/// The section with a comparison's hints and changed values, if it has either.
fn details(one: &Finished) -> Option<String> {
    let excerpt = one.excerpt.as_ref().filter(|_| one.error.is_none())?;
    let hints = excerpt.hints.iter().map(|hint| format!("- **Hint:** {}\n", short_code(hint, MOST_HINT_CHARACTERS)));
    let mut parts = vec![String::from_iter(hints), excerpt.values.clone()];
    parts.retain(|part| !part.is_empty());
    (!parts.is_empty()).then(|| format!("#### {}\n\n{}\n", code(one.name()), parts.join("\n")))
}
