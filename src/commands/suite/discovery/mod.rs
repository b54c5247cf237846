//! Pairs the tables of two sides, each of which is a schema or a folder of exports.
//!
//! [`discover`] takes a suite's `discover` settings, and gives a comparison for each table, with what it left out. Read
//! this file first. `listing.rs` lists one side's tables, and `keys.rs` finds each table's key.

mod keys;
mod listing;

use std::collections::{BTreeMap, BTreeSet};

use self::listing::Listing;
use super::{Obstacle, SuiteEntry};
use crate::base::control::{Control, Event};
use crate::base::error::{Error, Result};
use crate::base::pair::{Pair, Side};
use crate::base::prose::listed;
use crate::config::{Comparison, Discovery, Keying, Location};
use crate::output::suite::LeftOut;
use crate::plan::squashed;
use crate::sources::db::Pool;

/// A table of either schema.
struct DiscoveredTable {
    /// The table's name on each side. Where one side lacks it, both are the other's name.
    names: Pair<String>,
    only_in: Option<Side>,
}

/// An entry for each table of either schema that no listed comparison stands for.
pub fn discover(
    discovery: &Discovery,
    given: &[Comparison],
    control: &Control,
    pool: &Pool,
) -> Result<(Vec<SuiteEntry>, LeftOut)> {
    let mut schemas = Pair::try_from_fn(|side| Listing::read(discovery, side, control, pool))?;
    let found = paired(schemas.as_ref().map(|schema| &schema.tables), discovery.template.matching.loose_names);
    let maybe_hidden_in = check_is_complete(discovery, &found, &mut schemas, control)?;
    let mut overrides = vec![None; found.len()];
    for own in &discovery.overrides {
        let at = named(&found, &own.name).filter(|at| overrides[*at].is_none()).ok_or_else(|| {
            Error::Config(format!(
                "The comparison '{}' leaves its tables to `discover`, which has no such table for it. Give both sides a \
                 `table`, or take one of these names: {}.",
                own.name,
                listed(found.iter().map(|table| &table.names.source))
            ))
        })?;
        overrides[at] = Some(own);
    }
    let replaced = BTreeSet::from_iter(given.iter().filter_map(|comparison| named(&found, &comparison.name)));
    let mut entries = Vec::new();
    let mut overridden = Vec::new();
    let mut left_out = LeftOut { maybe_hidden_in, ..LeftOut::default() };
    for (at, (table, own)) in
        found.iter().zip(overrides).enumerate().filter(|(at, (_, own))| own.is_some() || !replaced.contains(at))
    {
        let names = table.names.as_ref().map(String::as_str);
        let only_in = table.only_in.filter(|side| own.is_none_or(|own| !own.has_rows[side.other()]));
        let is_admitted = own.is_some() || discovery.admits(names);
        let exports = Pair::from_fn(|side| schemas[side].exports.get(names[side]).cloned());
        let tables = Pair::from_fn(|side| (names[side], exports[side].as_ref()));
        let mut comparison = discovery.comparison(tables, &[], own)?;
        let needs_key = is_admitted && only_in.is_none();
        let key = if needs_key { keys::choose(table, &comparison, &mut schemas, control, pool)? } else { Vec::new() };
        if !key.is_empty() {
            comparison = discovery.comparison(tables, &key, own)?;
        }
        let lacks_key =
            only_in.is_none() && key.is_empty() && comparison.matching.keying() == Keying::Keyless && own.is_none();
        let entry = SuiteEntry { comparison, obstacle: only_in.map(Obstacle::OnlyIn), lacks_key };
        if own.is_some() { overridden.push(entry) } else { entries.push((at, entry, is_admitted)) }
    }

    let covering = Vec::from_iter(given.iter().chain(overridden.iter().map(|entry| &entry.comparison)));
    entries.retain(|(at, entry, _)| {
        let sides = found[*at].only_in.map_or(Side::BOTH.to_vec(), |side| vec![side]);
        !covering.iter().any(|other| sides.iter().all(|side| has_same_table(other, &entry.comparison, *side)))
    });
    for side in Side::BOTH {
        let is_compared = |view: &&String| {
            let unlisted = discovery.comparison(Pair::from_fn(|_| (view.as_str(), None)), &[], None);
            unlisted.is_ok_and(|unlisted| covering.iter().any(|other| has_same_table(other, &unlisted, side)))
        };
        left_out.views.extend(schemas[side].views.iter().filter(|view| !is_compared(view)).cloned());
    }
    left_out.views.sort();
    left_out.views.dedup();
    let mut all = Vec::new();
    for (_, entry, is_admitted) in entries {
        if is_admitted { all.push(entry) } else { left_out.excluded.push(entry.comparison.name) }
    }
    all.extend(overridden);
    all.sort_by(|a, b| a.comparison.name.cmp(&b.comparison.name));
    Ok((all, left_out))
}

