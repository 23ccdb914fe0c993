//! Counting a task's children without atomic operations for those that stay on its thread.
//!
//! What is outstanding is the sum of a plain word, which only the owner's thread touches, and an atomic one, from
//! which other threads subtract. When the owner finishes, it moves its word into the atomic one; whoever then brings
//! that to zero frees the record.

use super::primitives::AtomicU64;
use std::cell::Cell;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};

/// A child whose own code has not finished.
pub const CHILD: u64 = 1 << 1;
/// A child that has not finished, or has a descendant that has not.
pub const SUBTREE: u64 = 1 << 32;
const CLOSED: u64 = 1;

/// The owner's share.
#[derive(Default)]
#[repr(transparent)]
pub struct Near(Cell<u64>);

/// The other threads' share, to be kept on another cache line.
#[derive(Default)]
#[repr(transparent)]
pub struct Far(AtomicU64);

impl Near {
    #[inline]
    pub fn add(&self, amount: u64) {
        self.0.set(self.0.get().wrapping_add(amount));
    }

    #[inline]
    pub fn subtract(&self, amount: u64) {
        self.add(amount.wrapping_neg());
    }

    #[inline]
    fn outstanding(&self, far: &Far) -> u64 {
        // Acquire: the owner sees what finished children wrote.
        self.0.get().wrapping_add(far.0.load(Acquire))
    }

    #[inline]
    pub fn children(&self, far: &Far) -> u32 {
        self.outstanding(far) as u32 >> 1
    }

    #[inline]
    pub fn is_settled(&self, far: &Far) -> bool {
        !self.was_used() || self.outstanding(far) == 0
    }

    /// False if no other thread has subtracted anything and nothing is outstanding.
    #[inline]
    pub fn was_used(&self) -> bool {
        self.0.get() != 0
    }

    /// For the thread that frees the record.
    pub fn reset(&self, far: &Far) {
        self.0.set(0);
        // Relaxed: no other thread is left.
        far.0.store(0, Relaxed);
    }

    /// Ends the owner's part. True if nothing is outstanding; otherwise another thread may free the record at once.
    #[inline]
    pub fn close(&self, far: &Far) -> bool {
        let mine = self.0.get();
        // AcqRel: whoever frees the record has seen everyone's use of it.
        self.is_settled(far) || far.0.fetch_add(mine | CLOSED, AcqRel).wrapping_add(mine) == 0
    }
}

impl Far {
    /// True if the owner has closed and this was the last thing outstanding.
    #[inline]
    pub fn subtract(&self, amount: u64) -> bool {
        // AcqRel: see `children` and `close`.
        self.0.fetch_sub(amount, AcqRel) == amount | CLOSED
    }

    pub fn is_closed(&self) -> bool {
        // Acquire: see `close`.
        self.0.load(Acquire) & CLOSED != 0
    }

    /// Whether the owner has closed and only the caller's `amount` is outstanding, so that the record is the caller's.
    pub fn is_only(&self, amount: u64) -> bool {
        // Acquire: see `close`.
        self.0.load(Acquire) == amount | CLOSED
    }
}
