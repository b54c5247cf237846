//! sea-query expressions to text, as a dialect says.

use sea_query::{
    BinOper, CaseStatement, EscapeBuilder, ExplainStatement, Expr, ExprTrait, Func, Oper, OperLeftAssocDecider,
    PrecedenceDecider, QueryBuilder, Quote, QuotedBuilder, SelectInto, SqlWriter, SubQueryStatement, TableRefBuilder,
};

use super::inlining::without_with;
use crate::base::error::Error;
use crate::config::Rows;
use crate::sql::dialect::{Dialect, Op, RegexStyle, fill, split_outside};

/// Why a backend cannot give the exact answer, as the end of a sentence.
#[derive(Debug, Clone)]
pub struct Refusal(pub String);

/// The error for a statement that no dialect has a reason to refuse.
impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        Self::Config(format!("The rows cannot be read: {}.", refusal.0))
    }
}

/// A piece of SQL, or the reason that the backend has no exact form for it.
pub type Sql<T = Expr> = Result<T, Refusal>;

pub fn refuse<T>(reason: impl Into<String>) -> Sql<T> {
    Err(Refusal(reason.into()))
}

/// Writes names, literals and operations in one dialect.
#[derive(Clone, Copy)]
pub struct Writer {
    pub dialect: &'static Dialect,
}

impl Writer {
    pub fn render(&self, expr: &Expr) -> String {
        let mut sql = String::new();
        self.prepare_expr(expr, &mut sql);
        sql
    }

    pub fn identifier(&self, name: &str) -> String {
        self.dialect.identifier.quoted(name)
    }

    pub fn literal(&self, value: &str) -> String {
        self.dialect.literal.quoted(value)
    }

    pub fn table(&self, parts: &[String]) -> String {
        parts.iter().map(|part| self.identifier(part)).collect::<Vec<_>>().join(".")
    }

    /// What follows `FROM`. The line breaks end any comment in the user's SQL.
    pub fn relation(&self, rows: &Rows) -> String {
        match rows {
            Rows::Table(parts) => self.table(parts),
            Rows::Query(query) => {
                let inlined = self.dialect.inlines_with.as_ref().and_then(|dialect| without_with(query, dialect));
                format!("(\n{}\n) AS veridelta_query", inlined.as_ref().unwrap_or(query))
            }
        }
    }

    /// One of the dialect's `catalog` queries, about the table or schema with this name.
    pub fn about(&self, query: &str, name: &[String]) -> String {
        let part = |back: usize| name.iter().rev().nth(back).map_or("NULL".into(), |part| self.literal(part));
        let prefix = |back: usize| name.iter().rev().skip(back).rev().map(|part| self.identifier(part) + ".").collect();
        fill(query, &[self.table(name), self.literal(&self.table(name)), prefix(1), part(0), part(1), prefix(2)])
    }

    pub fn select_all(&self, rows: &Rows) -> String {
        format!("SELECT * FROM {}", self.relation(rows))
    }

    /// Adds the query's rows to the table, with their own values in any identity column. Each argument is SQL.
    pub fn insert(&self, table: &str, columns: &str, query: &str) -> String {
        fill(self.dialect.repair.insert.as_deref().unwrap_or("INSERT INTO {0} ({1}) {2}"), &[table, columns, query])
    }

