//! The one way in which a thread waits: spin, yield, sleep.

use crate::CallSite;
use crate::debug::ROOT;
use crate::os::clock::{rough_nanos, rough_nanos_since};
use crate::sync::signal::{Awakening, Channels, Signal, Ticket};
use crate::thread::Thread;
use crossbeam_utils::CachePadded;
use ompt::State;
use std::cell::Cell;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::time::Duration;

/// Polls between looks at the clock.
const QUICK_POLLS: u32 = 40;
/// Polls at the start of a wait that do not pause: a pause takes about as long as a transfer between close cores.
const EAGER_POLLS: u32 = 60;
/// How long a thread spins before it first offers its core. Team mates that all have a core meet well within this,
/// and so keep their cores on a busy machine.
const FIRST_YIELD_NANOS: u64 = 4_000;
const LONGEST_SPIN_NANOS: u64 = 50_000;
/// How long the primary thread of a crowded team waits for other cores at a join: a few switches of theirs.
const LINGER_NANOS: u64 = 3_000;
/// A yield that took longer than this let another thread run.
const SWITCH_NANOS: u64 = 1_500;
/// A yield that took longer than this gave a whole time slice away.
const SLICE_NANOS: u64 = 700_000;
/// For how long a thread that keeps losing slices sleeps instead of yielding.
const WARY_NANOS: u64 = 50_000_000;
/// See [`Signal`]. Longer than a scheduler tick, so that the kernel need not reprogram its timer.
const FIRST_SLEEP: Duration = Duration::from_millis(20);

/// Relaxed throughout: these steer heuristics only.
static AWAKE_WORKERS: CachePadded<AtomicU32> = CachePadded::new(AtomicU32::new(0));
static CROWDED: CachePadded<AtomicBool> = CachePadded::new(AtomicBool::new(false));

/// Whether the runtime has more threads awake than cores, so that a spinner may hold up the thread it waits for.
#[inline]
pub fn is_crowded() -> bool {
    CROWDED.load(Relaxed)
}

pub fn awake_workers() -> u32 {
    AWAKE_WORKERS.load(Relaxed)
}

pub fn count_awake_workers(change: i32) {
    AWAKE_WORKERS.fetch_add(change as u32, Relaxed);
    // Another thread may count between the load and the store, so this repeats until they agree.
    loop {
        let crowded = awake_workers() >= ROOT.cores.load(Relaxed);
        if crowded == is_crowded() {
            return;
        }
        CROWDED.store(crowded, Relaxed);
    }
}

/// What a thread waits for, as tools and debuggers see it.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Wait {
    pub state: State,
    pub id: usize,
    pub return_address: usize,
}

impl Wait {
    pub const NONE: Self = Self { state: State::Undefined, id: 0, return_address: 0 };

    #[inline]
    pub fn on<T>(object: *const T, state: State, site: CallSite) -> Self {
        Self { state, id: object as usize, return_address: site.return_address }
    }
}

/// What a thread has learnt about its core from earlier waits.
#[derive(Default)]
pub struct Experience {
    /// A team mate runs on this core, and cannot while this thread spins.
    shares_core: Cell<bool>,
    lost_slices: Cell<u32>,
    lost_slice_at: Cell<u64>,
}

/// One wait. The caller checks its condition, and calls [`pause`](Self::pause) while it does not hold.
pub struct Patience<'a> {
    thread: &'a Thread,
    signal: &'a Signal,
    channels: Channels,
    why: Wait,
    /// Ends each sleep after this long, for a caller that watches the time.
    pub longest_sleep: Option<Duration>,
    /// In a crowd: the first yield lets all on this core finish, so a second would more likely lose a turn than help.
    pub lingers: bool,
    polls_left: u32,
    slow: Option<Slow>,
}

struct Slow {
    since: u64,
    outer: Wait,
    next_yield: u64,
    lingers_since: Option<u64>,
    yields: u32,
    ticket: Option<Ticket>,
    has_slept: bool,
}

impl<'a> Patience<'a> {
    #[inline]
    pub fn new(thread: &'a Thread, signal: &'a Signal, channels: Channels, why: Wait) -> Self {
        Self {
            thread,
            signal,
            channels,
            why,
            longest_sleep: None,
            lingers: false,
            polls_left: Self::quick_polls(thread),
            slow: None,
        }
    }

    #[inline]
    fn quick_polls(thread: &Thread) -> u32 {
        if is_crowded() || thread.experience.shares_core.get() { 0 } else { EAGER_POLLS + QUICK_POLLS }
    }

    #[inline]
    pub fn until(mut self, mut is_done: impl FnMut() -> bool) {
        while !is_done() {
            self.pause();
        }
    }

    #[inline]
    pub fn pause(&mut self) {
        if self.polls_left > 0 {
            self.polls_left -= 1;
            if self.polls_left < QUICK_POLLS {
                std::hint::spin_loop();
            }
        } else {
            self.rest();
        }
    }

