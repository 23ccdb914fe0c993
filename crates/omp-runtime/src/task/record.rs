//! A task's record, and the states of its life.

use super::{MemberTasks, Scheduler, depend, group};
use crate::config::Icvs;
use crate::events::ToolTask;
use crate::sync::completion::Completion;
use crate::sync::counts::{Far, Near};
use ompt::TaskFlags;
use std::cell::Cell;
use std::ptr::NonNull;

/// ```text
/// Free -> New -> Pending -> Running -> Closed -> Free
///          |                  ^  |
///          +-- runs at once --+  +-- Free, if nobody counts it and it leaves no child
/// ```
/// A task that is discarded skips `Running`. Only the thread that makes or runs a task changes its state, until the
/// last user frees it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum State {
    /// In a slab.
    #[default]
    Free,
    /// Its maker is filling it in.
    New,
    /// Its parent counts it, and it waits for a dependence or in a queue.
    Pending,
    /// It is on a thread's stack. That thread counts its children without atomic operations.
    Running,
    /// Its code has run. Descendants, or an event that is yet to come, keep its record.
    Closed,
}

bitflags::bitflags! {
    /// What kind of task it is: the bits of `ompt_task_flag_t`, and the runtime's own where that has none.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    #[repr(transparent)]
    pub struct Flags: u32 {
        const INITIAL = TaskFlags::INITIAL.bits();
        const IMPLICIT = TaskFlags::IMPLICIT.bits();
        const EXPLICIT = TaskFlags::EXPLICIT.bits();
        const TARGET = TaskFlags::TARGET.bits();
        const TASKWAIT = TaskFlags::TASKWAIT.bits();
        const UNDEFERRED = TaskFlags::UNDEFERRED.bits();
        const UNTIED = TaskFlags::UNTIED.bits();
        const FINAL = TaskFlags::FINAL.bits();
        const MERGEABLE = TaskFlags::MERGEABLE.bits();
        /// It both imports and exports dependences. No compiler tells the two apart.
        const TRANSPARENT = TaskFlags::IMPORTING.bits() | TaskFlags::EXPORTING.bits();

        /// Its function takes the thread's number before its argument.
        const TAKES_THREAD = 1 << 8;
        /// It holds values that only its own code destroys, so cancellation may not discard it.
        const MUST_RUN = 1 << 9;
        /// It completes only once its event is fulfilled.
        const DETACHED = 1 << 10;
        const HAS_DESTRUCTOR = 1 << 11;
        const HAS_PRIORITY = 1 << 12;
        /// It runs at once, unless a dependence holds it back.
        const EAGER = 1 << 13;
        /// It is the runtime's own, and stands for many tasks of a taskloop.
        const SHARES_LOOP = 1 << 14;
        const HAS_ITERATIONS = 1 << 15;
        /// Its function has returned between two parts, and is to be called again.
        const RESUMES = 1 << 16;

        /// It has a place in its parent's graph of dependences.
        const HAS_NODE = 1 << 17;
        /// Its taskgroup counts it.
        const IN_GROUP = 1 << 18;
        /// It has taken the place of a finished ancestor, so its parent did not make it.
        const ADOPTED = 1 << 19;
        /// It, or a task on top of it, has put one among its member's ranked tasks.
        const HAS_RANKED = 1 << 20;
        /// Its node is in a family of transparent tasks, and not in its parent's table.
        const IN_FAMILY = 1 << 21;
        /// Cancellation takes back its event.
        const REVOCABLE = 1 << 22;
        /// It is transparent, and younger tasks with dependences wait while it makes its children.
        const HOLDS_BACK = 1 << 23;
    }
}

impl Flags {
    pub(crate) fn for_tool(self) -> TaskFlags {
        TaskFlags::from_bits_truncate(self.bits())
    }
}

/// A task's record, which its private data follows. Cells belong to the creating thread until the task is queued,
/// and then to the thread that runs it.
#[derive(Default)]
#[repr(C, align(64))]
pub(crate) struct Task {
    pub function: Cell<usize>,
    pub(super) argument: Cell<usize>,
    pub parent: Cell<Option<TaskRef>>,
    /// The innermost taskgroup.
    pub group: Cell<Option<group::GroupRef>>,
    pub flags: Cell<Flags>,
    /// Greater than that of each ancestor.
    pub depth: Cell<u32>,
    pub(super) phase: Cell<u32>,
    /// The size allocated for the private data.
    pub(super) size: Cell<u32>,
    /// The thread that made it, and to whose slab it returns.
    pub(super) home: Cell<Option<&'static Scheduler>>,
    /// The task that its thread left to run it; in a free record, the next free one.
    pub interrupted: Cell<Option<TaskRef>>,

