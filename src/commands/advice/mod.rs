//! Explains drift, and proposes the rules that would forgive it. Nothing here changes a verdict.
//!
//! This folder takes the differing values that a run kept as evidence. It gives hints (`hints.rs`), rules
//! (`suggest.rs`) and value maps (`crosswalk.rs`). Read `hints.rs` first, and then `draft.rs`, which is how all three
//! try a rule out.

mod causes;
pub mod crosswalk;
mod draft;
mod effects;
mod encodings;
mod formats;
mod hints;
mod places;
mod spellings;
pub mod suggest;
mod tolerances;
mod zones;

pub use draft::{Fields, entries_yaml, rules_yaml};
pub use hints::{HINT_PAIRS, hints};

use crate::base::control::{Control, Event};
use crate::base::error::{Error, Result};
use crate::config::{Comparison, Feature, Matching};
use crate::findings::Scope;

pub fn check_share(name: &str, share: f64, floor: f64) -> Result<()> {
    let is_valid = share > floor && share <= 1.0;
    if is_valid { Ok(()) } else { Err(Error::Config(format!("`{name}` must be above {floor} and at most 1."))) }
}

/// Whether rows can pair though they differ, which takes a key and single rows.
pub fn has_rows_to_study(comparison: &Comparison) -> bool {
    comparison.check_together(&[Feature::Study]).is_ok()
}

/// The comparison that a command which proposes rules runs. It needs rows that pair though they differ.
fn to_study(comparison: &Comparison, command: &str, control: &Control) -> Result<Comparison> {
    comparison.check_together(&[Feature::Study])?;
    Scope::of(comparison).iter().flat_map(Scope::caveats).for_each(|caveat| control.tell(Event::Warning(&caveat)));
    if comparison.recheck.is_some() {
        control.tell(Event::Warning(&format!(
            "`{command}` does not `recheck`, so it counts rows in flight as differing."
        )));
    }
    let matching = Matching { segments: Vec::new(), ..comparison.matching.clone() };
    Ok(Comparison { recheck: None, matching, ..comparison.clone() })
}
