#![doc = include_str!("../README.md")]
#![no_std]

// The shipped library is built to abort. Other builds, which only check it, take these from the C library.
#[cfg(panic = "abort")]
mod freestanding;
mod loaded;
mod prefix;
mod start;
mod static_tls;

use core::ffi::{CStr, c_char, c_long, c_uint};
use core::sync::atomic::{AtomicBool, Ordering::Relaxed};
use loaded::Object;
use rustix::fd::BorrowedFd;

/// The look-up is for the name as it was asked for, and not yet for a place where that name might be.
const LA_SER_ORIG: c_uint = 1;
/// The loader has finished adding or removing objects.
const LA_ACT_CONSISTENT: c_uint = 0;
const LM_ID_BASE: c_long = 0;

/// Whose runtime a name stands for.
#[derive(Clone, Copy, PartialEq)]
enum Family {
    Gnu,
    Llvm,
}

impl Family {
    /// Python wheels rename their copies, as in `libgomp-a34b3233.so.1`.
    fn of(path: &[u8]) -> Option<Self> {
        let file = path.rsplit(|&byte| byte == b'/').next()?;
        let stem = file.split(|byte| b".-".contains(byte)).next()?;
        if !file.split(|&byte| byte == b'.').any(|part| part == b"so") || file.starts_with(b"libgomp-plugin") {
            return None;
        }
        match stem {
            b"libgomp" => Some(Self::Gnu),
            b"libomp" | b"libomp5" | b"libiomp5" => Some(Self::Llvm),
            _ => None,
        }
    }
}

/// Nothing that is used here has changed between versions, and aarch64's loader takes only its own.
#[unsafe(no_mangle)]
extern "C" fn la_version(version: c_uint) -> c_uint {
    version
}

/// The loader has mapped an object. The answer asks for no news of its symbols.
#[unsafe(no_mangle)]
extern "C" fn la_objopen(object: &Object, namespace: c_long, _cookie: *mut usize) -> c_uint {
    if namespace == LM_ID_BASE {
        static_tls::make_room_for(object);
    }
    0
}

#[unsafe(no_mangle)]
extern "C" fn la_activity(first: &&Object, activity: c_uint) {
    if activity == LA_ACT_CONSISTENT && first.path().is_empty() {
        static_tls::finish();
    }
}

/// Gives the file that the loader is to open in place of `name`.
#[unsafe(no_mangle)]
unsafe extern "C" fn la_objsearch(name: *const c_char, asker: &&Object, stage: c_uint) -> *const c_char {
    // SAFETY: the loader passes a C string.
    let wanted = unsafe { CStr::from_ptr(name) }.to_bytes();
    replacement(wanted, asker, stage).map_or(name, CStr::as_ptr)
}

fn replacement(wanted: &[u8], asker: &Object, stage: c_uint) -> Option<&'static CStr> {
    let ours = prefix::library(Family::of(wanted)?)?;
    // Our front asks for the runtime once the matter is settled.
    let is_settled = Some(asker.path()) == prefix::library(Family::Gnu);
    if !is_settled && let Some(object) = asker.namespace().find(|object| needs_libgomp_itself(object)) {
        explain(object);
        return None;
    }
    // To check symbol versions, the loader must know our library by the name that the asker was linked with. An answer
    // at the first stage gives it that name only if it has yet to load. An answer at a later stage always does, but
    // would record the wrong path for a library that has yet to load.
    let is_loaded = asker.namespace().any(|object| object.path() == ours);
    if stage == LA_SER_ORIG && is_loaded {
        let has_later_stages = !wanted.contains(&b'/');
        if has_later_stages || asker.needs().any(|needed| needed == wanted) {
            return None;
        }
    }
    Some(ours)
}

/// Whether gcc has compiled OpenACC or code for a device into the object.
fn needs_libgomp_itself(object: &Object) -> bool {
    object.needs().any(|needed| Family::of(needed) == Some(Family::Gnu))
        && (object.needs_version(&[b"OACC_", b"GOACC_"]) || object.imports(b"GOMP_offload_register"))
}

fn explain(object: &Object) {
    static HAS_EXPLAINED: AtomicBool = AtomicBool::new(false);
    // Relaxed: the loader's lock orders all calls.
    if HAS_EXPLAINED.load(Relaxed) {
        return;
    }
    HAS_EXPLAINED.store(true, Relaxed);
    let name = if object.path().is_empty() { start::program() } else { object.path() };
    for part in [b"ferromp: ", name.to_bytes(), b" has OpenACC or device code from gcc, so it stays on libgomp\n"] {
        // SAFETY: if the program has closed its standard error, the write fails and does no harm.
        _ = rustix::io::write(unsafe { BorrowedFd::borrow_raw(rustix::stdio::raw_stderr()) }, part);
    }
}
