//! The lock-free protocols.
//!
//! These files use nothing of the runtime but `primitives`, so that the loom tests and the cache-line model compile
//! the very same source against their own atomics.

pub mod batch;
pub mod completion;
pub mod counts;
pub mod deque;
pub mod guard;
pub mod hints;
pub mod lock_word;
pub mod ranked;
pub mod relay;
pub mod remainder;
pub mod roster;
pub mod scouts;
pub mod signal;
pub mod successors;
pub mod tree;

mod primitives {
    pub use crate::os::futex::{Awakening, wait as futex_wait, wake as futex_wake};
    pub use crate::os::lock;
    pub use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU8, AtomicU16, AtomicU32, AtomicU64, AtomicUsize, fence};
    pub use std::sync::{Mutex, MutexGuard};

    /// The cheap half of an asymmetric fence. Each user says what the other half is.
    #[inline(always)]
    pub fn light_fence() {
        std::sync::atomic::compiler_fence(std::sync::atomic::Ordering::SeqCst);
    }

    /// Waits a moment for a thread that holds a guard for a few instructions, unless it was preempted.
    pub fn relax(attempt: u32) {
        if attempt < 64 { std::hint::spin_loop() } else { std::thread::yield_now() }
    }
}
