//! The one statement of a pushdown run: the joined rows, added up.

use std::ops::Range;

use sea_query::{Expr, ExprTrait, Func};
use serde_json::json;

use super::compare::comparable;
use super::digests::differing_hashes;
use super::grouping::{GroupBy, Grouped};
use super::scans::key_hash;
use super::scored::{Omitted, Scored, presence, row_differs};
use super::side::{Operand, SqlTable, check_width};
use super::writer::{Sql, Writer, case, name, null, number, one_if, refuse};
use super::{Statement, render, surplus};
use crate::base::pair::{Pair, Side};
use crate::config::Keying;
use crate::plan::{ColumnPlan, Plan, can_compare};
use crate::sql::dialect::Op;
use crate::table::types::Type;

/// The statement that compares two tables in their backend, and how to read its result.
pub struct Join {
    pub statement: Statement,
    pub layout: JoinLayout,
    /// Ordinary values, and not just extreme ones, can leave a row undecided.
    pub may_be_undecided: bool,
}

/// Up to this many differing rows are all read for hints. Of more, a sample of the tables shows enough.
pub const FEW_DIFFERING: u64 = 2000;

/// Which joined rows come back one by one. The rest are added up.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Listed {
    Nothing,
    /// The rows that the backend cannot decide, by the hashes of their keys.
    Undecided,
    /// The undecided rows and the rows that differ, with their keys.
    Differing,
    /// The first [`FEW_DIFFERING`] rows of `Differing`.
    FirstDiffering,
    /// The rows of `Differing`, with the hashes of the values that differ.
    Hashed,
}

/// Where each figure is in a result row.
///
/// Every row counts a group of joined rows. Each [`Listed`] row is a group of its own, and all the
/// others together are one more. Where the plan has segments, the differing rows are also grouped by those.
#[derive(Default)]
pub struct JoinLayout {
    pub omitted: Omitted,
    /// The number of joined rows in the group.
    pub joined: usize,
    /// How many of the group's rows each side has.
    pub rows: Pair<usize>,
    /// The number of changed rows. It is absent where no row can be changed.
    pub changed: Option<usize>,
    /// The number of a compared column that could not be decided on some row, or NULL.
    pub undecided: Option<usize>,
    /// How many rows are undecided or unsure.
    pub undecided_rows: Option<usize>,
    /// A figure that is above 0 where the backend may have paired some rows wrongly.
    pub unsure: Option<usize>,
    /// The number of mismatches in each compared column.
    pub mismatches: Range<usize>,
    /// The counts of the compared columns that are also compared with no rule.
    pub forgiven: Vec<ForgivenLayout>,
    /// For each column that can be unparsed, its place in [`Plan::columns`] and the place of its count.
    pub unparsed: Pair<Vec<(usize, usize)>>,
    /// The columns of each side's key. There are none where there is no key, since a row's values would then leave.
    pub keys: Pair<Range<usize>>,
    /// What `Numbering::of_keys` finds the row by.
    pub key_hashes: Pair<usize>,
    /// Under `Listed::Hashed`, each side's text from `digests::differing_hashes`.
    pub value_hashes: Option<Pair<usize>>,
    /// Each side's value in each of the plan's segments. The target's are only those of added rows.
    pub segments: Pair<Vec<Grouped>>,
}

/// Where a result row has the counts of what one column's rule forgave.
#[derive(Clone, Copy)]
pub struct ForgivenLayout {
    /// The column's place among the compared columns.
    pub column: usize,
    /// The number of rows that match only through the rule.
    pub forgiven: usize,
    /// The number of matching rows of which the backend cannot tell whether they need the rule.
    pub unknown: usize,
}

impl Join {
    /// The join of every row. Keys join with a plain `=` unless `pairs_nulls`, which costs more.
    pub fn new(tables: Pair<&SqlTable>, plan: &Plan, pairs_nulls: bool, listed: Listed) -> Sql<Self> {
        Self::omitting(tables, plan, pairs_nulls, listed, Omitted::Nothing)
    }

