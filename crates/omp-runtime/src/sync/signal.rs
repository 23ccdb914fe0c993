//! Sleeping until a condition may have changed.
//!
//! A waiter calls [`Signal::announce`], checks its condition again, and then sleeps. A waker changes the condition
//! and calls [`Signal::notify`]. If each one's store is visible before its load, then either the waiter sees the
//! change or the waker sees the announcement; and a waker that saw it moves the epoch, so the sleep ends or never
//! begins.
//!
//! The waker is on every hot path, so it does not fence, and its store may still be in flight when it misses an
//! announcement. The waiter makes up for that: its first sleep after announcing is timed, and it checks again before
//! it sleeps for good. That holds for one announcement, so a fresh one starts with a timed sleep again.

use super::primitives::{AtomicU32, Awakening, fence, futex_wait, futex_wake, light_fence};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::time::Duration;

/// A set of reasons to sleep. A notification wakes only the sleepers that share one with it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Channels(pub u32);

impl std::ops::BitOr for Channels {
    type Output = Self;
    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

#[derive(Default)]
pub struct Signal {
    wanted: AtomicU32,
    epoch: AtomicU32,
}

/// A waiter's announcement.
#[derive(Clone, Copy)]
pub struct Ticket {
    epoch: u32,
    /// It has outlasted a timed sleep, so each waker has either seen it or made its own change visible.
    pub is_confirmed: bool,
}

/// How a sleep ended.
#[derive(Clone, Copy)]
pub enum Outcome {
    Notified,
    /// The announcement stands. Check the condition, and sleep again with this ticket.
    TimedOut(Ticket),
    /// A signal handler ran, or the epoch had already moved: announce again.
    Early,
}

/// Longer than a scheduler tick, so that the kernel need not reprogram its timer.
pub const FIRST_SLEEP: Duration = Duration::from_millis(20);

impl Signal {
    pub fn announce(&self, channels: Channels) -> Ticket {
        // Acquire: the waker that made this epoch has already cleared its bits, so it cannot clear ours.
        let ticket = Ticket { epoch: self.epoch.load(Acquire), is_confirmed: false };
        // SeqCst: the announcement comes before the waiter's next look at its condition.
        self.wanted.fetch_or(channels.0, SeqCst);
        fence(SeqCst);
        ticket
    }

    pub fn sleep(&self, ticket: Ticket, channels: Channels, limit: Option<Duration>) -> Outcome {
        let limit = limit.or((!ticket.is_confirmed).then_some(FIRST_SLEEP));
        match futex_wait(&self.epoch, ticket.epoch, channels.0, limit) {
            Awakening::Notified => Outcome::Notified,
            Awakening::TimedOut => Outcome::TimedOut(Ticket { is_confirmed: true, ..ticket }),
            Awakening::Early => Outcome::Early,
        }
    }

    #[inline]
    pub fn is_wanted(&self, channels: Channels) -> bool {
        // Relaxed: the fences order it.
        self.wanted.load(Relaxed) & channels.0 != 0
    }

    #[inline]
    pub fn notify(&self, channels: Channels) {
        light_fence();
        if self.is_wanted(channels) {
            self.wake(channels);
        }
    }

    /// For something that one sleeper can deal with. Wakes one of `first`, or if none of those sleeps, all of `second`.
    #[inline]
    pub fn notify_one(&self, first: Channels, second: Channels) {
        light_fence();
        if self.is_wanted(first | second) {
            self.wake_one(first, second);
        }
    }

    #[cold]
    #[inline(never)]
    fn wake_one(&self, first: Channels, second: Channels) {
        // The bits stay set for the other sleepers. With none in the kernel, some may still be on their way there.
        if !(self.is_wanted(first) && futex_wake(&self.epoch, first.0, 1)) {
            self.wake(first | second);
        }
    }

    #[cold]
    #[inline(never)]
    fn wake(&self, channels: Channels) {
        // Acquire: a sleeper whose bit this clears took its ticket before the epoch moves. Release: see `announce`.
        self.wanted.fetch_and(!channels.0, Acquire);
        self.epoch.fetch_add(1, Release);
        futex_wake(&self.epoch, channels.0, i32::MAX);
    }
}
