//! Making tasks, and choosing between queueing one and running it at once.

use super::counting::count_in;
use super::depend::transparent;
use super::nesting::Creator;
use super::record::State;
use super::{Dependence, Flags, NewTask, Scheduler, SchedulingPoint, Task, TaskRef, depend, report};
use crate::config;
use crate::events::{self, CallSite};
use crate::os::stack;
use ompt::TaskStatus;

/// A producer with this many tasks in its queue runs the next one itself.
const FULL_QUEUE: i32 = 256;
/// With this many full lists' worth of tasks waiting, memory counts for more than the stack.
const FLOODED_LISTS: usize = 8;
const SPARE_TASKS: i32 = 6;
/// A team of one runs tasks at once down to this depth, and queues them below it.
pub(super) const DEEP: u32 = 64;
/// The clauses with which a task always starts in full.
const SPECIAL: Flags = Flags::DETACHED.union(Flags::HAS_PRIORITY).union(Flags::TRANSPARENT);

impl Scheduler {
    /// A child of the current task with `size` bytes of private data, for the caller to fill and then start.
    ///
    /// # Safety
    /// Any member of the team may call `function` on the task's argument, once the task is started. `flags` are clauses
    /// or say how to call the function. This thread starts the task before the current one ends, if at all.
    #[inline(always)]
    pub unsafe fn new_task(&'static self, function: usize, size: usize, flags: Flags) -> NewTask {
        let (task, parent) = (self.slab.allocate(size, self), self.task());
        // The children of a final task are final and undeferred.
        let inherited = if parent.has(Flags::FINAL) { Flags::FINAL | Flags::UNDEFERRED } else { Flags::empty() };
        task.advance_to(State::New);
        task.function.set(function);
        task.argument.set(task.data() as usize);
        task.parent.set(Some(parent));
        task.group.set(parent.group.get());
        task.flags.set(flags | inherited | Flags::EXPLICIT);
        task.depth.set(parent.depth.get() + 1);
        task.icvs.set(parent.icvs.get());
        NewTask(task)
    }

    /// Like `new_task`, with the task's argument at `size` bytes of its data that are aligned to `alignment`.
    ///
    /// # Safety
    /// As for `new_task`.
    #[inline(always)]
    pub unsafe fn new_aligned_task(
        &'static self,
        function: usize,
        size: usize,
        alignment: usize,
        flags: Flags,
    ) -> NewTask {
        let slack = alignment.saturating_sub(align_of::<Task>());
        // SAFETY: the caller's contract.
        let task = unsafe { self.new_task(function, size + slack, flags) };
        if slack > 0 {
            task.0.argument.update(|data| data.next_multiple_of(alignment));
        }
        task
    }

    /// A task that runs `work`.
    ///
    /// # Safety
    /// As for `new_task`: any member of the team may run `work` once the task is started. It does not unwind.
    #[inline(always)]
    pub unsafe fn new_closure_task<F: FnOnce()>(&'static self, work: F, flags: Flags) -> NewTask {
        unsafe extern "C" fn run<F: FnOnce()>(work: *mut F) {
            // SAFETY: written below, and read once.
            unsafe { work.read()() }
        }
        let function = run::<F> as *const () as usize;
        // SAFETY: the caller's contract; the argument has room for an aligned `F`.
        unsafe {
            let task = self.new_aligned_task(function, size_of::<F>(), align_of::<F>(), flags | Flags::MUST_RUN);
            task.argument().cast::<F>().write(work);
            task
        }
    }

    /// A task with the function, size and clauses of the one whose data is `model`.
    ///
    /// # Safety
    /// As for `new_task`. The model has been neither started nor discarded.
    #[inline(always)]
    pub unsafe fn new_task_like(&'static self, model: *mut u8) -> NewTask {
        // SAFETY: the caller's contract.
        unsafe {
            let model = TaskRef::from_data(model);
            let task = self.new_task(model.function.get(), model.size.get() as usize, model.flags.get());
            task.copy_clauses(model);
            task
        }
    }

