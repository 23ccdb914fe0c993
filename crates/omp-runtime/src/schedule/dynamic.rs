//! Handing out the chunks of dynamic and guided loops.
//!
//! One counter serves all of a team's loops. Each member adds up the chunks of the loops that it has met, and so knows
//! which tickets belong to the current one. Nothing is set up or torn down, and a member may run any number of
//! `nowait` loops ahead.
//!
//! Chunks start in order. Once they prove short a member claims several at once, and leaves those that it has not
//! started where a team mate can take them, so that long iterations run side by side wherever they lie.

use super::Mode;
use crate::Dialect;
use crate::os::clock::{rough_nanos, rough_nanos_since};
use crate::os::fence_all_threads;
use crate::team::Member;
use crate::thread::Thread;
use crate::wait::{is_crowded, stand_back, stand_back_unless};
use ompt::CancelFlags;
use std::cell::Cell;
use std::ops::Range;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::sync::atomic::{AtomicBool, AtomicU64};

/// How long a batch should last in a team of up to eight.
const BATCH_NANOS: u64 = 4_000;
/// A batch this short is not worth sharing out at the end of a loop.
const UNSHARED_NANOS: u64 = 400;
const LONGEST_BATCH: u64 = 2048;
/// A batch that outlasts its aim this many times is held up.
const OVERDUE: u64 = 5;
/// Chunks shorter than this run faster on one thread than by passing the counter's line around.
const TINY_NANOS: u64 = 45;
/// The same for guided chunks, which only get shorter.
const TINY_GUIDED_NANOS: u64 = 150;
/// What an interval measures with nothing in it.
const CLOCK_NANOS: u64 = 20;
/// One chunk says little of the next ones, so batches grow by at most this factor.
const GROWTH: u64 = 64;
/// Reading the clock costs as much as a claim, so chunks that are not tiny are timed only this seldom.
const CLASHES_FOR_A_TIMING: u32 = 32;
const LONGEST_RETREAT_NANOS: u64 = 8_000;

/// The kernel has refused the fence that stealing needs.
static CANNOT_STEAL: AtomicBool = AtomicBool::new(false);

#[derive(Default)]
pub(crate) struct Tickets {
    counter: AtomicU64,
    /// The end of the last loop in which a member took a batch.
    batched_to: AtomicU64,
}

impl Tickets {
    pub fn reset(&self) {
        // Relaxed: published by the next fork.
        self.counter.store(0, Relaxed);
        self.batched_to.store(0, Relaxed);
    }
}

/// What a member has seen of the speed of the current loop.
#[derive(Default)]
pub(super) struct Pace {
    /// When it last got chunks, and how many; none yet in this loop if 0.
    claimed_at: Cell<u64>,
    claimed: Cell<u64>,
    /// When it last looked for held-up batches.
    looked_at: Cell<u64>,
    /// When a claim that met a rival succeeded; 0 if the last one met none.
    contended_at: Cell<u64>,
    /// The last chunk that followed such a claim was tiny.
    was_tiny: Cell<bool>,
    /// How often it may still meet a rival before it times a chunk again.
    untimed_clashes: Cell<u32>,
    /// A guided chunk is what is left, divided by this.
    shares: Cell<u64>,
    /// Iterations to a ticket of a guided loop: its granule, or more if tickets would run out.
    grain: Cell<u64>,
}

impl Pace {
    /// Gives the number of tickets.
    pub fn begin_guided(&self, count: u64, granule: u64, size: u64, dialect: Dialect) -> u64 {
        self.shares.set(if dialect == Dialect::Gnu { size } else { 2 * size });
        self.grain.set(((count >> 48) + 1) * granule);
        if self.grain.get() == 1 { count } else { count.div_ceil(self.grain.get()) }
    }
}

impl Thread {
    #[inline]
    pub(super) fn begin_claiming(&self) {
        let member = self.member();
        let (cursor, base) = (&member.cursor, member.counts.tickets.get());
        member.counts.tickets.set(base.wrapping_add(cursor.chunks.get()));
        cursor.base.set(base);
        cursor.next.set(0);
        cursor.pace.claimed.set(0);
        cursor.pace.contended_at.set(0);
        cursor.pace.untimed_clashes.set(0);
    }

