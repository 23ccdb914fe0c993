//! What the runtime needs of Linux and of the processor.

pub mod call;
pub mod cgroup;
pub mod clock;
pub mod cpus;
pub mod float_mode;
pub mod futex;
pub mod loader;
pub mod process_lock;
pub mod tls;
pub mod usage;

use rustix::thread::{MembarrierCommand, membarrier};
use std::sync::{Mutex, MutexGuard, PoisonError};

/// Runs `work`, and puts back the program's `errno`.
pub fn keeping_errno<T>(work: impl FnOnce() -> T) -> T {
    // SAFETY: the location is this thread's own, and valid for its life.
    unsafe {
        let errno = libc::__errno_location();
        let saved = *errno;
        let result = work();
        *errno = saved;
        result
    }
}

/// Locks a mutex without changing `errno`. No panic leaves the runtime's data half changed, so poison means nothing.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    keeping_errno(|| mutex.lock()).unwrap_or_else(PoisonError::into_inner)
}

/// Asks for the line at `address`, which need not be valid, though an unmapped one costs a page walk.
#[inline(always)]
pub fn prefetch<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch never faults.
    unsafe {
        std::arch::x86_64::_mm_prefetch(address.cast(), std::arch::x86_64::_MM_HINT_T0);
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}

/// A fence in every running thread of the process. False if the kernel refuses.
pub fn fence_all_threads() -> bool {
    let fence = || membarrier(MembarrierCommand::PrivateExpedited).is_ok();
    fence() || membarrier(MembarrierCommand::RegisterPrivateExpedited).is_ok() && fence()
}

/// Registers for [`fence_all_threads`] while that is quick: once there are threads it takes milliseconds.
pub fn prepare_fence_all_threads() {
    if loader::facts().is_single_threaded() {
        // A refusal shows again when a fence is needed.
        _ = membarrier(MembarrierCommand::RegisterPrivateExpedited);
    }
}
