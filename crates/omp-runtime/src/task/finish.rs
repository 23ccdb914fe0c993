//! Running a task, and what follows from its end.
//!
//! A task's record lives until it has completed and all its children's records are gone. So a task can always reach
//! its ancestors, and an implicit task whose counts are settled has no descendant left.

use super::group::GroupRef;
use super::spawn::DEEP;
use super::{Flags, Task, TaskRef};
use crate::os::call;
use crate::sync::counts::{CHILD, SUBTREE};
use crate::team::channel;
use crate::thread::Thread;
use crate::tool;
use ompt::TaskStatus;

/// What finished tasks have to take off the counts of their parent and their group.
#[derive(Clone, Copy)]
pub(super) struct Debt {
    parent: TaskRef,
    group: Option<GroupRef>,
    amount: u64,
    /// The thread that runs the parent, or ran it.
    creditor: Option<&'static Thread>,
}

/// A thief's running total for siblings, which it pays once for all of them. `None` where debts are paid at once.
pub(super) type Tab<'a> = Option<&'a mut Option<Debt>>;

impl Task {
    #[inline]
    fn debt(&self, amount: u64) -> Option<Debt> {
        let group = if self.has(Flags::IN_GROUP) { self.group.get() } else { None };
        let creditor = if self.has(Flags::ADOPTED) { None } else { self.home.get() };
        Some(Debt { parent: self.parent.get()?, group, amount, creditor })
    }

    #[inline]
    pub(super) fn has_children(&self) -> bool {
        self.near.children(&self.far) > 0
    }
}

impl Debt {
    /// Whether whoever waits for this debt also waits for `task`, so that it can stand while that runs.
    #[inline]
    pub(super) fn can_wait_for(&self, task: TaskRef) -> bool {
        task.debt(0).is_some_and(|next| next.parent == self.parent && next.group == self.group)
    }
}

impl Thread {
    /// Makes `task` the current task.
    #[inline(always)]
    pub(super) fn begin(&self, task: TaskRef) {
        let member = self.member();
        task.member.set(Some(member));
        task.floor.set(member.queue.position());
        task.interrupted.set(Some(self.task()));
        self.switch_to(task);
    }

    #[inline(always)]
    fn call_task_function(&self, task: TaskRef, function: usize) {
        let argument = task.argument.get();
        let first = if task.has(Flags::TAKES_THREAD) { self.global_number() as usize } else { argument };
        // SAFETY: the contract of `new_task`.
        unsafe { call::with_two(first, argument, function, &task.frame.exit) }
    }

    #[inline(always)]
    pub(super) fn run_code(&self, task: TaskRef) {
        self.call_task_function(task, task.function.get());
        if task.has(Flags::RESUMES | Flags::HAS_DESTRUCTOR) {
            self.run_rest(task);
        }
    }

    /// Runs the later parts of an untied task, and the destructor.
    #[inline(never)]
    pub(super) fn run_rest(&self, task: TaskRef) {
        while task.has(Flags::RESUMES) {
            task.flags.set(task.flags() - Flags::RESUMES);
            self.call_task_function(task, task.function.get());
        }
        if task.has(Flags::HAS_DESTRUCTOR) {
            self.call_task_function(task, task.destructor.get());
        }
    }

    /// Ends a task that ran at once and that nobody has counted.
    #[inline(always)]
    pub(super) fn end_uncounted(&self, task: TaskRef) {
        if task.near.was_used() {
            return self.end_uncounted_parent(task);
        }
        self.return_from(task);
        self.free(task);
    }

    #[inline(never)]
    fn end_uncounted_parent(&self, task: TaskRef) {
        let parent = self.return_from(task);
        parent.near.add(CHILD | SUBTREE);
        task.count_in_group(parent, Flags::COUNTED);
        self.complete(task, &mut None);
        self.drain_if_alone();
    }

    #[inline(always)]
    fn return_from(&self, task: TaskRef) -> TaskRef {
        // SAFETY: `begin` has set it.
        let interrupted = unsafe { task.interrupted.get().unwrap_unchecked() };
        self.switch_to(interrupted);
        interrupted
    }

    /// Runs a counted task. `status` says why the current one makes way.
    #[inline(always)]
    pub(super) fn execute(&self, task: TaskRef, status: TaskStatus, tab: &mut Tab) {
        self.execute_with(task, status, tab, || self.run_code(task));
    }

