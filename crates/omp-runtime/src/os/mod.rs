//! What the runtime needs of Linux and of the processor.

pub mod call;
pub mod cgroup;
pub mod clock;
pub mod cpus;
pub mod float_mode;
pub mod futex;
pub mod loader;
pub mod once;
pub mod process_lock;
pub mod stack;
pub mod standstill;
pub mod start_heap;
pub mod tls;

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

/// Runs `work`, whose calls of the C library may be cancellation points, where the program expects none. A pending
/// `pthread_cancel` stays pending, and `errno` is put back.
pub fn uncancellably<T>(work: impl FnOnce() -> T) -> T {
    unsafe extern "C" {
        fn pthread_setcancelstate(state: libc::c_int, old: *mut libc::c_int) -> libc::c_int;
    }
    const DISABLE: libc::c_int = 1;
    let mut state = 0;
    // SAFETY: the call writes one integer.
    unsafe { pthread_setcancelstate(DISABLE, &mut state) };
    let result = keeping_errno(work);
    // SAFETY: as above.
    unsafe { pthread_setcancelstate(state, &mut state) };
    result
}

/// Runs `work` while no handler can interrupt it, other than for a fault or a trapped call of `work` itself.
pub fn without_signals<T>(work: impl FnOnce() -> T) -> T {
    const SYNCHRONOUS: [i32; 6] =
        [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGFPE, libc::SIGTRAP, libc::SIGSYS];
    // SAFETY: all zeroes are a valid set, and each call reads or writes one.
    unsafe {
        let (mut blocked, mut before) = std::mem::zeroed();
        libc::sigfillset(&mut blocked);
        SYNCHRONOUS.into_iter().for_each(|signal| _ = libc::sigdelset(&mut blocked, signal));
        libc::pthread_sigmask(libc::SIG_BLOCK, &blocked, &mut before);
        let result = work();
        libc::pthread_sigmask(libc::SIG_SETMASK, &before, std::ptr::null_mut());
        result
    }
}

/// Whether a seccomp filter watches this thread. One may kill it for any call that it does not expect.
pub fn is_sandboxed() -> bool {
    // glibc passes on four more arguments, given or not, and valgrind checks them.
    let unused: libc::c_ulong = 0;
    // SAFETY: the call takes no pointer.
    keeping_errno(|| unsafe { libc::prctl(libc::PR_GET_SECCOMP, unused, unused, unused, unused) }) != 0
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
