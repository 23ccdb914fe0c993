//! Room for the thread-local variables that must lie at a fixed distance from the thread pointer.
//!
//! glibc normally sizes that block after it has loaded a program's libraries. With any auditor it does so before, and
//! a program with jemalloc or ThreadSanitizer cannot start. Only a tunable makes the block larger, so such a program is
//! started again with that tunable, before any of its code has run.

use crate::loaded::Object;
use crate::start;
use core::ffi::CStr;
use core::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use rustix::fs::{Mode, OFlags};

/// Enough for the C and C++ libraries and a runtime. Of this, glibc has added 288 bytes for our libraries, and we have
/// none; the rest comes out of the 1,664 that it keeps for plugins.
const SPARE: usize = 512;
const TUNABLE: &[u8] = b"glibc.rtld.optional_static_tls=";
const TUNABLE_DEFAULT: usize = 512;
/// We add this variable after all others, so it overrides a tunable of the user's. Its form tells it from theirs.
const SETTING: [u8; 65] = *b"GLIBC_TUNABLES=glibc.rtld.optional_static_tls=0x0000000000000000\0";
const DIGITS: core::ops::Range<usize> = 48..64;
const PT_TLS: u32 = 7;

// Relaxed: the loader's lock orders all calls.
static HAS_STARTED: AtomicBool = AtomicBool::new(false);
static PROGRAM_REACHES_INTO_LIBRARIES: AtomicBool = AtomicBool::new(false);
static NEEDED: AtomicUsize = AtomicUsize::new(0);

/// Starts the program again if the block is too small, now that `object` is mapped too.
pub fn make_room_for(object: &Object) {
    if HAS_STARTED.load(Relaxed) {
        return;
    }
    if object.path().is_empty() {
        // The program's own variables have room. It may use any library's, as with a threadprivate one in a module.
        PROGRAM_REACHES_INTO_LIBRARIES.store(object.uses_static_tls(), Relaxed);
    } else if PROGRAM_REACHES_INTO_LIBRARIES.load(Relaxed) || object.uses_static_tls() {
        let needed = NEEDED.load(Relaxed) + size_in(object.path()).unwrap_or(0);
        NEEDED.store(needed, Relaxed);
        if needed > SPARE && needed + users_reserve() > reserve() + SPARE {
            start::again(own_setting().is_some(), &setting(needed + users_reserve()));
        }
    }
}

/// The libraries that the program starts with have all loaded.
pub fn finish() {
    if !HAS_STARTED.load(Relaxed) && own_setting().is_some() {
        // Children would have the block in each thread's stack, needed or not.
        start::hide_last_variable();
    }
    HAS_STARTED.store(true, Relaxed);
}

/// The bytes that a library's thread-local variables take, with the most that aligning them may add.
fn size_in(library: &CStr) -> Option<usize> {
    let file = rustix::fs::open(library, OFlags::RDONLY | OFlags::CLOEXEC, Mode::empty()).ok()?;
    let field = |bytes: &[u8], at: usize| Some(usize::from_le_bytes(*bytes.get(at..)?.first_chunk()?));
    // `Elf64_Ehdr`, with `e_phoff` at 32 and `e_phnum` at 56; `Elf64_Phdr`, with `p_memsz` at 40 and `p_align` at 48.
    let (mut header, mut segments) = ([0; 64], [[0; 56]; 32]);
    rustix::io::pread(&file, &mut header, 0).ok()?;
    rustix::io::pread(&file, segments.as_flattened_mut(), field(&header, 32)? as u64).ok()?;
    let tls = segments.iter().take(header[56].into()).find(|segment| segment.starts_with(&PT_TLS.to_le_bytes()))?;
    Some(field(tls, 40)? + field(tls, 48)?)
}

fn setting(reserve: usize) -> [u8; SETTING.len()] {
    let mut text = SETTING;
    for (place, digit) in text[DIGITS].iter_mut().rev().enumerate() {
        *digit = b"0123456789abcdef"[(reserve >> (4 * place)) & 15];
    }
    text
}

/// The variable that we have added, if this is not the first start.
fn own_setting() -> Option<&'static [u8]> {
    start::variables()
        .last()
        .filter(|last| last.len() == SETTING.len() - 1 && last.starts_with(&SETTING[..DIGITS.start]))
}

/// The tunable as the loader has it.
fn reserve() -> usize {
    tunable_in(start::variables())
}

fn users_reserve() -> usize {
    let own = own_setting();
    tunable_in(start::variables().filter(|&variable| Some(variable) != own))
}

fn tunable_in(variables: impl Iterator<Item = &'static [u8]>) -> usize {
    let number = |text: &[u8]| {
        let (digits, radix) = text.strip_prefix(b"0x").map_or((text, 10), |digits| (digits, 16));
        u32::from_str_radix(core::str::from_utf8(digits).ok()?, radix).ok()
    };
    variables
        .filter_map(|variable| variable.strip_prefix(b"GLIBC_TUNABLES="))
        .flat_map(|list| list.split(|&byte| byte == b':'))
        .filter_map(|tunable| number(tunable.strip_prefix(TUNABLE)?))
        .last()
        .map_or(TUNABLE_DEFAULT, |bytes| bytes as usize)
}
