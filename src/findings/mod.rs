//! What a comparison finds: its counts, and as much of the differing rows as the outputs need.
//!
//! It takes the differing rows from a strategy, through a [`Sink`]. It gives an [`Outcome`], from which every output is
//! made. It reads no side.
//!
//! Read this file first, for the counts, and then follow a row. `needs` says what is wanted of it, `recorder` keeps it
//! in `rows` unless a `baseline` accepts it, and `found` holds the result while a recheck takes keys out. `summary`,
//! `segments`, `scope` and `coverage` sum that up for a reader. `evidence`, `examples` and `gaps` keep what
//! `hints` go by.

pub mod baseline;
mod coverage;
pub mod digests;
mod evidence;
mod examples;
mod found;
mod gaps;
mod hints;
mod needs;
mod one_key;
mod recorder;
mod rows;
mod scope;
mod segments;
mod summary;

pub use coverage::{ColumnCoverage, Coverage, Filter, NO_STRUCTURE, RuleCoverage};
pub use evidence::{Evidence, OddColumn, Quota};
pub use examples::{Examples, FEWEST_EXAMPLES, MOST_EXAMPLE_COLUMNS, MOST_EXAMPLES, Shared, Trait};
pub use found::Findings;
pub use gaps::Gaps;
pub use hints::{Hint, Hints};
pub use needs::Needs;
pub use one_key::OneKey;
pub use recorder::Recorder;
pub use rows::{RowSet, RowSets};
pub use scope::{RecheckScope, SampleScope, Scope, TotalsScope, WindowScope, sample_caveat};
pub use segments::{Segment, SegmentCounts, SegmentValue, segment_label};
pub use summary::{Counts, Summary};

use serde_json::json;

use self::baseline::Baseline;
use crate::base::error::{Error, Result};
use crate::base::pair::{Pair, Side};
use crate::base::prose::{counted, listed};
use crate::base::row_text::RowText;
use crate::config::{Keying, Strategy};
use crate::plan::{ColumnPlan, FOOTER_ADVICE, Plan};
use crate::table::frame::Batch;
use crate::table::types::Type;
use crate::table::value::Value;

/// A finished comparison.
pub struct Outcome {
    pub plan: Plan,
    /// What each side is, with no SQL text and no credential.
    pub labels: Pair<String>,
    pub summary: Summary,
    pub coverage: Coverage,
    pub strategy: Strategy,
    /// Why that strategy ran.
    pub reason: String,
    /// No value left the backend, but for the `preview`.
    pub keys_only: bool,
    pub warnings: Vec<String>,
    pub rows: RowSets,
    /// The first differing rows with their values, where `rows` lacks those. `pushdown_sample_rows` and `diff` ask for it.
    pub preview: Option<RowSets>,
    /// The keys and digests of all the drift, accepted or not, if they were asked for and `rows` cannot give them.
    pub drift: Option<RowSets>,
    pub baseline: Option<Baseline>,
    /// A window, a sample, a filter or a policy may have kept rows out of the comparison.
    pub leaves_out_rows: bool,
    /// The `WITH` clause that lists the differing keys, where the results table is on the pushdown's connection.
    pub listing: Option<String>,
    pub evidence: Evidence,
    /// The likely causes of the drift, once they were looked for.
    pub hints: Hints,
    /// The script that would mend the differing rows, where a library's caller has asked for it.
    pub repair_sql: Option<String>,
}

impl Outcome {
    /// The verdict in words. No pass is called perfect that anything narrowed.
    pub fn status(&self) -> &'static str {
        self.summary.status(self.coverage.is_complete())
    }

    /// Changed rows that hold their values, if the run has any such.
    pub fn changed_values(&self) -> Option<&RowSet> {
        self.rows_with_values().map(|rows| rows.of(Kind::Changed))
    }

    /// Differing rows that hold their values, if the run has any such. They may be only the first ones.
    pub fn rows_with_values(&self) -> Option<&RowSets> {
        self.preview.as_ref().or((!self.keys_only).then_some(&self.rows))
    }

    pub fn changed_preview(&self) -> Option<&RowSet> {
        self.preview.as_ref().map(|rows| rows.of(Kind::Changed))
    }
}

