//! A SQL expression over a file's columns, checked for its types and ready to be computed.
//!
//! sqlparser reads it. The engines that could run it round decimals or give NULL for a division by zero.

use std::cmp::Ordering;
use std::sync::Arc;

use indexmap::IndexSet;
use sqlparser::ast::{self, BinaryOperator as Binary, Expr, UnaryOperator as Unary};

use super::functions;
use crate::base::prose::listed;
use crate::plan::{folded, is_comparable};
use crate::table::frame::Cells;
use crate::table::types::{Column, Storage, Type};
use crate::table::value::{Exact, Value, temporal};

const MOST_DEPTH: usize = 200;
pub const INTEGER: Type = Type::Integer { bits: None, signed: true };

/// An expression's value on one row. The error says why there is none, and quotes no value.
pub type Evaluated = Result<Value<'static>, &'static str>;
/// The outcome of compiling. The error ends a sentence about the expression, and quotes none of its constants.
pub type Compiled<T = Expression> = Result<T, String>;

/// A compiled expression: its type, and the function that computes it for a row.
#[derive(Clone)]
pub struct Expression {
    pub ty: Type,
    compute: Arc<Compute>,
    /// The text, if the expression is a text constant. Such a constant takes the type of what it meets.
    text: Option<String>,
    /// Computes its text as a file or a constant has it, where that was read as another type: `250.1` and not `250.10`.
    spelling: Option<Arc<Compute>>,
    /// The storage of the text file's column whose values it passes on, if their type was inferred.
    pub inferred: Option<Storage>,
}

type Compute = dyn Fn(&[Cells], usize) -> Evaluated + Send + Sync;

/// A column that an expression reads.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Operand {
    pub place: usize,
    /// The column is read as text, whatever type was inferred.
    pub is_spelled: bool,
}

/// Compiles expressions over one file's columns.
pub struct Compiler<'a> {
    pub columns: &'a [Column],
    /// The columns that are read, in the order that `Expression::compute` takes them.
    pub read: IndexSet<Operand>,
    pub depth: usize,
}

impl Expression {
    pub fn new(ty: Type, compute: impl Fn(&[Cells], usize) -> Evaluated + Send + Sync + 'static) -> Self {
        Self { ty, compute: Arc::new(compute), text: None, spelling: None, inferred: None }
    }

    pub fn constant(value: Value<'static>, ty: Type) -> Self {
        Self::new(ty, move |_, _| Ok(value.clone()))
    }

