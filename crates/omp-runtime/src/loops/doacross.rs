//! Loops whose iterations wait for earlier ones.
//!
//! A member runs its iterations in rising order, so one number says which of them are done. A waiter works out who
//! has the iteration that it needs and watches that member's number. The memory does not grow with the loop.

use super::space::{block, block_of, chunk};
use super::{MemberLoops, Mode};
use crate::config::MAX_THREADS;
use crate::events::{self, CallSite, Wait};
use crate::message;
use crate::sync::signal::Channels;
use crate::wait::{Patience, Waiter};
use ompt::State;
use smallvec::SmallVec;
use std::cell::{Cell, RefCell};
use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

/// One loop of the nest.
#[derive(Clone, Copy, Debug)]
pub struct Dimension {
    pub first: i64,
    pub step: i64,
    pub count: u64,
}

const PROGRESS: Channels = Channels(1);
const CLAIMS: Channels = Channels(2);

/// What a member shows its team. Iterations of the whole nest are numbered on through all of the team's loops.
#[derive(Default)]
pub(super) struct Progress {
    /// All of its iterations below this are done.
    done_to: AtomicU64,
    /// The end of its current chunk of a dynamic loop.
    chunk_end: AtomicU64,
    /// The chunks of dynamic loops are listed round the team. This is the last one listed here, counted from 1, times
    /// `MAX_THREADS`, plus the member that claimed it.
    listed: AtomicU64,
}

#[derive(Default)]
pub(super) struct Doacross {
    dimensions: RefCell<SmallVec<[Dimension; 3]>>,
    is_open: Cell<bool>,
    /// The first value of a nest of one loop with step 1 that no tool listens to: the case that has short cuts.
    simple_first: Cell<Option<i64>>,
    /// The counts may be one too low; see `begin_doacross`.
    may_be_inclusive: Cell<bool>,
    /// The iterations, and the chunks of dynamic loops, before the current loop.
    base: Cell<u64>,
    chunks_before: Cell<u64>,
    /// The iterations that are shared out, and how many of the nest each stands for.
    shared: Cell<u64>,
    inner: Cell<u64>,
    mode: Cell<Mode>,
    length: Cell<u64>,
    chunk_end: Cell<u64>,
    /// The iterations of the chunk last looked up, and its member if that has to be asked.
    known: Cell<(u64, u64, Option<u32>)>,
    /// How far that member was when last asked. Asking again takes its line from it.
    seen_to: Cell<u64>,
}

impl Doacross {
    pub fn reset(&self, progress: &Progress) {
        self.base.set(0);
        self.chunks_before.set(0);
        // Relaxed: published by the next fork.
        [&progress.done_to, &progress.chunk_end, &progress.listed].iter().for_each(|word| word.store(0, Relaxed));
    }

    #[inline]
    pub fn is_open(&self) -> bool {
        self.is_open.get()
    }

    /// Notes how the `shared` iterations of the collapsed outer loops are dealt.
    pub(super) fn deal(&self, shared: u64, mode: Mode, length: u64) {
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
        self.inner.set(inner.fold(1, |product: u64, dimension| product.saturating_mul(dimension.count)));
        if shared.saturating_mul(self.inner.get()) > 1 << 62 {
            message::fatal("a doacross loop nest has more than 2^62 iterations");
        }
        let is_simple = dimensions.len() == 1 && dimensions[0].step == 1 && !events::is_observed();
        self.simple_first.set(is_simple.then(|| dimensions[0].first));
        self.shared.set(shared);
        self.mode.set(mode);
        self.length.set(length);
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
        doacross.shared.set(0);
        doacross.chunk_end.set(0);
        doacross.known.set((0, 0, None));
    }

    #[inline]
    pub fn end_doacross(&self) {
        let doacross = &self.doacross;
        if doacross.is_open.replace(false) {
            let total = doacross.shared.get() * doacross.inner.get();
            self.advance_to(total);
            doacross.base.update(|base| base.wrapping_add(total));
            if doacross.mode.get() == Mode::Single {
                doacross.chunks_before.update(|chunks| chunks + doacross.shared.get().div_ceil(doacross.length.get()));
            }
        }
    }

    pub fn doacross_rank(&self) -> usize {
        self.doacross.dimensions.borrow().len()
    }

    #[inline]
    fn advance_to(&self, done_to: u64) {
        // Release: a waiter sees what those iterations wrote.
        self.progress.done_to.store(self.doacross.base.get().wrapping_add(done_to), Release);
        self.signal.notify(PROGRESS);
    }

