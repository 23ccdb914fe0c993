//! Whether a thread's stack has room for a task that could as well be queued.
//!
//! Tasks that each start the next would otherwise pile up on one stack until it overflows.

use crate::os::stack;
use std::cell::Cell;

/// Tasks nest in the first quarter of a stack, and in no more than this, so that each has most of it to itself.
const MOST_NESTED_BYTES: usize = 4 << 20;

/// A thread's stack. All is zero until the thread first has the choice.
#[derive(Default)]
pub(super) struct StackRoom {
    lowest: Cell<usize>,
    top: Cell<usize>,
    nested_bytes: Cell<usize>,
}

impl StackRoom {
    pub fn forget(&self) {
        [&self.lowest, &self.top, &self.nested_bytes].into_iter().for_each(|cell| cell.set(0));
    }

    /// Whether `position` is known to lie in the part where any task may nest.
    #[inline(always)]
    pub fn is_ample(&self, position: usize) -> bool {
        self.top.get().wrapping_sub(position) < self.nested_bytes.get()
    }

    /// For a thread that would run a new task on top of its creator. A creator that `floods` the team must be slowed
    /// down wherever it stands, also on a coroutine's stack, unless the thread's is nearly used up.
    #[inline(never)]
    pub fn has_room(&self, floods: bool) -> bool {
        if self.top.get() == 0 {
            let bounds = stack::bounds();
            self.lowest.set(bounds.start);
            self.top.set(bounds.end);
            self.nested_bytes.set((bounds.len() / 4).min(MOST_NESTED_BYTES));
        }
        let (position, size) = (stack::position(), self.top.get() - self.lowest.get());
        self.is_ample(position) || floods && position.wrapping_sub(self.lowest.get()) > size / 8
    }
}