    /// `name = 'value', ...` for settings.
    pub fn assignments<'a>(&self, settings: impl IntoIterator<Item = (&'a String, &'a String)>) -> String {
        Vec::from_iter(settings.into_iter().map(|(name, value)| format!("{name} = {}", self.literal(value)))).join(", ")
    }

    pub fn aliased(&self, expr: &Expr, alias: &str) -> String {
        match self.render(expr) {
            sql if sql == alias => sql,
            sql => format!("{sql} AS {alias}"),
        }
    }

    /// A statement's last select list. Arrow cannot hold two columns of one name, so each gets its own.
    pub fn results<'a>(&self, columns: impl IntoIterator<Item = &'a Expr>) -> Vec<String> {
        columns.into_iter().enumerate().map(|(at, column)| self.aliased(column, &format!("result_{at}"))).collect()
    }

    /// One of the dialect's operations on these arguments.
    pub fn call<const N: usize>(&self, op: Op, arguments: [&Expr; N]) -> Sql {
        Ok(self.pattern(self.spelling(op)?, &arguments.map(|argument| self.operand(argument))))
    }

    /// An operation that takes any number of arguments, as a list in `{0}`.
    pub fn call_list(&self, op: Op, arguments: &[Expr], separator: &str) -> Sql {
        let list = arguments.iter().map(|argument| self.operand(argument)).collect::<Vec<_>>().join(separator);
        Ok(self.pattern(self.spelling(op)?, &[list]))
    }

    pub fn has(&self, op: Op) -> bool {
        self.dialect.spelling(op).is_ok()
    }

    /// Whether the operation's pattern holds its first argument more than once.
    pub fn repeats_argument(&self, op: Op) -> bool {
        self.dialect.spelling(op).is_ok_and(|pattern| pattern.matches("{0}").count() > 1)
    }

    pub fn regex_style(&self) -> Sql<&'static RegexStyle> {
        self.spelling(Op::RegexMatches)?;
        self.dialect.regex.as_ref().map_or_else(|| refuse("its dialect file lacks a regular expression style"), Ok)
    }

    pub fn exact_text(&self, text: &Expr) -> Sql {
        self.call(Op::ExactText, [text])
    }

    pub fn same_text(&self, a: &Expr, b: &Expr) -> Sql {
        Ok(self.exact_text(a)?.eq(self.exact_text(b)?))
    }

    pub fn count_all(&self) -> Sql {
        self.call(Op::Count, [&name("*")])
    }

    pub fn sum(&self, small_integer: &Expr) -> Sql {
        self.call(Op::Sum, [small_integer])
    }

    /// A sum that is 0 over no rows. Over any rows a NULL stays one, where `COALESCE` would make it look like a count.
    pub fn total(&self, small_integer: &Expr) -> Sql {
        Ok(case([(self.count_all()?.eq(number(0)), number(0))], self.sum(small_integer)?))
    }

    fn spelling(&self, op: Op) -> Sql<&'static str> {
        self.dialect.spelling(op).or_else(refuse)
    }

    /// A filled pattern, in parentheses unless it is a single term.
    pub fn pattern(&self, pattern: &str, arguments: &[String]) -> Expr {
        let words = split_outside(pattern, ' ');
        let is_term = words.len() == 1 || words.first() == Some(&"CASE") && words.last() == Some(&"END");
        let filled = fill(pattern, arguments);
        Expr::cust(if is_term { filled } else { format!("({filled})") })
    }

    fn operand(&self, expr: &Expr) -> String {
        if is_term(expr) { self.render(expr) } else { format!("({})", self.render(expr)) }
    }

    /// Joins texts. Long lists are nested, as engines limit arguments and expression depth.
    pub fn concat(&self, parts: &[Expr]) -> Sql {
        const MOST: usize = 64;
        if parts.len() > MOST {
            return self.concat(&parts.chunks(MOST).map(|chunk| self.concat(chunk)).collect::<Sql<Vec<_>>>()?);
        }
        self.call_list(Op::Concat, parts, &self.dialect.concat_separator)
    }

    /// Tests that the value is one of the numbers.
    pub fn is_listed(&self, value: &Expr, numbers: &[u64]) -> Expr {
        let (pattern, most) = match self.dialect.is_listed.as_deref() {
            Some(own) => (own, usize::MAX),
            None => ("{0} IN ({1})", 10_000),
        };
        let in_list = |list: &[u64]| {
            let mut digits = String::new();
            for number in list {
                let _ = std::fmt::Write::write_fmt(&mut digits, format_args!("{number},"));
            }
            digits.pop();
            let rows =
                if pattern.contains("{2}") { format!("({})", digits.replace(',', "),(")) } else { String::new() };
            self.pattern(pattern, &[self.operand(value), digits, rows])
        };
        combine(numbers.chunks(most).map(in_list).collect(), BinOper::Or).unwrap_or_else(|| number(0).eq(number(1)))
    }

    pub fn float(&self, number: f64) -> Sql {
        let spelled = format!("{number:e}");
        if self.dialect.has_double_literals && (number.is_normal() || number == 0.0) {
            return Ok(Expr::cust(format!("({spelled})")));
        }
        self.call(Op::ParseFloat, [&text(&spelled)])
    }
}

