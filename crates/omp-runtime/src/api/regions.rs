//! Regions, loops and reductions.

use super::{Disjoint, Panic};
use crate::schedule::{Construct, Loop, Schedule, Space};
use crate::task::TaskRef;
use crate::team::{Body, Request};
use crate::thread::Thread;
use crate::{CallSite, Dialect};
use crossbeam_utils::CachePadded;
use ompt::SyncKind;
use std::ops::Range;
use std::panic::resume_unwind;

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
