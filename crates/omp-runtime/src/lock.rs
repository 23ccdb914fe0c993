//! Locks and critical sections.

use crate::events::{self, Actor, CallSite, Wait};
use crate::message;
use crate::os::clock::rough_nanos;
use crate::os::process_lock::ProcessLock;
use crate::sync::signal::{Channels, Signal};
use crate::wait::{Patience, Waiter, stand_back};
use crossbeam_utils::CachePadded;
use ompt::{Endpoint, MutexKind, State};
use std::cell::Cell;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

pub use crate::sync::lock_word::LockWord;

const SHORTEST_DELAY_NANOS: u64 = 60;
const LONGEST_DELAY_NANOS: u64 = 8_000;
/// A thread that meets contention again this soon is in a tight loop around the lock. It leaves time for the lock
/// and its data to come from a distant core.
const TIGHT_LOOP_NANOS: u64 = 900;
/// Polls with growing delays before a waiter falls back on the common way of waiting.
const DELAYED_POLLS: u32 = 6;

/// A lock has no room for its sleepers, so its address picks one of these. A release only reads it, so they may share lines.
// SAFETY: all zeros is a signal that nobody waits for.
static SLEEPERS: CachePadded<[Signal; 256]> = unsafe { std::mem::zeroed() };
const CHANNEL: Channels = Channels(1);

/// The threads that stayed behind in the parent of a fork.
static LOST_THREADS: ProcessLock<Vec<u32>> = ProcessLock::new(Vec::new());

#[inline]
fn sleepers(lock: &LockWord) -> &'static Signal {
    &SLEEPERS[((id_of(lock) as u32).wrapping_mul(0x9e37_79b9) >> 24) as usize]
}

#[inline]
pub(crate) fn id_of(lock: &LockWord) -> usize {
    std::ptr::from_ref(lock) as usize
}

/// How long a thread keeps off a lock that it found taken. Under heavy contention the lock's line, and the data
/// that it guards, then stay in one cache for many acquisitions.
#[derive(Default)]
pub struct Backoff {
    nanos: Cell<u64>,
    acquired_at: Cell<u64>,
    phase: Cell<u64>,
}

impl Backoff {
    fn first_delay(&self, now: u64, phase: u64) -> u64 {
        // Across a barrier the others cannot use the time for which this thread stands back.
        let is_tight =
            self.phase.replace(phase) == phase && now.wrapping_sub(self.acquired_at.get()) < TIGHT_LOOP_NANOS;
        let delay = if is_tight { self.nanos.get() * 2 } else { self.nanos.get() / 4 };
        self.nanos.set(delay.clamp(SHORTEST_DELAY_NANOS, LONGEST_DELAY_NANOS));
        self.nanos.get()
    }
}

/// A thread as the user of locks.
pub struct Locker<'a, A> {
    /// From 1.
    pub(crate) id: u32,
    pub(crate) backoff: &'a Backoff,
    pub(crate) waiter: &'a Waiter,
    pub(crate) actor: &'a A,
}

