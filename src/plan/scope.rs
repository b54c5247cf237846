//! A window and a sample, fitted to the columns.

use chrono_tz::Tz;
use md5::Md5;

use super::column_plan::inputs_of;
use super::columns::Paired;
use super::comparator::can_pair_as_keys;
use super::hash_text::{whole_row, write_key};
use super::{ColumnPlan, Comparator, Input, Plan, Step, TypedStep};
use crate::base::error::{Error, Result};
use crate::base::pair::{Pair, Side};
use crate::config::{CastType, Edge, Keying, Matching, Sample, Window};
use crate::table::types::Type;
use crate::table::value::temporal::midnight;
use crate::table::value::wall_clock::{instants, offset_at};
use crate::table::value::{Value, first_60_bits};

/// A window with at least one bound.
#[derive(Debug, Clone)]
pub struct WindowPlan {
    /// The column that the window goes by. Its steps end in dates, timestamps or numbers, as the bounds are.
    pub column: ColumnPlan,
    pub since: Option<Edge>,
    pub until: Option<Edge>,
    /// From here on a time is too far ahead to be that of a row in flight, and is inside again.
    pub far_future: Option<Edge>,
    /// The column is part of the key, or rows are only added up, so each row tells by itself whether it is inside.
    pub is_key: bool,
}

/// Where one row stands to a window.
#[derive(Clone, Copy, PartialEq)]
pub enum Timing {
    /// Before `since`. Another row of its key may still bring it in.
    Early,
    Inside,
    /// At or after `until`, and not in the far future. That leaves out every row of its key.
    Late,
}

impl WindowPlan {
    pub(super) fn new(matching: &Matching, window: &Window, paired: &Paired<'_>, plan: &Plan) -> Result<Option<Self>> {
        let edges = Vec::from_iter([&window.since, &window.until].into_iter().flatten());
        let Some(first) = edges.first() else { return Ok(None) };
        let is_inverted = match edges.as_slice() {
            [Edge::Instant(since), Edge::Instant(until)] => since >= until,
            [Edge::Number(since), Edge::Number(until)] => since >= until,
            _ => false,
        };
        if is_inverted {
            return Err(Error::Config(format!(
                "The `window` starts at {first}, and must end after that, not at {}.",
                edges[1]
            )));
        }
        let (mut inputs, wall_clock) = inputs_of(matching, paired, false)?;
        let zone = paired.rule.assume_timezone.as_ref().map(|zone| zone.0);
        for side in Side::BOTH {
            match (inputs[side].ty(), first) {
                (Type::Text, Edge::Instant(_)) if let Some(zone) = zone.filter(|zone| *zone != Tz::UTC) => {
                    inputs[side].push(Step::AssumeZone(zone), Type::Timestamp { precision: None, zoned: true });
                }
                (Type::Text, Edge::Instant(_)) => {
                    inputs[side]
                        .push(Step::Cast(CastType::Datetime), Type::Timestamp { precision: None, zoned: false });
                }
                (Type::Text, Edge::Number(_)) => inputs[side].push(Step::Cast(CastType::Decimal), Type::Decimal(None)),
                _ => {}
            }
            let ty = inputs[side].ty();
            let fits = |edge: &Edge| if matches!(edge, Edge::Instant(_)) { ty.is_instant() } else { ty.is_numeric() };
            if let Some(edge) = edges.iter().find(|edge| !fits(edge)) {
                return Err(Error::Config(format!(
                    "The `window` is on column '{}', which is {ty} in the {side}, and the bound {edge} does not fit \
                     that. Bound a date or timestamp by times, and a number by numbers.",
                    paired.name
                )));
            }
        }
        let mut window = window.clone();
        if window.is_relative {
            let zone = zone_of_clock(paired, &inputs)?;
            fit_to_dates(&mut window, &mut inputs, zone);
            fit_to_wall_clocks(&mut window, &mut inputs);
        }
        let column = ColumnPlan { wall_clock, ..ColumnPlan::of(paired, inputs, Comparator::Equal, true) };
        let is_key = matching.summed.is_some()
            || plan.keys.iter().any(|key| key.inputs.target.position == paired.positions.target);
        let far_future = window.far_future.map(Edge::Instant);
        Ok(Some(Self { column, since: window.since, until: window.until, far_future, is_key }))
    }

    /// NULL and unparsed text are inside.
    pub fn timing(&self, value: &Value<'_>) -> Timing {
        let reaches = |edge: &Option<Edge>| reaches(value, edge.as_ref()?);
        match (reaches(&self.since), reaches(&self.until)) {
            (_, Some(true)) if reaches(&self.far_future) == Some(true) => Timing::Inside,
            (_, Some(true)) => Timing::Late,
            (Some(false), _) => Timing::Early,
            _ => Timing::Inside,
        }
    }
}

/// Whether the column's values are readings of some clock or calendar, and nothing has said whose.
fn lacks_zone(input: &Input) -> bool {
    let counts_from_1970 = |(at, typed): (usize, &TypedStep)| {
        typed.step == Step::Cast(CastType::Datetime) && input.type_after(at).is_numeric()
    };
    let had_zone = (0..=input.steps.len()).any(|steps| input.type_after(steps).is_zoned());
    !had_zone && !input.steps.iter().enumerate().any(counts_from_1970)
}

