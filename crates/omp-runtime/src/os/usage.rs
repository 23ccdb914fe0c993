//! What the kernel says of the demand for processors.

use super::clock;
use rustix::fs::{Mode, OFlags, open};

/// The calling thread's totals.
#[derive(Clone, Copy, Default)]
pub struct ThreadUsage {
    pub cpu_nanos: u64,
    /// How often it has left its core in order to wait, and how often though it could have run.
    pub blocks: u64,
    pub preemptions: u64,
}

impl ThreadUsage {
    pub fn now() -> Self {
        // SAFETY: all zeroes are a valid record, and the call writes one.
        let usage = super::keeping_errno(|| unsafe {
            let mut usage = std::mem::zeroed();
            libc::getrusage(libc::RUSAGE_THREAD, &mut usage);
            usage
        });
        // The times in that record lag by up to a tick.
        let cpu_nanos = clock::thread_cpu_time().as_nanos() as u64;
        Self { cpu_nanos, blocks: usage.ru_nvcsw as u64, preemptions: usage.ru_nivcsw as u64 }
    }
}

/// How many threads of the whole machine have or want a processor right now.
pub fn runnable_threads() -> Option<u32> {
    // The C library's `open` and `read` would act on a pending `pthread_cancel`.
    let file = open(c"/proc/loadavg", OFlags::RDONLY | OFlags::CLOEXEC, Mode::empty()).ok()?;
    let mut text = [0; 128];
    let length = rustix::io::read(&file, &mut text).ok()?;
    // Only the count is parsed: the averages before it would raise the program's floating-point flags.
    let (count, _) = std::str::from_utf8(&text[..length]).ok()?.split(' ').nth(3)?.split_once('/')?;
    // Some sandboxes say 0, though the caller runs.
    count.parse().ok().filter(|&count| count > 0)
}
