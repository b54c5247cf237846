//! An Arrow file whose footer lists its batches, each of which is then a part that is read where it is.

use arrow::buffer::Buffer;
use arrow::datatypes::SchemaRef;
use arrow_ipc::reader::{FileDecoder, read_footer_length};
use arrow_ipc::{Block, MetadataVersion, root_as_footer, root_as_message};
use bytes::Bytes;
use polars::prelude::IdxSize;
use rayon::prelude::*;

use super::{BatchFile, Encoding, column_of};
use crate::base::error::Result;
use crate::plan::Input;
use crate::sources::parts::Table;
use crate::table::frame::{self, Batch};

/// A file with a larger batch is read from start to end, which cuts that batch into pieces.
const MOST_ROWS_PER_PART: usize = 1 << 20;
const MOST_BYTES_PER_PART: i64 = 128 << 20;
/// The footer's length, and the mark that ends the file.
const TRAILER_BYTES: usize = 10;

pub struct IpcParts {
    file: BatchFile,
    schema: SchemaRef,
    version: MetadataVersion,
    blocks: Vec<Block>,
    sizes: Vec<usize>,
}

impl IpcParts {
    /// `None` for a stream, for a file with dictionaries or huge batches, and for one that seems damaged. Reading from
    /// start to end copes with those, or says what is wrong.
    pub fn open(file: &BatchFile) -> Result<Option<Self>> {
        let schema = file.decoder()?.schema();
        let bytes = file.file.mapped(0..file.file.len())?;
        let list = || {
            let (rest, trailer) = bytes.as_ref().strip_prefix(b"ARROW1")?.split_last_chunk::<TRAILER_BYTES>()?;
            let start = rest.len().checked_sub(read_footer_length(*trailer).ok()?)?;
            let footer = root_as_footer(&rest[start..]).ok()?;
            if footer.dictionaries().is_some_and(|blocks| !blocks.is_empty()) {
                return None;
            }
            let blocks = Vec::from_iter(footer.recordBatches()?.iter().copied());
            let sizes = blocks.iter().map(|block| rows_in(block, bytes.as_ref())).collect::<Option<_>>()?;
            Some(Self { file: file.clone(), schema, version: footer.version(), blocks, sizes })
        };
        Ok(list())
    }
}

/// The rows of a batch that lies within the file, and is small enough to be a part.
fn rows_in(block: &Block, file: &[u8]) -> Option<usize> {
    let [start, header, body] =
        [block.offset(), block.metaDataLength().into(), block.bodyLength()].map(usize::try_from);
    let (header, rest) = file.get(start.ok()?..)?.split_at_checked(header.ok()?)?;
    if body.ok()? > rest.len() || block.bodyLength() > MOST_BYTES_PER_PART {
        return None;
    }
    // A mark and a length come before the message.
    let message = root_as_message(header.strip_prefix(&[0xff; 4])?.get(4..)?).ok()?;
    let rows = usize::try_from(message.header_as_record_batch()?.length()).ok()?;
    (rows <= MOST_ROWS_PER_PART).then_some(rows)
}

impl Table for IpcParts {
    fn part_sizes(&self) -> &[usize] {
        &self.sizes
    }

    fn read(&self, part: usize, inputs: &[&Input], rows: Option<&[IdxSize]>) -> Result<Batch> {
        let file = &self.file.file;
        let block = &self.blocks[part];
        let start = block.offset() as u64;
        let bytes = file.mapped(start..start + block.metaDataLength() as u64 + block.bodyLength() as u64)?;
        let bytes = Buffer::from(Bytes::from_owner(bytes));
        let places = self.file.places(&self.schema, inputs)?;
        let decode = |places: &[usize], inputs: &[&Input]| {
            let decoder = FileDecoder::new(self.schema.clone(), self.version).with_projection(places.to_vec());
            let batch = Encoding::Arrow.guarded(&file.name, || decoder.read_record_batch(block, &bytes))?;
            let batch = batch.filter(|batch| batch.num_rows() == self.sizes[part]).ok_or_else(|| file.changed())?;
            let arrays = places.iter().zip(batch.columns()).zip(inputs);
            let columns = arrays.map(|((&at, array), input)| column_of(self.schema.field(at), array, input));
            let columns = columns.collect::<Result<Batch>>()?;
            rows.map_or_else(|| Ok(columns.clone()), |rows| frame::take(&columns, rows))
        };
        // Each decoder walks the whole schema, so there are few of them.
        let each = inputs.len().div_ceil(2 * rayon::current_num_threads()).max(1);
        let pieces =
            places.par_chunks(each).zip(inputs.par_chunks(each)).map(|(places, inputs)| decode(places, inputs));
        Ok(pieces.collect::<Result<Vec<_>>>()?.concat())
    }

    fn is_columnar(&self) -> bool {
        true
    }

    fn check_unchanged(&self) -> Result<()> {
        self.file.file.check_unchanged()
    }
}
