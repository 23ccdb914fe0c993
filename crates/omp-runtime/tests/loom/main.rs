//! Loom models of the shipped lock-free protocols. Each runs under every interleaving within its bound on preemptions.
#![allow(dead_code, reason = "the models use only the protocols of these files")]

#[path = "../../src/sync/batch.rs"]
mod batch;
#[path = "../../src/sync/completion.rs"]
mod completion;
#[path = "../../src/sync/counts.rs"]
mod counts;
#[path = "../../src/sync/deque.rs"]
mod deque;
#[path = "../../src/sync/guard.rs"]
mod guard;
#[path = "../../src/sync/hints.rs"]
mod hints;
#[path = "../../src/sync/lock_word.rs"]
mod lock_word;
#[path = "../../src/sync/relay.rs"]
mod relay;
#[path = "../../src/sync/remainder.rs"]
mod remainder;
#[path = "../../src/sync/scouts.rs"]
mod scouts;
#[path = "../../src/sync/signal.rs"]
mod signal;
#[path = "../../src/sync/successors.rs"]
mod successors;
#[path = "../../src/sync/tree.rs"]
mod tree;

mod large_teams;
mod primitives;

use loom::cell::UnsafeCell;
use loom::thread::{spawn, yield_now};
use primitives::{AtomicBool, AtomicU32};
use signal::{Channels, Outcome, Signal};
use std::ptr::NonNull;
use std::rc::Rc;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release, SeqCst};
use tree::{Go, Node, Seat};

fn model(preemptions: usize, scenario: impl Fn() + Send + Sync + 'static) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = Some(preemptions);
    builder.check(scenario);
}

/// Runs `role` on so many threads at once, and gives what they shared and what each returned.
fn race<S: 'static, R: 'static>(threads: u32, shared: S, role: fn(&S, u32) -> R) -> (Rc<S>, Vec<R>) {
    let shared = Rc::new(shared);
    let start = |(number, shared): (u32, Rc<S>)| spawn(move || role(&shared, number));
    let others: Vec<_> = (1..threads).zip(std::iter::repeat(shared.clone())).map(start).collect();
    let results = [role(&shared, 0)].into_iter().chain(others.into_iter().map(|other| other.join().unwrap())).collect();
    (shared, results)
}

fn spin_until(is_done: impl Fn() -> bool) {
    while !is_done() {
        yield_now();
    }
}

/// Plain memory: loom fails a model in which two accesses to it are not ordered.
#[derive(Default)]
struct Data(UnsafeCell<u32>);

impl Data {
    fn get(&self) -> u32 {
        // SAFETY: loom runs one thread at a time, and checks the order.
        self.0.with(|value| unsafe { *value })
    }

    fn increment(&self) {
        // SAFETY: as in `get`.
        self.0.with_mut(|value| unsafe { *value += 1 });
    }
}

/// With groups of two, three members make a tree of two levels.
struct Team {
    size: u32,
    nodes: [Node; 4],
    data: [[Data; 4]; 2],
}

impl Team {
    fn new(size: u32) -> Self {
        Self { size, nodes: Default::default(), data: Default::default() }
    }

    fn seat<'a>(&'a self, number: u32) -> Seat<impl Fn(u32) -> &'a Node, 2> {
        Seat { number, size: self.size, nodes: |keeper| &self.nodes[keeper as usize] }
    }

    fn meet(&self, number: u32, round: u32, at_root: bool) -> bool {
        let (seat, data) = (self.seat(number), &self.data[round as usize - 1][..self.size as usize]);
        data[number as usize].increment();
        let arrival = seat.arrive(round);
        // Two members that spin without end can keep loom from ever running the third.
        let polls = if self.size > 2 { 3 } else { usize::MAX };
        let has_passed = (0..polls).inspect(|_| yield_now()).any(|_| seat.is_open(arrival, at_root));
        if has_passed {
            seat.leave(arrival);
            assert!(data.iter().all(|cell| cell.get() == 1));
        }
        has_passed
    }
}

#[test]
fn a_barrier_orders_everyones_writes_round_after_round() {
    model(3, || _ = race(2, Team::new(2), |team, number| (1..=2).all(|round| team.meet(number, round, false))));
}

#[test]
fn a_tree_barrier_opens_through_its_groups_and_at_its_root() {
    static HAVE_ALL_PASSED: [std::sync::Once; 2] = [const { std::sync::Once::new() }; 2];
    for at_root in [false, true] {
        model(1, move || {
            let (_, passed) =
                race(3, (Team::new(3), at_root), |(team, at_root), number| team.meet(number, 1, *at_root));
            if passed == [true; 3] {
                HAVE_ALL_PASSED[usize::from(at_root)].call_once(|| ());
            }
        });
    }
    assert!(HAVE_ALL_PASSED.iter().all(std::sync::Once::is_completed));
}

