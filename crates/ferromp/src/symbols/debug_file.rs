//! Finding debug information that has been split from its program, in the places where gdb looks.

use super::map_file;
use object::Object;
use std::env;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Once;

const SYSTEM_FOLDER: &str = "/usr/lib/debug";

/// The separate debug file of `file`, which was loaded from `path`; none if it has lines of its own.
pub fn find(path: &Path, file: &object::File) -> Option<PathBuf> {
    if file.has_debug_symbols() {
        return None;
    }
    let build_id = file.build_id().ok().flatten();
    build_id.and_then(installed).or_else(|| linked(path, file)).or_else(|| download(build_id?))
}

/// The file into which `dwz` has moved what several debug files had in common.
pub fn supplement(debug_path: &Path, debug_bytes: &[u8]) -> Option<PathBuf> {
    let (name, build_id) = object::File::parse(debug_bytes).ok()?.gnu_debugaltlink().ok()??;
    let named = debug_path.canonicalize().ok()?.with_file_name(str::from_utf8(name).ok()?);
    Some(named)
        .filter(|path| has_build_id(path, build_id))
        .or_else(|| installed(build_id))
        .or_else(|| download(build_id))
}

fn hexadecimal(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

fn has_build_id(path: &Path, build_id: &[u8]) -> bool {
    map_file(path)
        .is_ok_and(|bytes| object::File::parse(&*bytes).and_then(|file| file.build_id()) == Ok(Some(build_id)))
}

fn installed(build_id: &[u8]) -> Option<PathBuf> {
    let (first, rest) = build_id.split_first()?;
    let path = PathBuf::from(format!("{SYSTEM_FOLDER}/.build-id/{first:02x}/{}.debug", hexadecimal(rest)));
    has_build_id(&path, build_id).then_some(path)
}

/// The file that `objcopy --add-gnu-debuglink` named. Its checksum tells it from that of another build.
fn linked(path: &Path, file: &object::File) -> Option<PathBuf> {
    let (name, checksum) = file.gnu_debuglink().ok()??;
    let (name, folder) = (str::from_utf8(name).ok()?, path.parent()?);
    let in_system_folder = Path::new(SYSTEM_FOLDER).join(folder.strip_prefix("/").unwrap_or(folder));
    [folder.join(name), folder.join(".debug").join(name), in_system_folder.join(name)]
        .into_iter()
        .find(|candidate| map_file(candidate).is_ok_and(|bytes| crc32fast::hash(&bytes) == checksum))
}

/// Asks the servers that the user has named. elfutils' client shares its cache, limits and settings with gdb.
fn download(build_id: &[u8]) -> Option<PathBuf> {
    env::var_os("DEBUGINFOD_URLS").filter(|urls| !urls.is_empty())?;
    let mut client = Command::new("debuginfod-find");
    match client.args(["debuginfo", &hexadecimal(build_id)]).stdin(Stdio::null()).output() {
        Ok(output) => {
            let path = PathBuf::from(str::from_utf8(&output.stdout).ok()?.trim_end());
            has_build_id(&path, build_id).then_some(path)
        }
        Err(error) => {
            static WARNING: Once = Once::new();
            WARNING
                .call_once(|| eprintln!("ferromp: DEBUGINFOD_URLS is set, but debuginfod-find does not run: {error}"));
            None
        }
    }
}
