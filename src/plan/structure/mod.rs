//! What the target's catalog lost of the source's, and what it gained. Nothing here talks to a backend.
//!
//! [`Structures::pair`] takes the two tables' [`Definition`]s, and [`Structures::findings`] gives a list of
//! [`StructureFinding`]s. Read this file first, and `tests.rs` for examples. Most other files each cover one kind.
//!
//! Columns pair as they do for rows. Everything else pairs by the columns that it is on, and never by its own name.

pub mod capacity;
mod checks;
mod defaults;
mod expression;
pub mod finding;
pub mod foreign_keys;
mod indexes;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::sync::Arc;

use indexmap::IndexMap;

use self::capacity::{Capacity, Fit};
pub use self::finding::{Change, StructureFinding};
use self::foreign_keys::{Counterpart, ForeignKeys};
use super::columns::{NamePair, name_pairs};
use crate::base::error::Result;
use crate::base::pair::{Pair, Side};
use crate::config::{Matching, StructureCheck, StructureKind};
use crate::table::structure::{ForeignKey, Part, RowEvent, StoredColumn, Structure};

const NOT_EXACT: &str = "The two cannot be compared exactly.";
const COLUMNS_ARE_GONE: &str = "One side lacks its columns.";

/// What is known of one side's table.
pub struct Definition {
    pub structure: Arc<Structure>,
    /// The type of each column, even where the catalog hides the columns.
    pub types: Vec<DeclaredType>,
    /// sqlparser's name for the dialect of its expressions.
    pub grammar: &'static str,
}

pub struct DeclaredType {
    pub column: String,
    /// The type as a person would declare it.
    pub name: String,
    pub capacity: Capacity,
}

/// A definition, with each column under the name that it shares with its partner on the other side.
struct PairedTable<'a> {
    structure: &'a Structure,
    grammar: &'static str,
    /// Maps the catalog's names of the columns to the shared ones.
    shared: HashMap<&'a str, String>,
    columns: IndexMap<String, PairedColumn<'a>>,
}

struct PairedColumn<'a> {
    declared: &'a DeclaredType,
    stored: Option<&'a StoredColumn>,
    /// A rule reads the column as another type.
    is_converted: bool,
}

/// Two tables whose columns are paired.
pub struct Structures<'a> {
    tables: Pair<PairedTable<'a>>,
    matching: &'a Matching,
}

impl<'a> Structures<'a> {
    pub fn pair(definitions: Pair<&'a Definition>, matching: &'a Matching) -> Result<Self> {
        let names = definitions.map(|own| Vec::from_iter(own.types.iter().map(|ty| ty.column.clone())));
        let pairs = name_pairs(matching, names.as_ref().map(Vec::as_slice))?;
        Ok(Self { tables: Pair::from_fn(|side| PairedTable::new(definitions[side], side, &pairs)), matching })
    }

    /// The name in outputs of a column of the target's.
    pub fn shared_name(&self, column: &str) -> String {
        self.tables.target.shared_name(column)
    }

    /// The target's foreign keys that are on the columns of one of the source's.
    pub fn keys_in_place_of(&self, key: &ForeignKey) -> Vec<&ForeignKey> {
        foreign_keys::on_columns_of(key, self.tables.as_ref()).collect()
    }

