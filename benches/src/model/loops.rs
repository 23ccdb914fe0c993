//! The end of a dynamic loop. The steps are those of `loops/dynamic.rs`, over the runtime's own batches, hints and relays.

use crate::machine::{self, LONG_AFTER, Path, spin_until};
use crate::primitives::AtomicU64;
use crate::sync::batch::Batch;
use crate::sync::hints::{GROUP, HintWord, Hints};
use crate::sync::relay::{LINGER_NANOS, Relay, UNRELAYED};
use crossbeam_utils::CachePadded;
use std::sync::atomic::Ordering::Relaxed;

/// The end of the loop's tickets. All but the last have been claimed.
const END: u64 = 3;

/// From the moment at which all members finish their last batches, until each knows that no mate needs relief.
pub fn end(size: u32) -> Path {
    let batches: Vec<_> = (0..size).map(|_| CachePadded::<Batch>::default()).collect();
    // Member 0's word lies beside the counter.
    let lines: Vec<_> = (0..size).map(|_| CachePadded::<(AtomicU64, HintWord)>::default()).collect();
    let relays: Vec<_> = (0..size).step_by(GROUP as usize).map(|_| Relay::default()).collect();
    let all = machine::run(size, move |number| {
        let (hints, batch) = (|| Hints { number, words: |first| &lines[first as usize].1 }, &batches[number as usize]);
        let (counter, relay) = (&lines[0].0, &relays[(number / GROUP) as usize]);
        let await_batches = || spin_until(|| hints().find(size, |mate| batches[mate as usize].unstarted()).is_none());
        counter.store(END - 1, Relaxed);
        batch.fill(0..2);
        hints().flip();
        machine::wait_until(LONG_AFTER);
        while batch.take(2).is_some() {}
        if size <= UNRELAYED {
            counter.load(Relaxed);
            hints().flip();
            return await_batches();
        }
        let linger = |is_over: &dyn Fn() -> bool| _ = machine::linger(LINGER_NANOS, is_over);
        assert!(relay.has_reached(counter, END - 1, linger));
        relay.sign_off(hints(), END, linger);
        if !relay.is_settled(END) {
            await_batches();
            // The others of the group wait for this claim of the last chunk too.
            if counter.load(Relaxed) < END {
                _ = counter.compare_exchange(END - 1, END, Relaxed, Relaxed);
            }
            relay.settle(END);
        }
    });
    all.since_long_after()
}
