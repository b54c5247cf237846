//! What a checksum run asks of both sides, each of which is a backend or a file.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, PoisonError};

use super::costs::prime_at_most;
use super::file_sums::{FileHashes, FileSums};
use super::sums::{Sum, Sums};
use crate::base::error::{Error, Result};
use crate::base::pair::{Pair, Side};
use crate::plan::Plan;
use crate::sides::keys::count;
use crate::sides::{Job, OpenSide, OpenSides, OpenSql, Pick, Purpose, count_bytes};
use crate::sources::db::Connection;
use crate::sql::{Buckets, Checksum, SqlTable};
use crate::strategy::local::mix;
use crate::table::frame::{self, Spool};

pub struct Halves<'a> {
    pub sides: &'a mut OpenSides,
    pub checksum: Checksum,
    /// The picks that give the rows that are summed.
    pub scope: Pair<Vec<Pick>>,
    /// The plan, with the columns that are read.
    pub plan: &'a Plan,
    pub job: Job<'a>,
    /// Some rows that were picked at random, once a trial has read them.
    pub trial_rows: Option<Pair<Spool>>,
    /// A file is read when it is first needed.
    files: Pair<Mutex<Option<FileHashes>>>,
}

pub enum Half<'a> {
    Sql(SqlHalf<'a>),
    File(FileSums<'a>),
}

pub struct SqlHalf<'a> {
    pub connection: &'a mut Connection,
    /// The side's table, narrowed to the plan's scope.
    pub table: &'a SqlTable,
    pub checksum: &'a Checksum,
    plan: &'a Plan,
    side: Side,
    job: Job<'a>,
}

impl<'a> Halves<'a> {
    pub fn new(
        sides: &'a mut OpenSides,
        checksum: Checksum,
        scope: Pair<Vec<Pick>>,
        plan: &'a Plan,
        job: Job<'a>,
    ) -> Self {
        Self { sides, checksum, scope, plan, job, trial_rows: None, files: Pair::default() }
    }

    pub fn on_both<T: Send>(&mut self, work: impl Fn(Side, Half<'_>) -> Result<T> + Sync) -> Result<Pair<T>> {
        let Self { ref checksum, ref scope, ref files, plan, job, .. } = *self;
        self.sides.on_both(|side, open| {
            if let OpenSide::Sql(open) = open {
                return work(side, Half::Sql(SqlHalf::new(open, checksum, plan, side, job)?));
            }
            let mut kept = files[side].lock().unwrap_or_else(PoisonError::into_inner);
            let hashes = match &mut *kept {
                Some(hashes) => hashes,
                None => {
                    let mut rows = open.rows(plan, side, job)?;
                    rows.pick_all(&scope[side])?;
                    kept.insert(FileHashes::new(rows.table()?, plan, side, job))
                }
            };
            work(side, Half::File(FileSums { kept: hashes, checksum, plan, job }))
        })
    }

    /// Reads buckets of about one row, picked with no pattern that the keys or the drift could share. Returns them
    /// with the share of all rows that they should be.
    pub fn read_at_random(&mut self, rows: u64, wanted: u64) -> Result<(Pair<Spool>, f64)> {
        let modulus = prime_at_most(rows);
        let members = Vec::from_iter(BTreeSet::from_iter((1..=wanted).map(|at| mix(at) % modulus)));
        let buckets = self.picks(Pair::from_fn(|_| Buckets { modulus, members: &members }))?;
        let picks = Pick::within(&self.scope, Some(buckets));
        let fetched = self.sides.with_rows(&picks, self.plan, self.job, |_, rows, _| rows.read(Purpose::Trial))?;
        Ok((fetched, members.len() as f64 / modulus as f64))
    }

    /// The picks for each side's rows in its buckets.
    pub fn picks(&mut self, buckets: Pair<Buckets<'_>>) -> Result<Pair<Pick>> {
        self.on_both(|side, half| match half {
            Half::Sql(half) => {
                let numbering = half.checksum.numbering(side, buckets[side].modulus)?;
                Ok(Pick::Numbers(Arc::new(numbering), buckets[side].members.to_vec()))
            }
            Half::File(half) => half.places_in(buckets[side]).map(Pick::Places),
        })
    }

    /// Whether some rows can be picked by their buckets.
    pub fn can_pick_rows(&self) -> bool {
        Side::BOTH.into_iter().all(|side| match &self.checksum.tables[side] {
            Some(table) => {
                self.checksum.numbering(side, 1).is_ok_and(|buckets| buckets.can_pick(table, self.plan, side))
            }
            None => true,
        })
    }
}

impl Half<'_> {
    /// `buckets` is about how many will hold a row.
    pub fn sums(self, modulus: u64, within: Option<Buckets<'_>>, buckets: u64) -> Result<Sums> {
        match self {
            Self::Sql(mut half) => half.sums(modulus, within, buckets),
            Self::File(half) => {
                let mut sums = Sums::new(buckets, half.plan.width());
                half.sums(modulus, within, &mut sums).map(|()| sums)
            }
        }
    }
}

impl<'a> SqlHalf<'a> {
    pub fn new(
        open: &'a mut OpenSql,
        checksum: &'a Checksum,
        plan: &'a Plan,
        side: Side,
        job: Job<'a>,
    ) -> Result<Self> {
        let table = checksum.tables[side].as_ref();
        let table = table.ok_or_else(|| Error::Internal("A checksum was compiled for other sides".into()))?;
        Ok(Self { connection: open.connection()?, table, checksum, plan, side, job })
    }

    pub fn sums(&mut self, modulus: u64, within: Option<Buckets<'_>>, buckets: u64) -> Result<Sums> {
        let mut sums = Sums::new(buckets, self.plan.width());
        let counted = self.checksum.counted(self.side);
        let lists = within.map_or_else(|| vec![None], |within| in_statements(within, self.table).map(Some).collect());
        for listed in lists {
            let statement = self.checksum.sums(self.side, modulus, listed)?;
            self.connection.fetch(&statement, &mut |batch| {
                count_bytes(&batch, self.side, self.job);
                let cells = frame::cells(&batch, &statement.types)?;
                for row in 0..frame::height(&batch) {
                    let at = |column: usize| count(&cells[column].get(row));
                    sums.add(Sum { bucket: at(0)? % modulus, rows: at(0)? / modulus, hashes: at(1)? })?;
                    for (place, &column) in counted.iter().enumerate() {
                        // This sum is NULL in a bucket with no unparsed value.
                        if !cells[2 + place].get(row).is_null() {
                            sums.unparsed[column] += at(2 + place)?;
                        }
                    }
                }
                Ok(())
            })?;
        }
        Ok(sums)
    }
}

fn in_statements<'b>(buckets: Buckets<'b>, table: &SqlTable) -> impl Iterator<Item = Buckets<'b>> + use<'b> {
    buckets.members.chunks(table.dialect.most_listed).map(move |members| Buckets { members, ..buckets })
}
