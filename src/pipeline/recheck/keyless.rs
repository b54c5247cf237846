//! Which rows settle where there is no key.
//!
//! An edit turns one row into another, so the watched rows alone prove nothing. A row that the target should not have
//! can become one that is not watched, and a row that it has can become a copy of the one that it lacks.

use super::Watch;
use crate::base::error::Result;
use crate::findings::Kind;
use crate::sides::{KeySet, OpenSides};

/// Those of the `matching` rows that no longer differ. There are none if the target has a new row that is extra or wrong.
pub fn confirmed(matching: Vec<u128>, sides: &mut OpenSides, watch: &Watch<'_>) -> Result<Vec<u128>> {
    if matching.is_empty() {
        return Ok(matching);
    }
    let whole = watch.compare_everything(sides)?;
    let wrong_in_target = KeySet::of_kinds(&whole.rows, &[Kind::Added, Kind::Changed], &watch.plan)?;
    if !wrong_in_target.digests().is_subset(watch.open.digests()) {
        return Ok(Vec::new());
    }
    watch.faultless(&matching, &whole)
}
