//! Delta Lake tables. `open` takes a side, and gives the rows of one version in parts.
//!
//! The kernel replays the log, decodes deletion vectors, and refuses a table with a reader feature that it lacks. The
//! data files are read like any other Parquet file. Read `open` first, and then `DeltaTable::open`.

mod schema;
mod vectors;

use std::sync::Arc;

use delta_kernel::scan::Scan;
use delta_kernel::scan::state::ScanFile;
use delta_kernel::{Engine, KernelResult, Snapshot, SnapshotRef};
use delta_kernel_default_engine::DefaultEngineBuilder;
use percent_encoding::percent_decode_str;
use url::{Position, Url};

use self::schema::Mapping;
use self::vectors::AnyBucket;
use crate::base::control::{Cancel, Control};
use crate::base::error::Result;
use crate::base::trace::Count;
use crate::config::{DeltaSide, Files};
use crate::plan::Input;
use crate::sources::files::address::Address;
use crate::sources::files::batches::ROWS_PER_BATCH;
use crate::sources::files::parquet::lake::{LakeRows, ListedFile, Stores, TableField};
use crate::sources::files::{FileContent, Lake, OpenFile, StoredRows, catching_panics};

struct DeltaTable {
    stores: Arc<Stores>,
    engine: Arc<dyn Engine>,
    snapshot: SnapshotRef,
    fields: Vec<TableField>,
    cancel: Cancel,
}

/// A data file that belongs to the snapshot.
struct SnapshotFile {
    listed: ListedFile,
    action: ScanFile,
}

impl AsRef<ListedFile> for SnapshotFile {
    fn as_ref(&self) -> &ListedFile {
        &self.listed
    }
}

pub fn open(side: &DeltaSide, control: &Control) -> Result<OpenFile> {
    let files = Files::Delta(side.clone());
    let address = Address::of(&files)?;
    let stores = Arc::new(Stores::new(&files, control)?);
    let root = match &address {
        Address::Local(folder) if folder.join("_delta_log").is_dir() => {
            folder.canonicalize().ok().and_then(|folder| Url::from_directory_path(folder).ok())
        }
        Address::Object { root, key, .. } => Url::parse(root).ok().and_then(|mut url| {
            url.path_segments_mut().ok()?.clear().extend(key.split_terminator('/')).push("");
            Some(url)
        }),
        _ => None,
    };
    let root = root.ok_or_else(|| stores.remote.unreadable("there is no _delta_log folder in it"))?;
    // The kernel would decode it twice, and look in another folder.
    if root.path().contains("%25") {
        return Err(stores.remote.unreadable("its own path has a percent sign. Move it, or rename that folder"));
    }
    let store = stores.store(&address).map_err(|error| stores.remote.error(&*error))?;
    let batch_size = ROWS_PER_BATCH.try_into().expect("it is not zero");
    let engine = Arc::new(DefaultEngineBuilder::new(store).with_batch_size(batch_size).build());
    let mut builder = Snapshot::builder_for(root);
    if let Some(version) = side.version {
        builder = builder.at_version(version);
    }
    let snapshot = guarded(&stores, || builder.build(&*engine))?;
    // The kernel refuses a table that a catalog manages, but this older form of it is only a writer feature.
    let mut properties = snapshot.table_properties().unknown_properties.keys();
    if side.version.is_none() && properties.any(|name| name.starts_with("delta.coordinatedCommits.commitCoordinator")) {
        return Err(stores.remote.unreadable(
            "a coordinator holds its commits, so its folder may lack the latest. Name its `version`, or read it \
             through the engine that writes it",
        ));
    }

    let fields = Mapping::of(&snapshot).fields(&snapshot.schema());
    let columns = fields.iter().map(TableField::column).collect();
    let table = DeltaTable { stores, engine, snapshot, fields, cancel: control.cancel.clone() };
    Ok(OpenFile::new(columns, FileContent::Lake(Box::new(table)), Count::default()))
}

/// Calls the kernel, and keeps its words out of reports. They can quote the log, which holds partition values and
/// statistics.
fn guarded<T>(stores: &Stores, read: impl FnOnce() -> KernelResult<T>) -> Result<T> {
    catching_panics(read).map_err(|said| stores.remote.error(&std::io::Error::other(said)))
}

/// The address of a file that the log names by a URL. A URL is percent-encoded, and an address is not.
fn path_of(url: &Url) -> Result<String, String> {
    let path = match url.scheme() {
        "file" => url.to_file_path().ok().and_then(|path| path.into_os_string().into_string().ok()),
        _ if !url.has_host() => None,
        _ => percent_decode_str(url.path())
            .decode_utf8()
            .ok()
            .map(|key| format!("{}{key}", &url[..Position::BeforePath])),
    };
    path.ok_or_else(|| format!("its file '{url}' is on an unknown kind of store"))
}

impl DeltaTable {
    /// The data files of the snapshot, from replaying its log.
    fn files(&self, scan: &Scan) -> Result<Vec<SnapshotFile>> {
        let mut actions = Vec::new();
        let mut log = guarded(&self.stores, || scan.scan_metadata(&*self.engine))?;
        while let Some(part) = guarded(&self.stores, || log.next().transpose())? {
            self.cancel.check()?;
            actions = guarded(&self.stores, || part.visit_scan_files(actions, Vec::push))?;
        }
        let added = |action: ScanFile| {
            let url = scan.table_root().join(&action.path).map_err(|error| self.stores.remote.error(&error))?;
            let path = path_of(&url).map_err(|cause| self.stores.remote.error(&std::io::Error::other(cause)))?;
            Ok(SnapshotFile { listed: ListedFile { path, size: action.size.unsigned_abs() }, action })
        };
        actions.into_iter().map(added).collect()
    }
}

impl Lake for DeltaTable {
    fn open(&self, inputs: &[&Input]) -> Result<StoredRows> {
        let schema = self.snapshot.schema();
        let names = Vec::from_iter(inputs.iter().map(|input| input.name.as_str()));
        let scan = guarded(&self.stores, || {
            self.snapshot.clone().scan_builder().with_schema(schema.project(&names)?).build()
        })?;
        let mut fields = Vec::from_iter(inputs.iter().map(|input| self.fields[input.position].clone()));
        // What the kernel would not look for in a file is a partition column.
        let mut partitions = Vec::new();
        for (at, (field, declared)) in fields.iter_mut().zip(scan.logical_schema().fields()).enumerate() {
            let name = Mapping::of(&self.snapshot).stored_name(declared);
            if scan.physical_schema().field(&name).is_none() {
                field.id = None;
                field.stored_names = Some(Vec::new());
                partitions.push((at, name, declared.data_type()));
            }
        }
        if fields.len() - partitions.len() != scan.physical_schema().fields().len() {
            return Err(self.stores.remote.unreadable("its protocol and its properties disagree on column mapping"));
        }
        let engine = AnyBucket::new(self.engine.clone(), self.stores.clone());
        let mut rows = LakeRows::new(inputs);
        self.stores.each_file(&self.files(&scan)?, |SnapshotFile { action, .. }, file| {
            for (at, name, ty) in &partitions {
                let value = guarded(&self.stores, || schema::partition_value(action.partition_values.get(name), ty))?;
                fields[*at].default = Some(value);
            }
            let deleted = guarded(&self.stores, || action.dv_info.get_row_indexes(&engine, scan.table_root()));
            self.cancel.check()?;
            // The kernel gives the rows' numbers in ascending order.
            rows.push(file, &fields, &deleted?.unwrap_or_default())
        })?;
        Ok(rows.finish())
    }
}
