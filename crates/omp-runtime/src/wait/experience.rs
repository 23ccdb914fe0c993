//! What a thread concludes from how its waits go. Nothing here reads a clock or acts.

use super::load::age;
use crate::os::usage::ThreadUsage;
use std::cell::Cell;

/// A yield that took longer than this let another thread run.
pub const SWITCH_NANOS: u64 = 1_500;
/// A yield that took longer than this gave a whole time slice away.
pub const SLICE_NANOS: u64 = 700_000;
/// Slices that are lost further apart than this have nothing to do with each other.
const RELATED_NANOS: u64 = 100_000_000;
/// A rival of equal priority gets a slice for every few yields. One of low priority needs more than this many.
const YIELDS_TO_A_WEAK_RIVAL: u32 = 12;
/// For how long a thread watches its share of a core: long enough to span a rival's slice and one of its own.
const WINDOW_NANOS: u64 = 3_000_000;

#[derive(Default)]
pub struct Experience {
    /// A team mate runs on this core, and cannot while this thread spins.
    pub shares_core: Cell<bool>,
    /// How long its last yield took.
    pub last_away: Cell<u64>,
    lost_slice_at: Cell<u64>,
    quick_yields_since: Cell<u32>,
    /// Those of them in which another thread ran, and soon gave the core back.
    handovers_since: Cell<u32>,
    /// Lost slices with few quick yields between them.
    streak: Cell<u32>,
    /// How much of the last window it had a core, in percent.
    share: Cell<u64>,
    window: Cell<Option<Window>>,
    /// Its CPU time for each region or barrier, once that has been measured.
    pub nanos_a_meeting: Cell<Option<u64>>,
}

/// A yield that has taken long.
#[derive(Clone, Copy)]
pub struct LostSlice {
    pub now: u64,
    /// How many of the team's members are likely to be on the core. The time may have gone to one of those.
    pub members_here: u32,
    /// The core was hogged a moment ago.
    pub is_suspect: bool,
}

/// Someone who never yields.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hog {
    /// It may only be taking what it is given.
    Weak,
    Strong,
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
    pub fn note_quick_yield(&self, away: u64) {
        self.handovers_since.update(|count| count.saturating_add(u32::from(away >= SWITCH_NANOS)));
        self.quick_yields_since.update(|count| count.saturating_add(1));
    }

    pub fn note_lost_slice(&self, LostSlice { now, members_here, is_suspect }: LostSlice) -> Option<Hog> {
        let is_related = age(self.lost_slice_at.replace(now), now) < RELATED_NANOS || is_suspect;
        let (quick_yields, handovers) = (self.quick_yields_since.replace(0), self.handovers_since.replace(0));
        // Another team that yields has long stretches of work too, but it also gives the core back.
        let are_others_polite = members_here == 1 && handovers > 0;
        let is_frequent = quick_yields < YIELDS_TO_A_WEAK_RIVAL && is_related && !are_others_polite;
        self.streak.update(|streak| if is_frequent { streak.saturating_add(1) } else { 1 });
        let is_background_job = members_here == 1 && is_related && !is_frequent && handovers <= quick_yields / 32;
        let is_hog = is_background_job || self.streak.get() >= if is_suspect && members_here > 1 { 2 } else { 4 };
        if is_hog {
            self.streak.set(if members_here == 1 { 2 } else { 1 });
        }
        // Mates with long work look like a hog too, but then this thread has its part of that work.
        let is_starved = self.share.get() * u64::from(members_here) < 50;
        is_hog.then_some(if is_frequent && is_starved { Hog::Strong } else { Hog::Weak })
    }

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

    /// After how many lost slices a hog is found, and of which kind.
    fn verdict(quick_yields: u32, members_here: u32, share: u64) -> Option<(u64, Hog)> {
        let experience = Experience { share: Cell::new(share), ..Experience::default() };
        (1..100).find_map(|count| {
            (0..quick_yields).for_each(|_| experience.note_quick_yield(500));
            let slice = LostSlice { now: 1_000_000_000 + count * 4_000_000, members_here, is_suspect: false };
            Some((count, experience.note_lost_slice(slice)?))
        })
    }

    #[test]
    fn lost_slices_tell_a_rival_from_a_busy_mate_and_from_a_background_job() {
        assert_eq!(verdict(2, 1, 1), Some((4, Hog::Strong)));
        assert_eq!(verdict(2, 4, 1), Some((4, Hog::Strong)));
        assert_eq!(verdict(200, 1, 30), Some((2, Hog::Weak)), "a job of low priority");
        assert_eq!(verdict(2, 4, 25), Some((4, Hog::Weak)), "mates with long work");
        assert_eq!(verdict(200, 4, 20), None, "a serial part now and then");
    }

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
