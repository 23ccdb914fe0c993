//! How the idle members of a large team find tasks without all queueing for the same cache lines.
//!
//! A member looks in its own group of eight. If that has nothing, the first to notice goes out as the group's scout, and
//! fetches a task for each who asks meanwhile. They wait on a line of their own, and then take from the scout. The scouts
//! of four groups, a block, treat each other in the same way. So a queue's thieves are its seven neighbours, three more
//! from its block, and one from each other block, and they take turns.
//!
//! All of this only spares traffic. Each wait has a limit, after which a member goes ahead by itself, and tasks pass
//! through the queues alone. So every access here is relaxed.

use super::hints::{GROUP, HintWord, Hints};
use super::primitives::{AtomicU8, AtomicU32};
use crossbeam_utils::CachePadded;
use std::sync::atomic::Ordering::Relaxed;

/// As many members as one steal has tasks for.
pub const BLOCK: u32 = 32;
/// Queues that a thief visits between two looks at what it is waiting for.
pub const VICTIMS: u32 = 8;
/// A scout, or a thief whose turn it is, that takes longer than this has probably lost its core.
const LONGEST_TRIP_NANOS: u64 = 16_000;
const LONGEST_TURN_NANOS: u64 = 4_000;

/// What each member keeps for its mates. Only the first member of a group or block has a use for its `Hunger`.
#[derive(Default)]
pub struct Post {
    group: CachePadded<Hunger>,
    block: CachePadded<Hunger>,
    thieves: CachePadded<Turns>,
}

/// The members of a group, or the groups of a block, that want tasks.
#[derive(Default)]
struct Hunger {
    /// A bit for each. It is zero unless a scout is out.
    askers: AtomicU8,
    /// The member that went out last.
    scout: AtomicU32,
}

/// A member that is out for others. It comes back by being dropped, when it has offered what it found.
struct Scout<'a>(&'a Hunger);

impl Hunger {
    /// The first to ask has to fetch the tasks.
    fn ask(&self, seat: u32) -> Option<Scout<'_>> {
        if self.askers.fetch_or(1 << seat, Relaxed) == 0 { Some(Scout(self)) } else { None }
    }

    fn count(&self) -> usize {
        self.askers.load(Relaxed).count_ones() as usize
    }
}

impl Drop for Scout<'_> {
    fn drop(&mut self) {
        self.0.askers.store(0, Relaxed);
    }
}

/// The thieves that have come to a member, and those that have left. Waiting here keeps them off the queue's own lines.
#[derive(Default)]
struct Turns {
    come: AtomicU32,
    gone: AtomicU32,
}

/// One member's dealings with one kind of queue.
pub trait Thief {
    fn post(&self, number: u32) -> &Post;
    /// Takes the mate's mark away if it has none.
    fn has_tasks(&self, mate: u32) -> bool;
    /// Takes tasks for `hungry` members, or as many as the mate has, and says how many it took.
    fn take(&self, mate: u32, hungry: usize) -> usize;
    /// Keeps one of the tasks that it has taken, and offers the others.
    fn share_out(&self);
    /// Spins for at most `nanos`, and says whether `is_over` ended that.
    fn linger(&self, nanos: u64, is_over: impl Fn() -> bool) -> bool;
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Outcome {
    Fed,
    /// A scout has come back, so it is worth looking again at once.
    Waited,
    /// Others were quicker, or the tasks were not for this member.
    Refused,
    NothingFound,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Reach {
    Group,
    Block,
    Team,
}

/// One attempt of an idle member to get a task.
pub struct Forage<'t, T, Words> {
    pub thief: &'t T,
    pub hints: Hints<Words>,
    pub size: u32,
}

impl<'a, T: Thief, Words: Fn(u32) -> &'a HintWord> Forage<'_, T, Words> {
    pub fn run(&self) -> Outcome {
        let number = self.hints.number;
        let nearby = self.search(Reach::Group, || 1);
        if nearby != Outcome::NothingFound {
            return nearby;
        }
        let group = &self.thief.post(number / GROUP * GROUP).group;
        match group.ask(number % GROUP) {
            Some(_scout) => self.scout_for(group),
            None if self.await_scout(group) => Outcome::Waited,
            None => self.search(Reach::Team, || 1),
        }
    }

    fn scout_for(&self, group: &Hunger) -> Outcome {
        let (number, first) = (self.hints.number, self.hints.number / BLOCK * BLOCK);
        let in_block = self.search(Reach::Block, || group.count());
        if in_block != Outcome::NothingFound || self.size <= BLOCK {
            return in_block;
        }
        let block = &self.thief.post(first).block;
        if let Some(_scout) = block.ask(number % BLOCK / GROUP) {
            block.scout.store(number, Relaxed);
            let groups = (first..self.size.min(first + BLOCK)).step_by(GROUP as usize);
            return self.search(Reach::Team, || groups.clone().map(|first| self.thief.post(first).group.count()).sum());
        }
        if !self.await_scout(block) {
            return self.search(Reach::Team, || group.count());
        }
        // The name may be an earlier scout's, even one from when the team was larger.
        let scout = block.scout.load(Relaxed);
        if scout == number || scout >= self.size || self.visit(scout, Reach::Block, || group.count()) == 0 {
            return Outcome::Refused;
        }
        self.thief.share_out();
        Outcome::Fed
    }

    fn await_scout(&self, hunger: &Hunger) -> bool {
        self.thief.linger(LONGEST_TRIP_NANOS, || hunger.count() == 0)
    }

    /// Goes from one marked mate to the next until it has a task for each of the `hungry`, and offers those.
    fn search(&self, reach: Reach, hungry: impl Fn() -> usize) -> Outcome {
        let (mut taken, mut visits) = (0, 0);
        let visit = |mate| {
            if mate == self.hints.number || !self.thief.has_tasks(mate) {
                return None;
            }
            visits += 1;
            taken += self.visit(mate, reach, || hungry().saturating_sub(taken));
            (visits == VICTIMS || taken >= hungry().max(1)).then_some(())
        };
        match reach {
            Reach::Group => self.hints.find_within(GROUP, self.size, visit),
            Reach::Block => self.hints.find_within(BLOCK, self.size, visit),
            Reach::Team => self.hints.find(self.size, visit),
        };
        match (taken, visits) {
            (0, 0) => Outcome::NothingFound,
            (0, _) => Outcome::Refused,
            _ => {
                self.thief.share_out();
                Outcome::Fed
            }
        }
    }

    /// Takes tasks from a mate, in turn with its other thieves.
    fn visit(&self, mate: u32, reach: Reach, hungry: impl Fn() -> usize) -> usize {
        let turns = &self.thief.post(mate).thieves;
        // Word of its turn is slow to reach a distant thief, so that starts while the one before it is still there.
        let (place, overlap) = (turns.come.fetch_add(1, Relaxed), i32::from(reach != Reach::Group));
        loop {
            // Counting now fetches the lines, so that it costs little in the turn itself.
            let (gone, hungry) = (turns.gone.load(Relaxed), hungry());
            let is_due = place.wrapping_sub(gone) as i32 <= overlap;
            if is_due || !self.thief.linger(LONGEST_TURN_NANOS, || turns.gone.load(Relaxed) != gone) {
                let taken = self.thief.take(mate, hungry.max(1));
                turns.gone.fetch_add(1, Relaxed);
                return taken;
            }
        }
    }
}
