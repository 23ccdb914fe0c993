//! Tasks.
//!
//! Every task stays on the thread that starts it, and a thread that waits runs other tasks on top of the waiting one.
//! `point.rs` says where that may happen, `record.rs` shows the states of a task's life, and `counting.rs` how its end reaches those who wait for it.

mod bare;
mod counting;
mod depend;
mod detach;
mod finish;
mod forage;
mod group;
mod nesting;
mod point;
mod queues;
mod record;
mod reductions;
mod report;
mod retreat;
mod revocable;
mod search;
mod slab;
mod spawn;
mod taskloop;

pub(crate) use bare::{BARE_MARK, Bare};
pub(crate) use depend::{Node, NodeRef};
pub(crate) use detach::Unfulfilled;
pub use detach::fulfill;
pub use ompt::{Dependence, DependenceKind};
pub(crate) use point::SchedulingPoint;
pub(crate) use queues::{MemberTasks, Queue, TeamTasks};
pub use record::{Flags, NewTask};
pub(crate) use record::{Task, TaskRef};
pub use reductions::{ReductionVariable, Reductions};
pub(crate) use revocable::watch_cancelled_events;
pub use taskloop::{Grain, Taskloop};

use crate::config::Icvs;
use crate::events::{Actor, OpenWork, ToolTask, Wait};
use crate::wait::Waiter;
use std::cell::Cell;
use std::ptr::NonNull;
use std::sync::atomic::{Ordering, compiler_fence};

/// A thread as the maker and runner of tasks. It is never freed, and other threads touch only its slab's mailbox.
#[repr(C)]
pub struct Scheduler {
    pub(crate) waiter: Waiter,
    pub(crate) task: Cell<TaskRef>,
    /// The innermost of the tasks that run on top of `task` without a record.
    pub(crate) bare: Cell<Option<NonNull<Bare>>>,
    /// The thread-local word that points here.
    pub(crate) slot: Cell<*mut usize>,
    /// From 1, and small.
    pub(crate) id: u32,
    /// Deep tasks to run before it next looks for finished ancestors.
    until_pruning: Cell<u32>,
    stack: nesting::StackRoom,
    spare_tables: depend::SpareTables,
    slab: slab::Slab,
}

impl Scheduler {
    pub(crate) fn new(id: u32, member: &'static MemberTasks) -> Self {
        Self {
            waiter: Waiter::new(&member.waits),
            task: Cell::new(member.implicit_task()),
            bare: Cell::new(None),
            slot: Cell::new(std::ptr::null_mut()),
            id,
            until_pruning: Cell::new(counting::PRUNING_INTERVAL),
            stack: Default::default(),
            spare_tables: Default::default(),
            slab: Default::default(),
        }
    }

    /// For a thread that ends: gives back the memory that it keeps for future tasks.
    pub(crate) fn clear(&self) {
        self.stack.forget();
        self.slab.empty();
        self.spare_tables.clear();
    }

    #[inline(always)]
    pub(crate) fn member(&self) -> &'static MemberTasks {
        MemberTasks::around(self.waiter.member.get())
    }

    #[inline(always)]
    pub(crate) fn team(&self) -> &'static TeamTasks {
        self.member().team()
    }

    #[inline(always)]
    pub(crate) fn task(&self) -> TaskRef {
        self.task.get()
    }

    /// A signal handler that interrupts this finds one task or the other, each complete.
    #[inline]
    pub(crate) fn switch_to(&self, task: TaskRef) {
        compiler_fence(Ordering::Release);
        self.task.set(task);
        compiler_fence(Ordering::SeqCst);
    }

    /// Goes on with `task`, as the member that runs it.
    #[inline]
    pub(crate) fn resume(&self, member: &'static MemberTasks, task: TaskRef) {
        self.waiter.member.set(&member.waits);
        self.switch_to(task);
    }

    /// The current task's control variables.
    #[inline]
    pub fn icvs(&self) -> Icvs {
        self.task().icvs.get()
    }

    #[inline]
    pub fn update_icvs(&self, change: impl FnOnce(&mut Icvs)) {
        let mut icvs = self.icvs();
        change(&mut icvs);
        self.task().icvs.set(icvs);
    }

    /// The current task's private data, as its maker saw it.
    #[inline]
    pub fn task_data(&self) -> *mut u8 {
        self.task().data()
    }

    /// Tells the current task from all others that are alive.
    #[inline]
    pub fn task_address(&self) -> usize {
        self.task().address()
    }
}

impl Actor for Scheduler {
    #[inline]
    fn parallel_data(&self) -> &ompt::Data {
        &self.team().tool_data
    }

    #[inline]
    fn current_task(&self) -> &ToolTask {
        // SAFETY: a task's record lives at least as long as it is the current task, and events end before it does.
        unsafe { &self.task().0.as_ref().tool }
    }

    fn implicit_task_data(&self) -> &ompt::Data {
        &self.member().implicit.tool.data
    }

    fn current_function(&self) -> usize {
        self.task().function.get()
    }

    fn current_wait(&self) -> &Cell<Wait> {
        &self.waiter.wait
    }

    #[inline]
    fn open_work(&self) -> &Cell<Option<OpenWork>> {
        &self.member().open_work
    }

    fn team_id(&self) -> usize {
        std::ptr::from_ref(self.team()) as usize
    }

    fn task_id(&self) -> usize {
        self.task_address()
    }

    fn group_id(&self) -> usize {
        self.task().group_address()
    }
}
