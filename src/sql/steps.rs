//! The plan's steps as SQL.
//!
//! A step computes the values that it is sure of, and marks the rest as doubtful. No answer is
//! taken from a doubtful value.

use indexmap::IndexMap;
use sea_query::{Expr, ExprTrait};

use super::encoding::{exact_float, own_text};
use super::side::{Chain, Operand, SqlTable};
use super::writer::{Refusal, Sql, Writer, abs, case, coalesce, name, null, number, refuse, text, user_text};
use super::{datetimes, decimals, epochs, regex, zones};
use crate::base::pair::Side;
use crate::config::{CastType, WhitespaceMode};
use crate::plan::{ColumnPlan, Comparator, Step, TypedStep};
use crate::sql::dialect::{Op, fill};
use crate::table::types::Type;
use crate::table::value::Value;

/// The column after its first `steps` steps. The first slot also takes the doubts of the table's narrowing.
pub fn chain(table: &SqlTable, column: &ColumnPlan, side: Side, slot: usize, steps: usize) -> Sql<Chain> {
    let mut stored = table.stored(&column.inputs[side]);
    if let Some(doubt) = table.narrowing.doubt.as_ref().filter(|_| slot == 0) {
        stored.add_doubt(name(format!("({doubt})")));
    }
    translate(table.writer(), Chain::new(slot, stored), column, side, steps)
}

/// A first slot for a statement that reads no column.
pub fn nothing(table: &SqlTable) -> Chain {
    let doubt = table.narrowing.doubt.as_ref().map(|doubt| name(format!("({doubt})")));
    Chain::new(0, Operand { doubt, ..Operand::plain(number(1), Type::INT64) })
}

/// The column after all its steps, as one expression over the stored columns.
pub fn inline(table: &SqlTable, column: &ColumnPlan, side: Side) -> Sql<Operand> {
    let mut chain = Chain::new(0, table.stored(&column.inputs[side]));
    chain.is_inline = true;
    Ok(translate(table.writer(), chain, column, side, column.inputs[side].steps.len())?.current)
}

fn translate(writer: Writer, chain: Chain, column: &ColumnPlan, side: Side, steps: usize) -> Sql<Chain> {
    /// The most SQL in an inline chain, each of whose steps repeats the one before it.
    const LONGEST_INLINE: usize = 100_000;
    let input = &column.inputs[side];
    let other = &column.inputs[side.other()];
    let is_exact = column.comparator == Comparator::Equal;
    let mut translator = Translator {
        writer,
        may_join: !chain.is_inline && column.joins_its_map,
        chain,
        is_like_other_side: input.stored == other.stored
            && input.steps == other.steps
            && !input.is_loose
            && !other.is_loose,
        doubts_repeated_hours: column.wall_clock.is_some() && !is_exact,
    };
    for TypedStep { step, output } in &input.steps[..steps] {
        let about = |refusal: Refusal| refusal.about(&column.name, step.setting());
        let value = translator.apply(step).map_err(about)?;
        if translator.chain.is_inline && writer.render(&value).len() > LONGEST_INLINE {
            return Err(about(Refusal("the rules are too long to pick rows by".into())));
        }
        let is_in_utc = matches!(step, Step::AssumeZone(_) | Step::FromEpoch { .. }) && output.is_zoned();
        let ty = if is_in_utc { zones::in_utc(output) } else { output.clone() };
        translator.chain.current.value = value;
        translator.chain.current.ty = ty;
    }
    if let Some((_, zone)) = column.wall_clock.filter(|(clock, _)| *clock != side && is_exact)
        && steps == input.steps.len()
    {
        zones::to_first_pass(&mut translator, zone)
            .map_err(|refusal| refusal.about(&column.name, "assume_timezone"))?;
    }
    Ok(translator.chain)
}

impl Refusal {
    pub fn about(self, column: &str, setting: &str) -> Self {
        Self(format!("for {setting} on column '{column}', {}", self.0))
    }
}

impl Writer {
    /// Whether the text matches a pattern in Rust's syntax.
    pub fn matches(&self, value: &Expr, pattern: &str) -> Sql {
        self.call(Op::RegexMatches, [value, &text(&regex::test_pattern(pattern, self.regex_style()?)?)])
    }