#[test]
fn a_fork_carries_its_message_and_a_join_brings_back_the_results() {
    fn member<const IS_CROWDED: bool>(team: &Team, number: u32) {
        let (seat, go) = (team.seat(number), Go::new(1, team.size, 1));
        if number > 0 {
            spin_until(|| seat.start_node().go() == go);
            assert_eq!(seat.start_node().word(0), 42);
        }
        seat.fork(go, &[42]);
        if IS_CROWDED && number == 0 {
            seat.fork_for_others(go, &[42]);
        }
        team.data[0][number as usize].increment();
        if number > 0 {
            seat.join(1);
        } else {
            spin_until(seat.have_joined(1));
            assert_eq!(team.data[0].iter().map(Data::get).sum::<u32>(), team.size);
        }
    }
    model(3, || _ = race(2, Team::new(2), member::<false>));
    model(1, || _ = race(3, Team::new(3), member::<false>));
    model(0, || _ = race(4, Team::new(4), member::<true>));
}

/// The protocol that `Patience` follows.
fn sleep_until(signal: &Signal, channel: Channels, is_done: impl Fn() -> bool) {
    let mut ticket = None;
    while !is_done() {
        ticket = match ticket.map(|ticket| signal.sleep(ticket, channel, None)) {
            Some(Outcome::TimedOut(ticket)) => Some(ticket),
            Some(Outcome::Notified) => None,
            Some(Outcome::Early) | None => Some(signal.announce(channel)),
        };
    }
}

#[test]
fn no_sleeper_misses_a_waker_whose_store_is_in_flight() {
    model(3, || {
        primitives::start_kernel(true);
        race(2, <(Signal, AtomicU32)>::default(), |(signal, step), number| {
            if number == 1 {
                return sleep_until(signal, Channels(1), || step.load(Acquire) == 2);
            }
            // The first notification clears the announcement, perhaps after it has timed out once.
            for next in 1..=2 {
                primitives::with_store_in_flight(|| step.store(next, Release), || signal.notify(Channels(1)));
            }
        });
    });
}

#[test]
fn each_task_wakes_a_sleeper_of_its_own() {
    model(2, || {
        primitives::start_kernel(false);
        race(3, <(Signal, AtomicU32)>::default(), |(signal, tasks), number| {
            if number > 0 {
                let take = || tasks.fetch_update(SeqCst, SeqCst, |tasks| tasks.checked_sub(1)).is_ok();
                return sleep_until(signal, Channels(1), take);
            }
            for _ in 0..2 {
                tasks.fetch_add(1, SeqCst);
                signal.notify_one(Channels(1), Channels(2));
            }
        });
    });
}

#[test]
fn a_thief_takes_no_mark_from_a_member_that_has_just_made_an_offer() {
    model(3, || {
        let shared = <(hints::Mark, AtomicU32, AtomicBool)>::default();
        shared.0.set(0, || shared.2.store(true, SeqCst));
        let (shared, _) = race(2, shared, |(mark, offers, hint), number| {
            let flip = || _ = hint.fetch_xor(true, AcqRel);
            if number == 0 {
                offers.store(1, Release);
                mark.set(hints::GROUP + 1, flip);
            } else {
                mark.withdraw(|| offers.load(Acquire) == 0, flip);
            }
        });
        assert!(shared.2.load(SeqCst));
    });
}

#[test]
fn marks_that_come_and_go_in_one_group_end_up_right() {
    fn hints<'a>(words: &'a [hints::HintWord; 2], number: u32) -> hints::Hints<impl Fn(u32) -> &'a hints::HintWord> {
        hints::Hints { number, words: |first| &words[first as usize / 8] }
    }
    model(3, || {
        // Members 8 and 10 flip twice, and member 9 once.
        let (words, _) =
            race(3, Default::default(), |words, role| (role % 2..2).for_each(|_| _ = hints(words, 8 + role).flip()));
        let mut found = Vec::new();
        hints(&words, 0).find(16, |number| {
            found.push(number);
            None::<()>
        });
        assert_eq!(found, [9]);
        hints(&words, 9).flip();
        assert!(!words[0].has_marks());
    });
}

#[test]
fn no_sleeper_misses_its_notification() {
    fn role((signal, step): &(Signal, AtomicU32), number: u32) {
        if number > 0 {
            return sleep_until(signal, Channels(1), || step.load(Acquire) >= 3 - number);
        }
        for next in 1..=2 {
            step.store(next, Release);
            signal.notify(Channels(1));
        }
    }
    for (preemptions, threads) in [(3, 2), (1, 3)] {
        model(preemptions, move || {
            primitives::start_kernel(false);
            race(threads, Default::default(), role);
        });
    }
}

#[test]
fn a_lock_excludes_and_wakes() {
    model(3, || {
        primitives::start_kernel(false);
        let (shared, _) = race(2, <(lock_word::LockWord, Signal, Data)>::default(), |(lock, signal, data), number| {
            sleep_until(signal, Channels(1), || lock.owner() == Some(number + 1) || lock.poll(number + 1, true));
            data.increment();
            lock.release(signal, Channels(1));
        });
        assert_eq!(shared.2.get(), 2);
    });
}

