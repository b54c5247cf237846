//! Some differing rows and some ordinary ones, which show what sets the first apart.

use std::collections::BTreeSet;

use polars::prelude::Series;

use super::Kind;
use super::baseline::{Baseline, ListedKeys};
use crate::base::error::Result;
use crate::base::pair::{Pair, Side};
use crate::config::Keying;
use crate::plan::Plan;
use crate::table::frame::Cells;
use crate::table::value::{Value, temporal};

/// Fewer rows than this may share anything by chance.
pub const FEWEST_EXAMPLES: usize = 5;
pub const MOST_EXAMPLES: usize = 256;
/// Only the first so many keys and compared columns are looked at.
pub const MOST_EXAMPLE_COLUMNS: usize = 64;
const LONGEST_VALUE: usize = 100;

/// A row's stored values. A value is `None` where it is long, or was not read.
type Row = Vec<Option<Value<'static>>>;

/// A few hundred differing rows of each kind, and some ordinary rows of each side.
#[derive(Default)]
pub struct Examples {
    differing: [Thinned; 3],
    usual: Pair<Vec<Row>>,
    /// The rows that this baseline lists are known drift, and no examples.
    baseline: Option<Baseline>,
    /// The baseline's keys of each kind, once a row of that kind has been offered.
    listed: [Option<ListedKeys>; 3],
}

/// An even spread of the rows that were offered.
#[derive(Default)]
struct Thinned {
    rows: Vec<Row>,
    offered: usize,
    /// How often every second row was dropped to make room.
    halvings: u32,
}

/// Something that several rows can have in common in one column.
#[derive(Clone, PartialEq)]
pub enum Trait {
    Is(Value<'static>),
    /// They fall on one day, which is given by its midnight.
    Day(i128),
    Between(Value<'static>, Value<'static>),
}

/// What most of the rows of one kind have in one column.
pub struct Shared {
    /// The column's place among the keys and compared columns.
    pub place: usize,
    pub what: Trait,
    /// How many of the rows that were checked have it.
    pub rows: usize,
    pub checked: usize,
    /// The share of the ordinary rows that have it too.
    pub usual_share: f64,
}

impl Trait {
    fn fits(&self, value: &Value<'_>) -> bool {
        match self {
            Self::Is(own) => own == value,
            Self::Day(day) => value.as_instant().map(temporal::midnight) == Some(*day),
            Self::Between(low, high) => low.key_order(value).is_le() && value.key_order(high).is_le(),
        }
    }
}

/// Takes these rows out of some columns. Each column comes with its place among the keys and compared columns.
fn rows_of<'s>(
    plan: &Plan,
    side: Side,
    columns: impl Iterator<Item = (usize, &'s Series)>,
    rows: &[usize],
) -> Result<Vec<Row>> {
    let inputs = Vec::from_iter(plan.inputs(side).take(plan.width().min(MOST_EXAMPLE_COLUMNS)));
    let mut examples = vec![vec![None; inputs.len()]; rows.len()];
    for (place, series) in columns.filter(|(place, series)| *place < inputs.len() && !series.dtype().is_null()) {
        if rows.is_empty() || inputs[place].stored.is_nested() {
            continue;
        }
        let cells = Cells::new(series, &inputs[place].stored)?;
        for (example, &row) in examples.iter_mut().zip(rows) {
            example[place] =
                Some(cells.get(row)).filter(|value| value.heap_bytes() <= LONGEST_VALUE).map(Value::into_owned);
        }
    }
    Ok(examples)
}

impl Examples {
    /// Takes no row that the baseline lists from here on, so that the examples are of the drift that is left.
    pub fn leave_out(&mut self, baseline: Option<&Baseline>) {
        self.baseline = baseline.cloned();
    }

    pub fn has_baseline(&self) -> bool {
        self.baseline.is_some()
    }

    /// Picks out the differing rows that the baseline does not list. The batch starts with the keys as they are stored.
    pub fn unlisted(
        &mut self,
        plan: &Plan,
        kind: Kind,
        batch: &[Series],
        rows: impl Iterator<Item = usize>,
    ) -> Result<Vec<usize>> {
        let mut rows = Vec::from_iter(rows);
        if let Some(baseline) = self.baseline.as_ref().filter(|_| !rows.is_empty()) {
            let listed = self.listed[kind as usize].get_or_insert_with(|| ListedKeys::new(baseline, plan, kind));
            listed.remove_from(&mut rows, plan, batch)?;
        }
        Ok(rows)
    }

