//! Delta Lake tables. The kernel replays the log, applies deletion vectors and column mapping, and refuses
//! a table with a reader feature that it lacks.

use std::sync::Arc;

use arrow::datatypes::Schema;
use delta_kernel::engine::arrow_conversion::TryIntoArrow;
use delta_kernel::engine::arrow_data::EngineDataArrowExt;
use delta_kernel::schema::DataType;
use delta_kernel::{Engine, KernelResult, Snapshot, SnapshotRef};
use delta_kernel_default_engine::DefaultEngineBuilder;
use url::Url;

use super::batches::{self, ROWS_PER_BATCH, Receive, Stream};
use super::remote::Remote;
use super::{Address, Content, OpenFile, decoded};
use crate::config::{DeltaSide, Files};
use crate::control::Control;
use crate::error::Result;
use crate::trace::Count;
use crate::types::Type;

struct DeltaTable {
    remote: Remote,
    engine: Arc<dyn Engine>,
    snapshot: SnapshotRef,
}

pub fn open(side: &DeltaSide, control: &Control) -> Result<OpenFile> {
    let (address, remote) = (Address::of(Files::Delta(side))?, Remote::new(Files::Delta(side), control)?);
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
    let root = root.ok_or_else(|| remote.unreadable("there is no _delta_log folder in it"))?;
    // The kernel would decode it twice, and look in another folder.
    if root.path().contains("%25") {
        return Err(remote.unreadable("its own path has a percent sign. Move it, or rename that folder"));
    }
    let store = address.store(&remote.options, &control.confinement).map_err(|error| remote.error(&error))?;
    let batch_size = ROWS_PER_BATCH.try_into().expect("it is not zero");
    let engine = Arc::new(DefaultEngineBuilder::new(store).with_batch_size(batch_size).build());
    let at_version =
        side.version.into_iter().fold(Snapshot::builder_for(root), |builder, version| builder.at_version(version));
    let snapshot = guarded(&remote, || at_version.build(&*engine))?;

    let schema: Schema = guarded(&remote, || Ok(snapshot.schema().as_ref().try_into_arrow()?))?;
    let mut columns = batches::columns(&schema);
    for (column, field) in columns.iter_mut().zip(snapshot.schema().fields()) {
        // Equal variants need not have equal bytes.
        if matches!(field.data_type(), DataType::Variant(_)) {
            column.ty = Type::Unsupported("variant".into());
        }
    }
    let table = DeltaTable { remote, engine, snapshot };
    Ok(OpenFile::new(columns, Content::Streams(vec![Box::new(table)]), Count::default()))
}

fn guarded<T>(remote: &Remote, read: impl FnOnce() -> KernelResult<T>) -> Result<T> {
    decoded(read).map_err(|cause| remote.unreadable(&cause))
}

impl Stream for DeltaTable {
    fn scan(&self, names: &[&str], receive: Receive<'_>) -> Result<()> {
        let scan = guarded(&self.remote, || {
            self.snapshot.clone().scan_builder().with_schema(self.snapshot.schema().project(names)?).build()
        })?;
        let mut batches = guarded(&self.remote, || scan.execute(self.engine.clone()))?;
        while let Some(batch) =
            guarded(&self.remote, || batches.next().map(|data| data?.try_into_record_batch()).transpose())?
        {
            receive(batch)?;
        }
        Ok(())
    }
}
