//! A team's queue for what its members' queues cannot take: tasks with a priority, those that found a queue full,
//! and those whose event another thread fulfilled.

use super::{Flags, TaskRef};
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize};
use std::sync::{Mutex, PoisonError};

#[derive(Default)]
struct Tasks {
    /// By priority, then by age.
    waiting: BTreeMap<(Reverse<u32>, u64), TaskRef>,
    arrivals: u64,
}

/// The atomics are relaxed: they are hints, and the mutex orders the rest.
#[derive(Default)]
pub(crate) struct Overflow {
    length: AtomicUsize,
    has_urgent: AtomicBool,
    /// Detached tasks that have run and wait for their event.
    pub(super) unfulfilled: AtomicU32,
    tasks: Mutex<Tasks>,
}

impl Overflow {
    #[inline]
    pub(super) fn len(&self) -> usize {
        self.length.load(Relaxed)
    }

    #[inline]
    pub(super) fn has_urgent(&self) -> bool {
        self.has_urgent.load(Relaxed)
    }

    fn change<T>(&self, change: impl FnOnce(&mut Tasks) -> T) -> T {
        let mut tasks = crate::os::keeping_errno(|| self.tasks.lock()).unwrap_or_else(PoisonError::into_inner);
        let result = change(&mut tasks);
        self.length.store(tasks.waiting.len(), Relaxed);
        self.has_urgent
            .store(tasks.waiting.first_key_value().is_some_and(|((priority, _), _)| priority.0 > 0), Relaxed);
        result
    }

    #[cold]
    pub(super) fn push(&self, task: TaskRef) {
        let priority = if task.has(Flags::HAS_PRIORITY) { task.priority.get() } else { 0 };
        self.change(|tasks| {
            tasks.arrivals += 1;
            tasks.waiting.insert((Reverse(priority), tasks.arrivals), task)
        });
    }

    #[cold]
    pub(super) fn take(&self, may_run: impl Fn(TaskRef) -> bool) -> Option<TaskRef> {
        self.change(|tasks| tasks.waiting.extract_if(.., |_, &mut task| may_run(task)).next().map(|(_, task)| task))
    }
}
