//! Transparent tasks, whose children's dependences reach beyond their siblings.
//!
//! A table knows only one task's children, and a waiting task may run only its descendants. So a child must never be
//! left waiting for a task outside its parent. The transparent task takes on its children's order instead, through
//! ordinary dependences:
//!
//! - It runs after all elder siblings that have dependences or are transparent, and before all younger ones.
//! - It ends only when its own children of those kinds have.
//! - The tasks of one taskloop form a *row*, which is ordered as a whole. Within it they run side by side.

use crate::events::CallSite;
use crate::os::stack;
use crate::task::{Dependence, DependenceKind, Flags, NewTask, Scheduler};
use smallvec::SmallVec;

const EVERYTHING: Dependence = Dependence { variable: 0, kind: DependenceKind::InoutAllMemory };
/// Each task of a row reads this address, which no variable has.
const ROW: Dependence = Dependence { variable: u64::MAX, kind: DependenceKind::In };

/// The dependences that a transparent task needs, given its own.
#[cold]
pub(in crate::task) fn widened(task: &NewTask, own: &[Dependence]) -> SmallVec<[Dependence; 8]> {
    own.iter().copied().chain([if task.has(Flags::IN_ROW) { ROW } else { EVERYTHING }]).collect()
}

/// Has the current task's later children with dependences follow all the earlier ones. One empty task between them
/// spares an edge for each pair.
#[cold]
pub(in crate::task) fn separate_children(scheduler: &'static Scheduler, site: CallSite) {
    if scheduler.task().has_table() {
        // SAFETY: the task does nothing.
        let between = unsafe { scheduler.new_closure_task(|| (), Flags::MERGEABLE) };
        scheduler.start_after(between, &[EVERYTHING], site);
    }
}

/// Waits for those children of the current task that have dependences or are transparent.
#[cold]
pub(in crate::task) fn await_ordered_children(scheduler: &'static Scheduler, site: CallSite) {
    if scheduler.task().has_table() {
        scheduler.taskwait_for(&[EVERYTHING], site);
    }
}

/// For a transparent task whose code has run. No call stands behind the wait, so tools see it at the task's function.
#[cold]
pub(in crate::task) fn export_children(scheduler: &'static Scheduler) {
    let site = CallSite { return_address: scheduler.task().function.get() + 1, frame: stack::position() };
    await_ordered_children(scheduler, site);
}
