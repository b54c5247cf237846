//! ORC files. orc-rust decodes their stripes, which are groups of rows.
//!
//! Read `Orc::scan` first. `footer` and `lengths` check what the library takes on trust, `types` gives each column its
//! Arrow type, and `times` works out timestamps.

mod footer;
mod lengths;
mod times;
mod types;

use std::io::{self, Read};
use std::sync::Arc;

use arrow::array::{ArrayData, RecordBatch, RecordBatchOptions, make_array};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use bytes::Bytes;
use orc_rust::array_decoder::NaiveStripeDecoder;
use orc_rust::proto::{self, r#type::Kind};
use orc_rust::reader::ChunkReader;
use orc_rust::stripe::{Stripe, StripeMetadata};

use self::footer::Footer;
use self::times::Clock;
use super::{Decoder, Encoding, Receive};
use crate::base::error::Result;
use crate::plan::Input;
use crate::sources::files::copies::Stretch;
use crate::sources::files::unreadable;
use crate::table::frame::arrow::{Extension, children};

const ROWS_PER_READ: usize = 8192;

/// Any fault of the library's or of the file's.
type Fault = Box<dyn std::error::Error>;

pub struct Orc<'a> {
    name: &'a str,
    bytes: Stretch,
    footer: Footer,
    /// The columns to read, each with the number of its type in the footer.
    columns: Vec<(u32, Field)>,
}

impl<'a> Orc<'a> {
    pub fn open(name: &'a str, bytes: Stretch) -> Result<Self> {
        let footer = Footer::read(name, &bytes)?;
        let columns = types::columns(&footer.content.types);
        Ok(Self { name, bytes, footer, columns })
    }

    /// Starts to decode a stripe as if the file had these types.
    fn decode(&self, stripe: &proto::StripeInformation, types: Vec<proto::Type>) -> Result<Batches, Fault> {
        let metadata = self.footer.with_types(types)?;
        let root = metadata.root_data_type();
        let stripe = Stripe::new(&mut self.bytes.clone(), &metadata, root, &StripeMetadata::try_from(stripe)?)?;
        let clock = Clock { zone: stripe.writer_tz(), has_julian_dates: self.footer.has_julian_dates() };
        let schema = types::with_wide_timestamps(&root.create_arrow_schema(&Default::default()));
        Ok(Batches { decoder: NaiveStripeDecoder::new(stripe, Arc::new(schema), ROWS_PER_READ)?, clock })
    }

    /// Fails if the lists or maps in these columns of a stripe claim more items than can be read.
    fn check_lengths(&self, stripe: &proto::StripeInformation, ids: &[u32]) -> Result<(), Fault> {
        for types in lengths::probes(&self.footer.content.types, ids) {
            self.decode(stripe, types)?.decoder.try_for_each(lengths::check)?;
        }
        Ok(())
    }

    fn scan_stripe(&self, stripe: &proto::StripeInformation, receive: Receive<'_, RecordBatch>) -> Result<()> {
        let name = self.name;
        let all = Vec::from_iter(self.columns.iter().map(|(id, _)| *id));
        let timed = self.columns.iter().filter(|(_, field)| types::has_timestamps(field));
        let timed = Vec::from_iter(timed.map(|(id, _)| *id));
        let relabelled = |ids, timestamps_as| types::relabelled(&self.footer.content.types, ids, timestamps_as);
        Encoding::Orc.guarded(name, || self.check_lengths(stripe, &all))?;
        let mut values = Encoding::Orc.guarded(name, || self.decode(stripe, relabelled(&all, Kind::Long)))?;
        let mut instants =
            Encoding::Orc.guarded(name, || self.decode(stripe, relabelled(&timed, Kind::TimestampInstant)))?;
        while let Some(batch) = Encoding::Orc.guarded(name, || values.next())? {
            let instants =
                Encoding::Orc.guarded(name, || instants.next()?.ok_or(Fault::from("a column ends early")))?;
            let mut instants = instants.columns().iter();
            let mut arrays = Vec::new();
            for ((id, field), array) in self.columns.iter().zip(batch.columns()) {
                let instants = if timed.contains(id) { instants.next() } else { None };
                let data = finished(field, &array.to_data(), &instants.unwrap_or(array).to_data(), values.clock);
                let refusal = |cause| unreadable(name, format!("its column '{}' {cause}", field.name()));
                arrays.push(make_array(data.map_err(refusal)?));
            }
            let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
            receive(
                Encoding::Orc.guarded(name, || RecordBatch::try_new_with_options(self.schema(), arrays, &options))?,
            )?;
        }
        Ok(())
    }
}

