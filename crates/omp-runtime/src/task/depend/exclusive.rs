//! `mutexinoutset`: tasks that run in any order, but one at a time.

use super::NodeRef;
use crate::os::lock;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

/// The `mutexinoutset` addresses that are taken, each with the nodes that wait for it.
type Waiters = FxHashMap<u64, VecDeque<NodeRef>>;
pub(super) type Taken = Arc<Mutex<Waiters>>;

pub(super) struct Exclusive {
    pub addresses: SmallVec<[u64; 2]>,
    pub taken: Taken,
}

impl NodeRef {
    /// Takes all of the node's exclusive addresses, or queues it behind one that is taken.
    #[cold]
    pub(super) fn take_exclusive(self) -> bool {
        let Some(taken) = self.exclusive.borrow().as_ref().map(|it| it.taken.clone()) else { return true };
        self.take_or_queue(&mut lock(&taken))
    }

    fn take_or_queue(self, taken: &mut Waiters) -> bool {
        // A copy, because the node is another thread's once it is queued.
        let wanted = self.exclusive.borrow().as_ref().map(|it| it.addresses.clone()).unwrap_or_default();
        if let Some(&busy) = wanted.iter().find(|address| taken.contains_key(address)) {
            taken.entry(busy).or_default().push_back(self);
            return false;
        }
        taken.extend(wanted.into_iter().map(|address| (address, VecDeque::new())));
        true
    }

    /// Gives up the exclusive addresses, and gives the waiting nodes that now have all of theirs.
    #[cold]
    pub(super) fn give_exclusive(self) -> Vec<NodeRef> {
        let Some(exclusive) = self.exclusive.take() else { return Vec::new() };
        let mut taken = lock(&exclusive.taken);
        let queues: Vec<_> = exclusive.addresses.iter().filter_map(|address| taken.remove_entry(address)).collect();
        let mut ready = Vec::new();
        for (address, mut queue) in queues {
            while !taken.contains_key(&address)
                && let Some(waiter) = queue.pop_front()
            {
                if waiter.take_or_queue(&mut taken) {
                    ready.push(waiter);
                }
            }
            if let Some(rest) = taken.get_mut(&address) {
                queue.append(rest);
                *rest = queue;
            }
        }
        ready
    }

    #[inline]
    pub(super) fn has_exclusive(self) -> bool {
        self.exclusive.borrow().is_some()
    }
}
