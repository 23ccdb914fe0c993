//! Dynamic loops that need not be monotonic.
//!
//! Chunks start in order. Once they prove short a member claims several at once, and leaves those that it has not
//! started where a team mate can take them, so that long iterations run side by side wherever they lie.

use super::batching::{Appetite, LONGEST_BATCH, overdue_nanos};
use super::{MemberLoops, Mode};
use crate::config;
use crate::os::clock::{rough_nanos, rough_nanos_since};
use crate::os::fence_all_threads;
use crate::sync::hints::{GROUP, HintWord, Hints};
use crate::sync::relay::{LINGER_NANOS, UNRELAYED};
use crate::wait::{Waiter, stand_back, stand_back_unless};
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// The kernel has refused the fence that stealing needs. Relaxed: a hint.
static CANNOT_STEAL: AtomicBool = AtomicBool::new(false);

/// In the midst of a loop a member looks at this many batches, those of its nearest mates.
const WATCHED_MATES: usize = 8;

/// Compilers copy out `lastprivate` variables from the thread whose final chunk was the loop's last. So that chunk is
/// kept back until no mate needs relief.
#[inline(always)]
fn batch_size(appetite: Appetite, left: u64, members: u64) -> u64 {
    appetite.batch(left, members).min(left.saturating_sub(1))
}

impl MemberLoops {
    /// Gets more chunks when the batch is empty, and gives the first of them.
    #[inline(never)]
    pub(super) fn refill_batch(&self, waiter: &Waiter) -> Option<u64> {
        let (cursor, pace, members) = (&self.cursor, &self.cursor.pace, u64::from(self.size.get()));
        // The clock decides nothing at the very start and end of a loop.
        let has_more = || cursor.next.get().saturating_add(1) < cursor.chunks.get();
        let (mut appetite, mut claimed) = (Appetite::ONE, None);
        if pace.has_claimed() && has_more() && !CANNOT_STEAL.load(Relaxed) {
            let now = rough_nanos();
            // Only members that have a core compete for the counter, and one that loses its core holds up its batch.
            let rivals = if members > GROUP.into() { members.min(config::get().processors.into()) } else { members };
            appetite = pace.appetite(now, rivals);
            if pace.should_look_round(now, members) {
                claimed = self.relieve_stalled_mate();
            }
        }
        let claimed = claimed.or_else(|| self.claim_or_finish(appetite, waiter))?;

        let count = claimed.end - claimed.start;
        if count > 1 {
            cursor.filled_to.set(cursor.base.get().wrapping_add(claimed.end));
            self.batch.fill(cursor.base.get().wrapping_add(claimed.start + 1)..cursor.filled_to.get());
            self.set_mark(true);
        }
        if has_more() {
            pace.note_claim(rough_nanos(), count);
        }
        Some(claimed.start)
    }

    /// Claims a batch, or else helps its mates with theirs, or else tries for the last chunk. In a large team it leaves
    /// out the steps that a mate of its group has taken for it.
    #[inline]
    fn claim_or_finish(&self, appetite: Appetite, waiter: &Waiter) -> Option<Range<u64>> {
        let (end, counter) = (self.tickets_met.get(), &self.team.tickets.counter);
        let is_relayed = self.size.get() > UNRELAYED && !self.have_tickets_wrapped.get();
        let relay = is_relayed.then(|| &self.mate(self.number / GROUP * GROUP).relay);
        // A mate that has no core is not worth waiting for.
        let linger = |is_over: &dyn Fn() -> bool| stand_back_unless(LINGER_NANOS, || is_over() || waiter.is_crowded());
        let is_spent = relay.is_some_and(|relay| relay.has_reached(counter, end.saturating_sub(1), linger));
        if !is_spent && let Some(batch) = self.claim(|left| batch_size(appetite, left, self.size.get().into())) {
            return Some(batch);
        }
        if let Some(relay) = relay {
            if self.is_marked.take() {
                relay.sign_off(self.hints(), end, linger);
            }
            if relay.is_settled(end) {
                self.cursor.mode.set(Mode::Done);
                return None;
            }
        }
        self.await_batches(waiter).or_else(|| {
            self.cursor.mode.set(Mode::Done);
            let last = self.claim(|_| 1);
            if let Some(relay) = relay {
                relay.settle(end);
            }
            last
        })
    }