    /// Whether `FloatText` spells this double.
    pub fn has_plain_spelling(&self, float: &Expr) -> Sql {
        Ok(abs(float).gte(self.float(1e-4)?).and(abs(float).lt(self.float(1e15)?)))
    }
}

pub const UUID: &str = "^[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}$";

/// Applies one side's steps to a column, one after another.
pub struct Translator {
    pub writer: Writer,
    pub chain: Chain,
    /// Both sides spell a value that fails a cast in the same way, whichever way that is.
    is_like_other_side: bool,
    /// A long `value_map` may be a join, and not a `CASE`.
    may_join: bool,
    /// A time in a wall clock's repeated hour is doubtful, since a tolerance would have to be tried on both its
    /// instants.
    pub doubts_repeated_hours: bool,
}

impl Translator {
    /// The current value after this step.
    fn apply(&mut self, step: &Step) -> Sql {
        let writer = self.writer;
        match step {
            Step::NullIf(sentinels) => self.null_if(sentinels),
            Step::Replace(replacement) => {
                let (pattern, with) = regex::substitution(replacement, writer.regex_style()?)?;
                let of_empty = user_text(&replacement.pattern.replace_all("", &replacement.with))?;
                writer.call(
                    Op::RegexReplace,
                    [&self.chain.settle(), &user_text(&pattern)?, &user_text(&with)?, &of_empty],
                )
            }
            Step::Trim(mode) => self.trim(*mode),
            Step::Lowercase => self.lowercase(),
            Step::Map(entries) => self.map(entries),
            Step::ToText { zone, .. } => self.spell(*zone),
            Step::PadZeros(width) => writer.call(Op::PadZeros, [&self.chain.settle(), &number(width)]),
            Step::ParseDatetime(format) => datetimes::parse_with_format(self, format),
            Step::Split(separator) => writer.call(Op::Split, [&self.chain.settle(), &user_text(separator)?]),
            Step::ParseNumber(format) => decimals::parse_with_format(self, format),
            Step::FromEpoch { unit, .. } => epochs::parse(self, *unit),
            Step::FromBase64 => refuse("base64 is only decoded locally"),
            Step::Unpad(_) | Step::ParseMoney | Step::ParseArray { .. } => refuse("only a file holds such text"),
            Step::AssumeZone(zone) => zones::assume(self, *zone),
            Step::Cast(CastType::Decimal) => decimals::cast(self),
            Step::Cast(to) => self.cast(*to),
            Step::BytesToUuid => self.bytes_to_uuid(),
            Step::BitsToNumber | Step::ToBits(_) => refuse("bits are only converted locally"),
            Step::FoldUuid => {
                let value = self.chain.settle();
                Ok(case([(writer.matches(&value, UUID)?, sea_query::Func::lower(value.clone()).into())], value))
            }
        }
    }

    fn trim(&mut self, mode: WhitespaceMode) -> Sql {
        let writer = self.writer;
        let spaces = text(&('\0'..='\u{3000}').filter(|c| c.is_whitespace()).collect::<String>());
        let class = writer.regex_style().and_then(|style| regex::test_pattern(r"\s", style));
        let class = text(&class.unwrap_or_default());
        let mut value = self.chain.current.value.clone();
        for (op, spared_under) in [(Op::TrimLeft, WhitespaceMode::Right), (Op::TrimRight, WhitespaceMode::Left)] {
            if mode == spared_under {
                continue;
            }
            if writer.repeats_argument(op) {
                self.chain.current.value = value;
                value = self.chain.settle();
            }
            value = writer.call(op, [&value, &spaces, &class])?;
        }
        Ok(value)
    }

    fn lowercase(&mut self) -> Sql {
        let writer = self.writer;
        let value = self.chain.settle();
        if let Some(class) = &writer.dialect.doubtful_lowercase {
            // The length test spares ASCII text the search.
            let is_wide = writer.call(Op::ByteLength, [&value])?.gt(writer.call(Op::Length, [&value])?);
            let doubt = match writer.matches(&value, class) {
                Ok(has_doubtful_character) => is_wide.and(has_doubtful_character),
                Err(_) => is_wide,
            };
            self.chain.current.add_doubt(doubt);
        }
        writer.call(Op::Lowercase, [&value])
    }

