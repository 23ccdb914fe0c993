//! Detached tasks, which complete when both their code has run and their event is fulfilled.

use super::counting::close_until_event;
use super::{Flags, Scheduler, TaskRef, report};
use crate::events::{self, EMIT};
use crate::os::lock;
use crate::sync::completion::Half;
use ompt::TaskStatus;
use rustc_hash::FxHashMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// A team's detached tasks that have run and wait for their event. No queue or stack leads a debugger to them.
#[derive(Default)]
pub(crate) struct Unfulfilled {
    list: Mutex<List>,
    /// Where the list's addresses begin, and how many there are.
    pub first: AtomicUsize,
    pub count: AtomicUsize,
}

#[derive(Default)]
struct List {
    addresses: Vec<usize>,
    positions: FxHashMap<usize, usize>,
}

impl Unfulfilled {
    fn add(&self, task: TaskRef) {
        let (mut list, address) = (lock(&self.list), task.0.as_ptr() as usize);
        let position = list.addresses.len();
        list.positions.insert(address, position);
        list.addresses.push(address);
        self.publish(&list);
    }

    fn remove(&self, task: TaskRef) {
        let mut list = lock(&self.list);
        let Some(position) = list.positions.remove(&(task.0.as_ptr() as usize)) else { return };
        list.addresses.swap_remove(position);
        if let Some(&moved) = list.addresses.get(position) {
            list.positions.insert(moved, position);
        }
        self.publish(&list);
    }

    fn publish(&self, list: &List) {
        // Relaxed, both: for debuggers, and as a hint.
        self.first.store(list.addresses.as_ptr() as usize, Relaxed);
        self.count.store(list.addresses.len(), Relaxed);
    }
}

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
    scheduler.team().unfulfilled.add(task);
    if task.completion.add(Half::CodeHasRun) {
        complete_after_event(scheduler, task);
    }
}

pub(super) fn complete_after_event(scheduler: &Scheduler, task: TaskRef) {
    scheduler.team().unfulfilled.remove(task);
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
    member.push_ranked(&[task]);
    member.team().call_for_help();
    if let Some(scheduler) = Scheduler::of_this_thread().filter(|it| std::ptr::eq(it.team(), member.team())) {
        scheduler.drain_if_alone();
    }
}
