//! Turns a column's rule into the steps of one side. These are stages 1 to 7 of the rules, always in this order: NULL
//! sentinels, edits to text, padding, parsing, time zones, and a cast.

use super::casts::where_to_convert;
use super::columns::Paired;
use super::{Input, Step, exports};
use crate::base::error::{Error, Result};
use crate::base::pair::{Pair, Side};
use crate::config::{CastType, EpochUnit, Matching, Sentinel, WhitespaceMode};
use crate::table::types::{Column, Storage, Type};
use crate::table::value::{Value, temporal};

/// The input with every step that the column's rule asks of this side.
pub fn with_steps(mut input: Input, matching: &Matching, paired: &Paired<'_>, side: Side) -> Result<Input> {
    if input.stored == Type::Null {
        return Ok(Input { stored: Type::Text, ..input });
    }
    let stages = Stages { matching, paired, side };
    exports::unpad(&mut input, paired, side);
    stages.null_sentinels(&mut input)?;
    stages.edit_text(&mut input);
    stages.pad(&mut input)?;
    stages.parse(&mut input);
    exports::parse(&mut input, paired, side);
    stages.count_from_1970(&mut input);
    stages.zone(&mut input)?;
    stages.cast(&mut input)?;
    Ok(input)
}

/// Each method adds the steps of one stage to a side's input.
struct Stages<'a> {
    matching: &'a Matching,
    paired: &'a Paired<'a>,
    side: Side,
}

impl Stages<'_> {
    /// The error for a setting that does not fit the type that the column has by then.
    fn refusal(&self, setting: &str, ty: &Type, advice: &str) -> Error {
        let name = &self.paired.name;
        Error::Config(format!("Column '{name}' sets `{setting}`, but its type in the {} is {ty}. {advice}", self.side))
    }

    fn null_sentinels(&self, input: &mut Input) -> Result<()> {
        let Self { matching, paired, side } = *self;
        let rule = paired.rule;
        let own = input.ty().clone();
        let sentinels = rule.null_values.as_ref().unwrap_or(&matching.default_null_values);
        let fitting = fitting(sentinels, &own, input.is_loose);
        // A text file's type follows from its values, so a file without the sentinel must not fail. Nor must a side
        // that cannot hold the other's unparsed text.
        let other = paired.columns[side.other()];
        let is_loose = other.storage == Storage::Loose;
        let is_for_other = (other.is_inferred() || is_loose) && any_fits(sentinels, &other.ty, is_loose);
        let must_fit =
            paired.is_named && rule.null_values.is_some() && !paired.columns[side].is_inferred() && !is_for_other;
        if must_fit && !sentinels.is_empty() && !any_fits(sentinels, &own, input.is_loose) {
            let advice = "None of the values fits it: text fits text columns, ISO text dates and timestamps, numbers numeric \
             columns, and booleans boolean ones.";
            let stray =
                if input.is_loose { " If it holds stray text, have the rule select it by `pattern`." } else { "" };
            return Err(self.refusal("null_values", &own, &format!("{advice}{stray}")));
        }
        if !fitting.is_empty() {
            input.push(Step::NullIf(fitting), own);
        }
        Ok(())
    }

    fn edit_text(&self, input: &mut Input) {
        if *input.ty() != Type::Text {
            return;
        }
        let rule = self.paired.rule;
        for replacement in rule.regex_replace.iter().flat_map(|all| &all.0) {
            input.push(Step::Replace(replacement.clone()), Type::Text);
        }
        let mode = rule.whitespace_mode.unwrap_or(self.matching.default_whitespace_mode);
        if mode != WhitespaceMode::None {
            input.push(Step::Trim(mode), Type::Text);
        }
        if rule.case_insensitive == Some(true) {
            input.push(Step::Lowercase, Type::Text);
        }
        if let Some(map) = &rule.value_map
            && self.side == Side::Source
            && !map.is_empty()
        {
            input.push(Step::Map(map.clone()), Type::Text);
        }
    }

    fn pad(&self, input: &mut Input) -> Result<()> {
        if let Some(width) = &self.paired.rule.pad_zeros {
            to_text(input, None)
                .ok_or_else(|| self.refusal("pad_zeros", input.ty(), "It has no one spelling as text."))?;
            input.push(Step::PadZeros(width.0), Type::Text);
        }
        Ok(())
    }

    fn parse(&self, input: &mut Input) {
        let rule = self.paired.rule;
        if let (Some(format), Type::Text) = (&rule.datetime_format, input.ty()) {
            let tokens = format.0.replace("%%", "");
            let zoned = ["%z", "%:z", "%#z", "%+"].iter().any(|token| tokens.contains(token));
            input.push(Step::ParseDatetime(format.0.clone()), Type::Timestamp { precision: None, zoned });
        }
        if let (Some(separator), Type::Text) = (&rule.split, input.ty()) {
            input.push(Step::Split(separator.0.clone()), Type::List(Box::new(Type::Text)));
        }
        if let (Some(format), Type::Text) = (&rule.number_format, input.ty()) {
            input.push(Step::ParseNumber(format.reader()), Type::Decimal(None));
        }
        if rule.binary_format.is_some() && *input.ty() == Type::Text {
            input.push(Step::FromBase64, Type::Binary);
        }
    }

    fn count_from_1970(&self, input: &mut Input) {
        let rule = self.paired.rule;
        let Some(unit) = rule.epoch_unit else { return };
        if input.ty().is_numeric() || *input.ty() == Type::Text {
            let zone = rule.assume_timezone.as_ref().map_or(chrono_tz::UTC, |zone| zone.0);
            let output =
                if unit == EpochUnit::Days { Type::Date } else { Type::Timestamp { precision: None, zoned: true } };
            input.push(Step::FromEpoch { unit, zone }, output);
        }
    }

    fn zone(&self, input: &mut Input) -> Result<()> {
        let paired = self.paired;
        let rule = paired.rule;
        let other = paired.columns[self.side.other()];
        if let Some(zone) = rule.assume_timezone.as_ref().map(|zone| zone.0).filter(|zone| *zone != chrono_tz::UTC) {
            // A pattern's rule is not meant for every text column that it happens to match.
            let is_iso = *input.ty() == Type::Text && (paired.is_named || other.ty.is_instant());
            match *input.ty() {
                Type::Timestamp { precision, zoned: false } => {
                    input.push(Step::AssumeZone(zone), Type::Timestamp { precision, zoned: true });
                }
                _ if is_iso => input.push(Step::AssumeZone(zone), Type::Timestamp { precision: None, zoned: true }),
                _ => {}
            }
        }
        if rule.timezone.is_some() && !input.ty().is_zoned() {
            let advice = "`timezone` only relabels a timestamp that already has a zone or an offset. To give it one, \
                      use `assume_timezone`.";
            return Err(self.refusal("timezone", input.ty(), advice));
        }
        Ok(())
    }

    fn cast(&self, input: &mut Input) -> Result<()> {
        let rule = self.paired.rule;
        if let Some(to) = rule.cast_to {
            let done = convert(input, to, rule.timezone.as_ref().map(|zone| zone.0));
            let place = where_to_convert([self.paired.columns[self.side]]);
            let advice = format!("That type cannot take the cast. Convert the column {place}.");
            done.ok_or_else(|| self.refusal(&format!("cast_to: {to:?}"), input.ty(), &advice))?;
        }
        Ok(())
    }
}

