//! Doing something once in a process.

use std::sync::atomic::AtomicI32;

/// A `pthread_once_t`, which unlike `std::sync::Once` starts afresh in a child that was forked while it ran.
pub struct Once(AtomicI32);

unsafe extern "C" {
    fn pthread_once(once: *mut libc::pthread_once_t, run: extern "C" fn()) -> libc::c_int;
}

impl Once {
    pub const fn new() -> Self {
        Self(AtomicI32::new(libc::PTHREAD_ONCE_INIT))
    }

    /// Returns when some thread's call of `work` has.
    pub fn run(&self, work: extern "C" fn()) {
        // SAFETY: the word is used for nothing else.
        unsafe { pthread_once(self.0.as_ptr(), work) };
    }
}
