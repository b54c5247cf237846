//! Cancelling a run and watching its progress.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use crate::base::confinement::Confinement;
use crate::base::error::{Error, Result};
use crate::base::memory::MemoryLimit;
use crate::base::trace::Trace;

/// Stops a run from another thread. Running statements are cancelled on their servers.
#[derive(Debug, Clone, Default)]
pub struct Cancel {
    requested: Arc<AtomicBool>,
    parent: Option<Box<Cancel>>,
}

impl Cancel {
    /// Asks the run to stop. It then returns [`Error::Interrupted`].
    pub fn cancel(&self) {
        self.requested.store(true, Ordering::Relaxed);
    }

    /// A handle that follows this one, and can also be cancelled alone.
    pub(crate) fn child(&self) -> Self {
        Self { requested: Arc::default(), parent: Some(Box::new(self.clone())) }
    }

    /// Fails with [`Error::Interrupted`] if this handle, or one that it follows, was cancelled.
    pub(crate) fn check(&self) -> Result<()> {
        if self.requested.load(Ordering::Relaxed) {
            return Err(Error::Interrupted);
        }
        self.parent.as_ref().map_or(Ok(()), |parent| parent.check())
    }
}

/// Something that happened during a run.
#[derive(Debug, Clone, Copy)]
pub enum Event<'a> {
    /// A phase began.
    Phase(&'a str),
    /// This many more rows were read in the current phase.
    Rows(usize),
    /// A strategy was chosen or given up, and why.
    Strategy(&'a str),
    Warning(&'a str),
}

/// A callback that is told of each [`Event`], from any thread.
pub type Observer = Arc<dyn Fn(Event<'_>) + Send + Sync>;

/// What every layer needs to stop early, to report progress and to stay within bounds.
#[derive(Clone, Default)]
pub struct Control {
    pub cancel: Cancel,
    pub observer: Option<Observer>,
    pub trace: Trace,
    pub memory: MemoryLimit,
    pub confinement: Confinement,
}

impl Control {
    /// A control whose `cancel` can be used alone, so that a failure on one side stops the other and not the whole run.
    pub fn child(&self) -> Self {
        Self { cancel: self.cancel.child(), ..self.clone() }
    }

    /// A control whose observer is told of phases and rows, and of no warning or strategy.
    pub(crate) fn with_progress_only(&self) -> Self {
        let of_progress = |observer: Observer| -> Observer {
            Arc::new(move |event| {
                if matches!(event, Event::Phase(_) | Event::Rows(_)) {
                    observer(event);
                }
            })
        };
        Self { observer: self.observer.clone().map(of_progress), ..self.clone() }
    }

    /// Passes an event to the observer. A warning is also kept for the run report.
    pub fn tell(&self, event: Event<'_>) {
        if let Event::Warning(warning) = event {
            self.trace.facts().warnings.push(warning.to_owned());
        }
        if let Some(observer) = &self.observer {
            observer(event);
        }
    }

    /// Warns of a part of a file that is not compared, and keeps that for the verdict's coverage.
    pub fn pass_over(&self, sentence: String) {
        if !self.trace.facts().passed_over.contains(&sentence) {
            self.tell(Event::Warning(&sentence));
            self.trace.facts().passed_over.push(sentence);
        }
    }

    /// Sleeps for this long, and fails as soon as the run is cancelled.
    pub fn wait(&self, length: Duration) -> Result<()> {
        let started = Instant::now();
        while let Some(left) = length.checked_sub(started.elapsed()) {
            self.cancel.check()?;
            std::thread::sleep(left.min(Duration::from_millis(20)));
        }
        Ok(())
    }

    /// Counts rows as read, and fails when the run was cancelled.
    pub fn advance(&self, rows: usize) -> Result<()> {
        self.tell(Event::Rows(rows));
        self.cancel.check()
    }
}