    /// Claims as many tickets as `wanted` says for the number left, and gives them counted from the loop's first.
    #[inline]
    pub(super) fn claim(&self, wanted: impl Fn(u64) -> u64) -> Option<Range<u64>> {
        let member = self.member();
        let (cursor, counter) = (&member.cursor, &member.team.tickets.counter);
        let (base, chunks, contended_at) = (cursor.base.get(), cursor.chunks.get(), cursor.pace.contended_at.get());
        let is_guided = cursor.mode.get() == Mode::Guided;
        let tiny = if is_guided { TINY_GUIDED_NANOS } else { TINY_NANOS };
        if contended_at != 0 {
            cursor.pace.was_tiny.set(rough_nanos_since(contended_at) < tiny);
            cursor.pace.untimed_clashes.set(if cursor.pace.was_tiny.get() { 0 } else { CLASHES_FOR_A_TIMING });
        }
        // At a loop's start the last loop is the best guess. A wrong one costs a single short delay.
        let is_guided_start = is_guided && cursor.next.get() == 0;
        let mut is_tiny = cursor.pace.was_tiny.get() && (contended_at != 0 || is_guided_start);
        let (mut start, mut failures) = (cursor.next.get(), 0);
        let claimed = loop {
            let Some(count @ 1..) = chunks.checked_sub(start).map(|left| wanted(left).min(left)) else { break None };
            let (old, new) = (base.wrapping_add(start), base.wrapping_add(start + count));
            // AcqRel: a doacross loop learns here of the claims before its own.
            match counter.compare_exchange(old, new, AcqRel, Acquire) {
                Ok(_) => break Some(start..start + count),
                Err(now) => start = now.wrapping_sub(base),
            }
            failures += 1;
            if start < chunks && (is_tiny || failures > 2) {
                // The rival needs about this long for what is left, so it does not end up waiting for this thread.
                let halvings = if is_guided { 4 * u64::from((chunks - start).ilog2()) } else { 1 };
                let claims_left = (chunks - start) / count * halvings + 16;
                stand_back(
                    if is_tiny { claims_left.saturating_mul(4) } else { 16 << failures.min(8) }
                        .min(LONGEST_RETREAT_NANOS),
                );
                is_tiny = false;
            }
        };
        cursor.next.set(claimed.as_ref().map_or(start, |claimed| claimed.end));
        if claimed.is_some() && cursor.mode.get() != Mode::Batched && (failures > 0 || contended_at != 0) {
            let is_due = failures > 0 && (is_guided || cursor.pace.untimed_clashes.get() == 0);
            cursor.pace.contended_at.set(if is_due { rough_nanos() } else { 0 });
        }
        claimed
    }

    /// Claims one chunk, unless it is the last, which alone can be short, or a rival calls for a look at the clock.
    #[inline(always)]
    pub(super) fn claim_untimed(&self) -> Option<u64> {
        let member = self.member();
        let (cursor, pace) = (&member.cursor, &member.cursor.pace);
        if cursor.mode.get() != Mode::Single || pace.contended_at.get() != 0 {
            return None;
        }
        let mut number = cursor.next.get();
        while number.saturating_add(1) < cursor.chunks.get() {
            let ticket = cursor.base.get().wrapping_add(number);
            // Relaxed: tickets carry no data.
            match member.team.tickets.counter.compare_exchange(ticket, ticket.wrapping_add(1), Relaxed, Relaxed) {
                Ok(_) => {
                    cursor.next.set(number + 1);
                    return Some(ticket);
                }
                Err(now) => number = now.wrapping_sub(cursor.base.get()),
            }
            pace.untimed_clashes.set(pace.untimed_clashes.get().checked_sub(1)?);
        }
        None
    }

    #[inline(never)]
    pub(super) fn claim_guided(&self) -> Option<Range<u64>> {
        let cursor = &self.member().cursor;
        let (shares, grain, count) = (cursor.pace.shares.get(), cursor.pace.grain.get(), cursor.space.get().count);
        let fewest = if grain == 1 { cursor.length.get() } else { cursor.length.get().div_ceil(grain) };
        let grains = self.claim(|left| left.div_ceil(shares).max(fewest))?;
        Some(grains.start * grain..grains.end.saturating_mul(grain).min(count))
    }

