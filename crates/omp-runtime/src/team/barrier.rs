//! Barriers.
//!
//! A member arrives only when all tasks that descend from its implicit task have finished, and helps with tasks
//! before and after it arrives. So when all have arrived no task is left, and no count of the team's tasks is needed.

use super::{Team, channel};
use crate::CallSite;
use crate::thread::Thread;
use crate::tool::{self, wait_state};
use crate::wait::{Wait, is_crowded};
use ompt::SyncKind;
use std::sync::atomic::Ordering::Relaxed;

impl Team {
    /// Whether a member must not count on the others to come.
    #[inline]
    pub(crate) fn is_broken(&self) -> bool {
        // Relaxed: who sees either reads nothing that the others wrote until the join.
        self.is_cancelled.load(Relaxed) || self.is_abandoned.load(Relaxed)
    }
}

impl Thread {
    /// Waits for the team and its tasks. True if the region has been cancelled.
    #[inline]
    pub fn barrier(&self, kind: SyncKind, site: CallSite) -> bool {
        let _region = self.barrier_region(kind, site);
        self.meet(Wait::on(self.team(), wait_state(kind), site));
        // Relaxed: see `is_broken`.
        let is_cancelled = self.team().is_cancelled.load(Relaxed);
        if is_cancelled {
            tool::cancel(self.task(), ompt::CancelFlags::PARALLEL | ompt::CancelFlags::DETECTED, site);
        }
        is_cancelled
    }

    #[inline]
    pub(crate) fn meet(&self, why: Wait) {
        let (member, team) = (self.member(), self.team());
        self.finish_own_tasks(why);
        if member.size() > 1 {
            if team.is_broken() {
                return;
            }
            let (seat, round) = (member.seat(), member.counts.barriers.get().wrapping_add(1));
            let arrival = seat.arrive(round);
            member.counts.barriers.set(round);
            let mut is_open = false;
            self.work_until(None, channel::BARRIER, why, |has_lasted| {
                is_open = seat.is_open(arrival, has_lasted || is_crowded());
                is_open || team.is_broken()
            });
            if !is_open {
                return;
            }
            // Nobody knows whether it was the last to arrive, so each member wakes those that sleep.
            team.signal.notify(channel::BARRIER);
            seat.leave(arrival);
        }
        member.phase.update(|phase| phase + 1);
    }
}
