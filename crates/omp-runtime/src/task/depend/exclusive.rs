//! `mutexinoutset`: tasks that run in any order, but one at a time.

use super::NodeRef;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::collections::VecDeque;
use std::sync::{Arc, Mutex, PoisonError};

/// The `mutexinoutset` addresses that are taken, each with the nodes that wait for it.
pub(super) type Taken = Arc<Mutex<FxHashMap<u64, VecDeque<NodeRef>>>>;

pub(super) struct Exclusive {
    pub addresses: SmallVec<[u64; 2]>,
    pub taken: Taken,
}

impl NodeRef {
    /// Takes all of the node's exclusive addresses, or queues it behind one that is taken.
    #[cold]
    pub(super) fn take_exclusive(self) -> bool {
        // A copy, because the node is another thread's once it is queued.
        let Some((addresses, taken)) =
            self.exclusive.borrow().as_ref().map(|it| (it.addresses.clone(), it.taken.clone()))
        else {
            return true;
        };
        let mut taken = taken.lock().unwrap_or_else(PoisonError::into_inner);
        match addresses.iter().find(|address| taken.contains_key(address)) {
            Some(&address) => taken.entry(address).or_default().push_back(self),
            None => {
                taken.extend(addresses.into_iter().map(|address| (address, VecDeque::new())));
                return true;
            }
        }
        false
    }

    /// Gives up the exclusive addresses, and gives the waiting nodes that now have all of theirs.
    #[cold]
    pub(super) fn give_exclusive(self) -> Vec<NodeRef> {
        let Some(exclusive) = self.exclusive.take() else { return Vec::new() };
        let mut taken = exclusive.taken.lock().unwrap_or_else(PoisonError::into_inner);
        let queues: Vec<_> = exclusive.addresses.iter().filter_map(|address| taken.remove_entry(address)).collect();
        let mut ready = Vec::new();
        for (address, mut queue) in queues {
            while !taken.contains_key(&address)
                && let Some(waiter) = queue.pop_front()
            {
                let wanted = waiter.exclusive.borrow().as_ref().map(|it| it.addresses.clone()).unwrap_or_default();
                match wanted.iter().find(|address| taken.contains_key(address)) {
                    Some(&busy) => taken.entry(busy).or_default().push_back(waiter),
                    None => {
                        taken.extend(wanted.into_iter().map(|address| (address, VecDeque::new())));
                        ready.push(waiter);
                    }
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
