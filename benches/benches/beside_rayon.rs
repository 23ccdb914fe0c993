//! The Rust API and rayon on the same jobs.

use criterion::{Criterion, criterion_group, criterion_main};
use omp_runtime::{Schedule, parallel_for_each, parallel_reduce};
use rayon::prelude::*;
use std::hint::black_box;

fn compare<S, R>(criterion: &mut Criterion, name: &str, mut state: S, ours: fn(&mut S) -> R, rayons: fn(&mut S) -> R) {
    let mut group = criterion.benchmark_group(name);
    group.bench_function("ferromp", |bencher| bencher.iter(|| ours(&mut state)));
    group.bench_function("rayon", |bencher| bencher.iter(|| rayons(&mut state)));
}

fn loops(criterion: &mut Criterion) {
    let scale = |index: usize, item: &mut f64| *item = *item * 0.5 + index as f64;
    let root = |index: usize| (index as f64).sqrt();
    for length in [1000, 1_000_000] {
        compare(
            criterion,
            &format!("update {length}"),
            (vec![1.0; length], scale),
            |(items, scale)| parallel_for_each(items, Schedule::STATIC, *scale),
            |(items, scale)| items.par_iter_mut().enumerate().for_each(|(index, item)| scale(index, item)),
        );
        for (name, schedule) in [("sum", Schedule::STATIC), ("guided sum", Schedule::guided(256))] {
            compare(
                criterion,
                &format!("{name} {length}"),
                (length, schedule, root),
                |&mut (length, schedule, root)| parallel_reduce(0..length, schedule, root, |a, b| a + b),
                |&mut (length, _, root)| (0..length).into_par_iter().map(root).reduce_with(|a, b| a + b),
            );
        }
    }
}

macro_rules! recursions {
    ($module:ident, $join:path) => {
        mod $module {
            pub fn fibonacci(n: u64) -> u64 {
                if n < 2 {
                    return n;
                }
                let (a, b) = $join(|| fibonacci(n - 1), || fibonacci(n - 2));
                a + b
            }

            pub fn sort(keys: &mut [u32]) {
                if keys.len() < 64 {
                    return keys.sort_unstable();
                }
                let (low, _, high) = keys.select_nth_unstable(keys.len() / 2);
                $join(|| sort(low), || sort(high));
            }
        }
    };
}
recursions!(ours, omp_runtime::join);
recursions!(rayons, rayon::join);

fn fork_and_join(criterion: &mut Criterion) {
    compare(criterion, "fibonacci", 25, |n| ours::fibonacci(black_box(*n)), |n| rayons::fibonacci(black_box(*n)));
    let mut random = fastrand::Rng::with_seed(1);
    let keys: Vec<_> = (0..100_000).map(|_| random.u32(..)).collect();
    compare(criterion, "sort", keys, |keys| ours::sort(&mut keys.clone()), |keys| rayons::sort(&mut keys.clone()));
}

criterion_group!(benches, loops, fork_and_join);
criterion_main!(benches);
