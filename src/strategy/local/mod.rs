//! The comparison on this machine.
//!
//! It takes two tables and a sink. It gives the counts, and hands the differing rows to the sink. Each row is narrowed to
//! a `fingerprint`: its key and a hash. Those are paired in order while the sides agree on one (`ordered`), and by key
//! hash after that (`hashed`). Only the rows whose hashes differ are read again and compared (`rows`). Rows that both
//! sides store alike need none of that (`shared`), but for a look at their keys (`repeats`). Read this file first.

mod ascents;
mod copies;
mod culprits;
pub mod examples;
mod fingerprint;
mod hashed;
mod ordered;
mod others;
mod partitions;
mod plain;
mod repeats;
mod rereads;
mod rows;
mod scan;
mod shared;
mod stored;
mod stripes;

use std::sync::{Mutex, PoisonError};

use self::fingerprint::Fingerprinter;
pub use self::fingerprint::matches_as_stored;
use self::hashed::{ByKey, Repeats, Suspect};
use self::others::OtherRows;
pub use self::partitions::Partitions;
use self::rereads::Rereads;
use self::scan::Scan;
use self::shared::SharedPart;
pub use self::stored::mix;
use self::stripes::Stripes;
use crate::base::control::{Control, Event};
use crate::base::error::Result;
use crate::base::pair::{Pair, Side};
use crate::base::threads::compute_both;
use crate::config::Keying;
use crate::findings::{
    Detail, Differences, Findings, Kind, Recorder, Sink, Tally, check_parsed_keys, key_object, repeated_keys,
};
use crate::plan::paired_forms::PairedForms;
use crate::plan::{Input, Plan};
use crate::sides::Job;
use crate::sources::parts::{Table, gather, gather_pairs};
use crate::table::frame;

/// Compares some rows by themselves, and keeps what the job needs of them.
pub fn find(plan: &Plan, tables: Pair<&dyn Table>, job: Job<'_>) -> Result<Findings> {
    let mut recorder = Recorder::new(plan, job.needs)?;
    if let Some(evidence) = recorder.evidence() {
        evidence.examples.leave_out(job.needs.baseline);
    }
    let tally = compare(plan, tables, &mut recorder, job.control)?;
    Ok(recorder.finish(tally))
}

/// Counts the differences, and gives the differing rows to the sink.
pub fn compare(plan: &Plan, tables: Pair<&dyn Table>, sink: &mut dyn Sink, control: &Control) -> Result<Tally> {
    control.tell(Event::Phase("Pairing rows"));
    let mut tally = Tally { rows: tables.map(|table| table.rows() as u64), ..Tally::new(plan) };
    Side::BOTH.into_iter().try_for_each(|side| scan::check_size(side, tables[side]))?;
    let has_key = plan.keying == Keying::Unique;
    let mut shared = Vec::new();
    let mut runs = Vec::new();
    if has_key {
        shared = shared::find(&Fingerprinter::new(plan, tables, control.memory), tables, control)?;
        runs = if shared.is_empty() {
            shared::written_alike(plan, tables).to_vec()
        } else {
            shared::runs_of(&shared, tables)
        };
    }
    let others = Pair::from_fn(|side| OtherRows::new(tables, side, &runs));
    let others = if runs.is_empty() { tables } else { others.as_ref().map(|others| others as &dyn Table) };
    let rereads = if has_key {
        compare_by_key(plan, Parts { whole: tables, shared: &shared, others }, &mut tally, sink, control)?
    } else {
        copies::compare(plan, tables, &mut tally, sink, control)?
    };
    Side::BOTH.into_iter().try_for_each(|side| list_unpaired(plan, side, others[side], &rereads, sink, control))?;
    if let Some(evidence) = sink.evidence() {
        examples::add_unpaired(plan, others, &rereads, &tally, &mut evidence.examples)?;
        Side::BOTH
            .into_iter()
            .try_for_each(|side| examples::add_usual(plan, side, tables[side], &mut evidence.examples))?;
    }
    Side::BOTH.into_iter().try_for_each(|side| tables[side].check_unchanged())?;
    Ok(tally)
}

