//! The safe Rust API. It runs on the same threads and teams as C and Fortran code in the process.

use crate::schedule::{Construct, Loop, Space};
use crate::task::{Flags, TaskRef};
use crate::team::{Body, Request};
use crate::thread::Thread;
use crate::{CallSite, Dialect};
use crossbeam_utils::CachePadded;
use ompt::SyncKind;
use std::any::Any;
use std::cell::UnsafeCell;
use std::marker::PhantomData;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Mutex, PoisonError};

pub use crate::schedule::Schedule;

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

/// One thread's view of its team, inside [`parallel`].
///
/// As in OpenMP, all members must meet the same loops, `single`s and barriers in the same order.
pub struct Team<'region> {
    thread: &'region Thread,
    task: TaskRef,
}

/// Runs `body` on each thread of a team, as `#pragma omp parallel` does. A panic is passed on when all have finished.
///
/// ```
/// let seen = std::sync::Mutex::new(Vec::new());
/// omp_runtime::parallel_with(3, |team| seen.lock().unwrap().push(team.number()));
/// assert_eq!(seen.into_inner().unwrap().len(), 3);
/// ```
#[inline]
pub fn parallel(body: impl Fn(&Team) + Sync) {
    parallel_with(0, body);
}

/// Like [`parallel`], with a `num_threads` clause; 0 asks for the default.
#[inline]
pub fn parallel_with<F: Fn(&Team) + Sync>(threads: u32, body: F) {
    extern "C" fn run<F: Fn(&Team)>((body, panic): &(F, Panic)) {
        let thread = Thread::current();
        if panic.catch(|| body(&Team { thread, task: thread.task() })).is_none() {
            // The others must not wait for this member at a barrier.
            thread.cancel_region();
        }
    }
    unsafe fn launch(thread: &Thread, body: &Body) {
        // SAFETY: the function is `run`, and the argument is what it takes.
        unsafe { thread.call(body.function(), body.arguments().0[0]) }
    }
    let shared = (body, Panic::default());
    // SAFETY: `shared` outlives the region, and is `Sync`.
    let body = unsafe { Body::new(launch, run::<F> as *const () as usize, [&raw const shared as usize]) };
    Thread::current().parallel(Request { threads, ..Request::default() }, &body, CallSite::NONE);
    shared.1.resume();
}

impl Team<'_> {
    /// `omp_get_thread_num`
    pub fn number(&self) -> u32 {
        self.task.running_member().number()
    }

    /// `omp_get_num_threads`
    pub fn size(&self) -> u32 {
        self.task.running_member().size()
    }

    /// The thread, for a construct that the whole team meets.
    #[inline]
    fn together(&self) -> &Thread {
        let is_outermost = self.thread.task() == self.task && self.task.group_address() == 0;
        assert!(is_outermost, "a team's constructs cannot be used inside a task, a scope or a nested region");
        self.thread
    }

    /// Waits for all members.
    #[inline]
    pub fn barrier(&self) {
        self.meet(SyncKind::BarrierExplicit);
    }

    #[inline]
    fn meet(&self, kind: SyncKind) {
        if self.together().barrier(kind, CallSite::NONE) {
            // A team mate has panicked, and what this member would go on to read may not have been written.
            resume_unwind(Box::new("a member of the team panicked"));
        }
    }

    /// Has the first member to come run `work`, and then waits for all.
    pub fn single(&self, work: impl FnOnce()) {
        if self.together().single(CallSite::NONE) {
            work();
        }
        self.thread.end_work(CallSite::NONE);
        self.meet(SyncKind::BarrierImplicitWorkshare);
    }

    /// Shares out `range` among the members, and then waits for all.
    #[inline]
    pub fn for_each(&self, range: Range<usize>, schedule: Schedule, mut body: impl FnMut(usize)) {
        self.share(range, schedule, |chunk| chunk.for_each(&mut body));
        self.meet(SyncKind::BarrierImplicitWorkshare);
    }

    #[inline]
    fn share(&self, range: Range<usize>, schedule: Schedule, mut body: impl FnMut(Range<usize>)) {
        let (thread, space) = (self.together(), Space::counting(range.len() as u64));
        thread.begin_loop(Loop::new(space, schedule, Construct::Loop, Dialect::Llvm), CallSite::NONE);
        while let Some(chunk) = thread.next_chunk(CallSite::NONE) {
            body(range.start + chunk.start as usize..range.start + chunk.end as usize);
        }
        thread.end_work(CallSite::NONE);
    }
}

/// `#pragma omp parallel for`
#[inline]
pub fn parallel_for(range: Range<usize>, schedule: Schedule, body: impl Fn(usize) + Sync) {
    parallel(|team| team.share(range.clone(), schedule, |chunk| chunk.for_each(&body)));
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

/// Calls `body` with each index and element of `items`.
///
/// ```
/// let mut squares = vec![0; 100];
/// omp_runtime::parallel_for_each(&mut squares, omp_runtime::Schedule::STATIC, |index, item| *item = index * index);
/// assert_eq!(squares[99], 9801);
/// ```
#[inline]
pub fn parallel_for_each<T: Send>(items: &mut [T], schedule: Schedule, body: impl Fn(usize, &mut T) + Sync) {
    let (all, start) = (0..items.len(), Disjoint(items.as_mut_ptr()));
    parallel(|team| {
        team.share(all.clone(), schedule, |chunk| {
            // SAFETY: the chunks of a loop lie in the slice and do not overlap.
            let part = unsafe { std::slice::from_raw_parts_mut(start.at(chunk.start), chunk.len()) };
            chunk.zip(part).for_each(|(index, item)| body(index, item));
        });
    });
}

/// Maps each index of `range` and combines the results; `None` for an empty range. Under a static schedule the order
/// of combining depends only on the number of threads.
///
/// ```
/// use omp_runtime::{Schedule, parallel_reduce};
/// assert_eq!(parallel_reduce(1..101, Schedule::dynamic(8), |index| index, |a, b| a + b), Some(5050));
/// ```
#[inline]
pub fn parallel_reduce<T: Send>(
    range: Range<usize>,
    schedule: Schedule,
    map: impl Fn(usize) -> T + Sync,
    combine: impl Fn(T, T) -> T + Sync,
) -> Option<T> {
    let threads = Thread::current().task().icvs().threads;
    let mut partials: smallvec::SmallVec<[_; 4]> = (0..threads).map(|_| CachePadded::new(None)).collect();
    let slots = Disjoint(partials.as_mut_ptr());
    parallel_with(threads.into(), |team| {
        let mut partial = None;
        team.share(range.clone(), schedule, |chunk| {
            let mut values = chunk.map(&map);
            partial = partial.take().or_else(|| values.next()).map(|first| values.fold(first, &combine));
        });
        // SAFETY: a team is never larger than was asked, and each member has a slot of its own.
        unsafe { **slots.at(team.number() as usize) = partial };
    });
    partials.into_iter().filter_map(CachePadded::into_inner).reduce(combine)
}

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
                *result = work.take().map(|work| work(team.thread));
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
