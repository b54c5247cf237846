//! Which rows settle where there is no key.
//!
//! An edit turns one row into another, so the watched rows alone prove nothing. A row that the target should not have
//! can become one that is not watched, and a row that it has can become a copy of the one that it lacks.

use super::Watch;
use crate::base::error::Result;
use crate::findings::Kind;
use crate::sides::{KeySet, OpenSides};

/// Those of the `matching` rows that the target does not lack now. There are none if it has a new extra row.
pub fn confirmed(mut matching: Vec<u128>, sides: &mut OpenSides, watch: &Watch<'_>) -> Result<Vec<u128>> {
    if matching.is_empty() {
        return Ok(matching);
    }
    let whole = watch.compare_everything(sides)?;
    let extra = KeySet::of_kind(&whole.rows, Kind::Added, &watch.plan)?;
    if !extra.digests().is_subset(watch.open.digests()) {
        return Ok(Vec::new());
    }
    let missing = KeySet::of_kind(&whole.rows, Kind::Removed, &watch.plan)?;
    matching.retain(|row| !missing.digests().contains(row));
    Ok(matching)
}
