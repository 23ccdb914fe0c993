//! When to spin, to yield and to sleep. Nothing here reads a clock or acts.

/// How long a thread spins before it first offers its core. Team mates that all have a core meet well within this,
/// and so keep their cores on a busy machine.
const FIRST_YIELD_NANOS: u64 = 4_000;
const LONGEST_SPIN_NANOS: u64 = 50_000;
/// How long the last of a core's members to come to a meeting waits for the other cores: a few switches of theirs.
const LINGER_NANOS: u64 = 6_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    Spin,
    Yield,
    Sleep,
}

#[derive(Clone, Copy, Default)]
pub struct Conditions {
    pub now: u64,
    /// How long a thread may wait without sleeping.
    pub budget: u64,
    pub is_crowded: bool,
    pub shares_core: bool,
    /// In a crowd: its mates are probably running too.
    pub is_in_step: bool,
    /// In a crowd: its mates on this core are all waiting too, so a yield would more likely lose a turn than help.
    pub is_last_here: bool,
    /// A rival keeps the core for a whole slice after a yield, while a sleeper gets it back when woken.
    pub is_hogged: bool,
    /// How long to spin on such a core.
    pub hold: u64,
}

/// The course of one wait.
pub struct Course {
    since: u64,
    next_yield: u64,
    pub yields: u32,
    lingers_since: Option<u64>,
}

impl Course {
    pub fn new(now: u64) -> Self {
        Self { since: now, next_yield: FIRST_YIELD_NANOS, yields: 0, lingers_since: None }
    }

    pub fn after_sleep(now: u64) -> Self {
        Self { yields: 1, ..Self::new(now) }
    }

    pub fn waited(&self, now: u64) -> u64 {
        now.wrapping_sub(self.since)
    }

    pub fn next(&mut self, conditions: Conditions) -> Step {
        let Conditions { now, budget, is_crowded, shares_core, is_in_step, is_last_here, is_hogged, hold } = conditions;
        let (waited, is_in_the_way) =
            (self.waited(now), shares_core || is_crowded && !(is_in_step && self.yields == 0));
        // In a crowd one turn round the core can outlast the budget.
        let has_time = waited < budget || is_crowded && budget > 0 && self.yields < 4;
        if !has_time || is_hogged && (is_in_the_way || waited > hold) {
            Step::Sleep
        } else if is_hogged || waited < self.next_yield && !is_in_the_way || is_last_here && self.may_linger(now) {
            Step::Spin
        } else {
            self.yields += 1;
            self.next_yield = waited + waited.clamp(FIRST_YIELD_NANOS, LONGEST_SPIN_NANOS);
            Step::Yield
        }
    }

    /// A wait lingers once, from the first time that it asks.
    fn may_linger(&mut self, now: u64) -> bool {
        now.wrapping_sub(*self.lingers_since.get_or_insert(now)) < LINGER_NANOS
    }
}

#[test]
fn a_wait_makes_way_as_soon_as_that_helps_and_never_yields_to_a_hog() {
    // The microseconds of the first yield and of the sleep.
    let course = |conditions: Conditions| {
        let mut course = Course::new(0);
        let steps: Vec<_> =
            (0..3000).map(|micros| course.next(Conditions { now: micros * 1000, ..conditions })).collect();
        [Step::Yield, Step::Sleep].map(|wanted| steps.iter().position(|&step| step == wanted))
    };
    let alone = Conditions { budget: 2_000_000, ..Conditions::default() };
    let hogged = Conditions { is_hogged: true, hold: 400_000, ..alone };
    assert_eq!(course(alone), [Some(4), Some(2000)]);
    assert_eq!(course(Conditions { budget: 0, ..alone }), [None, Some(0)]);
    assert_eq!(course(Conditions { shares_core: true, ..alone }), [Some(0), Some(2000)]);
    assert_eq!(course(Conditions { is_crowded: true, ..alone }), [Some(0), Some(2000)]);
    assert_eq!(course(Conditions { is_crowded: true, is_last_here: true, ..alone }), [Some(6), Some(2000)]);
    assert_eq!(course(Conditions { is_crowded: true, is_in_step: true, ..alone }), [Some(4), Some(2000)]);
    assert_eq!(course(hogged), [None, Some(401)]);
    assert_eq!(course(Conditions { shares_core: true, ..hogged }), [None, Some(0)]);
    assert_eq!(course(Conditions { is_crowded: true, ..hogged }), [None, Some(0)]);
}
