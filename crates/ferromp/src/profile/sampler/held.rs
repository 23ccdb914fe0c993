//! Sampling where the kernel refuses counters: a thread that computes is held with ptrace for a moment.

use super::Snapshot;
use crate::inspect::kernel::for_unwinding;
use crate::inspect::live::{blocked_in, status, ticks};
use crate::inspect::tracer::Held;
use std::path::Path;

pub const REFUSED: &str = "Some threads could not be sampled: the kernel refuses both perf_event_open and ptrace. \
                           In a container, allow either; elsewhere, set kernel.perf_event_paranoid to 2.";

/// A thread's CPU time and how long it has waited for a processor, given its folder in `/proc`.
pub fn scheduled(folder: &Path) -> Option<[u64; 2]> {
    let text = std::fs::read_to_string(folder.join("schedstat")).ok()?;
    let mut numbers = text.split(' ').map(|number| number.parse().ok());
    Some([numbers.next()??, numbers.next()??])
}

/// The unit of `/proc`'s ticks.
const TICK_NANOS: u64 = 10_000_000;
/// A thread that has read or written this many bytes between two looks is left alone for so many ticks of its time.
const BULK_BYTES: u64 = 64 << 10;
const TICKS_AFTER_BULK: u64 = 25;

/// What a thread had used when it was last seen to have run.
#[derive(Default)]
pub struct Usage {
    user_ticks: u64,
    system_ticks: u64,
    /// With the one that holding it causes.
    sleeps: u64,
    bytes: u64,
    left_alone_until: u64,
}

/// How many bytes a thread has read and written.
fn bytes_moved(folder: &Path) -> u64 {
    let text = std::fs::read_to_string(folder.join("io")).unwrap_or_default();
    text.lines().filter_map(|line| line.split_once("char: ")?.1.parse::<u64>().ok()).sum()
}

impl Usage {
    pub fn of(folder: &Path) -> Self {
        let (user_ticks, system_ticks) = ticks(folder).map_or((0, 0), |now| (now.user, now.system));
        Self { user_ticks, system_ticks, ..Self::default() }
    }

    /// The CPU time that a sample would stand for, if the thread may be held.
    ///
    /// A stop cuts a long `read` or `write` short, and the kernel does not tell whether a running thread is in one. So
    /// a thread that has lately moved much data is not held. Nor, outside regions, is one that has slept or run in the
    /// kernel since the last look; inside them, that is how threads wait for each other.
    pub fn due(&mut self, folder: &Path, is_in_region: bool) -> Option<u64> {
        let now = ticks(folder).filter(|now| now.user > self.user_ticks)?;
        let (all_ticks, bytes) = (now.user + now.system, bytes_moved(folder));
        let sleeps = status(folder).and_then(|status| status.sleeps).unwrap_or(0);
        let has_moved_bulk = bytes.saturating_sub(self.bytes) >= BULK_BYTES;
        let left_alone_until = if has_moved_bulk { all_ticks + TICKS_AFTER_BULK } else { self.left_alone_until };
        let has_only_computed = now.system == self.system_ticks && sleeps <= self.sleeps;
        let is_due =
            all_ticks >= left_alone_until && (is_in_region || has_only_computed) && blocked_in(folder).is_none();
        let nanos = all_ticks.saturating_sub(self.user_ticks + self.system_ticks) * TICK_NANOS;
        let sleeps = sleeps + u64::from(is_due);
        *self = Self { user_ticks: now.user, system_ticks: now.system, sleeps, bytes, left_alone_until };
        is_due.then_some(nanos)
    }
}

#[cfg(target_arch = "x86_64")]
fn general(all: &libc::user_regs_struct) -> Option<[u64; 16]> {
    let libc::user_regs_struct { rax, rcx, rdx, rbx, rsp, rbp, rsi, rdi, r8, r9, r10, r11, r12, r13, r14, r15, .. } =
        *all;
    Some([rax, rcx, rdx, rbx, rsp, rbp, rsi, rdi, r8, r9, r10, r11, r12, r13, r14, r15])
}

#[cfg(target_arch = "aarch64")]
fn general(_: &libc::user_regs_struct) -> Option<[u64; 16]> {
    None
}

pub fn snapshot(Held { time, registers, stack }: Held, nanos: u64) -> Snapshot {
    Snapshot { time, nanos, registers: for_unwinding(&registers), general: general(&registers), stack }
}
