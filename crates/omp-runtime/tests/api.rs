//! The safe API.

use omp_runtime::*;
use std::panic::catch_unwind;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

#[test]
fn loops_visit_each_index_once_under_every_schedule() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..200 {
        let (start, length, chunk) = (random.usize(..50), random.usize(..700), random.u64(1..40));
        let schedule = [Schedule::STATIC, Schedule::dynamic(chunk), Schedule::guided(chunk)][random.usize(..3)];
        let visits: Vec<_> = (0..length).map(|_| AtomicUsize::new(0)).collect();
        parallel_with(random.u32(1..10), |team| {
            team.for_each(start..start + length, schedule, |index| _ = visits[index - start].fetch_add(1, Relaxed));
            assert!(visits.iter().all(|count| count.load(Relaxed) == 1));
        });
        let sum = parallel_reduce(0..length, schedule, |index| index, |a, b| a + b);
        assert_eq!(sum, (0..length).reduce(|a, b| a + b));
        let mut items = vec![0; length];
        parallel_for_each(&mut items, schedule, |index, item| *item += index);
        assert!(items.into_iter().eq(0..length));
    }
}

#[test]
fn a_scope_waits_for_the_tasks_of_its_tasks() {
    fn grow<'scope>(scope: &Scope<'scope>, depth: u32, leaves: &'scope AtomicUsize) {
        match depth {
            0 => _ = leaves.fetch_add(1, Relaxed),
            _ => (0..3).for_each(|_| scope.spawn(move |scope| grow(scope, depth - 1, leaves))),
        }
    }
    let leaves = AtomicUsize::new(0);
    scope(|scope| grow(scope, 8, &leaves));
    assert_eq!(leaves.into_inner(), 3usize.pow(8));
}

#[test]
fn a_panic_reaches_the_caller_and_leaves_the_pool_usable() {
    let fail = || std::panic::resume_unwind(Box::new(7));
    let attempts: [&(dyn Fn() + std::panic::RefUnwindSafe); 3] = [
        &|| parallel_with(3, |team| if team.number() == 1 { fail() } else { team.barrier() }),
        &|| scope(|scope| scope.spawn(|_| fail())),
        &|| join(|| (), fail).1,
    ];
    for attempt in attempts {
        assert_eq!(catch_unwind(attempt).unwrap_err().downcast_ref(), Some(&7));
        let members = AtomicUsize::new(0);
        parallel_with(3, |team| {
            team.barrier();
            members.fetch_add(1, Relaxed);
        });
        assert_eq!(members.into_inner(), 3);
    }
}
