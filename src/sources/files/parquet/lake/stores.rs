//! Fetches the files that a table lists, each from the store and the bucket that its own address names.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use bytes::Bytes;
use futures_util::future::try_join_all;
use object_store::{GetResult, GetResultPayload, ObjectStore, ObjectStoreExt};

use super::DataFile;
use crate::base::control::Control;
use crate::base::error::Result;
use crate::config::Files;
use crate::sources::files::copies::Copies;
use crate::sources::files::parquet::file::ParquetFile;
use crate::sources::files::parquet::schema::Notes;
use crate::sources::files::remote::{self, Remote, RemoteError};
use crate::sources::files::{Address, Watched, unreadable};

const DOWNLOADS_AT_ONCE: usize = 16;

/// The object stores that a table's files are in, each opened once.
pub struct Stores {
    pub remote: Remote,
    control: Control,
    by_root: Mutex<HashMap<String, Arc<dyn ObjectStore>>>,
}

/// A Parquet file as its table lists it.
pub struct ListedFile {
    /// The file's address, as [`Address::parse`] takes it.
    pub path: String,
    /// The file's length in bytes, or 0 where it is not known.
    pub size: u64,
}

impl Stores {
    pub fn new(side: &Files, control: &Control) -> Result<Self> {
        Ok(Self { remote: Remote::new(side, control)?, control: control.clone(), by_root: Mutex::default() })
    }

    pub fn store(&self, address: &Address) -> Result<Arc<dyn ObjectStore>, RemoteError> {
        let root = if let Address::Object { root, .. } = address { root.as_str() } else { "" };
        let mut stores = self.by_root.lock().unwrap_or_else(PoisonError::into_inner);
        if !stores.contains_key(root) {
            stores.insert(root.to_owned(), address.store(&self.remote.options, &self.control.confinement)?);
        }
        Ok(stores[root].clone())
    }

    /// Fetches a whole file, or a range of it, into memory.
    pub async fn get(&self, path: &str, range: Option<std::ops::Range<u64>>) -> Result<Bytes, RemoteError> {
        let (store, key) = self.locate(path)?;
        Ok(match range {
            Some(range) => store.get_range(&key, range).await?,
            None => store.get(&key).await?.bytes().await?,
        })
    }

    fn locate(&self, path: &str) -> Result<(Arc<dyn ObjectStore>, object_store::path::Path), RemoteError> {
        let address = Address::parse(path).filter(|address| !matches!(address, Address::Web(_)));
        let address = address.ok_or_else(|| format!("its file '{path}' is on an unknown kind of store"))?;
        Ok((self.store(&address)?, address.key()?))
    }

    /// Opens a file on this machine where it is, and downloads any other.
    async fn fetch(&self, listed: &ListedFile, copies: &Copies) -> Result<Result<Watched>, RemoteError> {
        let (store, key) = self.locate(&listed.path)?;
        // The folders' names can hold a partition's values.
        let name = key.filename().unwrap_or_default().to_owned();
        Ok(match store.get(&key).await? {
            GetResult { payload: GetResultPayload::File(_, path), .. } => {
                Watched::open_as(name, &path, copies, &self.control)
            }
            object => {
                Watched::downloaded(name, remote::save(object.into_stream(), copies).await?, copies, &self.control)
            }
        })
    }

    /// Fetches the files a few at a time, and visits each in their order. A download is deleted once it is dropped.
    pub fn each_file<T: AsRef<ListedFile>>(
        &self,
        files: &[T],
        mut visit: impl FnMut(&T, DataFile) -> Result<()>,
    ) -> Result<()> {
        let copies = Copies::default();
        for some in files.chunks(DOWNLOADS_AT_ONCE) {
            let fetched = self.remote.run(try_join_all(some.iter().map(|file| self.fetch(file.as_ref(), &copies))))?;
            for (entry, file) in some.iter().zip(fetched) {
                let file = file?;
                if ![0, file.len()].contains(&entry.as_ref().size) {
                    return Err(unreadable(&file.name, "it is not of the length that its table lists"));
                }
                // The table's schema says what the columns are, whatever their writer noted.
                let file = ParquetFile::open(file, Notes::Ignored)?;
                visit(entry, DataFile { file, cancel: self.control.cancel.clone() })?;
            }
        }
        Ok(())
    }
}
