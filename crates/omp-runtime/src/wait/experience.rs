//! What a thread concludes from how its waits go. Nothing here reads a clock or acts.

use super::hogs::SWITCH_NANOS;
use super::load::age;
use crate::os::usage::ThreadUsage;
use std::cell::Cell;

/// For how long a thread watches its share of a core: long enough to span a rival's slice and one of its own.
const WINDOW_NANOS: u64 = 3_000_000;

#[derive(Default)]
pub struct Experience {
    /// A team mate runs on this core, and cannot while this thread spins.
    pub shares_core: Cell<bool>,
    /// How long its last yield took.
    pub last_away: Cell<u64>,
    /// How much of the last window it had a core, in percent.
    pub share: Cell<u64>,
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
    /// For one of a pair on one core: whether their two switches at each meeting take longer than their work.
    pub fn mostly_switches(&self) -> bool {
        self.last_away.get() < 3 * SWITCH_NANOS && self.nanos_a_meeting.get().is_some_and(|nanos| nanos < SWITCH_NANOS)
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

    /// Ends a window and opens the next. True if it shows that strangers took much of the core.
    pub fn note_reading(&self, usage: ThreadUsage, phase: u64, now: u64) -> bool {
        let next = Window { opened_at: now, usage, phase, sleeps: 0, slept_nanos: 0, is_spoilt: false };
        let Some(window) = self.window.replace(Some(next)) else { return false };
        let used = usage.cpu_nanos.saturating_sub(window.usage.cpu_nanos);
        let recent = used / age(window.phase, phase).max(1);
        let usual = self.nanos_a_meeting.get().map_or(recent, |usual| (3 * usual + recent.min(8 * usual + 1)) / 4);
        self.nanos_a_meeting.set(Some(usual));

        let awake = age(window.opened_at, now).saturating_sub(window.slept_nanos);
        self.share.set(100 * used / awake.max(1));
        let has_blocked = usage.blocks.wrapping_sub(window.usage.blocks) > window.sleeps;
        let is_robbed = usage.preemptions > window.usage.preemptions && used < awake - awake / 4;
        is_robbed && !window.is_spoilt && !has_blocked && awake > WINDOW_NANOS / 3
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_time_that_strangers_took_counts_as_robbed() {
        let is_robbed = |cpu_nanos, blocks, preemptions, slept: Option<u64>| {
            let experience = Experience::default();
            experience.note_reading(ThreadUsage::default(), 0, 0);
            slept.into_iter().for_each(|nanos| experience.note_sleep(nanos));
            experience.note_reading(ThreadUsage { cpu_nanos, blocks, preemptions }, 100, 4_000_000)
        };
        assert!(is_robbed(2_000_000, 0, 1, None));
        assert!(!is_robbed(3_900_000, 0, 1, None));
        assert!(!is_robbed(2_000_000, 0, 0, None), "a hypervisor took it");
        assert!(!is_robbed(2_000_000, 1, 1, Some(2_000_000)), "it slept in a wait");
        assert!(!is_robbed(2_000_000, 1, 1, None), "the program blocked");
    }
}
