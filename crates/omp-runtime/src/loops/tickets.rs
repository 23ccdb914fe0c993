//! The counter from which dynamic and guided loops are handed out.
//!
//! One counter serves all of a team's loops. Each member adds up the chunks of the loops that it has met, and so knows
//! which tickets belong to the current one. Nothing is set up or torn down, and a member may run any number of
//! `nowait` loops ahead.

use super::{MemberLoops, Mode};
use crate::sync::hints::{GROUP, HintWord};
use crate::wait::stand_back;
use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

/// What a claim takes when it meets no rival.
const CLAIM_NANOS: u64 = 4;
const LONGEST_RETREAT_NANOS: u64 = 8_000;

#[derive(Default)]
pub(super) struct Tickets {
    pub(super) counter: AtomicU64,
    pub(super) batch_hints: HintWord,
}

impl MemberLoops {
    #[inline]
    pub(super) fn begin_claiming(&self) {
        let (cursor, base) = (&self.cursor, self.tickets_met.get());
        let (end, wraps) = base.overflowing_add(cursor.chunks.get());
        self.tickets_met.set(end);
        if wraps {
            std::hint::cold_path();
            self.have_tickets_wrapped.set(true);
        }
        cursor.base.set(base);
        cursor.next.set(0);
        cursor.pace.begin();
        cursor.rivalry.begin();
    }

    /// Claims as many tickets as `wanted` says for the number left, and gives them counted from the loop's first.
    #[inline]
    pub(super) fn claim(&self, wanted: impl Fn(u64) -> u64) -> Option<Range<u64>> {
        self.claim_politely(wanted, |_| None).map(|(tickets, _)| tickets)
    }

    /// Like `claim`, and says whether it met a rival. Tiny chunks run faster on one thread than by passing the
    /// counter's line around. For those, `tiny_claims` says how many claims the tickets left will take, and this thread
    /// leaves the rival about that much time.
    #[inline]
    pub(super) fn claim_politely(
        &self,
        wanted: impl Fn(u64) -> u64,
        tiny_claims: impl Fn(u64) -> Option<u64>,
    ) -> Option<(Range<u64>, bool)> {
        let (cursor, counter) = (&self.cursor, &self.team.tickets.counter);
        let (base, chunks) = (cursor.base.get(), cursor.chunks.get());
        let mut failures = 0;
        // In a large team the counter has always moved, and a failed claim would take its line from everyone.
        if self.size.get() > GROUP {
            // Relaxed: tickets carry no data.
            cursor.next.set(counter.load(Relaxed).wrapping_sub(base));
        }
        while let Some(left @ 1..) = chunks.checked_sub(cursor.next.get()) {
            let (start, count) = (cursor.next.get(), wanted(left).min(left));
            if count == 0 {
                break;
            }
            if failures == 1
                && let Some(claims) = tiny_claims(left)
            {
                stand_back(claims.saturating_add(16).saturating_mul(CLAIM_NANOS).min(LONGEST_RETREAT_NANOS));
            } else if failures > 2 {
                stand_back(16 << failures.min(8));
            }
            let end = start + count;
            // Relaxed: tickets carry no data.
            match counter.compare_exchange(base.wrapping_add(start), base.wrapping_add(end), Relaxed, Relaxed) {
                Ok(_) => {
                    cursor.next.set(end);
                    return Some((start..end, failures > 0));
                }
                Err(now) => cursor.next.set(now.wrapping_sub(base)),
            }
            failures += 1;
        }
        None
    }

    /// Uses up the tickets of a cancelled loop, which all members may leave early.
    pub fn drain(&self) {
        if self.cursor.mode.get() == Mode::Homes {
            self.cursor.next.set(0);
        }
        if matches!(self.cursor.mode.get(), Mode::Single | Mode::Batched | Mode::Homes | Mode::Guided) {
            self.claim(|left| left);
        }
    }
}
