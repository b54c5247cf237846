//! Parquet files, read a row group at a time.

use std::io::Cursor;
use std::panic::{AssertUnwindSafe, catch_unwind};

use polars::io::parquet::metadata::FileMetadataRef;
use polars::prelude::*;
use polars_arrow::bitmap::MutableBitmap;
use polars_arrow::datatypes::ArrowSchemaRef;
use polars_buffer::Buffer;
use polars_parquet::parquet::schema::types::{
    ParquetType, PhysicalType, PrimitiveConvertedType, PrimitiveLogicalType, PrimitiveType,
};
use polars_parquet::read::{
    BasicDecompressor, Filter, PageReader, RowGroupMetadata, column_iter_to_arrays, infer_schema,
};
use rayon::prelude::*;

use super::union::{Layout, Union};
use super::{Content, OpenFile, Watched, decoded, unreadable};
use crate::error::{Error, Result};
use crate::frame::{self, Batch};
use crate::local::Table;
use crate::plan::Input;
use crate::trace::Count;
use crate::types::{Column, Storage, Type};

/// A larger row group is read in several parts.
const ROWS_PER_PART: usize = 1 << 20;

struct ParquetTable {
    file: Watched,
    metadata: FileMetadataRef,
    schema: ArrowSchemaRef,
    /// Each part's row group, and its first row there.
    parts: Vec<(usize, usize)>,
    sizes: Vec<usize>,
}

pub fn open(files: Vec<Watched>) -> Result<OpenFile> {
    let (mut layout, mut union, mut shared) = (Layout::default(), Union::default(), Vec::new());
    for file in files {
        let (table, own) = open_one(file)?;
        let places = layout.typed_places(&table.file.name, own, &mut shared)?;
        union.push(table, places);
    }
    let rows = Count::exact(union.rows() as u64);
    Ok(OpenFile::new(shared, Content::Parts(Box::new(union)), rows))
}

fn open_one(file: Watched) -> Result<(ParquetTable, Vec<Column>)> {
    let mut reader = ParquetReader::new(file.handle()?);
    let footer = decoded(|| PolarsResult::Ok((reader.schema()?, reader.get_metadata()?.clone())));
    let (mut schema, mut metadata) = footer.map_err(|cause| damaged(&file, &cause))?;
    let fields = metadata.schema().fields();
    let column = |stored: &ParquetType| {
        let ty = annotated_type(stored).or_else(|| {
            let dtype = catch_unwind(AssertUnwindSafe(|| schema.get(stored.name()).map(DataType::from_arrow_field)));
            dtype.ok().flatten().as_ref().map(frame::logical_type)
        });
        let ty = ty.unwrap_or_else(|| Type::Unsupported("unknown to Polars".into()));
        Column { name: stored.name().to_owned(), ty, storage: Storage::Typed }
    };
    let columns: Vec<Column> = fields.iter().map(column).collect();
    // Polars cannot read the extension types that Arrow's note in the footer gives these. Only a duration needs that note.
    if columns.iter().any(|column| matches!(column.ty, Type::Uuid | Type::Json))
        && !columns.iter().any(|column| column.ty.contains(&|ty| *ty == Type::Interval))
    {
        Arc::make_mut(&mut metadata).key_value_metadata = None;
        schema = Arc::new(decoded(|| infer_schema(&metadata)).map_err(|cause| damaged(&file, &cause))?);
    }
    let groups = || metadata.row_groups.iter().map(|group| group.num_rows());
    if groups().try_fold(0, usize::checked_add) != Some(metadata.num_rows) || metadata.num_rows > 1 << 40 {
        return Err(unreadable(&file.name, "its row groups do not add up to its row count"));
    }
    // The decoder would stop at the rows that the group declares, and the rest would never be compared.
    let is_consistent = |group: &RowGroupMetadata| {
        let mut flat = group.parquet_columns().iter().filter(|chunk| chunk.descriptor().descriptor.max_rep_level == 0);
        flat.all(|chunk| usize::try_from(chunk.num_values()) == Ok(group.num_rows()))
    };
    if !metadata.row_groups.iter().all(is_consistent) {
        return Err(damaged(&file, "a row group and its columns disagree on the number of rows"));
    }
    let parts = groups().enumerate().flat_map(|(group, rows)| {
        (0..rows).step_by(ROWS_PER_PART).map(move |start| ((group, start), ROWS_PER_PART.min(rows - start)))
    });
    let (parts, sizes) = parts.unzip();
    Ok((ParquetTable { file, metadata, schema, parts, sizes }, columns))
}

