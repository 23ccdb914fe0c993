//! Loops whose chunks are claimed one at a time, so that each member gets its own in rising order: monotonic dynamic
//! loops, sections and guided loops.

use super::{MemberLoops, Mode};
use crate::os::clock::{age, rough_nanos, rough_nanos_since};
use std::cell::Cell;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

/// Chunks shorter than this are best left to one thread.
const TINY_NANOS: u64 = 45;
/// The same for guided chunks, which only get shorter.
const TINY_GUIDED_NANOS: u64 = 150;
/// Reading the clock costs as much as a claim, so chunks that are not tiny are timed only this seldom.
const CLASHES_FOR_A_TIMING: u32 = 32;
/// Guided loops that follow each other faster than this lose more by further claims than they gain in balance.
const SHORT_GUIDED_LOOP_NANOS: u64 = 10_000;
/// A few short loops often prepare a long one, so only this many in a row speak for the next.
const SHORT_LOOPS_FOR_LONG_CHUNKS: u32 = 16;

/// What a member has learnt from meeting rivals at the counter in the current loop.
#[derive(Default)]
pub(super) struct Rivalry {
    /// When a claim that met a rival succeeded, if its chunk is being timed; else 0.
    contended_at: Cell<u64>,
    /// How often it may still meet a rival before it times a chunk again.
    untimed_clashes: Cell<u32>,
    /// The tickets of the guided chunk that it times; 0 until then.
    timed_tickets: Cell<u64>,
    /// Guided chunks of fewer tickets are tiny.
    tiny_tickets: Cell<u64>,
}

impl Rivalry {
    #[inline]
    pub fn begin(&self) {
        self.untimed_clashes.set(0);
        [&self.contended_at, &self.timed_tickets, &self.tiny_tickets].iter().for_each(|cell| cell.set(0));
    }

    #[inline]
    fn take_timing(&self) -> Option<u64> {
        Some(self.contended_at.take()).filter(|&at| at != 0).map(rough_nanos_since)
    }
}

/// How a guided loop is cut.
#[derive(Clone, Copy, Default)]
pub(super) struct Guide {
    /// A chunk is what is left, divided by this.
    shares: u64,
    /// Iterations to a ticket: the loop's granule, or more if tickets would run out.
    grain: u64,
    count: u64,
    began_at: u64,
    /// How many loops before this one were short, in a row.
    short_loops: u32,
}

impl Guide {
    /// The guide for the member's next guided loop. Mates need not agree on the shares, only on the grain.
    #[inline]
    pub fn next(self, count: u64, granule: u64, team_size: u64, now: u64) -> Self {
        let follows_short_loop = age(self.began_at, now) < SHORT_GUIDED_LOOP_NANOS && count / 2 <= self.count;
        let short_loops = if follows_short_loop { self.short_loops.saturating_add(1) } else { 0 };
        // With a member's whole share in the first chunk, a loop whose early iterations are long cannot be evened out.
        let shares = if short_loops >= SHORT_LOOPS_FOR_LONG_CHUNKS { team_size } else { 2 * team_size };
        Self { shares, grain: ((count >> 48) + 1) * granule, count, began_at: now, short_loops }
    }

    #[inline]
    pub fn tickets_for(self, iterations: u64) -> u64 {
        if self.grain == 1 { iterations } else { iterations.div_ceil(self.grain) }
    }
}

impl MemberLoops {
    /// Gives the number of the next chunk.
    #[inline]
    pub(super) fn claim_single(&self) -> Option<u64> {
        let rivalry = &self.cursor.rivalry;
        let is_tiny = rivalry.take_timing().is_some_and(|nanos| {
            rivalry.untimed_clashes.set(if nanos < TINY_NANOS { 0 } else { CLASHES_FOR_A_TIMING });
            nanos < TINY_NANOS
        });
        let (tickets, met_rival) = self.claim_politely(|_| 1, |left| is_tiny.then_some(left))?;
        if met_rival && rivalry.untimed_clashes.get() == 0 {
            rivalry.contended_at.set(rough_nanos());
        }
        Some(tickets.start)
    }

    /// Claims one chunk, unless it is the last, which alone can be short, or a rival calls for a look at the clock.
    #[inline(always)]
    pub(super) fn claim_untimed(&self) -> Option<u64> {
        let (cursor, rivalry) = (&self.cursor, &self.cursor.rivalry);
        if cursor.mode.get() != Mode::Single || rivalry.contended_at.get() != 0 {
            return None;
        }
        let mut number = cursor.next.get();
        while number.saturating_add(1) < cursor.chunks.get() {
            let ticket = cursor.base.get().wrapping_add(number);
            // Relaxed: tickets carry no data.
            match self.team.tickets.counter.compare_exchange(ticket, ticket.wrapping_add(1), Relaxed, Relaxed) {
                Ok(_) => {
                    cursor.next.set(number + 1);
                    return Some(ticket);
                }
                Err(now) => number = now.wrapping_sub(cursor.base.get()),
            }
            rivalry.untimed_clashes.set(rivalry.untimed_clashes.get().checked_sub(1)?);
        }
        None
    }

    /// Gives the iterations of the next chunk.
    #[inline(never)]
    pub(super) fn claim_guided(&self) -> Option<Range<u64>> {
        let (cursor, rivalry, guide) = (&self.cursor, &self.cursor.rivalry, self.cursor.guide.get());
        if let Some(nanos) = rivalry.take_timing() {
            rivalry.tiny_tickets.set(rivalry.timed_tickets.get().saturating_mul(TINY_GUIDED_NANOS) / nanos.max(1));
        }
        let fewest = guide.tickets_for(cursor.length.get());
        let wanted = |left: u64| left.div_ceil(guide.shares).max(fewest);
        // Each halving of what is left takes about `left / wanted` claims, which cost twice a plain one.
        let tiny_claims = |left: u64| {
            (wanted(left) < rivalry.tiny_tickets.get()).then(|| left / wanted(left) * 2 * u64::from(left.ilog2()))
        };
        let (tickets, met_rival) = self.claim_politely(wanted, tiny_claims)?;
        // Each claim makes the rival's next one fail. So that they do not all give way, member 0 times nothing.
        if met_rival && self.number > 0 && rivalry.timed_tickets.get() == 0 {
            rivalry.timed_tickets.set(tickets.end - tickets.start);
            rivalry.contended_at.set(rough_nanos());
        }
        Some(tickets.start * guide.grain..tickets.end.saturating_mul(guide.grain).min(cursor.space.get().count))
    }
}

#[test]
fn guided_chunks_are_long_only_in_a_long_run_of_short_loops() {
    let shares_after = |short_loops: u64, count, nanos_later| {
        let loops = 1..=short_loops;
        let last = loops.fold(Guide::default(), |last, number| last.next(1000, 1, 4, 1_000_000 + number * 1000));
        last.next(count, 1, 4, last.began_at + nanos_later).shares
    };
    assert_eq!(shares_after(100, 1000, 1000), 4);
    assert_eq!(shares_after(3, 1000, 1000), 8);
    assert_eq!(shares_after(100, 100_000, 1000), 8);
    assert_eq!(shares_after(100, 1000, 50_000), 8);
}
