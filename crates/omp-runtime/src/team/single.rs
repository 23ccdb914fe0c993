//! Work that one member does for the team: `single`, `masked`, `copyprivate`, and setting up shared memory.

use crate::thread::Thread;
use crate::{CallSite, tool};
use ompt::{Endpoint, SyncKind, Work};
use std::any::Any;
use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, PoisonError};

/// By construct, what its first member made and how many members have yet to fetch it.
pub(crate) type Shared = BTreeMap<u32, (Arc<dyn Any + Send + Sync>, u32)>;

impl Thread {
    /// True for the member that is to run a `single` construct: the first to come.
    #[inline]
    pub fn single(&self, site: CallSite) -> bool {
        let member = self.member();
        let is_first = member.size() == 1 || {
            let (claims, met) = (&member.first_node().claims, member.counts.singles.get());
            member.counts.singles.set(met.wrapping_add(1));
            // Relaxed: the construct implies no flush on entry. Latecomers only read, and leave the line shared.
            claims.load(Relaxed) == met && claims.compare_exchange(met, met.wrapping_add(1), Relaxed, Relaxed).is_ok()
        };
        if tool::is_observed() {
            tool::begin_work(self, if is_first { Work::SingleExecutor } else { Work::SingleOther }, 1, site);
        }
        is_first
    }

    /// True for member `number`, which must call `end_masked` afterwards.
    #[inline]
    pub fn masked(&self, number: u32, site: CallSite) -> bool {
        let is_chosen = self.member().number == number;
        if is_chosen && tool::is_observed() {
            tool::masked(self, Endpoint::Begin, site);
        }
        is_chosen
    }

    #[inline]
    pub fn end_masked(&self, site: CallSite) {
        if tool::is_observed() {
            tool::masked(self, Endpoint::End, site);
        }
    }

    /// A barrier at which one member offers a pointer and all get it. Another barrier must follow before the next.
    pub fn broadcast(&self, offer: Option<*mut u8>, site: CallSite) -> *mut u8 {
        let slot = &self.team().broadcast;
        // Relaxed: the barrier orders it.
        offer.inspect(|&pointer| slot.store(pointer, Relaxed));
        self.barrier(SyncKind::BarrierImplementation, site);
        slot.load(Relaxed)
    }

    /// Gives every member the value that the first to come makes, without waiting for the others.
    pub fn share<T: Any + Send + Sync>(&self, make: impl FnOnce() -> T) -> Arc<T> {
        let member = self.member();
        let construct = member.counts.shares.replace(member.counts.shares.get().wrapping_add(1));
        let mut shared = member.team.shared.lock().unwrap_or_else(PoisonError::into_inner);
        let (value, left) = shared.entry(construct).or_insert_with(|| (Arc::new(make()), member.size()));
        let value = Arc::clone(value);
        *left -= 1;
        if *left == 0 {
            shared.remove(&construct);
        }
        value.downcast().unwrap_or_else(|_| crate::message::fatal("the threads of a team met different constructs"))
    }

    /// Keeps `value` alive until the next call by this member.
    pub fn hold(&self, value: Option<Arc<dyn Any + Send + Sync>>) {
        self.member().held.set(value);
    }
}
