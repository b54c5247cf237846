//! The keys that a dbt project declares for a model.

use std::collections::HashMap;

use serde_json::Value;

use super::manifest::{DeclaredConstraint, Entity, Manifest, Resource};
use crate::base::pair::Pair;

const QUOTES: [char; 4] = ['"', '`', '[', ']'];

/// Columns that the project says identify a row.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct DeclaredKey {
    /// The key may repeat, since the project's own tests would pass on such rows.
    pub may_repeat: bool,
    pub columns: Vec<String>,
}

/// What the rest of a manifest says about one model.
#[derive(Default)]
pub struct Attached<'a> {
    pub tests: Vec<&'a Resource>,
    /// The entities of its semantic models.
    pub entities: Vec<&'a Entity>,
}

/// What is attached to each model, by the model's id.
pub fn attached_by_model(manifest: &Manifest) -> HashMap<&str, Attached<'_>> {
    let mut attached = HashMap::<&str, Attached<'_>>::new();
    for test in manifest.nodes.values() {
        test.attached_node.iter().for_each(|model| attached.entry(model).or_default().tests.push(test));
    }
    for semantic in manifest.semantic_models.values() {
        for model in &semantic.depends_on.nodes {
            attached.entry(model).or_default().entities.extend(&semantic.entities);
        }
    }
    attached
}

/// The keys that a model declares, the best first.
pub fn declared(model: &Resource, Attached { tests, entities }: &Attached<'_>) -> Vec<DeclaredKey> {
    let is_primary = |constraint: &&DeclaredConstraint| constraint.r#type == "primary_key";
    let of_model = model.constraints.iter().filter(is_primary).map(|constraint| constraint.columns.clone());
    let of_columns = model.columns.iter().filter(|(_, column)| column.constraints.iter().any(|one| is_primary(&one)));
    let certain = of_model.chain([of_columns.map(|(name, _)| name.clone()).collect()]);
    // dbt does not enforce it, and `delete+insert` often goes by a day.
    let unique_key = DeclaredKey { may_repeat: true, columns: names(&model.config.unique_key) };

    let mut tested = Vec::new();
    let not_null = Vec::from_iter(arguments(tests, "not_null", "column_name"));
    for key in arguments(tests, "unique", "column_name") {
        // `unique` lets any number of NULLs pass.
        let may_be_null = !not_null.iter().any(|other| other.columns == key.columns && !other.may_repeat);
        tested.push(DeclaredKey { may_repeat: key.may_repeat || may_be_null, ..key });
    }
    tested.sort();
    tested.extend(arguments(tests, "unique_combination_of_columns", "combination_of_columns"));
    let all = certain.map(|columns| DeclaredKey { may_repeat: false, columns }).chain([unique_key]).chain(tested);
    all.chain(entities.iter().filter_map(|entity| of_entity(entity))).filter(|key| !key.columns.is_empty()).collect()
}

/// The key of a primary entity. dbt does not test it, so it may repeat.
///
/// An `expr` that is no plain column gives no key. The entity's name does not stand in for it, since a column of that
/// name may be something else.
fn of_entity(entity: &Entity) -> Option<DeclaredKey> {
    let written = entity.expr.as_ref().unwrap_or(&entity.name).trim();
    let name = unquoted(written);
    let is_plain = name.chars().all(|c| c.is_alphanumeric() || c == '_');
    let is_quoted = name.len() + 2 == written.len() && !name.contains(QUOTES);
    let is_key = entity.r#type.eq_ignore_ascii_case("primary") && (is_plain || is_quoted);
    is_key.then(|| DeclaredKey { may_repeat: true, columns: vec![name.into()] })
}

fn unquoted(name: &str) -> &str {
    name.trim().trim_matches(QUOTES)
}

/// The columns of each test of this kind that covers every row.
fn arguments<'a>(tests: &'a [&Resource], kind: &'a str, argument: &'a str) -> impl Iterator<Item = DeclaredKey> + 'a {
    tests.iter().filter(|test| test.config.r#where.is_none()).filter_map(move |test| {
        let generic = test.test_metadata.as_ref().filter(|generic| generic.name == kind)?;
        let may_repeat = test.config.severity.eq_ignore_ascii_case("warn");
        Some(DeclaredKey { may_repeat, columns: names(&generic.kwargs[argument]) })
    })
}

/// The column names in a setting that is one name or a list, without their quotes.
fn names(written: &Value) -> Vec<String> {
    match written {
        Value::String(name) => vec![unquoted(name).into()],
        Value::Array(items) => items.iter().flat_map(names).collect(),
        _ => Vec::new(),
    }
}

/// The column that a name in the project means. A project names its columns in any letter case.
pub fn stored_name(columns: &[String], name: &str) -> Option<String> {
    let alike = || columns.iter().find(|column| column.to_lowercase() == name.to_lowercase());
    columns.iter().find(|column| *column == name).or_else(alike).cloned()
}

impl DeclaredKey {
    /// The key by the target's own names. `None` if a side lacks one of its columns, or the key is an expression.
    pub fn among(&self, columns: Pair<&[String]>) -> Option<Self> {
        let found =
            self.columns.iter().map(|name| stored_name(columns.source, name).and(stored_name(columns.target, name)));
        Some(Self { columns: found.collect::<Option<_>>()?, may_repeat: self.may_repeat })
    }
}