    /// Changes the reasons to be woken for, which withdraws an announcement made under others.
    #[inline]
    pub fn listen_to(&mut self, channels: Channels) {
        if std::mem::replace(&mut self.channels, channels) != channels
            && let Some(slow) = &mut self.slow
        {
            (slow.ticket, slow.has_slept) = (None, false);
        }
    }

    /// Starts over, because the thread has found something to do.
    #[inline]
    pub fn reset(&mut self) {
        if let Some(slow) = self.slow.take() {
            self.thread.wait.set(slow.outer);
        }
        self.polls_left = Self::quick_polls(self.thread);
    }

    /// Whether the thread has given up its core during this wait, or is about to.
    #[inline]
    pub fn has_lasted(&self) -> bool {
        self.slow.as_ref().is_some_and(|slow| slow.yields > 0 || slow.ticket.is_some())
    }

    /// Whether the next pause sleeps, so that the caller must now look everywhere.
    #[inline]
    pub fn is_drowsy(&self) -> bool {
        self.slow.as_ref().is_some_and(|slow| slow.ticket.is_some())
    }

    #[inline(never)]
    fn rest(&mut self) {
        let (thread, now) = (self.thread, rough_nanos());
        let slow = self.slow.get_or_insert_with(|| {
            let outer = thread.wait.replace(self.why);
            Slow {
                since: now,
                outer,
                lingers_since: None,
                next_yield: FIRST_YIELD_NANOS,
                yields: 0,
                ticket: None,
                has_slept: false,
            }
        });
        if let Some(ticket) = slow.ticket.take() {
            let limit = self.longest_sleep.or((!slow.has_slept).then_some(FIRST_SLEEP));
            let awakening = thread.while_asleep(|| self.signal.sleep(ticket, self.channels, limit));
            slow.has_slept = awakening == Awakening::TimedOut;
            if awakening == Awakening::Notified {
                *slow = Slow { since: rough_nanos(), next_yield: FIRST_YIELD_NANOS, yields: 1, ..*slow };
            }
            return;
        }

        let (waited, crowded) = (now.wrapping_sub(slow.since), is_crowded());
        // Relaxed: a setting.
        let budget =
            u64::from(if crowded { &ROOT.throttled_spin_micros } else { &ROOT.spin_micros }.load(Relaxed)) * 1000;
        // In a crowd one turn round the core can outlast the budget.
        let has_time = waited < budget || crowded && budget > 0 && slow.yields < 4;
        if has_time && waited < slow.next_yield && Self::quick_polls(thread) > 0 {
            self.polls_left = QUICK_POLLS;
        } else if crowded && self.lingers && slow.yields == 1 {
            self.lingers = now.wrapping_sub(*slow.lingers_since.get_or_insert(now)) < LINGER_NANOS;
        } else if has_time && (crowded || !thread.experience.is_wary(now)) {
            slow.yields += 1;
            slow.next_yield = waited + waited.clamp(FIRST_YIELD_NANOS, LONGEST_SPIN_NANOS);
            if crowded { std::thread::yield_now() } else { thread.probe_core(now) }
        } else {
            slow.ticket = Some(self.signal.announce(self.channels));
        }
    }
}

impl Drop for Patience<'_> {
    #[inline]
    fn drop(&mut self) {
        if let Some(slow) = &self.slow {
            self.thread.wait.set(slow.outer);
        }
    }
}

impl Experience {
    /// A rival that never yields keeps the core for a whole slice, while a sleeper gets it back when woken.
    fn is_wary(&self, now: u64) -> bool {
        self.lost_slices.get() >= 2 && now.wrapping_sub(self.lost_slice_at.get()) < WARY_NANOS
    }
}

impl Thread {
    /// Yields, and learns from the time that takes who else wants this core.
    fn probe_core(&self, now: u64) {
        self.note_cpu();
        std::thread::yield_now();
        let (away, experience) = (rough_nanos_since(now), &self.experience);
        let shares_core = away > SWITCH_NANOS && self.leave_shared_core();
        experience.shares_core.set(shares_core);
        if away > SLICE_NANOS && !shares_core {
            let is_recent = now.wrapping_sub(experience.lost_slice_at.replace(now)) < 2 * WARY_NANOS;
            experience.lost_slices.set(if is_recent { experience.lost_slices.get().saturating_add(1) } else { 1 });
        }
    }

    fn while_asleep<T>(&self, sleep: impl FnOnce() -> T) -> T {
        let counted = i32::from(self.is_worker.get());
        count_awake_workers(-counted);
        let result = sleep();
        count_awake_workers(counted);
        result
    }
}

/// Keeps off a contended cache line for a while.
pub fn stand_back(nanos: u64) {
    stand_back_unless(nanos, || false);
}

#[inline]
pub fn stand_back_unless(nanos: u64, is_over: impl Fn() -> bool) {
    let start = rough_nanos();
    while !is_over() && rough_nanos_since(start) < nanos {
        std::hint::spin_loop();
    }
}
