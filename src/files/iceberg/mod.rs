//! Iceberg tables, read from a metadata file with no catalog.

mod metadata;
mod nesting;
mod storage;

use std::sync::Arc;

use arrow_ipc::reader::StreamReader;
use futures_util::{StreamExt, TryStreamExt};
use iceberg::TableIdent;
use iceberg::io::FileIOBuilder;
use iceberg::scan::FileScanTask;
use iceberg::spec::{DataFileFormat, ManifestContentType, PrimitiveType, Type as IcebergType};
use iceberg::table::{StaticTable, Table};
use iceberg_arrow_ipc::writer::StreamWriter;

use self::storage::Stores;
use super::batches::{self, ROWS_PER_BATCH, Receive, Stream};
use super::remote::{Fault, Remote};
use super::{Address, Content, OpenFile};
use crate::config::{Files, IcebergSide};
use crate::control::Control;
use crate::error::Result;
use crate::trace::Count;
use crate::types::{Column, Type};

const FOOTERS_AT_ONCE: usize = 16;

struct IcebergTable {
    table: Table,
    snapshot_id: Option<i64>,
    remote: Remote,
}

pub fn open(side: &IcebergSide, control: &Control) -> Result<OpenFile> {
    let (address, remote) = (Address::of(Files::Iceberg(side))?, Remote::new(Files::Iceberg(side), control)?);
    let (table, snapshot_id, columns, rows) = remote.run(async {
        let snapshot_id = side.snapshot_id.map(i64::try_from).transpose()?;
        let metadata = metadata::read(&address, &remote.options, snapshot_id.is_none(), control).await?;
        let snapshot = match snapshot_id {
            Some(id) => Some(metadata.snapshot_by_id(id).ok_or("it has no such snapshot")?),
            None => metadata.current_snapshot(),
        };
        let schema =
            snapshot.map_or_else(|| Ok(metadata.current_schema().clone()), |snapshot| snapshot.schema(&metadata))?;
        let rows =
            snapshot.and_then(|snapshot| snapshot.summary().additional_properties.get("total-records")?.parse().ok());
        let files =
            FileIOBuilder::new(Arc::new(Stores::new(remote.options.clone(), control.confinement.clone()))).build();
        let table = StaticTable::from_metadata(metadata, TableIdent::from_strs(["veridelta", "side"])?, files).await?;
        Ok((table.into_table(), snapshot_id, columns(&schema)?, rows))
    })?;
    let table = IcebergTable { table, snapshot_id, remote };
    Ok(OpenFile::new(columns, Content::Streams(vec![Box::new(table)]), Count::estimated(rows)))
}

fn columns(schema: &iceberg::spec::Schema) -> Result<Vec<Column>, Fault> {
    let encoded = StreamWriter::try_new(Vec::new(), &iceberg::arrow::schema_to_arrow_schema(schema)?)?.into_inner()?;
    let mut columns = batches::columns(&StreamReader::try_new(encoded.as_slice(), None)?.schema());
    for (column, field) in columns.iter_mut().zip(schema.as_struct().fields()) {
        match &*field.field_type {
            IcebergType::Primitive(PrimitiveType::Uuid) => column.ty = Type::Uuid,
            IcebergType::Variant(_) => column.ty = Type::Unsupported("variant".into()),
            _ => {}
        }
    }
    Ok(columns)
}

impl IcebergTable {
    /// One for each data file.
    async fn tasks(&self, names: &[&str]) -> Result<Vec<FileScanTask>, Fault> {
        let scan = self
            .snapshot_id
            .into_iter()
            .fold(self.table.scan(), |scan, id| scan.snapshot_id(id))
            .select(names)
            .build()?;
        let tasks: Vec<FileScanTask> = scan.plan_files().await?.try_collect().await?;
        if let Some(task) = tasks.iter().find(|task| task.data_file_format() != DataFileFormat::Parquet) {
            return Err(format!("it has {} data files, and only Parquet ones are read", task.data_file_format()).into());
        }
        // A manifest that is cut short, or whose decoding panics, ends the library's list with no error.
        let Some(snapshot) = scan.snapshot() else { return Ok(tasks) };
        let mut expected = Some(0);
        for listed in self.table.manifest_list_reader(snapshot).load().await?.entries() {
            if self.table.file_io().new_input(&listed.manifest_path)?.metadata().await?.size
                != listed.manifest_length as u64
            {
                return Err(
                    format!("its manifest '{}' is not of the length that it lists", listed.manifest_path).into()
                );
            }
            if listed.content == ManifestContentType::Data {
                expected = expected.and_then(|files| {
                    Some(files + listed.added_files_count? as usize + listed.existing_files_count? as usize)
                });
            }
        }
        if expected.is_some_and(|files| files != tasks.len()) {
            return Err("its manifests do not hold the files that it lists".into());
        }
        Ok(tasks)
    }
}

impl Stream for IcebergTable {
    fn scan(&self, names: &[&str], receive: Receive<'_>) -> Result<()> {
        let mut batches = self.remote.run(async {
            let tasks = futures_util::stream::iter(self.tasks(names).await?);
            let tasks: Vec<_> = tasks
                .map(|task| nesting::as_written(task, &self.table))
                .buffered(FOOTERS_AT_ONCE)
                .try_collect()
                .await?;
            let reader = self.table.reader_builder().with_batch_size(ROWS_PER_BATCH).build();
            Ok(reader.read(Box::pin(futures_util::stream::iter(tasks.into_iter().map(Ok))))?.stream())
        })?;
        // The library is on another version of Arrow, so a batch crosses over as bytes.
        let mut next = async || -> Result<_, Fault> {
            let Some(batch) = batches.try_next().await? else { return Ok(None) };
            let mut writer = StreamWriter::try_new(Vec::new(), &batch.schema())?;
            writer.write(&batch)?;
            Ok(Some(StreamReader::try_new(writer.into_inner()?.as_slice(), None)?.collect::<Result<Vec<_>, _>>()?))
        };
        while let Some(crossed) = self.remote.run(next())? {
            crossed.into_iter().try_for_each(&mut *receive)?;
        }
        Ok(())
    }
}
