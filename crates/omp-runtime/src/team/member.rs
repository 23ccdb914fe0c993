//! A thread's place in a team.

use super::affinity::Placement;
use super::{FAN, Team, pool, reduce};
use crate::loops::MemberLoops;
use crate::sync::tree::{Node, Seat};
use crate::task::{MemberTasks, TaskRef};
use crate::wait::MemberWaits;
use crossbeam_utils::CachePadded;
use std::any::Any;
use std::cell::Cell;
use std::mem::offset_of;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};

/// How many constructs of each kind a member has met. All members meet the same ones in the same order, so these
/// name a construct without any shared state to set up.
#[derive(Default)]
pub(super) struct Counts {
    pub regions: Cell<u32>,
    pub barriers: Cell<u32>,
    pub singles: Cell<u32>,
    pub shares: Cell<u32>,
}

/// Cells belong to the member's thread, and to the leader between regions.
#[repr(C)]
pub struct Member {
    pub(crate) tasks: MemberTasks,
    pub(crate) team: &'static Team,
    /// The address of its thread's record, for debuggers.
    pub(crate) thread: Cell<usize>,
    /// The region that it last entered. Relaxed: for debuggers, and a hint for mates.
    pub(crate) region: AtomicU64,
    pub(crate) allocator: Cell<usize>,
    pub(super) placement: Cell<Placement>,
    pub(super) counts: Counts,
    pub(super) reducer: reduce::Reducer,
    /// In a cancelled region, the `single` constructs whose data this member will not read any more.
    pub(super) copies_done: AtomicU32,
    /// Memory that the members share for the current worksharing construct.
    pub(super) held: Cell<Option<Arc<dyn Any + Send + Sync>>>,
    pub(super) loops: MemberLoops,

    pub(super) node: Node,
    pub(super) partial: CachePadded<reduce::Offer>,
    pub(super) post: CachePadded<pool::Post>,
}

impl Member {
    /// Adds a member to `team`.
    pub(super) fn add_to(team: &'static Team) {
        let number = team.waits().members.len();
        let member: &'static Self = Box::leak(Box::new(Self {
            tasks: MemberTasks::new(&team.tasks, number),
            team,
            thread: Default::default(),
            region: Default::default(),
            allocator: Default::default(),
            placement: Default::default(),
            counts: Default::default(),
            reducer: Default::default(),
            copies_done: Default::default(),
            held: Default::default(),
            loops: MemberLoops::new(&team.loops, number),
            node: Default::default(),
            partial: Default::default(),
            post: Default::default(),
        }));
        member.tasks.settle();
        team.loops.add_member(&member.loops);
    }

    #[inline(always)]
    pub(super) fn around(waits: &'static MemberWaits) -> &'static Self {
        const _: () = assert!(offset_of!(Member, tasks.waits) == 0);
        // SAFETY: only `add_to` makes the records of the lower layers, each as the first field of the next.
        unsafe { &*(std::ptr::from_ref(waits) as usize as *const Self) }
    }

    /// The member that runs or ran `task`.
    #[inline]
    pub(crate) fn of(task: TaskRef) -> Option<&'static Self> {
        task.member.get().map(|tasks| Self::around(&tasks.waits))
    }

    /// Puts all counters back to zero, between regions.
    pub(super) fn reset(&self, size: u32) {
        let Counts { regions, barriers, singles, shares } = &self.counts;
        [regions, barriers, singles, shares].iter().for_each(|count| count.set(0));
        self.reducer.reset();
        self.loops.reset(size);
        self.node.reset();
        // Relaxed: published by the next fork.
        self.copies_done.store(0, Relaxed);
    }

    #[inline]
    pub(super) fn waits(&self) -> &MemberWaits {
        &self.tasks.waits
    }

    #[inline]
    pub fn number(&self) -> u32 {
        self.waits().number
    }

    #[inline]
    pub fn size(&self) -> u32 {
        self.waits().size.get()
    }

    #[inline]
    pub(super) fn seat(&self) -> Seat<impl Fn(u32) -> &'static Node + use<>, FAN> {
        let team = self.team;
        Seat { number: self.number(), size: self.size(), nodes: move |number| &team.member(number).node }
    }

    /// The line of the tree that the first members share.
    #[inline]
    pub(super) fn first_node(&self) -> &'static Node {
        &self.team.member(1).node
    }

    /// The member whose task met this team's construct.
    pub(crate) fn outer(&self) -> Option<&'static Self> {
        Self::of(self.team.region().parent?)
    }

    /// This member or the enclosing one at nesting level `level`.
    #[inline]
    pub fn ancestor(&'static self, level: u32) -> Option<&'static Self> {
        // Each parallel region adds one level, and any other region is at level 0.
        (0..self.team.level().checked_sub(level)?).try_fold(self, |member, _| member.outer())
    }
}
