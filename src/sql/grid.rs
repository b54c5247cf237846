//! A value's point on a [`Grid`], in SQL.

use sea_query::{Expr, ExprTrait};

use super::encoding::{naive_timestamp, nearest_float, own_text};
use super::side::Operand;
use super::writer::{Sql, Writer, abs, case, name, null, number};
use crate::base::pair::Side;
use crate::plan::{Grid, Points};
use crate::sql::dialect::Op;
use crate::table::types::Type;

/// The SQL for the point of one value.
pub struct Point {
    /// For each projection that has to come first, the column that it adds.
    pub layers: Vec<String>,
    /// Tests that the value has a point.
    pub exists: Expr,
    /// The point, as a double or an integer.
    pub value: Operand,
    pub text: Expr,
}

/// The value's point, as [`Grid::point`] computes it. `slot` tells its columns from those of the other points in the
/// statement.
pub fn point(writer: Writer, grid: &Grid, side: Side, operand: &Operand, slot: usize) -> Sql<Point> {
    let mut layers = Vec::new();
    let mut settled = |value: Expr| {
        let alias = format!("grid_{slot}_{}", layers.len());
        layers.push(writer.aliased(&value, &alias));
        name(alias)
    };
    let (exists, value, op) = match *grid {
        Grid::Numbers { points, reach } => {
            let double = settled(as_double(writer, operand)?);
            let size = abs(&double);
            let [least, most] = Grid::SIZES.map(|size| writer.float(size));
            let is_in_range = size.clone().lt(most?).and(size.clone().gt(least?).or(double.clone().eq(number(0))));
            let point = settled(case([(is_in_range, near(writer, points, &double)?)], null()));
            let moved = abs(&point.clone().sub(double)).add(writer.float(Grid::ROUNDING_ERROR)?.mul(size.clone()));
            let reach = writer.float(reach[side].absolute)?.add(writer.float(reach[side].relative)?.mul(size));
            // AND may take its terms in any order, and a number out of range must not be multiplied.
            let is_near = case([(point.clone().is_null(), number(0)), (moved.lte(reach), number(1))], number(0));
            (is_near.eq(number(1)), Operand::plain(point, Type::FLOAT64), Op::FloatCode)
        }
        Grid::Instants { width, lead, earliest } => {
            let micros = settled(writer.call(Op::EpochMicros, [&naive_timestamp(writer, operand)?])?);
            let exists = micros.clone().gte(number(earliest)).and(micros.clone().lt(number(Grid::MICROS[1])));
            let shifted = micros.add(number(lead - Grid::MICROS[0]));
            let start = shifted.clone().sub(writer.call(Op::Remainder, [&shifted, &number(width)])?);
            (exists, Operand::plain(start, Type::INT64), Op::PlainText)
        }
    };
    let text = writer.call(op, [&value.value])?;
    Ok(Point { layers, exists, value, text })
}

fn as_double(writer: Writer, operand: &Operand) -> Sql {
    if operand.ty.is_float() {
        return Ok(operand.value.clone());
    }
    let nearest = nearest_float(writer, &own_text(writer, operand)?, &Type::FLOAT64)?;
    let fits = operand.digits().is_some_and(|(whole, scale)| whole + scale < 100);
    Ok(if fits { nearest.float } else { case([(nearest.is_in_range, nearest.float)], null()) })
}

fn near(writer: Writer, points: Points, double: &Expr) -> Sql {
    match points {
        Points::Multiples { per_unit, cuts } => {
            let mut steps = double.clone().mul(writer.float(per_unit * Grid::NUDGE)?);
            if cuts {
                let negative = (double.clone().lt(number(0)), writer.float(-Points::CUT)?);
                steps = steps.sub(case([negative], writer.float(Points::CUT)?));
            }
            let rounder = writer.float(Grid::ROUNDER)?;
            Ok(steps.add(rounder.clone()).sub(rounder).div(writer.float(per_unit)?))
        }
        Points::Bits(bits) => {
            let split = double.clone().mul(writer.float(Points::splitter(bits))?);
            Ok(split.clone().sub(split.sub(double.clone())))
        }
    }
}
