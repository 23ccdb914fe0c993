//! Dynamic loops that need not be monotonic.
//!
//! Chunks start in order. Once they prove short a member claims several at once, and leaves those that it has not
//! started where a team mate can take them, so that long iterations run side by side wherever they lie.

use super::Mode;
use crate::os::clock::{rough_nanos, rough_nanos_since};
use crate::os::fence_all_threads;
use crate::team::Member;
use crate::thread::Thread;
use crate::wait::{is_crowded, stand_back, stand_back_unless};
use ompt::CancelFlags;
use std::cell::Cell;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// How long a batch should last in a team of up to eight.
const BATCH_NANOS: u64 = 4_000;
/// A batch this short is not worth sharing out at the end of a loop.
const UNSHARED_NANOS: u64 = 400;
const LONGEST_BATCH: u64 = 2048;
/// A batch that outlasts its aim this many times is held up.
const OVERDUE: u64 = 5;
/// What an interval measures with nothing in it.
const CLOCK_NANOS: u64 = 20;
/// One chunk says little of the next ones, so batches grow by at most this factor.
const GROWTH: u64 = 64;

/// The kernel has refused the fence that stealing needs.
static CANNOT_STEAL: AtomicBool = AtomicBool::new(false);

/// What a member has seen of the speed of the current loop.
#[derive(Default)]
pub(super) struct Pace {
    /// When it last got chunks, and how many; none yet in this loop if 0.
    claimed_at: Cell<u64>,
    claimed: Cell<u64>,
    /// When it last looked for held-up batches.
    looked_at: Cell<u64>,
}

impl Pace {
    #[inline]
    pub fn begin(&self) {
        self.claimed.set(0);
    }
}

impl Thread {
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
}
