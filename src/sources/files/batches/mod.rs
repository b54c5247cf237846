//! Sources that are read from start to end, and the file formats that are such: Arrow, Avro and ORC.
//!
//! `open` takes files of one such format, and gives a [`Stream`] for each. Read that trait first. `ipc`, `avro`
//! and `orc` each decode one format to Arrow batches. Most Arrow files can be read in parts too (`ipc_parts`).

pub mod avro;
pub mod ipc;
mod ipc_parts;
mod orc;

use std::collections::HashMap;
use std::io::BufReader;
use std::sync::Arc;

use arrow::array::{Array, RecordBatch};
use arrow::datatypes::{Field, Schema, SchemaRef};
use polars::prelude::Series;
use rayon::prelude::*;

use self::ipc_parts::IpcParts;
use super::union::SharedColumns;
use super::{FileContent, OpenFile, Watched, catching_panics, unreadable};
use crate::base::control::Control;
use crate::base::error::{Error, Result};
use crate::base::trace::Count;
use crate::plan::Input;
use crate::sources::parts::SharedTable;
use crate::table::frame::arrow::{column, field_reader, flat_series, logical_type};
use crate::table::frame::{self, Batch, ColumnBuilder, Spool};

pub const ROWS_PER_BATCH: usize = 1 << 15;
const BYTES_PER_BATCH: usize = 16 << 20;

/// A callback that takes each batch.
pub type Receive<'a, T = Batch> = &'a mut dyn FnMut(T) -> Result<()>;

/// Rows that can only be read from start to end.
pub trait Stream: Send + Sync {
    /// Passes on these inputs of every row.
    fn scan(&self, inputs: &[&Input], receive: Receive<'_>) -> Result<()>;

    /// The stream's rows as a table whose parts can be read in any order, or `None` if the file can only be read from
    /// start to end. That table finds each input by its name, and not by its position.
    fn parts(&self) -> Result<Option<SharedTable>>;
}

/// Reads these inputs of a whole stream into the spool.
pub fn read(stream: &dyn Stream, inputs: &[&Input], spool: &mut Spool, control: &Control) -> Result<()> {
    stream.scan(inputs, &mut |batch| {
        let rows = frame::height(&batch);
        spool.push(batch)?;
        control.advance(rows)
    })
}

/// How many rows to take at once, of `rows` rows that hold `bytes` between them.
pub fn rows_per_batch(rows: usize, bytes: usize) -> usize {
    rows.div_ceil(bytes.div_ceil(BYTES_PER_BATCH).max(1)).clamp(1, ROWS_PER_BATCH)
}

/// An array of this field as the input's column.
fn column_of(field: &Field, array: &dyn Array, input: &Input) -> Result<Series> {
    if logical_type(field) == input.stored
        && let Some(series) = flat_series(field, array)
    {
        return Ok(series);
    }
    let read = field_reader(field, array)?;
    let mut builder = ColumnBuilder::new(&input.stored);
    (0..array.len()).for_each(|row| builder.push(&read(row).conformed(&input.stored)));
    Ok(builder.finish())
}

pub fn crc32(bytes: &[u8]) -> u32 {
    let mut crc = flate2::Crc::new();
    crc.update(bytes);
    crc.sum()
}

#[derive(Debug, Clone, Copy)]
pub enum Encoding {
    Arrow,
    Avro,
    Orc,
}

impl Encoding {
    fn name(self) -> &'static str {
        match self {
            Self::Arrow => "Arrow",
            Self::Avro => "Avro",
            Self::Orc => "ORC",
        }
    }

    fn damaged(self, file: &str, cause: &str) -> Error {
        unreadable(file, format!("it is damaged, or is not {} ({cause})", self.name()))
    }

    /// Runs a decoder, and words its failure or its panic as a fault of the file.
    fn guarded<T, E: ToString>(self, file: &str, decode: impl FnOnce() -> Result<T, E>) -> Result<T> {
        let own = || format!("it is damaged, or is not {} of a kind that can be read", self.name());
        catching_panics(decode).map_err(|said| unreadable(file, own()).quoting(said))
    }
}

/// An open file of one of these formats.
pub trait Decoder {
    /// Leaves the other columns out of the schema and the batches, if the format can pass over them.
    fn narrow_to(&mut self, _inputs: &[&Input]) {}

    fn schema(&self) -> SchemaRef;

    fn scan(&mut self, receive: Receive<'_, RecordBatch>) -> Result<()>;
}

#[derive(Clone)]
struct BatchFile {
    file: Arc<Watched>,
    encoding: Encoding,
}

pub fn open(files: Vec<Watched>, encoding: Encoding) -> Result<OpenFile> {
    let mut layout = SharedColumns::default();
    let mut shared = Vec::new();
    let mut streams = Vec::<Box<dyn Stream>>::new();
    for file in files {
        let file = BatchFile { file: Arc::new(file), encoding };
        let own = Vec::from_iter(file.decoder()?.schema().fields().iter().map(|field| column(field)));
        layout.typed_places(&file.file.name, own, &mut shared)?;
        streams.push(Box::new(file));
    }
    Ok(OpenFile::new(shared, FileContent::Streams(streams), Count::default()))
}

impl BatchFile {
    /// The place of each input among the file's fields.
    fn places(&self, schema: &Schema, inputs: &[&Input]) -> Result<Vec<usize>> {
        let places: HashMap<_, _> = schema.fields().iter().map(|field| field.name()).zip(0..).collect();
        inputs.iter().map(|input| places.get(&input.name).copied().ok_or_else(|| self.file.changed())).collect()
    }

    fn decoder(&self) -> Result<Box<dyn Decoder + '_>> {
        let name = &self.file.name;
        let input = || self.file.handle().map(BufReader::new);
        Ok(match self.encoding {
            Encoding::Arrow => Box::new(ipc::Ipc::open(name, input()?)?),
            Encoding::Avro => Box::new(avro::Avro::open(name, input()?)?),
            Encoding::Orc => Box::new(orc::Orc::open(name, self.file.bytes()?)?),
        })
    }
}

impl Stream for BatchFile {
    fn scan(&self, inputs: &[&Input], receive: Receive<'_>) -> Result<()> {
        let mut decoder = self.decoder()?;
        decoder.narrow_to(inputs);
        let schema = decoder.schema();
        let places = self.places(&schema, inputs)?;
        decoder.scan(&mut |batch| {
            let rows = batch.num_rows();
            let bytes = batch.columns().iter().map(|array| array.to_data().get_slice_memory_size().unwrap_or(0));
            let step = rows_per_batch(rows, bytes.sum());
            for start in (0..rows).step_by(step) {
                let part = batch.slice(start, step.min(rows - start));
                let column = |(input, &at): (&&Input, &usize)| column_of(schema.field(at), part.column(at), input);
                receive(inputs.par_iter().zip(&places).map(column).collect::<Result<_>>()?)?;
            }
            Ok(())
        })?;
        self.file.check_unchanged()
    }

    fn parts(&self) -> Result<Option<SharedTable>> {
        Ok(match self.encoding {
            Encoding::Arrow => IpcParts::open(self)?.map(|parts| Arc::new(parts) as _),
            Encoding::Avro | Encoding::Orc => None,
        })
    }
}
