//! One comparison to run, with what its outputs need.

use std::sync::atomic::{AtomicBool, Ordering};

use crate::base::control::Control;
use crate::base::error::Error;
use crate::base::may_leave::MayLeave;
use crate::base::pair::Side;
use crate::config::{Comparison, Strategy};
use crate::findings::{Detail, Needs};
use crate::plan::Plan;
use crate::sources::db::{Backend, Pool};

#[derive(Clone, Copy)]
pub struct Job<'a> {
    pub comparison: &'a Comparison,
    pub needs: Needs<'a>,
    pub control: &'a Control,
    pub pool: &'a Pool,
    /// Where there is one, `auto` may read rows just to save time. It is set while it does.
    pub reads_for_speed: Option<&'a AtomicBool>,
}

impl<'a> Job<'a> {
    /// A job that needs this much of each differing row, and whatever its comparison's own settings need.
    pub fn new(comparison: &'a Comparison, detail: Detail, control: &'a Control, pool: &'a Pool) -> Self {
        let mut needs = Needs::new(detail, may_leave(comparison));
        needs.fills_results = comparison.outputs.results.is_some();
        if comparison.recheck.is_some() {
            let matching = &comparison.matching;
            let is_one_group = matching.summed.is_some() && matching.primary_keys.is_empty();
            needs.detail = detail.max(Detail::to_tell_apart(is_one_group));
        }
        Self { comparison, needs, control, pool, reads_for_speed: None }
    }

    /// The job for a comparison within this one, which needs this much of each differing row and nothing else.
    pub fn needing_only(self, detail: Detail) -> Self {
        Self { needs: Needs::new(detail, self.needs.may_leave), ..self }
    }

    /// Says whether what follows reads rows only because that is faster.
    pub fn note_reading_for_speed(self, is_so: bool) {
        self.reads_for_speed.inspect(|flag| flag.store(is_so, Ordering::Relaxed));
    }

    /// The plan, with the columns that have to be read. One-sided columns are read only where rows are shown.
    pub fn as_read(self, plan: &Plan) -> Plan {
        plan.as_read(self.needs.detail == Detail::Rows)
    }
}

/// Rows stay where a pushdown is asked for by name, and by default within one warehouse.
pub fn may_leave(comparison: &Comparison) -> MayLeave {
    let keeps_rows = match comparison.strategy {
        Strategy::Auto => is_in_one_warehouse(comparison),
        named => named == Strategy::Pushdown,
    };
    match (keeps_rows, &comparison.matching.summed) {
        (false, _) => MayLeave::Rows,
        (true, Some(_)) => MayLeave::Totals,
        (true, None) => MayLeave::Keys,
    }
}

/// The error for a strategy that cannot serve, where no other may be tried.
pub fn refused(comparison: &Comparison, strategy: Strategy, reason: &str) -> Error {
    let way_out = match is_in_one_warehouse(comparison) {
        true => "Name `strategy: checksum` or `strategy: local` to let values leave the warehouse",
        false => "Use `strategy: auto`, with no `pushdown` setting on the sides, to compare elsewhere",
    };
    Error::Config(format!("The strategy `{strategy}` cannot give an exact answer here: {reason}. {way_out}."))
}

fn is_in_one_warehouse(comparison: &Comparison) -> bool {
    let [Some(source), Some(target)] = Side::BOTH.map(|side| comparison.sql(side)) else { return false };
    source.reaches(target) && Backend::of(&*source.server).keeps_values
}
