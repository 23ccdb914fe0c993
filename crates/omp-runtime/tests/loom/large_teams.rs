//! The protocols by which one member of a large team asks for its neighbours. Each wait ends after one look.

use crate::hints::{GROUP, HintWord, Hints};
use crate::primitives::{AtomicU32, AtomicU64};
use crate::relay::Relay;
use crate::scouts::{Forage, Outcome, Post, Thief};
use crate::{model, race};
use std::cell::Cell;
use std::sync::atomic::Ordering::Relaxed;

const SIZE: u32 = 48;

/// Its queues are counts, and a member that has had tasks stays marked.
struct Team {
    posts: Vec<Post>,
    words: Vec<HintWord>,
    tasks: Vec<AtomicU32>,
}

impl Team {
    fn new() -> Self {
        fn each<T: Default>() -> Vec<T> {
            (0..SIZE).map(|_| T::default()).collect()
        }
        Self { posts: each(), words: each(), tasks: each() }
    }

    fn hints<'a>(&'a self, number: u32) -> Hints<impl Fn(u32) -> &'a HintWord> {
        Hints { number, words: |first| &self.words[first as usize] }
    }

    fn offer(&self, number: u32, count: u32) {
        self.tasks[number as usize].store(count, Relaxed);
        self.hints(number).flip();
    }

    fn forage(&self, number: u32) -> Outcome {
        let thief = Member { team: self, number, loot: Cell::new(0) };
        Forage { thief: &thief, hints: self.hints(number), size: SIZE }.run()
    }
}

struct Member<'a> {
    team: &'a Team,
    number: u32,
    loot: Cell<u32>,
}

impl Thief for Member<'_> {
    fn post(&self, number: u32) -> &Post {
        &self.team.posts[number as usize]
    }

    fn has_tasks(&self, mate: u32) -> bool {
        self.team.tasks[mate as usize].load(Relaxed) > 0
    }

    fn take(&self, mate: u32, hungry: usize) -> usize {
        let rest = |tasks: u32| Some(tasks.saturating_sub(hungry as u32));
        let taken = self.team.tasks[mate as usize].fetch_update(Relaxed, Relaxed, rest).unwrap().min(hungry as u32);
        self.loot.update(|loot| loot + taken);
        taken as usize
    }

    fn share_out(&self) {
        self.team.offer(self.number, self.loot.get() - 1);
    }

    fn linger(&self, _nanos: u64, is_over: impl Fn() -> bool) -> bool {
        is_over()
    }
}

#[test]
fn scouts_lose_no_task_and_leave_nobody_waiting_for_them() {
    // Two of one group, and two groups of one block.
    for members in [[32, 33], [32, 32 + GROUP]] {
        model(2, move || {
            let team = Team::new();
            team.offer(0, 3);
            let (shared, outcomes) =
                race(2, (team, members), |(team, members), role| team.forage(members[role as usize]));
            let (team, fed) = (&shared.0, outcomes.iter().filter(|&&outcome| outcome == Outcome::Fed).count() as u32);
            assert!(fed > 0);
            assert_eq!(team.tasks.iter().map(|tasks| tasks.load(Relaxed)).sum::<u32>(), 3 - fed);
            assert_eq!(team.forage(34), Outcome::Fed);
        });
    }
}

#[test]
fn who_hears_of_a_loops_end_finds_the_counter_there_and_one_member_gets_the_last_chunk() {
    const END: u64 = 5;
    model(3, || {
        let shared = (Relay::default(), AtomicU64::new(END - 1), <[HintWord; 2]>::default());
        fn hints<'a>(words: &'a [HintWord; 2], role: u32) -> Hints<impl Fn(u32) -> &'a HintWord> {
            Hints { number: GROUP + role, words: |first| &words[(first / GROUP) as usize] }
        }
        (0..2).for_each(|role| _ = hints(&shared.2, role).flip());
        let (_, claims) = race(2, shared, |(relay, counter, words), role| {
            let linger = |is_over: &dyn Fn() -> bool| _ = is_over();
            assert!(!relay.has_reached(counter, END + 1, linger));
            relay.sign_off(hints(words, role), END, linger);
            if relay.is_settled(END) {
                assert_eq!(counter.load(Relaxed), END);
                return 0;
            }
            let has_last = counter.compare_exchange(END - 1, END, Relaxed, Relaxed).is_ok();
            relay.settle(END);
            u32::from(has_last)
        });
        assert_eq!(claims.iter().sum::<u32>(), 1);
    });
}
