//! A thread's place in a team.

use super::{FAN, Team};
use crate::affinity::Placement;
use crate::schedule::{Cursor, Doacross, Progress};
use crate::sync::batch::Batch;
use crate::sync::tree::{Node, Seat};
use crate::task::{Queue, Task, TaskRef, Thief};
use crate::thread::Thread;
use crossbeam_utils::CachePadded;
use std::cell::Cell;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};

/// How many constructs of each kind a member has met. All members meet the same ones in the same order, so these
/// name a construct without any shared state to set up.
#[derive(Default)]
pub(crate) struct Counts {
    pub regions: Cell<u32>,
    pub barriers: Cell<u32>,
    pub singles: Cell<u32>,
    pub reductions: Cell<u32>,
    pub shares: Cell<u32>,
    pub tickets: Cell<u64>,
    pub ordered_chunks: Cell<u64>,
    pub doacross_iterations: Cell<u64>,
}

/// Cells belong to the member's thread, and to the primary thread between regions.
#[repr(C)]
pub struct Member {
    pub(crate) task: Task,
    pub(crate) team: &'static Team,
    pub(crate) number: u32,
    pub(crate) size: Cell<u32>,
    pub(crate) thread: Cell<Option<&'static Thread>>,
    /// Changes at each barrier and region; tasks carry it, so that none is run on the wrong side of a barrier.
    pub(crate) phase: Cell<u64>,
    pub(crate) region: Cell<u64>,
    pub(crate) allocator: Cell<usize>,
    pub(crate) placement: Cell<Placement>,
    pub(crate) moved_at: Cell<u64>,
    pub(crate) counts: Counts,
    pub(crate) cursor: Cursor,
    pub(crate) doacross: Doacross,
    pub(crate) thief: Thief,
    pub(crate) reduction: Cell<super::reduce::Ending>,
    pub(crate) open_work: Cell<Option<crate::tool::OpenWork>>,
    /// Memory that the members share for the current worksharing construct.
    pub(crate) held: Cell<Option<std::sync::Arc<dyn std::any::Any + Send + Sync>>>,

    pub(crate) node: Node,
    pub(crate) cpu: CachePadded<AtomicU32>,
    pub(crate) batch: CachePadded<Batch>,
    /// Whose turn it is in an ordered loop, for this member and the next `FAN - 1`.
    pub(crate) turn: CachePadded<AtomicU64>,
    pub(crate) progress: CachePadded<Progress>,
    pub(crate) partial: CachePadded<super::reduce::Offer>,
    pub(crate) queue: Queue,
}

impl Member {
    pub(super) fn new(team: &'static Team, number: u32) -> &'static Self {
        let member: &'static Self = Box::leak(Box::new(Self {
            task: Task::default(),
            team,
            number,
            size: Cell::new(1),
            thread: Default::default(),
            phase: Cell::new(1),
            region: Default::default(),
            allocator: Default::default(),
            placement: Default::default(),
            moved_at: Default::default(),
            counts: Default::default(),
            cursor: Default::default(),
            doacross: Default::default(),
            thief: Default::default(),
            reduction: Default::default(),
            open_work: Default::default(),
            held: Default::default(),
            node: Default::default(),
            cpu: CachePadded::new(AtomicU32::new(u32::MAX)),
            batch: Default::default(),
            turn: Default::default(),
            progress: Default::default(),
            partial: Default::default(),
            queue: Default::default(),
        }));
        member.task.member.set(Some(member));
        member
    }

    /// Puts all counters back to zero, between regions.
    pub(super) fn reset(&self) {
        let Counts { regions, barriers, singles, reductions, shares, tickets, ordered_chunks, doacross_iterations } =
            &self.counts;
        [regions, barriers, singles, reductions, shares].iter().for_each(|count| count.set(0));
        [tickets, ordered_chunks, doacross_iterations].iter().for_each(|count| count.set(0));
        self.cursor.drop_batch(&self.batch);
        self.node.reset();
        // Relaxed: published by the next fork.
        self.turn.store(0, Relaxed);
        self.progress.reset();
    }

    #[inline]
    pub fn number(&self) -> u32 {
        self.number
    }

    #[inline]
    pub fn size(&self) -> u32 {
        self.size.get()
    }

    #[inline]
    pub(crate) fn implicit_task(&'static self) -> TaskRef {
        TaskRef::from(&self.task)
    }

    #[inline]
    pub(crate) fn seat(&self) -> Seat<impl Fn(u32) -> &'static Node + use<>, FAN> {
        let team = self.team;
        Seat { number: self.number, size: self.size(), nodes: move |number| &team.member(number).node }
    }

    /// The line of the tree that the first members share.
    #[inline]
    pub(super) fn first_node(&self) -> &'static Node {
        &self.team.member(1).node
    }

    /// The member whose task met this team's construct.
    pub(crate) fn outer(&self) -> Option<&'static Self> {
        self.team.region().parent?.member.get()
    }

    /// This member or the enclosing one at nesting level `level`.
    #[inline]
    pub fn ancestor(&'static self, level: u32) -> Option<&'static Self> {
        // Each parallel region adds one level, and any other region is at level 0.
        (0..self.team.level().checked_sub(level)?).try_fold(self, |member, _| member.outer())
    }
}
