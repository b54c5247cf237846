//! The bucket sums of a checksum run.
//!
//! Two rows hash alike only if they are sure to match. A row that cannot be cleared that way gets a
//! number of its side's own instead of a hash, so that its bucket is unequal and is fetched.

use sea_query::{BinOper, Expr, ExprTrait};
use serde_json::json;

use super::column_hashes::column_hash;
use super::encoding::{field, joined, key_text, shared_text};
use super::scans::{Numbering, scan};
use super::side::{Chain, Operand, Projections, SqlTable};
use super::writer::{Sql, Writer, abs, case, coalesce, combine, name, null, number, refuse, text};
use super::{Statement, grid, render, steps};
use crate::base::pair::{Pair, Side};
use crate::config::Keying;
use crate::plan::{ColumnPlan, Comparator, Grid, Plan, Step};
use crate::sql::dialect::Op;
use crate::table::types::Type;

/// Arbitrary 60-bit numbers: no small multiples of them are equal modulo 2^60.
pub const NEVER_CLEARED: Pair<u64> = Pair { source: 0x0b7e_1516_28ae_d2a7, target: 0x0243_f6a8_885a_308d };

/// Some of the buckets that a modulus divides the keys into, in ascending order.
#[derive(Clone, Copy)]
pub struct Buckets<'a> {
    pub modulus: u64,
    pub members: &'a [u64],
}

/// What a column adds to its row's hash.
#[derive(Clone, Copy)]
pub enum Term {
    /// The column's value after so many steps.
    Value(Pair<usize>),
    /// The value's point on a grid after every step, or the value itself where it has no point.
    Point(Grid),
    /// Nothing, and it only lets a row be cleared where it is NULL.
    OnlyNull,
    /// Nothing. It has to be compared apart.
    Apart,
}

pub struct Checksum {
    /// `None` for a file, whose rows are hashed locally in the same way.
    pub tables: Pair<Option<SqlTable>>,
    /// 0 where there is no key. A row's own hash then picks its bucket.
    pub key_count: usize,
    /// What each key, and then each compared column, adds to the hash.
    pub terms: Vec<Term>,
    /// Each term in SQL. There is none for a file, or for a column that is compared apart.
    columns: Vec<Pair<Option<Hashed>>>,
    /// Both sides have one dialect, with a hash of its own that is faster than MD5.
    pub is_native: bool,
    /// The hash that both sides compute where they have no native one.
    pub shared_hash: Op,
    /// The key is one integer, which serves as its own hash.
    pub has_integer_key: bool,
    /// Columns whose values cannot be cleared in the backends, with the reason for each.
    pub opaque: Vec<String>,
}

struct Hashed {
    chain: Chain,
    /// What further projections add for it.
    layers: Vec<String>,
    fields: Vec<Expr>,
    /// True on a row that must be fetched whatever the other side holds.
    must_fetch: Vec<Expr>,
}

impl Checksum {
    /// Compiles a term for each column. Refuses only when a backend cannot compute the keys, or take so many columns.
    pub fn new(tables: Pair<Option<SqlTable>>, plan: &Plan) -> Sql<Self> {
        let is_integer = |ty: &&Type| matches!(ty, Type::Integer { bits: None | Some(..=64), .. });
        let keys = if plan.keying == Keying::Keyless { &[] } else { plan.keys.as_slice() };
        let mut checksum = Self {
            tables,
            key_count: keys.len(),
            terms: vec![Term::Apart; plan.width()],
            columns: plan.columns().map(|_| Pair::default()).collect(),
            is_native: false,
            shared_hash: Op::Hash,
            has_integer_key: matches!(keys, [key] if key.types().all(is_integer)),
            opaque: Vec::new(),
        };
        checksum.is_native = checksum.shared_dialect().is_some_and(|writer| writer.has(Op::NativeHash));
        for (at, column) in plan.columns().enumerate() {
            let whole = checksum.set(at, column, Term::Value(all_steps(column)));
            if at < keys.len() {
                whole?;
            } else if let Err(refusal) = whole.or_else(|_| checksum.set(at, column, Term::Value(needed_steps(column))))
            {
                checksum.opaque.push(format!("column '{}' cannot be hashed: {}", column.name, refusal.0));
                checksum.set(at, column, Term::OnlyNull)?;
            }
        }
        let mut in_sql = Side::BOTH.into_iter().filter(|side| checksum.tables[*side].is_some());
        in_sql.try_for_each(|side| checksum.sums(side, 1, None).map(drop))?;
        Ok(checksum)
    }

