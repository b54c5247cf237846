//! One file, whose columns arrow-rs decodes one at a time.

use std::sync::{Arc, OnceLock};

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::datatypes::{DataType, Field, Fields};
use bytes::Bytes;
use parquet::arrow::arrow_reader::{ParquetRecordBatchReader, RowGroups, RowSelector};
use parquet::arrow::{ProjectionMask, parquet_to_arrow_field_levels};
use parquet::column::page::{PageIterator, PageReader};
use parquet::errors::ParquetError;
use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaData, RowGroupMetaData};
use parquet::file::reader::SerializedPageReader;
use polars_utils::mmap::MMapSemaphore;

use super::chunk::{self, Levels};
use super::schema::{self, Notes, ParquetColumn};
use super::{damaged, footer, guarded};
use crate::base::error::Result;
use crate::sources::files::{Watched, unreadable};
use crate::sources::parts::digest_of;
use crate::table::frame::arrow::{Extension, children};

/// A Parquet file whose footer was read and checked.
pub struct ParquetFile {
    pub file: Watched,
    pub metadata: ParquetMetaData,
    pub columns: Vec<ParquetColumn>,
    /// What is known of each chunk of each row group.
    known: Vec<Vec<KnownChunk>>,
}

#[derive(Clone, Default)]
struct KnownChunk {
    /// What checking its pages found.
    levels: OnceLock<Levels>,
    digest: OnceLock<u128>,
}

/// The bytes that a chunk's values take, as far as the footer tells.
pub fn decoded_size(chunk: &ColumnChunkMetaData) -> usize {
    let size = chunk.uncompressed_size().max(chunk.unencoded_byte_array_data_bytes().unwrap_or(0));
    size.try_into().unwrap_or(0)
}

impl ParquetFile {
    pub fn open(file: Watched, notes: Notes) -> Result<Self> {
        let metadata = footer::read(&file)?;
        let columns = schema::columns(&file, metadata.file_metadata(), notes)?;
        let known =
            metadata.row_groups().iter().map(|group| vec![KnownChunk::default(); group.num_columns()]).collect();
        Ok(Self { file, metadata, columns, known })
    }

    pub fn rows_in(&self, group: usize) -> usize {
        self.metadata.row_group(group).num_rows() as usize
    }

    /// A column's chunks in one row group, one for each leaf.
    pub fn chunks(&self, group: usize, column: &ParquetColumn) -> &[ColumnChunkMetaData] {
        &self.metadata.row_group(group).columns()[column.first_leaf..][..column.leaves]
    }

    /// The bytes of one chunk, whose pages are checked the first time that it is asked for.
    pub fn checked_chunk(&self, group: usize, leaf: usize) -> Result<(MMapSemaphore, Levels)> {
        let chunk = self.metadata.row_group(group).column(leaf);
        let checked = &self.known[group][leaf].levels;
        let bytes = self.file.mapped(chunk::range(&self.file, chunk)?)?;
        let levels = match checked.get() {
            Some(levels) => *levels,
            None => chunk::check_pages(&self.file, chunk, bytes.as_ref())?,
        };
        Ok((bytes, *checked.get_or_init(|| levels)))
    }

    /// A digest of one chunk's bytes, and of all that the footer says on how to read them.
    pub fn chunk_digest(&self, group: usize, leaf: usize) -> Result<u128> {
        let known = &self.known[group][leaf].digest;
        if let Some(digest) = known.get() {
            return Ok(*digest);
        }
        let chunk = self.metadata.row_group(group).column(leaf);
        let bytes = self.file.mapped(chunk::range(&self.file, chunk)?)?;
        let reading = format!("{:?} {} {:?}", chunk.compression_codec(), chunk.num_values(), chunk.column_descr());
        Ok(*known.get_or_init(|| digest_of(&[reading.as_bytes(), bytes.as_ref()])))
    }

