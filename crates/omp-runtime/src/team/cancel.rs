//! Cancellation.

use super::channel;
use crate::thread::Thread;
use crate::{CallSite, settings, tool};
use ompt::CancelFlags;
use std::sync::atomic::Ordering::Relaxed;

// Relaxed throughout: a cancellation publishes no data, and the construct's closing barrier orders the rest.
impl Thread {
    /// Cancels the innermost construct of the kind that `construct` names. False if cancellation is switched off.
    pub fn cancel(&self, construct: CancelFlags, site: CallSite) -> bool {
        if !settings::get().cancellation {
            return false;
        }
        if construct.intersects(CancelFlags::PARALLEL | CancelFlags::TASKGROUP) {
            tool::expect_cancelled_tasks();
        }
        if construct == CancelFlags::PARALLEL {
            self.cancel_region();
        } else if construct == CancelFlags::TASKGROUP {
            self.cancel_group();
        } else {
            self.drain_loop();
            self.team().cancelled_phase.store(self.member().phase.get(), Relaxed);
        }
        tool::cancel(self.task(), construct | CancelFlags::ACTIVATED, site);
        true
    }

    pub(crate) fn cancel_region(&self) {
        self.team().is_cancelled.store(true, Relaxed);
        self.team().signal.notify(channel::ALL);
    }

    /// Whether the innermost construct of that kind has been cancelled.
    #[inline]
    pub fn is_cancelled(&self, construct: CancelFlags) -> bool {
        let team = self.team();
        if construct == CancelFlags::PARALLEL {
            team.is_cancelled.load(Relaxed)
        } else if construct == CancelFlags::TASKGROUP {
            self.cancelled_construct(self.task()).is_some()
        } else {
            team.cancelled_phase.load(Relaxed) == self.member().phase.get()
        }
    }

    pub fn cancellation_point(&self, construct: CancelFlags, site: CallSite) -> bool {
        let is_cancelled = settings::get().cancellation && self.is_cancelled(construct);
        if is_cancelled {
            tool::cancel(self.task(), construct | CancelFlags::DETECTED, site);
        }
        is_cancelled
    }
}
