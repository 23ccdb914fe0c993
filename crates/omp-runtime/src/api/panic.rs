//! Panics, which must not unwind through the runtime or past tasks that still borrow from the stack.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

type Payload = Box<dyn Any + Send>;

/// Holds the first panic of a region or a group of tasks until that has ended.
#[derive(Default)]
pub(super) struct FirstPanic {
    has_happened: AtomicBool,
    payload: Mutex<Option<Payload>>,
}

impl FirstPanic {
    /// The result of `work`, or `None` if it panics. This never unwinds.
    #[inline]
    pub fn catch<T>(&self, work: impl FnOnce() -> T) -> Option<T> {
        catch_unwind(AssertUnwindSafe(work)).map_err(|payload| self.keep(payload)).ok()
    }

    #[cold]
    fn keep(&self, payload: Payload) {
        // Relaxed: the swap only picks the first; the payload travels under the mutex.
        if self.has_happened.swap(true, Relaxed) {
            // Dropping a payload runs the user's code, which may panic again.
            if let Err(next) = catch_unwind(AssertUnwindSafe(|| drop(payload))) {
                std::mem::forget(next);
            }
        } else {
            *self.payload.lock().unwrap_or_else(PoisonError::into_inner) = Some(payload);
        }
    }

    #[inline]
    pub fn has_happened(&self) -> bool {
        // Relaxed: a task that must see it is ordered after the panic by a dependence.
        self.has_happened.load(Relaxed)
    }

    /// Goes on with the panic, if there was one.
    #[inline]
    pub fn resume(self) {
        if let Some(payload) = self.payload.into_inner().unwrap_or_else(PoisonError::into_inner) {
            resume_unwind(payload);
        }
    }
}
