//! Packing a prefix and the Python package as a wheel.

use crate::dist::{Options, SHARED_FOLDERS, VERSION};
use anyhow::Result;
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use sha2::{Digest, Sha256};
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use walkdir::WalkDir;
use xshell::Shell;
use zip::write::{SimpleFileOptions, ZipWriter};

/// Where a file of the prefix goes, below the wheel's `.data` folder. As in the .deb, the libraries lie where the loader
/// does not look, but not in `lib`, which `pip install --target` drops.
fn place(file: &Path) -> PathBuf {
    if let Ok(command) = file.strip_prefix("bin") {
        Path::new("scripts").join(command)
    } else if SHARED_FOLDERS.iter().any(|folder| file.starts_with(folder)) {
        Path::new("data").join(file)
    } else {
        Path::new("data/libexec/ferromp").join(file)
    }
}

/// Gives the wheel's path.
pub fn write(shell: &Shell, built: &Path, options: &Options, folder: &Path) -> Result<PathBuf> {
    let (name, tag) = (format!("ferromp-{VERSION}"), format!("py3-none-{}", options.wheel_platform()));
    let mut files: Vec<(String, Vec<u8>)> = Vec::new();
    for file in ["ferromp/__init__.py", "ferromp/_profiling.py", "ferromp/py.typed"] {
        files.push((file.into(), shell.read_binary_file(Path::new("python").join(file))?));
    }
    for entry in WalkDir::new(built).sort_by_file_name() {
        let entry = entry?;
        // A wheel cannot hold links. They are the runtime's other names, which switching does not need.
        if entry.file_type().is_file() {
            let path = place(entry.path().strip_prefix(built)?);
            files.push((format!("{name}.data/{}", path.display()), fs::read(entry.path())?));
        }
    }
    let metadata = format!(
        "Metadata-Version: 2.4\nName: ferromp\nVersion: {VERSION}\n\
         Summary: OpenMP runtime that stands in for libgomp, libomp and libiomp5\n\
         License-Expression: {}\nRequires-Python: >=3.9\nDescription-Content-Type: text/markdown\n\n{}",
        env!("CARGO_PKG_LICENSE"),
        shell.read_file("README.md")?
    );
    files.push((format!("{name}.dist-info/METADATA"), metadata.into()));
    let wheel = format!("Wheel-Version: 1.0\nGenerator: xtask\nRoot-Is-Purelib: false\nTag: {tag}\n");
    files.push((format!("{name}.dist-info/WHEEL"), wheel.into()));
    let line = |(path, bytes): &(String, Vec<u8>)| {
        format!("{path},sha256={},{}\n", BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(bytes)), bytes.len())
    };
    let record = files.iter().map(line).collect::<String>() + &format!("{name}.dist-info/RECORD,,\n");
    files.push((format!("{name}.dist-info/RECORD"), record.into()));

    let path = shell.create_dir(folder)?.join(format!("{name}-{tag}.whl"));
    let mut archive = ZipWriter::new(fs::File::create(&path)?);
    for (file, bytes) in files {
        let mode = if bytes.starts_with(b"\x7fELF") { 0o755 } else { 0o644 };
        archive.start_file(file, SimpleFileOptions::default().unix_permissions(mode))?;
        archive.write_all(&bytes)?;
    }
    archive.finish()?;
    Ok(path)
}
