//! Process-wide data under a lock that `fork` can hold.
//!
//! All such data shares one mutex, so a thread may hold only one [`Locked`] at a time. The standard library's mutex is
//! a bare futex; `parking_lot` keeps a table of its own that a fork can leave locked.

use std::cell::{Cell, UnsafeCell};
use std::mem::ManuallyDrop;
use std::ops::{Deref, DerefMut};
use std::sync::{Mutex, MutexGuard};

static MUTEX: Mutex<()> = Mutex::new(());

pub struct ProcessLock<T>(UnsafeCell<T>);

// SAFETY: the value is reached only under `MUTEX`.
unsafe impl<T: Send> Sync for ProcessLock<T> {}

pub struct Locked<'a, T> {
    value: &'a mut T,
    _guard: MutexGuard<'static, ()>,
}

impl<T> ProcessLock<T> {
    pub const fn new(value: T) -> Self {
        Self(UnsafeCell::new(value))
    }

    pub fn lock(&self) -> Locked<'_, T> {
        let guard = super::lock(&MUTEX);
        // SAFETY: the guard lives as long as the reference.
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

thread_local! {
    /// Without a destructor, because registering one takes the loader's lock.
    static HELD_FOR_FORK: Cell<Option<ManuallyDrop<MutexGuard<'static, ()>>>> = const { Cell::new(None) };
}

pub extern "C" fn before_fork() {
    HELD_FOR_FORK.set(Some(ManuallyDrop::new(super::lock(&MUTEX))));
}

pub extern "C" fn after_fork() {
    drop(HELD_FOR_FORK.take().map(ManuallyDrop::into_inner));
}
