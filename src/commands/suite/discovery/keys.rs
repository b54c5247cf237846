//! The key of a discovered table.

use super::super::models::presence;
use super::{DiscoveredTable, Listing};
use crate::base::control::Control;
use crate::base::error::Result;
use crate::base::pair::{Pair, Side};
use crate::config::Comparison;
use crate::plan::Plan;
use crate::sources::db::{Pool, Presence};

/// The first constraint whose columns both sides have and no rule ignores, by the target's names. A primary key comes
/// before a unique one, and the target's before the source's. It is empty where there is none.
pub fn choose(
    table: &DiscoveredTable,
    comparison: &Comparison,
    schemas: &mut Pair<Listing>,
    control: &Control,
    pool: &Pool,
) -> Result<Vec<String>> {
    let primary = Pair::from_fn(|side| schemas[side].tables.get(&table.names[side]).cloned().unwrap_or_default());
    // Most tables have one primary key on both sides, which spares a look at their columns.
    let is_renaming = comparison.matching.rules.iter().any(|rule| rule.rename_to.is_some());
    if !is_renaming && let Some(key) = among(&primary.target, Side::Target, primary.as_ref(), comparison) {
        return Ok(key);
    }
    let stored = Pair::try_from_fn(|side| presence(comparison, side, control, pool))?;
    let holders = [Side::Target, Side::Source].into_iter().filter(|side| table.only_in != Some(side.other()));
    let usable = |key: &[String], holder: Side| {
        let columns = Pair::from_fn(|side| match &stored[side] {
            Presence::Columns(columns) => with_computed(columns, comparison, side),
            // The side is a query or a file, or its run will say why it cannot be read.
            _ if side == Side::Target && holder == Side::Source => renamed(key, comparison),
            _ => key.to_vec(),
        });
        among(key, holder, columns.as_ref(), comparison)
    };
    if let Some(key) = holders.clone().find_map(|side| usable(&primary[side], side)) {
        return Ok(key);
    }
    for side in holders {
        let Some((connection, name)) = &mut schemas[side].schema else { continue };
        let unique = connection.unique_keys(&[name.as_slice(), std::slice::from_ref(&table.names[side])].concat())?;
        if let Some(key) = unique.iter().find_map(|key| usable(key, side)) {
            return Ok(key);
        }
    }
    Ok(Vec::new())
}

/// The target's names for a key that the `holder` declares, if each of its columns is compared.
fn among(key: &[String], holder: Side, columns: Pair<&Vec<String>>, comparison: &Comparison) -> Option<Vec<String>> {
    if key.is_empty() {
        return None;
    }
    let compared = Plan::compared_names(&comparison.matching, columns.map(Vec::as_slice));
    let in_target =
        |name: &String| compared.iter().find(|pair| pair[holder] == name).map(|pair| pair.target.to_owned());
    key.iter().map(in_target).collect()
}

fn with_computed(stored: &[String], comparison: &Comparison, side: Side) -> Vec<String> {
    let computed = comparison.sql(side).into_iter().flat_map(|side| side.computed.keys());
    stored.iter().chain(computed.filter(|name| !stored.contains(name))).cloned().collect()
}

/// The source's columns by the names that `rename_to` gives them.
fn renamed(columns: &[String], comparison: &Comparison) -> Vec<String> {
    let new_name = |column: &String| {
        let mut rules = comparison.matching.rules.iter().filter(|rule| rule.column_names == [column.as_str()]);
        rules.find_map(|rule| rule.rename_to.as_ref()).unwrap_or(column).clone()
    };
    columns.iter().map(new_name).collect()
}