/// Fails where a rule names the column for a setting that fits neither side.
pub fn check_used(inputs: &Pair<Input>, paired: &Paired<'_>) -> Result<()> {
    let takes = |setting: &str| inputs.any(|input| input.steps.iter().any(|typed| typed.step.setting() == setting));
    // A window needs the zone of a column of dates too.
    let is_timestamp = |input: &Input| input.stored.is_instant() || input.stored == Type::Text;
    let rule = paired.rule;
    let unused = [
        ("split", rule.split.is_some() && !takes("split"), "text"),
        ("number_format", rule.number_format.is_some() && !takes("number_format"), "text"),
        ("binary_format", rule.binary_format.is_some() && !takes("binary_format"), "text"),
        ("epoch_unit", rule.epoch_unit.is_some() && !takes("epoch_unit"), "numbers and text"),
        ("assume_timezone", rule.assume_timezone.is_some() && !inputs.any(is_timestamp), "dates and timestamps"),
    ];
    // A text file's type follows from its values, which another day's file may lack.
    let must_fit = paired.is_named && !paired.columns.any(|column| column.is_inferred() || column.ty == Type::Null);
    match unused.into_iter().find(|(_, is_unused, _)| *is_unused && must_fit) {
        Some((setting, _, kind)) => Err(Error::Config(format!(
            "Column '{}' sets `{setting}`, which applies to {kind}, but its types are {} and {}. Remove it.",
            paired.name, inputs.source.stored, inputs.target.stored
        ))),
        None => Ok(()),
    }
}

/// The side whose wall clock meets the other's instants. Text may spell its own offset, and is never in doubt.
pub fn wall_clock(inputs: &Pair<Input>) -> Option<(Side, chrono_tz::Tz)> {
    let zones = inputs.as_ref().map(|input| {
        input.steps.iter().enumerate().find_map(|(at, typed)| match typed.step {
            Step::AssumeZone(zone) if *input.type_after(at) != Type::Text => Some(zone),
            _ => None,
        })
    });
    if !inputs.all(|input| matches!(input.ty(), Type::Timestamp { .. })) {
        return None;
    }
    match (zones.source, zones.target) {
        (Some(zone), None) => Some((Side::Source, zone)),
        (None, Some(zone)) => Some((Side::Target, zone)),
        _ => None,
    }
}

