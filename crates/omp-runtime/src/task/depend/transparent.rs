//! Transparent tasks, whose children's dependences reach beyond their siblings.
//!
//! A table knows only one task's children, and has no lock. So once a task has a transparent child, its children with
//! dependences form a *family*, with those of its transparent descendants, and one [`Order`] under a lock serves them
//! all. The table takes over again when the family is empty.
//!
//! The standard exports a task's children only to its successors, and a task without dependences has none. Programs
//! expect it all the same, so such a task *holds back* its younger relatives with dependences while it makes its
//! children. No valid program may hang on that, so a wait that could be for such a hold lifts them all.

use super::order::{Claim, Claims, Order, Position};
use super::{Mention, Node, NodeRef, Table};
use crate::events::{self, EMIT};
use crate::os::lock;
use crate::sync::successors::Edge;
use crate::task::detach::offer_to_team;
use crate::task::{Dependence, DependenceKind, Flags, MemberTasks, Scheduler, TaskRef};
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeSet;
use std::ptr::NonNull;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

pub(super) struct Family {
    order: Order<NodeRef>,
    serial: u64,
    holders: BTreeSet<Position>,
}

// SAFETY: a node is alive while it is in the order, and its task is only read.
unsafe impl Send for Family {}

/// A task in a family, which knows it by its node.
#[repr(C)]
struct Relative {
    node: Node,
    family: Arc<Mutex<Family>>,
    position: Position,
}

impl Relative {
    fn create(family: &Arc<Mutex<Family>>, position: &Position) -> NodeRef {
        let relative = Self { node: Node::default(), family: family.clone(), position: position.clone() };
        NodeRef(NonNull::from(Box::leak(Box::new(relative))).cast())
    }

    /// For the thread that runs `task`.
    fn of(task: &TaskRef) -> Option<&Self> {
        // SAFETY: `join` has set both the flag and the node, which lives until the task completes.
        task.node.get().filter(|_| task.has(Flags::IN_FAMILY)).map(|node| unsafe { node.0.cast().as_ref() })
    }
}

/// Whether the family, and not the table, orders this child of the current task.
#[inline(always)]
pub(in crate::task) fn is_relative(scheduler: &Scheduler, task: TaskRef, dependences: &[Dependence]) -> bool {
    let parent = scheduler.task();
    let has_family =
        || parent.has_table() && scheduler.with_table(|table| table.family.is_some() && table.keep_family());
    task.has(Flags::TRANSPARENT) || !dependences.is_empty() && (parent.has(Flags::TRANSPARENT) || has_family())
}

impl Table {
    /// Lets go of an empty family, which nobody else can add to. True if one is left.
    #[cold]
    fn keep_family(&mut self) -> bool {
        self.family.take_if(|family| lock(family).order.is_empty());
        self.family.is_some()
    }

    /// Starts a family with a stand-in for each unfinished task of the table, which follows that task as a successor.
    fn found_family(&mut self) -> Arc<Mutex<Family>> {
        let mut claims = FxHashMap::<u64, Claims>::default();
        let mut note = |set: &[Mention], claim| {
            set.iter().filter(|it| it.is_unfinished()).for_each(|it| claims.entry(it.1).or_default().push(claim));
        };
        note(self.everything.as_slice(), Claim::ALL_MEMORY);
        for (variable, entry) in std::mem::take(&mut self.entries) {
            note(&entry.current, Claim::new(&Dependence { variable, kind: entry.kind }));
            note(&entry.previous, Claim::new(&Dependence { variable, kind: DependenceKind::Inout }));
        }
        let shared =
            Arc::new(Mutex::new(Family { order: Order::new(), serial: self.serial, holders: BTreeSet::new() }));
        let mut family = lock(&shared);
        for elder in self.nodes.iter().filter(|node| !node.successors.is_closed()) {
            let position = Position::new(None, elder.serial.get());
            let stand_in = Relative::create(&shared, &position);
            // Relaxed: published by the edge.
            stand_in.pending.store(1, Relaxed);
            stand_in.edges.borrow_mut().push(Edge::new(stand_in));
            // SAFETY: the edge stays in place until `leave` has had the lock that this thread holds.
            if unsafe { elder.successors.add(&stand_in.edges.borrow()[0]) } {
                let mut claims = claims.remove(&elder.serial.get()).unwrap_or_default();
                claims.push(Claim::SOME_MEMORY);
                family.order.enter(&position, *elder, claims);
            } else {
                // SAFETY: `create` has just leaked it, and nobody else knows of it.
                drop(unsafe { Box::from_raw(stand_in.0.cast::<Relative>().as_ptr()) });
            }
        }
        drop(family);
        self.family.insert(shared).clone()
    }
}