    /// A join that may leave out the rows that `most` names. Use it only where keys are unique, and further statements
    /// see the same rows.
    pub fn omitting(
        tables: Pair<&SqlTable>,
        plan: &Plan,
        pairs_nulls: bool,
        listed: Listed,
        most: Omitted,
    ) -> Sql<Self> {
        if plan.keying == Keying::Keyless
            && plan.values.is_empty()
            && plan.segments.is_empty()
            && listed == Listed::Nothing
        {
            return surplus::count(tables, plan);
        }
        // Among the rows of one key, twins pair whatever they were before their steps.
        let is_countable = |column: &ColumnPlan| {
            let stored = column.inputs.as_ref().map(|input| &input.stored);
            let has_bare_form = !column.has_steps() || plan.keying == Keying::Unique && can_compare(stored);
            has_bare_form && !column.rule_settings().is_empty()
        };
        let counted = Vec::from_iter((0..plan.values.len()).filter(|&at| is_countable(&plan.values[at])));
        let build = |counted: &[usize]| {
            let scored = Scored::with_bare_flags(tables, plan, pairs_nulls, counted)?;
            Self::of_scored(tables.source.writer(), scored, plan, listed, most)
        };
        build(&counted).or_else(|refusal| if counted.is_empty() { Err(refusal) } else { build(&[]) })
    }

    fn of_scored(writer: Writer, mut scored: Scored, plan: &Plan, listed: Listed, most: Omitted) -> Sql<Self> {
        let is_keyless = plan.keying == Keying::Keyless;
        scored.omit(plan, most)?;
        let mut query =
            Query { writer, sums: Vec::new(), results: Vec::new(), groups: Vec::new(), is_apart: row_differs() };
        let joined = query.total(writer.count_all()?);
        let rows = Pair::try_from_fn(|side| Ok(query.total(writer.call(Op::Count, [&presence(side)])?)))?;
        let mut layout = JoinLayout { omitted: scored.omitted, joined, rows, ..JoinLayout::default() };

        let flags = scored.flags.clone();
        let first_undecided =
            case(flags.iter().zip(0..).map(|(flag, at)| (flag.clone().is_null(), number(at))), number(0));
        layout.changed = Some(query.total(writer.sum(&one_if(name("score").gt(number(0))))?));
        let undecided = Func::max(case([(name("score").is_null(), first_undecided)], null()));
        layout.undecided = Some(query.total(undecided.into()));
        layout.unsure = scored.is_unsure.clone().map(|is_unsure| query.total(Func::max(is_unsure).into()));
        layout.undecided_rows = Some(query.total(writer.sum(&one_if(scored.is_undecided()))?));
        let first = query.results.len();
        for flag in &flags {
            query.total(writer.sum(flag)?);
        }
        layout.mismatches = first..query.results.len();
        for (at, bare) in &scored.bare_flags {
            let rows = |test: Expr| writer.sum(&one_if(flags[*at].clone().eq(number(0)).and(test)));
            let forgiven = rows(bare.clone().eq(number(1)))?;
            let unknown = rows(bare.clone().is_null())?;
            layout.forgiven.push(ForgivenLayout {
                column: *at,
                forgiven: query.total(forgiven),
                unknown: query.total(unknown),
            });
        }
        let first_counted = if is_keyless { 0 } else { plan.keys.len() };
        for (at, side) in (first_counted..plan.width()).flat_map(|at| Side::BOTH.map(|side| (at, side))) {
            if let Some(unparsed) = scored.operands[at][side].unparsed.clone() {
                let alias = format!("unparsed_{side}_{}", at - first_counted);
                let is_unparsed = scored.add(&one_if(unparsed.is_not_null()), alias);
                layout.unparsed[side].push((at, query.total(writer.sum(&is_unparsed)?)));
            }
        }
        if !plan.segments.is_empty() {
            query.group_by_segments(plan, &mut scored, &mut layout)?;
        }
        if listed > Listed::Nothing {
            query.group_by_keys(plan, listed, &mut scored, &mut layout)?;
        }
        let groups = query.groups;
        check_width(writer.dialect, (scored.width() + groups.len()).max(query.results.len()) + 1)?;

        let (results, types): (Vec<_>, _) =
            query.results.into_iter().map(|(result, ty)| (writer.render(&result), ty)).unzip();
        let context = json!({
            "scored": scored.render(),
            "sums": query.sums,
            "group_columns": Vec::from_iter(groups.iter().map(|(value, alias)| writer.aliased(value, alias))),
            "groups": Vec::from_iter(groups.iter().map(|(_, alias)| alias.as_str())).join(", "),
            "results": results.join(", "),
        });
        let statement = Statement {
            kind: "join",
            sql: render("compare", &context),
            types,
            is_one_row: groups.is_empty(),
            scans: Side::BOTH.into(),
        };
        let is_awkward = |operands: &Pair<Operand>| {
            operands.any(|operand| operand.doubt.is_some()) || !matches!(comparable(writer, operands), Ok(Some(_)))
        };
        Ok(Self { statement, layout, may_be_undecided: scored.operands[plan.keys.len()..].iter().any(is_awkward) })
    }
}

