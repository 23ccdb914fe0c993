//! `ordered` regions. A chunk has its turn when the chunk before it is done.

use super::MemberLoops;
use crate::events::CallSite;
use crate::wait::{FirstLook, Waiter};
use std::cell::Cell;
use std::ops::Range;

/// A member's current chunk of an ordered loop.
#[derive(Default)]
pub(super) struct Order {
    number: Cell<u64>,
    start: Cell<u64>,
    end: Cell<u64>,
    /// Ordered regions that the chunk may still run; 0 once it has passed its turn on.
    regions_left: Cell<u64>,
    /// Who has the chunk before it, until that is done.
    awaited: Cell<Option<&'static MemberLoops>>,
    first_look: FirstLook,
}

impl Order {
    pub fn reset(&self) {
        self.regions_left.set(0);
        self.awaited.set(None);
    }
}

impl MemberLoops {
    #[inline]
    pub(super) fn begin_ordered_chunk(&self, number: u64, iterations: &Range<u64>, waiter: &Waiter, site: CallSite) {
        let (order, size) = (&self.order, self.size.get());
        let awaited = match number {
            0 => None,
            _ if self.cursor.is_dynamic.get() => self.owner_of(number - 1, waiter, site),
            // This spares a division.
            _ => Some(self.number.checked_sub(1).unwrap_or(size - 1)),
        };
        order.number.set(number);
        order.start.set(iterations.start);
        order.end.set(iterations.end);
        order.regions_left.set(if size == 1 { 0 } else { iterations.end - iterations.start });
        order.awaited.set(awaited.map(|number| self.mate(number)));
    }

    #[inline]
    pub fn await_turn(&self, waiter: &Waiter, site: CallSite) {
        let order = &self.order;
        let Some(owner) = order.awaited.take() else { return };
        let mark = owner.ordered_mark();
        order.first_look.delay();
        if self.lead_of(mark, order.start.get() - 1) == 0 {
            let mut looks = 0u32;
            if self.await_owner((owner, mark), order.start.get() - 1, waiter, site, || looks = looks.saturating_add(1))
                == 0
            {
                self.await_earlier_chunks(waiter, site);
            }
            order.first_look.note_miss(looks, waiter);
        }
    }

    /// The chunk before this one belongs to a member that has left a cancelled region. The turn comes from the last
    /// chunk that is run.
    #[cold]
    fn await_earlier_chunks(&self, waiter: &Waiter, site: CallSite) {
        let dealing = self.sequence.dealing.get();
        for number in (0..self.order.number.get()).rev() {
            let Some(owner) = self.owner_of(number, waiter, site).map(|owner| self.mate(owner)) else { return };
            if self.await_owner((owner, owner.ordered_mark()), dealing.chunk(number).end - 1, waiter, site, || ()) > 0 {
                return;
            }
        }
    }

    /// Ends a chunk in which some iteration ran no ordered region.
    #[inline]
    pub(super) fn pass_turn(&self, waiter: &Waiter, site: CallSite) {
        if self.order.regions_left.take() > 0 {
            self.await_turn(waiter, site);
            self.advance(self.ordered_mark(), self.order.end.get());
        }
    }

    #[inline]
    pub fn end_ordered(&self) {
        let left = self.order.regions_left.get();
        self.order.regions_left.set(left.saturating_sub(1));
        if left == 1 {
            self.advance(self.ordered_mark(), self.order.end.get());
        }
    }
}
