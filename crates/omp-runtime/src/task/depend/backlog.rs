//! The bound on tasks that wait for their dependences.

use crate::CallSite;
use crate::os::clock;
use crate::team::channel;
use crate::thread::Thread;
use crate::wait::{Patience, Wait};
use ompt::{State, TaskStatus};
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

/// For each member, the unfinished children above which their producer stops to run some.
const SOFT_BACKLOG: u32 = 128;
/// The unfinished children above which their producer waits, in a small team.
const HARD_BACKLOG: u32 = 16_384;
/// A backlog that has not shrunk for this long may be waiting for its producer, and is allowed to double.
const STALL: Duration = Duration::from_secs(2);
const STALL_WITH_EVENTS: Duration = Duration::from_millis(10);

impl Thread {
    /// Keeps a producer from running far ahead of its tasks.
    #[inline]
    pub(in crate::task) fn limit_backlog(&self, site: CallSite) {
        let unchecked = &self.member().thief.unchecked;
        unchecked.update(|count| (count + 1) % 32);
        if unchecked.get() == 0 {
            self.work_off_backlog(site);
        }
    }

    #[inline(never)]
    fn work_off_backlog(&self, site: CallSite) {
        let (parent, team) = (self.task(), self.team());
        let backlog = || parent.near.children(&parent.far);
        let soft = SOFT_BACKLOG * team.size();
        while backlog() > soft && self.run_one(parent, TaskStatus::Switch) {}

        let hard = HARD_BACKLOG.max(2 * soft) << self.with_table(|table| table.doublings).min(10);
        if backlog() <= hard {
            return;
        }
        let why = Wait::on(parent.0.as_ptr(), State::WaitTaskwait, site);
        let mut patience = Patience::new(self, &team.signal, channel::keyed(self.id) | channel::TASKS, why);
        patience.longest_sleep = Some(STALL_WITH_EVENTS);
        let mut last_change = (backlog(), clock::now());
        while backlog() > hard - soft {
            if backlog() != last_change.0 {
                last_change = (backlog(), clock::now());
            }
            // Relaxed: a hint.
            let stall = if team.overflow.unfulfilled.load(Relaxed) > 0 { STALL_WITH_EVENTS } else { STALL };
            if self.help(Some(parent), &mut patience) {
            } else if patience.has_lasted() && clock::now() - last_change.1 > stall {
                return self.with_table(|table| table.doublings += 1);
            } else {
                patience.pause();
            }
        }
    }
}
