//! Events that cancellation can take back, so that a cancelled taskgroup or region does not hang on them.
//!
//! OpenMP 6.0 lets a runtime drop a cancelled task that awaits its event. An older program counts on the wait, say for
//! a read into its buffer. So a task that has begun keeps its event for as long as any thread could still fulfil it.
//!
//! The program may still fulfil such an event afterwards, when the task's record is long gone. So where cancellation
//! is switched on, a handle is not an address but an odd serial number. Whoever takes it off the list acts on it.

use super::group::GroupRef;
use super::{Flags, NewTask, Scheduler, TaskRef, TeamTasks, detach};
use crate::os::standstill;
use crate::os::{self, process_lock::ProcessLock};
use crate::{config, message};
use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

/// After this long an event is taken back even though threads are left that might fulfil it.
const PATIENCE: Duration = Duration::from_secs(10);
const FIRST_PAUSE: Duration = Duration::from_millis(1);
const LONGEST_PAUSE: Duration = Duration::from_millis(50);

/// A task whose event is yet to come. The task's own cells may be changing on another thread.
struct Awaiting {
    task: TaskRef,
    group: Option<GroupRef>,
    team: &'static TeamTasks,
    /// When the watcher first saw it cancelled.
    since: Option<Instant>,
}

// SAFETY: the event keeps the task and its groups alive, and others read only their atomics and what never changes.
unsafe impl Send for Awaiting {}

impl Awaiting {
    fn is_cancelled(&self) -> bool {
        // Relaxed: whoever cancels takes the list's lock afterwards, so a new entry sees the flag or is seen.
        self.group.is_some_and(GroupRef::is_within_cancelled) || self.team.waits.is_cancelled.load(Relaxed)
    }
}

struct Handles {
    last_serial: usize,
    awaiting: BTreeMap<usize, Awaiting>,
    /// The process in which a thread watches the cancelled ones. The child of a fork has none.
    watched_in: Option<u32>,
}

static HANDLES: ProcessLock<Handles> =
    ProcessLock::new(Handles { last_serial: 0, awaiting: BTreeMap::new(), watched_in: None });

impl NewTask {
    /// Applies a `detach` clause, and gives the handle of its event.
    pub fn detach(&self, maker: &Scheduler) -> usize {
        let address = self.event();
        if !config::get().cancellation {
            return address;
        }
        let task = self.0;
        task.add_flags(Flags::REVOCABLE);
        let entry = Awaiting { task, group: task.group.get(), team: maker.team(), since: None };
        let mut handles = HANDLES.lock();
        handles.last_serial += 1;
        let (handle, is_cancelled) = (2 * handles.last_serial + 1, entry.is_cancelled());
        task.iterations.set((handle as u64, 0));
        handles.awaiting.insert(handle, entry);
        drop(handles);
        // It is discarded, unless it is undeferred and the program calls its function.
        if is_cancelled {
            watch_cancelled_events();
        }
        handle
    }
}

/// The task that `handle` stands for, unless its event has been taken back.
///
/// # Safety
/// `handle` came from [`NewTask::detach`] or [`NewTask::event`], and has not been fulfilled.
#[inline]
pub(super) unsafe fn claim(handle: usize) -> Option<TaskRef> {
    if handle.is_multiple_of(2) {
        // SAFETY: the task cannot complete before its event is fulfilled.
        return Some(unsafe { TaskRef::from_data(handle as *mut u8) });
    }
    HANDLES.lock().awaiting.remove(&handle).map(|entry| entry.task)
}

/// Takes back the event of a task whose code is discarded. No program can count on such a task.
#[cold]
pub(super) fn discard(task: TaskRef) {
    let entry = HANDLES.lock().awaiting.remove(&(task.iterations.get().0 as usize));
    entry.into_iter().for_each(|entry| detach::revoke(entry.task));
}

/// For a thread that has just cancelled a taskgroup or a region. If that leaves events to come, a thread of its own
/// watches them, as all others may go to sleep.
#[cold]
pub(crate) fn watch_cancelled_events() {
    let (mut handles, process) = (HANDLES.lock(), Some(std::process::id()));
    if handles.watched_in == process || !handles.awaiting.values().any(Awaiting::is_cancelled) {
        return;
    }
    handles.watched_in = process;
    drop(handles);
    let watch = || {
        let mut pause = FIRST_PAUSE;
        while revoke_hopeless(standstill::is_reached()) {
            std::thread::sleep(pause);
            pause = LONGEST_PAUSE.min(pause + pause / 8);
        }
    };
    if os::without_signals(|| std::thread::Builder::new().spawn(watch)).is_err() {
        while revoke_hopeless(true) {}
    }
}

/// Takes back the cancelled events that are overdue, or all of them. False, and the watch ends, if none was cancelled.
fn revoke_hopeless(is_standstill: bool) -> bool {
    static OVERDUE: message::Once = message::Once::new();
    let (mut handles, now, mut has_cancelled) = (HANDLES.lock(), Instant::now(), false);
    let is_hopeless = |_: &usize, entry: &mut Awaiting| {
        entry.is_cancelled() && {
            has_cancelled = true;
            is_standstill || now - *entry.since.get_or_insert(now) > PATIENCE
        }
    };
    let revoked: Vec<_> = handles.awaiting.extract_if(.., is_hopeless).collect();
    if !has_cancelled {
        handles.watched_in = None;
    }
    drop(handles);
    if !is_standstill && !revoked.is_empty() {
        OVERDUE.warn("a cancelled task has waited 10 s for its event, and now completes without it");
    }
    revoked.into_iter().for_each(|(_, entry)| detach::revoke(entry.task));
    has_cancelled
}
