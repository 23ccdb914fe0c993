//! Telling a hog, who never yields, from company that gives the core back. Nothing here reads a clock or acts.

use super::load::age;
use std::cell::Cell;

/// A yield that took longer than this let another thread run.
pub const SWITCH_NANOS: u64 = 1_500;
/// A yield that took longer than this gave a whole time slice away.
pub const SLICE_NANOS: u64 = 700_000;
/// Slices that are lost further apart than this have nothing to do with each other.
const RELATED_NANOS: u64 = 100_000_000;
/// A rival of equal priority gets a slice for every few yields. One of low priority needs more than this many.
const YIELDS_TO_A_WEAK_RIVAL: u32 = 12;
/// Among threads that yield, a hog mostly gets the core before one of them has had this many turns.
const HANDOVERS_TO_ACQUIT: u32 = 4;

/// One thread's record of its yields.
#[derive(Default)]
pub struct HogWatch {
    /// When it last lost a slice.
    lost_at: Cell<u64>,
    quick_yields_since: Cell<u32>,
    /// Those of them in which another thread ran, and soon gave the core back.
    handovers_since: Cell<u32>,
    /// Lost slices with little between them.
    streak: Cell<u32>,
}

/// A yield that has taken long.
#[derive(Clone, Copy)]
pub struct LostSlice {
    pub now: u64,
    pub away: u64,
    /// The thread has lost no other slice in this wait.
    pub is_first_of_wait: bool,
    /// How many of the team's members are likely to be on the core. The time may have gone to one of those.
    pub members_here: u32,
    /// How much of the core the thread has had of late, in percent.
    pub share: u64,
    /// The core was hogged a moment ago.
    pub is_suspect: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hog {
    /// It may only be taking what it is given.
    Weak,
    Strong,
}

/// What has happened from one lost slice to the next.
struct Interval {
    nanos: u64,
    quick_yields: u32,
    handovers: u32,
}

/// What one lost slice suggests.
#[derive(PartialEq, Eq)]
enum Sign {
    /// The thread was only waiting for serial code, so it has lost nothing.
    Idle,
    /// Little came between it and the last.
    Frequent,
    /// Nobody else has wanted the core since the last, for many yields: a job of low priority.
    BackgroundJob,
    /// Such as a long stretch of work in another team that yields.
    Stray,
}

impl LostSlice {
    fn is_alone(&self) -> bool {
        self.members_here == 1
    }

    fn sign(&self, Interval { nanos, quick_yields, handovers }: Interval) -> Sign {
        // Handovers show that others are polite, but not that all are, if they fit into a moment between two slices.
        let is_squeezed = nanos < self.away + self.away / 4;
        let are_others_polite = self.is_alone() && handovers > 0;
        if is_squeezed && self.is_first_of_wait {
            Sign::Frequent
        } else if is_squeezed && are_others_polite {
            Sign::Idle
        } else if nanos >= RELATED_NANOS && !self.is_suspect {
            Sign::Stray
        } else if quick_yields < YIELDS_TO_A_WEAK_RIVAL && !are_others_polite {
            Sign::Frequent
        } else if self.is_alone() && handovers <= quick_yields / 32 {
            Sign::BackgroundJob
        } else {
            Sign::Stray
        }
    }
}

impl HogWatch {
    pub fn note_quick_yield(&self, away: u64) {
        self.handovers_since.update(|count| count.saturating_add(u32::from(away >= SWITCH_NANOS)));
        self.quick_yields_since.update(|count| count.saturating_add(1));
    }

    /// For a thread on a hogged core: what it saw before that verdict cannot overturn it.
    pub fn forget_handovers(&self) {
        self.handovers_since.set(0);
    }

    /// True if all who want the core now seem to take turns at it. A hog must then be proved anew.
    pub fn acquit_if_polite(&self) -> bool {
        let is_polite = self.handovers_since.get() >= HANDOVERS_TO_ACQUIT;
        if is_polite {
            self.streak.set(0);
        }
        is_polite
    }

