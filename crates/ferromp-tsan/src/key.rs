//! A pointer for each thread. Unlike a thread-local variable it never allocates, so the hooks of `malloc` can use it.

use std::marker::PhantomData;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

/// Relaxed: it is made before any other thread starts.
pub struct Key<T>(AtomicU32, PhantomData<fn() -> T>);

impl<T> Key<T> {
    pub const fn new() -> Self {
        Self(AtomicU32::new(0), PhantomData)
    }

    /// This comes before any other use.
    pub fn make(&self) {
        // SAFETY: the address is that of a key.
        let error = unsafe { libc::pthread_key_create(self.0.as_ptr(), None) };
        assert_eq!(error, 0, "the process has no thread-specific key left");
    }

    /// Null at first.
    pub fn get(&self) -> *const T {
        // SAFETY: the key has been made.
        unsafe { libc::pthread_getspecific(self.0.load(Relaxed)) }.cast()
    }

    pub fn set(&self, value: *const T) {
        // SAFETY: as in `get`.
        unsafe { libc::pthread_setspecific(self.0.load(Relaxed), value.cast()) };
    }
}
