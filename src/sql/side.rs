//! One side of a statement: a chain of projections over its relation.

use std::collections::BTreeSet;

use sea_query::{Expr, ExprTrait};
use serde_json::json;

use super::writer::{Sql, Writer, case, name, null, number, one_if, refuse, unused_word};
use crate::base::pair::Side;
use crate::config::{Relation, Rows};
use crate::plan::{Input, Plan};
use crate::sql::dialect::{Dialect, NativeType, fill};
use crate::table::types::{Column, Type};

/// A table or query, as its backend described it.
#[derive(Debug, Clone)]
pub struct SqlTable {
    pub dialect: &'static Dialect,
    /// The table or query that the user named, with its `where`. Neither `computed` columns nor a narrowing change it.
    pub relation: Relation,
    /// The relation's own columns, and then the `computed` ones.
    pub columns: Vec<(String, NativeType)>,
    /// How many of the columns are the relation's own.
    pub stored_width: usize,
    /// What adds the `computed` columns to a select list. It is empty where there are none.
    pub computed: String,
    /// A query around the relation and its `computed` columns, which statements read in their place.
    pub enclosure: Option<Relation>,
    /// Sets of columns that an enforced constraint keeps unique and not NULL.
    pub unique_keys: Vec<Vec<String>>,
    /// What a verdict on it does not cover, as whole sentences. Every output for people shows them.
    pub caveats: Vec<String>,
    pub(super) narrowing: Narrowing,
}

/// Which of a table's rows every statement reads. Narrowing a table again adds to this.
#[derive(Debug, Clone, Default)]
pub(super) struct Narrowing {
    /// A clause that leaves only some of a stored table's blocks.
    pub blocks: String,
    pub joins: String,
    /// A row is read where all of these hold.
    pub conditions: Vec<String>,
    /// True on a row that is kept because the backend cannot tell whether it belongs. Its key then counts as doubtful.
    pub doubt: Option<String>,
}

impl SqlTable {
    /// A table with no constraint, no caveat and no `computed` column.
    pub fn new(dialect: &'static Dialect, relation: Relation, columns: Vec<(String, NativeType)>) -> Self {
        Self {
            dialect,
            relation,
            stored_width: columns.len(),
            columns,
            computed: String::new(),
            enclosure: None,
            unique_keys: Vec::new(),
            caveats: Vec::new(),
            narrowing: Narrowing::default(),
        }
    }

    /// The table, narrowed further to the rows on which the condition holds.
    pub(super) fn filtered(&self, condition: &Expr) -> Self {
        let mut table = self.clone();
        table.narrowing.conditions.push(self.writer().render(condition));
        table
    }

    /// What statements read before any narrowing: the relation with its `computed` columns, in any enclosure.
    fn shaped(&self) -> Relation {
        self.enclosure.clone().unwrap_or_else(|| self.writer().with_columns(&self.relation, &self.computed))
    }

    /// Whether statements read every row of a stored table, so that counting them is cheap.
    pub fn is_whole_table(&self) -> bool {
        let is_unfiltered = matches!(self.relation, Relation { rows: Rows::Table(_), filter: None });
        is_unfiltered && self.enclosure.is_none() && self.narrowing.conditions.is_empty()
    }

    /// Whether `rows_clause` ends in a `WHERE`.
    pub(super) fn has_where(&self) -> bool {
        self.shaped().filter.is_some() || !self.narrowing.conditions.is_empty()
    }

    pub fn writer(&self) -> Writer {
        Writer { dialect: self.dialect }
    }

    /// Gives the table the dialect for a statement that runs with no Veridelta.
    pub fn make_standalone(&mut self) {
        let Some(name) = &self.dialect.standalone.dialect else { return };
        self.dialect = Dialect::named(name);
        self.columns.iter_mut().for_each(|(_, native)| *native = self.dialect.native_type(&native.name));
    }

    pub fn schema(&self) -> Vec<Column> {
        let column = |(name, native): &(String, NativeType)| Column {
            name: name.clone(),
            ty: native.logical.clone(),
            storage: native.storage.clone(),
        };
        self.columns.iter().map(column).collect()
    }

    /// What follows `FROM`. The line breaks end any comment in the user's SQL.
    pub fn rows_clause(&self) -> String {
        let shaped = self.shaped();
        let mut rows = self.writer().relation(&shaped.rows);
        if let Rows::Table(parts) = &shaped.rows
            && self.dialect.table_name_hides_column
            && self.columns.iter().any(|(name, _)| parts.last().is_some_and(|table| table.eq_ignore_ascii_case(name)))
        {
            rows += " AS veridelta_rows";
        }
        let mut rows = with_filter(rows + &self.narrowing.blocks + &self.narrowing.joins, &shaped);
        for (at, condition) in self.narrowing.conditions.iter().enumerate() {
            let joint = if at == 0 && shaped.filter.is_none() { "\n  WHERE" } else { " AND" };
            rows += &format!("{joint} ({condition})");
        }
        rows
    }

