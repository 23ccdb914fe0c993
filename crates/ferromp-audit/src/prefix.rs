//! Where our libraries are, which follows from our own entry in `LD_AUDIT`.

use crate::Family;
use core::ffi::{CStr, c_char, c_int};
use omp_sys::switching::{AUDITOR, GNU_FRONT, LONGEST_AUDITOR_PATH, RUNTIME};

type Path = [u8; LONGEST_AUDITOR_PATH + GNU_FRONT.len() + 1];

// Only `start` writes these, before the loader first asks anything.
static mut GNU_PATH: Path = [0; _];
static mut LLVM_PATH: Path = [0; _];
static mut PROGRAM: &CStr = c"the program";

#[used]
#[unsafe(link_section = ".init_array")]
static START: unsafe extern "C" fn(c_int, *const *const c_char, *const *const c_char) = start;

unsafe extern "C" fn start(_count: c_int, arguments: *const *const c_char, environment: *const *const c_char) {
    // SAFETY: glibc gives initializers the arguments of `main`, and no other thread exists yet.
    unsafe {
        PROGRAM = strings(arguments).next().map_or(PROGRAM, |name| CStr::from_ptr(name));
        let folder = strings(environment)
            // This spares most variables a count of their length.
            .filter(|&variable| variable.read() as u8 == b'L' && variable.add(1).read() as u8 == b'D')
            .filter_map(|variable| CStr::from_ptr(variable).to_bytes().strip_prefix(b"LD_AUDIT="))
            .flat_map(|list| list.split(|&byte| byte == b':'))
            .filter(|entry| entry.len() <= LONGEST_AUDITOR_PATH)
            .find_map(|entry| entry.strip_suffix(AUDITOR.as_bytes()));
        if let Some(folder) = folder {
            GNU_PATH = join(folder, GNU_FRONT);
            LLVM_PATH = join(folder, RUNTIME);
        }
    }
}

/// # Safety
/// `list` ends with null.
unsafe fn strings(list: *const *const c_char) -> impl Iterator<Item = *const c_char> {
    // SAFETY: the caller's contract.
    (0..).map(move |index| unsafe { list.add(index).read() }).take_while(|text| !text.is_null())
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

pub fn program() -> &'static CStr {
    // SAFETY: it is no longer written.
    unsafe { PROGRAM }
}
