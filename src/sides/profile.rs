//! What one side's columns hold: missing values, bounds, and distinct values where they are few.

use rayon::prelude::*;

use super::keys::{count, sum_over, unstable};
use super::{OpenSide, OpenSql};
use crate::base::control::{Control, Event};
use crate::base::error::{Error, Result};
use crate::base::pair::Side;
use crate::config::{Comparison, Matching};
use crate::plan::{self, Input};
use crate::sources::db::{Pool, Probe};
use crate::sources::files::{Extent, OpenFile};
use crate::sql::{self, Probed};
use crate::table::frame::{self, Cells};
use crate::table::types::{Column, Type};
use crate::table::value::{Value, equal};

/// Keeps a statement under every backend's limits on columns and on the arms of a union.
const COLUMNS_PER_STATEMENT: usize = 150;

pub struct Profile {
    pub column: Column,
    pub rows: u64,
    pub missing: u64,
    /// Values that do not fit the type that the column was read as.
    pub misfits: u64,
    /// The lowest and highest of a numeric column. NaN is above every number.
    pub bounds: Option<[Value<'static>; 2]>,
    /// `None` if they were not asked for, or are too many.
    pub values: Option<Vec<Value<'static>>>,
}

/// `probe` says how to read each column, and what to list of it.
pub fn profile(
    comparison: &Comparison,
    side: Side,
    probe: impl Fn(&Column, Input) -> Probed,
    control: &Control,
) -> Result<Vec<Profile>> {
    control.tell(Event::Phase("Reading the columns"));
    let mut open = OpenSide::new(comparison, side, (Probe::Values, Extent::Whole), control, &Pool::default())??;
    let columns = open.schema();
    plan::own_names(&Matching::default(), &columns, side, &comparison.sides[side].to_string())?;
    let probed: Vec<Probed> =
        columns.iter().enumerate().map(|(at, column)| probe(column, Input::unchanged(at, column))).collect();
    let blank = |(column, probed): (Column, &Probed)| Profile {
        column,
        rows: 0,
        missing: 0,
        misfits: 0,
        bounds: None,
        values: probed.most_values.map(|_| Vec::new()),
    };
    let mut profiles: Vec<Profile> = columns.into_iter().zip(&probed).map(blank).collect();
    match &mut open {
        OpenSide::File(held) => of_file(&held.file, &probed, &mut profiles, control)?,
        OpenSide::Sql(sql) => {
            let mut groups = probed.chunks(COLUMNS_PER_STATEMENT).zip(profiles.chunks_mut(COLUMNS_PER_STATEMENT));
            groups.try_for_each(|(probed, profiles)| in_backend(sql, side, probed, profiles))?;
        }
    }
    profiles
        .iter_mut()
        .flat_map(|profile| &mut profile.values)
        .for_each(|values| values.sort_by(|a, b| a.key_order(b)));
    Ok(profiles)
}

fn of_file(file: &OpenFile, probed: &[Probed], profiles: &mut [Profile], control: &Control) -> Result<()> {
    if let Some(column) = file.columns.iter().find(|column| !plan::is_comparable(&column.ty)) {
        return Err(Error::Config(format!(
            "Column '{}' has the type {}, which cannot be read.",
            column.name, column.ty
        )));
    }
    let inputs = Vec::from_iter(probed.iter().map(|probed| &probed.input));
    let table = file.fetch(&inputs, control)?.table;
    for (part, &rows) in table.part_sizes().iter().enumerate() {
        let batch = table.read(part, &inputs, None)?;
        profiles.par_iter_mut().zip(probed).zip(&batch).try_for_each(|((profile, probed), series)| {
            let cells = Cells::new(series, &probed.input.stored)?;
            (0..series.len()).for_each(|row| profile.see(cells.get(row), probed));
            Ok::<_, Error>(())
        })?;
        control.advance(rows)?;
    }
    table.check_unchanged()
}

impl Profile {
    fn see(&mut self, value: Value<'_>, probed: &Probed) {
        self.rows += 1;
        let value = match value {
            Value::Null => return self.missing += 1,
            Value::Unparsed(_) => return self.misfits += 1,
            value => value,
        };
        if probed.input.stored.is_numeric() {
            let [low, high] = self.bounds.get_or_insert_with(|| [(); 2].map(|()| value.clone().into_owned()));
            if value.key_order(low).is_lt() {
                *low = value.clone().into_owned();
            } else if value.key_order(high).is_gt() {
                *high = value.clone().into_owned();
            }
        }
        if let Some(values) = self.values.as_mut().filter(|values| !values.iter().any(|known| equal(known, &value))) {
            values.push(value.into_owned());
            self.values.take_if(|values| Some(values.len()) > probed.most_values);
        }
    }
}

fn in_backend(open: &mut OpenSql, side: Side, probed: &[Probed], profiles: &mut [Profile]) -> Result<()> {
    let (statement, layouts) = sql::profile(&open.table, side, probed)?;
    let mut rows = Vec::new();
    open.connection()?.fetch(&statement, &mut |batch| {
        let cells = frame::cells(&batch, &statement.types)?;
        rows.extend(
            (0..frame::height(&batch)).map(|row| Vec::from_iter(cells.iter().map(|cells| cells.get(row).into_owned()))),
        );
        Ok(())
    })?;
    let totals = rows.first().ok_or_else(unstable)?;
    for (place, (profile, layout)) in profiles.iter_mut().zip(&layouts).enumerate() {
        let row_count = count(&totals[layout.rows])?;
        let total = |place: Option<usize>| place.map_or(Ok(0), |place| sum_over(row_count, &totals[place]));
        if total(layout.doubtful)? > 0 {
            let name = &profile.column.name;
            let backend = &open.table.dialect.name;
            return Err(Error::Connector(format!("Column '{name}' holds values that {backend} cannot read exactly.")));
        }
        profile.rows = row_count;
        profile.missing = total(Some(layout.missing))?;
        profile.misfits = total(layout.misfits)?;
        profile.bounds =
            layout.bounds.map(|places| places.map(|place| totals[place].clone())).filter(|[low, _]| !low.is_null());
        let listed = rows.iter().filter(|_| layout.distinct.is_some()).filter_map(|row| match row.as_slice() {
            [.., column, Value::Text(text)] if *column == Value::integer(place as i64) => {
                Some(listed_value(text, &probed[place].input.stored))
            }
            _ => None,
        });
        let listed = Vec::from_iter(listed);
        let distinct = total(layout.distinct)?;
        profile.values = profile.values.take().filter(|_| listed.len() as u64 == distinct).map(|_| listed);
    }
    Ok(())
}

fn listed_value(text: &str, ty: &Type) -> Value<'static> {
    let code = text
        .split_once('p')
        .filter(|_| ty.is_float())
        .and_then(|(m, e)| m.parse::<i64>().ok().zip(e.parse::<i32>().ok()));
    match code {
        Some((mantissa, exponent)) => Value::Float(mantissa as f64 * f64::EPSILON * 2_f64.powi(exponent)).conformed(ty),
        None => Value::read(text, ty).into_owned(),
    }
}