    /// What was lost, gained or not compared, in each kind that `check` asks for. The state of the sequences is left
    /// out, since rows must be read for that.
    pub fn findings(&self, check: &StructureCheck, counterparts: &[Counterpart<'_>]) -> Vec<StructureFinding> {
        let mut findings = Vec::new();
        for kind in StructureKind::ALL.into_iter().filter(|kind| check.compares(*kind)) {
            let obstacle = self.obstacle(kind);
            findings.extend(obstacle.as_ref().map(|reason| StructureFinding::unread(kind, reason)));
            // A driver knows the types well enough to find some losses without the catalog.
            if obstacle.is_none() || kind == StructureKind::Type {
                findings.extend(self.of_kind(kind, counterparts));
            }
        }
        findings
    }

    /// Why a kind cannot be compared, if it cannot.
    pub fn obstacle(&self, kind: StructureKind) -> Option<String> {
        let are_views = self.tables.as_ref().map(|table| table.structure.is_view);
        if are_views.source != are_views.target && kind != StructureKind::Type {
            let side = if are_views.source { Side::Source } else { Side::Target };
            return Some(format!("The {side} is a view, and the tables under it were not looked at."));
        }
        let part = match kind {
            StructureKind::Type | StructureKind::NotNull => Part::Columns,
            StructureKind::Default => Part::Defaults,
            StructureKind::PrimaryKey | StructureKind::Unique => Part::Keys,
            StructureKind::ForeignKey => Part::ForeignKeys,
            StructureKind::Check => Part::Checks,
            StructureKind::Index => Part::Indexes,
            StructureKind::Trigger => Part::Triggers,
            StructureKind::Sequence => Part::Sequences,
        };
        // A sequence is held against the target's own rows, whatever the source has.
        let mut sides = Side::BOTH.into_iter().filter(|side| kind != StructureKind::Sequence || *side == Side::Target);
        sides.find_map(|side| {
            let reason = self.tables[side].structure.unread.get(&part)?;
            Some(format!("In the {side}: {}.", reason.trim_end_matches('.')))
        })
    }

    /// The losses and the gains of one kind. A gain is what would be lost on the way back.
    fn of_kind(&self, kind: StructureKind, counterparts: &[Counterpart<'_>]) -> Vec<StructureFinding> {
        if kind == StructureKind::ForeignKey {
            return ForeignKeys { tables: self.tables.as_ref(), matching: self.matching, counterparts }.findings();
        }
        let Pair { source, target } = &self.tables;
        let mut findings = losses(kind, source, target);
        let gains =
            losses(kind, target, source).into_iter().filter(|gain| gain.is_loss).map(StructureFinding::reversed);
        for gain in gains {
            // A column has one type and one default, so a change to either is told once.
            let is_told = matches!(kind, StructureKind::Type | StructureKind::Default)
                && findings.iter().any(|told| told.columns == gain.columns && told.target == gain.target);
            if !is_told {
                findings.push(gain);
            }
        }
        findings.dedup();
        findings
    }
}

fn losses<'a>(kind: StructureKind, source: &'a PairedTable<'a>, target: &'a PairedTable<'a>) -> Vec<StructureFinding> {
    match kind {
        StructureKind::Type => {
            source.columns_shared_with(target).filter_map(|(name, columns)| type_loss(source, name, columns)).collect()
        }
        StructureKind::NotNull => not_null_losses(source, target),
        StructureKind::Default => defaults::losses(source, target),
        StructureKind::PrimaryKey | StructureKind::Unique => {
            indexes::key_losses(source, target).into_iter().filter(|finding| finding.kind == kind).collect()
        }
        StructureKind::Check => checks::losses(source, target),
        StructureKind::Index => indexes::index_losses(source, target),
        StructureKind::Trigger => trigger_losses(source.structure, target.structure),
        StructureKind::ForeignKey | StructureKind::Sequence => Vec::new(),
    }
}

fn type_loss(source: &PairedTable<'_>, name: &str, columns: Pair<&PairedColumn<'_>>) -> Option<StructureFinding> {
    let capacities = columns.map(|column| &column.declared.capacity);
    let charsets = capacities.map(Capacity::charset);
    let shown = Pair::from_fn(|side| match charsets[side].filter(|_| charsets.source != charsets.target) {
        Some(charset) => format!("{} in {charset}", columns[side].declared.name),
        None => columns[side].declared.name.clone(),
    });
    let loss = StructureFinding::loss(StructureKind::Type, vec![name.into()], shown.source, Some(shown.target));
    let is_of_another_kind = std::mem::discriminant(capacities.source) != std::mem::discriminant(capacities.target);
    match capacities.source.fit(capacities.target) {
        Fit::Lost if checks::allows_only_values_of(source, name, capacities.target) => None,
        Fit::Lost if is_of_another_kind && columns.source.is_converted => {
            Some(loss.in_doubt("A rule converts one type to the other."))
        }
        fit => loss.unless(fit, "The types do not say whether every value fits."),
    }
}

fn not_null_losses(source: &PairedTable<'_>, target: &PairedTable<'_>) -> Vec<StructureFinding> {
    let is_checked =
        |name: &str| target.structure.checks.iter().any(|check| target.says_not_null(&check.expression, name));
    let loss = |(name, columns): (&str, Pair<&PairedColumn<'_>>)| {
        let is_lost = !columns.source.stored?.is_nullable && columns.target.stored?.is_nullable && !is_checked(name);
        is_lost.then(|| StructureFinding::loss(StructureKind::NotNull, vec![name.into()], "NOT NULL".into(), None))
    };
    source.columns_shared_with(target).filter_map(loss).collect()
}

fn trigger_losses(source: &Structure, target: &Structure) -> Vec<StructureFinding> {
    let loss = |event: RowEvent| {
        let names = |table: &Structure| {
            Vec::from_iter(table.triggers.iter().filter(|trigger| trigger.event == event).map(|one| one.name.clone()))
        };
        let is_lost = !names(source).is_empty() && names(target).is_empty();
        let shown = format!("{} ON {}", names(source).join(", "), event.keyword());
        is_lost.then(|| StructureFinding::loss(StructureKind::Trigger, Vec::new(), shown, None))
    };
    RowEvent::ALL.into_iter().filter_map(loss).collect()
}

impl StructureFinding {
    /// This loss, as far as `fit` bears it out. `doubt` is the reason to give where that is unknown.
    fn unless(self, fit: Fit, doubt: &str) -> Option<Self> {
        match fit {
            Fit::Kept => None,
            Fit::Unknown => Some(self.in_doubt(doubt)),
            Fit::Lost => Some(self),
        }
    }
}

impl<'a> PairedTable<'a> {
    fn new(definition: &'a Definition, side: Side, pairs: &[NamePair<'_>]) -> Self {
        let Definition { structure, types, grammar } = definition;
        let pairs = HashMap::<_, _>::from_iter(pairs.iter().map(|pair| (pair.places[side], pair)));
        let stored = HashMap::<_, _>::from_iter(structure.columns.iter().map(|column| (&column.name, column)));
        let mut table = Self { structure, grammar, shared: HashMap::new(), columns: IndexMap::new() };
        for (at, declared) in types.iter().enumerate() {
            let name = pairs.get(&at).map_or(&declared.column, |pair| &pair.name);
            let is_converted = pairs.get(&at).map(|pair| pair.rule).is_some_and(|rule| {
                rule.cast_to.is_some()
                    || rule.datetime_format.is_some()
                    || rule.number_format.is_some()
                    || rule.binary_format.is_some()
                    || rule.epoch_unit.is_some()
                    || rule.value_map.is_some()
                    || rule.split.is_some()
            });
            let stored = stored.get(&declared.column).copied();
            table.shared.insert(&declared.column, name.clone());
            table.columns.insert(name.clone(), PairedColumn { declared, stored, is_converted });
        }
        table
    }

