//! How long checksums should take, going by the sides' pace.

use super::costs::{Costs, prime_at_most};
use super::halves::Halves;
use crate::base::error::Result;
use crate::base::pair::{Pair, Side};
use crate::sql::SqlTable;
use crate::strategy::Halt;
use crate::strategy::pace::Pace;

/// A checksum also scans for its trial, and for the rows of its unequal buckets.
const WITH_OTHER_SCANS: f64 = 1.25;
const STATEMENTS: f64 = 3.0;
const ROWS_PER_BUCKET: u64 = 12;

pub struct Forecast {
    pace: Pace,
    /// The seconds that hashing every row once would take.
    hashing: f64,
}

impl Forecast {
    /// The inner error says why checksums are kept with no forecast.
    pub fn new(halves: &mut Halves<'_>, rows: u64) -> Result<Result<Self, String>> {
        let tables = halves.checksum.tables.as_ref().map(Option::as_ref);
        let mut forecast = match Pace::measure(halves.sides, tables, halves.plan, rows, halves.job)? {
            Ok(pace) => Self { pace, hashing: 0.0 },
            Err(why) => return Ok(Err(why)),
        };
        forecast.time_hashing(halves)?;
        Ok(Ok(forecast))
    }

    /// Times the sums as they now are. A trial may have changed them.
    pub fn time_hashing(&mut self, halves: &mut Halves<'_>) -> Result<()> {
        let rows = self.pace.timed_rows;
        let modulus = prime_at_most(rows / ROWS_PER_BUCKET);
        let checksum = &halves.checksum;
        let sums = |side: Side, table: &SqlTable| {
            checksum.sums_of(&table.first_rows(halves.plan, side, rows), side, modulus, None)
        };
        let statements =
            Pair::try_from_fn(|side| checksum.tables[side].as_ref().map(|own| sums(side, own)).transpose())?;
        self.hashing = self.pace.time(halves.sides, statements, halves.job)?;
        Ok(())
    }

    /// Gives the forecast in words, unless reading every row should be faster. With no `costs` from a trial, the sides
    /// are taken to be nearly equal.
    pub fn refuse_if_slower(&self, costs: Option<&Costs>) -> Result<String, Halt> {
        let moved = costs.map_or(0.0, |costs| costs.moved_share);
        let hashed_again = costs.map_or(0.0, Costs::share_in_unequal_buckets);
        // Splitting those buckets takes a further scan, with a long list of them.
        let hashed_again = if hashed_again > 0.0 { hashed_again + WITH_OTHER_SCANS - 1.0 } else { 0.0 };
        let hashing = self.hashing * (WITH_OTHER_SCANS + hashed_again);
        self.pace.refuse_if_slower("checksums", self.pace.start * STATEMENTS + hashing + moved * self.pace.reading)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn favours_reading(start: f64, reading: f64, hashing: f64, share: Option<f64>) -> bool {
        let costs = Costs { rows: 1_000_000, row_bytes: 150.0, share, moved_share: 0.03 + share.unwrap_or(0.0) };
        let pace = Pace { rows: costs.rows, timed_rows: 2000, start, reading };
        Forecast { pace, hashing }.refuse_if_slower(Some(&costs)).is_err()
    }

    #[test]
    fn the_forecast_weighs_the_link_the_servers_and_the_drift() {
        assert!(favours_reading(0.002, 2.5, 6.0, None), "a slow hash on a fast link");
        assert!(!favours_reading(0.06, 29.0, 6.0, None), "the same on a slow link");
        assert!(!favours_reading(0.002, 2.0, 1.2, None), "a fast hash");
        assert!(favours_reading(0.002, 2.0, 1.2, Some(0.05)), "the same with much drift");
        assert!(favours_reading(0.5, 0.6, 0.1, None), "few rows, far away");
    }
}
