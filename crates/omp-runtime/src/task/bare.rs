//! Tasks that run at once and get a record only if they turn out to need one.
//!
//! Most tasks below a program's cut-off do nothing with the runtime but start more of their kind and wait for them.
//! Such a task is a few words on the stack. While one runs, the thread-local word carries a mark, which sends
//! [`Thread::current`] down its slow path, where the records are made.

use super::Flags;
use crate::os::tls;
use crate::thread::{BARE_MARK, Thread};
use crate::tool;
use std::ptr::NonNull;

const YIELDS_FOR_A_TASK: u8 = 32;

#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Bare {
    pub function: usize,
    /// The bare task that started it, if its parent is one.
    pub outer: Option<NonNull<Bare>>,
    pub flags: Flags,
    depth: u32,
}

/// The calling thread, whose current task may lack a record. [`Thread::task`] then gives the last task that has one,
/// which has the same control variables and taskgroup, and must not be changed.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Glimpse(&'static Thread);

impl std::ops::Deref for Glimpse {
    type Target = Thread;

    #[inline(always)]
    fn deref(&self) -> &Thread {
        self.0
    }
}

impl Glimpse {
    /// None if the thread has not used OpenMP, or there is no quick way to its record.
    #[inline(always)]
    pub fn get() -> Option<Self> {
        Thread::peek().map(Self)
    }

    /// Answers a question with no need of a record, or of a frame.
    #[inline(always)]
    pub fn ask<T>(question: impl FnOnce(Self) -> T) -> T {
        #[cold]
        #[inline(never)]
        fn ask_slowly<T>(question: impl FnOnce(Glimpse) -> T) -> T {
            question(Glimpse(Thread::current()))
        }
        match Self::get() {
            Some(thread) => question(thread),
            None => ask_slowly(question),
        }
    }

    /// Those of the current task, bare or not.
    #[inline(always)]
    pub fn flags(self) -> Flags {
        self.parent().0 | if self.is_bare() { Flags::EXPLICIT } else { Flags::empty() }
    }

    /// Whether the current task is bare, and so has no child to wait for.
    #[inline(always)]
    pub fn is_bare(self) -> bool {
        self.bare.get().is_some()
    }

    /// For programs that expect a `taskyield` to cost nothing, as in libgomp. One in a few still runs a task, so that
    /// a loop which polls for a task's result ends.
    #[inline(always)]
    pub fn skips_yield(self) -> bool {
        self.yields.update(|count| (count + 1) % YIELDS_FOR_A_TASK);
        self.yields.get() != 0 && !tool::is_observed()
    }

    /// The flags and the depth of the current task.
    #[inline(always)]
    fn parent(self) -> (Flags, u32) {
        // SAFETY: `run` keeps the pointer set only while its frame lives.
        let bare = self.bare.get().map(|bare| unsafe { bare.as_ref() });
        bare.map_or_else(|| (self.task().flags(), self.task().depth.get()), |bare| (bare.flags, bare.depth))
    }

    /// Whether a task without dependences is to be run by `run`.
    #[inline(always)]
    pub fn runs_bare(self, flags: Flags) -> bool {
        self.has_plain_tasks() && (flags.contains(Flags::UNDEFERRED) || self.must_run_child_of(self.parent()))
    }

    /// Runs `function(argument)` as a task, at once and on the caller's own data.
    ///
    /// # Safety
    /// That call is sound.
    #[inline(always)]
    pub unsafe fn run(self, function: unsafe extern "C" fn(*mut u8), argument: *mut u8, flags: Flags) {
        let (thread, (parent, depth)) = (self.0, self.parent());
        let bare = Bare {
            function: function as usize,
            outer: thread.bare.get(),
            flags: flags | parent & Flags::FINAL,
            depth: depth + 1,
        };
        thread.bare.set(Some(NonNull::from(&bare)));
        // SAFETY: the slot is this thread's own, and the caller's contract covers the call.
        unsafe {
            *thread.slot.get() = std::ptr::from_ref(thread) as usize | BARE_MARK;
            function(argument);
        }
        if thread.bare.get().is_none() {
            return thread.end_recorded();
        }
        thread.bare.set(bare.outer);
        if bare.outer.is_none() {
            // SAFETY: as above.
            unsafe { *thread.slot.get() = std::ptr::from_ref(thread) as usize };
        }
    }
}

impl Thread {
    /// Gives each bare task a record, the outermost first.
    pub(crate) fn record_bare_tasks(&self) {
        // SAFETY: `run` keeps the pointers set only while their frames live.
        let chain = std::iter::successors(self.bare.take(), |bare| unsafe { bare.as_ref() }.outer);
        // SAFETY: as above; the functions are already running and are not called again; the slot is this thread's.
        unsafe {
            for bare in chain.collect::<smallvec::SmallVec<[_; 16]>>().into_iter().rev() {
                self.begin(self.new_task(bare.as_ref().function, 0, bare.as_ref().flags));
            }
            *tls::slot() &= !BARE_MARK;
        }
    }

    #[inline(never)]
    fn end_recorded(&self) {
        self.end_uncounted(self.task());
    }
}
