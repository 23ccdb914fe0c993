//! A bounded work-stealing deque: the THE protocol of Cilk-5, with thieves that take a batch.
//!
//! A thief must look at an item before it commits to it, and no push or steal may allocate or use process-wide
//! state, which rules out `crossbeam-deque`.

use super::guard::{Guard, Held};
use super::primitives::{AtomicPtr, AtomicU32, fence};
use crossbeam_utils::CachePadded;
use std::ptr::NonNull;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};

#[derive(Default)]
#[repr(C)]
pub struct ThiefEnd {
    pub head: AtomicU32,
    guard: Guard,
}

/// Holds fewer than `SLOTS - BATCH` items; the rest is room for a claim that a thief gives back.
#[repr(C)]
pub struct Deque<T, const SLOTS: usize, const BATCH: usize> {
    pub tail: CachePadded<AtomicU32>,
    pub thieves: CachePadded<ThiefEnd>,
    /// Boxed, so that a thread with a small stack can make one.
    pub slots: Box<[AtomicPtr<T>; SLOTS]>,
}

impl<T, const SLOTS: usize, const BATCH: usize> Default for Deque<T, SLOTS, BATCH> {
    fn default() -> Self {
        let slots: Box<[_]> = (0..SLOTS).map(|_| AtomicPtr::default()).collect();
        let Ok(slots) = slots.try_into() else { unreachable!("there are SLOTS of them") };
        Self { tail: Default::default(), thieves: Default::default(), slots }
    }
}

#[inline]
fn distance(from: u32, to: u32) -> i32 {
    to.wrapping_sub(from) as i32
}

impl<T, const SLOTS: usize, const BATCH: usize> Deque<T, SLOTS, BATCH> {
    #[inline]
    fn item(&self, position: u32) -> Option<NonNull<T>> {
        // Relaxed: ordered by `tail`.
        NonNull::new(self.slots[position as usize % SLOTS].load(Relaxed))
    }

    /// Where the owner's next item goes.
    #[inline]
    pub fn position(&self) -> u32 {
        // Relaxed: exact for the owner, a hint for others.
        self.tail.load(Relaxed)
    }

    /// The number of items, give or take a steal in progress.
    #[inline]
    pub fn len(&self) -> i32 {
        // Acquire: the slots before the last claim have been read, and may be written again.
        distance(self.thieves.head.load(Acquire), self.position())
    }

    /// False while a thief holds a claim that it may give back.
    #[inline]
    pub fn is_surely_empty(&self) -> bool {
        // `head` is read on both sides of the guard, so a whole steal cannot slip in between unseen.
        self.len() <= 0 && !self.thieves.guard.is_held() && self.len() <= 0
    }

    /// Owner only. False when full.
    #[inline]
    pub fn push(&self, item: NonNull<T>) -> bool {
        self.push_all(&[item])
    }

    /// Owner only. False, with none pushed, if they do not all fit.
    #[inline]
    pub fn push_all(&self, items: &[NonNull<T>]) -> bool {
        if self.len() + items.len() as i32 > (SLOTS - BATCH) as i32 {
            return false;
        }
        let mut tail = self.position();
        for item in items {
            self.slots[tail as usize % SLOTS].store(item.as_ptr(), Relaxed);
            tail = tail.wrapping_add(1);
        }
        // Release: a thief that sees the new tail sees the slots and the items.
        self.tail.store(tail, Release);
        true
    }

    /// Owner only. Takes the newest item, if it was pushed at or after position `floor`.
    #[inline]
    pub fn pop(&self, floor: Option<u32>) -> Option<NonNull<T>> {
        let tail = self.position();
        if floor == Some(tail) || self.is_surely_empty() {
            return None;
        }
        let last = tail.wrapping_sub(1);
        // Release: thieves may read this value in place of the one that published the older items.
        self.tail.store(last, Release);
        // SeqCst: of an owner and a thief that want the same item, one sees the other's claim.
        fence(SeqCst);
        if self.len() >= 0 { self.item(last) } else { self.settle(last) }
    }

    #[cold]
    fn settle(&self, last: u32) -> Option<NonNull<T>> {
        let _held = self.thieves.guard.hold();
        if self.len() >= 0 {
            return self.item(last);
        }
        // Release: as in `pop`.
        self.tail.store(last.wrapping_add(1), Release);
        None
    }

    /// Owner only. Turns round the items pushed at or after position `floor`, so that `pop` gives the oldest first.
    #[inline]
    pub fn reverse_from(&self, floor: u32) {
        if distance(floor, self.position()) < 2 {
            return;
        }
        let _held = self.thieves.guard.hold();
        let (tail, count) = (self.position(), self.len().min(distance(floor, self.position())).max(0) as u32);
        for step in 0..count / 2 {
            let [older, newer] =
                [count - step, step + 1].map(|back| &self.slots[tail.wrapping_sub(back) as usize % SLOTS]);
            // Relaxed: thieves read slots only under the guard.
            let item = older.load(Relaxed);
            older.store(newer.load(Relaxed), Relaxed);
            newer.store(item, Relaxed);
        }
    }

    /// Keeps thieves out for as long as the result lives.
    pub fn exclude_thieves(&self) -> Held<'_> {
        self.thieves.guard.hold()
    }

    /// Offers up to half of the items to `take`, oldest first, until it refuses one. Gives way to another thief
    /// unless `insist`.
    pub fn steal(&self, insist: bool, take: impl FnMut(NonNull<T>) -> bool) {
        self.steal_some(insist, |length| length.div_ceil(2), take);
    }

    /// The same for as many items as `share` says for the number that there are.
    #[inline]
    pub fn steal_some(
        &self,
        insist: bool,
        share: impl FnOnce(usize) -> usize,
        mut take: impl FnMut(NonNull<T>) -> bool,
    ) {
        let guard = &self.thieves.guard;
        let Some(_held) = (if insist { Some(guard.hold()) } else { guard.try_hold() }) else { return };
        let length @ 1.. = self.len() else { return };
        let wanted = share(length as usize).min(BATCH) as i32;
        // Relaxed: only the holder of the guard writes `head`.
        let first = self.thieves.head.load(Relaxed);
        // Release: see `len`. SeqCst: see `pop`. Acquire: pairs with `push`.
        self.thieves.head.store(first.wrapping_add(wanted as u32), Release);
        fence(SeqCst);
        let claimed = distance(first, self.tail.load(Acquire)).clamp(0, wanted) as u32;
        let taken =
            (0..claimed).take_while(|&offset| self.item(first.wrapping_add(offset)).is_some_and(&mut take)).count();
        if taken != wanted as usize {
            // Release: the owner may run and free what `take` has looked at.
            self.thieves.head.store(first.wrapping_add(taken as u32), Release);
        }
    }
}
