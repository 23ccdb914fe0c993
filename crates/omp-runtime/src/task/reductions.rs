//! The variables that the tasks of a group reduce into, with a copy of each for each member.

use crate::memory::Copies;

/// The variables that tasks reduce into.
#[derive(Default)]
pub struct Reductions {
    pub blocks: Vec<Copies>,
    /// Each variable's address, its block, and its offset in that block's slots.
    pub variables: Vec<(usize, usize, usize)>,
}

impl Reductions {
    /// `member`'s copy of the variable that `address` is the original or a copy of, and the original if it is known.
    #[inline]
    pub(super) fn find(&self, address: usize, member: u32) -> Option<(*mut u8, Option<usize>)> {
        if let Some(&(_, block, offset)) = self.variables.iter().find(|variable| variable.0 == address) {
            return Some((self.blocks[block].slot(member).wrapping_add(offset), Some(address)));
        }
        let (block, offset) =
            self.blocks.iter().enumerate().find_map(|(block, copies)| Some((block, copies.offset_of(address)?)))?;
        let original = self.variables.iter().find(|variable| (variable.1, variable.2) == (block, offset));
        Some((self.blocks[block].slot(member).wrapping_add(offset), original.map(|variable| variable.0)))
    }
}

/// A variable whose copies the runtime initializes and combines.
pub trait ReductionVariable {
    /// Where the result goes.
    fn address(&self) -> usize;
    fn size(&self) -> usize;

    /// # Safety
    /// `copy` is zeroed memory of the variable's size.
    unsafe fn initialize(&self, copy: *mut u8);

    /// Combines a copy into the result, and destroys it.
    ///
    /// # Safety
    /// `copy` has been initialized, and is not used again.
    unsafe fn absorb(&self, copy: *mut u8);
}

impl Reductions {
    /// Makes and initializes each member's copy of each variable.
    pub(crate) fn make_copies(variables: &[impl ReductionVariable], members: u32) -> Vec<Copies> {
        let make = |variable: &dyn ReductionVariable| {
            let copies = Copies::new(variable.size().max(1).next_multiple_of(128), 128, members);
            // SAFETY: each slot is zeroed, and large enough.
            (0..members).for_each(|member| unsafe { variable.initialize(copies.slot(member)) });
            copies
        };
        variables.iter().map(|variable| make(variable)).collect()
    }

    pub(crate) fn of(variables: &[impl ReductionVariable], blocks: Vec<Copies>) -> Self {
        Self { blocks, variables: variables.iter().enumerate().map(|(index, it)| (it.address(), index, 0)).collect() }
    }

    /// # Safety
    /// The blocks came from `make_copies`, and no task uses them any more.
    pub(crate) unsafe fn absorb_copies(&self, variables: &[impl ReductionVariable], members: u32) {
        for (variable, copies) in variables.iter().zip(&self.blocks) {
            // SAFETY: the caller's contract.
            (0..members).for_each(|member| unsafe { variable.absorb(copies.slot(member)) });
        }
    }
}
