//! Reads a few hundred keys from both sides, to choose what each column adds to a row's hash. This chooses the
//! statements, and never the answer.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};

use super::costs::{Costs, ROW_OVERHEAD, WORTHWHILE, value_bytes};
use super::fields::Field;
use super::halves::Halves;
use crate::base::control::Event;
use crate::base::error::Result;
use crate::base::pair::{Pair, Side};
use crate::findings::Detail;
use crate::plan::paired_forms::PairedForms;
use crate::plan::{ColumnPlan, Grid, Plan};
use crate::sides::{Job, MOST_LISTED_KEYS};
use crate::sql::{Checksum, Term};
use crate::strategy::local;
use crate::table::frame::{self, Cells, Spool};

const TRIAL_ROWS: u64 = 500;
/// Fewer differing rows than this say little about their share.
const TELLING: usize = 3;

/// One side's row: a digest under each option of each compared column, or `None` where it cannot be cleared.
type Digests = Vec<Vec<Option<u64>>>;

struct Trial {
    paired: Vec<Pair<Digests>>,
    unpaired: usize,
    /// The mean size of each input's values.
    bytes: Vec<f64>,
}

/// Sets the terms for a table that is too small for a trial. A column with a tolerance gets a grid, and one that cannot
/// be hashed is compared apart.
pub fn assume(checksum: &mut Checksum, plan: &Plan) {
    for (at, column) in plan.columns().enumerate().skip(plan.keys.len()) {
        let options = options(checksum.terms[at], column);
        match options[..] {
            [Term::OnlyNull, ..] => _ = checksum.set(at, column, Term::Apart),
            [exact, grid, ..] => set_if_it_fits(checksum, at, column, grid, exact),
            _ => {}
        }
    }
}

/// Sets the checksum's terms. `None` where so many rows differ that every row had better be read.
pub fn run(halves: &mut Halves<'_>, rows: u64, most_listed: usize) -> Result<Option<Costs>> {
    let plan = halves.plan;
    let job = halves.job;
    job.control.tell(Event::Phase("Reading a sample of the keys"));
    let (fetched, share) = halves.read_at_random(rows, TRIAL_ROWS.min(rows / 50))?;
    let tried = fetched.as_ref().map(|rows| rows.sizes().iter().sum::<usize>() as u64);
    let tried = tried.source.max(tried.target);
    let implied = (tried as f64 / share) as u64;
    let rows = if implied > 2 * rows { implied } else { rows };
    if tried == 0 {
        return Ok(Some(Costs::of_types(rows, plan.inputs(Side::Source).map(|input| &input.stored))));
    }

    let terms = &halves.checksum.terms[plan.keys.len()..];
    let options = Vec::from_iter(plan.values.iter().zip(terms).map(|(column, term)| options(*term, column)));
    let trial = Trial::new(&fetched, plan, &options, tried.div_ceil(4 * TRIAL_ROWS))?;
    let misses = trial.choose_grids(&mut halves.checksum, plan, &options);
    let mut costs =
        Costs { rows, row_bytes: ROW_OVERHEAD + trial.bytes.iter().sum::<f64>(), share: None, moved_share: 0.0 };

    let mut worst_first = Vec::from_iter((0..plan.values.len()).filter(|&at| misses[at].len() >= TELLING));
    worst_first.sort_by_key(|&at| std::cmp::Reverse(misses[at].len()));
    if shows_values(plan, job) && !worst_first.is_empty() {
        // The rows that differ in such a column would be read a second time, by their keys.
        let most = (MOST_LISTED_KEYS as u64 / 2 * tried / rows).min(tried / 50);
        let found =
            local::find(plan, Pair::new(&fetched.source, &fetched.target), job.needing_only(Detail::Counts)).ok();
        worst_first.retain(|&at| found.as_ref().is_some_and(|found| found.tally.mismatches[at] <= most));
    }
    let (apart, differing, bytes) = trial.cheapest(plan, &costs, &misses, &worst_first);
    let share = differing as f64 / trial.rows() as f64;
    if bytes > WORTHWHILE * costs.row_bytes || share * rows as f64 > most_listed as f64 && differing >= TELLING {
        return Ok(None);
    }
    for &at in apart {
        halves.checksum.set(plan.keys.len() + at, &plan.values[at], Term::Apart)?;
    }
    halves.trial_rows = Some(fetched);
    costs.share = (differing >= TELLING).then_some(share);
    costs.moved_share = bytes / costs.row_bytes;
    Ok(Some(costs))
}

/// Whether a changed row is needed with all its compared values, and not just those that differ.
pub fn shows_values(plan: &Plan, job: Job<'_>) -> bool {
    job.needs.detail == Detail::Rows || !plan.segments.is_empty()
}

/// The column's present term comes first.
fn options(term: Term, column: &ColumnPlan) -> Vec<Term> {
    [term].into_iter().chain(Grid::candidates(column).into_iter().map(Term::Point)).collect()
}

/// A backend may lack what a grid needs, or room for its columns.
fn set_if_it_fits(checksum: &mut Checksum, at: usize, column: &ColumnPlan, term: Term, otherwise: Term) {
    if checksum.set(at, column, term).is_err() || !checksum.has_room() {
        _ = checksum.set(at, column, otherwise);
    }
}

