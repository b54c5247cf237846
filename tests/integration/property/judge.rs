//! Which rows meet, and what a run must then count, as the manual has it. It shares no code with the engine.

use std::cmp::Ordering;
use std::collections::BTreeMap;

use bigdecimal::ToPrimitive;
use md5::{Digest, Md5};
use serde_json::Value;

use super::generator::{AMOUNT, FILTER, PART, Scenario, Sides, StoredRow, TIME};
use super::naive::{Cell, equal, is_exact, is_match, normalized, order};

/// What a run must report. Each triple counts added, removed and changed rows.
#[derive(Debug, Default, PartialEq)]
pub struct Answer {
    pub rows: [u64; 2],
    pub counts: [u64; 3],
    pub mismatches: BTreeMap<String, u64>,
    pub accepted: u64,
    pub settled: u64,
    pub still_changing: u64,
    /// The counts for each segment's column and value.
    pub segments: BTreeMap<(String, Option<String>), [u64; 3]>,
}

/// A row after its rules. A group of `totals` has one more cell at its end, which is its number of rows.
pub type Row = Vec<Cell>;

/// A row that only one side has, or a pair of rows that do not match.
#[derive(Clone)]
pub struct Difference {
    source: Option<Row>,
    target: Option<Row>,
    /// The places of the columns in which a pair differs.
    columns: Vec<usize>,
}

impl Difference {
    /// The source's row, unless only the target has one.
    pub fn row(&self) -> &Row {
        self.source.as_ref().or(self.target.as_ref()).unwrap()
    }

    /// Its place in a triple of counts.
    fn kind(&self) -> usize {
        match (&self.source, &self.target) {
            (None, _) => 0,
            (_, None) => 1,
            _ => 2,
        }
    }
}

/// What a recheck remembers of the source's earlier state.
#[derive(Clone, Copy, PartialEq)]
pub enum Memory {
    Rows,
    /// A keys-only run has only hashes, so the target has to equal that state.
    Hashes,
}

/// What a run must report, or `None` where a key repeats and may not.
pub fn answer(scenario: &Scenario, memory: Memory) -> Option<Answer> {
    let judge = Judge { memory, ..Judge::new(scenario) };
    let accepted = scenario.baseline.as_ref().map(|baseline| judge.differences(&judge.whole(&baseline.rows)));
    let accepted = accepted.unwrap_or_default();
    let judge = Judge { has_new_drift: has_new_drift(scenario, &judge, &accepted), ..judge };
    let mut parts_after_wait = scenario.rows_after_wait.as_ref().map(|rows| parts(scenario, rows));
    let mut answer = Answer::default();
    for (number, part) in parts(scenario, &scenario.rows) {
        let rows = judge.in_scope(&part);
        if !scenario.keys_may_repeat && rows.iter().any(|rows| judge.repeats_a_key(rows)) {
            return None;
        }
        answer.rows[0] += rows[0].len() as u64;
        answer.rows[1] += rows[1].len() as u64;
        let found = judge.differences(&rows);
        let mut drift = judge.not_accepted(&found, &accepted);
        answer.accepted += (found.len() - drift.len()) as u64;
        if let Some(parts_after_wait) = parts_after_wait.as_mut().filter(|_| !drift.is_empty()) {
            let after_wait = judge.read_again(&parts_after_wait.remove(&number).unwrap_or_default());
            judge.recheck(&mut drift, &rows[0], &after_wait, &accepted, &mut answer);
        }
        drift.iter().for_each(|difference| judge.count(difference, &mut answer));
    }
    Some(answer)
}

/// Whether nothing may settle: during the wait, a group of `totals` has begun to differ, or with no key the target has
/// gained a row that is extra or wrong, or lacks a new row that the source's growth does not explain.
fn has_new_drift(scenario: &Scenario, judge: &Judge, accepted: &[Difference]) -> bool {
    let follows_keys = scenario.key_count > 0 && !scenario.has_totals;
    let Some(after_wait) = scenario.rows_after_wait.as_ref().filter(|_| !follows_keys) else { return false };
    let [first, later] = [&scenario.rows, after_wait].map(|rows| parts(scenario, rows));
    let [rows_then, rows_now] =
        [&first, &later].map(|parts| parts.values().map(|part| judge.in_scope(part)[0].len()).sum::<usize>());
    let mut lacked = 0;
    let mut new = Vec::new();
    for number in later.keys() {
        let [then, now] = [&first, &later].map(|parts| {
            let groups = judge.in_scope(&parts.get(number).cloned().unwrap_or_default());
            judge.not_accepted(&judge.differences(&groups), accepted)
        });
        lacked += now.iter().filter(|difference| difference.target.is_none()).count();
        new.extend(now.into_iter().filter(|one| !then.iter().any(|other| judge.share_a_key(other.row(), one.row()))));
    }
    let may_be_in_flight = !scenario.has_totals && rows_then + lacked <= rows_now;
    new.iter().any(|difference| difference.target.is_some() || !may_be_in_flight)
}

