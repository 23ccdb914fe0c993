//! Who else wants a core, judged by how long they keep it when it is yielded. Nothing here reads a clock or acts.
//!
//! Only threads that run on the core write to these records. All is relaxed: it steers heuristics only.

use crate::os::clock::{age, next_beat};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// Just under the shortest time slice that Linux gives by default.
const SLICE_NANOS: u64 = 700_000;
/// How far strangers must get ahead of their allowance before they count: more than one slice of 4 ms, which any job
/// may take, and less than two. Measured: waiting for a third cost short jobs a fifth of their speed.
const EXCESS_NANOS: u64 = 6_000_000;
/// Checking a verdict costs up to a slice of 4 ms. That is a twentieth of its first term, and under 1% of its longest.
const FIRST_TERM_NANOS: u64 = 80_000_000;
pub const LONGEST_TERM_NANOS: u64 = 512_000_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Strangers {
    None,
    /// They soon give the core back, as the teams of other processes do.
    Polite,
    /// It keeps the core for a whole time slice.
    Hog,
}

/// A stretch of time that doubles whenever it is needed again soon after its end.
#[derive(Default)]
pub struct Term {
    end: AtomicU64,
    nanos: AtomicU64,
}

impl Term {
    fn is_running(&self, now: u64) -> bool {
        now < self.end.load(Relaxed)
    }

    fn is_recent(&self, now: u64) -> bool {
        now < self.end.load(Relaxed) + self.nanos.load(Relaxed)
    }

    /// False if it is still running.
    pub fn renew(&self, first_nanos: u64, now: u64) -> bool {
        if self.is_running(now) {
            return false;
        }
        let nanos =
            if self.is_recent(now) { LONGEST_TERM_NANOS.min(2 * self.nanos.load(Relaxed)) } else { first_nanos };
        self.nanos.store(nanos, Relaxed);
        // Teams that have stopped yielding are hogs to each other, and find out only if all check at the same time.
        self.end.store(next_beat(now + nanos / 4, nanos), Relaxed);
        true
    }
}

/// The evidence for one kind of stranger.
#[derive(Default)]
struct Case {
    seen_at: AtomicU64,
    /// The time that they have taken beyond their allowance.
    excess: AtomicU64,
    verdict: Term,
}

impl Case {
    /// `allowance` gives the time that they may take for the time that they have left to others.
    fn note(&self, nanos: u64, allowance: impl Fn(u64) -> u64, now: u64) {
        let left_to_others = (now - nanos).saturating_sub(self.seen_at.load(Relaxed));
        self.seen_at.store(now, Relaxed);
        // Half of it is enough to renew a verdict, and no single turn is enough to pass a new one.
        let excess =
            self.excess.load(Relaxed).saturating_sub(allowance(left_to_others)) + nanos.min(EXCESS_NANOS * 2 / 3);
        self.excess.store(excess.min(EXCESS_NANOS), Relaxed);
        if excess >= if self.verdict.is_recent(now) { EXCESS_NANOS / 2 } else { EXCESS_NANOS } {
            self.verdict.renew(FIRST_TERM_NANOS, now);
        }
    }
}

#[derive(Default)]
pub struct Evidence {
    hog: Case,
    polite: Case,
    lost_in_phase: AtomicU64,
    /// When a member last went to sleep here beside a hog, and when two such sleeps were last a whole slice apart.
    slept_at: AtomicU64,
    undisturbed_since: AtomicU64,
}

impl Evidence {
    #[inline]
    pub fn strangers(&self, now: u64) -> Strangers {
        if self.hog.verdict.is_running(now) {
            Strangers::Hog
        } else if self.polite.verdict.is_running(now) {
            Strangers::Polite
        } else {
            Strangers::None
        }
    }

    /// Also true while that verdict is being checked.
    pub fn has_had_hog(&self, now: u64) -> bool {
        self.hog.verdict.is_recent(now)
    }

    /// A hog keeps the core for whole slices. If our members use it for long without such a gap, the hog has left.
    pub fn note_sleep_beside_hog(&self, now: u64) {
        if age(self.slept_at.swap(now, Relaxed), now) > SLICE_NANOS {
            self.undisturbed_since.store(now, Relaxed);
        } else if age(self.undisturbed_since.load(Relaxed), now) > 2 * EXCESS_NANOS {
            self.hog.verdict.end.store(now, Relaxed);
        }
    }

