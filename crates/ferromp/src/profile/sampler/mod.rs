//! Samples every thread of a job from outside, from its start or from any later moment.
//!
//! Each process has a `watcher`. That gets registers and stacks from the kernel's `counter`s, or where those are
//! refused from `held` threads. A `guide` says where in OpenMP's terms a thread was at the time: the `tool` in a program
//! that the command has started, or else the runtime's records, which are `polled`.

mod counter;
mod family;
mod guide;
mod held;
mod polled;
mod python;
mod samples;
mod space;
mod tool;
mod watcher;
mod writes;

pub use counter::is_allowed as has_counters;
pub use polled::can_read as runs_on_ferromp;
pub use python::is_python;
pub use samples::{CacheLine, Origin, Samples, Stack, Weight, Writer};
pub use watcher::command;

use crate::unwind::Registers;
use ferromp_profiler::recording::now;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;

/// After each piece of work the sampler rests this many times as long, but at most `LONGEST_REST` nanoseconds.
const REST_FACTOR: u64 = 60;
const LONGEST_REST: u64 = 200_000_000;

pub enum Target {
    /// What the command starts. Its processes record into this folder.
    Launched(PathBuf),
    /// A process that is running, and those below it.
    Running(u32),
}

/// A running thread at one moment.
struct Snapshot {
    time: u64,
    /// The CPU time that it stands for.
    nanos: u64,
    registers: Registers,
    /// x86-64's general registers in the order of their encoding, if the thread was outside the kernel.
    general: Option<[u64; 16]>,
    /// From the stack pointer upwards.
    stack: Vec<u8>,
}

/// The flags are relaxed: they guard no data.
pub struct Sampler {
    target: Target,
    began: u64,
    is_over: AtomicBool,
    /// Somebody has asked for the profile so far.
    pub wants_profile: Arc<AtomicBool>,
    programs: Mutex<Vec<Arc<Mutex<Samples>>>>,
}

/// A watcher that has panicked leaves sums that are still worth having.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn rest_after(began: u64) -> u64 {
    (now().saturating_sub(began) * REST_FACTOR).min(LONGEST_REST)
}

pub fn leave_signals_to_the_main_thread() {
    _ = nix::sys::signal::SigSet::all().thread_block();
}

impl Sampler {
    pub fn new(target: Target) -> Self {
        let (is_over, wants_profile, programs) = Default::default();
        Self { target, began: now(), is_over, wants_profile, programs }
    }

    /// Samples while `action` runs.
    pub fn during<T>(&self, action: impl FnOnce() -> T) -> T {
        thread::scope(|scope| {
            let finder = scope.spawn(|| family::watch_all(self));
            let result = action();
            self.is_over.store(true, Relaxed);
            finder.thread().unpark();
            result
        })
    }

    pub fn is_over(&self) -> bool {
        self.is_over.load(Relaxed)
    }

    /// Whether any process has been found to run on Ferromp.
    pub fn has_found_any(&self) -> bool {
        !lock(&self.programs).is_empty()
    }

    /// A copy of the samples so far, for each program that runs on Ferromp.
    pub fn samples(&self) -> Vec<Samples> {
        let programs = lock(&self.programs).clone();
        programs.iter().map(|samples| lock(samples).clone()).collect()
    }
}
