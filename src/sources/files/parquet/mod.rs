//! Parquet files. `open` takes the files, and gives their columns and their rows in parts, a row group or less at a
//! time.
//!
//! Read `table.rs` first. It has Polars decode the commonest columns (`flat`) and arrow-rs the rest (`file`). `footer`,
//! `chunk` and `thrift` check the bytes before any decoder sees them, and `schema` and `note` find the types. `lake`
//! reads the files of Delta and Iceberg tables.

mod chunk;
mod file;
mod flat;
mod footer;
#[cfg(any(feature = "delta", feature = "iceberg"))]
pub mod lake;
mod note;
mod schema;
mod table;
mod thrift;

use std::sync::Arc;

use self::file::ParquetFile;
use self::schema::Notes;
use self::table::ParquetTable;
use super::union::{SharedColumns, Union};
use super::{FileContent, OpenFile, Watched, catching_panics, unreadable};
use crate::base::error::{Error, Result};
use crate::base::trace::Count;
use crate::sources::parts::Table;
use crate::table::frame;

pub fn open(files: Vec<Watched>) -> Result<OpenFile> {
    let mut layout = SharedColumns::default();
    let mut union = Union::default();
    let mut shared = Vec::new();
    for file in files {
        let file = ParquetFile::open(file, Notes::Read)?;
        let own = Vec::from_iter(file.columns.iter().map(|column| frame::arrow::column(&column.field)));
        let places = layout.typed_places(&file.file.name, own, &mut shared)?;
        union.push(ParquetTable::new(file), places);
    }
    let rows = Count::exact(union.rows() as u64);
    Ok(OpenFile::new(shared, FileContent::Parts(Arc::new(union)), rows))
}

fn damaged(file: &Watched, cause: &str) -> Error {
    unreadable(&file.name, format!("it is damaged, or is not Parquet ({cause})"))
}

/// Runs a decoder, and words its failure or its panic as a fault of the file.
fn guarded<T, E: ToString>(file: &Watched, decode: impl FnOnce() -> Result<T, E>) -> Result<T> {
    let own = "it is damaged, or is not Parquet of a kind that can be read";
    catching_panics(decode).map_err(|said| unreadable(&file.name, own).quoting(said))
}
