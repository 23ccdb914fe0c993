//! Reductions. Where members combine in an order that depends on the team's size alone, sums repeat bit for bit.
//!
//! That order makes them wait for each other. If a barrier ends the construct, they would wait anyway, and run tasks
//! meanwhile. A `nowait` is no scheduling point, and a program may count on passing it before a mate gets there. So
//! there a small team keeps no order. A large one does, as in libomp, but a member that waits too long, or beside tasks
//! that it may not run, gives the order up for the whole team until the region ends.

use super::{FAN, Member, TeamSync};
use crate::config::{self, ReductionMethod};
use crate::events::{self, CallSite, Wait};
use crate::lock::{self, LockWord};
use crate::os::clock;
use crate::task::SchedulingPoint;
use crate::wait::{Patience, channel};
use ompt::{Endpoint, State, SyncKind};
use std::cell::Cell;
use std::ptr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicU16, AtomicUsize};
use std::time::Duration;

/// How long to wait for a mate that has not begun the loop.
const WAIT_FOR_ABSENT: Duration = Duration::from_millis(250);
/// How long to wait for mates that are in the loop: within these bounds, four times the waiter's own work so far.
const WAIT_FOR_BUSY: [Duration; 2] = [Duration::from_secs(2), Duration::from_secs(60)];
/// How long to wait at a construct where waiting has been in vain twice. Once may have been a mate's bad luck.
const WAIT_AGAIN: Duration = Duration::from_millis(2);
/// How long to wait while tasks are ready. Mates that are not held up have come by then.
const WAIT_BESIDE_TASKS: Duration = Duration::from_millis(1);
const LOOK_INTERVAL: Duration = Duration::from_millis(5);

/// The parts of the gate: the word through which members take turns at the original variables.
const IS_TAKEN: u16 = 1 << 15;
const IS_UNORDERED: u16 = 1 << 14;
const TURN: u16 = IS_UNORDERED - 1;

/// A member's partial results.
pub struct Partial<'a> {
    pub data: *mut u8,
    /// Combines the second set of results into the first.
    pub combine: Option<&'a dyn Fn(*mut u8, *mut u8)>,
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

#[derive(Default)]
pub(super) struct TeamReductions {
    /// The gate of a large team. A small team's lies on the line of its barrier.
    gate: AtomicU16,
    /// The constructs at which the order was given up in the last two regions that did so. Relaxed: hints.
    given_up_at: [AtomicUsize; 2],
    /// The same for this region.
    giving_up_at: AtomicUsize,
}

impl TeamReductions {
    pub fn reset(&self) {
        // Relaxed: published by the next fork.
        self.gate.store(0, Relaxed);
        let site = self.giving_up_at.swap(0, Relaxed);
        if site != 0 {
            self.given_up_at[1].store(self.given_up_at[0].swap(site, Relaxed), Relaxed);
        }
    }
}

/// What `end_reduce` has to undo.
#[derive(Clone, Copy, Default)]
struct Ending {
    lock: Option<&'static LockWord>,
    /// What the gate is to be next, if this member holds it.
    gate: Option<u16>,
    is_reported: bool,
}

/// A member's side of its team's reductions.
#[derive(Default)]
pub(super) struct Reducer {
    turns_taken: Cell<u16>,
    ending: Cell<Ending>,
    /// For the teams below this member that do not take turns at a gate alone.
    lock_below: LockWord,
}

impl Reducer {
    pub fn reset(&self) {
        self.turns_taken.set(0);
    }
}

/// Where a member leaves its results for its parent in the tree, which clears it when it has combined them.
pub(super) type Offer = AtomicPtr<u8>;
const BEING_COMBINED: *mut u8 = ptr::without_provenance_mut(1);

#[inline]
fn gate_of(member: &Member) -> &'static AtomicU16 {
    if member.size() <= FAN { member.first_node().turn() } else { &member.team.reductions.gate }
}

