//! Hashes of keys and rows. Two rows with the same row hash are sure to match, short of a 64-bit
//! collision. Any other pair goes to the comparator.

use std::hash::{BuildHasher, RandomState};
use std::mem::discriminant;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use bytemuck::{Pod, Zeroable};
use polars::prelude::*;
use xxhash_rust::xxh3::{xxh3_64_with_seed, xxh3_128_with_seed};

use super::stored::{self, mix};
use crate::base::error::Result;
use crate::base::memory::MemoryLimit;
use crate::base::pair::{Pair, Side};
use crate::config::Keying;
use crate::plan::apply::paired_form;
use crate::plan::{ColumnPlan, Comparator, Input, Plan};
use crate::sources::parts::{Lines, Table, check_height};
use crate::table::frame::{self, Batch, Cells};
use crate::table::types::Type;
use crate::table::value::{Exact, Value, parse_short_integer};

const MOST_ROWS_TO_COUNT: usize = 250_000;

/// A single 64-bit integer key is itself, so keys that ascend are seen to. Any other key is a 95-bit hash.
pub type Key = (u64, u32);

/// One row, narrowed to 24 bytes.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Fingerprint {
    key_high: u64,
    key_low: u32,
    pub row: u32,
    pub hash: u64,
}

impl Fingerprint {
    pub fn of_row(row: usize) -> Self {
        Self { row: row as u32, ..Self::default() }
    }

    #[inline]
    pub fn key(&self) -> Key {
        (self.key_high, self.key_low)
    }

    #[inline]
    fn set_integer_key(&mut self, number: i64) {
        (self.key_high, self.key_low) = (number as u64 ^ (1 << 63), 0);
    }
}

pub struct Fingerprinter<'a> {
    plan: &'a Plan,
    /// The sides as lines, where both are text that is written alike. The plain columns are then hashed as they are written.
    lines: Option<Pair<Box<dyn Lines + 'a>>>,
    /// The places of the compared columns that are read as columns.
    as_columns: Vec<usize>,
    /// How many cells of a side may be in memory at once.
    pub most_cells: usize,
    /// Every part fits in memory whole, so rows that pair in order need no hash of their plain columns.
    pub can_defer: bool,
    /// New for every run, so that no pair of rows collides twice.
    seed: u64,
    /// How each compared column was first hashed.
    methods: Vec<OnceLock<String>>,
    is_exact: AtomicBool,
    /// The tables are small, so rows whose stored values differ may all go to the comparator, which counts them.
    hashes_stored_too: bool,
    /// For each compared column, whether rows that match only through its steps may have one hash.
    hides_forgiven: Vec<AtomicBool>,
}

/// What reading a part gave besides its entries.
pub struct PartRead {
    /// The part's keys and compared columns, if they were all in memory at once.
    pub batch: Option<Batch>,
    /// How many values of each key and compared column are unparsed.
    pub unparsed: Vec<u64>,
    pub size: Size,
}

/// What some rows take in memory.
#[derive(Clone, Copy, Default)]
pub struct Size {
    pub bytes: usize,
    /// No single row takes much more than this.
    pub longest_row: usize,
}

impl Size {
    fn add_column(&mut self, series: &Series) {
        let views = match series.dtype() {
            DataType::String => series.str().ok().map(|texts| texts.downcast_as_array().views()),
            DataType::Binary => series.binary().ok().map(|bytes| bytes.downcast_as_array().views()),
            _ => None,
        };
        match views {
            Some(views) => {
                let add = |(sum, most): (usize, u32), length: u32| (sum + length as usize, most.max(length));
                let (bytes, longest) = views.iter().map(|view| view.length).fold((0, 0), add);
                self.bytes += bytes;
                self.longest_row += longest as usize;
            }
            None => self.add_even(series.estimated_size(), series.len()),
        }
    }

    fn add_even(&mut self, bytes: usize, rows: usize) {
        self.bytes += bytes;
        self.longest_row += bytes / rows;
    }
}

/// Whether equal stored values match, and the sides are likely to store equal values alike.
fn is_alike(column: &ColumnPlan) -> bool {
    let Pair { source, target } = column.declared.as_ref().map(|column| column.is_inferred());
    column.is_reflexive() && (source == target || column.inputs.source.stored == Type::Text)
}

/// Whether two rows that store the column alike match in it, with no value to count as unparsed.
pub fn matches_as_stored(column: &ColumnPlan) -> bool {
    is_alike(column) && !column.inputs.any(|input| input.can_fail() || input.is_loose)
}

/// Whether the column can be judged as it is stored, one value at a time.
pub fn is_plain(column: &ColumnPlan) -> bool {
    matches_as_stored(column) && !column.inputs.any(|input| input.stored.is_nested())
}

