//! Scoped tasks.

use super::Disjoint;
use super::panic::FirstPanic;
use super::regions::region;
use super::runtime::{Context, Runtime};
use std::marker::PhantomData;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

/// Runs `work` where tasks can run beside it: in the current team, or outside one in a new team.
#[inline]
pub(super) fn in_team<R: Send>(work: impl FnOnce(Runtime) -> R + Send) -> R {
    #[inline(never)]
    fn in_new_team<R: Send>(work: impl FnOnce(Runtime) -> R + Send) -> R {
        let mut state = (Some(work), None);
        let shared = Disjoint(&raw mut state);
        region(0, |runtime| {
            if let (0, _) = runtime.number_and_size() {
                // SAFETY: only this member uses the state.
                let (work, result) = unsafe { &mut *shared.at(0) };
                *result = work.take().map(|work| work(runtime));
            }
        });
        state.1.expect("the primary thread has run the work")
    }
    let runtime = Runtime::current();
    if runtime.is_in_region() { work(runtime) } else { in_new_team(work) }
}

/// Starts tasks that may borrow what outlives the [`scope`].
///
/// ```compile_fail,E0373
/// omp_runtime::scope(|scope| {
///     let local = 1;
///     scope.spawn(|_| println!("{local}"));
/// });
/// ```
///
/// Only the scope's own body and tasks can add to it:
///
/// ```compile_fail,E0277
/// omp_runtime::scope(|scope| std::thread::scope(|threads| _ = threads.spawn(|| scope.spawn(|_| ()))));
/// ```
pub struct Scope<'scope> {
    panic: FirstPanic,
    /// Where its body runs.
    context: Context,
    /// Invariant in `'scope`, and neither `Send` nor `Sync`.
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
    in_team(|runtime| {
        let mut slot = None;
        let run = || {
            let scope =
                slot.insert(Scope { panic: FirstPanic::default(), context: runtime.context(), marker: PhantomData });
            scope.panic.catch(|| body(scope))
        };
        // SAFETY: `catch` does not unwind.
        let result = unsafe { runtime.group(run) };
        let scope = slot.expect("the group has run its body");
        scope.panic.resume();
        result.expect("the body did not panic")
    })
}

impl<'scope> Scope<'scope> {
    /// `#pragma omp task`
    #[inline]
    pub fn spawn(&self, work: impl FnOnce(&Scope<'scope>) + Send + 'scope) {
        let (runtime, run) = (Runtime::current(), move || _ = self.panic.catch(|| work(self)));
        // Through a thread-local, a task from outside the scope can get hold of it. The scope would not wait for that
        // task's children.
        if !runtime.is_in_group_of(self.context) {
            return run();
        }
        // SAFETY: the scope's group waits for this task. Tasks only read `context`, `panic` is `Sync`, and `catch` does
        // not unwind.
        unsafe { runtime.spawn(&[], run) }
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
    in_team(|runtime| {
        if runtime.has_spare_tasks() {
            return (first(), second());
        }
        let mut theirs = None;
        // SAFETY: both closures catch their panics.
        let mine = unsafe {
            runtime.alongside(
                || theirs = Some(catch_unwind(AssertUnwindSafe(second))),
                || catch_unwind(AssertUnwindSafe(first)),
            )
        };
        match (mine, theirs.expect("the task has run")) {
            (Ok(first), Ok(second)) => (first, second),
            (Err(payload), _) | (_, Err(payload)) => resume_unwind(payload),
        }
    })
}
