//! The tasks of a taskloop that have yet to start. The owner takes them from the front, and a thief takes the back half.

use super::primitives::AtomicU64;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

/// The start in the low half and the end in the high one. All accesses are relaxed: numbers carry no data.
pub struct Remainder(AtomicU64);

#[inline]
fn pack(numbers: Range<u32>) -> u64 {
    u64::from(numbers.end) << 32 | u64::from(numbers.start)
}

#[inline]
fn unpack(word: u64) -> Range<u32> {
    word as u32..(word >> 32) as u32
}

impl Remainder {
    /// The range ends below `u32::MAX`.
    #[inline]
    pub fn new(numbers: Range<u32>) -> Self {
        Self(AtomicU64::new(pack(numbers)))
    }

    /// Owner only, and not again once it has given none.
    #[inline]
    pub fn take(&self) -> Option<u32> {
        unpack(self.0.fetch_add(1, Relaxed)).next()
    }

    /// Gives the back half, and whether any are left.
    pub fn split(&self) -> Option<(Range<u32>, bool)> {
        let front = |left: Range<u32>| left.start..left.start.midpoint(left.end);
        let halve = |word| Some(unpack(word)).filter(|left| !left.is_empty()).map(front).map(pack);
        let left = unpack(self.0.try_update(Relaxed, Relaxed, halve).ok()?);
        let kept = front(left.clone());
        Some((kept.end..left.end, !kept.is_empty()))
    }
}