/// The join's two select lists: what is added up for each group, and the result that is made from that.
struct Query {
    writer: Writer,
    sums: Vec<String>,
    results: Vec<(Expr, Type)>,
    /// What to group by, each with its name.
    groups: Vec<(Expr, String)>,
    /// True on the rows that the next values to group by apply to. Those values are NULL on all other rows.
    is_apart: Expr,
}

impl GroupBy for Query {
    fn group_by(&mut self, value: &Expr) -> Expr {
        let column = self.split_by(value);
        self.per_group(&column)
    }

    fn result(&mut self, value: Expr, ty: Type) -> usize {
        self.results.push((value, ty));
        self.results.len() - 1
    }
}

impl Query {
    fn per_group(&mut self, value: &Expr) -> Expr {
        let alias = format!("g{}", self.sums.len());
        self.sums.push(self.writer.aliased(value, &alias));
        name(alias)
    }

    /// GroupBy by a value that the result does not hold.
    fn split_by(&mut self, value: &Expr) -> Expr {
        let alias = format!("group_{}", self.groups.len());
        self.groups.push((case([(self.is_apart.clone(), value.clone())], null()), alias.clone()));
        name(alias)
    }

    /// Adds an aggregate to the result, and returns its place there.
    fn total(&mut self, aggregate: Expr) -> usize {
        let value = self.per_group(&aggregate);
        self.result(value, Type::INT64)
    }

    /// GroupBy the differing rows by their values in the segments. A changed row goes by its source's. A row
    /// with a doubtful value in one is undecided, and so is not counted here.
    fn group_by_segments(&mut self, plan: &Plan, scored: &mut Scored, layout: &mut JoinLayout) -> Sql<()> {
        let is_added = presence(Side::Source).is_null();
        let goes_by = Pair::new(row_differs().and(presence(Side::Source).is_not_null()), is_added);
        for side in Side::BOTH {
            let mut operands = Vec::new();
            for (at, &place) in plan.segments.iter().enumerate() {
                let Operand { value, ty, unparsed, .. } = scored.operands[place][side].clone();
                let mut carry = |value: Expr, part: &str| scored.add(&value, format!("segment_{part}_{side}_{at}"));
                let unparsed = unparsed.map(|text| carry(text, "text"));
                operands.push(Operand { unparsed, ..Operand::plain(carry(value, "value"), ty) });
            }
            self.is_apart = goes_by[side].clone();
            layout.segments[side] = self.group_by_values(self.writer, &operands)?;
        }
        Ok(())
    }

    /// Gives each listed row a group of its own.
    fn group_by_keys(&mut self, plan: &Plan, listed: Listed, scored: &mut Scored, layout: &mut JoinLayout) -> Sql<()> {
        let writer = self.writer;
        let keys = scored.keys();
        let mut is_listed =
            if listed >= Listed::Differing { row_differs().or(scored.is_undecided()) } else { scored.is_undecided() };
        if listed == Listed::FirstDiffering {
            let Some(pattern) = &writer.dialect.running_count else { return refuse("it has no running count") };
            let so_far = writer.pattern(pattern, &[writer.render(&case([(is_listed.clone(), number(1))], null()))]);
            is_listed = is_listed.and(so_far.lte(number(FEW_DIFFERING)));
        }
        let returns_keys = listed >= Listed::Differing && plan.keying != Keying::Keyless;
        self.is_apart = is_listed.clone();
        for side in Side::BOTH {
            // The hash tells a NULL key from the matching rows, and a long key from its prefix.
            let hash = self.group_by(&key_hash(writer, plan, side, &keys[side])?);
            layout.key_hashes[side] = self.result(hash, Type::INT64);
            let start = self.results.len();
            for key in keys[side].iter().filter(|_| returns_keys) {
                let value = self.group_by(&super::encoding::readable(writer, key)?);
                self.result(value, key.ty.clone());
            }
            layout.keys[side] = start..self.results.len();
        }
        for mark in scored.copy_marks() {
            self.split_by(&mark);
        }
        if listed == Listed::Hashed && !plan.values.is_empty() {
            let hashes = Pair::try_from_fn(|side| differing_hashes(writer, scored, side))?;
            layout.value_hashes = Some(hashes.map(|hashes| {
                let of_group = self.per_group(&Func::max(case([(is_listed.clone(), hashes)], null())).into());
                self.result(of_group, Type::Text)
            }));
        }
        Ok(())
    }
}
