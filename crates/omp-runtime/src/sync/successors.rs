//! The tasks that wait for one task: a list that its producer adds to while the task may be finishing.

use super::primitives::AtomicPtr;
use std::cell::Cell;
use std::ptr::{self, NonNull};
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

/// A link that the waiting side owns.
pub struct Edge<T> {
    pub next: Cell<*mut Edge<T>>,
    pub waiter: T,
}

impl<T> Edge<T> {
    pub fn new(waiter: T) -> Self {
        Self { next: Cell::new(ptr::null_mut()), waiter }
    }
}

pub struct Successors<T>(AtomicPtr<Edge<T>>);

impl<T> Default for Successors<T> {
    fn default() -> Self {
        Self(AtomicPtr::new(ptr::null_mut()))
    }
}

impl<T: Copy> Successors<T> {
    const CLOSED: *mut Edge<T> = ptr::without_provenance_mut(1);

    #[inline]
    pub fn is_closed(&self) -> bool {
        // Acquire: a task that need not wait still sees what the finished one wrote.
        self.0.load(Acquire) == Self::CLOSED
    }

    /// Producer only, once closed.
    #[inline]
    pub fn reopen(&self) {
        // Relaxed: published with the task that will close it.
        self.0.store(ptr::null_mut(), Relaxed);
    }

    /// Producer only. False if the task has finished.
    ///
    /// # Safety
    /// If it is added, `edge` stays in place until `close` has passed on its waiter.
    #[inline]
    pub unsafe fn add(&self, edge: &Edge<T>) -> bool {
        // Acquire: as in `is_closed`. Release: `close` sees the edge.
        let first = self.0.load(Acquire);
        edge.next.set(first);
        first != Self::CLOSED
            && self.0.compare_exchange(first, ptr::from_ref(edge).cast_mut(), Release, Acquire).is_ok()
    }

    /// Marks the task finished and gives its waiters, newest first. The producer may reuse the list at once.
    #[inline]
    pub fn close(&self) -> impl Iterator<Item = T> + use<T> {
        // AcqRel: pairs with `add` and `is_closed`.
        let mut next = self.0.swap(Self::CLOSED, AcqRel);
        std::iter::from_fn(move || {
            // SAFETY: the contract of `add`; the edge is read before its waiter is passed on.
            let edge = unsafe { NonNull::new(next)?.as_ref() };
            next = edge.next.get();
            Some(edge.waiter)
        })
    }
}
