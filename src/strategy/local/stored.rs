//! Shortcuts over columns as they are stored. The same bits in the same layout are the same value, and
//! whatever else differs here is left to the comparator.

use bytemuck::Pod;
use polars::prelude::*;
use polars_arrow::array::Array;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::base::error::Result;
use crate::base::pair::{Pair, Side};
use crate::sources::parts::Run;

/// A bijection in which every input bit affects every output bit (the SplitMix64 finalizer).
#[inline]
pub fn mix(mut bits: u64) -> u64 {
    bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ (bits >> 31)
}

/// The column's bare bits in one chunk, and the name of their layout: milliseconds and nanoseconds are two.
fn bare(series: &Series) -> Result<(Series, String)> {
    let (series, layout) = match series.dtype() {
        DataType::Categorical(..) | DataType::Enum(..) => return bare(&series.cast(&DataType::String)?),
        DataType::Decimal(_, scale) => (series.clone(), format!("scale {scale}")),
        DataType::Int32 | DataType::Int64 => (series.clone(), "integer".to_owned()),
        dtype if dtype.is_integer() && !matches!(dtype, DataType::UInt64 | DataType::Int128) => {
            return bare(&series.cast(&DataType::Int64)?);
        }
        dtype => (series.clone(), dtype.to_string()),
    };
    Ok((series.to_physical_repr().rechunk(), layout))
}

/// Adds the column to each row's hash. Returns the name of its layout, unless that has no shortcut.
pub fn hash(series: &Series, seed: u64, hashes: &mut [u64]) -> Result<Option<String>> {
    let (series, layout) = bare(series)?;
    let seed = xxh3_64_with_seed(layout.as_bytes(), seed);
    let of_bits = |bits: u64| mix(bits ^ seed);
    let of_bytes = |bytes: &[u8]| xxh3_64_with_seed(bytes, seed);
    // Adding zero turns -0.0 into 0.0.
    let of_float = |float: f64| of_bits(if float.is_nan() { f64::NAN } else { float + 0.0 }.to_bits());
    let null = mix(mix(!seed));
    macro_rules! add {
        ($chunked:expr, |$value:ident| $term:expr) => {{
            let array = $chunked?.downcast_as_array();
            let add = |(hash, term): (&mut u64, u64)| *hash = hash.wrapping_add(term);
            if array.null_count() == 0 {
                hashes.iter_mut().zip(StaticArray::values_iter(array).map(|$value| $term)).for_each(add);
            } else {
                let terms = StaticArray::iter(array).map(|cell| cell.map_or(null, |$value| $term));
                hashes.iter_mut().zip(terms).for_each(add);
            }
        }};
    }
    match series.dtype() {
        DataType::Boolean => add!(series.bool(), |value| of_bits(value.into())),
        DataType::Int32 => add!(series.i32(), |value| of_bits(i64::from(value) as u64)),
        DataType::Int64 => add!(series.i64(), |value| of_bits(value as u64)),
        DataType::UInt64 => add!(series.u64(), |value| of_bits(value)),
        DataType::Int128 => add!(series.i128(), |value| match i64::try_from(value) {
            Ok(narrow) => of_bits(narrow as u64),
            Err(_) => of_bytes(&value.to_le_bytes()),
        }),
        DataType::Float32 => add!(series.f32(), |value| of_float(value.into())),
        DataType::Float64 => add!(series.f64(), |value| of_float(value)),
        DataType::String => add!(series.str(), |value| of_bytes(value.as_bytes())),
        DataType::Binary => add!(series.binary(), |value| of_bytes(value)),
        _ => return Ok(None),
    }
    Ok(Some(layout))
}

