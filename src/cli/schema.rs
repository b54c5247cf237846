//! `veridelta schema`: JSON Schemas, generated from the types that are read and printed.

use clap::ValueEnum;
use schemars::schema_for;
use serde_json::{Value, json};

use super::ErrorOutput;
use crate::commands::advice::{crosswalk::Proposal, suggest::Suggestion};
use crate::commands::contract::{ContractFile, DriftReport, check::Checked};
use crate::commands::validate::Validation;
use crate::config::{Discover, Settings};
use crate::findings::Summary;
use crate::findings::baseline::BaselineFile;
use crate::output::run_report::RunReport;
use crate::output::schema_url;
use crate::output::suite::{SuiteReport, SuiteSummary};

#[derive(Debug, Clone, Copy, ValueEnum)]
pub enum SchemaName {
    /// The configuration file.
    Config,
    /// What `run --json` prints.
    Run,
    /// What `validate --json` prints.
    Validate,
    /// The file of `--baseline` and `--save-baseline`.
    Baseline,
    /// The file of `--report`, and what `--dry-run --json` prints.
    Report,
    /// A suite's file.
    SuiteConfig,
    /// What `suite --json` prints.
    Suite,
    /// What `suggest --json` prints.
    Suggest,
    /// What `crosswalk --json` prints.
    Crosswalk,
    /// A contract.
    Contract,
    /// What `contract compare --json` prints.
    ContractCompare,
    /// What `contract check --json` prints.
    ContractCheck,
    /// What `--json` prints at exit code 3.
    Error,
}

#[derive(schemars::JsonSchema)]
#[schemars(untagged, title = "veridelta --report")]
#[allow(dead_code, reason = "only its schema is used")]
enum Report {
    Run(Box<RunReport>),
    Suite(Box<SuiteReport>),
}

impl SchemaName {
    pub fn schema(self) -> Value {
        let (name, schema) = match self {
            Self::Config => ("veridelta", configuration()),
            Self::Run => ("run", schema_for!(Summary).into()),
            Self::Validate => ("validate", schema_for!(Validation).into()),
            Self::Baseline => ("baseline", schema_for!(BaselineFile).into()),
            Self::Report => ("report", schema_for!(Report).into()),
            Self::SuiteConfig => ("suite-config", suite_configuration()),
            Self::Suite => ("suite", schema_for!(SuiteSummary).into()),
            Self::Suggest => ("suggest", schema_for!(Vec<Suggestion>).into()),
            Self::Crosswalk => ("crosswalk", schema_for!(Vec<Proposal>).into()),
            Self::Contract => ("contract", schema_for!(ContractFile).into()),
            Self::ContractCompare => ("contract-compare", schema_for!(DriftReport).into()),
            Self::ContractCheck => ("contract-check", schema_for!(Checked).into()),
            Self::Error => ("error", schema_for!(ErrorOutput).into()),
        };
        let mut whole = json!({"$schema": null, "$id": schema_url(name)});
        for (key, value) in schema.as_object().into_iter().flatten() {
            whole[key] = value.clone();
        }
        whole
    }
}

fn configuration() -> Value {
    let mut schema = Value::from(schema_for!(Settings));

    schema["$defs"]["Results"]["properties"]["table"] = json!({"description": "The table that takes the results, named in one to three dotted parts.", "type": "string"});
    schema
}

/// The schema of a suite's file: the ordinary settings, in which nothing is required and a side may be given in part.
fn suite_configuration() -> Value {
    let mut schema = configuration();
    schema.as_object_mut().map(|schema| schema.shift_remove("oneOf"));
    schema["title"] = json!("Veridelta suite");
    schema["required"] = json!([]);
    schema["$defs"]["SideConfig"] = json!({"description": "Any of a side's keys.", "type": "object"});
    let entry = json!({
        "type": "object",
        "required": ["name"],
        "additionalProperties": false,
        "properties": schema["properties"],
    });
    schema["properties"]["comparisons"] = json!({"description": "The comparisons of the suite. Each takes the file's other settings, unless it has its own.", "type": "array", "items": entry});
    schema["properties"]["discover"] = schema_for!(Discover).into();
    schema["properties"]["discover"].as_object_mut().map(|discover| discover.shift_remove("$schema"));
    schema
}
