//! Which core a worker runs on, when the program has not bound it. A worker moves only itself, and keeps its mask.
//!
//! - On a free machine team mates belong apart, but the kernel often wakes a worker on its waker's core and leaves it
//!   there for tens of milliseconds.
//! - Beside hogs they belong apart too. Their time slices then fall into step, because one whose mate is away sleeps.
//! - Among teams that yield, mates that meet often do best in pairs, which hand one core back and forth.
//! - Among the process's own teams, a pair that does little but switch does better apart, where it can keep in step.
//! - A team with more members than cores goes at the pace of its fullest core. The kernel is slow to even that out,
//!   because threads that yield all seem to have their data in the cache.
//! - Such a team cannot keep in step beside hogs, so if it meets often it gathers on one core.

use super::cores::Core;
use super::load::{MACHINE, age, awake_workers, is_crowded};
use super::{MemberWaits, Waiter, rotation, stride};
use crate::config::{self, process};
use crate::os::cpus::{self, CpuSet};
use std::sync::atomic::Ordering::Relaxed;

/// A worker that the kernel keeps putting back moves at most this often.
const MOVE_INTERVAL_NANOS: u64 = 1_000_000;
/// Mates gather if all their work between two meetings takes less than this, and part again at twice as much.
const GATHERED_NANOS: u64 = 600_000;
/// Mates that have parted in a crowd and are not in step after this many nanoseconds come together again.
const TIME_TO_GET_IN_STEP: u64 = 20_000_000;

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

#[derive(Clone, Copy, Default)]
struct Situation {
    number: u32,
    size: u32,
    is_too_large: bool,
    is_crowded: bool,
    /// The crowd is small, and it and the mate on its core do little but switch.
    could_keep_step: bool,
    has_parted_in_vain: bool,
    is_hogged: bool,
    /// The same for the core of the mate with which it would form a pair.
    is_partner_hogged: bool,
    is_contended: bool,
    /// No core has lately been found hogged or contended.
    is_calm: bool,
    shares_core: bool,
    /// More members share its core than an even deal would put there.
    is_core_overfull: bool,
    /// Other processes leave too few cores for the team.
    lacks_room: bool,
    nanos_a_meeting: Option<u64>,
}

#[derive(Debug, PartialEq, Eq)]
enum Wish {
    Stay,
    /// The core of the mate with this number.
    Join(u32),
    OwnCore,
    UncontendedCore,
    EmptierCore,
}

impl Situation {
    fn of(waiter: &Waiter, cpu: u32, now: u64) -> Self {
        let (member, experience, core) = (waiter.member.get(), &waiter.experience, Core::numbered(cpu));
        let (number, size, stride) = (member.number, member.size.get(), &waiter.stride);
        let has_had_time = age(waiter.moved_at.get(), now) > TIME_TO_GET_IN_STEP;
        Self {
            number,
            size,
            is_too_large: size > process::cores(),
            is_crowded: is_crowded(),
            could_keep_step: stride::is_possible(size, awake_workers(), process::cores())
                && experience.mostly_switches(),
            has_parted_in_vain: stride.has_parted.get() && has_had_time && !stride.is_worth_spinning(),
            is_hogged: core.is_suspect(&MACHINE, now),
            is_partner_hogged: Core::numbered(cpu_of_mate(member, number & !1)).is_suspect(&MACHINE, now),
            is_contended: core.is_contended(&MACHINE, now),
            is_calm: MACHINE.is_calm(now),
            shares_core: experience.shares_core.get(),
            is_core_overfull: rotation::has_more_members_than(member, even_deal(size)),
            lacks_room: MACHINE.lacks_room_for(size),
            nanos_a_meeting: experience.nanos_a_meeting.get(),
        }
    }

