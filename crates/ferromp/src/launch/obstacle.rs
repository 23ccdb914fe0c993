//! Programs that the loader cannot switch.

use crate::symbols::map_file;
use object::{Object, ObjectSymbol};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

/// What gcc's code and all other compilers' call to start a region.
pub const FORKS: [&str; 2] = ["GOMP_parallel", "__kmpc_fork_call"];

/// Whether a file holds an OpenMP runtime.
pub fn has_runtime(file: &object::File) -> bool {
    let is_fork = |name: &[u8]| FORKS.iter().any(|fork| fork.as_bytes() == name);
    let mut symbols = file.dynamic_symbols().chain(file.symbols());
    symbols.any(|symbol| symbol.is_definition() && symbol.is_global() && symbol.name_bytes().is_ok_and(is_fork))
}

/// Why a program will stay on its own runtime, if it will.
pub fn obstacle(program: &Path) -> Option<&'static str> {
    let bytes = map_file(program).ok()?;
    let file = object::File::parse(&*bytes).ok()?;
    // A library, or the loader itself, names no loader, but unlike a static program it has versions.
    if [".interp", ".gnu.version_d", ".gnu.version_r"].iter().all(|name| file.section_by_name(name).is_none()) {
        Some("it is statically linked")
    } else if !file.is_64() {
        Some("it is a 32-bit program")
    } else if has_runtime(&file) {
        Some("an OpenMP runtime is statically linked into it")
    } else {
        (program.metadata().ok()?.permissions().mode() & 0o6000 != 0).then_some("it is set-user-ID or set-group-ID")
    }
}
