//! A waiting thread's dealings with the kernel's scheduler: it gives up its core, and learns who else wants it.

use super::cores::{Company, Core};
use super::hogs::{Hog, LostSlice, SLICE_NANOS, SWITCH_NANOS};
use super::load::{MACHINE, age};
use super::placement::{self, cpu_of_mate, even_deal, note_cpu};
use super::policy::{Conditions, Step};
use super::rotation::{Meeting, is_last_to_await};
use super::{Waiter, awake_workers, count_awake_workers, is_crowded, stride};
use crate::config::process;
use crate::os::clock::rough_nanos;
use crate::os::cpus;
use crate::os::usage::ThreadUsage;
use crate::sync::signal::Channels;
use std::sync::atomic::Ordering::Relaxed;

fn is_core_hogged(now: u64) -> bool {
    !MACHINE.is_calm(now) && Core::numbered(cpus::current()).is_hogged(&MACHINE, now)
}

impl Waiter {
    pub(super) fn conditions(&self, now: u64, channels: Channels) -> Conditions {
        let (member, is_hogged) = (self.member.get(), is_core_hogged(now));
        let (mut is_crowded, mut shares_core) = (is_crowded(), self.experience.shares_core.get());
        if is_hogged {
            // Sleeping mates do not count as a crowd, but they are about to be woken.
            is_crowded |= member.size.get() > process::cores();
            shares_core |= Core::numbered(cpus::current()).company_of(member) == Company::Mate;
        }
        let micros = if is_crowded { process::throttled_spin_micros() } else { process::spin_micros() };
        let is_last_here = is_crowded && Meeting::awaited_on(channels).is_some_and(|meeting| self.is_last_at(meeting));
        let (budget, is_in_step) = (u64::from(micros) * 1000, !is_hogged && self.stride.is_worth_spinning());
        let hold = if is_hogged { self.hold.nanos(member.phase.get()) } else { 0 };
        Conditions { now, budget, is_crowded, shares_core, is_in_step, is_last_here, is_hogged, hold }
    }

    /// On a hogged core there are no yields to learn from, so each wait looks instead.
    pub(super) fn look_round(&self, now: u64, step: Step) {
        let cpu = note_cpu(self.member.get());
        self.hog_watch.forget_handovers();
        // Asked for a thread's CPU time, the kernel ends an overdrawn slice at once, not at the tick that ends the
        // mates' too. So only a thread that is leaving anyway asks.
        if step == Step::Sleep {
            self.read_share(Core::numbered(cpu), now);
        }
        self.adjust(cpu, now);
    }

    /// For a wait in a crowd that has come to its first yield.
    pub(super) fn note_miss(&self) {
        let member = self.member.get();
        if stride::is_possible(member.size.get(), awake_workers(), process::cores()) {
            self.stride.note_miss(member.phase.get())
        } else {
            self.stride.give_up()
        }
    }

    fn is_last_at(&self, meeting: Meeting) -> bool {
        let member = self.member.get();
        // The primary thread must run before there can be a fork.
        is_last_to_await(member, meeting)
            && (meeting != Meeting::Fork || cpu_of_mate(member, 0) != cpu_of_mate(member, member.number))
    }

    /// Lets a team mate run that may need this core, for a caller that has no signal to sleep on.
    pub fn make_way(&self) {
        self.yield_core(rough_nanos(), false);
    }

    /// Whether a mate is likely to be waiting for this core, and would get it from a yield.
    pub fn is_in_the_way(&self) -> bool {
        (is_crowded() || self.experience.shares_core.get()) && !is_core_hogged(rough_nanos())
    }

    /// True if that gave a whole time slice away. `has_lost_slice` says the same of the wait so far.
    // Inlined, because each return after a switch is mispredicted.
    #[inline(always)]
    pub(super) fn yield_core(&self, start: u64, has_lost_slice: bool) -> bool {
        let (member, experience) = (self.member.get(), &self.experience);
        let core = Core::numbered(note_cpu(member));
        core.note_left(start);
        rustix::thread::sched_yield();
        let now = rough_nanos();
        let away = age(start, now);
        if away < SLICE_NANOS {
            self.hog_watch.note_quick_yield(away);
        } else {
            experience.spoil_window();
        }
        if away < SWITCH_NANOS {
            experience.shares_core.set(false);
        } else if away < SLICE_NANOS && is_crowded() && !experience.is_reading_due(now) && MACHINE.is_calm(now) {
            // A crowd yields all the time, and on a calm machine it learns enough from a look now and then.
            core.note_resumed(member);
        } else {
            self.learn_from_switch(core, away, has_lost_slice, now);
        }
        away >= SLICE_NANOS
    }

