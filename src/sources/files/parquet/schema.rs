//! What each column of a file holds, and how the decoder is to read it.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Fields};
use parquet::arrow::{ARROW_SCHEMA_META_KEY, parquet_to_arrow_schema};
use parquet::basic::{ConvertedType, LogicalType, Type as Physical};
use parquet::errors::ParquetError;
use parquet::file::metadata::FileMetaData;
use parquet::schema::types::{SchemaDescriptor, Type, TypePtr};

use super::note::{self, Note};
use crate::base::error::Result;
use crate::sources::files::batches::ipc::MAX_DEPTH;
use crate::sources::files::{Watched, catching_panics, unreadable};
use crate::table::frame::arrow::{Extension, children, reference_system};

/// A top-level column of a file.
pub struct ParquetColumn {
    /// The column's Arrow type, with a mark on each part that is stored as something else.
    pub field: Field,
    /// The place of its first chunk among a row group's. It has one chunk for each leaf.
    pub first_leaf: usize,
    pub leaves: usize,
    /// The type that the decoder is given.
    pub decoded_as: TypePtr,
}

impl ParquetColumn {
    /// The schema of a file that had only this column.
    pub fn alone(&self) -> Result<SchemaDescriptor, ParquetError> {
        alone(&self.decoded_as)
    }
}

/// What becomes of the Arrow schema in the footer.
#[derive(Clone, Copy, PartialEq)]
pub enum Notes {
    Read,
    #[cfg_attr(not(any(feature = "delta", feature = "iceberg")), expect(dead_code))]
    Ignored,
}

/// The file's columns. One of a type that cannot be read has an unknown extension, and leaves the others readable.
pub fn columns(file: &Watched, metadata: &FileMetaData, notes: Notes) -> Result<Vec<ParquetColumn>> {
    let entries = metadata.key_value_metadata().into_iter().flatten();
    let entries: HashMap<&str, &str> =
        entries.filter_map(|entry| Some((entry.key.as_str(), entry.value.as_deref()?))).collect();
    let bad_note = |cause: String| {
        let own = format!("its Arrow schema is damaged, or nested deeper than the limit of {MAX_DEPTH} levels");
        unreadable(&file.name, own).quoting(cause.lines().next().unwrap_or_default())
    };
    let message = entries.get(ARROW_SCHEMA_META_KEY).filter(|_| notes == Notes::Read);
    let message = message.map(|text| catching_panics(|| note::message(text))).transpose().map_err(bad_note)?;
    let notes = message.as_deref().map(note::columns).transpose().map_err(bad_note)?.unwrap_or_default();

    let mut columns = Vec::new();
    let mut first_leaf = 0;
    for stored in metadata.schema().get_fields() {
        let leaves = leaves(stored);
        let described = catching_panics(|| {
            let decoded_as = with_bare_bytes(stored)?;
            let schema = alone(&decoded_as).and_then(|alone| parquet_to_arrow_schema(&alone, None));
            let schema = schema.map_err(|error| format!("Parquet layout that is not known ({error})"))?;
            let field = schema.fields().first().ok_or("Parquet group with no fields")?;
            let mut marker = Marker { leaves: leaves.iter(), entries: &entries };
            Ok::<_, String>((marker.marked(field, notes.get(stored.name()).unwrap_or(&Note::default())), decoded_as))
        });
        let (field, decoded_as) = described.unwrap_or_else(|name| {
            (Extension::Unknown(name).mark(Field::new(stored.name(), DataType::Null, true)), stored.clone())
        });
        columns.push(ParquetColumn { field: with_id(field, stored), first_leaf, leaves: leaves.len(), decoded_as });
        first_leaf += leaves.len();
    }
    Ok(columns)
}

/// The field with its id, so that a lake table finds the column whether or not it can be read.
fn with_id(mut field: Field, stored: &Type) -> Field {
    if stored.get_basic_info().has_id() {
        field
            .metadata_mut()
            .insert(parquet::arrow::PARQUET_FIELD_ID_META_KEY, stored.get_basic_info().id().to_string());
    }
    field
}

fn alone(column: &TypePtr) -> Result<SchemaDescriptor, ParquetError> {
    let root = Type::group_type_builder("row").with_fields(vec![column.clone()]).build()?;
    Ok(SchemaDescriptor::new(Arc::new(root)))
}

fn leaves(stored: &Type) -> Vec<&Type> {
    match stored {
        Type::PrimitiveType { .. } => vec![stored],
        Type::GroupType { fields, .. } => fields.iter().flat_map(|field| leaves(field)).collect(),
    }
}

