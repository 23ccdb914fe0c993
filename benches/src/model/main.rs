//! Runs the runtime's own tree and deque on a modelled machine, and prints the critical paths.

#[allow(dead_code, reason = "the model times only the main paths")]
#[path = "../../../crates/omp-runtime/src/sync/deque.rs"]
mod deque;
#[path = "../../../crates/omp-runtime/src/sync/guard.rs"]
mod guard;
mod machine;
mod primitives;
#[allow(dead_code, reason = "the model times only the main paths")]
#[path = "../../../crates/omp-runtime/src/sync/tree.rs"]
mod tree;

use crossbeam_utils::CachePadded;
use machine::{Path, pause, spin_until};
use primitives::AtomicBool;
use std::cell::Cell;
use std::ptr::NonNull;
use std::sync::atomic::Ordering::Relaxed;
use tree::{Go, Node, Seat};

const ROUNDS: u32 = 20;
const SIZES: [u32; 8] = [2, 4, 8, 16, 32, 64, 128, 256];

#[derive(Clone, Copy, Debug)]
enum Operation {
    Barrier,
    /// A fork and its join.
    Fork,
    /// Partial results go up the tree, as in `Thread::gather`, and a barrier follows.
    Reduction,
}

/// One operation, as the mean of a run of them.
fn cost<const FAN: u32>(operation: Operation, size: u32) -> Path {
    let nodes: Vec<_> = (0..size).map(|_| Node::default()).collect();
    let offers: Vec<_> = (0..size).map(|_| CachePadded::<AtomicBool>::default()).collect();
    let offer = |number: u32| &offers[number as usize];
    let all = machine::run(size, async |number| {
        let seat = Seat::<_, FAN> { number, size, nodes: |keeper| &nodes[keeper as usize] };
        for round in 1..=ROUNDS {
            if let Operation::Fork = operation {
                let go = Go::new(round.into(), size, 2);
                spin_until(|| number == 0 || seat.start_node().go() == go).await;
                seat.fork(go, &[1, 2]);
                pause().await;
                if number == 0 {
                    spin_until(seat.have_joined(round)).await
                } else {
                    _ = seat.join(round)
                }
                continue;
            }
            if let Operation::Reduction = operation {
                for child in seat.children() {
                    spin_until(|| offer(child).load(Relaxed)).await;
                    offer(child).store(false, Relaxed);
                }
                offer(number).store(number > 0, Relaxed);
                spin_until(|| !offer(number).load(Relaxed)).await;
            }
            let arrival = seat.arrive(round);
            spin_until(|| seat.is_open(arrival, false)).await;
            seat.leave(arrival);
            pause().await;
        }
    });
    let mean = |total: u64| total.div_ceil(ROUNDS.into());
    Path { nanos: mean(all.nanos), near: mean(all.near), far: mean(all.far) }
}

/// The time until each member has one of the tasks that member 0 made, when thieves pick their victims at random.
fn spreading(size: u32) -> Path {
    let deques: Vec<_> = (0..size).map(|_| deque::Deque::<u8, 512, 32>::default()).collect();
    let are_made = Cell::new(false);
    machine::run(size, async |number| {
        let (own, mut random) = (&deques[number as usize], fastrand::Rng::with_seed(number.into()));
        if !are_made.replace(true) {
            (0..size).for_each(|_| assert!(own.push(NonNull::dangling())));
        }
        while own.pop(None).is_none() {
            pause().await;
            let victim = &deques[random.usize(..deques.len())];
            if victim.len() > 0 {
                victim.steal(false, |task| own.push(task));
            }
        }
    })
}

fn print_row(name: &str, cost: impl Fn(u32) -> Path) {
    let cells = SIZES.map(cost).map(|Path { nanos, near, far }| format!("{:>14}", format!("{nanos} ({near}+{far})")));
    println!("{name:18}{}", cells.concat());
}

fn main() {
    println!("Modelled nanoseconds (near + far transfers on the critical path), by team size");
    println!("{:18}{}", "", SIZES.map(|size| format!("{size:14}")).concat());
    for operation in [Operation::Barrier, Operation::Fork, Operation::Reduction] {
        print_row(&format!("{operation:?}, fan 2"), |size| cost::<2>(operation, size));
        print_row(&format!("{operation:?}, fan 4"), |size| cost::<4>(operation, size));
        print_row(&format!("{operation:?}, fan 8"), |size| cost::<8>(operation, size));
    }
    print_row("Stealing", spreading);
}

#[test]
fn critical_paths_grow_with_the_logarithm_of_the_team_size() {
    for operation in [Operation::Barrier, Operation::Fork, Operation::Reduction] {
        // Each of these teams spans clusters, and has one level more than the last.
        let [small, medium, large] = [16, 64, 256].map(|size| cost::<4>(operation, size).nanos);
        assert!(2 * (large - medium) <= 3 * (medium - small), "{operation:?}: {small}, {medium}, {large}");
    }
}