    /// Whether each backend has room for the columns that the grids add.
    pub fn has_room(&self) -> bool {
        let width =
            |side| self.own(side).map(|(_, column)| column.chain.current.width() + column.layers.len()).sum::<usize>();
        let has_room =
            |side| self.tables[side].as_ref().is_none_or(|table| width(side) < table.dialect.max_select_columns);
        Side::BOTH.into_iter().all(has_room)
    }

    /// Changes what a column adds, unless a backend cannot compute that.
    pub fn set(&mut self, at: usize, column: &ColumnPlan, term: Term) -> Sql<()> {
        self.columns[at] = match term {
            Term::Value(steps) => self.hashed(at, column, steps, None)?,
            Term::Point(grid) => self.hashed(at, column, all_steps(column), Some(&grid))?,
            Term::OnlyNull => Pair::from_fn(|side| Some(only_null(self.tables[side].as_ref()?, at, column, side))),
            Term::Apart => Pair::default(),
        };
        self.terms[at] = term;
        Ok(())
    }

    fn shared_dialect(&self) -> Option<Writer> {
        let (source, target) = self.tables.source.as_ref().zip(self.tables.target.as_ref())?;
        std::ptr::eq(source.dialect, target.dialect).then(|| source.writer())
    }

    fn table(&self, side: Side) -> Sql<&SqlTable> {
        self.tables[side].as_ref().map_or_else(|| refuse("a file takes no statement"), Ok)
    }

    fn own(&self, side: Side) -> impl Iterator<Item = (usize, &Hashed)> {
        self.columns.iter().enumerate().filter_map(move |(at, column)| Some((at, column[side].as_ref()?)))
    }

    fn hashed(
        &self,
        at: usize,
        column: &ColumnPlan,
        steps: Pair<usize>,
        grid: Option<&Grid>,
    ) -> Sql<Pair<Option<Hashed>>> {
        let chains = Pair::try_from_fn(|side| {
            self.tables[side].as_ref().map(|table| steps::chain(table, column, side, at, steps[side])).transpose()
        })?;
        let types = Pair::from_fn(|side| match &chains[side] {
            Some(chain) => &chain.current.ty,
            None => column.inputs[side].type_after(steps[side]),
        });
        Pair::try_from_fn(|side| {
            let Some(chain) = chains[side].clone() else { return Ok(None) };
            let writer = self.table(side)?.writer();
            let operand = chain.result("");
            let other = types[side.other()];
            let mut hashed = Hashed { chain, layers: Vec::new(), fields: Vec::new(), must_fetch: Vec::new() };
            hashed.must_fetch.extend(operand.doubt.clone());
            hashed.must_fetch.extend((!column.nulls_match).then(|| operand.is_null()));
            if column.comparator == Comparator::Never {
                hashed.must_fetch.push(operand.is_null().not());
                return Ok(Some(hashed));
            }
            // Equal values of these types can be stored differently.
            let has_one_form = !matches!(operand.ty, Type::Decimal(None) | Type::Interval | Type::Json);
            if self.is_native && operand.ty == *other && has_one_form && operand.unparsed.is_none() && grid.is_none() {
                hashed.fields.push(column_hash(writer, &operand.value, &operand.ty, at)?);
                return Ok(Some(hashed));
            }
            let mut spelled = shared_text(writer, &operand, other, self.shared_dialect().is_some())?;
            if operand.ty.is_float() && *other == Type::Text {
                hashed.must_fetch.push(spelled.clone().is_null().and(operand.value.clone().is_not_null()));
            }
            if let Some(grid) = grid {
                let point = grid::point(writer, grid, side, &operand, at)?;
                hashed.layers = point.layers;
                if self.is_native && operand.unparsed.is_none() {
                    // A place past every column's gives the point a seed of its own.
                    let of_point = column_hash(writer, &point.value.value, &point.value.ty, self.terms.len() + at)?;
                    let of_value = self.text_field(writer, field(writer, &operand, spelled, other)?, at)?;
                    hashed.fields.push(case([(point.exists, of_point)], of_value));
                    return Ok(Some(hashed));
                }
                spelled = case([(point.exists, writer.concat(&[text("g"), point.text])?)], spelled);
            }
            hashed.fields.push(self.text_field(writer, field(writer, &operand, spelled, other)?, at)?);
            Ok(Some(hashed))
        })
    }

