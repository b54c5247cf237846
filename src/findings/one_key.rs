//! What the two sides hold for one key.

use super::{RowSets, Tally};
use crate::base::pair::Pair;
use crate::plan::Plan;
use crate::table::value::Value;

pub struct OneKey {
    /// The plan of the rows that were compared.
    pub plan: Plan,
    /// What each side is, with no SQL text and no credential.
    pub labels: Pair<String>,
    /// Each side's rows with this key, as they are stored. A row's values are in the order of the plan's inputs.
    pub stored: Pair<Vec<Vec<Value<'static>>>>,
    pub tally: Tally,
    pub differing: RowSets,
    pub is_match: bool,
    /// What the verdict on this key does not cover, as whole sentences.
    pub caveats: Vec<String>,
}
