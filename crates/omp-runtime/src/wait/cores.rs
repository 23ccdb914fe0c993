//! Which of the runtime's threads are on each core, and since when none has been.
//!
//! A record is written by the threads that run on its core or have just left it. All is relaxed: it steers heuristics only.

use super::MemberWaits;
use super::strangers::{Evidence, Term};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering::Relaxed};

/// What a member shows of where it is.
#[derive(Default)]
pub struct Whereabouts {
    /// The processor on which it was last seen, counted from 1.
    cpu: AtomicU32,
    /// It has not given that up since, though it may have been preempted.
    is_working: AtomicBool,
    /// The number of its last turn there.
    turn: AtomicU32,
}

impl Whereabouts {
    pub fn cpu(&self) -> Option<u32> {
        self.cpu.load(Relaxed).checked_sub(1)
    }
}

#[repr(align(128))]
pub struct Core {
    /// The address of the team that last came back to it, plus how many of its members are working here. The count
    /// stops at what the team's alignment has room for.
    team_and_workers: AtomicU64,
    /// How often one of the runtime's threads has come back to it.
    turns: AtomicU32,
    left_at: AtomicU64,
    /// A phase, and how many members have waited here in it.
    phase: AtomicU64,
    arrivals: AtomicU32,
    pub evidence: Evidence,
    /// Runs from one try to part the mates on this core to the next.
    pub parting: Term,
}

/// Who had a core while a member was away.
pub struct Absence {
    pub has_met_mate: bool,
    /// How many turns the runtime's other threads had.
    pub turns: u32,
    /// How long none of the runtime's threads had it, just before the member came back.
    pub strangers_nanos: u64,
}

fn team_of(member: &MemberWaits) -> u64 {
    std::ptr::from_ref(member.team).addr() as u64
}

impl Core {
    /// The bits of `team_and_workers` that count.
    const WORKERS: u64 = align_of::<super::TeamWaits>() as u64 - 1;

    #[inline]
    pub fn numbered(cpu: u32) -> &'static Self {
        // SAFETY: all zeroes are a core of which nothing is known.
        static CORES: [Core; 1024] = unsafe { std::mem::zeroed() };
        &CORES[cpu as usize % CORES.len()]
    }

    #[inline]
    pub fn note_left(member: &MemberWaits, cpu: u32, now: u64) {
        let (whereabouts, team) = (&member.whereabouts, team_of(member));
        if let Some(counted_on) = whereabouts.cpu().filter(|_| whereabouts.is_working.load(Relaxed)) {
            let one_fewer = |word: u64| (word & !Self::WORKERS == team && word > team).then(|| word - 1);
            _ = Self::numbered(counted_on).team_and_workers.try_update(Relaxed, Relaxed, one_fewer);
        }
        whereabouts.cpu.store(cpu.wrapping_add(1), Relaxed);
        whereabouts.is_working.store(false, Relaxed);
        Self::numbered(cpu).left_at.store(now, Relaxed);
    }

    /// For a member that runs here, and so is one of those counted.
    pub fn has_preempted_mate(&self) -> bool {
        self.team_and_workers.load(Relaxed) & Self::WORKERS > 1
    }

    pub fn count_arrival(&self, phase: u64) -> u32 {
        let arrivals = if self.phase.load(Relaxed) == phase { self.arrivals.load(Relaxed) + 1 } else { 1 };
        self.phase.store(phase, Relaxed);
        self.arrivals.store(arrivals, Relaxed);
        arrivals
    }

    /// Follows `note_left`.
    #[inline]
    pub fn note_back(member: &MemberWaits, cpu: u32, now: u64) -> Absence {
        let (core, team) = (Self::numbered(cpu), team_of(member));
        member.whereabouts.cpu.store(cpu.wrapping_add(1), Relaxed);
        member.whereabouts.is_working.store(true, Relaxed);
        let one_more =
            |word: u64| if word & !Self::WORKERS == team { (word + 1).min(team | Self::WORKERS) } else { team + 1 };
        let before = core.team_and_workers.update(Relaxed, Relaxed, one_more);
        let (last_turn, left_at) = (core.turns.load(Relaxed), core.left_at.load(Relaxed));
        let turns = last_turn.wrapping_sub(member.whereabouts.turn.load(Relaxed));
        [&core.turns, &member.whereabouts.turn].iter().for_each(|it| it.store(last_turn.wrapping_add(1), Relaxed));
        // Whoever preempts this member learns nothing of strangers.
        core.left_at.store(u64::MAX, Relaxed);
        // A preempted mate gets the core back unseen, so the time may have been its own.
        let has_preempted_mate = before & !Self::WORKERS == team && before > team;
        Absence {
            has_met_mate: has_preempted_mate || before == team && turns > 0,
            turns,
            strangers_nanos: if has_preempted_mate { 0 } else { now.saturating_sub(left_at) },
        }
    }
}

#[test]
fn only_time_that_no_member_had_counts_as_the_strangers() {
    let (team, cpu) = (Box::leak(Box::default()), 1023);
    let [first, second] = [0, 1].map(|number| MemberWaits::new(team, number));
    let come_back = |member, now| {
        let absence = Core::note_back(member, cpu, now);
        (absence.has_met_mate, absence.strangers_nanos)
    };
    Core::note_left(&first, cpu, 100);
    assert_eq!(come_back(&first, 4100), (false, 4000));
    // The second preempts the first, which then works on for long.
    assert_eq!(come_back(&second, 5000), (true, 0));
    Core::note_left(&second, cpu, 5001);
    assert_eq!(come_back(&second, 9000), (true, 0));
    Core::note_left(&second, cpu, 9001);
    // The kernel has moved the first meanwhile.
    Core::note_left(&first, cpu - 1, 9500);
    assert_eq!(come_back(&second, 9502), (false, 501));
}

#[test]
fn a_member_learns_how_many_turns_others_have_had() {
    let (team, cpu) = (Box::leak(Box::default()), 1021);
    let members = [0, 1, 2].map(|number| MemberWaits::new(team, number));
    let take_turn = |number: usize| {
        let turns = Core::note_back(&members[number], cpu, 0).turns;
        Core::note_left(&members[number], cpu, 0);
        turns
    };
    assert_eq!([0, 1, 2, 0, 1, 0, 0].map(take_turn)[3..], [2, 2, 1, 0]);
}