    /// Offers some differing rows of a batch, which has the keys and the compared columns as they are stored.
    pub fn add(&mut self, plan: &Plan, kind: Kind, batch: &[Series], rows: impl Iterator<Item = usize>) -> Result<()> {
        let rows = self.unlisted(plan, kind, batch, rows)?;
        let own = &mut self.differing[kind as usize];
        let mut rows = Vec::from_iter((own.offered..).zip(rows));
        own.offered += rows.len();
        while own.offered >> own.halvings > MOST_EXAMPLES {
            own.rows = std::mem::take(&mut own.rows).into_iter().step_by(2).collect();
            own.halvings += 1;
        }
        rows.retain(|(number, _)| number % (1 << own.halvings) == 0);
        let rows = Vec::from_iter(rows.into_iter().map(|(_, row)| row));
        own.rows.extend(rows_of(plan, kind.side(), batch.iter().enumerate(), &rows)?);
        Ok(())
    }

    /// Keeps a batch of ordinary rows, as far as there is room. `places` says which columns it has.
    pub fn add_usual(&mut self, plan: &Plan, side: Side, places: &[usize], batch: &[Series]) -> Result<()> {
        let room = (4 * MOST_EXAMPLES).saturating_sub(self.usual[side].len());
        let rows = Vec::from_iter(0..batch.first().map_or(0, |series| series.len()).min(room));
        self.usual[side].extend(rows_of(plan, side, places.iter().copied().zip(batch), &rows)?);
        Ok(())
    }

    pub fn forget_usual(&mut self) {
        self.usual = Pair::default();
    }

    pub fn of(&self, kind: Kind) -> &[Vec<Option<Value<'static>>>] {
        &self.differing[kind as usize].rows
    }

    /// The places of the columns in which this side's ordinary rows are worth a look.
    pub fn places_to_check(&self, plan: &Plan, side: Side) -> Vec<usize> {
        let kinds = Kind::ALL.into_iter().filter(|kind| kind.side() == side);
        let places = BTreeSet::from_iter(kinds.flat_map(|kind| self.common(plan, kind)).map(|shared| shared.place));
        places.into_iter().collect()
    }

    /// Up to two things that most rows of this kind share and few others do, the rarest first.
    pub fn shared(&self, plan: &Plan, kind: Kind) -> Vec<Shared> {
        let mut found = self.common(plan, kind);
        found.retain_mut(|shared| {
            let usual = Vec::from_iter(self.usual[kind.side()].iter().filter_map(|row| row[shared.place].as_ref()));
            let fitting = usual.iter().filter(|value| shared.what.fits(value)).count();
            shared.usual_share = fitting as f64 / usual.len() as f64;
            let chance_of_coincidence = shared.usual_share.powi(shared.rows as i32);
            usual.len() >= 4 * FEWEST_EXAMPLES && shared.usual_share <= 0.35 && chance_of_coincidence < 1e-3
        });
        // A range of keys follows from anything else that the table is sorted by.
        found.sort_by_key(|shared| (matches!(shared.what, Trait::Between(..)), (shared.usual_share * 50.0) as u8));
        found.truncate(2);
        found
    }

    /// What most rows of this kind have in common, whether or not ordinary rows have it too.
    fn common(&self, plan: &Plan, kind: Kind) -> Vec<Shared> {
        let rows = self.of(kind);
        let width = rows.first().map_or(0, Vec::len);
        let has_unique_key = plan.keying == Keying::Unique && !plan.keys.is_empty();
        (0..width).filter_map(|place| common_trait(rows, place, place == 0 && has_unique_key)).collect()
    }
}

/// What four in five of the rows have in one column, if anything. Only a key's first column can give a range.
fn common_trait(rows: &[Row], place: usize, is_first_of_key: bool) -> Option<Shared> {
    let mut values = Vec::from_iter(rows.iter().filter_map(|row| row[place].as_ref()));
    if values.len() < FEWEST_EXAMPLES.max(rows.len() * 9 / 10) {
        return None;
    }
    values.sort_by(|a, b| a.key_order(b));
    // What four in five rows have, the middle one has.
    let middle = values[values.len() / 2];
    let mut candidates = vec![Trait::Is(middle.clone())];
    if let Some(nanos) = middle.as_instant().filter(|nanos| temporal::is_finite(*nanos)) {
        candidates.push(Trait::Day(temporal::midnight(nanos)));
    }
    if is_first_of_key && !values[0].is_null() {
        candidates.push(Trait::Between(values[0].clone(), values[values.len() - 1].clone()));
    }
    for what in candidates {
        let fitting = values.iter().filter(|value| what.fits(value)).count();
        if fitting * 5 >= values.len() * 4 {
            return Some(Shared { place, what, rows: fitting, checked: values.len(), usual_share: 1.0 });
        }
    }
    None
}