    /// Encloses the table in a query for these columns, which ends in the driver's `no_hidden_rows`.
    pub fn guard(&mut self, positions: impl Iterator<Item = usize>, clause: &str) {
        let names: Vec<_> = positions.map(|position| self.writer().identifier(&self.columns[position].0)).collect();
        let rows = self.rows_clause();
        let word = unused_word("guarded", |word| rows.contains(word));
        let guard = fill(clause, &[format!("SELECT 1 FROM {rows}"), word]);
        let query = format!("SELECT {}\nFROM {rows}\n{guard}", names.join(", "));
        self.enclosure = Some(Relation { rows: Rows::Query(query), filter: None });
        self.narrowing = Narrowing { doubt: self.narrowing.doubt.take(), ..Narrowing::default() };
    }

    /// A table of the first few rows, with the plan's inputs. It may choose a strategy, and never an answer.
    pub fn first_rows(&self, plan: &Plan, side: Side, rows: u64) -> Self {
        let positions = BTreeSet::from_iter(plan.inputs(side).map(|input| input.position));
        let names = Vec::from_iter(positions.iter().map(|&at| self.writer().identifier(&self.columns[at].0)));
        let query = format!("SELECT {}\nFROM {}\nLIMIT {rows}", names.join(", "), self.rows_clause());
        let enclosure = Some(Relation { rows: Rows::Query(query), filter: None });
        let narrowing = Narrowing { doubt: self.narrowing.doubt.clone(), ..Narrowing::default() };
        Self { enclosure, narrowing, unique_keys: Vec::new(), ..self.clone() }
    }

    /// About this share of the table's blocks, where the backend can read just those.
    pub fn some_blocks(&self, share: f64) -> Option<Self> {
        // Only a stored table has a constraint, and a view has no blocks.
        let is_stored = self.is_whole_table() && self.computed.is_empty() && !self.unique_keys.is_empty();
        let clause = self.dialect.some_blocks.as_ref().filter(|_| is_stored)?;
        let mut table = self.clone();
        table.narrowing.blocks = format!(" {}", fill(clause, &[format!("{:.6}", 100.0 * share)]));
        Some(table)
    }

    pub(super) fn converted(&self, position: usize, pattern: &str) -> Expr {
        let (column, native) = &self.columns[position];
        self.writer().pattern(pattern, &[self.writer().identifier(column), native.name.clone()])
    }

    /// The column in the form that the driver reads.
    pub fn fetched(&self, position: usize) -> Operand {
        let native = &self.columns[position].1;
        Operand::plain(self.converted(position, native.fetch), native.logical.clone())
    }

    /// The column before any step.
    pub fn stored(&self, input: &Input) -> Operand {
        let native = &self.columns[input.position].1;
        let mut value = self.converted(input.position, native.value);
        let unparsed = native.misfit.map(|pattern| self.converted(input.position, pattern));
        if let (Some(unparsed), false) = (&unparsed, input.steps.is_empty()) {
            value = case([(unparsed.clone().is_null(), value)], null());
        }
        let doubt = native.doubt.map(|pattern| self.converted(input.position, pattern));
        Operand { value, ty: input.stored.clone(), unparsed, doubt, most_digits: None }
    }
}

impl Writer {
    /// What follows `FROM`, for a statement that names no column.
    pub fn filtered(&self, relation: &Relation) -> String {
        with_filter(self.relation(&relation.rows), relation)
    }
}

fn with_filter(rows: String, relation: &Relation) -> String {
    match &relation.filter {
        Some(filter) => format!("{rows}\n  WHERE (\n{filter}\n)"),
        None => rows,
    }
}

/// A column's value at some point of its steps.
#[derive(Debug, Clone)]
pub struct Operand {
    /// Means nothing where `unparsed` is not NULL.
    pub value: Expr,
    pub ty: Type,
    /// The text of a value that does not fit the type.
    pub unparsed: Option<Expr>,
    /// True where the backend may have computed something other than the right value.
    pub doubt: Option<Expr>,
    /// The most digits before and after the point, for a decimal that a step has parsed.
    pub most_digits: Option<(u32, u32)>,
}

impl Operand {
    pub fn plain(value: Expr, ty: Type) -> Self {
        Self { value, ty, unparsed: None, doubt: None, most_digits: None }
    }

    pub fn digits(&self) -> Option<(u32, u32)> {
        self.ty.digits().or(self.most_digits)
    }

    pub fn is_null(&self) -> Expr {
        self.unparsed.iter().fold(self.value.clone().is_null(), |all, unparsed| all.and(unparsed.clone().is_null()))
    }

    pub fn add_doubt(&mut self, doubt: Expr) {
        self.doubt = Some(self.doubt.take().into_iter().fold(doubt, |new, earlier| earlier.or(new)));
    }

    /// How many columns of a projection it takes.
    pub fn width(&self) -> usize {
        1 + usize::from(self.unparsed.is_some()) + usize::from(self.doubt.is_some())
    }

