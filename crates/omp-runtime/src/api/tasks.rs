//! Scoped tasks.

use super::{Disjoint, Panic, parallel};
use crate::CallSite;
use crate::task::Flags;
use crate::thread::Thread;
use std::cell::UnsafeCell;
use std::marker::PhantomData;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

/// Runs `work` where tasks can run beside it: in the current team, or outside one in a new team.
#[inline]
fn in_team<R: Send>(work: impl FnOnce(&Thread) -> R + Send) -> R {
    #[inline(never)]
    fn in_new_team<R: Send>(work: impl FnOnce(&Thread) -> R + Send) -> R {
        let mut state = (Some(work), None);
        let shared = Disjoint(&raw mut state);
        parallel(|team| {
            if team.number() == 0 {
                // SAFETY: only this member uses the state.
                let (work, result) = unsafe { &mut *shared.at(0) };
                *result = work.take().map(|work| work(Thread::current()));
            }
        });
        state.1.expect("the primary thread has run the work")
    }
    let thread = Thread::current();
    if thread.team().level() > 0 { work(thread) } else { in_new_team(work) }
}

/// Starts `work` as a task.
///
/// # Safety
/// What `work` borrows outlives the task, and `work` does not unwind.
#[inline(always)]
unsafe fn spawn(thread: &Thread, work: impl FnOnce() + Send) {
    // SAFETY: the caller's contract.
    thread.start_task(unsafe { thread.new_closure_task(work, Flags::empty()) }, CallSite::NONE);
}

/// Starts tasks that may borrow what outlives the [`scope`].
pub struct Scope<'scope> {
    panic: Panic,
    /// Invariant in `'scope`, and neither `Send` nor `Sync`: only the scope's own tasks may add to it.
    marker: PhantomData<*mut &'scope ()>,
}

/// Runs `body` and waits for all tasks that it starts, as `#pragma omp taskgroup` does.
///
/// ```
/// let mut halves = [0, 0];
/// omp_runtime::scope(|scope| {
///     for half in &mut halves {
///         scope.spawn(move |_| *half = 21);
///     }
/// });
/// assert_eq!(halves, [21, 21]);
/// ```
pub fn scope<'scope, R: Send>(body: impl FnOnce(&Scope<'scope>) -> R + Send) -> R {
    in_team(|thread| {
        let scope = Scope { panic: Panic::default(), marker: PhantomData };
        thread.begin_group(CallSite::NONE);
        let result = scope.panic.catch(|| body(&scope));
        thread.end_group(CallSite::NONE);
        scope.panic.resume();
        result.expect("the body did not panic")
    })
}

impl<'scope> Scope<'scope> {
    /// `#pragma omp task`
    #[inline]
    pub fn spawn(&self, work: impl FnOnce(&Scope<'scope>) + Send + 'scope) {
        let scope = std::ptr::from_ref(self) as usize;
        // SAFETY: a `&Scope` exists only in the group's owner and its descendants, so the group waits for this task.
        // Tasks share only the mutex.
        unsafe {
            spawn(Thread::current(), move || {
                let scope = &*(scope as *const Self);
                scope.panic.catch(|| work(scope));
            });
        }
    }
}

/// Runs two closures, side by side if a thread is free, and gives both results. Neither may wait for the other.
///
/// ```
/// fn fibonacci(n: u64) -> u64 {
///     if n < 2 { n } else { let (a, b) = omp_runtime::join(|| fibonacci(n - 1), || fibonacci(n - 2)); a + b }
/// }
/// assert_eq!(fibonacci(20), 6765);
/// ```
#[inline]
pub fn join<A: Send, B: Send>(first: impl FnOnce() -> A + Send, second: impl FnOnce() -> B + Send) -> (A, B) {
    in_team(|thread| {
        if thread.has_spare_tasks() {
            return (first(), second());
        }
        let theirs = UnsafeCell::new(None);
        let slot = Disjoint(theirs.get());
        // SAFETY: `alongside` returns only when the task has finished, and only the task writes the slot.
        let mine = unsafe {
            thread.alongside(
                || spawn(thread, move || *slot.at(0) = Some(catch_unwind(AssertUnwindSafe(second)))),
                || catch_unwind(AssertUnwindSafe(first)),
            )
        };
        match (mine, theirs.into_inner().expect("the task has run")) {
            (Ok(first), Ok(second)) => (first, second),
            (Err(payload), _) | (_, Err(payload)) => resume_unwind(payload),
        }
    })
}
