//! When to spin, to yield and to sleep. Nothing here reads a clock or acts. `docs/waiting.md` gives the reasons.

use crate::config::SPIN_MICROS;
use crate::sync::signal::FIRST_SLEEP;

/// How often a wait yields a core that others want before it sleeps. Measured: most waits in a crowd of four threads a
/// core end within this, and under CFS a thread that goes on yielding burns its fair share of the core.
const YIELDS_BEFORE_SLEEP: u32 = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    Spin,
    Yield,
    Sleep,
}

/// Who would get the core if the waiter gave it up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    /// Nobody, or a thread that soon gives it back.
    Free,
    /// A mate, which cannot run while the waiter spins.
    Shared,
    /// A mate that is waiting too, as all on this core are.
    Last,
    /// A mate that is waiting too, while only the primary thread has work, on another core.
    Idle,
    /// A thread that keeps it for a whole time slice.
    Hogged,
    /// The waiter is in the way, and a yield would not help: it would go to a hog or to another waiter, or keep two
    /// mates on one core.
    Unwanted,
    /// Nobody, but the team could spend more than the process's CPU quota.
    Rationed,
}

/// All are nanoseconds.
#[derive(Clone, Copy)]
pub struct Limits {
    /// What it costs to leave a core and come back.
    pub switch: u64,
    /// How long to spin on a hogged core, and at most between two yields.
    pub hold: u64,
    /// How long to stay awake on a free one.
    pub budget: u64,
}

/// The course of one wait.
pub struct Course {
    since: u64,
    next_yield: u64,
    pub has_left_core: bool,
    /// Its yields since it first met another thread on its core.
    shared_yields: u32,
    /// It never sleeps, but has once more lasted as long as a first sleep would have.
    pub is_overdue: bool,
}

impl Course {
    pub fn new(now: u64) -> Self {
        Self { since: now, next_yield: 0, has_left_core: false, shared_yields: 0, is_overdue: false }
    }

    pub fn after_sleep(now: u64) -> Self {
        Self { has_left_core: true, ..Self::new(now) }
    }

    pub fn next(&self, state: State, limits: Limits, now: u64) -> Step {
        let waited = now.saturating_sub(self.since);
        let spin_for = |nanos: u64| if waited < nanos.min(limits.budget) { Step::Spin } else { Step::Sleep };
        match state {
            State::Unwanted => Step::Sleep,
            State::Hogged => spin_for(limits.hold),
            State::Rationed => spin_for(limits.switch),
            // Another team, or the primary thread after a move, may want the core. So no setting makes this last longer.
            State::Idle if waited < limits.budget.min(u64::from(SPIN_MICROS) * 1000) => Step::Yield,
            _ if limits.budget == 0 || self.shared_yields >= YIELDS_BEFORE_SLEEP => Step::Sleep,
            State::Last if !self.has_left_core && waited < 2 * limits.switch => Step::Spin,
            State::Shared | State::Last | State::Idle => Step::Yield,
            State::Free if waited >= self.next_yield.max(limits.switch) && waited < limits.budget => Step::Yield,
            State::Free => spin_for(limits.budget),
        }
    }

    /// For a yield that began at `start`. The spins between yields double.
    pub fn note_yield(&mut self, has_met_others: bool, limits: Limits, start: u64) {
        let waited = start.saturating_sub(self.since);
        self.has_left_core = true;
        self.shared_yields += u32::from(has_met_others || self.shared_yields > 0);
        self.next_yield = waited + waited.min(limits.hold).max(limits.switch);
        let sleeps_in = |nanos| nanos / FIRST_SLEEP.as_nanos() as u64;
        self.is_overdue = sleeps_in(self.next_yield) > sleeps_in(waited);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LIMITS: Limits = Limits { switch: 4_000, hold: 200_000, budget: 2_000_000 };

    /// The microseconds at which a wait that never ends yields, and at which it sleeps.
    fn course(state: State, limits: Limits, meets_others: bool) -> (Vec<u64>, u64) {
        let (mut course, mut yields) = (Course::new(0), Vec::new());
        for micros in 0.. {
            match course.next(state, limits, micros * 1000) {
                Step::Spin => {}
                Step::Yield => {
                    course.note_yield(meets_others, limits, micros * 1000);
                    yields.push(micros);
                }
                Step::Sleep => return (yields, micros),
            }
        }
        unreachable!()
    }

    #[test]
    fn a_waiter_offers_a_free_core_ever_more_seldom_and_leaves_one_that_others_want() {
        let (yields, sleep) = course(State::Free, LIMITS, false);
        assert_eq!((&yields[..7], sleep), (&[4, 8, 16, 32, 64, 128, 256][..], 2000));
        assert!(course(State::Free, LIMITS, true).1 < 600);
        assert_eq!(course(State::Shared, LIMITS, true), ((0..8).collect(), 8));
        assert_eq!(course(State::Last, LIMITS, true).0[..3], [8, 9, 10]);
    }

    #[test]
    fn a_crowd_that_is_in_nobodys_way_stays_awake_for_two_milliseconds() {
        for budget in [LIMITS.budget, u64::MAX] {
            assert_eq!(course(State::Idle, Limits { budget, ..LIMITS }, true), ((0..2000).collect(), 2000));
        }
    }

    #[test]
    fn nothing_is_yielded_to_a_hog_or_under_a_quota() {
        let courses = [State::Hogged, State::Unwanted, State::Rationed].map(|state| course(state, LIMITS, true));
        assert_eq!(courses, [(vec![], 200), (vec![], 0), (vec![], 4)]);
    }

    #[test]
    fn a_passive_waiter_sleeps_at_once_in_every_state() {
        use State::*;
        for state in [Free, Shared, Last, Idle, Hogged, Unwanted, Rationed] {
            assert_eq!(course(state, Limits { budget: 0, ..LIMITS }, false), (vec![], 0));
        }
    }
}
