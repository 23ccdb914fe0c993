//! When a thief had better stay away, because tasks cost more to hand over than to run. Nothing here reads a clock.

use super::queues::LOOT;
use std::cell::Cell;

/// Tasks shorter than this cost their producer more to hand over than to run.
const TINY_NANOS: u64 = 70;
/// The same for half of a taskloop, whose owner then waits for the thief.
const TINY_SHARE_NANOS: u64 = 1_000;
/// A longer time for each task is not a matter of cache misses.
const SLOWEST_HANDOVER_NANOS: u64 = 800;
const SHORTEST_RETREAT_NANOS: u64 = 500;
const LONGEST_RETREAT_NANOS: u64 = 64_000;
/// Long enough for a short retreat and a wait for a scout.
const JUST_NOW_NANOS: u64 = 8_000;

/// What came of a run of tasks.
#[derive(Default)]
pub(super) struct Haul {
    /// Those that other threads made, and the time in their code.
    pub foreign: u64,
    useful_nanos: u64,
    /// The time that would have made them worth taking.
    worthwhile_nanos: u64,
    pub has_own: bool,
}

impl Haul {
    #[inline]
    pub fn add_foreign(&mut self, nanos: u64, shares_loop: bool) {
        self.foreign += 1;
        self.useful_nanos += nanos.min(u32::MAX.into());
        self.worthwhile_nanos += if shares_loop { TINY_SHARE_NANOS } else { TINY_NANOS };
    }
}

#[derive(Default)]
pub(super) struct Retreat {
    /// It looks for no task until this long after `since`, if that is set.
    nanos: Cell<u64>,
    since: Cell<Option<u64>>,
    /// How long it stayed away after its last poor haul.
    last_nanos: Cell<u64>,
    /// When it last ran out of stolen tasks.
    hauled_at: Cell<u64>,
}

impl Retreat {
    /// How many tasks to take at once. After a poor haul a few are enough to tell whether that has changed.
    #[inline]
    pub fn appetite(&self) -> usize {
        if self.last_nanos.get() > 8 * SHORTEST_RETREAT_NANOS { 2 } else { LOOT }
    }

    #[inline]
    pub fn is_on(&self, now: impl FnOnce() -> u64) -> bool {
        self.since.set(self.since.get().filter(|&since| now().wrapping_sub(since) < self.nanos.get()));
        self.since.get().is_some()
    }

    #[inline]
    pub fn end(&self) {
        self.since.set(None);
    }

    fn begin(&self, now: u64, nanos: u64) {
        self.nanos.set(nanos.clamp(SHORTEST_RETREAT_NANOS, LONGEST_RETREAT_NANOS));
        self.since.set(Some(now));
    }

    pub fn has_just_hauled(&self, now: u64) -> bool {
        now.wrapping_sub(self.hauled_at.get()) < JUST_NOW_NANOS
    }

    /// Each attempt costs the victim a cache miss, so one that got nothing is not repeated at once.
    pub fn note_refusal(&self, now: u64) {
        self.begin(now, 0);
    }

    pub fn note_haul(&self, haul: &Haul, started_at: u64, now: u64) {
        self.hauled_at.set(now);
        // What this thread lost to fetching the tasks, their producer loses to getting the records back.
        let spent = now.wrapping_sub(started_at).min(haul.foreign * SLOWEST_HANDOVER_NANOS);
        if haul.useful_nanos < haul.worthwhile_nanos || !haul.has_own && 2 * haul.useful_nanos < spent {
            self.begin(now, self.last_nanos.get() * 2);
            self.last_nanos.set(self.nanos.get());
        } else {
            self.last_nanos.update(|nanos| nanos / 4);
        }
    }
}

#[test]
fn a_thief_stays_away_ever_longer_from_tiny_tasks_and_returns_for_long_ones() {
    let retreat = Retreat::default();
    let away_after = |nanos| {
        let mut haul = Haul::default();
        haul.add_foreign(nanos, false);
        retreat.note_haul(&haul, 0, nanos + 100);
        (0..).step_by(100).find(|&later| !retreat.is_on(|| nanos + 100 + later)).unwrap()
    };
    assert_eq!([10; 9].map(away_after), [500, 1_000, 2_000, 4_000, 8_000, 16_000, 32_000, 64_000, 64_000]);
    assert_eq!(retreat.appetite(), 2);
    assert_eq!([5_000; 2].map(away_after), [0, 0]);
    assert_eq!(retreat.appetite(), LOOT);
}
