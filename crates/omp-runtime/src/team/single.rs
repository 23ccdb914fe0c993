//! Work that one member does for the team: `single`, `masked`, and setting up shared memory.

use super::TeamSync;
use crate::events::{self, CallSite};
use crate::os::lock;
use ompt::{Endpoint, Work};
use std::any::Any;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

/// By construct, what its first member made and how many members have yet to fetch it.
pub(super) type Shared = BTreeMap<u32, (Arc<dyn Any + Send + Sync>, u32)>;

impl TeamSync {
    /// True for the member that is to run a `single` construct: the first to come.
    #[inline]
    pub fn single(self, site: CallSite) -> bool {
        let member = self.0.member();
        let is_first = member.size() == 1 || {
            let (claims, met) = (&member.first_node().claims, member.counts.singles.get());
            member.counts.singles.set(met.wrapping_add(1));
            if events::is_sanitized() && member.number() == 0 {
                // Relaxed: as below.
                events::let_a_mate_go_first(|| claims.load(Relaxed) != met);
            }
            // Relaxed: the construct implies no flush on entry. Latecomers only read, and leave the line shared.
            claims.load(Relaxed) == met && claims.compare_exchange(met, met.wrapping_add(1), Relaxed, Relaxed).is_ok()
        };
        if events::is_observed() {
            events::begin_work(&self.0.tasks, if is_first { Work::SingleExecutor } else { Work::SingleOther }, 1, site);
        }
        is_first
    }

    /// Whether this member's last construct was a `single` that it has not ended; only known while a tool listens.
    #[inline]
    pub fn is_in_single(self) -> bool {
        events::is_in_single(&self.0.tasks)
    }

    /// True for member `number`, which must call `end_masked` afterwards.
    #[inline]
    pub fn masked(self, number: u32, site: CallSite) -> bool {
        let is_chosen = self.0.member().number() == number;
        if is_chosen && events::is_observed() {
            events::masked(&self.0.tasks, Endpoint::Begin, site);
        }
        is_chosen
    }

    #[inline]
    pub fn end_masked(self, site: CallSite) {
        if events::is_observed() {
            events::masked(&self.0.tasks, Endpoint::End, site);
        }
    }

    /// Gives every member the value that the first to come makes, without waiting for the others.
    pub fn share<T: Any + Send + Sync>(self, make: impl FnOnce() -> T) -> Arc<T> {
        let member = self.0.member();
        let construct = member.counts.shares.replace(member.counts.shares.get().wrapping_add(1));
        let mut shared = lock(&member.team.shared);
        let (value, left) = shared.entry(construct).or_insert_with(|| (Arc::new(make()), member.size()));
        let value = Arc::clone(value);
        *left -= 1;
        if *left == 0 {
            shared.remove(&construct);
        }
        value.downcast().unwrap_or_else(|_| crate::message::fatal("the threads of a team met different constructs"))
    }

    /// Keeps `value` alive until the next call by this member.
    pub fn hold(self, value: Option<Arc<dyn Any + Send + Sync>>) {
        self.0.member().held.set(value);
    }
}
