//! The monotonic clock at less than half its cost, for a thread that reads it often.
//!
//! Shortly after a true reading, the time is worked out from the processor's counter of ticks. A counter that jumps or
//! changes its rate can thus be wrong by no more than that short stretch.

use crate::system_clocks::now;

/// For how many ticks a true reading serves: a tenth of a millisecond or so.
const REACH: u64 = 1 << 18;
/// Rates are in nanoseconds for each tick, with this many bits after the point.
const FRACTION_BITS: u32 = 24;

#[derive(Default)]
pub struct Ticker {
    /// The last true reading, and the counter then.
    time: u64,
    ticks: u64,
    /// Between the last two true readings.
    rate: u64,
    /// 0 unless the rate before agrees with that. The thread may have lost its processor in the midst of a reading.
    reach: u64,
}

impl Ticker {
    /// It may lie some nanoseconds before the last reading.
    #[inline]
    pub fn read(&mut self) -> u64 {
        #[cfg(target_arch = "x86_64")]
        // SAFETY: every such processor has the counter.
        let ticks = unsafe { std::arch::x86_64::_rdtsc() };
        // A counter that stands is never trusted.
        #[cfg(not(target_arch = "x86_64"))]
        let ticks = 0;
        self.time_at(ticks, now)
    }

    #[inline]
    fn time_at(&mut self, ticks: u64, true_time: impl FnOnce() -> u64) -> u64 {
        let passed = ticks.wrapping_sub(self.ticks);
        if passed < self.reach {
            return self.time + (passed.wrapping_mul(self.rate) >> FRACTION_BITS);
        }
        let time = true_time();
        if passed >= REACH {
            let rate = ((u128::from(time - self.time) << FRACTION_BITS) / u128::from(passed)) as u64;
            let reach = if rate.abs_diff(self.rate) < rate / 256 { REACH } else { 0 };
            *self = Self { time, ticks, rate, reach };
        }
        time
    }
}

#[test]
fn most_readings_are_worked_out_and_none_strays_though_the_counter_jumps() {
    let (mut ticker, mut time, mut offset, mut true_readings) = (Ticker::default(), 1_000_000, 0u64, 0);
    for step in 1..=100_000u64 {
        // Now and then the thread moves to a processor whose counter lags, or stalls between counter and clock.
        time += 5000 + step % 77;
        offset = offset.wrapping_sub(if step % 7001 == 0 { 1 << 30 } else { 0 });
        let ticks = (3 * time).wrapping_add(offset);
        let read = ticker.time_at(ticks, || {
            true_readings += 1;
            time += if true_readings % 500 == 0 { 3_000_000 } else { 0 };
            time
        });
        assert!(read.abs_diff(time) < 10, "{read} at {time}");
    }
    assert!(true_readings < 10_000, "{true_readings}");
}