impl Decoder for Orc<'_> {
    fn narrow_to(&mut self, inputs: &[&Input]) {
        self.columns.retain(|(_, field)| inputs.iter().any(|input| input.name == *field.name()));
    }

    fn schema(&self) -> SchemaRef {
        Arc::new(Schema::new(Vec::from_iter(self.columns.iter().map(|(_, field)| field.clone()))))
    }

    fn scan(&mut self, receive: Receive<'_, RecordBatch>) -> Result<()> {
        self.footer.content.stripes.iter().try_for_each(|stripe| self.scan_stripe(stripe, receive))
    }
}

/// The rows of one stripe.
struct Batches {
    decoder: NaiveStripeDecoder,
    clock: Clock,
}

impl Batches {
    /// The next rows. They cross from the library's version of Arrow to ours in Arrow's stream format.
    fn next(&mut self) -> Result<Option<RecordBatch>, Fault> {
        let Some(batch) = self.decoder.next().transpose()? else { return Ok(None) };
        let mut writer = orc_arrow::ipc::writer::StreamWriter::try_new(Vec::new(), &batch.schema())?;
        writer.write(&batch)?;
        let stream = writer.into_inner()?;
        Ok(arrow_ipc::reader::StreamReader::try_new(stream.as_slice(), None)?.next().transpose()?)
    }
}

/// The decoded values as an array of the field's type. In `values` each timestamp is its seconds, and `instants` is the
/// same column with each as an instant. The error says what the column holds.
fn finished(field: &Field, values: &ArrayData, instants: &ArrayData, clock: Clock) -> Result<ArrayData, &'static str> {
    if let Some(Extension::Int96 { zoned }) = Extension::of(field) {
        // A timestamp with a zone counts from UTC, wherever its writer was.
        let clock = if zoned { Clock { zone: None, ..clock } } else { clock };
        return clock.timestamps(values, instants);
    }
    if *field.data_type() == DataType::Date32 {
        clock.check_dates(values)?;
    }
    let inner_fields = children(field.data_type());
    if inner_fields.is_empty() {
        return Ok(values.clone());
    }
    let mut inner = Vec::new();
    for ((field, values), instants) in inner_fields.iter().zip(values.child_data()).zip(instants.child_data()) {
        inner.push(finished(field, values, instants, clock)?);
    }
    let builder = values.clone().into_builder().data_type(field.data_type().clone()).child_data(inner);
    builder.build().map_err(|_| "is damaged")
}

impl ChunkReader for Stretch {
    type T = Box<dyn Read>;

    fn len(&self) -> u64 {
        Stretch::len(self)
    }

    fn get_read(&self, offset: u64) -> io::Result<Self::T> {
        Ok(Box::new(self.reader(offset)))
    }

    /// The length comes from the file, so it is checked before any room is made for it.
    fn get_bytes(&self, offset: u64, length: u64) -> io::Result<Bytes> {
        if offset.saturating_add(length) > Stretch::len(self) {
            return Err(io::Error::other("a part of it lies past its end"));
        }
        let mut bytes = vec![0; length as usize];
        self.reader(offset).read_exact(&mut bytes)?;
        Ok(bytes.into())
    }
}
