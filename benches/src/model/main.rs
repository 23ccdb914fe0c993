//! Runs the runtime's own protocols on a modelled machine, beside the peers' algorithms, and prints the critical paths.

mod baselines;
mod loops;
mod machine;
mod primitives;
mod sync;
mod tasks;
mod teams;

use machine::Path;
use teams::Operation;

const SIZES: [u32; 4] = [4, 16, 64, 256];

type Cost = fn(u32) -> Path;

/// Each operation, with its cost here and under the algorithm that it is compared with.
const ROWS: [(&str, Cost, &str, Cost); 8] = [
    ("Barrier", |size| teams::cost::<4>(Operation::Barrier, size), "one counter (libgomp)", baselines::barrier),
    ("Fork and join", |size| teams::cost::<4>(Operation::Fork, size), "two barriers (libgomp)", baselines::fork),
    ("Reduction", |size| teams::cost::<4>(Operation::Reduction, size), "atomic updates (gcc)", baselines::reduction),
    ("Start of a team", teams::start, "one creator (libgomp, libomp)", baselines::start),
    ("Waking for a task", tasks::waking, "one sleeper, one queue (libgomp)", baselines::waking),
    ("Stealing", tasks::stealing, "one task from a random victim (libomp)", baselines::stealing),
    ("Priority tasks", tasks::priorities, "one locked queue (libgomp, libomp)", baselines::priorities),
    ("End of a dynamic loop", loops::end, "a last add to one counter (libgomp)", baselines::loop_end),
];

fn print_row(name: &str, cost: impl Fn(u32) -> Path) {
    let cells = SIZES.map(cost).map(|Path { nanos, near, far }| format!("{:>20}", format!("{nanos} ({near}+{far})")));
    println!("{name:42}{}", cells.concat());
}

fn main() {
    println!("Modelled nanoseconds (near + far transfers on the critical path), by team size");
    println!("{:42}{}", "", SIZES.map(|size| format!("{size:20}")).concat());
    for (name, ours, baseline, theirs) in ROWS {
        print_row(name, ours);
        print_row(&format!("  {baseline}"), theirs);
    }
    for operation in [Operation::Barrier, Operation::Fork, Operation::Reduction] {
        print_row(&format!("{operation:?} in groups of 2"), |size| teams::cost::<2>(operation, size));
        print_row(&format!("{operation:?} in groups of 8"), |size| teams::cost::<8>(operation, size));
    }
}

#[test]
fn sixteen_times_the_threads_take_at_most_four_times_as_long() {
    for cost in [teams::start, tasks::waking, tasks::stealing, tasks::priorities, loops::end] {
        let [small, large] = [16, 256].map(|size| cost(size).nanos);
        assert!(large <= 4 * small, "{small}, {large}");
    }
}

/// The machine fails a run in which some core never gets its task, or never learns of the loop's end.
#[test]
fn a_team_whose_last_group_is_short_takes_no_longer_than_a_much_larger_one() {
    for cost in [tasks::stealing, tasks::priorities, loops::end] {
        let largest = cost(256).nanos;
        for size in [9, 17, 31, 33, 41, 65, 100] {
            assert!(cost(size).nanos <= largest, "{size}");
        }
    }
}

#[test]
fn the_trees_paths_grow_with_the_logarithm_of_the_team_size() {
    for operation in [Operation::Barrier, Operation::Fork, Operation::Reduction] {
        // Each of these teams spans clusters, and has one level more than the last.
        let [small, medium, large] = [16, 64, 256].map(|size| teams::cost::<4>(operation, size).nanos);
        assert!(2 * (large - medium) <= 3 * (medium - small), "{operation:?}: {small}, {medium}, {large}");
    }
}
