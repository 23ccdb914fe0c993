//! An extension of OMPT: a tool lets the runtime count cheap things instead of reporting each.
//!
//! The events of a free lock or an empty task cost several times as much as the thing itself. A tool that has called
//! [`ENTRY_POINT`] keeps [`Allowances`] for each thread, and the runtime draws on them.

use crate::Emitter;
use omp_sys::ompt::Data;
use std::cell::Cell;
use std::ffi::CStr;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering::Relaxed};

/// A function without arguments, for the tool's initializer. By calling it, the tool promises that the data of each
/// implicit task is 0, or the address of its thread's [`Allowances`], which are never freed. The number in the name
/// stands for their layout.
pub const ENTRY_POINT: &CStr = c"ferromp_use_allowances_1";

pub const SLOTS: usize = 8;

/// Relaxed: set before any other thread starts.
static IS_IN_USE: AtomicBool = AtomicBool::new(false);

pub(crate) extern "C" fn start_using() {
    IS_IN_USE.store(true, Relaxed);
}

pub fn is_in_use() -> bool {
    IS_IN_USE.load(Relaxed)
}

#[inline(always)]
fn hash(address: u64, choices: usize) -> usize {
    ((address as u32).wrapping_mul(0x9e37_79b9) >> (32 - choices.ilog2())) as usize
}

/// Which of a thread's allowances is for `code`.
#[inline(always)]
pub fn slot_of(code: u64) -> usize {
    hash(code, SLOTS)
}

/// What happens at `code` may go unreported `left` more times.
#[derive(Default)]
#[repr(C)]
pub struct Allowance {
    pub code: Cell<u64>,
    pub left: Cell<u64>,
}

impl Allowance {
    #[inline(always)]
    fn covers(&self, code: u64) -> bool {
        self.code.get() == code && self.left.get() > 0
    }
}

/// Where each lock was last taken, by a hash of its wait id.
#[repr(C)]
pub struct Holders([AtomicU64; 4096]);

impl Holders {
    pub const fn none() -> Self {
        Self([const { AtomicU64::new(0) }; _])
    }

    /// Gives the previous holder. Relaxed: the lock itself orders the accesses.
    #[inline(always)]
    pub fn replace(&self, wait_id: u64, code: u64) -> u64 {
        let slot = &self.0[hash(wait_id, self.0.len())];
        let previous = slot.load(Relaxed);
        // A line that is only read stays in every cache.
        if previous != code {
            slot.store(code, Relaxed);
        }
        previous
    }
}

#[repr(C)]
pub struct Allowances {
    /// For taking a free lock, by the return address.
    pub locks: [Allowance; SLOTS],
    /// For a task that runs at once and makes no other, by its function.
    pub tasks: [Allowance; SLOTS],
    pub holders: &'static Holders,
    /// A coarse clock. Tasks go unreported only while it shows `tick`, and one that runs past a tick has its end reported.
    pub clock: &'static AtomicU32,
    pub tick: Cell<u32>,
    /// Whether the releases of locks are reported.
    pub wants_releases: Cell<bool>,
    /// The function of the unreported task that is running, or 0. A tool that clears it hears of that task's end.
    pub running: Cell<u64>,
}

impl Allowances {
    pub fn new(holders: &'static Holders, clock: &'static AtomicU32) -> Self {
        let (locks, tasks, tick, wants_releases, running) = Default::default();
        Self { locks, tasks, holders, clock, tick, wants_releases, running }
    }

    /// Relaxed: the clock guards no data.
    #[inline(always)]
    pub fn has_ticked(&self) -> bool {
        self.clock.load(Relaxed) != self.tick.get()
    }

    /// Calls `try_take` if a lock may be taken unreported at `code`. Gives whether it is now taken, and so counted.
    #[inline(always)]
    pub fn take_lock(&self, wait_id: u64, code: u64, try_take: impl FnOnce() -> bool) -> bool {
        let allowance = &self.locks[slot_of(code)];
        let is_taken = allowance.covers(code) && try_take();
        if is_taken {
            allowance.left.update(|left| left - 1);
            self.holders.replace(wait_id, code);
        }
        is_taken
    }

    /// Whether a task with this function may begin unreported. If so, it is now `running`.
    #[inline(always)]
    pub fn begin_task(&self, function: u64) -> bool {
        let is_allowed =
            self.tasks[slot_of(function)].covers(function) && self.running.get() == 0 && !self.has_ticked();
        if is_allowed {
            self.running.set(function);
        }
        is_allowed
    }

    /// Whether the task that began unreported may also end so. If so, it is counted.
    #[inline(always)]
    pub fn end_task(&self) -> bool {
        let function = self.running.get();
        let allowance = &self.tasks[slot_of(function)];
        let is_allowed = allowance.covers(function) && !self.has_ticked();
        if is_allowed {
            allowance.left.update(|left| left - 1);
            self.running.set(0);
        }
        is_allowed
    }
}

impl Emitter {
    /// The allowances of the thread that runs an implicit task.
    ///
    /// # Safety
    /// [`is_in_use`] is true, and `implicit_task` is the data of the calling thread's implicit task.
    #[inline(always)]
    pub unsafe fn allowances(self, implicit_task: &Data) -> Option<&'static Allowances> {
        // SAFETY: the tool's promise.
        unsafe { (implicit_task.get() as *const Allowances).as_ref() }
    }
}
