//! The executable.
//!
//! [`main`] takes the command line and gives an exit code. In between, the file for the command turns its flags into a
//! call to `commands/`, and prints what comes back through `console.rs`. Read `arguments.rs` first, for what can be
//! typed, and then `run.rs`.

mod advise;
mod arguments;
mod compile;
mod console;
mod contract;
mod diff;
mod init;
mod outdated;
mod run;
mod schema;
mod selection;
mod serve;
mod sides;
mod suite;
mod validate;

use std::ffi::OsString;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use clap::{CommandFactory, Parser};

use self::arguments::{Arguments, Command, Common};
use self::console::Console;
use crate::base::confinement::Confinement;
use crate::base::control::{Cancel, Control};
use crate::base::error::{Error, Result};
use crate::base::prose::without_passwords;
use crate::base::threads::isolated;
use crate::output::ownership::Signed;
use crate::output::run_report::{Failure, Verdict};
use crate::output::{Staging, is_stdout};

const PASSED: u8 = 0;
const FAILED: u8 = 1;
const INVALID_ARGUMENTS: u8 = 2;
const COULD_NOT_FINISH: u8 = 3;

/// What `--json` prints in place of its usual output when a command cannot finish.
#[derive(serde::Serialize, schemars::JsonSchema)]
#[schemars(title = "veridelta --json, at exit code 3")]
struct ErrorOutput {
    /// Why the command could not finish.
    error: Failure,
}

pub fn main(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    let typed = Vec::from_iter(arguments);
    let command = match Arguments::try_parse_from(&typed) {
        Ok(arguments) => arguments.command,
        Err(error) => return refuse_arguments(&error, &typed),
    };
    let common = match &command {
        Command::Diff(arguments) => &arguments.common(),
        Command::Run(arguments) => &arguments.common,
        Command::Validate(arguments) => &arguments.common,
        Command::Suite(arguments) => &arguments.common,
        Command::Suggest(arguments) => &arguments.common,
        Command::Crosswalk(arguments) => &arguments.common,
        Command::Contract(command) => command.common(),
        Command::Sql(arguments) => &arguments.common,
        Command::Dbt(arguments) => &arguments.common,
        Command::Mcp(arguments) => &Common { verbose: arguments.verbose, quiet: true, ..Common::default() },
        Command::Init(arguments) => &Common { show_values: arguments.show_values, ..Common::default() },
        Command::Completions { .. } | Command::Schema { .. } => &Common::default(),
    };
    let memory = match &command {
        Command::Diff(arguments) => arguments.memory.memory_limit,
        Command::Run(arguments) => arguments.memory.memory_limit,
        Command::Suite(arguments) => arguments.memory.memory_limit,
        Command::Suggest(arguments) => arguments.memory.memory_limit,
        Command::Crosswalk(arguments) => arguments.memory.memory_limit,
        _ => None,
    };
    let console = Console::new(common).lacking_stdout(is_stdout_taken(&command, common));
    // A panic is reported as an error, by whoever catches it.
    std::panic::set_hook(Box::new(|panic| tracing::warn!("A thread stopped at {:?}", panic.location())));
    let observer = console.clone();
    let control = Control {
        cancel: cancel_on_interrupt(),
        observer: Some(Arc::new(move |event| observer.observe(event))),
        memory: memory.unwrap_or_default(),
        confinement: Confinement { shows_values: common.show_values, ..Confinement::default() },
        ..Control::default()
    };
    let of_verdict = |verdict| match verdict {
        Verdict::Planned | Verdict::Match => PASSED,
        Verdict::Drift => FAILED,
        Verdict::Failed => COULD_NOT_FINISH,
    };
    let of_test = |passes| if passes { PASSED } else { FAILED };
    let code = isolated(|| match &command {
        Command::Diff(arguments) => diff::diff(arguments, &console, &control).map(of_test),
        Command::Run(arguments) => {
            outdated::withdraw_run(arguments)?;
            run::run(arguments, &console, &control).map(of_verdict)
        }
        Command::Suite(arguments) => suite::suite(arguments, &console, &control).map(of_verdict),
        Command::Validate(arguments) => validate::validate(arguments, &console, &control).map(of_test),
        Command::Suggest(arguments) => advise::suggest(arguments, &console, &control).map(|()| PASSED),
        Command::Crosswalk(arguments) => advise::crosswalk(arguments, &console, &control).map(|()| PASSED),
        Command::Contract(command) => contract::contract(command, &console, &control).map(of_test),
        Command::Sql(arguments) => compile::sql(arguments, &console, &control).map(|()| PASSED),
        Command::Dbt(arguments) => compile::dbt(arguments, &console, &control).map(|()| PASSED),
        Command::Init(arguments) => init::init(arguments, &console, &control).map(|()| PASSED),
        Command::Mcp(arguments) => serve::mcp(arguments, &control).map(|()| PASSED),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(*shell, &mut Arguments::command(), "veridelta", &mut script);
            console.print(String::from_utf8_lossy(&script).trim_end()).map(|()| PASSED)
        }
        Command::Schema { name } => console.print_json(&name.schema()).map(|()| PASSED),
    });
    code.unwrap_or_else(|error| {
        report(&error.showing_values(common.show_values), &console, common.json, &typed);
        COULD_NOT_FINISH
    })
}

