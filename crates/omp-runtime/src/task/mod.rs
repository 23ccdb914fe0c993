//! Tasks.
//!
//! Every task stays on the thread that starts it, and a thread that waits runs other tasks on top of the waiting one.

mod bare;
mod depend;
mod detach;
mod finish;
mod group;
mod overflow;
mod schedule;
mod slab;
mod spawn;
mod taskloop;

pub(crate) use bare::Bare;
pub use bare::Glimpse;
pub(crate) use depend::SpareTables;
pub use detach::fulfill;
pub use group::{Copies, Reductions};
pub use ompt::{Dependence, DependenceKind};
pub(crate) use overflow::Overflow;
pub(crate) use schedule::{Queue, Thief};
pub(crate) use slab::Slab;
pub use taskloop::{Grain, Taskloop};

use crate::settings::Icvs;
use crate::sync::counts::{Far, Near};
use crate::team::{Member, Region};
use crate::thread::Thread;
use ompt::TaskFlags;
use std::cell::Cell;
use std::ptr::NonNull;
use std::sync::atomic::AtomicU8;

bitflags::bitflags! {
    /// The bits of `ompt_task_flag_t`, and the runtime's own where that has none.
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

        /// Its function takes the thread's number before its argument.
        const TAKES_THREAD = 1 << 8;
        /// It holds values that only its own code destroys, so cancellation may not discard it.
        const MUST_RUN = 1 << 9;
        /// It completes only once its event is fulfilled.
        const DETACHED = 1 << 10;
        const HAS_DESTRUCTOR = 1 << 11;
        const HAS_PRIORITY = 1 << 12;
        /// It has a place in its parent's graph of dependences.
        const HAS_NODE = 1 << 13;
        /// Its parent counts it as a child.
        const COUNTED = 1 << 14;
        /// Its taskgroup counts it.
        const IN_GROUP = 1 << 15;
        /// Its function has returned between two parts, and is to be called again.
        const RESUMES = 1 << 16;
        /// Its code has run.
        const HAS_RUN = 1 << 17;
        /// It has completed, and only descendants keep its record.
        const CLOSED = 1 << 18;
        /// It has taken the place of a finished ancestor.
        const ADOPTED = 1 << 19;
        const HAS_ITERATIONS = 1 << 20;
        /// It is the runtime's own, and stands for many tasks of a taskloop.
        const SHARES_LOOP = 1 << 21;
        /// It runs at once, unless a dependence holds it back.
        const EAGER = 1 << 22;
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
pub struct Task {
    pub(crate) function: Cell<usize>,
    pub(crate) argument: Cell<usize>,
    pub(crate) parent: Cell<Option<TaskRef>>,
    /// The innermost taskgroup.
    pub(crate) group: Cell<Option<group::GroupRef>>,
    pub(crate) flags: Cell<Flags>,
    /// Greater than that of each ancestor.
    pub(crate) depth: Cell<u32>,
    pub(crate) phase: Cell<u32>,
    /// The size allocated for the private data.
    size: Cell<u32>,
    /// The thread that made it, and to whose slab it returns.
    home: Cell<Option<&'static Thread>>,
    /// The task that its thread left to run it; in a free record, the next free one.
    pub(crate) interrupted: Cell<Option<TaskRef>>,

    pub(crate) member: Cell<Option<&'static Member>>,
    pub(crate) icvs: Cell<Icvs>,
    /// Where its thread's queue stood when it began; all that lies above descends from it.
    floor: Cell<u32>,
    near: Near,
    table: Cell<Option<Box<depend::Table>>>,
    node: Cell<Option<depend::NodeRef>>,
    destructor: Cell<usize>,

    far: Far,
    pub(crate) tool_data: ompt::Data,
    pub(crate) frame: ompt::Frame,
    priority: Cell<u32>,
    /// How much of the private data is the compiler's own header.
    header: Cell<u8>,
    /// How many of "its code has run" and "its event is fulfilled" hold.
    completion: AtomicU8,
    /// The first and the end of a taskloop's iterations.
    pub(crate) iterations: Cell<(u64, u64)>,
}

/// A task that is alive: it has not completed, or a descendant has not, or it is an implicit task.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct TaskRef(NonNull<Task>);

impl From<&'static Task> for TaskRef {
    fn from(task: &'static Task) -> Self {
        Self(task.into())
    }
}

impl std::ops::Deref for TaskRef {
    type Target = Task;

    #[inline]
    fn deref(&self) -> &Task {
        // SAFETY: the type's invariant, which the counts in `finish` uphold.
        unsafe { self.0.as_ref() }
    }
}

