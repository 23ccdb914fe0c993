//! Tasks that run at once and get a record only if they turn out to need one.
//!
//! Most tasks below a program's cut-off do nothing with the runtime but start more of their kind and wait for them.
//! Such a task is a few words on the stack. While one runs, the thread-local word carries a mark, which sends
//! [`Scheduler::of_this_thread`] down its slow path, where the records are made.
//!
//! Meanwhile `Scheduler::task` gives the last task that has a record. It has the same control variables and taskgroup,
//! and must not be changed.

use super::{Flags, Scheduler};
use crate::events::{self, CallSite};
use crate::os::{call, stack, tls};
use ompt::allowance::Allowances;
use std::cell::Cell;
use std::ptr::NonNull;

type Function = unsafe extern "C" fn(*mut u8);

/// Set in the thread-local word while a bare task runs. It makes the word negative, which no address is.
pub(crate) const BARE_MARK: usize = 1 << 63;

#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Bare {
    pub function: usize,
    /// The bare task that started it, if its parent is one.
    pub outer: Option<NonNull<Bare>>,
    pub flags: Flags,
    depth: u32,
}

impl Scheduler {
    /// The calling thread's, if it has one. Its current task has a record.
    #[inline(always)]
    pub(crate) fn of_this_thread() -> Option<&'static Self> {
        Self::ready().or_else(Self::get_ready)
    }

    /// What `of_this_thread` gives, unless that takes work.
    #[inline(always)]
    pub(crate) fn ready() -> Option<&'static Self> {
        // SAFETY: a positive word is a record, which is never freed.
        Some(tls::peek()).filter(|&word| word as isize > 0).map(|word| unsafe { &*(word as *const Self) })
    }

    #[cold]
    #[inline(never)]
    fn get_ready() -> Option<&'static Self> {
        // SAFETY: the slot is this thread's own, and without its mark holds null or a record, which is never freed.
        let scheduler = unsafe { ((*tls::slot() & !BARE_MARK) as *const Self).as_ref() }?;
        if scheduler.is_bare() {
            scheduler.record_bare_tasks();
        }
        Some(scheduler)
    }

    /// Gives each bare task a record, the outermost first.
    fn record_bare_tasks(&'static self) {
        // SAFETY: `run_bare` keeps the pointers set only while their frames live.
        let chain = std::iter::successors(self.bare.take(), |bare| unsafe { bare.as_ref() }.outer);
        // SAFETY: as above; the functions are already running and are not called again; the slot is this thread's.
        unsafe {
            for bare in chain.collect::<smallvec::SmallVec<[_; 16]>>().into_iter().rev() {
                self.begin(self.new_task(bare.as_ref().function, 0, bare.as_ref().flags).0);
            }
            *tls::slot() &= !BARE_MARK;
        }
    }

    /// Those of the current task, bare or not.
    #[inline(always)]
    pub fn flags(&self) -> Flags {
        self.flags_and_depth().0 | if self.is_bare() { Flags::EXPLICIT } else { Flags::empty() }
    }

    /// Whether the current task is bare, and so has no child to wait for.
    #[inline(always)]
    pub fn is_bare(&self) -> bool {
        self.bare.get().is_some()
    }

    #[inline(always)]
    fn flags_and_depth(&self) -> (Flags, u32) {
        // SAFETY: `run_bare` keeps the pointer set only while its frame lives.
        let bare = self.bare.get().map(|bare| unsafe { bare.as_ref() });
        bare.map_or_else(|| (self.task().flags.get(), self.task().depth.get()), |bare| (bare.flags, bare.depth))
    }

    /// Whether a task without dependences is to be run by `run_bare`.
    #[inline(always)]
    pub fn runs_bare(&self, flags: Flags, site: CallSite) -> bool {
        events::are_tasks_plain() && self.would_run_at_once(flags, site.frame)
    }

    #[inline(always)]
    fn would_run_at_once(&self, flags: Flags, stack_position: usize) -> bool {
        flags.contains(Flags::UNDEFERRED)
            || self.runs_child_of(self.flags_and_depth(), || self.stack.is_ample(stack_position))
    }

    /// Runs `function(argument)` as a task, at once and on the caller's own data.
    ///
    /// # Safety
    /// That call is sound.
    #[inline(always)]
    pub unsafe fn run_bare(&'static self, function: Function, argument: *mut u8, flags: Flags) {
        // SAFETY: the caller's contract.
        let run = || unsafe { function(argument) };
        self.run_bare_while(function, flags, run, || self.is_bare(), Self::end_recorded)
    }

    /// The same for a task that a tool lets go unreported. False if it does not, and nothing has been run.
    ///
    /// # Safety
    /// As for `run_bare`.
    #[inline(always)]
    pub unsafe fn run_bare_unreported(&'static self, function: Function, argument: *mut u8, flags: Flags) -> bool {
        let is_allowed = |it: &&Allowances| {
            self.would_run_at_once(flags, stack::position()) && it.begin_task(function as usize as u64)
        };
        let Some(allowances) = events::allowances(self).filter(is_allowed) else { return false };
        let is_still_unreported = || self.is_bare() && allowances.end_task();
        // A function that ends in a jump to the runtime is named in that event only if a trampoline has called it.
        // SAFETY: the caller's contract.
        let run = || unsafe { call::with_two(argument as usize, 0, function as usize, &Cell::new(0)) };
        self.run_bare_while(function, flags, run, is_still_unreported, Self::end_reported);
        true
    }

    /// `run` calls `function`. Then `end_in_full` ends the task, unless `stays_bare` says that it needs no more than to be forgotten.
    #[inline(always)]
    fn run_bare_while(
        &'static self,
        function: Function,
        flags: Flags,
        run: impl FnOnce(),
        stays_bare: impl FnOnce() -> bool,
        end_in_full: impl FnOnce(&'static Self),
    ) {
        let (parent, depth) = self.flags_and_depth();
        let flags = flags | parent & Flags::FINAL;
        let bare = Bare { function: function as usize, outer: self.bare.get(), flags, depth: depth + 1 };
        self.bare.set(Some(NonNull::from(&bare)));
        // SAFETY: the slot is this thread's own.
        unsafe { *self.slot.get() = std::ptr::from_ref(self) as usize | BARE_MARK };
        run();
        if !stays_bare() {
            return end_in_full(self);
        }
        self.bare.set(bare.outer);
        if bare.outer.is_none() {
            // SAFETY: as above.
            unsafe { *self.slot.get() = std::ptr::from_ref(self) as usize };
        }
    }

    #[inline(never)]
    fn end_recorded(&'static self) {
        self.end_uncounted(self.task());
    }

    #[inline(never)]
    fn end_reported(&'static self) {
        if self.is_bare() {
            self.record_bare_tasks();
        }
        self.count_in_and_end(self.task());
    }
}