/// Two tables, with the parts that they share, and the rows that are neither in those nor written alike.
struct Parts<'a> {
    whole: Pair<&'a dyn Table>,
    shared: &'a [SharedPart],
    others: Pair<&'a dyn Table>,
}

/// Counts everything, and hands over the changed rows. Returns where the unpaired ones are among the other parts.
fn compare_by_key(
    plan: &Plan,
    Parts { whole, shared, others: tables }: Parts<'_>,
    tally: &mut Tally,
    sink: &mut dyn Sink,
    control: &Control,
) -> Result<Rereads> {
    let fingerprinter = &Fingerprinter::new(plan, tables, control.memory);
    let shared_ascents = shared::compare(shared, fingerprinter, whole, tally, sink, control)?;
    let rows = tables.map(Table::rows);
    let alike = whole.source.rows() - rows.source;
    if alike > 0 {
        tracing::info!("Paired {alike} rows in parts that both sides store alike");
    }
    let mut scans = Pair::try_from_fn(|side| Scan::new(side, tables[side], fingerprinter, control))?;
    let mut by_key = Pair::from_fn(|_| ByKey::new(rows.source.max(rows.target), control));

    let mut in_order = 0;
    loop {
        compute_both(scans.as_mut(), Scan::top_up)?;
        let Some(alignment) = ordered::align(plan, &scans)? else { break };
        if !alignment.suspects.is_empty() {
            let in_hand = scans.as_ref().map(|scan| scan as &dyn Table);
            rows::compare(plan, gather_pairs(in_hand, plan.columns(), &alignment.suspects)?, &[], tally, sink)?;
        }
        for side in Side::BOTH {
            by_key[side].add(&alignment.passed_over[side])?;
            scans[side].pending.drain(..alignment.used[side]);
        }
        alignment.forgiven.iter().for_each(|&(column, rows)| tally.forgive(column, Some(rows)));
        in_order += alignment.paired;
    }
    let rest = Pair::new((&mut scans.source, &mut by_key.source), (&mut scans.target, &mut by_key.target));
    compute_both(rest, |(scan, by_key)| {
        by_key.0.expect(scan.rows_left());
        scan.drain(|entries| by_key.add(entries))
    })?;
    let spilled = bytesize::ByteSize((by_key.source.0.spilled_bytes() + by_key.target.0.spilled_bytes()) as u64);
    tracing::info!("Paired {in_order} rows in order, and the rest by key hash with {spilled} on disk");

    let rereads =
        Rereads::new(rows, scans.as_ref().map(|scan| Stripes::new(&scan.sizes, plan.width())), control.memory);
    let (rereads, repeats) = join(by_key, rereads, tally, control)?;
    // The rows that paired in order, or that are stored alike, are in no partition.
    let mut is_unchecked = Pair::from_fn(|side| {
        let mut ascents = std::mem::take(&mut scans[side].ascents);
        ascents.append(&shared_ascents);
        let were_all_read = alike == 0 || !shared.is_empty();
        let ascend = were_all_read && ascents.are_apart() || repeats::are_known_to_ascend(plan, side, whole[side]);
        in_order + alike > 0 && !ascend
    });
    if is_unchecked.all(|is_unchecked| *is_unchecked)
        && repeats.target.count == 0
        && repeats::are_none_in_source_or_added(plan, whole, tables.target, &rereads, control)?
    {
        is_unchecked = Pair::new(false, false);
    }
    for side in Side::BOTH {
        tally.unparsed[side].iter_mut().zip(&scans[side].unparsed).for_each(|(all, some)| *all += some);
        check_parsed_keys(plan, side, &tally.unparsed[side], |at| examples::unparsed_key(plan, side, whole[side], at))?;
        let repeats = if is_unchecked[side] { repeats::count(plan, side, whole, control)? } else { repeats[side] };
        if let Some(row) = repeats.first_row {
            return Err(repeated_keys(plan, side, repeats.count, Some(key_on(plan, side, whole[side], row)?)));
        }
    }

    (0..plan.values.len()).filter(|&at| fingerprinter.hides_forgiven(at)).for_each(|at| tally.forgive(at, None));
    control.tell(Event::Phase("Comparing the rows that differ"));
    compare_suspects(fingerprinter, tables, &rereads, tally, sink, control)?;
    Ok(rereads)
}

