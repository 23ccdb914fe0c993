//! Which members of a team have something to offer, so that nobody scans the team to find out.
//!
//! Eight neighbours share a byte with a bit for each; eight such groups share a byte on the next level, and so on. A bit
//! is flipped whenever the byte below it turns zero or stops being zero. Flips commute, so they need no lock, and the
//! bits are right whenever no flip is on its way up.
//!
//! Member 0 keeps one root for each level: members 0 to 7 end in the first, 8 to 63 in the second, and so on. So a small
//! team flips one bit, and the marks stay valid when a team changes size.

use super::primitives::{AtomicBool, AtomicU64, fence};
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, SeqCst};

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
    /// Marks this member, or takes its mark away. The caller knows which. True if no other member of its group is marked.
    #[inline]
    pub fn flip(&self) -> bool {
        for level in 0..=top_level(self.number) {
            let shift = DIGIT_BITS * level;
            let (bit, first) = (1u8 << ((self.number >> shift) % GROUP), self.number & !((GROUP << shift) - 1));
            // AcqRel: who finds a mark sees what was offered before it.
            let old = ((self.words)(first).0.fetch_xor(u64::from(bit) << (8 * level), AcqRel) >> (8 * level)) as u8;
            if old != 0 && old != bit {
                // Above level 0, the way led through a group that had no other mark.
                return level > 0;
            }
        }
        true
    }

    /// The first result that `visit` gives for the marked members below `size`, nearest first. This one is among them.
    #[inline]
    pub fn find<T>(&self, size: u32, mut visit: impl FnMut(u32) -> Option<T>) -> Option<T> {
        self.search(top_level(size - 1), 0, size, &mut visit)
    }

    /// The same for the `span` members around this one, which are one group, or two, four or eight.
    pub fn find_within<T>(&self, span: u32, size: u32, mut visit: impl FnMut(u32) -> Option<T>) -> Option<T> {
        let (own, groups) = (self.number / GROUP, span / GROUP);
        let marks = if groups == 1 { u8::MAX } else { (self.words)(own / GROUP * GROUP * GROUP).level(1) };
        // The first group has a root of its own, and so no bit on the next level.
        (0..groups)
            .map(|step| own / groups * groups + (own + step) % groups)
            .filter(|&group| group * GROUP < size && (group == 0 || marks >> (group % GROUP) & 1 == 1))
            .find_map(|group| self.search(0, group * GROUP, size, &mut visit))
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

/// Whether a member is marked, for offers that its mates may use up.
///
/// In a team of one group only the member itself takes its mark away, and an offer costs it one load. In a larger team
/// stale marks would make a search linear, so whoever finds the offer gone may do it, and each offer costs a fence.
#[derive(Default)]
pub struct Mark(AtomicBool);

impl Mark {
    /// For the member, which has just offered something. `flip` is its [`Hints::flip`].
    #[inline(always)]
    pub fn set(&self, size: u32, flip: impl Fn()) {
        if size > GROUP {
            // SeqCst: either this sees that the mark has been taken away, or whoever took it sees the offer.
            fence(SeqCst);
        }
        // Relaxed, both: the flip publishes it.
        if !self.0.load(Relaxed) && !self.0.swap(true, Relaxed) {
            flip();
        }
    }

    /// Takes the mark away if nothing is on offer. True if something came meanwhile, which a searcher may have missed.
    #[inline]
    pub fn withdraw(&self, is_empty: impl Fn() -> bool, flip: impl Fn()) -> bool {
        // Relaxed, both: the fence orders them.
        if !(self.0.load(Relaxed) && is_empty() && self.0.swap(false, Relaxed)) {
            return false;
        }
        flip();
        // SeqCst: see `set`.
        fence(SeqCst);
        let is_refilled = !is_empty();
        if is_refilled {
            self.set(0, flip);
        }
        is_refilled
    }
}
