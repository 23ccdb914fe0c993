//! What the protocols build on, in loom's terms.

use crate::signal::Awakening;
use loom::sync::{Condvar, Mutex};
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::time::Duration;

pub use loom::sync::atomic::{AtomicBool, AtomicPtr, AtomicU8, AtomicU16, AtomicU32, AtomicU64, AtomicUsize, fence};

/// Its other half, a timed sleep or `membarrier`, makes it as good as a full fence.
pub fn light_fence() {
    fence(SeqCst);
}

pub fn relax(_attempt: u32) {
    loom::thread::yield_now();
}

loom::lazy_static! {
    /// The kernel's queue of sleepers.
    static ref QUEUE: (Mutex<()>, Condvar) = Default::default();
}

/// Loom takes the first use of a static for synchronization, so that has to come before the threads.
pub fn start_kernel() {
    drop(QUEUE.0.lock());
}

/// Never times out, so a lost notification shows as a deadlock.
pub fn futex_wait(word: &AtomicU32, expected: u32, _channels: u32, _limit: Option<Duration>) -> Awakening {
    let queue = QUEUE.0.lock().unwrap();
    if word.load(Relaxed) != expected {
        return Awakening::Early;
    }
    drop(QUEUE.1.wait(queue));
    Awakening::Notified
}

pub fn futex_wake(_word: &AtomicU32, _channels: u32) {
    let _queue = QUEUE.0.lock().unwrap();
    QUEUE.1.notify_all();
}
