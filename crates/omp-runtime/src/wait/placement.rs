//! Which core a worker runs on, when the program has not bound it. A worker moves only itself, and keeps its mask.
//!
//! On a free machine team mates belong apart, but the kernel often wakes a worker on its waker's core and leaves it there
//! for tens of milliseconds. On contended cores, mates that meet often belong together: one hands the core to the next
//! in microseconds, while mates that are apart wait for each other's time slices.

use super::cores::Core;
use super::load::{MACHINE, age};
use super::{MemberWaits, Waiter};
use crate::config::{self, process};
use crate::os::cpus::{self, CpuSet};
use std::sync::atomic::Ordering::Relaxed;

/// A worker that the kernel keeps putting back moves at most this often.
const MOVE_INTERVAL_NANOS: u64 = 1_000_000;
/// Mates gather if all their work between two meetings takes less than this, and part again at twice as much.
const GATHERED_NANOS: u64 = 600_000;

pub fn note_cpu(member: &MemberWaits) -> u32 {
    let cpu = cpus::current();
    // Relaxed: a hint. It is written only when it changes, because team mates read it.
    if member.cpu.load(Relaxed) != cpu {
        member.cpu.store(cpu, Relaxed);
    }
    cpu
}

pub fn cpu_of_mate(member: &MemberWaits, number: u32) -> u32 {
    // Relaxed: a hint.
    member.team.members.get(number).cpu.load(Relaxed)
}

/// The mate whose core a worker should share, and how many members may end up there.
fn host_of(number: u32, size: u32, is_hogged: bool) -> (u32, u32) {
    // Beside a hog any stall costs a slice. Among teams that yield it costs less, and pairs keep half of the cores.
    if is_hogged { (0, size) } else { (number & !1, 2) }
}

/// Moves the calling thread, which is on `cpu`, if another core suits it better. True if it has moved.
pub fn reconsider(waiter: &Waiter, cpu: u32, now: u64) -> bool {
    let (member, experience, core) = (waiter.member.get(), &waiter.experience, Core::numbered(cpu));
    let size = member.size.get();
    if member.number == 0 || member.number >= size || age(waiter.moved_at.get(), now) < MOVE_INTERVAL_NANOS {
        return false;
    }
    let (is_hogged, is_too_large) = (core.is_suspect(&MACHINE, now), size > process::cores());
    let (host, guests) = host_of(member.number, size, is_hogged);
    let work = experience.nanos_a_meeting.get().map(|nanos| nanos * u64::from(guests));
    let is_contended = core.is_contended(&MACHINE, now);
    let host_cpu = cpu_of_mate(member, host);
    if is_contended && (is_hogged || !is_too_large) && host_cpu != cpu && work.is_some_and(|work| work < GATHERED_NANOS)
    {
        return visit(waiter, now, |other| other == host_cpu);
    }
    let meets_rarely = work.is_some_and(|work| work > 2 * GATHERED_NANOS);
    let is_best_here = !meets_rarely && is_contended && MACHINE.lacks_room_for(size);
    if !experience.shares_core.get() || is_best_here || is_too_large || super::is_crowded() {
        return false;
    }
    waiter.moved_at.set(now);
    let cpus_of = |numbers: std::ops::Range<u32>| numbers.map(|number| cpu_of_mate(member, number));
    let used: CpuSet = cpus_of(0..size).collect();
    let is_free = |other| !used.contains(other) && (meets_rarely || !Core::numbered(other).is_contended(&MACHINE, now));
    // Of those that share a core, the first stays.
    cpus_of(0..member.number).any(|other| other == cpu) && visit(waiter, now, is_free)
}

fn visit(waiter: &Waiter, now: u64, suits: impl Fn(u32) -> bool) -> bool {
    waiter.moved_at.set(now);
    if !waiter.may_move.get() || config::get().keeps_masks {
        return false;
    }
    let allowed = CpuSet::of_this_thread();
    let targets = allowed.filter(suits);
    !targets.is_empty() && targets.visit(&allowed)
}
