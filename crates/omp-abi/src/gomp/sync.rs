//! Barriers, `single`, `critical`, `ordered`, cancellation and the `error` directive.

use crate::caller;
use crate::entry::{Flag, Site, items, text};
use omp_runtime::raw::LockWord;
use omp_sys::ompt::{CancelFlags, MutexKind, Severity, SyncKind};
use std::ffi::c_char;

export! {
    GOMP_barrier GOMP_barrier_cancel = barrier;
    GOMP_single_start = single;
    GOMP_single_copy_start = single_copy_start;
    GOMP_single_copy_end = single_copy_end;
    GOMP_critical_start = critical_start;
    GOMP_critical_end = critical_end;
    GOMP_critical_name_start = named_start;
    GOMP_critical_name_end = named_end;
    GOMP_atomic_start __kmpc_atomic_start = atomic_start;
    GOMP_atomic_end __kmpc_atomic_end = atomic_end;
    GOMP_ordered_start __kmpc_ordered = ordered_start;
    GOMP_ordered_end __kmpc_end_ordered = ordered_end;
    GOMP_cancel = cancel;
    GOMP_cancellation_point = cancellation_point;
    GOMP_warning = directive::<false>;
    GOMP_error = directive::<true>;
}

/// For critical sections without a name.
// SAFETY: all zeros is a free lock.
static CRITICAL_LOCK: caller::Alone = unsafe { std::mem::zeroed() };

/// Before version 17, gcc calls this for explicit barriers and for some implicit ones alike. Only that of `single`
/// can be told apart.
extern "C" fn barrier(site: Site) -> bool {
    let thread = caller::thread();
    let kind =
        if thread.sync().is_in_single() { SyncKind::BarrierImplicitWorkshare } else { SyncKind::BarrierExplicit };
    thread.sync().barrier(kind, site.into())
}

extern "C" fn single(site: Site) -> bool {
    caller::thread().sync().single(site.into())
}

/// Null for the member that is to run the construct; for the others, what that one passes to `single_copy_end`.
extern "C" fn single_copy_start(site: Site) -> *mut u8 {
    let thread = caller::thread();
    if thread.sync().single(site.into()) { std::ptr::null_mut() } else { thread.sync().broadcast(None, site.into()) }
}

extern "C" fn single_copy_end(site: Site, data: *mut u8) {
    caller::thread().sync().broadcast(Some(data), site.into());
}

extern "C" fn critical_start(site: Site) {
    named_start(site, &CRITICAL_LOCK.0);
}

extern "C" fn critical_end(site: Site) {
    named_end(site, &CRITICAL_LOCK.0);
}

/// The name is a zeroed word in the program.
#[inline]
extern "C" fn named_start(site: Site, name: &LockWord) {
    caller::acquire(name, MutexKind::Critical, 0, site.into());
}

#[inline]
extern "C" fn named_end(site: Site, name: &LockWord) {
    caller::release(name, MutexKind::Critical, site.into());
}

extern "C" fn atomic_start(site: Site) {
    caller::acquire(&caller::ATOMIC_LOCK.0, MutexKind::Atomic, 0, site.into());
}

extern "C" fn atomic_end(site: Site) {
    caller::release(&caller::ATOMIC_LOCK.0, MutexKind::Atomic, site.into());
}

extern "C" fn ordered_start(site: Site) {
    caller::thread().loops().begin_ordered(site.into());
}

extern "C" fn ordered_end(site: Site) {
    caller::thread().loops().end_ordered(site.into());
}

fn construct(which: i32) -> CancelFlags {
    match which {
        2 => CancelFlags::LOOP,
        4 => CancelFlags::SECTIONS,
        8 => CancelFlags::TASKGROUP,
        _ => CancelFlags::PARALLEL,
    }
}

extern "C" fn cancel(site: Site, which: i32, condition: Flag) -> bool {
    if condition.is_set() {
        caller::thread().sync().cancel(construct(which), site.into())
    } else {
        cancellation_point(site, which)
    }
}

extern "C" fn cancellation_point(site: Site, which: i32) -> bool {
    caller::thread().sync().cancellation_point(construct(which), site.into())
}

/// A length of -1 stands for a C string.
unsafe extern "C" fn directive<const FATAL: bool>(site: Site, message: *const c_char, length: isize) {
    // SAFETY: gcc's contract.
    let message = unsafe { if length < 0 { text(message) } else { items(message.cast(), length) } };
    caller::thread().error_directive(if FATAL { Severity::Fatal } else { Severity::Warning }, message, site.into());
}