    #[inline(always)]
    pub(super) fn execute_with(&self, task: TaskRef, status: TaskStatus, tab: &mut Tab, run: impl Fn()) {
        if !self.has_plain_tasks() || task.has(Flags::DETACHED) {
            return self.execute_in_full(task, status, tab, &run);
        }
        if task.depth.get() > DEEP {
            self.replace_finished_ancestors(task);
        }
        self.begin(task);
        run();
        self.order_children(task);
        self.return_from(task);
        self.complete(task, tab);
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
    fn execute_in_full(&self, task: TaskRef, status: TaskStatus, tab: &mut Tab, run: &dyn Fn()) {
        if task.has(Flags::HAS_RUN) {
            // Its event has been fulfilled since.
            return self.complete(task, tab);
        }
        let cancelled = self.cancelled_construct(task).filter(|_| !task.has(Flags::MUST_RUN | Flags::DETACHED));
        if cancelled.is_some() && !tool::is_observed() && !task.has(Flags::HAS_DESTRUCTOR) {
            return self.complete(task, tab);
        }
        let outer_wait = self.wait.replace(crate::wait::Wait::NONE);
        if tool::is_observed() {
            tool::begin_task(self, task, status, cancelled);
        } else if task.depth.get() > DEEP {
            self.replace_finished_ancestors(task);
        }
        self.begin(task);
        tool::is_observed().then(|| tool::task_begun(self));
        if cancelled.is_some() {
            self.run_rest(task)
        } else {
            run()
        }
        self.order_children(task);
        self.end(task, tab);
        self.wait.set(outer_wait);
    }

    /// Ends the current task, which is counted.
    #[inline(always)]
    pub(super) fn end(&self, task: TaskRef, tab: &mut Tab) {
        let report = |status| {
            if tool::is_observed() {
                tool::end_task(task, status);
            }
            self.return_from(task);
        };
        if task.has(Flags::DETACHED) {
            if !self.detach(task, report) {
                return;
            }
        } else {
            let is_cancelled = tool::is_observed() && self.cancelled_construct(task).is_some();
            report(if is_cancelled { TaskStatus::Cancel } else { TaskStatus::Complete });
        }
        self.complete(task, tab);
    }

    #[inline(always)]
    pub(super) fn complete(&self, task: TaskRef, tab: &mut Tab) {
        if task.has(Flags::HAS_NODE) {
            self.release_successors(task);
        }
        let child = if task.has(Flags::ADOPTED) { 0 } else { CHILD };
        // Once closed with descendants left, the record may be freed by another thread.
        let Some(mut debt) = task.debt(child) else { return };
        task.add_flags(Flags::CLOSED);
        if task.near.close(&task.far) {
            debt.amount |= SUBTREE;
            self.free(task);
        } else {
            debt.group = None;
        }
        if self.pay_nearby(debt) {
        } else if let Some(Some(total)) = tab
            && total.group == debt.group
            && total.parent == debt.parent
        {
            total.amount += debt.amount;
        } else if let Some(tab @ None) = tab {
            **tab = Some(debt);
        } else {
            self.pay(debt);
        }
    }

    /// Pays without atomic operations, if the parent is waiting further down this thread's stack.
    #[inline(always)]
    fn pay_nearby(&self, debt: Debt) -> bool {
        let is_nearby =
            debt.creditor.is_some_and(|creditor| std::ptr::eq(creditor, self)) && !debt.parent.has(Flags::CLOSED);
        if is_nearby {
            debt.parent.near.subtract(debt.amount);
            debt.group.inspect(|group| group.near.subtract(debt.amount & !(SUBTREE - 1)));
        }
        is_nearby
    }

    /// Pays a debt, and frees each closed ancestor that it was the last to keep.
    #[inline(never)]
    pub(super) fn pay(&self, mut debt: Debt) {
        while debt.amount != 0 && !self.pay_nearby(debt) {
            // The group goes first, while the parent's count still keeps the parent, and so the group, alive.
            debt.group.inspect(|group| _ = group.far.subtract(debt.amount & !(SUBTREE - 1)));
            let parent = debt.parent;
            if !parent.far.subtract(debt.amount) {
                let waiter = debt.creditor.map_or(channel::ALL, |creditor| channel::keyed(creditor.id));
                return self.team().signal.notify(waiter);
            }
            let Some(next) = parent.debt(SUBTREE) else { return };
            self.free(parent);
            debt = next;
        }
    }

    /// Lets a task stand in for ancestors that only it keeps, so that a chain of tasks that each start the next
    /// takes bounded memory.
    #[cold]
    fn replace_finished_ancestors(&self, task: TaskRef) {
        while let Some(parent) = task.parent.get()
            && task.depth.get() > DEEP
            && parent.far.is_only(if task.has(Flags::ADOPTED) { SUBTREE } else { SUBTREE | CHILD })
            && !task.has(Flags::HAS_NODE | Flags::DETACHED)
        {
            task.parent.set(parent.parent.get());
            task.depth.set(parent.depth.get());
            task.add_flags(Flags::ADOPTED | parent.flags() & Flags::IN_GROUP);
            self.free(parent);
        }
    }
}
