//! Taskgroups.

use super::{Reductions, Scheduler, SchedulingPoint, Task, TaskRef};
use crate::events::{self, CallSite, Wait};
use crate::message;
use crate::sync::counts::{Far, Near};
use ompt::State;
use std::cell::{RefCell, UnsafeCell};
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// A group counts only its owner's children, each until its whole subtree has finished.
#[repr(C)]
pub(crate) struct Group {
    pub near: Near,
    pub owner: TaskRef,
    /// Keeps what the owner writes, what others write and what all read on different lines.
    _owner_line: [u8; 48],
    pub far: Far,
    _far_line: [u8; 56],
    outer: Option<GroupRef>,
    /// The runtime opened it for a reduction, and the program does not know of it.
    is_hidden: bool,
    is_cancelled: AtomicBool,
    reductions: UnsafeCell<Option<Arc<Reductions>>>,
    on_end: RefCell<Option<Box<dyn FnOnce()>>>,
}

/// A group that has not ended, as those of all tasks that are alive have not.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct GroupRef(NonNull<Group>);

impl std::ops::Deref for GroupRef {
    type Target = Group;

    #[inline]
    fn deref(&self) -> &Group {
        // SAFETY: the type's invariant.
        unsafe { self.0.as_ref() }
    }
}

impl GroupRef {
    /// Whether this group or one around it has been cancelled.
    #[inline]
    pub(super) fn is_within_cancelled(self) -> bool {
        // Relaxed: a cancellation publishes no data.
        outwards(Some(self)).any(|group| group.is_cancelled.load(Relaxed))
    }
}

#[inline]
fn outwards(innermost: Option<GroupRef>) -> impl Iterator<Item = GroupRef> {
    std::iter::successors(innermost, |group| group.outer)
}

impl Task {
    fn groups(&self) -> impl Iterator<Item = GroupRef> + use<> {
        outwards(self.group.get())
    }

    /// Tells the innermost group from others.
    pub(crate) fn group_address(&self) -> usize {
        self.group.get().map_or(0, |group| group.0.as_ptr() as usize)
    }

    /// Whether the group with that address waits for this task's children.
    #[inline]
    pub(crate) fn is_in_group(&self, address: usize) -> bool {
        self.groups().any(|group| group.0.as_ptr() as usize == address)
    }

    #[inline]
    pub(super) fn is_in_cancelled_group(&self) -> bool {
        self.group.get().is_some_and(GroupRef::is_within_cancelled)
    }
}

impl Scheduler {
    pub fn begin_group(&self, site: CallSite) {
        self.open_group(false);
        if events::is_observed() {
            events::begin_group(self, site);
        }
    }

    /// Begins a group that serves a reduction with the `task` modifier.
    pub fn begin_hidden_group(&self) {
        self.open_group(true);
    }

    fn open_group(&self, is_hidden: bool) {
        let owner = self.task();
        let group = Box::new(Group {
            near: Near::default(),
            owner,
            _owner_line: [0; _],
            far: Far::default(),
            _far_line: [0; _],
            outer: owner.group.get(),
            is_hidden,
            is_cancelled: AtomicBool::new(false),
            reductions: Default::default(),
            on_end: RefCell::new(None),
        });
        owner.group.set(Some(GroupRef(Box::leak(group).into())));
    }

    /// # Safety
    /// As for `end_group`.
    pub(super) unsafe fn await_group(&'static self, point: SchedulingPoint, site: CallSite) {
        let Some(group) = self.task().group.get() else { return };
        let region = (events::is_observed() && !group.is_hidden).then(|| events::await_group(self, site));
        self.await_descendants(
            point,
            || Wait::on(group.0.as_ptr(), State::WaitTaskgroup, site),
            || group.near.is_settled(&group.far),
        );
        drop(region);
        self.task().group.set(group.outer);
        // SAFETY: `open_group` leaked it, and no task of the group is left.
        let group = unsafe { Box::from_raw(group.0.as_ptr()) };
        if let Some(on_end) = group.on_end.take() {
            on_end();
        }
    }

    pub(crate) fn cancel_group(&self) {
        if let Some(group) = self.task().groups().find(|group| !group.is_hidden).or(self.task().group.get()) {
            // Relaxed: a cancellation publishes no data.
            group.is_cancelled.store(true, Relaxed);
        }
    }

    /// Gives the innermost group, which has no tasks yet, its reductions and what to do when its tasks have finished.
    pub fn set_group_reductions(&self, reductions: Arc<Reductions>, on_end: Option<Box<dyn FnOnce()>>) {
        if let Some(group) = self.task().group.get() {
            // SAFETY: the group has no task that could read it. Intel's compilers set it twice, and the second counts.
            unsafe { *group.reductions.get() = Some(reductions) };
            group.on_end.replace(on_end);
        }
    }

    /// This thread's copy of the reduction variable that `address` is the original or a copy of, and the original.
    #[inline]
    pub fn reduction_copy(&self, address: usize) -> (*mut u8, Option<usize>) {
        let number = events::revealing_thread(self.member().waits.number);
        // SAFETY: it is written only before the group has tasks.
        let found =
            self.task().groups().find_map(|group| unsafe { &*group.reductions.get() }.as_ref()?.find(address, number));
        found.unwrap_or_else(|| {
            message::fatal(format_args!("in_reduction names {address:#x}, which no enclosing construct reduces"))
        })
    }
}
