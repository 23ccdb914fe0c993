//! The order that `depend` clauses give sibling tasks.
//!
//! A task comes after each sibling that has named the same address in a conflicting way, and has completed. A younger
//! sibling of that kind waits for the task, so it cannot be among them. Three clocks for each address are thus exact.

use crate::backstage;
use crate::sanitizer::Clock;
use ompt::{Dependence, DependenceKind};
use rustc_hash::FxHashMap;
use std::sync::Arc;

/// A clock takes the sanitizer some hundred bytes. Addresses beyond this many share `SHARED_LOCATIONS`.
const OWN_LOCATIONS: usize = 1 << 15;
/// A prime, so that addresses at any stride spread evenly.
const SHARED_LOCATIONS: u64 = 4093;

#[derive(Default)]
struct Location {
    readers: Clock,
    /// Those of `inoutset`.
    sharers: Clock,
    /// Also those of `mutexinoutset`, which come one after another in the order in which they run.
    writers: Clock,
}

impl Location {
    fn new() -> Arc<Self> {
        let location = Arc::<Self>::default();
        [&location.readers, &location.writers].into_iter().for_each(backstage::prepare);
        location
    }
}

/// One item of a task's `depend` clauses.
pub struct Access(Arc<Location>, DependenceKind);

impl Access {
    pub fn begin(&self) {
        let Self(location, kind) = self;
        location.writers.acquire();
        if *kind != DependenceKind::In {
            location.readers.acquire();
        }
        if *kind != DependenceKind::Inoutset {
            location.sharers.acquire();
        }
    }

    pub fn end(&self) {
        match self.1 {
            DependenceKind::In => self.0.readers.release(),
            DependenceKind::Inoutset => self.0.sharers.release(),
            _ => self.0.writers.release(),
        }
    }
}

/// The addresses that a task's children have named since it last waited for them all.
#[derive(Default)]
pub struct Table {
    own: FxHashMap<u64, Arc<Location>>,
    shared: FxHashMap<u64, Arc<Location>>,
    /// A task that names `omp_all_memory` writes this, and any other with dependences reads it.
    all_memory: Option<Arc<Location>>,
}

impl Table {
    pub fn enter(&mut self, dependences: &[Dependence]) -> Vec<Access> {
        let is_all = |it: &Dependence| matches!(it.kind, DependenceKind::OutAllMemory | DependenceKind::InoutAllMemory);
        let all_memory = Arc::clone(self.all_memory.get_or_insert_with(Location::new));
        if dependences.iter().any(is_all) {
            return vec![Access(all_memory, DependenceKind::Inout)];
        }
        let named = dependences.iter().map(|it| Access(self.location(it.variable), it.kind));
        named.chain([Access(all_memory, DependenceKind::In)]).collect()
    }

    fn location(&mut self, address: u64) -> Arc<Location> {
        let has_own = self.own.len() < OWN_LOCATIONS || self.own.contains_key(&address);
        let entry = if has_own { self.own.entry(address) } else { self.shared.entry(address % SHARED_LOCATIONS) };
        Arc::clone(entry.or_insert_with(Location::new))
    }
}
