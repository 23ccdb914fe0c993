//! A member's list for what its deque cannot take: tasks with a priority, those that found the deque full, and those
//! whose event another thread fulfilled.

use super::{Flags, TaskRef};
use crate::os::lock;
use std::collections::VecDeque;
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard};

/// The tasks of each priority that has any, highest priority first and oldest task first.
#[derive(Default)]
pub(super) struct Waiting {
    levels: Vec<(u32, VecDeque<TaskRef>)>,
    length: usize,
}

impl Waiting {
    fn push(&mut self, priority: u32, task: TaskRef) {
        let index = self.levels.binary_search_by(|(level, _)| priority.cmp(level)).unwrap_or_else(|index| {
            self.levels.insert(index, (priority, VecDeque::new()));
            index
        });
        self.levels[index].1.push_back(task);
        self.length += 1;
    }

    /// Takes from the first level in which `pick` names a position.
    fn remove(&mut self, pick: impl Fn(&VecDeque<TaskRef>) -> Option<usize>) -> Option<TaskRef> {
        let (index, position) =
            self.levels.iter().enumerate().find_map(|(index, level)| Some((index, pick(&level.1)?)))?;
        let task = self.levels[index].1.remove(position);
        if self.levels[index].1.is_empty() {
            self.levels.remove(index);
        }
        self.length -= 1;
        task
    }

    pub fn oldest(&mut self, may_run: impl Fn(TaskRef) -> bool) -> Option<TaskRef> {
        self.remove(|tasks| tasks.iter().position(|&task| may_run(task)))
    }

    /// For the member itself, whose current task's descendants are the newest of each level: it looks no further.
    pub fn among_newest(&mut self, may_run: impl Fn(TaskRef) -> bool) -> Option<TaskRef> {
        self.remove(|tasks| tasks.back().is_some_and(|&task| may_run(task)).then(|| tasks.len() - 1))
    }
}

/// The atomics are relaxed: they are hints, and the mutex orders the rest.
#[derive(Default)]
pub(crate) struct Ranked {
    pub length: AtomicUsize,
    top_priority: AtomicU32,
    waiting: Mutex<Waiting>,
}

impl Ranked {
    #[inline]
    pub fn len(&self) -> usize {
        self.length.load(Relaxed)
    }

    pub fn top_priority(&self) -> u32 {
        self.top_priority.load(Relaxed)
    }

    pub(super) fn lock(&self) -> MutexGuard<'_, Waiting> {
        lock(&self.waiting)
    }

    /// `flip` is called, under the lock, whenever the list turns empty or stops being so.
    pub fn push(&self, task: TaskRef, flip: impl FnOnce()) {
        let priority = if task.has(Flags::HAS_PRIORITY) { task.priority.get() } else { 0 };
        let mut waiting = self.lock();
        waiting.push(priority, task);
        self.publish(&waiting, flip);
    }

    pub(super) fn take(
        &self,
        choose: impl FnOnce(&mut Waiting) -> Option<TaskRef>,
        flip: impl FnOnce(),
    ) -> Option<TaskRef> {
        let mut waiting = self.lock();
        let task = choose(&mut waiting)?;
        self.publish(&waiting, flip);
        Some(task)
    }

    fn publish(&self, waiting: &Waiting, flip: impl FnOnce()) {
        let was_empty = self.len() == 0;
        self.length.store(waiting.length, Relaxed);
        self.top_priority.store(waiting.levels.first().map_or(0, |level| level.0), Relaxed);
        if was_empty != (waiting.length == 0) {
            flip();
        }
    }
}
