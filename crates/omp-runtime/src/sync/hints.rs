//! Which members of a team have something to offer, so that nobody scans the team to find out.
//!
//! Eight neighbours share a byte with a bit for each; eight such groups share a byte on the next level, and so on. A bit
//! is flipped whenever the byte below it turns zero or stops being zero. Flips commute, so they need no lock, and the
//! bits are right whenever no flip is on its way up.
//!
//! Member 0 keeps one root for each level: members 0 to 7 end in the first, 8 to 63 in the second, and so on. So a small
//! team flips one bit, and the marks stay valid when a team changes size.

use super::primitives::AtomicU64;
use std::sync::atomic::Ordering::{AcqRel, Acquire};

const DIGIT_BITS: u32 = 3;
pub const GROUP: u32 = 1 << DIGIT_BITS;

/// The bytes of the groups that start at one member, a level to a byte.
#[derive(Default)]
pub struct HintWord(AtomicU64);

impl HintWord {
    /// For member 0's word: whether any member is marked.
    #[inline]
    pub fn has_marks(&self) -> bool {
        // Acquire: pairs with `flip`.
        self.0.load(Acquire) != 0
    }

    #[inline]
    fn level(&self, level: u32) -> u8 {
        // Acquire: pairs with `flip`.
        (self.0.load(Acquire) >> (8 * level)) as u8
    }
}

/// One member's view. `words` gives the word that the first member of a group keeps.
pub struct Hints<Words> {
    pub number: u32,
    pub words: Words,
}

#[inline]
fn top_level(number: u32) -> u32 {
    (number | 1).ilog2() / DIGIT_BITS
}

impl<'a, Words: Fn(u32) -> &'a HintWord> Hints<Words> {
    /// Marks this member, or takes its mark away. The caller knows which, and no two threads do it at once.
    #[inline]
    pub fn flip(&self) {
        for level in 0..=top_level(self.number) {
            let shift = DIGIT_BITS * level;
            let (bit, first) = (1u8 << ((self.number >> shift) % GROUP), self.number & !((GROUP << shift) - 1));
            // AcqRel: who finds a mark sees what was offered before it.
            let old = ((self.words)(first).0.fetch_xor(u64::from(bit) << (8 * level), AcqRel) >> (8 * level)) as u8;
            if old != 0 && old != bit {
                return;
            }
        }
    }

    /// The first result that `visit` gives for the marked members below `size`, nearest first. This one is among them.
    #[inline]
    pub fn find<T>(&self, size: u32, mut visit: impl FnMut(u32) -> Option<T>) -> Option<T> {
        self.search(top_level(size - 1), 0, size, &mut visit)
    }

    fn search<T>(&self, level: u32, first: u32, size: u32, visit: &mut impl FnMut(u32) -> Option<T>) -> Option<T> {
        let (shift, leads_to_a_root) = (DIGIT_BITS * level, first == 0 && level > 0);
        let mut marks = (self.words)(first).level(level) | u8::from(leads_to_a_root);
        // Each member goes round in an order of its own, so that they do not all meet at one mate.
        let own = (self.number >> shift) % GROUP;
        marks = marks.rotate_right(own);
        while marks != 0 {
            let child = first + (((marks.trailing_zeros() + own) % GROUP) << shift);
            marks &= marks - 1;
            if child < size {
                let found = if level == 0 { visit(child) } else { self.search(level - 1, child, size, visit) };
                if found.is_some() {
                    return found;
                }
            }
        }
        None
    }
}
