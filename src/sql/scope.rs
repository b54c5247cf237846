//! Narrows a side to the rows of a window and a sample, so that every statement on it reads only those.

use sea_query::{BinOper, Expr, ExprTrait};

use super::classes::{Class, groupable, whole_key};
use super::compare::comparable;
use super::constants::Timed;
use super::encoding::key_text;
use super::scans::{backend_hash, count, has_unique_key};
use super::scored::is_key_computed;
use super::side::{Operand, SqlTable};
use super::writer::{Refusal, Sql, Writer, combine, name, number, refuse, text};
use super::{Statement, steps};
use crate::base::pair::{Pair, Side};
use crate::config::{Keying, Sample};
use crate::plan::{Plan, WindowPlan};
use crate::sql::dialect::Op;
use crate::table::types::Type;

/// How one side is narrowed.
#[derive(Clone, Copy)]
pub struct Scoping<'a> {
    pub plan: &'a Plan,
    pub side: Side,
    pub table: &'a SqlTable,
    /// The other side, where one statement can read both. Without it, the window goes by this side's rows alone.
    pub other: Option<&'a SqlTable>,
}

/// The tests of one row against a window.
struct RowTests {
    is_inside: Expr,
    /// `None` where the window has no end.
    is_late: Option<Expr>,
    doubt: Option<Expr>,
}

impl RowTests {
    fn new(table: &SqlTable, window: &WindowPlan, side: Side) -> Sql<Self> {
        let timed = Timed::new(table, &window.column, side)?;
        let has_begun = window.since.as_ref().map(|edge| timed.reaches(edge)).transpose()?;
        let is_in_time = window.until.as_ref().map(|edge| timed.is_before(edge)).transpose()?;
        let is_far_ahead = window.far_future.as_ref().map(|edge| timed.reaches(edge)).transpose()?;
        let is_never_late = Vec::from_iter(timed.is_unparsed().into_iter().chain(is_far_ahead));
        let is_in_time = is_in_time.map(|test| is_never_late.iter().cloned().fold(test, ExprTrait::or));
        let is_between = has_begun.into_iter().chain(is_in_time).reduce(ExprTrait::and);
        let has_ended = window.until.as_ref().map(|edge| timed.reaches(edge)).transpose()?;
        Ok(Self {
            is_inside: is_between.into_iter().fold(timed.is_timeless(), |timeless, between| between.or(timeless)),
            is_late: has_ended.map(|late| is_never_late.into_iter().fold(late, |late, exempt| late.and(exempt.not()))),
            doubt: timed.doubt(),
        })
    }
}