/// Cuts the tables into parts that share no key, since each row of a part is tried against every other.
fn parts(scenario: &Scenario, sides: &Sides) -> BTreeMap<Option<String>, Sides> {
    let place = scenario.place(PART);
    let mut parts = BTreeMap::<_, Sides>::new();
    for (side, rows) in sides.iter().enumerate() {
        for row in rows {
            parts.entry(place.and_then(|at| row[at].clone())).or_default()[side].push(row.clone());
        }
    }
    parts
}

pub struct Judge<'a> {
    scenario: &'a Scenario,
    /// The places of the columns by which rows pair.
    keys: Vec<usize>,
    /// The places of the other compared columns, in the order of their names.
    values: Vec<usize>,
    memory: Memory,
    has_new_drift: bool,
}

impl<'a> Judge<'a> {
    pub fn new(scenario: &'a Scenario) -> Self {
        let columns = &scenario.columns;
        if scenario.has_totals {
            let values = vec![scenario.place(AMOUNT).unwrap(), columns.len()];
            return Self {
                scenario,
                keys: Vec::from_iter(0..scenario.key_count),
                values,
                memory: Memory::Rows,
                has_new_drift: false,
            };
        }
        let compared = (0..columns.len()).filter(|&at| columns[at].rule["ignore"] != true);
        let is_key =
            |&at: &usize| if scenario.key_count > 0 { at < scenario.key_count } else { is_exact(&columns[at]) };
        let (keys, mut values): (Vec<usize>, Vec<usize>) = compared.partition(is_key);
        values.sort_by_key(|&at| &columns[at].name);
        Self { scenario, keys, values, memory: Memory::Rows, has_new_drift: false }
    }

    pub fn row(&self, stored: &StoredRow, side: usize) -> Row {
        let cells = stored.iter().zip(&self.scenario.columns);
        cells.map(|(text, column)| normalized(text.as_deref(), column, side)).collect()
    }

    pub fn share_a_key(&self, a: &Row, b: &Row) -> bool {
        agree(a, b, &self.keys)
    }

    fn repeats_a_key(&self, rows: &[Row]) -> bool {
        (0..rows.len()).any(|at| rows[..at].iter().any(|earlier| self.share_a_key(earlier, &rows[at])))
    }

    fn integer(&self, row: &Row, column: &str) -> Option<i64> {
        match &row[self.scenario.place(column).unwrap()] {
            Cell::Whole(number) => number.to_i64(),
            _ => None,
        }
    }

    fn rows(&self, sides: &Sides) -> [Vec<Row>; 2] {
        [0, 1].map(|side| sides[side].iter().map(|row| self.row(row, side)).collect())
    }

    /// What is compared of these tables when nothing narrows the run.
    fn whole(&self, sides: &Sides) -> [Vec<Row>; 2] {
        self.rows(sides).map(|rows| if self.scenario.has_totals { self.groups(rows) } else { rows })
    }

    /// The rows that each side's `where` lets through.
    fn filtered(&self, sides: &Sides) -> [Vec<Row>; 2] {
        let mut sides = self.rows(sides);
        for (rows, is_filtered) in sides.iter_mut().zip(self.scenario.is_filtered) {
            rows.retain(|row| !is_filtered || self.integer(row, FILTER) >= Some(1));
        }
        sides
    }

    /// What is compared of these tables.
    pub fn in_scope(&self, sides: &Sides) -> [Vec<Row>; 2] {
        let sides = self.filtered(sides);
        if self.scenario.has_totals {
            // No key ties the rows of totals together, so each is in the window by its own time.
            return sides.map(|mut rows| {
                rows.retain(|row| self.is_in_window([row].into_iter()));
                self.groups(rows)
            });
        }
        let is_in_scope = |row: &&Row| {
            let rows_of_key = sides.iter().flatten().filter(|other| self.share_a_key(row, other));
            self.is_in_window(rows_of_key) && self.is_sampled(row)
        };
        sides.each_ref().map(|rows| rows.iter().filter(is_in_scope).cloned().collect())
    }

