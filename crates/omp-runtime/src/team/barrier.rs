//! Barriers.
//!
//! A member arrives only when all tasks that descend from its implicit task have finished, and helps with tasks
//! before and after it arrives. So when all have arrived no task is left, and no count of the team's tasks is needed.

use super::Participant;
use crate::events::{self, CallSite, Wait};
use crate::task::SchedulingPoint;
use crate::wait::channel;
use ompt::{CancelFlags, SyncKind};
use std::sync::atomic::Ordering::Relaxed;

/// A thread's side of the constructs at which its team meets.
#[derive(Clone, Copy)]
pub struct TeamSync(pub(super) &'static Participant);

impl TeamSync {
    /// Waits for the team and its tasks. True if the region has been cancelled.
    #[inline]
    pub fn barrier(self, kind: SyncKind, site: CallSite) -> bool {
        let (tasks, team) = (&self.0.tasks, self.0.team());
        let _region = events::barrier(tasks, kind, site);
        self.meet(Wait::on(team, Wait::state_in(kind), site));
        // Relaxed: see `TeamWaits`.
        let is_cancelled = team.waits().is_cancelled.load(Relaxed);
        if is_cancelled {
            self.note_broken_barrier();
            events::cancel(tasks, CancelFlags::PARALLEL | CancelFlags::DETECTED, site);
        }
        is_cancelled
    }

    /// False if the wait ended because some member will not come.
    #[inline]
    pub(super) fn meet(self, why: Wait) -> bool {
        let (tasks, member, team) = (self.0.tasks(), self.0.member(), self.0.team());
        let point = SchedulingPoint::barrier();
        tasks.finish_own_tasks(point, || why);
        if member.size() > 1 {
            if team.waits().is_broken() {
                return false;
            }
            let (seat, round) = (member.seat(), member.counts.barriers.get().wrapping_add(1));
            let arrival = seat.arrive(round);
            member.counts.barriers.set(round);
            let mut is_open = false;
            tasks.work_until(point, tasks.patience(None, channel::barrier(round), why), None, |patience| {
                is_open = seat.is_open(arrival, patience.has_lasted() || tasks.waiter.is_crowded());
                is_open || team.waits().is_broken()
            });
            if !is_open {
                return false;
            }
            // Nobody knows whether it was the last to arrive, so each member wakes those that sleep.
            team.signal().notify(channel::barrier(round));
            seat.leave(arrival);
        }
        member.waits().phase.update(|phase| phase + 1);
        true
    }
}