/// The word, with as many underscores after it as it takes to be free for a name or a quote's tag.
pub fn unused_word(start: &str, is_used: impl Fn(&str) -> bool) -> String {
    let mut word = start.to_owned();
    while is_used(&word) {
        word.push('_');
    }
    word
}

/// A literal for a text that the code itself wrote.
pub fn text(text: &str) -> Expr {
    Expr::val(text)
}

/// A literal for a text from the user, which may hold a character that SQL cannot.
pub fn user_text(value: &str) -> Sql {
    if value.contains('\0') { refuse("a NUL character cannot be written in SQL") } else { Ok(text(value)) }
}

pub fn number(digits: impl std::fmt::Display) -> Expr {
    match digits.to_string() {
        negative if negative.starts_with('-') => Expr::cust(format!("({negative})")),
        digits => Expr::cust(digits),
    }
}

/// One of the statement's own names, which need no quotes.
pub fn name(name: impl Into<String>) -> Expr {
    Expr::cust(name.into())
}

pub fn null() -> Expr {
    name("NULL")
}

pub fn abs(number: &Expr) -> Expr {
    Func::abs(number.clone()).into()
}

pub fn coalesce(first: Expr, second: Expr) -> Expr {
    Func::coalesce([first, second]).into()
}

pub fn case(branches: impl IntoIterator<Item = (Expr, Expr)>, otherwise: Expr) -> Expr {
    let mut branches = branches.into_iter().peekable();
    if branches.peek().is_none() {
        return otherwise;
    }
    branches.fold(CaseStatement::new(), |case, (when, then)| case.case(when, then)).finally(otherwise).into()
}

/// An expression that is 1 where the condition holds, and 0 where it is false or NULL.
pub fn one_if(condition: Expr) -> Expr {
    case([(condition, number(1))], number(0))
}

/// Combines the terms as a balanced tree, since engines limit the depth of an expression.
pub fn combine(mut terms: Vec<Expr>, operator: BinOper) -> Option<Expr> {
    if terms.len() <= 8 {
        return terms.into_iter().reduce(|all, term| all.binary(operator, term));
    }
    let second_half = terms.split_off(terms.len() / 2);
    let first = Expr::tuple([combine(terms, operator)?]);
    let second = Expr::tuple([combine(second_half, operator)?]);
    Some(first.binary(operator, second))
}

fn is_term(expr: &Expr) -> bool {
    !matches!(expr, Expr::Binary(..) | Expr::Unary(..))
}

impl QueryBuilder for Writer {
    // Statements come from templates, so sea-query never has one to write.
    fn prepare_query_statement(&self, _: &SubQueryStatement, _: &mut impl SqlWriter) {}
    fn prepare_select_into(&self, _: &SelectInto, _: &mut impl SqlWriter) {}
    fn prepare_explain_statement(&self, _: &ExplainStatement, _: &mut impl SqlWriter) {}

    fn prepare_value(&self, value: sea_query::Value, sql: &mut impl SqlWriter) {
        match &value {
            sea_query::Value::String(Some(text)) => _ = sql.write_str(&self.literal(text)),
            _ => self.prepare_constant(&value, sql),
        }
    }
}

// sea-query's own escaping and quoting fit only three dialects, so `literal` and `identifier` do both.
impl EscapeBuilder for Writer {}

impl QuotedBuilder for Writer {
    fn quote(&self) -> Quote {
        Quote::from('"')
    }
}

impl TableRefBuilder for Writer {}

impl PrecedenceDecider for Writer {
    fn inner_expr_well_known_greater_precedence(&self, inner: &Expr, _: &Oper) -> bool {
        is_term(inner)
    }
}

impl OperLeftAssocDecider for Writer {
    fn well_known_left_associative(&self, operator: &BinOper) -> bool {
        matches!(operator, BinOper::And | BinOper::Or | BinOper::Add)
    }
}
