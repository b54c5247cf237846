//! The one place that knows the rules.
//!
//! [`Plan::new`] takes a comparison's settings and the columns of its two sides. It gives a [`Plan`]: which columns
//! pair, the [`Step`]s that each side's value goes through, and the [`Comparator`] that decides whether the two results
//! match. `apply.rs` does that to values and `sql/` writes it as SQL, so neither reads a rule. There is no I/O here.
//!
//! Read `examples.rs` first. Then follow one column through `columns.rs` (its partner and its rule) and
//! `column_plan.rs`, which asks `inferred.rs` for the type that it is read as, `stages.rs` for its steps and
//! `comparator.rs` for its comparator.

pub mod apply;
mod bits;
mod casts;
pub mod cell_pairs;
mod column_plan;
mod columns;
mod comparator;
mod encodings;
#[cfg(test)]
mod examples;
mod exports;
mod grid;
pub mod hash_text;
mod inferred;
pub mod paired_forms;
mod rounding;
mod scope;
mod stages;
mod steps;
pub mod structure;
mod totals;
pub mod writable;

pub use column_plan::{ColumnPlan, Input, is_comparable};
pub use columns::{folded, own_names, squashed};
pub use comparator::{Comparator, can_compare};
pub use grid::{Grid, Points};
pub use scope::{Timing, WindowPlan, is_sampled};
pub use stages::can_cast;
pub use steps::{Step, TypedStep};

use self::column_plan::plan_column;
use self::columns::{Paired, Pairing};
use crate::base::error::{Error, Result};
use crate::base::pair::{Pair, Side};
use crate::base::prose::listed;
use crate::config::{Keying, Matching, PathPart, Sample, path_to};
use crate::table::types::Column;

pub const FOOTER_ADVICE: &str = "If the file ends in a row of totals, drop it with `options: {skip_footer: 1}`.";

/// What is compared between two sides, and how.
#[derive(Debug, Clone, Default)]
pub struct Plan {
    pub keying: Keying,
    /// The columns by which rows pair. With no key, these are the columns that are compared exactly, and there may be
    /// none.
    pub keys: Vec<ColumnPlan>,
    /// The columns that are compared between paired rows.
    pub values: Vec<ColumnPlan>,
    pub window: Option<WindowPlan>,
    pub sample: Option<Sample>,
    /// The columns that only one side has. They are shown with added and removed rows, and never compared.
    pub one_sided: Pair<Vec<Input>>,
    /// The names of the columns that only one side has, even of one whose type cannot be shown.
    pub skipped: Pair<Vec<String>>,
    /// The names of the columns that a rule ignores.
    pub ignored: Vec<String>,
    /// The ignored columns that both sides have, by their places there.
    pub ignored_pairs: Vec<Pair<usize>>,
    /// Under `totals`, how many paired columns are neither grouped by nor summed. `None` in any other comparison.
    pub unsummed: Option<usize>,
    /// The columns that the differing rows are counted by, as places in [`Plan::columns`].
    pub segments: Vec<usize>,
    pub warnings: Vec<String>,
    /// What a verdict does not cover, as whole sentences.
    pub caveats: Vec<String>,
}

/// A setting that does not fit the columns.
pub struct Misfit {
    pub path: Vec<PathPart>,
    pub message: String,
}

impl Plan {
    /// Plans a comparison of two schemas. `labels` name the sides in messages.
    pub fn new(matching: &Matching, schemas: Pair<&[Column]>, labels: Pair<&str>) -> Result<Self> {
        let (plan, misfits) = Self::partial(matching, schemas, labels)?;
        plan.unless(misfits)
    }

    /// This plan if there are no misfits, and otherwise an error that lists them.
    pub fn unless(self, misfits: Vec<Misfit>) -> Result<Self> {
        const MOST_SHOWN: usize = 20;
        let messages: Vec<_> = misfits.into_iter().take(MOST_SHOWN).map(|misfit| misfit.message).collect();
        if messages.is_empty() { Ok(self) } else { Err(Error::Config(messages.join("\n"))) }
    }

