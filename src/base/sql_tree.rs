//! Walks a parsed piece of SQL.
//!
//! sqlparser compiles its whole walk again for each type of visitor, at half a megabyte each. So there is only this one.

use std::ops::ControlFlow;

use sqlparser::ast::{Expr, Query, TableFactor, VisitMut, VisitorMut};

pub enum Node<'a> {
    Query(&'a Query),
    Table(&'a TableFactor),
    Expression(&'a mut Expr),
}

/// Shows each node of a tree, after the nodes inside it.
pub fn each_node(tree: &mut impl VisitMut, mut see: impl FnMut(Node<'_>)) {
    let _ = tree.visit(&mut Walk(&mut see));
}

/// Shows an expression, after each expression inside it.
pub fn each_expression(tree: &mut Expr, mut see: impl FnMut(&mut Expr)) {
    each_node(tree, |node| {
        if let Node::Expression(expression) = node {
            see(expression);
        }
    });
}

struct Walk<'a>(&'a mut dyn FnMut(Node<'_>));

impl Walk<'_> {
    fn show(&mut self, node: Node<'_>) -> ControlFlow<()> {
        (self.0)(node);
        ControlFlow::Continue(())
    }
}

impl VisitorMut for Walk<'_> {
    type Break = ();

    fn post_visit_query(&mut self, query: &mut Query) -> ControlFlow<()> {
        self.show(Node::Query(query))
    }

    fn post_visit_table_factor(&mut self, table: &mut TableFactor) -> ControlFlow<()> {
        self.show(Node::Table(table))
    }

    fn post_visit_expr(&mut self, expression: &mut Expr) -> ControlFlow<()> {
        self.show(Node::Expression(expression))
    }
}
