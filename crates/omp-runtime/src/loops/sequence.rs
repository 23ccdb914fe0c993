//! Loops whose iterations wait for earlier ones: what `ordered` and doacross have in common.
//!
//! A member runs its iterations in rising order, so one number says which of them are done. A waiter works out who
//! has the iteration that it needs and watches that member's number. So it waits for no other member and no other loop,
//! and the memory does not grow with the loop.

use super::MemberLoops;
use super::cut::Cut;
use crate::config::MAX_THREADS;
use crate::events::{CallSite, Wait};
use crate::sync::signal::Channels;
use crate::wait::{Patience, Waiter};
use ompt::State;
use std::cell::Cell;
use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};

const PROGRESS: Channels = Channels(1);
const CLAIMS: Channels = Channels(2);

/// Members that take turns announce them on one line, which then moves once for each turn instead of twice.
const MEMBERS_ON_A_LINE: u32 = 4;

/// What `Progress::done_to` is for doacross loops, for the ordered loops of a member and a few after it.
pub(super) type Turns = [AtomicU64; MEMBERS_ON_A_LINE as usize];

/// What a member shows its team. Iterations are numbered on through all of the team's loops of these kinds.
#[derive(Default)]
pub(super) struct Progress {
    /// All of its iterations of doacross loops below this are done.
    done_to: AtomicU64,
    /// It has left a cancelled region, and will never run the rest of its static chunks.
    has_left: AtomicBool,
    /// The number of its current chunk of a dynamic loop. Those are numbered on too, from 1.
    claimed: AtomicU64,
    /// The chunks of dynamic loops are listed round the team. This is the last one listed here, times `MAX_THREADS`,
    /// plus the member that claimed it.
    listed: AtomicU64,
}

/// How a loop is shared out.
#[derive(Clone, Copy, Default)]
pub(super) struct Dealing {
    pub cut: Cut,
    pub count: u64,
    /// How many iterations of the whole nest each of the `count` stands for.
    pub inner: u64,
    /// Members claim the chunks. Otherwise they get them in turn.
    pub is_dynamic: bool,
}

#[derive(Default)]
pub(super) struct Sequence {
    pub dealing: Cell<Dealing>,
    /// The iterations, and the chunks of dynamic loops, before the current loop.
    base: Cell<u64>,
    chunks_before: Cell<u64>,
}

impl Sequence {
    pub fn reset(&self, progress: &Progress) {
        self.dealing.take();
        self.base.set(0);
        self.chunks_before.set(0);
        // Relaxed, both: published by the next fork.
        [&progress.done_to, &progress.claimed, &progress.listed].iter().for_each(|word| word.store(0, Relaxed));
        progress.has_left.store(false, Relaxed);
    }

    pub fn begin(&self, dealing: Dealing) {
        let last = self.dealing.replace(dealing);
        self.base.update(|base| base.wrapping_add(last.count * last.inner));
        if last.is_dynamic {
            self.chunks_before.update(|chunks| chunks + last.cut.chunks(last.count));
        }
    }
}

impl Dealing {
    /// The iterations of the whole nest in a chunk.
    pub fn chunk(self, number: u64) -> Range<u64> {
        let shared = self.cut.iterations(self.count, number);
        shared.start * self.inner..shared.end * self.inner
    }
}

/// Waits for a mate. Even in a cancelled region it comes or says that it has left, unless a fork has left it behind.
#[inline]
fn await_mate(
    mate: &MemberLoops,
    channel: Channels,
    waiter: &Waiter,
    site: CallSite,
    mut is_done: impl FnMut() -> bool,
) {
    let team = waiter.member.get().team;
    // Relaxed: set while the process had one thread.
    Patience::new(waiter, &mate.signal, channel, Wait::on(team, State::WaitOrdered, site))
        .until(|| is_done() || team.is_abandoned.load(Relaxed));
}

impl MemberLoops {
    #[inline]
    pub(super) fn doacross_mark(&self) -> &AtomicU64 {
        &self.progress.done_to
    }

