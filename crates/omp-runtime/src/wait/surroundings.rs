//! A waiting thread's dealings with the kernel's scheduler: it gives up its core, and learns who else wants it.

use super::cores::Core;
use super::placement::{self, LOOK_INTERVAL_NANOS};
use super::policy::{Limits, State};
use super::strangers::Strangers;
use super::{Waiter, quota};
use crate::config::{self, process};
use crate::os::clock::{age, rough_nanos, rough_nanos_since};
use crate::os::{cpus, futex};
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};

/// Leaving a core and coming back costs about as much as this many futex calls that wake nobody. Measured on a real
/// processor and on an emulated one.
const CALLS_IN_A_SWITCH: u64 = 10;

/// What it costs to leave a core and come back on this machine.
#[inline]
fn switch_nanos() -> u64 {
    /// Relaxed: any thread's measurement will do.
    static NANOS: AtomicU64 = AtomicU64::new(0);
    #[cold]
    fn measure() -> u64 {
        let time_a_call = |_| {
            let start = rough_nanos();
            futex::wake(&AtomicU32::new(0), 1, 1);
            rough_nanos_since(start)
        };
        // The bounds are for a coarse clock, and for a tracer that stops each call.
        let nanos = (0..8).map(time_a_call).min().unwrap_or(0).clamp(200, 2000) * CALLS_IN_A_SWITCH;
        NANOS.store(nanos, Relaxed);
        nanos
    }
    Some(NANOS.load(Relaxed)).filter(|&nanos| nanos > 0).unwrap_or_else(measure)
}

pub(super) fn limits() -> Limits {
    let [budget, hold] = [process::spin_micros(), process::throttled_spin_micros()].map(|it| u64::from(it) * 1000);
    Limits { switch: switch_nanos(), hold, budget }
}

impl Waiter {
    pub(super) fn state(&self, are_workers_done: bool, now: u64) -> State {
        let (member, core) = (self.member.get(), Core::numbered(cpus::current()));
        match core.evidence.strangers(now) {
            // Mates that sleep are about to be woken, and in a crowd some will need this core.
            Strangers::Hog if self.is_in_the_way() => State::Unwanted,
            Strangers::Hog => State::Hogged,
            Strangers::None if self.tries_to_part(core, now) => State::Unwanted,
            Strangers::None if are_workers_done && self.is_among_idlers(core) => State::Idle,
            _ if self.is_last_here.get() => State::Last,
            // CFS favours those who have run least, so waiters yield to each other while a mate with work looks on.
            _ if self.has_jumped_queue.get() && self.has_worked_long.get() => State::Unwanted,
            _ if self.is_in_the_way() => State::Shared,
            _ if member.size.get() > quota::processors() => State::Rationed,
            _ => State::Free,
        }
    }

    /// For a wait that has outlasted its first polls. In an evenly dealt crowd, the last of a core's members to reach a
    /// meeting keeps the core: a yield would only send it round those that wait already.
    pub(super) fn note_arrival(&self, awaits_fork: bool, now: u64) {
        let (member, phase) = (self.member.get(), self.member.get().phase.get());
        let is_last = self.is_crowded() && self.arrived_in.replace(phase) != phase && {
            let cpu = cpus::current();
            let is_in_primarys_way = awaits_fork && member.mate(0).whereabouts.cpu() == Some(cpu);
            Core::numbered(cpu).count_arrival(phase) >= self.members_on_a_core() && !is_in_primarys_way
        };
        self.is_last_here.set(is_last);
        self.has_worked_long.set(age(self.back_at.get(), now) > switch_nanos());
    }

    /// Whether a crowd's workers can pass this core among themselves at nobody's cost.
    fn is_among_idlers(&self, core: &Core) -> bool {
        let member = self.member.get();
        let is_primary_elsewhere = member.mate(0).whereabouts.cpu().is_some_and(|cpu| cpu != cpus::current());
        is_primary_elsewhere && !core.has_preempted_mate() && member.size.get() <= quota::processors()
    }

    /// The fewest in an even deal.
    fn members_on_a_core(&self) -> u32 {
        self.member.get().size.get() / config::get().processors
    }

    /// The kernel is slow to part two threads that yield to each other, but wakes a sleeper on an idle core if there
    /// is one. So a worker sleeps now and then, ever more seldom while that does not help.
    fn tries_to_part(&self, core: &Core, now: u64) -> bool {
        let could_part = self.shares_core.get() && self.member.get().number > 0 && !self.is_crowded();
        could_part && core.parting.renew(LOOK_INTERVAL_NANOS, now)
    }

    /// For a worker that leaves its team for good.
    pub fn sign_off(&self) {
        Core::note_left(self.member.get(), cpus::current(), u64::MAX);
    }

    /// Lets a mate run that may need this core, for a caller that has no signal to sleep on.
    pub fn make_way(&self) {
        self.yield_core(rough_nanos());
    }

    /// Whether a mate is likely to be waiting for this core, and would get it from a yield.
    pub fn should_make_way(&self) -> bool {
        self.is_in_the_way() && Core::numbered(cpus::current()).evidence.strangers(rough_nanos()) != Strangers::Hog
    }

    /// True if another thread wants the core.
    // Inlined, because each return after a switch is mispredicted.
    #[inline(always)]
    pub(super) fn yield_core(&self, start: u64) -> bool {
        let (member, old_cpu) = (self.member.get(), cpus::current());
        let was_sharing = self.shares_core.get();
        Core::note_left(member, old_cpu, start);
        rustix::thread::sched_yield();
        let (cpu, now) = (cpus::current(), rough_nanos());
        let strangers_nanos = self.come_back(cpu, now);
        if cpu == old_cpu && strangers_nanos > switch_nanos() {
            Core::numbered(cpu).evidence.note_turn(strangers_nanos, member.phase.get(), now);
        }
        let has_met_others = was_sharing || self.shares_core.get() || age(start, now) > switch_nanos();
        if has_met_others && placement::reconsider(self, cpu, now) {
            Core::note_left(member, cpu, now);
            self.come_back(cpus::current(), rough_nanos());
        }
        has_met_others
    }

    /// Calls `sleep`, which blocks. Also gives the time afterwards.
    pub(super) fn sleep<T>(&self, start: u64, sleep: impl FnOnce() -> T) -> (T, u64) {
        // Beside a hog there are no yields. Asked for a thread's CPU time, the kernel ends an overdrawn slice at once
        // and so brings mates out of step. So this asks only when it is leaving anyway.
        let evidence = &Core::numbered(cpus::current()).evidence;
        if evidence.strangers(start) == Strangers::Hog {
            evidence.note_sleep_beside_hog(start);
            placement::reconsider(self, cpus::current(), start);
        }
        Core::note_left(self.member.get(), cpus::current(), start);
        let outcome = sleep();
        let now = rough_nanos();
        self.come_back(cpus::current(), now);
        (outcome, now)
    }

    /// Finds out with whom the thread now shares its core, and gives how long strangers had that.
    #[inline]
    fn come_back(&self, cpu: u32, now: u64) -> u64 {
        let member = self.member.get();
        let absence = Core::note_back(member, cpu, now);
        // Another team may have run between the two of a pair.
        let partner = Some(member.number ^ 1).filter(|&number| number < member.size.get());
        let is_beside_partner = || partner.is_some_and(|number| member.mate(number).whereabouts.cpu() == Some(cpu));
        self.shares_core.set(absence.has_met_mate || is_beside_partner());
        self.has_jumped_queue.set(absence.turns.saturating_add(1) < self.members_on_a_core());
        self.back_at.set(now);
        quota::note_time(now);
        absence.strangers_nanos
    }
}