    pub member: Cell<Option<&'static MemberTasks>>,
    pub icvs: Cell<Icvs>,
    /// Where its thread's queue stood when it began; all that lies above descends from it.
    pub(super) floor: Cell<u32>,
    pub(super) near: Near,
    pub(super) table: Cell<Option<Box<depend::Table>>>,
    pub node: Cell<Option<depend::NodeRef>>,
    pub(super) priority: Cell<u32>,
    state: Cell<State>,
    /// How much of the private data is the compiler's own header.
    header: Cell<u8>,
    /// Where in the private data the destructor's address lies.
    destructor_offset: Cell<u8>,

    pub(super) far: Far,
    pub tool: ToolTask,
    pub(super) completion: Completion,
    /// The first and the end of a taskloop's iterations. A revocable task keeps its event's handle in the first.
    pub(super) iterations: Cell<(u64, u64)>,
}

const _: () = assert!(size_of::<Task>() == 192);

impl Task {
    #[inline]
    pub(super) fn state(&self) -> State {
        self.state.get()
    }

    #[inline(always)]
    pub(super) fn advance_to(&self, next: State) {
        use State::*;
        let is_legal = matches!(
            (self.state(), next),
            (Free, New)
                | (New, Pending | Running | Free)
                | (Pending, Running | Closed)
                | (Running, Closed | Free)
                | (Closed, Free)
        );
        debug_assert!(is_legal, "a task goes from {:?} to {next:?}", self.state());
        self.state.set(next);
    }

    #[inline]
    pub fn has(&self, flags: Flags) -> bool {
        self.flags.get().intersects(flags)
    }

    #[inline]
    pub(super) fn add_flags(&self, flags: Flags) {
        self.flags.set(self.flags.get() | flags);
    }

    #[inline]
    pub(super) fn remove_flags(&self, flags: Flags) {
        self.flags.set(self.flags.get() - flags);
    }

    /// The member of a task that has begun.
    #[inline]
    pub fn running_member(&self) -> &'static MemberTasks {
        self.member.get().expect("the task has begun")
    }

    /// Makes this the implicit task of a new region, below `parent`.
    #[inline]
    pub fn begin_implicit(&self, parent: Option<TaskRef>, depth: u32, icvs: Icvs, flags: Flags, function: usize) {
        self.function.set(function);
        self.parent.set(parent);
        self.group.set(None);
        self.flags.set(flags);
        self.depth.set(depth);
        self.icvs.set(icvs);
        self.floor.set(self.running_member().queue.position());
        self.state.set(State::Running);
    }

    #[inline]
    pub(super) fn is_home(&self, scheduler: &Scheduler) -> bool {
        self.home.get().is_some_and(|home| std::ptr::eq(home, scheduler))
    }

    #[inline]
    pub(super) fn has_children(&self) -> bool {
        self.near.children(&self.far) > 0
    }

    #[inline]
    pub(super) fn has_table(&self) -> bool {
        // SAFETY: no other reference to the cell's contents exists.
        unsafe { (*self.table.as_ptr()).is_some() }
    }
}

/// A task that is alive: it has not completed, or a descendant has not, or it is an implicit task.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub(crate) struct TaskRef(pub(super) NonNull<Task>);

impl std::ops::Deref for TaskRef {
    type Target = Task;

    #[inline]
    fn deref(&self) -> &Task {
        // SAFETY: the type's invariant, which `counting.rs` upholds.
        unsafe { self.0.as_ref() }
    }
}

impl TaskRef {
    #[inline]
    pub(super) fn data(self) -> *mut u8 {
        self.0.as_ptr().wrapping_add(1).cast()
    }

    #[inline]
    pub fn address(self) -> usize {
        self.0.as_ptr() as usize
    }

    /// # Safety
    /// `data` is the private data of a task that is alive.
    #[inline]
    pub(super) unsafe fn from_data(data: *mut u8) -> Self {
        // SAFETY: the record lies just before.
        Self(unsafe { NonNull::new_unchecked(data.cast::<Task>().sub(1)) })
    }

