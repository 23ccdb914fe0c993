//! The safe API.

use omp_runtime::*;
use omp_sys::omp::ScheduleKind;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

fn schedules(chunk: u64) -> [Schedule; 6] {
    let (dynamic, guided) = (Schedule::dynamic(chunk), Schedule::guided(chunk));
    let (cyclic, auto) = (Schedule { chunk, ..Schedule::STATIC }, Schedule { kind: ScheduleKind::Auto, ..dynamic });
    [Schedule::STATIC, cyclic, dynamic, Schedule { monotonic: true, ..dynamic }, guided, auto]
}

/// The message with which `attempt` panics.
fn panic_of(attempt: impl FnOnce()) -> String {
    let payload = catch_unwind(AssertUnwindSafe(attempt)).unwrap_err();
    payload.downcast_ref::<&str>().map(|text| text.to_string()).unwrap_or_else(|| *payload.downcast().unwrap())
}

#[test]
fn loops_visit_each_index_once_under_every_schedule() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..200 {
        let (start, length, chunk) = (random.usize(..50), random.usize(..700), random.u64(1..40));
        let schedule = random.choice(schedules(chunk)).unwrap();
        let visits: Vec<_> = (0..length).map(|_| AtomicUsize::new(0)).collect();
        parallel_with(random.u32(1..10), |team| {
            team.for_each(start..start + length, schedule, |index| _ = visits[index - start].fetch_add(1, Relaxed));
            assert!(visits.iter().all(|count| count.load(Relaxed) == 1));
        });
        let sum = parallel_reduce(0..length, schedule, |index| index, |a, b| a + b);
        assert_eq!(sum, (0..length).reduce(|a, b| a + b));
        let mut items = vec![0; length];
        parallel_for_each(&mut items, schedule, |index, item| *item += index);
        assert!(items.iter().copied().eq(0..length));
        let piece = random.choice([1, 7, 64, usize::MAX]).unwrap();
        parallel_chunks_mut(&mut items, piece, schedule, |number, items| {
            assert_eq!(items.len(), piece.min(length - number * piece));
            items.iter_mut().for_each(|item| *item -= number * piece);
        });
        assert!(items.into_iter().eq((0..length).map(|index| index % piece)));
        let items: Vec<_> = (0..length).collect();
        let total = parallel_fold_each(&items, schedule, || 0, |sum, item| *sum += item + 1, |a, b| a + b);
        assert_eq!(total, length * (length + 1) / 2);
        let mut seen = parallel_fold(0..length, schedule, Vec::new, Vec::push, |a, b| [a, b].concat());
        if schedule != Schedule::STATIC {
            seen.sort_unstable();
        }
        assert!(seen.into_iter().eq(0..length));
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
    let fail = || resume_unwind(Box::new(7));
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

#[test]
fn a_reduction_keeps_the_order_of_its_operands_and_few_of_them_alive() {
    static ALIVE: AtomicUsize = AtomicUsize::new(0);
    static MOST_ALIVE: AtomicUsize = AtomicUsize::new(0);
    struct Span(usize, usize);
    impl Drop for Span {
        fn drop(&mut self) {
            ALIVE.fetch_sub(1, Relaxed);
        }
    }
    let span = |index: usize| {
        MOST_ALIVE.fetch_max(ALIVE.fetch_add(1, Relaxed), Relaxed);
        // Lets the members take turns, also on one core.
        if index.is_multiple_of(1000) {
            std::thread::yield_now();
        }
        Span(index, index + 1)
    };
    let extend = |mut left: Span, right: Span| {
        assert_eq!(left.1, right.0);
        left.1 = right.1;
        left
    };
    for schedule in [1, 3, u64::MAX].into_iter().flat_map(schedules) {
        let whole = parallel_reduce(5..50_000, schedule, span, extend).unwrap();
        assert_eq!((whole.0, whole.1), (5, 50_000));
    }
    let threads = AtomicUsize::new(0);
    parallel(|_| _ = threads.fetch_add(1, Relaxed));
    assert!(MOST_ALIVE.load(Relaxed) < 300 * threads.into_inner());
    assert_eq!(ALIVE.load(Relaxed), 0);
}

#[test]
fn a_static_reduction_groups_its_operands_the_same_way_each_time() {
    let cyclic = Schedule { chunk: 1, ..Schedule::STATIC };
    let grouping = || parallel_reduce(0..1000, cyclic, |index| index.to_string(), |a, b| format!("({a} {b})"));
    let first = grouping();
    (0..10).for_each(|_| assert_eq!(grouping(), first));
}

#[test]
fn calls_nest_in_each_other() {
    for schedule in schedules(2) {
        let mut table = vec![0; 20 * 30];
        parallel_chunks_mut(&mut table, 30, schedule, |y, row| {
            parallel_for_each(row, schedule, |x, cell| {
                let count = || parallel_reduce(0..x, schedule, |_| 1, |a, b| a + b).unwrap_or(0);
                dataflow(|graph| {
                    graph.spawn(graph.data(cell).write(), |cell| {
                        let (start, offset) = join(|| 30 * y, count);
                        *cell += start + offset;
                    });
                });
            });
        });
        assert!(table.into_iter().eq(0..20 * 30));
    }
}

#[test]
fn a_team_that_breaks_the_rules_panics_and_spoils_no_later_loop() {
    const DYNAMIC: Schedule = Schedule::dynamic(1);
    let (disagree, unfinished) = ("met different constructs", "before the last one has ended");
    type Body = fn(&Team);
    let attempts: [(Body, &str); 7] = [
        (|team| team.for_each(0..10 + 90 * team.number() as usize, DYNAMIC, drop), disagree),
        (|team| team.for_each(0..100, Schedule::dynamic(1 + u64::from(team.number())), drop), disagree),
        (|team| if team.number() == 0 { team.for_each(0..100, DYNAMIC, drop) } else { team.barrier() }, disagree),
        (|team| if team.number() == 1 { team.single(|| ()) } else { team.barrier() }, disagree),
        (|team| team.for_each(0..100, DYNAMIC, |_| team.for_each(0..7, DYNAMIC, drop)), unfinished),
        (|team| team.single(|| team.barrier()), unfinished),
        (|team| _ = panic_of(|| team.for_each(0..100, DYNAMIC, |_| resume_unwind(Box::new("")))), "unfinished"),
    ];
    for (body, expected) in attempts {
        let message = panic_of(|| parallel_with(3, body));
        assert!(message.contains(expected), "{message}");
        let visits = AtomicUsize::new(0);
        parallel_with(3, |team| {
            team.for_each(0..100, DYNAMIC, |_| _ = visits.fetch_add(1, Relaxed));
            team.single(|| _ = visits.fetch_add(1000, Relaxed));
        });
        assert_eq!(visits.into_inner(), 1100);
    }
}

#[test]
fn a_scope_waits_although_dropping_a_panic_panics() {
    struct Bomb;
    impl Drop for Bomb {
        fn drop(&mut self) {
            resume_unwind(Box::new("from a destructor"));
        }
    }
    let finished = AtomicUsize::new(0);
    let outcome = catch_unwind(|| {
        scope(|scope| {
            for _ in 0..1000 {
                scope.spawn(|_| {
                    finished.fetch_add(1, Relaxed);
                    resume_unwind(Box::new(Bomb));
                });
            }
            resume_unwind(Box::new(Bomb))
        })
    });
    assert!(outcome.as_ref().is_err_and(|payload| payload.is::<Bomb>()));
    std::mem::forget(outcome);
    assert_eq!(finished.into_inner(), 1000);
}

#[test]
fn a_graph_leaves_its_data_as_the_sequential_program_does() {
    let mix = |target: u64, source: u64| target.wrapping_mul(31).wrapping_add(source);
    let mut random = fastrand::Rng::with_seed(2);
    for _ in 0..20 {
        let mut values: Vec<_> = (0..random.u64(2..30)).collect();
        let mut expected = values.clone();
        dataflow(|graph| {
            let data: Vec<_> = values.iter_mut().map(|value| graph.data(value)).collect();
            for _ in 0..1000 {
                let target = random.usize(..data.len());
                let other = |_| (target + random.usize(1..data.len())) % data.len();
                let sources: Vec<_> = (0..target % 5).map(other).collect();
                expected[target] = sources.iter().map(|&at| expected[at]).fold(expected[target], mix);
                let reads: Vec<_> = sources.iter().map(|&at| data[at].read()).collect();
                graph.spawn((data[target].write(), reads), move |(target, sources)| {
                    *target = sources.into_iter().copied().fold(*target, mix);
                });
            }
        });
        assert_eq!(values, expected);
    }
}

#[test]
fn a_task_cannot_write_a_datum_that_it_names_twice() {
    let mut value = 0;
    let mut attempt = |second_writes: bool| {
        dataflow(|graph| {
            let value = graph.data(&mut value);
            if second_writes {
                graph.spawn([value.write(), value.write()], |_| unreachable!());
            } else {
                graph.spawn((value.read(), value.write()), |_| unreachable!());
            }
        });
    };
    assert!(panic_of(|| attempt(false)).contains("twice"));
    assert!(panic_of(|| attempt(true)).contains("twice"));

    // Two data can have one address, and need not be `'static`.
    let word = String::from("word");
    let mut words = ["", ""];
    let (none, all) = words.split_at_mut(0);
    dataflow(|graph| {
        let word = word.as_str();
        graph.spawn([graph.data(none).write(), graph.data(all).write()], move |[_, all]| all.fill(word));
    });
    assert_eq!(words, ["word"; 2]);
}

#[test]
fn a_panic_in_a_graph_drops_the_tasks_that_follow_it() {
    let (mut value, witness) = (0, std::sync::Arc::new(()));
    let message = panic_of(|| {
        dataflow(|graph| {
            let value = graph.data(&mut value);
            graph.spawn(value.write(), |value| *value = 1);
            graph.spawn(value.write(), |_| resume_unwind(Box::new("broken")));
            let witness = witness.clone();
            graph.spawn(value.write(), move |value| *value = 2 + std::sync::Arc::strong_count(&witness));
        });
    });
    assert_eq!((message.as_str(), value, std::sync::Arc::strong_count(&witness)), ("broken", 1, 1));
}

#[test]
fn results_hold_in_teams_of_other_sizes_than_were_asked() {
    for setting in [("OMP_DYNAMIC", "true"), ("OMP_THREAD_LIMIT", "3"), ("OMP_MAX_ACTIVE_LEVELS", "2")] {
        let mut tests = std::process::Command::new(std::env::current_exe().unwrap());
        tests.args(["loops_visit", "a_reduction_keeps", "calls_nest", "a_graph_leaves"]);
        let output = tests.envs([("OMP_NUM_THREADS", "5"), setting]).output().unwrap();
        let report = String::from_utf8_lossy(&output.stdout);
        assert!(report.contains("ok. 4 passed"), "{setting:?}: {report}");
    }
}

#[test]
fn a_scope_outlasts_what_an_outside_task_starts_through_it() {
    scoped_tls::scoped_thread_local!(static INNER: Scope<'static>);
    static STAGE: AtomicUsize = AtomicUsize::new(0);
    fn pass(stage: usize, until: usize) {
        STAGE.fetch_max(stage, Relaxed);
        while STAGE.load(Relaxed) < until {
            std::thread::yield_now();
        }
    }
    fn intrude(_: &Scope) {
        pass(3, 3);
        // By then the third scope's wait is over.
        std::thread::sleep(std::time::Duration::from_millis(20));
        INNER.with(|inner| inner.spawn(|_| panic!("from the outer task")));
    }
    // Both mates are kept busy, so the primary thread runs `intrude` while it waits for a third scope.
    let run = |outer: &Scope| {
        outer.spawn(|outer| {
            pass(1, 2);
            outer.spawn(intrude);
            pass(2, 3);
        });
        pass(0, 1);
        let wait_in_a_third_scope = || {
            scope(|third| {
                third.spawn(|_| pass(2, 3));
                pass(1, 2);
            })
        };
        panic_of(|| scope(|inner| INNER.set(inner, wait_in_a_third_scope)))
    };
    parallel_with(3, |team| {
        if team.number() == 0 {
            assert_eq!(scope(run), "from the outer task");
        }
    });
}
