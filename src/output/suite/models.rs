//! The tables of dbt models in a pull request's comment.

use std::cmp::Reverse;
use std::collections::HashMap;

use super::{shortened, word};
use crate::base::prose::grouped;
use crate::output::finished::Finished;
use crate::output::markdown::{code, row};

const TITLES: [&str; 9] =
    ["Model", "Status", "Rows", "Added", "Removed", "Changed", "Column changes", "Drifting columns", "Note"];
pub const MOST_IN_A_CELL: usize = 10;
/// What comes before the name of a model that depends on the edited one above it.
pub const UNDER: &str = "↳ ";

pub struct ModelTable<'a> {
    caption: &'static str,
    /// Each model, with what comes before its name.
    pub rows: Vec<(&'static str, &'a Finished)>,
}

impl ModelTable<'_> {
    pub fn heading(&self) -> String {
        self.caption.to_owned() + &row(TITLES) + &row([[":---"; 2].as_slice(), &["---:"; 4], &[":---"; 3]].concat())
    }
}

/// An edited model, and the models that are listed under it, each with how many steps away it is.
struct Family<'a> {
    edited: &'a Finished,
    descendants: Vec<(usize, &'a Finished)>,
}

/// A table of the edited models, each with its descendants under it, and then one of the other models. `models` come
/// worst first.
pub fn arranged<'a>(models: &[&'a Finished]) -> Vec<ModelTable<'a>> {
    let is_edited =
        |one: &&Finished| one.comparison.iter().flat_map(|own| &own.model).any(|model| model.lineage.is_edited);
    let (edited, unedited): (Vec<_>, Vec<_>) = models.iter().copied().partition(is_edited);
    let places = HashMap::<_, _>::from_iter(edited.iter().enumerate().map(|(at, one)| (one.name(), at)));
    let mut families = Vec::from_iter(edited.iter().map(|&edited| Family { edited, descendants: Vec::new() }));
    let mut others = Vec::new();
    for one in unedited {
        let ancestors =
            one.comparison.iter().flat_map(|own| &own.model).flat_map(|model| &model.lineage.edited_ancestors);
        let listed = ancestors.filter_map(|(steps, name)| Some((*steps, *places.get(name.as_str())?)));
        // Of several edited ancestors, one that drifted is the likelier cause, and after that the nearest.
        match listed.min_by_key(|&(steps, at)| (Reverse(edited[at].verdict()), steps, at)) {
            Some((steps, at)) => families[at].descendants.push((steps, one)),
            None => others.push(("", one)),
        }
    }
    families.sort_by_key(|family| {
        let verdicts = family.descendants.iter().map(|(_, one)| one.verdict());
        Reverse(verdicts.fold(family.edited.verdict(), Ord::max))
    });
    let mut rows = Vec::new();
    for Family { edited, mut descendants } in families {
        descendants.sort_by_key(|(steps, _)| *steps);
        rows.push(("", edited));
        rows.extend(descendants.into_iter().map(|(_, one)| (UNDER, one)));
    }
    let caption_of_others = if rows.is_empty() { "" } else { "**Other models**\n\n" };
    let tables = [
        ModelTable { caption: "**Edited models**, each with the models that depend on it\n\n", rows },
        ModelTable { caption: caption_of_others, rows: others },
    ];
    tables.into_iter().filter(|table| !table.rows.is_empty()).collect()
}

/// The cells of a model's row, up to its column changes.
pub fn cells(one: &Finished) -> Vec<String> {
    let figures = one.summary.as_ref().map(|summary| {
        let [before, after] = [summary.total_rows_source, summary.total_rows_target].map(grouped);
        let rows = if before == after { after } else { format!("{before} → {after}") };
        [rows, grouped(summary.added_count), grouped(summary.removed_count), grouped(summary.changed_count)]
    });
    let columns = || one.coverage.iter().flat_map(|coverage| &coverage.columns);
    let removed = columns().flat_map(|columns| &columns.source_only).map(|name| format!("removed {}", code(name)));
    let added = columns().flat_map(|columns| &columns.target_only).map(|name| format!("added {}", code(name)));
    let retyped = one.retyped.iter().map(|(name, types)| {
        format!("{} from {} to {}", code(name), code(&types.source.to_string()), code(&types.target.to_string()))
    });
    let changes = shortened(removed.chain(retyped).chain(added).collect(), MOST_IN_A_CELL);
    [one.name().to_owned(), word(one)].into_iter().chain(figures.unwrap_or_default()).chain([changes]).collect()
}
