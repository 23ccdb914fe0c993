//! Long dynamic loops under ThreadSanitizer.
//!
//! The sanitizer writes to its own memory for every read, so data that goes from core to core costs far more than it
//! does otherwise. So each member begins at home, in the block that a static loop would give it, and then helps its
//! mates with theirs. Short loops are dealt in order as ever, which puts more neighbours on different threads.

use super::{MemberLoops, Mode, block};
use crate::events;
use std::sync::atomic::Ordering::Relaxed;

const FEWEST_ITERATIONS: u64 = 1 << 14;

impl MemberLoops {
    /// All members come to the same answer. It is no where the loop's tickets could wrap.
    #[inline]
    pub(super) fn begins_at_home(&self, iterations: u64) -> bool {
        events::is_sanitized()
            && iterations >= FEWEST_ITERATIONS
            && !self.have_tickets_wrapped.get()
            && self.tickets_met.get().checked_add(iterations).is_some()
    }

    /// The number of the next chunk. The loop's last lies in no home, because a member must run none after it.
    #[cold]
    pub(super) fn claim_from_homes(&self) -> Option<u64> {
        let (cursor, size) = (&self.cursor, self.size.get());
        let (base, last) = (cursor.base.get(), cursor.chunks.get() - 1);
        while cursor.next.get() < size.into() {
            let number = (self.number + cursor.next.get() as u32) % size;
            let home = block(last, number.into(), size.into());
            let (first, end) = (base + home.start, base + home.end);
            // A ticket before `first` is of an earlier loop, whose homes this member has left empty. Relaxed: tickets
            // carry no data.
            let advance = |ticket: u64| (ticket.max(first) < end).then(|| ticket.max(first) + 1);
            if let Ok(ticket) = self.mate(number).home.fetch_update(Relaxed, Relaxed, advance) {
                return Some(ticket.max(first) - base);
            }
            cursor.next.update(|visited| visited + 1);
        }
        cursor.mode.set(Mode::Done);
        cursor.next.set(0);
        self.claim(|left| left).map(|_| last)
    }
}