impl Scoping<'_> {
    /// The window, where a row can be brought in or left out by another row of its key.
    fn window_by_key(&self) -> Option<&WindowPlan> {
        let is_alone = self.other.is_none() && has_unique_key(self.table, self.plan, self.side);
        self.plan.window.as_ref().filter(|window| !window.is_key && !is_alone)
    }

    /// Counts the rows that decide the window and have NULL in their key. `None` where `narrowed` need not know.
    pub fn null_keys(&self) -> Sql<Option<Statement>> {
        let Self { plan, side, table, .. } = *self;
        let may_be_null = plan.keying != Keying::Keyless && !has_unique_key(table, plan, side);
        let Some(window) = self.window_by_key().filter(|_| may_be_null) else { return Ok(None) };
        let RowTests { is_inside, is_late, .. } = RowTests::new(table, window, side)?;
        let deciding = is_late.filter(|_| window.since.is_none()).unwrap_or(is_inside);
        let nulls = inline_keys(table, plan, side)?.into_iter().map(|key| key.value.is_null());
        let has_null = combine(nulls.collect(), BinOper::Or);
        has_null.map(|has_null| count(&table.filtered(&deciding.and(has_null)), side)).transpose()
    }

    /// A row of which the backend is unsure is kept, and has a doubtful key. Keys join with a plain `=`, which an
    /// index can serve, unless `pairs_nulls`.
    pub fn narrowed(&self, pairs_nulls: bool) -> Sql<SqlTable> {
        let Self { plan, side, table, .. } = *self;
        let writer = table.writer();
        let mut narrowing = table.narrowing.clone();
        let mut conditions = Vec::new();
        let mut doubts = Vec::new();
        if let Some(window) = &plan.window {
            let about = |refusal: Refusal| refusal.about(&window.column.name, "the `window`");
            let tests = RowTests::new(table, window, side).map_err(about)?;
            narrowing.doubt = tests.doubt.as_ref().map(|doubt| writer.render(doubt));
            doubts.extend(tests.doubt);
            if self.window_by_key().is_some() {
                doubts.extend(inline_keys(table, plan, side)?.into_iter().filter_map(|key| key.doubt));
                if self.other.is_none() && !doubts.is_empty() {
                    return Err(about(Refusal("it may be unsure which rows share a key".into())));
                }
                conditions.extend(self.join_keys(window, pairs_nulls, &mut narrowing.joins).map_err(about)?);
            } else {
                conditions.push(tests.is_inside);
            }
        }
        if let Some(sample) = plan.sample {
            let keys = plan.sampled_keys().into_iter().map(|at| steps::inline(table, &plan.keys[at], side));
            let keys = keys.collect::<Sql<Vec<_>>>()?;
            conditions.push(sample_part(writer, plan.keying, &keys, sample)?.lt(number(sample.parts())));
            doubts.extend(keys.into_iter().filter_map(|key| key.doubt));
        }
        let condition = combine(conditions, BinOper::And).map(|all| doubts.into_iter().fold(all, ExprTrait::or));
        narrowing.conditions.extend(condition.map(|condition| writer.render(&condition)));
        Ok(SqlTable { narrowing, ..table.clone() })
    }

    /// Joins the keys that have a row inside the window, and those of them that have a late one. Returns what a row
    /// must then meet.
    fn join_keys(&self, window: &WindowPlan, pairs_nulls: bool, joins: &mut String) -> Sql<Vec<Expr>> {
        let tables = Pair::from_fn(|side| if side == self.side { Some(self.table) } else { self.other });
        let writer = self.table.writer();
        let terms = &self.key_terms(tables, pairs_nulls)?;
        let mut inside = KeyList::new("inside", writer, terms);
        let mut late = KeyList::new("late", writer, terms);
        let readable = Side::BOTH.into_iter().filter_map(|side| Some((side, tables[side]?)));
        for (side, table) in readable.clone().filter(|_| window.since.is_some()) {
            inside.add(side, &table.filtered(&RowTests::new(table, window, side)?.is_inside));
        }
        for (side, table) in readable {
            let Some(is_late) = RowTests::new(table, window, side)?.is_late else { continue };
            // Most of a table is late for a window far in the past, and only these keys matter.
            let mut rows =
                table.filtered(&inside.key().into_iter().fold(is_late, |late, key| late.and(key.is_not_null())));
            rows.narrowing.joins = inside.join(side);
            late.add(side, &rows);
        }
        *joins = inside.join(self.side) + &late.join(self.side);
        Ok(inside.key().map(ExprTrait::is_not_null).into_iter().chain(late.key().map(ExprTrait::is_null)).collect())
    }

    /// For each side, the expressions that are all equal exactly when two keys are.
    fn key_terms(&self, tables: Pair<Option<&SqlTable>>, pairs_nulls: bool) -> Sql<Pair<Vec<Expr>>> {
        let writer = self.table.writer();
        let plan = self.plan;
        let reader = |side: Side| tables[side].map_or((self.table, self.side), |table| (table, side));
        let keys = Pair::try_from_fn(|side| inline_keys(reader(side).0, plan, reader(side).1))?;
        let pairs = Vec::from_iter((0..plan.keys.len()).map(|at| keys.as_ref().map(|keys| keys[at].clone())));
        if plan.keying == Keying::Keyless {
            for (column, side, key) in plan
                .keys
                .iter()
                .zip(&pairs)
                .flat_map(|(column, pair)| Side::BOTH.map(|side| (column, reader(side).1, &pair[side])))
            {
                if Class::of(writer, column, side, key)?.is_inexact.is_some() {
                    return refuse(format!(
                        "with no key it cannot find all the values that equal one of '{}'",
                        column.name
                    ));
                }
            }
        } else if !is_key_computed(writer, &pairs, pairs_nulls) {
            let values = pairs.iter().map(|pair| comparable(writer, pair)).collect::<Sql<Option<Vec<_>>>>()?;
            if let Some(values) = values {
                return Ok(Pair::from_fn(|side| values.iter().map(|pair| pair[side].clone()).collect()));
            }
        }
        Pair::try_from_fn(|side| Ok(vec![groupable(writer, &whole_key(writer, plan, reader(side).1, &keys[side])?)?]))
    }
}