    /// Gets more chunks when the batch is empty, and gives the first of them.
    #[inline(never)]
    pub(super) fn refill_batch(&self) -> Option<u64> {
        let member = self.member();
        let (cursor, pace, size) = (&member.cursor, &member.cursor.pace, u64::from(member.size()));
        let (last, aim) = (pace.claimed.get(), BATCH_NANOS * size.div_ceil(8));
        // The clock decides nothing at the very start and end of a loop.
        let is_timed = last > 0 && cursor.next.get().saturating_add(1) < cursor.chunks.get();
        let now = if is_timed { rough_nanos() } else { pace.claimed_at.get() };
        let elapsed = now.wrapping_sub(pace.claimed_at.get()).saturating_sub(CLOCK_NANOS).max(last);
        // Relaxed: a hint.
        let may_batch = is_timed && elapsed < aim * last && !CANNOT_STEAL.load(Relaxed);
        let (by_time, unshared) = if may_batch {
            ((aim * last / elapsed).min(GROWTH * last), UNSHARED_NANOS * last / elapsed)
        } else {
            (1, 1)
        };

        let mut claimed = None;
        if is_timed && now.wrapping_sub(pace.looked_at.get()) > 4 * OVERDUE * aim {
            pace.looked_at.set(now);
            claimed = self.relieve_stalled_mate(aim);
        }
        // Compilers copy out `lastprivate` variables from the thread whose final chunk was the loop's last. So that
        // chunk is kept back until no mate needs relief.
        let batch =
            |left: u64| by_time.min((left / size).max(unshared)).clamp(1, LONGEST_BATCH).min(left.saturating_sub(1));
        let claimed = claimed.or_else(|| self.claim(batch)).or_else(|| self.await_batches(aim)).or_else(|| {
            cursor.mode.set(Mode::Done);
            self.claim(|_| 1)
        })?;

        let count = claimed.end - claimed.start;
        if count > 1 {
            let (base, tickets) = (cursor.base.get(), &member.team.tickets);
            cursor.filled_to.set(base.wrapping_add(claimed.end));
            member.batch.fill(base.wrapping_add(claimed.start + 1)..cursor.filled_to.get());
            // Relaxed: a hint; who misses it leaves the batch to its owner.
            tickets.batched_to.store(member.counts.tickets.get(), Relaxed);
        }
        pace.claimed.set(count);
        if cursor.next.get().saturating_add(1) < cursor.chunks.get() {
            pace.claimed_at.set(rough_nanos());
            (last == 0).then(|| pace.looked_at.set(pace.claimed_at.get()));
        }
        Some(claimed.start)
    }

    /// The team mates that hold unstarted chunks of this loop, each with the first of those.
    fn mates_with_batches(&self) -> impl Iterator<Item = (&'static Member, u64)> {
        let member = self.member();
        let (base, chunks, size) = (member.cursor.base.get(), member.cursor.chunks.get(), member.size());
        // Relaxed: a hint.
        let any = member.team.tickets.batched_to.load(Relaxed).wrapping_sub(base) as i64 > 0;
        let mates = (1..if any { size } else { 0 }).map(move |step| member.team.member((member.number + step) % size));
        let batches = mates.filter_map(|mate| Some((mate, mate.batch.unstarted()?.start)));
        batches.filter(move |(_, ticket)| ticket.wrapping_sub(base) < chunks)
    }

    /// In the midst of a loop, helps the mate that is furthest behind if it makes no progress.
    #[cold]
    fn relieve_stalled_mate(&self, aim: u64) -> Option<Range<u64>> {
        let base = self.member().cursor.base.get();
        let (mate, ticket) = self.mates_with_batches().min_by_key(|(_, ticket)| ticket.wrapping_sub(base))?;
        let since = rough_nanos();
        while mate.batch.unstarted()?.start == ticket {
            if rough_nanos_since(since) > OVERDUE * aim {
                return self.steal_from(mate);
            }
            stand_back(100);
        }
        None
    }

    /// At the end of a loop, waits for each mate to start all of its batch, and helps one that takes too long.
    fn await_batches(&self, aim: u64) -> Option<Range<u64>> {
        let mut since = None;
        loop {
            let (mate, _) = self.mates_with_batches().next()?;
            // Relaxed: a hint.
            if CANNOT_STEAL.load(Relaxed) || self.is_cancelled(CancelFlags::LOOP) {
                return None;
            }
            if rough_nanos_since(*since.get_or_insert_with(rough_nanos)) > OVERDUE * aim {
                if let Some(stolen) = self.steal_from(mate) {
                    return Some(stolen);
                }
                std::thread::yield_now();
            } else if is_crowded() {
                std::thread::yield_now();
            } else {
                // Each look takes the line from under the owner, so look when it should be done.
                let left = mate.batch.unstarted().map_or(0, |left| left.end.wrapping_sub(left.start));
                stand_back_unless(left.min(LONGEST_BATCH) * 3 / 2, || self.is_cancelled(CancelFlags::LOOP));
            }
        }
    }

    #[cold]
    fn steal_from(&self, mate: &Member) -> Option<Range<u64>> {
        let (base, chunks) = (self.member().cursor.base.get(), self.member().cursor.chunks.get());
        let fence = || {
            let is_done = fence_all_threads();
            // Relaxed: a hint.
            CANNOT_STEAL.store(!is_done, Relaxed);
            is_done
        };
        let tickets = mate.batch.steal(|ticket| ticket.wrapping_sub(base) < chunks, fence)?;
        Some(tickets.start.wrapping_sub(base)..tickets.end.wrapping_sub(base))
    }

    /// Uses up the tickets of a cancelled loop, which all members may leave early.
    pub(crate) fn drain_loop(&self) {
        if matches!(self.member().cursor.mode.get(), Mode::Single | Mode::Batched | Mode::Guided) {
            self.claim(|left| left);
        }
    }
}
