//! What the process's threads have learnt about each core. The times are relaxed: they steer heuristics only.
//!
//! A core is *hogged* if a yield there gives a whole time slice to someone who never yields. It is *contended* if a
//! thread gets much less than all of it without giving slices away. A rival of low priority makes it only the first.

use super::MemberWaits;
use super::hogs::SLICE_NANOS;
use super::load::{MachineLoad, age};
use crate::os::clock::next_beat;
use std::ptr;
use std::sync::atomic::{
    AtomicPtr, AtomicU64,
    Ordering::{Acquire, Relaxed, Release},
};

/// About how long nobody yields on a hogged core. It doubles while the hog stays, because each try costs a slice.
const SHORTEST_WARINESS_NANOS: u64 = 100_000_000;
const LONGEST_WARINESS_NANOS: u64 = 400_000_000;

/// Only threads that run on the core write here.
#[repr(align(64))]
pub struct Core {
    /// Who last came back to it from a wait.
    resumed: AtomicPtr<MemberWaits>,
    hogged_at: AtomicU64,
    hogged_for: AtomicU64,
    wariness: AtomicU64,
    contended_at: AtomicU64,
    left_at: AtomicU64,
    /// The end of the last slice in which none of the runtime's threads gave it up.
    kept_until: AtomicU64,
}

/// Who had a core while a member was away.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Company {
    Mate,
    OtherTeam,
    /// Nobody that the runtime knows of.
    Unknown,
}

impl Core {
    const fn new() -> Self {
        Self {
            resumed: AtomicPtr::new(ptr::null_mut()),
            hogged_at: AtomicU64::new(0),
            hogged_for: AtomicU64::new(0),
            wariness: AtomicU64::new(0),
            contended_at: AtomicU64::new(0),
            left_at: AtomicU64::new(0),
            kept_until: AtomicU64::new(0),
        }
    }

    pub fn numbered(cpu: u32) -> &'static Self {
        static CORES: [Core; 1024] = [const { Core::new() }; _];
        &CORES[cpu as usize % CORES.len()]
    }

    fn last_resumed(&self) -> Option<&'static MemberWaits> {
        // SAFETY: members' records are never freed. Acquire: pairs with `note_resumed`.
        unsafe { self.resumed.load(Acquire).as_ref() }
    }

    pub fn company_of(&self, member: &MemberWaits) -> Company {
        match self.last_resumed() {
            Some(last) if ptr::eq(last, member) => Company::Unknown,
            Some(last) if ptr::eq(last.team, member.team) => Company::Mate,
            Some(_) => Company::OtherTeam,
            None => Company::Unknown,
        }
    }

    pub fn note_resumed(&self, member: &'static MemberWaits) {
        if let Some(last) = self.last_resumed().filter(|&last| !ptr::eq(last, member)) {
            last.rotation.note_next(member);
        }
        // Release: a thread of another team reads the record.
        self.resumed.store(ptr::from_ref(member).cast_mut(), Release);
    }

    /// One of the runtime's threads gives the core up.
    pub fn note_left(&self, now: u64) {
        self.left_at.store(now, Relaxed);
    }

    /// One of them is back from a yield or a sleep.
    pub fn note_return(&self, now: u64) {
        if age(self.left_at.load(Relaxed), now) >= SLICE_NANOS {
            self.kept_until.store(now, Relaxed);
        }
    }

    /// Whether anyone has kept the core for a whole slice in the last `nanos`. If not, it went round the runtime's threads.
    pub fn was_kept_for_a_slice(&self, nanos: u64, now: u64) -> bool {
        age(self.kept_until.load(Relaxed), now) < nanos
    }

    fn was_hogged_within(&self, margin: u64, load: &MachineLoad, now: u64) -> bool {
        let hogged_at = self.hogged_at.load(Relaxed);
        age(hogged_at, now) < self.hogged_for.load(Relaxed) + margin && !load.is_void(hogged_at)
    }

    pub fn is_hogged(&self, load: &MachineLoad, now: u64) -> bool {
        self.was_hogged_within(0, load, now)
    }

    /// Whether one more lost slice is proof enough.
    pub fn is_suspect(&self, load: &MachineLoad, now: u64) -> bool {
        self.was_hogged_within(self.wariness.load(Relaxed), load, now)
    }

    pub fn note_hog(&self, load: &MachineLoad, now: u64) {
        // All the threads that waited through one lost slice report it.
        if !self.is_hogged(load, now) {
            let doubled = if self.is_suspect(load, now) { 2 * self.wariness.load(Relaxed) } else { 0 };
            let wariness = doubled.clamp(SHORTEST_WARINESS_NANOS, LONGEST_WARINESS_NANOS);
            self.wariness.store(wariness, Relaxed);
            // Teams that have stopped yielding are hogs to each other, and find out only if all try again at once.
            self.hogged_for.store(next_beat(now + wariness / 4, wariness) - now, Relaxed);
            self.hogged_at.store(now, Relaxed);
            load.note_trouble(now);
        }
    }

    pub fn forget_hog(&self) {
        self.hogged_for.store(0, Relaxed);
        self.wariness.store(0, Relaxed);
    }

    pub fn is_contended(&self, load: &MachineLoad, now: u64) -> bool {
        load.still_holds(self.contended_at.load(Relaxed), now)
    }

    pub fn note_contention(&self, load: &MachineLoad, now: u64) {
        self.contended_at.store(now, Relaxed);
        load.note_trouble(now);
    }
}

#[test]
fn a_long_round_of_the_process_s_own_threads_is_no_lost_slice() {
    let (core, micros) = (Core::new(), |count: u64| 1_000_000_000 + count * 1000);
    (0..8).for_each(|turn| core.note_left(micros(500 * turn)));
    core.note_return(micros(3_502));
    assert!(!core.was_kept_for_a_slice(3_500_000, micros(3_502)));
    // One thread comes back after a hog's slice, and hands the core to another that has waited through it too.
    core.note_left(micros(4_000));
    core.note_return(micros(8_000));
    assert!(core.was_kept_for_a_slice(4_500_000, micros(8_000)));
    core.note_left(micros(8_010));
    core.note_return(micros(8_012));
    assert!(core.was_kept_for_a_slice(4_012_000, micros(8_012)));
}

#[test]
fn verdicts_of_different_times_end_together() {
    let load = MachineLoad::new();
    let end_of_verdict = |millis: u64| {
        let core = Core::new();
        core.note_hog(&load, millis * 1_000_000);
        (millis..).find(|later| !core.is_hogged(&load, later * 1_000_000)).unwrap()
    };
    let mut ends: Vec<_> = (1000..1040).map(end_of_verdict).collect();
    ends.dedup();
    // The test of the clock may change its scale meanwhile.
    assert!(ends.len() <= 4, "{ends:?}");
}

#[test]
fn wariness_grows_while_a_hog_stays_and_ends_when_the_machine_has_room() {
    let (core, load, mut now) = (Core::new(), MachineLoad::new(), 1_000_000_000);
    for wariness in [100, 200, 400, 400] {
        core.note_hog(&load, now);
        let millis = (1..).find(|millis| !core.is_hogged(&load, now + millis * 1_000_000)).unwrap();
        assert!((wariness / 4..=wariness + wariness / 4).contains(&millis), "{millis} ms for {wariness}");
        now += millis * 1_000_000;
        assert!(core.is_suspect(&load, now + (wariness - 1) * 1_000_000));
    }
    core.note_hog(&load, now);
    (1..=2).for_each(|later| load.note_survey(Some(2), 2, now + later));
    assert!(!core.is_suspect(&load, now + 3));
}
