//! Making tasks, and choosing between queueing one and running it at once.

use super::{Dependence, Flags, TaskRef};
use crate::sync::counts::{CHILD, SUBTREE};
use crate::team::channel;
use crate::thread::Thread;
use crate::{CallSite, settings, tool};
use ompt::TaskStatus;

use std::sync::atomic::Ordering::Relaxed;

/// A producer with this many tasks in its queue runs the next one itself.
const FULL_QUEUE: i32 = 256;
const SPARE_TASKS: i32 = 6;
/// A team of one runs tasks at once down to this depth, and queues them below it to spare the stack.
pub(super) const DEEP: u32 = 64;

impl Thread {
    /// A child of the current task with `size` bytes of private data, for the caller to fill and then start.
    ///
    /// # Safety
    /// Any member of the team may call `function` on the task's argument, once the task is started.
    #[inline(always)]
    pub unsafe fn new_task(&self, function: usize, size: usize, flags: Flags) -> TaskRef {
        let (task, parent) = (self.allocate(size), self.task());
        // The children of a final task are final and undeferred.
        let inherited = if parent.has(Flags::FINAL) { Flags::FINAL | Flags::UNDEFERRED } else { Flags::empty() };
        task.function.set(function);
        task.argument.set(task.data() as usize);
        task.parent.set(Some(parent));
        task.group.set(parent.group.get());
        task.flags.set(flags | inherited | Flags::EXPLICIT);
        task.depth.set(parent.depth.get() + 1);
        task.icvs.set(parent.icvs.get());
        task
    }

    /// Like `new_task`, with the task's argument at `size` bytes of its data that are aligned to `alignment`.
    ///
    /// # Safety
    /// As for `new_task`.
    #[inline(always)]
    pub unsafe fn new_aligned_task(
        &self,
        function: usize,
        size: usize,
        alignment: usize,
        flags: Flags,
    ) -> (TaskRef, *mut u8) {
        let slack = alignment.saturating_sub(align_of::<super::Task>());
        // SAFETY: the caller's contract.
        let task = unsafe { self.new_task(function, size + slack, flags) };
        let argument =
            if slack == 0 { task.data() } else { task.data().map_addr(|data| data.next_multiple_of(alignment)) };
        task.set_argument(argument);
        (task, argument)
    }

    /// A task that runs `work`.
    ///
    /// # Safety
    /// Any member of the team may run `work` once the task is started, and it does not unwind.
    #[inline(always)]
    pub unsafe fn new_closure_task<F: FnOnce()>(&self, work: F, flags: Flags) -> TaskRef {
        unsafe extern "C" fn run<F: FnOnce()>(work: *mut F) {
            // SAFETY: written below, and read once.
            unsafe { work.read()() }
        }
        // SAFETY: the caller's contract; the argument has room for an aligned `F`.
        unsafe {
            let (task, argument) = self.new_aligned_task(
                run::<F> as *const () as usize,
                size_of::<F>(),
                align_of::<F>(),
                flags | Flags::MUST_RUN,
            );
            argument.cast::<F>().write(work);
            task
        }
    }

    /// A task with the function, size and clauses of `model`, which has not been started.
    ///
    /// # Safety
    /// As for `new_task`.
    #[inline(always)]
    pub unsafe fn new_task_like(&self, model: TaskRef) -> TaskRef {
        // SAFETY: the caller's contract.
        let task = unsafe { self.new_task(model.function(), model.size(), model.flags()) };
        task.destructor.set(model.destructor.get());
        task.priority.set(model.priority.get());
        task.header.set(model.header.get());
        task
    }

    /// Takes back a task that was never started, and destroys its private data.
    pub(super) fn discard_task(&self, task: TaskRef) {
        self.run_rest(task);
        self.free(task);
    }

    /// Whether a task without dependences would run before `start_task` returns.
    #[inline(always)]
    pub(super) fn runs_at_once(&self, flags: Flags) -> bool {
        flags.contains(Flags::UNDEFERRED) || self.must_run_child_of((self.task().flags(), self.task().depth.get()))
    }

    #[inline(always)]
    pub(super) fn must_run_child_of(&self, (flags, depth): (Flags, u32)) -> bool {
        let member = self.member();
        member.queue.len() >= FULL_QUEUE || flags.contains(Flags::FINAL) || member.size() == 1 && depth < DEEP
    }

    /// Whether no tool, debugger or setting has a say in how tasks run.
    #[inline(always)]
    pub(super) fn has_plain_tasks(&self) -> bool {
        !tool::has_special_tasks()
    }

    /// Queues or runs a task that this thread has made.
    #[inline(always)]
    pub fn start_task(&self, task: TaskRef, site: CallSite) {
        // A cancellation matters only when the task is about to run.
        let is_special = || tool::steers_tasks() || self.runs_at_once(task.flags());
        if !self.has_plain_tasks() && is_special() || task.has(Flags::DETACHED | Flags::HAS_PRIORITY) {
            self.start_task_after(task, &[], site);
        } else if self.runs_at_once(task.flags()) {
            self.begin(task);
            self.run_code(task);
            self.end_uncounted(task);
        } else {
            self.count(task);
            self.enqueue(task);
            self.drain_if_alone();
        }
    }

