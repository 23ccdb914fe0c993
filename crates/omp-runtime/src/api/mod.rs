//! The safe Rust API. It runs on the same threads and teams as C and Fortran code in the process.

mod regions;
mod tasks;

pub use crate::schedule::Schedule;
pub use regions::*;
pub use tasks::*;

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Mutex, PoisonError};

/// The first panic of a region or scope. Panics must not unwind through the runtime, so they wait here.
#[derive(Default)]
struct Panic(Mutex<Option<Box<dyn Any + Send>>>);

impl Panic {
    #[inline]
    fn catch<T>(&self, work: impl FnOnce() -> T) -> Option<T> {
        let keep = |payload| _ = self.0.lock().unwrap_or_else(PoisonError::into_inner).get_or_insert(payload);
        catch_unwind(AssertUnwindSafe(work)).map_err(keep).ok()
    }

    #[inline]
    fn resume(self) {
        if let Some(payload) = self.0.into_inner().unwrap_or_else(PoisonError::into_inner) {
            resume_unwind(payload);
        }
    }
}

/// A pointer through which each thread reaches parts that no other does.
struct Disjoint<T>(*mut T);

// SAFETY: as for `Sync`.
unsafe impl<T: Send> Send for Disjoint<T> {}
// SAFETY: each part is used by one thread, to which it is thereby sent.
unsafe impl<T: Send> Sync for Disjoint<T> {}

impl<T> Disjoint<T> {
    fn at(&self, index: usize) -> *mut T {
        self.0.wrapping_add(index)
    }
}