impl<'a> Fingerprinter<'a> {
    pub fn new(plan: &'a Plan, tables: Pair<&'a dyn Table>, memory: MemoryLimit) -> Self {
        let lines = Pair::try_from_fn(|side| {
            let plain = plan.values.iter().filter(|column| is_plain(column));
            tables[side].lines(&Vec::from_iter(plain.map(|column| &column.inputs[side]))).ok_or(())
        });
        let lines = lines.ok().filter(|lines| lines.source.spelling() == lines.target.spelling());
        let as_columns = (0..plan.values.len()).filter(|&at| lines.is_none() || !is_plain(&plan.values[at])).collect();
        let most_cells = memory.share(256).min(1 << 24);
        let fits = |rows: &usize| rows * plan.width() <= most_cells;
        let can_defer = lines.is_none() && tables.all(|table| table.part_sizes().iter().all(fits));
        let methods = vec![OnceLock::new(); plan.values.len()];
        let is_exact = lines.is_none().into();
        let hashes_stored_too = plan.keying == Keying::Unique && tables.all(|table| table.rows() <= MOST_ROWS_TO_COUNT);
        let seed = RandomState::new().hash_one(0);
        let hides_forgiven = plan.values.iter().map(|_| false.into()).collect();
        Self {
            plan,
            lines,
            as_columns,
            most_cells,
            can_defer,
            seed,
            methods,
            is_exact,
            hashes_stored_too,
            hides_forgiven,
        }
    }

    pub fn plan(&self) -> &'a Plan {
        self.plan
    }

    /// Reads a part, and fills in the key and hash of each row. If it `defers`, the hash leaves out the plain columns.
    pub fn fill(
        &self,
        side: Side,
        table: &dyn Table,
        part: usize,
        entries: &mut [Fingerprint],
        defers: bool,
    ) -> Result<PartRead> {
        let plan = self.plan;
        let key_count = self.plan.keys.len();
        let rows = entries.len();
        let columns = plan.keys.iter().chain(self.as_columns.iter().map(|&at| &plan.values[at]));
        let inputs: Vec<&Input> = columns.map(|column| &column.inputs[side]).collect();
        let at_once = if table.is_columnar() { (self.most_cells / rows).max(key_count) } else { inputs.len() };
        let mut read = PartRead { batch: None, unparsed: vec![0; plan.width()], size: Size::default() };
        let mut hashes = Vec::new();
        let mut places = self.as_columns.iter();
        // Lines are read even if no column is.
        let turns = inputs.chunks(at_once.max(1)).chain(inputs.is_empty().then_some(&inputs[..]));
        for (turn, inputs) in turns.enumerate() {
            let (batch, line_bytes) = match &self.lines {
                Some(lines) => {
                    hashes.resize(rows, self.seed);
                    lines[side].read(part, inputs, None, &mut hashes)?
                }
                None => (table.read(part, inputs, None)?, 0),
            };
            check_height(&batch, rows, side)?;
            read.size.add_even(line_bytes, rows);
            batch.iter().for_each(|series| read.size.add_column(&series.rechunk()));
            if turn == 0 {
                self.fill_keys(side, &batch, entries, &mut read.unparsed)?;
            }
            let first_compared = if turn == 0 { key_count } else { 0 };
            for (series, &at) in batch[first_compared..].iter().zip(&mut places) {
                if !(defers && is_plain(&plan.values[at])) {
                    hashes.resize(rows, 0);
                    read.unparsed[key_count + at] = self.add(at, side, series, &mut hashes)?;
                }
            }
            read.batch = (batch.len() == plan.width()).then_some(batch);
        }
        entries.iter_mut().zip(hashes).for_each(|(entry, hash)| entry.hash = hash);
        Ok(read)
    }

    /// Adds the plain columns to hashes that were deferred. The batch holds just those rows.
    pub fn complete(&self, side: Side, batch: &[Series], entries: &mut [Fingerprint]) -> Result<()> {
        let mut hashes = Vec::from_iter(entries.iter().map(|entry| entry.hash));
        for at in (0..self.plan.values.len()).filter(|&at| is_plain(&self.plan.values[at])) {
            self.add(at, side, &batch[self.plan.keys.len() + at], &mut hashes)?;
        }
        entries.iter_mut().zip(hashes).for_each(|(entry, hash)| entry.hash = hash);
        Ok(())
    }

    /// What a compared column adds to each row's hash, unless it is hashed as part of a line.
    pub fn terms(&self, at: usize, side: Side, series: &Series) -> Result<Vec<u64>> {
        let mut terms = vec![0; series.len()];
        self.add(at, side, series, &mut terms).map(|_| terms)
    }

    /// Adds a compared column to the hashes, and counts its unparsed values.
    fn add(&self, at: usize, side: Side, series: &Series, hashes: &mut [u64]) -> Result<u64> {
        // Each column has its own seed, so values that trade places change the sum.
        let column = &self.plan.values[at];
        let seed = mix(self.seed.wrapping_add(at as u64));
        let input = &column.inputs[side];
        let may_be_unparsed = input.can_fail() || input.is_loose && series.dtype().is_string();
        if !may_be_unparsed
            && is_alike(column)
            && let Some(layout) = stored::hash(series, seed, hashes)?
        {
            let has_own_type = discriminant(&frame::logical_type(series.dtype())) == discriminant(&input.stored);
            self.note_method(at, (has_own_type && input.steps.is_empty()).then_some(layout));
            return Ok(0);
        }
        self.note_method(at, column.matches_equals().then(String::new));
        if !may_be_unparsed && column.never_matches() {
            // No value can match, so the hash need only differ from the other side's.
            let term = mix(seed ^ side as u64);
            hashes.iter_mut().for_each(|hash| *hash = hash.wrapping_add(term));
            return Ok(0);
        }
        if column.has_steps() && self.hashes_stored_too {
            add_values(&column.bare(), side, series, !seed, hashes)?;
        } else if column.has_steps() {
            self.hides_forgiven[at].store(true, Ordering::Relaxed);
        }
        add_values(column, side, series, seed, hashes)
    }

    pub fn hides_forgiven(&self, column: usize) -> bool {
        self.hides_forgiven[column].load(Ordering::Relaxed)
    }

    /// `None` is a method under which equal values may hash apart. So may any two methods.
    fn note_method(&self, at: usize, method: Option<String>) {
        let is_as_at_first = method.is_some_and(|method| *self.methods[at].get_or_init(|| method.clone()) == method);
        if !is_as_at_first {
            self.is_exact.store(false, Ordering::Relaxed);
        }
    }

    /// Whether, of the rows read so far, any two that are equal in every column have one hash.
    pub fn is_exact(&self) -> bool {
        self.is_exact.load(Ordering::Relaxed)
    }

    /// Sets each entry's key from the first columns of the batch, and counts their unparsed values.
    pub fn fill_keys(
        &self,
        side: Side,
        batch: &[Series],
        entries: &mut [Fingerprint],
        unparsed: &mut [u64],
    ) -> Result<()> {
        let inputs: Vec<_> = self.plan.keys.iter().map(|key| &key.inputs[side]).collect();
        if inputs.is_empty() {
            return Ok(());
        }
        if let ([input], 0) = (inputs.as_slice(), batch[0].null_count())
            && input.steps.is_empty()
            && matches!(batch[0].dtype(), DataType::Int32 | DataType::Int64)
        {
            let numbers = batch[0].cast(&DataType::Int64)?.rechunk();
            let numbers = numbers.i64()?.cont_slice()?;
            entries.iter_mut().zip(numbers).for_each(|(entry, &number)| entry.set_integer_key(number));
            return Ok(());
        }
        if let [Input { stored: Type::Integer { .. }, steps, .. }] = inputs.as_slice()
            && steps.is_empty()
            && let Some(numerals) = batch[0].try_str()
            && fill_from_numerals(numerals, entries)
        {
            return Ok(());
        }
        let cells = inputs.iter().zip(batch).map(|(input, series)| Cells::new(series, &input.stored));
        let cells = cells.collect::<Result<Vec<_>>>()?;
        let mut bytes = Vec::new();
        'rows: for (row, entry) in entries.iter_mut().enumerate() {
            bytes.clear();
            for (at, (key, cells)) in self.plan.keys.iter().zip(&cells).enumerate() {
                let value = paired_form(key, side, cells.get(row));
                if let (1, Some(number)) = (inputs.len(), value.as_exact().and_then(Exact::to_i64)) {
                    entry.set_integer_key(number);
                    continue 'rows;
                }
                unparsed[at] += u64::from(matches!(value, Value::Unparsed(_)));
                value.push_class(key.inputs[side.other()].ty(), &mut bytes);
            }
            let hash = xxh3_128_with_seed(&bytes, self.seed);
            (entry.key_high, entry.key_low) = ((hash >> 64) as u64, hash as u32 | 1);
        }
        Ok(())
    }
}

