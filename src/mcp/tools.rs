//! The six tools.

use std::path::PathBuf;

use indexmap::IndexMap;
use rmcp::model::{JsonObject, ToolAnnotations};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use super::call::Call;
use crate::base::error::{Error, Result};
use crate::base::pair::Side;
use crate::commands::advice::{self, crosswalk::Proposal, suggest::Suggestion};
use crate::commands::run::{self, Wanted};
use crate::commands::validate::{self, Scope, Validation};
use crate::config::{Comparison, OutputFormat};
use crate::findings::{Detail, Kind, Summary};
use crate::output::finished::Written;
use crate::output::results_table::Run;
use crate::output::text_rows;
use crate::pipeline;
use crate::sides::Job;
use crate::sources::db::Pool;

type Handler = Box<dyn Fn(&mut Call, JsonObject) -> Result<Value> + Send + Sync>;

pub struct Tool {
    pub description: rmcp::model::Tool,
    pub handler: Handler,
}

fn tool<A: DeserializeOwned + JsonSchema + 'static, R: Serialize + JsonSchema + 'static>(
    name: &'static str,
    about: &'static str,
    act: fn(&mut Call, A) -> Result<R>,
) -> Tool {
    let description = rmcp::model::Tool::new(name, about, JsonObject::new())
        .with_input_schema::<A>()
        .with_output_schema::<R>()
        .annotate(ToolAnnotations::new().read_only(name != "run_comparison"));
    let handler = move |call: &mut Call, arguments: JsonObject| {
        let arguments = serde_json::from_value(arguments.into())
            .map_err(|error| Error::Config(format!("The arguments are not valid: {error}.")))?;
        serde_json::to_value(act(call, arguments)?).map_err(|error| Error::Internal(error.to_string()))
    };
    Tool { description, handler: Box::new(handler) }
}

