//! What a whole team does together.

use crate::machine::{self, Path, THREAD_NANOS, spin_until};
use crate::primitives::{Atomic, AtomicBool};
use crate::sync::tree::{Go, Node, Seat, halves};
use crossbeam_utils::CachePadded;
use std::sync::atomic::Ordering::Relaxed;

pub const ROUNDS: u32 = 20;

#[derive(Clone, Copy, Debug)]
pub enum Operation {
    Barrier,
    /// A fork and its join.
    Fork,
    /// Partial results go up the tree, as in `team/reduce.rs`, and a barrier follows.
    Reduction,
}

/// One operation, as the mean of a run of them.
pub fn cost<const FAN: u32>(operation: Operation, size: u32) -> Path {
    let nodes: Vec<_> = (0..size).map(|_| Node::default()).collect();
    let offers: Vec<_> = (0..size).map(|_| CachePadded::<AtomicBool>::default()).collect();
    let all = machine::run(size, move |number| {
        let offer = |number: u32| &offers[number as usize];
        let seat = Seat::<_, FAN> { number, size, nodes: |keeper| &nodes[keeper as usize] };
        for round in 1..=ROUNDS {
            if let Operation::Fork = operation {
                let go = Go::new(round.into(), size, 2);
                spin_until(|| number == 0 || seat.start_node().go() == go);
                seat.fork(go, &[1, 2]);
                if number == 0 {
                    spin_until(seat.have_joined(round))
                } else {
                    _ = seat.join(round)
                }
                continue;
            }
            if let Operation::Reduction = operation {
                for child in seat.children() {
                    spin_until(|| offer(child).load(Relaxed));
                    offer(child).store(false, Relaxed);
                }
                offer(number).store(number > 0, Relaxed);
                spin_until(|| !offer(number).load(Relaxed));
            }
            let arrival = seat.arrive(round);
            spin_until(|| seat.is_open(arrival, false));
            seat.leave(arrival);
        }
    });
    all.mean_of(ROUNDS)
}

/// Until the leader knows that every worker exists, as in `team/startup.rs`.
pub fn start(size: u32) -> Path {
    let orders: Vec<_> = (0..size).map(|_| CachePadded::<Atomic<Option<(u32, u32)>>>::default()).collect();
    let are_done: Vec<_> = (0..size).map(|_| CachePadded::<AtomicBool>::default()).collect();
    machine::run(size, move |number| {
        let order = || if number == 0 { Some((1, size)) } else { orders[number as usize].load(Relaxed) };
        spin_until(|| order().is_some());
        let numbers = order().map_or(0..0, |(start, end)| start..end);
        for (worker, others) in halves(numbers.clone()) {
            machine::spend(THREAD_NANOS);
            orders[worker as usize].store(Some((others.start, others.end)), Relaxed);
        }
        for (worker, _) in halves(numbers) {
            spin_until(|| are_done[worker as usize].load(Relaxed));
        }
        are_done[number as usize].store(true, Relaxed);
    })
}
