//! Turns a dbt project, and an earlier state of it, into comparisons.
//!
//! It takes the two `manifest.json` files, `profiles.yml` and `dbt_project.yml`. It gives a [`DbtProject`], with a
//! model for each table that either state has. It runs no dbt, and connects to nothing.
//!
//! Read `DbtFlags::project` below first. `changes.rs` finds what may differ between the states, `builds.rs` tells
//! whether that was built since, and `model.rs` makes one model's comparison. `selectors/` picks among the models.

mod builds;
mod changes;
mod edits;
mod jinja;
mod keys;
mod lineage;
mod log;
mod macros;
mod manifest;
mod model;
mod profile;
mod selectors;
mod snapshots;
mod variables;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use self::builds::{Builds, Staleness};
use self::changes::Changes;
use self::manifest::{Manifest, Resource};
pub use self::model::{DbtModel, ModelFacts};
pub use self::profile::{DbtAdapter, DbtFields, DbtRelation};
use self::selectors::{Flag, Selectable};
use super::scope::{Now, ScopeFlags};
use super::yaml;
use crate::base::env;
use crate::base::error::{Error, Result};
use crate::base::pair::{Pair, Side};
use crate::base::prose::listed;

#[derive(clap::Args)]
#[command(next_help_heading = "dbt")]
pub struct DbtFlags {
    /// Compare the models of the dbt project in this folder, in place of a suite's file.
    #[arg(long, value_name = "DIR", requires = "state", conflicts_with = "config")]
    pub dbt_project: Option<PathBuf>,
    /// The folder with production's manifest.json, whose models are the sources.
    #[arg(long, value_name = "DIR", requires = "dbt_project")]
    state: Option<PathBuf>,
    /// Leave out the models, seeds and snapshots that the two manifests show to be unchanged.
    #[arg(long, requires = "dbt_project")]
    modified: bool,
    /// The target in profiles.yml to connect with [default: that of dbt's last command].
    #[arg(long, value_name = "NAME", requires = "dbt_project")]
    target: Option<String>,
    /// Another target, where production needs its own connection.
    #[arg(long, value_name = "NAME", requires = "dbt_project")]
    state_target: Option<String>,
    /// The folder of profiles.yml [default: where dbt looks].
    #[arg(long, value_name = "DIR", requires = "dbt_project")]
    profiles_dir: Option<PathBuf>,
}

/// A dbt project against an earlier state of itself.
pub struct DbtProject {
    pub name: String,
    /// The models, seeds and snapshots of either manifest, by name.
    pub models: Vec<DbtModel>,
    /// The names of the models that `--modified` leaves out.
    pub unmodified: Vec<String>,
    /// The names of the unchanged seeds and snapshots that both targets keep in one table.
    pub not_models: Vec<String>,
    pub warnings: Vec<String>,
    /// The files that were read, which no output may replace.
    pub files: Vec<PathBuf>,
    manifests: Pair<PathBuf>,
    /// The name of each table of either manifest, by its id.
    names: BTreeMap<String, String>,
}

/// The names of the models that each flag picks, whether or not they are modified.
#[derive(Default)]
pub struct Picked<'a> {
    pub selected: BTreeSet<&'a str>,
    pub excluded: BTreeSet<&'a str>,
}

impl DbtProject {
    /// What the values of `--select` and `--exclude` pick. With no `--select`, every model is selected.
    pub fn picked(&self, select: &[String], exclude: &[String]) -> Result<Picked<'_>> {
        let mut picked = Picked { selected: self.names.values().map(String::as_str).collect(), ..Picked::default() };
        if select.is_empty() && exclude.is_empty() {
            return Ok(picked);
        }
        let selectable = Selectable::read(&self.manifests, &self.names)?;
        if !select.is_empty() {
            picked.selected = selectable.picked(Flag::Select, select)?;
        }
        picked.excluded = selectable.picked(Flag::Exclude, exclude)?;
        Ok(picked)
    }
}

/// The value of one of dbt's own variables, under either of its prefixes.
fn variable(name: &str) -> Option<String> {
    ["DBT_ENGINE_", "DBT_"].into_iter().find_map(|prefix| env::variable(&format!("{prefix}{name}")))
}

