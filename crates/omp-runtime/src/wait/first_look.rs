//! How late to take the first look at what a mate on another core is about to write.
//!
//! Where the first look always succeeds, the processor predicts that, and fetches what the code reads next along with
//! it. A look that comes too early costs a second transfer instead. So a thread learns to look just late enough.

use super::Waiter;
use super::patience::FIRST_POLLS;
use std::cell::Cell;

/// What a miss adds to the delay, in steps of about a cycle. Each look takes one off, so one look in eight misses.
const MORE_DELAY: u32 = 8;
/// A transfer between the most distant cores takes less than this.
const LONGEST_DELAY: u32 = 2048;

#[derive(Default)]
pub struct FirstLook {
    delay: Cell<u32>,
}

impl FirstLook {
    #[inline]
    pub fn delay(&self) {
        self.delay.update(|steps| steps.saturating_sub(1));
        for step in 0..self.delay.get() {
            // A pause instruction is too coarse for this.
            std::hint::black_box(step);
        }
    }

    /// The first look has failed, and `looks` more were needed.
    #[inline]
    pub fn note_miss(&self, looks: u32, waiter: &Waiter) {
        // A wait that outlasts its first polls was for work, which no delay can foresee.
        let was_close = looks < FIRST_POLLS && !waiter.is_in_the_way();
        self.delay.update(|steps| if was_close { (steps + MORE_DELAY).min(LONGEST_DELAY) } else { steps / 2 });
    }
}
