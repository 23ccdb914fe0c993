//! Teams: the threads that run a region, and what they do together.

mod affinity;
mod affinity_format;
mod announced;
mod barrier;
mod body;
mod cancel;
mod copyprivate;
mod fork;
mod league;
mod member;
mod participant;
mod pool;
mod reduce;
mod report;
mod single;
mod startup;
mod task_reductions;
mod worker;
mod worksharing;

pub use barrier::TeamSync;
pub use body::{Body, Launch};
pub use fork::{Fork, Request};
pub use league::League;
pub use member::Member;
pub use participant::Participant;
pub(crate) use pool::{Pool, forget_spare_teams};
pub use reduce::{Partial, Reduction};
pub use worksharing::Worksharing;

use crate::config::{Dialect, Icvs, ThreadList};
use crate::loops::TeamLoops;
use crate::os::float_mode::FloatMode;
use crate::sync::signal::Signal;
use crate::task::{TaskRef, TeamTasks};
use crate::wait::{FirstLook, TeamWaits};
use affinity::Placement;
use crossbeam_utils::CachePadded;
use std::cell::Cell;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};

/// The most members that share a cache line of the tree. `docs/performance.md` shows why.
const FAN: u32 = 4;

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
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(crate) struct Region {
    pub parent: Option<TaskRef>,
    /// The team that counts the contention group's threads.
    contention: Option<&'static Team>,
    /// The entry of a `num_threads` list that last set the team size for nested regions.
    thread_list: Option<&'static ThreadList>,
    allocator: usize,
    icvs: Icvs,
    pub level: u32,
    pub active_level: u32,
    depth: u32,
    league_number: u32,
    league_size: u32,
    placement: Placement,
    /// The primary thread's. As in libomp, each member starts with it, and the primary thread gets it back.
    float_mode: Option<FloatMode>,
    kind: Kind,
    dialect: Dialect,
    /// A tool or debugger listened when the region began. All members must agree on that.
    observed: bool,
}

impl Region {
    /// A derived `==` is not inlined, so `other` would be built in memory while the workers wait for the fork.
    #[inline(always)]
    fn is_same_as(&self, other: &Self) -> bool {
        macro_rules! compare {
            ($($field:ident)*) => {{
                let Self { $($field),* } = other;
                $(self.$field == *$field)&&*
            }};
        }
        compare!(parent contention thread_list allocator icvs level active_level depth league_number league_size
            placement float_mode kind dialect observed)
    }
}

/// Like threads, teams are reused and never freed, so a worker may still look for tasks in one whose region has ended.
#[derive(Default)]
#[repr(C)]
pub struct Team {
    pub(crate) tasks: TeamTasks,
    /// Written by the leader between regions, and only when it changes, so that it stays in every cache.
    pub(crate) region: Cell<Region>,
    pub(crate) size: AtomicU32,
    /// The members' counters may disagree. Relaxed: the join orders it.
    needs_reset: AtomicBool,
    loops: TeamLoops,
    pub(crate) lead: CachePadded<Lead>,
    staff: CachePadded<pool::Staff>,
    reductions: CachePadded<reduce::TeamReductions>,
    /// Threads of the contention group beyond its initial one; counted only under a thread limit.
    busy: AtomicU32,
    copy_source: copyprivate::Source,
    shared: Mutex<single::Shared>,
}

/// What only the team's leader uses: the thread that starts its regions, and is their primary thread.
#[derive(Default)]
#[repr(C)]
pub(crate) struct Lead {
    next: Cell<Option<&'static Team>>,
    pub running: Cell<u64>,
    pub return_address: Cell<usize>,
    flags: Cell<ompt::ParallelFlags>,
    /// How much the running region has added to its contention group's `busy`.
    counted: Cell<u32>,
    role: Cell<Role>,
    look_at_join: FirstLook,
}

/// What its leader keeps a team for.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Role {
    /// Regions of one thread.
    #[default]
    Solo,
    /// An application thread's outermost regions. Its workers stay, because their threadprivate data must.
    Outermost,
    /// Nested regions. Between them, other teams may take its workers.
    Nested,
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
    fn waits(&self) -> &TeamWaits {
        &self.tasks.waits
    }

    #[inline]
    fn signal(&self) -> &Signal {
        &self.tasks.waits.signal
    }

    #[inline]
    fn size(&self) -> u32 {
        // Relaxed: published by the fork.
        self.size.load(Relaxed)
    }

    /// `number` is below a size that the team has had.
    #[inline]
    fn member(&self, number: u32) -> &'static Member {
        Member::around(self.waits().members.get(number))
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

    /// Puts all counters back to zero, between regions.
    fn reset(&self) {
        (0..self.size()).for_each(|number| self.member(number).reset(self.size()));
        self.loops.reset();
        self.reductions.reset();
        self.copy_source.reset();
        crate::os::lock(&self.shared).clear();
        // Relaxed, both: published by the next fork.
        self.needs_reset.store(false, Relaxed);
        self.waits().is_cancelled.store(false, Relaxed);
    }
}
