//! What is known of the demand for the process's cores. All is relaxed: it steers heuristics only.

use crate::config::process;
use crossbeam_utils::CachePadded;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};

static AWAKE_WORKERS: CachePadded<AtomicU32> = CachePadded::new(AtomicU32::new(0));
static CROWDED: CachePadded<AtomicBool> = CachePadded::new(AtomicBool::new(false));

/// Whether the runtime has more threads awake than cores, so that a spinner may hold up the thread it waits for.
#[inline]
pub fn is_crowded() -> bool {
    CROWDED.load(Relaxed)
}

pub fn awake_workers() -> u32 {
    AWAKE_WORKERS.load(Relaxed)
}

pub fn count_awake_workers(change: i32) {
    AWAKE_WORKERS.fetch_add(change as u32, Relaxed);
    // Another thread may count between the load and the store, so this repeats until they agree.
    loop {
        let crowded = awake_workers() >= process::cores();
        if crowded == is_crowded() {
            return;
        }
        CROWDED.store(crowded, Relaxed);
    }
}
