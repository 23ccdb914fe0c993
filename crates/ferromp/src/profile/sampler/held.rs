//! Sampling where the kernel refuses counters: a thread that computes is held with ptrace for a moment.

use super::Snapshot;
use crate::inspect::kernel::for_unwinding;
use crate::inspect::live::{blocked_in, ticks};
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

/// What a thread had used when it was last due.
#[derive(Default)]
pub struct Usage {
    user_ticks: u64,
    all_ticks: u64,
}

impl Usage {
    pub fn of(folder: &Path) -> Self {
        ticks(folder).map_or_else(Self::default, |now| Self { user_ticks: now.user, all_ticks: now.user + now.system })
    }

    /// The CPU time that a sample would stand for, if the thread may be held. A stop can cut a long `write` short, so
    /// the thread must run now, and have run its own code since the last look.
    pub fn due(&mut self, folder: &Path) -> Option<u64> {
        /// The unit of `/proc`'s ticks.
        const TICK_NANOS: u64 = 10_000_000;
        let last = std::mem::replace(self, Self::of(folder));
        let is_due = self.user_ticks > last.user_ticks && blocked_in(folder).is_none();
        is_due.then(|| self.all_ticks.saturating_sub(last.all_ticks) * TICK_NANOS)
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
