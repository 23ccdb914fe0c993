//! Teams: the threads that run a region, and what they do together.

mod barrier;
mod body;
mod cancel;
mod fork;
mod league;
mod member;
mod reduce;
mod single;
mod staff;

pub use body::{Body, Launch};
pub use fork::{Fork, Request};
pub use league::League;
pub use member::Member;
pub use reduce::{Partial, Reduction};

use crate::Dialect;
use crate::affinity::Placement;
use crate::os::float_mode::FloatMode;
use crate::schedule::Tickets;
use crate::settings::{Icvs, ThreadList};
use crate::sync::signal::{Channels, Signal};
use crate::task::{Overflow, TaskRef};
use crossbeam_utils::CachePadded;
use std::cell::{Cell, RefCell};
use std::sync::Mutex;
use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32, AtomicU64};

/// The most members that share a cache line of the tree. `docs/performance.md` shows why.
pub(crate) const FAN: u32 = 4;

/// The reasons for which members sleep on their team's signal.
pub(crate) mod channel {
    use super::Channels;

    pub const BARRIER: Channels = Channels(1);
    pub const TASKS: Channels = Channels(1 << 1);
    pub const FORK: Channels = Channels(1 << 2);
    pub const JOIN: Channels = Channels(1 << 3);
    /// Workers beyond the team's present size.
    pub const RESERVE: Channels = Channels(1 << 4);
    pub const ALL: Channels = Channels(u32::MAX);

    /// For an event that only one member, or few, can be waiting for.
    #[inline]
    pub fn keyed(key: u32) -> Channels {
        Channels(1 << (16 + key % 16))
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Kind {
    /// Around a whole program, an application thread or a target region.
    #[default]
    Initial,
    Parallel,
    /// Each member is the initial thread of a team of a `teams` construct.
    League,
    /// What a member of a league runs in: thread 0 of 1, at level 0.
    InLeague,
}

/// What the members of a team inherit from the task that met the construct.
#[derive(Clone, Copy, Default, PartialEq)]
#[repr(C)]
pub(crate) struct Region {
    pub parent: Option<TaskRef>,
    /// The team that counts the contention group's threads.
    pub contention: Option<&'static Team>,
    /// The entry of a `num_threads` list that last set the team size for nested regions.
    pub thread_list: Option<&'static ThreadList>,
    pub allocator: usize,
    pub icvs: Icvs,
    pub level: u32,
    pub active_level: u32,
    pub depth: u32,
    pub league_number: u32,
    pub league_size: u32,
    pub placement: Placement,
    /// The primary thread's. As in libomp, each member starts with it, and the primary thread gets it back.
    pub float_mode: Option<FloatMode>,
    pub kind: Kind,
    pub dialect: Dialect,
    /// A tool or debugger listened when the region began. All members must agree on that.
    pub observed: bool,
}

/// Like threads, teams are reused and never freed, so a worker may still look for tasks in one whose region has ended.
#[derive(Default)]
#[repr(C)]
pub struct Team {
    /// Written by the primary thread between regions, and only when it changes, so that it stays in every cache.
    pub(crate) region: Cell<Region>,
    pub(crate) size: AtomicU32,
    pub(crate) members: AtomicPtr<&'static Member>,
    /// Until the team makes a task, its barriers look at no queue.
    pub(crate) has_tasks: AtomicBool,
    pub(crate) is_cancelled: AtomicBool,
    /// The other members stayed behind in the parent of a fork.
    pub(crate) is_abandoned: AtomicBool,
    /// The phase in which a loop or sections construct was last cancelled.
    pub(crate) cancelled_phase: CachePadded<AtomicU64>,
    pub(crate) signal: CachePadded<Signal>,
    pub(crate) tickets: CachePadded<Tickets>,
    pub(crate) overflow: CachePadded<Overflow>,
    pub(crate) tool_data: CachePadded<ompt::Data>,
    pub(crate) lead: CachePadded<Lead>,
    /// Threads of the contention group beyond its initial one; counted only under a thread limit.
    pub(crate) busy: AtomicU32,
    pub(crate) broadcast: AtomicPtr<u8>,
    pub(crate) shared: Mutex<single::Shared>,
}

/// What only the primary thread uses.
#[derive(Default)]
#[repr(C)]
pub(crate) struct Lead {
    pub next: Cell<Option<&'static Team>>,
    pub running: Cell<u64>,
    pub return_address: Cell<usize>,
    pub flags: Cell<ompt::ParallelFlags>,
    /// How much this region has added to its contention group's `busy`.
    pub counted: Cell<u32>,
    /// The members' counters may disagree.
    pub needs_reset: Cell<bool>,
    pub workers: RefCell<Vec<libc::pthread_t>>,
    /// Each table of members that has been published; idle workers may still read the older ones.
    pub tables: RefCell<Vec<Vec<&'static Member>>>,
}

impl PartialEq for Team {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

impl Team {
    #[inline]
    pub(crate) fn region(&self) -> &Region {
        // SAFETY: it is written only between regions or by the one member, and no reference is held then.
        unsafe { &*self.region.as_ptr() }
    }

    #[inline]
    pub fn size(&self) -> u32 {
        // Relaxed: published by the fork.
        self.size.load(Relaxed)
    }

    /// `number` is below a size that the team has had.
    #[inline]
    pub(crate) fn member(&self, number: u32) -> &'static Member {
        // SAFETY: tables only grow, and are never freed. Acquire: pairs with `grow`.
        unsafe { *self.members.load(Acquire).add(number as usize) }
    }

    #[inline]
    pub(crate) fn primary(&self) -> &'static Member {
        self.member(0)
    }

    #[inline]
    pub fn level(&self) -> u32 {
        self.region().level
    }

    #[inline]
    pub fn active_level(&self) -> u32 {
        self.region().active_level
    }

    /// The number of the enclosing team of a `teams` construct, and how many there are.
    #[inline]
    pub fn league(&self) -> (u32, u32) {
        (self.region().league_number, self.region().league_size.max(1))
    }
}