    /// The shared name of the column that SQL names so, perhaps in another letter case.
    fn find(&self, name: &str) -> Option<&str> {
        let in_any_case = || self.columns.iter().find(|(_, column)| column.declared.column.eq_ignore_ascii_case(name));
        self.shared.get(name).or_else(|| in_any_case().map(|(shared, _)| shared)).map(String::as_str)
    }

    fn shared_name(&self, name: &str) -> String {
        self.find(name).unwrap_or(name).to_owned()
    }

    fn shared_names(&self, names: &[String]) -> Vec<String> {
        names.iter().map(|name| self.shared_name(name)).collect()
    }

    /// Whether there are some columns, and this table has none of them.
    fn lacks_all(&self, shared_names: &[String]) -> bool {
        !shared_names.is_empty() && !shared_names.iter().any(|name| self.columns.contains_key(name))
    }

    fn may_be_null(&self, shared_name: &str) -> bool {
        self.columns.get(shared_name).and_then(|column| column.stored).is_none_or(|stored| stored.is_nullable)
    }

    fn columns_shared_with<'t>(
        &'t self,
        other: &'t PairedTable<'t>,
    ) -> impl Iterator<Item = (&'t str, Pair<&'t PairedColumn<'t>>)> {
        self.columns.iter().filter_map(|(name, own)| Some((name.as_str(), Pair::new(own, other.columns.get(name)?))))
    }
}
