//! Reads rows from wherever a side keeps them.
//!
//! It takes a side from `config`, and statements from `sql`. It gives columns with their types, and batches of rows. It
//! compares nothing.
//!
//! - `files` reads CSV, Parquet, JSON, Arrow, Avro, ORC and Excel files, here or on an object store.
//! - `lakes` reads Delta and Iceberg tables, whose data files are Parquet.
//! - `db` connects to SQL backends.
//!
//! Read `parts.rs` first, for the shape in which the local engine takes rows, and then the `mod.rs` of the kind of side
//! that you need.

pub mod db;
pub mod files;
mod lakes;
pub mod parts;

use self::files::address::Address;
use self::files::shaping::Shaping;
use self::files::{OpenFile, Opening};
use crate::base::error::{Error, Result};
use crate::config::Files;

/// Opens a side's files and finds its columns.
pub fn open_files(side: &Files, opening: Opening<'_>) -> Result<OpenFile> {
    check_files(side)?;
    let mut opened = match side {
        Files::Plain(file) => files::open(file, opening)?,
        #[cfg(feature = "delta")]
        Files::Delta(table) => lakes::delta::open(table, opening.control)?,
        #[cfg(feature = "iceberg")]
        Files::Iceberg(table) => lakes::iceberg::open(table, opening.control)?,
        #[cfg(not(all(feature = "delta", feature = "iceberg")))]
        _ => return Err(Error::Internal("A table format was not built in".into())),
    };
    opened.shaping = Shaping::new(side, &mut opened.columns, opening.extent)?;
    if side.shaping().0.is_some() {
        opened.rows = Default::default();
    }
    tracing::info!("Opened {side} ({} columns)", opened.columns.len());
    Ok(opened)
}

/// Fails unless this build can read such a side and its settings are valid. It does not touch the files.
pub fn check_files(side: &Files) -> Result<()> {
    let lacking =
        |feature| Err(Error::Config(format!("This build cannot read {side}. Build it with `--features {feature}`.")));
    if side.path().is_some() {
        Address::of(side)?.check_options(&side.storage_options())?;
    }
    files::shaping::check(side)?;
    match side {
        Files::Plain(file) => files::format_of(file, &side.name()).map(drop),
        Files::Delta(_) if cfg!(not(feature = "delta")) => lacking("delta"),
        Files::Iceberg(_) if cfg!(not(feature = "iceberg")) => lacking("iceberg"),
        _ => Ok(()),
    }
}
