//! Detached tasks, which complete when both their code has run and their event is fulfilled.

use super::{Flags, TaskRef};
use crate::team::channel;
use crate::thread::Thread;
use crate::tool;
use ompt::TaskStatus;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};

/// The bits of a task's `completion`.
const HAS_RUN: u8 = 1;
const IS_FULFILLED: u8 = 2;

impl TaskRef {
    /// Makes the task wait for an event, and gives the event's handle.
    pub fn event(self) -> usize {
        self.add_flags(Flags::DETACHED);
        // Relaxed: the program publishes the handle.
        self.completion.store(0, Relaxed);
        self.address()
    }
}

impl Thread {
    /// Leaves a detached task whose code has run, through `leave`. True if it is complete.
    pub(super) fn detach(&self, task: TaskRef, leave: impl FnOnce(TaskStatus)) -> bool {
        // Acquire and AcqRel: whoever comes second completes the task, and sees what the first did.
        if task.completion.load(Acquire) == IS_FULFILLED {
            leave(TaskStatus::Complete);
            return true;
        }
        leave(TaskStatus::Detach);
        task.add_flags(Flags::HAS_RUN);
        task.phase.set(self.member().phase.get() as u32);
        // Relaxed, all three: hints.
        let unfulfilled = &self.team().overflow.unfulfilled;
        self.team().has_tasks.store(true, Relaxed);
        unfulfilled.fetch_add(1, Relaxed);
        let is_complete = task.completion.fetch_or(HAS_RUN, AcqRel) == IS_FULFILLED;
        is_complete.then(|| unfulfilled.fetch_sub(1, Relaxed)).is_some()
    }
}

/// Fulfils an event. Any thread may, also one that the runtime does not know.
///
/// # Safety
/// `event` came from [`TaskRef::event`] and has not been fulfilled.
pub unsafe fn fulfill(event: usize) {
    // SAFETY: the task cannot complete before its event is fulfilled.
    let task = TaskRef(unsafe { std::ptr::NonNull::new_unchecked(event as *mut _) });
    if tool::is_observed() {
        // Acquire: as in `detach`.
        let is_late = task.completion.load(Acquire) == HAS_RUN;
        ompt::emit::task_schedule(
            &task.tool_data,
            if is_late { TaskStatus::LateFulfill } else { TaskStatus::EarlyFulfill },
            None,
        );
    }
    // AcqRel: as in `detach`.
    if task.completion.fetch_or(IS_FULFILLED, AcqRel) == HAS_RUN {
        // A member completes it, because that can make other tasks ready.
        let team = task.running_member().team;
        // Relaxed: a hint.
        team.overflow.unfulfilled.fetch_sub(1, Relaxed);
        team.overflow.push(task);
        team.signal.notify(channel::TASKS);
        if Thread::known().is_some_and(|thread| thread.team() == team) {
            Thread::current().drain_if_alone();
        }
    }
}