/// Calls `differs` with each pair of rows in the runs, which ascend, unless both are NULL or hold the same bits.
pub fn compare(columns: Pair<&Series>, runs: &[Run], mut differs: impl FnMut(Pair<usize>)) -> Result<()> {
    // One long part can meet many short ones, so only the rows that meet are converted.
    let Some((&Run { start: first, .. }, last)) = runs.first().zip(runs.last()) else { return Ok(()) };
    let span = |side: Side| columns[side].slice(first[side] as i64, last.start[side] + last.length - first[side]);
    let within = |run: &Run| Run { start: Pair::from_fn(|side| run.start[side] - first[side]), length: run.length };
    let differs = |rows: Pair<usize>| differs(Pair::from_fn(|side| first[side] + rows[side]));
    compare_whole(Pair::from_fn(span).as_ref(), &Vec::from_iter(runs.iter().map(within)), differs)
}

fn compare_whole(columns: Pair<&Series>, runs: &[Run], mut differs: impl FnMut(Pair<usize>)) -> Result<()> {
    let (mut source, source_layout) = bare(columns.source)?;
    let (mut target, target_layout) = bare(columns.target)?;
    if source_layout == target_layout && source.dtype() != target.dtype() {
        source = source.cast(&DataType::Int64)?;
        target = target.cast(&DataType::Int64)?;
    }
    let differs = &mut differs;
    macro_rules! cells {
        ($kind:ident) => {{
            let source = source.$kind()?.downcast_as_array();
            let target = target.$kind()?.downcast_as_array();
            each_row(runs, differs, |rows| source.get(rows.source) == target.get(rows.target))
        }};
    }
    match source.dtype() {
        _ if source_layout != target_layout => each_row(runs, differs, |_| false),
        DataType::Null => {}
        DataType::Boolean => cells!(bool),
        DataType::String => texts(Pair::new(source.str()?, target.str()?), runs, differs),
        DataType::Binary => cells!(binary),
        DataType::Int32 => numbers(Pair::new(source.i32()?, target.i32()?), runs, differs),
        DataType::Int64 => numbers(Pair::new(source.i64()?, target.i64()?), runs, differs),
        DataType::UInt64 => numbers(Pair::new(source.u64()?, target.u64()?), runs, differs),
        DataType::Int128 => numbers(Pair::new(source.i128()?, target.i128()?), runs, differs),
        DataType::Float32 => numbers(Pair::new(source.f32()?, target.f32()?), runs, differs),
        DataType::Float64 => numbers(Pair::new(source.f64()?, target.f64()?), runs, differs),
        _ => each_row(runs, differs, |_| false),
    }
    Ok(())
}

#[inline]
fn each_row(runs: &[Run], differs: &mut impl FnMut(Pair<usize>), is_same: impl Fn(Pair<usize>) -> bool) {
    for run in runs {
        (0..run.length)
            .map(|at| run.start.map(|start| start + at))
            .filter(|&rows| !is_same(rows))
            .for_each(&mut *differs);
    }
}

fn texts(columns: Pair<&StringChunked>, runs: &[Run], differs: &mut impl FnMut(Pair<usize>)) {
    let Pair { source, target } = columns.map(|column| column.downcast_as_array());
    each_row(runs, differs, |rows| {
        // A short text is held whole in its view.
        let view = source.views()[rows.source];
        if view.is_inline() && view.as_u128() == target.views()[rows.target].as_u128() {
            return source.is_null(rows.source) == target.is_null(rows.target);
        }
        source.get(rows.source) == target.get(rows.target)
    });
}

fn numbers<T: PolarsNumericType<Native: Pod>>(
    columns: Pair<&ChunkedArray<T>>,
    runs: &[Run],
    differs: &mut impl FnMut(Pair<usize>),
) {
    let arrays = columns.map(|column| column.downcast_as_array());
    let has_nulls = arrays.any(|array| array.null_count() > 0);
    let bytes = |start: Pair<usize>, length| {
        Pair::from_fn(|side| bytemuck::cast_slice::<_, u8>(&arrays[side].values()[start[side]..][..length]))
    };
    for run in runs {
        let whole = bytes(run.start, run.length);
        if has_nulls || whole.source != whole.target {
            each_row(&[*run], differs, |rows| {
                let is_null = Pair::from_fn(|side| arrays[side].is_null(rows[side]));
                let cell = bytes(rows, 1);
                is_null.source == is_null.target && (is_null.source || cell.source == cell.target)
            });
        }
    }
}
