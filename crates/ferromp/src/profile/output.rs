//! The files that the user asks for. An earlier file stays whole until its replacement is.

use anyhow::{Context, Result, ensure};
use ferromp_profiler::recording::rank;
use std::fs::{File, Permissions};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use tempfile::NamedTempFile;

/// A device, a pipe or a link, which is written through and not replaced.
pub fn is_special(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|metadata| !metadata.is_file())
}

/// Under an MPI launcher each rank runs this command, so `out.json` becomes `out.3.json`.
fn for_this_rank(path: &Path) -> PathBuf {
    match rank().filter(|_| !(path.starts_with("/dev") && is_special(path))) {
        Some(rank) => path.with_extension(rank.to_string()).with_added_extension(path.extension().unwrap_or_default()),
        None => path.into(),
    }
}

/// A new file beside `path`, to take its place; none if `path` must be written where it is.
fn replacement(path: &Path) -> Result<Option<NamedTempFile>> {
    ensure!(!path.is_dir(), "it is a folder");
    if is_special(path) {
        return Ok(None);
    }
    let permissions = match File::options().write(true).open(path) {
        Ok(earlier) => earlier.metadata()?.permissions(),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Permissions::from_mode(0o666),
        Err(error) => return Err(error.into()),
    };
    match tempfile::Builder::new().permissions(permissions).tempfile_in(path.with_file_name("")) {
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied && path.exists() => Ok(None),
        made => Ok(Some(made?)),
    }
}

/// Whether `write` can be expected to work. It changes nothing.
pub fn check(path: &Path) -> Result<()> {
    let path = for_this_rank(path);
    replacement(&path).map(drop).with_context(|| format!("cannot write {}", path.display()))
}

pub fn write(path: Option<&Path>, fill: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
    let Some(path) = path.map(for_this_rank) else { return Ok(()) };
    let attempt = || -> Result<()> {
        let new = replacement(&path)?;
        let file = new.as_ref().map_or_else(|| File::create(&path), |new| new.as_file().try_clone())?;
        let mut out = BufWriter::new(file);
        fill(&mut out)?;
        out.flush()?;
        if let Some(new) = new {
            // Some file systems report a full disk only now.
            new.as_file().sync_data()?;
            new.persist(&path)?;
        }
        Ok(())
    };
    attempt().with_context(|| format!("cannot write {}", path.display()))
}
