//! What the runtime needs of Linux and of the processor.

pub mod call;
pub mod cgroup;
pub mod clock;
pub mod cpus;
pub mod float_mode;
pub mod futex;
pub mod tls;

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
    let fence = || membarrier(libc::MEMBARRIER_CMD_PRIVATE_EXPEDITED);
    fence() || membarrier(libc::MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED) && fence()
}

/// Registers for [`fence_all_threads`] while that is quick: once there are threads it takes milliseconds.
pub fn prepare_fence_all_threads() {
    // SAFETY: glibc 2.32 and later define this name as one byte.
    let alone = unsafe { libc::dlsym(libc::RTLD_DEFAULT, c"__libc_single_threaded".as_ptr()).cast::<bool>().as_ref() };
    if alone == Some(&true) {
        membarrier(libc::MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED);
    }
}

fn membarrier(command: libc::c_int) -> bool {
    // SAFETY: takes no pointers.
    keeping_errno(|| unsafe { libc::syscall(libc::SYS_membarrier, command, 0, 0) } == 0)
}
