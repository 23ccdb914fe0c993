//! Constructs that the program carries out itself, and announces only so that tools hear of them.

use super::{TeamSync, Worksharing};
use crate::events::{self, CallSite};
use crate::lock::{self, LockWord};
use ompt::{Endpoint, State, Work};
use std::ops::Range;

impl Worksharing {
    /// Reports the iterations of a loop or a `distribute` that this member is about to run.
    #[inline]
    pub fn announce_chunk(self, work: Work, iterations: Range<u64>, site: CallSite) {
        if events::wants_chunks() {
            events::dispatch(&self.0.tasks, work, &iterations, site);
        }
    }
}

impl TeamSync {
    /// Lets this member combine its results into a reduction's variables, in any order and one at a time.
    #[inline]
    pub fn begin_combining(self, lock: &LockWord, site: CallSite) {
        self.0.locks().acquire_silently(lock, State::WaitAtomic, site);
        if events::is_observed() {
            events::reduction(&self.0.tasks, Endpoint::Begin, site);
        }
    }

    #[inline]
    pub fn end_combining(self, lock: &LockWord, site: CallSite) {
        if events::is_observed() {
            events::reduction(&self.0.tasks, Endpoint::End, site);
        }
        lock::release_silently(lock);
    }
}
