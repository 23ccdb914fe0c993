//! How tasks reach idle members. The steps are those of `task/search.rs` and `task/forage.rs`, over the runtime's
//! own queues, hints and scouts.

use crate::machine::{self, LONG_AFTER, Path, spin_until};
use crate::sync::deque::Deque;
use crate::sync::hints::{GROUP, HintWord, Hints, Mark};
use crate::sync::ranked::{Ranked, Waiting};
use crate::sync::scouts::{Forage, Outcome, Post, Thief};
use crate::sync::signal::{Channels, Signal};
use crossbeam_utils::CachePadded;
use std::cell::Cell;
use std::ptr::NonNull;

const LOOT: usize = 32;
/// A search that misses no cache still takes time.
const SEARCH_NANOS: u64 = 10;
const RETREAT_NANOS: u64 = 500;
pub type Queue = Deque<u8, 512, LOOT>;

#[derive(Default)]
struct Member {
    queue: Queue,
    mark: CachePadded<Mark>,
    word: CachePadded<HintWord>,
    ranked: CachePadded<Ranked<()>>,
    post: Post,
}

struct Team(Vec<Member>);

impl Team {
    fn new(size: u32) -> Self {
        Self((0..size).map(|_| Member::default()).collect())
    }

    fn size(&self) -> u32 {
        self.0.len() as u32
    }

    fn member(&self, number: u32) -> &Member {
        &self.0[number as usize]
    }

    fn hints<'a>(&'a self, number: u32) -> Hints<impl Fn(u32) -> &'a HintWord> {
        Hints { number, words: |first| &*self.member(first).word }
    }

    fn offer(&self, number: u32, count: u32) {
        if count == 0 {
            return;
        }
        assert!(self.member(number).queue.push_all(&vec![NonNull::dangling(); count as usize]));
        self.member(number).mark.set(self.size(), || _ = self.hints(number).flip());
    }

    fn offer_ranked(&self, number: u32, count: u32) {
        if count > 0 {
            self.change_ranked(number, |list| (0..count).for_each(|_| list.push(1, ())));
        }
    }

    fn change_ranked<T>(&self, number: u32, change: impl FnOnce(&mut Waiting<()>) -> T) -> T {
        self.member(number).ranked.change(change, || _ = self.hints(number).flip())
    }

    /// Returns when this member has a task.
    fn steal(&self, number: u32, wants_ranked: bool) {
        let thief = IdleMember { team: self, number, wants_ranked, loot: Cell::new(0) };
        while thief.loot.get() == 0 {
            spin_until(|| self.member(0).word.has_marks());
            let outcome = if self.size() > GROUP { thief.forage() } else { thief.take_half() };
            if matches!(outcome, Outcome::Refused | Outcome::NothingFound) {
                machine::spend(RETREAT_NANOS);
            }
        }
    }
}

/// It has run no stolen task yet.
struct IdleMember<'a> {
    team: &'a Team,
    number: u32,
    wants_ranked: bool,
    loot: Cell<usize>,
}

impl IdleMember<'_> {
    fn take_share(&self, mate: u32, insist: bool, share: impl Fn(usize) -> usize) -> usize {
        let before = self.loot.get();
        if self.wants_ranked {
            let count = self.team.change_ranked(mate, |list| list.most_urgent(share(list.len()), |()| true).count());
            self.loot.set(before + count);
        } else {
            self.team.member(mate).queue.steal_some(insist, share, |_| {
                self.loot.update(|loot| loot + 1);
                true
            });
        }
        self.loot.get() - before
    }

    fn forage(&self) -> Outcome {
        machine::spend(SEARCH_NANOS);
        Forage { thief: self, hints: self.team.hints(self.number), size: self.team.size() }.run()
    }

    /// The way of a small team.
    fn take_half(&self) -> Outcome {
        let victim = |mate| (mate != self.number && self.has_tasks(mate)).then_some(mate);
        let Some(victim) = self.team.hints(self.number).find(self.team.size(), victim) else {
            return Outcome::NothingFound;
        };
        machine::spend(SEARCH_NANOS);
        if !self.has_tasks(victim) || self.take_share(victim, false, |length| length.div_ceil(2)) == 0 {
            return Outcome::Waited;
        }
        self.share_out();
        Outcome::Fed
    }
}

impl Thief for IdleMember<'_> {
    fn post(&self, number: u32) -> &Post {
        &self.team.member(number).post
    }

    fn has_tasks(&self, mate: u32) -> bool {
        let Member { queue, mark, ranked, .. } = self.team.member(mate);
        if self.wants_ranked {
            return ranked.len() > 0;
        }
        if self.team.size() > GROUP {
            if queue.len() > 0 {
                return true;
            }
            mark.withdraw(|| queue.is_surely_empty(), || _ = self.team.hints(mate).flip());
        }
        !queue.is_surely_empty()
    }

    fn take(&self, mate: u32, hungry: usize) -> usize {
        self.take_share(mate, true, |length| hungry.min(LOOT - self.loot.get()).min(length))
    }

    fn share_out(&self) {
        let rest = self.loot.get() as u32 - 1;
        if self.wants_ranked { self.team.offer_ranked(self.number, rest) } else { self.team.offer(self.number, rest) }
    }

    fn linger(&self, nanos: u64, is_over: impl Fn() -> bool) -> bool {
        machine::linger(nanos, is_over)
    }
}

/// Until each member has one of the tasks that member 0 made.
fn spreading(size: u32, are_ranked: bool) -> Path {
    let team = Team::new(size);
    let all = machine::run(size, move |number| {
        if number == 0 {
            if are_ranked { team.offer_ranked(0, size - 1) } else { team.offer(0, size - 1) }
        }
        machine::wait_until(LONG_AFTER);
        if number > 0 {
            team.steal(number, are_ranked);
        }
    });
    all.since_long_after()
}

pub fn stealing(size: u32) -> Path {
    spreading(size, false)
}

pub fn priorities(size: u32) -> Path {
    spreading(size, true)
}

/// Until a task that member 0 makes is with one of its mates, who all sleep.
pub fn waking(size: u32) -> Path {
    const TASKS: Channels = Channels(1);
    let (team, signal) = (Team::new(size), Signal::default());
    let all = machine::run(size, move |number| {
        if number > 0 {
            signal.sleep(signal.announce(TASKS), TASKS, None);
            return team.steal(number, false);
        }
        machine::wait_until(LONG_AFTER);
        team.offer(0, 1);
        signal.notify_one(TASKS, Channels(2));
    });
    all.since_long_after()
}
