//! What a thread concludes from how its waits go. Nothing here reads a clock or acts.

use super::load::age;
use crate::os::usage::ThreadUsage;
use std::cell::Cell;

/// A yield that took longer than this let another thread run.
pub const SWITCH_NANOS: u64 = 1_500;
/// A yield that took longer than this gave a whole time slice away.
const SLICE_NANOS: u64 = 700_000;
/// What a lost slice adds to the suspicion of a hog. Each quick yield takes one off.
const LOST_SLICE: u32 = 12;
const PROOF_OF_HOG: u32 = 2 * LOST_SLICE + 1;
/// For how long a thread watches its share of a core: long enough to span a rival's slice and one of its own.
const WINDOW_NANOS: u64 = 3_000_000;

#[derive(Default)]
pub struct Experience {
    /// A team mate runs on this core, and cannot while this thread spins.
    pub shares_core: Cell<bool>,
    suspicion: Cell<u32>,
    /// The quick yields since the core was last taken to be hogged.
    quick_yields: Cell<u32>,
    window: Cell<Option<Window>>,
    /// Its CPU time for each region or barrier, once that has been measured.
    pub nanos_a_meeting: Cell<Option<u64>>,
}

/// A stretch of time over which a thread compares the CPU time that it got with what it could have used.
#[derive(Clone, Copy)]
struct Window {
    opened_at: u64,
    usage: ThreadUsage,
    phase: u64,
    sleeps: u64,
    slept_nanos: u64,
    /// Its own mates or its own yields took time from it, or it changed cores.
    is_spoilt: bool,
}

impl Experience {
    /// True if the core is hogged. Only a wait's first yield counts against it, since the program may just be busy.
    pub fn note_yield(&self, away: u64, is_first: bool, is_suspect: bool) -> bool {
        if away < SLICE_NANOS {
            self.suspicion.update(|suspicion| suspicion.saturating_sub(1));
            self.quick_yields.update(|count| count.saturating_add(1));
            return false;
        }
        self.spoil_window();
        if is_first {
            self.suspicion.update(|suspicion| suspicion + LOST_SLICE);
        }
        let is_hogged = self.suspicion.get() >= PROOF_OF_HOG || is_suspect && self.quick_yields.get() < 2 * LOST_SLICE;
        if is_hogged {
            self.suspicion.set(0);
            self.quick_yields.set(0);
        }
        is_hogged
    }

    fn change_window(&self, change: impl FnOnce(Window) -> Window) {
        self.window.set(self.window.get().map(change));
    }

    pub fn spoil_window(&self) {
        self.change_window(|window| Window { is_spoilt: true, ..window });
    }

    pub fn note_sleep(&self, nanos: u64) {
        self.change_window(|it| Window { sleeps: it.sleeps + 1, slept_nanos: it.slept_nanos + nanos, ..it });
    }

    pub fn is_reading_due(&self, now: u64) -> bool {
        self.window.get().is_none_or(|window| age(window.opened_at, now) > WINDOW_NANOS)
    }

    /// Ends a window and opens the next. Says whether strangers took much of the core, if the window shows that.
    pub fn note_reading(&self, usage: ThreadUsage, phase: u64, now: u64) -> Option<bool> {
        let next = Window { opened_at: now, usage, phase, sleeps: 0, slept_nanos: 0, is_spoilt: false };
        let window = self.window.replace(Some(next))?;
        let used = usage.cpu_nanos.saturating_sub(window.usage.cpu_nanos);
        let recent = used / age(window.phase, phase).max(1);
        let usual = self.nanos_a_meeting.get().map_or(recent, |usual| (3 * usual + recent.min(8 * usual + 1)) / 4);
        self.nanos_a_meeting.set(Some(usual));

        let awake = age(window.opened_at, now).saturating_sub(window.slept_nanos);
        let has_blocked = usage.blocks.wrapping_sub(window.usage.blocks) > window.sleeps;
        let is_robbed = usage.preemptions > window.usage.preemptions && used < awake - awake / 4;
        (!window.is_spoilt && !has_blocked && awake > WINDOW_NANOS / 3).then_some(is_robbed)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// After how many yields a hog is found, if one in `period` loses a slice.
    fn yields_to_find_hog(period: u32, is_suspect: bool) -> Option<u32> {
        let experience = Experience::default();
        let away = |count: u32| if count.is_multiple_of(period) { 1_400_000 } else { 2_000 };
        (1..10_000).find(|&count| experience.note_yield(away(count), true, is_suspect))
    }

    #[test]
    fn only_frequent_lost_slices_show_a_hog() {
        assert_eq!([1, 4, 100].map(|period| yields_to_find_hog(period, false)), [Some(3), Some(12), None]);
        assert_eq!([4, 100].map(|period| yields_to_find_hog(period, true)), [Some(4), None]);
    }

    #[test]
    fn only_time_that_strangers_took_counts_as_robbed() {
        let verdict = |cpu_nanos, blocks, preemptions, slept: Option<u64>| {
            let experience = Experience::default();
            experience.note_reading(ThreadUsage::default(), 0, 0);
            slept.into_iter().for_each(|nanos| experience.note_sleep(nanos));
            experience.note_reading(ThreadUsage { cpu_nanos, blocks, preemptions }, 100, 4_000_000)
        };
        assert_eq!(verdict(2_000_000, 0, 1, None), Some(true));
        assert_eq!(verdict(3_900_000, 0, 1, None), Some(false));
        assert_eq!(verdict(2_000_000, 0, 0, None), Some(false), "a hypervisor took it");
        assert_eq!(verdict(2_000_000, 1, 1, Some(2_000_000)), Some(false), "it slept in a wait");
        assert_eq!(verdict(2_000_000, 1, 1, None), None, "the program blocked");
    }
}
