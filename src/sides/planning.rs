//! Fits a comparison's rules to the columns of its open sides.

use super::{OpenSide, OpenSides};
use crate::base::control::{Control, Event};
use crate::base::error::{Error, Result};
use crate::base::pair::{Pair, Side};
use crate::base::trace::Columns;
use crate::config::{Comparison, path_to};
use crate::plan::{ColumnPlan, Misfit, Plan};
use crate::sources::files;
use crate::table::types::Column;

impl OpenSides {
    pub fn plan(&self, comparison: &Comparison) -> Result<Plan> {
        let plan = self.partial_plan(comparison).and_then(|(plan, misfits)| plan.unless(misfits));
        plan.map_err(|error| match Side::BOTH.into_iter().find(|&side| self.lacks_header(side)) {
            // The message lists the columns, and a row may have been taken for their names.
            Some(side) if matches!(error, Error::Config(_) | Error::DataIntegrity(_)) => {
                error.reported_as(&self.missing_key(side))
            }
            _ if comparison.matching.primary_keys.is_empty() && self.has_text_file() => {
                error.advising(files::NO_KEY_ADVICE)
            }
            _ => error,
        })
    }

    fn has_text_file(&self) -> bool {
        self.open.any(|open| matches!(open, OpenSide::File(held) if held.file.columns.iter().any(Column::is_inferred)))
    }

    /// The plan of the columns that fit, with the sides' caveats, and every setting that does not fit.
    pub fn partial_plan(&self, comparison: &Comparison) -> Result<(Plan, Vec<Misfit>)> {
        let mut caveats = Vec::new();
        let mut warnings = Vec::new();
        let mut schemas = Pair::<Vec<Column>>::default();
        for side in Side::BOTH {
            if let OpenSide::Sql(sql) = &self.open[side] {
                sql.partitioning()?;
                caveats.extend(sql.table.caveats.iter().cloned());
                warnings.extend(sql.origin.warnings());
            }
            schemas[side] = self.open[side].schema();
        }
        let labels = self.labels.as_ref().map(String::as_str);
        let partial = Plan::partial(&comparison.matching, schemas.as_ref().map(Vec::as_slice), labels);
        if !partial.as_ref().is_ok_and(|(_, misfits)| misfits.is_empty()) {
            self.check_headers(&comparison.matching.primary_keys)?;
        }
        let (mut plan, mut misfits) = partial?;
        if plan.keys.is_empty() && misfits.is_empty() && !plan.is_totals() {
            let by_key = [("results", comparison.outputs.results.is_some()), ("recheck", comparison.recheck.is_some())];
            let misfit = |(setting, _)| Misfit {
                path: path_to(setting, None),
                message: plan.lacks_key_for(&format!("`{setting}`")),
            };
            misfits.extend(by_key.into_iter().filter(|(_, is_set)| *is_set).map(misfit));
        }
        plan.warnings.extend(caveats.iter().cloned().chain(warnings));
        // The readers have warned of these already, in whichever order they ran.
        let mut passed_over = self.control.trace.facts().passed_over.clone();
        passed_over.sort();
        caveats.extend(passed_over);
        Ok((Plan { caveats, ..plan }, misfits))
    }
}

/// Tells the plan's warnings, and notes its columns for the run's report.
pub fn announce(plan: &Plan, control: &Control) {
    plan.warnings.iter().for_each(|warning| control.tell(Event::Warning(warning)));
    let names = |columns: &[ColumnPlan]| columns.iter().map(|column| column.name.clone()).collect();
    let mut facts = control.trace.facts();
    facts.caveats.clone_from(&plan.caveats);
    facts.columns = Some(Columns {
        keys: names(&plan.keys),
        compared: names(&plan.values),
        ignored: plan.ignored.clone(),
        source_only: plan.skipped.source.clone(),
        target_only: plan.skipped.target.clone(),
    });
}