/// The extension for a leaf that the decoder would narrow, as it wraps an INT96 around and drops an interval's months.
fn narrowed(leaf: &Type) -> Option<Extension> {
    let &Type::PrimitiveType { ref basic_info, physical_type, type_length, scale, precision } = leaf else {
        return None;
    };
    match (physical_type, basic_info.converted_type()) {
        (Physical::INT96, _) => Some(Extension::Int96 { zoned: false }),
        (_, ConvertedType::INTERVAL) => Some(Extension::Interval),
        (_, ConvertedType::DECIMAL) if physical_type == Physical::BYTE_ARRAY || type_length > 16 => {
            Some(Extension::Decimal { precision: precision.unsigned_abs(), scale: scale.unsigned_abs() })
        }
        _ => None,
    }
}

/// The type with bytes in place of each [`narrowed`] one, or the name of a part that cannot be compared.
fn with_bare_bytes(stored: &TypePtr) -> Result<TypePtr, String> {
    let info = stored.get_basic_info();
    match info.logical_type_ref() {
        // Equal variants need not have equal bytes.
        Some(LogicalType::Variant(_)) => return Err("Parquet VARIANT".into()),
        Some(LogicalType::File) => return Err("Parquet FILE".into()),
        Some(LogicalType::_Unknown { field_id }) => return Err(format!("unknown Parquet logical type {field_id}")),
        _ => {}
    }
    match &**stored {
        Type::GroupType { fields, .. } => {
            let fields = fields.iter().map(with_bare_bytes).collect::<Result<_, _>>()?;
            Ok(Arc::new(Type::GroupType { basic_info: info.clone(), fields }))
        }
        &Type::PrimitiveType { physical_type, type_length, .. } if narrowed(stored).is_some() => {
            // An INT96 is encoded exactly as 12 bytes are.
            let (physical, length) = match physical_type {
                Physical::INT96 => (Physical::FIXED_LEN_BYTE_ARRAY, 12),
                _ => (physical_type, type_length),
            };
            let bare = Type::primitive_type_builder(info.name(), physical)
                .with_length(length)
                .with_repetition(info.repetition())
                .with_id(info.has_id().then(|| info.id()));
            bare.build().map(Arc::new).map_err(|error| error.to_string())
        }
        Type::PrimitiveType { .. } => Ok(stored.clone()),
    }
}

/// Gives the parts of a column's Arrow type the meanings that the file declares.
struct Marker<'a> {
    /// The column's leaves that are still to come. The Arrow type has them in the same order.
    leaves: std::slice::Iter<'a, &'a Type>,
    /// The footer's keys and values.
    entries: &'a HashMap<&'a str, &'a str>,
}

impl Marker<'_> {
    fn marked(&mut self, field: &Field, note: &Note<'_>) -> Field {
        let ty = match field.data_type() {
            DataType::List(item) => DataType::List(self.marked(item, &note.child(0)).into()),
            DataType::Map(entries, sorted) => {
                let noted = note.child(0);
                let parts = children(entries.data_type()).iter().enumerate();
                let parts: Fields = parts.map(|(at, part)| self.marked(part, &noted.child(at))).collect();
                DataType::Map((**entries).clone().with_data_type(DataType::Struct(parts)).into(), *sorted)
            }
            DataType::Struct(fields) => {
                let notes = note.fields();
                let none = Note::default();
                let marked = fields.iter().map(|own| self.marked(own, notes.get(own.name().as_str()).unwrap_or(&none)));
                DataType::Struct(marked.collect())
            }
            _ => return self.marked_leaf(field.clone(), note),
        };
        note.applied(field.clone().with_data_type(ty))
    }

    fn marked_leaf(&mut self, mut field: Field, note: &Note<'_>) -> Field {
        let Some(leaf) = self.leaves.next() else { return field };
        let info = leaf.get_basic_info();
        if info.converted_type() == ConvertedType::ENUM {
            field.set_data_type(DataType::Utf8);
        }
        let declared = match (info.logical_type_ref(), narrowed(leaf)) {
            (_, Some(Extension::Int96 { .. })) => Extension::Int96 { zoned: note.zone().is_some() },
            (_, Some(narrowed)) => narrowed,
            (Some(LogicalType::Uuid), _) => Extension::Uuid,
            (Some(LogicalType::Geometry(shapes)), _) => self.shapes("planar", shapes.crs.as_deref()),
            (Some(LogicalType::Geography(shapes)), _) => {
                self.shapes(&format!("{:?}", shapes.algorithm().unwrap_or_default()), shapes.crs.as_deref())
            }
            _ if info.converted_type() == ConvertedType::JSON => Extension::Json,
            _ => return note.applied(field),
        };
        // An extension with no known meaning can be stored as any of these.
        match Extension::of(&note.applied(field.clone())) {
            Some(unknown @ Extension::Unknown(_)) => unknown.mark(field),
            _ => declared.mark(field),
        }
    }

    /// The extension for geometries with these edges, in this reference system.
    fn shapes(&self, edges: &str, system: Option<&str>) -> Extension {
        let system = system.filter(|system| !system.is_empty()).unwrap_or("OGC:CRS84");
        let described = system.strip_prefix("projjson:").and_then(|key| self.entries.get(key).copied());
        Extension::Shapes(reference_system(edges, described.unwrap_or(system)))
    }
}