    /// An expression that is NULL where any argument is, and otherwise what `compute` makes of their values.
    pub fn strict(
        ty: Type,
        arguments: Vec<Self>,
        compute: impl Fn(&[Value<'static>]) -> Evaluated + Send + Sync + 'static,
    ) -> Self {
        Self::new(ty, move |cells, row| {
            let values =
                arguments.iter().map(|argument| argument.compute(cells, row)).collect::<Result<Vec<_>, _>>()?;
            if values.iter().any(Value::is_null) { Ok(Value::Null) } else { compute(&values) }
        })
    }

    pub fn compute(&self, cells: &[Cells], row: usize) -> Evaluated {
        (self.compute)(cells, row)
    }

    /// The expression's values as text, and as they were written where that is known.
    pub fn spelled(self) -> Self {
        match self.spelling {
            Some(compute) => Self { ty: Type::Text, compute, text: None, spelling: None, inferred: None },
            None => self.shown(),
        }
    }

    /// The expression's values as text, as their type spells them.
    pub fn shown(self) -> Self {
        let ty = self.ty.clone();
        Self::strict(Type::Text, vec![self], move |values| Ok(Value::Text(values[0].shown(&ty).into_owned().into())))
    }

    /// An expression that gives one of these values as it is, and so has that one's spelling. `choose` makes it from
    /// the values and their common type.
    pub fn one_of(values: Vec<Self>, ty: Type, choose: impl Fn(Vec<Self>, Type) -> Self) -> Self {
        let inferred = values.iter().find_map(|value| value.inferred.clone());
        let spelled = || choose(values.iter().cloned().map(Self::spelled).collect(), Type::Text).compute;
        let spelling = inferred.is_some().then(spelled);
        Self { spelling, inferred, ..choose(values, ty) }
    }

    /// The expression, if its type passes the test. A column with no value at all is of every type.
    pub fn expecting(self, kind: &str, test: fn(&Type) -> bool) -> Compiled {
        if self.ty == Type::Null || test(&self.ty) {
            Ok(self)
        } else {
            Err(format!("has {} where {kind} belongs. CAST it", self.ty))
        }
    }

    pub fn condition(self) -> Compiled {
        self.expecting("a condition", |ty| *ty == Type::Boolean)
    }

    fn negated(self, is_negated: bool) -> Self {
        match is_negated {
            true => {
                Self::strict(Type::Boolean, vec![self], |values| Ok(Value::Boolean(values[0] == Value::Boolean(false))))
            }
            false => self,
        }
    }
}

/// The one type that these can be compared as, with any text constants read as it.
pub fn unify(all: &mut [Expression]) -> Compiled<Type> {
    let mut common = Type::Null;
    for ty in all.iter().filter(|one| one.text.is_none()).map(|one| &one.ty) {
        common = match (&common, ty) {
            (_, Type::Null) => continue,
            (Type::Null, _) => ty.clone(),
            (earlier, _) if earlier == ty => continue,
            (a, b) if a.is_numeric() && b.is_numeric() => functions::wider(a, b),
            (a, b) if a.is_instant() && b.is_instant() => {
                Type::Timestamp { precision: Some(9), zoned: a.is_zoned() || b.is_zoned() }
            }
            (a, b) => return Err(format!("mixes {a} and {b}. CAST one of them")),
        };
    }
    for one in all.iter_mut() {
        match &one.text {
            None => {}
            Some(_) if matches!(common, Type::Null | Type::Text) => common = Type::Text,
            Some(text) => {
                let value = Value::try_read(text, &common).map(Value::into_owned);
                let instant =
                    temporal::parse_iso(text).filter(|_| common.is_instant()).map(|iso| Value::Timestamp(iso.nanos));
                let value = value.or(instant).ok_or_else(|| format!("has a constant that is no {common}"))?;
                *one =
                    Expression { spelling: Some(one.compute.clone()), ..Expression::constant(value, common.clone()) };
            }
        }
    }
    if common.is_nested() { Err(format!("cannot compute with a {common}")) } else { Ok(common) }
}

/// An expression that compares two others, and is true where their order passes the test.
pub fn compared(mut sides: [Expression; 2], test: fn(Ordering) -> bool) -> Compiled {
    unify(&mut sides)?;
    Ok(Expression::strict(Type::Boolean, sides.into(), move |values| {
        Ok(Value::Boolean(test(functions::order(&values[0], &values[1]))))
    }))
}

/// The OR of the terms if `deciding` is true, and their AND if it is false. Once one term decides, the later ones are
/// not computed.
fn logical(terms: Vec<Expression>, deciding: bool) -> Expression {
    Expression::new(Type::Boolean, move |cells, row| {
        let mut outcome = Value::Boolean(!deciding);
        for term in &terms {
            match term.compute(cells, row)? {
                Value::Boolean(bit) if bit == deciding => return Ok(Value::Boolean(deciding)),
                Value::Null => outcome = Value::Null,
                _ => {}
            }
        }
        Ok(outcome)
    })
}

impl Compiler<'_> {
    pub fn compile(&mut self, expr: &Expr) -> Compiled {
        if self.depth == MOST_DEPTH {
            return Err(format!("is nested past the limit of {MOST_DEPTH} levels"));
        }
        self.depth += 1;
        let compiled = self.translate(expr);
        self.depth -= 1;
        compiled
    }

    fn translate(&mut self, expr: &Expr) -> Compiled {
        match expr {
            Expr::Nested(inner) => self.compile(inner),
            Expr::Identifier(name) => self.column(name),
            Expr::Value(constant) => constant_of(&constant.value),
            Expr::UnaryOp { op: Unary::Not, expr } => Ok(self.compile(expr)?.condition()?.negated(true)),
            Expr::UnaryOp { op: op @ (Unary::Minus | Unary::Plus), expr } => {
                let op = if *op == Unary::Minus { Binary::Minus } else { Binary::Plus };
                functions::arithmetic(op, [Expression::constant(Value::integer(0), INTEGER), self.compile(expr)?])
            }
            Expr::BinaryOp { left, op, right } => binary(op, [self.compile(left)?, self.compile(right)?]),
            Expr::IsNull(inner) | Expr::IsNotNull(inner) => {
                let inner = self.compile(inner)?;
                let is_null = Expression::new(Type::Boolean, move |cells, row| {
                    Ok(Value::Boolean(inner.compute(cells, row)?.is_null()))
                });
                Ok(is_null.negated(matches!(expr, Expr::IsNotNull(_))))
            }
            Expr::InList { expr, list, negated } => {
                let value = self.compile(expr)?;
                let tests = list.iter().map(|item| compared([value.clone(), self.compile(item)?], Ordering::is_eq));
                Ok(logical(tests.collect::<Compiled<_>>()?, true).negated(*negated))
            }
            Expr::Between { expr, negated, low, high } => {
                let value = self.compile(expr)?;
                let from = compared([value.clone(), self.compile(low)?], Ordering::is_ge)?;
                Ok(logical(vec![from, compared([value, self.compile(high)?], Ordering::is_le)?], false)
                    .negated(*negated))
            }
            Expr::Like { negated, any: false, expr: text, pattern, escape_char: None }
            | Expr::ILike { negated, any: false, expr: text, pattern, escape_char: None } => {
                let pattern = self.compile(pattern)?.text.ok_or("has a LIKE whose pattern is not a constant")?;
                Ok(functions::like(self.compile(text)?, &pattern, matches!(expr, Expr::ILike { .. }))?
                    .negated(*negated))
            }
            Expr::Case { operand, conditions, else_result, .. } => {
                self.case(operand.as_deref(), conditions, else_result.as_deref())
            }
            _ => functions::call(self, expr),
        }
    }

    fn column(&mut self, name: &ast::Ident) -> Compiled {
        let alike =
            Vec::from_iter((0..self.columns.len()).filter(|&at| folded(&self.columns[at].name) == folded(&name.value)));
        let exact = alike.iter().find(|&&at| self.columns[at].name == name.value);
        let Some(&place) = exact.or(alike.first().filter(|_| alike.len() == 1)) else {
            let names = listed(self.columns.iter().map(|column| &column.name));
            let named = if name.quote_style.is_some() { "a quoted name".into() } else { format!("'{}'", name.value) };
            return Err(format!(
                "has {named}, which is no column. Text goes in single quotes, and the columns are {names}"
            ));
        };
        let ty = self.columns[place].ty.clone();
        if !is_comparable(&ty) {
            return Err(format!("reads '{}', whose type {ty} cannot be read", self.columns[place].name));
        }
        let value = self.operand(Operand { place, is_spelled: false }, ty.clone());
        let Storage::Inferred { has_decimal_comma, has_typed_cells, .. } = self.columns[place].storage else {
            return Ok(value);
        };
        if matches!(ty, Type::Text | Type::Null) {
            return Ok(value);
        }
        let spelling = Some(self.operand(Operand { place, is_spelled: true }, Type::Text).compute);
        let inferred = Storage::Inferred {
            fits_float: false,
            fits_uuid: false,
            has_decimal_comma,
            has_typed_cells,
            is_json: false,
        };
        Ok(Expression { spelling, inferred: Some(inferred), ..value })
    }

    fn operand(&mut self, operand: Operand, ty: Type) -> Expression {
        let slot = self.read.insert_full(operand).0;
        Expression::new(ty, move |cells, row| match cells[slot].get(row) {
            Value::Unparsed(_) => Err("a value does not fit its column's type"),
            value => Ok(value.into_owned()),
        })
    }

    fn case(&mut self, operand: Option<&Expr>, branches: &[ast::CaseWhen], otherwise: Option<&Expr>) -> Compiled {
        let operand = operand.map(|operand| self.compile(operand)).transpose()?;
        let mut tests = Vec::new();
        let mut results = Vec::new();
        for ast::CaseWhen { condition, result } in branches {
            let test = self.compile(condition)?;
            tests.push(match &operand {
                Some(operand) => compared([operand.clone(), test], Ordering::is_eq)?,
                None => test.condition()?,
            });
            results.push(self.compile(result)?);
        }
        results.push(otherwise.map_or_else(|| constant_of(&ast::Value::Null), |otherwise| self.compile(otherwise))?);
        let ty = unify(&mut results)?;
        Ok(Expression::one_of(results, ty, |results, ty| {
            let tests = tests.clone();
            Expression::new(ty.clone(), move |cells, row| {
                for (test, result) in tests.iter().zip(&results) {
                    if test.compute(cells, row)? == Value::Boolean(true) {
                        return functions::widened(result.compute(cells, row)?, &ty);
                    }
                }
                functions::widened(results[tests.len()].compute(cells, row)?, &ty)
            })
        }))
    }
}

pub fn constant_of(constant: &ast::Value) -> Compiled {
    Ok(match constant {
        ast::Value::Null => Expression::constant(Value::Null, Type::Null),
        ast::Value::Boolean(bit) => Expression::constant(Value::Boolean(*bit), Type::Boolean),
        ast::Value::Number(digits, _) => match Exact::parse(digits).filter(functions::is_short) {
            Some(number) if number.scale() == 0 => Expression::constant(Value::Integer(number), INTEGER),
            Some(number) => Expression::constant(Value::Decimal(number), Type::Decimal(None)),
            None => return Err("has a number that cannot be read".into()),
        },
        ast::Value::SingleQuotedString(text) => Expression {
            text: Some(text.clone()),
            ..Expression::constant(Value::Text(text.clone().into()), Type::Text)
        },
        _ => return Err(functions::UNKNOWN.into()),
    })
}

fn binary(op: &Binary, sides: [Expression; 2]) -> Compiled {
    let test = match op {
        Binary::Eq => Ordering::is_eq,
        Binary::NotEq => Ordering::is_ne,
        Binary::Lt => Ordering::is_lt,
        Binary::LtEq => Ordering::is_le,
        Binary::Gt => Ordering::is_gt,
        Binary::GtEq => Ordering::is_ge,
        Binary::And | Binary::Or => {
            return Ok(logical(
                sides.into_iter().map(Expression::condition).collect::<Compiled<_>>()?,
                *op == Binary::Or,
            ));
        }
        Binary::StringConcat => return functions::named("concat", sides.into()),
        _ => return functions::arithmetic(op.clone(), sides),
    };
    compared(sides, test)
}