/// The type of a column whose Parquet annotation Polars drops or cannot hold.
fn annotated_type(stored: &ParquetType) -> Option<Type> {
    let ParquetType::PrimitiveType(PrimitiveType { logical_type, converted_type, .. }) = stored else { return None };
    match (logical_type, converted_type) {
        (Some(PrimitiveLogicalType::Uuid), _) => Some(Type::Uuid),
        (Some(PrimitiveLogicalType::Json), _) | (_, Some(PrimitiveConvertedType::Json)) => Some(Type::Json),
        (Some(PrimitiveLogicalType::Decimal(39.., _)), _) | (_, Some(PrimitiveConvertedType::Decimal(39.., _))) => {
            Some(Type::Unsupported("Parquet decimal of more than 38 digits".into()))
        }
        (_, Some(PrimitiveConvertedType::Interval)) => Some(Type::Unsupported("Parquet interval".into())),
        _ => None,
    }
}

fn damaged(file: &Watched, cause: &str) -> Error {
    unreadable(&file.name, format!("it is damaged, or is not Parquet of a kind that can be read ({cause})"))
}

impl ParquetTable {
    /// One column of a row group, less the rows that the filter leaves out.
    fn decode(&self, group: &RowGroupMetadata, name: &str, filter: Filter) -> Result<Series> {
        let damaged = |cause: &str| damaged(&self.file, cause);
        let (field, chunks) = (self.schema.get(name), group.columns_under_root_iter(name));
        let (field, chunks) = field.zip(chunks).ok_or_else(|| damaged("a row group lacks a column"))?;
        let (mut pages, mut types) = (Vec::new(), Vec::new());
        for chunk in chunks {
            let range = decoded(|| Ok::<_, String>(chunk.byte_range())).map_err(|cause| damaged(&cause))?;
            if range.start > range.end || range.end > self.file.len() {
                return Err(damaged("a column lies past its end"));
            }
            let bytes = Buffer::from_owner(self.file.mapped(range)?);
            pages.push(BasicDecompressor::new(PageReader::new(Cursor::new(bytes), chunk, vec![], usize::MAX), vec![]));
            types.push(&chunk.descriptor().descriptor.primitive_type);
        }
        let series = decoded(|| {
            let (arrays, _) = column_iter_to_arrays(pages, types, field.clone(), Some(filter))?;
            Series::try_from((field, arrays))
        });
        Ok(series.map_err(|cause| damaged(&cause))?.rechunk())
    }

    /// Polars reads every INT96 timestamp outside its range as the same value.
    fn check_int96(&self, series: &Series, input: &Input) -> Result<()> {
        let stored = &self.metadata.schema().fields()[input.position];
        if matches!(stored, ParquetType::PrimitiveType(leaf) if leaf.physical_type == PhysicalType::Int96)
            && series.to_physical_repr().max::<i64>()? == Some(i64::MAX)
        {
            let cause = format!(
                "column '{}' holds an INT96 timestamp outside the years 1677 to 2262. Write the file with \
                 microsecond timestamps, or ignore the column",
                input.name
            );
            return Err(unreadable(&self.file.name, cause));
        }
        Ok(())
    }
}

impl Table for ParquetTable {
    fn part_sizes(&self) -> &[usize] {
        &self.sizes
    }

    fn read(&self, part: usize, inputs: &[&Input], rows: Option<&[IdxSize]>) -> Result<Batch> {
        self.file.check_unchanged()?;
        let (group, start) = self.parts[part];
        let (group, size) = (&self.metadata.row_groups[group], self.sizes[part]);
        let mask = rows.filter(|rows| rows.len() * 4 < size).map(|rows| {
            let mut mask = MutableBitmap::from_len_zeroed(group.num_rows());
            rows.iter().for_each(|&row| mask.set(start + row as usize, true));
            mask.freeze()
        });
        let column = |input: &&Input| {
            let mask = mask.clone().filter(|_| !input.stored.is_nested());
            let rows = rows.filter(|rows| mask.is_none() && rows.len() < size);
            let filter = mask.map_or(Filter::Range(start..start + size), Filter::Mask);
            let (expected, series) = (filter.num_rows(size), self.decode(group, &input.name, filter)?);
            if series.len() != expected {
                return Err(damaged(&self.file, "a column does not hold the rows that it declares"));
            }
            self.check_int96(&series, input)?;
            Ok(match rows {
                Some(rows) => frame::take(&[series], rows)?.remove(0),
                None if expected < size => frame::compacted(series)?,
                None => series,
            })
        };
        inputs.par_iter().map(column).collect()
    }

    fn is_columnar(&self) -> bool {
        true
    }

    fn check_unchanged(&self) -> Result<()> {
        self.file.check_unchanged()
    }
}
