//! When to spin, to yield and to sleep. Nothing here reads a clock or acts.

use std::cell::Cell;

/// How long a thread spins before it first offers its core. Team mates that all have a core meet well within this,
/// and so keep their cores on a busy machine.
const FIRST_YIELD_NANOS: u64 = 4_000;
const LONGEST_SPIN_NANOS: u64 = 50_000;
/// How long the primary thread of a crowded team waits for other cores at a join: a few switches of theirs.
const LINGER_NANOS: u64 = 3_000;
/// A yield that took longer than this let another thread run.
pub const SWITCH_NANOS: u64 = 1_500;
/// A yield that took longer than this gave a whole time slice away.
const SLICE_NANOS: u64 = 700_000;
/// For how long a thread that keeps losing slices sleeps instead of yielding.
const WARY_NANOS: u64 = 50_000_000;

/// What a thread has learnt about its core from earlier waits.
#[derive(Default)]
pub struct Experience {
    /// A team mate runs on this core, and cannot while this thread spins.
    pub shares_core: Cell<bool>,
    lost_slices: Cell<u32>,
    lost_slice_at: Cell<u64>,
}

impl Experience {
    pub fn note_yield(&self, now: u64, away: u64, shares_core: bool) {
        self.shares_core.set(shares_core);
        if away > SLICE_NANOS && !shares_core {
            let is_recent = now.wrapping_sub(self.lost_slice_at.replace(now)) < 2 * WARY_NANOS;
            self.lost_slices.set(if is_recent { self.lost_slices.get().saturating_add(1) } else { 1 });
        }
    }

    /// A rival that never yields keeps the core for a whole slice, while a sleeper gets it back when woken.
    fn is_wary(&self, now: u64) -> bool {
        self.lost_slices.get() >= 2 && now.wrapping_sub(self.lost_slice_at.get()) < WARY_NANOS
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    Spin,
    Yield,
    Sleep,
}

pub struct Conditions<'a> {
    pub now: u64,
    pub is_crowded: bool,
    /// How long a thread may wait without sleeping.
    pub budget: u64,
    pub experience: &'a Experience,
}

/// The course of one wait.
pub struct Course {
    since: u64,
    next_yield: u64,
    pub yields: u32,
    /// In a crowd: the first yield lets all on this core finish, so a second would more likely lose a turn than help.
    lingers: bool,
    lingers_since: Option<u64>,
}

impl Course {
    pub fn new(now: u64, lingers: bool) -> Self {
        Self { since: now, next_yield: FIRST_YIELD_NANOS, yields: 0, lingers, lingers_since: None }
    }

    pub fn after_sleep(now: u64) -> Self {
        Self { yields: 1, ..Self::new(now, false) }
    }

    pub fn next(&mut self, Conditions { now, is_crowded, budget, experience }: Conditions) -> Step {
        let waited = now.wrapping_sub(self.since);
        // In a crowd one turn round the core can outlast the budget.
        let has_time = waited < budget || is_crowded && budget > 0 && self.yields < 4;
        if has_time && waited < self.next_yield && !is_crowded && !experience.shares_core.get() {
            Step::Spin
        } else if is_crowded && self.lingers && self.yields == 1 {
            self.lingers = now.wrapping_sub(*self.lingers_since.get_or_insert(now)) < LINGER_NANOS;
            Step::Spin
        } else if has_time && (is_crowded || !experience.is_wary(now)) {
            self.yields += 1;
            self.next_yield = waited + waited.clamp(FIRST_YIELD_NANOS, LONGEST_SPIN_NANOS);
            Step::Yield
        } else {
            Step::Sleep
        }
    }
}
