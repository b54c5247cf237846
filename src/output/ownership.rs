//! Tells the files that Veridelta wrote from anybody else's.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, Write};
use std::path::Path;

use sha2::{Digest, Sha256};

use super::{dbt_macro, is_stdout};
use crate::base::error::{Error, Result};
use crate::base::prose::printable;
use crate::base::templates::escape_markup;

/// An output that says, near its start, that Veridelta wrote it.
#[derive(Clone, Copy)]
pub enum Signed {
    Markdown,
    Html,
    Junit,
    Report,
    Metrics,
    Repair,
    Macro,
}

/// How the first line of every repair starts.
pub const REPAIR_OPENING: &str = "-- Veridelta's repair ";
/// How the second line starts in a repair that a suite wrote. The suite's id and a hash of the other lines follow.
const SEAL: &str = "-- The suite removes or replaces this file only while it is unedited: ";
const MOST_BYTES_READ: u64 = 1 << 16;

impl Signed {
    /// Whether the path leads to a readable file of this kind.
    pub fn is_at(self, path: &Path) -> bool {
        let (opening, words) = match self {
            Self::Markdown => ("### Veridelta: ", ""),
            Self::Html => ("<!doctype html>", "<title>Veridelta: "),
            Self::Junit => ("<?xml ", "<testsuite name=\"veridelta\""),
            Self::Report => ("{\n  \"version\": ", ",\n  \"run_id\": \""),
            Self::Metrics => ("{\"resourceMetrics\":", "\"scope\":{\"name\":\"veridelta\""),
            Self::Repair => (REPAIR_OPENING, ""),
            Self::Macro => (dbt_macro::HEADER, ""),
        };
        start_of(path).is_some_and(|start| start.trim_start().starts_with(opening) && start.contains(words))
    }

    /// Whether writing here destroys nothing but an earlier output of this kind.
    pub fn may_replace(self, path: &Path) -> bool {
        is_stdout(path) || !path.is_file() || start_of(path).is_some_and(|start| start.is_empty()) || self.is_at(path)
    }
}

/// The first bytes of a regular file, as text.
fn start_of(path: &Path) -> Option<String> {
    // Opening a pipe would wait for a writer.
    if is_stdout(path) || !path.is_file() {
        return None;
    }
    let mut start = Vec::new();
    File::open(path).ok()?.take(MOST_BYTES_READ).read_to_end(&mut start).ok()?;
    Some(String::from_utf8_lossy(&start).into_owned())
}

/// Hashes what is written to it.
#[derive(Default)]
struct Hashing(Sha256);

impl Write for Hashing {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.update(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// The line that names the suite, and holds the hash of a script's body.
fn seal(suite_id: &str, body: &mut dyn Read) -> io::Result<String> {
    let mut hashing = Hashing::default();
    io::copy(body, &mut hashing)?;
    Ok(format!("{SEAL}{suite_id} {}\n", hex::encode(&hashing.0.finalize()[..8])))
}

/// Writes a repair with the line by which a later run tells which suite wrote it, and that nobody has edited it.
pub fn write_sealed(
    out: &mut dyn Write,
    opening: &str,
    suite_id: &str,
    write_body: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<()> {
    // The seal comes before the body that it hashes, and a body may be too long to hold in memory.
    let mut spool = BufWriter::new(tempfile::tempfile()?);
    write_body(&mut spool)?;
    let mut body = spool.into_inner()?;
    body.rewind()?;
    write!(out, "{opening}\n{}", seal(suite_id, &mut body)?)?;
    body.rewind()?;
    io::copy(&mut body, out).map(drop)
}

/// The id of the suite that wrote a repair, if the file is as that suite left it.
pub fn writer_of_repair(path: &Path) -> Option<String> {
    if !Signed::Repair.is_at(path) {
        return None;
    }
    let mut script = BufReader::new(File::open(path).ok()?);
    let mut second_line = String::new();
    script.skip_until(b'\n').and_then(|_| script.read_line(&mut second_line)).ok()?;
    let (suite_id, _) = second_line.strip_prefix(SEAL)?.split_once(' ')?;
    let expected = seal(suite_id, &mut script).ok()?;
    (expected == second_line).then(|| suite_id.into())
}

/// Whether the file is a suite's page for the comparison of this name, and not a copy that somebody keeps.
pub fn is_suite_page(path: &Path, comparison: &str) -> bool {
    let title_end = format!(", {}</title>", escape_markup(&printable(comparison)));
    let is_of_suite = |start: String| start.contains(&title_end) && start.contains("<nav class=\"up\">");
    Signed::Html.is_at(path) && start_of(path).is_some_and(is_of_suite)
}

/// Removes a file that Veridelta is known to have written.
pub fn remove(path: &Path) -> Result<()> {
    match fs::remove_file(path) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => {
            Err(Error::Connector(format!("An earlier run's '{}' cannot be removed: {error}.", path.display())))
        }
        _ => Ok(()),
    }
}

/// The error for somebody else's file, under a name that Veridelta chose for an output of `setting`.
pub fn in_the_way(path: &Path, setting: &str) -> Error {
    Error::Config(format!(
        "{setting} would replace '{}', and Veridelta cannot tell that it wrote that file as it is now. Move or delete \
         it, or name another folder.",
        path.display()
    ))
}

/// The warning for somebody else's file under a name that Veridelta uses, where this run has none to put in its place.
pub fn left_alone(path: &Path) -> String {
    format!(
        "'{}' is not from this run. It stays, since Veridelta cannot tell that it wrote that file as it is now.",
        path.display()
    )
}
