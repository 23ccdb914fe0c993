//! Finding tasks to run while waiting.
//!
//! A task that waits lets only its own descendants run on top of it, as the standard demands of tied tasks. That task is
//! the `limit` of the functions here. In a barrier there is none, and any task of the same phase may run.
//! Only a transparent task also lets elders run, when its descendants depend on them.

use super::depend::transparent;
use super::forage::forage;
use super::queues::LOOT;
use super::retreat::Haul;
use super::{Flags, MemberTasks, Scheduler, SchedulingPoint, TaskRef};
use crate::events::Wait;
use crate::os::clock::{rough_nanos, rough_nanos_since};
use crate::sync::hints::GROUP;
use crate::sync::scouts::VICTIMS;
use crate::sync::signal::Channels;
use crate::wait::{Patience, channel};
use ompt::TaskStatus;
use smallvec::SmallVec;
use std::cell::Cell;
use std::sync::atomic::Ordering::Relaxed;

/// Lists that a member compares to find the most urgent task.
const COMPARED_LISTS: u32 = 4;

/// How hard a thief looks.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd)]
enum Effort {
    /// At a few marked queues, and it gives way to other thieves.
    Glance,
    /// At all marked queues, because it is about to sleep.
    Marked,
    /// At all queues, because it is about to sleep for good and a mark may still be on its way up.
    Everywhere,
}

impl Scheduler {
    /// Runs tasks until `is_done`, which is told whether the wait has lasted.
    #[inline(always)]
    pub(crate) fn work_until(
        &'static self,
        point: SchedulingPoint,
        mut patience: Patience,
        limit: Option<TaskRef>,
        mut is_done: impl FnMut(&Patience) -> bool,
    ) {
        while !is_done(&patience) {
            if !self.help(point, limit, &mut patience) {
                patience.pause();
            }
        }
    }

