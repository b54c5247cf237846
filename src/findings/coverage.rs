//! Whatever narrowed a comparison, so that nobody takes a pass for more than it is.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Scope, Summary};
use crate::base::pair::Side;
use crate::base::prose::{counted, grouped, listed};
use crate::config::{Comparison, Keying, Rows, StructureKind};
use crate::plan::Plan;

/// Outputs name this many of the columns that have rules.
const MOST_RULES: usize = 12;

/// The settings that have a default for all columns. One is said once, where at least `FEWEST_SHARING` columns have it.
const WIDE_SETTINGS: [&str; 4] = ["null_values", "whitespace_mode", "absolute_tolerance", "relative_tolerance"];
const FEWEST_SHARING: usize = 3;

const LOST_COLUMN: &str = "A column that the target lacks fails the comparison. Pair it with `rename_to`, leave it out \
                           with `ignore: true`, or set `unpaired_columns: warn`.";

/// The note for a run that did not compare structure. That narrows nothing that was asked for, so it leaves a match
/// perfect.
pub const NO_STRUCTURE: &str =
    "Structure was not compared. `structure: true` or --structure compares types, keys, defaults, indexes and more.";

/// What a verdict covers. It holds no value from a row, and no SQL.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Coverage {
    /// Null until both sides' columns were read.
    pub columns: Option<ColumnCoverage>,
    /// The settings that leave out or add to a side's own rows.
    pub filters: Vec<Filter>,
    /// False where whole rows are compared, copy for copy.
    pub has_key: bool,
    /// A column on either side only fails the comparison.
    pub unpaired_columns_drift: bool,
    /// A column that the target lacks fails the comparison.
    #[serde(default)]
    pub lost_columns_drift: bool,
    /// The columns that a rule governs. Before the columns are read, the rules as they are written.
    pub rules: Vec<RuleCoverage>,
    /// Differing rows that a baseline accepted.
    pub accepted_count: u64,
    /// Keys that differed at first, and settled in a recheck.
    pub settled_count: u64,
    /// Differing rows that `threshold` let pass.
    pub threshold_count: u64,
    /// What a window, a sample, totals, a recheck or a server's policies leave out, as sentences.
    pub caveats: Vec<String>,
    /// Both sides are SQL tables, and `structure` is not set. Absent where that is not so.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub structure_not_compared: bool,
    /// The kinds that `skip` leaves out of `structure`. Absent where there is none.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub skipped_structure: Vec<StructureKind>,
}

/// How many of the sides' columns were compared.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct ColumnCoverage {
    /// The columns that were compared, the keys among them.
    pub compared: usize,
    /// The columns of either side. Two that pair count as one.
    pub total: usize,
    /// The columns that a rule leaves out.
    pub ignored: Vec<String>,
    /// The columns that the target lacks.
    pub source_only: Vec<String>,
    /// The columns that the source lacks.
    pub target_only: Vec<String>,
}

/// A setting of one side.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Filter {
    /// `source` or `target`.
    pub side: String,
    /// `where`, `query`, `computed` or `skip_footer`.
    pub setting: String,
}

/// The settings that can make a column's values match.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct RuleCoverage {
    /// The column's name, or what the rule selects.
    pub column: String,
    /// The names of the rule's settings.
    pub settings: Vec<String>,
    /// The rows that match only through those settings. Null where that was not counted.
    pub forgiven_count: Option<u64>,
}

