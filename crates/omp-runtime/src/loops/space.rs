//! Iteration spaces, and dividing them without communication.

use std::ops::Range;

/// A loop of any integer type, as iterations numbered from 0. Values are two's complement and wrap.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Space {
    pub first: u64,
    pub step: u64,
    pub count: u64,
    /// The value to give for iteration `count`, which `first + count * step` may overshoot the type with.
    pub end: u64,
}

impl Space {
    /// The loop from `first` to just before `end`.
    #[inline]
    pub fn new(first: i128, end: i128, step: i128) -> Self {
        let (distance, stride) = if step > 0 { (end - first, step) } else { (first - end, -step) };
        let count = match (u64::try_from(distance.max(0)).unwrap_or(u64::MAX), stride as u64) {
            (_, 0) => 0,
            (distance, 1) => distance,
            (distance, stride) => distance.div_ceil(stride),
        };
        Self { first: first as u64, step: step as u64, count, end: end as u64 }
    }

    /// The loop from `first` to `last`.
    #[inline]
    pub fn inclusive(first: i128, last: i128, step: i128) -> Self {
        Self::new(first, last + step.signum(), step)
    }

    #[inline]
    pub fn counting(count: u64) -> Self {
        Self { first: 0, step: 1, count, end: count }
    }

    #[inline]
    pub fn value(&self, iteration: u64) -> u64 {
        self.first.wrapping_add(iteration.wrapping_mul(self.step))
    }

    /// The values at which a chunk starts and before which it stops.
    #[inline]
    pub fn bounds(&self, chunk: Range<u64>) -> (u64, u64) {
        (self.value(chunk.start), if chunk.end == self.count { self.end } else { self.value(chunk.end) })
    }
}

/// Part `number` of `count` iterations cut into `parts` nearly equal blocks, the longer ones first.
#[inline]
pub fn block(count: u64, number: u64, parts: u64) -> Range<u64> {
    let (length, longer) = (count / parts, count % parts);
    let start = number * length + number.min(longer);
    start..start + length + u64::from(number < longer)
}

/// The number of the [`block`] that holds `iteration`.
pub(crate) fn block_of(count: u64, iteration: u64, parts: u64) -> u64 {
    let (length, longer) = (count / parts, count % parts);
    let boundary = longer * (length + 1);
    if iteration < boundary { iteration / (length + 1) } else { longer + (iteration - boundary) / length }
}

/// Chunk `number` of `count` iterations cut into chunks of `length`; empty beyond the last.
#[inline]
pub fn chunk(count: u64, number: u64, length: u64) -> Range<u64> {
    let start = number.saturating_mul(length).min(count);
    start..start + length.min(count - start)
}

/// One part's share of a static loop whose chunks the program works out itself.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StaticShare {
    pub first_chunk: Range<u64>,
    /// The iterations from one chunk's start to the next one's. Adding it passes the end by as little as can be.
    pub stride: u64,
    pub has_last_iteration: bool,
}

impl StaticShare {
    /// `length` is 0 for one block each.
    #[inline(always)]
    pub fn new(count: u64, (number, parts): (u32, u32), length: u64) -> Self {
        let (number, parts) = (u64::from(number), u64::from(parts));
        let (first_chunk, stride, is_last) = if length == 0 {
            let block = block(count, number, parts);
            (block.clone(), count, block.end == count)
        } else {
            let chunk = chunk(count, number, length);
            let stride = length.saturating_mul(parts).min(count - chunk.start);
            (chunk, stride, count.saturating_sub(1) / length % parts == number)
        };
        Self { has_last_iteration: is_last && !first_chunk.is_empty(), stride: stride.max(1), first_chunk }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_agree_with_running_the_loop() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let edge = [0, i64::MIN.into(), i64::MAX.into(), u64::MAX.into()][random.usize(..4)];
            let step = (random.i128(1..9) << [0, 0, 30, 58][random.usize(..4)]) * if random.bool() { 1 } else { -1 };
            let first = edge - step * random.i128(-2..7) + random.i128(-3..4);
            let runs = std::iter::successors(Some(first), |value| Some(value + step));
            let values: Vec<_> = runs.take_while(|&value| (edge - value).signum() == step.signum()).collect();
            let space = Space::new(first, edge, step);
            let ours: Vec<_> = (0..space.count).map(|iteration| space.value(iteration)).collect();
            assert_eq!(ours, values.iter().map(|&value| value as u64).collect::<Vec<_>>());
        }
    }

    #[test]
    fn blocks_and_chunks_tile_the_space() {
        let mut random = fastrand::Rng::with_seed(2);
        for _ in 0..5_000 {
            let count = if random.bool() { random.u64(..100) } else { u64::MAX - random.u64(..100) };
            let parts = random.u64(1..40);
            let length = count / parts + random.u64(1..5).min(u64::MAX - count / parts);
            let (mut block_end, mut chunk_end) = (0, 0);
            for number in 0..parts {
                let (block, chunk) = (block(count, number, parts), chunk(count, number, length));
                assert_eq!((block.start, chunk.start), (block_end, chunk_end));
                if !block.is_empty() && parts > 1 {
                    assert_eq!([block.start, block.end - 1].map(|at| block_of(count, at, parts)), [number; 2]);
                }
                (block_end, chunk_end) = (block.end, chunk.end);
            }
            assert_eq!((block_end, chunk_end), (count, count));
        }
    }
}