impl DbtFlags {
    fn profiles_file(&self, project: &Path) -> Result<PathBuf> {
        if let Some(folder) = self.profiles_dir.clone().or_else(|| variable("PROFILES_DIR").map(PathBuf::from)) {
            return Ok(folder.join("profiles.yml"));
        }
        let folders =
            [PathBuf::new(), project.into()].into_iter().chain(std::env::home_dir().map(|home| home.join(".dbt")));
        folders.map(|folder| folder.join("profiles.yml")).find(|file| file.exists()).ok_or_else(|| {
            Error::Config(
                "There is no profiles.yml in the working directory, the project or ~/.dbt. Name its folder with \
                 --profiles-dir."
                    .into(),
            )
        })
    }

    /// Reads the project that the flags name, or gives `None` if they name none.
    pub fn project(&self, scope: &ScopeFlags) -> Result<Option<DbtProject>> {
        let (Some(folder), Some(state)) = (&self.dbt_project, &self.state) else { return Ok(None) };
        let project_file = folder.join("dbt_project.yml");
        let settings = DbtFields::of_file(&project_file, folder, " --dbt-project names the folder that holds it.")?;
        let profile = variable("PROFILE").map_or_else(|| settings.required(&["profile"]), Ok)?;
        let profiles_file = self.profiles_file(folder)?;
        let profile = DbtFields::of_file(&profiles_file, folder, "")?.part(&profile)?;
        let place = |setting: &str, usual: &str| -> Result<PathBuf> {
            let overridden = variable(&setting.to_uppercase().replace('-', "_"));
            let path = overridden.map_or_else(|| settings.text(&[setting]), |path| Ok(Some(path)))?;
            Ok(folder.join(path.as_deref().unwrap_or(usual)))
        };
        let built = place("target-path", "target")?;
        let builds = Builds::read(&built, place("log-path", "logs")?)?;
        let target = self.target.clone().or_else(|| variable("TARGET")).or_else(|| builds.target());
        let targets = Pair::new(profile.target(self.state_target.clone().or(target.clone()))?, profile.target(target)?);

        let paths = Pair::new(
            if state.is_file() { state.clone() } else { state.join("manifest.json") },
            built.join("manifest.json"),
        );
        let manifests = read_manifests(&paths)?;
        edits::check_is_current(&manifests.target, folder, &place("packages-install-path", "dbt_packages")?)?;
        if self.modified {
            check_are_two_builds(&manifests, targets.source.is_same_target(&targets.target))?;
        }
        for side in Side::BOTH {
            check_adapter(&manifests[side], &paths[side], &targets[side])?;
        }

        let own = &manifests.target;
        let changes = Changes::between(&manifests.source, own, folder);
        let stale = builds.stale(own, &changes);
        let named = model_names(&manifests);
        let names = BTreeMap::from_iter(named.iter().map(|(name, id)| (id.to_string(), name.clone())));
        let mut lineages = lineage::of_change(&manifests, &changes, &names);
        let mut project = DbtProject {
            name: settings.required(&["name"])?,
            models: Vec::new(),
            unmodified: Vec::new(),
            not_models: Vec::new(),
            warnings: Vec::new(),
            files: vec![project_file, profiles_file, paths.source.clone(), paths.target.clone()],
            manifests: paths,
            names: names.clone(),
        };
        let mut attached = keys::attached_by_model(own);
        let now = Now::read();
        for (name, id) in named {
            let nodes = manifests.as_ref().map(|manifest| manifest.table(id));
            let is_unchanged =
                nodes.all(Option::is_some) && !changes.reached.contains_key(id) && !builds.has_failed(id);
            if is_unchanged && self.modified {
                project.unmodified.push(name);
                continue;
            }
            let attached = attached.remove(id).unwrap_or_default();
            let mut model = DbtModel::new(name, nodes, &attached, &targets, scope, now)?;
            // A snapshot's `target_schema` is the same for every target.
            if is_unchanged && model.is_shared() && nodes.target.is_some_and(|node| node.resource_type != "model") {
                project.not_models.push(model.name);
                continue;
            }
            model.facts.lineage = lineages.remove(id).unwrap_or_default();
            model.has_failed = builds.has_failed(id);
            model.is_outdated = matches!(stale.get(id), Some(Staleness::NotBuilt));
            model.has_older_rows = matches!(stale.get(id), Some(Staleness::BuiltIncrementally));
            project.models.push(model);
        }
        if self.modified && !changes.in_doubt.is_empty() {
            project.warnings.push(doubt_warning(&changes, own));
        }
        let used = Side::BOTH.into_iter().filter(|side| project.models.iter().any(|model| model.is_in(*side)));
        project.warnings.extend(BTreeSet::from_iter(used.filter_map(|side| targets[side].unread())));
        Ok(Some(project))
    }
}

