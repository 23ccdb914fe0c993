//! Which size suits one call site, from how long its regions take. Nothing here reads a clock or acts.
//!
//! Sizes form a ladder: all threads, a quarter of them, and so on down to one. Now and then the site runs a trial, in
//! which streaks of calls on a neighbouring rung alternate with streaks on its own. A smaller team must prove itself
//! beyond the scatter of the times, because being wrong about it costs far more than being wrong about a larger one.

/// The first call of a streak wakes workers and moves data, and is not counted.
const STREAK: u32 = 8;
const TRIAL_CALLS: u32 = 8 * STREAK;
/// Regions shorter than this often lose by a team, so their first trial comes early.
const TINY_NANOS: u64 = 25_000;
const FIRST_TRIAL_IF_TINY: u32 = 16;
/// Calls between trials. The interval grows while trials change nothing, which keeps their cost near 1%.
const SHORTEST_INTERVAL: u32 = 1024;
const LONGEST_INTERVAL: u32 = 32 * 1024;
/// A call this long on a reduced team, and far longer than usual, shows that the site also gets large jobs.
const SURPRISE_NANOS: u64 = 200_000;

/// The size on a rung of the ladder that starts at `full`.
pub fn size_on(rung: u32, full: u32) -> u32 {
    full.div_ceil(1 << (2 * rung))
}

/// Times of calls on one rung. They are integers, because floating point would raise the program's exception flags.
#[derive(Clone, Copy, Default)]
struct Sample {
    calls: u128,
    sum: u128,
    squares: u128,
    longest: u128,
}

impl Sample {
    fn add(&mut self, nanos: u64) {
        let nanos = u128::from(nanos);
        self.calls += 1;
        self.sum += nanos;
        self.squares += nanos * nanos;
        self.longest = self.longest.max(nanos);
    }

    /// The mean and its variance, without the longest call, which may have met an interrupt.
    fn estimate(&self) -> (u128, u128) {
        let calls = self.calls - 1;
        let mean = (self.sum - self.longest) / calls;
        (mean, ((self.squares - self.longest.pow(2)) / calls).saturating_sub(mean * mean) / calls)
    }

    fn is_clearly_faster_than(&self, other: &Self) -> bool {
        let ((mean, variance), (other_mean, other_variance)) = (self.estimate(), other.estimate());
        mean + 2 * (variance + other_variance).isqrt() < other_mean
    }
}

#[derive(Clone, Copy)]
struct Trial {
    rung: u32,
    calls: u32,
    tried: Sample,
    kept: Sample,
}

impl Trial {
    fn is_on_tried_rung(&self) -> bool {
        (self.calls / STREAK).is_multiple_of(2)
    }
}

#[derive(Clone, Copy, Default)]
pub struct Site {
    rung: u32,
    /// A moving average of the calls on that rung, and what it was when the rung was last confirmed.
    usual_nanos: u64,
    confirmed_nanos: u64,
    calls_since_trial: u32,
    /// Zero before the first trial.
    interval: u32,
    last_tried_fewer: bool,
    trial: Option<Trial>,
}

impl Site {
    pub fn rung(&self) -> u32 {
        self.trial.filter(Trial::is_on_tried_rung).map_or(self.rung, |trial| trial.rung)
    }

    pub fn usual_nanos(&self) -> u64 {
        self.usual_nanos
    }

    /// Learns from a call that ran on [`rung`](Self::rung).
    pub fn note_call(&mut self, nanos: u64, full: u32) {
        if self.rung() > 0 && nanos > SURPRISE_NANOS && nanos > 16 * self.usual_nanos {
            // It takes as many small calls to make up for this one.
            let calls = u32::try_from(8 * nanos / self.usual_nanos.max(1000)).unwrap_or(u32::MAX);
            *self = Self { usual_nanos: self.usual_nanos, interval: calls.max(SHORTEST_INTERVAL), ..Self::default() };
        } else if let Some(trial) = self.trial.take() {
            self.continue_trial(trial, nanos);
        } else {
            self.usual_nanos = if self.usual_nanos == 0 { nanos } else { (7 * self.usual_nanos + nanos) / 8 };
            self.calls_since_trial = self.calls_since_trial.saturating_add(1);
            self.start_trial_if_due(full);
        }
    }

