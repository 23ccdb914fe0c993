//! Keeps the tasks and sections that one thread runs apart, so that they race as they would on different threads.
//!
//! Such a task runs in a lane: on a fiber of its own, with the thread's stack and thread-local data forgotten before
//! and after. Fibers are costly to make, so a thread reuses a few, the longest idle first. A reused one still comes
//! after its earlier tasks.
//!
//! Code that knows which thread it is on may pick data by that, as in `sums[omp_get_thread_num()]`. So the lanes in
//! which it runs are bound to the thread, and come after each other in the order in which the thread takes them.

use crate::budget::Budget;
use crate::sanitizer::{Clock, Fiber};
use crate::{backstage, private};
use rustc_hash::FxBuildHasher;
use std::cell::{Cell, OnceCell, RefCell};
use std::collections::VecDeque;
use std::hash::BuildHasher;
use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Instant;

/// A thread may always have the first number of fibers, and the second while the process has few.
const FIBERS_OF_A_THREAD: Range<u32> = 2..16;
/// The sanitizer slows down beyond 256 threads and fibers.
const FEW_FIBERS: u32 = 128;

/// Relaxed: only a count.
static ALL_FIBERS: AtomicU32 = AtomicU32::new(0);

/// A thread's lanes. It is in exactly one at any time; at first in that of its own fiber.
#[derive(Default)]
pub struct Lanes {
    /// The thread has learnt which one it is outside any explicit task. That is where programs set up their
    /// thread-local variables, and a task that reads one of those tells nobody.
    pub may_have_stored_number: Cell<bool>,
    idle: RefCell<VecDeque<Fiber>>,
    fibers: Cell<u32>,
    budget: RefCell<Budget>,
    stack: OnceCell<Range<usize>>,
    /// Of the current lane.
    is_bound: Cell<bool>,
    /// Each bound lane releases this when the thread leaves it.
    turns: Clock,
    /// Nobody acquires it.
    unheard: Clock,
}

/// The way back from a lane.
#[must_use]
pub struct Lane {
    outer: Fiber,
    is_outer_bound: bool,
    stack_top: usize,
}

impl Lanes {
    /// Enters a new lane for the construct at `code`, if it is worth one and can have one. `stack_top` gives the
    /// address below which the lane shares the stack with others.
    pub fn enter(&self, code: usize, stack_top: impl FnOnce() -> usize) -> Option<Lane> {
        if !self.has_fiber() || self.may_have_stored_number.get() && private::has_own_thread_locals() {
            return None;
        }
        let start = Instant::now();
        if !self.budget.borrow_mut().allows(code, start) {
            return None;
        }
        // A program may run OpenMP on stacks of its own making.
        let can_forget =
            self.stack().contains(&private::stack_pointer()) && private::forget_thread_locals(self.stack());
        let lane = can_forget.then(|| {
            let lane = Lane { outer: Fiber::current(), is_outer_bound: self.is_bound.get(), stack_top: stack_top() };
            private::forget_stack(self.stack(), lane.stack_top);
            lane
        });
        self.budget.borrow_mut().spend(start, Instant::now());
        if lane.is_some() {
            self.switch_to(self.take_fiber(), false);
            self.vary_evictions(start);
        }
        lane
    }

    /// `lane` is the current one.
    pub fn leave(&self, lane: Lane) {
        let (start, fiber) = (Instant::now(), Fiber::current());
        private::forget_stack(self.stack(), lane.stack_top);
        // The task may have given the thread a buffer, which those after it will use.
        let has_buffer = !private::forget_thread_locals(self.stack());
        self.is_bound.update(|is_bound| is_bound || has_buffer);
        // The sanitizer holds a signal back until the fiber that got it makes a call like this one.
        self.budget.borrow_mut().spend(start, Instant::now());
        self.switch_to(lane.outer, lane.is_outer_bound || has_buffer);
        self.idle.borrow_mut().push_back(fiber);
    }

    /// The current lane uses data that belongs to the thread.
    pub fn bind(&self) {
        if !self.is_bound.replace(true) {
            self.turns.acquire();
        }
    }

    /// The sanitizer sleeps for a second at exit if any fiber is left.
    pub fn destroy_idle(&self) {
        for fiber in self.idle.take() {
            // SAFETY: an idle fiber is in no other place.
            unsafe { fiber.destroy() };
            self.fibers.update(|fibers| fibers - 1);
            ALL_FIBERS.fetch_sub(1, Relaxed);
        }
    }

    fn switch_to(&self, fiber: Fiber, is_bound: bool) {
        if self.is_bound.replace(false) {
            self.turns.release();
        }
        // SAFETY: the fiber is this thread's, and only idle ones are destroyed.
        unsafe { fiber.switch_to() };
        if is_bound {
            self.bind();
        }
    }

    /// Of four accesses to eight bytes, the sanitizer drops the one that the fiber's count of events picks. A task's
    /// count is the same in every run, so a race that this hides would never show. Each release adds one.
    fn vary_evictions(&self, now: Instant) {
        (0..FxBuildHasher.hash_one(now) % 4).for_each(|_| self.unheard.release());
    }

    fn stack(&self) -> &Range<usize> {
        self.stack.get_or_init(private::stack)
    }

    fn may_make_fiber(&self) -> bool {
        let fibers = self.fibers.get();
        fibers < FIBERS_OF_A_THREAD.start || fibers < FIBERS_OF_A_THREAD.end && ALL_FIBERS.load(Relaxed) < FEW_FIBERS
    }

    fn has_fiber(&self) -> bool {
        !self.idle.borrow().is_empty() || self.may_make_fiber()
    }

    fn take_fiber(&self) -> Fiber {
        let reused = if self.may_make_fiber() { None } else { self.idle.borrow_mut().pop_front() };
        reused.unwrap_or_else(|| {
            self.fibers.update(|fibers| fibers + 1);
            ALL_FIBERS.fetch_add(1, Relaxed);
            // Reports say where a fiber was made, which would mislead if it were in the user's code.
            backstage::run(|| Fiber::new(c"OpenMP tasks"))
        })
    }
}
