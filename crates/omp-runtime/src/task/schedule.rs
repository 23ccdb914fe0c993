//! Finding tasks to run while waiting.
//!
//! A task that waits lets only its own descendants run on top of it, as the standard demands of tied tasks. In a
//! barrier any task of the same phase may run.

use super::finish::Debt;
use super::{Flags, Task, TaskRef};
use crate::CallSite;
use crate::os::clock::{rough_nanos, rough_nanos_since};

use crate::sync::deque::Deque;
use crate::sync::signal::Channels;
use crate::team::channel;
use crate::thread::Thread;
use crate::wait::{Patience, Wait, is_crowded};
use ompt::{State, SyncKind, TaskStatus};
use smallvec::SmallVec;
use std::cell::Cell;
use std::sync::atomic::Ordering::Relaxed;

const LOOT: usize = 32;
pub(crate) type Queue = Deque<Task, 512, LOOT>;

/// Queues that a thief looks at between two looks at what it is waiting for.
const VICTIMS: u32 = 8;
/// Tasks shorter than this cost their producer more to hand over than to run.
const TINY_NANOS: u64 = 70;
/// The same for half of a taskloop, whose owner then waits for the thief.
const TINY_SHARE_NANOS: u64 = 1_000;
/// A longer time for each task is not a matter of cache misses.
const SLOWEST_HANDOVER_NANOS: u64 = 800;
const SHORTEST_RETREAT_NANOS: u64 = 500;
const LONGEST_RETREAT_NANOS: u64 = 64_000;

#[derive(Default)]
pub(crate) struct Thief {
    /// How far after this member the next victim sits.
    offset: Cell<u32>,
    /// It looks for no task until this long after `retreated_at`, if that is set.
    retreat: Cell<u64>,
    retreated_at: Cell<Option<u64>>,
    /// How long it stayed away after its last poor loot.
    patience: Cell<u64>,
    /// Tasks with dependences that the member has started since it last looked at its backlog.
    pub(super) unchecked: Cell<u32>,
}

impl Thief {
    /// How many tasks to take at once. After poor loot a few are enough to tell whether that has changed.
    fn appetite(&self) -> usize {
        if self.patience.get() > 8 * SHORTEST_RETREAT_NANOS { 2 } else { LOOT }
    }

    fn is_in_retreat(&self) -> bool {
        self.retreated_at.update(|at| at.filter(|&at| rough_nanos_since(at) < self.retreat.get()));
        self.retreated_at.get().is_some()
    }

    fn retreat(&self, nanos: u64) {
        self.retreat.set(nanos.clamp(SHORTEST_RETREAT_NANOS, LONGEST_RETREAT_NANOS));
        self.retreated_at.set(Some(rough_nanos()));
    }
}

impl Thread {
    /// Runs tasks until `is_done`, which is told whether the wait has lasted. With `limit`, only its descendants.
    #[inline(always)]
    pub(crate) fn work_until(
        &self,
        limit: Option<TaskRef>,
        wake: Channels,
        why: Wait,
        mut is_done: impl FnMut(bool) -> bool,
    ) {
        let mut patience = Patience::new(self, &self.team().signal, wake | channel::TASKS, why);
        patience.lingers = wake == channel::JOIN && self.member().size() > 2;
        while !is_done(patience.has_lasted()) {
            if !self.help(limit, &mut patience) {
                patience.pause();
            }
        }
    }

    /// Runs some tasks, if there are any to be had.
    #[inline(always)]
    pub(crate) fn help(&self, limit: Option<TaskRef>, patience: &mut Patience) -> bool {
        // Relaxed: a sleeper looks again after it has announced itself.
        self.team().has_tasks.load(Relaxed) && self.find_and_run(limit, patience)
    }

    #[inline(never)]
    fn find_and_run(&self, limit: Option<TaskRef>, patience: &mut Patience) -> bool {
        if !patience.is_drowsy() && self.member().thief.is_in_retreat() {
            return false;
        }
        let Some(task) = self.own_task(limit).or_else(|| self.foreign_task(limit, patience.is_drowsy())) else {
            return false;
        };
        patience.reset();
        if limit.is_some() {
            self.execute(task, TaskStatus::Switch, &mut None)
        } else {
            self.run_until_dry(task)
        }
        true
    }

    /// Runs `task` and what is in this member's queue, and retreats if other threads' tasks prove tiny.
    fn run_until_dry(&self, task: TaskRef) {
        let (thief, started_at) = (&self.member().thief, rough_nanos());
        let (mut next, mut total) = (Some(task), None::<Debt>);
        let (mut foreign, mut is_all_foreign, useful, mut worthwhile) = (0, true, Cell::new(0), 0);
        while let Some(task) = next {
            total.take_if(|total| !total.can_wait_for(task)).into_iter().for_each(|total| self.pay(total));
            let is_timed = !task.is_home(self);
            if is_timed {
                worthwhile += if task.has(Flags::SHARES_LOOP) { TINY_SHARE_NANOS } else { TINY_NANOS };
            }
            self.execute_with(task, TaskStatus::Switch, &mut Some(&mut total), || {
                let start = is_timed.then(rough_nanos);
                self.run_code(task);
                useful.update(|nanos| nanos + start.map_or(0, |start| rough_nanos_since(start).min(u32::MAX.into())));
            });
            foreign += u64::from(is_timed);
            is_all_foreign &= is_timed;
            next = if foreign < 2 * thief.appetite() as u64 { self.own_task(None) } else { None };
        }
        total.into_iter().for_each(|total| self.pay(total));
        // What this thread lost to fetching the tasks, their producer loses to getting the records back.
        let is_poor =
            is_all_foreign && 2 * useful.get() < rough_nanos_since(started_at).min(foreign * SLOWEST_HANDOVER_NANOS);
        if useful.get() < worthwhile || is_poor {
            thief.retreat(thief.patience.get() * 2);
            thief.patience.set(thief.retreat.get());
        } else if foreign > 0 {
            thief.patience.update(|nanos| nanos / 4);
        }
    }

