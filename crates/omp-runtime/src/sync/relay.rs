//! How a group of eight in a large team learns that a dynamic loop is over, so that one member asks the team for all.
//!
//! The numbers are the team's tickets, which must not have wrapped round. A late store may lower one, which is still
//! true, and only has the next member ask for itself. So does the end of a wait's short limit.

use super::hints::{HintWord, Hints};
use super::primitives::{AtomicBool, AtomicU64};
use crossbeam_utils::CachePadded;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

/// Up to this many members are as quick if each asks for itself.
pub const UNRELAYED: u32 = 16;
/// The limit of each wait here.
pub const LINGER_NANOS: u64 = 4_000;

#[derive(Default)]
pub struct Relay {
    reading: CachePadded<Reading>,
    /// All tickets below this have been claimed, and no mate needs relief of any.
    settled_to: CachePadded<AtomicU64>,
}

/// What the group last saw of the team's counter. Relaxed: tickets carry no data.
#[derive(Default)]
struct Reading {
    value: AtomicU64,
    is_under_way: AtomicBool,
}

/// In all of these, `linger` spins until the condition that it is given holds, or for `LINGER_NANOS`.
impl Relay {
    /// Whether the team's counter is known to have reached `ticket`.
    pub fn has_reached(&self, counter: &AtomicU64, ticket: u64, linger: impl Fn(&dyn Fn() -> bool)) -> bool {
        let Reading { value, is_under_way } = &*self.reading;
        if value.load(Relaxed) >= ticket {
            return true;
        }
        if is_under_way.load(Relaxed) || is_under_way.swap(true, Relaxed) {
            linger(&|| !is_under_way.load(Relaxed));
        } else {
            value.store(counter.load(Relaxed), Relaxed);
            is_under_way.store(false, Relaxed);
        }
        value.load(Relaxed) >= ticket
    }

    /// Takes a member's mark away, and gives its mates a moment to finish their batches. The last of the group watches
    /// the team, and the others wait for it to call `settle`.
    pub fn sign_off<'a>(
        &self,
        hints: Hints<impl Fn(u32) -> &'a HintWord>,
        end: u64,
        linger: impl Fn(&dyn Fn() -> bool),
    ) {
        if hints.flip() {
            linger(&|| !(hints.words)(0).has_marks() || self.is_settled(end));
        } else {
            linger(&|| self.is_settled(end));
        }
    }

    pub fn is_settled(&self, end: u64) -> bool {
        // Acquire: pairs with `settle`.
        self.settled_to.load(Acquire) >= end
    }

    /// For a member that has seen the counter at `end` or beyond, and no mate that needs relief.
    pub fn settle(&self, end: u64) {
        // Release: who goes on to the next loop on this word must not find the counter short of that loop's tickets.
        self.settled_to.store(end, Release);
    }

    /// For when the team's counter starts again from zero.
    pub fn reset(&self) {
        // Relaxed, both: published by the next fork.
        self.reading.value.store(0, Relaxed);
        self.settled_to.store(0, Relaxed);
    }
}
