//! The safe Rust API. It runs on the same threads and teams as C and Fortran code in the process.

mod access;
mod agenda;
mod dataflow;
mod loops;
mod panic;
mod reduce;
mod regions;
mod runtime;
mod tasks;

pub use crate::config::Schedule;
pub use access::{Access, Data, Lend, Reading, Writing};
pub use dataflow::{Graph, dataflow};
pub use loops::{parallel_chunks_mut, parallel_fold, parallel_fold_each, parallel_for, parallel_for_each};
pub use reduce::parallel_reduce;
pub use regions::{Team, parallel, parallel_with};
pub use tasks::{Scope, join, scope};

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
