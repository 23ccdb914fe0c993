//! Detached tasks, which complete when both their code has run and their event is fulfilled.

use super::counting::close_until_event;
use super::queues::FULFILLED;
use super::record::State;
use super::{Flags, MemberTasks, Scheduler, TaskRef, report, revocable};
use crate::events::{self, EMIT};
use crate::os::lock;
use crate::sync::completion::Half;
use ompt::TaskStatus;
use rustc_hash::FxHashMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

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
    complete_fulfilled(scheduler);
    if scheduler.member().implicit.has(Flags::INITIAL) {
        finish_tasks_at_exit();
    }
}

/// Completes the tasks whose events other threads have fulfilled. A busy producer would otherwise pile them up.
fn complete_fulfilled(scheduler: &Scheduler) {
    let member = scheduler.member();
    while member.ranked.top_priority() == FULFILLED
        && let Some(task) = member.change_ranked(|waiting| waiting.oldest(|task| task.state() == State::Closed))
    {
        complete_after_event(scheduler, task);
    }
}

/// Outside any region, the program's end may be the only scheduling point that follows an event.
#[cold]
fn finish_tasks_at_exit() {
    static IS_REGISTERED: AtomicBool = AtomicBool::new(false);
    extern "C" fn finish() {
        if let Some(scheduler) = Scheduler::of_this_thread().filter(|it| it.task().has(Flags::INITIAL)) {
            scheduler.finish_ready_tasks();
        }
    }
    // Relaxed: guards no data.
    if !IS_REGISTERED.swap(true, Relaxed) {
        // SAFETY: the library is never unloaded.
        unsafe { libc::atexit(finish) };
    }
}

/// For any member of the task's team, at any time: it runs none of the program's code.
pub(super) fn complete_after_event(scheduler: &Scheduler, task: TaskRef) {
    scheduler.team().unfulfilled.remove(task);
    if task.has(Flags::HAS_NODE) {
        scheduler.release_successors(task, |ready| offer_to_team(scheduler.member(), ready));
    }
    scheduler.count_out_after_event(task);
}

/// Unlike a member's deque, its ranked list may hold tasks that do not descend from its current one.
pub(super) fn offer_to_team(member: &MemberTasks, task: TaskRef) {
    member.push_ranked(&[task]);
    member.team().call_for_help();
}

/// Fulfils an event. Any thread may, also one that the runtime does not know. This is no scheduling point.
///
/// # Safety
/// `event` came from `NewTask::detach` or `NewTask::event`, and has not been fulfilled.
pub unsafe fn fulfill(event: usize) {
    // SAFETY: the caller's contract.
    let Some(task) = (unsafe { revocable::claim(event) }) else { return };
    if events::is_observed() {
        let status =
            if task.completion.has(Half::CodeHasRun) { TaskStatus::LateFulfill } else { TaskStatus::EarlyFulfill };
        EMIT.task_schedule(&task.tool.data, status, None);
    }
    if task.completion.add(Half::EventIsFulfilled) {
        complete_from_any_thread(task);
    }
}

/// Lets a cancelled task complete without its event.
pub(super) fn revoke(task: TaskRef) {
    if task.completion.add(Half::EventIsFulfilled) {
        // A tool has heard that it detached, and knows of no other end for such a task.
        if events::is_observed() {
            EMIT.task_schedule(&task.tool.data, TaskStatus::LateFulfill, None);
        }
        complete_from_any_thread(task);
    }
}

fn complete_from_any_thread(task: TaskRef) {
    let member = task.running_member();
    match Scheduler::of_this_thread().filter(|it| std::ptr::eq(it.team(), member.team())) {
        Some(scheduler) => complete_after_event(scheduler, task),
        None => offer_to_team(member, task),
    }
}
