//! Keeping team mates on different cores without binding them.
//!
//! The kernel often starts or wakes a worker on its waker's core, and leaves it there for tens of milliseconds while
//! another core idles.

use super::{MemberWaits, Waiter};
use crate::os::clock::{rough_nanos, rough_nanos_since};
use crate::os::cpus::{self, CpuSet};
use std::sync::atomic::Ordering::Relaxed;

/// A worker that the kernel keeps putting back moves at most this often.
const MOVE_INTERVAL_NANOS: u64 = 1_000_000;

pub fn note_cpu(member: &MemberWaits) -> u32 {
    let cpu = cpus::current();
    // Relaxed: a hint. It is written only when it changes, because team mates read it.
    if member.cpu.load(Relaxed) != cpu {
        member.cpu.store(cpu, Relaxed);
    }
    cpu
}

/// Moves to a core that no team mate uses, if one uses this core. True if they go on sharing it.
pub fn leave_shared_core(waiter: &Waiter) -> bool {
    let member = waiter.member.get();
    let cpu = note_cpu(member);
    let mates = (0..member.size.get()).filter(|&number| number != member.number);
    // Relaxed: a hint.
    let used = mates.map(|number| (number, member.team.members.get(number).cpu.load(Relaxed)));
    let Some((first, _)) = used.clone().find(|&(_, used)| used == cpu) else { return false };
    let has_just_moved = rough_nanos_since(waiter.moved_at.get()) < MOVE_INTERVAL_NANOS;
    if first > member.number || has_just_moved || !waiter.may_move.get() || crate::config::get().keeps_masks {
        return true;
    }
    waiter.moved_at.set(rough_nanos());
    let (used, allowed): (CpuSet, _) = (used.map(|(_, cpu)| cpu).collect(), CpuSet::of_this_thread());
    let free = allowed.filter(|cpu| !used.contains(cpu));
    let has_moved = !free.is_empty() && free.visit(&allowed);
    note_cpu(member);
    !has_moved
}
