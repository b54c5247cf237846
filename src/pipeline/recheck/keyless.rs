//! Which rows settle where there is no key.
//!
//! An edit turns one row into another, so the watched rows alone prove nothing. A row that the target should not have
//! can become one that is not watched, and a row that it has can become a copy of the one that it lacks.

use super::Watch;
use crate::base::error::Result;
use crate::findings::{Findings, Kind};
use crate::sides::{KeySet, OpenSides};

/// Gives the watched rows that may settle, by their digests.
///
/// `matching` are those that the target now holds as the source first did. This compares both whole sides again, and
/// keeps the ones that match there too. It keeps none if that comparison finds new drift in any other row.
pub fn confirmed(matching: Vec<u128>, sides: &mut OpenSides, watch: &Watch<'_>) -> Result<Vec<u128>> {
    if matching.is_empty() {
        return Ok(matching);
    }
    let whole = watch.compare_everything(sides)?;
    if has_new_drift(&whole, watch)? {
        return Ok(Vec::new());
    }
    watch.faultless(&matching, &whole)
}

/// Whether a row has begun to differ, other than by an insert that is still in flight.
fn has_new_drift(whole: &Findings, watch: &Watch<'_>) -> Result<bool> {
    let has_new = |kinds: &[Kind]| -> Result<bool> {
        let differing = KeySet::of_kinds(&whole.rows, kinds, &watch.plan)?;
        Ok(!differing.digests().is_subset(watch.open.digests()))
    };
    if has_new(&[Kind::Added, Kind::Changed])? {
        return Ok(true);
    }
    let source_growth = whole.tally.rows.source.saturating_sub(watch.first_source_rows);
    let lacked_by_target = whole.tally.unpaired.source;
    Ok(lacked_by_target > source_growth && has_new(&[Kind::Removed])?)
}
