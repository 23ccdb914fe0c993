//! Allocation that is not the program's.
//!
//! The sanitizer stores the call stack of each allocation and each new clock for good. In a recursion of millions of
//! tasks these all differ, and would take gigabytes. So a thread that makes tasks allocates as a fiber whose call stack
//! is empty.

use crate::key::Key;
use crate::sanitizer::{self, Clock, Fiber};
use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

#[derive(Default)]
pub struct Backstage {
    /// Its accesses are ignored, and it comes after nothing.
    fiber: Cell<Option<Fiber>>,
    is_in_use: Cell<bool>,
    /// How many more blocks the program has allocated than freed on this thread, since `restart_count`.
    program_blocks: Cell<usize>,
}

static KEY: Key<Backstage> = Key::new();
/// Relaxed: set before any other thread starts.
static ARE_BLOCKS_COUNTED: AtomicBool = AtomicBool::new(false);

/// Runs `work` where the sanitizer neither checks nor records it.
pub fn run<T>(work: impl FnOnce() -> T) -> T {
    let Some(backstage) = of_this_thread().filter(|it| !it.is_in_use.get()) else { return sanitizer::ignoring(work) };
    backstage.is_in_use.set(true);
    let result = match backstage.fiber.get() {
        Some(fiber) => act_as(fiber, work),
        None => sanitizer::ignoring(work),
    };
    backstage.is_in_use.set(false);
    result
}

/// Has the sanitizer make its record of a clock here, and not at the first release. That orders nothing.
pub fn prepare(clock: &Clock) {
    run(|| clock.release());
}

pub fn new_clock() -> Arc<Clock> {
    let clock = Arc::default();
    prepare(&clock);
    clock
}

/// `fiber` is the calling thread's backstage.
fn act_as<T>(fiber: Fiber, work: impl FnOnce() -> T) -> T {
    let outer = Fiber::current();
    // SAFETY: both fibers are this thread's, and `work` destroys neither.
    unsafe { fiber.switch_to() };
    let result = work();
    // SAFETY: as above.
    unsafe { outer.switch_to() };
    result
}

fn of_this_thread() -> Option<&'static Backstage> {
    // SAFETY: the key's value is null, or came from `attach` and has not been detached.
    unsafe { KEY.get().as_ref() }
}

/// Makes `backstage` the calling thread's, until `detach`.
pub fn attach(backstage: &'static Backstage) {
    KEY.set(backstage);
}

pub fn detach() {
    KEY.set(std::ptr::null());
}

/// Comes before any other call, and begins to count the program's allocations.
pub fn start() {
    fn count(change: isize) {
        if let Some(backstage) = of_this_thread().filter(|it| !it.is_in_use.get()) {
            backstage.count_blocks(change);
        }
    }
    extern "C" fn on_malloc(_block: usize, _size: usize) {
        count(1);
    }
    extern "C" fn on_free(_block: usize) {
        count(-1);
    }
    KEY.make();
    ARE_BLOCKS_COUNTED.store(sanitizer::install_hooks(on_malloc, on_free), Relaxed);
}

impl Backstage {
    pub fn open(&self) {
        if self.fiber.get().is_none() {
            let fiber = Fiber::new(c"OpenMP runtime");
            act_as(fiber, sanitizer::begin_ignoring_accesses);
            self.fiber.set(Some(fiber));
        }
    }

    pub fn close(&self) {
        if let Some(fiber) = self.fiber.take() {
            act_as(fiber, sanitizer::end_ignoring_accesses);
            // SAFETY: it has left the only place that held it.
            unsafe { fiber.destroy() };
        }
    }

    pub fn count_blocks(&self, change: isize) {
        self.program_blocks.update(|blocks| blocks.saturating_add_signed(change));
    }

    /// Gives the old count, for `resume_count`.
    pub fn restart_count(&self) -> usize {
        self.program_blocks.take()
    }

    pub fn resume_count(&self, blocks: usize) {
        self.program_blocks.update(|inner| inner + blocks);
    }

    pub fn may_program_hold_blocks(&self) -> bool {
        self.program_blocks.get() > 0 || !ARE_BLOCKS_COUNTED.load(Relaxed)
    }
}