/// The lock for all of an application thread's teams. A combiner may start a region that has a reduction of its own, so
/// the teams below a member that holds such a lock share another.
fn lock_for(member: &'static Member) -> &'static LockWord {
    let mut above = std::iter::successors(Some(member), |member| member.outer());
    let keeper = above.find(|above| above.reducer.ending.get().lock.is_some() || above.outer().is_none());
    &keeper.unwrap_or(member).reducer.lock_below
}

impl TeamSync {
    #[inline(always)]
    pub fn reduce(self, partial: Partial, site: CallSite) -> Reduction {
        let (member, team, settings) = (self.0.member(), self.0.team(), config::get());
        let method = settings.reduction.filter(|_| member.size() > 1);
        // Other teams may be combining into the same variables. Programs count on that as far as libomp allows it.
        let is_nested = (2..=FAN).contains(&member.size()) && team.active_level() > 1;
        let prefers_atomics =
            method.map_or(is_nested && !settings.orders_all_reductions, |it| it == ReductionMethod::Atomic);
        if partial.allows_atomics && (prefers_atomics || events::wants_atomics(partial.nowait)) {
            member.reducer.ending.take();
            return Reduction::CombineAtomically;
        }
        let uses_tree = member.size() > FAN || method.is_some();
        // A member that cancels skips the reduction, so nobody may wait for it.
        let uses_lock = method.is_some_and(|method| method != ReductionMethod::Tree)
            || settings.cancellation
            || uses_tree && partial.combine.is_none();
        let has_rivals = is_nested || team.level() == 0 && team.league().1 > 1;
        let lock = (has_rivals || uses_lock && member.size() > 1).then(|| lock_for(member));
        let mut ending = Ending { lock, gate: None, is_reported: events::is_observed() };
        if member.size() > 1 && !uses_lock {
            let meeting = Meeting { sync: self, barrier: (!partial.nowait).then(SchedulingPoint::barrier), site };
            ending.gate = if uses_tree { meeting.go_up_the_tree(&partial) } else { Some(meeting.await_turn()) };
            if ending.gate.is_none() {
                if !partial.nowait {
                    self.barrier(SyncKind::BarrierImplementation, site);
                }
                return Reduction::Done;
            }
        }
        if let Some(lock) = lock {
            self.0.locks().acquire_silently(lock, State::WaitCritical, site);
        }
        if ending.is_reported {
            events::reduction(&self.0.tasks, Endpoint::Begin, site);
        }
        member.reducer.ending.set(ending);
        Reduction::Combine
    }

    #[inline]
    pub fn end_reduce(self, nowait: bool, site: CallSite) {
        let member = self.0.member();
        let ending = member.reducer.ending.take();
        if ending.is_reported {
            events::reduction(&self.0.tasks, Endpoint::End, site);
        }
        if let Some(lock) = ending.lock {
            lock::release_silently(lock);
        }
        if let Some(gate) = ending.gate {
            // Release: the next member sees the variables as this one left them.
            gate_of(member).store(gate, Release);
            member.team.signal().notify(channel::REDUCTION);
        }
        if !nowait {
            self.barrier(SyncKind::BarrierImplementation, site);
        }
    }
}

/// One member's way through one reduction.
#[derive(Clone, Copy)]
struct Meeting {
    sync: TeamSync,
    /// The one that ends the construct; none at a `nowait`.
    barrier: Option<SchedulingPoint>,
    site: CallSite,
}

impl Meeting {
    /// In a small team the members combine one after another, which moves fewer lines than handing results over. Gives
    /// what the gate is to be afterwards.
    #[inline]
    fn await_turn(self) -> u16 {
        let member = self.sync.0.member();
        if self.barrier.is_none() && !config::get().orders_all_reductions {
            return self.take_gate(0);
        }
        let taken = member.reducer.turns_taken.replace(member.reducer.turns_taken.get().wrapping_add(1));
        let turn = taken.wrapping_mul(member.size() as u16).wrapping_add(member.number() as u16) & TURN;
        let gate = gate_of(member);
        // Acquire: pairs with `end_reduce`.
        let take =
            || gate.load(Relaxed) == turn && gate.compare_exchange(turn, turn | IS_TAKEN, Acquire, Relaxed).is_ok();
        if take() || self.await_mate(0, take) { (turn + 1) & TURN } else { self.take_gate(IS_UNORDERED) }
    }

    /// Takes the gate whoever's turn it is, and gives what it is to be afterwards: the same, with `bits`.
    #[inline(never)]
    fn take_gate(self, bits: u16) -> u16 {
        let (gate, mut open) = (gate_of(self.sync.0.member()), 0);
        self.wait(0, None, |_| {
            // Acquire: pairs with `end_reduce`.
            open = gate.load(Relaxed);
            open & IS_TAKEN == 0 && gate.compare_exchange(open, open | IS_TAKEN | bits, Acquire, Relaxed).is_ok()
        });
        open & !IS_TAKEN | bits
    }

    /// Combines the results of this member's subtree, and hands them to its parent. If they stay with this member, it
    /// takes the gate and gives what that is to be afterwards.
    #[inline(never)]
    fn go_up_the_tree(self, partial: &Partial) -> Option<u16> {
        let (tasks, member) = (&self.sync.0.tasks, self.sync.0.member());
        // Tools expect a barrier where members wait for each other.
        let _region = partial.nowait.then(|| {
            events::meeting_to_combine();
            events::barrier(tasks, SyncKind::BarrierImplementation, self.site)
        });
        // An offer made after the order has been given up could be taken for an earlier reduction's.
        if self.is_unordered() || !member.seat().children().all(|child| self.absorb(member.team.member(child), partial))
        {
            return Some(self.take_gate(IS_UNORDERED));
        }
        if member.number() == 0 {
            return Some(self.take_gate(0));
        }
        // Acquire and Release throughout: the results go up with the offer, and the right to destroy them comes back.
        member.partial.store(partial.data, Release);
        member.team.signal().notify(channel::keyed(member.number()));
        let is_absorbed = || member.partial.load(Acquire).is_null();
        if self.await_mate(member.number(), is_absorbed) {
            return None;
        }
        if member.partial.compare_exchange(partial.data, ptr::null_mut(), Acquire, Acquire).is_ok() {
            return Some(self.take_gate(IS_UNORDERED));
        }
        self.wait(member.number(), None, |_| is_absorbed());
        None
    }

    /// False if the order has been given up.
    fn absorb(self, child: &Member, partial: &Partial) -> bool {
        let (tasks, mut theirs) = (&self.sync.0.tasks, ptr::null_mut());
        let is_taken = self.await_mate(child.number(), || {
            // Acquire: pairs with the offer.
            theirs = child.partial.load(Relaxed);
            !theirs.is_null() && child.partial.compare_exchange(theirs, BEING_COMBINED, Acquire, Relaxed).is_ok()
        });
        let Some(combine) = partial.combine.filter(|_| is_taken) else { return false };
        let (is_reported, wait) = (events::is_observed(), tasks.waiter.wait.get());
        if is_reported {
            events::reduction(tasks, Endpoint::Begin, self.site);
        }
        combine(partial.data, theirs);
        if is_reported {
            events::reduction(tasks, Endpoint::End, self.site);
            // The tool may have been told of a barrier around this.
            tasks.waiter.wait.set(wait);
        }
        // Release: the child may destroy its results.
        child.partial.store(ptr::null_mut(), Release);
        child.team.signal().notify(channel::keyed(child.number()));
        true
    }

    #[inline]
    fn is_unordered(self) -> bool {
        // Relaxed: who sees the bit takes the gate next.
        gate_of(self.sync.0.member()).load(Relaxed) & IS_UNORDERED != 0
    }

    /// Waits until `attempt` succeeds. False if the order has been given up, or is to be now.
    #[inline(never)]
    fn await_mate(self, key: u32, mut attempt: impl FnMut() -> bool) -> bool {
        let (mut has_succeeded, mut since, may_give_up) = (false, None, self.barrier.is_none());
        self.wait(key, may_give_up.then_some(LOOK_INTERVAL), |has_lasted| {
            if self.is_unordered() {
                return true;
            }
            has_succeeded = attempt();
            has_succeeded || has_lasted && may_give_up && self.gives_up(*since.get_or_insert_with(clock::now))
        });
        has_succeeded
    }

    #[inline]
    fn wait(self, key: u32, longest_sleep: Option<Duration>, mut is_done: impl FnMut(bool) -> bool) {
        let (tasks, team) = (self.sync.0.tasks(), self.sync.0.team());
        let why = Wait::on(team, State::WaitBarrierImplementation, self.site);
        let wake = channel::REDUCTION | channel::keyed(key);
        let mut patience = if self.barrier.is_some() {
            tasks.patience(None, wake, why)
        } else {
            Patience::new(&tasks.waiter, team.signal(), wake, why)
        };
        patience.longest_sleep = longest_sleep;
        while !(is_done(patience.has_lasted()) || team.waits().is_broken()) {
            if !self.barrier.is_some_and(|point| tasks.help(point, None, &mut patience)) {
                patience.pause();
            }
        }
        if self.barrier.is_some() && patience.has_lasted() {
            tasks.pass_on_call_for_help();
        }
    }

    #[cold]
    fn gives_up(self, since: Duration) -> bool {
        let (member, team, waited) = (self.sync.0.member(), self.sync.0.team(), clock::now() - since);
        // Relaxed throughout: hints. A mate that has yet to enter the region is on its way.
        let is_known = team.reductions.given_up_at.iter().all(|site| site.load(Relaxed) == self.site.return_address);
        let is_absent = |mate: &Member| {
            mate.region.load(Relaxed) == member.region.load(Relaxed) && !member.loops.is_level_with(&mate.loops)
        };
        let [shortest, longest] = WAIT_FOR_BUSY;
        let is_in_vain = is_known && waited > WAIT_AGAIN
            || waited > WAIT_FOR_ABSENT && (0..member.size()).any(|number| is_absent(team.member(number)))
            || waited > shortest && waited > longest.min(4 * clock::thread_cpu_time());
        if is_in_vain {
            team.reductions.giving_up_at.store(self.site.return_address, Relaxed);
        }
        let gives_up = is_in_vain || waited > WAIT_BESIDE_TASKS && self.sync.0.tasks.has_ready_tasks();
        if gives_up {
            team.needs_reset.store(true, Relaxed);
        }
        gives_up
    }
}
