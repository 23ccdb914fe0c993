//! Loops whose iterations wait for earlier ones.
//!
//! A member runs its iterations in rising order, so one number says which of them are done. A waiter works out who
//! has the iteration that it needs and watches that member's number. The memory does not grow with the loop.

use super::Mode;
use super::space::{block, block_of, chunk};
use crate::team::channel;
use crate::thread::Thread;
use crate::wait::{Patience, Wait};
use crate::{CallSite, message, tool};
use ompt::{DependenceKind, State};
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

/// A member is between asking for a chunk and saying which it got.
const CLAIMING: u64 = u64::MAX;

/// What a member shows its team. Iterations of the whole nest are numbered on through all of the team's loops.
#[derive(Default)]
pub(crate) struct Progress {
    /// All of its iterations below this are done.
    done_to: AtomicU64,
    /// The end of its current chunk of a dynamic loop.
    chunk_end: AtomicU64,
}

impl Progress {
    pub fn reset(&self) {
        // Relaxed: published by the next fork.
        self.done_to.store(0, Relaxed);
        self.chunk_end.store(0, Relaxed);
    }
}

#[derive(Default)]
pub(crate) struct Doacross {
    dimensions: RefCell<SmallVec<[Dimension; 3]>>,
    is_open: Cell<bool>,
    /// The first value of a nest of one loop with step 1 that no tool listens to: the case that has short cuts.
    simple_first: Cell<Option<i64>>,
    /// The counts may be one too low; see `begin_doacross`.
    may_be_inclusive: Cell<bool>,
    base: Cell<u64>,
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
        let is_simple = dimensions.len() == 1 && dimensions[0].step == 1 && !tool::is_observed();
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

impl Thread {
    /// Announces that the next loop is a doacross loop. Producers of one ABI disagree on whether a nest's upper
    /// bounds are inclusive; with `may_be_inclusive` the loop's own iteration count decides.
    pub fn begin_doacross(&self, dimensions: impl Iterator<Item = Dimension>, may_be_inclusive: bool) {
        let member = self.member();
        let doacross = &member.doacross;
        doacross.dimensions.replace(dimensions.collect());
        doacross.is_open.set(true);
        doacross.may_be_inclusive.set(may_be_inclusive);
        doacross.base.set(member.counts.doacross_iterations.get());
        doacross.simple_first.set(None);
        doacross.shared.set(0);
        doacross.chunk_end.set(0);
        doacross.known.set((0, 0, None));
    }

    #[inline]
    pub fn end_doacross(&self) {
        let member = self.member();
        if member.doacross.is_open.replace(false) {
            let total = member.doacross.shared.get() * member.doacross.inner.get();
            member.counts.doacross_iterations.update(|count| count.wrapping_add(total));
            self.advance_to(total);
        }
    }

    #[inline]
    fn advance_to(&self, done_to: u64) {
        let member = self.member();
        // Release: a waiter sees what those iterations wrote.
        member.progress.done_to.store(member.doacross.base.get().wrapping_add(done_to), Release);
        member.team.signal.notify(channel::keyed(member.number));
    }

    /// Ends the current chunk, whether or not its iterations posted, and gets the next from `deal`.
    pub(super) fn claim_doacross(&self, deal: impl FnOnce() -> Option<(u64, Range<u64>)>) -> Option<(u64, Range<u64>)> {
        let member = self.member();
        let (doacross, shown) = (&member.doacross, &member.progress.chunk_end);
        let is_dynamic = doacross.mode.get() == Mode::Single;
        self.advance_to(doacross.chunk_end.get());
        // Release, both: who sees that this member has left a chunk sees that chunk's writes.
        is_dynamic.then(|| shown.store(CLAIMING, Release));
        let dealt = deal();
        if let Some((_, iterations)) = &dealt {
            doacross.chunk_end.set(iterations.end * doacross.inner.get());
            doacross.known.set((iterations.start * doacross.inner.get(), doacross.chunk_end.get(), None));
        }
        is_dynamic.then(|| shown.store(doacross.base.get().wrapping_add(doacross.chunk_end.get()), Release));
        dealt
    }