    /// Strangers have had the core for the last `nanos`, which a member in that phase had yielded to them.
    pub fn note_turn(&self, nanos: u64, phase: u64, now: u64) {
        // A rival of equal priority takes half of the time, so a third is allowed.
        let a_third = |others| others / 2;
        if nanos < SLICE_NANOS {
            return self.polite.note(nanos, a_third, now);
        }
        // A long turn says nothing against polite strangers: it may be the serial part of one.
        self.polite.seen_at.fetch_add(nanos, Relaxed);
        if self.lost_in_phase.swap(phase, Relaxed) == phase {
            // The team may only be waiting for serial code, and then loses nothing.
            self.hog.seen_at.store(now, Relaxed);
        } else if self.polite.verdict.is_recent(now) {
            // Other teams have long serial parts too, but a hog takes nearly all that they yield.
            self.hog.note(nanos, |others| 3 * others, now);
        } else {
            self.hog.note(nanos, a_third, now);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const START: u64 = 1 << 40;

    /// The verdict after 500 turns of strangers, with a time in between, in a team that moves on or does not.
    fn verdict(turn_micros: u64, own_micros: u64, phases_a_turn: u64) -> Strangers {
        let (evidence, period) = (Evidence::default(), (turn_micros + own_micros) * 1000);
        (1..=500)
            .for_each(|turn| evidence.note_turn(turn_micros * 1000, 1 + turn * phases_a_turn, START + turn * period));
        evidence.strangers(START + 500 * period)
    }

    #[test]
    fn only_strangers_that_cost_the_team_much_of_its_time_count() {
        assert_eq!(verdict(4000, 50, 1), Strangers::Hog);
        assert_eq!(verdict(4000, 4000, 100), Strangers::Hog);
        assert_eq!(verdict(30, 15, 1), Strangers::Polite);
        assert_eq!(verdict(4000, 50, 0), Strangers::None, "a wait for serial code");
        assert_eq!(verdict(4000, 100_000, 100), Strangers::None, "a job that wakes now and then");
        assert_eq!(verdict(10, 1000, 10), Strangers::None, "the kernel's own threads");
    }

    #[test]
    fn among_polite_teams_a_hog_is_found_and_their_serial_parts_are_none() {
        let verdict = |short_turns: u64| {
            let (evidence, mut now) = (Evidence::default(), START);
            let rounds = (0..50).flat_map(|_| (0..short_turns).map(|_| 30_000).chain([3_000_000]));
            for (phase, nanos) in std::iter::repeat_n(30_000, 400).chain(rounds).enumerate() {
                now += nanos + 15_000;
                evidence.note_turn(nanos, phase as u64, now);
            }
            evidence.strangers(now)
        };
        assert_eq!([5, 60].map(verdict), [Strangers::Hog, Strangers::Polite]);
    }

    #[test]
    fn a_verdict_ends_early_once_sleepers_miss_the_hogs_slices() {
        let verdict = |slice_micros: u64| {
            let (evidence, mut now) = (Evidence::default(), START);
            evidence.hog.verdict.renew(LONGEST_TERM_NANOS, now);
            for sleep in 1..=5000 {
                now += 4000 + if sleep % 1000 == 0 { slice_micros * 1000 } else { 0 };
                evidence.note_sleep_beside_hog(now);
            }
            (evidence.strangers(now), evidence.has_had_hog(now))
        };
        assert_eq!([4000, 0].map(verdict), [(Strangers::Hog, true), (Strangers::None, true)]);
    }

    #[test]
    fn a_hog_that_stays_gets_few_slices_and_one_that_leaves_is_forgotten() {
        let (evidence, mut lost) = (Evidence::default(), 0);
        let end = START + 10_000_000_000;
        for now in (START..end).step_by(4_100_000).filter(|&now| evidence.strangers(now) != Strangers::Hog) {
            lost += 1;
            evidence.note_turn(4_000_000, lost, now + 4_000_000);
        }
        assert!((10..50).contains(&lost), "{lost} slices in ten seconds");
        assert_eq!(evidence.strangers(end + 700_000_000), Strangers::None);
    }
}
