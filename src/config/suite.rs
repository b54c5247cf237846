//! A suite's file: ordinary settings as defaults, and the comparisons that are merged over them.

use std::collections::HashSet;
use std::path::Path;

use super::discovery::{Discovery, folder_of};
use super::problem::{Problem, path_to};
use super::scope::{Now, ScopeFlags};
use super::yaml::{self, Content, Node};
use super::{Comparison, Leniency, problems_error, read_file, read_tree};
use crate::base::error::{Error, Result};

/// A suite's file as it was read, before any table is discovered.
#[derive(Default)]
pub struct Suite {
    /// The comparisons that name both their sides' rows.
    pub listed: Vec<Comparison>,
    pub discovery: Option<Discovery>,
    /// The faults in the file. The suite is only fit to run when there is none.
    pub problems: Vec<Problem>,
    /// Unset variables that were read as their own names.
    pub unset_variables: Vec<String>,
}

/// What every comparison of a suite shares: the defaults under its settings, and the flags over them.
pub(super) struct SharedSettings {
    pub defaults: Node,
    pub leniency: Leniency,
    flags: ScopeFlags,
    now: Now,
}

/// Whether the text is a suite's, and not a single comparison's.
pub fn is_suite(text: &str) -> bool {
    yaml::parse(text, &mut Vec::new()).is_ok_and(|root| suite_key(&root).is_some())
}

/// The key that makes a file a suite's, if it has one.
pub(super) fn suite_key(root: &Node) -> Option<&yaml::MappingEntry> {
    root.entry("comparisons").or(root.entry("discover"))
}

impl Suite {
    pub fn load(path: &Path, flags: &ScopeFlags) -> Result<Self> {
        Self::read(&read_file(path)?, flags, Leniency::default()).checked(&path.display().to_string(), flags)
    }

    /// The suite if it is fit to run, or else an error that lists its problems. `name` is what that calls the file.
    pub fn checked(self, name: &str, flags: &ScopeFlags) -> Result<Self> {
        if !self.problems.is_empty() {
            return Err(problems_error(name, &self.problems));
        } else if self.listed.is_empty() && self.discovery.is_none() {
            return Err(Error::Config(format!(
                "'{name}' has no `comparisons` and no `discover`. For one comparison, use `veridelta run`."
            )));
        }
        let has_window = self.written().any(|comparison| comparison.matching.window.is_some());
        flags.check_windows(has_window).map(|()| self)
    }

    /// The listed comparisons, and those that stand for tables yet to be discovered.
    pub fn written(&self) -> impl Iterator<Item = &Comparison> {
        self.listed.iter().chain(self.discovery.iter().flat_map(Discovery::stand_ins))
    }

    pub fn read(text: &str, flags: &ScopeFlags, leniency: Leniency) -> Self {
        let mut suite = Self::default();
        match yaml::parse(text, &mut suite.problems) {
            Ok(root) => suite.fill(root, flags, leniency),
            Err(problem) => suite.problems.push(problem),
        }
        // A fault in the defaults is found once for each comparison.
        let mut seen = HashSet::new();
        suite.problems.retain(|problem| seen.insert(problem.to_string()));
        suite.problems.sort_by_key(|problem| problem.position);
        suite.unset_variables.sort();
        suite.unset_variables.dedup();
        suite
    }

    fn fill(&mut self, mut defaults: Node, flags: &ScopeFlags, leniency: Leniency) {
        let comparisons = defaults.take("comparisons");
        let discover = defaults.take("discover");
        let shared = SharedSettings { defaults, leniency, flags: flags.clone(), now: Now::read() };
        let entries = match comparisons {
            Some(Node { content: Content::List(entries), .. }) => entries,
            Some(other) if !other.is_null() => {
                let problem = Problem::at(other.position, "Expected a list.");
                self.problems.push(problem.within(&path_to("comparisons", None)));
                Vec::new()
            }
            _ => Vec::new(),
        };
        let mut names = HashSet::new();
        let mut overrides = Vec::new();
        for (at, entry) in entries.into_iter().enumerate() {
            let name = entry.entry("name").and_then(|name| name.value.text()).map(str::to_lowercase);
            // Names become folders, and some file systems ignore their case.
            let fault = match name {
                Some(name) if name.is_empty() => Some("The `name` is empty."),
                Some(name) => (!names.insert(name)).then_some("An earlier comparison has this `name`."),
                None => Some("Each comparison is a mapping with a `name`."),
            };
            // Under `discover`, a default `path` is a folder of tables.
            let has_default_rows =
                |side| names_rows(&shared.defaults, side) && folder_of(&shared.defaults, side).is_none();
            let has_rows = |side| names_rows(&entry, side) || has_default_rows(side);
            if let Some(fault) = fault {
                self.problems.push(Problem::at(entry.position, fault).within(&path_to("comparisons", Some(at))));
            } else if discover.is_some() && !(has_rows("source") && has_rows("target")) {
                overrides.push(entry);
            } else {
                let comparison = self.merged(entry, &shared);
                self.listed.extend(comparison);
            }
        }
        self.discovery = discover.and_then(|discover| Discovery::of(discover, overrides, shared, self));
    }

    /// The comparison of an entry over the defaults. Its problems are added to the suite's.
    pub(super) fn merged(&mut self, entry: Node, shared: &SharedSettings) -> Option<Comparison> {
        let position = entry.position;
        let reading = read_tree(layered(entry, &shared.defaults), Vec::new(), shared.leniency);
        let is_sound = reading.problems.is_empty();
        self.problems.extend(reading.problems);
        self.unset_variables.extend(reading.unset_variables);
        let mut settings = reading.settings?;
        if let Err(error) = shared.flags.apply(&mut settings)
            && is_sound
        {
            self.problems.push(Problem::at(position, error.to_string()));
        }
        // Settings that do not resolve have a problem that says why.
        Comparison::resolve_at(&settings, Default::default(), shared.now).ok()
    }
}

/// Whether the settings say which table, query or files a side reads.
pub(super) fn names_rows(settings: &Node, side: &str) -> bool {
    let has = |key| settings.entry(side).is_some_and(|side| side.value.entry(key).is_some());
    ["table", "query", "path", "table_uri"].into_iter().any(has)
}

/// The entry over the defaults. A default that would contradict the entry, such as another `type` of side, is left out.
pub(super) fn layered(mut entry: Node, defaults: &Node) -> Node {
    let mut defaults = defaults.clone();
    for key in ["source", "target", "results", "window", "recheck"] {
        let (Some(own), Some(default)) = (entry.entry_mut(key), defaults.entry(key)) else { continue };
        let mut default = default.value.clone();
        let type_of = |side: &Node| side.entry("type").and_then(|kind| kind.value.text()).map(String::from);
        let is_other_type = match type_of(own) {
            Some(kind) => type_of(&default).unwrap_or_else(|| "file".into()) != kind,
            None => own.entry("path").is_some() && type_of(&default).is_some_and(|kind| kind != "file"),
        };
        if own.entry("table").or(own.entry("query")).is_some() {
            default.take("table");
            default.take("query");
        }
        if !is_other_type {
            *own = own.clone().over(default);
        }
    }
    if entry.entry("totals").is_some() {
        defaults.take("primary_keys");
        defaults.take("duplicate_keys");
    } else if entry.entry("primary_keys").is_some() {
        defaults.take("totals");
    }
    entry.over(defaults)
}
