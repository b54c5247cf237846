//! What drafted rules did to each column, from two runs: one without them and one with them.

use std::collections::HashMap;

use xxhash_rust::xxh3::Xxh3;

use crate::base::control::Control;
use crate::base::error::Result;
use crate::findings::{Kind, Outcome, RowSets};
use crate::table::frame;
use crate::table::value::Value;

const EXAMPLES: usize = 3;
/// What a key takes in a table of them, besides its flags.
const KEY_BYTES: usize = 64;

/// What a drafted rule did to one column.
#[derive(Clone, Default)]
pub struct Effect {
    /// The rows on which the column differs today.
    pub differing: u64,
    /// The rows on which it differs today, and matches under the draft.
    pub explained: u64,
    /// The rows on which it differs under the draft.
    still_differing: u64,
    /// The lowest keys of the explained rows.
    pub examples: Vec<Vec<Value<'static>>>,
}

impl Effect {
    /// Whether some rows stop differing, and none starts to.
    pub fn only_helps(&self) -> bool {
        self.explained > 0 && self.still_differing == self.differing - self.explained
    }

    /// Counts a row as explained, and keeps its key if that is among the lowest.
    fn explain(&mut self, key: &[Value<'_>]) {
        let is_lower = |other: &Vec<Value<'_>>| {
            let mut orders = other.iter().zip(key).map(|(a, b)| a.key_order(b));
            orders.find(|order| order.is_ne()).is_some_and(|order| order.is_lt())
        };
        self.explained += 1;
        let place = self.examples.partition_point(is_lower);
        if place < EXAMPLES {
            self.examples.insert(place, key.iter().map(|value| value.clone().into_owned()).collect());
            self.examples.truncate(EXAMPLES);
        }
    }
}

/// The effect on each column that `tried` compared. `columns` has their places among those of `today`.
pub fn effects(
    today: &Outcome,
    columns: &[usize],
    tried: &RowSets,
    tried_width: usize,
    control: &Control,
) -> Result<Vec<Effect>> {
    let width = columns.len();
    let mut effects = vec![Effect::default(); columns.len()];
    // Each pass takes the share of the keys that fits in memory.
    let bytes = tried.of(Kind::Changed).len() * (KEY_BYTES + width);
    let passes = bytes.div_ceil(control.memory.share(8).max(1 << 20)).max(1) as u64;
    for pass in 0..passes {
        let mut starts = HashMap::new();
        let mut flags = Vec::new();
        each_changed_row(tried, tried_width, &Vec::from_iter(0..width), control, |key, differs| {
            let digest = digest(key);
            if digest % passes == pass {
                starts.insert(digest, flags.len());
                flags.extend_from_slice(differs);
                for (effect, differs) in effects.iter_mut().zip(differs) {
                    effect.still_differing += u64::from(*differs);
                }
            }
        })?;
        each_changed_row(&today.rows, today.plan.values.len(), columns, control, |key, differs| {
            let digest = digest(key);
            if digest % passes == pass {
                let start = starts.get(&digest);
                for (place, effect) in effects.iter_mut().enumerate().filter(|(place, _)| differs[*place]) {
                    effect.differing += 1;
                    if !start.is_some_and(|start| flags[start + place]) {
                        effect.explain(key);
                    }
                }
            }
        })?;
    }
    Ok(effects)
}

/// Shows each changed row's key, and whether it differs in each of these compared columns.
fn each_changed_row(
    rows: &RowSets,
    compared_width: usize,
    columns: &[usize],
    control: &Control,
    mut see: impl FnMut(&[Value<'_>], &[bool]),
) -> Result<()> {
    let changed = rows.of(Kind::Changed);
    for batch in changed.batches.iter() {
        control.cancel.check()?;
        let batch = batch?;
        let keys = changed.cells(&batch[..changed.key_count])?;
        let flags = &batch[batch.len() - compared_width..];
        let mut matches = columns.iter().map(|&at| Ok(flags[at].bool()?.iter())).collect::<Result<Vec<_>>>()?;
        for row in 0..frame::height(&batch) {
            let differs = Vec::from_iter(matches.iter_mut().map(|column| column.next() == Some(Some(false))));
            see(&Vec::from_iter(keys.iter().map(|cells| cells.get(row))), &differs);
        }
    }
    Ok(())
}

fn digest(key: &[Value<'_>]) -> u64 {
    let mut hasher = Xxh3::new();
    for value in key {
        hasher.update(value.to_json().as_bytes());
        hasher.update(b",");
    }
    hasher.digest()
}
