//! One model's comparison, from its two relations and its `meta`.

use serde_json::{Value, json};

use super::super::scope::{Now, ScopeFlags};
use super::super::yaml::{self, Content, Node};
use super::super::{Comparison, Leniency, read_tree};
use super::keys::{self, Attached, DeclaredKey};
use super::lineage::Lineage;
use super::manifest::{Resource, own_settings};
use super::profile::{DbtFields, DbtRelation};
use super::snapshots;
use crate::base::error::{Error, Result};
use crate::base::pair::{Pair, Side};

/// What `meta` may say of a side. The manifests and the profile say where it is.
const SIDE_SETTINGS: [&str; 4] = ["where", "computed", "restricted_rows", "unmasked_columns"];

/// What a comparison knows of the dbt model, seed or snapshot that it is about.
#[derive(Clone, Default)]
pub struct ModelFacts {
    /// `model`, `seed` or `snapshot`.
    pub kind: String,
    /// Its name in the project's files, which has no package and no version.
    pub own_name: String,
    pub lineage: Lineage,
    /// A sentence for each column whose type changed its family, which is drift. `None` until the types are read.
    pub retyped: Option<Vec<String>>,
}

/// A model, seed or snapshot, with all that its comparison is made from.
pub struct DbtModel {
    pub name: String,
    pub facts: ModelFacts,
    /// dbt's last command failed on it, or skipped it.
    pub has_failed: bool,
    /// The model has not been built since a change that reaches it.
    pub is_outdated: bool,
    /// The model was built since a change that reaches it, but on top of the rows that it had.
    pub has_older_rows: bool,
    /// Both relations are views of one file.
    pub shares_file: bool,
    /// The settings of each side, or `None` where that manifest lacks the model.
    sides: Pair<Option<Value>>,
    /// For a snapshot, the filter for its current rows.
    filters: Pair<Option<String>>,
    settings: Node,
    /// Each column's name, and its `meta`.
    column_rules: Vec<(String, Node)>,
    keys: Vec<DeclaredKey>,
    flags: ScopeFlags,
    now: Now,
}

impl DbtModel {
    pub(super) fn new(
        name: String,
        nodes: Pair<Option<&Resource>>,
        attached: &Attached<'_>,
        targets: &Pair<DbtFields>,
        flags: &ScopeFlags,
        now: Now,
    ) -> Result<Self> {
        let sides = Pair::try_from_fn(|side| nodes[side].map(|node| side_of(node, &targets[side])).transpose())?;
        let settings = nodes.target.map_or_else(|| tree("{}"), written_settings).map_err(|why| fault(&name, &why))?;
        let keys = nodes.target.map(|node| keys::declared(node, attached)).unwrap_or_default();
        let column_rules = nodes.target.map_or(Ok(Vec::new()), column_rules).map_err(|why| fault(&name, &why))?;
        let files = Pair::try_from_fn(|side| external_file(nodes[side], &targets[side]))?;
        let shares_file = files.source.is_some() && files.source == files.target;
        let flags = flags.clone();
        let facts_of = |node: &Resource| ModelFacts {
            kind: node.resource_type.clone(),
            own_name: node.name.clone(),
            ..ModelFacts::default()
        };
        Ok(Self {
            name,
            facts: nodes.target.or(nodes.source).map(facts_of).unwrap_or_default(),
            has_failed: false,
            is_outdated: false,
            has_older_rows: false,
            shares_file,
            sides,
            filters: nodes.map(|node| node.filter(|node| node.is_snapshot()).map(snapshots::current_rows)),
            settings,
            column_rules,
            keys,
            flags,
            now,
        })
    }

    pub fn is_in(&self, side: Side) -> bool {
        self.sides[side].is_some()
    }

    /// Whether both manifests name one relation.
    pub fn is_shared(&self) -> bool {
        self.sides.source == self.sides.target
    }

    /// The model's settings with its columns' rules. Those come before the model's own, and name each column as the
    /// relation does.
    fn with_column_rules(&self, columns: Option<Pair<&[String]>>) -> Result<Node, String> {
        let mut root = self.settings.clone();
        for (name, rule) in self.column_rules.iter().rev() {
            let stored = columns.and_then(|columns| keys::stored_name(columns.target, name));
            let rule =
                rule.clone().over(tree(&json!({"column_names": [stored.as_ref().unwrap_or(name)]}).to_string())?);
            put_rule_first(rule, &mut root)?;
        }
        Ok(root)
    }

