//! Writes frames of one schema as a Parquet or an Arrow file.

use std::io::{self, Write};

use polars::prelude::*;
use polars_arrow::array::Array;
use polars_arrow::io::ipc::write::default_ipc_fields;
use polars_io::prelude::{IpcWriter, SerWriter};
use polars_parquet::parquet::page::{CompressedPage, Page};
use polars_parquet::parquet::write::compress;
use polars_parquet::write::{
    CompressionOptions, DynIter, DynStreamingIterator, FallibleStreamingIterator, FileWriter, ParquetType,
    StatisticsOptions, Version, WriteOptions, array_to_columns, get_dtype_encoding,
};
use polars_utils::compression::ZstdLevel;
use rayon::prelude::*;

use crate::base::error::Result;

pub fn write_parquet(
    schema: &Schema,
    frames: impl Iterator<Item = Result<DataFrame>>,
    out: &mut dyn Write,
) -> io::Result<()> {
    let options = WriteOptions {
        statistics: StatisticsOptions::default(),
        version: Version::V1,
        compression: CompressionOptions::Zstd(Some(ZstdLevel::try_new(1)?)),
        data_page_size: None,
    };
    let schema = schema.to_arrow(CompatLevel::newest());
    let mut writer = FileWriter::try_new(out, schema, options)?;
    let fields = writer.parquet_schema().fields().to_vec();
    for frame in frames {
        let mut frame = frame?;
        for rows in frame.align_chunks().iter_chunks(CompatLevel::newest(), false).filter(|rows| !rows.is_empty()) {
            let columns = rows.arrays().par_iter().zip(&fields).map(|(array, field)| chunks(&**array, field, options));
            let chunks = columns.collect::<PolarsResult<Vec<_>>>()?.into_iter().flatten();
            let chunks = chunks
                .map(|pages| Ok(DynStreamingIterator::new(ReadyPages { pages: pages.into_iter(), current: None })));
            writer.write(rows.len() as u64, DynIter::new(chunks))?;
        }
    }
    writer.end(None)?;
    Ok(())
}

/// The compressed pages of each of a column's leaves.
fn chunks(array: &dyn Array, field: &ParquetType, options: WriteOptions) -> PolarsResult<Vec<Vec<CompressedPage>>> {
    let compressed = |pages: DynIter<'static, PolarsResult<Page>>| {
        pages.map(|page| Ok(compress(page?, Vec::new(), options.compression)?)).collect()
    };
    array_to_columns(array, field.clone(), options, &get_dtype_encoding(array.dtype()))?
        .into_iter()
        .map(compressed)
        .collect()
}

/// Pages that are compressed already, as the writer takes them.
struct ReadyPages {
    pages: std::vec::IntoIter<CompressedPage>,
    current: Option<CompressedPage>,
}

impl FallibleStreamingIterator for ReadyPages {
    type Item = CompressedPage;
    type Error = PolarsError;

    fn advance(&mut self) -> PolarsResult<()> {
        self.current = self.pages.next();
        Ok(())
    }

    fn get(&self) -> Option<&CompressedPage> {
        self.current.as_ref()
    }
}

pub fn write_arrow(
    schema: &Schema,
    frames: impl Iterator<Item = Result<DataFrame>>,
    out: &mut dyn Write,
) -> io::Result<()> {
    let fields = default_ipc_fields(schema.to_arrow(CompatLevel::newest()).iter_values());
    let mut writer = IpcWriter::new(out).batched(schema, fields)?;
    for frame in frames {
        writer.write_batch(&frame?)?;
    }
    Ok(writer.finish()?)
}