    /// For a thread that has yielded `core` to another.
    #[inline(never)]
    fn learn_from_switch(&self, core: &Core, away: u64, has_lost_slice: bool, now: u64) {
        let cpu = self.resume();
        self.experience.last_away.set(away);
        self.read_share(core, now);
        core.note_return(now);
        if away < SLICE_NANOS {
            self.look_for_polite_company(core, now);
        } else if core.was_kept_for_a_slice(away, now) {
            self.look_for_hog(core, away, has_lost_slice, now);
        }
        self.adjust(cpu, now);
    }

    /// What was taken for a hog may have been another team that had stopped yielding.
    fn look_for_polite_company(&self, core: &Core, now: u64) {
        let is_beside_mate = self.experience.shares_core.get();
        if !is_beside_mate && core.is_suspect(&MACHINE, now) && self.hog_watch.acquit_if_polite() {
            core.forget_hog();
        }
    }

    /// For a yield that has given a slice away.
    fn look_for_hog(&self, core: &Core, away: u64, has_lost_slice: bool, now: u64) {
        let experience = &self.experience;
        let hog = self.hog_watch.note_lost_slice(LostSlice {
            now,
            away,
            is_first_of_wait: !has_lost_slice,
            members_here: even_deal(self.member.get().size.get()).max(1 + u32::from(experience.shares_core.get())),
            share: experience.share.get(),
            is_suspect: core.is_suspect(&MACHINE, now),
        });
        if hog.is_some() {
            core.note_hog(&MACHINE, now);
        }
        if hog == Some(Hog::Strong) {
            core.note_contention(&MACHINE, now);
        }
    }

    /// For a thread that has been woken from a wait of `nanos` in all.
    pub(super) fn note_woken(&self, nanos: u64, now: u64) {
        if is_core_hogged(now) {
            self.hold.note_sleepy_wait(nanos, self.member.get().phase.get());
        }
    }

    /// Calls `sleep`, which blocks.
    pub(super) fn sleep<T>(&self, start: u64, sleep: impl FnOnce() -> T) -> (T, u64) {
        let counted = i32::from(self.is_worker.get());
        Core::numbered(note_cpu(self.member.get())).note_left(start);
        count_awake_workers(-counted);
        let outcome = sleep();
        count_awake_workers(counted);
        let now = rough_nanos();
        self.experience.note_sleep(age(start, now));
        Core::numbered(self.resume()).note_return(now);
        (outcome, now)
    }

    /// Finds out where the thread is now, and with whom.
    fn resume(&self) -> u32 {
        let member = self.member.get();
        // Relaxed: only this thread writes it.
        let (old_cpu, cpu) = (member.cpu.load(Relaxed), note_cpu(member));
        let (core, is_beside_leader) = (Core::numbered(cpu), member.number > 0 && cpu_of_mate(member, 0) == cpu);
        let company = if is_beside_leader { Company::Mate } else { core.company_of(member) };
        core.note_resumed(member);
        self.experience.shares_core.set(company == Company::Mate);
        if company != Company::Unknown || cpu != old_cpu {
            self.experience.spoil_window();
        }
        cpu
    }

    fn read_share(&self, core: &Core, now: u64) {
        let (experience, phase) = (&self.experience, self.member.get().phase.get());
        if experience.is_reading_due(now) && experience.note_reading(ThreadUsage::now(), phase, now) {
            core.note_contention(&MACHINE, now);
        }
    }

    /// For a thread that does not have `cpu` to itself.
    fn adjust(&self, cpu: u32, now: u64) {
        if !self.is_worker.get() && MACHINE.has_trouble(now) {
            MACHINE.survey_if_due(self.member.get().size.get(), now);
        }
        if placement::reconsider(self, cpu, now) {
            self.resume();
        }
    }
}