    /// The private data without the compiler's header.
    pub fn memory(self) -> Option<*mut [u8]> {
        let header = if self.has(Flags::TAKES_THREAD) { self.header.get().into() } else { 0 };
        let start = (self.argument.get() + header).max(self.data() as usize);
        let length = (self.data() as usize + self.size.get() as usize).saturating_sub(start);
        self.has(Flags::EXPLICIT).then(|| std::ptr::slice_from_raw_parts_mut(start as *mut u8, length))
    }

    pub(super) fn destructor(self) -> usize {
        // SAFETY: the contract of `set_destructor_offset`.
        unsafe { self.data().add(self.destructor_offset.get().into()).cast::<usize>().read() }
    }

    /// Asks for the record and the start of its data all at once, as they may be in another core's cache.
    #[inline]
    pub(super) fn prefetched(self) -> Self {
        (0..4).for_each(|line| crate::os::prefetch(self.0.as_ptr().wrapping_byte_add(64 * line)));
        self
    }

    /// The caller holds the lock or guard of the queue that the task is in, which keeps its ancestors from being pruned.
    pub(super) fn descends_from(self, ancestor: Self) -> bool {
        let chain = std::iter::successors(Some(self), |task| task.parent.get());
        chain.into_iter().find(|task| task.depth.get() <= ancestor.depth.get()) == Some(ancestor)
    }
}

/// A task that its maker has yet to start. Starting consumes it, so no handle outlives the record.
#[must_use]
#[repr(transparent)]
pub struct NewTask(pub(super) TaskRef);

impl NewTask {
    /// Its private data, aligned to 64 bytes. This is also the handle that [`from_data`](Self::from_data) takes.
    #[inline]
    pub fn data(&self) -> *mut u8 {
        self.0.data()
    }

    #[inline]
    pub fn size(&self) -> usize {
        self.0.size.get() as usize
    }

    /// What its function will be given.
    #[inline]
    pub fn argument(&self) -> *mut u8 {
        self.0.argument.get() as *mut u8
    }

    /// Takes a task back that a program has been filling in.
    ///
    /// # Safety
    /// `data` is that of a task which this thread has made and not started, and which has no other handle in use.
    #[inline]
    pub unsafe fn from_data(data: *mut u8) -> Self {
        // SAFETY: the caller's contract.
        let task = unsafe { TaskRef::from_data(data) };
        debug_assert_eq!(task.state(), State::New);
        Self(task)
    }

    #[inline]
    pub fn has(&self, flags: Flags) -> bool {
        self.0.has(flags)
    }

    /// Adds those of `flags` that only say when it runs and what tools hear.
    #[inline]
    pub fn add_flags(&self, flags: Flags) {
        let allowed = Flags::UNDEFERRED | Flags::EAGER | Flags::MUST_RUN | Flags::TARGET | Flags::TRANSPARENT;
        self.0.add_flags(flags & allowed);
    }

    /// Tells tools that the private data starts with `bytes` of the compiler's own.
    #[inline]
    pub fn set_header(&self, bytes: u8) {
        self.0.header.set(bytes);
    }

    /// Has a destructor called, like the task's function, once that has run or been discarded.
    ///
    /// # Safety
    /// By the time the task starts, the address of such a function lies at `offset` in its private data.
    pub unsafe fn set_destructor_offset(&self, offset: u8) {
        self.0.destructor_offset.set(offset);
        self.0.add_flags(Flags::HAS_DESTRUCTOR);
    }

    #[inline]
    pub fn set_priority(&self, priority: i32) {
        if let priority @ 1.. = priority.min(crate::config::get().max_task_priority as i32) {
            self.0.priority.set(priority as u32);
            self.0.add_flags(Flags::HAS_PRIORITY);
        } else {
            self.0.remove_flags(Flags::HAS_PRIORITY);
        }
    }

    /// Makes the task wait for an event, also if it is cancelled, and gives the event's handle.
    pub fn event(&self) -> usize {
        self.0.add_flags(Flags::DETACHED);
        self.0.completion.reset();
        self.data() as usize
    }

    #[inline]
    pub(super) fn copy_clauses(&self, model: TaskRef) {
        self.0.destructor_offset.set(model.destructor_offset.get());
        self.0.priority.set(model.priority.get());
        self.0.header.set(model.header.get());
    }
}
