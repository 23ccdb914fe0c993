//! What the program and the command tell each other while the program runs.
//!
//! Python's frames take longer to read than a short region lasts. So a thread that ends a region may post the mailbox,
//! and stand still until the command has read its frames and closed it. It does so a few times early in each region's
//! life, and whenever the command has opened the mailbox.

use crate::storage::Shared;
use crate::system_clocks::now;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::sync::atomic::{AtomicU32, AtomicU64};

/// The command looks at a process every one to three times this many nanoseconds.
pub const PERIOD: u64 = 10_000_000;
/// While a region's time in all lies in this range of nanoseconds, it posts each time that doubles.
const YOUNG_REGION: [u64; 2] = [1 << 17, 1 << 26];
/// The most that such a post stands for, so that regular samples outweigh it.
const YOUNG_NANOS: u64 = 1_000_000;

#[derive(Clone, Copy)]
pub enum State {
    Closed,
    Open,
    Filling,
    Posted,
}

/// The fields of a post are relaxed, as `state` orders them. The others are relaxed as they guard no data.
#[repr(C)]
pub struct Mailbox {
    state: AtomicU32,
    /// Whether the command can read Python's frames.
    pub reads_python: AtomicU32,
    /// The command advances it at each look, from 0.
    pub clock: AtomicU32,
    /// How many lanes there are.
    pub lanes: AtomicU32,
    /// The program has asked for its profile to be written.
    pub wants_flush: AtomicU32,
    /// A post: the thread's lane, the region that it ends, the time that this stands for or 0, and when it was made.
    pub lane: AtomicU64,
    pub region: AtomicU64,
    pub nanos: AtomicU64,
    pub posted_at: AtomicU64,
}

// SAFETY: it has only atomic integers.
unsafe impl Shared for Mailbox {}

impl Mailbox {
    pub fn is(&self, state: State) -> bool {
        // Acquire: pairs with `change`.
        self.state.load(Acquire) == state as u32
    }

    pub fn change(&self, from: State, to: State) -> bool {
        // AcqRel: a post's fields pass from one side to the other with the state.
        self.state.compare_exchange(from as u32, to as u32, AcqRel, Acquire).is_ok()
    }

    pub fn wake(&self) {
        // SAFETY: the word is alive.
        unsafe { libc::syscall(libc::SYS_futex, &self.state, libc::FUTEX_WAKE, i32::MAX) };
    }

    /// Sleeps while the state is `state`, for at most `nanos`, which is less than a second. It may end early.
    pub fn wait_while(&self, state: State, nanos: u64) {
        let timeout = libc::timespec { tv_sec: 0, tv_nsec: nanos as i64 };
        // SAFETY: the word and the timeout are alive.
        unsafe { libc::syscall(libc::SYS_futex, &self.state, libc::FUTEX_WAIT, state as u32, &timeout) };
    }

    /// At the end of an outermost region, with its time in all before and after this run.
    #[inline]
    pub(crate) fn offer_python_frames(&self, lane: usize, region: u64, [before, after]: [u64; 2]) {
        if self.reads_python.load(Relaxed) == 0 {
            return;
        }
        let doublings = |nanos: u64| nanos.clamp(YOUNG_REGION[0], YOUNG_REGION[1]).ilog2();
        let is_young = before == 0 || doublings(before) != doublings(after);
        if self.is(State::Open) && self.change(State::Open, State::Filling) {
            self.post(lane, region, 0);
        } else if is_young && self.change(State::Closed, State::Filling) {
            self.post(lane, region, after.min(YOUNG_NANOS));
        }
    }

    #[cold]
    fn post(&self, lane: usize, region: u64, nanos: u64) {
        self.lane.store(lane as u64, Relaxed);
        self.region.store(region, Relaxed);
        self.nanos.store(nanos, Relaxed);
        self.posted_at.store(now(), Relaxed);
        self.change(State::Filling, State::Posted);
        crate::discreet::discreetly(|| {
            self.wake();
            self.wait_while(State::Posted, PERIOD);
        });
        self.change(State::Posted, State::Closed);
    }
}
