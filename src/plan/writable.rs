//! What to write into a target's column so that it matches a source's value.

use super::apply::{apply, apply_all, is_match};
use super::{ColumnPlan, Step, encodings};
use crate::base::pair::Pair;
use crate::table::types::Type;
use crate::table::value::{Exact, Value, wall_clock};

/// The first form of the source's stored value that the target `holds` and the rules then accept.
pub fn matching_value(
    column: &ColumnPlan,
    stored: &Value<'static>,
    holds: impl Fn(&Value<'static>) -> bool,
) -> Option<Value<'static>> {
    let steps = &column.inputs.source.steps;
    let target = &column.inputs.target;
    let compared = apply_all(stored.clone(), steps).into_owned();
    let only_forgives = |step: &Step| matches!(step, Step::Lowercase | Step::Trim(_));
    let changing = steps.iter().map(|typed| &typed.step).filter(|step| !only_forgives(step));
    let respelled = changing.fold(stored.clone(), |value, step| apply(value, step).into_owned());
    // Where text stays the source's own, a rule that only forgives must not alter it.
    let is_mapped =
        |step: &Step| matches!(step, Step::Map(map) if map.values().any(|to| compared == Value::Text(to.into())));
    let is_replaced = !matches!(compared, Value::Text(_)) || steps.iter().any(|typed| is_mapped(&typed.step));
    let on_the_clock = target.steps.iter().find_map(|typed| match (&typed.step, compared.as_instant()) {
        (Step::AssumeZone(zone), Some(instant)) => {
            Some(Value::Timestamp(instant.saturating_add(wall_clock::offset_at(instant, *zone))))
        }
        _ => None,
    });
    let is_of_bits = target.steps.iter().any(|typed| matches!(typed.step, Step::ToBits(_)));
    let of_bits = is_of_bits.then(|| apply(compared.clone(), &Step::BitsToNumber).into_owned());
    let encoded = encoded(column, &compared);
    let replaced = is_replaced.then(|| compared.clone());
    // The forms to try, best first.
    let forms = [of_bits, encoded, Some(stored.clone()), Some(respelled), replaced, on_the_clock];
    let mut exact = Vec::from_iter(forms.iter().flatten().map(|value| value.clone().conformed(&target.stored)));
    // Text in a column of another type is the last resort.
    exact.sort_by_key(|value| matches!(value, Value::Unparsed(_)));
    let nearest = forms.iter().flatten().filter_map(|value| nearest(value, &target.stored));
    exact
        .into_iter()
        .chain(nearest)
        .find(|value| holds(value) && is_match(column, &compared, &apply_all(value.clone(), &target.steps)))
}

/// The value in the form that the target's `epoch_unit` or `binary_format` reads, if it has either.
fn encoded(column: &ColumnPlan, compared: &Value<'static>) -> Option<Value<'static>> {
    let Pair { source, target } = &column.inputs;
    // Where the source has the counts, text in the target is the side that spells its times in ISO.
    let holds_iso = source.stored.is_numeric() && target.stored == Type::Text;
    target.steps.iter().find_map(|typed| match typed.step {
        Step::FromEpoch { .. } if holds_iso && compared.as_instant().is_some() => {
            Some(Value::Text(compared.shown(&typed.output).into_owned().into()))
        }
        Step::FromEpoch { unit, .. } => encodings::to_epoch(compared, unit),
        Step::FromBase64 => encodings::to_base64(compared),
        _ => None,
    })
}

/// The value of this type that a tolerance is most likely to accept.
fn nearest(value: &Value<'_>, ty: &Type) -> Option<Value<'static>> {
    let float = value.as_float().or_else(|| value.as_exact().map(Exact::to_f64));
    match (value, ty) {
        (Value::Timestamp(nanos), Type::Timestamp { precision: Some(digits @ ..9), .. }) => {
            let unit = 10_i128.pow(9 - u32::from(*digits));
            nanos.checked_sub(nanos.rem_euclid(unit)).map(Value::Timestamp)
        }
        (&Value::Boolean(flag), _) => Some(Value::Integer(Exact::new(flag.into(), 0)).conformed(ty)),
        (_, &Type::FLOAT32) => Some(Value::Float32(float? as f32)),
        (_, Type::Float { .. }) => Some(Value::Float(float?)),
        _ => {
            let number = match value.as_exact() {
                Some(number) => number.clone(),
                None => Exact::shortest(float.filter(|float| float.is_finite())?)?,
            };
            let (_, scale) = ty.digits()?;
            let half = Exact::new(if number < Exact::ZERO { -5 } else { 5 }, scale + 1);
            Some(Value::Decimal(number.plus(&half).truncated(scale)).conformed(ty))
        }
    }
}
