//! What the outputs need of a comparison, worked out once before it starts.

use super::baseline::Baseline;
use super::{Detail, Quota};
use crate::base::may_leave::MayLeave;

#[derive(Clone, Copy)]
pub struct Needs<'a> {
    pub may_leave: MayLeave,
    /// How much of each differing row is wanted here.
    pub detail: Detail,
    /// A results table takes the differing keys from here. A backend that holds all three tables can fill it by itself.
    pub fills_results: bool,
    pub baseline: Option<&'a Baseline>,
    /// Keep the keys of all the drift, to save a baseline from.
    pub lists_drift: bool,
    /// How many differing pairs of stored values to keep of each column, for hints and `suggest` to study.
    pub evidence: Quota,
    /// A repair follows, which must not be written from tables that were reloaded meanwhile.
    pub is_for_repair: bool,
    /// The first rows of each kind are shown, as many as the comparison's `preview_rows`, and no others need be read.
    pub previews_each_kind: bool,
}

impl Needs<'_> {
    /// This much of each differing row, and nothing else.
    pub fn new(detail: Detail, may_leave: MayLeave) -> Self {
        Self {
            may_leave,
            detail,
            fills_results: false,
            baseline: None,
            lists_drift: false,
            evidence: Quota::default(),
            is_for_repair: false,
            previews_each_kind: false,
        }
    }

    /// How much of each differing row has to be kept.
    pub fn kept_detail(self) -> Detail {
        if self.fills_results { self.detail.max(Detail::Keys) } else { self.detail }
    }

    pub fn wants_keys(self) -> bool {
        self.kept_detail() > Detail::Counts || self.lists_drift || self.baseline.is_some()
    }

    /// Whether each differing row needs a digest of its values.
    pub fn wants_digests(self) -> bool {
        self.lists_drift || self.baseline.is_some_and(Baseline::has_digests)
    }

    /// Whether there is anything to keep for hints.
    pub fn wants_evidence(self) -> bool {
        self.evidence.pairs > 0
    }

    /// What is left of these needs where a row's values are not read.
    pub fn without_values(self) -> Self {
        Self { detail: self.detail.min(Detail::Keys), evidence: Quota::default(), ..self }
    }
}