    #[inline]
    pub(super) fn ordered_mark(&self) -> &'static AtomicU64 {
        let seat = self.number % MEMBERS_ON_A_LINE;
        &self.mate(self.number - seat).turns[seat as usize]
    }

    /// Says on one of this member's two marks that its iterations below `done_to` are done.
    #[inline]
    pub(super) fn advance(&self, mark: &AtomicU64, done_to: u64) {
        // Release: a waiter sees what those iterations wrote.
        mark.store(self.sequence.base.get().wrapping_add(done_to), Release);
        self.signal.notify(PROGRESS);
    }

    pub fn leave_cancelled_region(&self) {
        // Release: a waiter sees how far this member has come.
        self.progress.has_left.store(true, Release);
        self.signal.notify(PROGRESS);
    }

    /// How many iterations of the current loop, from `iteration` on, the owner of `mark` has passed.
    #[inline]
    pub(super) fn lead_of(&self, mark: &AtomicU64, iteration: u64) -> u64 {
        // Acquire: pairs with `advance`.
        let lead = mark.load(Acquire).wrapping_sub(self.sequence.base.get().wrapping_add(iteration));
        (lead as i64).max(0) as u64
    }

    /// Waits until `owner` has done an iteration, and gives its lead; or 0, if it never will.
    #[inline]
    pub(super) fn await_owner(
        &self,
        (owner, mark): (&Self, &AtomicU64),
        iteration: u64,
        waiter: &Waiter,
        site: CallSite,
        mut on_look: impl FnMut(),
    ) -> u64 {
        let mut lead = 0;
        await_mate(owner, PROGRESS, waiter, site, || {
            on_look();
            // Acquire: pairs with `leave_cancelled_region`.
            let has_left = owner.progress.has_left.load(Acquire);
            lead = self.lead_of(mark, iteration);
            lead > 0 || has_left
        });
        lead
    }

    /// Tells the team that this member has claimed a chunk of a dynamic loop, and is done with its earlier ones.
    pub(super) fn list_claim(&self, number: u64, waiter: &Waiter, site: CallSite) {
        let serial = self.sequence.chunks_before.get() + number + 1;
        // Release: who sees that this member has left its last chunk sees that chunk's writes.
        self.progress.claimed.store(serial, Release);
        // Chunks are listed in order, so one that is no longer listed shows in its member's `claimed`.
        let (keeper, _) = self.await_listing(serial, self.size.get().into(), waiter, site);
        // Release: pairs with `await_listing`.
        keeper.progress.listed.store(serial * u64::from(MAX_THREADS) + u64::from(self.number), Release);
        keeper.signal.notify(CLAIMS);
    }

    /// Waits until the member that lists chunk `serial` has come to within `slack` of it. Gives it and what it lists.
    fn await_listing(&self, serial: u64, slack: u64, waiter: &Waiter, site: CallSite) -> (&'static Self, u64) {
        let (keeper, mut listed) = (self.mate((serial % u64::from(self.size.get())) as u32), 0);
        await_mate(keeper, CLAIMS, waiter, site, || {
            // Acquire: pairs with `list_claim`.
            listed = keeper.progress.listed.load(Acquire);
            listed / u64::from(MAX_THREADS) + slack >= serial
        });
        (keeper, listed)
    }

    /// The other member that may still be running an earlier chunk.
    pub(super) fn owner_of(&self, number: u64, waiter: &Waiter, site: CallSite) -> Option<u32> {
        let owner = if self.sequence.dealing.get().is_dynamic {
            self.claimant(number, waiter, site)?
        } else {
            (number % u64::from(self.size.get())) as u32
        };
        (owner != self.number).then_some(owner)
    }

    /// Who has a chunk of a dynamic loop; none if it is known to be done.
    fn claimant(&self, number: u64, waiter: &Waiter, site: CallSite) -> Option<u32> {
        let serial = self.sequence.chunks_before.get() + number + 1;
        let (_, listed) = self.await_listing(serial, 0, waiter, site);
        if listed / u64::from(MAX_THREADS) == serial {
            return Some((listed % u64::from(MAX_THREADS)) as u32);
        }
        // Acquire: pairs with `list_claim`.
        (0..self.size.get()).find(|&mate| self.mate(mate).progress.claimed.load(Acquire) == serial)
    }
}
