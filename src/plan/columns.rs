//! Which columns pair up, and which rule governs each.

use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use super::{Input, Misfit, Plan, is_comparable};
use crate::base::error::{Error, Result};
use crate::base::pair::{Pair, Side};
use crate::base::prose::listed;
use crate::config::{Matching, Rule, SchemaMode, path_to};
use crate::table::types::{self, Column, Storage, Type};

static NO_RULE: LazyLock<Rule> = LazyLock::new(Rule::default);

/// A source's column, the target's column that it pairs with, and the rule that governs them.
#[derive(Clone)]
pub struct Paired<'a> {
    pub name: String,
    pub positions: Pair<usize>,
    pub columns: Pair<&'a Column>,
    pub rule: &'a Rule,
    pub rule_place: Option<usize>,
    /// The rule names the column, and does not just match it by pattern.
    pub is_named: bool,
}

/// Every column of both sides, sorted by its part in the comparison. [`Plan`] describes the fields that it shares.
#[derive(Default)]
pub struct Pairing<'a> {
    pub keys: Vec<Paired<'a>>,
    pub values: Vec<Paired<'a>>,
    pub window: Option<Paired<'a>>,
    pub one_sided: Pair<Vec<Input>>,
    pub skipped: Pair<Vec<String>>,
    pub ignored: Vec<String>,
    pub ignored_pairs: Vec<Pair<usize>>,
    pub warnings: Vec<String>,
    pub misfits: Vec<Misfit>,
}

/// Pairs the columns of two schemas, finds the keys among them, and gives each pair its rule.
pub fn pair<'a>(matching: &'a Matching, schemas: Pair<&'a [Column]>, labels: Pair<&str>) -> Result<Pairing<'a>> {
    let names = Pair::try_from_fn(|side| own_names(matching, schemas[side], side, labels[side]))?;
    let rules = Rules::new(matching);
    let mut pairing = Pairing::default();
    let renamed = rules.renamed(&names, &mut pairing.misfits)?;
    let lookup = Pair::new(renamed.as_slice(), names.target.as_slice());
    let partners = partners(lookup, matching);

    let mut governing = HashSet::new();
    let mut govern = |names: &[&str]| {
        let found = rules.governing(names);
        governing.extend(found.map(|(at, _)| at));
        found.map_or((&*NO_RULE, None, false), |(at, is_named)| (&matching.rules[at], Some(at), is_named))
    };
    let mut pairs = Vec::new();
    for (source, target) in partners.iter().enumerate().filter_map(|(source, target)| Some((source, (*target)?))) {
        let (rule, rule_place, is_named) = govern(&names_in_order(&names, Pair::new(source, target), &renamed[source]));
        let columns = Pair::new(&schemas.source[source], &schemas.target[target]);
        pairs.push(Paired {
            name: renamed[source].clone(),
            positions: Pair::new(source, target),
            columns,
            rule,
            rule_place,
            is_named,
        });
    }
    let paired = Pair::from_fn(|side| pairs.iter().map(|pair| pair.positions[side]).collect::<HashSet<_>>());

    if let Some(window) = &matching.window {
        let name = rules.normalized(&window.column);
        match find_key(&name, &pairs, lookup, matching) {
            Ok(at) => pairing.window = Some(pairs[at].clone()),
            Err(side) => {
                let message = missing("The `window`'s column", &name, side, &names, labels);
                pairing.misfits.push(Misfit { path: path_to("window", None), message });
            }
        }
    }
    for (place, key) in matching.primary_keys.iter().enumerate() {
        let name = rules.normalized(key);
        let message = match find_key(&name, &pairs, lookup, matching).map(|at| pairs.remove(at)) {
            Err(side) if matching.summed.is_some() => missing("In `totals`, the column", &name, side, &names, labels),
            Err(side) => missing("The primary key", &name, side, &names, labels),
            Ok(key) if key.rule.ignore => format!(
                "The primary key '{name}' is ignored by a rule. Put the rule `column_names: [{name}]` first to keep it."
            ),
            Ok(key) => {
                pairing.keys.push(Paired { name, ..key });
                continue;
            }
        };
        let path = match matching.summed {
            Some(_) => path_to("totals", None),
            None => path_to("primary_keys", Some(place)),
        };
        pairing.misfits.push(Misfit { path, message });
    }
    let ignored: Vec<Paired<'_>>;
    (ignored, pairing.values) = pairs.into_iter().partition(|pair| pair.rule.ignore);
    (pairing.ignored, pairing.ignored_pairs) = ignored.into_iter().map(|pair| (pair.name, pair.positions)).unzip();

    for side in Side::BOTH {
        for (at, name) in names[side].iter().enumerate().filter(|(at, _)| !paired[side].contains(at)) {
            let (rule, ..) = govern(&[name]);
            if rule.ignore {
                pairing.ignored.push(name.clone());
                continue;
            }
            pairing.skipped[side].push(name.clone());
            if is_comparable(&schemas[side][at].ty) {
                pairing.one_sided[side].push(Input::unchanged(at, &schemas[side][at]));
            }
        }
    }
    // With no key to find it by, a text file's header may be a title or a row, whose cells would pair only by chance.
    let names_no_column = matching.primary_keys.is_empty() && matching.summed.as_ref().is_none_or(Vec::is_empty);
    let doubts_header = names_no_column && schemas.any(|columns| columns.iter().any(Column::is_inferred));
    check_one_sided(matching.schema_mode, doubts_header, &mut pairing);
    pairing.warnings.extend(rules.idle(&names, &governing));
    Ok(pairing)
}