/// Whether `cast_to` takes a column of this type.
pub fn can_cast(from: &Type, to: CastType) -> bool {
    let column = Column { name: String::new(), ty: from.clone(), storage: Storage::Typed };
    convert(&mut Input::unchanged(0, &column), to, None).is_some()
}

/// Adds the step for a `cast_to`, if one is needed. `None` where the type cannot take the cast.
fn convert(input: &mut Input, to: CastType, zone: Option<chrono_tz::Tz>) -> Option<()> {
    if to == CastType::String { to_text(input, zone) } else { cast(input, to) }
}

/// Whether the column can hold one of the sentinels. Text never fits a number or a boolean, so that a rule which other
/// backends refuse does not pass on SQLite.
fn any_fits(sentinels: &[Sentinel], ty: &Type, is_loose: bool) -> bool {
    !fitting(sentinels, ty, is_loose && !ty.is_numeric() && *ty != Type::Boolean).is_empty()
}

/// The sentinels as values that the column can hold. A loose one can hold any text, unparsed.
fn fitting(sentinels: &[Sentinel], ty: &Type, is_loose: bool) -> Vec<Value<'static>> {
    let mut values = Vec::new();
    for Sentinel(sentinel) in sentinels {
        match (fitted(sentinel, ty), sentinel) {
            (Some(value), _) => values.push(value),
            (None, Value::Text(text)) if is_loose => {
                values.push(Value::Unparsed(text.clone()));
                if matches!(ty, Type::Timestamp { .. }) && text == "0000-00-00" {
                    values.push(Value::Unparsed(format!("{text} 00:00:00").into()));
                }
            }
            _ => {}
        }
    }
    values
}

/// The sentinel as a value of the column's type, if it is of that kind.
fn fitted(sentinel: &Value<'static>, ty: &Type) -> Option<Value<'static>> {
    match (sentinel, ty) {
        (Value::Text(_), Type::Text) | (Value::Boolean(_), Type::Boolean) => Some(sentinel.clone()),
        (Value::Text(text), Type::Date) => Value::try_read(text, ty).map(Value::into_owned),
        (Value::Text(text), Type::Timestamp { .. }) => temporal::parse_iso(text).map(|iso| Value::Timestamp(iso.nanos)),
        (Value::Decimal(_), Type::Integer { .. } | Type::Decimal(_)) => Some(sentinel.clone()),
        (Value::Decimal(number), &Type::FLOAT32) => {
            Some(number.to_f32()).filter(|float| float.is_finite()).map(Value::Float32)
        }
        (Value::Decimal(number), Type::Float { .. }) => {
            Some(number.to_f64()).filter(|float| float.is_finite()).map(Value::Float)
        }
        _ => None,
    }
}

fn to_text(input: &mut Input, zone: Option<chrono_tz::Tz>) -> Option<()> {
    let ty = input.ty();
    if ty.is_nested() && *ty != Type::Json || matches!(ty, Type::Binary | Type::Interval) {
        return None;
    }
    if *ty != Type::Text {
        let scale = ty.digits().map_or(0, |(_, scale)| scale);
        let zone = ty.is_zoned().then(|| zone.unwrap_or(chrono_tz::UTC));
        input.push(Step::ToText { scale, zone }, Type::Text);
    }
    Some(())
}

fn cast(input: &mut Input, to: CastType) -> Option<()> {
    let from = input.ty();
    let is_number = from.is_numeric() || *from == Type::Boolean;
    let is_moment = from.is_instant() || matches!(from, Type::Text | Type::Integer { .. });
    let output = match (to, from) {
        (CastType::Int64, Type::Integer { bits: None | Some(..=32), .. } | &Type::INT64)
        | (CastType::Float64, Type::Float { bits: None | Some(64) })
        | (CastType::Boolean, Type::Boolean)
        | (CastType::Date, Type::Date)
        | (CastType::Decimal, Type::Integer { .. } | Type::Decimal(_))
        | (CastType::Datetime, Type::Timestamp { zoned: false, .. }) => return Some(()),
        (CastType::Int64, _) if is_number || is_moment => Type::INT64,
        (CastType::Float64, _) if is_number || *from == Type::Text => Type::FLOAT64,
        (CastType::Decimal, _) if is_number || *from == Type::Text => Type::Decimal(None),
        (CastType::Boolean, _) if is_number => Type::Boolean,
        (CastType::Date, _) if is_moment => Type::Date,
        (CastType::Datetime, &Type::Timestamp { precision, .. }) => Type::Timestamp { precision, zoned: false },
        (CastType::Datetime, _) if is_moment => Type::Timestamp { precision: None, zoned: false },
        _ => return None,
    };
    input.push(Step::Cast(to), output);
    Some(())
}
