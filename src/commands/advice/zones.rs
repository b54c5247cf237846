//! Finds the `assume_timezone` under which one side's wall clocks are the other's instants.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use chrono_tz::{TZ_VARIANTS, Tz};

use super::causes::length;
use super::draft::field;
use super::spellings::{Differing, RuleChange};
use crate::base::pair::{Pair, Side};
use crate::plan::apply::instant;
use crate::table::value::{Value, temporal, wall_clock};

/// The zones that are named in preference to others that fit equally.
const FAMILIAR_ZONES: [Tz; 16] = [
    Tz::America__New_York,
    Tz::America__Chicago,
    Tz::America__Denver,
    Tz::America__Los_Angeles,
    Tz::Europe__London,
    Tz::Europe__Berlin,
    Tz::Europe__Athens,
    Tz::Europe__Moscow,
    Tz::Asia__Dubai,
    Tz::Asia__Kolkata,
    Tz::Asia__Bangkok,
    Tz::Asia__Shanghai,
    Tz::Asia__Tokyo,
    Tz::Australia__Sydney,
    Tz::Pacific__Auckland,
    Tz::America__Sao_Paulo,
];
/// Each zone is tried on about this many pairs.
const ZONE_PAIRS: usize = 100;

/// One row's time, as the side with no zone has it and as the other does.
#[derive(Clone, Copy)]
struct Reading {
    clock: i128,
    instant: i128,
}

impl Reading {
    fn fits(self, zone: Tz) -> bool {
        wall_clock::instants(self.clock, zone).is_some_and(|both| both.contains(&self.instant))
    }
}

impl Differing<'_> {
    /// The zones that explain most pairs, best first. A fixed offset claims less than a place does, so it comes first
    /// where it explains as many. The place still follows, since the rows that match today may be of another season.
    pub(super) fn zones(&self) -> Vec<RuleChange> {
        let readings = self.readings();
        if readings.is_empty() {
            return Vec::new();
        }
        let best = |zones: Vec<Tz>| {
            let counted = zones.into_iter().map(|zone| (readings.iter().filter(|one| one.fits(zone)).count(), zone));
            counted.min_by_key(|(count, _)| Reverse(*count)).filter(|(count, _)| count * 2 > readings.len())
        };
        let (offsets, places): (Vec<_>, Vec<_>) =
            FAMILIAR_ZONES.into_iter().chain(TZ_VARIANTS).partition(|zone| zone.name().starts_with("Etc/GMT"));
        let mut found = Vec::from_iter(best(offsets).into_iter().chain(best(places)));
        found.sort_by_key(|(count, _)| Reverse(*count));
        let change =
            |(_, zone): (usize, Tz)| RuleChange::new(&shift(&readings, zone), field("assume_timezone", zone.name()));
        found.into_iter().map(change).collect()
    }

    /// An even spread of the pairs in which just one side has a zone.
    fn readings(&self) -> Vec<Reading> {
        let is_instant = |side: Side, value: &Value<'_>| match value {
            Value::Text(text) => temporal::parse_iso(text).is_some_and(|iso| iso.has_offset),
            _ => self.column.inputs[side].stored.is_zoned(),
        };
        let finite = |value: &Value<'_>| instant(value).filter(|nanos| temporal::is_finite(*nanos));
        let reading = |pair: &Pair<Value<'static>>| {
            let side = Side::BOTH
                .into_iter()
                .find(|&side| is_instant(side, &pair[side]) && !is_instant(side.other(), &pair[side.other()]))?;
            Some(Reading { clock: finite(&pair[side.other()])?, instant: finite(&pair[side])? })
        };
        self.pairs.iter().step_by(self.pairs.len().div_ceil(ZONE_PAIRS).max(1)).filter_map(reading).collect()
    }
}

/// Says how far the clock is from UTC, on the readings that the zone explains. Many places would fit, so it names none.
fn shift(readings: &[Reading], zone: Tz) -> String {
    let offsets = BTreeSet::from_iter(readings.iter().filter(|one| one.fits(zone)).map(|one| one.clock - one.instant));
    let way = if offsets.iter().any(|offset| *offset > 0) { "ahead of" } else { "behind" };
    format!("a clock that is {} {way} UTC", Vec::from_iter(offsets.into_iter().map(length)).join(" or "))
}
