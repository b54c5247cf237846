//! The plan as SQL text. Nothing here talks to a backend.
//!
//! It takes a plan and the sides as [`SqlTable`]s. It gives a [`Statement`], or a [`Refusal`] where a backend could not
//! compute the answer exactly. Read `side` first, and then `scored`, which is the join.
//!
//! sea-query builds the expressions, a dialect spells the operations, and the templates in
//! `sql-templates/` lay out the statements.

mod assumptions;
mod buckets;
#[cfg(test)]
mod capabilities;
mod classes;
mod column_hashes;
mod compare;
pub mod computed;
mod constants;
mod copies;
mod datetimes;
mod decimals;
pub mod definitions;
pub mod dialect;
mod differences;
mod digests;
mod encoding;
mod epochs;
mod grid;
mod grouping;
mod inlining;
mod join;
mod pairings;
mod profile;
mod regex;
mod regex_text;
pub mod repair;
mod scans;
mod scope;
mod scored;
mod sequences;
mod side;
mod standalone;
mod steps;
mod surplus;
mod templates;
#[cfg(test)]
mod tests;
mod tolerance;
mod totals;
mod writer;
mod zones;

pub use assumptions::Assumptions;
pub use buckets::{Buckets, Checksum, NEVER_CLEARED, Term};
pub use differences::differences;
pub use grouping::Grouped;
pub use join::{FEW_DIFFERING, ForgivenLayout, Join, JoinLayout, Listed};
pub use pairings::{Counting, PairingColumns, pairings};
pub use profile::{Probed, profile};
pub use scans::{
    KeyCounts, Numbering, Selection, bounds, count, count_of_keys, has_unique_key, key_check, quick_key_check, read,
    regex_trials, repeated_key, unparsed_key,
};
pub use scope::Scoping;
pub use scored::Omitted;
pub use sequences::has_reached;
pub use side::SqlTable;
pub use standalone::Standalone;
pub use totals::{TotalsLayout, TotalsStatement, safe_sum, totals};
pub use writer::{Refusal, Writer};

use self::templates::render;
use crate::base::pair::Side;
use crate::table::types::Type;

#[derive(Clone)]
pub struct Statement {
    /// What it does, for logs and errors, which never hold SQL text.
    pub kind: &'static str,
    pub sql: String,
    /// The types of its result's columns.
    pub types: Vec<Type>,
    pub is_one_row: bool,
    /// The sides whose rows it reads.
    pub scans: Vec<Side>,
}