    /// Reads a column of a row group from the row `start` on, in arrays of `batch` rows.
    pub fn arrays<'a>(
        &'a self,
        group: usize,
        column: &'a ParquetColumn,
        start: usize,
        batch: usize,
    ) -> Result<Arrays<'a>> {
        let leaves = column.first_leaf..column.first_leaf + column.leaves;
        let bytes = leaves.map(|leaf| Ok(Bytes::from_owner(self.checked_chunk(group, leaf)?.0)));
        let chunks = Chunks { file: self, group, column, bytes: bytes.collect::<Result<_>>()? };
        // It asks for more rows than there can be, so that any surplus shows.
        let selection = (start > 0).then(|| vec![RowSelector::skip(start), RowSelector::select(1 << 48)].into());
        let reader = guarded(&self.file, || {
            let wanted = Fields::from(vec![column.field.clone()]);
            let levels = parquet_to_arrow_field_levels(&column.alone()?, ProjectionMask::all(), Some(&wanted))?;
            ParquetRecordBatchReader::try_new_with_row_groups(&levels, &chunks, batch, selection)
        })?;
        Ok(Arrays { file: &self.file, field: &column.field, reader, batch, left: self.rows_in(group) - start })
    }
}

/// A column of a row group that is being decoded.
pub struct Arrays<'a> {
    file: &'a Watched,
    field: &'a Field,
    reader: ParquetRecordBatchReader,
    batch: usize,
    /// How many rows the group still owes.
    left: usize,
}

impl Arrays<'_> {
    /// Decodes a full batch, or the group's last rows. It fails unless the column has just the rows that the group
    /// declares.
    pub fn read(&mut self) -> Result<ArrayRef> {
        let expected = self.batch.min(self.left);
        self.left -= expected;
        let array = self.decode()?.filter(|array| array.len() == expected);
        let has_surplus = self.left == 0 && self.decode()?.is_some();
        let array = array.filter(|_| !has_surplus);
        let array = array.ok_or_else(|| damaged(self.file, "a column does not hold the rows that it declares"))?;
        if has_overflowed_int96(self.field, &array) {
            let cause = format!(
                "column '{}' holds an INT96 timestamp before 4713 BC, which is how a writer's overflow looks. Write \
                 the file with microsecond timestamps, or ignore the column",
                self.field.name()
            );
            return Err(unreadable(&self.file.name, cause));
        }
        Ok(array)
    }

    fn decode(&mut self) -> Result<Option<ArrayRef>> {
        guarded(self.file, || self.reader.next().transpose().map(|batch| Some(batch?.column(0).clone())))
    }
}

/// Whether some INT96 in the array has a negative Julian day, which is its last four bytes.
fn has_overflowed_int96(field: &Field, array: &dyn Array) -> bool {
    let inside: Vec<&dyn Array> = match array.data_type() {
        DataType::List(_) => vec![array.as_list::<i32>().values()],
        DataType::Map(..) => vec![array.as_map().entries()],
        DataType::Struct(_) => array.as_struct().columns().iter().map(AsRef::as_ref).collect(),
        DataType::FixedSizeBinary(12) if matches!(Extension::of(field), Some(Extension::Int96 { .. })) => {
            return array.as_fixed_size_binary().iter().flatten().any(|bytes| bytes[11] >= 0x80);
        }
        _ => return false,
    };
    children(field.data_type()).iter().zip(inside).any(|(field, array)| has_overflowed_int96(field, array))
}

/// One column's chunks, as the decoder asks for them.
struct Chunks<'a> {
    file: &'a ParquetFile,
    group: usize,
    column: &'a ParquetColumn,
    bytes: Vec<Bytes>,
}

impl RowGroups for Chunks<'_> {
    fn num_rows(&self) -> usize {
        self.file.rows_in(self.group)
    }

    fn column_chunks(&self, leaf: usize) -> Result<Box<dyn PageIterator>, ParquetError> {
        // The bytes start at the chunk's first page.
        let chunk = self.file.chunks(self.group, self.column)[leaf].clone().into_builder();
        let chunk = chunk.set_dictionary_page_offset(None).set_data_page_offset(0).build()?;
        let pages = SerializedPageReader::new(Arc::new(self.bytes[leaf].clone()), &chunk, self.num_rows(), None)?;
        Ok(Box::new(OneChunk(Some(Box::new(pages)))))
    }

    fn row_groups(&self) -> Box<dyn Iterator<Item = &RowGroupMetaData> + '_> {
        Box::new(std::iter::once(self.file.metadata.row_group(self.group)))
    }

    fn metadata(&self) -> &ParquetMetaData {
        &self.file.metadata
    }
}

struct OneChunk(Option<Box<dyn PageReader>>);

impl Iterator for OneChunk {
    type Item = Result<Box<dyn PageReader>, ParquetError>;

    fn next(&mut self) -> Option<Self::Item> {
        self.0.take().map(Ok)
    }
}

impl PageIterator for OneChunk {}
