//! The bound on tasks that wait for their dependences.

use super::Node;
use crate::events::{CallSite, Wait};
use crate::os::clock::{rough_nanos, rough_nanos_since};
use crate::task::{Scheduler, SchedulingPoint, Task};
use crate::wait::channel;
use ompt::{State, TaskStatus};
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

/// For each member, the unfinished children above which their producer stops to run some, if that is worth it.
const SOFT_TASKS: u32 = 128;
/// A task shorter than this is best run by its producer, where its record is.
const SHORT_NANOS: u64 = 4_000;
/// The memory of unfinished children at which their producer waits: this much, and more for each member.
const BASE_BYTES: u64 = 24 << 20;
const BYTES_FOR_A_MEMBER: u64 = 4 << 20;
/// The producer looks at its backlog each time it has made this much.
const CHECKED_BYTES: u64 = 32 << 10;
/// A backlog that stands still may be waiting for its producer, so its bound grows after each such pause.
const STALL: Duration = Duration::from_millis(10);

/// What a producer knows of its backlog. Nothing here reads a clock or acts.
#[derive(Clone, Copy, Default)]
pub(super) struct Backlog {
    unchecked_bytes: u64,
    unchecked_tasks: u64,
    /// A moving average.
    bytes_a_task: u64,
    /// Up to this many tasks, running one would keep the producer from making work for idle members.
    coarse_until: u32,
    /// How many tasks would be unfinished if none had finished since the last look.
    expected: u32,
    /// The last tasks that the producer ran were short.
    were_short: bool,
    /// What stalls have added to the bound.
    extra_bytes: u64,
}

impl Backlog {
    /// True if it is time for a look.
    #[inline]
    fn add(&mut self, size: u32, dependences: usize) -> bool {
        /// What the allocator adds to an aligned block, and what the table needs for an address.
        const SLACK: usize = 64;
        const ENTRY: usize = 128;
        let records = size_of::<Task>() + size_of::<Node>() + 2 * SLACK + dependences * ENTRY;
        self.unchecked_bytes += records as u64 + u64::from(size).next_multiple_of(64);
        self.unchecked_tasks += 1;
        self.expected += 1;
        if self.unchecked_bytes < CHECKED_BYTES {
            return false;
        }
        let recent = std::mem::take(&mut self.unchecked_bytes) / std::mem::take(&mut self.unchecked_tasks);
        self.bytes_a_task = if self.bytes_a_task == 0 { recent } else { (7 * self.bytes_a_task + recent) / 8 };
        true
    }

    fn bound_in_bytes(&self, members: u32) -> u64 {
        BASE_BYTES + BYTES_FOR_A_MEMBER * u64::from(members) + self.extra_bytes
    }

    /// However large the tasks are, each member can have a few.
    fn bound(&self, members: u32) -> u32 {
        (self.bound_in_bytes(members) / self.bytes_a_task).clamp(u64::from(2 * members), 1 << 30) as u32
    }

    /// By half in a second; but it doubles at once while a task waits for an event, which its producer often fulfils.
    fn note_stall(&mut self, members: u32, awaits_event: bool) {
        let bound = self.bound_in_bytes(members).max(u64::from(self.bound(members)) * self.bytes_a_task);
        self.extra_bytes += if awaits_event { bound } else { bound / 256 };
    }
}

/// Keeps a producer from running far ahead of its tasks. It has just left one with `size` bytes of data waiting.
#[inline]
pub(in crate::task) fn limit_backlog(
    scheduler: &'static Scheduler,
    point: SchedulingPoint,
    size: u32,
    dependences: usize,
    site: CallSite,
) {
    if scheduler.with_table(|table| table.backlog.add(size, dependences)) {
        work_off_backlog(scheduler, point, site);
    }
}

#[inline(never)]
fn work_off_backlog(scheduler: &'static Scheduler, point: SchedulingPoint, site: CallSite) {
    let mut backlog = scheduler.with_table(|table| table.backlog);
    run_short_tasks(scheduler, point, &mut backlog);
    await_room(scheduler, point, &mut backlog, site);
    backlog.expected = unfinished(scheduler);
    scheduler.with_table(|table| table.backlog = backlog);
}

fn unfinished(scheduler: &Scheduler) -> u32 {
    let parent = scheduler.task();
    parent.near.children(&parent.far)
}

fn run_short_tasks(scheduler: &'static Scheduler, point: SchedulingPoint, backlog: &mut Backlog) {
    let (member, mut round) = (scheduler.member(), 1);
    let soft = SOFT_TASKS * member.size();
    if unfinished(scheduler) <= soft / 2 {
        (backlog.coarse_until, backlog.extra_bytes) = (0, 0);
    }
    // While nothing finishes, a ready task is probably long, and an idle member on its way to it.
    if !backlog.were_short && unfinished(scheduler) >= backlog.expected && member.queue.len() < member.size() as i32 {
        return;
    }
    // Ready tasks that pile up show that no member is idle.
    let may_run =
        |coarse_until: u32| unfinished(scheduler) > if member.queue.len() > 2 { soft } else { soft.max(coarse_until) };
    while may_run(backlog.coarse_until) {
        let (start, coarse_until) = (rough_nanos(), backlog.coarse_until);
        let ran = (0..round)
            .take_while(|_| may_run(coarse_until) && scheduler.run_one(point, TaskStatus::Switch))
            .count() as u64;
        if ran == 0 {
            return;
        }
        backlog.were_short = rough_nanos_since(start) <= ran * SHORT_NANOS;
        if backlog.were_short {
            round = 64;
        } else {
            (backlog.coarse_until, round) = (2 * unfinished(scheduler), 1);
        }
    }
}

fn await_room(scheduler: &'static Scheduler, point: SchedulingPoint, backlog: &mut Backlog, site: CallSite) {
    let (parent, members) = (scheduler.task(), scheduler.member().size());
    if unfinished(scheduler) <= backlog.bound(members) {
        return;
    }
    let why = Wait::on(parent.0.as_ptr(), State::WaitTaskwait, site);
    let mut patience = scheduler.patience(Some(parent), channel::keyed(scheduler.id), why);
    patience.longest_sleep = Some(STALL);
    let mut last_change = (unfinished(scheduler), rough_nanos());
    let mut target = backlog.bound(members) - backlog.bound(members) / 64;
    scheduler.work_until(point, patience, Some(parent), |patience| {
        let left = unfinished(scheduler);
        if left != last_change.0 {
            last_change = (left, rough_nanos());
        } else if patience.has_lasted() && u128::from(rough_nanos_since(last_change.1)) > STALL.as_nanos() {
            // Relaxed: a hint.
            backlog.note_stall(members, scheduler.team().unfulfilled.count.load(Relaxed) > 0);
            (target, last_change.1) = (backlog.bound(members), rough_nanos());
        }
        left <= target
    });
}

#[test]
fn the_bound_is_in_bytes_and_grows_while_nothing_moves() {
    let after = |size| {
        let mut backlog = Backlog::default();
        while !backlog.add(size, 1) {}
        backlog
    };
    assert!((40_000..60_000).contains(&after(8).bound(2)));
    assert!(after(8).bound(32) > 200_000);
    assert_eq!([1 << 20, 1 << 30].map(|size| after(size).bound(2)), [31, 4]);

    let (mut stalled, mut awaiting) = (after(8), after(8));
    (0..100).for_each(|_| stalled.note_stall(2, false));
    awaiting.note_stall(2, true);
    assert_eq!([stalled, awaiting].map(|it| it.bound(2) * 10 / after(8).bound(2)), [14, 20]);
}
