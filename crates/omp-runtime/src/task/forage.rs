//! Stealing in a large team: what `sync/scouts.rs` needs of the real queues.

use super::queues::LOOT;
use super::{MemberTasks, Scheduler, TaskRef};
use crate::os::clock::rough_nanos;
use crate::sync::scouts::{BLOCK, Forage, Outcome, Post, Thief};
use crate::wait::stand_back_unless;
use smallvec::SmallVec;
use std::cell::RefCell;

const _: () = assert!(BLOCK as usize == LOOT);

struct IdleMember<'a> {
    scheduler: &'a Scheduler,
    /// It takes from ranked lists, and not from deques.
    wants_ranked: bool,
    /// It has only just run out of stolen tasks, so it stocks up. Otherwise it takes one for each hungry member, and
    /// leaves the rest where other scouts find them all in one place.
    stocks_up: bool,
    /// Oldest or most urgent first.
    loot: RefCell<SmallVec<[TaskRef; LOOT]>>,
}

impl IdleMember<'_> {
    fn mate(&self, number: u32) -> &'static MemberTasks {
        self.scheduler.team().member(number)
    }
}

impl Thief for IdleMember<'_> {
    fn post(&self, number: u32) -> &Post {
        &self.mate(number).post
    }

    fn has_tasks(&self, mate: u32) -> bool {
        let mate = self.mate(mate);
        if self.wants_ranked {
            return mate.ranked.len() > 0;
        }
        if mate.queue.len() > 0 {
            return true;
        }
        mate.withdraw_mark();
        !mate.queue.is_surely_empty()
    }

    fn take(&self, mate: u32, hungry: usize) -> usize {
        let (mate, mut loot) = (self.mate(mate), self.loot.borrow_mut());
        let (before, may_run) = (loot.len(), |task| self.scheduler.may_run(task, None));
        let appetite = if self.stocks_up { self.scheduler.member().retreat.appetite() } else { 0 };
        let mut leaves_some = false;
        let mut share = |length: usize| {
            let count = hungry.max(length.div_ceil(2).min(appetite)).min(LOOT - before).min(length);
            leaves_some = count < length;
            count
        };
        if self.wants_ranked {
            mate.change_ranked(|waiting| loot.extend(waiting.most_urgent(share(waiting.len()), may_run)));
        } else {
            mate.queue.steal_some(true, share, |task| {
                let is_taken = may_run(TaskRef(task).prefetched());
                loot.extend(is_taken.then_some(TaskRef(task)));
                is_taken
            });
        }
        // What it leaves may be a mate's loot, for all of which only one sleeper was woken.
        if leaves_some && loot.len() > before {
            self.scheduler.team().call_for_help();
        }
        loot.len() - before
    }

    fn share_out(&self) {
        let (member, loot) = (self.scheduler.member(), self.loot.borrow());
        let rest = &loot[1..];
        if !self.wants_ranked {
            // The next oldest lies on top.
            let tasks: SmallVec<[_; LOOT]> = rest.iter().rev().map(|task| task.0).collect();
            member.offer_loot(&tasks, self.scheduler.task());
        } else if !rest.is_empty() {
            member.push_ranked(rest);
            self.scheduler.team().call_for_help();
        }
    }

    fn linger(&self, nanos: u64, is_over: impl Fn() -> bool) -> bool {
        stand_back_unless(nanos, &is_over);
        is_over()
    }
}

/// One attempt to get a task from a mate, for a member that has none and may run any.
#[inline(never)]
pub(super) fn forage(scheduler: &Scheduler) -> Option<TaskRef> {
    let (member, wants_ranked) = (scheduler.member(), scheduler.team().has_ranked());
    let stocks_up = member.retreat.has_just_hauled(rough_nanos());
    let thief = IdleMember { scheduler, wants_ranked, stocks_up, loot: RefCell::default() };
    let outcome = Forage { thief: &thief, hints: member.hints_of(wants_ranked), size: member.size() }.run();
    if matches!(outcome, Outcome::Refused | Outcome::NothingFound) {
        member.retreat.note_refusal(rough_nanos());
    }
    thief.loot.into_inner().first().copied()
}