    /// Ends the current chunk, whether or not its iterations posted, and gets the next.
    pub(super) fn deal_doacross(&self, waiter: &Waiter, site: CallSite) -> Option<(u64, Range<u64>)> {
        let doacross = &self.doacross;
        self.advance_to(doacross.chunk_end.get());
        let (number, iterations) = self.deal(waiter)?;
        doacross.chunk_end.set(iterations.end * doacross.inner.get());
        doacross.known.set((iterations.start * doacross.inner.get(), doacross.chunk_end.get(), None));
        if doacross.mode.get() == Mode::Single {
            // Release: who sees that this member has left its last chunk sees that chunk's writes.
            self.progress.chunk_end.store(doacross.base.get().wrapping_add(doacross.chunk_end.get()), Release);
            let serial = doacross.chunks_before.get() + number + 1;
            // Chunks are listed in order, so one that is no longer listed shows in its member's `chunk_end`.
            let (keeper, _) = self.await_listing(serial, self.size.get().into(), waiter, site);
            // Release: pairs with `await_listing`.
            keeper.progress.listed.store(serial * u64::from(MAX_THREADS) + u64::from(self.number), Release);
            keeper.signal.notify(CLAIMS);
        }
        Some((number, iterations))
    }

    /// Waits until the member that lists chunk `serial` has come to within `slack` of it. Gives it and what it lists.
    fn await_listing(&self, serial: u64, slack: u64, waiter: &Waiter, site: CallSite) -> (&'static Self, u64) {
        let (keeper, team, mut listed) = (self.mate((serial % u64::from(self.size.get())) as u32), waiter.team(), 0);
        Patience::new(waiter, &keeper.signal, CLAIMS, Wait::on(team, State::WaitOrdered, site)).until(|| {
            // Acquire: pairs with `deal_doacross`.
            listed = keeper.progress.listed.load(Acquire);
            listed / u64::from(MAX_THREADS) + slack >= serial || team.is_broken()
        });
        (keeper, listed)
    }

    /// `post` for the outermost variable alone. False if that is not enough.
    #[inline(always)]
    pub fn post_quickly(&self, variable: i64) -> bool {
        let Some(first) = self.doacross.simple_first.get() else { return false };
        self.advance_to(variable.wrapping_sub(first) as u64 + 1);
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
            self.advance_to(flat + 1);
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
        let (doacross, team) = (&self.doacross, waiter.team());
        let (start, end, _) = doacross.known.get();
        if !(start..end).contains(&flat) {
            doacross.known.set(self.find_chunk(flat, waiter, site));
            doacross.seen_to.set(0);
        }
        if let Some(owner) = doacross.known.get().2.filter(|_| flat >= doacross.seen_to.get()) {
            let (owner, wanted) = (self.mate(owner), doacross.base.get().wrapping_add(flat));
            Patience::new(waiter, &owner.signal, PROGRESS, Wait::on(team, State::WaitOrdered, site)).until(|| {
                // Acquire: pairs with `advance_to`.
                let lead = (owner.progress.done_to.load(Acquire).wrapping_sub(wanted) as i64).max(0) as u64;
                doacross.seen_to.set(flat + lead);
                lead > 0 || team.is_broken()
            });
        }
    }

    /// The chunk that holds an iteration, and the other member that may still be running it.
    fn find_chunk(&self, flat: u64, waiter: &Waiter, site: CallSite) -> (u64, u64, Option<u32>) {
        let (doacross, size) = (&self.doacross, u64::from(self.size.get()));
        let (shared, inner, length) = (doacross.shared.get(), doacross.inner.get(), doacross.length.get());
        let outer = if inner == 1 { flat } else { flat / inner };
        let (number, iterations) = match doacross.mode.get() {
            Mode::Blocks => (block_of(shared, outer, size), block(shared, block_of(shared, outer, size), size)),
            _ => (outer / length, chunk(shared, outer / length, length)),
        };
        let (start, end) = (iterations.start * inner, iterations.end * inner);
        let owner = match doacross.mode.get() {
            Mode::Single => self.claimant(number, end, waiter, site),
            _ => Some((number % size) as u32),
        };
        (start, end, owner.filter(|&owner| owner != self.number))
    }

    /// Who has chunk `number` of a dynamic loop, which ends at `end`; none if it is known to be done.
    fn claimant(&self, number: u64, end: u64, waiter: &Waiter, site: CallSite) -> Option<u32> {
        let serial = self.doacross.chunks_before.get() + number + 1;
        let (_, listed) = self.await_listing(serial, 0, waiter, site);
        if listed / u64::from(MAX_THREADS) == serial {
            return Some((listed % u64::from(MAX_THREADS)) as u32);
        }
        let end = self.doacross.base.get().wrapping_add(end);
        // Acquire: pairs with `deal_doacross`.
        (0..self.size.get()).find(|&mate| self.mate(mate).progress.chunk_end.load(Acquire) == end)
    }
}
