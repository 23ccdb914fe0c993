//! Keeping team mates on different cores without binding them.
//!
//! The kernel often starts or wakes a worker on its waker's core, and leaves it there for tens of milliseconds while
//! another core idles.

use super::Thread;
use crate::os::clock::{rough_nanos, rough_nanos_since};
use crate::os::cpus::{self, CpuSet};
use std::sync::atomic::Ordering::Relaxed;

/// A worker that the kernel keeps putting back moves at most this often.
const MOVE_INTERVAL_NANOS: u64 = 1_000_000;

impl Thread {
    pub(crate) fn note_cpu(&self) -> u32 {
        let (cpu, noted) = (cpus::current(), &self.member().cpu);
        // Relaxed: a hint. It is written only when it changes, because team mates read it.
        if noted.load(Relaxed) != cpu {
            noted.store(cpu, Relaxed);
        }
        cpu
    }

    /// Moves to a core that no team mate uses, if one uses this core. True if they go on sharing it.
    pub(crate) fn leave_shared_core(&self) -> bool {
        let (member, cpu) = (self.member(), self.note_cpu());
        let mates = (0..member.size()).filter(|&number| number != member.number);
        // Relaxed: a hint.
        let used = mates.map(|number| (number, member.team.member(number).cpu.load(Relaxed)));
        let Some((first, _)) = used.clone().find(|&(_, used)| used == cpu) else { return false };
        if first > member.number || rough_nanos_since(member.moved_at.get()) < MOVE_INTERVAL_NANOS {
            return true;
        }
        member.moved_at.set(rough_nanos());
        let (used, allowed): (CpuSet, _) = (used.map(|(_, cpu)| cpu).collect(), CpuSet::of_this_thread());
        let free = allowed.filter(|cpu| !used.contains(cpu));
        let moved = !free.is_empty() && free.bind_this_thread() && allowed.bind_this_thread();
        self.note_cpu();
        !moved
    }
}

/// The core on which worker `number` of the calling thread should start: the next ones after its own.
pub(super) fn first_cpu(allowed: &CpuSet, number: u32) -> Option<u32> {
    let cpu = cpus::current();
    let own = allowed.iter().position(|allowed| allowed == cpu).filter(|_| allowed.len() > 1)?;
    allowed.iter().nth((own + number as usize) % allowed.len() as usize)
}
