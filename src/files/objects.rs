//! Downloads the objects that a key or a glob stands for in an object store.

use std::fs::File;

use futures_util::{StreamExt, TryStreamExt};
use glob::Pattern;
use object_store::{ObjectStore, ObjectStoreExt};

use super::finding::{MATCHING, TABLE_SIGNS, WILDCARDS, inside_table, is_marker, is_parquet};
use super::remote::{self, Fault};

const DOWNLOADS_AT_ONCE: usize = 8;

pub async fn download(store: &dyn ObjectStore, root: &str, key: &str) -> Result<Vec<(String, File)>, Fault> {
    let mut keys = vec![object_store::path::Path::parse(key)?];
    if let Some(wildcard) = key.find(WILDCARDS)
        && store.head(&keys[0]).await.is_err()
    {
        let folder = object_store::path::Path::parse(&key[..key[..wildcard].rfind('/').unwrap_or(0)])?;
        let (pattern, all) = (Pattern::new(key)?, store.list(Some(&folder)).try_collect::<Vec<_>>().await?);
        // HEAD can also fail for a key that exists, which is then still no glob.
        if !all.iter().any(|object| object.location == keys[0]) {
            keys = all
                .into_iter()
                .map(|object| object.location)
                .filter(|key| pattern.matches_with(key.as_ref(), MATCHING))
                .collect();
        }
        keys.retain(|key| !is_marker(key.as_ref()));
        keys.sort();
        let first = keys.iter().find(|key| is_parquet(key.as_ref()));
        for folder in std::iter::successors(first.and_then(|key| key.parent()), |folder| folder.parent()) {
            for (kind, inside, ending) in TABLE_SIGNS {
                // The user may not be allowed to list above the glob.
                let listing = store.list_with_delimiter(Some(&folder.clone().join(inside))).await;
                if listing.is_ok_and(|listing| {
                    listing.objects.iter().any(|object| object.location.as_ref().ends_with(ending))
                }) {
                    return Err(inside_table(kind, format!("{root}/{folder}")).into());
                }
            }
        }
    }
    if keys.is_empty() {
        return Err("no object matches it".into());
    }
    let one = async |key: object_store::path::Path| -> Result<_, Fault> {
        Ok((format!("{root}/{key}"), remote::save(store.get(&key).await?.into_stream()).await?))
    };
    futures_util::stream::iter(keys).map(one).buffered(DOWNLOADS_AT_ONCE).try_collect().await
}