    /// The model's comparison.
    ///
    /// Its key is the best declared one that both relations' `columns` have, where those are known, and that has none
    /// of the target's `uncompared` columns. With one relation alone, the comparison has it on both sides, and is not
    /// fit to run.
    pub fn comparison(&self, columns: Option<Pair<&[String]>>, uncompared: &[String]) -> Result<Comparison> {
        let mut root = self.with_column_rules(columns).map_err(Error::Internal)?;
        let mut defaults = json!({"name": self.name});
        if root.entry("primary_keys").or(root.entry("totals")).is_none() {
            let usable = |key: &DeclaredKey| columns.map_or(Some(key.clone()), |columns| key.among(columns));
            let is_compared = |key: &DeclaredKey| !key.columns.iter().any(|column| uncompared.contains(column));
            let key = self.keys.iter().filter_map(usable).find(is_compared).unwrap_or_default();
            defaults["primary_keys"] = key.columns.into();
            if key.may_repeat {
                defaults["duplicate_keys"] = "pair".into();
            }
        }
        for side in Side::BOTH {
            let own = root.take(side.name());
            let Some(found) = &self.sides[side] else { continue };
            if side == Side::Target || !self.is_shared() {
                let mut found = tree(&found.to_string()).map_err(Error::Internal)?;
                if let Some(filter) = &self.filters[side] {
                    found.set("where", filter);
                    let has_own_filter = own.as_ref().is_some_and(|own| own.entry("where").is_some());
                    defaults["allow_empty"] = (!has_own_filter && !self.flags.has_filter()).into();
                }
                root.set_node(
                    side.name(),
                    match own {
                        Some(own) => found.over(own),
                        None => found,
                    },
                );
            }
        }
        let root = root.over(tree(&defaults.to_string()).map_err(Error::Internal)?);
        let reading =
            read_tree(root, Vec::new(), Leniency { missing_sides: true, is_expanded: true, ..Leniency::default() });
        let problems = Vec::from_iter(reading.problems.iter().map(|problem| problem.by_path())).join(" ");
        let mut settings =
            reading.settings.filter(|_| problems.is_empty()).ok_or_else(|| fault(&self.name, &problems))?;
        settings.source = settings.source.take().or(settings.target.clone());
        settings.target = settings.target.take().or(settings.source.clone());
        self.flags.apply(&mut settings).map_err(|error| fault(&self.name, &error.to_string()))?;
        Ok(Comparison {
            model: Some(self.facts.clone()),
            ..Comparison::resolve_at(&settings, Pair::default(), self.now)?
        })
    }
}

fn put_rule_first(rule: Node, settings: &mut Node) -> Result<(), String> {
    let mut rules = settings.take("rules").filter(|rules| !rules.is_null()).map_or_else(|| tree("[]"), Ok)?;
    if let Content::List(rules) = &mut rules.content {
        rules.insert(0, rule);
    }
    settings.set_node("rules", rules);
    Ok(())
}

fn fault(model: &str, why: &str) -> Error {
    Error::Config(format!("For the dbt model '{model}', from its `meta` -> veridelta and its profile: {why}"))
}

fn tree(json: &str) -> Result<Node, String> {
    yaml::parse(json, &mut Vec::new()).map_err(|problem| problem.message)
}

/// The settings of the side that reads a node's relation through this target.
fn side_of(node: &Resource, target: &DbtFields) -> Result<Value> {
    let (_, adapter) = target.adapter()?;
    let rendered = node.relation_name.as_deref().unwrap_or_default();
    let mut parts = rendered.rsplit('.');
    // A name with a dot has quotes, so either way the last piece tells.
    let mut stored = |name: &str| {
        let is_quoted = parts.nth(name.matches('.').count()).is_none_or(|piece| piece.starts_with(['"', '`', '[']));
        if is_quoted { name.to_owned() } else { (adapter.unquoted)(name) }
    };
    let name = stored(&node.alias);
    let schema = stored(&node.schema);
    let relation = DbtRelation { database: stored(node.database.as_deref().unwrap_or_default()), schema, name };
    let mut side = (adapter.side)(target, &relation)?;
    if let Some(settings) = side.as_object_mut() {
        settings.retain(|_, value| !value.is_null());
    }
    Ok(side)
}

/// What decides the file of a model that dbt-duckdb stores as one.
fn external_file(node: Option<&Resource>, target: &DbtFields) -> Result<Option<Value>> {
    Ok(match node.filter(|node| node.config.materialized == "external") {
        Some(node) if node.config.location.is_null() => Some(json!([target.text(&["external_root"])?, node.alias])),
        node => node.map(|node| node.config.location.clone()),
    })
}

fn mapping(json: &str) -> Result<Node, String> {
    Some(tree(json)?).filter(|node| matches!(node.content, Content::Mapping(_))).ok_or("Expected a mapping.".into())
}

/// The model's `meta.veridelta`, checked for settings that a model may not have.
fn written_settings(model: &Resource) -> Result<Node, String> {
    let mut settings = mapping(own_settings(&model.config, model.meta.as_ref()).unwrap_or("{}"))?;
    if settings.entry("name").is_some() {
        return Err("A comparison has its model's name. Remove `name`.".into());
    } else if settings.entry("results").is_some() {
        return Err("A pull request's check writes nothing to production. Remove `results`.".into());
    }
    for side in Side::BOTH.into_iter().filter_map(|side| settings.entry(side.name())) {
        let is_allowed = |entry: &yaml::MappingEntry| SIDE_SETTINGS.contains(&entry.key.as_str());
        if !matches!(&side.value.content, Content::Mapping(entries) if entries.iter().all(is_allowed)) {
            return Err(format!("`{}` takes only {}.", side.key, SIDE_SETTINGS.join(", ")));
        }
    }
    if let Some(key) = settings.entry_mut("primary_keys").filter(|key| key.text().is_some()) {
        *key = Node::new(key.position, Content::List(vec![key.clone()]));
    }
    if model.is_snapshot() {
        put_rule_first(tree(&snapshots::bookkeeping_rule(model).to_string())?, &mut settings)?;
    }
    Ok(settings)
}

fn column_rules(model: &Resource) -> Result<Vec<(String, Node)>, String> {
    let columns = model.columns.iter();
    let written =
        columns.filter_map(|(name, column)| Some((name, own_settings(&column.config, column.meta.as_ref())?)));
    written.map(|(name, rule)| Ok((name.clone(), mapping(rule)?))).collect()
}
