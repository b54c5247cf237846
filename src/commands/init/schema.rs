//! `veridelta init --schema`: a suite for two whole schemas or folders of exports, with a remark on each table that needs a decision.

use std::path::Path;

use serde_json::{Map, Value, json};

use super::places::{GivenSide, SideSettings, side_of};
use super::{EVERY_COLUMN, block, find_key, one_line};
use crate::base::control::{Control, Event};
use crate::base::error::{Error, Result};
use crate::base::pair::{Pair, Side};
use crate::base::prose::{counted, listed};
use crate::commands::suite::{Entries, SuiteEntry};
use crate::config::{Comparison, Config, Files, Location, ScopeFlags, Suite};
use crate::output::finished::Obstacle;
use crate::sides::{OpenSide, OpenSides};
use crate::sources::db::{Pool, Probe};
use crate::sources::files::{Extent, exports};

const STRUCTURE: &str = "
# A key, a default, an index or the like that the target lost fails too. `{skip: [index, trigger]}` leaves kinds out.
structure: true
";

const OVERRIDES: &str = "
# An entry with just a table's name and some settings overrides that table. `veridelta suggest` proposes rules.
# comparisons:
#   - name: orders
#     rules:
#       - {column_names: [old_name], rename_to: new_name}
#       - {column_names: [amount], absolute_tolerance: 0.005}
";

const GUESSED_KEYS: &str = "
# Files declare no keys. Each of these is a guess, as it is unique on both sides today and pairs most rows.
# An entry can have a table's other settings too, such as the `rules` that `veridelta suggest` proposes.
";

/// What one table's catalogs show.
#[derive(Default)]
struct Survey {
    remarks: Vec<String>,
    /// Some of the table's names pair only under `loose_names`.
    is_loose: bool,
    /// The key that the rows of two exports suggest. It is empty where there is none.
    guessed_key: Vec<String>,
}

/// The text of the suite's file.
pub fn draft_suite(places: Pair<GivenSide<'_>>, schemas: Pair<&str>, control: &Control) -> Result<String> {
    let is_folder = Pair::from_fn(|side| Path::new(places[side].location).is_dir());
    let sides = Pair::try_from_fn(|side| {
        if !is_folder[side] {
            return side_of(&places[side], side, false);
        }
        let folder = json!({"path": places[side].location});
        Ok(SideSettings { to_connect: folder.clone(), to_write: folder })
    })?;
    let mut discover = Map::new();
    for side in Side::BOTH.into_iter().filter(|side| !is_folder[*side]) {
        if schemas[side].is_empty() {
            return Err(Error::Config(format!("The {side} is a database. Give its schema's name after --schema.")));
        }
        discover.insert(format!("{side}_schema"), schemas[side].into());
    }
    let discover = Value::Object(discover);
    let text = json!({"source": sides.source.to_connect, "target": sides.target.to_connect, "discover": discover, "loose_names": true});
    let flags = ScopeFlags::default();
    let pool = Pool::keeping(2);
    let suite = Suite::read(&text.to_string(), &flags, Default::default()).checked("The suite", &flags)?;
    let Entries { all, left_out, .. } = Entries::of(&suite, &[], true, control, &pool)?;
    let mut remarks = left_out.lines();
    let mut is_loose = false;
    let mut keyed = Vec::new();
    for entry in &all {
        let survey = survey(entry, control, &pool)
            .unwrap_or_else(|error| Survey { remarks: vec![error.in_own_words()], ..Survey::default() });
        if !survey.guessed_key.is_empty() {
            keyed.push(json!({"name": entry.comparison.name, "primary_keys": survey.guessed_key}));
        }
        control.cancel.check()?;
        is_loose |= survey.is_loose;
        remarks.extend(survey.remarks.into_iter().map(|remark| format!("{}: {remark}", entry.comparison.name)));
    }
    remarks.iter().for_each(|remark| control.tell(Event::Warning(remark)));
    let loose = "\n# Some names differ only in `_`, `-` or spaces.\nloose_names: true\n";
    // Files have no catalog in which to compare keys and defaults.
    let structure = if is_folder.any(|is_folder| *is_folder) { "" } else { STRUCTURE };
    let overrides = if keyed.is_empty() {
        OVERRIDES.into()
    } else {
        format!("{GUESSED_KEYS}{}\n", block("comparisons", &keyed.into())?)
    };
    let holders = if is_folder.any(|is_folder| *is_folder) { "sides" } else { "schemas" };
    Ok(format!(
        "# Check this file with `veridelta validate --schemas`, then compare with `veridelta suite`.\n\n\
         # The side that is taken as right.\n{}\n\n# The side that is checked against it.\n{}\n\n\
         # Every table of these {holders} is compared. Today {} pair.\n{}{}\n{EVERY_COLUMN}{structure}{}{overrides}",
        block("source", &sides.source.to_write)?,
        block("target", &sides.target.to_write)?,
        counted(all.iter().filter(|entry| entry.obstacle.is_none()).count() as u64, "table"),
        String::from_iter(remarks.iter().map(|remark| format!("# {}\n", one_line(remark)))),
        block("discover", &discover)?,
        if is_loose { loose } else { "" },
    ))
}

