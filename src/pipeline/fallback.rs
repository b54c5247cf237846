//! Lets `auto` read rows just to save time, and makes sure that this never costs a run its answer.
//!
//! A server can compare values that it cannot send, such as text that is not valid UTF-8. Reading also needs room on this
//! machine, and may outlast `statement_timeout`. So where it fails, the comparison starts again and does without.

use std::sync::atomic::{AtomicBool, Ordering};

use crate::base::control::Event;
use crate::base::error::{Error, Result};
use crate::base::pair::Side;
use crate::sides::Job;

/// Gives `attempt` a job with a control of its own, since a failure on one side cancels the other.
pub fn reading_where_faster<T>(job: Job<'_>, attempt: impl Fn(Job<'_>) -> Result<T>) -> Result<T> {
    let before = job.control.trace.facts().clone();
    let reads_for_speed = AtomicBool::new(false);
    let error = match attempt(Job { control: &job.control.child(), reads_for_speed: Some(&reads_for_speed), ..job }) {
        Err(error) if reads_for_speed.load(Ordering::Relaxed) => error,
        outcome => return outcome,
    };
    // A file may be a pipe, which cannot be opened twice.
    let are_both_sql = Side::BOTH.into_iter().all(|side| job.comparison.sql(side).is_some());
    let is_lost = job.control.trace.facts().lost_server.is_some();
    if !are_both_sql || is_lost || !matches!(error.clone().flattened(), Error::Connector(_)) {
        return Err(error);
    }
    *job.control.trace.facts() = before;
    job.control
        .tell(Event::Warning("Reading the rows failed, so the comparison starts again and leaves them in place."));
    attempt(Job { control: &job.control.child(), ..job })
}
