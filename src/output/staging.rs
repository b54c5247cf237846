//! Files that appear whole or not at all.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use crate::base::confinement::resolved;
use crate::base::error::{Error, Result};

/// Files that were written beside their destinations, and replace them together.
#[derive(Default)]
pub struct Staging {
    written: Vec<(NamedTempFile, PathBuf)>,
}

impl Staging {
    /// Has `fill` write a file that will replace `path`. A stream cannot be replaced, and is written at once.
    pub fn write(&mut self, path: &Path, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
        let filled = |destination: &mut dyn Write| {
            let mut out = BufWriter::with_capacity(1 << 16, destination);
            fill(&mut out).and_then(|()| out.flush())
        };
        let stage = || {
            if is_stdout(path) {
                return filled(&mut io::stdout());
            }
            if is_stream(path) {
                return filled(&mut File::options().append(true).open(path)?);
            }
            let destination = resolved(path)?;
            let folder = destination.parent().unwrap_or(&destination);
            fs::create_dir_all(folder)?;
            let file = scratch_in(folder)?;
            if let Ok(earlier) = fs::metadata(&destination) {
                file.as_file().set_permissions(earlier.permissions())?;
            }
            filled(&mut file.as_file())?;
            file.as_file().sync_all()?;
            self.written.push((file, destination));
            Ok(())
        };
        stage().map_err(|error| unwritten(path, error))
    }

    /// Puts each file in its place. The last to be written goes first, so a record of other files is in place before
    /// they are.
    pub fn commit(self) -> Result<()> {
        for (file, destination) in self.written.into_iter().rev() {
            file.persist(&destination).map_err(|failure| unwritten(&destination, failure.error))?;
        }
        Ok(())
    }
}

fn unwritten(path: &Path, error: io::Error) -> Error {
    error.downcast().unwrap_or_else(|error: io::Error| {
        Error::Connector(format!(
            "'{}' cannot be written: {error}. The earlier file, if any, is intact.",
            path.display()
        ))
    })
}

/// Tries what `Staging::write` will do, and leaves nothing behind.
pub fn probe(path: &Path) -> io::Result<()> {
    if is_stream(path) {
        return Ok(());
    }
    let destination = resolved(path)?;
    if path.as_os_str().as_encoded_bytes().ends_with(b"/") {
        return Err(io::ErrorKind::IsADirectory.into());
    }
    // A rename would get past a file that was made read-only.
    match File::options().write(true).open(&destination) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
        _ => {}
    }
    let nearest_folder = destination.ancestors().skip(1).find(|folder| folder.exists());
    scratch_in(nearest_folder.unwrap_or(&destination)).map(drop)
}

/// Whether the path is `-`, which stands for stdout.
pub fn is_stdout(path: &Path) -> bool {
    path.as_os_str() == "-"
}

/// Whether the path is a pipe, a device, or a name for an open file such as `/dev/stdout`. Nothing can replace one.
pub fn is_stream(path: &Path) -> bool {
    let is_descriptor =
        ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc/self/fd"].iter().any(|name| path.starts_with(name));
    is_stdout(path)
        || is_descriptor
        || fs::metadata(path).is_ok_and(|metadata| !metadata.is_file() && !metadata.is_dir())
}

fn scratch_in(folder: &Path) -> io::Result<NamedTempFile> {
    // Created as any file is, so that the umask decides who may read it.
    tempfile::Builder::new().prefix(".veridelta-").make_in(folder, |path| File::create_new(path))
}
