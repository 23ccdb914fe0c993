//! Doacross loops, whose iterations name the earlier ones that they wait for.

use super::MemberLoops;
use super::sequence::Dealing;
use crate::events::{self, CallSite};
use crate::message;
use crate::wait::Waiter;
use smallvec::SmallVec;
use std::cell::{Cell, RefCell};
use std::ops::Range;

/// One loop of the nest.
#[derive(Clone, Copy, Debug)]
pub struct Dimension {
    pub first: i64,
    pub step: i64,
    pub count: u64,
}

#[derive(Default)]
pub(super) struct Doacross {
    dimensions: RefCell<SmallVec<[Dimension; 3]>>,
    is_open: Cell<bool>,
    /// The first value of a nest of one loop with step 1 that no tool listens to: the case that has short cuts.
    simple_first: Cell<Option<i64>>,
    /// The counts may be one too low; see `begin_doacross`.
    may_be_inclusive: Cell<bool>,
    /// The iterations of the whole nest, and the end of those in the current chunk.
    total: Cell<u64>,
    chunk_end: Cell<u64>,
    /// The iterations of the chunk last looked up, and its member if that has to be asked.
    known: Cell<(u64, u64, Option<u32>)>,
    /// How far that member was when last asked. Asking again takes its line from it.
    seen_to: Cell<u64>,
}

impl Doacross {
    #[inline]
    pub fn is_open(&self) -> bool {
        self.is_open.get()
    }

    /// How many iterations of the nest each of the `shared` ones of the collapsed outer loops stands for.
    pub(super) fn measure(&self, shared: u64) -> u64 {
        let mut dimensions = self.dimensions.borrow_mut();
        let collapsed = |dimensions: &[Dimension]| {
            let mut product = 1u64;
            dimensions.iter().position(|dimension| {
                product = product.wrapping_mul(dimension.count);
                product == shared
            })
        };
        if collapsed(&dimensions).is_none() && self.may_be_inclusive.get() {
            dimensions.iter_mut().for_each(|dimension| dimension.count += 1);
        }
        let inner = dimensions[collapsed(&dimensions).map_or(dimensions.len(), |last| last + 1)..].iter();
        let inner = inner.fold(1, |product: u64, dimension| product.saturating_mul(dimension.count));
        self.total.set(shared.saturating_mul(inner));
        if self.total.get() > 1 << 62 {
            message::fatal("a doacross loop nest has more than 2^62 iterations");
        }
        let is_simple = dimensions.len() == 1 && dimensions[0].step == 1 && !events::is_observed();
        self.simple_first.set(is_simple.then(|| dimensions[0].first));
        inner
    }

    /// The number of the iteration with these loop variables; none if they are outside the nest.
    #[inline]
    fn flatten(&self, variables: impl Fn(usize) -> i64) -> Option<u64> {
        self.dimensions.borrow().iter().enumerate().try_fold(0, |flat, (index, dimension)| {
            let offset = variables(index).wrapping_sub(dimension.first);
            let position = if dimension.step == 1 { offset } else { offset.checked_div(dimension.step)? } as u64;
            (position < dimension.count).then(|| flat * dimension.count + position)
        })
    }
}

impl MemberLoops {
    /// Announces that the next loop is a doacross loop. With `may_be_inclusive` all counts may be one too low, and the
    /// loop's own iteration count decides.
    pub fn begin_doacross(&self, dimensions: impl Iterator<Item = Dimension>, may_be_inclusive: bool) {
        let doacross = &self.doacross;
        doacross.dimensions.replace(dimensions.collect());
        doacross.is_open.set(true);
        doacross.may_be_inclusive.set(may_be_inclusive);
        doacross.simple_first.set(None);
        doacross.total.set(0);
        doacross.chunk_end.set(0);
        doacross.known.set((0, 0, None));
    }

    #[inline]
    pub fn end_doacross(&self) {
        // Without a loop, the numbers would count from the one before.
        if self.doacross.is_open.replace(false) && self.doacross.total.get() > 0 {
            self.advance(self.doacross_mark(), self.doacross.total.get());
        }
    }

    pub fn doacross_rank(&self) -> usize {
        self.doacross.dimensions.borrow().len()
    }

    /// Ends the current chunk, whether or not its iterations posted.
    pub(super) fn end_doacross_chunk(&self) {
        self.advance(self.doacross_mark(), self.doacross.chunk_end.get());
    }

    pub(super) fn begin_doacross_chunk(&self, shared: &Range<u64>) {
        let (doacross, inner) = (&self.doacross, self.sequence.dealing.get().inner);
        doacross.chunk_end.set(shared.end * inner);
        doacross.known.set((shared.start * inner, shared.end * inner, None));
    }

    /// `post` for the outermost variable alone. False if that is not enough.
    #[inline(always)]
    pub fn post_quickly(&self, variable: i64) -> bool {
        let Some(first) = self.doacross.simple_first.get() else { return false };
        self.advance(self.doacross_mark(), variable.wrapping_sub(first) as u64 + 1);
        true
    }

    /// Whether the outermost variable alone shows that an iteration is done.
    #[inline(always)]
    pub fn is_iteration_done(&self, variable: i64) -> bool {
        let (start, end, owner) = self.doacross.known.get();
        let is_in_chunk = |first: i64| (start..end).contains(&(variable.wrapping_sub(first) as u64));
        owner.is_none() && self.doacross.simple_first.get().is_some_and(is_in_chunk)
    }

    /// `depend(source)`. `variables` gives each loop's variable, outermost first. `before` is called unless the
    /// iteration lies outside the nest.
    #[inline]
    pub fn post(&self, variables: &impl Fn(usize) -> i64, before: impl FnOnce()) {
        if let Some(flat) = self.doacross.flatten(variables) {
            before();
            self.advance(self.doacross_mark(), flat + 1);
        }
    }

    /// `depend(sink: ...)`. False if the iteration lies outside the nest.
    #[inline]
    pub fn await_iteration(&self, variables: &impl Fn(usize) -> i64, waiter: &Waiter, site: CallSite) -> bool {
        let Some(flat) = self.doacross.flatten(variables) else { return false };
        let (start, end, owner) = self.doacross.known.get();
        if !(start..end).contains(&flat) || owner.is_some() {
            self.await_flat(flat, waiter, site);
        }
        true
    }

    #[inline(never)]
    fn await_flat(&self, flat: u64, waiter: &Waiter, site: CallSite) {
        let doacross = &self.doacross;
        let (start, end, _) = doacross.known.get();
        if !(start..end).contains(&flat) {
            let dealing @ Dealing { cut, count, inner, .. } = self.sequence.dealing.get();
            let number = cut.number_of(count, if inner == 1 { flat } else { flat / inner });
            let chunk = dealing.chunk(number);
            doacross.known.set((chunk.start, chunk.end, self.owner_of(number, waiter, site)));
            doacross.seen_to.set(0);
        }
        if let Some(owner) = doacross.known.get().2.filter(|_| flat >= doacross.seen_to.get()) {
            let owner = self.mate(owner);
            doacross.seen_to.set(flat + self.await_owner((owner, owner.doacross_mark()), flat, waiter, site, || ()));
        }
    }
}