    fn start_trial_if_due(&mut self, full: u32) {
        let calls = self.calls_since_trial;
        let has_grown = self.rung > 0 && self.usual_nanos > 3 * self.confirmed_nanos && calls >= TRIAL_CALLS;
        let interval = match self.interval {
            0 if self.usual_nanos < TINY_NANOS => FIRST_TRIAL_IF_TINY,
            0 => SHORTEST_INTERVAL,
            interval => interval,
        };
        if calls < interval && !has_grown {
            return;
        }
        let has_fewer = size_on(self.rung, full) > 1;
        self.last_tried_fewer = self.rung == 0 || has_fewer && !has_grown && !self.last_tried_fewer;
        let rung = if self.last_tried_fewer { self.rung + 1 } else { self.rung - 1 };
        self.trial = Some(Trial { rung, calls: 0, tried: Sample::default(), kept: Sample::default() });
    }

    fn continue_trial(&mut self, mut trial: Trial, nanos: u64) {
        if !trial.calls.is_multiple_of(STREAK) {
            if trial.is_on_tried_rung() { &mut trial.tried } else { &mut trial.kept }.add(nanos);
        }
        trial.calls += 1;
        let is_lost = trial.calls.is_multiple_of(2 * STREAK) && trial.kept.is_clearly_faster_than(&trial.tried);
        if trial.calls < TRIAL_CALLS && !is_lost {
            self.trial = Some(trial);
            return;
        }
        let is_fewer = trial.rung > self.rung;
        let is_won = if is_fewer { trial.tried.is_clearly_faster_than(&trial.kept) } else { !is_lost };
        let winner = if is_won { trial.tried } else { trial.kept };
        self.usual_nanos = winner.estimate().0 as u64;
        self.confirmed_nanos = self.usual_nanos;
        self.calls_since_trial = 0;
        if is_won {
            (self.rung, self.interval) = (trial.rung, SHORTEST_INTERVAL);
            // The next trial goes on in the same direction.
            self.last_tried_fewer = !is_fewer;
        } else {
            self.interval = self.interval.saturating_mul(4).clamp(SHORTEST_INTERVAL, LONGEST_INTERVAL);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Runs calls whose work is split evenly and costs `overhead` for each further thread. Gives the time they took.
    fn run(site: &mut Site, full: u32, overhead: u64, works: impl Iterator<Item = u64>) -> u64 {
        let call = |work: u64| {
            let size = u64::from(size_on(site.rung(), full));
            let nanos = work / size + overhead * (size - 1);
            site.note_call(nanos, full);
            nanos
        };
        works.map(call).sum()
    }

    #[test]
    fn a_site_settles_on_its_best_rung_and_trials_cost_little() {
        for (full, work, best) in [(2, 300, 1), (2, 50_000, 2), (256, 300, 1), (256, 120_000, 16), (256, 1 << 30, 256)]
        {
            let mut site = Site::default();
            run(&mut site, full, 500, std::iter::repeat_n(work, 10_000));
            assert_eq!(size_on(site.rung, full), best, "{full} threads, {work} ns");
            let (calls, best) = (200_000, u64::from(best));
            let ideal = calls * (work / best + 500 * (best - 1));
            assert!(run(&mut site, full, 500, std::iter::repeat_n(work, calls as usize)) < ideal + ideal / 50);
        }
    }

    #[test]
    fn a_site_whose_work_grows_gets_its_threads_back() {
        for (work, calls) in [(20_000, 2 * TRIAL_CALLS), (5_000_000, 1)] {
            let mut site = Site::default();
            run(&mut site, 2, 500, std::iter::repeat_n(300, 200));
            assert_eq!(site.rung, 1);
            run(&mut site, 2, 500, std::iter::repeat_n(work, calls as usize));
            assert_eq!(site.rung, 0, "{work} ns");
        }
    }

    #[test]
    fn rare_large_jobs_among_small_ones_keep_the_team() {
        let works = || (1..=100_000).map(|call| if call % 500 == 0 { 40_000_000 } else { 300 });
        let on_all: u64 = works().map(|work| work / 4 + 1500).sum();
        assert!(run(&mut Site::default(), 4, 500, works()) < on_all + on_all / 20);
    }
}
