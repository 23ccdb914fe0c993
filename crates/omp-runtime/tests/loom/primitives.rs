//! What the protocols build on, in loom's terms.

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

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Awakening {
    Notified,
    TimedOut,
    Early,
}

/// The kernel's queue of sleepers.
#[derive(Default)]
struct Kernel {
    /// Each sleeper's number and channels, oldest first.
    sleepers: Vec<(u32, u32)>,
    arrivals: u32,
    /// While a store is in flight no time passes, because any sleep outlasts that.
    are_timers_stopped: bool,
    has_timers: bool,
}

loom::lazy_static! {
    static ref KERNEL: (Mutex<Kernel>, Condvar) = Default::default();
}

/// Loom takes the first use of a static for synchronization, so that has to come before the threads. Without timers no
/// sleep times out, so a lost notification shows as a deadlock.
pub fn start_kernel(has_timers: bool) {
    KERNEL.0.lock().unwrap().has_timers = has_timers;
}

/// Runs `later` and then `store`: what a processor does whose store is still in flight when it goes on.
pub fn with_store_in_flight(store: impl FnOnce(), later: impl FnOnce()) {
    KERNEL.0.lock().unwrap().are_timers_stopped = true;
    later();
    store();
    KERNEL.0.lock().unwrap().are_timers_stopped = false;
    KERNEL.1.notify_all();
}

pub fn futex_wait(word: &AtomicU32, expected: u32, channels: u32, limit: Option<Duration>) -> Awakening {
    let mut kernel = KERNEL.0.lock().unwrap();
    if word.load(Relaxed) != expected {
        return Awakening::Early;
    }
    kernel.arrivals += 1;
    let me = (kernel.arrivals, channels);
    kernel.sleepers.push(me);
    while kernel.sleepers.contains(&me) {
        if limit.is_some() && kernel.has_timers && !kernel.are_timers_stopped {
            kernel.sleepers.retain(|&sleeper| sleeper != me);
            return Awakening::TimedOut;
        }
        kernel = KERNEL.1.wait(kernel).unwrap();
    }
    Awakening::Notified
}

pub fn futex_wake(_word: &AtomicU32, channels: u32, most: i32) -> bool {
    let mut kernel = KERNEL.0.lock().unwrap();
    let woken = kernel.sleepers.extract_if(.., |sleeper| sleeper.1 & channels != 0).take(most as usize).count();
    KERNEL.1.notify_all();
    woken > 0
}
