//! Which core a worker runs on, when the program has not bound it. A worker moves only itself, and keeps its mask.
//!
//! A switch to a mate on the same core is cheaper than waiting until a mate elsewhere has a core. So where members meet
//! often and cannot all have cores, they choose with whom to share. The kernel places all other teams.

use super::cores::Core;
use super::strangers::Strangers;
use super::{MemberWaits, Waiter};
use crate::config;
use crate::os::clock::{age, thread_cpu_time};
use crate::os::is_sandboxed;
use crate::sync::hints::GROUP;
use std::cell::Cell;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// A move takes about 20 µs, so this keeps moves to a hundredth of the time.
pub const LOOK_INTERVAL_NANOS: u64 = 2_000_000;
/// Members meet often if all on a core work less than this between two meetings. It is half of a usual time slice.
const FINE_GRAIN_NANOS: u64 = 1_500_000;

/// Someone else sets or guards the masks of our threads. Relaxed: it orders no data.
static HAVE_MOVES_ENDED: AtomicBool = AtomicBool::new(false);

#[derive(Debug, PartialEq, Eq)]
enum Wish {
    Stay,
    /// The core of the mate with this number.
    Join(u32),
    /// Its core in an even deal.
    Spread,
}

/// `grain` is the member's CPU time from one meeting to the next.
fn wish(number: u32, is_crowded: bool, shares_core: bool, strangers: Strangers, grain: u64) -> Wish {
    let join = |group: u32| {
        if grain * u64::from(group) < FINE_GRAIN_NANOS { Wish::Join(number - number % group) } else { Wish::Stay }
    };
    match (strangers, is_crowded) {
        (Strangers::Polite, false) => join(2),
        (Strangers::Hog, true) => join(GROUP),
        (Strangers::None, true) if grain < FINE_GRAIN_NANOS => Wish::Spread,
        // Apart, the mates' slices fall into step, and the team gets its share of each core.
        (Strangers::Hog, false) if shares_core && grain < FINE_GRAIN_NANOS => Wish::Spread,
        _ => Wish::Stay,
    }
}

#[derive(Default)]
pub struct Mover {
    /// Serial code may read and set a worker's mask, so a worker moves only while its region cannot end without it.
    is_awaited: Cell<bool>,
    /// Where it will go as soon as that is so, and the size of team for which that is the right place.
    plan: Cell<Option<(u32, u32)>>,
    /// The time, the thread's CPU time and its phase when it last looked.
    last_look: Cell<(u64, u64, u64)>,
    grain: Cell<Option<u64>>,
}

impl Mover {
    /// Gives the usual grain, if it is time for another look.
    fn look(&self, phase: u64, now: u64) -> Option<u64> {
        let (looked_at, cpu_nanos_then, phase_then) = self.last_look.get();
        if age(looked_at, now) < LOOK_INTERVAL_NANOS {
            return None;
        }
        let cpu_nanos = thread_cpu_time().as_nanos() as u64;
        self.last_look.set((now, cpu_nanos, phase));
        let recent = cpu_nanos.saturating_sub(cpu_nanos_then) / age(phase_then, phase).max(1);
        self.grain.update(|usual| Some(usual.map_or(recent, |usual| (3 * usual + recent) / 4)));
        self.grain.get()
    }

    /// For a worker that starts on its part of a region.
    #[inline]
    pub fn begin_part(&self, team_size: u32) {
        self.is_awaited.set(true);
        self.go(team_size);
    }

    /// For a worker that is about to join.
    pub fn end_part(&self) {
        self.is_awaited.set(false);
    }

    /// True if the thread has moved.
    fn go(&self, team_size: u32) -> bool {
        self.is_awaited.get() && self.plan.take().is_some_and(|(cpu, size)| size == team_size && move_to(cpu))
    }
}

/// Moves the calling thread, which is on `cpu`, if another core suits it better. True if it has moved.
#[inline]
pub fn reconsider(waiter: &Waiter, cpu: u32, now: u64) -> bool {
    let (member, mover) = (waiter.member.get(), &waiter.mover);
    if (1..member.size.get()).contains(&member.number)
        && let Some(grain) = mover.look(member.phase.get(), now)
    {
        mover.plan.set(better_cpu(waiter, grain, cpu, now).map(|cpu| (cpu, member.size.get())));
    }
    mover.go(member.size.get())
}

#[inline(never)]
fn better_cpu(waiter: &Waiter, grain: u64, cpu: u32, now: u64) -> Option<u32> {
    let (member, has_had_hog) = (waiter.member.get(), |cpu| Core::numbered(cpu).evidence.has_had_hog(now));
    let strangers = if has_had_hog(cpu) { Strangers::Hog } else { Core::numbered(cpu).evidence.strangers(now) };
    let target = match wish(member.number, waiter.is_crowded(), waiter.shares_core.get(), strangers, grain) {
        Wish::Stay => None,
        Wish::Join(host) => member.mate(host).whereabouts.cpu(),
        Wish::Spread => dealt_cpu(member),
    };
    let is_better = |&target: &u32| target != cpu && (strangers == Strangers::Hog || !has_had_hog(target));
    target.filter(|_| may_set_mask()).filter(is_better)
}

/// The members go round the processors, from the primary thread's.
fn dealt_cpu(member: &MemberWaits) -> Option<u32> {
    let cpus = &config::get().cpus;
    cpus.nth((cpus.position(member.mate(0).whereabouts.cpu()?)? + member.number) % cpus.len())
}

/// A worker also asks while it is where it wishes to be, so as to learn of pins that last only between its moves.
fn may_set_mask() -> bool {
    let is_ours = || !is_sandboxed() && config::get().cpus.is_mask_of_this_thread();
    !config::get().keeps_masks && !HAVE_MOVES_ENDED.load(Relaxed) && end_moves_unless(is_ours())
}

#[cold]
fn move_to(cpu: u32) -> bool {
    let cpus = &config::get().cpus;
    cpus.contains(cpu) && may_set_mask() && end_moves_unless(cpus.visit(cpu))
}

/// Gives `is_well` back.
fn end_moves_unless(is_well: bool) -> bool {
    if !is_well {
        HAVE_MOVES_ENDED.store(true, Relaxed);
    }
    is_well
}

#[test]
fn members_choose_their_cores_only_if_they_meet_often_and_cannot_all_have_one() {
    let wishes = |is_crowded, grain| {
        [Strangers::None, Strangers::Polite, Strangers::Hog]
            .map(|strangers| wish(13, is_crowded, false, strangers, grain))
    };
    assert_eq!(wishes(false, 10_000), [Wish::Stay, Wish::Join(12), Wish::Stay]);
    assert_eq!(wishes(true, 10_000), [Wish::Spread, Wish::Stay, Wish::Join(8)]);
    assert_eq!([false, true].map(|it| wishes(it, 2_000_000)), [const { [const { Wish::Stay }; 3] }; 2]);
}

#[test]
fn mates_that_fit_the_processors_part_on_a_hogged_core() {
    let wishes = |grain| [Strangers::None, Strangers::Hog].map(|strangers| wish(13, false, true, strangers, grain));
    assert_eq!(wishes(10_000), [Wish::Stay, Wish::Spread]);
    assert_eq!(wishes(2_000_000), [Wish::Stay, Wish::Stay]);
}