    /// `post_iteration` for the outermost variable alone. False if that is not enough.
    #[inline(always)]
    pub fn post_quickly(&self, variable: i64) -> bool {
        self.member()
            .doacross
            .simple_first
            .get()
            .map(|first| self.advance_to(variable.wrapping_sub(first) as u64 + 1))
            .is_some()
    }

    /// Whether the outermost variable alone shows that an iteration is done.
    #[inline(always)]
    pub fn is_iteration_done(&self, variable: i64) -> bool {
        let doacross = &self.member().doacross;
        let (start, end, owner) = doacross.known.get();
        owner.is_none()
            && doacross
                .simple_first
                .get()
                .is_some_and(|first| (start..end).contains(&(variable.wrapping_sub(first) as u64)))
    }

    /// `depend(source)`.  `variables` gives each loop's variable, outermost first.
    #[inline(never)]
    pub fn post_iteration(&self, variables: impl Fn(usize) -> i64) {
        let doacross = &self.member().doacross;
        if let Some(flat) = doacross.flatten(&variables) {
            self.report_iteration(&variables, DependenceKind::Source);
            self.advance_to(flat + 1);
        }
    }

    /// `depend(sink: ...)`
    #[inline]
    pub fn await_iteration(&self, variables: impl Fn(usize) -> i64, site: CallSite) {
        let doacross = &self.member().doacross;
        let Some(flat) = doacross.flatten(&variables) else { return };
        let (start, end, owner) = doacross.known.get();
        if !(start..end).contains(&flat) || owner.is_some() {
            self.await_flat(flat, site);
        }
        self.report_iteration(&variables, DependenceKind::Sink);
    }

    #[inline(never)]
    fn await_flat(&self, flat: u64, site: CallSite) {
        let (doacross, team) = (&self.member().doacross, self.team());
        let (start, end, _) = doacross.known.get();
        if !(start..end).contains(&flat) {
            doacross.known.set(self.find_chunk(flat));
            doacross.seen_to.set(0);
        }
        if let Some(owner) = doacross.known.get().2.filter(|_| flat >= doacross.seen_to.get()) {
            let (done_to, wanted) = (&team.member(owner).progress.done_to, doacross.base.get().wrapping_add(flat));
            let patience =
                Patience::new(self, &team.signal, channel::keyed(owner), Wait::on(team, State::WaitOrdered, site));
            // Acquire: pairs with `advance_to`.
            patience.until(|| {
                let lead = (done_to.load(Acquire).wrapping_sub(wanted) as i64).max(0) as u64;
                doacross.seen_to.set(flat + lead);
                lead > 0 || team.is_broken()
            });
        }
    }

    /// The chunk that holds an iteration, and the other member that may still be running it.
    fn find_chunk(&self, flat: u64) -> (u64, u64, Option<u32>) {
        let member = self.member();
        let (doacross, size) = (&member.doacross, u64::from(member.size()));
        let (shared, inner, length) = (doacross.shared.get(), doacross.inner.get(), doacross.length.get());
        let outer = if inner == 1 { flat } else { flat / inner };
        let (iterations, owner) = match doacross.mode.get() {
            Mode::Blocks => (block(shared, block_of(shared, outer, size), size), block_of(shared, outer, size)),
            _ => (chunk(shared, outer / length, length), outer / length % size),
        };
        let (start, end) = (iterations.start * inner, iterations.end * inner);
        let is_running_it = |&mate: &u32| loop {
            // Acquire: pairs with `claim_doacross`. This member's claim came later, so the owner's mark is visible.
            match member.team.member(mate).progress.chunk_end.load(Acquire) {
                CLAIMING if !member.team.is_broken() => std::thread::yield_now(),
                shown => break shown == doacross.base.get().wrapping_add(end),
            }
        };
        let owner = if doacross.mode.get() == Mode::Single {
            (0..member.size()).find(is_running_it)
        } else {
            Some(owner as u32)
        };
        (start, end, owner.filter(|&owner| owner != member.number))
    }

    #[inline]
    fn report_iteration(&self, variables: &impl Fn(usize) -> i64, kind: DependenceKind) {
        if tool::is_observed() {
            let rank = self.member().doacross.dimensions.borrow().len();
            tool::iteration(self, (0..rank).map(variables), kind);
        }
    }
}