    /// The operand's parts as the select list of a projection.
    pub fn selected(&self, writer: Writer, slot: &str) -> Vec<String> {
        let parts =
            [("v", Some(self.value.clone())), ("u", self.unparsed.clone()), ("d", self.doubt.clone().map(one_if))];
        parts.into_iter().filter_map(|(part, expr)| Some(writer.aliased(&expr?, &format!("{part}{slot}")))).collect()
    }

    /// The operand as it is read from the projection that selected it. `table` is empty or ends in a dot.
    pub fn read_from(&self, table: &str, slot: &str) -> Self {
        let part = |part: &str| name(format!("{table}{part}{slot}"));
        Self {
            value: part("v"),
            ty: self.ty.clone(),
            unparsed: self.unparsed.as_ref().map(|_| part("u")),
            doubt: self.doubt.as_ref().map(|_| part("d").eq(number(1))),
            most_digits: self.most_digits,
        }
    }
}

/// One column on its way through the projections.
#[derive(Clone)]
pub struct Chain {
    pub slot: String,
    /// What each projection so far selects for it.
    settled: Vec<Operand>,
    /// What some of those projections join, each with its place.
    joins: Vec<(usize, String)>,
    pub current: Operand,
    /// The column stays one expression over the stored columns, for a `WHERE` on the table itself.
    pub is_inline: bool,
}

impl Chain {
    pub fn new(slot: usize, current: Operand) -> Self {
        Self { slot: slot.to_string(), settled: Vec::new(), joins: Vec::new(), current, is_inline: false }
    }

    /// The value as a column of a projection, so that an expression can repeat it at no cost.
    pub fn settle(&mut self) -> Expr {
        if !self.is_inline && !self.is_settled() {
            let reference = self.current.read_from("", &self.slot);
            self.settled.push(std::mem::replace(&mut self.current, reference));
        }
        self.current.value.clone()
    }

    /// Has the next projection join a table, which must add no row.
    pub fn join(&mut self, clause: String) {
        self.joins.push((self.settled.len(), clause));
    }

    fn is_settled(&self) -> bool {
        self.settled.last().map(|last| last.read_from("", &self.slot)).is_some_and(|reference| {
            (&reference.value, &reference.unparsed, &reference.doubt)
                == (&self.current.value, &self.current.unparsed, &self.current.doubt)
        })
    }

    /// The finished column, as the statement that follows the projections reads it.
    pub fn result(&self, table: &str) -> Operand {
        self.current.read_from(table, &self.slot)
    }
}

/// The projections of one side.
pub struct Projections<'a> {
    table: &'a SqlTable,
    pub side: Side,
    layers: Vec<Vec<String>>,
    joins: Vec<(usize, String)>,
}

impl<'a> Projections<'a> {
    pub fn new(table: &'a SqlTable, side: Side, mut chains: Vec<Chain>) -> Sql<Self> {
        chains.iter_mut().for_each(|chain| drop(chain.settle()));
        let depth = chains.iter().map(|chain| chain.settled.len()).max().unwrap_or(1);
        let select = |layer: usize| {
            let columns = chains.iter().map(|chain| (chain.settled.get(layer).unwrap_or(&chain.current), &chain.slot));
            columns.flat_map(|(operand, slot)| operand.selected(table.writer(), slot)).collect::<Vec<_>>()
        };
        let layers: Vec<_> = (0..depth).map(select).collect();
        layers.iter().try_for_each(|layer| check_width(table.dialect, layer.len() + 1))?;
        Ok(Self { table, side, layers, joins: chains.into_iter().flat_map(|chain| chain.joins).collect() })
    }

    /// Adds a projection with these further columns, computed from the finished ones.
    pub fn extend(&mut self, columns: Vec<String>) {
        self.layers.push([vec![format!("{}.*", self.layer_name(self.layers.len() - 1))], columns].concat());
    }

    fn layer_name(&self, layer: usize) -> String {
        format!("veridelta_{}_{layer}", self.side)
    }

    /// The context of the `side` template. The last projection is written between `before` and `after`.
    pub fn context(&self, before: &str, after: &str) -> serde_json::Value {
        let last = self.layers.len() - 1;
        let layer = |(at, columns): (usize, &Vec<String>)| {
            // The first only converts columns, and the planner should see the table through it.
            let fence = if at == 0 { "" } else { &self.table.dialect.fence };
            let joins = String::from_iter(self.joins.iter().filter(|join| join.0 == at).map(|join| join.1.as_str()));
            json!({
                "name": self.layer_name(at),
                "columns": columns,
                "from": if at == 0 { self.table.rows_clause() } else { self.layer_name(at - 1) + &joins },
                "before": if at == last { before } else { "" },
                "after": if at == last { after } else { fence },
            })
        };
        json!({ "name": self.layer_name(last), "layers": self.layers.iter().enumerate().map(layer).collect::<Vec<_>>() })
    }
}

pub fn check_width(dialect: &Dialect, columns: usize) -> Sql<()> {
    if columns > dialect.max_select_columns {
        return refuse(format!("a statement would need more than its limit of {} columns", dialect.max_select_columns));
    }
    Ok(())
}
