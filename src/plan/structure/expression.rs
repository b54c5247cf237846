//! An expression from a catalog, in a form in which two backends' spellings of it are equal.

use sqlparser::ast::{BinaryOperator, DataType, Expr, Ident, ObjectName, UnaryOperator, Value};
use sqlparser::dialect::{GenericDialect, dialect_from_str};
use sqlparser::parser::Parser;
use sqlparser::tokenizer::Token;

use super::PairedTable;
use crate::base::sql_tree::each_expression;
use crate::table::value::Exact;

#[derive(Debug, PartialEq)]
pub enum Expression {
    /// A tree with no needless parentheses or casts, and with each column under the name that both sides share.
    Parsed(Box<Expr>),
    /// SQL that could not be parsed. It equals only the same text.
    Unparsed(String),
}

impl PairedTable<'_> {
    pub(super) fn expression(&self, sql: &str) -> Expression {
        let Some(mut tree) = parse(sql, self.grammar) else { return Expression::Unparsed(sql.into()) };
        each_expression(&mut tree, |node| {
            if let Some(plainer) = self.plainer(node) {
                *node = plainer;
            }
        });
        Expression::Parsed(Box::new(tree))
    }

    /// Whether some SQL of this table's, if there is any, is surely the same as the other's.
    pub(super) fn says_the_same(&self, own: Option<&str>, other: &Self, others: Option<&str>) -> bool {
        own.map(|sql| self.expression(sql)) == others.map(|sql| other.expression(sql))
    }

    /// Whether the whole of an expression is that a column, by its shared name, is not NULL.
    pub(super) fn says_not_null(&self, sql: &str, column: &str) -> bool {
        let test = Expr::IsNotNull(Box::new(Expr::Identifier(Ident::new(column))));
        self.expression(sql) == Expression::Parsed(Box::new(test))
    }

    /// Whether an expression says only that some of these columns, by their shared names, are not NULL.
    pub(super) fn leaves_out_only_nulls(&self, sql: &str, columns: &[String]) -> bool {
        matches!(self.expression(sql), Expression::Parsed(tree) if tests_only_for_null(&tree, columns))
    }

    /// The constants of an expression that says only that a column, by its shared name, is one of them.
    pub(super) fn listed_values(&self, sql: &str, column: &str) -> Option<Vec<Value>> {
        let Expression::Parsed(tree) = self.expression(sql) else { return None };
        let Expr::InList { expr, list, negated: false } = *tree else { return None };
        if *expr != Expr::Identifier(Ident::new(column)) {
            return None;
        }
        list.iter().map(|item| literal(item).cloned()).collect()
    }

    /// The shared names of the columns that an expression mentions.
    pub(super) fn mentioned_in(&self, sql: &str) -> Vec<String> {
        let tokens = sqlparser::tokenizer::Tokenizer::new(&GenericDialect, sql).tokenize().unwrap_or_default();
        let column = |token: &Token| if let Token::Word(word) = token { self.find(&word.value) } else { None };
        indexmap::IndexSet::<&str>::from_iter(tokens.iter().filter_map(column)).into_iter().map(String::from).collect()
    }

    /// Another spelling for a node whose operands are plain already.
    fn plainer(&self, node: &Expr) -> Option<Expr> {
        match node {
            Expr::Nested(inner) | Expr::Prefixed { value: inner, .. } => Some(*inner.clone()),
            Expr::Identifier(name) => Some(Expr::Identifier(Ident::new(self.find(&name.value)?))),
            Expr::Value(literal) => plain_literal(&literal.value),
            Expr::TypedString(typed) => Some(Expr::value(typed.value.value.clone())),
            Expr::UnaryOp { op: UnaryOperator::Minus, expr } => match literal(expr)? {
                Value::Number(digits, _) => number(&format!("-{digits}")),
                _ => None,
            },
            Expr::UnaryOp { op: UnaryOperator::Plus, expr } => literal(expr).map(|_| *expr.clone()),
            Expr::Cast { expr, data_type, .. } => without_cast(expr, data_type),
            Expr::Function(call) => {
                let name = ObjectName::from(vec![Ident::new(function_name(&call.name))]);
                Some(Expr::Function(sqlparser::ast::Function { name, ..call.clone() }))
            }
            // Postgres stores `BETWEEN` as two comparisons, and `IN` as `= ANY`.
            Expr::Between { expr, negated: false, low, high } if matches!(**expr, Expr::Identifier(_)) => {
                let compared = |op, bound: &Expr| {
                    Box::new(Expr::BinaryOp { left: expr.clone(), op, right: Box::new(bound.clone()) })
                };
                let left = compared(BinaryOperator::GtEq, low);
                let right = compared(BinaryOperator::LtEq, high);
                Some(Expr::BinaryOp { left, op: BinaryOperator::And, right })
            }
            Expr::AnyOp { left, compare_op: BinaryOperator::Eq, right, .. } => match &**right {
                Expr::Array(array) => {
                    Some(Expr::InList { expr: left.clone(), list: array.elem.clone(), negated: false })
                }
                _ => None,
            },
            _ => None,
        }
    }
}

