//! Reductions. By default the order of combining depends on the team's size alone, so sums repeat bit for bit.

use super::{FAN, channel};
use crate::settings::{self, ReductionMethod};
use crate::sync::lock_word::LockWord;
use crate::thread::Thread;
use crate::wait::{Patience, Wait};
use crate::{CallSite, tool};
use ompt::{Endpoint, State, SyncKind};
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Release};

/// A member's partial results.
pub struct Partial<'a> {
    pub data: *mut u8,
    /// Combines the second set of results into the first.
    pub combine: Option<&'a dyn Fn(*mut u8, *mut u8)>,
    /// The same lock for all members.
    pub lock: &'a LockWord,
    /// The program can also combine with atomic operations.
    pub allows_atomics: bool,
    /// No barrier ends the construct.
    pub nowait: bool,
}

/// What a member must do with its results.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reduction {
    /// Nothing: another member has taken them.
    Done,
    /// Combine them into the original variables, then call `end_reduce`.
    Combine,
    /// Combine them atomically; then call `end_reduce`, unless `nowait`.
    CombineAtomically,
}

/// What `end_reduce` has to undo.
#[derive(Clone, Copy, Default)]
pub(crate) struct Ending {
    holds_lock: bool,
    holds_turn: bool,
    is_reported: bool,
}

/// Where a member leaves its results for its parent in the tree, which clears it when it has combined them.
pub(crate) type Offer = AtomicPtr<u8>;

impl Thread {
    #[inline]
    pub fn reduce(&self, partial: Partial, site: CallSite) -> Reduction {
        let (member, team, settings) = (self.member(), self.team(), settings::get());
        // Other teams may be combining into the same variables.
        let has_rivals = team.active_level() > 1 || team.level() == 0 && team.league().1 > 1;
        let mut ending = Ending { holds_lock: has_rivals, holds_turn: false, is_reported: tool::is_observed() };
        match settings.reduction {
            _ if member.size() == 1 => {}
            Some(ReductionMethod::Atomic) if partial.allows_atomics => {
                member.reduction.set(Ending::default());
                return Reduction::CombineAtomically;
            }
            Some(ReductionMethod::Atomic | ReductionMethod::Critical) => ending.holds_lock = true,
            // A member that cancels skips the reduction, so nobody may wait for it.
            _ if settings.cancellation => ending.holds_lock = true,
            None if member.size() <= FAN => {
                self.await_turn(site);
                ending.holds_turn = true;
            }
            _ if partial.combine.is_none() => ending.holds_lock = true,
            _ => {
                self.gather(&partial, site);
                if partial.nowait && team.region().observed || !partial.nowait && member.number > 0 {
                    self.barrier(SyncKind::BarrierImplementation, site);
                }
                if member.number > 0 {
                    return Reduction::Done;
                }
            }
        }
        if ending.holds_lock {
            self.acquire_silently(partial.lock, State::WaitCritical, site);
        }
        if ending.is_reported {
            tool::reduction(self, Endpoint::Begin, site);
        }
        member.reduction.set(ending);
        Reduction::Combine
    }

    #[inline]
    pub fn end_reduce(&self, lock: &LockWord, nowait: bool, site: CallSite) {
        let member = self.member();
        let ending = member.reduction.take();
        if ending.is_reported {
            tool::reduction(self, Endpoint::End, site);
        }
        if ending.holds_lock {
            crate::lock::release_silently(lock);
        }
        if ending.holds_turn {
            let next = self.turn_number().wrapping_add(1);
            member.counts.reductions.update(|count| count.wrapping_add(1));
            // Release: the next member sees the variables as this one left them.
            member.first_node().turn().store(next as u16, Release);
            member.team.signal.notify(channel::keyed(next));
        }
        if !nowait {
            self.barrier(SyncKind::BarrierImplementation, site);
        }
    }

    #[inline]
    fn turn_number(&self) -> u32 {
        let member = self.member();
        member.counts.reductions.get().wrapping_mul(member.size()).wrapping_add(member.number)
    }

    /// In a small team the members combine one after another, which moves fewer lines than handing results over.
    #[inline]
    fn await_turn(&self, site: CallSite) {
        let (turn, mine) = (self.member().first_node().turn(), self.turn_number());
        // Acquire: pairs with `end_reduce`.
        self.await_mate(mine, site, || turn.load(Acquire) == mine as u16);
    }

    #[inline]
    fn await_mate(&self, key: u32, site: CallSite, is_done: impl Fn() -> bool) {
        let team = self.team();
        let why = Wait::on(team, State::WaitBarrierImplementation, site);
        Patience::new(self, &team.signal, channel::keyed(key), why).until(|| is_done() || team.is_broken());
    }

    /// Combines the results of this member's subtree, and hands them to its parent.
    fn gather(&self, partial: &Partial, site: CallSite) {
        let (member, team) = (self.member(), self.team());
        // Acquire and Release throughout: the results go up with the offer, and the right to destroy them comes back.
        for child in member.seat().children() {
            let offer = &team.member(child).partial;
            self.await_mate(child, site, || !offer.load(Acquire).is_null());
            if let Some(theirs) = std::ptr::NonNull::new(offer.load(Acquire)) {
                let is_reported = tool::is_observed();
                is_reported.then(|| tool::reduction(self, Endpoint::Begin, site));
                partial.combine.inspect(|combine| combine(partial.data, theirs.as_ptr()));
                is_reported.then(|| tool::reduction(self, Endpoint::End, site));
                offer.store(std::ptr::null_mut(), Release);
                team.signal.notify(channel::keyed(child));
            }
        }
        if member.number > 0 {
            member.partial.store(partial.data, Release);
            team.signal.notify(channel::keyed(member.number));
            self.await_mate(member.number, site, || member.partial.load(Acquire).is_null());
        }
    }
}
