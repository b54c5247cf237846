//! Tells by a row's key alone whether a baseline lists it, so that hints can go by the other rows.

use std::collections::HashSet;

use polars::prelude::Series;
use xxhash_rust::xxh3::xxh3_128;

use super::keys::identity;
use super::{Baseline, key_values};
use crate::base::error::Result;
use crate::findings::Kind;
use crate::plan::Plan;
use crate::plan::paired_forms::PairedForms;

/// The keys of a baseline's entries of one kind.
pub struct ListedKeys {
    kind: Kind,
    hashes: HashSet<u128>,
    /// Some entry names its row only by a digest, so any row may be listed.
    has_unnamed: bool,
}

impl ListedKeys {
    pub fn new(baseline: &Baseline, plan: &Plan, kind: Kind) -> Self {
        let mut listed = Self { kind, hashes: HashSet::new(), has_unnamed: false };
        for (entry, _) in baseline.entries(kind).filter(|(entry, _)| !entry.has_expired()) {
            let Some(key) = key_values(&entry, kind, plan) else { continue };
            listed.has_unnamed |= key.is_empty();
            listed.hashes.insert(xxh3_128(&identity(key)));
        }
        listed
    }

    /// Drops the rows that the baseline may list. The batch should start with the keys as they are stored.
    pub fn remove_from(&self, rows: &mut Vec<usize>, plan: &Plan, batch: &[Series]) -> Result<()> {
        if self.hashes.is_empty() {
            return Ok(());
        }
        if self.has_unnamed || batch.len() < plan.keys.len() {
            rows.clear();
            return Ok(());
        }
        let side = self.kind.side();
        let stored = PairedForms::stored(&plan.keys, side, batch)?;
        let shown_types = Vec::from_iter(plan.keys.iter().map(|key| key.inputs[side].shown_type()));
        rows.retain(|&row| {
            let key = shown_types.iter().enumerate().map(|(at, ty)| stored.value(at, row).conformed(ty));
            !self.hashes.contains(&xxh3_128(&identity(key)))
        });
        Ok(())
    }
}
