//! Pairs rows that arrive in the same order on both sides, with no table of keys.
//!
//! Only equal keys pair, and a row that is passed over is paired by hash later. So the order decides
//! the speed, and never the answer.

use polars::prelude::{InitHashMaps, PlHashMap};
use rayon::prelude::*;

use super::fingerprint::{Fingerprint, is_plain};
use super::plain::{self, PlainColumn};
use super::scan::Scan;
use crate::base::error::Result;
use crate::base::pair::{Pair, Side};
use crate::plan::Plan;
use crate::sources::parts::Run;

/// What became of the first rows that were pending.
#[derive(Default)]
pub struct Alignment {
    /// How many of each side's pending rows were dealt with.
    pub used: Pair<usize>,
    pub paired: usize,
    runs: Vec<Run>,
    /// The numbers of the rows that pair, and may differ.
    pub suspects: Vec<Pair<u32>>,
    pub passed_over: Pair<Vec<Fingerprint>>,
    /// For some compared columns, how many of the other pairs match only through its rule.
    pub forgiven: Vec<(usize, u64)>,
}

/// Pairs the pending rows that line up. `None` where so few do that hashing is faster.
pub fn align(plan: &Plan, scans: &Pair<Scan<'_>>) -> Result<Option<Alignment>> {
    let entries = scans.as_ref().map(|scan| scan.pending.as_slice());
    let mut alignment = by_key(entries);
    if alignment.paired * 2 <= entries.source.len().min(entries.target.len()) {
        return Ok(None);
    }
    if scans.source.defers {
        let checked = check_plain_columns(plan, scans, &alignment.runs)?;
        alignment.forgiven = plain::add_suspects(&checked, &mut alignment.suspects);
    }
    // These wait, so that each of their parts is read again once, and not in every round.
    let must_wait = |pair: &mut Pair<u32>| Side::BOTH.into_iter().any(|side| !scans[side].has_at_hand(pair[side]));
    for pair in alignment.suspects.extract_if(.., must_wait) {
        for side in Side::BOTH {
            alignment.passed_over[side].push(entries[side][(pair[side] - entries[side][0].row) as usize]);
        }
    }
    for side in Side::BOTH {
        alignment.passed_over[side] = scans[side].completed(std::mem::take(&mut alignment.passed_over[side]))?;
    }
    Ok(Some(alignment))
}

fn by_key(entries: Pair<&[Fingerprint]>) -> Alignment {
    let mut alignment = Alignment::default();
    let mut rest = entries;
    while let Some(gap) = next_shared_key(rest) {
        for side in Side::BOTH {
            alignment.passed_over[side].extend(&rest[side][..gap[side]]);
            rest[side] = &rest[side][gap[side]..];
        }
        let mut run = Run { start: rest.map(|entries| entries[0].row as usize), length: 0 };
        for (source, target) in rest.source.iter().zip(rest.target).take_while(|(a, b)| a.key() == b.key()) {
            if source.hash != target.hash {
                alignment.suspects.push(Pair::new(source.row, target.row));
            }
            run.length += 1;
        }
        alignment.paired += run.length;
        alignment.runs.push(run);
        rest = rest.map(|entries| &entries[run.length..]);
    }
    Alignment { used: Pair::from_fn(|side| entries[side].len() - rest[side].len()), ..alignment }
}

fn check_plain_columns(plan: &Plan, scans: &Pair<Scan<'_>>, runs: &[Run]) -> Result<Vec<PlainColumn>> {
    // For each two parts that meet, their first rows and the runs within them.
    let mut meetings: Vec<(Pair<usize>, Vec<Run>)> = Vec::new();
    for &(mut rest) in runs {
        while rest.length > 0 {
            let parts = Pair::from_fn(|side| scans[side].holding(rest.start[side]).1);
            let length =
                rest.length.min(parts.source.end - rest.start.source).min(parts.target.end - rest.start.target);
            let firsts = parts.map(|rows| rows.start);
            let within = Run { start: Pair::from_fn(|side| rest.start[side] - firsts[side]), length };
            match meetings.last_mut().filter(|meeting| meeting.0 == firsts) {
                Some((_, runs)) => runs.push(within),
                None => meetings.push((firsts, vec![within])),
            }
            rest = Run { start: rest.start.map(|start| start + length), length: rest.length - length };
        }
    }
    let in_meeting = |(at, (firsts, runs)): (usize, &(Pair<usize>, Vec<Run>))| {
        let series = Pair::from_fn(|side| &scans[side].holding(firsts[side]).0[plan.keys.len() + at]);
        PlainColumn::check((at, &plan.values[at]), series, runs, *firsts)
    };
    let plain = (0..plan.values.len()).into_par_iter().filter(|&at| is_plain(&plan.values[at]));
    plain.flat_map(|at| meetings.par_iter().map(move |meeting| (at, meeting))).map(in_meeting).collect()
}

/// How many entries of each side come before the nearest key that both have.
fn next_shared_key(entries: Pair<&[Fingerprint]>) -> Option<Pair<usize>> {
    if entries.any(|entries| entries.is_empty()) {
        return None;
    }
    let mut seen = Pair::from_fn(|_| PlHashMap::new());
    for at in 0..entries.source.len().max(entries.target.len()) {
        for side in Side::BOTH {
            let Some(key) = entries[side].get(at).map(Fingerprint::key) else { continue };
            if let Some(&other) = seen[side.other()].get(&key) {
                return Some(Pair::from_fn(|own| if own == side { at } else { other }));
            }
            seen[side].insert(key, at);
        }
    }
    None
}
