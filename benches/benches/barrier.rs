//! The paths through a barrier.

use criterion::{Criterion, criterion_group, criterion_main};
use omp_runtime::{Schedule, Team, parallel, parallel_reduce, parallel_with, scope};
use std::hint::black_box;
use std::time::Instant;

fn in_team(criterion: &mut Criterion, name: &str, threads: u32, round: fn(&Team)) {
    criterion.bench_function(name, |bencher| {
        bencher.iter_custom(|rounds| {
            let start = Instant::now();
            parallel_with(threads, |team| (0..rounds).for_each(|_| round(team)));
            start.elapsed()
        });
    });
}

fn barriers(criterion: &mut Criterion) {
    let cores = std::thread::available_parallelism().map_or(1, |cores| cores.get() as u32);
    in_team(criterion, "plain", cores, |team| team.barrier());
    in_team(criterion, "oversubscribed", 4 * cores, |team| team.barrier());
    in_team(criterion, "after a task", cores, |team| {
        scope(|scope| scope.spawn(|_| black_box(())));
        team.barrier();
    });
    criterion.bench_function("fork and join", |bencher| bencher.iter(|| parallel(|_| black_box(()))));
    criterion.bench_function("with a reduction", |bencher| {
        bencher.iter(|| parallel_reduce(0..cores as usize, Schedule::STATIC, black_box, |a, b| a + b));
    });
}

criterion_group!(benches, barriers);
criterion_main!(benches);
