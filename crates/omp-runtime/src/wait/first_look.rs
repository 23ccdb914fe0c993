//! How late to take the first look at what a mate on another core is about to write.
//!
//! Where the first look always succeeds, the processor predicts that, and fetches what the code reads next along with
//! it. A look that comes too early costs a second transfer instead. So a thread learns to look just late enough.

use super::Waiter;
use std::cell::Cell;

/// In steps of about a cycle, since a pause instruction is too coarse. Each look takes one off the delay.
const MORE_DELAY: u32 = 8;
const LONGEST_DELAY: u32 = 2048;
/// A wait of more looks than this was for work, which no delay can foresee.
const NEAR_MISS_LOOKS: u32 = 100;

#[derive(Default)]
pub struct FirstLook {
    delay: Cell<u32>,
}

impl FirstLook {
    #[inline]
    pub fn delay(&self) {
        self.delay.update(|steps| steps.saturating_sub(1));
        for step in 0..self.delay.get() {
            std::hint::black_box(step);
        }
    }

    /// The first look has failed, and `looks` more were needed.
    #[inline]
    pub fn note_miss(&self, looks: u32, waiter: &Waiter) {
        let was_close = looks < NEAR_MISS_LOOKS && !waiter.is_beside_others();
        self.delay.update(|steps| if was_close { (steps + MORE_DELAY).min(LONGEST_DELAY) } else { steps / 2 });
    }
}
