//! Memory for tasks: lists of free records by size, one set for each thread.
//!
//! A free record keeps its counts at zero and has no table, so a new task need not write those.

use super::{Scheduler, Task, TaskRef};
use crate::message;
use crate::os::prefetch;
use crossbeam_utils::CachePadded;
use std::alloc::{self, Layout};
use std::cell::Cell;
use std::ptr::{self, NonNull};
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

const STEP: usize = 64;
/// Larger private data goes to the allocator each time.
const CLASSES: usize = 16;
/// Once a thread has made this many records of one size, those that it frees go back to the allocator.
const KEPT: u32 = 20_000;
/// Records go back to the thread that made them in parcels of this many.
const PARCEL: u32 = 32;

#[derive(Default)]
struct List {
    first: Cell<Option<TaskRef>>,
    /// For a free list, all records of its size that exist; for a parcel, those in it.
    count: Cell<u32>,
}

#[derive(Default)]
pub(super) struct Slab {
    free: [List; CLASSES],

    /// Records of one size and one other thread, and the last of them.
    parcel: List,
    parcel_end: Cell<Option<TaskRef>>,
    returned: CachePadded<[AtomicPtr<Task>; CLASSES]>,
}

#[inline]
fn class_of(size: usize) -> usize {
    size.wrapping_add(STEP - 1) / STEP
}

fn layout(class: usize) -> Layout {
    Layout::from_size_align(size_of::<Task>() + class * STEP, align_of::<Task>())
        .unwrap_or_else(|_| message::out_of_memory())
}

impl Slab {
    /// A record with `size` bytes of private data.
    #[inline(always)]
    pub fn allocate(&self, size: usize, owner: &'static Scheduler) -> TaskRef {
        let task = match self.free.get(class_of(size)).and_then(|list| list.pop()) {
            Some(task) => task,
            None => self.allocate_afresh(size, owner),
        };
        task.size.set(size as u32);
        task
    }

    #[inline(never)]
    fn allocate_afresh(&self, size: usize, owner: &'static Scheduler) -> TaskRef {
        let class = class_of(size);
        // Relaxed: a hint. Acquire: pairs with `send_parcel`.
        if let Some(returned) = self.returned.get(class).filter(|returned| !returned.load(Relaxed).is_null()) {
            let list = &self.free[class];
            list.first.set(NonNull::new(returned.swap(ptr::null_mut(), Acquire)).map(TaskRef));
            if let Some(task) = list.pop() {
                return task;
            }
        }
        if u32::try_from(size).is_err() {
            message::fatal(format_args!("a task has {size} bytes of private data; the limit is 4 GiB"));
        }
        if let Some(list) = self.free.get(class) {
            list.count.update(|count| count + 1);
        }
        // SAFETY: the layout is not empty, and has room for a record at its start.
        unsafe {
            let task =
                NonNull::new(alloc::alloc(layout(class)).cast::<Task>()).unwrap_or_else(|| message::out_of_memory());
            task.write(Task::default());
            task.as_ref().home.set(Some(owner));
            TaskRef(task)
        }
    }

    /// Takes back a record, which this slab made if `is_own`.
    #[inline(always)]
    pub fn free(&self, task: TaskRef, is_own: bool) {
        match self.free.get(class_of(task.size.get() as usize)) {
            Some(list) if is_own && list.count.get() < KEPT => list.push(task),
            _ => self.free_elsewhere(task, is_own),
        }
    }

    #[inline(never)]
    fn free_elsewhere(&self, task: TaskRef, is_own: bool) {
        let class = class_of(task.size.get() as usize);
        if class >= CLASSES || is_own {
            return self.discard(task);
        }
        let fits = |end: TaskRef| {
            class_of(end.size.get() as usize) == class && task.home.get().is_some_and(|home| end.is_home(home))
        };
        if self.parcel.count.get() == PARCEL || !self.parcel_end.get().is_some_and(fits) {
            self.send_parcel();
            self.parcel_end.set(Some(task));
        }
        self.parcel.push(task);
        self.parcel.count.update(|count| count + 1);
    }
}

impl List {
    #[inline]
    fn pop(&self) -> Option<TaskRef> {
        let task = self.first.get()?;
        let next = task.interrupted.get();
        self.first.set(next);

        // It may have come back from another core.
        prefetch(next.unwrap_or(task).0.as_ptr());
        Some(task)
    }

    #[inline]
    fn push(&self, task: TaskRef) {
        task.interrupted.set(self.first.replace(Some(task)));
    }
}

impl Slab {
    #[cold]
    fn discard(&self, task: TaskRef) {
        let class = class_of(task.size.get() as usize);
        if let Some(list) = self.free.get(class) {
            list.count.update(|count| count - 1);
        }
        // SAFETY: a free record owns nothing, and `allocate_afresh` made it with this layout.
        unsafe { alloc::dealloc(task.0.as_ptr().cast(), layout(class)) }
    }

    fn send_parcel(&self) {
        self.parcel.count.set(0);
        let (Some(first), Some(end)) = (self.parcel.first.take(), self.parcel_end.take()) else { return };
        let Some(home) = end.home.get() else { return };
        // Release: the home thread sees the links, and that this thread is done with the records.
        home.slab.returned[class_of(end.size.get() as usize)].update(Release, Relaxed, |rest| {
            end.interrupted.set(NonNull::new(rest).map(TaskRef));
            first.0.as_ptr()
        });
    }

    /// Gives all free records back to the allocator.
    pub fn empty(&self) {
        self.send_parcel();

        for (list, returned) in self.free.iter().zip(self.returned.iter()) {
            std::iter::from_fn(|| list.pop()).for_each(|task| self.discard(task));
            // Acquire: pairs with `send_parcel`.
            list.first.set(NonNull::new(returned.swap(ptr::null_mut(), Acquire)).map(TaskRef));
            std::iter::from_fn(|| list.pop()).for_each(|task| self.discard(task));
        }
    }
}