fn key_on(plan: &Plan, side: Side, table: &dyn Table, row: u32) -> Result<String> {
    let batch = gather(table, &Vec::from_iter(plan.inputs(side).take(plan.keys.len())), &[row])?;
    Ok(key_object(plan, side, PairedForms::stored(&plan.keys, side, &batch)?.values(0).into_iter()))
}

/// Counts the unpaired rows. Returns the rows to fetch, and how many of each side repeat a key.
fn join(
    by_key: Pair<ByKey>,
    rereads: Rereads,
    tally: &mut Tally,
    control: &Control,
) -> Result<(Rereads, Pair<Repeats>)> {
    let found = Mutex::new((rereads, Pair::<Repeats>::default(), &mut tally.unpaired));
    hashed::join(by_key.as_ref(), |joined| {
        control.cancel.check()?;
        let (rereads, repeats, unpaired) = &mut *found.lock().unwrap_or_else(PoisonError::into_inner);
        for side in Side::BOTH {
            repeats[side] = repeats[side].and(joined.repeats[side]);
            unpaired[side] += joined.unpaired[side].len() as u64;
        }
        rereads.add(&joined)
    })?;
    let (rereads, repeats, _) = found.into_inner().unwrap_or_else(PoisonError::into_inner);
    Ok((rereads, repeats))
}

fn compare_suspects(
    fingerprinter: &Fingerprinter<'_>,
    tables: Pair<&dyn Table>,
    rereads: &Rereads,
    tally: &mut Tally,
    sink: &mut dyn Sink,
    control: &Control,
) -> Result<()> {
    let plan = fingerprinter.plan();
    let may_skip_columns = sink.detail() < Detail::Compared && tables.all(|table| table.is_columnar());
    let mut compare = |batches: Pair<frame::Batch>, cleared: &[usize]| {
        control.advance(frame::height(&batches.source))?;
        rows::compare(plan, batches, cleared, tally, sink)
    };
    match rereads.few_suspects()? {
        Some(suspects) if may_skip_columns => {
            let (batches, cleared) = culprits::fetch(fingerprinter, tables, &suspects)?;
            tracing::info!("Read {} of the compared columns again", plan.values.len() - cleared.len());
            let changed = compare(batches, &cleared)?.into_iter().map(|at| suspects[at as usize].source);
            let Some(evidence) = sink.evidence().filter(|_| !cleared.is_empty()) else { return Ok(()) };
            examples::add(plan, Kind::Changed, tables.source, &Vec::from_iter(changed), &mut evidence.examples)
        }
        Some(suspects) => {
            compare(gather_pairs(tables, plan.columns(), &Vec::from_iter(suspects.iter().map(Suspect::rows)))?, &[])
                .map(drop)
        }
        None => rereads.fetch_suspects(tables, plan, control, |batches| compare(batches, &[]).map(drop)),
    }
}

fn list_unpaired(
    plan: &Plan,
    side: Side,
    table: &dyn Table,
    rereads: &Rereads,
    sink: &mut dyn Sink,
    control: &Control,
) -> Result<()> {
    let inputs: Vec<&Input> = match sink.detail() {
        Detail::Counts => return Ok(()),
        Detail::Keys if plan.keys.is_empty() => return Ok(()),
        Detail::Keys => plan.inputs(side).take(plan.keys.len()).collect(),
        Detail::Compared => plan.inputs(side).take(plan.width()).collect(),
        Detail::Rows => plan.inputs(side).collect(),
    };
    for rows in rereads.unpaired(side) {
        let stored = gather(table, &inputs, &rows?)?;
        sink.see_unpaired(side, &stored)?;
        let columns = rows::normalized(&stored, &inputs, plan.keys.len())?;
        control.advance(frame::height(&columns))?;
        sink.accept(Differences { kind: Kind::only_in(side), columns })?;
    }
    Ok(())
}
