//! Taskgroups, and the task reductions that belong to them.

use super::{Flags, Task, TaskRef};
use crate::sync::counts::{Far, Near, SUBTREE};
use crate::thread::Thread;
use crate::wait::Wait;
use crate::{CallSite, message, tool};
use ompt::State;
use std::alloc::{self, Layout};
use std::cell::RefCell;
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// A group counts only its owner's children, each until its whole subtree has finished.
#[repr(C)]
pub(crate) struct Group {
    pub near: Near,
    owner: TaskRef,
    /// Keeps what the owner writes, what others write and what all read on different lines.
    _owner_line: [u8; 48],
    pub far: Far,
    _far_line: [u8; 56],
    outer: Option<GroupRef>,
    /// The runtime opened it for a reduction, and the program does not know of it.
    is_hidden: bool,
    is_cancelled: AtomicBool,
    reductions: std::cell::OnceCell<Arc<Reductions>>,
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

/// Zeroed memory with one slot for each member of a team. Clones share it.
#[derive(Clone)]
pub struct Copies {
    start: usize,
    stride: usize,
    memory: Arc<Memory>,
}

struct Memory(usize, Layout);

impl Copies {
    pub fn new(stride: usize, alignment: usize, members: u32) -> Self {
        let size = stride.saturating_mul(members as usize).max(1);
        let layout = Layout::from_size_align(size, alignment).unwrap_or_else(|_| message::out_of_memory());
        // SAFETY: the layout is not empty.
        let start = NonNull::new(unsafe { alloc::alloc_zeroed(layout) }).unwrap_or_else(|| message::out_of_memory());
        let start = start.as_ptr() as usize;
        Self { start, stride, memory: Arc::new(Memory(start, layout)) }
    }

    #[inline]
    pub fn slot(&self, member: u32) -> *mut u8 {
        (self.start + member as usize * self.stride) as *mut u8
    }

    /// Where in its slot `address` lies, if it lies in one.
    #[inline]
    fn offset_of(&self, address: usize) -> Option<usize> {
        address.checked_sub(self.start).filter(|&offset| offset < self.memory.1.size())?.checked_rem(self.stride)
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        // SAFETY: allocated in `Copies::new` with this layout.
        unsafe { alloc::dealloc(self.0 as *mut u8, self.1) }
    }
}

/// The variables that tasks reduce into.
#[derive(Default)]
pub struct Reductions {
    pub blocks: Vec<Copies>,
    /// Each variable's address, its block, and its offset in that block's slots.
    pub variables: Vec<(usize, usize, usize)>,
}

impl Reductions {
    /// `member`'s copy of the variable that `address` is the original or a copy of, and the original if it is known.
    #[inline]
    fn find(&self, address: usize, member: u32) -> Option<(*mut u8, Option<usize>)> {
        if let Some(&(_, block, offset)) = self.variables.iter().find(|variable| variable.0 == address) {
            return Some((self.blocks[block].slot(member).wrapping_add(offset), Some(address)));
        }
        let (block, offset) =
            self.blocks.iter().enumerate().find_map(|(block, copies)| Some((block, copies.offset_of(address)?)))?;
        let original = self.variables.iter().find(|variable| (variable.1, variable.2) == (block, offset));
        Some((self.blocks[block].slot(member).wrapping_add(offset), original.map(|variable| variable.0)))
    }
}

impl Task {
    fn groups(&self) -> impl Iterator<Item = GroupRef> + use<> {
        std::iter::successors(self.group.get(), |group| group.outer)
    }

    #[inline(always)]
    pub(super) fn count_in_group(&self, parent: TaskRef, mut flags: Flags) {
        if let Some(group) = self.group.get().filter(|group| group.owner == parent) {
            group.near.add(SUBTREE);
            flags |= Flags::IN_GROUP;
        }
        self.add_flags(flags);
    }

    /// Tells the innermost group from others.
    pub(crate) fn group_address(&self) -> usize {
        self.group.get().map_or(0, |group| group.0.as_ptr() as usize)
    }

    #[inline]
    pub(super) fn is_in_cancelled_group(&self) -> bool {
        // Relaxed: a cancellation publishes no data.
        self.groups().any(|group| group.is_cancelled.load(Relaxed))
    }
}

impl Thread {
    pub fn begin_group(&self, site: CallSite) {
        self.open_group(false);
        if tool::is_observed() {
            tool::begin_group(self, site);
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

    pub fn end_group(&self, site: CallSite) {
        let Some(group) = self.task().group.get() else { return };
        let region = (tool::is_observed() && !group.is_hidden).then(|| tool::await_group(self, site));
        self.await_descendants(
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
            _ = group.reductions.set(reductions);
            group.on_end.replace(on_end);
        }
    }

    /// This thread's copy of the reduction variable that `address` is the original or a copy of, and the original.
    #[inline]
    pub fn reduction_copy(&self, address: usize) -> (*mut u8, Option<usize>) {
        let number = self.member().number;
        let found = self.task().groups().find_map(|group| group.reductions.get()?.find(address, number));
        found.unwrap_or_else(|| {
            message::fatal(format_args!("in_reduction names {address:#x}, which no enclosing construct reduces"))
        })
    }
}
