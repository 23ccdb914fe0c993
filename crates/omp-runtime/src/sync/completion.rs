//! The two things that a detached task needs to complete, which come in either order and from any threads.

use super::primitives::AtomicU8;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Half {
    CodeHasRun = 1,
    EventIsFulfilled = 2,
}

#[derive(Default)]
pub struct Completion(AtomicU8);

impl Completion {
    pub fn reset(&self) {
        // Relaxed: the program publishes the event's handle.
        self.0.store(0, Relaxed);
    }

    pub fn has(&self, half: Half) -> bool {
        // Acquire: pairs with `add`.
        self.0.load(Acquire) & half as u8 != 0
    }

    /// True if the other half came first. Otherwise the task may be completed and freed at once.
    pub fn add(&self, half: Half) -> bool {
        // AcqRel: whoever comes second completes the task, and sees what the first did.
        self.0.fetch_or(half as u8, AcqRel) != 0
    }
}