    fn wish(self) -> Wish {
        let (host, guests) = if self.is_too_large { (0, self.size) } else { (self.number & !1, 2) };
        let work = self.nanos_a_meeting.map(|nanos| nanos * u64::from(guests));
        let meets_rarely = work.is_some_and(|work| work > 2 * GATHERED_NANOS);
        let gains_by_company = self.is_contended
            && if self.is_too_large { self.is_hogged } else { !self.is_hogged && !self.is_partner_hogged };
        if gains_by_company && work.is_some_and(|work| work < GATHERED_NANOS) {
            Wish::Join(host)
        } else if self.is_too_large && self.is_core_overfull && self.is_calm {
            Wish::EmptierCore
        } else if self.has_parted_in_vain && self.is_crowded {
            Wish::Join(host)
        } else if !self.shares_core || self.is_too_large {
            Wish::Stay
        } else if self.is_crowded {
            if self.is_calm && self.could_keep_step { Wish::OwnCore } else { Wish::Stay }
        } else if self.is_hogged || meets_rarely {
            Wish::OwnCore
        } else if self.is_contended && self.lacks_room {
            Wish::Stay
        } else {
            Wish::UncontendedCore
        }
    }
}

/// The most members that a core has if the team is spread evenly.
pub fn even_deal(size: u32) -> u32 {
    size.div_ceil(process::cores())
}

/// Moves the calling thread, which is on `cpu`, if another core suits it better. True if it has moved.
pub fn reconsider(waiter: &Waiter, cpu: u32, now: u64) -> bool {
    let member = waiter.member.get();
    let (number, size) = (member.number, member.size.get());
    if !(1..size).contains(&number) || age(waiter.moved_at.get(), now) < MOVE_INTERVAL_NANOS {
        return false;
    }
    let situation = Situation::of(waiter, cpu, now);
    if situation.has_parted_in_vain {
        waiter.stride.has_parted.set(false);
    }
    let cpus_below = |end| (0..end).map(|number| cpu_of_mate(member, number));
    match situation.wish() {
        Wish::Join(host) if cpu_of_mate(member, host) != cpu => {
            visit(waiter, now, |other| other == cpu_of_mate(member, host))
        }
        wish @ (Wish::OwnCore | Wish::UncontendedCore) => {
            waiter.moved_at.set(now);
            let used: CpuSet = cpus_below(size).collect();
            let is_calm = |other| wish == Wish::OwnCore || !Core::numbered(other).is_contended(&MACHINE, now);
            // Of those that share a core, the first stays.
            let has_moved = cpus_below(number).any(|other| other == cpu)
                && visit(waiter, now, |other| !used.contains(other) && is_calm(other));
            waiter.stride.has_parted.set(has_moved && situation.is_crowded);
            has_moved
        }
        Wish::EmptierCore => {
            waiter.moved_at.set(now);
            let is_full = |place, end| cpus_below(end).filter(|&it| it == place).count() >= even_deal(size) as usize;
            is_full(cpu, number) && visit(waiter, now, |other| !is_full(other, size))
        }
        _ => false,
    }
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

#[test]
fn mates_gather_only_where_that_beats_waiting_for_each_other() {
    let free = Situation { number: 5, size: 8, is_calm: true, nanos_a_meeting: Some(10_000), ..Situation::default() };
    let among_teams = Situation { is_contended: true, is_calm: false, lacks_room: true, ..free };
    let beside_hogs = Situation { is_hogged: true, ..among_teams };
    let stacked = |situation| Situation { shares_core: true, ..situation };
    let too_large = |situation| Situation { is_too_large: true, ..stacked(situation) };
    let overfull = |situation| Situation { is_core_overfull: true, ..too_large(situation) };
    let coarse = |situation| Situation { nanos_a_meeting: Some(1_000_000), ..situation };
    for (situation, wish) in [
        (free, Wish::Stay),
        (stacked(free), Wish::UncontendedCore),
        (among_teams, Wish::Join(4)),
        (stacked(coarse(among_teams)), Wish::OwnCore),
        (Situation { is_partner_hogged: true, ..among_teams }, Wish::Stay),
        (Situation { is_crowded: true, ..stacked(free) }, Wish::Stay),
        (Situation { is_crowded: true, could_keep_step: true, ..stacked(free) }, Wish::OwnCore),
        (Situation { is_crowded: true, has_parted_in_vain: true, ..free }, Wish::Join(4)),
        (beside_hogs, Wish::Stay),
        (stacked(beside_hogs), Wish::OwnCore),
        (too_large(free), Wish::Stay),
        (overfull(free), Wish::EmptierCore),
        (overfull(among_teams), Wish::Stay),
        (overfull(beside_hogs), Wish::Join(0)),
        (too_large(beside_hogs), Wish::Join(0)),
        (too_large(coarse(beside_hogs)), Wish::Stay),
    ] {
        assert_eq!(situation.wish(), wish);
    }
}
