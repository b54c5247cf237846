//! Which groups of `totals` settle.
//!
//! A group by itself proves nothing. A row that one side lacks can move to another group, and a new row can make up for
//! it in a total that was read earlier. So a group settles only on one reading of all the groups, on both sides.

use std::collections::HashSet;

use super::states::States;
use super::{MOST_KEYS, Watch};
use crate::base::error::Result;
use crate::sides::{KeySet, OpenSides};

/// The open groups that match now. There are none if another group has begun to differ.
pub fn matching(states: &mut States, sides: &mut OpenSides, watch: &Watch<'_>) -> Result<Vec<u128>> {
    let whole = watch.compare_everything(sides)?;
    states.read_again(sides, watch)?;
    let differing = KeySet::of_few_rows(&whole.rows, &watch.plan, MOST_KEYS)?;
    if !differing.is_some_and(|differing| differing.digests().is_subset(watch.open.digests())) {
        return Ok(Vec::new());
    }
    let mut matching = watch.faultless(watch.open.digests(), &whole)?;
    // A row that the target lacks can also leave the window, and then shows in no group.
    if watch.read_plan.window.is_some() {
        let matching_first_state: HashSet<u128> = states.matching_keys(watch)?.into_iter().collect();
        matching.retain(|group| matching_first_state.contains(group));
    }
    Ok(matching)
}
