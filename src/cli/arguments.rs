//! The command line, as it is typed.

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand};

use super::advise::{CrosswalkArguments, SuggestArguments};
use super::contract::ContractCommand;
use super::diff::DiffArguments;
use super::init::InitArguments;
use super::schema::SchemaName;
use super::selection::SelectArguments;
use super::serve::McpArguments;
use super::sides::SideArguments;
use super::suite::SuiteArguments;
use super::validate::ValidateArguments;
use crate::base::memory::MemoryLimit;
use crate::commands::dry_run::ScanSummary;
use crate::config::{ScopeFlags, Strategy};
use crate::output::run_report::Mode;
use crate::repair::{RepairRequest, RepairTriggers, Repairing};

pub const DEFAULT_CONFIG: &str = "veridelta.yaml";

/// Tells whether two tables hold the same data, under rules that you declare.
#[derive(Parser)]
#[command(
    name = "veridelta",
    version,
    after_help = "Examples:\n  veridelta diff legacy.csv modern.csv\n  veridelta init legacy.csv modern.parquet && veridelta run\n\nExit codes: 0 match, 1 drift, 2 invalid arguments, 3 could not finish."
)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Show the rows that differ between two sides, with their values.
    #[command(
        after_help = "Examples:\n  veridelta diff legacy.csv modern.parquet --key id --ignore loaded_at\n  veridelta diff postgresql://reader@old/shop mysql://reader@new/shop --table orders\n  veridelta diff -c nightly.yaml --select orders --row order_id=1034"
    )]
    Diff(Box<DiffArguments>),
    /// Write a first configuration for two sides, with a proposed key, or a suite for two schemas.
    #[command(
        after_help = "Examples:\n  veridelta init legacy.csv modern.parquet\n  veridelta init mysql://reader@old/shop postgresql://reader@new/shop --table orders\n  veridelta init mysql://reader@old/shop postgresql://reader@new/shop --schema shop --target-schema public"
    )]
    Init(InitArguments),
    /// Compare the two sides and give a verdict for a job, with no value from a row.
    #[command(
        after_help = "Examples:\n  veridelta run -c orders.yaml\n  veridelta run legacy.csv modern.csv --key id --json"
    )]
    Run(Box<RunArguments>),
    /// Run the comparisons that a suite's file lists or discovers, or compare a dbt project's models.
    #[command(
        after_help = "Examples:\n  veridelta suite -c nightly.yaml --jobs 8 --junit junit.xml\n  veridelta suite -c nightly.yaml --select 'orders*' --dry-run\n  veridelta suite --dbt-project . --state prod-artifacts --modified --markdown comment.md"
    )]
    Suite(Box<SuiteArguments>),
    /// Report what would stop a run, without reading any rows.
    #[command(
        after_help = "Examples:\n  veridelta validate -c orders.yaml --schemas\n  veridelta validate --allow-missing-env --json"
    )]
    Validate(ValidateArguments),
    /// Propose rules that would explain the differences, each with its evidence.
    #[command(after_help = "Example:\n  veridelta suggest -c orders.yaml --max-share 0.001")]
    Suggest(SuggestArguments),
    /// Propose `value_map` entries from the data.
    #[command(after_help = "Example:\n  veridelta crosswalk -c orders.yaml --min-confidence 0.99")]
    Crosswalk(CrosswalkArguments),
    /// Infer, compare and check contracts on what a table's columns may hold.
    #[command(
        subcommand,
        after_help = "Examples:\n  veridelta contract infer orders.csv > orders.contract.yaml\n  veridelta contract check orders.contract.yaml -c orders.yaml --side target"
    )]
    Contract(ContractCommand),
    /// Print the comparison as one statement, to run in the database.
    #[command(after_help = "Example:\n  veridelta sql -c orders.yaml --assert > check.sql")]
    Sql(SqlArguments),
    /// Write the comparison into a dbt project, as a post-hook macro and a generic test.
    #[command(after_help = "Example:\n  veridelta dbt -c orders.yaml --project-dir analytics")]
    Dbt(DbtArguments),
    /// Serve the checks and comparisons to an AI agent, as Model Context Protocol tools over stdio.
    #[command(after_help = "Example:\n  veridelta mcp --root . --allow-row-values")]
    Mcp(McpArguments),
    /// Print the script that completes commands and flags in a shell.
    #[command(
        after_help = "Example:\n  veridelta completions bash > ~/.local/share/bash-completion/completions/veridelta"
    )]
    Completions {
        /// Which one.
        shell: clap_complete::Shell,
    },
    /// Print the JSON Schema of the configuration file, or of an output.
    #[command(after_help = "Example:\n  veridelta schema run > run.schema.json")]
    Schema {
        /// Which one.
        #[arg(default_value = "config")]
        name: SchemaName,
    },
}

#[derive(Args, Default)]
pub struct Common {
    /// Print JSON on stdout instead of text.
    #[arg(long)]
    pub json: bool,
    /// Print only warnings and errors on stderr.
    #[arg(short, long)]
    pub quiet: bool,
    /// Log each file, connection and statement on stderr, with no SQL text, value or credential.
    #[arg(short, long)]
    pub verbose: bool,
    /// Let hints, errors and findings hold values from rows.
    #[arg(long)]
    pub show_values: bool,
}

