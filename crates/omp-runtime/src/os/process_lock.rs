//! Process-wide data under a lock that `fork` holds.
//!
//! All such data shares one mutex, so a thread may hold only one [`Locked`] at a time. The standard library's mutex is
//! a bare futex; `parking_lot` keeps a table of its own that a fork can leave locked.
//!
//! Fork handlers that were registered before the runtime was loaded run while `fork` has the lock, and may use OpenMP.

use std::cell::UnsafeCell;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard};

static MUTEX: Mutex<()> = Mutex::new(());
/// The thread that has called `hold`, or 0. Relaxed: a thread only compares it with itself.
static HOLDER: AtomicU64 = AtomicU64::new(0);
static GUARD: ProcessLock<Option<HoldersGuard>> = ProcessLock::new(None);

struct HoldersGuard(#[expect(dead_code, reason = "it is kept in order to be dropped")] MutexGuard<'static, ()>);

// SAFETY: only the thread that stores it takes it out again.
unsafe impl Send for HoldersGuard {}

pub struct ProcessLock<T>(UnsafeCell<T>);

// SAFETY: the value is reached only under `MUTEX`.
unsafe impl<T: Send> Sync for ProcessLock<T> {}

pub struct Locked<'a, T> {
    value: &'a mut T,
    _guard: Option<MutexGuard<'static, ()>>,
}

impl<T> ProcessLock<T> {
    pub const fn new(value: T) -> Self {
        Self(UnsafeCell::new(value))
    }

    pub fn lock(&self) -> Locked<'_, T> {
        let guard = (!is_holder()).then(|| super::lock(&MUTEX));
        // SAFETY: this thread has the mutex for as long as the reference lives.
        Locked { value: unsafe { &mut *self.0.get() }, _guard: guard }
    }
}

impl<T> Deref for Locked<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.value
    }
}

impl<T> DerefMut for Locked<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        self.value
    }
}

pub(super) fn this_thread() -> u64 {
    // SAFETY: no preconditions.
    unsafe { libc::pthread_self() }
}

fn is_holder() -> bool {
    HOLDER.load(Relaxed) == this_thread()
}

/// Takes the lock until `release`. Meanwhile this thread can use all the data.
pub extern "C" fn hold() {
    let guard = HoldersGuard(super::lock(&MUTEX));
    HOLDER.store(this_thread(), Relaxed);
    *GUARD.lock() = Some(guard);
}

pub extern "C" fn release() {
    if is_holder() {
        let guard = GUARD.lock().take();
        HOLDER.store(0, Relaxed);
        drop(guard);
    }
}

/// Runs `work` with the lock held.
pub fn held<T>(work: impl FnOnce() -> T) -> T {
    if is_holder() {
        return work();
    }
    hold();
    let result = work();
    release();
    result
}

/// Runs `wait`, which waits for threads that may need the lock, without it.
pub fn unheld<T>(wait: impl FnOnce() -> T) -> T {
    if !is_holder() {
        return wait();
    }
    release();
    let result = wait();
    hold();
    result
}
