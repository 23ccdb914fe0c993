//! The orders within a team: fork, barriers, doacross loops and join. Also flushes, which know no team.

use crate::sanitizer::Clock;
use ompt::Dependence;
use rustc_hash::FxHasher;
use std::hash::Hasher;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, fence};

/// The iterations of doacross loops share this many clocks, by their hash.
const ITERATION_CLOCKS: usize = 2048;

#[derive(Default)]
pub struct Region {
    /// The return address of the construct, or 0.
    pub code: usize,
    pub fork: Clock,
    /// By the phase. A member can be one barrier ahead of another that has yet to leave it, but not two.
    barriers: [Clock; 2],
    join: Clock,
    iterations: OnceLock<Box<[Clock]>>,
    /// Relaxed: a member whose barrier ends early has learnt of the cancellation through the runtime.
    is_cancelled: AtomicBool,
}

/// Whether a member has passed an odd number of barriers.
#[derive(Clone, Copy, Default)]
pub struct Phase(bool);

impl Region {
    pub fn new(code: usize) -> Self {
        Self { code, ..Self::default() }
    }

    /// For a member that reaches the barrier that ends `phase`, and for a task of that phase that completes.
    pub fn arrive(&self, phase: Phase) {
        self.barriers[usize::from(phase.0)].release();
    }

    /// Gives the next phase.
    pub fn leave_barrier(&self, phase: Phase) -> Phase {
        // The members of a cancelled region are no longer in step.
        if self.is_cancelled.load(Relaxed) {
            self.join();
        } else {
            self.barriers[usize::from(phase.0)].acquire();
        }
        Phase(!phase.0)
    }

    pub fn cancel(&self) {
        self.is_cancelled.store(true, Relaxed);
    }

    pub fn end_member(&self) {
        self.join.release();
    }

    /// Comes after the members that have ended, and after all completed tasks.
    pub fn join(&self) {
        self.join.acquire();
        self.barriers.iter().for_each(Clock::acquire);
    }

    /// The clock of a doacross loop's iteration.
    pub fn iteration(&self, variables: &[Dependence]) -> &Clock {
        let clocks = self.iterations.get_or_init(|| (0..ITERATION_CLOCKS).map(|_| Clock::new()).collect());
        let mut hasher = FxHasher::default();
        variables.iter().for_each(|it| hasher.write_u64(it.variable));
        &clocks[hasher.finish() as usize % ITERATION_CLOCKS]
    }
}

/// Flushes order two threads when an atomic variable links them. No event names that variable, so any two count.
pub fn flush() {
    static FLUSHES: Clock = Clock::new();
    FLUSHES.release();
    // SeqCst: what a flush means.
    fence(SeqCst);
    FLUSHES.acquire();
}
