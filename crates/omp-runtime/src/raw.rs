//! The core as compilers' adapters and other runtimes use it. Programs want the crate's root instead.
//!
//! Questions go to an [`Asker`]. Everything else starts from a [`Thread`], and every way to get one is `unsafe`:
//!
//! ```compile_fail,E0133
//! omp_runtime::raw::Thread::current();
//! ```
//!
//! # The contract
//!
//! Whoever has a `Thread` calls the core as the compiled code of a conforming OpenMP program would:
//!
//! - Each construct that is begun is ended, by the same task, and constructs nest as the standard allows. None is begun
//!   inside a loop, reduction or task of the safe API, other than in a region or task of its own.
//! - All members of a team meet the same barriers, loops, `single`s and reductions in the same order.
//! - What the core gives out for one construct, such as a [`Member`], a [`Fork`] or a [`NewTask`], is used before that
//!   construct or the current task ends.
//! - No panic unwinds through the core.
//!
//! Functions that take addresses, or that end what another call began, are `unsafe` themselves and say what more they
//! need. A task is reachable only as a [`NewTask`], which starting consumes:
//!
//! ```compile_fail,E0382
//! use omp_runtime::raw::{CallSite, Flags, Thread};
//! unsafe {
//!     let tasks = Thread::current().tasks();
//!     let task = tasks.new_closure_task(|| (), Flags::empty());
//!     tasks.start(task, CallSite::NONE);
//!     task.set_priority(1);
//! }
//! ```
//!
//! ```compile_fail,E0624
//! unsafe { omp_runtime::raw::Thread::current() }.tasks().task();
//! ```

pub use crate::config::{Conventions, Dialect, Icvs, Library, Offload, Schedule, Settings, ThreadList};
pub use crate::config::{MAX_ACTIVE_LEVELS, MAX_THREADS, STACK_SIZES, describe, process};
pub use crate::debug::{LAYOUT, ROOT};
pub use crate::events::{CallSite, is_observed};
pub use crate::lock::{LockWord, Locker, NestLock};
pub use crate::loops::{Construct, Dimension, Loop, Space, StaticShare};
pub use crate::memory::Copies;
pub use crate::os::cpus::{CpuSet, MAX_CPUS};
pub use crate::os::start_heap::StartHeap;
pub use crate::task::{Dependence, DependenceKind, Flags, Grain, NewTask, Scheduler, Taskloop, fulfill};
pub use crate::task::{ReductionVariable, Reductions};
pub use crate::team::{Body, Fork, Launch, League, Member, Participant, Request, Team};
pub use crate::team::{Partial, Reduction, TeamSync, Worksharing};
pub use crate::thread::{AdapterState, Asker, Thread};

/// The clock of `omp_get_wtime`.
pub mod clock {
    pub use crate::os::clock::{now, resolution};
}

/// Allocators. The type parameter of the functions here is [`Thread`].
pub mod memory {
    pub use crate::memory::partitions::{Partition, Partitioner, page_size};
    pub use crate::memory::threadprivate::{Lifecycle, register as register_threadprivate};
    pub use crate::memory::{Order, allocate, create, destroy, free, mark, reallocate, unmark};
}

/// Messages to the user: one line each, on standard error.
pub mod message {
    pub use crate::message::{Once, enable_warnings, fatal, to_stderr, warn};
}
