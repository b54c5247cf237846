//! Which columns a catalog's expression is about.

use sqlparser::ast::{Expr, FunctionArg, FunctionArgExpr, FunctionArguments, Ident};

use super::terms::{Term, terms};
use crate::base::sql_tree::each_expression;
use crate::sql::computed::parse;

const CASE_FUNCTIONS: [&str; 5] = ["lower", "upper", "lcase", "ucase", "casefold"];

/// The names in an expression that may be columns. `None` where the expression cannot be read.
pub fn mentioned_columns(expression: &str, grammar: &str) -> Option<Vec<String>> {
    let Ok(mut parsed) = parse(expression, Some(grammar), "") else {
        return Some(names_among(&terms(expression, grammar)?));
    };
    let mut names = Vec::new();
    each_expression(&mut parsed, |expr| match expr {
        Expr::Identifier(name) => names.push(unquoted(name)),
        Expr::CompoundIdentifier(parts) => names.extend(parts.last().map(unquoted)),
        _ => {}
    });
    Some(names)
}

/// Every word among the terms, for an expression whose syntax the parser does not know.
fn names_among(terms: &[Term]) -> Vec<String> {
    let names = |term: &Term| term.inside().map_or_else(|| Vec::from_iter(term.name()), names_among);
    terms.iter().filter(|term| !term.is_text()).flat_map(names).collect()
}

/// Whether an expression changes letter case, and the column if changing that column's case is all that it does.
pub fn folded_column(expression: &str, grammar: &str) -> (bool, Option<String>) {
    let Ok(mut parsed) = parse(expression, Some(grammar), "") else { return (false, None) };
    let column = match folded_argument(bare(&parsed)).map(bare) {
        Some(Expr::Identifier(name)) => Some(unquoted(name)),
        _ => None,
    };
    let mut folds = false;
    each_expression(&mut parsed, |expr| folds |= folded_argument(expr).is_some());
    (folds, column)
}

/// The argument of a call that changes letter case.
fn folded_argument(expr: &Expr) -> Option<&Expr> {
    let Expr::Function(function) = expr else { return None };
    let FunctionArguments::List(list) = &function.args else { return None };
    let name = function.name.0.last()?.as_ident()?.value.to_lowercase();
    match list.args.as_slice() {
        [FunctionArg::Unnamed(FunctionArgExpr::Expr(only))] if CASE_FUNCTIONS.contains(&name.as_str()) => Some(only),
        _ => None,
    }
}

/// The expression without the parentheses and the casts to text that a catalog puts around it.
fn bare(expr: &Expr) -> &Expr {
    match expr {
        Expr::Nested(inner) => bare(inner),
        Expr::Cast { expr: inner, data_type, .. } if data_type.to_string().eq_ignore_ascii_case("text") => bare(inner),
        _ => expr,
    }
}

fn unquoted(name: &Ident) -> String {
    let undoubled = |quote: char| name.value.replace(&format!("{quote}{quote}"), &quote.to_string());
    name.quote_style.filter(|quote| *quote != '[').map_or_else(|| name.value.clone(), undoubled)
}
