//! One wait: it does what the policy says, and keeps to the protocol of its signal.

use super::policy::{Course, Step};
use super::surroundings::limits;
use super::{Waiter, channel};
use crate::events::Wait;
use crate::os::clock::rough_nanos;
use crate::os::standstill::Sleeper;
use crate::sync::signal::{Channels, Outcome, Signal, Ticket};
use std::time::Duration;

/// Polls between looks at the clock, which cost about as much as one poll with its pause.
const QUICK_POLLS: u32 = 40;
/// Polls at the start of a wait that do not pause, for about 30 ns in all. One pause can take that long, and so does a
/// transfer between close cores.
const EAGER_POLLS: u32 = 60;
pub(super) const FIRST_POLLS: u32 = EAGER_POLLS + QUICK_POLLS;

/// The caller checks its condition, and calls [`pause`](Self::pause) while it does not hold.
pub struct Patience<'a> {
    waiter: &'a Waiter,
    signal: &'a Signal,
    channels: Channels,
    why: Wait,
    /// Ends each sleep after this long, for a caller that watches the time.
    pub longest_sleep: Option<Duration>,
    /// The caller knows that all workers of its team have finished their parts.
    pub are_workers_done: bool,
    polls_left: u32,
    slow: Option<Slow>,
}

/// What a wait needs once it has outlasted its first polls.
struct Slow {
    outer: Wait,
    course: Course,
    ticket: Option<Ticket>,
}

impl<'a> Patience<'a> {
    #[inline]
    pub fn new(waiter: &'a Waiter, signal: &'a Signal, channels: Channels, why: Wait) -> Self {
        let polls_left = Self::first_polls(waiter);
        Self { waiter, signal, channels, why, longest_sleep: None, are_workers_done: false, polls_left, slow: None }
    }

    #[inline]
    fn first_polls(waiter: &Waiter) -> u32 {
        if waiter.is_in_the_way() { 0 } else { FIRST_POLLS }
    }

    #[inline]
    pub fn until(mut self, mut is_done: impl FnMut() -> bool) {
        while !is_done() {
            self.pause();
        }
    }

    #[inline]
    pub fn pause(&mut self) {
        if self.polls_left > 0 {
            self.polls_left -= 1;
            if self.polls_left < QUICK_POLLS {
                std::hint::spin_loop();
            }
        } else {
            self.rest();
        }
    }

    /// Changes the reasons to be woken for, which withdraws an announcement made under others.
    #[inline]
    pub fn listen_to(&mut self, signal: &'a Signal, channels: Channels) {
        if !std::ptr::eq(self.signal, signal) || self.channels != channels {
            (self.signal, self.channels) = (signal, channels);
            if let Some(slow) = &mut self.slow {
                slow.ticket = None;
            }
        }
    }

    /// Starts over, because the thread has found something to do.
    #[inline]
    pub fn reset(&mut self) {
        if let Some(slow) = self.slow.take() {
            self.waiter.wait.set(slow.outer);
        }
        self.polls_left = Self::first_polls(self.waiter);
    }

    /// Whether the thread has given up its core during this wait, or is about to.
    #[inline]
    pub fn has_lasted(&self) -> bool {
        self.slow.as_ref().is_some_and(|slow| slow.course.has_left_core || slow.ticket.is_some())
    }

    /// Whether the next pause sleeps, so that the caller must now look everywhere.
    #[inline]
    pub fn is_drowsy(&self) -> bool {
        self.slow.as_ref().is_some_and(|slow| slow.ticket.is_some())
    }

    /// Whether the caller must not even trust hints: before a sleep for good, and now and then in a wait without sleep.
    #[inline]
    pub fn is_last_look(&self) -> bool {
        let is_due = |slow: &Slow| slow.ticket.map_or(slow.course.is_overdue, |ticket| ticket.is_confirmed);
        self.slow.as_ref().is_some_and(is_due)
    }

    #[inline(never)]
    fn rest(&mut self) {
        let (waiter, now) = (self.waiter, rough_nanos());
        let slow = self.slow.get_or_insert_with(|| {
            waiter.note_arrival(self.channels.0 & channel::FORK.0 != 0, now);
            Slow { outer: waiter.wait.replace(self.why), course: Course::new(now), ticket: None }
        });
        if let Some(ticket) = slow.ticket.take() {
            let is_for_good = ticket.is_confirmed && self.longest_sleep.is_none();
            let _sleeper = (is_for_good && crate::config::get().cancellation).then(Sleeper::new);
            let (outcome, now) = waiter.sleep(now, || self.signal.sleep(ticket, self.channels, self.longest_sleep));
            match outcome {
                Outcome::Notified => slow.course = Course::after_sleep(now),
                Outcome::TimedOut(ticket) => slow.ticket = Some(ticket),
                Outcome::Early => slow.ticket = Some(self.signal.announce(self.channels)),
            }
            return;
        }

        let limits = limits();
        match slow.course.next(waiter.state(self.are_workers_done, now), limits, now) {
            Step::Spin => self.polls_left = QUICK_POLLS,
            Step::Yield => slow.course.note_yield(waiter.yield_core(now), limits, now),
            Step::Sleep => slow.ticket = Some(self.signal.announce(self.channels)),
        }
    }
}

impl Drop for Patience<'_> {
    #[inline]
    fn drop(&mut self) {
        if let Some(slow) = &self.slow {
            self.waiter.wait.set(slow.outer);
        }
    }
}
