//! Which models a change edited, and which only depend on those.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};

use super::changes::Changes;
use super::manifest::Manifest;
use crate::base::pair::Pair;

/// Where a model stands in a change.
#[derive(Clone, Default)]
pub struct Lineage {
    /// The change starts here. The model is new, removed or edited, or it is the first table after an edited macro,
    /// source or ephemeral model.
    pub is_edited: bool,
    /// The edited models that it depends on, by name, each with how many steps lie between.
    pub edited_ancestors: Vec<(usize, String)>,
}

type Children<'a> = HashMap<&'a str, Vec<&'a str>>;

/// The lineage of each model that a change reaches, by its id. `names` has each table's name by its id.
pub fn of_change<'a>(
    manifests: &'a Pair<Manifest>,
    changes: &Changes<'a>,
    names: &'a BTreeMap<String, String>,
) -> HashMap<&'a str, Lineage> {
    let mut children = Children::new();
    for (id, node) in manifests.target.nodes.iter().chain(&manifests.target.functions) {
        node.depends_on.nodes.iter().for_each(|parent| children.entry(parent).or_default().push(id));
    }
    let is_in_both = |id: &str| manifests.all(|manifest| manifest.table(id).is_some());
    let mut edited = HashSet::<&str>::from_iter(names.keys().map(String::as_str).filter(|id| !is_in_both(id)));
    for &id in &changes.edited {
        if names.contains_key(id) {
            edited.insert(id);
        } else {
            let reached = descendants(id, &children, |id| names.contains_key(id));
            edited.extend(reached.into_iter().map(|(_, id)| id).filter(|id| names.contains_key(*id)));
        }
    }

    let mut lineages = HashMap::<&str, Lineage>::new();
    for &id in &edited {
        lineages.entry(id).or_default().is_edited = true;
        for (steps, below) in descendants(id, &children, |id| edited.contains(id)) {
            lineages.entry(below).or_default().edited_ancestors.push((steps, names[id].clone()));
        }
    }
    lineages
}

/// What depends on a node, each with how many steps away it is. The search does not go past a node that `is_last`.
fn descendants<'a>(start: &'a str, children: &Children<'a>, is_last: impl Fn(&str) -> bool) -> Vec<(usize, &'a str)> {
    let mut found = Vec::new();
    let mut seen = HashSet::from([start]);
    let mut waiting = VecDeque::from([(0, start)]);
    while let Some((steps, id)) = waiting.pop_front() {
        for &child in children.get(id).into_iter().flatten().filter(|child| seen.insert(**child)) {
            found.push((steps + 1, child));
            if !is_last(child) {
                waiting.push_back((steps + 1, child));
            }
        }
    }
    found
}