pub fn all() -> [Tool; 6] {
    [
        tool("validate_config", "Lists what would stop a comparison, and compares nothing.", validate_config),
        tool(
            "run_comparison",
            "Compares the two sides, and returns the verdict and the counts. Writes what the configuration asks for.",
            run_comparison,
        ),
        tool("describe_schema", "Lists one side's columns and their types.", describe_schema),
        tool(
            "read_discrepancies",
            "Compares the two sides, and returns added, removed or changed rows, lowest keys first. Needs \
             --allow-row-values.",
            read_discrepancies,
        ),
        tool(
            "propose_value_maps",
            "Proposes value_map entries that the data supports. Needs --allow-row-values.",
            propose_value_maps,
        ),
        tool(
            "suggest_rules",
            "Proposes rules that would explain the differences, with evidence. Needs --allow-row-values.",
            suggest_rules,
        ),
    ]
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ValidateArguments {
    /// The configuration file. A relative path starts at the server's first root.
    path: PathBuf,
    /// Also connect, and check the keys and rules against each side's columns.
    #[serde(default)]
    schemas: bool,
    /// Read an unset ${NAME} as the text NAME, with a warning.
    #[serde(default)]
    allow_missing_env: bool,
}

fn validate_config(call: &mut Call, arguments: ValidateArguments) -> Result<Validation> {
    let path = call.permissions.config_path(&arguments.path)?;
    let scope = Scope { connects: arguments.schemas, allows_missing_variables: arguments.allow_missing_env };
    if !path.is_file() {
        return validate::validate(&path, scope, &Default::default(), &call.control);
    }
    let reading = call.read(&path, scope.leniency())?;
    if let Some(settings) = reading.settings.as_ref().filter(|_| scope.connects && reading.problems.is_empty()) {
        call.permissions.check_opening(&Comparison::resolve(settings, None)?)?;
    }
    Ok(Validation::new(&path, validate::findings(&reading, scope, &call.control)?))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct RunArguments {
    /// The configuration file. A relative path starts at the server's first root.
    path: PathBuf,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Verdict {
    Match,
    Drift,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Comparison")]
struct Compared {
    verdict: Verdict,
    /// The exit code that `veridelta run` would give.
    exit_code: u8,
    #[serde(flatten)]
    summary: Summary,
    /// Files of the differing rows were written to `output_path`.
    artifacts_written: bool,
    /// What the verdict does not cover, such as rows that a side may be hiding. Absent where there is nothing to say.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    caveats: Vec<String>,
    /// What else narrows the verdict: columns that were not compared, filters, and rules with the rows that they
    /// forgave.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    coverage: Vec<String>,
}

fn run_comparison(call: &mut Call, arguments: RunArguments) -> Result<Compared> {
    let comparison = call.load(&arguments.path)?;
    call.permissions.check_opening(&comparison)?;
    if !comparison.matching.segments.is_empty() {
        call.permissions.check_values().map_err(|error| error.after("The configuration has `segments`."))?;
    }
    let mut finished = run::one(comparison, Wanted::default(), None, &Run::start(), &call.control, &|_| {});
    let mut summary = finished.take(|finished| finished.summary.take())?;
    for segment in &mut summary.segments {
        segment.other_values += segment.values.len().saturating_sub(call.permissions.max_rows) as u64;
        segment.values.truncate(call.permissions.max_rows);
    }
    let (verdict, exit_code) = if summary.is_match { (Verdict::Match, 0) } else { (Verdict::Drift, 1) };
    let caveats = finished.trace.facts().caveats.clone();
    let artifacts_written = finished.file(Written::Rows).is_some();
    let coverage = finished.further_notes();
    Ok(Compared { verdict, exit_code, summary, artifacts_written, caveats, coverage })
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct SchemaArguments {
    /// The configuration file. A relative path starts at the server's first root.
    path: PathBuf,
    side: Side,
}

#[derive(Serialize, JsonSchema)]
struct Schema {
    side: Side,
    /// Each column's type, as Polars names it where it has one.
    columns: IndexMap<String, String>,
}

fn describe_schema(call: &mut Call, SchemaArguments { path, side }: SchemaArguments) -> Result<Schema> {
    let comparison = call.load(&path)?;
    call.permissions.check_side(&comparison, side)?;
    let columns = pipeline::describe(&comparison, side, &call.control)?.columns.into_iter();
    Ok(Schema { side, columns: columns.map(|input| (input.name.clone(), input.shown_type().polars_name())).collect() })
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct RowArguments {
    /// The configuration file. A relative path starts at the server's first root.
    path: PathBuf,
    kind: Kind,
    /// The most rows to return. The server has a limit too.
    #[serde(default = "default_limit")]
    limit: std::num::NonZeroUsize,
}

fn default_limit() -> std::num::NonZeroUsize {
    20.try_into().expect("it is not zero")
}

#[derive(Serialize, JsonSchema)]
struct Rows {
    kind: Kind,
    /// How many such rows there are.
    total: usize,
    rows: Vec<JsonObject>,
    truncated: bool,
    /// No value left the database, so the rows hold their keys alone.
    keys_only: bool,
}

fn read_discrepancies(call: &mut Call, RowArguments { path, kind, limit }: RowArguments) -> Result<Rows> {
    let mut comparison = call.load_for_values(&path)?;
    comparison.outputs.preview_rows = 0;
    comparison.structure = None;
    let outcome = pipeline::run(Job::new(&comparison, Detail::Rows, &call.control, &Pool::default()), None)?.0;
    let set = outcome.rows.of(kind);
    let keys_only = outcome.keys_only;
    let mut text = Vec::new();
    let width = if keys_only { set.key_count } else { set.names.len() };
    let lowest = (set.len() > 0).then(|| set.lowest(limit.get().min(call.permissions.max_rows)));
    let unwritten = |error: &dyn std::fmt::Display| Error::Internal(error.to_string());
    text_rows::write(&set.names[..width], &set.types[..width], lowest.into_iter(), OutputFormat::Ndjson, &mut text)
        .map_err(|error| unwritten(&error))?;
    let rows = serde_json::Deserializer::from_slice(&text).into_iter().collect::<Result<Vec<_>, _>>();
    let rows = Vec::from_iter(rows.map_err(|error| unwritten(&error))?.into_iter().map(exact_row));
    let summary = &outcome.summary;
    let total = [summary.added_count, summary.removed_count, summary.changed_count][kind as usize] as usize;
    Ok(Rows { kind, total, truncated: rows.len() < total, rows, keys_only })
}

/// A row as JSON with every number exact. serde_json can misread a float's last digit, and rounds an integer beyond 64
/// bits, which therefore becomes text.
fn exact_row(row: IndexMap<String, Box<RawValue>>) -> JsonObject {
    let cell = |text: &str| match (serde_json::from_str(text), text.parse::<f64>()) {
        (Ok(Value::Number(number)), Ok(float)) if number.is_f64() && text.contains(['.', 'e']) => float.into(),
        (Ok(value), _) if !Value::is_f64(&value) => value,
        _ => text.into(),
    };
    row.into_iter().map(|(name, text)| (name, cell(text.get()))).collect()
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct MapArguments {
    /// The configuration file. A relative path starts at the server's first root.
    path: PathBuf,
    #[serde(flatten)]
    thresholds: advice::crosswalk::Thresholds,
}

#[derive(Serialize, JsonSchema)]
struct Proposals {
    proposals: Vec<Proposal>,
    /// How many there are, with those that were left out.
    total: usize,
    truncated: bool,
}

fn propose_value_maps(call: &mut Call, arguments: MapArguments) -> Result<Proposals> {
    let comparison = call.load_for_values(&arguments.path)?;
    let mut proposals = advice::crosswalk::crosswalk(&comparison, arguments.thresholds, &call.control)?;
    Ok(Proposals { total: proposals.len(), truncated: call.cap(&mut proposals, Proposal::entry_count), proposals })
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct SuggestArguments {
    /// The configuration file. A relative path starts at the server's first root.
    path: PathBuf,
    /// The largest gap that a tolerance may explain, as a share of the larger value.
    #[serde(default = "default_share")]
    #[schemars(extend("exclusiveMinimum" = 0, "maximum" = 1))]
    max_share: f64,
}

fn default_share() -> f64 {
    advice::suggest::DEFAULT_MAX_SHARE
}

#[derive(Serialize, JsonSchema)]
struct Suggestions {
    suggestions: Vec<Suggestion>,
    /// How many there are, with those that were left out.
    total: usize,
    truncated: bool,
}

fn suggest_rules(call: &mut Call, arguments: SuggestArguments) -> Result<Suggestions> {
    let comparison = call.load_for_values(&arguments.path)?;
    let mut suggestions =
        advice::suggest::suggest(&comparison, arguments.max_share, &call.control)?.unwrap_or_default();
    let total = suggestions.len();
    let truncated = call.cap(&mut suggestions, Suggestion::example_count);
    Ok(Suggestions { suggestions, total, truncated })
}
