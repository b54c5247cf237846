//! A run's drift as a baseline: in key order and one row to a line, so that a change reviews well.

use std::io::{self, Write};
use std::path::Path;

use serde_json::json;

use super::earlier::Earlier;
use super::entries::{AcceptedChange, digest_text, line, read_digest};
use super::key_values;
use super::keys::to_json;
use crate::base::error::{Error, Result};
use crate::config::Keying;
use crate::findings::digests::{DriftRow, ValueHashes};
use crate::findings::{Detail, Kind, Outcome, RowSets, Sink};
use crate::plan::Plan;
use crate::table::frame;
use crate::table::value::Value;

/// The lines under `added`, `removed` and `changed`, each with the bytes that it sorts by.
#[derive(Default)]
struct Lists([Vec<(Vec<u8>, String)>; 3]);

/// Writes all the drift, and the earlier entries that the run may not have covered. Returns how many of those it kept.
pub fn write(outcome: &Outcome, replaced_file: Option<&Path>, out: &mut dyn Write) -> io::Result<u64> {
    let plan = &outcome.plan;
    let mut earlier = Earlier::new(outcome, replaced_file)?;
    let mut lists = Lists::default();
    visit_drift(outcome, |row, parts, _| {
        let parts = parts.ok_or_else(no_digest)?;
        let mut without_notes = Vec::from_iter(0..row.difference_count());
        // A `reason` and an `expires` stay with the differences that they were written for.
        for noted in earlier.replace(row, &digest_text(parts)).into_iter().filter(|entry| entry.has_notes()) {
            let is_listed = |at: &mut usize| {
                row.differing.get(*at).is_none_or(|&column| noted.columns.contains(&plan.values[column].name))
            };
            let listed = Vec::from_iter(without_notes.extract_if(.., is_listed));
            let notes =
                AcceptedChange { reason: noted.reason.clone(), expires: noted.expires.clone(), ..Default::default() };
            lists.add_row(plan, row, &listed, Some(parts), notes);
        }
        lists.add_row(plan, row, &without_notes, Some(parts), AcceptedChange::default());
        Ok(())
    })?;

    let uncovered = earlier.uncovered();
    for (earlier, columns) in &uncovered {
        let key = key_values(&earlier.entry, earlier.kind, plan).unwrap_or_default();
        let mut text = earlier.text.clone();
        if !columns.is_empty() {
            let AcceptedChange { key: written, digest, reason, expires, .. } = &earlier.entry;
            let entry = AcceptedChange {
                columns: columns.clone(),
                digest: digest.clone(),
                reason: reason.clone(),
                expires: expires.clone(),
                ..Default::default()
            };
            let written = Vec::from_iter(written.iter().map(|(name, value)| (name.as_str(), value.to_json())));
            text = line(&written, &entry);
        }
        lists.add_line(plan, earlier.kind, &key, text);
    }
    lists.write(plan, out)?;
    Ok(uncovered.len() as u64)
}

/// Writes the drift that the run's baseline accepted, with digests if that has any.
#[cfg(feature = "python")]
pub fn write_accepted(outcome: &Outcome, out: &mut dyn Write) -> io::Result<()> {
    let has_digests = outcome.baseline.as_ref().is_some_and(super::Baseline::has_digests);
    let mut lists = Lists::default();
    visit_drift(outcome, |row, parts, accepted| {
        let parts = parts.filter(|_| has_digests || outcome.plan.keying == Keying::Keyless);
        lists.add_row(&outcome.plan, row, accepted, parts, AcceptedChange::default());
        Ok(())
    })?;
    lists.write(&outcome.plan, out)
}

fn no_digest() -> Error {
    Error::Config(
        "The backend cannot hash some of the differing values exactly, so a keys-only run cannot save them in a \
         baseline. Name `strategy: checksum`."
            .into(),
    )
}

