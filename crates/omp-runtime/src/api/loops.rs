//! Loops that have a region to themselves. Their bodies cannot reach the team, so its members cannot disagree.

use super::regions::{gather, region};
use super::{Disjoint, Schedule};
use std::ops::Range;

/// `#pragma omp parallel for`
#[inline]
pub fn parallel_for(range: Range<usize>, schedule: Schedule, body: impl Fn(usize) + Sync) {
    for_each_chunk(range, schedule, move |chunk| chunk.for_each(&body));
}

/// Calls `body` with each index and element of `items`.
///
/// ```
/// let mut squares = vec![0; 100];
/// omp_runtime::parallel_for_each(&mut squares, omp_runtime::Schedule::STATIC, |index, item| *item = index * index);
/// assert_eq!(squares[99], 9801);
/// ```
///
/// An element cannot leave the call that it is lent to:
///
/// ```compile_fail,E0521
/// let kept = std::sync::Mutex::new(Vec::new());
/// omp_runtime::parallel_for_each(&mut [1, 2], omp_runtime::Schedule::STATIC, |_, it| kept.lock().unwrap().push(it));
/// ```
#[inline]
pub fn parallel_for_each<T: Send>(items: &mut [T], schedule: Schedule, body: impl Fn(usize, &mut T) + Sync) {
    for_each_part(items, 1, schedule, move |indices, part| indices.zip(part).for_each(|(at, item)| body(at, item)));
}

/// Cuts `items` as [`slice::chunks_mut`] does, and calls `body` with the number and the elements of each piece. To the
/// schedule, a piece is one iteration.
///
/// ```
/// let mut image = vec![0; 4 * 3];
/// omp_runtime::parallel_chunks_mut(&mut image, 4, omp_runtime::Schedule::dynamic(1), |y, row| row.fill(y));
/// assert_eq!(image, [0, 0, 0, 0, 1, 1, 1, 1, 2, 2, 2, 2]);
/// ```
///
/// # Panics
/// If `length` is 0.
#[inline]
pub fn parallel_chunks_mut<T: Send>(
    items: &mut [T],
    length: usize,
    schedule: Schedule,
    body: impl Fn(usize, &mut [T]) + Sync,
) {
    assert!(length > 0, "a chunk must have at least one element");
    for_each_part(items, length, schedule, move |numbers, part| {
        numbers.zip(part.chunks_mut(length)).for_each(|(number, piece)| body(number, piece));
    });
}

/// Gives each thread a state from `new_state`, lets `fold` change it for each of the thread's indices, and merges the
/// states in the order of the threads.
///
/// Under [`Schedule::STATIC`] that is the order of the indices. Under other schedules a thread's indices are scattered,
/// so the result should not depend on their order; where it does, use [`parallel_reduce`](crate::parallel_reduce).
///
/// ```
/// let divisors = omp_runtime::parallel_fold(
///     1..29,
///     omp_runtime::Schedule::STATIC,
///     Vec::new,
///     |found, number| found.extend((28 % number == 0).then_some(number)),
///     |left, right| [left, right].concat(),
/// );
/// assert_eq!(divisors, [1, 2, 4, 7, 14, 28]);
/// ```
#[inline]
pub fn parallel_fold<S: Send>(
    range: Range<usize>,
    schedule: Schedule,
    new_state: impl Fn() -> S + Sync,
    fold: impl Fn(&mut S, usize) + Sync,
    merge: impl FnMut(S, S) -> S,
) -> S {
    fold_chunks(range, schedule, new_state, move |state, chunk| fold_all(state, chunk, &fold), merge)
}

/// Like [`parallel_fold`], over the elements of `items`. That spares a check of each index.
///
/// ```
/// let counts = omp_runtime::parallel_fold_each(
///     b"abracadabra",
///     omp_runtime::Schedule::STATIC,
///     || [0; 256],
///     |counts, &byte| counts[usize::from(byte)] += 1,
///     |left, right| std::array::from_fn(|byte| left[byte] + right[byte]),
/// );
/// assert_eq!(counts[usize::from(b'a')], 5);
/// ```
#[inline]
pub fn parallel_fold_each<'a, T: Sync, S: Send>(
    items: &'a [T],
    schedule: Schedule,
    new_state: impl Fn() -> S + Sync,
    fold: impl Fn(&mut S, &'a T) + Sync,
    merge: impl FnMut(S, S) -> S,
) -> S {
    fold_chunks(0..items.len(), schedule, new_state, move |state, chunk| fold_all(state, &items[chunk], &fold), merge)
}

/// Its `&mut` argument tells the compiler that writes to the state change nothing that `fold` reads.
#[inline(never)]
fn fold_all<S, T>(state: &mut S, items: impl IntoIterator<Item = T>, fold: &impl Fn(&mut S, T)) {
    items.into_iter().for_each(|item| fold(state, item));
}

#[inline]
fn fold_chunks<S: Send>(
    range: Range<usize>,
    schedule: Schedule,
    new_state: impl Fn() -> S + Sync,
    fold_chunk: impl Fn(&mut S, Range<usize>) + Sync,
    merge: impl FnMut(S, S) -> S,
) -> S {
    let states = gather(move |runtime| {
        let mut state = new_state();
        // SAFETY: this is the region's only construct, and a panic cancels the region.
        unsafe { runtime.share(range.clone(), schedule, |chunk| fold_chunk(&mut state, chunk)) };
        state
    });
    states.reduce(merge).expect("a team has at least one member")
}

/// Calls `body` with chunks that cover `range` and do not overlap.
#[inline]
fn for_each_chunk(range: Range<usize>, schedule: Schedule, body: impl Fn(Range<usize>) + Sync) {
    // SAFETY: this is the region's only construct, and a panic cancels the region.
    region(0, move |runtime| unsafe { runtime.share(range.clone(), schedule, &body) });
}

/// Shares out the pieces of `length` elements, and calls `body` with the numbers and elements of each run of them.
#[inline]
fn for_each_part<T: Send>(
    items: &mut [T],
    length: usize,
    schedule: Schedule,
    body: impl Fn(Range<usize>, &mut [T]) + Sync,
) {
    let (count, elements) = (items.len(), Disjoint(items.as_mut_ptr()));
    for_each_chunk(0..count.div_ceil(length), schedule, move |pieces| {
        let (start, end) = (pieces.start * length, pieces.end.saturating_mul(length).min(count));
        // SAFETY: the part lies in the slice, and the chunks of a loop do not overlap.
        body(pieces, unsafe { std::slice::from_raw_parts_mut(elements.at(start), end - start) });
    });
}
