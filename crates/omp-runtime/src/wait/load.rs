//! What is known of the demand for the process's cores. All is relaxed: it steers heuristics only.

use crate::config::{self, process};
use crate::os::usage::runnable_threads;
use crossbeam_utils::CachePadded;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering::Relaxed};

static AWAKE_WORKERS: CachePadded<AtomicU32> = CachePadded::new(AtomicU32::new(0));
static CROWDED: CachePadded<AtomicBool> = CachePadded::new(AtomicBool::new(false));
pub(super) static MACHINE: CachePadded<MachineLoad> = CachePadded::new(MachineLoad::new());

/// A survey takes about 5 µs.
const SURVEY_INTERVAL_NANOS: u64 = 2_000_000;
/// For how long it counts that a core was contended: by itself, and while surveys show that the machine is still full.
const MEMORY_NANOS: u64 = 50_000_000;
const CONFIRMED_MEMORY_NANOS: u64 = 1_000_000_000;
const UNKNOWN: u32 = u32::MAX;

/// Whether the runtime has more threads awake than cores, so that a spinner may hold up the thread it waits for.
#[inline]
pub fn is_crowded() -> bool {
    CROWDED.load(Relaxed)
}

pub fn awake_workers() -> u32 {
    AWAKE_WORKERS.load(Relaxed)
}

pub fn count_awake_workers(change: i32) {
    AWAKE_WORKERS.fetch_add(change as u32, Relaxed);
    // Another thread may count between the load and the store, so this repeats until they agree.
    loop {
        let crowded = awake_workers() >= process::cores();
        if crowded == is_crowded() {
            return;
        }
        CROWDED.store(crowded, Relaxed);
    }
}

/// The time since `then`, which another core's clock may put slightly ahead.
#[inline]
pub fn age(then: u64, now: u64) -> u64 {
    now.abs_diff(then)
}

/// The demand from other processes and other application threads.
pub(super) struct MachineLoad {
    /// When a thread last found its core hogged or contended.
    trouble_at: AtomicU64,
    /// When a survey last found room for a whole team, which voids all earlier trouble.
    cleared_at: AtomicU64,
    surveyed_at: AtomicU64,
    /// The cores that others left free at the last two surveys.
    room: [AtomicU32; 2],
}

impl MachineLoad {
    pub const fn new() -> Self {
        let room = [AtomicU32::new(UNKNOWN), AtomicU32::new(UNKNOWN)];
        Self { trouble_at: AtomicU64::new(0), cleared_at: AtomicU64::new(0), surveyed_at: AtomicU64::new(0), room }
    }

    pub fn note_trouble(&self, now: u64) {
        if age(self.trouble_at.load(Relaxed), now) > SURVEY_INTERVAL_NANOS
            || self.is_void(self.trouble_at.load(Relaxed))
        {
            self.trouble_at.store(now, Relaxed);
        }
    }

    pub fn is_void(&self, seen_at: u64) -> bool {
        seen_at <= self.cleared_at.load(Relaxed)
    }

    /// Whether contention that was seen at that time is still to be expected.
    pub fn still_holds(&self, seen_at: u64, now: u64) -> bool {
        let is_confirmed = || self.room().is_some() && age(self.surveyed_at.load(Relaxed), now) < MEMORY_NANOS;
        let age = age(seen_at, now);
        !self.is_void(seen_at) && (age < MEMORY_NANOS || age < CONFIRMED_MEMORY_NANOS && is_confirmed())
    }

    /// Whether nothing that is known of any core can still count.
    pub fn is_calm(&self, now: u64) -> bool {
        let trouble_at = self.trouble_at.load(Relaxed);
        self.is_void(trouble_at) || age(trouble_at, now) > CONFIRMED_MEMORY_NANOS
    }

    pub fn has_trouble(&self, now: u64) -> bool {
        self.still_holds(self.trouble_at.load(Relaxed), now)
    }

    /// The more of two surveys, because a thread that ran for a moment is no rival.
    fn room(&self) -> Option<u32> {
        Some(self.room[0].load(Relaxed).max(self.room[1].load(Relaxed))).filter(|&room| room != UNKNOWN)
    }

    pub fn lacks_room_for(&self, threads: u32) -> bool {
        self.room().is_some_and(|room| room < threads)
    }

    pub fn note_survey(&self, room: Option<u32>, wanted: u32, now: u64) {
        self.surveyed_at.store(now, Relaxed);
        let (room, earlier) = (room.unwrap_or(UNKNOWN), self.room[0].load(Relaxed));
        self.room[0].store(room, Relaxed);
        self.room[1].store(earlier, Relaxed);
        // Rivals that pause for a moment are still there.
        if [room, earlier].iter().all(|room| (wanted..UNKNOWN).contains(room)) {
            self.cleared_at.store(now, Relaxed);
        }
    }

    /// For application threads only: a worker's open file could take the number that its program is about to reuse.
    pub fn survey_if_due(&self, wanted: u32, now: u64) {
        if age(self.surveyed_at.load(Relaxed), now) < SURVEY_INTERVAL_NANOS {
            return;
        }
        let cores = process::cores();
        let room = runnable_threads().and_then(|runnable| match runnable.saturating_sub(awake_workers() + 1) {
            0 => Some(cores),
            // The count is the machine's, and the others may be on processors that this process cannot use.
            others => config::get().whole_machine.map(|processors| processors.saturating_sub(others).min(cores)),
        });
        self.note_survey(room, wanted.min(cores), now);
    }
}

#[test]
fn trouble_lasts_while_the_machine_is_full_and_ends_when_it_has_room() {
    let (load, millis) = (MachineLoad::new(), |count: u64| count * 1_000_000);
    load.note_trouble(millis(10));
    assert_eq!([20, 100].map(|now| load.has_trouble(millis(now))), [true, false]);
    [96, 98].into_iter().for_each(|now| load.note_survey(Some(0), 2, millis(now)));
    assert_eq!([100, 200].map(|now| load.has_trouble(millis(now))), [true, false]);
    load.note_survey(Some(2), 2, millis(100));
    assert!(load.has_trouble(millis(101)));
    load.note_survey(Some(2), 2, millis(102));
    assert!(!load.has_trouble(millis(103)));
}
