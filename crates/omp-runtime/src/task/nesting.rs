//! Whether a thread's stack has room for a task that could as well be queued.
//!
//! Tasks that each start the next would otherwise pile up on one stack until it overflows.

use crate::os::stack;
use std::cell::Cell;

/// Tasks nest in this part of the stack that their implicit task has left, so that each has nearly all of it.
const NESTED_PART: usize = 16;
/// Nested tasks may each leave a record behind, so their number is bounded also on a stack without a limit.
const MOST_NESTED_BYTES: usize = 1 << 20;

/// A thread's stack. All is zero until the thread first has the choice.
#[derive(Default)]
pub(super) struct StackRoom {
    bounds: Cell<(usize, usize)>,
    /// The part in which any task may nest.
    top: Cell<usize>,
    nested_bytes: Cell<usize>,
}

/// The task on top of which a new one would run.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Creator {
    Implicit,
    Explicit,
    /// An explicit one, whose member has far too many tasks waiting.
    Flooding,
}

impl StackRoom {
    pub fn forget(&self) {
        self.bounds.take();
        self.top.take();
        self.nested_bytes.take();
    }

    /// Whether `position` is known to lie in the part where any task may nest.
    #[inline(always)]
    pub fn is_ample(&self, position: usize) -> bool {
        self.top.get().wrapping_sub(position) < self.nested_bytes.get()
    }

    /// For a thread that is not in that part.
    #[inline(never)]
    pub fn has_room(&self, creator: Creator) -> bool {
        if self.bounds.get() == (0, 0) {
            let bounds = stack::bounds();
            self.bounds.set((bounds.start, bounds.end));
        }
        let ((lowest, highest), position) = (self.bounds.get(), stack::position());
        if !(lowest..highest).contains(&position) {
            // Nothing is known of a coroutine's stack.
            return creator != Creator::Explicit;
        }
        let left = position - lowest;
        // An explicit task starts the part anew only where it has nearly the whole stack, as one in a barrier has.
        if creator == Creator::Implicit
            || highest - position < (highest - lowest) / NESTED_PART && position > self.top.get()
        {
            self.nested_bytes.set((left / NESTED_PART).min(MOST_NESTED_BYTES));
            // The entry point that has led here lies a little higher.
            self.top.set(position + self.nested_bytes.get() / 4);
            return true;
        }
        creator == Creator::Flooding && left > 2 * self.nested_bytes.get()
    }
}
