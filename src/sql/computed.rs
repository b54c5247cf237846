//! A side's `computed` columns.

use std::fmt::Display;

use sqlparser::ast::{BinaryOperator as Binary, Expr, Function, FunctionArg, FunctionArgExpr, FunctionArguments};
use sqlparser::dialect::{GenericDialect, dialect_from_str};
use sqlparser::parser::{Parser, ParserOptions};
use sqlparser::tokenizer::Token;

use super::dialect::fill;
use super::writer::Writer;
use crate::base::error::{Error, Result};
use crate::base::sql_tree::each_expression;
use crate::config::{Computed, Relation, Rows};
use crate::plan::folded;

/// The limit on an expression's length. A longer chain of operators could overflow the stack.
const MOST_BYTES: usize = 10_000;

/// Parses one SQL expression. With a `dialect`, as sqlparser names it, the expression prints as it was written. `what`
/// is the subject of any error's message.
pub fn parse(sql: &str, dialect: Option<&str>, what: &str) -> Result<Expr> {
    if sql.len() > MOST_BYTES {
        return Err(Error::Config(format!("{what} is past the limit of {MOST_BYTES} bytes.")));
    }
    let options = ParserOptions::new().with_unescape(dialect.is_none());
    let dialect = dialect.and_then(dialect_from_str).unwrap_or_else(|| Box::new(GenericDialect));
    let parsed = Parser::new(&*dialect).with_options(options).try_with_sql(sql).and_then(|mut parser| {
        let expr = parser.parse_expr()?;
        parser.expect_token(&Token::EOF).map(|_| expr)
    });
    parsed.map_err(|error| Error::Config(format!("{what} is not one SQL expression.")).quoting(error))
}

/// Refuses a `computed` column whose name the side has already, in any letter case.
pub fn check_new_name<'n>(name: &str, mut taken: impl Iterator<Item = &'n String>, side: impl Display) -> Result<()> {
    match taken.find(|taken| folded(taken) == folded(name)) {
        Some(taken) => Err(Error::Config(format!(
            "The `computed` column '{name}' cannot be added to {side}, which has '{taken}'. Give it another name, \
             and pair it with `rename_to`."
        ))),
        None => Ok(()),
    }
}

/// The divisor of a division or a remainder. `None` for any other expression.
fn divisor(expr: &mut Expr) -> Option<&mut Expr> {
    match expr {
        Expr::BinaryOp {
            op: Binary::Divide | Binary::Modulo | Binary::MyIntegerDivide | Binary::DuckIntegerDivide,
            right,
            ..
        } => Some(right),
        Expr::Function(Function { name, args: FunctionArguments::List(list), .. })
            if ["mod", "divide"].contains(&name.to_string().to_lowercase().as_str()) =>
        {
            match list.args.get_mut(1)? {
                FunctionArg::Unnamed(FunctionArgExpr::Expr(divisor)) => Some(divisor),
                _ => None,
            }
        }
        _ => None,
    }
}

/// One `computed` column, in pieces for asking a server what it would do to the rows.
pub struct Addition {
    /// Its SQL, in parentheses.
    pub expression: String,
    /// The `computed` columns before it, each after a comma. Some backends let it use them.
    earlier: String,
    /// What follows `FROM`.
    rows: String,
}

impl Addition {
    /// A query for this value on each of the side's rows.
    pub fn selecting(&self, value: &str) -> String {
        format!("SELECT 1 AS veridelta_one{}, {value} AS veridelta_value FROM {}", self.earlier, self.rows)
    }

    /// A query for this value that reads none of the side's rows.
    pub fn selecting_of_no_rows(&self, value: &str) -> String {
        self.selecting(value) + " WHERE 1 = 0"
    }
}

/// Puts the user's SQL in parentheses. The line breaks end any comment in it.
fn enclosed(sql: &str) -> String {
    format!("(\n{sql}\n)")
}

impl Writer {
    /// What follows `*` in a select list: the stored columns that `*` leaves out, and then the `computed` ones.
    pub fn computed_columns(&self, invisible: &[&str], computed: &Computed) -> Result<String> {
        let mut columns = String::from_iter(invisible.iter().map(|name| format!(", {}", self.identifier(name))));
        for (name, sql) in computed {
            let checked = self.with_checked_divisors(sql, &format!("The `computed` column '{name}'"))?;
            columns += &self.further_column(name, &enclosed(&checked));
        }
        Ok(columns)
    }

    /// The relation's rows, with what [`Self::computed_columns`] gave.
    pub fn with_columns(&self, relation: &Relation, columns: &str) -> Relation {
        if columns.is_empty() {
            return relation.clone();
        }
        Relation { rows: Rows::Query(format!("SELECT *{columns}\nFROM {}", self.filtered(relation))), filter: None }
    }

    /// Each of these columns, as it would be added to the rows.
    pub fn additions(&self, rows: &Rows, computed: &Computed) -> Vec<Addition> {
        let mut additions = Vec::new();
        let mut earlier = String::new();
        for (name, sql) in computed {
            let expression = enclosed(sql);
            let column = self.further_column(name, &expression);
            // A second pair of parentheses makes a syntax error of SQL that closes the first.
            let expression = format!("({expression})");
            additions.push(Addition { expression, earlier: earlier.clone(), rows: self.relation(rows) });
            earlier += &column;
        }
        additions
    }

    fn further_column(&self, name: &str, expression: &str) -> String {
        format!(", {expression} AS {}", self.identifier(name))
    }

    /// Rewrites the SQL so that a division by zero fails. Some backends give NULL for one, which would then match a
    /// NULL.
    fn with_checked_divisors(&self, sql: &str, what: &str) -> Result<String> {
        let is_division = |word: &str| ["div", "divide", "mod"].contains(&word.to_lowercase().as_str());
        let may_divide = sql.contains(['/', '%']) || sql.split(|c: char| !c.is_alphabetic()).any(is_division);
        let Some((dialect, pattern)) = self.dialect.nonzero.as_ref().filter(|_| may_divide) else {
            return Ok(sql.into());
        };
        let mut expr = parse(sql, Some(dialect), what)?;
        let mut divides = false;
        each_expression(&mut expr, |expr| {
            if let Some(divisor) = divisor(expr) {
                // A name with no quotes prints as it is.
                *divisor = Expr::Identifier(fill(pattern, &[format!("({divisor})")]).as_str().into());
                divides = true;
            }
        });
        Ok(if divides { expr.to_string() } else { sql.into() })
    }
}
