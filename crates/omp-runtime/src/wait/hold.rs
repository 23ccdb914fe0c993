//! How long a thread holds on to a hogged core before it sleeps. Nothing here reads a clock or acts.
//!
//! Holding keeps mates in step, and is worth a failure now and then. But in a program that is mostly serial, or uneven,
//! nearly every wait outlasts it, and it only uses up the thread's share of the core.

use super::load::age;
use std::cell::Cell;

/// A mate that takes longer has probably lost its own core.
const LONGEST_HOLD_NANOS: u64 = 400_000;
const MOST_HALVINGS: u32 = 5;
/// Long waits that are this many phases apart cost little.
const RARE_PHASES: u64 = 32;

#[derive(Default)]
pub struct Hold {
    halvings: Cell<u32>,
    long_wait_in: Cell<u64>,
}

impl Hold {
    pub fn nanos(&self, phase: u64) -> u64 {
        if self.has_waited_long_lately(phase) { LONGEST_HOLD_NANOS >> self.halvings.get() } else { LONGEST_HOLD_NANOS }
    }

    /// For a wait that has ended in a sleep, and has taken `nanos` in all.
    pub fn note_sleepy_wait(&self, nanos: u64, phase: u64) {
        if nanos <= LONGEST_HOLD_NANOS {
            self.halvings.update(|halvings| halvings.saturating_sub(1));
            return;
        }
        let is_frequent = self.has_waited_long_lately(phase);
        self.halvings.update(|halvings| if is_frequent { MOST_HALVINGS.min(halvings + 1) } else { 0 });
        self.long_wait_in.set(phase);
    }

    fn has_waited_long_lately(&self, phase: u64) -> bool {
        age(self.long_wait_in.get(), phase) < RARE_PHASES
    }
}

#[test]
fn a_hold_shrinks_while_it_is_mostly_in_vain_and_comes_back_when_it_would_pay() {
    let after_long_waits = |phases_apart: u64| {
        let hold = Hold::default();
        (1..=10).rev().for_each(|ago| hold.note_sleepy_wait(1_000_000, 10_000 - ago * phases_apart));
        hold
    };
    assert_eq!(after_long_waits(200).nanos(9_801), 400_000);
    let hold = after_long_waits(2);
    assert_eq!([10_000, 10_100].map(|phase| hold.nanos(phase)), [12_500, 400_000]);
    (0..5).for_each(|_| hold.note_sleepy_wait(100_000, 10_000));
    assert_eq!(hold.nanos(10_000), 400_000);
}