/// The rows of all the drift, and whether they hold their values. Otherwise they hold their digests.
fn all_drift(outcome: &Outcome) -> Result<(&RowSets, bool)> {
    let has_all_in_rows = outcome.baseline.is_none() && outcome.rows.detail() == Detail::Rows;
    match &outcome.drift {
        _ if outcome.plan.keys.is_empty() => Err(Error::Config(outcome.plan.lacks_key_for("A baseline"))),
        Some(drift) => Ok((drift, false)),
        None if has_all_in_rows => Ok((&outcome.rows, true)),
        None => Err(Error::Config(
            "With no key, a baseline is made from whole rows, and a keys-only run fetches no more of those than \
             `pushdown_sample_rows`. Raise that, or name `strategy: checksum`."
                .into(),
        )),
    }
}

/// Shows each row of all the drift, with its digest's parts and the places of the differences that were accepted.
fn visit_drift(
    outcome: &Outcome,
    mut see: impl FnMut(&DriftRow<'_>, Option<&[u64]>, &[usize]) -> Result<()>,
) -> Result<()> {
    let plan = &outcome.plan;
    let (drift, has_values) = all_drift(outcome)?;
    for set in Kind::ALL.map(|kind| drift.of(kind)) {
        for batch in set.batches.iter() {
            let batch = batch?;
            let cells = set.cells(&batch)?;
            let hashes = has_values.then(|| ValueHashes::of_values(plan, set.kind, &batch)).transpose()?;
            for at in 0..frame::height(&batch) {
                let row = DriftRow::of(set, &cells, at);
                if let Some(hashes) = &hashes {
                    see(&row, hashes.digest(plan, &row, at).as_deref(), &[])?;
                    continue;
                }
                let [digest, accepted] = [0, 1].map(|after_keys| cells[set.key_count + after_keys].get(at));
                let accepted = Vec::from_iter(accepted.spelled().match_indices('1').map(|(place, _)| place));
                see(&row, read_digest(&digest.spelled()).as_deref(), &accepted)?;
            }
        }
    }
    Ok(())
}

impl Lists {
    /// Adds an entry for some of a row's differences, unless there are none.
    fn add_row(
        &mut self,
        plan: &Plan,
        row: &DriftRow<'_>,
        listed: &[usize],
        parts: Option<&[u64]>,
        notes: AcceptedChange,
    ) {
        if listed.is_empty() {
            return;
        }
        let columns = listed.iter().filter_map(|&at| Some(plan.values[*row.differing.get(at)?].name.clone())).collect();
        let digest = parts.map(|parts| digest_text(&Vec::from_iter(listed.iter().map(|&at| parts[at]))));
        let mut key = Vec::new();
        // With no key, a row's key is its values, for which the digest stands.
        if plan.keying != Keying::Keyless {
            for (column, value) in plan.keys.iter().zip(&row.key) {
                key.push((column.name.as_str(), to_json(value, &column.inputs[row.kind.side()].shown_type())));
            }
        }
        self.add_line(plan, row.kind, &row.key, line(&key, &AcceptedChange { columns, digest, ..notes }));
    }

    fn add_line(&mut self, plan: &Plan, kind: Kind, key: &[Value<'_>], text: String) {
        let mut order = Vec::new();
        if plan.keying != Keying::Keyless {
            key.iter().for_each(|value| value.push_order(&mut order));
        }
        self.0[kind as usize].push((order, text));
    }

    fn write(self, plan: &Plan, out: &mut dyn Write) -> io::Result<()> {
        let keys = plan.keys.iter().filter(|_| plan.keying != Keying::Keyless);
        let names = Vec::from_iter(keys.map(|key| json!(key.name).to_string()));
        write!(out, "{{\n  \"primary_keys\": [{}]", names.join(", "))?;
        for (kind, mut lines) in Kind::ALL.into_iter().zip(self.0) {
            lines.sort_unstable();
            write!(out, ",\n  \"{kind}\": [")?;
            for (at, (_, text)) in lines.iter().enumerate() {
                write!(out, "{}\n    {text}", if at == 0 { "" } else { "," })?;
            }
            write!(out, "{}]", if lines.is_empty() { "" } else { "\n  " })?;
        }
        writeln!(out, "\n}}")
    }
}