/// The counts of a comparison, or of a part of one.
#[derive(Debug, Clone, PartialEq)]
pub struct Tally {
    pub rows: Pair<u64>,
    /// Rows whose key the other side lacks: the source's were removed, the target's added.
    pub unpaired: Pair<u64>,
    pub changed: u64,
    /// For each compared column, the changed rows where it differs.
    pub mismatches: Vec<u64>,
    /// For each compared column, the rows that match only through its rule, where those are counted.
    pub forgiven: Vec<Option<u64>>,
    /// For each key and compared column, the values that are unparsed text.
    pub unparsed: Pair<Vec<u64>>,
    /// Differing rows that a baseline took out of the counts above.
    pub accepted: u64,
}

impl Tally {
    pub fn new(plan: &Plan) -> Self {
        let mismatches = vec![0; plan.values.len()];
        let unparsed = Pair::from_fn(|_| vec![0; plan.width()]);
        let rows = Pair::default();
        let unpaired = Pair::default();
        let forgiven = vec![Some(0); plan.values.len()];
        Self { rows, unpaired, changed: 0, mismatches, forgiven, unparsed, accepted: 0 }
    }

    /// Adds what was found in rows that this has so far only counted.
    pub fn add_findings(&mut self, found: &Self) {
        let add = |own: &mut [u64], more: &[u64]| own.iter_mut().zip(more).for_each(|(own, more)| *own += more);
        self.changed += found.changed;
        add(&mut self.mismatches, &found.mismatches);
        (0..found.forgiven.len()).for_each(|at| self.forgive(at, found.forgiven[at]));
        for side in Side::BOTH {
            self.unpaired[side] += found.unpaired[side];
            add(&mut self.unparsed[side], &found.unparsed[side]);
        }
    }

    /// Adds rows that match only through a column's rule. `None` stands for some that were not counted.
    pub fn forgive(&mut self, column: usize, rows: Option<u64>) {
        self.forgiven[column] = self.forgiven[column].zip(rows).map(|(earlier, rows)| earlier + rows);
    }

    pub fn differing(&self) -> u64 {
        self.unpaired.source + self.unpaired.target + self.changed
    }

    /// Counts one more row of this kind.
    pub fn count_row(&mut self, kind: Kind) {
        match kind {
            Kind::Changed => self.changed += 1,
            Kind::Added | Kind::Removed => self.unpaired[kind.side()] += 1,
        }
    }

    /// Forgets the differences that `gone` counts. The sides keep their numbers of rows.
    pub fn take_out(&mut self, gone: &Self) {
        self.changed -= gone.changed;
        Side::BOTH.into_iter().for_each(|side| self.unpaired[side] -= gone.unpaired[side]);
        self.mismatches.iter_mut().zip(&gone.mismatches).for_each(|(count, gone)| *count -= gone);
    }
}

/// How much is wanted about the rows that differ.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Detail {
    Counts,
    /// Keys, and which columns differ.
    Keys,
    /// Keys, which columns differ, and the values of the compared columns.
    Compared,
    /// Whole rows, with the columns that only one side has.
    Rows,
}

impl Detail {
    /// The least that tells which rows differ. The one group of `totals` with no `by` has no key to stand for it.
    pub fn to_tell_apart(is_one_group: bool) -> Self {
        if is_one_group { Self::Rows } else { Self::Keys }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
pub enum Kind {
    Added,
    Removed,
    Changed,
}

impl Kind {
    pub const ALL: [Kind; 3] = [Kind::Added, Kind::Removed, Kind::Changed];

    pub fn only_in(side: Side) -> Self {
        if side == Side::Source { Self::Removed } else { Self::Added }
    }

    /// The side whose keys such a row shows.
    pub fn side(self) -> Side {
        if self == Self::Added { Side::Target } else { Side::Source }
    }
}

impl std::fmt::Display for Kind {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(["added", "removed", "changed"][*self as usize])
    }
}

/// Some differing rows, after stages 1 to 7.
///
/// The columns are the keys; then, from [`Detail::Compared`] on, the side's other inputs or for changed
/// rows the source's and the target's compared values; then, for changed rows, a flag per compared
/// column that is true where it matches.
pub struct Differences {
    pub kind: Kind,
    pub columns: Batch,
}

/// Receives the differing rows as they are found, in no particular order.
pub trait Sink {
    fn detail(&self) -> Detail;
    fn accept(&mut self, differences: Differences) -> Result<()>;

