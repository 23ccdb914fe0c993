//! Where our libraries are, and whether they are wanted.

use crate::link_map::Object;
use crate::runtimes::Family;
use crate::start::Start;
use crate::{front, os};
use core::ffi::CStr;
use core::sync::atomic::{AtomicBool, Ordering::Relaxed};
use object::elf::DT_FILTER;
use omp_sys::layout::ROOT_SYMBOL;
use omp_sys::switching::{AUDITOR, BAD_OFF, GNU_FRONT, LONGEST_AUDITOR_PATH, OFF, RUNTIME, is_off};

type Path = [u8; LONGEST_AUDITOR_PATH + GNU_FRONT.len() + 1];

// Only `remember` writes these. They are copies, as a program may overwrite its environment.
static mut GNU_PATH: Path = [0; _];
static mut LLVM_PATH: Path = [0; _];
// Relaxed: both are written before the loader first asks anything, and the second guards only a message.
static IS_OFF: AtomicBool = AtomicBool::new(false);
static HAS_BAD_SETTING: AtomicBool = AtomicBool::new(false);

/// Takes the folder from our own entry in `LD_AUDIT`.
///
/// # Safety
/// No other thread is in this library.
pub unsafe fn remember(start: Start) {
    let folder = start.auditors().find_map(|entry| entry.strip_suffix(AUDITOR.as_bytes()));
    if let Some(folder) = folder.filter(|folder| folder.len() + AUDITOR.len() <= LONGEST_AUDITOR_PATH) {
        // SAFETY: the caller's contract.
        unsafe { (GNU_PATH, LLVM_PATH) = (join(folder, GNU_FRONT), join(folder, RUNTIME)) };
    }
    let meaning = is_off(start.values(OFF).next().unwrap_or_default());
    IS_OFF.store(meaning == Some(true), Relaxed);
    HAS_BAD_SETTING.store(meaning.is_none(), Relaxed);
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

/// The prefix's `lib`, with a slash at the end.
pub fn folder() -> Option<&'static [u8]> {
    library(Family::Llvm)?.to_bytes().strip_suffix(RUNTIME.as_bytes())
}

pub fn is_wanted() -> bool {
    !IS_OFF.load(Relaxed) && library(Family::Llvm).is_some()
}

/// Only a process that is being switched speaks of a bad `FERROMP_OFF`, and not each tool of a script.
pub fn mention_bad_setting() {
    if HAS_BAD_SETTING.load(Relaxed) {
        HAS_BAD_SETTING.store(false, Relaxed);
        os::say(&[BAD_OFF.as_bytes()]);
    }
}

/// Whether the object is Ferromp, or a front of it.
pub fn is_ours(object: &Object) -> bool {
    let tables = object.tables();
    tables.text(DT_FILTER) == Some(front::RUNTIME_NAME) || tables.definition(ROOT_SYMBOL.to_bytes(), None).is_some()
}
