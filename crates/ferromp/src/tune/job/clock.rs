//! The tuning's time, which stands still while we are suspended.
//!
//! Ctrl-Z ends with a `SIGCONT`. A frozen control group gets no signal, and shows only as a gap between two readings, so
//! a thread reads the clock all the time.

use anyhow::Result;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

/// How often the clock is read at least.
pub const TICK: Duration = Duration::from_millis(100);
/// A busy machine does not keep a sleeper waiting for longer.
const LONGEST_GAP: Duration = Duration::from_millis(600);

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Reading {
    /// Since the tuning began.
    pub seconds: f64,
    pub suspensions: u32,
}

struct State {
    reading: Reading,
    read_at: Instant,
    /// Set by `SIGCONT`. SeqCst, as `signal_hook` writes it.
    was_continued: Arc<AtomicBool>,
}

impl State {
    fn new(now: Instant) -> Self {
        Self { reading: Reading::default(), read_at: now, was_continued: Arc::default() }
    }

    fn advance(&mut self, now: Instant) -> Reading {
        let gap = now - std::mem::replace(&mut self.read_at, now);
        let was_suspended = self.was_continued.swap(false, SeqCst) || gap > LONGEST_GAP;
        self.reading.suspensions += u32::from(was_suspended);
        self.reading.seconds += if was_suspended { gap.min(TICK) } else { gap }.as_secs_f64();
        self.reading
    }
}

#[derive(Clone)]
pub struct Clock(Arc<Mutex<State>>);

impl Clock {
    pub fn start() -> Result<Self> {
        let state = State::new(Instant::now());
        signal_hook::flag::register(libc::SIGCONT, Arc::clone(&state.was_continued))?;
        let clock = Self(Arc::new(Mutex::new(state)));
        let watched = clock.clone();
        std::thread::Builder::new().spawn(move || {
            loop {
                std::thread::sleep(TICK);
                watched.read();
            }
        })?;
        Ok(clock)
    }

    pub fn read(&self) -> Reading {
        let mut state = self.0.lock().expect("no holder panics");
        state.advance(Instant::now())
    }

    /// Takes the time since an earlier reading off the budget.
    pub fn set_back(&self, earlier: Reading) {
        self.0.lock().expect("no holder panics").reading.seconds = earlier.seconds;
    }
}

#[test]
fn a_long_gap_or_a_signal_is_a_suspension_and_does_not_count() {
    let start = Instant::now();
    let (mut state, at) = (State::new(start), |milliseconds| start + Duration::from_millis(milliseconds));
    assert_eq!(state.advance(at(250)), Reading { seconds: 0.25, suspensions: 0 });
    let frozen = state.advance(at(60_000));
    assert!(frozen.seconds < 0.4 && frozen.suspensions == 1, "{frozen:?}");
    state.was_continued.store(true, SeqCst);
    assert_eq!([60_010, 60_020].map(|time| state.advance(at(time)).suspensions), [2, 2]);
}
