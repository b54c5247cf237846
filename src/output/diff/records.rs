//! Differing rows for a program to read, as JSON lines or CSV.

use std::collections::HashSet;
use std::fmt::Write as _;
use std::io::{self, Write};

use rayon::prelude::*;

use crate::base::error::Result;
use crate::base::pair::{Pair, Side};
use crate::base::prose::{acts_on_terminal, printable};
use crate::config::Keying;
use crate::findings::{Kind, RowSet, RowSets};
use crate::output::text_rows::{CELLS_PER_STEP, csv_field, is_formula, json_field};
use crate::plan::Plan;
use crate::table::frame::{self, Batch, Cells};
use crate::table::types::Type;
use crate::table::value::Value;

#[derive(Clone, Copy, PartialEq)]
pub enum Records {
    JsonLines,
    Csv,
    /// CSV has no escapes, so control characters are spelled out only where a terminal would act on them.
    CsvOnTerminal,
}

/// One row of a set, with what it takes to name its values.
struct Row<'a> {
    plan: &'a Plan,
    set: &'a RowSet,
    cells: &'a [Cells],
    at: usize,
}

/// Writes up to `limit` rows of each kind.
pub fn write(plan: &Plan, rows: &RowSets, format: Records, limit: usize, out: &mut dyn Write) -> io::Result<()> {
    if format != Records::JsonLines {
        out.write_all(csv_header(plan, format).as_bytes())?;
    }
    for set in super::KINDS.map(|kind| rows.of(kind)) {
        let step = CELLS_PER_STEP.div_ceil(set.names.len().max(1));
        for batch in batches(set, limit) {
            let batch = batch?;
            let cells = &set.cells(&batch)?;
            let height = frame::height(&batch);
            let record = |at: usize| match format {
                Records::JsonLines => Row { plan, set, cells, at }.json(),
                _ => Row { plan, set, cells, at }.csv(format),
            };
            for first in (0..height).step_by(step) {
                let records: Vec<String> = (first..height.min(first + step)).into_par_iter().map(record).collect();
                records.iter().try_for_each(|record| out.write_all(record.as_bytes()))?;
            }
        }
    }
    out.flush()
}

/// Rows come in key order, unless all of them are wanted and they are too many to hold in memory.
fn batches(set: &RowSet, limit: usize) -> Box<dyn Iterator<Item = Result<Batch>> + '_> {
    if set.batches.is_in_memory() || limit < set.len() {
        Box::new(std::iter::once(set.lowest(limit)))
    } else {
        Box::new(set.batches.iter())
    }
}

fn csv_header(plan: &Plan, format: Records) -> String {
    let mut taken = HashSet::from(["kind", "column", "source", "target"].map(String::from));
    let mut names = vec!["kind".to_owned()];
    for key in &plan.keys {
        let mut name = key.name.clone();
        while !taken.insert(name.clone()) {
            name.push('_');
        }
        names.push(name);
    }
    names.extend(["column", "source", "target"].map(String::from));
    csv_line(Vec::from_iter(names.iter().map(|name| csv_text(name))), format)
}

fn csv_text(text: &str) -> String {
    csv_field(&Value::Text(text.into()), &Type::Text).into_owned()
}

fn csv_line(fields: Vec<String>, format: Records) -> String {
    let line = fields.join(",");
    (if format == Records::CsvOnTerminal { printable(&line) } else { line }) + "\n"
}

fn json_text(text: &str) -> String {
    Value::Text(text.into()).to_json()
}

impl Row<'_> {
    /// The names of a side's columns that follow the keys, with their places in the set. `None` where the side lacks
    /// this row.
    fn columns_of(&self, side: Side) -> Option<Vec<(&str, usize)>> {
        let Self { plan, set, .. } = *self;
        if set.kind == Kind::Changed {
            let column = |at: usize| (plan.values[at].name.as_str(), set.place_of(side, at));
            return Some((0..plan.values.len()).map(column).collect());
        }
        let column = |place: usize| (set.names[place].as_str(), place);
        (set.kind.side() == side).then(|| (set.key_count..set.names.len()).map(column).collect())
    }

    fn json_object(&self, columns: &[(&str, usize)]) -> String {
        let field = |&(name, place): &(&str, usize)| {
            format!("{}: {}", json_text(name), json_field(&self.cells[place].get(self.at), &self.set.types[place]))
        };
        format!("{{{}}}", Vec::from_iter(columns.iter().map(field)).join(", "))
    }

    fn json(&self) -> String {
        let Self { plan, set, cells, at } = *self;
        let keys = Vec::from_iter((0..set.key_count).map(|place| (set.names[place].as_str(), place)));
        // With no key, the columns that rows pair by are values like any other.
        let (key, values) = keys.split_at(if plan.keying == Keying::Keyless { 0 } else { keys.len() });
        let mut line = format!(r#"{{"kind": "{}", "key": {}"#, set.kind, self.json_object(key));
        for side in Side::BOTH {
            let row = self.columns_of(side).map(|columns| self.json_object(&[values, &columns].concat()));
            let _ = write!(line, r#", "{side}": {}"#, row.as_deref().unwrap_or("null"));
        }
        if set.kind == Kind::Changed {
            let names = set.differing(cells, at).map(|column| json_text(&plan.values[column].name));
            let _ = write!(line, r#", "columns": [{}]"#, Vec::from_iter(names).join(", "));
        }
        escaped_for_terminal(line) + "}\n"
    }

    /// A line for each value that differs. A row that has only a key gets one line too.
    fn csv(&self, format: Records) -> String {
        let Self { plan, set, cells, at } = *self;
        let field = |place: usize| match cells[place].get(at) {
            // A formula gets an apostrophe, so text that already looks like the result gets one more.
            Value::Text(text) if text.starts_with('\'') && is_formula(text.trim_start_matches('\'')) => {
                csv_text(&format!("'{text}"))
            }
            value => csv_field(&value, &set.types[place]).into_owned(),
        };
        let mut differences: Vec<(String, Pair<String>)> = Vec::new();
        if set.kind == Kind::Changed {
            for column in set.differing(cells, at) {
                let values = Pair::from_fn(|side| field(set.place_of(side, column)));
                differences.push((csv_text(&plan.values[column].name), values));
            }
        } else {
            for place in set.key_count..set.names.len() {
                let values = Pair::from_fn(|side| if side == set.kind.side() { field(place) } else { String::new() });
                differences.push((csv_text(&set.names[place]), values));
            }
        }
        if differences.is_empty() {
            differences.push(Default::default());
        }
        let start = Vec::from_iter([set.kind.to_string()].into_iter().chain((0..set.key_count).map(field)));
        let line = |(column, Pair { source, target })| {
            csv_line([start.clone(), vec![column, source, target]].concat(), format)
        };
        differences.into_iter().map(line).collect()
    }
}

/// JSON needs an escape for only some control characters. This escapes the rest, which changes no value.
fn escaped_for_terminal(json: String) -> String {
    if !json.contains(acts_on_terminal) {
        return json;
    }
    let escape = |c: char| if acts_on_terminal(c) { format!("\\u{:04x}", u32::from(c)) } else { c.into() };
    json.chars().map(escape).collect()
}