    fn map(&mut self, entries: &IndexMap<String, String>) -> Sql {
        let writer = self.writer;
        let value = self.chain.settle();
        let entries =
            entries.iter().map(|(from, to)| Ok([user_text(from)?, user_text(to)?])).collect::<Sql<Vec<_>>>()?;
        let Some(pattern) = writer.dialect.text_pairs.as_ref().filter(|_| self.may_join) else {
            let branch = |[from, to]: [Expr; 2]| Ok((writer.same_text(&value, &from)?, to));
            return Ok(case(entries.into_iter().map(branch).collect::<Sql<Vec<_>>>()?, value));
        };
        let rows = entries.iter().map(|[from, to]| format!("({}, {})", writer.render(from), writer.render(to)));
        let [table, from, to] = ["veridelta_map", "from", "to"].map(|word| format!("{word}_{}", self.chain.slot));
        let is_entry = writer.render(&writer.same_text(&name(&from), &value)?);
        let pairs = fill(pattern, &[Vec::from_iter(rows).join(", "), table, from, to.clone()]);
        self.chain.join(format!("\n  LEFT JOIN {pairs} ON {is_entry}"));
        Ok(case([(name(&to).is_null(), value)], name(to)))
    }

    fn bytes_to_uuid(&mut self) -> Sql {
        /// Where each of a UUID's groups starts in the bytes' text, and its length.
        const GROUPS: [(usize, usize); 5] = [(3, 8), (11, 4), (15, 4), (19, 4), (23, 12)];
        let writer = self.writer;
        self.chain.current.value = own_text(writer, &self.chain.current)?;
        let hexadecimal = self.chain.settle();
        let mut parts = Vec::new();
        for (start, length) in GROUPS {
            parts.extend([text("-"), writer.call(Op::Substring, [&hexadecimal, &number(start), &number(length)])?]);
        }
        let is_uuid = writer.call(Op::Length, [&hexadecimal])?.eq(number(34));
        Ok(case([(is_uuid, writer.concat(&parts[1..])?)], hexadecimal))
    }

    fn null_if(&mut self, sentinels: &[Value<'static>]) -> Sql {
        let writer = self.writer;
        let value = self.chain.settle();
        let literal = |sentinel: &Value<'_>| match (sentinel, sentinel.as_float()) {
            (_, Some(float)) => exact_float(writer, &writer.float(float)?),
            (Value::Boolean(bit), _) => writer.exact_text(&text(if *bit { "1" } else { "0" })),
            _ => writer.exact_text(&user_text(&sentinel.spelled())?),
        };
        let (misfits, sentinels): (Vec<_>, Vec<_>) =
            sentinels.iter().partition(|sentinel| matches!(sentinel, Value::Unparsed(_)));
        if let Some(unparsed) = self.chain.current.unparsed.clone().filter(|_| !misfits.is_empty()) {
            let is_listed =
                writer.exact_text(&unparsed)?.is_in(misfits.into_iter().map(literal).collect::<Sql<Vec<_>>>()?);
            self.chain.current.unparsed = Some(case([(is_listed, null())], unparsed));
        }
        if sentinels.is_empty() {
            return Ok(value);
        }
        // A number's text takes no literal that the column's type might not hold.
        let tested = if self.chain.current.ty.is_float() {
            exact_float(writer, &value)?
        } else {
            writer.exact_text(&own_text(writer, &self.chain.current)?)?
        };
        Ok(case([(tested.is_in(sentinels.into_iter().map(literal).collect::<Sql<Vec<_>>>()?), null())], value))
    }

    /// The current value as the text that `Step::ToText` gives.
    pub fn spell(&mut self, zone: Option<chrono_tz::Tz>) -> Sql {
        let writer = self.writer;
        let value = self.chain.settle();
        match self.chain.current.ty {
            Type::FLOAT32 => refuse("it does not spell single-precision floats as Veridelta does"),
            Type::Float { .. } => {
                let is_zero = value.clone().eq(number(0));
                self.chain.current.add_doubt(is_zero.clone().or(writer.has_plain_spelling(&value)?).not());
                Ok(case([(is_zero, text("0.0"))], writer.call(Op::FloatText, [&value])?))
            }
            Type::Timestamp { .. } => datetimes::padded_text(self, zone),
            Type::Json => Ok(value),
            _ => super::encoding::natural_text(writer, &self.chain.current),
        }
    }

