//! A backend's own hash of one column, which only the same dialect computes alike.
//!
//! A row's hash is a hash of its columns' hashes, joined by exclusive or. Each column has a seed of its own and a number
//! of its own for NULL, so values cannot trade places, and the changes in two columns do not cancel.

use sea_query::Expr;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::writer::{Sql, Writer, coalesce, number, refuse};
use crate::table::types::Type;

/// The hash of a value of this type, in the column at this place. It is never NULL.
pub fn column_hash(writer: Writer, value: &Expr, ty: &Type, place: usize) -> Sql {
    let Some(hashes) = &writer.dialect.column_hashes else { return refuse("it has no hash of its own") };
    let pattern = match ty {
        Type::Boolean => &hashes.boolean,
        Type::Integer { bits: Some(..=32), .. } | &Type::INT64 => &hashes.integer,
        Type::Decimal(Some(_)) => &hashes.decimal,
        Type::Float { .. } => &hashes.float,
        Type::Text => &hashes.text,
        Type::Date => &hashes.date,
        Type::Timestamp { zoned: false, .. } => &hashes.timestamp,
        _ => &hashes.other,
    };
    let arbitrary = |purpose: &[u8]| xxh3_64_with_seed(purpose, place as u64) >> 1;
    let arguments = [format!("({})", writer.render(value)), arbitrary(b"seed").to_string(), place.to_string()];
    Ok(coalesce(writer.pattern(pattern, &arguments), number(arbitrary(b"null"))))
}