/// Reads the state's manifest and the project's own, which must be two files.
fn read_manifests(paths: &Pair<PathBuf>) -> Result<Pair<Manifest>> {
    let manifests = Pair::new(
        Manifest::read(&paths.source, "--state names a copy of the `target` folder of production's dbt run.")?,
        Manifest::read(&paths.target, "Run `dbt build` first.")?,
    );
    if paths.source.canonicalize().ok() == paths.target.canonicalize().ok() {
        return Err(Error::Config(
            "--state is the project's own manifest, which would always match. Name a copy of production's.".into(),
        ));
    }
    Ok(manifests)
}

/// The warning for the nodes that `--modified` takes in only because nothing shows them to be unchanged.
fn doubt_warning(changes: &Changes<'_>, manifest: &Manifest) -> String {
    format!(
        "The manifests cannot show {} to be unchanged, as they hold no variable's value and no checksum of a large \
         seed. So these count as modified, with all that depends on them, and must be built.",
        listed(changes.in_doubt.iter().filter_map(|id| Some(&manifest.node(id)?.name)))
    )
}

/// Fails if the two manifests describe one build. Nothing would then be modified, and the check would pass without
/// comparing a row.
fn check_are_two_builds(manifests: &Pair<Manifest>, has_one_target: bool) -> Result<()> {
    let Pair { source: state, target: own } = manifests;
    let is_copy = own.metadata.invocation_id.is_some() && own.metadata.invocation_id == state.metadata.invocation_id;
    let in_both = Vec::from_iter(own.nodes.keys().filter_map(|id| state.table(id).zip(own.table(id))));
    let is_shared = |(earlier, node): &(&Resource, &Resource)| {
        earlier.database == node.database && earlier.schema == node.schema && earlier.alias == node.alias
    };
    let has_same_tables = has_one_target && !in_both.is_empty() && in_both.iter().all(is_shared);
    if is_copy || has_same_tables {
        return Err(Error::Config(
            "--state describes the same build as the project's own manifest, which would always match. Name a copy of \
             production's manifest, and build the project under another target. If production has the same names on \
             another connection, name that with --state-target."
                .into(),
        ));
    }
    Ok(())
}

/// Fails if the manifest was built for another backend than the target connects to.
fn check_adapter(manifest: &Manifest, path: &Path, target: &DbtFields) -> Result<()> {
    let (adapter, _) = target.adapter()?;
    match &manifest.metadata.adapter_type {
        Some(built) if *built != adapter => Err(target.fault(
            "type",
            format!("It is {adapter}, and '{}' is for {built}. Name the right --target", path.display()),
        )),
        _ => Ok(()),
    }
}

/// The name and the id of each model in either manifest. A name has its package only where another model has it too.
fn model_names(manifests: &Pair<Manifest>) -> BTreeSet<(String, &str)> {
    let mut alike = HashMap::<String, Vec<(&str, &Resource, String)>>::new();
    for id in BTreeSet::from_iter(manifests.source.nodes.keys().chain(manifests.target.nodes.keys())) {
        let Some(model) = manifests.target.table(id).or(manifests.source.table(id)) else { continue };
        let name = match &model.version {
            serde_json::Value::Null => model.name.clone(),
            version => format!("{}.v{}", model.name, version.to_string().trim_matches('"')),
        };
        alike.entry(name.to_lowercase()).or_default().push((id, model, name));
    }
    let mut names = BTreeSet::new();
    for models in alike.into_values() {
        let is_shared = models.len() > 1;
        for (id, model, name) in models {
            names.insert((if is_shared { format!("{}.{name}", model.package_name) } else { name }, id));
        }
    }
    names
}

/// The first of the `macro-paths` in the text of a dbt_project.yml.
pub fn dbt_macro_folder(project: &str) -> Option<String> {
    match &yaml::parse(project, &mut Vec::new()).ok()?.entry("macro-paths")?.value.content {
        yaml::Content::List(folders) => folders.first()?.text().map(String::from),
        _ => None,
    }
}
