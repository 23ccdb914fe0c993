//! How tasks reach idle members. The steps are those of `task/search.rs`, over the runtime's own queues and hints.

use crate::machine::{self, LONG_AFTER, Path, spin_until};
use crate::sync::deque::Deque;
use crate::sync::hints::{GROUP, HintWord, Hints, Mark, head_start_nanos};
use crate::sync::ranked::{Ranked, Waiting};
use crate::sync::signal::{Channels, Signal};
use crossbeam_utils::CachePadded;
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
        self.member(number).mark.set(self.size(), || self.hints(number).flip());
    }

    /// Waits until the hints lead to a mate that `has_tasks`. Other cores may get there first.
    fn victim(&self, number: u32, seen: &mut Option<(u64, u64)>, has_tasks: impl Fn(u32) -> bool) -> Option<u32> {
        spin_until(|| self.member(0).word.has_marks());
        let hints = self.hints(number);
        let nearest = hints.find(self.size(), |mate| (mate != number).then_some(mate));
        let head_start = nearest.map_or(0, |mate| head_start_nanos(number, mate));
        let (since, _) =
            *seen.insert(seen.filter(|&(_, before)| before <= head_start).unwrap_or((machine::now(), head_start)));
        let is_early = machine::now() - since < head_start;
        let victim = if is_early {
            None
        } else {
            hints.find(self.size(), |mate| (mate != number && has_tasks(mate)).then_some(mate))
        };
        machine::spend(if victim.is_some() { SEARCH_NANOS } else { RETREAT_NANOS });
        victim
    }

    /// Takes a mate's mark away if its queue is empty, and says whether it has tasks.
    fn check_queue(&self, mate: u32) -> bool {
        let Member { queue, mark, .. } = self.member(mate);
        if self.size() > GROUP {
            mark.withdraw(|| queue.is_surely_empty(), || self.hints(mate).flip());
        }
        !queue.is_surely_empty()
    }

    /// Returns when this member has a task.
    fn steal(&self, number: u32) {
        let (mut loot, mut seen) = (0, None);
        while loot == 0 {
            let victim = self.victim(number, &mut seen, |mate| self.check_queue(mate));
            if let Some(victim) = victim.filter(|&victim| self.check_queue(victim)) {
                self.member(victim).queue.steal(false, |_| {
                    loot += 1;
                    true
                });
                self.check_queue(victim);
            }
        }
        self.offer(number, loot - 1);
    }
}

/// Until each member has one of the tasks that member 0 made.
pub fn stealing(size: u32) -> Path {
    let team = Team::new(size);
    let all = machine::run(size, move |number| {
        if number == 0 {
            team.offer(0, size - 1);
        }
        machine::wait_until(LONG_AFTER);
        if number > 0 {
            team.steal(number);
        }
    });
    all.since_long_after()
}

/// The same for tasks with a priority.
pub fn priorities(size: u32) -> Path {
    let team = Team::new(size);
    let all = machine::run(size, move |number| {
        let push = |count| {
            let push_all = |list: &mut Waiting<()>| (0..count).for_each(|_| list.push(1, ()));
            team.member(number).ranked.change(push_all, || team.hints(number).flip());
        };
        let (mut loot, mut seen) = (usize::from(number == 0), None);
        if number == 0 {
            push(size as usize - 1);
        }
        machine::wait_until(LONG_AFTER);
        while loot == 0 {
            if let Some(victim) = team.victim(number, &mut seen, |_| true) {
                let ranked = &team.member(victim).ranked;
                if ranked.top_priority() > 0 {
                    loot = ranked.change(|list| list.half(LOOT, |()| true).count(), || team.hints(victim).flip());
                }
            }
        }
        if loot > 1 {
            push(loot - 1);
        }
    });
    all.since_long_after()
}

/// Until a task that member 0 makes is with one of its mates, who all sleep.
pub fn waking(size: u32) -> Path {
    const TASKS: Channels = Channels(1);
    let (team, signal) = (Team::new(size), Signal::default());
    let all = machine::run(size, move |number| {
        if number > 0 {
            signal.sleep(signal.announce(TASKS), TASKS, None);
            return team.steal(number);
        }
        machine::wait_until(LONG_AFTER);
        team.offer(0, 1);
        signal.notify_one(TASKS, Channels(2));
    });
    all.since_long_after()
}
