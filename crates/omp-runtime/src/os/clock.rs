//! An exact clock, and a cheap one for heuristics.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

fn read(call: unsafe extern "C" fn(libc::clockid_t, *mut libc::timespec) -> libc::c_int, clock: i32) -> Duration {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: both calls write one timespec.
    unsafe { call(clock, &mut time) };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

/// The monotonic clock, which futex deadlines also use.
pub fn now() -> Duration {
    read(libc::clock_gettime, libc::CLOCK_MONOTONIC)
}

pub fn resolution() -> Duration {
    read(libc::clock_getres, libc::CLOCK_MONOTONIC)
}

/// For how long the calling thread has had a core. This is a system call.
pub fn thread_cpu_time() -> Duration {
    read(libc::clock_gettime, libc::CLOCK_THREAD_CPUTIME_ID)
}

/// Nanoseconds in 2^32 ticks. Relaxed: it is set while the runtime starts, and steers only heuristics.
static SCALE: AtomicU64 = AtomicU64::new(1 << 32);

#[inline]
fn ticks() -> u64 {
    // SAFETY: every x86-64 has both instructions. The fence keeps a cache miss that is still pending out of the
    // interval that starts here.
    #[cfg(target_arch = "x86_64")]
    return unsafe {
        std::arch::x86_64::_mm_lfence();
        std::arch::x86_64::_rdtsc()
    };
    #[cfg(not(target_arch = "x86_64"))]
    return now().as_nanos() as u64;
}

/// Both clocks at one moment.
fn both_clocks() -> (u64, Duration) {
    let sample = |_| (ticks(), now(), ticks());
    // The thread may lose its core in one sample, but hardly in all.
    let (before, time, after) = (0..3).map(sample).min_by_key(|it| it.2.wrapping_sub(it.0)).unwrap_or_default();
    (before.midpoint(after), time)
}

/// Learns the rate of the cheap clock while `work` runs, which should take some microseconds.
pub fn calibrate_during(work: impl FnOnce()) {
    let (first_tick, start) = both_clocks();
    work();
    let (last_tick, end) = both_clocks();
    let scale = ((end - start).as_nanos() << 32) / u128::from(last_tick.wrapping_sub(first_tick).max(1));
    // No counter is faster than 8 GHz or slower than 250 MHz, so such a result comes from a step of the counter.
    SCALE.store(scale.clamp(1 << 29, 1 << 34) as u64, Relaxed);
}

/// Nanoseconds to within a few percent. It may step back when a thread moves to another core.
#[inline]
pub fn rough_nanos() -> u64 {
    ((u128::from(ticks()) * u128::from(SCALE.load(Relaxed))) >> 32) as u64
}

/// The time of the first beat after `after`. Beats are between a half and a whole `period` apart, and all processes
/// of the machine hear the same ones. Those of a longer period are among those of a shorter one.
pub fn next_beat(after: u64, period: u64) -> u64 {
    next_beat_on(u128::from(SCALE.load(Relaxed)), after, period)
}

/// Processes agree on the ticks, but each has its own scale.
fn next_beat_on(scale: u128, after: u64, period: u64) -> u64 {
    let [after, period] = [after, period].map(|nanos| (u128::from(nanos) << 32) / scale);
    let beat = (after + 1).next_multiple_of(1 << period.max(1).ilog2());
    ((beat * scale) >> 32) as u64
}

/// The time since `then`, which another core's clock may put slightly ahead.
#[inline]
pub fn age(then: u64, now: u64) -> u64 {
    now.abs_diff(then)
}

#[inline]
pub fn rough_nanos_since(then: u64) -> u64 {
    rough_nanos().wrapping_sub(then)
}

#[test]
fn processes_whose_scales_differ_hear_the_same_beats() {
    let tick_of_beat = |scale: u128, tick: u128| {
        let beat = next_beat_on(scale, ((tick * scale) >> 32) as u64, 100_000_000);
        (u128::from(beat) << 32).div_ceil(scale)
    };
    let (scale, start) = (1_750_000_000, 77 << 40);
    for (scale, tick) in [(scale, start + 100), (scale + scale / 50, start + 100_000_000)] {
        assert!(tick_of_beat(scale, tick).abs_diff(start + (1 << 27)) < 4);
    }
}

#[test]
fn the_cheap_clock_keeps_the_pace_of_the_exact_one() {
    calibrate_during(|| std::thread::sleep(Duration::from_millis(2)));
    let (outer, rough, inner) = (now(), rough_nanos(), now());
    std::thread::sleep(Duration::from_millis(5));
    let (inner, rough, outer) = (now() - inner, Duration::from_nanos(rough_nanos_since(rough)), now() - outer);
    assert!((inner.mul_f32(0.95)..outer.mul_f32(1.05)).contains(&rough), "{inner:?} {rough:?} {outer:?}");
}