    /// A recheck follows a key out of the window. A group is still made of the rows inside it.
    fn read_again(&self, sides: &Sides) -> [Vec<Row>; 2] {
        if self.scenario.has_totals { self.in_scope(sides) } else { self.filtered(sides) }
    }

    fn is_in_window<'r>(&self, rows_of_key: impl Iterator<Item = &'r Row>) -> bool {
        let Some([since, until]) = self.scenario.window else { return true };
        let times = Vec::from_iter(rows_of_key.map(|row| self.integer(row, TIME)));
        let has_begun = times.iter().any(|time| time.is_none() || *time >= since);
        let is_late = times.iter().any(|time| until.is_some() && *time >= until);
        has_begun && !is_late
    }

    /// The text that is hashed is spelled out here because it may never change: a seed picks the same keys for good.
    fn is_sampled(&self, row: &Row) -> bool {
        let Some((percentage, seed)) = self.scenario.sample else { return true };
        let field = |&at: &usize| match &row[at] {
            Cell::Text(text) => format!("{}:{text}", text.len()),
            other => spelled(other).unwrap_or("~".into()),
        };
        let mut text = Vec::from_iter(self.keys.iter().map(field)).join("|");
        if seed > 0 {
            text += &format!("#{seed}");
        }
        let first_60_bits = u64::from_be_bytes(Md5::digest(text)[..8].try_into().unwrap()) >> 4;
        first_60_bits % 1_000_000 < percentage * 10_000
    }

    fn groups(&self, rows: Vec<Row>) -> Vec<Row> {
        let [amount, row_count] = self.values[..] else { panic!("totals have one sum") };
        let mut groups: Vec<Row> = Vec::new();
        for mut row in rows {
            row.push(Cell::Whole(1.into()));
            match groups.iter_mut().find(|group| self.share_a_key(group, &row)) {
                Some(group) => [amount, row_count].into_iter().for_each(|at| group[at] = sum(&group[at], &row[at])),
                None => groups.push(row),
            }
        }
        groups
    }

    /// Equal rows pair first. The other rows of a key pair in the order of their values.
    pub fn differences(&self, sides: &[Vec<Row>; 2]) -> Vec<Difference> {
        let [mut source, mut target] = sides.each_ref().map(Vec::from_iter);
        let by_values = |a: &&Row, b: &&Row| {
            self.values.iter().fold(Ordering::Equal, |so_far, &at| so_far.then(order(&a[at], &b[at])))
        };
        source.sort_by(by_values);
        target.sort_by(by_values);
        let mut pairs = Vec::new();
        for places in [[&self.keys[..], &self.values].concat(), self.keys.clone()] {
            source.retain(|a| {
                let partner = target.iter().position(|b| agree(a, b, &places));
                pairs.extend(partner.map(|at| (*a, target.remove(at))));
                partner.is_none()
            });
        }
        let difference = |source: Option<&Row>, target: Option<&Row>, columns| Difference {
            source: source.cloned(),
            target: target.cloned(),
            columns,
        };
        let mut differences = Vec::new();
        for (a, b) in pairs {
            let rule = |at: usize| self.scenario.columns.get(at).map_or(&Value::Null, |column| &column.rule);
            let columns = Vec::from_iter(self.values.iter().copied().filter(|&at| !is_match(&a[at], &b[at], rule(at))));
            if !columns.is_empty() {
                differences.push(difference(Some(a), Some(b), columns));
            }
        }
        differences.extend(source.into_iter().map(|row| difference(Some(row), None, Vec::new())));
        differences.extend(target.into_iter().map(|row| difference(None, Some(row), Vec::new())));
        differences
    }

    /// What is left of the differences once a baseline's entries have each accepted what they can of one.
    fn not_accepted(&self, differences: &[Difference], entries: &[Difference]) -> Vec<Difference> {
        let mut entries = Vec::from_iter(entries);
        let mut left = Vec::new();
        for difference in differences {
            let of_key = (0..entries.len()).filter(|&at| {
                entries[at].kind() == difference.kind() && self.share_a_key(entries[at].row(), difference.row())
            });
            let rests = of_key.map(|at| (at, self.rest_after(entries[at], difference)));
            let best = rests.min_by_key(|(_, rest)| rest.as_ref().map(|rest| rest.columns.len()));
            match best {
                Some((at, None)) => drop(entries.remove(at)),
                Some((_, Some(rest))) => left.push(rest),
                None => left.push(difference.clone()),
            }
        }
        left
    }

    /// What an entry for the same key leaves of a difference.
    fn rest_after(&self, entry: &Difference, difference: &Difference) -> Option<Difference> {
        let has_digest = self.scenario.baseline.as_ref().is_some_and(|baseline| baseline.has_digests);
        let is_as_saved = |places: &[usize]| {
            let sides = [entry.source.iter().zip(&difference.source), entry.target.iter().zip(&difference.target)];
            !has_digest || sides.into_iter().flatten().all(|(saved, seen)| agree(saved, seen, places))
        };
        let mut rest = difference.clone();
        rest.columns.retain(|at| !(entry.columns.contains(at) && is_as_saved(&[*at])));
        let is_accepted = if rest.kind() == 2 { rest.columns.is_empty() } else { is_as_saved(&self.values) };
        (!is_accepted).then_some(rest)
    }

    /// Takes out of `drift` each key whose rows in the target now match a state that the source had.
    fn recheck(
        &self,
        drift: &mut Vec<Difference>,
        first_source: &[Row],
        [source, target]: &[Vec<Row>; 2],
        accepted: &[Difference],
        answer: &mut Answer,
    ) {
        let mut keys = Vec::new();
        for difference in drift.iter() {
            if !keys.iter().any(|key| self.share_a_key(key, difference.row())) {
                keys.push(difference.row().clone());
            }
        }
        for key in keys {
            let of_key = |rows: &[Row]| Vec::from_iter(rows.iter().filter(|row| self.share_a_key(row, &key)).cloned());
            let matches = |state: &[Row]| {
                self.not_accepted(&self.differences(&[of_key(state), of_key(target)]), accepted).is_empty()
            };
            let matches_first_state = match self.memory {
                Memory::Rows => matches(first_source),
                Memory::Hashes => {
                    let rows = [of_key(first_source), of_key(target)];
                    self.differences(&rows).is_empty() && self.are_the_same(&rows[0], of_key(target))
                }
            };
            let is_settled = if self.scenario.has_totals {
                let has_window = self.scenario.window.is_some_and(|bounds| bounds != [None, None]);
                !self.has_new_drift && matches(source) && (matches_first_state || !has_window)
            } else if self.scenario.key_count > 0 {
                matches_first_state || matches(source)
            } else {
                // With no key, a row would otherwise settle by being edited.
                !self.has_new_drift && matches_first_state && matches(source)
            };
            if is_settled {
                answer.settled += 1;
                drift.retain(|difference| !self.share_a_key(difference.row(), &key));
            } else if !self.are_the_same(&of_key(first_source), of_key(source)) {
                answer.still_changing += 1;
            }
        }
    }

    fn are_the_same(&self, before: &[Row], mut after: Vec<Row>) -> bool {
        for row in before {
            let Some(at) = after.iter().position(|other| agree(row, other, &self.values)) else { return false };
            after.remove(at);
        }
        after.is_empty()
    }

    fn count(&self, difference: &Difference, answer: &mut Answer) {
        answer.counts[difference.kind()] += 1;
        for &at in &difference.columns {
            let name = self.scenario.columns.get(at).map_or("row_count", |column| &column.name);
            *answer.mismatches.entry(name.to_owned()).or_default() += 1;
        }
        for name in &self.scenario.segments {
            let value = spelled(&difference.row()[self.scenario.place(name).unwrap()]);
            answer.segments.entry((name.clone(), value)).or_default()[difference.kind()] += 1;
        }
    }
}

fn agree(a: &Row, b: &Row, places: &[usize]) -> bool {
    places.iter().all(|&at| equal(&a[at], &b[at]))
}

/// As in SQL, a sum passes over NULL, and is NULL where there is nothing else.
fn sum(a: &Cell, b: &Cell) -> Cell {
    match (a, b) {
        (Cell::Whole(a) | Cell::Decimal(a), Cell::Whole(b) | Cell::Decimal(b)) => Cell::Decimal(a + b),
        (Cell::Null, other) | (other, _) => other.clone(),
    }
}

/// Only text and exact numbers are drawn as segments, or as the keys of a sample.
fn spelled(cell: &Cell) -> Option<String> {
    match cell {
        Cell::Null => None,
        Cell::Text(text) => Some(text.clone()),
        Cell::Whole(number) | Cell::Decimal(number) => Some(number.normalized().to_plain_string()),
        other => panic!("{other:?} has no spelling here"),
    }
}