    /// Is shown the paired rows that may differ, as they are stored, and whether each matches in each compared column.
    fn see(&mut self, _: &Plan, _: &Pair<Batch>, _: &[Vec<bool>]) -> Result<()> {
        Ok(())
    }

    /// Is shown unpaired rows as they are stored, in as much detail as it takes.
    fn see_unpaired(&mut self, _: Side, _: &Batch) -> Result<()> {
        Ok(())
    }

    /// Where to keep what hints go by, if any are wanted.
    fn evidence(&mut self) -> Option<&mut Evidence> {
        None
    }
}

/// Fails where a key cannot be read. `unparsed` starts with a count per key column, and `example` looks for such a value.
pub fn check_parsed_keys(
    plan: &Plan,
    side: Side,
    unparsed: &[u64],
    example: impl FnOnce(usize) -> Option<String>,
) -> Result<()> {
    if plan.keying == Keying::Keyless {
        return Ok(());
    }
    let Some(at) = (0..plan.keys.len()).find(|&at| unparsed[at] > 0) else { return Ok(()) };
    let key = &plan.keys[at];
    let error = with_example(example(at).map(|text| format!("'{text}'")), RowText::of_key, |example| {
        format!(
            "The primary key '{}' of the {side} has {} that cannot be read as {}{example}. Correct the data, or the key's rule.",
            key.name,
            counted(unparsed[at], "value"),
            key.inputs[side].ty()
        )
    });
    let may_be_a_footer = key.declared[side].is_inferred() && unparsed[at] <= 3;
    Err(error.advising(if may_be_a_footer { FOOTER_ADVICE } else { "" }))
}

/// The error for a key that repeats and may not. `example` is one such key as a JSON object.
pub fn repeated_keys(plan: &Plan, side: Side, repeats: u64, example: Option<String>) -> Error {
    let has_rules = plan.keys.iter().any(|key| !key.inputs[side].steps.is_empty() || key.wall_clock.is_some());
    with_example(example, RowText::of_key, |example| {
        format!(
            "The primary key {} is not unique in the {side}{}: it repeats on {}{example}. Add a column to \
             `primary_keys`, remove the duplicate rows, or set `duplicate_keys: pair` to compare them all.",
            listed(plan.keys.iter().map(|key| &key.name)),
            if has_rules { " once its rules are applied" } else { "" },
            counted(repeats, "row")
        )
    })
}

/// An error about the data. Its example is shown only where values were asked for, and `closed` says what kind of value
/// that is.
pub fn with_example(example: Option<String>, closed: fn(String) -> RowText, message: impl Fn(&str) -> String) -> Error {
    const LONGEST_EXAMPLE: usize = 200;
    match example.filter(|example| example.len() <= LONGEST_EXAMPLE) {
        Some(example) => {
            Error::DataIntegrity(message("")).withholding(closed(message(&format!(", such as {example}"))))
        }
        None => Error::DataIntegrity(message("")),
    }
}

/// A key as a JSON object, as `sql::differences` spells it.
pub fn key_object<'v>(plan: &Plan, side: Side, key: impl Iterator<Item = Value<'v>>) -> String {
    let field = |(column, value): (&ColumnPlan, Value<'_>)| {
        let spelled = match &column.inputs[side].shown_type() {
            ty if value.is_null() || ty.is_whole() && value.as_exact().is_some() => value.spelled().into_owned(),
            ty @ Type::Decimal(_) => json!(value.shown(ty)).to_string(),
            _ => json!(value.spelled()).to_string(),
        };
        format!("{}:{spelled}", json!(column.name))
    };
    format!("{{{}}}", Vec::from_iter(plan.keys.iter().zip(key).map(field)).join(","))
}
