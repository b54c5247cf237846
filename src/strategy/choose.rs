//! Which strategy a comparison takes. A run, a dry run and `validate` all ask here.
//!
//! The sides decide which strategies are candidates. The plan may then rule one out, which [`Method::prepare`]
//! finds with no row read. Only a run can meet a third kind of obstacle, in the data.

use super::checksum::SMALL_TABLE_ROWS;
use super::pace::can_be_timed;
use super::{Halt, Method};
use crate::base::control::Control;
use crate::base::error::{Error, Result};
use crate::base::may_leave::MayLeave;
use crate::base::pair::Side;
use crate::base::prose::grouped;
use crate::config::{Comparison, Feature, Strategy};
use crate::sides::{self, may_leave};
use crate::sources::db::Backend;

const ONE_CONNECTION: &str = "both sides are on one connection";

/// A strategy, and why it was taken.
pub struct Choice {
    pub strategy: Strategy,
    /// Why it was the first to be tried, and what happened since.
    pub reasons: Vec<String>,
}

/// Tries the candidates in order, until one does not refuse. `attempt` may add to the choice's reasons.
pub fn first_to_serve<T>(
    comparison: &Comparison,
    mut attempt: impl FnMut(&mut Choice) -> Result<T, Halt>,
) -> Result<(Choice, T)> {
    let mut choice = first_choice(comparison)?;
    for strategy in candidates(comparison) {
        choice.strategy = strategy;
        match attempt(&mut choice) {
            Ok(found) => return Ok((choice, found)),
            Err(Halt::Refused(reason)) if may_fall_back(comparison) => {
                choice.reasons.retain(|reason| reason != ONE_CONNECTION);
                choice.reasons.push(reason);
            }
            Err(Halt::Refused(reason)) => return Err(refused(comparison, &reason)),
            Err(Halt::Failed(error)) => return Err(error),
        }
    }
    Err(Error::Internal("No strategy served".into()))
}

/// The strategy to try first, going by the sides alone. Fails if the strategy that was asked for cannot run on them.
pub fn first_choice(comparison: &Comparison) -> Result<Choice> {
    if let Some(reason) = obstacle(comparison, comparison.strategy) {
        return Err(refused(comparison, &reason));
    }
    comparison.check_together(&features_of_the_run(comparison))?;
    let reason = match comparison.strategy {
        Strategy::Auto if comparison.matching.summed.is_some() => "each side's totals are added up where it is".into(),
        Strategy::Auto => obstacle(comparison, Strategy::Pushdown).unwrap_or_else(|| ONE_CONNECTION.into()),
        _ if comparison.locations().all(Option::is_none) => "the sides are frames".into(),
        _ => "it was asked for".into(),
    };
    Ok(Choice { strategy: candidates(comparison)[0], reasons: vec![reason] })
}

/// What the sides add to the features that a comparison's settings have.
pub fn features_of_the_run(comparison: &Comparison) -> Vec<Feature> {
    Vec::from_iter((may_leave(comparison) == MayLeave::Keys).then_some(Feature::KeysOnly))
}

/// Whether a strategy that refuses is followed by another.
pub fn may_fall_back(comparison: &Comparison) -> bool {
    comparison.strategy == Strategy::Auto && may_leave(comparison) == MayLeave::Rows
}

/// What about the sides alone rules a strategy out.
pub fn obstacle(comparison: &Comparison, strategy: Strategy) -> Option<String> {
    match (strategy, Side::BOTH.map(|side| comparison.sql(side))) {
        (Strategy::Auto | Strategy::Local, _) => None,
        (Strategy::Checksum, [Some(_), None] | [None, Some(_)]) => None,
        (Strategy::Checksum, [None, None]) => Some("neither side is a database".into()),
        (_, [None, _]) => Some("the source is a file".into()),
        (_, [_, None]) => Some("the target is a file".into()),
        (Strategy::Pushdown, [Some(source), Some(target)]) if !source.reaches(target) => {
            Some("the sides are on different connections".into())
        }
        _ => None,
    }
}

/// Why `auto` does not try a strategy.
fn passed_over(comparison: &Comparison, strategy: Strategy) -> Option<String> {
    // Reading a database file moves nothing, and is faster than hashing it.
    let are_files = strategy == Strategy::Checksum && comparison.sql_sides().all(|side| side.server.file().is_some());
    obstacle(comparison, strategy).or_else(|| are_files.then(|| "both sides are files".into()))
}

/// The error where no other strategy may be tried.
pub fn refused(comparison: &Comparison, reason: &str) -> Error {
    sides::refused(comparison, candidates(comparison)[0], reason)
}

fn candidates(comparison: &Comparison) -> Vec<Strategy> {
    match comparison.strategy {
        _ if may_leave(comparison) < MayLeave::Rows => vec![Strategy::Pushdown],
        Strategy::Auto if comparison.matching.summed.is_some() => {
            vec![if comparison.sql_sides().next().is_some() { Strategy::Pushdown } else { Strategy::Local }]
        }
        Strategy::Auto => {
            let all = [Strategy::Pushdown, Strategy::Checksum, Strategy::Local];
            all.into_iter().filter(|&strategy| passed_over(comparison, strategy).is_none()).collect()
        }
        named => vec![named],
    }
}

impl Choice {
    pub fn reason(&self) -> String {
        self.reasons.join("; ")
    }

    pub fn record(&self, control: &Control) {
        control.trace.facts().strategy = Some((self.strategy.to_string(), self.reason()));
    }

    /// Adds what only a run finds out. With no `method`, nothing has been compiled yet.
    pub fn foresee(&mut self, comparison: &Comparison, method: Option<&Method>) {
        match method {
            Some(Method::NoSums(why)) => self.reasons.push(format!("every row would be read, as {why}")),
            _ if self.strategy == Strategy::Checksum && may_fall_back(comparison) => {
                let others = if can_be_timed(comparison) { ", and larger ones where that proves faster" } else { "" };
                self.reasons
                    .push(format!("tables of up to {} rows are read instead{others}", grouped(SMALL_TABLE_ROWS)));
            }
            _ if self.strategy == Strategy::Pushdown && may_fall_back(comparison) && joins_slowly(comparison) => {
                self.reasons.push("large tables are read instead where that is faster".into());
            }
            _ => {}
        }
    }
}

fn joins_slowly(comparison: &Comparison) -> bool {
    comparison.sql_sides().any(|side| Backend::of(&*side.server).likely_dialect().joins_slowly)
}

impl std::fmt::Display for Choice {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}, because {}.", self.strategy, self.reason())
    }
}
