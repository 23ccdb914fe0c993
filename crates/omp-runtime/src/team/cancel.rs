//! Cancellation. All is relaxed: a cancellation publishes no data, and the construct's closing barrier orders the rest.

use super::TeamSync;
use crate::config;
use crate::events::{self, CallSite};
use crate::task::watch_cancelled_events;
use crate::wait::channel;
use ompt::CancelFlags;
use std::sync::atomic::Ordering::Relaxed;

impl TeamSync {
    /// Cancels the innermost construct of the kind that `construct` names. False if cancellation is switched off.
    pub fn cancel(self, construct: CancelFlags, site: CallSite) -> bool {
        if !config::get().cancellation {
            return false;
        }
        let cancels_tasks = construct.intersects(CancelFlags::PARALLEL | CancelFlags::TASKGROUP);
        let is_first = !self.is_cancelled(construct);
        if cancels_tasks {
            events::expect_cancelled_tasks();
        }
        let (tasks, member) = (&self.0.tasks, self.0.member());
        if construct == CancelFlags::PARALLEL {
            self.cancel_region();
        } else if construct == CancelFlags::TASKGROUP {
            tasks.cancel_group();
        } else {
            member.loops.drain();
            member.team.waits().cancelled_phase.store(member.waits().phase.get(), Relaxed);
        }
        events::cancel(tasks, construct | CancelFlags::ACTIVATED, site);
        if cancels_tasks && is_first {
            watch_cancelled_events();
        }
        true
    }

    pub(crate) fn cancel_region(self) {
        let team = self.0.team();
        team.needs_reset.store(true, Relaxed);
        team.waits().is_cancelled.store(true, Relaxed);
        team.signal().notify(channel::ALL);
    }

    /// Whether the innermost construct of that kind has been cancelled.
    #[inline]
    pub fn is_cancelled(self, construct: CancelFlags) -> bool {
        if construct == CancelFlags::PARALLEL {
            self.0.team().waits().is_cancelled.load(Relaxed)
        } else if construct == CancelFlags::TASKGROUP {
            self.0.tasks.cancelled_construct(self.0.tasks.task()).is_some()
        } else {
            self.0.member().waits().is_worksharing_cancelled()
        }
    }

    pub fn cancellation_point(self, construct: CancelFlags, site: CallSite) -> bool {
        let is_cancelled = config::get().cancellation && self.is_cancelled(construct);
        if is_cancelled {
            events::cancel(&self.0.tasks, construct | CancelFlags::DETECTED, site);
        }
        is_cancelled
    }
}
