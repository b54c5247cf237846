//! Finds what would stop a run, and which strategy it would take, without reading a row.

use std::collections::HashSet;

use crate::base::error::{Error, Result};
use crate::base::pair::{Pair, Side};
use crate::base::prose::listed;
use crate::config::{Keying, Location, Matching, PathPart, Relation, Rows, Rule, Strategy, StructureKind, path_to};
use crate::pipeline::structure;
use crate::plan::structure::finding::caveats;
use crate::plan::structure::{Change, StructureFinding};
use crate::plan::{ColumnPlan, Plan};
use crate::sides::{Job, OpenSide, OpenSides};
use crate::sources;
use crate::sources::db::{self, Connection, Probe};
use crate::sql::{self, Join, Listed, Refusal, Selection, SqlTable, Statement};
use crate::strategy::choose::{self, Choice, may_fall_back};
use crate::strategy::pushdown::{self, Pushdown};
use crate::strategy::{Halt, Method};
use crate::table::types::Type;

pub struct Remark {
    pub is_error: bool,
    /// The setting that it is about, if there is one.
    pub path: Vec<PathPart>,
    pub message: String,
}

/// What this build cannot read of the sides that are given.
pub fn unreadable_sides(locations: Pair<Option<&Location>>) -> Vec<Remark> {
    let remark = |side| {
        let is_readable = match locations[side]? {
            Location::Files(files) => sources::check_files(files),
            Location::Sql(sql) => db::check_driver(&*sql.server),
        };
        Some(Remark { is_error: true, path: path_to(side, None), message: is_readable.err()?.to_string() })
    };
    Side::BOTH.into_iter().filter_map(remark).collect()
}

pub struct Check<'a> {
    job: Job<'a>,
    pub remarks: Vec<Remark>,
}

impl<'a> Check<'a> {
    pub fn new(job: Job<'a>) -> Self {
        Self { job, remarks: Vec::new() }
    }

    fn warn(&mut self, path: Vec<PathPart>, message: String) {
        self.remarks.push(Remark { is_error: false, path, message });
    }

    /// Notes a failure as an error at this setting. Only an interruption is passed on.
    pub fn noted<T>(&mut self, path: Vec<PathPart>, outcome: Result<T>) -> Result<Option<T>> {
        self.job.control.cancel.check()?;
        if let Err(error) = &outcome {
            self.remarks.push(Remark { is_error: true, path, message: self.job.control.confinement.told(error) });
        }
        Ok(outcome.ok())
    }

    /// Whether this build can compare such sides in the way that was asked for.
    pub fn kinds_of_sides(&mut self) -> Result<()> {
        self.remarks.extend(unreadable_sides(self.job.comparison.locations()));
        self.noted(path_to("strategy", None), choose::first_choice(self.job.comparison)).map(drop)
    }

    /// Checks what can be checked with no connection. The columns are unknown, so each rule is tried on a text column.
    pub fn offline(&mut self) -> Result<Choice> {
        let mut choice = choose::first_choice(self.job.comparison)?;
        if let (Strategy::Pushdown, Some(side)) = (choice.strategy, self.job.comparison.sql(Side::Source)) {
            let dialect = db::Backend::of(&*side.server).likely_dialect();
            let outcome = match may_fall_back(self.job.comparison) {
                true => "The comparison would then run outside the database",
                false => "The run would then stop",
            };
            for (place, rule) in self.job.comparison.matching.rules.iter().enumerate() {
                if let Some(reason) = refusal_on_text(dialect, rule) {
                    let message = format!("If rule {} governs a text column, {reason}. {outcome}.", place + 1);
                    self.warn(path_to("rules", Some(place)), message);
                }
            }
        }
        choice.foresee(self.job.comparison, None);
        Ok(choice)
    }

