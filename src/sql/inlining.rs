//! A user's query with its `WITH` clause written out as subqueries. The rest of its text stays as it is.

use std::ops::Range;

use sqlparser::ast::{Ident, ObjectNamePart, Query, TableFactor};
use sqlparser::dialect::dialect_from_str;
use sqlparser::parser::Parser;
use sqlparser::tokenizer::{Location, Span, Token, Tokenizer};

use crate::base::sql_tree::{Node, each_node};

/// The limit on a query's length, before and after. Each use of a name repeats its definition, and a longer query could
/// overflow the parser's stack.
const MOST_BYTES: usize = 100_000;

/// The names in a query that could stand for something that its `WITH` defines.
#[derive(Default)]
struct Names {
    /// Each table's name of one part, and whether it has an alias.
    tables: Vec<(Ident, bool)>,
    /// The names with parentheses after them, which may hold a hint or a function's arguments.
    called: Vec<Ident>,
    /// The number of `WITH` clauses, nested ones included.
    clauses: usize,
}

impl Names {
    fn note(&mut self, node: Node<'_>) {
        match node {
            Node::Query(query) => self.clauses += usize::from(query.with.is_some()),
            Node::Table(TableFactor::Table { name, alias, args, .. }) => match (name.0.as_slice(), args) {
                ([ObjectNamePart::Identifier(name)], Some(_)) => self.called.push(name.clone()),
                ([ObjectNamePart::Identifier(name)], None) => self.tables.push((name.clone(), alias.is_some())),
                _ => {}
            },
            _ => {}
        }
    }
}

fn is_like(a: &Ident, b: &Ident) -> bool {
    a.value.to_lowercase() == b.value.to_lowercase()
}

struct Definition<'a> {
    name: &'a Ident,
    subquery: String,
}

/// The query with no `WITH` clause. `None` where it has none, or one that cannot be written out for certain, such as a
/// recursive one.
pub fn without_with(sql: &str, dialect: &str) -> Option<String> {
    let sql = sql.trim_start_matches([';', ' ', '\n', '\r', '\t']);
    if sql.len() > MOST_BYTES {
        return None;
    }
    let dialect = dialect_from_str(dialect)?;
    let tokens = Tokenizer::new(&*dialect, sql).tokenize_with_location().ok()?;
    let mut words = tokens.iter().filter(|token| !matches!(token.token, Token::Whitespace(_)));
    if !words.next()?.to_string().eq_ignore_ascii_case("with") {
        return None;
    }
    let mut parser = Parser::new(&*dialect).with_tokens_with_locations(tokens.clone());
    let mut query: Box<Query> = parser.parse_query().ok().filter(|_| parser.peek_token() == Token::EOF)?;
    let mut names = Names::default();
    each_node(&mut query, |node| names.note(node));
    names.tables.sort_by_key(|(name, _)| name.span.start);

    let mut defined = Vec::new();
    let mut rest = 0;
    for cte in &query.with.as_ref()?.cte_tables {
        let name = &cte.alias.name;
        if names.clauses > 1 || names.called.iter().any(|called| is_like(called, name)) {
            return None;
        }
        let mut after_name = tokens.iter().filter(|token| token.span.start >= name.span.end);
        let keyword = after_name.find(|token| token.to_string().eq_ignore_ascii_case("as"))?;
        let columns = &sql[offset(sql, name.span.end)..offset(sql, keyword.span.start)];
        let body = offset(sql, keyword.span.end)..offset(sql, cte.closing_paren_token.0.span.end);
        rest = body.end;
        let body = expanded(sql, body, &names, &defined, Some(name))?;
        defined.push(Definition { name, subquery: format!("(SELECT * FROM {body} AS {name}{columns})") });
    }
    expanded(sql, rest..sql.len(), &names, &defined, None)
}

/// The part of the text, with each name that is defined replaced.
fn expanded(
    sql: &str,
    part: Range<usize>,
    names: &Names,
    defined: &[Definition<'_>],
    own: Option<&Ident>,
) -> Option<String> {
    let mut text = String::new();
    let mut from = part.start;
    for (name, has_alias) in &names.tables {
        let place = range(sql, name.span);
        let definition = defined.iter().find(|definition| is_like(definition.name, name));
        match definition {
            _ if !part.contains(&place.start) => continue,
            _ if own.is_some_and(|own| is_like(own, name)) => return None,
            // Whether that is the same name depends on the database's collation.
            Some(definition) if definition.name.value != name.value => return None,
            Some(Definition { subquery, .. }) => text.extend([&sql[from..place.start], subquery]),
            None => continue,
        }
        if *has_alias {
            from = place.end;
        } else {
            // The name stays, as the subquery's alias.
            from = place.start;
            text += " AS ";
        }
        if text.len() > MOST_BYTES {
            return None;
        }
    }
    Some(text + &sql[from..part.end])
}

fn range(sql: &str, span: Span) -> Range<usize> {
    offset(sql, span.start)..offset(sql, span.end)
}

/// The byte at which a location is. Its lines and characters count from 1.
fn offset(sql: &str, Location { line, column }: Location) -> usize {
    let start: usize = sql.split_inclusive('\n').take((line as usize).saturating_sub(1)).map(str::len).sum();
    sql[start..].char_indices().nth((column as usize).saturating_sub(1)).map_or(sql.len(), |(at, _)| start + at)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_use_of_a_name_becomes_a_subquery() {
        let sql = ";WITH [é a] (n) AS (SELECT 'AS b' FROM t),\nb AS (SELECT n FROM [é a] x) -- b\nSELECT b.n FROM b JOIN dbo.b y ON 1 = 1";
        let first = "(SELECT * FROM  (SELECT 'AS b' FROM t) AS [é a] (n) )";
        let expected = format!(
            " -- b\nSELECT b.n FROM (SELECT * FROM  (SELECT n FROM {first} x) AS b ) AS b JOIN dbo.b y ON 1 = 1"
        );
        assert_eq!(without_with(sql, "mssql"), Some(expected));
    }

    #[test]
    fn what_is_not_certain_is_left_to_the_server() {
        let doubling = String::from_iter((1..40).map(|at| format!(", t{at} AS (SELECT 1 FROM t{0}, t{0} x)", at - 1)));
        for sql in [
            "SELECT 1",
            "WITH a AS (SELECT 1 UNION ALL SELECT 1 FROM a) SELECT * FROM a",
            "WITH a AS (SELECT 1) SELECT * FROM A",
            "WITH a AS (SELECT 1) SELECT * FROM a (NOLOCK)",
            "WITH a AS (SELECT 1) SELECT * FROM (WITH a AS (SELECT 2) SELECT * FROM a) x",
            "WITH a AS (SELECT 1) SELECT * FROM a; SELECT 2",
            &format!("WITH t0 AS (SELECT 1){doubling} SELECT * FROM t39"),
        ] {
            assert_eq!(without_with(sql, "mssql"), None, "{sql}");
        }
    }
}
