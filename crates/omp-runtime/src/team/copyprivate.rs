//! `copyprivate`: the member that has run a `single` shows the others its data, which lies on its stack.
//!
//! One barrier publishes the data, and the program's next one keeps it alive. In a cancelled region barriers do not
//! wait, so there the source stays until each other member has reached its next barrier or the region's end.

use super::{Member, TeamSync};
use crate::events::{self, CallSite, Wait};
use crate::os::lock;
use crate::task::SchedulingPoint;
use crate::wait::{Patience, channel};
use ompt::{State, SyncKind};
use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

#[derive(Default)]
pub(super) struct Source {
    /// Relaxed: the barrier orders it.
    address: AtomicUsize,
    /// By the number of the `single`. Members of a cancelled region may be at different ones.
    after_cancellation: Mutex<BTreeMap<u32, usize>>,
}

impl Source {
    pub fn reset(&self) {
        lock(&self.after_cancellation).clear();
    }
}

impl TeamSync {
    /// A barrier at which the member that has run the last `single` offers a pointer, and the others get it. Another
    /// barrier must follow when they have used it. Null if that member stayed behind in the parent of a fork.
    pub fn broadcast(self, offer: Option<*mut u8>, site: CallSite) -> *mut u8 {
        let (team, kind) = (self.0.team(), SyncKind::BarrierImplementation);
        let (_region, why) = (events::barrier(&self.0.tasks, kind, site), Wait::on(team, Wait::state_in(kind), site));
        if let Some(data) = offer {
            team.copy_source.address.store(data as usize, Relaxed);
        }
        if self.meet(why) { team.copy_source.address.load(Relaxed) as *mut u8 } else { self.hand_over(offer, why) }
    }

    #[cold]
    fn hand_over(self, offer: Option<*mut u8>, why: Wait) -> *mut u8 {
        let (member, team) = (self.0.member(), self.0.team());
        let (single, sources) = (member.counts.singles.get(), &team.copy_source.after_cancellation);
        self.0.tasks.finish_own_tasks(SchedulingPoint::barrier(), || why);
        self.note_copies_done(if offer.is_some() { single } else { single - 1 });
        let wait_until = |is_done: &dyn Fn() -> bool| {
            let why = Wait { state: State::WaitBarrierImplementation, ..why };
            // Relaxed: set while the process had one thread.
            Patience::new(&self.0.tasks.waiter, team.signal(), channel::COPY, why)
                .until(|| is_done() || team.waits().is_abandoned.load(Relaxed));
        };
        let Some(data) = offer else {
            wait_until(&|| lock(sources).contains_key(&single));
            return lock(sources).get(&single).copied().unwrap_or_default() as *mut u8;
        };
        lock(sources).insert(single, data as usize);
        team.signal().notify(channel::COPY);
        // Acquire: pairs with `note_copies_done`.
        let is_done = |mate: &Member| mate.copies_done.load(Acquire) >= single;
        (0..member.size()).for_each(|number| wait_until(&|| is_done(team.member(number))));
        data
    }

    /// At a barrier of a cancelled region, which comes after this member's last copy.
    #[cold]
    pub(super) fn note_broken_barrier(self) {
        self.note_copies_done(self.0.member().counts.singles.get());
    }

    #[cold]
    pub(super) fn note_copies_done(self, singles: u32) {
        // Release: the source's data stays until this member has read it.
        self.0.member().copies_done.store(singles, Release);
        self.0.team().signal().notify(channel::COPY);
    }
}
