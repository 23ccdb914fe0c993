//! A list of items by priority, under a lock. It is for what a member's deque cannot take: tasks with a priority, those
//! that found the deque full, and those whose event another thread fulfilled.

use super::primitives::{AtomicU32, AtomicUsize, Mutex, MutexGuard, lock};
use std::collections::VecDeque;
use std::sync::atomic::Ordering::Relaxed;

/// The items of each priority that has any, highest priority first and oldest item first.
pub struct Waiting<T> {
    levels: Vec<(u32, VecDeque<T>)>,
    length: usize,
}

impl<T: Copy> Waiting<T> {
    pub fn len(&self) -> usize {
        self.length
    }

    pub fn push(&mut self, priority: u32, item: T) {
        let index = self.levels.binary_search_by(|(level, _)| priority.cmp(level)).unwrap_or_else(|index| {
            self.levels.insert(index, (priority, VecDeque::new()));
            index
        });
        self.levels[index].1.push_back(item);
        self.length += 1;
    }

    /// Takes from the first level in which `pick` names a position.
    fn remove(&mut self, pick: impl Fn(&VecDeque<T>) -> Option<usize>) -> Option<T> {
        let picked = self.levels.iter().enumerate().find_map(|(index, level)| Some((index, pick(&level.1)?)));
        let (index, position) = picked?;
        let item = self.levels[index].1.remove(position);
        if self.levels[index].1.is_empty() {
            self.levels.remove(index);
        }
        self.length -= 1;
        item
    }

    pub fn oldest(&mut self, is_wanted: impl Fn(T) -> bool) -> Option<T> {
        self.remove(|items| items.iter().position(|&item| is_wanted(item)))
    }

    /// For a thief: the more urgent half, up to `most`, so that the next thief has two lists to choose from.
    pub fn half(&mut self, most: usize, is_wanted: impl Fn(T) -> bool) -> impl Iterator<Item = T> {
        self.most_urgent(self.length.div_ceil(2).min(most), is_wanted)
    }

    pub fn most_urgent(&mut self, count: usize, is_wanted: impl Fn(T) -> bool) -> impl Iterator<Item = T> {
        std::iter::from_fn(move || self.oldest(&is_wanted)).take(count)
    }

    /// For the member itself, whose current task's descendants are the newest of each level: it looks no further.
    pub fn among_newest(&mut self, is_wanted: impl Fn(T) -> bool) -> Option<T> {
        self.remove(|items| items.back().is_some_and(|&item| is_wanted(item)).then(|| items.len() - 1))
    }
}

/// The atomics are relaxed: they are hints, and the mutex orders the rest.
pub struct Ranked<T> {
    pub length: AtomicUsize,
    top_priority: AtomicU32,
    waiting: Mutex<Waiting<T>>,
}

impl<T> Default for Ranked<T> {
    fn default() -> Self {
        let waiting = Mutex::new(Waiting { levels: Vec::new(), length: 0 });
        Self { length: Default::default(), top_priority: Default::default(), waiting }
    }
}

impl<T> Ranked<T> {
    #[inline]
    pub fn len(&self) -> usize {
        self.length.load(Relaxed)
    }

    pub fn top_priority(&self) -> u32 {
        self.top_priority.load(Relaxed)
    }

    pub fn lock(&self) -> MutexGuard<'_, Waiting<T>> {
        lock(&self.waiting)
    }

    /// `flip` is called, under the lock, if the list turns empty or stops being so.
    pub fn change<R>(&self, change: impl FnOnce(&mut Waiting<T>) -> R, flip: impl FnOnce()) -> R {
        let mut waiting = self.lock();
        let (was_empty, result) = (waiting.length == 0, change(&mut waiting));
        self.length.store(waiting.length, Relaxed);
        self.top_priority.store(waiting.levels.first().map_or(0, |level| level.0), Relaxed);
        if was_empty != (waiting.length == 0) {
            flip();
        }
        result
    }
}
