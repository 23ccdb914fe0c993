//! Events that cancellation can take back, so that a cancelled taskgroup or region need not wait for them.
//!
//! The program may still fulfil such an event afterwards, when the task's record is long gone. So where cancellation
//! is switched on, a handle is not an address but an odd serial number. Whoever takes it off the list acts on it.

use super::group::GroupRef;
use super::{Flags, NewTask, Scheduler, TaskRef, TeamTasks, detach};
use crate::config;
use crate::os::process_lock::ProcessLock;
use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;

/// A task whose event is yet to come. The task's own cells may be changing on another thread.
struct Awaiting {
    task: TaskRef,
    group: Option<GroupRef>,
    team: &'static TeamTasks,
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
}

static HANDLES: ProcessLock<Handles> = ProcessLock::new(Handles { last_serial: 0, awaiting: BTreeMap::new() });

impl NewTask {
    /// Applies a `detach` clause, and gives the handle of its event.
    pub fn detach(&self, maker: &Scheduler) -> usize {
        let address = self.event();
        if !config::get().cancellation {
            return address;
        }
        let task = self.0;
        task.add_flags(Flags::REVOCABLE);
        let (entry, mut handles) = (Awaiting { task, group: task.group.get(), team: maker.team() }, HANDLES.lock());
        handles.last_serial += 1;
        let handle = 2 * handles.last_serial + 1;
        if entry.is_cancelled() {
            // The task has not begun, so this completes nothing.
            detach::revoke(task);
        } else {
            handles.awaiting.insert(handle, entry);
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

/// For a thread that has just cancelled a taskgroup or a region.
#[cold]
pub(crate) fn revoke_cancelled_events() {
    let revoked: Vec<_> = HANDLES.lock().awaiting.extract_if(.., |_, entry| entry.is_cancelled()).collect();
    revoked.into_iter().for_each(|(_, entry)| detach::revoke(entry.task));
}
