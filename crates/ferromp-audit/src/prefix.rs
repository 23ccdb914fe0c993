//! Where our libraries are, which follows from our own entry in `LD_AUDIT`.

use crate::{Family, start};
use core::ffi::{CStr, c_char, c_int};
use omp_sys::switching::{AUDITOR, GNU_FRONT, LONGEST_AUDITOR_PATH, RUNTIME, is_off};

type Path = [u8; LONGEST_AUDITOR_PATH + GNU_FRONT.len() + 1];

// Only `initialize` writes these, before the loader first asks anything.
static mut GNU_PATH: Path = [0; _];
static mut LLVM_PATH: Path = [0; _];

#[used]
#[unsafe(link_section = ".init_array")]
static INITIALIZE: unsafe extern "C" fn(c_int, *mut *const c_char, *mut *const c_char) = initialize;

unsafe extern "C" fn initialize(_count: c_int, arguments: *mut *const c_char, environment: *mut *const c_char) {
    // SAFETY: glibc gives initializers the arguments of `main`.
    unsafe { start::remember(arguments, environment) };
    let folder = start::variables()
        .filter_map(|variable| variable.strip_prefix(b"LD_AUDIT="))
        .flat_map(|list| list.split(|&byte| byte == b':'))
        .filter(|entry| entry.len() <= LONGEST_AUDITOR_PATH)
        .find_map(|entry| entry.strip_suffix(AUDITOR.as_bytes()));
    let off = start::variables().find_map(|variable| variable.strip_prefix(b"FERROMP_OFF="));
    if let Some(folder) = folder.filter(|_| off.and_then(is_off) != Some(true)) {
        // SAFETY: no other thread exists yet.
        unsafe { (GNU_PATH, LLVM_PATH) = (join(folder, GNU_FRONT), join(folder, RUNTIME)) };
    }
}

fn join(folder: &[u8], name: &str) -> Path {
    let mut path: Path = [0; _];
    for (slot, byte) in path.iter_mut().zip(folder.iter().copied().chain(name.bytes())) {
        *slot = byte;
    }
    path
}

/// What stands in for a family's runtime.
pub fn library(family: Family) -> Option<&'static CStr> {
    let path = if family == Family::Gnu { &raw const GNU_PATH } else { &raw const LLVM_PATH };
    // SAFETY: it is no longer written, and it is longer than the text in it.
    Some(unsafe { CStr::from_ptr(path.cast()) }).filter(|path| !path.is_empty())
}