    /// The plan of the columns that fit, and every setting that does not. It must not run if there is one.
    pub fn partial(matching: &Matching, schemas: Pair<&[Column]>, labels: Pair<&str>) -> Result<(Self, Vec<Misfit>)> {
        let Pairing { keys, mut values, window, one_sided, skipped, ignored, ignored_pairs, mut warnings, mut misfits } =
            columns::pair(matching, schemas, labels)?;
        let mut unsummed = None;
        if let Some(names) = &matching.summed {
            let summed = totals::take_summed(names, &mut values, &mut misfits);
            unsummed = Some(std::mem::replace(&mut values, summed).len());
        }
        let mut plan = |paired: &Paired<'_>, is_key| {
            let path = match paired.rule_place {
                Some(_) => path_to("rules", paired.rule_place),
                None if is_key => path_to("primary_keys", None),
                None => Vec::new(),
            };
            let column = plan_column(matching, paired, is_key, &mut warnings);
            column.map_err(|error| misfits.push(Misfit { path, message: error.to_string() })).ok()
        };
        let mut keys: Vec<_> = keys.iter().filter_map(|paired| plan(paired, true)).collect();
        let mut values: Vec<_> = values.iter().filter_map(|paired| plan(paired, false)).collect();
        pick_joined_maps(keys.iter_mut().chain(&mut values));
        let keying = matching.keying();
        let sample = matching.sample;
        if keying == Keying::Keyless {
            (keys, values) =
                values.into_iter().partition(|column| column.comparator == Comparator::Equal && column.nulls_match);
        }
        let mut plan = Self {
            keying,
            keys,
            values,
            sample,
            one_sided,
            skipped,
            ignored,
            ignored_pairs,
            unsummed,
            warnings,
            ..Self::default()
        };
        if let Some((window, paired)) = matching.window.as_ref().zip(window) {
            match WindowPlan::new(matching, window, &paired, &plan) {
                Ok(window) => plan.window = window,
                Err(error) => misfits.push(Misfit { path: path_to("window", None), message: error.to_string() }),
            }
        }
        if keying == Keying::Keyless && misfits.is_empty() {
            misfits.extend(plan.misfit_without_key());
        }
        if misfits.is_empty() {
            misfits.extend(plan.find_segments(matching));
            if unsummed.is_some() {
                misfits.extend(plan.misfits_of_totals());
            }
        }
        Ok((plan, misfits))
    }

    /// Sets `segments`, and returns a misfit for each name that the rows cannot be counted by.
    fn find_segments(&mut self, matching: &Matching) -> Vec<Misfit> {
        let find = |name: &String| {
            // A group of `totals` has one value of each `by` column, and of no other.
            let columns =
                Vec::from_iter(self.columns().take(if self.is_totals() { self.keys.len() } else { usize::MAX }));
            match totals::find(name, columns.iter().map(|column| [&*column.name, &column.declared.target.name])) {
                Some(at) if columns[at].has_one_spelling() => Ok(at),
                Some(at) => Err(format!(
                    "`segments` cannot count by '{name}', which is {} in the source and {} in the target. Give both one \
                     type that is neither a float nor nested, with `cast_to`.",
                    columns[at].types().source,
                    columns[at].types().target
                )),
                None if self.is_totals() => Err(format!(
                    "`segments` names '{name}', and `totals` compares groups. Add it to their `by`, or count by one of those."
                )),
                None => Err(format!(
                    "`segments` names '{name}', which is neither a key nor a compared column. Those are {}.",
                    listed(columns.iter().map(|column| &column.name))
                )),
            }
        };
        let found = Vec::from_iter(matching.segments.iter().map(find));
        self.segments = indexmap::IndexSet::<usize>::from_iter(found.iter().flatten().copied()).into_iter().collect();
        let misfit = |message| Misfit { path: path_to("segments", None), message };
        found.into_iter().filter_map(Result::err).map(misfit).collect()
    }

    /// The message for a setting that goes by a row's key, where the plan has nothing to stand in for one.
    pub fn lacks_key_for(&self, what: &str) -> String {
        if self.is_totals() {
            return format!("{what} goes by each group's key, and these `totals` have none. Give them a `by`.");
        }
        format!(
            "{what} goes by each row's key. With no key, that is the columns that are compared exactly, and here every \
             column has a tolerance or `treat_null_as_equal: false`. Name `primary_keys`, or compare one column exactly."
        )
    }

    /// The setting that cannot work with no key and these columns, if there is one.
    fn misfit_without_key(&self) -> Option<Misfit> {
        let (setting, message) = if self.width() == 0 {
            ("primary_keys", "With no key and every column ignored, nothing would be compared.".into())
        } else if self.keys.is_empty() && self.window.is_some() {
            ("window", self.lacks_key_for("A `window`"))
        } else if self.sample.is_some() && self.sampled_keys().is_empty() {
            let message = "With no key, `sample_fraction` picks rows by the columns that are compared exactly, have \
                           one kind of type on both sides, and are not nested. There is none.";
            ("sample_fraction", message.into())
        } else {
            return None;
        };
        Some(Misfit { path: path_to(setting, None), message })
    }

    /// This plan, changed so that [`Plan::inputs`] lists just what has to be read. That includes the window's column,
    /// and the one-sided columns only if rows are shown.
    pub fn as_read(&self, shows_rows: bool) -> Self {
        let mut plan = self.clone();
        for side in Side::BOTH {
            plan.one_sided[side].retain(|_| shows_rows);
            let timed = self.window.as_ref().map(|window| &window.column.inputs[side]);
            let unread = timed.filter(|timed| plan.inputs(side).all(|input| input.position != timed.position));
            plan.one_sided[side].extend(unread.cloned());
        }
        plan
    }

    /// Whether a window or a sample leaves rows out.
    pub fn is_scoped(&self) -> bool {
        self.window.is_some() || self.sample.is_some()
    }

    /// This plan without its window and its sample, so that it covers every row.
    pub fn unscoped(&self) -> Self {
        Self { window: None, sample: None, ..self.clone() }
    }

    /// The plan for reading every row's key, and no other column.
    pub fn keys_alone(&self) -> Self {
        Self { keying: self.keying, keys: self.keys.clone(), ..Self::default() }
    }

    /// The keys, then the compared columns.
    pub fn columns(&self) -> impl Iterator<Item = &ColumnPlan> {
        self.keys.iter().chain(&self.values)
    }

    /// The column at this place among the keys and then the compared columns.
    pub fn column(&self, place: usize) -> &ColumnPlan {
        self.keys.get(place).unwrap_or_else(|| &self.values[place - self.keys.len()])
    }

    /// The places of the compared columns, in the order by which the leftover rows of a key are sorted.
    pub fn values_by_name(&self) -> Vec<usize> {
        let mut places = Vec::from_iter(0..self.values.len());
        places.sort_by_key(|&at| &self.values[at].declared.target.name);
        places
    }

    /// The number of keys and compared columns.
    pub fn width(&self) -> usize {
        self.keys.len() + self.values.len()
    }

    /// The side's columns in the order that batches hold them: keys, compared, then one-sided.
    pub fn inputs(&self, side: Side) -> impl Iterator<Item = &Input> {
        self.columns().map(move |column| &column.inputs[side]).chain(&self.one_sided[side])
    }
}

/// Marks the columns whose `value_map` becomes a join in SQL. `CASE` tries a map's entries in turn, so long maps are
/// joined, but a backend joins only so many tables.
fn pick_joined_maps<'c>(columns: impl Iterator<Item = &'c mut ColumnPlan>) {
    const MOST_BRANCHES: usize = 32;
    const MOST_JOINS: usize = 16;
    let entries = |column: &ColumnPlan| {
        let steps = column.inputs.source.steps.iter();
        steps.map(|typed| if let Step::Map(entries) = &typed.step { entries.len() } else { 0 }).sum::<usize>()
    };
    let mut long = Vec::from_iter(columns.filter(|column| entries(column) > MOST_BRANCHES));
    long.sort_by_key(|column| std::cmp::Reverse(entries(column)));
    long.into_iter().take(MOST_JOINS).for_each(|column| column.joins_its_map = true);
}