fn survey(
    SuiteEntry { comparison, obstacle, lacks_key }: &SuiteEntry,
    control: &Control,
    pool: &Pool,
) -> Result<Survey> {
    if let Some(Obstacle::OnlyIn(side)) = obstacle {
        let remark =
            format!("Only the {side} has this table, which is drift. `exclude` under `discover` would leave it out.");
        return Ok(Survey { remarks: vec![remark], ..Survey::default() });
    }
    let differ = |names: Pair<&str>| names.source.to_lowercase() != names.target.to_lowercase();
    let tables = comparison.locations().map(|location| location.and_then(table_name).unwrap_or_default());
    let open =
        Pair::try_from_fn(|side| OpenSide::new(comparison, side, (Probe::Catalog, Extent::Header), control, pool)?)?;
    let (plan, misfits) = OpenSides::of(open, comparison, control)?.partial_plan(comparison)?;
    let is_loose = differ(tables.as_ref().map(String::as_str))
        || plan.columns().any(|column| differ(column.declared.as_ref().map(|own| &*own.name)));
    let exports = Pair::try_from_fn(|side| export_settings(comparison, side).ok_or(()));
    let (guessed_key, why_keyless) = match exports {
        Ok(exports) => (guess_key(&exports, control)?, "None of its likely columns is a key"),
        Err(()) => (Vec::new(), "It has no primary key or unique constraint on columns of both sides"),
    };
    let keyless =
        (*lacks_key && guessed_key.is_empty()).then(|| format!("{why_keyless}, so it is compared with no key."));
    let unpaired = Side::BOTH.into_iter().filter(|side| !plan.skipped[*side].is_empty());
    let unpaired = unpaired.map(|side| format!("Only the {side} has {}.", listed(&plan.skipped[side])));
    Ok(Survey {
        remarks: keyless.into_iter().chain(unpaired).chain(misfits.into_iter().map(|misfit| misfit.message)).collect(),
        is_loose,
        guessed_key,
    })
}

fn table_name(location: &Location) -> Option<String> {
    match location {
        Location::Sql(side) => side.table_as_written.as_ref()?.last().cloned(),
        Location::Files(files) => files.path().map(exports::table_name),
    }
}

/// The settings of a side that is a table in a folder of exports.
fn export_settings(comparison: &Comparison, side: Side) -> Option<Value> {
    let Location::Files(files) = comparison.locations()[side]? else { return None };
    let path = files.path()?.to_str()?.replace("${", "$${");
    Some(match files {
        Files::Plain(_) => json!({"path": path}),
        _ => json!({"type": comparison.locations()[side]?.type_name(), "table_uri": path}),
    })
}

/// The key that the rows of two exports suggest. It is empty where there is none.
fn guess_key(sides: &Pair<Value>, control: &Control) -> Result<Vec<String>> {
    let comparison = |keys: &[String]| {
        let config = json!({"source": sides.source, "target": sides.target, "primary_keys": keys, "loose_names": true});
        Config::from_yaml(&config.to_string())?.comparison()
    };
    let silent = Control { observer: None, ..control.clone() };
    Ok(find_key(&comparison, &[], None, &silent)?.map(|key| key.columns).unwrap_or_default())
}