    pub fn note_lost_slice(&self, slice: LostSlice) -> Option<Hog> {
        // One of its mates may be running serial code, so a wait beside them counts once. That need not be its first
        // yield: a hog gets its turn at every third or so, and the waits can fall into step with that.
        if !slice.is_alone() && !slice.is_first_of_wait {
            return None;
        }
        let nanos = age(self.lost_at.replace(slice.now), slice.now);
        let (quick_yields, handovers) = (self.quick_yields_since.take(), self.handovers_since.take());
        let sign = slice.sign(Interval { nanos, quick_yields, handovers });
        match sign {
            Sign::Idle => return None,
            Sign::Frequent => self.streak.update(|streak| streak.saturating_add(1)),
            Sign::BackgroundJob | Sign::Stray => self.streak.set(1),
        }

        let streak_needed = match (slice.is_suspect, slice.is_alone()) {
            (true, true) if handovers == 0 => 1,
            (true, false) => 2,
            _ => 4,
        };
        if sign != Sign::BackgroundJob && self.streak.get() < streak_needed {
            return None;
        }
        self.streak.set(if slice.is_alone() { 2 } else { 1 });
        // Mates with long work look like a hog too, but then this thread has its part of that work.
        let is_starved = slice.share * u64::from(slice.members_here) < 50;
        Some(if sign == Sign::Frequent && is_starved { Hog::Strong } else { Hog::Weak })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What a thread goes through from one lost slice to the next.
    #[derive(Clone, Copy)]
    struct Round {
        idle_yields: u32,
        handovers: u32,
        /// The time that is not lost.
        nanos: u64,
        is_new_wait: bool,
        members_here: u32,
        share: u64,
        is_suspect: bool,
    }

    const BESIDE_HOG: Round = Round {
        idle_yields: 2,
        handovers: 0,
        nanos: 50_000,
        is_new_wait: true,
        members_here: 1,
        share: 1,
        is_suspect: false,
    };

    /// After how many lost slices a hog is found, and of which kind.
    fn verdict(round: Round) -> Option<(u64, Hog)> {
        let Round { is_new_wait: is_first_of_wait, members_here, share, is_suspect, .. } = round;
        let (watch, away) = (HogWatch::default(), 4_000_000);
        (1..100).find_map(|count| {
            (0..round.idle_yields).for_each(|_| watch.note_quick_yield(500));
            (0..round.handovers).for_each(|_| watch.note_quick_yield(10_000));
            let now = 1_000_000_000 + count * (away + round.nanos);
            let slice = LostSlice { now, away, is_first_of_wait, members_here, share, is_suspect };
            Some((count, watch.note_lost_slice(slice)?))
        })
    }

    #[test]
    fn lost_slices_tell_a_rival_from_a_busy_mate_and_from_a_background_job() {
        let crowd = Round { members_here: 4, ..BESIDE_HOG };
        let seldom = Round { idle_yields: 200, nanos: 2_000_000, share: 20, ..BESIDE_HOG };
        assert_eq!(verdict(BESIDE_HOG), Some((4, Hog::Strong)));
        assert_eq!(verdict(Round { is_suspect: true, ..BESIDE_HOG }), Some((1, Hog::Strong)));
        assert_eq!(verdict(crowd), Some((4, Hog::Strong)));
        assert_eq!(verdict(Round { share: 25, ..crowd }), Some((4, Hog::Weak)), "mates with long work");
        assert_eq!(verdict(seldom), Some((2, Hog::Weak)), "a job of low priority");
        assert_eq!(verdict(Round { members_here: 4, ..seldom }), None, "a serial part now and then");
    }

    #[test]
    fn other_teams_that_yield_are_no_hogs_and_hide_none() {
        for handovers in [1, 3, 40] {
            let among_teams = Round { handovers, ..BESIDE_HOG };
            assert_eq!(verdict(among_teams), Some((4, Hog::Strong)), "{handovers} handovers");
            assert_eq!(verdict(Round { nanos: 3_000_000, ..among_teams }), None, "their serial parts");
            assert_eq!(verdict(Round { is_new_wait: false, ..among_teams }), None, "its own team's serial part");
        }
        assert_eq!(verdict(Round { handovers: 1, members_here: 2, ..BESIDE_HOG }), Some((4, Hog::Strong)));
    }

    #[test]
    fn only_fresh_handovers_acquit() {
        let watch = HogWatch::default();
        let acquits_after = |yields, away| {
            (0..yields).for_each(|_| watch.note_quick_yield(away));
            watch.acquit_if_polite()
        };
        assert!(!acquits_after(100, 500), "nobody ran");
        assert!(!acquits_after(3, 10_000));
        assert!(acquits_after(1, 10_000));
        watch.forget_handovers();
        assert!(!acquits_after(1, 10_000));
    }
}
