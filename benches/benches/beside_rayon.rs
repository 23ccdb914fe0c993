//! The Rust API and rayon on the same jobs.

#[path = "../../crates/omp-runtime/examples/cholesky/factor.rs"]
mod factor;
#[path = "../../crates/omp-runtime/examples/cholesky/tile.rs"]
mod tile;

use criterion::{BatchSize, Criterion, criterion_group, criterion_main};
use omp_runtime::{Schedule, parallel_fold_each, parallel_for_each, parallel_reduce};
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

fn histograms(criterion: &mut Criterion) {
    fn empty() -> Vec<u32> {
        vec![0; 256]
    }
    fn add(mut left: Vec<u32>, right: Vec<u32>) -> Vec<u32> {
        left.iter_mut().zip(right).for_each(|(left, right)| *left += right);
        left
    }
    fn ours(bytes: &[u8]) -> Vec<u32> {
        let count = |counts: &mut Vec<u32>, &byte: &u8| counts[usize::from(byte)] += 1;
        parallel_fold_each(bytes, Schedule::STATIC, empty, count, add)
    }
    fn rayons(bytes: &[u8]) -> Vec<u32> {
        let count = |mut counts: Vec<u32>, &byte: &u8| {
            counts[usize::from(byte)] += 1;
            counts
        };
        bytes.par_iter().fold(empty, count).reduce(empty, add)
    }
    let mut random = fastrand::Rng::with_seed(1);
    for length in [10_000, 2_000_000] {
        let bytes: Vec<_> = (0..length).map(|_| random.u8(..)).collect();
        assert_eq!(ours(&bytes), rayons(&bytes));
        compare(criterion, &format!("histogram {length}"), bytes, |bytes| ours(bytes), |bytes| rayons(bytes));
    }
}

/// Calls `body` on each item, by halving with rayon's `join`.
fn join_each<T: Send>(items: &mut [T], first: usize, body: &(impl Fn(usize, &mut T) + Sync)) {
    if items.len() > 1 {
        let (left, right) = items.split_at_mut(items.len() / 2);
        let middle = first + left.len();
        rayon::join(|| join_each(left, first, body), || join_each(right, middle, body));
    } else if let Some(item) = items.first_mut() {
        body(first, item);
    }
}

/// The same kernels in the same order as `factor::factor`. Without dependences, each phase waits for the one before.
fn factor_with_join(matrix: &mut factor::Matrix) {
    for step in 0..matrix.len() {
        let (above, below) = matrix.split_at_mut(step + 1);
        let pivot = &mut above[step][step];
        pivot.factor();
        join_each(below, 0, &|_, row| row[step].solve(pivot));
        let (panel, mut rest): (Vec<_>, Vec<_>) =
            below.iter_mut().filter_map(|row| row[step..].split_first_mut()).unzip();
        join_each(&mut rest, 0, &|row, tiles| {
            join_each(tiles, 0, &|column, tile| tile.subtract_product(panel[row], panel[column]));
        });
    }
}

fn factorizations(criterion: &mut Criterion) {
    let ours: fn(&mut factor::Matrix) = factor::factor;
    // The whole factorization runs in rayon's pool, so that it enters the pool once, as ours enters one region.
    let rayons: fn(&mut factor::Matrix) = |matrix| rayon::scope(|_| factor_with_join(matrix));
    for tiles in [6, 16] {
        let matrix = factor::sample_matrix(tiles);
        let [left, right] = [ours, rayons].map(|factor| {
            let mut lower = matrix.clone();
            factor(&mut lower);
            lower.into_iter().flatten().map(|tile| tile.0)
        });
        assert!(left.eq(right));
        let mut group = criterion.benchmark_group(format!("cholesky {}", tiles * tile::SIDE));
        for (name, factor) in [("ferromp", ours), ("rayon", rayons)] {
            group.bench_function(name, |bencher| {
                bencher.iter_batched_ref(|| matrix.clone(), factor, BatchSize::PerIteration);
            });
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

criterion_group!(benches, loops, histograms, fork_and_join, factorizations);
criterion_main!(benches);