impl<A: Actor> Locker<'_, A> {
    pub fn initialize(&self, lock: &LockWord, kind: MutexKind, hint: u32, site: CallSite) {
        lock.reset();
        if events::is_observed() {
            events::lock_initialized(self.actor, id_of(lock), kind, hint, site);
        }
    }

    pub fn destroy(&self, lock: &LockWord, kind: MutexKind, site: CallSite) {
        if events::is_observed() {
            events::lock_destroyed(self.actor, id_of(lock), kind, site);
        }
    }

    /// Takes a lock that has just been found taken, or that a tool is to hear of.
    #[inline]
    pub fn acquire(&self, lock: &LockWord, kind: MutexKind, hint: u32, site: CallSite) {
        if events::is_observed() {
            events::acquire(self.actor, id_of(lock), kind, hint, site, || {
                self.acquire_silently(lock, Wait::state_at(kind), site);
                true
            });
        } else if lock.owner().is_some() || !lock.try_acquire(self.id) {
            self.contend(lock, Wait::state_at(kind), site);
        }
    }

    #[inline]
    pub(crate) fn acquire_silently(&self, lock: &LockWord, state: State, site: CallSite) {
        if !lock.try_acquire(self.id) {
            self.contend(lock, state, site);
        }
    }

    #[inline(never)]
    fn contend(&self, lock: &LockWord, state: State, site: CallSite) {
        let mut delay = self.backoff.first_delay(rough_nanos(), self.waiter.member.get().phase.get());
        let polls = if self.waiter.is_in_the_way() { DELAYED_POLLS / 2 } else { DELAYED_POLLS };
        let is_acquired = (0..polls).any(|_| {
            stand_back(delay);
            delay = (delay * 2).min(LONGEST_DELAY_NANOS / 8);
            lock.poll(self.id, false)
        });
        if !is_acquired {
            let mut patience = Patience::new(self.waiter, sleepers(lock), CHANNEL, Wait::on(lock, state, site));
            while !(lock.poll(self.id, patience.has_lasted()) || patience.is_last_look() && self.inherit(lock, state)) {
                patience.pause();
            }
        }
        self.backoff.acquired_at.set(rough_nanos());
    }

    /// Takes over a critical section from a thread that stayed behind in the parent of a fork.
    #[cold]
    fn inherit(&self, lock: &LockWord, state: State) -> bool {
        let is_lost = |owner| LOST_THREADS.lock().contains(&owner);
        state != State::WaitLock && lock.owner().is_some_and(|owner| is_lost(owner) && lock.replace(owner, self.id))
    }

    #[inline]
    pub fn try_acquire(&self, lock: &LockWord, site: CallSite) -> bool {
        self.attempt(lock, MutexKind::TestLock, site, || lock.poll(self.id, true))
    }

    #[inline]
    fn attempt(&self, lock: &LockWord, kind: MutexKind, site: CallSite, attempt: impl FnOnce() -> bool) -> bool {
        if events::is_observed() { events::acquire(self.actor, id_of(lock), kind, 0, site, attempt) } else { attempt() }
    }

    #[inline]
    pub fn release(&self, lock: &LockWord, kind: MutexKind, site: CallSite) {
        events::releasing(id_of(lock), kind);
        release_silently(lock);
        if events::is_observed() {
            events::released(self.actor, id_of(lock), kind, site);
        }
    }

    /// Locks, or with `wait` false tries to. `task` tells the owner from this thread's other tasks. Gives how often the
    /// lock is now set, or 0 on failure.
    #[inline]
    pub(crate) fn acquire_nested(&self, lock: &NestLock, wait: bool, task: u32, site: CallSite) -> u32 {
        // Relaxed throughout: only the owner uses `holds`.
        let (held, task) = (lock.holds.load(Relaxed), task << DEPTH_BITS);
        let is_owner = lock.word.owner() == Some(self.id) && held & !MAX_DEPTH == task;
        let kind = if wait { MutexKind::NestLock } else { MutexKind::TestNestLock };
        let is_first = self.attempt(&lock.word, kind, site, || {
            if wait && !is_owner {
                self.acquire_silently(&lock.word, State::WaitLock, site);
            }
            !is_owner && (wait || lock.word.poll(self.id, true))
        });
        if is_first {
            lock.holds.store(task + 1, Relaxed);
            return 1;
        }
        if !is_owner {
            return 0;
        }
        if held & MAX_DEPTH == MAX_DEPTH {
            message::fatal(format_args!("a nestable lock is set more than {MAX_DEPTH} times over"));
        }
        lock.holds.store(held + 1, Relaxed);
        if events::is_observed() {
            events::nest_lock(self.actor, id_of(&lock.word), Endpoint::Begin, site);
        }
        (held & MAX_DEPTH) + 1
    }

    #[inline]
    pub fn release_nested(&self, lock: &NestLock, site: CallSite) {
        // Relaxed: only the owner uses `holds`.
        let held = lock.holds.load(Relaxed).wrapping_sub(1);
        lock.holds.store(held, Relaxed);
        if held & MAX_DEPTH == 0 {
            self.release(&lock.word, MutexKind::NestLock, site);
        } else if events::is_observed() {
            events::nest_lock(self.actor, id_of(&lock.word), Endpoint::End, site);
        }
    }
}

#[inline]
pub(crate) fn release_silently(lock: &LockWord) {
    lock.release(sleepers(lock), CHANNEL);
}

/// In the child of a fork: the thread with this id will never leave its critical sections.
pub(crate) fn note_lost_thread(id: u32) {
    LOST_THREADS.lock().push(id);
}

const DEPTH_BITS: u32 = 22;
const MAX_DEPTH: u32 = (1 << DEPTH_BITS) - 1;

/// A nestable lock, in the eight bytes that gfortran gives it.
#[derive(Default)]
#[repr(C)]
pub struct NestLock {
    pub word: LockWord,
    /// How often it is set, and above that which of its thread's tasks owns it.
    holds: AtomicU32,
}

#[test]
fn the_delay_grows_in_a_tight_loop_and_not_across_a_barrier() {
    let backoff = Backoff::default();
    let contend = |now, phase| {
        let delay = backoff.first_delay(now, phase);
        backoff.acquired_at.set(now);
        delay
    };
    assert_eq!([contend(0, 1), contend(100, 1), contend(200, 1), contend(300, 1)], [60, 120, 240, 480]);
    assert_eq!([contend(400, 2), contend(9_000, 2)], [120, 60]);
}
