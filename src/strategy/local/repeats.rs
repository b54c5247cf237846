//! Looks for repeated keys, where pairing the rows did not show that there are none.

use super::fingerprint::{Fingerprint, Fingerprinter};
use super::hashed::{ByKey, Repeats};
use super::rereads::Rereads;
use super::scan::Scan;
use crate::base::control::{Control, Event};
use crate::base::error::Result;
use crate::base::pair::{Pair, Side};
use crate::plan::Plan;
use crate::sources::parts::{Table, gather};
use crate::table::types::Type;

/// Whether the side's keys were seen to ascend when its files were opened.
pub fn are_known_to_ascend(plan: &Plan, side: Side, table: &dyn Table) -> bool {
    let [key] = plan.keys.as_slice() else { return false };
    let input = &key.inputs[side];
    let is_read_as_written = matches!(input.stored, Type::Integer { .. }) && input.steps.is_empty();
    is_read_as_written && table.notes().is_some_and(|notes| notes.ascending == Some(input.position))
}

/// Reads the side's keys once more.
pub fn count(plan: &Plan, side: Side, tables: Pair<&dyn Table>, control: &Control) -> Result<Repeats> {
    let keys = plan.keys_alone();
    read_keys(&Fingerprinter::new(&keys, tables, control.memory), side, tables[side], control)?.repeats(control)
}

/// Whether no key repeats among the source's rows and those of the target that paired with none. Each other row of the
/// target has the key of a source row of its own, so no key then repeats on either side. `rereads` has the places of the
/// unpaired rows in `paired_target`.
pub fn are_none_in_source_or_added(
    plan: &Plan,
    tables: Pair<&dyn Table>,
    paired_target: &dyn Table,
    rereads: &Rereads,
    control: &Control,
) -> Result<bool> {
    let keys = plan.keys_alone();
    let fingerprinter = Fingerprinter::new(&keys, tables, control.memory);
    let mut by_key = read_keys(&fingerprinter, Side::Source, tables.source, control)?;
    let inputs = Vec::from_iter(keys.inputs(Side::Target).take(keys.keys.len()));
    for rows in rereads.unpaired(Side::Target) {
        let rows = rows?;
        let batch = gather(paired_target, &inputs, &rows)?;
        let mut entries = vec![Fingerprint::default(); rows.len()];
        fingerprinter.fill_keys(Side::Target, &batch, &mut entries, &mut vec![0; inputs.len()])?;
        by_key.add(&entries)?;
    }
    Ok(by_key.repeats(control)?.count == 0)
}

fn read_keys(fingerprinter: &Fingerprinter<'_>, side: Side, table: &dyn Table, control: &Control) -> Result<ByKey> {
    control.tell(Event::Phase("Checking the keys"));
    let mut by_key = ByKey::new(table.rows(), control);
    by_key.0.expect(table.rows());
    Scan::new(side, table, fingerprinter, control)?.drain(|entries| by_key.add(entries))?;
    Ok(by_key)
}