impl Plan {
    /// The pairs of names that no rule ignores, among columns that are known only by name. A key can only be one of
    /// these. There are none where the names cannot be paired at all, for which a run gives the reason.
    pub fn compared_names<'n>(matching: &Matching, names: Pair<&'n [String]>) -> Vec<Pair<&'n str>> {
        let schemas = names.map(text_columns);
        let Ok(pairing) = pair(matching, schemas.as_ref().map(Vec::as_slice), Pair::default()) else {
            return Vec::new();
        };
        let compared = pairing.keys.iter().chain(&pairing.values);
        compared.map(|paired| Pair::from_fn(|side| names[side][paired.positions[side]].as_str())).collect()
    }
}

fn text_columns(names: &[String]) -> Vec<Column> {
    names.iter().map(|name| Column { name: name.clone(), ty: Type::Text, storage: Storage::Typed }).collect()
}

/// Two columns that pair, whether or not their values are compared.
pub struct NamePair<'a> {
    /// The name in outputs.
    pub name: String,
    pub places: Pair<usize>,
    pub rule: &'a Rule,
}

/// Every pair among columns that are known only by name, even a pair that a rule ignores.
pub fn name_pairs<'a>(matching: &'a Matching, names: Pair<&[String]>) -> Result<Vec<NamePair<'a>>> {
    let names = Pair::try_from_fn(|side| own_names(matching, &text_columns(names[side]), side, "a table"))?;
    let rules = Rules::new(matching);
    let renamed = rules.renamed(&names, &mut Vec::new())?;
    let partners = partners(Pair::new(&renamed, &names.target), matching);
    let pair = |(source, target): (usize, Option<usize>)| {
        let places = Pair::new(source, target?);
        let governing = rules.governing(&names_in_order(&names, places, &renamed[source]));
        let rule = governing.map_or(&*NO_RULE, |(at, _)| &matching.rules[at]);
        Some(NamePair { name: renamed[source].clone(), places, rule })
    };
    Ok(partners.into_iter().enumerate().filter_map(pair).collect())
}

/// A pair's two names, in the order in which they are looked up among the rules. A renamed column goes by the target's
/// name first.
fn names_in_order<'n>(names: &'n Pair<Vec<String>>, places: Pair<usize>, renamed: &str) -> [&'n str; 2] {
    let own = names.source[places.source].as_str();
    let other = names.target[places.target].as_str();
    if renamed == own { [own, other] } else { [other, own] }
}

/// A name without its letter case and the spaces around it. Names that are the same in this form may pair.
pub fn folded(name: &str) -> String {
    name.trim().to_lowercase()
}

/// A folded name without its underscores, hyphens and spaces. Under `loose_names`, names that are the same in this form
/// may pair.
pub fn squashed(name: &str) -> String {
    folded(name).replace(['_', '-', ' '], "")
}

/// The side's column names, normalized if that was asked for.
pub fn own_names(matching: &Matching, columns: &[Column], side: Side, label: &str) -> Result<Vec<String>> {
    types::check_width(columns.len(), &format!("The {side}, {label},"))?;
    let own =
        |column: &Column| if matching.normalize_column_names { folded(&column.name) } else { column.name.clone() };
    let mut seen = HashMap::new();
    for column in columns {
        match seen.insert(own(column), &column.name) {
            Some(earlier) if *earlier == column.name => {
                return Err(Error::DataIntegrity(format!(
                    "The column name '{earlier}' repeats in the {side}, {label}. Give each column its own name."
                )));
            }
            Some(earlier) => {
                return Err(Error::Config(format!(
                    "`normalize_column_names` gives '{earlier}' and '{}' of the {side} the same name. Turn it off, \
                     or rename one of them.",
                    column.name
                )));
            }
            None => {}
        }
    }
    Ok(columns.iter().map(own).collect())
}