/// Sets each key from its digits. Returns false at the first that is not a short integer.
fn fill_from_numerals(numerals: &StringChunked, entries: &mut [Fingerprint]) -> bool {
    for (entry, text) in entries.iter_mut().zip(numerals.iter()) {
        let Some(number) = text.and_then(parse_short_integer) else { return false };
        entry.set_integer_key(number);
    }
    true
}

/// Hashes the values that would be compared, and counts those that are unparsed.
fn add_values(column: &ColumnPlan, side: Side, series: &Series, seed: u64, hashes: &mut [u64]) -> Result<u64> {
    let input = &column.inputs[side];
    let other = column.inputs[side.other()].ty();
    let cells = Cells::new(series, &input.stored)?;
    let mut bytes = Vec::new();
    let mut unparsed = 0;
    for (row, hash) in hashes.iter_mut().enumerate() {
        let value = paired_form(column, side, cells.get(row));
        unparsed += u64::from(matches!(value, Value::Unparsed(_)));
        bytes.clear();
        let can_never_match =
            if value.is_null() { !column.nulls_match } else { column.comparator == Comparator::Never };
        if can_never_match {
            // Its hash must then differ from the other side's.
            bytes.extend([b'!', side as u8]);
        }
        value.push_class(other, &mut bytes);
        *hash = hash.wrapping_add(xxh3_64_with_seed(&bytes, seed));
    }
    Ok(unparsed)
}