fn tests_only_for_null(tree: &Expr, columns: &[String]) -> bool {
    match tree {
        Expr::BinaryOp { left, op: BinaryOperator::And, right } => {
            tests_only_for_null(left, columns) && tests_only_for_null(right, columns)
        }
        Expr::IsNotNull(operand) => matches!(&**operand, Expr::Identifier(name) if columns.contains(&name.value)),
        _ => false,
    }
}

/// Parses text that is one whole expression. `grammar` is sqlparser's name for the dialect.
fn parse(sql: &str, grammar: &str) -> Option<Expr> {
    // A tree is walked by recursion, and a longer text could make it deeper than a thread's stack.
    const LONGEST: usize = 2000;
    if sql.len() > LONGEST {
        return None;
    }
    let dialect = dialect_from_str(grammar)?;
    let mut parser = Parser::new(&*dialect).try_with_sql(sql).ok()?;
    let tree = parser.parse_expr().ok()?;
    (parser.peek_token().token == Token::EOF).then_some(tree)
}

pub fn literal(node: &Expr) -> Option<&Value> {
    if let Expr::Value(literal) = node { Some(&literal.value) } else { None }
}

/// A function's name in lowercase, with no schema and no quotes.
pub fn function_name(name: &ObjectName) -> String {
    name.0.last().and_then(|part| part.as_ident()).map(|name| name.value.to_lowercase()).unwrap_or_default()
}

fn number(digits: &str) -> Option<Expr> {
    Some(Expr::value(Value::Number(Exact::parse(digits)?.to_string(), false)))
}

fn plain_literal(value: &Value) -> Option<Expr> {
    match value {
        Value::Number(digits, _) => number(digits),
        Value::SingleQuotedByteStringLiteral(bits) => number(&u128::from_str_radix(bits, 2).ok()?.to_string()),
        Value::HexStringLiteral(_) => None,
        text => Some(Expr::value(Value::SingleQuotedString(text.clone().into_string()?))),
    }
}

/// The operand of a cast that changes nothing. Postgres adds such casts to constants, and to each `varchar` column.
fn without_cast(operand: &Expr, ty: &DataType) -> Option<Expr> {
    let name = ty.to_string().to_lowercase();
    let is_number = ["int", "smallint", "bigint", "numeric", "decimal", "real", "double", "float"]
        .iter()
        .any(|start| name.starts_with(start) && !name.starts_with("interval"));
    match literal(operand) {
        Some(Value::SingleQuotedString(digits)) if is_number => number(digits).or(Some(operand.clone())),
        Some(_) => Some(operand.clone()),
        None => (name == "text" || matches!(operand, Expr::Array(_))).then(|| operand.clone()),
    }
}
