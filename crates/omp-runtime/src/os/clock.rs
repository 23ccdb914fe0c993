//! An exact clock, and a cheap one for heuristics.

use std::time::Duration;

fn read(call: unsafe extern "C" fn(libc::clockid_t, *mut libc::timespec) -> libc::c_int) -> Duration {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: both calls write one timespec.
    unsafe { call(libc::CLOCK_MONOTONIC, &mut time) };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

/// The monotonic clock, which futex deadlines also use.
pub fn now() -> Duration {
    read(libc::clock_gettime)
}

pub fn resolution() -> Duration {
    read(libc::clock_getres)
}

/// Nanoseconds to within a factor of two. It may step back when a thread moves to another core.
#[inline]
pub fn rough_nanos() -> u64 {
    // SAFETY: every x86-64 has both instructions. The fence keeps a cache miss that is still pending out of the
    // interval that starts here. The factor takes the counter to run at 2.7 GHz.
    #[cfg(target_arch = "x86_64")]
    return unsafe {
        std::arch::x86_64::_mm_lfence();
        (std::arch::x86_64::_rdtsc() >> 3) * 3
    };
    #[cfg(not(target_arch = "x86_64"))]
    return now().as_nanos() as u64;
}

#[inline]
pub fn rough_nanos_since(then: u64) -> u64 {
    rough_nanos().wrapping_sub(then)
}