#[derive(Args)]
pub struct MemoryArguments {
    /// Past this size, such as 2GB, rows compared here go to temporary files [default: half of the memory].
    #[arg(long, value_name = "SIZE")]
    pub memory_limit: Option<MemoryLimit>,
}

#[derive(Args)]
pub struct RunArguments {
    /// The configuration file [default: veridelta.yaml].
    #[arg(short, long, value_name = "PATH")]
    pub config: Option<PathBuf>,
    #[command(flatten)]
    pub sides: SideArguments,
    /// Where the comparison runs, whatever the configuration says.
    #[arg(long)]
    pub strategy: Option<Strategy>,
    /// Accept the drift that this file lists.
    #[arg(long, value_name = "PATH")]
    pub baseline: Option<PathBuf>,
    #[command(flatten)]
    pub memory: MemoryArguments,
    #[command(flatten)]
    pub common: Common,
    #[command(flatten)]
    pub plan: PlanArguments,
    #[command(flatten)]
    pub scope: ScopeFlags,
    #[command(flatten)]
    pub outputs: OutputArguments,
}

#[derive(Args)]
pub struct PlanArguments {
    /// Print the plan, and neither compare nor write.
    #[arg(long)]
    pub dry_run: bool,
    /// How far a dry run looks [default: metadata_only].
    #[arg(long, value_name = "MODE", requires = "dry_run")]
    pub scan_summary: Option<ScanSummary>,
    /// Write what the run did as JSON, even if it fails or is a dry run.
    #[arg(long, value_name = "PATH")]
    pub report: Option<PathBuf>,
}

impl PlanArguments {
    pub fn mode(&self) -> Mode {
        if self.dry_run { Mode::DryRun } else { Mode::Execute }
    }

    /// How far a dry run looks. `None` for a real run.
    pub fn scan(&self) -> Option<ScanSummary> {
        self.dry_run.then(|| self.scan_summary.unwrap_or_default())
    }
}

#[derive(Args)]
pub struct SqlArguments {
    /// The configuration file.
    #[arg(short, long, value_name = "PATH", default_value = DEFAULT_CONFIG)]
    pub config: PathBuf,
    /// Print a statement that raises an error, with the counts, unless the sides match.
    #[arg(long = "assert")]
    pub asserts: bool,
    #[command(flatten)]
    pub common: Common,
    #[command(flatten)]
    pub scope: ScopeFlags,
}

#[derive(Args)]
pub struct DbtArguments {
    /// The configuration file, or a suite's, for a macro for each comparison.
    #[arg(short, long, value_name = "PATH", default_value = DEFAULT_CONFIG)]
    pub config: PathBuf,
    /// The folder that holds dbt_project.yml.
    #[arg(long, value_name = "PATH", default_value = ".")]
    pub project_dir: PathBuf,
    /// The macro is veridelta_NAME [default: the comparison's name].
    #[arg(long)]
    pub name: Option<String>,
    #[command(flatten)]
    pub names: SelectArguments,
    #[command(flatten)]
    pub common: Common,
}

#[derive(Args)]
#[command(next_help_heading = "Outputs (a PATH of - is stdout)")]
pub struct OutputArguments {
    /// Write this run's drift as a file for --baseline.
    #[arg(long, value_name = "PATH")]
    pub save_baseline: Option<PathBuf>,
    /// Write a report as one HTML file that opens offline.
    #[arg(long, value_name = "PATH")]
    pub html: Option<PathBuf>,
    /// The most rows in each table of that report.
    #[arg(long, value_name = "N", default_value_t = 1000)]
    pub html_max_rows: usize,
    /// Write a Markdown summary.
    #[arg(long, value_name = "PATH")]
    pub markdown: Option<PathBuf>,
    /// The most changed values in that summary, lowest keys first.
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub markdown_max_rows: usize,
    /// Write, and do not run, the SQL that would make the target match the source.
    #[arg(long, value_name = "PATH")]
    pub repair_sql: Option<PathBuf>,
    #[command(flatten)]
    pub repair: RepairFlags,
    /// Write the counts as OpenTelemetry metrics.
    #[arg(long, value_name = "PATH")]
    pub otel: Option<PathBuf>,
    /// Send those metrics to the endpoint in OTEL_EXPORTER_OTLP_ENDPOINT.
    #[arg(long)]
    pub otel_send: bool,
}

// The flags that go with --repair-sql.
#[derive(Args)]
pub struct RepairFlags {
    /// Also delete, in that SQL, the rows that only the target has.
    #[arg(long, requires = "repair_sql")]
    repair_deletes: bool,
    /// Also repair, in that SQL, the rows whose statements would fire a trigger.
    #[arg(long, value_name = "HOW", requires = "repair_sql")]
    repair_triggers: Option<RepairTriggers>,
}

impl RepairFlags {
    pub fn request(&self) -> RepairRequest {
        RepairRequest::new(Repairing::new(self.repair_deletes), self.repair_triggers)
    }
}
