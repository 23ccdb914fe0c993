//! The four bytes of a lock, which lie in the user's memory and name the owner.

use super::primitives::AtomicU32;
use super::signal::{Channels, Signal};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

const FREE: u32 = 0;
/// Free, but kept for a thread that has waited long.
const RESERVED: u32 = u32::MAX;

/// A lock that is all zeros is free.
#[derive(Default)]
#[repr(transparent)]
pub struct LockWord(AtomicU32);

impl LockWord {
    #[inline]
    pub fn replace(&self, seen: u32, thread: u32) -> bool {
        // Acquire: pairs with `release`.
        self.0.compare_exchange(seen, thread, Acquire, Relaxed).is_ok()
    }

    #[inline]
    pub fn try_acquire(&self, thread: u32) -> bool {
        self.replace(FREE, thread)
    }

    /// Like `try_acquire`, but it looks first, and with `has_waited` it also takes a reserved lock.
    #[inline]
    pub fn poll(&self, thread: u32, has_waited: bool) -> bool {
        // Relaxed: `replace` checks it.
        let seen = self.0.load(Relaxed);
        (seen == FREE || seen == RESERVED && has_waited) && self.replace(seen, thread)
    }

    #[inline]
    pub fn owner(&self) -> Option<u32> {
        // Relaxed: a thread can rely on the answer only where it is the thread itself.
        Some(self.0.load(Relaxed)).filter(|word| !matches!(*word, FREE | RESERVED))
    }

    /// One plain store. Where a waiter has gone to sleep, the lock is kept for it, which bounds unfairness.
    #[inline]
    pub fn release(&self, sleepers: &Signal, channel: Channels) {
        // Release: the next owner sees this one's writes.
        self.0.store(if sleepers.is_wanted(channel) { RESERVED } else { FREE }, Release);
        sleepers.notify(channel);
    }

    pub fn reset(&self) {
        // Relaxed: the program may not use a lock while it initializes it.
        self.0.store(FREE, Relaxed);
    }
}
