//! SQLite, in this process. `connect` takes a file's path, and gives a `Session`.
//!
//! Read `Session::query` below first. `functions` adds the functions that the dialect needs and SQLite lacks.

mod functions;

use std::path::Path;
use std::time::Instant;

use rusqlite::functions::FunctionFlags;
use rusqlite::types::ValueRef;
use rusqlite::{Connection, OpenFlags};

use crate::config::{Relation, Rows};
use crate::sources::db::Probe;
use crate::sources::db::identity::file_id;
use crate::sources::db::session::{Attempt, Cause, Fault, RowSink, Session, Watch};
use crate::sql::Writer;
use crate::sql::dialect::Dialect;
use crate::table::frame::{Bare, BatchBuilder};
use crate::table::types::Type;
use crate::table::value::Value;

/// How many of its virtual machine's steps SQLite takes between two looks at the watch.
const STEPS_BETWEEN_CHECKS: i32 = 10_000;

struct Sqlite {
    connection: Connection,
    watch: Watch,
}

pub fn connect(path: &Path, writes: bool, watch: Watch) -> Attempt<Box<dyn Session>> {
    // An absolute path cannot be taken for a `file:` URI or for `:memory:`.
    let path = std::path::absolute(path).map_err(Fault::unknown)?;
    let access = match writes {
        true => OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_CREATE,
        false => OpenFlags::SQLITE_OPEN_READ_ONLY,
    };
    let file_before = file_id(&path);
    let connection = Connection::open_with_flags(&path, access | OpenFlags::SQLITE_OPEN_NO_MUTEX).map_err(fault)?;
    connection.pragma_update(None, "cache_size", -65536).map_err(fault)?;
    functions::register(&connection).map_err(fault)?;
    // It is NULL where the file was replaced just now, and so may not be the one that is open.
    let file = file_id(&path).filter(|file| Some(file) == file_before.as_ref());
    let flags = FunctionFlags::SQLITE_UTF8 | FunctionFlags::SQLITE_DIRECTONLY;
    connection.create_scalar_function("veridelta_file", 0, flags, move |_| Ok(file.clone())).map_err(fault)?;
    Ok(Box::new(Sqlite { connection, watch }))
}

fn fault(error: rusqlite::Error) -> Fault {
    let message = match error {
        // Its own wording repeats the statement.
        rusqlite::Error::SqlInputError { msg, .. } => msg,
        error => error.to_string(),
    };
    Fault::Backend(if message.contains("no such table") { Cause::MissingTable } else { Cause::Unknown }, message)
}

impl Sqlite {
    /// Runs `work`, which SQLite interrupts when the watch says to stop.
    fn run<T>(&mut self, work: impl FnOnce(&Connection) -> Attempt<T>) -> Attempt<T> {
        let started = Instant::now();
        let watch = self.watch.clone();
        watch.check(started)?;
        let must_stop = move || watch.check(started).is_err();
        self.connection.progress_handler(STEPS_BETWEEN_CHECKS, Some(must_stop)).map_err(fault)?;
        work(&self.connection).map_err(|fault| self.watch.check(started).err().unwrap_or(fault))
    }
}

impl Session for Sqlite {
    fn dialect(&self) -> &'static Dialect {
        Dialect::named("sqlite")
    }

    fn columns(&mut self, relation: &Relation, probe: Probe) -> Attempt<Vec<(String, String)>> {
        let dialect = self.dialect();
        let writer = Writer { dialect };
        let query = match &relation.rows {
            Rows::Table(parts) => format!("SELECT * FROM {}", writer.table(parts)),
            Rows::Query(query) => query.clone(),
        };
        let mut columns: Vec<(String, String)> = self.run(|connection| {
            let declared = |column: rusqlite::Column<'_>| {
                (column.name().into(), column.decl_type().unwrap_or_default().to_lowercase())
            };
            Ok(connection.prepare(&query).map_err(fault)?.columns().map(declared).collect())
        })?;
        let is_unknown = |ty: &str| matches!(dialect.native_type(ty).logical, Type::Unsupported(_));
        let mut unknown: Vec<_> = columns.iter_mut().filter(|(_, ty)| is_unknown(ty)).collect();
        if probe == Probe::Catalog {
            unknown.iter_mut().for_each(|column| column.1 = "null".into());
        } else if !unknown.is_empty() {
            let classes =
                unknown.iter().map(|(name, _)| format!("group_concat(DISTINCT typeof({}))", writer.identifier(name)));
            let found = self.texts(&format!("SELECT {} FROM (\n{query}\n)", classes.collect::<Vec<_>>().join(", ")))?;
            for (column, classes) in unknown.iter_mut().zip(found.concat()) {
                let is_mixed = classes.contains("integer") && classes.contains("real") && !classes.contains("text");
                let widest = ["text", "blob", "real", "integer"].into_iter().find(|class| classes.contains(class));
                column.1 = if is_mixed { "numeric" } else { widest.unwrap_or("null") }.into();
            }
        }
        Ok(columns)
    }

    /// The file has one schema, and its names ignore the case of ASCII letters.
    fn table_id(&mut self, table: &[String]) -> Attempt<Option<Vec<String>>> {
        Ok(table.last().map(|name| vec![name.to_ascii_lowercase()]))
    }

    fn namespace_id(&mut self) -> Attempt<Option<String>> {
        Ok(Some("main".into()))
    }

    fn query(&mut self, query: &str, rows: &mut dyn RowSink) -> Attempt<()> {
        self.run(|connection| {
            // This refuses a second statement, which a `where` must not hold.
            let mut statement = connection.prepare(query).map_err(fault)?;
            let width = statement.column_count();
            let mut found = statement.raw_query();
            while let Some(row) = found.next().map_err(fault)? {
                match rows.builder() {
                    Some(builder) => (0..width).try_for_each(|at| fill(builder, at, row.get_ref_unwrap(at)))?,
                    None => {
                        (0..width).try_for_each(|at| decode(row.get_ref_unwrap(at)).map(|own| rows.cell(at, own)))?
                    }
                }
                rows.end_row()?;
            }
            Ok(())
        })
    }
}

/// Puts a value into its column, and makes no `Value` of it where that can be helped.
#[inline]
fn fill(builder: &mut BatchBuilder, column: usize, stored: ValueRef<'_>) -> Attempt<()> {
    let is_pushed = match stored {
        ValueRef::Integer(number) => builder.push_bare(column, Bare::Integer(number)),
        ValueRef::Real(number) => builder.push_bare(column, Bare::Double(number)),
        ValueRef::Text(bytes) => str::from_utf8(bytes).is_ok_and(|text| builder.push_bare(column, Bare::Text(text))),
        ValueRef::Null | ValueRef::Blob(_) => false,
    };
    if !is_pushed {
        builder.push(column, decode(stored)?);
    }
    Ok(())
}

fn decode(stored: ValueRef<'_>) -> Attempt<Value<'_>> {
    Ok(match stored {
        ValueRef::Null => Value::Null,
        ValueRef::Integer(number) => Value::integer(number),
        ValueRef::Real(number) => Value::Float(number),
        ValueRef::Text(bytes) => Value::Text(str::from_utf8(bytes).map_err(|_| Fault::not_utf8())?.into()),
        ValueRef::Blob(bytes) => Value::Binary(bytes.into()),
    })
}
