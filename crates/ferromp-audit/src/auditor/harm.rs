//! Which processes an auditor would harm.
//!
//! glibc normally lays out the static block of thread-local data after it has loaded a program's libraries, and each
//! gets a place there. With any auditor it does so before. A library's variables are then allocated with `malloc` on
//! first use, or must fit into the little room that is kept for plugins. We do not predict how that ends: a process
//! keeps its auditor only if it cannot matter.

use super::valgrind::{self, Valgrind};
use crate::elf::{Segment, segments_in};
use crate::link_map::Object;
use crate::os::{self, Mapped};
use crate::start::Start;
use core::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use object::NativeEndian as Native;
use object::elf::PT_TLS;

const ALLOCATORS: [&[u8]; 4] = [b"malloc", b"calloc", b"realloc", b"free"];
/// glibc adds room for an auditor's own libraries, and we have none. This much is left after the C library's share.
const FREE_BYTES: u64 = 128;
/// The static block has at least this alignment on each processor.
const FREE_ALIGNMENT: u64 = 16;

// Relaxed: the loader's lock orders all calls.
static REPLACES_MALLOC: AtomicBool = AtomicBool::new(false);
static HAS_THREAD_LOCALS: AtomicBool = AtomicBool::new(false);
static STATIC_BYTES: AtomicU64 = AtomicU64::new(0);

/// Whether the process must do without an auditor, now that it starts with `object` too.
pub fn is_harmed_with(object: &Object, is_ours: bool, start: Start) -> bool {
    let (tables, name) = (object.tables(), os::file_name(object.path().to_bytes()));
    if name == b"libc.so.6" || name.starts_with(b"ld-") {
        return false;
    }
    // Without its clean-up, glibc's own blocks would look like the program's leaks.
    if valgrind::is_heap_checkers(name) && Valgrind::find(start).is_some_and(|it| it.gains_from_restart()) {
        return true;
    }
    if !is_ours && ALLOCATORS.iter().any(|name| tables.definition(name, None).is_some()) {
        REPLACES_MALLOC.store(true, Relaxed);
    }
    // The program's own variables have their place. Ours do well anywhere, and so do the C++ library's few words.
    let is_modest = is_ours || name.starts_with(b"libstdc++.so");
    let segment = if is_modest || name.is_empty() { None } else { thread_local_segment(object) };
    if is_modest || segment.is_some() {
        HAS_THREAD_LOCALS.store(true, Relaxed);
    }
    // An allocator that uses such a variable would be called to allocate it.
    if REPLACES_MALLOC.load(Relaxed) && HAS_THREAD_LOCALS.load(Relaxed) {
        return true;
    }
    let Some(segment) = segment else { return false };
    // A preloaded tool uses its variables in wrappers and signal handlers, where `malloc` must not be called. And any
    // other object, even a plugin that comes later, may expect an exported variable in the static block.
    if start.preloads().any(|preload| os::file_name(preload) == name) || tables.exports_thread_locals() {
        return true;
    }
    tables.wants_static_tls() && {
        let (size, alignment) = (segment.p_memsz.get(Native), segment.p_align.get(Native));
        STATIC_BYTES.store(STATIC_BYTES.load(Relaxed) + size + alignment, Relaxed);
        STATIC_BYTES.load(Relaxed) > FREE_BYTES || alignment > FREE_ALIGNMENT
    }
}

fn thread_local_segment(library: &Object) -> Option<Segment> {
    let find = |all: &[Segment]| {
        all.iter().copied().find(|segment| segment.p_type.get(Native) == PT_TLS && segment.p_memsz.get(Native) != 0)
    };
    match library.tables().mapped_segments() {
        Some(segments) => find(segments),
        None => find(segments_in(Mapped::open(library.path())?.bytes())?),
    }
}
