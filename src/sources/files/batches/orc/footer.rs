//! The end of an ORC file, which describes its types and its stripes.
//!
//! orc-rust follows a type that holds itself until the stack overflows, and reads an encrypted column's mask as its
//! values. So the footer is checked here, and the library is given one that holds only the types.

use std::io::Read;

use bytes::Bytes;
use orc_rust::compression::Decompressor;
use orc_rust::proto::{self, CalendarKind, r#type::Kind};
use orc_rust::reader::ChunkReader;
use orc_rust::reader::metadata::{FileMetadata, read_metadata};
use prost::Message;

use super::Fault;
use crate::base::error::Result;
use crate::sources::files::batches::Encoding;
use crate::sources::files::copies::Stretch;
use crate::sources::files::unreadable;

const MAX_DEPTH: usize = 25;
/// A compressed block's header has 23 bits for its length.
const MAX_BLOCK_BYTES: u64 = 1 << 23;
const MAX_FOOTER_BYTES: u64 = 1 << 30;
/// The number by which ORC's own Java library names itself as the writer.
const JAVA_WRITER: u32 = 0;
/// The columns in which a transactional Hive table keeps its changes.
const CHANGE_LOG_COLUMNS: [&str; 6] =
    ["operation", "originalTransaction", "bucket", "rowId", "currentTransaction", "row"];

pub struct Footer {
    pub content: proto::Footer,
    /// The last bytes of the file, which say how the rest is compressed.
    postscript: proto::PostScript,
}

impl Footer {
    pub fn read(name: &str, bytes: &Stretch) -> Result<Self> {
        let footer = Encoding::Orc.guarded(name, || Self::decode(bytes))?;
        let types = &footer.content.types;
        let depth = depth_of(types).ok_or_else(|| Encoding::Orc.damaged(name, "its types do not form a tree"))?;
        let refusal = if types[0].kind() != Kind::Struct {
            "its rows are not structs, so it has no columns".into()
        } else if depth > MAX_DEPTH + 1 {
            format!("its schema is nested deeper than the limit of {MAX_DEPTH} levels")
        } else if footer.content.encryption.is_some() {
            "it has encrypted columns".into()
        } else if types[0].field_names == CHANGE_LOG_COLUMNS {
            "it belongs to a transactional Hive table, whose files also hold deleted rows. Export the table".into()
        } else {
            return Ok(footer);
        };
        Err(unreadable(name, refusal))
    }

    fn decode(bytes: &Stretch) -> Result<Self, Fault> {
        let before = |end: u64, length: u64| end.checked_sub(length).ok_or("it is too short");
        if bytes.get_bytes(0, 3)? != "ORC" {
            return Err("it does not start with ORC's mark".into());
        }
        let last = bytes.len() - 1;
        let postscript_length = u64::from(bytes.get_bytes(last, 1)?[0]);
        let postscript_start = before(last, postscript_length)?;
        let postscript = proto::PostScript::decode(bytes.get_bytes(postscript_start, postscript_length)?)?;
        if postscript.compression_block_size() > MAX_BLOCK_BYTES {
            return Err("its blocks are larger than the format allows".into());
        }
        // The library takes an unknown codec for none.
        proto::CompressionKind::try_from(postscript.compression.unwrap_or_default())?;
        let footer_start = before(postscript_start, postscript.footer_length())?;
        let stripes_end = before(footer_start, postscript.metadata_length())?;
        let packed = bytes.get_bytes(footer_start, postscript.footer_length())?;

        let mut footer = Self { content: proto::Footer::default(), postscript };
        let no_columns = proto::Type { kind: Some(Kind::Struct.into()), ..Default::default() };
        let compression = footer.with_types(vec![no_columns])?.compression();
        let mut unpacked = Vec::new();
        Decompressor::new(packed, compression, Vec::new()).take(MAX_FOOTER_BYTES).read_to_end(&mut unpacked)?;
        footer.content = proto::Footer::decode(unpacked.as_slice())?;
        footer.check_stripes(stripes_end)?;
        Ok(footer)
    }

    /// Fails unless the stripes hold all the rows, and reach to `end`. They do not where two files were joined.
    fn check_stripes(&self, end: u64) -> Result<(), Fault> {
        let stripes = &self.content.stripes;
        let rows: u128 = stripes.iter().map(|stripe| u128::from(stripe.number_of_rows())).sum();
        if rows != u128::from(self.content.number_of_rows()) {
            return Err("its stripes do not hold the rows that it declares".into());
        }
        let ends = stripes.iter().map(|stripe| {
            let parts = [stripe.offset(), stripe.index_length(), stripe.data_length(), stripe.footer_length()];
            parts.into_iter().fold(0, u64::saturating_add)
        });
        if ends.max().unwrap_or("ORC".len() as u64) != end {
            return Err("its stripes do not end where its footer starts".into());
        }
        Ok(())
    }

    /// What the library would learn from a file that has these types, and is compressed as this one is.
    pub fn with_types(&self, types: Vec<proto::Type>) -> Result<FileMetadata, Fault> {
        let footer = proto::Footer { types, ..Default::default() }.encode_to_vec();
        let mut file = Vec::new();
        for block in footer.chunks(MAX_BLOCK_BYTES as usize - 1) {
            if self.postscript.compression() != proto::CompressionKind::None {
                // The lowest bit of a block's header says that the block is stored as it is.
                file.extend(&((block.len() as u32) << 1 | 1).to_le_bytes()[..3]);
            }
            file.extend(block);
        }
        let postscript = proto::PostScript {
            footer_length: Some(file.len() as u64),
            metadata_length: Some(0),
            compression: self.postscript.compression,
            compression_block_size: self.postscript.compression_block_size,
            ..Default::default()
        };
        file.extend(postscript.encode_to_vec());
        file.push(postscript.encoded_len() as u8);
        Ok(read_metadata(&mut Bytes::from(file))?)
    }

    /// Whether days before October 1582 are numbered by the Julian calendar, as Java's old dates are.
    pub fn has_julian_dates(&self) -> bool {
        match self.content.calendar() {
            CalendarKind::JulianGregorian => true,
            CalendarKind::ProlepticGregorian => false,
            CalendarKind::UnknownCalendar => self.content.writer() == JAVA_WRITER,
        }
    }
}

/// How deep the types are nested, or `None` unless each is known, has the parts that its kind needs, and is a part of
/// one earlier type.
fn depth_of(types: &[proto::Type]) -> Option<usize> {
    let mut depths = vec![None; types.len()];
    *depths.first_mut()? = Some(0);
    for (id, ty) in types.iter().enumerate() {
        let depth = depths[id]?;
        let parts = match Kind::try_from(ty.kind.unwrap_or_default()).ok()? {
            Kind::Struct => ty.field_names.len(),
            Kind::Union => ty.subtypes.len(),
            Kind::Map => 2,
            Kind::List => 1,
            _ => 0,
        };
        if ty.subtypes.len() != parts {
            return None;
        }
        for &part in &ty.subtypes {
            if depths.get_mut(part as usize)?.replace(depth + 1).is_some() {
                return None;
            }
        }
    }
    depths.into_iter().max()?
}