    /// Like `start_task`, for a task that waits for those of its elder siblings that `dependences` name.
    #[inline(never)]
    pub fn start_task_after(&self, task: TaskRef, dependences: &[Dependence], site: CallSite) {
        let _frame = self.enter_frame(site);
        let member = self.member();
        let is_backlog_full =
            task.has(Flags::HAS_PRIORITY) && member.team.overflow.len() >= FULL_QUEUE as usize * member.size() as usize;
        let may_throttle = member.size() == 1 || !settings::get().queues_all_tasks;
        let at_once = task.has(Flags::UNDEFERRED | Flags::EAGER)
            || may_throttle && (self.runs_at_once(task.flags()) || is_backlog_full);
        if tool::is_observed() {
            let is_undeferred =
                at_once && member.size() == 1 && (dependences.is_empty() || !self.task().has_children());
            tool::create_task(self, task, is_undeferred, dependences, site);
        }
        let is_ready = if task.has(Flags::UNDEFERRED) {
            self.await_dependences(task, dependences, site);
            self.count(task);
            true
        } else {
            let needs_node =
                !dependences.is_empty() && (!at_once || task.has(Flags::DETACHED) || self.task().has_children());
            self.count(task);
            !needs_node || self.add_dependences(task, dependences)
        };
        if !is_ready {
            self.limit_backlog(site);
        } else if at_once {
            self.execute(task, TaskStatus::Switch, &mut None);
        } else {
            self.enqueue(task);
        }
        self.drain_if_alone();
    }

    /// Starts an undeferred task whose function the program calls itself, and then calls `end_undeferred`.
    #[inline(always)]
    pub fn begin_undeferred(&self, task: TaskRef, site: CallSite, frame_pointer: usize) {
        task.add_flags(Flags::UNDEFERRED);
        if tool::is_observed() {
            tool::begin_undeferred(self, task, site, frame_pointer);
            self.begin(task);
            tool::task_begun(self);
        } else {
            self.begin(task);
        }
    }

    #[inline(always)]
    pub fn end_undeferred(&self, task: TaskRef) {
        if tool::is_observed() || task.has(Flags::RESUMES | Flags::HAS_DESTRUCTOR | Flags::DETACHED) {
            self.end_undeferred_in_full(task);
        } else {
            self.end_uncounted(task);
        }
    }

    #[inline(never)]
    fn end_undeferred_in_full(&self, task: TaskRef) {
        self.run_rest(task);
        if let Some(parent) = task.parent.get() {
            parent.near.add(CHILD | SUBTREE);
            task.count_in_group(parent, Flags::COUNTED);
            self.end(task, &mut None);
            parent.frame.enter.set(0);
        }
        self.drain_if_alone();
    }

    /// Has the current task's function called again when it returns: it is untied, and between two of its parts.
    pub fn resume_later(&self) {
        self.task().add_flags(Flags::RESUMES);
    }

    /// Makes `task`'s parent, which is the current task, and its group wait for it.
    #[inline(always)]
    fn count(&self, task: TaskRef) {
        let (parent, member) = (self.task(), self.member());
        parent.near.add(CHILD | SUBTREE);
        task.count_in_group(parent, Flags::COUNTED);
        task.phase.set(member.phase.get() as u32);
        // Relaxed: `enqueue` notifies after it.
        if !member.team.has_tasks.load(Relaxed) {
            member.team.has_tasks.store(true, Relaxed);
        }
    }

    /// Offers a task that is ready to the team.
    #[inline(always)]
    pub(super) fn enqueue(&self, task: TaskRef) {
        let member = self.member();
        if task.has(Flags::HAS_PRIORITY) || !member.queue.push(task.0) {
            member.team.overflow.push(task);
        }
        member.team.signal.notify(channel::TASKS);
    }

    /// Outside any parallel region no barrier is coming, so a team of one leaves no task queued.
    #[inline(always)]
    pub(super) fn drain_if_alone(&self) {
        let member = self.member();
        if member.size() == 1 && !self.task().has(Flags::EXPLICIT) && member.task.near.was_used() {
            self.drain();
        }
    }

    #[cold]
    fn drain(&self) {
        while self.run_one(self.task(), TaskStatus::Switch) {}
    }

    /// What has been cancelled around `task`, if anything.
    #[inline]
    pub(crate) fn cancelled_construct(&self, task: TaskRef) -> Option<ompt::CancelFlags> {
        // Relaxed: a cancellation publishes no data.
        if !settings::get().cancellation {
            None
        } else if task.is_in_cancelled_group() {
            Some(ompt::CancelFlags::TASKGROUP)
        } else {
            self.team().is_cancelled.load(Relaxed).then_some(ompt::CancelFlags::PARALLEL)
        }
    }
}

impl Thread {
    /// Whether this member has enough tasks on offer that one which need not be a task had better not be.
    #[inline(always)]
    pub(crate) fn has_spare_tasks(&self) -> bool {
        self.has_plain_tasks() && (self.member().queue.len() >= SPARE_TASKS || self.member().size() == 1)
    }

    /// Calls `start`, which starts tasks, then `work`, and then waits for those tasks and no others. Neither closure
    /// may unwind.
    #[inline(always)]
    pub(crate) fn alongside<T>(&self, start: impl FnOnce(), work: impl FnOnce() -> T) -> T {
        // A task of its own, which has no code, tells those children from the current task's others.
        // SAFETY: its function is never called.
        let parent = unsafe { self.new_task(self.task().function(), 0, Flags::empty()) };
        self.begin_undeferred(parent, CallSite::NONE, 0);
        start();
        let result = work();
        self.taskwait(CallSite::NONE);
        self.end_undeferred(parent);
        result
    }
}