/// Whether an output flag names stdout. Where two flags would write there, it ends the process as for any wrong argument.
fn is_stdout_taken(command: &Command, common: &Common) -> bool {
    let flags = match command {
        Command::Run(arguments) => arguments.output_flags(),
        Command::Suite(arguments) => arguments.output_flags(),
        _ => Vec::new(),
    };
    let on_stdout = flags.into_iter().filter(|(_, path)| is_stdout(path));
    let names = Vec::from_iter(on_stdout.map(|(flag, _)| flag));
    let writers = [names.as_slice(), if common.json { &["--json"] } else { &[] }].concat();
    if let [first, second, ..] = writers[..] {
        let message = format!("{first} and {second} would both write on stdout. Give one of them a file.\n");
        clap::Error::raw(clap::error::ErrorKind::ArgumentConflict, message).exit();
    }
    !names.is_empty()
}

/// Runs `veridelta suite` with these flags, for a caller that takes the result in place of a terminal.
#[cfg(feature = "python")]
pub(crate) fn run_suite(
    flags: Vec<OsString>,
    control: &Control,
) -> Result<(suite::Done, crate::output::suite::SuiteReport)> {
    let parsed = Arguments::try_parse_from(["veridelta".into(), "suite".into()].into_iter().chain(flags));
    let refusal = |error: clap::Error| Error::Config(error.to_string().split("\n\n").next().unwrap_or_default().into());
    let Command::Suite(arguments) = parsed.map_err(refusal)?.command else {
        unreachable!("the command is given above")
    };
    let control = Control { memory: arguments.memory.memory_limit.unwrap_or_default(), ..control.clone() };
    suite::execute(&arguments, &Console::new(&Common { quiet: true, ..Common::default() }), &control)
}

/// Writes the file of `--report`. Its path `is_cleared` once it is known to name no input. Until then, only an earlier
/// report is replaced.
fn write_report(
    path: Option<&Path>,
    is_cleared: bool,
    report: &impl serde::Serialize,
    console: &Console,
) -> Result<()> {
    let Some(path) = path.filter(|path| is_cleared || Signed::Report.may_replace(path)) else { return Ok(()) };
    let mut staging = Staging::default();
    staging.write(path, |out| writeln!(out, "{}", serde_json::to_string_pretty(report)?))?;
    staging.commit()?;
    if !is_stdout(path) {
        console.note(&format!("Run report saved to: {}", path.display()));
    }
    Ok(())
}

/// Makes Ctrl-C or SIGTERM cancel the run's statements. A signal that comes later ends the process at once.
fn cancel_on_interrupt() -> Cancel {
    /// Signals this close together are one request: `timeout` sends its signal to the process and then to its group.
    const ECHO: Duration = Duration::from_secs(1);
    /// How long a cancelled run gets to end. Past this, something is not stopping, such as a library's loop, and every
    /// statement has been cancelled.
    const GRACE: Duration = Duration::from_secs(15);
    let end = || std::process::exit(COULD_NOT_FINISH.into());
    let cancel = Cancel::default();
    let handle = cancel.clone();
    let mut first = None::<Instant>;
    let _ = ctrlc::set_handler(move || match first {
        Some(first) if first.elapsed() > ECHO => end(),
        Some(_) => {}
        None => {
            first = Some(Instant::now());
            handle.cancel();
            std::thread::spawn(move || {
                std::thread::sleep(GRACE);
                end()
            });
        }
    });
    cancel
}

/// Says what is wrong with the arguments. clap ends the process itself, also after printing the help.
fn refuse_arguments(error: &clap::Error, typed: &[OsString]) -> u8 {
    let message = hiding_passwords(error.to_string(), typed);
    if message == error.to_string() {
        error.exit();
    }
    let console = Console::new(&Common { quiet: true, ..Common::default() });
    message.lines().for_each(|line| console.say(line));
    INVALID_ARGUMENTS
}

/// A message may quote an argument that was typed in the wrong place, such as a URI after `-c`.
fn hiding_passwords(message: String, typed: &[OsString]) -> String {
    let hide = |message: String, argument: &str| message.replace(argument, &without_passwords(argument));
    let arguments = typed.iter().filter_map(|argument| argument.to_str());
    let values = arguments.map(|argument| match argument.split_once('=') {
        Some((flag, value)) if flag.starts_with("--") => value,
        _ => argument,
    });
    values.filter(|value| value.contains(['@', '='])).fold(message, hide)
}

/// Prints the error that ended a command.
fn report(error: &Error, console: &Console, as_json: bool, typed: &[OsString]) {
    let error = &error.clone().reworded(&|message| hiding_passwords(message, typed));
    console.end_progress();
    console.say(error.type_name());
    error.to_string().lines().for_each(|line| console.say(line));
    if as_json {
        let _ = console.print_json(&ErrorOutput { error: error.into() });
    }
}