/// For each source column, the target column that it pairs with. Exact names pair first. Those that are left then pair
/// in each looser form that is allowed, where just one column of each side has that form.
fn partners(names: Pair<&[String]>, matching: &Matching) -> Vec<Option<usize>> {
    let targets: HashMap<_, _> = names.target.iter().zip(0..).collect();
    let mut partners: Vec<Option<usize>> = names.source.iter().map(|name| targets.get(name).copied()).collect();
    let mut looser_forms: Vec<fn(&str) -> String> = Vec::new();
    if matching.schema_mode == SchemaMode::Intersection || matching.loose_names {
        looser_forms.push(folded);
    }
    if matching.loose_names {
        looser_forms.push(squashed);
    }
    for form in looser_forms {
        let taken: HashSet<usize> = partners.iter().flatten().copied().collect();
        let mut leftovers = HashMap::<String, Pair<Vec<usize>>>::new();
        for side in Side::BOTH {
            let is_left = |at: &usize| if side == Side::Source { partners[*at].is_none() } else { !taken.contains(at) };
            for at in (0..names[side].len()).filter(is_left) {
                leftovers.entry(form(&names[side][at])).or_default()[side].push(at);
            }
        }
        for alike in leftovers.values() {
            if let ([source], [target]) = (alike.source.as_slice(), alike.target.as_slice()) {
                partners[*source] = Some(*target);
            }
        }
    }
    partners
}

/// The key's place among the pairs, or else a side that lacks it.
fn find_key(key: &str, pairs: &[Paired<'_>], names: Pair<&[String]>, matching: &Matching) -> Result<usize, Side> {
    let is_exact = |side: Side| names[side].iter().any(|name| name == key);
    let exact_side = [Side::Target, Side::Source].into_iter().find(|&side| is_exact(side));
    let is_key = |pair: &Paired<'_>| match exact_side {
        Some(side) => names[side][pair.positions[side]] == key,
        None if matching.loose_names => squashed(&pair.name) == squashed(key),
        None => folded(&pair.name) == folded(key),
    };
    let mut found = pairs.iter().enumerate().filter(|(_, pair)| is_key(pair));
    match (found.next(), found.next()) {
        (Some((at, _)), None) => Ok(at),
        _ => Err(exact_side.map_or(Side::Source, Side::other)),
    }
}

/// The message for a column that a setting names and a side lacks.
fn missing(role: &str, name: &str, side: Side, names: &Pair<Vec<String>>, labels: Pair<&str>) -> String {
    format!(
        "{role} '{name}' is not among the columns of the {side}, {}. Its columns are {}. Correct the name, \
         or pair two names with `rename_to`.",
        labels[side],
        listed(&names[side])
    )
}

/// Adds a misfit for the one-sided columns if they are forbidden or leave nothing to compare, and otherwise a warning.
fn check_one_sided(mode: SchemaMode, doubts_header: bool, pairing: &mut Pairing<'_>) {
    let alone = &pairing.skipped;
    let way_out = "Pair them with `rename_to`, or leave them out with `ignore: true`.";
    let sides: Vec<Side> = Side::BOTH.into_iter().filter(|&side| !alone[side].is_empty()).collect();
    let only_in = |side: &Side| format!("Only the {side} has {}.", listed(&alone[*side]));
    let is_allowed = |side: &Side| match mode {
        SchemaMode::Intersection => true,
        SchemaMode::Exact => false,
        SchemaMode::AllowAdditions => *side == Side::Target,
        SchemaMode::AllowRemovals => *side == Side::Source,
    };
    let forbidden: Vec<String> = sides.iter().filter(|side| !is_allowed(side)).map(only_in).collect();
    let fault = match (pairing.values.is_empty(), pairing.keys.is_empty()) {
        (true, true) => Some("No column would be compared."),
        (true, false) => Some("No column besides the keys would be compared."),
        _ => (doubts_header && sides.len() == 2).then_some("Each side has columns that the other lacks."),
    };
    if !forbidden.is_empty() {
        let message = format!(
            "The columns violate `schema_mode`. {} {way_out}{}",
            forbidden.join(" "),
            loose_pairing(alone).unwrap_or_default()
        );
        pairing.misfits.push(Misfit { path: path_to("schema_mode", None), message });
    } else if let Some(fault) = fault.filter(|_| !sides.is_empty() && pairing.misfits.is_empty()) {
        let facts = sides.iter().map(only_in).collect::<Vec<_>>().join(" ");
        let message = format!("{fault} {facts} {way_out}");
        pairing.misfits.push(Misfit { path: Vec::new(), message });
    } else {
        pairing
            .warnings
            .extend(sides.iter().map(|side| format!("{} Columns on one side are not compared.", only_in(side))));
    }
}

