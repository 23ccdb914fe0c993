//! An extension of OMPT: a second tool, which the runtime brings itself, beside the user's.
//!
//! A companion registers callbacks and makes inquiries as any tool does, and hears each event first. It leaves all
//! [`Data`](crate::Data) to the user's tool. It is never finalized, so it also hears what follows that tool's end.

use omp_sys::ompt::{Lookup, MutexKind};
use std::ops::Range;
use std::sync::OnceLock;

/// What a race detector must know, and OMPT has no event for.
pub enum Notice {
    /// The thread is about to release the mutex with this wait id. `mutex_released` may follow the next acquisition.
    Releasing(MutexKind, usize),
    /// The current task has asked for its thread's number, or for its thread's copy of a variable.
    ThreadData,
    /// Until its next barrier, the thread combines a reduction with atomic operations, or in critical sections for
    /// types that have none.
    CombiningAtomically,
    /// The thread's next barrier is only where the members of a `nowait` reduction meet. It orders nothing else.
    MeetingToCombine,
    /// The program has asked one of OpenMP's allocators for memory.
    Allocating,
    /// This memory of a task will serve another.
    Recycled(Range<usize>),
    /// The program is ending, and the thread is about to end its workers.
    Dismissing,
    /// The thread is a worker, and about to exit. A tool that has been finalized has had its `thread_end` earlier.
    Dismissed,
}

pub struct Companion {
    /// It is called once, with the runtime's function for looking up entry points.
    pub initialize: unsafe fn(Lookup),
    pub notice: fn(Notice),
    /// Runs code that is not to count as the program's, such as the callbacks of the user's tool.
    pub shield: fn(&mut dyn FnMut()),
}

pub(crate) static COMPANION: OnceLock<Companion> = OnceLock::new();

#[inline]
pub fn is_active() -> bool {
    COMPANION.get().is_some()
}

/// Runs `work`, behind the shield of the companion if there is one.
pub fn shielded<T>(work: impl FnOnce() -> T) -> T {
    let Some(companion) = COMPANION.get() else { return work() };
    let (mut work, mut result) = (Some(work), None);
    (companion.shield)(&mut || result = work.take().map(|work| work()));
    result.expect("a shield runs its work once")
}
