//! What the sides have held for the differing keys, each time that they were read.
//!
//! A key settles when the target matches any state that the source had. Where rows may leave, the states are rows, and
//! are compared under the rules. In a keys-only run they are hashes, which are alike only for rows that surely match.

use std::collections::{HashMap, HashSet};

use xxhash_rust::xxh3::xxh3_128;

use super::Watch;
use crate::base::error::Result;
use crate::base::may_leave::MayLeave;
use crate::base::pair::{Pair, Side};
use crate::config::Keying;
use crate::plan::Plan;
use crate::plan::paired_forms::PairedForms;
use crate::sides::{KeySet, OpenSide, OpenSides, Pick, Purpose, count_bytes};
use crate::sql::dialect::Op;
use crate::sql::{Checksum, NEVER_CLEARED};
use crate::strategy::local;
use crate::table::frame::{self, Cells, Spool};
use crate::table::types::Type;

pub struct States {
    /// Every reading of the source, from the comparison's own snapshot on.
    source: Vec<Reading>,
    /// The latest reading of the target.
    target: Reading,
    /// The keys that the first reading found on either side.
    found: HashSet<u128>,
}

/// What one side held for the open keys at one time.
#[derive(Default)]
struct Reading {
    /// The rows themselves, of which a keys-only run has none.
    rows: Spool,
    /// For each key that the side had, the sum of its rows' digests. It is `None` where a backend could not hash one.
    contents: HashMap<u128, Option<u128>>,
}

impl States {
    pub fn first(sides: &mut OpenSides, watch: &Watch<'_>) -> Result<Self> {
        let Pair { source, target } = read(sides, watch, true)?.map(Option::unwrap_or_default);
        let found = source.contents.keys().chain(target.contents.keys()).copied().collect();
        Ok(Self { source: vec![source], target, found })
    }

    pub fn read_again(&mut self, sides: &mut OpenSides, watch: &Watch<'_>) -> Result<()> {
        let Pair { source, target } = read(sides, watch, false)?;
        self.source.extend(source);
        if let Some(target) = target {
            self.target = target;
        }
        Ok(())
    }

    /// A key that neither side was found to have cannot be looked up, and so must never settle.
    pub fn was_found(&self, key: u128) -> bool {
        self.found.contains(&key)
    }

    /// The open keys for which the target is now seen to match a state of the source.
    pub fn matching_keys(&self, watch: &Watch<'_>) -> Result<Vec<u128>> {
        // With no key, a row that the source has since edited is absent from its later states, whether or not the
        // target ever got it. So is a row that has since left its group of `totals`.
        let edits_look_like_deletes = watch.plan.keying == Keying::Keyless || watch.read_plan.is_totals();
        let trusted = if edits_look_like_deletes { &self.source[..1] } else { &self.source[..] };
        let open = watch.open.digests();
        let mut matching = Vec::new();
        for state in trusted {
            if watch.job.needs.may_leave == MayLeave::Keys {
                let is_alike =
                    |key: &&u128| state.content(**key).is_some_and(|own| self.target.content(**key) == Some(own));
                matching.extend(open.iter().filter(is_alike));
            } else {
                let findings = local::find(&watch.plan, Pair::new(&state.rows, &self.target.rows), watch.job)?;
                matching.extend(watch.faultless(open, &findings)?);
            }
        }
        Ok(matching)
    }

    /// How many of these keys the source has had in more than one state. `None` where some could not be hashed.
    pub fn changing(&self, keys: &KeySet) -> Option<u64> {
        let mut changing = 0;
        for &key in keys.digests() {
            let contents = self.source.iter().map(|state| state.content(key)).collect::<Option<Vec<_>>>()?;
            changing += u64::from(contents.iter().any(|content| *content != contents[0]));
        }
        Some(changing)
    }
}

impl Reading {
    /// Absence is a state too.
    fn content(&self, key: u128) -> Option<u128> {
        self.contents.get(&key).copied().unwrap_or(Some(0))
    }

    fn add(&mut self, key: u128, row: Option<u128>) {
        let sum = self.content(key).zip(row).map(|(sum, row)| sum.wrapping_add(row));
        self.contents.insert(key, sum);
    }

    fn of_rows(rows: Spool, plan: &Plan, side: Side) -> Result<Self> {
        let mut reading = Self::default();
        for batch in rows.iter() {
            let batch = batch?;
            let keys = PairedForms::stored(&plan.keys, side, &batch)?;
            let whole = PairedForms::stored(plan.columns(), side, &batch)?;
            let height = frame::height(&batch);
            keys.digests(height).zip(whole.digests(height)).for_each(|(key, row)| reading.add(key, Some(row)));
        }
        Ok(Self { rows, ..reading })
    }
}

/// A file keeps the state that it had, so it is read only `at_first`.
fn read(sides: &mut OpenSides, watch: &Watch<'_>, at_first: bool) -> Result<Pair<Option<Reading>>> {
    if watch.job.needs.may_leave == MayLeave::Keys {
        let readings = match read_hashes(sides, watch)? {
            Some(readings) => readings,
            None => read_keys_alone(sides, watch)?,
        };
        return Ok(readings.map(Some));
    }
    sides.on_both(|side, open| {
        if matches!(open, OpenSide::File(_)) && !at_first {
            return Ok(None);
        }
        let rows = open.read_keys(&watch.open, &watch.read_plan, side, watch.job)?;
        Reading::of_rows(rows, &watch.plan, side).map(Some)
    })
}

/// Has the backend hash each row of the open keys. `None` where it cannot.
fn read_hashes(sides: &mut OpenSides, watch: &Watch<'_>) -> Result<Option<Pair<Reading>>> {
    let Watch { ref plan, ref open, job, .. } = *watch;
    let whole = sides.tables()?;
    let mut readings = Pair::<Reading>::default();
    for (run, tables) in open.narrow(plan, &Side::BOTH.map(|side| (side, &whole[side]))) {
        let Ok(mut checksum) = Checksum::new(Pair::from_fn(|side| Some(tables[side as usize].clone())), plan) else {
            return Ok(None);
        };
        // Every backend has this hash, and not all have MD5.
        checksum.shared_hash = Op::SpareHash;
        for side in Side::BOTH {
            let Ok(statement) = checksum.row_hashes(plan, side) else { return Ok(None) };
            let unhashed = NEVER_CLEARED[side].to_string();
            sides.shared_connection()?.fetch(&statement, &mut |batch| {
                count_bytes(&batch, side, job);
                let keys = PairedForms::stored(&plan.keys, side, &batch)?;
                let hashes = Cells::new(&batch[plan.keys.len()], &Type::Text)?;
                for (row, key) in keys.digests(frame::height(&batch)).enumerate() {
                    let hash = hashes.get(row);
                    let is_hashed = !hash.is_null() && hash.spelled() != unhashed;
                    if open.is_in_run(key, &run) {
                        readings[side].add(key, is_hashed.then(|| xxh3_128(hash.spelled().as_bytes())));
                    }
                }
                Ok(())
            })?;
        }
    }
    sides.park();
    Ok(Some(readings))
}

/// Finds which of the open keys each side has, and nothing of their rows.
fn read_keys_alone(sides: &mut OpenSides, watch: &Watch<'_>) -> Result<Pair<Reading>> {
    let plan = &watch.plan.keys_alone();
    sides.with_rows(&Pick::keys(watch.open.clone()), plan, watch.job, |side, rows, _| {
        let mut reading = Reading::of_rows(rows.read(Purpose::Lookup)?, plan, side)?;
        reading.contents.values_mut().for_each(|content| *content = None);
        Ok(reading)
    })
}