impl Coverage {
    /// The coverage as far as the settings tell, before any side is opened.
    pub(crate) fn of(comparison: &Comparison) -> Self {
        let of_side = |side: Side| {
            let settings = comparison.locations()[side].into_iter().flat_map(|location| location.shaping_settings());
            settings.map(move |(setting, _)| Filter { side: side.to_string(), setting: setting.into() })
        };
        let mut filters = Vec::from_iter(Side::BOTH.into_iter().flat_map(of_side));
        filters.dedup();
        let rules = comparison.matching.written_rules().into_iter();
        let is_table = |side| comparison.sql(side).is_some_and(|side| matches!(side.relation.rows, Rows::Table(_)));
        Self {
            structure_not_compared: comparison.structure.is_none() && Side::BOTH.into_iter().all(is_table),
            skipped_structure: comparison.structure.iter().flat_map(|check| check.skipped.clone()).collect(),
            filters,
            unpaired_columns_drift: comparison.passing.lone_column_fails.target,
            lost_columns_drift: comparison.passing.lone_column_fails.source,
            has_key: comparison.matching.keying() != Keying::Keyless,
            rules: rules.map(|(column, settings)| RuleCoverage { column, settings, forgiven_count: None }).collect(),
            caveats: Scope::of(comparison).iter().flat_map(Scope::caveats).collect(),
            ..Self::default()
        }
    }

    /// Adds what the plan tells, whose caveats must be complete. `forgiven` has, for each compared column, the rows
    /// that match only through its rule. It is empty before a run.
    pub(crate) fn with_plan(self, plan: &Plan, forgiven: &[Option<u64>]) -> Self {
        let ignored = plan.ignored.clone();
        let skipped = plan.skipped.clone();
        let total =
            plan.width() + plan.unsummed.unwrap_or(0) + ignored.len() + skipped.source.len() + skipped.target.len();
        let columns = ColumnCoverage {
            compared: plan.width(),
            total,
            ignored,
            source_only: skipped.source,
            target_only: skipped.target,
        };
        let rules = plan.columns().enumerate().map(|(at, column)| RuleCoverage {
            column: column.name.clone(),
            settings: column.rule_settings().into_iter().map(String::from).collect(),
            forgiven_count: at.checked_sub(plan.keys.len()).and_then(|at| *forgiven.get(at)?),
        });
        Self {
            columns: Some(columns),
            rules: rules.filter(|rule| !rule.settings.is_empty()).collect(),
            caveats: plan.caveats.clone(),
            ..self
        }
    }

    /// Adds the rows that were accepted, settled or let pass.
    pub(crate) fn with_counts(self, summary: &Summary) -> Self {
        Self {
            accepted_count: summary.accepted_count,
            settled_count: summary.scope.as_ref().and_then(|scope| scope.settled_count).unwrap_or(0),
            threshold_count: if summary.is_match { summary.total_mismatches } else { 0 },
            ..self
        }
    }

    /// Whether nothing narrowed the comparison that was asked for.
    pub fn is_complete(&self) -> bool {
        self.caveats.is_empty() && self.notes().iter().all(|note| note == NO_STRUCTURE)
    }

    /// Everything that narrowed the comparison, as sentences.
    pub fn lines(&self) -> Vec<String> {
        [self.caveats.clone(), self.notes()].concat()
    }

    /// The notes for a run that has yet to count anything.
    pub(crate) fn planned_notes(&self) -> Vec<String> {
        let rules = self.rules.iter().map(|rule| format!("'{}' has {}.", rule.column, rule.settings.join(", ")));
        Self { rules: Vec::new(), ..self.clone() }.notes().into_iter().chain(rules).collect()
    }

    /// The sentences of `lines`, without the caveats.
    pub(crate) fn notes(&self) -> Vec<String> {
        let mut notes = Vec::from_iter(self.columns.as_ref().and_then(ColumnCoverage::note));
        notes.extend(self.note_on_failing_columns().map(String::from));
        notes.extend(self.filters.iter().map(Filter::note));
        if !self.has_key {
            notes.push("There is no key, so an edited row counts as one removed and one added.".into());
        }
        if self.accepted_count > 0 {
            notes.push(format!("A baseline accepts {}.", counted(self.accepted_count, "differing row")));
        }
        if self.threshold_count > 0 {
            notes.push(format!("`threshold` lets pass {}.", counted(self.threshold_count, "differing row")));
        }
        notes.extend(self.notes_on_rules());
        if !self.skipped_structure.is_empty() {
            let kinds = Vec::from_iter(self.skipped_structure.iter().map(ToString::to_string)).join(", ");
            notes.push(format!("`skip` leaves out of the structure: {kinds}."));
        }
        if self.structure_not_compared {
            notes.push(NO_STRUCTURE.into());
        }
        notes
    }

