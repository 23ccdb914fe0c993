//! The names of OpenMP runtimes.

use crate::elf::Tables;
use crate::os::file_name;

/// Whose runtime a name stands for.
#[derive(Clone, Copy, PartialEq)]
pub enum Family {
    Gnu,
    Llvm,
}

impl Family {
    /// Python wheels rename their copies, as in `libgomp-a34b3233.so.1`.
    pub fn of(path: &[u8]) -> Option<Self> {
        let file = file_name(path);
        let family = match file.split(|byte| b".-".contains(byte)).next()? {
            b"libgomp" if !is_device_plugin(file) => Self::Gnu,
            b"libomp" | b"libomp5" | b"libiomp5" => Self::Llvm,
            _ => return None,
        };
        file.split(|&byte| byte == b'.').any(|part| part == b"so").then_some(family)
    }
}

pub fn is_device_plugin(path: &[u8]) -> bool {
    file_name(path).starts_with(b"libgomp-plugin")
}

pub fn is_runtime(name: &[u8]) -> bool {
    Family::of(name).is_some()
}

/// A program may try several paths for a runtime, and must see the wrong ones fail.
pub fn is_absent(name: &[u8]) -> bool {
    name.contains(&b'/') && !name.contains(&b'$') && rustix::fs::stat(name).is_err()
}

/// The runtimes that an object was linked with.
pub fn needed_by(object: Tables<'_>) -> impl Iterator<Item = &[u8]> {
    object.needs().filter(|name| is_runtime(name))
}