/// Fails where a table that the suite asks for could be missed. Gives the schemas of which that cannot be known.
fn check_is_complete(
    discovery: &Discovery,
    found: &[DiscoveredTable],
    schemas: &mut Pair<Listing>,
    control: &Control,
) -> Result<Vec<String>> {
    let tables = Vec::from_iter(found.iter().map(|table| table.names.as_ref().map(String::as_str)));
    let idle = discovery.idle_includes(&tables);
    if !idle.is_empty() {
        return Err(Error::Config(format!(
            "In `discover`, `include` has {}, which fits no table that this user can see. Correct the name, grant access \
             to the table, or for a view set `views: true`. The tables are {}.",
            listed(idle),
            listed(tables.iter().map(|names| names.source))
        )));
    }
    // It leaves out nothing, and may be meant for tables that come and go.
    for pattern in discovery.idle_excludes(&tables) {
        control.tell(Event::Warning(&format!("In `discover`, the `exclude` pattern '{pattern}' fits no table.")));
    }
    let mut unsure = Vec::new();
    for side in Side::BOTH.into_iter().filter(|_| !discovery.names_every_table()) {
        let Some((connection, name)) = &mut schemas[side].schema else { continue };
        let shown = discovery.schemas[side].join(".");
        match connection.lists_every_table(name)? {
            Some(true) => {}
            Some(false) => {
                return Err(Error::Connector(format!(
                    "This user has no privilege on the whole of the {side}'s schema '{shown}', so the server hides the \
                     tables that were not granted, and they would never be compared. Grant SELECT on the whole schema, or \
                     name each table in `include` under `discover`, with no wildcard."
                )));
            }
            None => unsure.push(shown),
        }
    }
    unsure.dedup();
    Ok(unsure)
}

/// The place of the table that a name stands for: the one of that name, or else the only one that differs just in case.
fn named(found: &[DiscoveredTable], name: &str) -> Option<usize> {
    let exact = Side::BOTH.into_iter().find_map(|side| found.iter().position(|table| table.names[side] == name));
    let mut alike = (0..found.len()).filter(|&at| found[at].names.any(|own| own.to_lowercase() == name.to_lowercase()));
    exact.or_else(|| alike.next().filter(|_| alike.next().is_none()))
}

fn has_same_table(a: &Comparison, b: &Comparison, side: Side) -> bool {
    match (a.locations()[side], b.locations()[side]) {
        (Some(Location::Sql(a)), Some(Location::Sql(b))) => a.relation.rows == b.relation.rows && a.reaches(b),
        (Some(Location::Files(a)), Some(Location::Files(b))) => a.path().is_some() && a.path() == b.path(),
        _ => false,
    }
}

/// Every table of either schema. Tables pair by exact name, then by one that differs only in case, and then loosely if
/// `is_loose`.
fn paired(tables: Pair<&BTreeMap<String, Vec<String>>>, is_loose: bool) -> Vec<DiscoveredTable> {
    let mut left = tables.map(|tables| BTreeSet::from_iter(tables.keys().cloned()));
    let mut found = Vec::new();
    let mut forms: Vec<fn(&str) -> String> = vec![str::to_owned, str::to_lowercase];
    if is_loose {
        forms.push(squashed);
    }
    for form in forms {
        let mut alike = BTreeMap::<String, Pair<Vec<String>>>::new();
        for side in Side::BOTH {
            left[side].iter().for_each(|name| alike.entry(form(name)).or_default()[side].push(name.clone()));
        }
        for names in alike.into_values().filter(|names| names.all(|names| names.len() == 1)) {
            let names = names.map(|names| names.concat());
            left.source.remove(&names.source);
            left.target.remove(&names.target);
            found.push(DiscoveredTable { names, only_in: None });
        }
    }
    for side in Side::BOTH {
        found.extend(
            left[side]
                .iter()
                .map(|name| DiscoveredTable { names: Pair::from_fn(|_| name.clone()), only_in: Some(side) }),
        );
    }
    found
}