type Parent = (counts::Near, counts::Far, [Data; 3]);

fn parent_of_two() -> Parent {
    let parent = Parent::default();
    parent.0.add(2 * counts::CHILD);
    parent
}

#[test]
fn a_taskwait_sees_what_the_children_wrote() {
    model(3, || {
        race(3, parent_of_two(), |(near, far, data), number| {
            data[number as usize].increment();
            if number > 0 {
                return assert!(!far.subtract(counts::CHILD));
            }
            spin_until(|| near.children(far) == 0);
            assert!(data.iter().all(|cell| cell.get() == 1));
        });
    });
}

#[test]
fn exactly_one_thread_frees_a_finished_task_after_all_have_used_it() {
    model(3, || {
        let (_, freed) = race(3, parent_of_two(), |(near, far, data), number| {
            data[number as usize].get();
            let is_last = match number {
                0 => near.close(far),
                1 => far.subtract(counts::CHILD),
                _ => far.is_only(counts::CHILD) || far.subtract(counts::CHILD),
            };
            data.iter().filter(|_| is_last).for_each(Data::increment);
            u32::from(is_last)
        });
        assert_eq!(freed.iter().sum::<u32>(), 1);
    });
}

/// The thread that ran it, its child, and the thread that fulfils its event all race.
#[test]
fn a_detached_task_completes_once_and_is_freed_once_after_that() {
    use completion::{Completion, Half};
    use counts::{CHILD, SUBTREE};
    model(3, || {
        let shared = <(counts::Near, counts::Far, Completion, [Data; 2])>::default();
        shared.0.add(CHILD | SUBTREE);
        let (shared, _) = race(3, shared, |(near, far, completion, [completed, freed]), number| {
            let completes = match number {
                0 => {
                    near.add(SUBTREE);
                    assert!(!near.close(far));
                    completion.add(Half::CodeHasRun)
                }
                1 => completion.add(Half::EventIsFulfilled),
                _ => false,
            };
            if completes {
                completed.increment();
            }
            if completes && far.subtract(SUBTREE) || number == 2 && far.subtract(CHILD | SUBTREE) {
                assert_eq!(completed.get(), 1);
                freed.increment();
            }
        });
        assert_eq!(shared.3.each_ref().map(Data::get), [1, 1]);
    });
}

#[test]
fn a_successor_is_released_once_or_need_not_wait() {
    model(3, || {
        let shared = (successors::Successors::default(), successors::Edge::new(()), Data::default());
        let (_, starts) = race(2, shared, |(list, edge, result), number| {
            if number == 1 {
                result.increment();
                return list.close().count();
            }
            // SAFETY: the edge outlives both threads.
            usize::from(!unsafe { list.add(edge) } && result.get() == 1)
        });
        assert_eq!(starts.iter().sum::<usize>(), 1);
    });
}

#[test]
fn each_queued_task_runs_once() {
    model(3, || {
        let shared = <(deque::Deque<Data, 8, 2>, [Data; 3], AtomicBool)>::default();
        let (shared, _) = race(2, shared, |(deque, tasks, is_picky), number| {
            // SAFETY: the tasks outlive both threads.
            let run = |task: NonNull<Data>| unsafe { task.as_ref() }.increment();
            if number == 1 {
                // It takes one task, and gives back the rest of its claim.
                return deque.steal(true, |task| (!is_picky.swap(true, SeqCst)).then(|| run(task)).is_some());
            }
            for task in tasks {
                task.increment();
                assert!(deque.push(task.into()));
            }
            deque.reverse_from(0);
            std::iter::from_fn(|| deque.pop(None)).for_each(run);
        });
        assert_eq!(shared.1.each_ref().map(Data::get), [2; 3]);
    });
}

#[test]
fn each_chunk_of_a_batch_runs_once() {
    model(3, || {
        let batch = batch::Batch::default();
        batch.fill(0..3);
        let (_, taken) = race(2, batch, |batch, number| -> Vec<_> {
            let heavy_fence = || {
                primitives::fence(SeqCst);
                true
            };
            match number {
                0 => std::iter::from_fn(|| batch.take(3)).collect(),
                _ => batch.steal(|_| true, heavy_fence).into_iter().flatten().collect(),
            }
        });
        assert_eq!(taken.concat(), [0, 1, 2]);
    });
}

#[test]
fn each_task_of_a_taskloop_is_taken_once() {
    model(3, || {
        let (_, taken) = race(3, remainder::Remainder::new(2..7), |rest, number| -> Vec<_> {
            match number {
                0 => std::iter::from_fn(|| rest.take()).collect(),
                _ => rest.split().into_iter().flat_map(|(half, _)| half).collect(),
            }
        });
        let mut taken = taken.concat();
        taken.sort();
        assert_eq!(taken, [2, 3, 4, 5, 6]);
    });
}
