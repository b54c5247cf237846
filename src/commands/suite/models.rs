//! The models of a dbt project, as a suite's comparisons.

use super::{ALL_EXCLUDED, Entries, SelectArguments, SuiteEntry, retyping, through_lost_connections};
use crate::base::control::{Control, Event};
use crate::base::error::{Error, Result};
use crate::base::pair::{Pair, Side};
use crate::config::{Comparison, DbtModel, DbtProject, Rows, ScopeFlags};
use crate::output::finished::{Finished, Obstacle, Unbuilt};
use crate::output::run_report::Verdict;
use crate::output::suite::LeftOut;
use crate::plan::Plan;
use crate::sources::db::{Origin, Pool, Presence, Probe, Sighting};

impl Entries {
    /// A comparison for each model. `probe` says how far to look at the relations. With none, nothing connects, and
    /// every relation is taken to be there.
    pub fn of_models(
        project: &DbtProject,
        names: &SelectArguments,
        (scope, probe): (&ScopeFlags, Option<Probe>),
        control: &Control,
        pool: &Pool,
    ) -> Result<Self> {
        project.warnings.iter().for_each(|warning| control.tell(Event::Warning(warning)));
        if project.models.is_empty() && project.unmodified.is_empty() {
            return Err(Error::Config("Neither manifest has a model to compare.".into()));
        }
        // Every model's settings are checked before any connection is opened.
        let mut all = project.models.iter().map(as_declared).collect::<Result<Vec<_>>>()?;
        scope.check_windows(all.is_empty() || all.iter().any(|entry| entry.comparison.matching.window.is_some()))?;
        let picked = project.picked(&names.select, &names.exclude)?;
        let wanted = &picked.selected - &picked.excluded;
        if wanted.is_empty() {
            return Err(Error::Config(ALL_EXCLUDED.into()));
        }
        for (entry, model) in all.iter_mut().zip(&project.models) {
            let is_to_be_compared = wanted.contains(model.name.as_str()) && entry.obstacle.is_none();
            if let Some(probe) = probe.filter(|_| is_to_be_compared) {
                fit_to_relations(entry, model, probe, control, pool)?;
            }
        }
        let unmodified = project.unmodified.clone();
        let not_models = project.not_models.clone();
        let mut entries = Self::new(all, LeftOut { unmodified, not_models, ..LeftOut::default() });
        entries.left_out.unselected = entries.keep(|name| picked.selected.contains(name));
        entries.left_out.excluded_by_flag = entries.keep(|name| !picked.excluded.contains(name));
        Ok(entries)
    }
}

/// Looks at the model's two relations, and gives its entry the key and the changes of type that their columns show.
fn fit_to_relations(
    entry: &mut SuiteEntry,
    model: &DbtModel,
    probe: Probe,
    control: &Control,
    pool: &Pool,
) -> Result<()> {
    let look =
        |side| through_lost_connections(control, pool, || sighting(&entry.comparison, side, probe, control, pool));
    let Pair { source: Some(source), target: Some(target) } = Pair::try_from_fn(look)? else { return Ok(()) };
    match (&source.presence, &target.presence) {
        (_, Presence::Absent) => entry.obstacle = Some(Obstacle::Unbuilt(Unbuilt::In(Side::Target))),
        (Presence::Absent, _) => entry.obstacle = Some(Obstacle::Unbuilt(Unbuilt::In(Side::Source))),
        (Presence::Columns(before), Presence::Columns(after)) => {
            let columns = Pair::new(before.as_slice(), after.as_slice());
            entry.comparison = with_columns(model, columns)?;
            retyping::mark(&mut entry.comparison, columns, Pair::new(&source.types, &target.types));
        }
        _ => {}
    }
    Ok(())
}

/// Fails for a model whose rows match, though the look at its types had failed. They may have changed.
pub(super) fn check_types_were_read(one: &Finished) -> Result<()> {
    let model = one.comparison.as_ref().and_then(|comparison| comparison.model.as_ref());
    if one.verdict() == Verdict::Match && model.is_some_and(|model| model.retyped.is_none()) {
        return Err(Error::Connector("The rows match, but the columns' types could not be read. Run it again.".into()));
    }
    Ok(())
}

/// The model's comparison, as far as the manifests tell.
fn as_declared(model: &DbtModel) -> Result<SuiteEntry> {
    let obstacle = match Side::BOTH.map(|side| model.is_in(side)) {
        [_, false] => Some(Obstacle::RemovedModel),
        [false, _] if model.has_failed => Some(Obstacle::Unbuilt(Unbuilt::LastTime)),
        [false, _] => Some(Obstacle::NewModel),
        _ if model.is_shared() => Some(Obstacle::Unbuilt(Unbuilt::Apart)),
        _ if model.shares_file => Some(Obstacle::Unbuilt(Unbuilt::InItsOwnFile)),
        _ if model.has_failed => Some(Obstacle::Unbuilt(Unbuilt::LastTime)),
        _ if model.has_older_rows => Some(Obstacle::Unbuilt(Unbuilt::FromScratch)),
        _ => model.is_outdated.then_some(Obstacle::Unbuilt(Unbuilt::SinceItChanged)),
    };
    Ok(SuiteEntry { comparison: model.comparison(None, &[])?, obstacle, lacks_key: false })
}

/// The model's comparison, with a key among the columns that its rules leave in.
fn with_columns(model: &DbtModel, columns: Pair<&[String]>) -> Result<Comparison> {
    let compared = Plan::compared_names(&model.comparison(Some(columns), &[])?.matching, columns);
    let mut uncompared = columns.target.to_vec();
    uncompared.retain(|name| compared.iter().all(|pair| pair.target != name.as_str()));
    model.comparison(Some(columns), &uncompared)
}

/// Whether a side's table is there, and its columns.
pub(super) fn presence(comparison: &Comparison, side: Side, control: &Control, pool: &Pool) -> Result<Presence> {
    Ok(sighting(comparison, side, Probe::Catalog, control, pool)?.map_or(Presence::Unreadable, |found| found.presence))
}

/// Looks for a side's table, in a transaction of its own. It gives `None` where the side is no table, or the look fails.
fn sighting(
    comparison: &Comparison,
    side: Side,
    probe: Probe,
    control: &Control,
    pool: &Pool,
) -> Result<Option<Sighting>> {
    let Some(config) = comparison.sql(side) else { return Ok(None) };
    let Rows::Table(name) = &config.relation.rows else { return Ok(None) };
    let mut connection = Origin::new(side, config.clone(), comparison, control, pool).connect(None)?;
    // A broken view is one comparison's error, which its run then gives.
    Ok(connection.sighting(name, probe).ok())
}
