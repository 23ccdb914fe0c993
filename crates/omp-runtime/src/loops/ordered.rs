//! `ordered` regions: a turn that passes from chunk to chunk.

use super::MemberLoops;
use crate::events::{CallSite, Wait};
use crate::wait::{FirstLook, Patience, Waiter, channel};
use ompt::State;
use std::cell::Cell;
use std::sync::atomic::Ordering::{Acquire, Release};

/// This many turns in a row are announced on one line, so few members wait on each.
const TURNS_ON_A_LINE: u32 = 4;

/// Turns are numbered through all of a team's ordered loops.
#[derive(Default)]
pub(super) struct Order {
    /// The turns of the current loop.
    first_turn: Cell<u64>,
    end_turn: Cell<u64>,
    /// The current chunk's turn, and that modulo the team's size.
    turn: Cell<u64>,
    slot: Cell<u32>,
    /// Ordered regions that the chunk may still run; 0 once it has passed its turn on.
    regions_left: Cell<u64>,
    has_turn: Cell<bool>,
    first_look: FirstLook,
}

impl Order {
    pub fn reset(&self) {
        self.end_turn.set(0);
        self.regions_left.set(0);
    }

    pub fn begin(&self, chunks: u64) {
        self.first_turn.set(self.end_turn.replace(self.end_turn.get() + chunks));
    }

    #[inline]
    pub fn expect(&self, chunk: u64, iterations: u64, size: u32) {
        let turn = self.first_turn.get() + chunk;
        self.turn.set(turn);
        self.slot.set(if size <= TURNS_ON_A_LINE { 0 } else { (turn % u64::from(size)) as u32 });
        self.regions_left.set(if size == 1 { 0 } else { iterations });
        self.has_turn.set(false);
    }
}

impl MemberLoops {
    #[inline]
    fn keeper_of(&self, slot: u32) -> &'static Self {
        self.mate(slot / TURNS_ON_A_LINE * TURNS_ON_A_LINE)
    }

    #[inline]
    pub fn await_turn(&self, waiter: &Waiter, site: CallSite) {
        let (order, team) = (&self.order, waiter.team());
        if order.regions_left.get() > 0 && !order.has_turn.replace(true) {
            let (keeper, turn) = (self.keeper_of(order.slot.get()), order.turn.get());
            // Acquire: pairs with `give_turn`.
            let has_come = || keeper.turn.load(Acquire) == turn;
            order.first_look.delay();
            if !has_come() {
                let (why, mut looks) = (Wait::on(team, State::WaitOrdered, site), 0u32);
                Patience::new(waiter, &keeper.signal, channel::keyed(turn as u32), why).until(|| {
                    looks = looks.saturating_add(1);
                    has_come() || team.is_broken()
                });
                order.first_look.note_miss(looks, waiter);
            }
        }
    }

    #[inline]
    fn give_turn(&self) {
        let (turn, slot) = (self.order.turn.get() + 1, self.order.slot.get() + 1);
        let keeper = self.keeper_of(if slot == self.size.get() { 0 } else { slot });
        self.order.regions_left.set(0);
        // Release: the next chunk's regions see this one's.
        keeper.turn.store(turn, Release);
        keeper.signal.notify(channel::keyed(turn as u32));
    }

    /// Ends a chunk in which some iteration ran no ordered region.
    #[inline]
    pub(super) fn pass_turn(&self, waiter: &Waiter, site: CallSite) {
        if self.order.regions_left.get() > 0 {
            self.await_turn(waiter, site);
            self.give_turn();
        }
    }

    #[inline]
    pub fn end_ordered(&self) {
        let left = self.order.regions_left.get();
        if left == 1 {
            self.give_turn();
        } else if left > 1 {
            self.order.regions_left.set(left - 1);
        }
    }
}