    #[inline]
    fn hints(&self) -> Hints<impl Fn(u32) -> &'static HintWord> {
        // The first word lies beside the counter, whose line a member has just fetched whenever it needs the word.
        let words = |first| if first == 0 { &self.team.tickets.batch_hints } else { &*self.mate(first).batch_hints };
        Hints { number: self.number, words }
    }

    #[inline]
    fn set_mark(&self, is_marked: bool) {
        if self.is_marked.replace(is_marked) != is_marked {
            self.hints().flip();
        }
    }

    #[inline]
    pub(super) fn drop_batch(&self) {
        if self.is_marked.get() {
            self.batch.fill(0..0);
            self.cursor.filled_to.set(0);
            self.set_mark(false);
        }
    }

    /// A mate that holds unstarted chunks of this loop, with the number of the first.
    fn holder(&self, number: u32) -> Option<(&'static Self, u64)> {
        let mate = self.mate(number);
        let first = mate.batch.unstarted()?.start.wrapping_sub(self.cursor.base.get());
        (first < self.cursor.chunks.get()).then_some((mate, first))
    }

    /// In the midst of a loop, helps the mate that is furthest behind if it makes no progress.
    #[cold]
    fn relieve_stalled_mate(&self) -> Option<Range<u64>> {
        let mut holders = smallvec::SmallVec::<[_; WATCHED_MATES]>::new();
        self.hints().find(self.size.get(), |number| {
            holders.extend(self.holder(number));
            (holders.len() == WATCHED_MATES).then_some(())
        });
        let (mate, first) = holders.into_iter().min_by_key(|&(_, first)| first)?;
        let since = rough_nanos();
        while self.holder(mate.number)?.1 == first {
            if rough_nanos_since(since) > overdue_nanos(self.size.get().into()) {
                return self.steal_from(mate);
            }
            stand_back(100);
        }
        None
    }

    /// At the end of a loop, waits for each mate to start all of its batch, and helps one that takes too long.
    #[inline(always)]
    fn await_batches(&self, waiter: &Waiter) -> Option<Range<u64>> {
        self.set_mark(false);
        let (mut since, is_cancelled) = (None, || waiter.member.get().is_worksharing_cancelled());
        loop {
            let (mate, _) = self.hints().find(self.size.get(), |number| self.holder(number))?;
            if CANNOT_STEAL.load(Relaxed) || is_cancelled() {
                return None;
            }
            if rough_nanos_since(*since.get_or_insert_with(rough_nanos)) > overdue_nanos(self.size.get().into()) {
                if let Some(stolen) = self.steal_from(mate) {
                    return Some(stolen);
                }
                waiter.make_way();
            } else if waiter.should_make_way() {
                waiter.make_way();
            } else {
                // Each look takes the line from under the owner, so look when it should be done.
                let left = mate.batch.unstarted().map_or(0, |left| left.end.wrapping_sub(left.start));
                stand_back_unless(left.min(LONGEST_BATCH) * 3 / 2, is_cancelled);
            }
        }
    }

    #[cold]
    fn steal_from(&self, mate: &Self) -> Option<Range<u64>> {
        let (base, chunks) = (self.cursor.base.get(), self.cursor.chunks.get());
        let fence = || {
            let is_done = fence_all_threads();
            CANNOT_STEAL.store(!is_done, Relaxed);
            is_done
        };
        let tickets = mate.batch.steal(|ticket| ticket.wrapping_sub(base) < chunks, fence)?;
        Some(tickets.start.wrapping_sub(base)..tickets.end.wrapping_sub(base))
    }
}