    /// What a text adds to a row's hash, in the column at this place.
    fn text_field(&self, writer: Writer, text: Expr, at: usize) -> Sql {
        if self.is_native { column_hash(writer, &text, &Type::Text, at) } else { Ok(text) }
    }

    fn hash(&self, writer: Writer, fields: Vec<Expr>) -> Sql {
        match writer.dialect.column_hashes.as_ref().filter(|_| self.is_native) {
            Some(_) if fields.is_empty() => writer.call(Op::NativeHash, [&number(0)]),
            Some(hashes) => writer.call_list(Op::NativeHash, &fields, &hashes.joined_by),
            None => writer.call(self.shared_hash, [&joined(writer, fields)?]),
        }
    }

    /// The side's own number where the row cannot be cleared.
    fn row_hash(&self, side: Side) -> Sql {
        let own = || self.own(side).map(|(_, column)| column);
        let never_cleared = number(NEVER_CLEARED[side]);
        // A hash is NULL where the backend could not build the row's text, such as past a size limit.
        let hash = self.hash(self.table(side)?.writer(), own().flat_map(|column| column.fields.clone()).collect())?;
        let must_fetch = combine(own().flat_map(|column| column.must_fetch.clone()).collect(), BinOper::Or);
        Ok(case(must_fetch.map(|condition| (condition, never_cleared.clone())), coalesce(hash, never_cleared)))
    }

    /// Numbers each row by its bucket.
    pub fn numbering(&self, side: Side, modulus: u64) -> Sql<Numbering> {
        let count = if self.key_count == 0 { self.columns.len() } else { self.key_count };
        let chains = self.own(side).take(count).map(|(_, column)| column.chain.clone()).collect();
        Ok(Numbering { chains, number: self.bucket(side, &self.row_hash(side)?, modulus)? })
    }

    /// A row for each of the side's: its keys as they are stored, and then its hash. No term may be a grid.
    pub fn row_hashes(&self, plan: &Plan, side: Side) -> Sql<Statement> {
        let table = self.table(side)?;
        let mut chains = Vec::from_iter(self.own(side).map(|(_, column)| column.chain.clone()));
        let mut columns = Vec::new();
        for (at, input) in plan.inputs(side).take(plan.keys.len()).enumerate() {
            let chain = Chain::new(plan.width() + at, table.fetched(input.position));
            columns.push((chain.result("").value, input.stored.clone()));
            chains.push(chain);
        }
        let writer = table.writer();
        columns.push((writer.call(Op::PlainText, [&self.row_hash(side)?])?, Type::Text));
        let rows = Projections::new(table, side, chains)?;
        Ok(Statement { is_one_row: false, ..scan("row hashes", &rows, writer, columns, None) })
    }

    /// Equal keys share a bucket, so a repeated key cannot hide in one that is cleared.
    fn bucket(&self, side: Side, row_hash: &Expr, modulus: u64) -> Sql {
        let writer = self.table(side)?.writer();
        let keys: Vec<Operand> = self.own(side).take(self.key_count).map(|(_, key)| key.chain.result("")).collect();
        let key = match keys.as_slice() {
            [] => row_hash.clone(),
            [key] if self.has_integer_key => key.value.clone(),
            _ => self.hash(writer, vec![self.text_field(writer, key_text(writer, &keys)?, 0)?])?,
        };
        Ok(coalesce(abs(&writer.call(Op::Remainder, [&key, &number(modulus)])?), number(0)))
    }

    /// The places, among the keys and compared columns, of those whose unparsed values `sums` counts.
    pub fn counted(&self, side: Side) -> Vec<usize> {
        self.own(side).filter(|(_, column)| column.chain.current.unparsed.is_some()).map(|(at, _)| at).collect()
    }

    /// The most buckets that both backends can list in a statement.
    pub fn most_listed(&self) -> usize {
        let tables = self.tables.source.iter().chain(&self.tables.target);
        tables.map(|table| table.dialect.most_listed).min().unwrap_or(usize::MAX)
    }

    /// Whether the backend may be unsure of one of the side's keys.
    pub fn has_doubtful_key(&self, side: Side) -> bool {
        self.own(side).take(self.key_count).any(|(_, key)| key.chain.current.doubt.is_some())
    }

