//! The algorithms that libgomp and libomp are known to use, restated on the same machine. None of this is their code.

use crate::machine::{self, LONG_AFTER, Path, THREAD_NANOS, spin_until};
use crate::primitives::{AtomicU32, Mutex, lock};
use crate::tasks::Queue;
use crate::teams::ROUNDS;
use crossbeam_utils::CachePadded;
use std::ptr::NonNull;
use std::sync::atomic::Ordering::Relaxed;

/// Each round is `before`, then `barriers` meetings at one counter.
fn central(size: u32, barriers: u32, before: impl Fn() + 'static) -> Path {
    let [arrived, generation] = <[CachePadded<AtomicU32>; 2]>::default();
    let all = machine::run(size, move |_| {
        for meeting in 1..=ROUNDS * barriers {
            before();
            if arrived.fetch_add(1, Relaxed) + 1 == meeting * size {
                generation.store(meeting, Relaxed);
            }
            spin_until(|| generation.load(Relaxed) >= meeting);
        }
    });
    all.mean_of(ROUNDS)
}

pub fn barrier(size: u32) -> Path {
    central(size, 1, || ())
}

pub fn fork(size: u32) -> Path {
    central(size, 2, || ())
}

pub fn reduction(size: u32) -> Path {
    let sum = CachePadded::<AtomicU32>::default();
    central(size, 1, move || _ = sum.fetch_add(1, Relaxed))
}

pub fn start(size: u32) -> Path {
    machine::run(1, move |_| machine::spend(THREAD_NANOS * u64::from(size - 1)))
}

pub fn waking(size: u32) -> Path {
    let queue = Mutex::new(0);
    machine::run(size, move |number| {
        if number > 0 {
            machine::sleep();
            *lock(&queue) -= 1;
        } else {
            machine::spend(10);
            *lock(&queue) += 1;
            machine::wake(1);
        }
    })
}

pub fn stealing(size: u32) -> Path {
    let queues: Vec<_> = (0..size).map(|_| Queue::default()).collect();
    let all = machine::run(size, move |number| {
        if number == 0 {
            assert!(queues[0].push_all(&vec![NonNull::dangling(); size as usize - 1]));
        }
        machine::wait_until(LONG_AFTER);
        let (mut random, mut has_task) = (fastrand::Rng::with_seed(number.into()), number == 0);
        while !has_task {
            machine::spend(10);
            let victim = &queues[random.usize(..queues.len())];
            if victim.len() > 0 {
                victim.steal(false, |_| !std::mem::replace(&mut has_task, true));
            }
        }
    });
    all.since_long_after()
}

pub fn priorities(size: u32) -> Path {
    let queue = Mutex::new(size);
    machine::run(size, move |_| *lock(&queue) -= 1)
}

pub fn loop_end(size: u32) -> Path {
    let counter = AtomicU32::default();
    machine::run(size, move |_| _ = counter.fetch_add(1, Relaxed))
}
