//! Chooses the tasks that are kept apart from the others of their thread.
//!
//! That takes tens of microseconds for each, so not all of millions can be. A race shows if either of its two tasks is.

use rustc_hash::FxHashMap;
use std::time::{Duration, Instant};

/// A thread keeps the first so many tasks of each construct apart, whatever it costs.
const FIRST_TASKS: u32 = 64;
/// After those, it runs this many times as long as it spends on keeping tasks apart.
const WORK_PER_COST: u32 = 20;

#[derive(Default)]
pub struct Budget {
    /// By the construct's return address.
    counts: FxHashMap<usize, u32>,
    /// When what has been spent is paid off.
    paid_at: Option<Instant>,
}

impl Budget {
    pub fn allows(&mut self, code: usize, now: Instant) -> bool {
        let count = self.counts.entry(code).or_default();
        *count = count.saturating_add(1);
        *count <= FIRST_TASKS || self.paid_at.is_none_or(|paid_at| paid_at <= now)
    }

    pub fn spend(&mut self, start: Instant, end: Instant) {
        // A thread that has lost its core meanwhile should not pay for that.
        let cost = (end - start).min(Duration::from_millis(1));
        self.paid_at = Some(self.paid_at.map_or(start, |paid_at| paid_at.max(start)) + cost * WORK_PER_COST);
    }
}

#[test]
fn long_tasks_are_all_kept_apart_and_tiny_ones_take_a_bounded_share() {
    let (micros, start) = (Duration::from_micros, Instant::now());
    let run = |tasks: u32, length: Duration| {
        let (mut budget, mut now, mut apart) = (Budget::default(), start, 0);
        for _ in 0..tasks {
            if budget.allows(1, now) {
                budget.spend(now, now + micros(30));
                (now, apart) = (now + micros(30), apart + 1);
            }
            now += length;
        }
        assert!(budget.allows(2, now), "another construct has its own first tasks");
        (apart, now - start)
    };
    assert_eq!(run(1000, micros(1000)).0, 1000);
    let (apart, time) = run(1_000_000, micros(1));
    assert!(apart > 1000 && time < micros(1_100_000), "{apart} in {time:?}");
}
