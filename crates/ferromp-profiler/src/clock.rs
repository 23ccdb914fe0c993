//! A thread's time, with and without its waits for a processor.

use crate::discreet::discreetly;
use crate::pause::Pauses;
use crate::recording::Usage;
use crate::system_clocks::{now, read_clock};
use crate::ticker::Ticker;
use std::fs::File;
use std::io::Read;

/// A thread that loses its processor is away for about this long at least, so a shorter gap hides no such wait.
const SUSPICIOUS_GAP: u64 = 600_000;
/// Asking the kernel takes some microseconds, but short waits must not pile up and be laid to one long stretch.
const LONGEST_UNCHECKED: u64 = 12_000_000;

#[derive(Clone, Copy)]
pub struct Moment {
    pub real: u64,
    /// On a clock that stands during pauses.
    pub time: u64,
    /// On one that also stands while the thread is runnable and has no processor.
    pub net: u64,
}

pub struct Clock {
    ticker: Ticker,
    last: Moment,
    /// When the kernel was last asked, on the clock of `time` and on the real one.
    checked_at: [u64; 2],
    /// The thread's CPU time and time runnable then.
    totals: [u64; 2],
    /// The time that it has slept since `take_sleep`, as far as long gaps between readings show.
    slept: u64,
}

/// The thread's CPU time, and how long it has waited for a processor.
pub fn ask_scheduler() -> Option<[u64; 2]> {
    let mut text = [0; 80];
    let length = File::open("/proc/thread-self/schedstat").ok()?.read(&mut text).ok()?;
    let mut numbers = str::from_utf8(&text[..length]).ok()?.split(' ').map(|number| number.parse().ok());
    // The file's own CPU time is as old as the last tick.
    Some([read_clock(libc::CLOCK_THREAD_CPUTIME_ID), numbers.nth(1)??])
}

impl Clock {
    pub fn new() -> Self {
        let (totals, real) = (ask_scheduler().unwrap_or_default(), now());
        let time = Pauses::current().time(real);
        Self {
            ticker: Ticker::default(),
            last: Moment { real, time, net: time },
            checked_at: [time, real],
            totals,
            slept: 0,
        }
    }

    /// The latest reading.
    pub fn last(&self) -> Moment {
        self.last
    }

    #[inline]
    pub fn read(&mut self, usage: &mut Usage) -> Moment {
        let real = self.ticker.read().max(self.last.real);
        let time = Pauses::current().time(real).max(self.last.time);
        let (mut gap, unchecked) = (time - self.last.time, time - self.checked_at[0]);
        (self.last.real, self.last.time) = (real, time);
        if gap > SUSPICIOUS_GAP || unchecked > LONGEST_UNCHECKED {
            let [cpu, runnable] = self.update(usage);
            gap = gap.saturating_sub(runnable);
            // No CPU time at all means that the kernel does not tell.
            if cpu > 0 {
                self.slept += unchecked.saturating_sub(cpu + runnable).min(gap);
            }
        }
        usage.clock_reads += 1;
        self.last.net += gap;
        self.last
    }

    #[inline]
    pub fn take_sleep(&mut self) -> u64 {
        std::mem::take(&mut self.slept)
    }

    /// Gives the thread's CPU time, and how long it has waited for a processor, since the last update, as of the
    /// latest reading. Both shrink by the share of that stretch which was paused.
    #[cold]
    pub fn update(&mut self, usage: &mut Usage) -> [u64; 2] {
        let totals = discreetly(|| {
            // SAFETY: the kernel writes no more than the mask's size.
            unsafe { libc::sched_getaffinity(0, size_of_val(&usage.allowed), usage.allowed.as_mut_ptr().cast()) };
            ask_scheduler().unwrap_or(self.totals)
        });
        let [time, real] = [self.last.time - self.checked_at[0], self.last.real - self.checked_at[1]];
        let measured = |nanos: u64| (nanos as f64 * time as f64 / real.max(1) as f64) as u64;
        let [cpu, runnable] = [0, 1].map(|index| measured(totals[index].saturating_sub(self.totals[index])));
        (self.totals, self.checked_at) = (totals, [self.last.time, self.last.real]);
        usage.cpu_nanos += cpu;
        usage.runnable_nanos += runnable;
        usage.queries += 1;
        [cpu, runnable]
    }
}
