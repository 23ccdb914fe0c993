//! Every call that the safe API makes to the layers below it.

use crate::config::{Dialect, Schedule};
use crate::events::CallSite;
use crate::loops::{Construct, Loop, Space};
use crate::task::{Flags, TaskRef};
use crate::team::{Body, Participant, Request};
use crate::thread::Thread;
use ompt::{Dependence, SyncKind};
use std::ops::Range;

/// The runtime, as the calling thread sees it.
#[derive(Clone, Copy)]
pub(super) struct Runtime(&'static Thread);

/// Tells the running task, and its innermost group, from all others that are alive.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Context {
    task: TaskRef,
    group: usize,
}

impl Runtime {
    #[inline(always)]
    pub fn current() -> Self {
        // SAFETY: the methods here keep to the contract, or are unsafe and say what their callers must do.
        Self(unsafe { Thread::current() })
    }

    #[inline]
    pub fn context(self) -> Context {
        Context { task: self.0.tasks().task(), group: self.0.tasks().task().group_address() }
    }

    /// Whether the innermost group of `context` would wait for a task that is started now.
    #[inline]
    pub fn is_in_group_of(self, context: Context) -> bool {
        self.0.tasks().task().is_in_group(context.group)
    }

    /// The size of a team for which none is asked, or more than that.
    #[inline]
    pub fn default_threads(self) -> u32 {
        self.0.tasks().icvs().threads.into()
    }

    #[inline]
    pub fn is_in_region(self) -> bool {
        self.0.team().level() > 0
    }

    /// This thread's number in its team, and the team's size.
    #[inline]
    pub fn number_and_size(self) -> (u32, u32) {
        (self.0.member().number(), self.0.member().size())
    }

    /// Calls `body` on each member of a new team of at most `threads`. If `body` unwinds, the process aborts.
    #[inline]
    pub fn run_region<F: Fn() + Sync>(self, threads: u32, body: &F) {
        extern "C" fn run<F: Fn()>(body: &F) {
            body();
        }
        unsafe fn launch(thread: &'static Participant, body: &Body) {
            // SAFETY: the function is `run`, and the argument is what it takes.
            unsafe { thread.call(body.function(), body.arguments().0[0]) }
        }
        // SAFETY: `body` outlives the region, and is `Sync`.
        let body = unsafe { Body::new(launch, run::<F> as *const () as usize, [std::ptr::from_ref(body) as usize]) };
        self.0.parallel(Request { threads, ..Request::default() }, &body, CallSite::NONE);
    }

    /// Frees the members that wait at a barrier, and has the team's state reset before its next region.
    pub fn cancel_region(self) {
        self.0.sync().cancel_region();
    }

    /// True if the region has been cancelled.
    ///
    /// # Safety
    /// The caller is a member's implicit task, and is in no other construct.
    #[inline]
    pub unsafe fn barrier(self, kind: SyncKind) -> bool {
        self.0.sync().barrier(kind, CallSite::NONE)
    }

    /// Runs `work` if this member is the first to come.
    ///
    /// # Safety
    /// As for [`Self::share`].
    #[inline]
    pub unsafe fn single(self, work: impl FnOnce()) {
        if self.0.sync().single(CallSite::NONE) {
            work();
        }
        self.0.loops().end_work(CallSite::NONE);
    }

    /// Calls `body` with each of this member's chunks of `range`.
    ///
    /// # Safety
    /// As for [`Self::barrier`]. Unless the schedule is static, all members go through the same construct to its end,
    /// or the region is cancelled. Otherwise the chunks of the team's later loops may overlap.
    #[inline]
    pub unsafe fn share(self, range: Range<usize>, schedule: Schedule, mut body: impl FnMut(Range<usize>)) {
        let space = Space::counting(range.len() as u64);
        self.0.loops().begin_loop(Loop::new(space, schedule, Construct::Loop, Dialect::Llvm), CallSite::NONE);
        while let Some(chunk) = self.0.loops().next_chunk(CallSite::NONE) {
            body(range.start + chunk.start as usize..range.start + chunk.end as usize);
        }
        self.0.loops().end_work(CallSite::NONE);
    }

    /// Starts `work` as a child of the current task, after the earlier children that `dependences` order it behind.
    ///
    /// # Safety
    /// What `work` borrows outlives the task, `work` may run on another thread, and it does not unwind.
    #[inline(always)]
    pub unsafe fn spawn(self, dependences: &[Dependence], work: impl FnOnce()) {
        // SAFETY: the caller's contract.
        let task = unsafe { self.0.tasks().new_closure_task(work, Flags::empty()) };
        if dependences.is_empty() {
            self.0.tasks().start(task, CallSite::NONE);
        } else {
            self.0.tasks().start_after(task, dependences, CallSite::NONE);
        }
    }

    /// Runs `body`, and waits for the tasks that it starts and all their descendants.
    ///
    /// # Safety
    /// `body` does not unwind.
    #[inline]
    pub unsafe fn group<T>(self, body: impl FnOnce() -> T) -> T {
        self.0.tasks().begin_group(CallSite::NONE);
        let result = body();
        // SAFETY: `body` has ended the groups that it began.
        unsafe { self.0.tasks().end_group(CallSite::NONE) };
        result
    }

    /// Whether work that need not be a task had better not be one.
    #[inline(always)]
    pub fn has_spare_tasks(self) -> bool {
        self.0.tasks().has_spare_tasks()
    }

    /// Runs `mine` while `theirs` is on offer as a task, and returns when both have finished.
    ///
    /// # Safety
    /// Neither closure unwinds.
    #[inline(always)]
    pub unsafe fn alongside<T>(self, theirs: impl FnOnce() + Send, mine: impl FnOnce() -> T) -> T {
        // SAFETY: the caller's contract, and `alongside` waits for the task.
        self.0.tasks().alongside(|| unsafe { self.spawn(&[], theirs) }, mine)
    }
}
