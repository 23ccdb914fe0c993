//! The calling thread, as the core sees it.
//!
//! The core's contract is that of a conforming OpenMP program. Only such a program's compiled code calls this crate's
//! entry points, and each of them passes its call on as it came. That is the reason for every `unsafe` block here.

use omp_runtime::raw::{CallSite, LockWord, Thread};
use omp_sys::ompt::MutexKind;

/// A lock on a cache line of its own.
#[repr(align(128))]
pub struct Alone(pub LockWord);

/// For `atomic` constructs that the processor has no instruction for.
// SAFETY: all zeros is a free lock.
pub static ATOMIC_LOCK: Alone = unsafe { std::mem::zeroed() };

#[inline(always)]
pub fn thread() -> &'static Thread {
    // SAFETY: see the top of the file.
    unsafe { Thread::current() }
}

/// What `thread` gives, unless that takes work.
#[inline(always)]
pub fn ready() -> Option<&'static Thread> {
    // SAFETY: see the top of the file.
    unsafe { Thread::ready() }
}

/// Like `thread`, for a caller that changes nothing of the current task, which therefore needs no record.
#[inline(always)]
pub fn peek() -> &'static Thread {
    // SAFETY: see the top of the file.
    unsafe { Thread::peek() }.unwrap_or_else(thread)
}

#[inline(always)]
pub fn acquire(lock: &LockWord, kind: MutexKind, hint: u32, site: CallSite) {
    // SAFETY: see the top of the file.
    unsafe { Thread::acquire(lock, kind, hint, site) }
}

#[inline(always)]
pub fn release(lock: &LockWord, kind: MutexKind, site: CallSite) {
    // SAFETY: see the top of the file.
    unsafe { Thread::release(lock, kind, site) }
}
