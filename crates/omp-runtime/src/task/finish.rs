//! Running a task, and what follows from its end.

use super::counting::Decrement;
use super::depend::transparent;
use super::record::State;
use super::spawn::DEEP;
use super::{Flags, Scheduler, SchedulingPoint, Task, TaskRef, detach, report, revocable};
use crate::events::{self, Wait};
use crate::os::call;
use ompt::{CancelFlags, TaskStatus};
use std::sync::atomic::Ordering::Relaxed;

type HeldBack<'a> = Option<&'a mut Option<Decrement>>;

impl Scheduler {
    /// Makes `task` the current task.
    #[inline(always)]
    pub(super) fn begin(&self, task: TaskRef) {
        let member = self.member();
        task.advance_to(State::Running);
        task.member.set(Some(member));
        task.floor.set(member.queue.position());
        task.interrupted.set(Some(self.task()));
        self.switch_to(task);
    }

    #[inline(always)]
    pub(super) fn return_from(&self, task: TaskRef) {
        // SAFETY: `begin` has set it.
        self.switch_to(unsafe { task.interrupted.get().unwrap_unchecked() });
    }

    #[inline(always)]
    fn call_task_function(&self, task: TaskRef, function: usize) {
        let argument = task.argument.get();
        let first = if task.has(Flags::TAKES_THREAD) { self.id as usize - 1 } else { argument };
        // SAFETY: the contract of `new_task`.
        unsafe { call::with_two(first, argument, function, &task.tool.frame.exit) }
    }

    #[inline(always)]
    pub(super) fn run_code(&self, _: SchedulingPoint, task: TaskRef) {
        self.call_task_function(task, task.function.get());
        if task.has(Flags::RESUMES | Flags::HAS_DESTRUCTOR | Flags::HOLDS_BACK) {
            self.run_rest(task);
        }
    }

    /// Runs the later parts of an untied task, the end of a transparent one, and the destructor.
    #[inline(never)]
    pub(super) fn run_rest(&self, task: TaskRef) {
        while task.has(Flags::RESUMES) {
            task.remove_flags(Flags::RESUMES);
            self.call_task_function(task, task.function.get());
        }
        if task.has(Flags::HOLDS_BACK) {
            transparent::stop_holding_back(self);
        }
        if task.has(Flags::HAS_DESTRUCTOR) {
            self.call_task_function(task, task.destructor());
        }
    }

    /// Ends the current task, which ran at once. Nobody has counted it, and nobody need unless it leaves children.
    #[inline(always)]
    pub(super) fn end_uncounted(&'static self, task: TaskRef) {
        if task.near.was_used() {
            return self.count_in_and_end(task);
        }
        self.return_from(task);
        self.free(task);
    }

    /// Runs a task that was pending. `status` says why the current one makes way.
    #[inline(always)]
    pub(super) fn execute(&self, point: SchedulingPoint, task: TaskRef, status: TaskStatus) {
        self.execute_with(task, status, None, || self.run_code(point, task));
    }

    #[inline(always)]
    pub(super) fn execute_with(&self, task: TaskRef, status: TaskStatus, held_back: HeldBack, run: impl Fn()) {
        if !events::are_tasks_plain() || task.has(Flags::DETACHED) || task.depth.get() > DEEP {
            return self.execute_in_full(task, status, held_back, &run);
        }
        self.begin(task);
        run();
        self.order_children(task);
        self.return_from(task);
        self.complete(task, held_back);
    }

    /// The children that a task leaves behind run in the order of the serial program, as in libgomp. A search tries
    /// its most promising branch first, and prunes far less in any other order.
    #[inline(always)]
    fn order_children(&self, task: TaskRef) {
        if task.near.was_used() {
            self.member().queue.reverse_from(task.floor.get());
        }
    }

    #[inline(never)]
    fn execute_in_full(&self, task: TaskRef, status: TaskStatus, held_back: HeldBack, run: &dyn Fn()) {
        if task.state() == State::Closed {
            return detach::complete_after_event(self, task);
        }
        let must_run = task.has(Flags::MUST_RUN) || task.has(Flags::DETACHED) && !task.has(Flags::REVOCABLE);
        let cancelled = self.cancelled_construct(task).filter(|_| !must_run);
        if cancelled.is_some() && !events::is_observed() && !task.has(Flags::HAS_DESTRUCTOR | Flags::DETACHED) {
            return self.complete(task, held_back);
        }
        if task.depth.get() > DEEP {
            self.tend_ancestors(task);
        }
        let outer_wait = self.waiter.wait.replace(Wait::NONE);
        self.begin_in_full(task, status, cancelled);
        if cancelled.is_some() {
            if task.has(Flags::REVOCABLE) {
                revocable::discard(task);
            }
            self.run_rest(task);
        } else {
            run();
        }
        self.order_children(task);
        self.end(task, held_back);
        self.waiter.wait.set(outer_wait);
    }

    #[inline]
    pub(super) fn begin_in_full(&self, task: TaskRef, status: TaskStatus, cancelled: Option<CancelFlags>) {
        if !events::is_observed() {
            return self.begin(task);
        }
        report::switching_to(self, task, status, cancelled);
        self.begin(task);
        report::begun(self);
    }

    /// Ends the current task, which is counted.
    #[inline(always)]
    pub(super) fn end(&self, task: TaskRef, held_back: HeldBack) {
        if task.has(Flags::DETACHED) && !detach::is_fulfilled(task) {
            return detach::leave_unfulfilled(self, task);
        }
        if events::is_observed() {
            let is_cancelled = !task.has(Flags::DETACHED) && self.cancelled_construct(task).is_some();
            report::ending(task, if is_cancelled { TaskStatus::Cancel } else { TaskStatus::Complete });
        }
        self.return_from(task);
        self.complete(task, held_back);
    }

    #[inline(always)]
    fn complete(&self, task: TaskRef, held_back: HeldBack) {
        if task.has(Flags::HAS_NODE) {
            self.release_successors(task, |ready| self.offer_sibling(ready));
        }
        self.count_out(task, held_back);
    }

    /// Takes back the record of a task that has no descendants left.
    #[inline(always)]
    pub(super) fn free(&self, task: TaskRef) {
        task.advance_to(State::Free);
        if task.near.was_used() || task.has_table() {
            self.scrub(task);
        }
        self.slab.free(task, task.is_home(self));
    }

    /// For an implicit task whose descendants have all finished. Its record stays, and may not be used for long.
    #[inline(always)]
    pub(crate) fn release_table(&self, task: &Task) {
        if task.has_table() {
            self.spare_tables.keep(task.table.take());
        }
    }

    #[inline(never)]
    fn scrub(&self, task: TaskRef) {
        task.near.reset(&task.far);
        self.spare_tables.keep(task.table.take());
    }

    /// What has been cancelled around `task`, if anything.
    #[inline]
    pub(crate) fn cancelled_construct(&self, task: TaskRef) -> Option<CancelFlags> {
        // Relaxed: a cancellation publishes no data.
        if !crate::config::get().cancellation {
            None
        } else if task.is_in_cancelled_group() {
            Some(CancelFlags::TASKGROUP)
        } else {
            self.team().waits.is_cancelled.load(Relaxed).then_some(CancelFlags::PARALLEL)
        }
    }
}
