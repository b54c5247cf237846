//! The commonest Arrow arrays as series, a whole array at a time. Their bits are the same in Polars.

use arrow::array::{Array, ArrowPrimitiveType, AsArray};
use arrow::datatypes::{self, DataType as Arrow, Field, TimeUnit as ArrowUnit};
use polars::prelude::*;
use polars_arrow::bitmap::Bitmap;

/// `None` for an array whose values have to be read one by one.
pub fn flat_series(field: &Field, array: &dyn Array) -> Option<Series> {
    if field.extension_type_name().is_some() {
        return None;
    }
    Some(match array.data_type() {
        Arrow::Boolean => BooleanChunked::from_iter(array.as_boolean()).into_series(),
        Arrow::Int32 => numbers::<datatypes::Int32Type, Int32Type>(array).into_series(),
        Arrow::Int64 => numbers::<datatypes::Int64Type, Int64Type>(array).into_series(),
        Arrow::Float32 => numbers::<datatypes::Float32Type, Float32Type>(array).into_series(),
        Arrow::Float64 => numbers::<datatypes::Float64Type, Float64Type>(array).into_series(),
        Arrow::Date32 => numbers::<datatypes::Date32Type, Int32Type>(array).into_date().into_series(),
        &Arrow::Decimal128(precision @ 1..=38, scale @ 0..) if scale as u8 <= precision => {
            let units = numbers::<datatypes::Decimal128Type, Int128Type>(array);
            // A writer may store more digits than it declares.
            let fits = |units: &i128| units.unsigned_abs() < 10_u128.pow(38);
            if !units.downcast_as_array().values().iter().all(fits) {
                return None;
            }
            units.into_decimal_unchecked(38, scale as usize).into_series()
        }
        Arrow::Timestamp(ArrowUnit::Microsecond, zone) => {
            numbers::<datatypes::TimestampMicrosecondType, Int64Type>(array)
                .into_datetime(TimeUnit::Microseconds, zone.as_ref().map(|_| TimeZone::UTC))
                .into_series()
        }
        Arrow::Timestamp(ArrowUnit::Nanosecond, zone) => {
            numbers::<datatypes::TimestampNanosecondType, Int64Type>(array)
                .into_datetime(TimeUnit::Nanoseconds, zone.as_ref().map(|_| TimeZone::UTC))
                .into_series()
        }
        Arrow::Utf8 => texts(array.as_string::<i32>().iter()),
        Arrow::LargeUtf8 => texts(array.as_string::<i64>().iter()),
        Arrow::Utf8View => texts(array.as_string_view().iter()),
        _ => return None,
    })
}

fn numbers<Stored, Held>(array: &dyn Array) -> ChunkedArray<Held>
where
    Stored: ArrowPrimitiveType,
    Held: PolarsNumericType<Native = Stored::Native>,
{
    let validity = array.nulls().map(|nulls| Bitmap::from_iter(nulls.iter()));
    ChunkedArray::from_vec_validity(PlSmallStr::EMPTY, array.as_primitive::<Stored>().values().to_vec(), validity)
}

fn texts<'a>(cells: impl ExactSizeIterator<Item = Option<&'a str>>) -> Series {
    let mut builder = StringChunkedBuilder::new(PlSmallStr::EMPTY, cells.len());
    cells.for_each(|cell| builder.append_option(cell));
    builder.finish().into_series()
}
