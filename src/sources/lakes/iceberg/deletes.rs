//! The rows that a snapshot's delete files take out of its data files.

use std::collections::HashMap;
use std::collections::hash_map::Entry as Slot;

use roaring::RoaringTreemap;

use super::manifests::{FileKind, ManifestEntry, Partition, hash_of, number};
use super::metadata::Metadata;
use super::schema;
use crate::base::error::Result;
use crate::sources::files::batches::crc32;
use crate::sources::files::parquet::lake::{DataFile, Slice, Stores, TableField};
use crate::sources::files::remote::RemoteError;
use crate::table::types::Type;
use crate::table::value::Value;

const VECTOR_MARK: [u8; 4] = [0xd1, 0xd3, 0x39, 0x64];

/// All the deletes of one snapshot.
#[derive(Default)]
pub struct Deletes {
    /// The deleted positions, by the data file's path.
    positions: HashMap<String, RoaringTreemap>,
    /// The equality deletes, by the partition that they reach and then by the ids of their fields. Those of no
    /// partition reach every file.
    equalities: HashMap<Partition, HashMap<Vec<i32>, Equalities>>,
}

/// The deletes that name rows by the values of one set of fields.
struct Equalities {
    fields: Vec<TableField>,
    /// For each hash of deleted values, the last sequence number that deleted them.
    deleted: HashMap<u128, i64>,
    last_sequence: i64,
}

/// The deletes that reach one data file.
pub struct FileDeletes<'a> {
    sequence: i64,
    positions: Option<&'a RoaringTreemap>,
    equalities: Vec<&'a Equalities>,
}

impl Deletes {
    /// Reads the delete `files` of a snapshot whose data files are `data`.
    pub fn read(stores: &Stores, metadata: &Metadata, data: &[ManifestEntry], files: &[ManifestEntry]) -> Result<Self> {
        let mut deletes = Self::default();
        let data: HashMap<&str, &ManifestEntry> =
            data.iter().map(|entry| (entry.listed.path.as_str(), entry)).collect();
        let (vectors, others): (Vec<_>, Vec<_>) =
            files.iter().partition(|file| matches!(file.kind, FileKind::Vector { .. }));
        stores.each_file(&others, |entry, file| match &entry.kind {
            FileKind::EqualityDeletes(ids) => deletes.add_equalities(stores, metadata, entry, ids, &file),
            _ => deletes.add_positions(stores, &data, entry, &file),
        })?;
        // A vector takes the place of its data file's position deletes.
        let mut replacing = HashMap::new();
        for entry in vectors {
            if let FileKind::Vector { data_file, bytes } = &entry.kind
                && data.get(data_file.as_str()).is_some_and(|data| data.sequence <= entry.sequence)
            {
                let read = async { vector(&stores.get(&entry.listed.path, Some(bytes.clone())).await?) };
                if replacing.insert(data_file.clone(), stores.remote.run(read)?).is_some() {
                    return Err(stores.remote.unreadable("one of its data files has two deletion vectors"));
                }
            }
        }
        deletes.positions.extend(replacing);
        Ok(deletes)
    }

    fn add_positions(
        &mut self,
        stores: &Stores,
        data: &HashMap<&str, &ManifestEntry>,
        entry: &ManifestEntry,
        file: &DataFile,
    ) -> Result<()> {
        let fields =
            [reserved_field("file_path", 2_147_483_546, Type::Text), reserved_field("pos", 2_147_483_545, Type::INT64)];
        file.scan(&fields, |slice| {
            let paths = slice.reader(0)?;
            let positions = slice.reader(1)?;
            for row in 0..slice.rows {
                let (Value::Text(path), Some(position @ 0..)) = (paths(row), number(positions(row))) else {
                    return Err(stores.remote.unreadable("one of its position deletes names no row"));
                };
                // A position delete also reaches a file of its own commit.
                let Some(target) = data.get(&*path).filter(|target| target.sequence <= entry.sequence) else {
                    continue;
                };
                if target.partition != entry.partition {
                    let cause = "a position delete names a file of another partition, and engines disagree on whether \
                                 that deletes the row. Rewrite its delete files";
                    return Err(stores.remote.unreadable(cause));
                }
                self.positions.entry(path.into_owned()).or_default().insert(position.unsigned_abs());
            }
            Ok(())
        })
    }

