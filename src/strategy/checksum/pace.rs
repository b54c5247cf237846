//! Times how fast the sides send their rows and how fast they hash them, so that `auto` can take the faster way. This
//! chooses the strategy, and never the answer.

use std::time::Instant;

use super::costs::{Costs, prime_at_most};
use super::halves::Halves;
use crate::base::error::Result;
use crate::base::pair::{Pair, Side};
use crate::config::Comparison;
use crate::sides::{OpenSide, count_bytes};
use crate::sources::db::Backend;
use crate::sql::{self, Selection, SqlTable, Statement};
use crate::table::frame;

const FEWEST_TIMED_ROWS: u64 = 500;
/// No more than one row in this many is timed, where that is over `FEWEST_TIMED_ROWS`.
const MOST_TIMED_SHARE: u64 = 50;
/// Rows that take this long to read are enough to tell the pace by.
const ENOUGH_SECONDS: f64 = 0.008;
/// Where one row takes this long, the time of a few thousand more is lost in the noise.
const SLOW_START_SECONDS: f64 = 1.0;
/// The rows that are read have to be compared too.
const WITH_COMPARING: f64 = 1.1;
/// A checksum also scans for its trial, and for the rows of its unequal buckets.
const WITH_OTHER_SCANS: f64 = 1.25;
/// The statements that a checksum sends beyond those of a read.
const FURTHER_STATEMENTS: f64 = 2.0;
const ROWS_PER_BUCKET: u64 = 12;

/// What the first rows of both sides took.
pub struct Pace {
    /// The rows of the larger side, which may be an estimate.
    rows: u64,
    timed_rows: u64,
    /// The seconds that any statement takes.
    start: f64,
    /// The seconds that reading every row would take.
    reading: f64,
    /// The seconds that hashing every row once would take.
    hashing: f64,
}

/// How long each way should take, in seconds.
pub struct Forecast {
    reading: f64,
    checksums: f64,
}

/// Whether no side is a warehouse or a cluster, which stay with checksums.
pub fn can_be_timed(comparison: &Comparison) -> bool {
    comparison.sql_sides().all(|side| Backend::of(&*side.server).likely_dialect().is_timed && !side.server.is_hosted())
}

impl Pace {
    /// The inner error says why checksums are kept with no forecast.
    pub fn measure(halves: &mut Halves<'_>, rows: u64) -> Result<Result<Self, String>> {
        let (start, _) = time_reading(halves, 1)?;
        if start > SLOW_START_SECONDS {
            return Ok(Err("a side is too slow to start for its pace to be timed".into()));
        }
        let mut timed_rows = (rows / 500).clamp(FEWEST_TIMED_ROWS, 4 * FEWEST_TIMED_ROWS);
        let (seconds, bytes) = loop {
            let (seconds, bytes) = time_reading(halves, timed_rows)?;
            if seconds - start >= ENOUGH_SECONDS || 4 * timed_rows > rows / MOST_TIMED_SHARE {
                break (seconds, bytes);
            }
            timed_rows *= 4;
        };
        let mut pace = Self { rows, timed_rows, start, reading: 0.0, hashing: 0.0 };
        // Reading them would fill this machine's disk.
        if bytes as f64 / timed_rows as f64 * rows as f64 > halves.job.control.memory.share(1) as f64 {
            return Ok(Err("the tables are larger than the memory limit".into()));
        }
        pace.reading = pace.of_all_rows(seconds);
        pace.time_hashing(halves)?;
        Ok(Ok(pace))
    }

    /// Times the sums as they now are. A trial may have changed them.
    pub fn time_hashing(&mut self, halves: &mut Halves<'_>) -> Result<()> {
        let modulus = prime_at_most(self.timed_rows / ROWS_PER_BUCKET);
        let checksum = &halves.checksum;
        let plan = halves.plan;
        let statement = |side: Side, table: &SqlTable| {
            Ok(checksum.sums_of(&table.first_rows(plan, side, self.timed_rows), side, modulus, None)?)
        };
        let statements = statements(halves, statement)?;
        self.hashing = self.of_all_rows(time(halves, statements, false)?.0);
        Ok(())
    }

    fn of_all_rows(&self, seconds: f64) -> f64 {
        (seconds - self.start).max(0.0) / self.timed_rows as f64 * self.rows as f64
    }

    /// With no `costs` from a trial, the sides are taken to be nearly equal.
    pub fn forecast(&self, costs: Option<&Costs>) -> Forecast {
        let reading = self.reading * WITH_COMPARING;
        let moved = costs.map_or(0.0, |costs| costs.moved_share);
        let hashed_again = costs.map_or(0.0, Costs::share_in_unequal_buckets);
        let hashing = self.hashing * (WITH_OTHER_SCANS + hashed_again);
        Forecast {
            reading: self.start + reading,
            checksums: self.start * (1.0 + FURTHER_STATEMENTS) + hashing + moved * reading,
        }
    }
}

impl Forecast {
    pub fn favours_reading(&self) -> bool {
        self.reading < self.checksums
    }
}

impl std::fmt::Display for Forecast {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { reading, checksums } = self;
        write!(f, "by their first rows, reading them takes about {reading:.2} s and checksums {checksums:.2} s")
    }
}

type Statements = Pair<Option<Statement>>;

fn statements(halves: &Halves<'_>, write: impl Fn(Side, &SqlTable) -> Result<Statement>) -> Result<Statements> {
    let of_side = |side: Side| {
        let statement = halves.checksum.tables[side].as_ref().map(|table| write(side, table)).transpose()?;
        Ok(statement.map(|statement| Statement { kind: "timing", scans: Vec::new(), ..statement }))
    };
    Statements::try_from_fn(of_side)
}

/// The seconds and the bytes of reading so many rows of each side.
fn time_reading(halves: &mut Halves<'_>, rows: u64) -> Result<(f64, usize)> {
    let plan = halves.plan;
    let statement = |side: Side, table: &SqlTable| {
        let read = sql::read(table, plan, side, usize::MAX, &Selection::All)?;
        Ok(Statement { sql: format!("{}\nLIMIT {rows}", read.sql), ..read })
    };
    let statements = statements(halves, statement)?;
    time(halves, statements, true)
}

/// Runs the statements as a comparison would, at once or in turn. Gives their seconds and the bytes of their results.
fn time(halves: &mut Halves<'_>, statements: Statements, gives_rows: bool) -> Result<(f64, usize)> {
    let job = halves.job;
    let started = Instant::now();
    let bytes = halves.sides.on_both(|side, open| {
        let (OpenSide::Sql(open), Some(statement)) = (open, &statements[side]) else { return Ok(0) };
        let mut bytes = 0;
        open.connection()?.fetch(statement, &mut |batch| {
            bytes += count_bytes(&batch, side, job);
            if gives_rows {
                job.control.trace.facts().sides[side].rows_fetched += frame::height(&batch) as u64;
            }
            Ok(())
        })?;
        Ok(bytes)
    })?;
    Ok((started.elapsed().as_secs_f64(), bytes.source + bytes.target))
}