impl Trial {
    /// Studies one in every `thinning` of the fetched keys.
    fn new(fetched: &Pair<Spool>, plan: &Plan, options: &[Vec<Term>], thinning: u64) -> Result<Self> {
        let mut rows: HashMap<u128, Pair<Option<Digests>>> = HashMap::new();
        let hasher = RandomState::new();
        let mut bytes = vec![0.0; plan.width() + 1];
        let mut seen = 0.0;
        for side in Side::BOTH {
            for batch in fetched[side].iter() {
                let batch = batch?;
                let cells = plan.inputs(side).zip(&batch).map(|(input, series)| Cells::new(series, &input.stored));
                let cells = cells.collect::<Result<Vec<_>>>()?;
                let keys = PairedForms::stored(&plan.keys, side, &batch)?;
                let numbered = keys.digests(frame::height(&batch)).enumerate();
                for (row, key) in numbered.filter(|(_, key)| key % u128::from(thinning) == 0) {
                    for (at, cells) in cells.iter().enumerate() {
                        bytes[at.min(plan.width())] += value_bytes(&cells.get(row));
                    }
                    let columns = plan.values.iter().zip(&cells[plan.keys.len()..]).zip(options);
                    let digests = columns.map(|((column, cells), options)| {
                        let texts = options.iter().map(|term| hashed_text(column, side, *term, cells, row));
                        texts.map(|text| text.map(|text| hasher.hash_one(text))).collect()
                    });
                    rows.entry(key).or_default()[side] = Some(digests.collect());
                    seen += 1.0;
                }
            }
        }
        let keys = rows.len();
        let paired = Vec::from_iter(rows.into_values().filter_map(|row| Some(Pair::new(row.source?, row.target?))));
        let bytes = bytes.into_iter().map(|bytes| bytes / f64::max(seen, 1.0)).collect();
        Ok(Self { unpaired: keys - paired.len(), paired, bytes })
    }

    fn rows(&self) -> usize {
        (self.paired.len() + self.unpaired).max(1)
    }

    /// The paired rows that a compared column would not clear.
    fn misses(&self, column: usize, option: usize) -> Vec<usize> {
        let is_missed = |row: &usize| {
            let Pair { source, target } = self.paired[*row].as_ref().map(|digests| digests[column][option]);
            source.is_none() || source != target
        };
        (0..self.paired.len()).filter(is_missed).collect()
    }

    /// Gives each compared column the term that clears most rows, and returns the rows that each then misses.
    fn choose_grids(&self, checksum: &mut Checksum, plan: &Plan, options: &[Vec<Term>]) -> Vec<Vec<usize>> {
        let choose = |(at, column): (usize, &ColumnPlan)| {
            let place = plan.keys.len() + at;
            let options = &options[at];
            let best = (0..options.len()).min_by_key(|&option| self.misses(at, option).len()).unwrap_or(0);
            if best > 0 {
                set_if_it_fits(checksum, place, column, options[best], options[0]);
            }
            self.misses(at, if matches!(checksum.terms[place], Term::Point(_)) { best } else { 0 })
        };
        plan.values.iter().enumerate().map(choose).collect()
    }

    /// The first of the `candidates` that are best compared apart, the rows that then differ, and the bytes for each row.
    fn cheapest<'c>(
        &self,
        plan: &Plan,
        costs: &Costs,
        misses: &[Vec<usize>],
        candidates: &'c [usize],
    ) -> (&'c [usize], usize, f64) {
        let mut missed_by = vec![0; self.paired.len()];
        misses.iter().flatten().for_each(|&row| missed_by[row] += 1);
        let cost = |missed_by: &[usize], apart_bytes: f64| {
            let differing = self.unpaired + missed_by.iter().filter(|columns| **columns > 0).count();
            (differing, apart_bytes + costs.best(differing as f64 / self.rows() as f64).1)
        };
        let (differing, bytes) = cost(&missed_by, 0.0);
        let mut best = (&candidates[..0], differing, bytes);
        let mut apart_bytes = ROW_OVERHEAD + self.bytes[..plan.keys.len()].iter().sum::<f64>();
        for (count, &at) in (1..).zip(candidates) {
            misses[at].iter().for_each(|&row| missed_by[row] -= 1);
            apart_bytes += self.bytes[plan.keys.len() + at];
            // Narrow rows pay far more for their framing than these sizes say.
            let (differing, bytes) = cost(&missed_by, 1.8 * apart_bytes);
            if bytes < best.2 {
                best = (&candidates[..count], differing, bytes);
            }
        }
        best
    }
}

fn hashed_text(column: &ColumnPlan, side: Side, term: Term, cells: &Cells, row: usize) -> Option<String> {
    let field = Field::new(column, side, term);
    let mut text = String::new();
    let value = field.value(cells.get(row));
    if field.write(&value, &mut text) {
        return Some(text);
    }
    // Two backends of one kind hash nested values in a way of their own.
    let is_nested = matches!(term, Term::Value(_)) && column.types().all(|ty| ty.is_nested());
    (is_nested && column.matches_equals()).then(|| value.spelled().into_owned())
}
