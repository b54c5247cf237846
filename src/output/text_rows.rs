//! Rows as CSV, JSON or NDJSON.
//!
//! Polars's writers would turn NaN into null, and stop at lists, intervals and far dates.

use std::borrow::Cow;
use std::io::{self, Write};

use rayon::prelude::*;

use crate::base::error::Result;
use crate::config::OutputFormat;
use crate::table::frame::{self, Batch, Cells};
use crate::table::types::Type;
use crate::table::value::temporal::{self, Layout};
use crate::table::value::{Numeral, Value};

pub(super) const CELLS_PER_STEP: usize = 1 << 18;

pub fn write(
    names: &[String],
    types: &[Type],
    batches: impl Iterator<Item = Result<Batch>>,
    format: OutputFormat,
    out: &mut dyn Write,
) -> io::Result<()> {
    let labels: Vec<String> = names.iter().map(|name| Value::Text(name.into()).to_json() + ":").collect();
    let (start, between, end): (Cow<'_, str>, _, _) = match format {
        OutputFormat::Csv => {
            let header = names.iter().map(|name| csv_field(&Value::Text(name.into()), &Type::Text).into_owned());
            ((header.collect::<Vec<_>>().join(",") + "\n").into(), "\n", "\n")
        }
        OutputFormat::Json => ("[\n".into(), ",\n", "\n]\n"),
        _ => ("".into(), "\n", "\n"),
    };
    let line = |cells: &[Cells], row: usize| {
        let mut line = String::new();
        for (at, (cells, ty)) in cells.iter().zip(types).enumerate() {
            let value = cells.get(row);
            let comma = if at == 0 { "" } else { "," };
            match format {
                OutputFormat::Csv => line.extend([comma, &csv_field(&value, ty)]),
                _ => line.extend([comma, &labels[at], &json_field(&value, ty)]),
            }
        }
        if format == OutputFormat::Csv { line } else { format!("{{{line}}}") }
    };
    let mut lead: &str = &start;
    for batch in batches {
        let batch = batch?;
        let cells = frame::cells(&batch, types)?;
        let height = frame::height(&batch);
        let step = CELLS_PER_STEP.div_ceil(names.len());
        for first in (0..height).step_by(step) {
            let rows = (first..height.min(first + step)).into_par_iter();
            for line in rows.map(|row| line(&cells, row)).collect::<Vec<_>>() {
                write!(out, "{}{line}", std::mem::replace(&mut lead, between))?;
            }
        }
    }
    out.write_all(end.as_bytes())
}

pub(super) fn json_field(value: &Value<'_>, ty: &Type) -> String {
    let text = match value {
        Value::Binary(bytes) => hex::encode(bytes).into(),
        Value::Timestamp(nanos) if ty.is_zoned() => temporal::iso_text(*nanos, Layout::Shortest, true).into(),
        // Many JSON readers would round it as a number.
        Value::Integer(_) | Value::Decimal(_) if matches!(ty, Type::Decimal(_)) => value.shown(ty),
        _ => return value.to_json(),
    };
    Value::Text(text).to_json()
}

/// A value as a field of CSV. NULL is an empty field, and the empty text is `""`.
pub(super) fn csv_field<'v>(value: &'v Value<'_>, ty: &Type) -> Cow<'v, str> {
    let text = match value {
        Value::Null => return "".into(),
        Value::Binary(bytes) => hex::encode(bytes).into(),
        Value::Timestamp(nanos) => temporal::iso_text(*nanos, Layout::Padded, ty.is_zoned()).into(),
        Value::Text(text) | Value::Json(text) | Value::Unparsed(text) if is_formula(text) => format!("'{text}").into(),
        _ => value.shown(ty),
    };
    // A spreadsheet may split at semicolons or tabs, and find a formula after one.
    if text.is_empty() || text.contains([',', '"', '\n', '\r', ';', '\t']) {
        return format!("\"{}\"", text.replace('"', "\"\"")).into();
    }
    text
}

/// Whether a spreadsheet would run the text as a formula.
pub(super) fn is_formula(text: &str) -> bool {
    let starts_like_one = text.starts_with(['\t', '\r']) || text.trim_start().starts_with(['=', '+', '-', '@']);
    starts_like_one && Numeral::scan(text).is_none()
}