    /// Takes back a task that was never started, and destroys its private data.
    pub(super) fn discard(&self, NewTask(task): NewTask) {
        self.run_rest(task);
        report::recycling(task);
        self.free(task);
    }

    /// Whether a task without dependences would run before `start` returns.
    #[inline(always)]
    pub(super) fn runs_at_once(&self, flags: Flags) -> bool {
        let parent = self.task();
        flags.contains(Flags::UNDEFERRED)
            || self.runs_child_of((parent.flags.get(), parent.depth.get()), || self.has_stack_room())
    }

    #[inline(always)]
    fn has_stack_room(&self) -> bool {
        let creator = || match self.task().has(Flags::EXPLICIT) {
            false => Creator::Implicit,
            true if self.member().ranked.len() > FLOODED_LISTS * self.full_list() => Creator::Flooding,
            true => Creator::Explicit,
        };
        self.stack.is_ample(stack::position()) || self.stack.has_room(creator())
    }

    /// The length at which a member's ranked list counts as full.
    #[inline]
    pub(super) fn full_list(&self) -> usize {
        FULL_QUEUE as usize * self.member().size() as usize
    }

    /// `has_room` says whether the stack can take a task that need not run at once.
    #[inline(always)]
    pub(super) fn runs_child_of(&self, (flags, depth): (Flags, u32), has_room: impl Fn() -> bool) -> bool {
        let member = self.member();
        flags.contains(Flags::FINAL)
            || (member.queue.len() >= FULL_QUEUE || member.size() == 1 && depth < DEEP) && has_room()
    }

    /// Queues or runs a task that this thread has made.
    #[inline(always)]
    pub fn start(&'static self, new: NewTask, site: CallSite) {
        let at_once = self.runs_at_once(new.0.flags.get());
        // A cancellation matters only when the task is about to run.
        let is_special = !events::are_tasks_plain() && (events::is_queueing_steered() || at_once);
        if is_special || new.has(SPECIAL) {
            return self.start_specially(new, site);
        }
        let (task, point) = new.generate();
        if at_once {
            self.begin(task);
            self.run_code(point, task);
            self.end_uncounted(task);
        } else {
            self.make_pending(task);
            self.member().offer(task, self.task());
            self.drain_if_alone(point);
        }
    }

    /// Runs the task without events if the tool allows that, and else starts it in full.
    #[inline(never)]
    fn start_specially(&'static self, new: NewTask, site: CallSite) {
        let task = new.0;
        let is_simple = || !task.has(SPECIAL) && self.runs_at_once(task.flags.get());
        let Some(allowances) =
            events::allowances(self).filter(|it| is_simple() && it.begin_task(task.function.get() as u64))
        else {
            return self.start_after(new, &[], site);
        };
        let (task, point) = new.generate();
        self.begin(task);
        self.run_code(point, task);
        if !task.near.was_used() && allowances.end_task() {
            self.end_uncounted(task);
        } else {
            // That reports its end.
            self.count_in_and_end(task);
        }
    }

    /// Like `start`, for a task that waits for those of its elder siblings that `dependences` name.
    #[inline(never)]
    pub fn start_after(&'static self, new: NewTask, dependences: &[Dependence], site: CallSite) {
        let (task, point) = new.generate();
        let (_frame, member, parent) = (events::enter_frame(self, site), self.member(), self.task());
        let is_list_full =
            task.has(Flags::HAS_PRIORITY) && member.ranked.len() >= self.full_list() && self.has_stack_room();
        let may_throttle = member.size() == 1 || !config::get().queues_all_tasks;
        let at_once = task.has(Flags::UNDEFERRED | Flags::EAGER)
            || may_throttle && (self.runs_at_once(task.flags.get()) || is_list_full);
        if events::is_observed() {
            let is_free = || {
                dependences.is_empty() || !parent.has_children() && !transparent::is_relative(self, task, dependences)
            };
            let is_undeferred = at_once && member.size() == 1 && is_free();
            report::created(self, task, is_undeferred, dependences, site);
        }
        let size = task.size.get();
        let is_ready = if task.has(Flags::UNDEFERRED) {
            self.await_dependences(point, task, dependences, site);
            self.make_pending(task);
            true
        } else if transparent::is_relative(self, task, dependences) {
            self.make_pending(task);
            transparent::join(self, task, dependences)
        } else {
            let needs_node =
                !dependences.is_empty() && (!at_once || task.has(Flags::DETACHED) || parent.has_children());
            self.make_pending(task);
            !needs_node || self.add_dependences(task, dependences)
        };
        if !is_ready {
            depend::limit_backlog(self, point, size, dependences.len(), site);
        } else if at_once {
            self.execute(point, task, TaskStatus::Switch);
        } else {
            member.offer(task, parent);
        }
        self.drain_if_alone(point);
    }

