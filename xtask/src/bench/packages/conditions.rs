//! The ways in which a package may have to share the machine.

use rustix::time::{ClockId, clock_gettime};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Instant;

pub struct Condition {
    pub name: &'static str,
    /// Processes that run the job at once.
    pub copies: usize,
    /// Threads of each process that call the package at once.
    pub callers: usize,
    /// A team has four threads for each core, instead of one.
    pub is_crowded: bool,
    /// A busy loop runs for each core.
    pub has_rivals: bool,
}

pub const CROWDED_THREADS_PER_CORE: usize = 4;

pub const ALONE: Condition = Condition { name: "alone", copies: 1, callers: 1, is_crowded: false, has_rivals: false };

pub const CONDITIONS: &[Condition] = &[
    ALONE,
    Condition { name: "rivals", has_rivals: true, ..ALONE },
    Condition { name: "copies", copies: 3, ..ALONE },
    Condition { name: "mixed", copies: 3, has_rivals: true, ..ALONE },
    Condition { name: "crowd", is_crowded: true, ..ALONE },
    Condition { name: "crush", is_crowded: true, has_rivals: true, ..ALONE },
    Condition { name: "server", callers: 6, ..ALONE },
];

/// Runs `work` beside `count` busy loops. Also gives the share of a core that a loop got on average, if there were any.
pub fn beside_rivals<T>(count: usize, work: impl FnOnce() -> T) -> (T, Option<f64>) {
    // Relaxed: the flag guards no data.
    let is_over = AtomicBool::new(false);
    let rival = || {
        // No `spin_loop`: a rival stands for real work, which does not tell the processor that it is waiting.
        while !std::hint::black_box(&is_over).load(Relaxed) {}
        let used = clock_gettime(ClockId::ThreadCPUTime);
        used.tv_sec as f64 + used.tv_nsec as f64 * 1e-9
    };
    std::thread::scope(|scope| {
        let start = Instant::now();
        let rivals: Vec<_> = (0..count).map(|_| scope.spawn(rival)).collect();
        let result = work();
        is_over.store(true, Relaxed);
        let offered = start.elapsed().as_secs_f64() * count as f64;
        let used: f64 = rivals.into_iter().map(|rival| rival.join().expect("a busy loop does not panic")).sum();
        (result, (count > 0).then_some(used / offered))
    })
}
