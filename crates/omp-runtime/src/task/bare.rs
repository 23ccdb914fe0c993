//! Tasks that run at once and get a record only if they turn out to need one.
//!
//! Most tasks below a program's cut-off do nothing with the runtime but start more of their kind and wait for them.
//! Such a task is a few words on the stack. While one runs, the thread-local word carries a mark, which sends
//! [`Thread::current`] down its slow path, where the records are made.

use super::Flags;
use crate::os::tls;
use crate::thread::{BARE_MARK, Thread};
use std::ptr::NonNull;

#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Bare {
    pub function: usize,
    /// The bare task that started it, if its parent is one.
    pub outer: Option<NonNull<Bare>>,
    pub flags: Flags,
    depth: u32,
}

/// The calling thread, whose current task may lack a record.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Glimpse(&'static Thread);

impl Glimpse {
    /// None if the thread has not used OpenMP, or there is no quick way to its record.
    #[inline(always)]
    pub fn get() -> Option<Self> {
        // SAFETY: without its mark the word is null or a record, which is never freed.
        unsafe { ((tls::peek() & !BARE_MARK) as *const Thread).as_ref() }.map(Self)
    }

    #[inline(always)]
    pub fn member(self) -> &'static crate::team::Member {
        self.0.member()
    }

    /// Whether the current task is bare, and so has no child to wait for.
    #[inline(always)]
    pub fn is_bare(self) -> bool {
        self.0.bare.get().is_some()
    }

    /// The flags and the depth of the current task.
    #[inline(always)]
    fn parent(self) -> (Flags, u32) {
        // SAFETY: `run` keeps the pointer set only while its frame lives.
        let bare = self.0.bare.get().map(|bare| unsafe { bare.as_ref() });
        bare.map_or_else(|| (self.0.task().flags(), self.0.task().depth.get()), |bare| (bare.flags, bare.depth))
    }

    /// Whether a task without dependences is to be run by `run`.
    #[inline(always)]
    pub fn runs_bare(self, flags: Flags) -> bool {
        self.0.has_plain_tasks() && (flags.contains(Flags::UNDEFERRED) || self.0.must_run_child_of(self.parent()))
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
