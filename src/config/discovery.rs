//! A suite's `discover`, and the entries that override what it finds.

use schemars::JsonSchema;
use serde::Deserialize;

use super::problem::{Position, Problem, path_to};
use super::scalars::TableName;
use super::suite::{SharedSettings, Suite, layered, names_rows};
use super::yaml::{Content, Node};
use super::{Comparison, Reading, decode, expand_variables, problems_error, without_credentials};
use crate::base::error::Result;
use crate::base::pair::{Pair, Side};
use crate::base::prose::fits;

/// Stands for a discovered table, until it is known.
const ANY_TABLE: &str = "veridelta_discovered";

/// Adds every table that both sides have, in a schema or in a folder of exports. Each is keyed by a constraint, or else with no key.
#[derive(Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct Discover {
    /// The schema or dataset on the default `source`'s connection. A `source` whose `path` is a folder has none.
    source_schema: Option<TableName>,
    /// The schema or dataset on the default `target`'s connection. A `target` whose `path` is a folder has none.
    target_schema: Option<TableName>,
    /// Only the tables whose names fit one of these, in any letter case. `*` and `?` are wildcards. Each must fit some table.
    #[serde(default)]
    include: Vec<String>,
    /// Leaves out the tables whose names fit one of these.
    #[serde(default)]
    exclude: Vec<String>,
    /// True also compares plain views.
    #[serde(default)]
    views: bool,
}

/// A suite's `discover`, checked and ready to be given the tables that the catalogs list.
pub struct Discovery {
    /// The parts of each schema's name. For a folder of exports, the only part is its path.
    pub schemas: Pair<Vec<String>>,
    pub takes_views: bool,
    /// The comparison of a table that both schemas have, with a stand-in for its name and its keys.
    pub template: Comparison,
    pub overrides: Vec<Override>,
    include: Vec<String>,
    exclude: Vec<String>,
    shared: SharedSettings,
}

/// A table's file or subfolder in a folder of exports.
#[derive(Clone)]
pub struct Export {
    pub file_name: String,
    /// The `type` of the table, if it is a Delta or Iceberg table.
    pub lake: Option<&'static str>,
}

/// A table on one side: its name, and its file or subfolder if it is in a folder of exports.
pub type FoundTable<'a> = (&'a str, Option<&'a Export>);

/// An entry that leaves a side's table to be discovered.
pub struct Override {
    pub name: String,
    /// Whether it names the side's rows itself.
    pub has_rows: Pair<bool>,
    entry: Node,
    /// Its comparison, with a stand-in for the name of each table that is to be discovered.
    pub stand_in: Comparison,
}

impl Discovery {
    /// Reads `discover`, and the entries that override what it finds. Their problems are added to the suite's.
    pub(super) fn of(mut node: Node, entries: Vec<Node>, shared: SharedSettings, suite: &mut Suite) -> Option<Self> {
        let path = path_to("discover", None);
        let mut own = Vec::new();
        let mut reading = Reading::default();
        expand_variables(&mut node, Vec::new(), shared.leniency, &mut own, &mut reading);
        suite.unset_variables.extend(reading.unset_variables);
        let discover: Option<Discover> = decode::decode(&node, &mut own);
        let within = |problem: Problem| Problem { path: [&path[..], &problem.path].concat(), ..problem };
        suite.problems.extend(own.into_iter().map(within));
        let Discover { source_schema, target_schema, include, exclude, views } = discover?;
        let named = Pair::new(source_schema, target_schema);
        let schemas = Pair::try_from_fn(|side| schema_of(side, named[side].as_ref(), &shared.defaults));
        let refuse = |message: String| suite.problems.push(Problem::at(node.position, message).within(&path));
        let schemas = schemas.map_err(refuse).ok()?;
        let unknown = Pair::new((ANY_TABLE, None), (ANY_TABLE, None));
        let stand_in = |own| entry_for(&schemas, unknown, &[ANY_TABLE.into()], own, &shared, node.position);
        let template = suite.merged(stand_in(None), &shared)?;
        let mut overrides = Vec::new();
        for entry in &entries {
            let has_rows = Pair::from_fn(|side| names_rows(entry, side.name()));
            let Some(stand_in) = suite.merged(stand_in(Some(entry)), &shared) else { continue };
            overrides.push(Override { name: stand_in.name.clone(), has_rows, entry: entry.clone(), stand_in });
        }
        Some(Self { schemas, takes_views: views, template, overrides, include, exclude, shared })
    }

    /// The template and the overrides' comparisons, which can be checked before any table is known.
    pub(super) fn stand_ins(&self) -> impl Iterator<Item = &Comparison> {
        [&self.template].into_iter().chain(self.overrides.iter().map(|own| &own.stand_in))
    }

    /// Whether `include` and `exclude` let in a table that has these names.
    pub fn admits(&self, names: Pair<&str>) -> bool {
        let is_fitted = |pattern: &String| fits_either(pattern, names);
        (self.include.is_empty() || self.include.iter().any(is_fitted)) && !self.exclude.iter().any(is_fitted)
    }

    /// Whether `exclude` fits this name.
    pub fn excludes(&self, name: &str) -> bool {
        self.exclude.iter().any(|pattern| fits_either(pattern, Pair::new(name, name)))
    }

    /// The patterns of `include` that fit none of these tables.
    pub fn idle_includes(&self, tables: &[Pair<&str>]) -> Vec<&String> {
        idle(&self.include, tables)
    }

