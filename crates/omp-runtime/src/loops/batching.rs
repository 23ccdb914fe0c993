//! How many chunks of a dynamic loop to claim at once. Nothing here reads a clock or acts.

use std::cell::Cell;

/// How long a batch should last in a team of up to eight.
const BATCH_NANOS: u64 = 4_000;
/// A batch this short is not worth sharing out at the end of a loop.
const UNSHARED_NANOS: u64 = 400;
pub const LONGEST_BATCH: u64 = 2048;
/// A batch that outlasts its aim this many times is held up.
const OVERDUE: u64 = 5;
/// What an interval measures with nothing in it.
const CLOCK_NANOS: u64 = 20;
/// One chunk says little of the next ones, so batches grow by at most this factor.
const GROWTH: u64 = 64;

/// Larger teams take longer batches, so that the counter is no busier.
#[inline]
fn aim(members: u64) -> u64 {
    BATCH_NANOS * members.div_ceil(8)
}

/// After how long a mate's batch counts as held up.
#[inline]
pub fn overdue_nanos(members: u64) -> u64 {
    OVERDUE * aim(members)
}

/// What a member has seen of the speed of the current loop.
#[derive(Default)]
pub struct Pace {
    /// When it last got chunks, and how many; none yet in this loop if 0.
    claimed_at: Cell<u64>,
    claimed: Cell<u64>,
    /// When it last looked for held-up batches.
    looked_at: Cell<u64>,
}

/// The chunks that would fill a batch's time, and those that are too few to share.
#[derive(Clone, Copy)]
pub struct Appetite {
    by_time: u64,
    unshared: u64,
}

impl Appetite {
    pub const ONE: Self = Self { by_time: 1, unshared: 1 };

    #[inline]
    pub fn batch(self, left: u64, members: u64) -> u64 {
        self.by_time.min((left / members).max(self.unshared)).clamp(1, LONGEST_BATCH)
    }
}

impl Pace {
    #[inline]
    pub fn begin(&self) {
        self.claimed.set(0);
    }

    #[inline]
    pub fn has_claimed(&self) -> bool {
        self.claimed.get() > 0
    }

    #[inline]
    pub fn note_claim(&self, now: u64, count: u64) {
        if self.claimed.replace(count) == 0 {
            self.looked_at.set(now);
        }
        self.claimed_at.set(now);
    }

    /// For a member that has just finished what it last claimed.
    #[inline]
    pub fn appetite(&self, now: u64, members: u64) -> Appetite {
        let (last, aim) = (self.claimed.get(), aim(members));
        let elapsed = now.wrapping_sub(self.claimed_at.get()).saturating_sub(CLOCK_NANOS).max(last);
        if elapsed >= aim * last {
            return Appetite::ONE;
        }
        Appetite { by_time: (aim * last / elapsed).min(GROWTH * last), unshared: UNSHARED_NANOS * last / elapsed }
    }

    /// Whether it is time to look for mates that are held up.
    #[inline]
    pub fn should_look_round(&self, now: u64, members: u64) -> bool {
        let is_due = now.wrapping_sub(self.looked_at.get()) > 4 * overdue_nanos(members);
        if is_due {
            self.looked_at.set(now);
        }
        is_due
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The first batches of a loop whose chunks each take `nanos`.
    fn batches(nanos: u64, mut left: u64, members: u64) -> [u64; 4] {
        let (pace, mut now, mut appetite) = (Pace::default(), 0, Appetite::ONE);
        [(); 4].map(|()| {
            let count = appetite.batch(left, members);
            pace.note_claim(now, count);
            (now, left) = (now + count * nanos + CLOCK_NANOS, left - count);
            appetite = pace.appetite(now, members);
            count
        })
    }

    #[test]
    fn only_short_chunks_come_in_batches() {
        assert_eq!(batches(5_000, 1_000_000, 2), [1, 1, 1, 1]);
        assert_eq!(batches(100, 1_000_000, 2), [1, 40, 40, 40]);
        assert_eq!(batches(1, 1_000_000, 2), [1, 64, 2048, 2048]);
    }

    #[test]
    fn batches_shrink_towards_the_end() {
        assert_eq!(batches(100, 65, 4), [1, 16, 12, 9]);
    }
}
