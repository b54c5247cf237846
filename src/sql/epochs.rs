//! `epoch_unit` in SQL, for whole numbers of any unit down to microseconds.

use std::ops::Range;

use sea_query::ExprTrait;

use super::steps::Translator;
use super::writer::{Sql, case, null, number, refuse};
use crate::config::EpochUnit;
use crate::sql::dialect::Op;
use crate::table::value::temporal::ORDINARY_YEARS;

const MICROSECOND: i128 = 1000;

/// The date or the UTC timestamp that the current count stands for. One outside the years 1000 to 9999 is doubtful.
pub fn parse(translator: &mut Translator, unit: EpochUnit) -> Sql {
    if !translator.chain.current.ty.is_whole() {
        return refuse("only whole numbers are counted from 1970 in SQL");
    }
    if unit == EpochUnit::Nanoseconds {
        return refuse("its arithmetic drops nanoseconds");
    }
    let writer = translator.writer;
    let count = translator.chain.settle();
    let Range { start, end } = ORDINARY_YEARS;
    let is_ordinary = count.clone().gte(number(start / unit.nanos())).and(count.clone().lt(number(end / unit.nanos())));
    translator.chain.current.add_doubt(is_ordinary.clone().not());
    let timestamp = writer.call(Op::FromEpoch, [&count, &number(unit.nanos() / MICROSECOND)])?;
    let value = if unit == EpochUnit::Days { writer.call(Op::TimestampToDate, [&timestamp])? } else { timestamp };
    Ok(case([(is_ordinary, value)], null()))
}
