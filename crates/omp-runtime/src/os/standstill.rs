//! Finds out that no thread of the process can ever go on, for cancellation's sake. SeqCst throughout: it is rare.

use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

static SLEEPS: AtomicU64 = AtomicU64::new(0);
static WAKINGS: AtomicU64 = AtomicU64::new(0);

/// Counts the calling thread as one that sleeps until another wakes it.
pub struct Sleeper(());

impl Sleeper {
    pub fn new() -> Self {
        SLEEPS.fetch_add(1, SeqCst);
        Self(())
    }
}

impl Drop for Sleeper {
    fn drop(&mut self) {
        WAKINGS.fetch_add(1, SeqCst);
    }
}

/// For the child of a fork.
pub fn forget_sleepers() {
    WAKINGS.store(SLEEPS.load(SeqCst), SeqCst);
}

/// Whether all other threads of the process are sleepers, and none has been woken. False where `/proc` does not say.
pub fn is_reached() -> bool {
    let counts = || (WAKINGS.load(SeqCst), SLEEPS.load(SeqCst));
    let (before, Ok(threads)) = (counts(), std::fs::read_dir("/proc/self/task")) else { return false };
    let threads: Vec<_> = threads.flatten().collect();
    // A thread that has been woken may wait long for a core before it can say so.
    let is_asleep = |thread: &&std::fs::DirEntry| {
        let status = std::fs::read_to_string(thread.path().join("stat")).unwrap_or_default();
        status.rsplit_once(") ").is_some_and(|(_, fields)| fields.starts_with('S'))
    };
    let others = threads.len().saturating_sub(1);
    before.1.wrapping_sub(before.0) == others as u64
        && threads.iter().filter(is_asleep).count() == others
        && counts() == before
}
