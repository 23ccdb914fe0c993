//! A lock for sections of a few instructions.

use super::primitives::{AtomicBool, relax};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

#[derive(Default)]
#[repr(transparent)]
pub struct Guard(AtomicBool);

pub struct Held<'a>(&'a Guard);

impl Guard {
    #[inline]
    pub fn is_held(&self) -> bool {
        // Acquire: pairs with the release in `drop`.
        self.0.load(Acquire)
    }

    #[inline]
    pub fn try_hold(&self) -> Option<Held<'_>> {
        // Acquire: pairs with the release in `drop`.
        self.0.compare_exchange(false, true, Acquire, Relaxed).ok().map(|_| Held(self))
    }

    #[inline]
    pub fn hold(&self) -> Held<'_> {
        let mut attempt = 0;
        loop {
            if let Some(held) = self.try_hold() {
                return held;
            }
            relax(attempt);
            attempt = attempt.saturating_add(1);
        }
    }
}

impl Drop for Held<'_> {
    #[inline]
    fn drop(&mut self) {
        // Release: the next holder sees this one's writes.
        self.0.0.store(false, Release);
    }
}
