//! Futexes with a bit set, so that one word serves several reasons to sleep.

use super::{clock, keeping_errno};
use crate::sync::signal::Awakening;
use std::ptr;
use std::sync::atomic::AtomicU32;
use std::time::Duration;

fn futex(
    word: &AtomicU32,
    operation: i32,
    value: u32,
    deadline: Option<&libc::timespec>,
    bits: u32,
) -> Result<(), i32> {
    keeping_errno(|| {
        let (operation, deadline) = (operation | libc::FUTEX_PRIVATE_FLAG, deadline.map_or(ptr::null(), ptr::from_ref));
        // SAFETY: both pointers come from references.
        match unsafe { libc::syscall(libc::SYS_futex, word.as_ptr(), operation, value, deadline, 0usize, bits) } {
            -1 => Err(std::io::Error::last_os_error().raw_os_error().unwrap_or_default()),
            _ => Ok(()),
        }
    })
}

pub fn wait(word: &AtomicU32, expected: u32, bits: u32, limit: Option<Duration>) -> Awakening {
    let deadline = limit.map(|limit| clock::now() + limit);
    let deadline = deadline.map(|at| libc::timespec { tv_sec: at.as_secs() as _, tv_nsec: at.subsec_nanos().into() });
    match futex(word, libc::FUTEX_WAIT_BITSET, expected, deadline.as_ref(), bits) {
        Ok(()) => Awakening::Notified,
        Err(libc::ETIMEDOUT) => Awakening::TimedOut,
        Err(_) => Awakening::Early,
    }
}

pub fn wake(word: &AtomicU32, bits: u32) {
    // Where the call is refused, so is the wait, and nobody sleeps.
    _ = futex(word, libc::FUTEX_WAKE_BITSET, i32::MAX as u32, None, bits);
}