    /// A task with a priority, or else the newest in this member's queue.
    #[inline(always)]
    fn own_task(&self, limit: Option<TaskRef>) -> Option<TaskRef> {
        let member = self.member();
        if member.team.overflow.has_urgent()
            && let Some(task) = member.team.overflow.take(|task| self.may_run(task, limit))
        {
            return Some(task);
        }
        member.queue.pop(limit.map(|limit| limit.floor.get())).map(TaskRef)
    }

    #[inline]
    fn may_run(&self, task: TaskRef, limit: Option<TaskRef>) -> bool {
        match limit {
            Some(limit) => task.descends_from(limit),
            None => task.phase.get() == self.member().phase.get() as u32,
        }
    }

    /// Takes a batch from a team mate, and keeps all but the first in this member's queue.
    #[inline(never)]
    fn foreign_task(&self, limit: Option<TaskRef>, everywhere: bool) -> Option<TaskRef> {
        let member = self.member();
        let (team, thief, mates) = (member.team, &member.thief, member.size() - 1);
        let (mut loot, mut was_refused) = (SmallVec::<[TaskRef; LOOT]>::new(), false);
        let appetite = if limit.is_some() { LOOT } else { thief.appetite() };
        if team.overflow.len() > 0 {
            loot.extend(team.overflow.take(|task| self.may_run(task, limit)));
            was_refused = true;
        }
        for _ in 0..if everywhere { mates } else { mates.min(VICTIMS) } {
            if !loot.is_empty() {
                break;
            }
            let offset = if thief.offset.get() < mates { thief.offset.get() } else { 0 };
            let victim = member.number + 1 + offset;
            let queue = &team.member(if victim > mates { victim - mates - 1 } else { victim }).queue;
            if !queue.is_surely_empty() {
                was_refused = true;
                queue.steal(everywhere, |task| {
                    let task = TaskRef(task);
                    (loot.len() < appetite && self.may_run(task.prefetched(), limit)).then(|| loot.push(task)).is_some()
                });
            }
            thief.offset.set(offset + u32::from(loot.is_empty()));
        }
        let Some((&first, rest)) = loot.split_first() else {
            // Each attempt costs the victim a cache miss.
            was_refused.then(|| thief.retreat(0));
            return None;
        };
        rest.iter().rev().for_each(|&task| self.enqueue(task));
        Some(first)
    }

    /// Runs one descendant of `limit`, if one can be had.
    pub(super) fn run_one(&self, limit: TaskRef, status: TaskStatus) -> bool {
        let task = self.own_task(Some(limit)).or_else(|| self.foreign_task(Some(limit), false));
        task.map(|task| self.execute(task, status, &mut None)).is_some()
    }

    /// Runs descendants of the current task until `is_done`.
    #[inline(always)]
    pub(super) fn await_descendants(&self, why: impl FnOnce() -> Wait, is_done: impl Fn() -> bool) {
        let current = self.task();
        while !is_done() {
            match self.own_task(Some(current)) {
                Some(task) => self.execute(task, TaskStatus::Switch, &mut None),
                None => return self.await_stolen(Some(current), why(), &is_done),
            }
        }
    }

    #[inline(never)]
    fn await_stolen(&self, limit: Option<TaskRef>, why: Wait, is_done: &dyn Fn() -> bool) {
        let team = self.team();
        // What made this thread retreat is no reason to keep its own tasks waiting.
        self.member().thief.retreated_at.set(None);
        // Relaxed: set while the process had one thread.
        self.work_until(limit, channel::keyed(self.id), why, |_| is_done() || team.is_abandoned.load(Relaxed));
    }

    /// Waits for the current task's children.
    #[inline(always)]
    pub fn taskwait(&self, site: CallSite) {
        let _region = self.sync_region(SyncKind::Taskwait, site);
        let task = self.task();
        self.await_descendants(|| Wait::on(task.0.as_ptr(), State::WaitTaskwait, site), || !task.has_children());
    }

    /// Waits for all descendants of the implicit task, and helps with any task meanwhile.
    #[inline(always)]
    pub(crate) fn finish_own_tasks(&self, why: Wait) {
        let task = &self.member().task;
        if !task.near.is_settled(&task.far) {
            self.await_stolen(None, why, &|| task.near.is_settled(&task.far));
        }
    }

    pub fn taskyield(&self, site: CallSite) {
        let _frame = self.enter_frame(site);
        if !self.run_one(self.task(), TaskStatus::Yield) && is_crowded() {
            std::thread::yield_now();
        }
    }
}