    #[inline(always)]
    fn make_pending(&self, task: TaskRef) {
        task.advance_to(State::Pending);
        task.phase.set(self.member().waits.phase.get() as u32);
        count_in(task);
    }

    /// Starts an undeferred task whose function the program calls itself.
    #[inline(always)]
    pub fn begin_undeferred(&'static self, NewTask(task): NewTask, site: CallSite, frame_pointer: usize) {
        if task.has(Flags::TRANSPARENT) {
            transparent::join(self, task, &[]);
        }
        task.add_flags(Flags::UNDEFERRED);
        if events::is_observed() {
            report::created_in_place(self, task, site, frame_pointer);
        }
        self.begin_in_full(task, TaskStatus::Switch, None);
    }

    /// # Safety
    /// The current task began with `begin_undeferred`, and its function has returned.
    #[inline(always)]
    pub unsafe fn end_undeferred(&'static self) {
        let task = self.task();
        if events::is_observed()
            || task.has(Flags::RESUMES | Flags::HAS_DESTRUCTOR | Flags::DETACHED | Flags::TRANSPARENT)
        {
            self.run_rest(task);
            self.count_in_and_end(task);
            self.task().tool.frame.enter.set(0);
        } else {
            self.end_uncounted(task);
        }
    }

    /// If `data` is the current task's, has its function called again when it returns, and says so.
    ///
    /// # Safety
    /// Such a task is untied, and between two of its parts.
    #[inline(always)]
    pub unsafe fn resume_later(&self, data: *mut u8) -> bool {
        let is_current = self.task().data() == data;
        if is_current {
            self.task().add_flags(Flags::RESUMES);
        }
        is_current
    }

    /// Outside any parallel region no barrier is coming, so a team of one leaves no task queued.
    #[inline(always)]
    pub(super) fn drain_if_alone(&'static self, point: SchedulingPoint) {
        let member = self.member();
        if member.size() == 1 && !self.task().has(Flags::EXPLICIT) && member.implicit.near.was_used() {
            self.drain(point);
        }
    }

    #[cold]
    fn drain(&'static self, point: SchedulingPoint) {
        while self.run_one(point, TaskStatus::Switch) {}
    }

    /// Whether this member has enough tasks on offer that one which need not be a task had better not be.
    #[inline(always)]
    pub(crate) fn has_spare_tasks(&self) -> bool {
        events::are_tasks_plain() && (self.member().queue.len() >= SPARE_TASKS || self.member().size() == 1)
    }

    /// Calls `start`, which starts tasks, then `work`, and then waits for those tasks and no others. Neither closure
    /// may unwind.
    #[inline(always)]
    pub(crate) fn alongside<T>(&'static self, start: impl FnOnce(), work: impl FnOnce() -> T) -> T {
        // The new tasks get a parent of their own, without code, so that a `taskwait` waits for them alone.
        // SAFETY: its function is never called.
        let parent = unsafe { self.new_task(self.task().function.get(), 0, Flags::empty()) };
        self.begin_undeferred(parent, CallSite::NONE, 0);
        start();
        let result = work();
        self.taskwait(CallSite::NONE);
        // SAFETY: that parent is the current task again.
        unsafe { self.end_undeferred() };
        result
    }
}
