//! Writes frames of one schema as a Parquet or an Arrow file.

use std::io::{self, Write};

use polars::prelude::*;
use polars_arrow::io::ipc::write::default_ipc_fields;
use polars_io::prelude::{IpcWriter, SerWriter};
use polars_parquet::write::{
    CompressionOptions, FileWriter, StatisticsOptions, Version, WriteOptions, get_dtype_encoding, row_group_iter,
};

use crate::base::error::Result;

pub fn write_parquet(
    schema: &Schema,
    frames: impl Iterator<Item = Result<DataFrame>>,
    out: &mut dyn Write,
) -> io::Result<()> {
    let options = WriteOptions {
        statistics: StatisticsOptions::default(),
        version: Version::V1,
        compression: CompressionOptions::Zstd(None),
        data_page_size: None,
    };
    let schema = schema.to_arrow(CompatLevel::newest());
    let encodings = Vec::from_iter(schema.iter_values().map(|field| get_dtype_encoding(field.dtype())));
    let mut writer = FileWriter::try_new(out, schema, options)?;
    let fields = writer.parquet_schema().fields().to_vec();
    for frame in frames {
        let mut frame = frame?;
        for rows in frame.align_chunks().iter_chunks(CompatLevel::newest(), false).filter(|rows| !rows.is_empty()) {
            writer.write(rows.len() as u64, row_group_iter(rows, encodings.clone().into(), fields.clone(), options))?;
        }
    }
    writer.end(None)?;
    Ok(())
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