    /// For a wait that `wake` ends, and that runs tasks meanwhile.
    #[inline(always)]
    pub(crate) fn patience(&self, limit: Option<TaskRef>, wake: Channels, why: Wait) -> Patience<'_> {
        let tasks = if limit.is_some() { channel::DESCENDANTS } else { channel::TASKS };
        Patience::new(&self.waiter, &self.team().waits.signal, wake | tasks, why)
    }

    /// Whether the team has a task that nobody has begun.
    pub(crate) fn has_ready_tasks(&self) -> bool {
        let has_queued = |member: &MemberTasks| (member.queue.len() > 0).then_some(());
        self.team().has_ranked()
            || has_queued(self.member()).or_else(|| self.member().find_queued(has_queued)).is_some()
    }

    /// For a thread that may have been woken for a task, and that goes on without taking one.
    pub(crate) fn pass_on_call_for_help(&self) {
        if self.team().may_have_tasks() {
            self.team().call_for_help();
        }
    }

    /// Runs some tasks, if there are any to be had.
    #[inline(always)]
    pub(crate) fn help(&'static self, point: SchedulingPoint, limit: Option<TaskRef>, patience: &mut Patience) -> bool {
        (self.team().may_have_tasks() || patience.is_last_look()) && self.find_and_run(point, limit, patience)
    }

    #[inline(never)]
    fn find_and_run(&'static self, point: SchedulingPoint, limit: Option<TaskRef>, patience: &mut Patience) -> bool {
        let member = self.member();
        if !patience.is_drowsy() && member.retreat.is_on(rough_nanos) {
            return false;
        }
        let steal = || {
            // A task that waits briefly will soon make more, and would only have to mark its queue again.
            if limit.is_none() || patience.has_lasted() {
                member.withdraw_mark();
            }
            let effort = match (patience.is_drowsy(), patience.is_last_look()) {
                (false, false) => Effort::Glance,
                (true, false) => Effort::Marked,
                (_, true) => Effort::Everywhere,
            };
            if effort == Effort::Everywhere && limit.is_some() {
                transparent::lift_holds(self);
            }
            let importer = limit.filter(|limit| limit.has(Flags::TRANSPARENT));
            self.foreign_task(limit, effort).or_else(|| transparent::needed_elder(self, importer?))
        };
        let Some(task) = self.own_task(limit).or_else(steal) else { return false };
        patience.reset();
        if limit.is_some() {
            self.execute(point, task, TaskStatus::Switch);
        } else {
            self.run_until_dry(point, task);
        }
        true
    }

    /// Runs `task` and what is in this member's queue, and retreats if other threads' tasks prove tiny.
    fn run_until_dry(&'static self, point: SchedulingPoint, task: TaskRef) {
        let (retreat, started_at) = (&self.member().retreat, rough_nanos());
        let (mut next, mut held_back, mut haul) = (Some(task), None, Haul::default());
        while let Some(task) = next {
            self.deliver_unless_sibling(&mut held_back, task);
            let (is_foreign, shares_loop, nanos) = (!task.is_home(self), task.has(Flags::SHARES_LOOP), Cell::new(0));
            self.execute_with(task, TaskStatus::Switch, Some(&mut held_back), || {
                let start = is_foreign.then(rough_nanos);
                self.run_code(point, task);
                nanos.set(start.map_or(0, rough_nanos_since));
            });
            if is_foreign {
                haul.add_foreign(nanos.get(), shares_loop);
            } else {
                haul.has_own = true;
            }
            next = if haul.foreign < 2 * retreat.appetite() as u64 { self.own_task(None) } else { None };
        }
        if let Some(decrement) = held_back {
            self.deliver(decrement);
        }
        if haul.foreign > 0 {
            retreat.note_haul(&haul, started_at, rough_nanos());
        }
    }

    /// A task with a priority, or else the newest in this member's queue.
    #[inline(always)]
    fn own_task(&self, limit: Option<TaskRef>) -> Option<TaskRef> {
        let may_have_urgent = limit.map_or_else(|| self.team().has_ranked(), |limit| limit.has(Flags::HAS_RANKED));
        if may_have_urgent && let Some(task) = self.urgent_task(limit) {
            return Some(task);
        }
        self.member().queue.pop(limit.map(|limit| limit.floor.get())).map(TaskRef)
    }

    #[cold]
    fn urgent_task(&self, limit: Option<TaskRef>) -> Option<TaskRef> {
        let (member, may_run) = (self.member(), |task| self.may_run(task, limit));
        if let Some(limit) = limit {
            let task = member.change_ranked(|waiting| waiting.among_newest(may_run));
            if task.is_none() {
                limit.remove_flags(Flags::HAS_RANKED);
            }
            return task;
        }
        if self.should_forage() {
            return None;
        }
        let (mut best, mut compared) = (member, 0);
        member.find_ranked(|mate| {
            if mate.ranked.top_priority() > best.ranked.top_priority() {
                best = mate;
            }
            compared += 1;
            (compared == COMPARED_LISTS).then_some(())
        });
        if best.ranked.top_priority() == 0 { None } else { self.take_ranked(best, None) }
    }

    /// Takes a task from a member's ranked list. An idle thief whose own list is empty takes half.
    fn take_ranked(&self, from: &MemberTasks, limit: Option<TaskRef>) -> Option<TaskRef> {
        let member = self.member();
        let most = if limit.is_some() || std::ptr::eq(from, member) || member.ranked.len() > 0 { 1 } else { LOOT };
        let may_run = |task| self.may_run(task, limit);
        let loot: SmallVec<[_; LOOT]> = from.change_ranked(|waiting| waiting.half(most, may_run).collect());
        let (&first, rest) = loot.split_first()?;
        if !rest.is_empty() {
            member.push_ranked(rest);
            self.team().call_for_help();
        }
        Some(first)
    }

    /// Whether this is an idle member of a large team. Scouts and those who wait for them each need a core.
    #[inline(always)]
    fn should_forage(&self) -> bool {
        let member = self.member();
        member.size() > GROUP && member.ranked.len() == 0 && member.queue.len() <= 0 && !self.waiter.is_crowded()
    }

    #[inline]
    pub(super) fn may_run(&self, task: TaskRef, limit: Option<TaskRef>) -> bool {
        match limit {
            Some(limit) => task.descends_from(limit),
            None => task.phase.get() == self.member().waits.phase.get() as u32,
        }
    }

    /// Takes a batch from a team mate, and keeps all but the first in this member's queue.
    #[inline(never)]
    fn foreign_task(&self, limit: Option<TaskRef>, effort: Effort) -> Option<TaskRef> {
        let (member, team) = (self.member(), self.team());
        if self.should_forage() && effort == Effort::Glance && limit.is_none() {
            return forage(self);
        }
        let (mut loot, was_refused) = (SmallVec::<[_; LOOT]>::new(), Cell::new(false));
        let appetite = if limit.is_some() { LOOT } else { member.retreat.appetite() };
        let from_list = |mate: &MemberTasks| {
            was_refused.set(true);
            self.take_ranked(mate, limit)
        };
        let mut visits = 0;
        let mut from_queue = |mate: &MemberTasks| {
            if !mate.queue.is_surely_empty() {
                was_refused.set(true);
                visits += 1;
                mate.queue.steal(effort > Effort::Glance, |task| {
                    let is_taken = loot.len() < appetite && self.may_run(TaskRef(task).prefetched(), limit);
                    loot.extend(is_taken.then_some(task));
                    is_taken
                });
            }
            member.withdraw_mark_of(mate);
            (!loot.is_empty() || effort == Effort::Glance && visits == VICTIMS).then_some(())
        };

        let mates = (0..member.size()).map(|number| team.member(number));
        let ranked = match effort {
            Effort::Everywhere => mates.clone().filter(|mate| mate.ranked.len() > 0).find_map(from_list),
            _ if team.has_ranked() => member.find_ranked(from_list),
            _ => None,
        };
        if ranked.is_some() {
            return ranked;
        }
        if effort == Effort::Everywhere {
            mates.filter(|&mate| !std::ptr::eq(mate, member)).find_map(&mut from_queue);
        } else {
            member.find_queued(from_queue);
        }
        // The oldest runs first, and the next oldest lies on top.
        loot.reverse();
        let Some((&first, rest)) = loot.split_last() else {
            if was_refused.get() {
                member.retreat.note_refusal(rough_nanos());
            }
            return None;
        };
        member.offer_loot(rest, self.task());
        Some(TaskRef(first))
    }

    /// Runs one descendant of the current task, if one can be had.
    pub(super) fn run_one(&'static self, point: SchedulingPoint, status: TaskStatus) -> bool {
        let limit = Some(self.task());
        let Some(task) = self.own_task(limit).or_else(|| self.foreign_task(limit, Effort::Glance)) else {
            return false;
        };
        self.execute(point, task, status);
        true
    }

    /// Tasks that end at once can each leave ready ones in the ranked list, where no bound on queues or siblings sees them.
    pub(super) fn shorten_ranked_list(&self, point: SchedulingPoint) {
        let (member, limit) = (self.member(), Some(self.task()));
        while member.ranked.len() > self.full_list()
            && !crate::config::get().queues_all_tasks
            && let Some(task) = member.change_ranked(|waiting| waiting.among_newest(|task| self.may_run(task, limit)))
        {
            self.execute(point, task, TaskStatus::Switch);
        }
    }

    /// Runs descendants of the current task until `is_done`.
    #[inline(always)]
    pub(super) fn await_descendants(
        &'static self,
        point: SchedulingPoint,
        why: impl FnOnce() -> Wait,
        is_done: impl Fn() -> bool,
    ) {
        let limit = Some(self.task());
        while !is_done() {
            match self.own_task(limit) {
                Some(task) => self.execute(point, task, TaskStatus::Switch),
                None => return self.await_stolen(point, limit, why(), &is_done),
            }
        }
    }

    #[inline(never)]
    fn await_stolen(
        &'static self,
        point: SchedulingPoint,
        limit: Option<TaskRef>,
        why: Wait,
        is_done: &dyn Fn() -> bool,
    ) {
        // What made this thread retreat is no reason to keep its own tasks waiting.
        self.member().retreat.end();
        if self.task().has(Flags::TRANSPARENT) {
            transparent::lift_holds(self);
        }
        let (patience, is_abandoned) =
            (self.patience(limit, channel::keyed(self.id), why), &self.team().waits.is_abandoned);
        // Relaxed: set while the process had one thread.
        self.work_until(point, patience, limit, |_| is_done() || is_abandoned.load(Relaxed));
    }

    /// Waits for all descendants of the implicit task, and helps with any task meanwhile.
    #[inline(always)]
    pub(crate) fn finish_own_tasks(&'static self, point: SchedulingPoint, why: impl FnOnce() -> Wait) {
        let task = &self.member().implicit;
        if !task.near.is_settled(&task.far) {
            self.await_stolen(point, None, why(), &|| task.near.is_settled(&task.far));
        }
    }
}
