//! What a project may have changed since a state. It takes in all that dbt's `state:modified+` selects.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;
use std::time::SystemTime;

use super::edits::written_at;
use super::macros::{Dependents, Macros, spread};
use super::manifest::{Macro, Manifest, Resource};
use super::variables;

/// When dbt first read something as it is now. `None` where the manifest does not say.
pub type LastEdit = Option<SystemTime>;

/// The nodes of a project that may hold other rows than in the state.
pub struct Changes<'a> {
    /// The ids of what may have changed and of all that depends on it, each with the last edit that reaches it.
    pub reached: HashMap<&'a str, LastEdit>,
    /// The ids of the nodes that count as changed only because nothing shows that they are not.
    pub in_doubt: BTreeSet<&'a str>,
    /// The ids of the nodes and sources that differ themselves, or that call a macro which does.
    pub edited: BTreeSet<&'a str>,
}

impl<'a> Changes<'a> {
    pub fn between(state: &Manifest, project: &'a Manifest, folder: &Path) -> Self {
        let macros = Macros::of(project);
        let mut origins = changed_macros(state, project);
        // Another release of dbt differs in macros that every build runs. They count only where a node calls them.
        let mut own_macros = origins.clone();
        own_macros.retain(|(_, id)| !project.is_built_in(&project.macros[*id].package_name));
        own_macros.extend(stand_ins(state, project, &macros));
        origins.extend(callers_of(own_macros, project, &macros));
        for (id, node) in project.nodes.iter().chain(&project.functions) {
            if !state.node(id).is_some_and(|earlier| is_unchanged(earlier, node, project)) {
                origins.push((node.parsed_at(), id));
            }
        }
        for (id, source) in &project.sources {
            let is_same = |old: &Resource| old.relation_name == source.relation_name && old.external == source.external;
            if !state.sources.get(id).is_some_and(is_same) {
                origins.push((source.parsed_at(), id));
            }
        }
        let mut edited = BTreeSet::from_iter(origins.iter().map(|(_, id)| *id));
        edited.retain(|id| !project.macros.contains_key(*id));
        if state.nodes.iter().any(|(id, node)| node.is_hook() && !project.nodes.contains_key(id)) {
            origins.extend(project.nodes.keys().map(|id| (None, id.as_str())));
        }
        let certain = spread(origins.clone(), dependents(project));
        let mut in_doubt = variables::in_doubt(state, project, &macros);
        for &id in &in_doubt {
            let Some(node) = project.node(id) else { continue };
            // dbt does not notice an edit of a large seed, so only its file tells of one.
            let rewritten = written_at(&folder.join(&node.original_file_path)).filter(|_| node.is_large_seed());
            origins.push((node.parsed_at().max(rewritten), id));
        }
        in_doubt.retain(|id| !certain.contains_key(id));
        Self { reached: spread(origins, dependents(project)), in_doubt, edited }
    }
}

/// For each node or macro, what dbt has recorded as using it. Besides, any table may depend on a hook at the start or
/// end of a run.
fn dependents(project: &Manifest) -> Dependents<'_> {
    let mut dependents = Dependents::new();
    let tables = Vec::from_iter(project.nodes.keys().map(String::as_str).filter(|id| project.table(id).is_some()));
    for (id, node) in project.nodes.iter().chain(&project.functions) {
        let parents = node.depends_on.nodes.iter().filter(|_| !node.is_hook());
        for used in parents.chain(&node.depends_on.macros) {
            dependents.entry(used).or_default().push(id);
        }
        if node.is_hook() {
            dependents.entry(id).or_default().extend(&tables);
        }
    }
    for (id, one) in &project.macros {
        one.depends_on.macros.iter().for_each(|called| dependents.entry(called).or_default().push(id));
    }
    dependents
}

/// The macros that are new, that differ, or that dispatch to others than before.
fn changed_macros<'a>(state: &Manifest, project: &'a Manifest) -> Vec<(LastEdit, &'a str)> {
    let is_same = |earlier: &Macro, own: &Macro| {
        earlier.macro_sql == own.macro_sql && earlier.depends_on.macros == own.depends_on.macros
    };
    let differing =
        project.macros.iter().filter(|(id, own)| !state.macros.get(*id).is_some_and(|earlier| is_same(earlier, own)));
    differing.map(|(id, own)| (own.parsed_at(), id.as_str())).collect()
}

/// The macros that now answer in place of one that is gone.
fn stand_ins<'a>(state: &Manifest, project: &Manifest, macros: &Macros<'a>) -> Vec<(LastEdit, &'a str)> {
    let gone = state
        .macros
        .iter()
        .filter(|(id, one)| !project.macros.contains_key(*id) && !state.is_built_in(&one.package_name));
    gone.flat_map(|(_, one)| macros.named(&one.name, false)).map(|id| (None, id)).collect()
}

/// The nodes that may call one of these macros, even where dbt has not recorded it.
fn callers_of<'a>(
    changed: Vec<(LastEdit, &'a str)>,
    project: &'a Manifest,
    macros: &Macros<'a>,
) -> Vec<(LastEdit, &'a str)> {
    let reached = spread(changed, macros.callers());
    let last_edit = |node: &Resource| {
        let called = [macros.in_code(node), macros.in_build(node)].concat();
        called.iter().filter_map(|id| reached.get(id)).max().copied()
    };
    let nodes = project.nodes.iter().chain(&project.functions);
    nodes.filter_map(|(id, node)| Some((last_edit(node)?, id.as_str()))).collect()
}

/// Whether a node has the code, the settings and the parents that it had, and still has the macros that it called.
fn is_unchanged(earlier: &Resource, node: &Resource, project: &Manifest) -> bool {
    let [before, after] = [earlier, node]
        .map(|node| node.unrendered_config.iter().filter(|(name, _)| !["tags", "group"].contains(&name.as_str())));
    let has_same_rows = node.resource_type != "seed" || earlier.checksum == node.checksum;
    has_same_rows
        && earlier.raw_code == node.raw_code
        && before.eq(after)
        && earlier.contract["checksum"] == node.contract["checksum"]
        && earlier.arguments == node.arguments
        && earlier.returns == node.returns
        && earlier.depends_on.nodes == node.depends_on.nodes
        && earlier.depends_on.macros.iter().all(|id| project.macros.contains_key(id))
}
