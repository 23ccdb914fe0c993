//! The process's CPU quota, which may change while it runs. All is relaxed: it steers heuristics only.

use super::strangers::LONGEST_TERM_NANOS;
use crate::config;
use crate::os::clock::{age, rough_nanos};
use crate::os::{cgroup, is_sandboxed, uncancellably};
use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering::Relaxed};

/// Zero until it is read again.
static PROCESSORS: AtomicU32 = AtomicU32::new(0);
static READ_AT: AtomicU64 = AtomicU64::new(0);
static IS_STALE: AtomicBool = AtomicBool::new(false);

/// How many processors the quota pays for.
pub(super) fn processors() -> u32 {
    config::get().quota.map_or(u32::MAX, |first| Some(PROCESSORS.load(Relaxed)).filter(|&it| it > 0).unwrap_or(first))
}

/// For a waiter, which knows the time. A process that starts without a quota never looks for one again.
#[inline]
pub(super) fn note_time(now: u64) {
    if config::get().quota.is_some() && age(READ_AT.load(Relaxed), now) > LONGEST_TERM_NANOS {
        // The settings' reading counts as the first.
        IS_STALE.store(READ_AT.swap(now, Relaxed) != 0, Relaxed);
    }
}

/// For the start of a region. An idle worker must open no file: it could take the number that its program is about
/// to use again.
#[inline]
pub fn refresh_quota() {
    #[cold]
    fn read() {
        IS_STALE.store(false, Relaxed);
        READ_AT.store(rough_nanos(), Relaxed);
        if config::get().was_sandboxed || !is_sandboxed() {
            PROCESSORS.store(uncancellably(|| cgroup::cpu_quota(Path::new("/"))).unwrap_or(u32::MAX), Relaxed);
        }
    }
    if IS_STALE.load(Relaxed) {
        read();
    }
}