    /// The patterns of `exclude` that fit none of these tables.
    pub fn idle_excludes(&self, tables: &[Pair<&str>]) -> Vec<&String> {
        idle(&self.exclude, tables)
    }

    /// Whether `include` gives the whole name of each table, so that one which is not found cannot go unnoticed.
    pub fn names_every_table(&self) -> bool {
        !self.include.is_empty() && !self.include.iter().any(|pattern| pattern.contains(['*', '?']))
    }

    /// The comparison of two discovered tables by these keys, under the entry that overrides it if there is one.
    pub fn comparison(
        &self,
        tables: Pair<FoundTable<'_>>,
        keys: &[String],
        own: Option<&Override>,
    ) -> Result<Comparison> {
        let (name, _) = tables.source;
        let mut suite = Suite::default();
        let position = self.shared.defaults.position;
        let entry = entry_for(&self.schemas, tables, keys, own.map(|own| &own.entry), &self.shared, position);
        let comparison = suite.merged(entry, &self.shared).filter(|_| suite.problems.is_empty());
        let comparison = comparison.ok_or_else(|| problems_error(&format!("For '{name}'"), &suite.problems))?;
        Ok(Comparison { name: own.map_or(name, |own| &own.name).to_owned(), ..comparison })
    }
}

/// The `path` of a default side, as it is written. Under `discover` it is a folder of exports.
pub(super) fn folder_of<'a>(defaults: &'a Node, side: &str) -> Option<&'a str> {
    defaults.entry(side)?.value.entry("path")?.value.text()
}

/// The schema that `discover` names for a side, or else the side's folder. The error says what is missing or too much.
fn schema_of(side: Side, named: Option<&TableName>, defaults: &Node) -> Result<Vec<String>, String> {
    let kind = defaults.entry(side.name()).and_then(|side| side.value.entry("type")?.value.text());
    match (folder_of(defaults, side.name()), named) {
        (Some(folder), None) => Ok(vec![without_credentials(folder)]),
        (Some(_), Some(_)) => Err(format!("The default `{side}` is a folder, which has no `{side}_schema`.")),
        _ if kind.is_none_or(|kind| kind == "file") => {
            Err(format!("Discovery needs a SQL connection as the default `{side}`, or a folder as its `path`."))
        }
        (None, Some(schema)) => Ok(schema.0.clone()),
        (None, None) => Err(format!("The key '{side}_schema' is required.")),
    }
}

fn idle<'p>(patterns: &'p [String], tables: &[Pair<&str>]) -> Vec<&'p String> {
    patterns.iter().filter(|pattern| !tables.iter().any(|names| fits_either(pattern, *names))).collect()
}

fn fits_either(pattern: &str, names: Pair<&str>) -> bool {
    names.any(|name| fits(&pattern.to_lowercase(), &name.to_lowercase()))
}

/// The settings that say where one side's table is. A table that a folder lacks is left at the folder itself.
fn side_for(
    side: Side,
    schema: &[String],
    (name, export): FoundTable<'_>,
    defaults: &Node,
    position: Position,
) -> Node {
    let without_variables = |text: &str| text.replace("${", "$${");
    let mut settings = Node::new(position, Content::Mapping(Vec::new()));
    let Some(folder) = folder_of(defaults, side.name()) else {
        let quoted = |part: &str| format!("\"{}\"", without_variables(&part.replace('"', "\"\"")));
        let parts = schema.iter().map(String::as_str).chain([name]).map(quoted);
        settings.set("table", &Vec::from_iter(parts).join("."));
        return settings;
    };
    let Some(Export { file_name, lake }) = export else { return settings };
    let path = format!("{}/{}", folder.trim_end_matches('/'), without_variables(file_name));
    let Some(kind) = lake else {
        settings.set("path", &path);
        return settings;
    };
    settings.set("type", kind);
    settings.set("table_uri", &path);
    // A side of another type inherits nothing by itself.
    for key in ["where", "computed"] {
        if let Some(default) = defaults.entry(side.name()).and_then(|side| side.value.entry(key)) {
            settings.set_node(key, default.value.clone());
        }
    }
    settings
}

/// The entry that a user would write for these tables, under any that overrides it.
fn entry_for(
    schemas: &Pair<Vec<String>>,
    tables: Pair<FoundTable<'_>>,
    keys: &[String],
    own: Option<&Node>,
    shared: &SharedSettings,
    position: Position,
) -> Node {
    let mapping = || Node::new(position, Content::Mapping(Vec::new()));
    let mut entry = mapping();
    for side in Side::BOTH {
        let table = side_for(side, &schemas[side], tables[side], &shared.defaults, position);
        // An override may give another type of side, which must then not inherit this table.
        let is_own = own.is_some_and(|own| names_rows(own, side.name()));
        let own_side = own.and_then(|own| own.entry(side.name())).map_or_else(mapping, |own| own.value.clone());
        entry.set_node(side.name(), if is_own { own_side } else { own_side.over(table) });
    }
    if shared.defaults.entry("totals").is_none() {
        let key = |name: &String| Node::new(position, Content::Scalar { text: name.clone(), plain: false });
        entry.set_node("primary_keys", Node::new(position, Content::List(keys.iter().map(key).collect())));
        if keys.is_empty() && own.is_none_or(|own| own.entry("primary_keys").is_none()) {
            entry.set("duplicate_keys", "pair");
        }
    }
    let Some(mut own) = own.cloned() else { return entry };
    own.take("source");
    own.take("target");
    layered(own, &entry)
}
