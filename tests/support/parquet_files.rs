//! Parquet files to and from frames.

use std::fs::File;
use std::io::Cursor;
use std::path::Path;

use arrow::array::RecordBatchReader;
use parquet::arrow::arrow_reader::ParquetRecordBatchReader;
use polars_io::prelude::{IpcReader, SerReader};
use polars_parquet::write::{
    CompressionOptions, FileWriter, StatisticsOptions, Version, WriteOptions, get_dtype_encoding, row_group_iter,
};
use veridelta::polars::prelude::*;

/// Writes as Polars does, in row groups of this many rows.
pub fn write(path: &Path, frame: &DataFrame, group_size: usize, statistics: StatisticsOptions) {
    let compression = CompressionOptions::Zstd(None);
    let options = WriteOptions { statistics, version: Version::V1, compression, data_page_size: None };
    let schema = frame.schema().to_arrow(CompatLevel::newest());
    let encodings = Vec::from_iter(schema.iter_values().map(|field| get_dtype_encoding(field.dtype())));
    let mut writer = FileWriter::try_new(File::create(path).unwrap(), schema, options).unwrap();
    for start in (0..frame.height()).step_by(group_size) {
        let mut group = frame.slice(start as i64, group_size);
        let rows = group.rechunk_mut().iter_chunks(CompatLevel::newest(), false).next().unwrap();
        let fields = writer.parquet_schema().fields().to_vec();
        writer.write(rows.len() as u64, row_group_iter(rows, encodings.clone().into(), fields, options)).unwrap();
    }
    writer.end(None).unwrap();
}

/// Reads with arrow-rs, which shares no code with the writer of discrepancy files.
pub fn read(path: &Path) -> DataFrame {
    let batches = ParquetRecordBatchReader::try_new(File::open(path).unwrap(), 1 << 16).unwrap();
    let mut arrow = arrow_ipc::writer::FileWriter::try_new(Vec::new(), &batches.schema()).unwrap();
    batches.for_each(|batch| arrow.write(&batch.unwrap()).unwrap());
    IpcReader::new(Cursor::new(arrow.into_inner().unwrap())).finish().unwrap()
}
