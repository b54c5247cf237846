//! Everything that goes to the terminal.

use std::io::{self, IsTerminal, Write};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressState, ProgressStyle};
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::prelude::*;

use super::arguments::Common;
use crate::base::control::Event;
use crate::base::error::{Error, Result};
use crate::base::prose::{grouped, printable};

#[derive(Clone)]
pub struct Console {
    is_quiet: bool,
    /// Whether hints and errors may hold values from rows.
    pub shows_values: bool,
    /// An output flag has stdout, so the command's own result goes to stderr.
    lacks_stdout: bool,
    progress: ProgressBar,
}

impl Console {
    pub fn new(common: &Common) -> Self {
        if common.verbose {
            // Only our own lines: a driver's may hold SQL text or a credential.
            let ours = Targets::new().with_target("veridelta", LevelFilter::INFO);
            let lines = tracing_subscriber::fmt::layer()
                .without_time()
                .with_ansi(false)
                .with_writer(io::stderr)
                .log_internal_errors(false);
            // In Python, an earlier call may have sent them to its `logging`.
            let _ = tracing_subscriber::registry().with(lines.with_filter(ours)).try_init();
        }
        let shows_progress = !common.quiet && !common.verbose && io::stderr().is_terminal();
        Self {
            is_quiet: common.quiet,
            shows_values: common.show_values,
            lacks_stdout: false,
            progress: if shows_progress { spinner() } else { ProgressBar::hidden() },
        }
    }

    pub fn lacking_stdout(self, lacks_stdout: bool) -> Self {
        Self { lacks_stdout, ..self }
    }

    pub fn observe(&self, event: Event<'_>) {
        match event {
            Event::Phase(phase) => {
                self.progress.set_position(0);
                self.progress.set_message(phase.to_owned());
                self.progress.enable_steady_tick(Duration::from_millis(100));
            }
            Event::Rows(rows) => self.progress.inc(rows as u64),
            Event::Strategy(text) => self.note(&format!("Strategy: {text}")),
            Event::Warning(text) => self.say(&format!("warning: {text}")),
        }
    }

    /// Writes a line on stderr, unless under `--quiet`.
    pub fn note(&self, text: &str) {
        if !self.is_quiet {
            self.say(text);
        }
    }

    /// Writes a line on stderr. A closed stderr changes nothing about the run.
    pub fn say(&self, text: &str) {
        let _ = self.progress.suspend(|| writeln!(io::stderr(), "{}", printable(text)));
    }

    pub fn end_progress(&self) {
        self.progress.finish_and_clear();
    }

    /// Writes the command's result on stdout.
    pub fn print(&self, text: &str) -> Result<()> {
        self.end_progress();
        if self.lacks_stdout {
            text.lines().for_each(|line| self.note(line));
            return Ok(());
        }
        let mut stdout = io::stdout().lock();
        let written = writeln!(stdout, "{text}").and_then(|()| stdout.flush());
        written.map_err(|error| Error::Connector(format!("The result cannot be written to stdout: {error}.")))
    }

    pub fn print_json(&self, value: &impl serde::Serialize) -> Result<()> {
        self.print(&serde_json::to_string_pretty(value).map_err(|error| Error::Internal(error.to_string()))?)
    }
}

fn spinner() -> ProgressBar {
    let rows = |state: &ProgressState, line: &mut dyn std::fmt::Write| {
        if state.pos() > 0 {
            let _ = write!(line, ": {} rows", grouped(state.pos()));
        }
    };
    let style = ProgressStyle::with_template("{spinner} {msg}{rows} ({elapsed})")
        .unwrap_or_else(|_| ProgressStyle::default_spinner());
    ProgressBar::new_spinner().with_style(style.with_key("rows", rows))
}