impl TaskRef {
    /// The private data of an explicit task, aligned to 64 bytes.
    #[inline]
    pub fn data(self) -> *mut u8 {
        self.0.as_ptr().wrapping_add(1).cast()
    }

    /// Tells the task from all others that are alive.
    #[inline]
    pub fn address(self) -> usize {
        self.0.as_ptr() as usize
    }

    /// # Safety
    /// `data` is the [`data`](Self::data) of a task that is alive.
    #[inline]
    pub unsafe fn from_data(data: *mut u8) -> Self {
        // SAFETY: the record lies just before.
        Self(unsafe { NonNull::new_unchecked(data.cast::<Task>().sub(1)) })
    }

    /// The private data without the compiler's header.
    pub(crate) fn memory(self) -> Option<*mut [u8]> {
        let (header, size) =
            (if self.has(Flags::TAKES_THREAD) { self.header.get().into() } else { 0 }, self.size.get() as usize);
        let start = (self.argument.get() + header).max(self.data() as usize);
        let length = (self.data() as usize + size).saturating_sub(start);
        self.has(Flags::EXPLICIT).then(|| std::ptr::slice_from_raw_parts_mut(start as *mut u8, length))
    }

    /// Asks for the record and the start of its data all at once, as they may be in another core's cache.
    #[inline]
    fn prefetched(self) -> Self {
        (0..4).for_each(|line| crate::os::prefetch(self.0.as_ptr().wrapping_byte_add(64 * line)));
        self
    }

    fn descends_from(self, ancestor: Self) -> bool {
        let chain = std::iter::successors(Some(self), |task| task.parent.get());
        chain.into_iter().find(|task| task.depth.get() <= ancestor.depth.get()) == Some(ancestor)
    }
}

impl Task {
    #[inline]
    pub fn has(&self, flags: Flags) -> bool {
        self.flags.get().intersects(flags)
    }

    #[inline]
    pub fn add_flags(&self, flags: Flags) {
        self.flags.set(self.flags.get() | flags);
    }

    #[inline]
    pub fn flags(&self) -> Flags {
        self.flags.get()
    }

    #[inline]
    pub fn function(&self) -> usize {
        self.function.get()
    }

    #[inline]
    pub fn size(&self) -> usize {
        self.size.get() as usize
    }

    #[inline]
    pub fn icvs(&self) -> Icvs {
        self.icvs.get()
    }

    #[inline]
    pub fn update_icvs(&self, change: impl FnOnce(&mut Icvs)) {
        let mut icvs = self.icvs.get();
        change(&mut icvs);
        self.icvs.set(icvs);
    }

    /// Has the function called with `argument` in place of the start of the private data.
    #[inline]
    pub fn set_argument(&self, argument: *mut u8) {
        self.argument.set(argument as usize);
    }

    /// Tells tools that the private data starts with `bytes` of the compiler's own.
    #[inline]
    pub fn set_header(&self, bytes: u8) {
        self.header.set(bytes);
    }

    /// Tells tools which iterations of a taskloop it runs.
    #[inline]
    fn set_iterations(&self, iterations: &std::ops::Range<u64>) {
        if crate::tool::wants_chunks() {
            self.iterations.set((iterations.start, iterations.end));
            self.add_flags(Flags::HAS_ITERATIONS);
        }
    }

    /// Has `destructor` called, like the task's function, once that has run or been discarded.
    pub fn set_destructor(&self, destructor: usize) {
        self.destructor.set(destructor);
        self.add_flags(Flags::HAS_DESTRUCTOR);
    }

    #[inline]
    pub fn set_priority(&self, priority: i32) {
        if let priority @ 1.. = priority.min(crate::settings::get().max_task_priority as i32) {
            self.priority.set(priority as u32);
            self.add_flags(Flags::HAS_PRIORITY);
        } else {
            self.flags.set(self.flags() - Flags::HAS_PRIORITY);
        }
    }

    /// The member of a task that has begun.
    #[inline]
    pub(crate) fn running_member(&self) -> &'static Member {
        self.member.get().expect("the task has begun")
    }

    #[inline]
    pub(crate) fn begin_implicit(&self, region: &Region, flags: Flags, function: usize, member: &Member) {
        self.function.set(function);
        self.parent.set(region.parent);
        self.group.set(None);
        self.flags.set(flags);
        self.depth.set(region.depth);
        self.icvs.set(region.icvs);
        self.floor.set(member.queue.position());
    }

    #[inline]
    fn is_home(&self, thread: &Thread) -> bool {
        self.home.get().is_some_and(|home| std::ptr::eq(home, thread))
    }
}