    /// A sentence for each setting that many columns share, and then for each column that has more to say.
    fn notes_on_rules(&self) -> Vec<String> {
        let mut notes = Vec::new();
        let mut shared = Vec::new();
        for setting in WIDE_SETTINGS {
            let sharing = self.rules.iter().filter(|rule| rule.settings.iter().any(|own| own == setting));
            let columns = Vec::from_iter(sharing.map(|rule| &rule.column));
            if columns.len() >= FEWEST_SHARING {
                let count = counted(columns.len() as u64, "column");
                notes.push(format!("{count} are compared under {setting}: {}.", listed(columns)));
                shared.push(setting);
            }
        }
        let mut rules = Vec::from_iter(&self.rules);
        rules.sort_by_key(|rule| (rule.forgiven_count == Some(0), std::cmp::Reverse(rule.forgiven_count)));
        let of_columns = Vec::from_iter(rules.iter().filter_map(|rule| rule.note(&shared)));
        let more = of_columns.len().saturating_sub(MOST_RULES) as u64;
        notes.extend(of_columns.into_iter().take(MOST_RULES));
        if more > 0 {
            notes.push(format!("Rules govern {} more, which the run report lists.", counted(more, "column")));
        }
        notes
    }

    /// Says why a column on one side only fails the comparison, if one does.
    fn note_on_failing_columns(&self) -> Option<&'static str> {
        let columns = self.columns.as_ref()?;
        let has_lost_columns = !columns.source_only.is_empty();
        let has_new_columns = !columns.target_only.is_empty();
        if self.unpaired_columns_drift && (has_lost_columns || has_new_columns) {
            Some("Under `unpaired_columns: drift`, a column on one side only fails the comparison.")
        } else if self.lost_columns_drift && has_lost_columns {
            Some(LOST_COLUMN)
        } else {
            None
        }
    }
}

impl Filter {
    fn note(&self) -> String {
        let Self { side, setting } = self;
        match setting.as_str() {
            "where" => format!("A `where` filters the {side}'s rows."),
            "query" => format!("The {side} is a `query`, which may leave out rows or columns."),
            "computed" => format!("Some of the {side}'s columns are `computed`."),
            _ => format!("`{setting}` leaves out the {side}'s last rows."),
        }
    }
}

impl ColumnCoverage {
    fn note(&self) -> Option<String> {
        let groups = [
            ("Only the source has", &self.source_only),
            ("Only the target has", &self.target_only),
            ("A rule ignores", &self.ignored),
        ];
        let named = groups.into_iter().filter(|(_, names)| !names.is_empty());
        let details = String::from_iter(named.map(|(what, names)| format!(" {what} {}.", listed(names))));
        let compared = grouped(self.compared as u64);
        let total = counted(self.total as u64, "column");
        (self.compared < self.total).then(|| format!("Compared {compared} of {total}.{details}"))
    }
}

impl RuleCoverage {
    /// `shared` has the settings that were said already. `None` where that leaves nothing to say of this column.
    fn note(&self, shared: &[&str]) -> Option<String> {
        let own = Vec::from_iter(self.settings.iter().map(String::as_str).filter(|setting| !shared.contains(setting)));
        let (also, cause) = if own.len() < self.settings.len() { (" also", "its settings") } else { ("", "that") };
        let forgiven = match self.forgiven_count {
            Some(0) | None if own.is_empty() => return None,
            Some(0) => format!("No row needs {cause} to match"),
            Some(1) => format!("1 row matches only through {cause}"),
            Some(rows) => format!("{} rows match only through {cause}", grouped(rows)),
            None => format!("The rows that match only through {cause} were not counted"),
        };
        Some(match own.is_empty() {
            true => format!("In '{}', {forgiven}.", self.column),
            false => format!("'{}' is{also} compared under {}. {forgiven}.", self.column, own.join(", ")),
        })
    }
}
