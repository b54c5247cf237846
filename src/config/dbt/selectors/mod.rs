//! dbt's selectors, such as `orders+` and `tag:nightly`, which `--select` and `--exclude` take for a dbt project.
//!
//! It takes the flags' values and the two manifests, and gives the names of the models that they pick. This file joins
//! selectors by spaces and commas. `selector.rs` reads one of them, and `graph.rs` follows its `+` and `@`.

mod graph;
mod selector;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use self::graph::Graph;
use self::selector::Selector;
use crate::base::error::{Error, Result};
use crate::base::pair::Pair;
use crate::base::prose::{fits, listed};

/// The models, seeds and snapshots of two manifests, ready to be picked from.
pub struct Selectable<'a> {
    graphs: Pair<Graph>,
    /// Each comparison's name, by its model's id.
    names: &'a BTreeMap<String, String>,
}

/// The flag that a selector was given to.
#[derive(Clone, Copy, PartialEq)]
pub enum Flag {
    Select,
    Exclude,
}

impl Flag {
    fn refusal(self, selector: &str, why: &str) -> Error {
        let flag = if self == Self::Select { "--select" } else { "--exclude" };
        Error::Config(format!("{flag} '{selector}' {why}"))
    }
}

impl<'a> Selectable<'a> {
    pub fn read(manifests: &Pair<PathBuf>, names: &'a BTreeMap<String, String>) -> Result<Self> {
        Ok(Self { graphs: Pair::try_from_fn(|side| Graph::read(&manifests[side]))?, names })
    }

    /// The names of the models that any of the flag's values picks.
    pub fn picked(&self, flag: Flag, values: &[String]) -> Result<BTreeSet<&'a str>> {
        let mut picked = BTreeSet::new();
        for value in values {
            // A model's name may hold a space.
            if value.trim().is_empty() || value.split(',').all(|part| self.is_name(part)) {
                picked.extend(self.of_term(flag, value)?);
                continue;
            }
            for term in value.split_whitespace() {
                picked.extend(self.of_term(flag, term)?);
            }
        }
        Ok(picked)
    }

    /// Whether the text fits the name of some comparison.
    fn is_name(&self, text: &str) -> bool {
        self.names.values().any(|name| fits(text, name))
    }

    /// Whether the parts between a term's commas are a list of names, as they are for any suite.
    ///
    /// In dbt a comma keeps what both selectors pick, which for two whole names is nothing. With wildcards either reading
    /// may be meant, and each flag takes the one that compares more.
    fn is_list(&self, flag: Flag, parts: &[&str]) -> bool {
        let has_wildcard = parts.iter().any(|part| part.contains(['*', '?']));
        parts.iter().all(|part| self.is_name(part)) && (flag == Flag::Select || !has_wildcard)
    }

    /// What the selectors between a term's commas pick together.
    fn of_term(&self, flag: Flag, term: &str) -> Result<BTreeSet<&'a str>> {
        let parts = Vec::from_iter(term.split(','));
        let each = parts.iter().map(|part| self.of_one(flag, part)).collect::<Result<Vec<_>>>()?;
        if self.is_list(flag, &parts) {
            return Ok(each.into_iter().flatten().collect());
        }
        let shared = each.into_iter().reduce(|shared, own| &shared & &own).unwrap_or_default();
        if shared.is_empty() {
            let why =
                "picks no model. A comma keeps only what both selectors pick, and a space takes what either does.";
            return Err(flag.refusal(term, why));
        }
        Ok(shared)
    }

    /// What one selector picks. A model that the project no longer has is picked as the state's manifest describes it.
    fn of_one(&self, flag: Flag, text: &str) -> Result<BTreeSet<&'a str>> {
        let selector = Selector::parse(text).map_err(|why| flag.refusal(text, &why))?;
        let Pair { source: state, target: project } = &self.graphs;
        let removed = selector.pick(state, self.names).into_iter().filter(|id| !project.has(id));
        let ids = selector.pick(project, self.names).into_iter().chain(removed);
        let picked = BTreeSet::from_iter(ids.filter_map(|id| Some(self.names.get(id)?.as_str())));
        if picked.is_empty() {
            let names = listed(BTreeSet::from_iter(self.names.values()));
            return Err(flag.refusal(text, &format!("picks no model, seed or snapshot. These are: {names}.")));
        }
        Ok(picked)
    }
}
