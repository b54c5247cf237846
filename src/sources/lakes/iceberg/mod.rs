//! Iceberg tables. `open` takes a side, and gives the rows of one snapshot in parts.
//!
//! Read `open` and `IcebergTable::open` below first. `metadata` or `catalog` finds the snapshot, `manifests` lists its
//! files, `deletes` takes out the deleted rows, and `schema` says what its columns are.

mod catalog;
mod deletes;
mod manifests;
mod metadata;
mod schema;

use self::deletes::Deletes;
use self::manifests::{FileKind, ManifestEntry};
use self::metadata::{Metadata, Snapshot};
use crate::base::control::Control;
use crate::base::error::Result;
use crate::base::trace::Count;
use crate::config::{Files, IcebergSide};
use crate::plan::Input;
use crate::sources::files::address::Address;
use crate::sources::files::parquet::lake::{LakeRows, Stores, TableField, widened};
use crate::sources::files::{FileContent, Lake, OpenFile, StoredRows};
use crate::table::value::Value;

struct IcebergTable {
    stores: Stores,
    metadata: Metadata,
    /// The snapshot to read, or `None` for a table that was never written to.
    snapshot: Option<Snapshot>,
    fields: Vec<TableField>,
}

pub fn open(side: &IcebergSide, control: &Control) -> Result<OpenFile> {
    let files = Files::Iceberg(side.clone());
    let mut stores = Stores::new(&files, control)?;
    let metadata = match side.catalog.as_ref().zip(side.table.as_ref()) {
        Some((catalog, name)) => catalog::load(catalog, &name.0, &mut stores.remote, control)?,
        None => {
            let address = Address::of(&files)?;
            stores
                .remote
                .run(async { metadata::read(&address, &*stores.store(&address)?, side.snapshot_id.is_some()).await })?
        }
    };
    let (snapshot, fields) = stores.remote.run(async {
        let snapshot = metadata.snapshot(side.snapshot_id.map(i64::try_from).transpose()?)?.cloned();
        // The table as it stands has the columns that were added, renamed or dropped since its last snapshot.
        let schema_id = side.snapshot_id.and(snapshot.as_ref()).and_then(|snapshot| snapshot.schema_id);
        let fields = schema::fields(&metadata.schema(schema_id)?.fields, &metadata);
        Ok((snapshot, fields))
    })?;
    let rows = snapshot.as_ref().and_then(|own| own.summary.as_ref()?.get("total-records")?.parse().ok());
    let columns = fields.iter().map(TableField::column).collect();
    let table = IcebergTable { stores, metadata, snapshot, fields };
    Ok(OpenFile::new(columns, FileContent::Lake(Box::new(table)), Count::estimated(rows)))
}

impl Lake for IcebergTable {
    fn open(&self, inputs: &[&Input]) -> Result<StoredRows> {
        let mut rows = LakeRows::new(inputs);
        let Some(snapshot) = &self.snapshot else { return Ok(rows.finish()) };
        let entries = manifests::entries(&self.stores, &self.metadata, snapshot)?;
        let (data, deletes): (Vec<ManifestEntry>, Vec<ManifestEntry>) =
            entries.into_iter().partition(|entry| entry.kind == FileKind::Data);
        let deletes = Deletes::read(&self.stores, &self.metadata, &data, &deletes)?;
        self.stores.each_file(&data, |entry, file| {
            let own = deletes.of(entry);
            // The fields that the deletes look at follow the inputs.
            let mut fields = Vec::from_iter(inputs.iter().map(|input| self.fields[input.position].clone()));
            fields.extend(own.fields().cloned());
            set_partition_values(&mut fields, &entry.identities);
            let (fields, looked_at) = fields.split_at(inputs.len());
            let deleted = own.rows(&file, looked_at)?;
            rows.push(file, fields, &deleted)
        })?;
        Ok(rows.finish())
    }
}

/// Makes each partition value its field's default. A file need not store a field whose one value its partition gives.
fn set_partition_values(fields: &mut [TableField], values: &[(i32, Value<'static>)]) {
    for field in fields {
        if let Some((_, value)) = values.iter().find(|(id, _)| field.id == Some(*id)) {
            field.default = Some(widened(value.clone(), &field.ty));
        }
        set_partition_values(&mut field.inside, values);
    }
}
