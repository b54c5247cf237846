//! `veridelta validate`.

use std::path::PathBuf;

use clap::Args;

use super::arguments::{Common, DEFAULT_CONFIG};
use super::console::Console;
use super::selection::SelectArguments;
use crate::base::control::Control;
use crate::base::error::Result;
use crate::base::prose::{counted, printable};
use crate::commands::validate::{self, Finding, Scope, Severity};
use crate::config::DbtFlags;

#[derive(Args)]
pub struct ValidateArguments {
    /// The configuration file, or a suite's.
    #[arg(short, long, value_name = "PATH", default_value = DEFAULT_CONFIG)]
    pub config: PathBuf,
    /// Also connect, and check the keys, rules and statements against each side's columns.
    #[arg(long)]
    pub schemas: bool,
    /// Read an unset ${NAME} as the text NAME, with a warning.
    #[arg(long, conflicts_with = "dbt_project")]
    pub allow_missing_env: bool,
    #[command(flatten)]
    pub names: SelectArguments,
    #[command(flatten)]
    pub common: Common,
    #[command(flatten)]
    pub dbt: DbtFlags,
}

/// Prints the findings, and says whether the configuration has no error.
pub fn validate(arguments: &ValidateArguments, console: &Console, control: &Control) -> Result<bool> {
    let scope = Scope { connects: arguments.schemas, allows_missing_variables: arguments.allow_missing_env };
    let found = match &arguments.dbt.dbt_project {
        Some(folder) => validate::validate_models(folder, &arguments.dbt, scope, &arguments.names, control)?,
        None => validate::validate(&arguments.config, scope, &arguments.names, control)?,
    };
    let print_line = |finding: &Finding| {
        let label = if finding.severity == Severity::Error { "error" } else { "warning" };
        console.print(&format!("{label}: {}", printable(&finding.message)))
    };
    let printed = match arguments.common.json {
        true => console.print_json(&found),
        false => found.findings.iter().try_for_each(print_line),
    };
    let warnings = counted(found.warnings.len() as u64, "warning");
    let verdict = match (found.errors.len(), found.warnings.len()) {
        (0, 0) => "valid".into(),
        (0, _) => format!("valid, with {warnings}"),
        (errors, _) => format!("{}, {warnings}", counted(errors as u64, "error")),
    };
    console.end_progress();
    console.note(&format!("{}: {verdict}.", found.config));
    if found.valid { printed.map(|()| true) } else { Ok(false) }
}
