//! Reductions that keep the order of their operands.
//!
//! A member combines only neighbouring indices, into *runs*. The runs of all members are combined from left to right.

use super::Schedule;
use super::regions::gather;
use omp_sys::omp::ScheduleKind;
use smallvec::SmallVec;
use std::ops::Range;
use std::sync::{Mutex, PoisonError};

/// The most runs that a member holds.
const MOST_RUNS: usize = 64;

/// The combined values of some neighbouring indices.
struct Run<T> {
    indices: Range<usize>,
    value: T,
}

/// Maps each index of `range` and combines the results; `None` for an empty range.
///
/// If `combine` is associative, the result is that of a sequential loop under every schedule; it need not be
/// commutative. Under a static schedule the grouping of the operands depends only on the number of threads, so a sum of
/// floating-point numbers is repeatable.
///
/// The number of values alive at once grows with the team, and not with the range. To that end, a static schedule's
/// chunks are made longer if a thread would get more than 64.
///
/// ```
/// use omp_runtime::{Schedule, parallel_reduce};
/// let digits = parallel_reduce(0..10, Schedule::dynamic(1), |index| index.to_string(), |a, b| a + &b);
/// assert_eq!(digits.unwrap(), "0123456789");
/// ```
#[inline]
pub fn parallel_reduce<T: Send>(
    range: Range<usize>,
    schedule: Schedule,
    map: impl Fn(usize) -> T + Sync,
    combine: impl Fn(T, T) -> T + Sync,
) -> Option<T> {
    // Runs from members that had too many. Only what is still unfinished or held by a member separates them.
    let pool = Mutex::new(Vec::new());
    let held = gather(|runtime| {
        let schedule = with_few_static_chunks(schedule, range.len(), runtime.number_and_size().1);
        let mut runs = SmallVec::<[Run<T>; 1]>::new();
        let reduce_chunk = |chunk: Range<usize>| {
            let mut values = chunk.clone().map(&map);
            let (start, first) = match pop_neighbour(&mut runs, chunk.start) {
                Some(run) => (run.indices.start, Some(run.value)),
                None => (chunk.start, values.next()),
            };
            if runs.len() == MOST_RUNS {
                hand_in(&pool, &mut runs, &combine);
            }
            if let Some(first) = first {
                runs.push(Run { indices: start..chunk.end, value: values.fold(first, &combine) });
            }
        };
        // SAFETY: this is the region's only construct, and a panic cancels the region.
        unsafe { runtime.share(range.clone(), schedule, reduce_chunk) };
        runs
    });
    let mut runs = SmallVec::<[Run<T>; 4]>::new();
    held.flatten().for_each(|run| runs.push(run));
    pool.into_inner().unwrap_or_else(PoisonError::into_inner).into_iter().for_each(|run| runs.push(run));
    runs.sort_unstable_by_key(|run| run.indices.start);
    runs.into_iter().map(|run| run.value).reduce(combine)
}

/// Keeps a static loop from handing in runs. One member can be far ahead of another there, so the pool would have no
/// bound, and the grouping would depend on timing.
#[inline]
fn with_few_static_chunks(mut schedule: Schedule, count: usize, members: u32) -> Schedule {
    if schedule.kind == ScheduleKind::Static && schedule.chunk > 0 {
        schedule.chunk = schedule.chunk.max(count.div_ceil(MOST_RUNS * members as usize) as u64);
    }
    schedule
}

/// Takes the last run, if it ends just before `index`.
#[inline]
fn pop_neighbour<T>(runs: &mut SmallVec<[Run<T>; 1]>, index: usize) -> Option<Run<T>> {
    if runs.last()?.indices.end == index { runs.pop() } else { None }
}

/// Moves `runs` to the pool, and combines those there that have become neighbours.
#[cold]
fn hand_in<T>(pool: &Mutex<Vec<Run<T>>>, runs: &mut SmallVec<[Run<T>; 1]>, combine: &impl Fn(T, T) -> T) {
    // A panic under the lock loses runs, and then no result is given.
    let mut pool = pool.lock().unwrap_or_else(PoisonError::into_inner);
    let mut all = std::mem::take(&mut *pool);
    all.extend(runs.drain(..));
    all.sort_by_key(|run| run.indices.start);
    for mut run in all {
        if let Some(left) = pool.pop_if(|left| left.indices.end == run.indices.start) {
            run = Run { indices: left.indices.start..run.indices.end, value: combine(left.value, run.value) };
        }
        pool.push(run);
    }
}
