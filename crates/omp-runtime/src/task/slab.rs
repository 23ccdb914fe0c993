//! Memory for tasks: lists of free records by size, one set for each thread.
//!
//! A free record keeps its counts at zero and has no table, so a new task need not write those.

use super::{Task, TaskRef};
use crate::message;
use crate::os::prefetch;
use crate::thread::Thread;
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
pub(crate) struct Slab {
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

impl Thread {
    /// A record with `size` bytes of private data.
    #[inline(always)]
    pub(super) fn allocate(&self, size: usize) -> TaskRef {
        let task = match self.slab.free.get(class_of(size)).and_then(|list| list.pop()) {
            Some(task) => task,
            None => self.allocate_afresh(size),
        };
        task.size.set(size as u32);
        task
    }

    #[inline(never)]
    fn allocate_afresh(&self, size: usize) -> TaskRef {
        let class = class_of(size);
        // Relaxed: a hint. Acquire: pairs with `send_parcel`.
        if let Some(returned) = self.slab.returned.get(class).filter(|returned| !returned.load(Relaxed).is_null()) {
            let list = &self.slab.free[class];
            list.first.set(NonNull::new(returned.swap(ptr::null_mut(), Acquire)).map(TaskRef));
            if let Some(task) = list.pop() {
                return task;
            }
        }
        if u32::try_from(size).is_err() {
            message::fatal(format_args!("a task has {size} bytes of private data; the limit is 4 GiB"));
        }
        self.slab.free.get(class).inspect(|list| list.count.update(|count| count + 1));
        // SAFETY: the layout is not empty, and has room for a record at its start.
        unsafe {
            let task =
                NonNull::new(alloc::alloc(layout(class)).cast::<Task>()).unwrap_or_else(|| message::out_of_memory());
            task.write(Task { home: Cell::new(self.member().thread.get()), ..Task::default() });
            TaskRef(task)
        }
    }

    /// Takes back the record of a task that has no descendants left.
    #[inline(always)]
    pub(super) fn free(&self, task: TaskRef) {
        if task.near.was_used() || task.has_table() {
            self.scrub(task);
        }
        match self.slab.free.get(class_of(task.size())) {
            Some(list) if task.is_home(self) && list.count.get() < KEPT => list.push(task),
            _ => self.free_elsewhere(task),
        }
    }

    #[inline(never)]
    fn scrub(&self, task: TaskRef) {
        task.near.reset(&task.far);
        self.spare_tables.keep(task.table.take());
    }

    #[inline(never)]
    fn free_elsewhere(&self, task: TaskRef) {
        let (slab, class) = (&self.slab, class_of(task.size()));
        if class >= CLASSES || task.is_home(self) {
            return slab.discard(task);
        }
        let fits =
            |end: TaskRef| class_of(end.size()) == class && task.home.get().is_some_and(|home| end.is_home(home));
        if slab.parcel.count.get() == PARCEL || !slab.parcel_end.get().is_some_and(fits) {
            slab.send_parcel();
            slab.parcel_end.set(Some(task));
        }
        slab.parcel.push(task);
        slab.parcel.count.update(|count| count + 1);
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
        let class = class_of(task.size());
        self.free.get(class).inspect(|list| list.count.update(|count| count - 1));
        // SAFETY: a free record owns nothing, and `allocate_afresh` made it with this layout.
        unsafe { alloc::dealloc(task.0.as_ptr().cast(), layout(class)) }
    }

    fn send_parcel(&self) {
        self.parcel.count.set(0);
        let (Some(first), Some(end)) = (self.parcel.first.take(), self.parcel_end.take()) else { return };
        let Some(home) = end.home.get() else { return };
        // Release: the home thread sees the links, and that this thread is done with the records.
        home.slab.returned[class_of(end.size())].update(Release, Relaxed, |rest| {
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
