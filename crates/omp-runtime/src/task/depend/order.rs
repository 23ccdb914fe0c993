//! Who must wait for whom among tasks of several generations. Nothing here locks, or knows what a task is.
//!
//! An elder may turn up late, as the child of a task that was still running. So there are no edges: a task waits for
//! one elder at a time, and looks again when that has gone.

use crate::task::{Dependence, DependenceKind};
use smallvec::SmallVec;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;

/// A task's place in the order in which the serial program would end its tasks: after all its descendants.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Position(Arc<[u64]>);

impl Position {
    /// `serial` grows from sibling to sibling.
    pub fn new(parent: Option<&Self>, serial: u64) -> Self {
        Self(parent.map_or(&[][..], Self::path).iter().copied().chain([serial, u64::MAX]).collect())
    }

    fn path(&self) -> &[u64] {
        &self.0[..self.0.len() - 1]
    }

    fn descendants(&self) -> Range<Self> {
        Self(self.path().into())..self.clone()
    }
}

/// Two tasks may have an address at once only if both read it, or both are of its `inoutset`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Use {
    Read,
    Shared,
    Exclusive,
}

/// A use of an address, or of all memory.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Claim(Option<u64>, Use);

impl Claim {
    /// Every task with dependences has this, and so conflicts with `ALL_MEMORY`.
    pub const SOME_MEMORY: Self = Self(None, Use::Read);
    pub const ALL_MEMORY: Self = Self(None, Use::Exclusive);

    /// Tasks of a `mutexinoutset` exclude each other by running in order.
    pub fn new(&Dependence { variable, kind }: &Dependence) -> Self {
        match kind {
            DependenceKind::OutAllMemory | DependenceKind::InoutAllMemory => Self::ALL_MEMORY,
            DependenceKind::In => Self(Some(variable), Use::Read),
            DependenceKind::Inoutset => Self(Some(variable), Use::Shared),
            _ => Self(Some(variable), Use::Exclusive),
        }
    }

    fn rivals(self) -> impl Iterator<Item = Self> {
        let uses = [Use::Read, Use::Shared, Use::Exclusive].into_iter();
        uses.filter(move |&other| other != self.1 || other == Use::Exclusive).map(move |other| Self(self.0, other))
    }
}

pub(super) type Claims = SmallVec<[Claim; 3]>;

struct Unfinished<T> {
    task: T,
    claims: Claims,
    /// The elder that it waits for.
    awaited: Option<Position>,
    waiters: Vec<Position>,
}

pub(super) struct Order<T> {
    tasks: BTreeMap<Position, Unfinished<T>>,
    claims: BTreeSet<(Claim, Position)>,
    /// The tasks that wait for no elder.
    free: BTreeSet<Position>,
}

impl<T: Copy> Order<T> {
    pub fn new() -> Self {
        Self { tasks: BTreeMap::new(), claims: BTreeSet::new(), free: BTreeSet::new() }
    }

    pub fn is_empty(&self) -> bool {
        self.tasks.is_empty()
    }

    /// Enters a task that younger ones may have to wait for. It waits for nobody until `wait` is called.
    pub fn enter(&mut self, position: &Position, task: T, claims: Claims) {
        self.claims.extend(claims.iter().map(|&claim| (claim, position.clone())));
        self.free.insert(position.clone());
        self.tasks.insert(position.clone(), Unfinished { task, claims, awaited: None, waiters: Vec::new() });
    }

    /// The nearest elder with each claim that conflicts with one of the task's.
    fn rivals(&self, position: &Position) -> impl Iterator<Item = &Position> {
        let nearest = |rival| self.claims.range((rival, Position::default())..(rival, position.clone())).next_back();
        self.tasks[position].claims.iter().flat_map(|claim| claim.rivals()).filter_map(nearest).map(|(_, elder)| elder)
    }

    pub fn predecessors(&self, position: &Position) -> impl Iterator<Item = T> {
        self.rivals(position).collect::<BTreeSet<_>>().into_iter().map(|elder| self.tasks[elder].task)
    }

    /// Has the task wait for the youngest of its rivals. False if it has none.
    pub fn wait(&mut self, position: &Position) -> bool {
        let elder = self.rivals(position).max().cloned();
        elder.iter().for_each(|elder| self.task(elder).waiters.push(position.clone()));
        self.task(position).awaited.clone_from(&elder);
        _ = if elder.is_some() { self.free.remove(position) } else { self.free.insert(position.clone()) };
        elder.is_some()
    }

    fn task(&mut self, position: &Position) -> &mut Unfinished<T> {
        self.tasks.get_mut(position).expect("a task stays until it has finished")
    }

    /// Takes away the task's claims, and gives the tasks that this makes ready.
    pub fn release(&mut self, position: &Position) -> Vec<T> {
        let task = self.task(position);
        let (claims, mut waiters) = (std::mem::take(&mut task.claims), std::mem::take(&mut task.waiters));
        claims.into_iter().for_each(|claim| _ = self.claims.remove(&(claim, position.clone())));
        waiters.retain(|waiter| !self.wait(waiter));
        waiters.iter().map(|waiter| self.tasks[waiter].task).collect()
    }

    pub fn finish(&mut self, position: &Position) -> Vec<T> {
        let ready = self.release(position);
        self.tasks.remove(position);
        self.free.remove(position);
        ready
    }

    /// The task's elders that wait for nothing here, if one of its descendants waits for an elder.
    pub fn needed_by(&self, position: &Position) -> impl Iterator<Item = T> {
        let descendants = position.descendants();
        let start = descendants.start.clone();
        let mut awaited = self.tasks.range(descendants).filter_map(|(_, task)| task.awaited.as_ref());
        let end = if awaited.any(|elder| *elder < start) { start } else { Position::default() };
        self.free.range(..end).map(|elder| self.tasks[elder].task)
    }
}

#[test]
fn a_successor_waits_for_the_child_that_turns_up_late_and_for_no_other() {
    let claim = |address| Claims::from_slice(&[Claim(Some(address), Use::Exclusive)]);
    let [uncle, parent, successor] = [1, 2, 3].map(|serial| Position::new(None, serial));
    let [child, unrelated] = [4, 5].map(|serial| Position::new(Some(&parent), serial));
    let mut order = Order::new();
    let mut add = |position, name, claims| (order.enter(position, name, claims), order.wait(position)).1;
    assert!(!add(&uncle, "uncle", claim(1)) && !add(&parent, "parent", claim(2)));
    assert!(add(&successor, "successor", [claim(1), claim(2)].concat().into()));
    assert!(add(&child, "child", claim(1)) && !add(&unrelated, "unrelated", claim(3)));
    assert_eq!(order.needed_by(&parent).collect::<Vec<_>>(), ["uncle"]);
    assert_eq!(order.finish(&uncle), ["child"]);
    assert_eq!(order.needed_by(&parent).count() + order.finish(&parent).len(), 0);
    assert_eq!(order.finish(&child), ["successor"]);
}