/// The sentence that names the setting under which two of these one-sided columns would pair, if there is one.
fn loose_pairing(alone: &Pair<Vec<String>>) -> Option<String> {
    let targets: HashMap<_, _> = alone.target.iter().map(|name| (squashed(name), name)).collect();
    let (source, target) = alone.source.iter().find_map(|name| Some((name, *targets.get(&squashed(name))?)))?;
    let or_normalized = if folded(source) == folded(target) { " or `normalize_column_names: true`" } else { "" };
    Some(format!(" To pair names such as '{source}' and '{target}', set `loose_names: true`{or_normalized}."))
}

/// Finds the rule that governs a column.
struct Rules<'a> {
    matching: &'a Matching,
    /// The first rule that lists each name.
    by_name: HashMap<String, usize>,
}

impl<'a> Rules<'a> {
    fn new(matching: &'a Matching) -> Self {
        let mut rules = Self { matching, by_name: HashMap::new() };
        for (at, rule) in matching.rules.iter().enumerate() {
            for name in &rule.column_names {
                rules.by_name.entry(rules.normalized(name)).or_insert(at);
            }
        }
        rules
    }

    fn normalized(&self, name: &str) -> String {
        if self.matching.normalize_column_names { folded(name) } else { name.to_owned() }
    }

    /// The place of the rule for a column that answers to these names, and whether that rule names it. A rule that
    /// lists a name comes before any whose pattern matches the start of one.
    fn governing(&self, names: &[&str]) -> Option<(usize, bool)> {
        let matches = |rule: &Rule| {
            let starts =
                |name: &&str| rule.pattern.as_ref().and_then(|pattern| pattern.0.find(name)).map(|m| m.start());
            names.iter().any(|name| starts(name) == Some(0))
        };
        let named = names.iter().find_map(|name| self.by_name.get(*name)).map(|&at| (at, true));
        named.or_else(|| Some((self.matching.rules.iter().position(matches)?, false)))
    }

    /// The source's names after `rename_to`.
    fn renamed(&self, names: &Pair<Vec<String>>, misfits: &mut Vec<Misfit>) -> Result<Vec<String>> {
        let mut renamed = names.source.clone();
        // In reverse, so that the first rule for a column has the last word.
        for (place, rule) in self.matching.rules.iter().enumerate().rev() {
            let (Some(to), Some(from)) = (&rule.rename_to, rule.column_names.first()) else { continue };
            let to = self.normalized(to);
            let from = self.normalized(from);
            if !names.target.iter().any(|name| folded(name) == folded(&to)) {
                let columns = listed(&names.target);
                let message = format!("`rename_to: {to}` names no column of the target. Its columns are {columns}.");
                misfits.push(Misfit { path: path_to("rules", Some(place)), message });
            } else if let Some(at) = names.source.iter().position(|name| *name == from) {
                renamed[at] = to;
            }
        }
        let mut seen = HashSet::new();
        match renamed.iter().find(|name| !seen.insert(*name)) {
            Some(name) => Err(Error::Config(format!("`rename_to` leaves the source with two columns named '{name}'."))),
            None => Ok(renamed),
        }
    }

    /// A warning for each rule that does less than it says.
    fn idle(&self, names: &Pair<Vec<String>>, governing: &HashSet<usize>) -> Vec<String> {
        let known: HashSet<&String> = names.source.iter().chain(&names.target).collect();
        let warning = |(at, rule): (usize, &Rule)| {
            let unknown: Vec<_> =
                rule.column_names.iter().filter(|name| !known.contains(&self.normalized(name))).collect();
            if !unknown.is_empty() {
                return Some(format!("Rule {} names {}, which neither side has.", at + 1, listed(unknown)));
            }
            let is_idle = !governing.contains(&at) && rule.rename_to.is_none();
            is_idle.then(|| format!("Rule {} governs no column: it selects none, or other rules come first.", at + 1))
        };
        self.matching.rules.iter().enumerate().filter_map(warning).collect()
    }
}