    fn add_equalities(
        &mut self,
        stores: &Stores,
        metadata: &Metadata,
        entry: &ManifestEntry,
        ids: &[i32],
        file: &DataFile,
    ) -> Result<()> {
        let own = match self.equalities.entry(entry.partition).or_default().entry(ids.to_vec()) {
            Slot::Occupied(slot) => slot.into_mut(),
            Slot::Vacant(slot) => {
                let fields = ids.iter().map(|&id| schema::path_to(id, metadata)).collect::<Option<_>>();
                let unknown =
                    || stores.remote.unreadable("an equality delete names a field that none of its schemas has");
                slot.insert(Equalities {
                    fields: fields.ok_or_else(unknown)?,
                    deleted: HashMap::new(),
                    last_sequence: 0,
                })
            }
        };
        own.last_sequence = own.last_sequence.max(entry.sequence);
        let fields = Vec::from_iter(own.fields.iter().cloned().map(required));
        file.scan(&fields, |slice| {
            for hash in hashes(&slice, 0..fields.len())? {
                let last = own.deleted.entry(hash).or_default();
                *last = entry.sequence.max(*last);
            }
            Ok(())
        })
    }

    /// The deletes that reach this data file.
    pub fn of(&self, data: &ManifestEntry) -> FileDeletes<'_> {
        let partitions = std::iter::once(None).chain(data.partition.map(Some));
        let reaching = partitions.filter_map(|partition| self.equalities.get(&partition)).flat_map(HashMap::values);
        FileDeletes {
            sequence: data.sequence,
            positions: self.positions.get(&data.listed.path),
            equalities: reaching.filter(|own| own.last_sequence > data.sequence).collect(),
        }
    }
}

impl FileDeletes<'_> {
    /// The fields that `rows` needs to see of each row.
    pub fn fields(&self) -> impl Iterator<Item = &TableField> {
        self.equalities.iter().flat_map(|own| &own.fields)
    }

    /// The places of the file's deleted rows, in ascending order. `fields` are those that `fields` gave.
    pub fn rows(&self, file: &DataFile, fields: &[TableField]) -> Result<Vec<u64>> {
        let mut deleted = self.positions.cloned().unwrap_or_default();
        if !self.equalities.is_empty() {
            file.scan(fields, |slice| {
                let mut first = 0;
                for own in &self.equalities {
                    // An equality delete reaches only the files of earlier commits.
                    let is_deleted = |hash: &u128| own.deleted.get(hash).is_some_and(|&last| last > self.sequence);
                    let hashes = (slice.first_row..).zip(hashes(&slice, first..first + own.fields.len())?);
                    deleted.extend(hashes.filter(|(_, hash)| is_deleted(hash)).map(|(row, _)| row));
                    first += own.fields.len();
                }
                Ok(())
            })?;
        }
        Ok(deleted.into_iter().collect())
    }
}

/// For each row, a hash of the leaves that the fields at these places lead to.
fn hashes(slice: &Slice<'_>, places: std::ops::Range<usize>) -> Result<Vec<u128>> {
    fn leaf(value: Value<'_>) -> Value<'_> {
        match value {
            Value::Struct(mut only) => only.pop().map_or(Value::Null, |field| leaf(field.1)),
            value => value,
        }
    }
    let readers = places.map(|at| slice.reader(at)).collect::<Result<Vec<_>>>()?;
    let mut buffer = Vec::new();
    Ok((0..slice.rows).map(|row| hash_of(readers.iter().map(|read| leaf(read(row))), &mut buffer)).collect())
}

/// The field with no default. A delete file that lacked it would otherwise delete the rows where it is NULL.
fn required(field: TableField) -> TableField {
    TableField { inside: field.inside.into_iter().map(required).collect(), default: None, ..field }
}

fn reserved_field(name: &str, id: i32, ty: Type) -> TableField {
    let id = Some(id);
    let stored_names = Some(vec![name.into()]);
    TableField { name: name.into(), ty, inside: Vec::new(), id, stored_names, ignores_case: false, default: None }
}

/// Decodes a deletion vector. Its blob is a length, a mark, a bitmap, and the checksum of the mark and the bitmap.
fn vector(blob: &[u8]) -> Result<RoaringTreemap, RemoteError> {
    let checked = blob.get(4..).and_then(<[u8]>::split_last_chunk);
    let checked = checked.filter(|(body, checksum)| crc32(body) == u32::from_be_bytes(**checksum));
    let bitmap = checked.and_then(|(body, _)| body.strip_prefix(&VECTOR_MARK));
    Ok(RoaringTreemap::deserialize_from(bitmap.ok_or("one of its deletion vectors is damaged")?)?)
}