/// The distinct keys of some rows, as a table to join.
struct KeyList<'a> {
    word: &'static str,
    writer: Writer,
    terms: &'a Pair<Vec<Expr>>,
    selects: Vec<String>,
}

impl<'a> KeyList<'a> {
    fn new(word: &'static str, writer: Writer, terms: &'a Pair<Vec<Expr>>) -> Self {
        Self { word, writer, terms, selects: Vec::new() }
    }

    fn columns(&self) -> Vec<String> {
        (0..self.terms.source.len()).map(|at| format!("veridelta_{}_{at}", self.word)).collect()
    }

    fn add(&mut self, side: Side, rows: &SqlTable) {
        let terms = self.terms[side].iter().zip(self.columns()).map(|(term, alias)| self.writer.aliased(term, &alias));
        self.selects.push(format!("SELECT {} FROM {}", Vec::from_iter(terms).join(", "), rows.rows_clause()));
    }

    /// NULL on a row whose key is not listed. `None` where nothing was added.
    fn key(&self) -> Option<Expr> {
        self.columns().into_iter().next().filter(|_| !self.selects.is_empty()).map(name)
    }

    fn join(&self, side: Side) -> String {
        let equalities = self.terms[side].iter().zip(self.columns()).map(|(term, alias)| term.clone().eq(name(alias)));
        let Some(on) = self.key().and(combine(equalities.collect(), BinOper::And)) else { return String::new() };
        format!(
            "\n  LEFT JOIN (SELECT DISTINCT {} FROM (\n  {}\n  ) AS veridelta_{word}_rows) AS veridelta_{word} ON {}",
            self.columns().join(", "),
            self.selects.join("\n  UNION ALL\n  "),
            self.writer.render(&on),
            word = self.word,
        )
    }
}

fn inline_keys(table: &SqlTable, plan: &Plan, side: Side) -> Sql<Vec<Operand>> {
    plan.keys.iter().map(|key| steps::inline(table, key, side)).collect()
}

/// Which of a sample's parts the key is in.
pub fn sample_part(writer: Writer, keying: Keying, keys: &[Operand], sample: Sample) -> Sql {
    if keying != Keying::Keyless && keys.iter().any(|key| key.ty.is_float()) {
        return refuse("it cannot sample by a key that is a float");
    }
    if writer.dialect.hashes_utf16 && keys.iter().any(|key| key.ty == Type::Text) {
        return refuse("it cannot sample by a key that is text");
    }
    let key = key_text(writer, keys)?;
    let salted = match sample.salt() {
        Some(salt) => writer.concat(&[key, text(&salt)])?,
        None => key,
    };
    let hash = match &writer.dialect.sample_hash {
        _ if sample.is_portable => writer.call(Op::Hash, [&salted])?,
        Some(pattern) => writer.pattern(pattern, &[writer.render(&salted)]),
        None => backend_hash(writer, &salted)?,
    };
    writer.call(Op::Remainder, [&hash, &number(Sample::PARTS)])
}
