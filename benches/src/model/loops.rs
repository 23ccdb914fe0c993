//! The end of a dynamic loop. The steps are those of `loops/dynamic.rs`, over the runtime's own batches and hints.

use crate::machine::{self, LONG_AFTER, Path, spin_until};
use crate::primitives::AtomicU64;
use crate::sync::batch::Batch;
use crate::sync::hints::{HintWord, Hints};
use crossbeam_utils::CachePadded;
use std::sync::atomic::Ordering::Relaxed;

/// From the moment at which all members finish their last batches, until each knows that no mate needs relief.
pub fn end(size: u32) -> Path {
    let batches: Vec<_> = (0..size).map(|_| CachePadded::<Batch>::default()).collect();
    // Member 0's word lies beside the counter.
    let lines: Vec<_> = (0..size).map(|_| CachePadded::<(AtomicU64, HintWord)>::default()).collect();
    let all = machine::run(size, move |number| {
        let (hints, batch) = (Hints { number, words: |first| &lines[first as usize].1 }, &batches[number as usize]);
        batch.fill(0..2);
        hints.flip();
        machine::wait_until(LONG_AFTER);
        while batch.take(2).is_some() {}
        lines[0].0.load(Relaxed);
        hints.flip();
        spin_until(|| hints.find(size, |mate| batches[mate as usize].unstarted()).is_none());
    });
    all.since_long_after()
}
