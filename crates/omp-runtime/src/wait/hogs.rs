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
/// So many handovers in a row would have let a hog in.
const HANDOVERS_WITHOUT_A_HOG: u32 = 4;

/// One thread's record of its yields.
#[derive(Default)]
pub struct HogWatch {
    /// When it last lost a slice, and in which phase of its team.
    lost_at: Cell<u64>,
    lost_in: Cell<u64>,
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
    pub phase: u64,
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

impl HogWatch {
    pub fn note_quick_yield(&self, away: u64) {
        self.handovers_since.update(|count| count.saturating_add(u32::from(away >= SWITCH_NANOS)));
        self.quick_yields_since.update(|count| count.saturating_add(1));
    }

    /// Whether all who want the core take turns at it.
    pub fn has_polite_company(&self) -> bool {
        self.handovers_since.get() >= HANDOVERS_WITHOUT_A_HOG
    }

    pub fn forgive(&self) {
        self.streak.set(0);
    }

    pub fn note_lost_slice(&self, slice: LostSlice) -> Option<Hog> {
        let LostSlice { now, away, phase, members_here, share, is_suspect } = slice;
        let since_last = age(self.lost_at.replace(now), now);
        let has_advanced = self.lost_in.replace(phase) != phase;
        let (quick_yields, handovers) = (self.quick_yields_since.replace(0), self.handovers_since.replace(0));
        let (is_alone, is_related) = (members_here == 1, since_last < RELATED_NANOS || is_suspect);

        // Another team that yields has long stretches of work too, but it also gives the core back. That proves nothing
        // if this team has work to do and all the handovers fit into a moment between two long stretches.
        let is_squeezed = since_last < away + away / 4;
        if is_squeezed && !has_advanced && handovers > 0 {
            return None;
        }
        let are_others_polite = is_alone && handovers > 0;
        let is_frequent =
            is_squeezed && has_advanced || is_related && quick_yields < YIELDS_TO_A_WEAK_RIVAL && !are_others_polite;
        self.streak.update(|streak| if is_frequent { streak.saturating_add(1) } else { 1 });

        let is_still_there = is_alone && is_suspect && handovers == 0;
        let is_background_job = is_alone && is_related && !is_frequent && handovers <= quick_yields / 32;
        let streak_needed = if is_suspect && !is_alone { 2 } else { 4 };
        if !is_still_there && !is_background_job && self.streak.get() < streak_needed {
            return None;
        }
        self.streak.set(if is_alone { 2 } else { 1 });
        // Mates with long work look like a hog too, but then this thread has its part of that work.
        let is_starved = share * u64::from(members_here) < 50;
        Some(if is_frequent && is_starved { Hog::Strong } else { Hog::Weak })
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
        /// The time that is not lost, and the meetings in it.
        nanos: u64,
        phases: u64,
        members_here: u32,
        share: u64,
        is_suspect: bool,
    }

    const BESIDE_HOG: Round =
        Round { idle_yields: 2, handovers: 0, nanos: 50_000, phases: 1, members_here: 1, share: 1, is_suspect: false };

    /// After how many lost slices a hog is found, and of which kind.
    fn verdict(round: Round) -> Option<(u64, Hog)> {
        let Round { members_here, share, is_suspect, .. } = round;
        let (watch, away) = (HogWatch::default(), 4_000_000);
        (1..100).find_map(|count| {
            (0..round.idle_yields).for_each(|_| watch.note_quick_yield(500));
            (0..round.handovers).for_each(|_| watch.note_quick_yield(10_000));
            let (now, phase) = (1_000_000_000 + count * (away + round.nanos), count * round.phases);
            Some((count, watch.note_lost_slice(LostSlice { now, away, phase, members_here, share, is_suspect })?))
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
            assert_eq!(verdict(Round { phases: 0, ..among_teams }), None, "its own team's serial part");
        }
    }
}
