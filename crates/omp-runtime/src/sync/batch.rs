//! A run of loop chunks that one thread has claimed and that others can take from it.
//!
//! The owner takes a chunk with no atomic read-modify-write and no fence. A thief pays for that with a fence on all
//! cores, which is rare: it steals only from an owner that is held up.

use super::guard::Guard;
use super::primitives::{AtomicU64, light_fence};
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

/// Tickets wrap around. All accesses are relaxed: tickets carry no data, and the guard and the fences order them.
#[derive(Default)]
pub struct Batch {
    next: AtomicU64,
    end: AtomicU64,
    guard: Guard,
}

#[inline]
fn count(from: u64, to: u64) -> i64 {
    to.wrapping_sub(from) as i64
}

impl Batch {
    /// Owner only, when `take` has run dry.
    #[inline]
    pub fn fill(&self, tickets: Range<u64>) {
        let _held = self.guard.hold();
        self.next.store(tickets.start, Relaxed);
        self.end.store(tickets.end, Relaxed);
    }

    /// Owner only. `filled_to` is the end that it last gave to `fill`.
    #[inline]
    pub fn take(&self, filled_to: u64) -> Option<u64> {
        let ticket = self.next.load(Relaxed);
        if ticket == filled_to {
            return None;
        }
        self.next.store(ticket.wrapping_add(1), Relaxed);
        light_fence();
        if count(ticket, self.end.load(Relaxed)) > 0 { Some(ticket) } else { self.settle(ticket) }
    }

    #[cold]
    #[inline(never)]
    fn settle(&self, ticket: u64) -> Option<u64> {
        let _held = self.guard.hold();
        if count(ticket, self.end.load(Relaxed)) > 0 {
            return Some(ticket);
        }
        self.next.store(ticket, Relaxed);
        None
    }

    /// The tickets not yet started, as a hint.
    #[inline]
    pub fn unstarted(&self) -> Option<Range<u64>> {
        let tickets = self.next.load(Relaxed)..self.end.load(Relaxed);
        (count(tickets.start, tickets.end) > 0).then_some(tickets)
    }

    /// Takes the later half of the unstarted tickets, if `is_wanted` accepts the first of them. `heavy_fence` acts
    /// as a fence in every thread, or fails.
    pub fn steal(&self, is_wanted: impl Fn(u64) -> bool, heavy_fence: impl FnOnce() -> bool) -> Option<Range<u64>> {
        let _held = self.guard.try_hold()?;
        let Range { start, end } = self.unstarted().filter(|tickets| is_wanted(tickets.start))?;
        let middle = start.wrapping_add(count(start, end) as u64 / 2);
        self.end.store(middle, Relaxed);
        // Either the owner sees the new end, or this sees every ticket that it took under the old one.
        let taken_to = if heavy_fence() { self.next.load(Relaxed) } else { end };
        let cut = middle.wrapping_add(count(middle, taken_to).clamp(0, count(middle, end)) as u64);
        self.end.store(cut, Relaxed);
        (cut != end).then_some(cut..end)
    }
}
