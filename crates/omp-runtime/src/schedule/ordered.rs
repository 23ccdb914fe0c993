//! `ordered` regions: a turn that passes from chunk to chunk.

use crate::team::{FAN, channel};
use crate::thread::Thread;
use crate::wait::{Patience, Wait};
use crate::{CallSite, tool};
use ompt::{MutexKind, State};
use std::cell::Cell;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};

/// Turns are numbered through all of a team's ordered loops.
#[derive(Default)]
pub(super) struct Order {
    first_turn: Cell<u64>,
    /// The current chunk's turn, and that modulo the team's size.
    turn: Cell<u64>,
    seat: Cell<u32>,
    /// Ordered regions that the chunk may still run; 0 once it has passed its turn on.
    regions_left: Cell<u64>,
    has_turn: Cell<bool>,
}

impl Order {
    pub fn begin(&self, turns_so_far: &Cell<u64>, chunks: u64) {
        self.first_turn.set(turns_so_far.replace(turns_so_far.get() + chunks));
    }

    #[inline]
    pub fn expect(&self, chunk: u64, iterations: u64, size: u32) {
        let turn = self.first_turn.get() + chunk;
        self.turn.set(turn);
        self.seat.set(if size <= FAN { 0 } else { (turn % u64::from(size)) as u32 });
        self.regions_left.set(if size == 1 { 0 } else { iterations });
        self.has_turn.set(false);
    }
}

impl Thread {
    /// Up to `FAN` turns in a row are announced on one line, so few members wait on each.
    #[inline]
    fn turn_at(&self, seat: u32) -> &'static AtomicU64 {
        &self.team().member(seat / FAN * FAN).turn
    }

    #[inline]
    fn await_ordered_turn(&self, site: CallSite) {
        let (order, team) = (&self.member().cursor.order, self.team());
        if order.regions_left.get() > 0 && !order.has_turn.replace(true) {
            let (line, turn) = (self.turn_at(order.seat.get()), order.turn.get());
            let patience = Patience::new(
                self,
                &team.signal,
                channel::keyed(turn as u32),
                Wait::on(team, State::WaitOrdered, site),
            );
            // Acquire: pairs with `give_turn`.
            patience.until(|| line.load(Acquire) == turn || team.is_broken());
        }
    }

    #[inline]
    fn give_turn(&self) {
        let member = self.member();
        let order = &member.cursor.order;
        let (turn, seat) = (order.turn.get() + 1, order.seat.get() + 1);
        order.regions_left.set(0);
        // Release: the next chunk's regions see this one's. A swap reaches the waiter sooner than a store.
        self.turn_at(if seat == member.size() { 0 } else { seat }).swap(turn, Release);
        member.team.signal.notify(channel::keyed(turn as u32));
    }

    /// Ends a chunk in which some iteration ran no ordered region.
    #[inline]
    pub(super) fn pass_turn(&self, site: CallSite) {
        if self.member().cursor.order.regions_left.get() > 0 {
            self.await_ordered_turn(site);
            self.give_turn();
        }
    }

    #[inline]
    pub fn begin_ordered(&self, site: CallSite) {
        if tool::is_observed() {
            tool::acquire(self, self.team(), MutexKind::Ordered, 0, site, || {
                self.await_ordered_turn(site);
                true
            });
        } else {
            self.await_ordered_turn(site);
        }
    }

    #[inline]
    pub fn end_ordered(&self, site: CallSite) {
        match self.member().cursor.order.regions_left.get() {
            0 => {}
            1 => self.give_turn(),
            left => self.member().cursor.order.regions_left.set(left - 1),
        }
        if tool::is_observed() {
            tool::released(self.team(), MutexKind::Ordered, site);
        }
    }
}