/// Puts a child of the current task in its family. True if it is ready; otherwise it may be gone at once.
#[cold]
pub(in crate::task) fn join(scheduler: &Scheduler, task: TaskRef, dependences: &[Dependence]) -> bool {
    let parent = scheduler.task();
    let parent = Relative::of(&parent).filter(|_| parent.has(Flags::TRANSPARENT));
    let shared = childrens_family(scheduler).unwrap_or_else(|| scheduler.with_table(Table::found_family));
    let mut family = lock(&shared);
    family.serial += 1;
    let position = Position::new(parent.map(|parent| &parent.position), family.serial);
    let node = Relative::create(&shared, &position);
    node.task.set(Some(task));
    node.is_undeferred.set(task.has(Flags::UNDEFERRED));
    task.node.set(Some(node));
    task.add_flags(Flags::HAS_NODE | Flags::IN_FAMILY);
    if dependences.is_empty() {
        task.add_flags(Flags::HOLDS_BACK);
        family.order.enter(&position, node, Claims::from_slice(&[Claim::ALL_MEMORY]));
        family.holders.insert(position);
        return true;
    }
    family.order.enter(&position, node, dependences.iter().map(Claim::new).chain([Claim::SOME_MEMORY]).collect());
    if events::wants_edges() {
        // The lock keeps them from completing.
        let sources = family.order.predecessors(&position).filter_map(|elder| elder.task.get());
        sources.for_each(|source| _ = EMIT.task_dependence(&source.tool.data, &task.tool.data));
    }
    !family.order.wait(&position)
}

/// Takes a task that has completed, or its stand-in, out of its family.
///
/// # Safety
/// `node` is that of a [`Relative`], and is not used again.
#[cold]
pub(super) unsafe fn leave(scheduler: &Scheduler, node: NodeRef) {
    let relative = node.0.cast::<Relative>();
    // SAFETY: the caller's contract.
    let Relative { family, position, .. } = unsafe { relative.as_ref() };
    let mut family = lock(family);
    family.holders.remove(position);
    let ready = family.order.finish(position);
    drop(family);
    // SAFETY: `create` has leaked it, and the family no longer knows of it.
    drop(unsafe { Box::from_raw(relative.as_ptr()) });
    offer(scheduler, ready);
}

/// For the current task, whose code has run.
#[cold]
pub(in crate::task) fn stop_holding_back(scheduler: &Scheduler) {
    let ready = Relative::of(&scheduler.task()).map(|it| lock(&it.family).order.release(&it.position));
    offer(scheduler, ready.unwrap_or_default());
}

/// Lifts all holds in the family of the current task's children, if they have one.
#[cold]
pub(in crate::task) fn lift_holds(scheduler: &Scheduler) {
    let Some(shared) = childrens_family(scheduler) else { return };
    let mut family = lock(&shared);
    // The eldest first, so that a waiter does not move from each to the next.
    let holders = std::mem::take(&mut family.holders);
    let ready = holders.iter().flat_map(|holder| family.order.release(holder)).collect();
    drop(family);
    offer(scheduler, ready);
}

fn childrens_family(scheduler: &Scheduler) -> Option<Arc<Mutex<Family>>> {
    let task = scheduler.task();
    if task.has(Flags::TRANSPARENT) {
        Relative::of(&task).map(|relative| relative.family.clone())
    } else {
        task.has_table().then(|| scheduler.with_table(|table| table.family.clone()))?
    }
}

fn offer(scheduler: &Scheduler, ready: Vec<NodeRef>) {
    ready.into_iter().for_each(|node| scheduler.make_ready(node, &|task| offer_to_team(scheduler.member(), task)));
}

/// An elder for a thread to run on top of `waiting`, a transparent task whose descendants wait for elders.
///
/// Every member may be in such a wait, so this cannot be left to the others. An elder never waits for a younger task,
/// so none can need the task that it buries.
#[cold]
pub(in crate::task) fn needed_elder(scheduler: &Scheduler, waiting: TaskRef) -> Option<TaskRef> {
    lift_holds(scheduler);
    let (relative, member) = (Relative::of(&waiting)?, scheduler.member());
    // The lock keeps the elders' records from being used for other tasks.
    let family = lock(&relative.family);
    let needed = family.order.needed_by(&relative.position);
    let elders: FxHashSet<_> = needed.filter_map(|node| node.task.get()).map(TaskRef::address).collect();
    if elders.is_empty() {
        return None;
    }
    let mut mates = (0..member.size()).map(|number| member.team().member(number));
    mates.find_map(|mate| {
        spill_queue(mate);
        mate.change_ranked(|tasks| tasks.oldest(|task| elders.contains(&task.address())))
    })
}

/// Moves a member's tasks from its deque, which gives only its ends, to its ranked list, which can be searched.
fn spill_queue(member: &MemberTasks) {
    while !member.queue.is_surely_empty() {
        let mut tasks = Vec::new();
        member.queue.steal(true, |task| {
            tasks.push(TaskRef(task));
            true
        });
        if tasks.is_empty() {
            return;
        }
        member.push_ranked(&tasks);
        member.team().call_for_help();
    }
}
