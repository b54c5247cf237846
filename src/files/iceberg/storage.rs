//! Lets the Iceberg library read through the same object stores as every other side, and never write.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use async_trait::async_trait;
use bytes::Bytes;
use futures_util::stream::BoxStream;
use iceberg::io::{FileMetadata, FileRead, FileWrite, InputFile, OutputFile, Storage, StorageConfig, StorageFactory};
use iceberg::{Error, ErrorKind, Result};
use object_store::path::Path;
use object_store::{ObjectStore, ObjectStoreExt};
use serde::{Deserialize, Serialize};

use crate::config::StorageOptions;
use crate::confinement::Confinement;
use crate::files::Address;

/// The library's traits ask for serde, which nothing here uses.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Stores {
    #[serde(skip)]
    options: StorageOptions,
    #[serde(skip)]
    confinement: Confinement,
    #[serde(skip)]
    by_root: Arc<Mutex<HashMap<String, Arc<dyn ObjectStore>>>>,
}

struct Object(Arc<dyn ObjectStore>, Path);

fn failed(error: object_store::Error) -> Error {
    Error::new(ErrorKind::Unexpected, error.to_string())
}

fn unsupported<T>() -> Result<T> {
    Err(Error::new(ErrorKind::FeatureUnsupported, "sides are only read"))
}

impl Stores {
    pub fn new(options: StorageOptions, confinement: Confinement) -> Self {
        Self { options, confinement, by_root: Arc::default() }
    }

    fn object(&self, path: &str) -> Result<Object> {
        let unknown =
            || Error::new(ErrorKind::FeatureUnsupported, format!("its file '{path}' is on an unknown kind of store"));
        let address = Address::parse(path).ok_or_else(unknown)?;
        let root = match &address {
            Address::Object { root, .. } => root.clone(),
            Address::Local(_) => String::new(),
            Address::Web(_) => return Err(unknown()),
        };
        let mut stores = self.by_root.lock().unwrap_or_else(PoisonError::into_inner);
        let store = stores
            .get(&root)
            .cloned()
            .map_or_else(|| address.store(&self.options, &self.confinement), Ok)
            .map_err(failed)?;
        stores.insert(root, store.clone());
        Ok(Object(store, address.key().map_err(failed)?))
    }
}

#[typetag::serde(name = "veridelta")]
impl StorageFactory for Stores {
    fn build(&self, _: &StorageConfig) -> Result<Arc<dyn Storage>> {
        Ok(Arc::new(self.clone()))
    }
}

#[async_trait]
impl FileRead for Object {
    async fn read(&self, range: Range<u64>) -> Result<Bytes> {
        self.0.get_range(&self.1, range).await.map_err(failed)
    }
}

#[async_trait]
#[typetag::serde(name = "veridelta")]
impl Storage for Stores {
    /// A file that a table lists must be there.
    async fn exists(&self, path: &str) -> Result<bool> {
        self.metadata(path).await.map(|_| true)
    }

    async fn metadata(&self, path: &str) -> Result<FileMetadata> {
        let Object(store, key) = self.object(path)?;
        Ok(FileMetadata { size: store.head(&key).await.map_err(failed)?.size })
    }

    async fn read(&self, path: &str) -> Result<Bytes> {
        let Object(store, key) = self.object(path)?;
        store.get(&key).await.map_err(failed)?.bytes().await.map_err(failed)
    }

    async fn reader(&self, path: &str) -> Result<Box<dyn FileRead>> {
        Ok(Box::new(self.object(path)?))
    }

    fn new_input(&self, path: &str) -> Result<InputFile> {
        Ok(InputFile::new(Arc::new(self.clone()), path.into()))
    }

    async fn write(&self, _: &str, _: Bytes) -> Result<()> {
        unsupported()
    }

    async fn writer(&self, _: &str) -> Result<Box<dyn FileWrite>> {
        unsupported()
    }

    async fn delete(&self, _: &str) -> Result<()> {
        unsupported()
    }

    async fn delete_prefix(&self, _: &str) -> Result<()> {
        unsupported()
    }

    async fn delete_stream(&self, _: BoxStream<'static, String>) -> Result<()> {
        unsupported()
    }

    fn new_output(&self, _: &str) -> Result<OutputFile> {
        unsupported()
    }
}