    /// A row per bucket: `rows * modulus + bucket`, which saves a quarter of the bytes sent; the sum
    /// of its hashes; and the unparsed values of each `counted` column.
    pub fn sums(&self, side: Side, modulus: u64, within: Option<Buckets<'_>>) -> Sql<Statement> {
        self.sums_of(self.table(side)?, side, modulus, within)
    }

    /// The statement of [`Self::sums`], but over `table` in place of the side's own. `table` must have the side's
    /// columns, and may have only some of its rows, as when the sums are timed.
    pub fn sums_of(&self, table: &SqlTable, side: Side, modulus: u64, within: Option<Buckets<'_>>) -> Sql<Statement> {
        let writer = table.writer();
        let mut rows = Projections::new(table, side, self.own(side).map(|(_, column)| column.chain.clone()).collect())?;
        for layer in 0..self.own(side).map(|(_, column)| column.layers.len()).max().unwrap_or(0) {
            rows.extend(self.own(side).filter_map(|(_, column)| column.layers.get(layer).cloned()).collect());
        }
        let mut row_hash = self.row_hash(side)?;
        let mut fence = "";
        if self.key_count == 0 {
            rows.extend(vec![writer.aliased(&row_hash, "row_hash")]);
            (row_hash, fence) = (name("row_hash"), &writer.dialect.fence);
        }
        let bucket = |modulus| self.bucket(side, &row_hash, modulus);
        let filter =
            within.map(|buckets| Ok(writer.is_listed(&bucket(buckets.modulus)?, buckets.members))).transpose()?;
        let mut columns = vec![writer.aliased(&bucket(modulus)?, "bucket"), writer.aliased(&row_hash, "row_hash")];
        let mut sums = vec![
            writer.count_all()?.mul(number(modulus)).add(name("bucket")),
            writer.call(Op::SumHashes, [&name("row_hash")])?,
        ];
        for (at, unparsed) in self.own(side).filter_map(|(at, column)| Some((at, column.chain.result("").unparsed?))) {
            columns
                .push(writer.aliased(&case([(unparsed.is_not_null(), number(1))], null()), &format!("unparsed_{at}")));
            sums.push(writer.sum(&name(format!("unparsed_{at}")))?);
        }
        let context = json!({
            "side": rows.context("", fence),
            "columns": columns,
            "filter": filter.map(|filter| writer.render(&filter)),
            "sums": writer.results(&sums),
            // With no fence, Postgres expects a bucket for each key and sorts the whole rows on disk. With one, it uses
            // no parallel workers. The fence pays for the cheap native hash, and the workers pay for MD5.
            "fence": if self.is_native { writer.dialect.fence.as_str() } else { "" },
        });
        Ok(Statement {
            kind: "bucket sums",
            sql: render("buckets", &context),
            types: vec![Type::INT64; sums.len()],
            is_one_row: false,
            scans: vec![side],
        })
    }
}

fn only_null(table: &SqlTable, at: usize, column: &ColumnPlan, side: Side) -> Hashed {
    let chain = Chain::new(at, table.fetched(column.inputs[side].position));
    let is_null = chain.result("").is_null();
    // The first column carries the narrowing's doubts, and this one cannot.
    let hides_doubts = at == 0 && table.narrowing.doubt.is_some();
    let must_fetch =
        if column.nulls_match && !hides_doubts { vec![is_null.not()] } else { vec![is_null.clone(), is_null.not()] };
    Hashed { chain, layers: Vec::new(), fields: Vec::new(), must_fetch }
}

fn all_steps(column: &ColumnPlan) -> Pair<usize> {
    column.inputs.as_ref().map(|input| input.steps.len())
}

/// How many steps each side must take before equal values are sure to match. Steps that both sides
/// then take alike, from one type, cannot make equal values differ.
fn needed_steps(column: &ColumnPlan) -> Pair<usize> {
    let mut needed = all_steps(column);
    while needed.all(|steps| *steps > 0) {
        let last = Pair::from_fn(|side| {
            (&column.inputs[side].steps[needed[side] - 1].step, column.inputs[side].type_after(needed[side] - 1))
        });
        let makes_unequal_nulls = matches!(last.source.0, Step::NullIf(_)) && !column.nulls_match;
        if last.source != last.target || makes_unequal_nulls {
            break;
        }
        needed = needed.map(|steps| steps - 1);
    }
    needed
}
