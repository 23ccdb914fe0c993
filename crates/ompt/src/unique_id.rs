//! `ompt_get_unique_id`.
//!
//! Tools ask once for each task, so threads should not share one counter. They also ask in signal handlers, so the
//! counters cannot be thread-local: in a library that `dlopen` has loaded, a thread's first use of such a variable
//! calls `malloc`. Instead each thread picks one of many static counters, each with a range of its own.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

const RANGE: u64 = 1 << 32;
const COUNTERS: usize = 1024;

/// The last id given, or 0. It has a cache line to itself.
#[repr(align(64))]
struct Counter(AtomicU64);

impl Counter {
    /// Relaxed throughout: only uniqueness matters. Another thread or a signal handler may use the counter meanwhile.
    fn next_id(&self) -> u64 {
        static NEXT_RANGE: AtomicU64 = AtomicU64::new(RANGE);
        let within_range = |last: u64| (last != 0 && !(last + 1).is_multiple_of(RANGE)).then_some(last + 1);
        if let Ok(last) = self.0.try_update(Relaxed, Relaxed, within_range) {
            return last + 1;
        }
        let first = NEXT_RANGE.fetch_add(RANGE, Relaxed) + 1;
        self.0.store(first, Relaxed);
        first
    }
}

pub(crate) extern "C" fn get_unique_id() -> u64 {
    static TABLE: [Counter; COUNTERS] = [const { Counter(AtomicU64::new(0)) }; _];
    // SAFETY: no preconditions, and POSIX allows the call in a signal handler.
    let thread = unsafe { libc::pthread_self() } as usize;
    // Threads' handles are a stack's size apart. The high bits of this product depend on all bits of the handle.
    let hash = thread.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (usize::BITS - COUNTERS.ilog2());
    TABLE[hash].next_id()
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::collections::HashSet;

    #[test]
    fn ids_are_unique_also_from_a_shared_counter_at_the_end_of_its_range() {
        let shared = Counter(AtomicU64::new(0));
        shared.0.store(shared.next_id() + RANGE - 1000, Relaxed);
        let draw = || (0..5000).flat_map(|_| [shared.next_id(), get_unique_id()]).collect::<Vec<_>>();
        let ids: HashSet<_> = std::thread::scope(|scope| {
            [(); 4].map(|()| scope.spawn(draw)).into_iter().flat_map(|thread| thread.join().unwrap()).collect()
        });
        assert_eq!(ids.len(), 4 * 10_000);
        assert!(!ids.contains(&0));
    }
}
