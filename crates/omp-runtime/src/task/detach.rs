//! Detached tasks, which complete when both their code has run and their event is fulfilled.

use super::counting::close_until_event;
use super::{Flags, Scheduler, TaskRef, report};
use crate::events::{self, EMIT};
use crate::sync::completion::Half;
use ompt::TaskStatus;
use std::sync::atomic::Ordering::Relaxed;

pub(super) fn is_fulfilled(task: TaskRef) -> bool {
    task.completion.has(Half::EventIsFulfilled)
}

/// Leaves the current task, whose code has run before its event.
pub(super) fn leave_unfulfilled(scheduler: &Scheduler, task: TaskRef) {
    if events::is_observed() {
        report::ending(task, TaskStatus::Detach);
    }
    scheduler.return_from(task);
    task.phase.set(scheduler.member().waits.phase.get() as u32);
    close_until_event(task);
    // Relaxed, both: a hint.
    scheduler.team().unfulfilled.fetch_add(1, Relaxed);
    if task.completion.add(Half::CodeHasRun) {
        complete_after_event(scheduler, task);
    }
}

pub(super) fn complete_after_event(scheduler: &Scheduler, task: TaskRef) {
    // Relaxed: a hint.
    scheduler.team().unfulfilled.fetch_sub(1, Relaxed);
    if task.has(Flags::HAS_NODE) {
        scheduler.release_successors(task);
    }
    scheduler.count_out_after_event(task);
}

/// Fulfils an event. Any thread may, also one that the runtime does not know.
///
/// # Safety
/// `event` came from [`NewTask::event`](super::NewTask::event) and has not been fulfilled.
pub unsafe fn fulfill(event: usize) {
    // SAFETY: the task cannot complete before its event is fulfilled.
    let task = unsafe { TaskRef::from_data(event as *mut u8) };
    if events::is_observed() {
        let status =
            if task.completion.has(Half::CodeHasRun) { TaskStatus::LateFulfill } else { TaskStatus::EarlyFulfill };
        EMIT.task_schedule(&task.tool.data, status, None);
    }
    if !task.completion.add(Half::EventIsFulfilled) {
        return;
    }
    // A member completes it, because that can make other tasks ready.
    let member = task.running_member();
    member.push_ranked(task);
    member.team().call_for_help();
    if let Some(scheduler) = Scheduler::of_this_thread().filter(|it| std::ptr::eq(it.team(), member.team())) {
        scheduler.drain_if_alone();
    }
}
