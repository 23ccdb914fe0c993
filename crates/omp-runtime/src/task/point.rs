//! Task scheduling points: the only places at which a thread may begin a task.
//!
//! Elsewhere a program counts on its threadprivate data staying as it is, and may hold a mutex that a task wants. Every
//! function that begins a task takes a [`SchedulingPoint`], which comes from one of this file's constructs or from a
//! team's barrier. `docs/reliability.md` lists the same places.

use super::counting::count_in;
use super::depend::transparent;
use super::{Flags, NewTask, Scheduler, TaskRef};
use crate::events::{self, CallSite, Wait};
use ompt::{State, TaskStatus};

/// Proof that the calling thread is at a task scheduling point.
#[derive(Clone, Copy)]
pub(crate) struct SchedulingPoint(());

impl SchedulingPoint {
    /// For a member that is in a barrier, or has left its region's last one.
    #[inline(always)]
    pub fn barrier() -> Self {
        Self(())
    }
}

impl NewTask {
    /// Generating a task is a scheduling point.
    #[inline(always)]
    pub(super) fn generate(self) -> (TaskRef, SchedulingPoint) {
        (self.0, SchedulingPoint(()))
    }
}

impl Scheduler {
    /// Waits for the current task's children.
    #[inline(always)]
    pub fn taskwait(&'static self, site: CallSite) {
        let (_region, task) = (events::taskwait(self, site), self.task());
        let why = || Wait::on(task.0.as_ptr(), State::WaitTaskwait, site);
        self.await_descendants(SchedulingPoint(()), why, || !task.has_children());
    }

    pub fn taskyield(&'static self, site: CallSite) {
        let _frame = events::enter_frame(self, site);
        if self.task().has(Flags::TRANSPARENT) {
            transparent::lift_holds(self);
        }
        if !self.run_one(SchedulingPoint(()), TaskStatus::Yield) && self.waiter.is_in_the_way() {
            self.waiter.make_way();
        }
    }

    /// Waits for the innermost group and ends it.
    ///
    /// # Safety
    /// The current task began the innermost group.
    #[inline]
    pub unsafe fn end_group(&'static self, site: CallSite) {
        // SAFETY: the caller's contract.
        unsafe { self.await_group(SchedulingPoint(()), site) }
    }

    /// Ends the current task, which ran at once and must be counted after all. A task's end is a scheduling point.
    #[inline(never)]
    pub(super) fn count_in_and_end(&'static self, task: TaskRef) {
        count_in(task);
        self.end(task, None);
        self.note_lasting_ancestor();
        self.shorten_ranked_list(SchedulingPoint(()));
        self.drain_if_alone(SchedulingPoint(()));
    }

    /// For a thread that ends outside any region, and so leaves the implicit one. True if it leaves no task behind.
    pub(crate) fn finish_ready_tasks(&'static self) -> bool {
        self.drain_if_alone(SchedulingPoint(()));
        let implicit = &self.member().implicit;
        implicit.near.is_settled(&implicit.far)
    }
}