    /// Checks the configuration against both sides. Fails only where a server cannot be reached.
    pub fn online(&mut self) -> Result<Option<Choice>> {
        let Job { comparison, control, pool, .. } = self.job;
        let Pair { source, target } = OpenSide::both(comparison, Probe::Catalog, control, pool, Ok)?;
        let source = self.noted(path_to(Side::Source, None), source?)?;
        let target = self.noted(path_to(Side::Target, None), target?)?;
        let Some((source, target)) = source.zip(target) else { return Ok(None) };
        let mut sides = OpenSides::of(Pair::new(source, target), self.job.comparison, self.job.control)?;
        let Some((plan, misfits)) = self.noted(Vec::new(), sides.partial_plan(self.job.comparison))? else {
            return Ok(None);
        };
        let is_whole = misfits.is_empty();
        self.remarks.extend(misfits.into_iter().map(|misfit| Remark {
            is_error: true,
            path: misfit.path,
            message: misfit.message,
        }));
        plan.warnings.iter().for_each(|warning| self.warn(Vec::new(), warning.clone()));
        if let Some(side) = self.job.comparison.passing.failing_side(&plan.skipped) {
            self.warn(
                path_to("unpaired_columns", None),
                format!("A run would therefore fail, for the columns that only the {side} has. `unpaired_columns: warn` lets them pass."),
            );
        }

        self.structure(&mut sides)?;

        let mut is_readable = true;
        for side in Side::BOTH {
            let OpenSide::Sql(open) = &sides.open[side] else { continue };
            self.undeclared_types(&open.table, &plan, side);
            let read = match plan.width() {
                0 => sql::count(&open.table, side),
                width => sql::read(&open.table, &plan, side, width, &Selection::All),
            };
            is_readable &= self.explain(&mut sides, side, read)?;
        }
        let is_unfit = plan.keying == Keying::Keyless && !is_whole;
        if !is_readable || is_unfit || plan.keys.len() < self.job.comparison.matching.primary_keys.len() {
            return Ok(None);
        }
        let mut is_refusal_noted = false;
        let chosen = choose::first_to_serve(self.job.comparison, |choice| {
            match Method::prepare(choice.strategy, &mut sides, &plan, self.job) {
                Ok(method) => {
                    choice.foresee(self.job.comparison, Some(&method));
                    Ok(self.try_statements(method, &mut sides, &plan)?)
                }
                Err(Halt::Refused(reason)) => {
                    self.note_refusal(choice.strategy, &reason, &mut sides, &plan)?;
                    is_refusal_noted = !may_fall_back(self.job.comparison);
                    Err(Halt::Refused(reason))
                }
                Err(failed) => Err(failed),
            }
        });
        match chosen {
            _ if is_refusal_noted => Ok(None),
            Err(Error::Config(message)) => self.noted(Vec::new(), Err(Error::Config(message))),
            chosen => chosen.map(|(choice, ())| Some(choice)),
        }
    }

    /// With `structure`, each loss is an error. A narrowed type that is not reported so is a warning.
    fn structure(&mut self, sides: &mut OpenSides) -> Result<()> {
        let comparison = self.job.comparison;
        let compared = structure::compare(sides, comparison).inspect_err(|_| sides.release());
        let findings = self.noted(path_to("structure", None), compared)?.flatten().unwrap_or_default();
        for finding in findings.iter().filter(|finding| finding.change() != Change::Gained && !finding.is_whole_kind())
        {
            let path = path_to("structure", None);
            self.remarks.push(Remark { is_error: finding.is_loss, path, message: finding.line() });
        }
        let unread = Vec::from_iter(findings.into_iter().filter(StructureFinding::is_whole_kind));
        caveats(&unread).into_iter().for_each(|caveat| self.warn(path_to("structure", None), caveat));
        if !comparison.structure.as_ref().is_some_and(|check| check.compares(StructureKind::Type)) {
            for finding in structure::narrowed_types(sides, comparison)? {
                let [source, target] = [finding.source, finding.target].map(Option::unwrap_or_default);
                let column = listed(finding.columns);
                let message = format!("Column {column} is narrowed: {target} cannot hold every value of {source}.");
                self.warn(Vec::new(), message);
            }
        }
        Ok(())
    }

    fn undeclared_types(&mut self, table: &SqlTable, plan: &Plan, side: Side) {
        let compared = plan.inputs(side).take(plan.width());
        let names: Vec<_> = compared.filter(|input| table.columns[input.position].1.logical == Type::Null).collect();
        if !names.is_empty() {
            let names = listed(names.iter().map(|input| &input.name));
            let message =
                format!("The {side} declares no type for {names}. Only a run can check rules against their values.");
            self.warn(path_to(side, None), message);
        }
    }

    /// Whether the side's backend takes the statement.
    fn explain(&mut self, sides: &mut OpenSides, side: Side, statement: Result<Statement, Refusal>) -> Result<bool> {
        let outcome = sides.open[side].sql()?.attempt(|connection| connection.explain(&statement?));
        let outcome = outcome.map_err(|error| error.after(&format!("The {side} cannot be compared.")));
        Ok(self.noted(path_to(side, None), outcome)?.is_some())
    }

    /// Whether the backends take the rules' patterns, which planning a statement does not compile.
    fn try_patterns(&mut self, sides: &mut OpenSides, plan: &Plan) -> Result<bool> {
        let tables = sides.sql_tables().map(|table| table.cloned());
        let tables = Vec::from_iter(Side::BOTH.into_iter().filter_map(|side| Some((side, tables[side].as_ref()?))));
        let mut rejected = HashSet::new();
        for &(side, table) in &tables {
            let mut tried = HashSet::new();
            for (column, trial) in sql::regex_trials(table, plan, side) {
                if rejected.contains(&trial.sql) || !tried.insert(trial.sql.clone()) {
                    continue;
                }
                let outcome =
                    sides.open[side].sql()?.attempt(|connection: &mut Connection| connection.fetch_row(&trial));
                let outcome = outcome.map_err(|error| {
                    error.after(&format!("The {side} rejects a `regex_replace` of column '{}'.", column.name))
                });
                rejected.extend(self.noted(rule_path(column), outcome)?.is_none().then_some(trial.sql));
            }
        }
        Ok(rejected.is_empty())
    }

