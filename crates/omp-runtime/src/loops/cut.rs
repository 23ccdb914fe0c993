//! How a loop is cut into numbered chunks, in ways that every member can work out alone.

use super::space::{block, block_of, chunk};
use std::ops::Range;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Cut {
    /// That many nearly equal blocks.
    Blocks(u64),
    /// Chunks of that length.
    Even(u64),
    /// Guided chunks, in rounds of one for each member. A round takes half of what is left.
    Tapered { members: u64, shortest: u64 },
}

impl Default for Cut {
    fn default() -> Self {
        Self::Even(1)
    }
}

/// Tapered chunks of one length. The last such run goes on to the loop's end.
struct Run {
    first_chunk: u64,
    start: u64,
    length: u64,
}

/// The first run of a tapered loop for whose successor `is_before` holds, or else the last.
fn find_run(count: u64, members: u64, shortest: u64, is_before: impl Fn(&Run) -> bool) -> Run {
    let run =
        |first_chunk, start: u64| Run { first_chunk, start, length: ((count - start) / (2 * members)).max(shortest) };
    let mut found = run(0, 0);
    while found.length > shortest {
        let next = run(found.first_chunk + members, found.start + members * found.length);
        if is_before(&next) {
            break;
        }
        found = next;
    }
    found
}

impl Cut {
    /// How many chunks a loop of `count` iterations has.
    #[inline]
    pub fn chunks(self, count: u64) -> u64 {
        match self {
            Self::Blocks(parts) => parts.min(count),
            Self::Even(1) => count,
            Self::Even(length) => count.div_ceil(length),
            Self::Tapered { .. } => count.checked_sub(1).map_or(0, |last| self.number_of(count, last) + 1),
        }
    }

    #[inline]
    pub fn iterations(self, count: u64, number: u64) -> Range<u64> {
        match self {
            Self::Blocks(parts) => block(count, number, parts),
            Self::Even(length) => chunk(count, number, length),
            Self::Tapered { members, shortest } => {
                let run = find_run(count, members, shortest, |next| number < next.first_chunk);
                let within = chunk(count - run.start, number - run.first_chunk, run.length);
                run.start + within.start..run.start + within.end
            }
        }
    }

    /// The number of the chunk that holds `iteration`.
    #[inline]
    pub fn number_of(self, count: u64, iteration: u64) -> u64 {
        match self {
            Self::Blocks(parts) => block_of(count, iteration, parts),
            Self::Even(length) => iteration / length,
            Self::Tapered { members, shortest } => {
                let run = find_run(count, members, shortest, |next| iteration < next.start);
                run.first_chunk + (iteration - run.start) / run.length
            }
        }
    }
}

#[test]
fn tapered_chunks_tile_the_loop_and_shrink_with_what_is_left() {
    let mut random = fastrand::Rng::with_seed(5);
    for _ in 0..2_000 {
        let count = if random.bool() { random.u64(..3000) } else { u64::MAX - random.u64(..100) };
        let (members, shortest) = (random.u64(2..20), random.u64(1..9) << [0, 0, 60][random.usize(..3)]);
        let (cut, mut end, mut last_length) = (Cut::Tapered { members, shortest }, 0, u64::MAX);
        for number in 0..cut.chunks(count) {
            let (chunk, left) = (cut.iterations(count, number), count - end);
            let length = chunk.end - chunk.start;
            assert_eq!(chunk.start, end);
            assert_eq!([chunk.start, chunk.end - 1].map(|at| cut.number_of(count, at)), [number; 2]);
            assert!(length <= last_length && length >= (left / (2 * members)).max(shortest).min(left));
            assert!(length <= (left / members).max(shortest));
            (end, last_length) = (chunk.end, length);
        }
        assert_eq!(end, count);
    }
}
