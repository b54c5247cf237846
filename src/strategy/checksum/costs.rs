//! How many bytes each way of narrowing would move. This chooses the statements, and never the answer.

use super::sums::Unequal;
use crate::table::types::Type;
use crate::table::value::Value;

pub const FEWEST_BUCKETS: u64 = 251;
/// Where few rows differ, more buckets than this cost more than the scan that they may save.
const MOST_QUIET_BUCKETS: u64 = 1 << 18;
/// A bucket's count and number share 63 bits.
const MOST_BUCKETS: u64 = 1 << 28;
/// One bucket's sums on the wire.
const SUM_BYTES: f64 = 32.0;
/// One bucket's number in a statement, which Postgres is sent twice.
const LISTED_BYTES: f64 = 16.0;
/// Narrowing that would move more than this share of the tables is not worth its scans.
pub const WORTHWHILE: f64 = 0.8;
/// What every row takes besides its values.
pub const ROW_OVERHEAD: f64 = 5.0;

/// About what a value takes on the wire. The figure is low for every protocol, so that sums do not look cheaper than
/// they are.
pub fn value_bytes(value: &Value<'_>) -> f64 {
    match value {
        Value::Null | Value::Boolean(_) => 1.0,
        Value::Text(_) | Value::Json(_) | Value::Binary(_) | Value::Unparsed(_) => 1.0 + value.heap_bytes() as f64,
        Value::List(_) | Value::Struct(_) | Value::Map(_) => value.spelled().len() as f64,
        Value::Uuid(_) => 16.0,
        Value::Float(_) | Value::Timestamp(_) => 8.0,
        _ => 5.0,
    }
}

#[derive(Clone, Copy)]
pub struct Costs {
    /// The rows of the larger side. This may be an estimate.
    pub rows: u64,
    pub row_bytes: f64,
    /// The share of the rows that will not be cleared, where a trial has shown enough of them to tell.
    pub share: Option<f64>,
    /// The share of the tables' bytes that narrowing should move, where a trial has shown that.
    pub moved_share: f64,
}

/// What to do about some unequal buckets.
pub enum Next {
    Fetch,
    /// Split each bucket into this many.
    Split(u64),
    ReadEverything,
}

impl Costs {
    /// Guesses the costs from the column types, where no trial has read any row.
    pub fn of_types<'t>(rows: u64, types: impl Iterator<Item = &'t Type>) -> Self {
        let bytes = types.map(|ty| if *ty == Type::Text || ty.is_nested() { 12.0 } else { 5.0 });
        Self { rows, row_bytes: ROW_OVERHEAD + bytes.sum::<f64>(), share: None, moved_share: 0.0 }
    }

    /// The size of a bucket whose sums, if they clear nothing, add only a few percent to a read.
    fn quiet_size(&self) -> f64 {
        (SUM_BYTES / (0.03 * self.row_bytes)).max(16.0)
    }

    /// The best size of a bucket where this share of the rows differs, and the bytes that each row then costs.
    pub fn best(&self, share: f64) -> (f64, f64) {
        self.best_up_to(share, f64::INFINITY)
    }

    fn best_up_to(&self, share: f64, largest: f64) -> (f64, f64) {
        let fetched = share * (self.row_bytes + LISTED_BYTES);
        let with_size = |size: f64| {
            let unequal = 1.0 - (1.0 - share).powf(size);
            let then = (unequal * self.row_bytes).min(unequal * SUM_BYTES + fetched);
            (size, (SUM_BYTES + unequal * LISTED_BYTES) / size + then)
        };
        let sizes =
            [2.0, 3.0, 4.0, 6.0, 8.0, 12.0, 16.0, self.quiet_size()].into_iter().filter(|size| *size <= largest);
        sizes.map(with_size).fold(with_size(1.0), |best, next| if next.1 <= best.1 { next } else { best })
    }

    /// About the share of the rows that the first sums will leave to be summed again.
    pub fn share_in_unequal_buckets(&self) -> f64 {
        self.share.map_or(0.0, |share| 1.0 - (1.0 - share).powf(self.best(share).0))
    }

    pub fn first_modulus(&self) -> u64 {
        let buckets = match self.share {
            Some(share) => parts(self.rows as f64, self.best(share).0).min(MOST_BUCKETS),
            None => parts(self.rows as f64, self.quiet_size()).min(MOST_QUIET_BUCKETS),
        };
        prime_at_most(buckets.max(FEWEST_BUCKETS))
    }

    /// `rows` must be exact by now. `may_split` is the most parts that a bucket can be split into.
    pub fn next(&self, unequal: &Unequal, may_split: u64) -> Next {
        /// A scan has to save this many bytes, or else `LEAST_SAVED_SHARE` of the table.
        const LEAST_SAVED_BYTES: f64 = 16e6;
        const LEAST_SAVED_SHARE: f64 = 0.02;
        /// Keys that count in round steps can stay together through a split by 2, 3 or 5.
        const FEWEST_PARTS: f64 = 7.0;
        let left = unequal.most_rows() as f64;
        let whole = self.rows as f64 * self.row_bytes;
        let size = left / unequal.count as f64;
        // Differing rows fall into buckets at random, so the share that got none tells how many there are.
        let hit = unequal.count as f64 / (unequal.occupied + 1) as f64;
        let share = (-(1.0 - hit).ln() / hit / size).min(1.0);
        let is_flooded = hit > 0.95 && size < 8.0 * self.quiet_size();
        let (finer, bytes) = self.best_up_to(share, size / FEWEST_PARTS);
        let saving = left * (self.row_bytes - bytes);
        let split = parts(size, finer).min(may_split);
        let is_worth_a_scan =
            saving > LEAST_SAVED_BYTES.min(LEAST_SAVED_SHARE * whole) && bytes < WORTHWHILE * self.row_bytes;
        if is_worth_a_scan && !is_flooded && size >= 1.5 && split >= 2 {
            Next::Split(prime_at_most(split))
        } else if left * self.row_bytes + unequal.count as f64 * LISTED_BYTES < 0.9 * whole {
            Next::Fetch
        } else {
            Next::ReadEverything
        }
    }
}

/// How many buckets give each about `size` of the rows. An empty one costs nothing, so single rows get room to spare.
fn parts(rows: f64, size: f64) -> u64 {
    (if size > 1.0 { rows / size } else { rows * 16.0 }) as u64
}

/// A prime modulus spreads integer keys that count in steps.
pub fn prime_at_most(limit: u64) -> u64 {
    (2..=limit).rev().find(|number| (2..=number.isqrt()).all(|divisor| number % divisor != 0)).unwrap_or(2)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::pair::Pair;

    #[test]
    fn buckets_are_split_into_enough_parts_to_be_worth_the_scan() {
        for (count, size, occupied) in [(44_000, 6, 166_657), (20_000, 6, 166_657), (400_000, 10, 1_000_000)] {
            let costs = Costs { rows: size * occupied, row_bytes: 120.0, share: None, moved_share: 0.0 };
            let unequal = Unequal {
                members: Vec::new(),
                count,
                occupied,
                rows: Pair::new(size * count, size * count),
                hashes: Default::default(),
            };
            assert!(matches!(costs.next(&unequal, u64::MAX), Next::Split(7..)), "{count} buckets of {size}");
        }
    }
}