    fn cast(&mut self, to: CastType) -> Sql {
        let writer = self.writer;
        let value = self.chain.settle();
        let from = self.chain.current.ty.clone();
        let own = own_text(writer, &self.chain.current)?;
        match (to, &from) {
            (CastType::Int64, Type::Boolean) => writer.call(Op::BooleanToInteger, [&value]),
            (CastType::Int64, Type::Text) => {
                let parsed = writer.call(Op::ParseInteger, [&value])?;
                self.parse(
                    writer.matches(&value, "^[+-]?[0-9]{1,18}$")?,
                    parsed,
                    writer.matches(&value, r"^[+-]?[0-9.]+$")?,
                )
            }
            (CastType::Int64, _) if from.is_numeric() => {
                let whole =
                    writer.call(if from.is_float() { Op::FloatToInteger } else { Op::DecimalToInteger }, [&value])?;
                let failed = whole.clone().is_null().and(value.is_not_null());
                match self.is_like_other_side {
                    true => self.add_unparsed(failed, own),
                    false => self.chain.current.add_doubt(failed),
                }
                Ok(whole)
            }
            (CastType::Float64, Type::Float { .. }) => Ok(value),
            (CastType::Float64, Type::Text) => {
                // Bounded, since an engine may raise an error on a number past the range of a double.
                let sure = r"^[+-]?(?:[0-9]{1,100}(?:\.[0-9]{0,100})?|\.[0-9]{1,100})(?:[eE][+-]?[0-9]{1,2})?$";
                let possible = r"^[+-]?(?:[0-9.]+(?:[eE][+-]?[0-9]+)?|(?i-u:nan|inf|infinity))$";
                self.parse(
                    writer.matches(&value, sure)?,
                    writer.call(Op::ParseFloat, [&value])?,
                    writer.matches(&value, possible)?,
                )
            }
            (CastType::Float64, _) => {
                let is_long = writer.call(Op::Length, [&own])?.gt(number(300));
                if from.digits().is_none_or(|(whole, scale)| whole + scale > 290) {
                    self.chain.current.add_doubt(is_long.clone());
                }
                Ok(case([(is_long, null())], writer.call(Op::ParseFloat, [&own])?))
            }
            (CastType::Boolean, _) => writer.call(Op::ToBoolean, [&own.ne(text("0"))]),
            (CastType::Date | CastType::Datetime, Type::Text | Type::Date | Type::Timestamp { .. }) => {
                let timestamp = match from {
                    Type::Text => datetimes::parse_iso(self)?,
                    _ => super::encoding::naive_timestamp(writer, &self.chain.current)?,
                };
                if to == CastType::Date { writer.call(Op::TimestampToDate, [&timestamp]) } else { Ok(timestamp) }
            }
            _ => refuse(format!("a cast from {from} to {to:?} is only done locally")),
        }
    }

    /// Parses the settled text. It becomes `parsed` where that `is_sure`, doubtful where else it
    /// `may_parse`, and unparsed everywhere else.
    pub fn parse(&mut self, is_sure: Expr, parsed: Expr, may_parse: Expr) -> Sql {
        let value = self.chain.current.value.clone();
        self.add_unparsed(is_sure.clone().not(), value);
        self.chain.current.add_doubt(is_sure.clone().not().and(may_parse));
        Ok(case([(is_sure, parsed)], null()))
    }

    /// Makes the value unparsed, with this spelling, where `failed` holds and it is not unparsed already.
    pub fn add_unparsed(&mut self, failed: Expr, spelling: Expr) {
        let new = case([(failed, spelling)], null());
        let unparsed = &mut self.chain.current.unparsed;
        *unparsed = Some(match unparsed.take() {
            Some(earlier) => coalesce(earlier, new),
            None => new,
        });
    }
}
