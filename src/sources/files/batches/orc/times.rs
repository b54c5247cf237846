//! ORC's timestamps and dates.
//!
//! A timestamp is stored as the seconds since 2015 began in its writer's time zone, and some nanoseconds. Before 1970
//! pyarrow writes negative nanoseconds, which orc-rust reads as decades. So each timestamp is decoded twice, as its bare
//! seconds and as an instant. The difference between those gives back the nanoseconds.

use arrow::array::{Array, ArrayData, Date32Array, Decimal128Array, FixedSizeBinaryBuilder, Int64Array};
use chrono::{DateTime, Datelike, NaiveDate, Offset, TimeZone};
use chrono_tz::Tz;

use crate::table::value::temporal::{DAY, SECOND};

const START_OF_2015: i64 = 1_420_070_400;
const START_OF_1900: i64 = -2_208_988_800;
/// The 15th of October 1582, in days from 1970.
const FIRST_GREGORIAN_DAY: i32 = -141_427;
const JULIAN_DAY_OF_1970: i128 = 2_440_588;
/// The library of time zones lists no change of the clocks after this year.
const LAST_LISTED_YEAR: i32 = 2099;

const OUT_OF_RANGE: &str = "holds a timestamp that is damaged, or out of range";
const JULIAN_DATE: &str = "holds a day before 15 October 1582 in Java's old calendar, which is not converted";
const EARLY_LOCAL_TIME: &str =
    "holds a time before 1900 in its writer's time zone, whose offset programs disagree on. Write the file in UTC";

/// How a stripe's writer counted time.
#[derive(Clone, Copy)]
pub struct Clock {
    /// The writer's time zone. `None` means UTC.
    pub zone: Option<Tz>,
    pub has_julian_dates: bool,
}

impl Clock {
    pub fn check_dates(self, dates: &ArrayData) -> Result<(), &'static str> {
        Date32Array::from(dates.clone()).iter().flatten().try_for_each(|day| self.check_day(day.into()))
    }

    fn check_day(self, day: i128) -> Result<(), &'static str> {
        if self.has_julian_dates && day < i128::from(FIRST_GREGORIAN_DAY) { Err(JULIAN_DATE) } else { Ok(()) }
    }

    /// The timestamps that the writer's clock showed, each as the nanoseconds of its day and its Julian day number.
    pub fn timestamps(self, seconds: &ArrayData, instants: &ArrayData) -> Result<ArrayData, &'static str> {
        let seconds = Int64Array::from(seconds.clone());
        let instants = Decimal128Array::from(instants.clone());
        let start = START_OF_2015 - self.offset_at(START_OF_2015)?;
        let mut timestamps = FixedSizeBinaryBuilder::with_capacity(seconds.len(), 12);
        for stored in seconds.iter().zip(&instants) {
            let (Some(seconds), Some(instant)) = stored else {
                timestamps.append_null();
                continue;
            };
            let nanos = stored_nanos(seconds, instant).ok_or(OUT_OF_RANGE)?;
            let shown = self.shown(start.checked_add(seconds).ok_or(OUT_OF_RANGE)?, nanos)?;
            let day = shown.div_euclid(DAY);
            self.check_day(day)?;
            let julian_day =
                i32::try_from(day + JULIAN_DAY_OF_1970).ok().filter(|day| *day >= 0).ok_or(OUT_OF_RANGE)?;
            let mut bytes = [0; 12];
            bytes[..8].copy_from_slice(&(shown.rem_euclid(DAY) as i64).to_le_bytes());
            bytes[8..].copy_from_slice(&julian_day.to_le_bytes());
            timestamps.append_value(bytes).map_err(|_| OUT_OF_RANGE)?;
        }
        Ok(timestamps.finish().into_data())
    }

    /// What the clock showed, in nanoseconds from 1970, at these stored seconds from 1970 and nanoseconds.
    fn shown(self, seconds: i64, nanos: i128) -> Result<i128, &'static str> {
        // Writers round their milliseconds towards 1970 to get the seconds.
        let was_rounded_up = seconds < 0 && nanos > 999_999;
        let instant = (i128::from(seconds) - i128::from(was_rounded_up)) * SECOND + nanos;
        let second = i64::try_from(instant.div_euclid(SECOND)).map_err(|_| OUT_OF_RANGE)?;
        Ok(instant + i128::from(self.offset_at(second)?) * SECOND)
    }

    /// How many seconds the clock was ahead of UTC, at this second from 1970.
    fn offset_at(self, second: i64) -> Result<i64, &'static str> {
        let Some(zone) = self.zone else { return Ok(0) };
        let mut moment = DateTime::from_timestamp(second, 0).ok_or(OUT_OF_RANGE)?.naive_utc();
        if moment.year() > LAST_LISTED_YEAR {
            let calendar_of = |year| NaiveDate::from_yo_opt(year, 1).map(|first| (first.weekday(), first.leap_year()));
            let alike = (1..=LAST_LISTED_YEAR).rev().find(|year| calendar_of(*year) == calendar_of(moment.year()));
            moment = alike.and_then(|year| moment.with_year(year)).ok_or(OUT_OF_RANGE)?;
        }
        let offset = zone.offset_from_utc_datetime(&moment).fix().local_minus_utc();
        if second < START_OF_1900 && offset != 0 { Err(EARLY_LOCAL_TIME) } else { Ok(offset.into()) }
    }
}

/// A timestamp's stored nanoseconds, from its stored seconds and the instant that the library made of both.
fn stored_nanos(seconds: i64, instant: i128) -> Option<i128> {
    let seconds = i128::from(seconds) + i128::from(START_OF_2015);
    let mut nanos = instant - seconds * SECOND;
    // The library takes a second off an early timestamp that has a millisecond or more.
    if seconds < 0 && !(0..=999_999).contains(&nanos) {
        nanos += SECOND;
    }
    // It shifts three bits out of the stored number and loses the sign, so only the lowest 61 bits are right.
    let nanos = i128::from(((nanos as i64) << 3) >> 3);
    (nanos.abs() < SECOND).then_some(nanos)
}
