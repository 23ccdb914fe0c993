//! Locks and critical sections.

use crate::os::clock::{rough_nanos, rough_nanos_since};
use crate::sync::signal::{Channels, Signal};
use crate::thread::Thread;
use crate::wait::{Patience, Wait, is_crowded, stand_back};
use crate::{CallSite, Dialect, message, tool};
use crossbeam_utils::CachePadded;
use ompt::{Endpoint, MutexKind, State};
use std::cell::Cell;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

pub use crate::sync::lock_word::LockWord;

const SHORTEST_DELAY_NANOS: u64 = 60;
const LONGEST_DELAY_NANOS: u64 = 8_000;
/// A thread that meets contention again this soon is in a tight loop around the lock.
const TIGHT_LOOP_NANOS: u64 = 500;
/// Polls with growing delays before a waiter falls back on the common way of waiting.
const DELAYED_POLLS: u32 = 6;

// SAFETY: all zeros is a signal that nobody waits for.
static SLEEPERS: CachePadded<Signal> = unsafe { std::mem::zeroed() };

#[inline]
fn channel(lock: &LockWord) -> Channels {
    Channels(1 << ((std::ptr::from_ref(lock) as u32).wrapping_mul(0x9e37_79b9) >> 27))
}

/// How long a thread keeps off a lock that it found taken. Under heavy contention the lock's line, and the data
/// that it guards, then stay in one cache for many acquisitions.
#[derive(Default)]
pub(crate) struct Delay {
    nanos: Cell<u64>,
    acquired_at: Cell<u64>,
    phase: Cell<u64>,
}

impl Thread {
    #[inline(never)]
    fn acquire_in_full(lock: &LockWord, kind: MutexKind, hint: u32, site: CallSite) {
        let (thread, state) = (Self::current(), tool::mutex_state(kind));
        if tool::is_observed() {
            tool::acquire(thread, lock, kind, hint, site, || {
                thread.acquire_silently(lock, state, site);
                true
            });
        } else if lock.owner().is_some() || !lock.try_acquire(thread.id) {
            thread.contend(lock, state, site);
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
        let Delay { nanos, acquired_at, phase } = &self.lock_delay;
        // Across a barrier the others cannot use the time for which this thread stands back.
        let is_tight = phase.replace(self.member().phase.get()) == phase.get()
            && rough_nanos_since(acquired_at.get()) < TIGHT_LOOP_NANOS;
        let mut delay =
            if is_tight { nanos.get() * 2 } else { nanos.get() / 4 }.clamp(SHORTEST_DELAY_NANOS, LONGEST_DELAY_NANOS);
        nanos.set(delay);
        let polls = if is_crowded() { DELAYED_POLLS / 2 } else { DELAYED_POLLS };
        let is_acquired = (0..polls).any(|_| {
            stand_back(delay);
            delay = (delay * 2).min(LONGEST_DELAY_NANOS / 8);
            lock.poll(self.id, false)
        });
        if !is_acquired {
            let mut patience = Patience::new(self, &SLEEPERS, channel(lock), Wait::on(lock, state, site));
            while !(lock.poll(self.id, patience.has_lasted()) || patience.is_drowsy() && self.inherit(lock, state)) {
                patience.pause();
            }
        }
        acquired_at.set(rough_nanos());
    }

    /// Takes over a critical section from a thread that stayed behind in the parent of a fork.
    #[cold]
    fn inherit(&self, lock: &LockWord, state: State) -> bool {
        // Relaxed: set while the child had one thread.
        let is_lost = |owner| Thread::all().any(|thread| thread.id == owner && thread.is_lost.load(Relaxed));
        state != State::WaitLock && lock.owner().is_some_and(|owner| is_lost(owner) && lock.replace(owner, self.id))
    }

    #[inline]
    pub fn try_acquire(&self, lock: &LockWord, site: CallSite) -> bool {
        let attempt = || lock.poll(self.id, true);
        if tool::is_observed() { tool::acquire(self, lock, MutexKind::TestLock, 0, site, attempt) } else { attempt() }
    }

    /// Locks, or with `wait` false tries to. Gives the new depth, or 0 on failure.
    #[inline]
    pub fn acquire_nested(&self, lock: &NestLock, wait: bool, dialect: Dialect, site: CallSite) -> u32 {
        // For gcc a task owns the lock, as the standard says; for clang a thread does.
        let task = if dialect == Dialect::Gnu { self.task().depth.get() << DEPTH_BITS } else { 0 };
        // Relaxed throughout: only the owner uses `holds`.
        let held = lock.holds.load(Relaxed);
        let is_owner = lock.word.owner() == Some(self.id) && held & !MAX_DEPTH == task;
        let attempt = || {
            !is_owner
                && if wait {
                    self.acquire_silently(&lock.word, State::WaitLock, site);
                    true
                } else {
                    lock.word.poll(self.id, true)
                }
        };
        let kind = if wait { MutexKind::NestLock } else { MutexKind::TestNestLock };
        let is_first =
            if tool::is_observed() { tool::acquire(self, &lock.word, kind, 0, site, attempt) } else { attempt() };
        if is_first {
            lock.holds.store(task + 1, Relaxed);
            1
        } else if is_owner {
            if held & MAX_DEPTH == MAX_DEPTH {
                message::fatal(format_args!("a nestable lock is set more than {MAX_DEPTH} times over"));
            }
            lock.holds.store(held + 1, Relaxed);
            tool::nest_lock(&lock.word, Endpoint::Begin, site);
            (held & MAX_DEPTH) + 1
        } else {
            0
        }
    }
}

#[inline(always)]
pub fn acquire(lock: &LockWord, kind: MutexKind, hint: u32, site: CallSite) {
    if !Thread::peek().is_some_and(|thread| !tool::is_observed() && lock.try_acquire(thread.id)) {
        Thread::acquire_in_full(lock, kind, hint, site);
    }
}

#[inline]
pub(crate) fn release_silently(lock: &LockWord) {
    lock.release(&SLEEPERS, channel(lock));
}

#[inline]
pub fn release(lock: &LockWord, kind: MutexKind, site: CallSite) {
    release_silently(lock);
    if tool::is_observed() {
        tool::released(lock, kind, site);
    }
}

const DEPTH_BITS: u32 = 22;
const MAX_DEPTH: u32 = (1 << DEPTH_BITS) - 1;

/// A nestable lock, in the eight bytes that gfortran gives it.
#[derive(Default)]
#[repr(C)]
pub struct NestLock {
    pub word: LockWord,
    /// How often it is set, and above that the owning task's depth, which tells it from the thread's other tasks.
    holds: AtomicU32,
}

impl NestLock {
    #[inline]
    pub fn release(&self, site: CallSite) {
        // Relaxed: only the owner uses `holds`.
        let held = self.holds.load(Relaxed).wrapping_sub(1);
        self.holds.store(held, Relaxed);
        if held & MAX_DEPTH == 0 {
            release(&self.word, MutexKind::NestLock, site);
        } else {
            tool::nest_lock(&self.word, Endpoint::End, site);
        }
    }
}

/// The lock of `atomic` constructs that the processor has no instruction for.
pub fn atomic_lock() -> &'static LockWord {
    // SAFETY: all zeros is a free lock.
    static LOCK: CachePadded<LockWord> = unsafe { std::mem::zeroed() };
    &LOCK
}

/// The lock of unnamed critical sections, for compilers that leave it to the runtime.
pub fn critical_lock() -> &'static LockWord {
    // SAFETY: all zeros is a free lock.
    static LOCK: CachePadded<LockWord> = unsafe { std::mem::zeroed() };
    &LOCK
}
