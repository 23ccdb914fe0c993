//! The one way in which a thread waits: spin, yield, sleep. `docs/waiting.md` explains it.

mod cores;
mod first_look;
mod patience;
mod placement;
mod policy;
mod quota;
mod strangers;
mod surroundings;

pub use first_look::FirstLook;
pub use patience::Patience;
pub use quota::refresh_quota;

use crate::config;
use crate::events::Wait;
use crate::os::clock::{rough_nanos, rough_nanos_since};
use crate::sync::roster::Roster;
use crate::sync::signal::Signal;
use crossbeam_utils::CachePadded;
use std::cell::Cell;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

/// The reasons for which members sleep.
pub mod channel {
    use crate::sync::signal::Channels;

    pub const COPY: Channels = Channels(1);
    /// The sleeper may run any task.
    pub const TASKS: Channels = Channels(1 << 1);
    /// The sleeper may run only the descendants of its current task.
    pub const DESCENDANTS: Channels = Channels(1 << 2);
    pub const FORK: Channels = Channels(1 << 3);
    pub const JOIN: Channels = Channels(1 << 4);
    pub const REDUCTION: Channels = Channels(1 << 5);
    pub const ALL: Channels = Channels(u32::MAX);
    pub const ALL_KEYED: Channels = Channels(u32::MAX << 16);

    /// Barriers take turns at two channels, so that a member who is late to leave one wakes nobody at the next.
    #[inline]
    pub fn barrier(round: u32) -> Channels {
        Channels(1 << (6 + round % 2))
    }

    /// For an event that only one member, or few, can be waiting for.
    #[inline]
    pub fn keyed(key: u32) -> Channels {
        Channels(1 << (16 + key % 16))
    }
}

/// The start of a team's record: what its members need in order to wait for each other.
///
/// The flags are relaxed. Who sees one reads nothing that the others wrote until the region's join.
#[derive(Default)]
#[repr(C)]
pub struct TeamWaits {
    pub members: Roster<MemberWaits>,
    pub is_cancelled: AtomicBool,
    /// The other members stayed behind in the parent of a fork.
    pub is_abandoned: AtomicBool,
    /// The phase in which a loop or sections construct was last cancelled.
    pub cancelled_phase: CachePadded<AtomicU64>,
    pub signal: CachePadded<Signal>,
}

impl TeamWaits {
    /// Whether a member must not count on the others to come.
    #[inline]
    pub fn is_broken(&self) -> bool {
        self.is_cancelled.load(Relaxed) || self.is_abandoned.load(Relaxed)
    }
}

/// The start of a member's record. Cells belong to the member's thread.
#[repr(C)]
pub struct MemberWaits {
    pub team: &'static TeamWaits,
    pub number: u32,
    pub size: Cell<u32>,
    /// Changes at each barrier and region; tasks carry it, so that none is run on the wrong side of a barrier.
    pub phase: Cell<u64>,
    whereabouts: CachePadded<cores::Whereabouts>,
}

impl MemberWaits {
    pub fn new(team: &'static TeamWaits, number: u32) -> Self {
        Self { team, number, size: Cell::new(1), phase: Cell::new(1), whereabouts: Default::default() }
    }

    fn mate(&self, number: u32) -> &'static Self {
        self.team.members.get(number)
    }

    #[inline]
    pub fn is_worksharing_cancelled(&self) -> bool {
        // Relaxed: a cancellation publishes no data.
        self.team.cancelled_phase.load(Relaxed) == self.phase.get()
    }
}

/// The start of a thread's record.
#[repr(C)]
pub struct Waiter {
    /// The thread's place in its innermost team.
    pub member: Cell<&'static MemberWaits>,
    pub wait: Cell<Wait>,
    /// A mate runs on this thread's core, and cannot while it spins.
    shares_core: Cell<bool>,
    /// The phase in which it last waited in a crowd, and whether its core's other members were waiting already.
    arrived_in: Cell<u64>,
    is_last_here: Cell<bool>,
    /// When it last got its core back, and whether it then worked for longer than a switch takes.
    back_at: Cell<u64>,
    has_worked_long: Cell<bool>,
    /// It got its core back before each of the crowd's other members there had had a turn.
    has_jumped_queue: Cell<bool>,
    pub mover: placement::Mover,
}

impl Waiter {
    pub fn new(member: &'static MemberWaits) -> Self {
        Self {
            member: Cell::new(member),
            wait: Cell::new(Wait::NONE),
            shares_core: Cell::new(false),
            arrived_in: Cell::new(0),
            is_last_here: Cell::new(false),
            back_at: Cell::new(0),
            has_worked_long: Cell::new(false),
            has_jumped_queue: Cell::new(false),
            mover: Default::default(),
        }
    }

    /// Whether its team has more members than there are processors.
    #[inline]
    pub fn is_crowded(&self) -> bool {
        self.member.get().size.get() > config::get().processors
    }

    /// Whether a mate is likely to be waiting for this thread's core.
    #[inline]
    pub fn is_in_the_way(&self) -> bool {
        self.shares_core.get() || self.is_crowded()
    }
}

/// Keeps off a contended cache line for a while.
pub fn stand_back(nanos: u64) {
    stand_back_unless(nanos, || false);
}

#[inline]
pub fn stand_back_unless(nanos: u64, is_over: impl Fn() -> bool) {
    let start = rough_nanos();
    while !is_over() && rough_nanos_since(start) < nanos {
        std::hint::spin_loop();
    }
}
