//! Times the sides' first rows, so that `auto` can tell whether reading them all beats a strategy that moves less.
//! This chooses the strategy, and never the answer.

use std::time::Instant;

use super::Halt;
use crate::base::error::Result;
use crate::base::pair::{Pair, Side};
use crate::config::Comparison;
use crate::plan::Plan;
use crate::sides::keys::count;
use crate::sides::{Job, OpenSide, OpenSides, count_bytes};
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
/// The rows that are read have to be kept and compared too, which the timed rows are not. No link changes that pace.
const COMPARED_BYTES_PER_SECOND: f64 = 1e9;

/// Each side's table, or `None` for a file.
pub type Tables<'a> = Pair<Option<&'a SqlTable>>;

/// What the first rows of both sides took.
pub struct Pace {
    /// The rows of the larger side, which may be an estimate.
    pub rows: u64,
    pub timed_rows: u64,
    /// The seconds that any statement takes.
    pub start: f64,
    /// The further seconds that reading and comparing every row would take.
    pub reading: f64,
}

/// Whether no side is a warehouse or a cluster, whose rows are never read just to save time.
pub fn can_be_timed(comparison: &Comparison) -> bool {
    comparison.sql_sides().all(|side| Backend::of(&*side.server).likely_dialect().is_timed && !side.server.is_hosted())
}

/// About how many rows the larger SQL side has, and each side's exact count where one had to be taken. No estimate is
/// trusted to say that a table is `small`.
pub fn count_rows(
    sides: &mut OpenSides,
    tables: Tables<'_>,
    plan: &Plan,
    small: u64,
) -> Result<(u64, Pair<Option<u64>>)> {
    let counts = sides.on_both(|side, open| {
        let Some(table) = tables[side] else { return Ok((0, None)) };
        let connection = open.sql()?.connection()?;
        let estimate = if plan.is_scoped() { None } else { connection.row_estimate(&table.relation)? };
        if let Some(rows) = estimate.filter(|rows| *rows > 2 * small) {
            return Ok((rows, None));
        }
        let rows = count(&connection.fetch_row(&sql::count(table, side)?)?[0])?;
        Ok((rows, Some(rows)))
    })?;
    Ok((counts.source.0.max(counts.target.0), counts.map(|(_, exact)| exact)))
}

impl Pace {
    /// `plan` is as it is read. The inner error says why reading is not to be thought of.
    pub fn measure(
        sides: &mut OpenSides,
        tables: Tables<'_>,
        plan: &Plan,
        rows: u64,
        job: Job<'_>,
    ) -> Result<Result<Self, String>> {
        job.note_reading_for_speed(true);
        let mut time_reading = |limit: u64| {
            let first_rows = |side: Side, table: &SqlTable| -> Result<Statement> {
                let read = sql::read(table, plan, side, usize::MAX, &Selection::All)?;
                Ok(Statement { sql: format!("{}\nLIMIT {limit}", read.sql), ..read })
            };
            let statements = Pair::try_from_fn(|side| tables[side].map(|table| first_rows(side, table)).transpose())?;
            time(sides, statements, true, job)
        };
        let (start, _) = time_reading(1)?;
        if start > SLOW_START_SECONDS {
            return Ok(Err("a side is too slow to start for its pace to be timed".into()));
        }
        let mut timed_rows = (rows / 500).clamp(FEWEST_TIMED_ROWS, 4 * FEWEST_TIMED_ROWS);
        let (seconds, bytes) = loop {
            let (seconds, bytes) = time_reading(timed_rows)?;
            if seconds - start >= ENOUGH_SECONDS || 4 * timed_rows > rows / MOST_TIMED_SHARE {
                break (seconds, bytes);
            }
            timed_rows *= 4;
        };
        let all_bytes = bytes as f64 / timed_rows as f64 * rows as f64;
        // Reading them would fill this machine's disk.
        if all_bytes > job.control.memory.share(1) as f64 {
            return Ok(Err("the tables are larger than the memory limit".into()));
        }
        let pace = Self { rows, timed_rows, start, reading: 0.0 };
        Ok(Ok(Self { reading: pace.of_all_rows(seconds) + all_bytes / COMPARED_BYTES_PER_SECOND, ..pace }))
    }

    /// Runs statements over the timed rows, and gives the further seconds that they would take over all.
    pub fn time(&self, sides: &mut OpenSides, statements: Pair<Option<Statement>>, job: Job<'_>) -> Result<f64> {
        Ok(self.of_all_rows(time(sides, statements, false, job)?.0))
    }

    fn of_all_rows(&self, seconds: f64) -> f64 {
        (seconds - self.start).max(0.0) / self.timed_rows as f64 * self.rows as f64
    }

    /// Refuses a way that should take these seconds, if reading is faster. Otherwise gives the two times in words.
    pub fn refuse_if_slower(&self, way: &str, seconds: f64) -> Result<String, Halt> {
        let reading = self.start + self.reading;
        let words = format!("by their first rows, reading them takes about {reading:.2} s and {way} {seconds:.2} s");
        if reading < seconds { Err(Halt::Refused(words)) } else { Ok(words) }
    }
}

/// Runs the statements as a comparison would, at once or in turn. Gives their seconds and the bytes of their results.
fn time(
    sides: &mut OpenSides,
    statements: Pair<Option<Statement>>,
    gives_rows: bool,
    job: Job<'_>,
) -> Result<(f64, usize)> {
    let statements = statements.map(|own| own.map(|own| Statement { kind: "timing", scans: Vec::new(), ..own }));
    let started = Instant::now();
    let bytes = sides.on_both(|side, open| {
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
