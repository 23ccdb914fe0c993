//! Whether a team in a crowded process runs in step. Nothing here reads a clock or acts.
//!
//! Where a process has several teams that each fit the cores, mates on different cores can meet many times within a
//! time slice, without any switch. For that both must spin a little, which is a waste if their waits are long. So they
//! try it at the same phases, and go on while it spares them most of their yields.

use super::load::age;
use std::cell::Cell;

/// A try begins in the first few of each so many phases.
const PHASES_BETWEEN_TRIES: u64 = 2048;
const PHASES_TO_BEGIN: u64 = 4;
/// Spinning pays if it carries a member through this many phases.
const PHASES_IN_STEP: u64 = 16;
/// It ends after failing this often in a row.
const MISSES: u32 = 8;

/// With more than two threads to a core, the slices of mates seldom coincide.
#[inline]
pub fn is_possible(size: u32, awake_workers: u32, cores: u32) -> bool {
    size <= cores && awake_workers < 2 * cores
}

#[derive(Default)]
pub struct Stride {
    misses_left: Cell<u32>,
    missed_at: Cell<u64>,
    /// The thread has left its mate's core in order to get in step.
    pub has_parted: Cell<bool>,
}

impl Stride {
    #[inline]
    pub fn is_worth_spinning(&self) -> bool {
        self.misses_left.get() > 0
    }

    /// For a wait in a crowd that has come to its first yield.
    #[inline]
    pub fn note_miss(&self, phase: u64) {
        let has_paid = age(self.missed_at.replace(phase), phase) >= PHASES_IN_STEP;
        let is_try_due = phase % PHASES_BETWEEN_TRIES < PHASES_TO_BEGIN;
        self.misses_left.update(|left| if has_paid || is_try_due { MISSES } else { left.saturating_sub(1) });
    }

    #[inline]
    pub fn give_up(&self) {
        self.misses_left.set(0);
    }
}

#[test]
fn spinning_goes_on_only_while_it_spares_yields() {
    let waits_with_spinning = |phases_between_misses| {
        let stride = Stride::default();
        let spins_after = |&miss: &u64| {
            stride.note_miss(miss * phases_between_misses);
            stride.is_worth_spinning()
        };
        (0..10_000).filter(spins_after).count()
    };
    assert_eq!(waits_with_spinning(100), 10_000);
    assert!((10..100).contains(&waits_with_spinning(2)));
}