    /// Has the backends check the statements that a run would send, up to the first that one rejects.
    fn try_statements(&mut self, method: Method, sides: &mut OpenSides, plan: &Plan) -> Result<()> {
        match &method {
            Method::Sums(checksum) => {
                let fetched = if plan.keying == Keying::Unique { "a column of every row" } else { "most rows" };
                for reason in &checksum.opaque {
                    self.warn(Vec::new(), format!("A run would fetch {fetched}: {reason}."));
                }
            }
            Method::NoSums(why) => self.warn_of_reading(why),
            Method::Join(_) | Method::Read(_) => {}
        }
        if matches!(method, Method::Join(_) | Method::Sums(_)) && !self.try_patterns(sides, plan)? {
            return Ok(());
        }
        for side in Side::BOTH {
            let Some(table) = sides.sql_tables()[side] else { continue };
            let statements = match method.statements(table, plan, side) {
                Ok(statements) => statements,
                Err(refusal) => return self.explain(sides, side, Err(refusal)).map(drop),
            };
            // Each side's plain read has been checked already.
            for statement in statements.into_iter().filter(|statement| statement.kind != "read") {
                if !self.explain(sides, side, Ok(statement))? {
                    return Ok(());
                }
            }
        }
        Ok(())
    }

    fn warn_of_reading(&mut self, why: &str) {
        self.warn(path_to("primary_keys", None), format!("A run would read every row: {why}."));
    }

    fn note_refusal(&mut self, strategy: Strategy, reason: &str, sides: &mut OpenSides, plan: &Plan) -> Result<()> {
        if strategy != Strategy::Pushdown {
            self.warn_of_reading(reason);
            return Ok(());
        }
        let mut refusals =
            if plan.is_totals() { Vec::new() } else { refusals_by_column(&sides.tables()?, plan, self.job) };
        if refusals.is_empty() {
            refusals.push((Vec::new(), reason.to_owned()));
        }
        for (path, reason) in refusals {
            match may_fall_back(self.job.comparison) {
                true => self.warn(path, format!("A run would fall back to fetching rows: {reason}.")),
                false => _ = self.noted::<()>(path, Err(choose::refused(self.job.comparison, &reason)))?,
            }
        }
        Ok(())
    }
}

/// Finds every column that a pushdown refuses, by compiling a join for each. Gives none if the keys are refused.
fn refusals_by_column(tables: &Pair<SqlTable>, plan: &Plan, job: Job<'_>) -> Vec<(Vec<PathPart>, String)> {
    let keys_alone = Plan { values: Vec::new(), segments: Vec::new(), ..plan.clone() };
    let refusal_of = |values| match Pushdown::new(tables.clone(), &Plan { values, ..keys_alone.clone() }, job) {
        Err(Halt::Refused(reason)) => Some(reason),
        _ => None,
    };
    if plan.keys.is_empty() || refusal_of(Vec::new()).is_some() {
        return Vec::new();
    }
    plan.values.iter().filter_map(|column| Some((rule_path(column), refusal_of(vec![column.clone()])?))).collect()
}

fn rule_path(column: &ColumnPlan) -> Vec<PathPart> {
    column.rule.map_or_else(Vec::new, |place| path_to("rules", Some(place)))
}

/// Why the dialect could not push this rule down on a text column.
fn refusal_on_text(dialect: &'static crate::sql::dialect::Dialect, rule: &Rule) -> Option<String> {
    let pattern = rule.pattern.as_ref().map(|pattern| pattern.0.as_str());
    let name = rule.column_names.first().map(String::as_str).or(pattern)?.to_owned();
    let key = format!("{name} key");
    let columns = [&key, &name].map(|name| (name.clone(), dialect.native_type(&dialect.text_type))).into();
    let relation = Relation { rows: Rows::Query(String::new()), filter: None };
    let table = SqlTable::new(dialect, relation, columns);
    let rule = Rule { column_names: vec![name], pattern: None, rename_to: None, ..rule.clone() };
    let matching = Matching { primary_keys: vec![key], rules: vec![rule], ..Matching::default() };
    let schema = table.schema();
    let plan = Plan::new(&matching, Pair::new(&schema, &schema), Pair::default()).ok()?;
    let refusal = Join::new(Pair::new(&table, &table), &plan, false, Listed::Nothing).err()?;
    Some(pushdown::not_in_place(&table, refusal))
}