/// The zone in which to read the sides that still lack one. A bound with `ago` is an instant, so a guess would shift
/// the window by hours, and some rows would fall between two nights' runs.
fn zone_of_clock(paired: &Paired<'_>, inputs: &Pair<Input>) -> Result<Tz> {
    let has_values = |side: Side| paired.columns[side].ty != Type::Null;
    let unzoned = Side::BOTH.into_iter().find(|side| has_values(*side) && lacks_zone(&inputs[*side]));
    match (unzoned, &paired.rule.assume_timezone) {
        (None, _) => Ok(Tz::UTC),
        (Some(_), Some(zone)) => Ok(zone.0),
        (Some(side), None) => Err(Error::Config(format!(
            "The `window` counts back from now, and its column '{}' has no time zone in the {side}. Say whose clock \
             it holds: give the column's rule `assume_timezone`, such as `assume_timezone: UTC` or \
             `assume_timezone: America/New_York`. Or give the window fixed bounds.",
            paired.name
        ))),
    }
}

/// Makes the bounds that were counted back from now meet a column of dates, which are days in this zone. `since` takes
/// in the whole of its day, whose later rows were not yet written at the last run.
fn fit_to_dates(window: &mut Window, inputs: &mut Pair<Input>, zone: Tz) {
    if !inputs.any(|input| *input.ty() == Type::Date) {
        return;
    }
    let on_the_wall = |instant: i128| instant + offset_at(instant, zone);
    let are_all_dates = inputs.all(|input| *input.ty() == Type::Date);
    if let (Some(Edge::Instant(since)), true) = (&mut window.since, window.since_is_ago) {
        let day = midnight(on_the_wall(*since));
        let start_of_day = instants(day, zone).map_or(day - offset_at(*since, zone), |[first, _]| first);
        *since = if are_all_dates { day } else { start_of_day };
    }
    if are_all_dates {
        // The bounds move and the dates stay as they are stored, so that an index or partitions serve.
        if let (Some(Edge::Instant(until)), Some(far_future)) = (&mut window.until, &mut window.far_future) {
            (*until, *far_future) = (on_the_wall(*until), on_the_wall(*far_future));
        }
    } else if let Some(side) = inputs.find(|input| *input.ty() == Type::Date).filter(|_| zone != Tz::UTC) {
        inputs[side].push(Step::Cast(CastType::Datetime), Type::Timestamp { precision: None, zoned: false });
        inputs[side].push(Step::AssumeZone(zone), Type::Timestamp { precision: None, zoned: true });
    }
}

/// Where both sides store one zone's clock times, moves the bounds onto that clock. The column then stays as it is
/// stored, so that an index or partitions serve.
fn fit_to_wall_clocks(window: &mut Window, inputs: &mut Pair<Input>) {
    let zones = inputs.as_ref().map(|input| match (&input.stored, input.steps.as_slice()) {
        (Type::Timestamp { .. }, [TypedStep { step: Step::AssumeZone(zone), .. }]) => Some(*zone),
        _ => None,
    });
    let Pair { source: Some(zone), target: Some(_) } = zones else { return };
    Side::BOTH.into_iter().for_each(|side| inputs[side].steps.clear());
    for edge in [&mut window.since, &mut window.until] {
        if let Some(Edge::Instant(instant)) = edge {
            *instant += offset_at(*instant, zone);
        }
    }
    window.far_future = window.far_future.map(|instant| instant + offset_at(instant, zone));
}

/// Whether the value is at or after the edge. NaN is after every number.
fn reaches(value: &Value<'_>, edge: &Edge) -> Option<bool> {
    match (value, edge) {
        (_, Edge::Instant(nanos)) => Some(value.as_instant()? >= *nanos),
        (Value::Float(float), Edge::Number(number)) => Some(float.is_nan() || *float >= number.to_f64()),
        (Value::Float32(float), Edge::Number(number)) => Some(float.is_nan() || *float >= number.to_f32()),
        (_, Edge::Number(number)) => Some(value.as_exact()? >= number),
    }
}

impl Plan {
    /// Whether one row of a key can bring that key's other rows into the window, or leave them out.
    pub fn window_goes_by_key(&self) -> bool {
        self.window.as_ref().is_some_and(|window| !window.is_key)
    }

    /// The places of the keys that a sample hashes. With no key, those are the columns that both sides spell alike.
    pub fn sampled_keys(&self) -> Vec<usize> {
        (0..self.keys.len())
            .filter(|&at| self.keying != Keying::Keyless || can_pair_as_keys(self.keys[at].types()))
            .collect()
    }
}

/// Whether a sample takes a key. A backend computes the same hash, so a sample is the same rows everywhere.
/// No backend samples by a real key that is a float, so that is hashed as it is spelled.
pub fn is_sampled<'v>(sample: Sample, keying: Keying, key: impl Iterator<Item = Value<'v>>) -> bool {
    let mut text = String::new();
    for value in key {
        if keying != Keying::Keyless && value.as_float().is_some() {
            text.extend([&value.spelled(), "|"]);
        } else {
            write_key(&value, &mut text);
        }
    }
    let hash = first_60_bits::<Md5>(&(whole_row(&text).to_owned() + &sample.salt().unwrap_or_default()));
    hash % Sample::PARTS < sample.parts()
}
