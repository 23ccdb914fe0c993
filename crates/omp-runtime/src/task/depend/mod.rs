//! Dependences between sibling tasks.
//!
//! The table belongs to the parent, so it needs no lock. It also owns the graph's nodes and reuses them: a mention of
//! a node carries the node's serial number, and one whose number is out of date stands for a task that has finished.

mod backlog;
mod exclusive;
mod order;
pub(super) mod transparent;

pub(super) use backlog::limit_backlog;

use super::{Dependence, DependenceKind, Flags, Scheduler, SchedulingPoint, TaskRef, report};
use crate::events::{self, CallSite, EMIT, Wait};
use crate::sync::guard::Guard;
use crate::sync::successors::{Edge, Successors};
use crate::wait::channel;
use exclusive::{Exclusive, Taken};
use ompt::{State, TaskStatus};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::ptr::NonNull;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::sync::{Arc, Mutex};

#[derive(Default)]
#[repr(align(64))]
pub(crate) struct Node {
    pub successors: Successors<NodeRef>,
    /// Predecessors that have not finished.
    pending: AtomicU32,
    /// Its creator waits to run it, and is told through `is_ready`.
    is_undeferred: Cell<bool>,
    is_ready: AtomicBool,
    /// Keeps the task from finishing while a tool is told of an edge from it.
    reporting: Guard,
    pub task: Cell<Option<TaskRef>>,
    /// The `mutexinoutset` addresses that it needs for itself.
    exclusive: RefCell<Option<Box<Exclusive>>>,
    serial: Cell<u64>,
    /// The serial number of the last node that was found to depend on it.
    last_successor: Cell<u64>,
    edges: RefCell<SmallVec<[Edge<NodeRef>; 3]>>,
}

/// A node of a table that is alive, as it is while any child of its task is.
#[derive(Clone, Copy)]
pub(crate) struct NodeRef(NonNull<Node>);

impl std::ops::Deref for NodeRef {
    type Target = Node;

    #[inline]
    fn deref(&self) -> &Node {
        // SAFETY: the type's invariant.
        unsafe { self.0.as_ref() }
    }
}

#[derive(Clone, Copy)]
struct Mention(NodeRef, u64);

impl Mention {
    #[inline]
    fn is_unfinished(&self) -> bool {
        self.0.serial.get() == self.1 && !self.0.successors.is_closed()
    }
}

/// The last two sets of tasks that named an address. Those of one set may run side by side.
struct Entry {
    kind: DependenceKind,
    current: SmallVec<[Mention; 2]>,
    previous: SmallVec<[Mention; 2]>,
}

#[derive(Default)]
pub(super) struct Table {
    entries: FxHashMap<u64, Entry>,
    /// The number of entries at which the finished ones are swept out.
    sweep_at: usize,
    /// The last task that named `omp_all_memory`.
    everything: Option<Mention>,
    nodes: VecDeque<NodeRef>,
    serial: u64,
    taken: Option<Taken>,
    backlog: backlog::Backlog,
    /// While there is one, it orders the new tasks.
    family: Option<Arc<Mutex<transparent::Family>>>,
}

impl Drop for Table {
    fn drop(&mut self) {
        // SAFETY: `free_node` leaked them, and all their tasks have finished.
        self.nodes.drain(..).for_each(|node| drop(unsafe { Box::from_raw(node.0.as_ptr()) }));
    }
}

/// Tables of finished tasks, for the next ones. What they hold is all out of date, and so harmless.
#[derive(Default)]
#[allow(clippy::vec_box, reason = "a task keeps its table behind one pointer")]
pub(super) struct SpareTables(RefCell<Vec<Box<Table>>>);

impl SpareTables {
    pub(super) fn keep(&self, table: Option<Box<Table>>) {
        let mut tables = self.0.borrow_mut();
        // Out-of-date entries pile up with each use, so tables that have grown are dropped. One may be larger, so that
        // a program that builds a graph in each of its regions does not allocate it anew.
        let most = if tables.is_empty() { 2048 } else { 64 };
        if let Some(mut table) = table.filter(|table| tables.len() < 32 && table.is_within(most)) {
            (table.backlog, table.family) = Default::default();
            tables.push(table);
        }
    }

    #[inline(never)]
    fn take(&self) -> Box<Table> {
        self.0.borrow_mut().pop().unwrap_or_default()
    }

    pub fn clear(&self) {
        self.0.take();
    }
}

impl Table {
    /// Whether it has at most `most` nodes and addresses, and not many edges for each.
    fn is_within(&self, most: usize) -> bool {
        let edges = || self.nodes.iter().map(|node| node.edges.borrow().capacity());
        let mentions = || self.entries.values().map(|entry| entry.current.capacity() + entry.previous.capacity());
        self.nodes.len() <= most
            && self.entries.capacity() <= most
            && edges().chain(mentions()).sum::<usize>() <= 16 * most
    }

    /// A node whose task has finished, or a new one. At most `unfinished` are in use.
    #[inline]
    fn free_node(&mut self, unfinished: impl FnOnce() -> u32) -> NodeRef {
        let has_spare = self.nodes.front().is_some_and(|oldest| oldest.successors.is_closed())
            || self.nodes.len() > 2 * unfinished() as usize + 2;
        let node = loop {
            match if has_spare { self.nodes.pop_front() } else { None } {
                Some(node) if !node.successors.is_closed() => self.nodes.push_back(node),
                Some(node) => break node,
                None => break NodeRef(Box::leak(Box::<Node>::default()).into()),
            }
        };
        self.nodes.push_back(node);
        self.serial += 1;
        node.serial.set(self.serial);
        // A task does not depend on itself.
        node.last_successor.set(self.serial);
        node.successors.reopen();
        node
    }

    /// Enters `node` under each address, and lists the unfinished nodes that it must follow.
    #[inline]
    fn enter(&mut self, node: NodeRef, dependences: &[Dependence], predecessors: &mut SmallVec<[NodeRef; 8]>) {
        let me = Mention(node, self.serial);
        let mut follow = |set: &[Mention]| {
            let is_new = |mention: &&Mention| mention.is_unfinished() && mention.0.last_successor.replace(me.1) != me.1;
            set.iter().filter(is_new).for_each(|mention| predecessors.push(mention.0));
        };
        follow(self.everything.as_slice());
        for &Dependence { variable, kind } in dependences {
            if matches!(kind, DependenceKind::OutAllMemory | DependenceKind::InoutAllMemory) {
                std::mem::take(&mut self.entries).values().for_each(|entry| follow(&entry.current));
                self.everything = Some(me);
                continue;
            }
            let entry = self.entries.entry(variable).or_insert_with(|| Entry {
                kind: DependenceKind::Inout,
                current: SmallVec::new(),
                previous: SmallVec::new(),
            });
            // Tasks that wait for nothing else lose nothing by excluding each other in order, which needs no lock.
            let may_chain = dependences.len() == 1 && entry.kind != kind && !events::wants_edges();
            let kind = if kind == DependenceKind::Mutexinoutset && may_chain { DependenceKind::Inout } else { kind };
            if matches!(kind, DependenceKind::Out | DependenceKind::Inout) {
                follow(&entry.current);
                entry.current.clear();
            } else if kind == entry.kind {
                follow(&entry.previous);
                if entry.current.len() == entry.current.capacity() {
                    entry.current.retain(|mention| mention.is_unfinished());
                    entry.current.reserve(entry.current.len());
                }
            } else {
                follow(&entry.current);
                std::mem::swap(&mut entry.current, &mut entry.previous);
                entry.current.clear();
            }
            entry.kind = kind;
            entry.current.push(me);
            if kind == DependenceKind::Mutexinoutset {
                let new = || {
                    Box::new(Exclusive {
                        addresses: SmallVec::new(),
                        taken: self.taken.get_or_insert_default().clone(),
                    })
                };
                node.exclusive.borrow_mut().get_or_insert_with(new).addresses.push(variable);
            }
        }
        if self.entries.len() > self.sweep_at {
            self.sweep();
        }
    }

    #[cold]
    fn sweep(&mut self) {
        self.entries.retain(|_, entry| entry.current.iter().any(Mention::is_unfinished));
        self.sweep_at = 2 * self.entries.len() + 1024;
    }
}

impl Scheduler {
    #[inline(always)]
    fn with_table<T>(&self, change: impl FnOnce(&mut Table) -> T) -> T {
        let parent = self.task();
        let mut table = parent.table.take().unwrap_or_else(|| self.spare_tables.take());
        let result = change(&mut table);
        parent.table.set(Some(table));
        result
    }

    /// Puts a child of the current task in the graph. True if it is ready; otherwise it may be gone at once.
    #[inline]
    pub(super) fn add_dependences(&self, task: TaskRef, dependences: &[Dependence]) -> bool {
        let (parent, mut predecessors) = (self.task(), SmallVec::new());
        let node = self.with_table(|table| {
            let node = table.free_node(|| parent.near.children(&parent.far));
            table.enter(node, dependences, &mut predecessors);
            node
        });
        task.node.set(Some(node));
        node.is_undeferred.set(task.has(Flags::UNDEFERRED));
        task.add_flags(Flags::HAS_NODE);
        node.task.set(Some(task));
        // Relaxed, both: published by the edges.
        node.is_ready.store(false, Relaxed);
        node.pending.store(predecessors.len() as u32, Relaxed);

        let mut edges = node.edges.borrow_mut();
        edges.clear();
        edges.extend(predecessors.iter().map(|_| Edge::new(node)));
        let is_reported = events::wants_edges();
        let mut finished = 0;
        for (predecessor, edge) in predecessors.iter().zip(edges.iter()) {
            let _held = is_reported.then(|| predecessor.reporting.hold());
            if let Some(source) = predecessor.task.get().filter(|_| is_reported && !predecessor.successors.is_closed())
            {
                EMIT.task_dependence(&source.tool.data, &task.tool.data);
            }
            // SAFETY: the edges stay in place until the node is reused, which is after its task has run.
            finished += u32::from(!unsafe { predecessor.successors.add(edge) });
        }
        // AcqRel: see `release_successors`.
        let is_free = finished == predecessors.len() as u32
            || finished > 0 && node.pending.fetch_sub(finished, AcqRel) == finished;
        is_free && (!node.has_exclusive() || node.take_exclusive())
    }

    /// Calls `offer` with each deferred task that has become ready.
    #[inline(never)]
    pub(super) fn release_successors(&self, task: TaskRef, offer: impl Fn(TaskRef)) {
        let Some(node) = task.node.get() else { return };
        if task.has(Flags::IN_FAMILY) {
            // SAFETY: the flag says what the node is, and a task completes once.
            return unsafe { transparent::leave(self, node) };
        }
        if node.has_exclusive() {
            node.give_exclusive().into_iter().for_each(|waiter| self.make_ready(waiter, &offer));
        }
        let held = events::wants_edges().then(|| node.reporting.hold());
        let successors = node.successors.close();
        drop(held);
        for successor in successors {
            // Acquire and AcqRel: the last predecessor to finish has seen what the others wrote.
            let is_last = successor.pending.load(Acquire) == 1 || successor.pending.fetch_sub(1, AcqRel) == 1;
            if is_last && (!successor.has_exclusive() || successor.take_exclusive()) {
                self.make_ready(successor, &offer);
            }
        }
    }

    #[inline]
    fn make_ready(&self, node: NodeRef, offer: &impl Fn(TaskRef)) {
        let Some(task) = node.task.get() else {
            // SAFETY: only a family's stand-in has no task, and it has one predecessor.
            return unsafe { transparent::leave(self, node) };
        };
        if node.is_undeferred.get() {
            let waiter = task.home.get().map_or(channel::ALL, |home| channel::keyed(home.id));
            // Release: the waiter sees what its predecessors wrote.
            node.is_ready.store(true, Release);
            self.team().waits.signal.notify(waiter);
        } else {
            offer(task);
        }
    }

    /// For a sibling of a task that has just ended here, which the current task may therefore run too.
    #[inline]
    pub(super) fn offer_sibling(&self, task: TaskRef) {
        self.member().offer(task.prefetched(), self.task());
    }

    /// Waits until an undeferred task may run.
    pub(super) fn await_dependences(
        &'static self,
        point: SchedulingPoint,
        task: TaskRef,
        dependences: &[Dependence],
        site: CallSite,
    ) {
        let is_ready = if transparent::is_relative(self, task, dependences) {
            transparent::join(self, task, dependences)
        } else {
            let needs_node = !dependences.is_empty() && (task.has(Flags::DETACHED) || self.task().has_children());
            !needs_node || self.add_dependences(task, dependences)
        };
        if !is_ready && let Some(node) = task.node.get() {
            // Acquire: pairs with `make_ready`.
            self.await_descendants(
                point,
                || Wait::on(task.0.as_ptr(), State::WaitTaskwait, site),
                || node.is_ready.load(Acquire),
            );
        }
    }

    /// `taskwait` with dependences.
    pub fn taskwait_for(&'static self, dependences: &[Dependence], site: CallSite) {
        let _frame = events::enter_frame(self, site);
        // SAFETY: its function is never called.
        let (stand_in, point) = unsafe { self.new_task(0, 0, Flags::empty()) }.generate();
        stand_in.flags.set(Flags::TASKWAIT | Flags::UNDEFERRED | Flags::MERGEABLE);
        let is_observed = events::is_observed();
        if is_observed {
            report::created(self, stand_in, true, dependences, site);
        }
        // The program may run an undeferred task next, which no member of the same set may overlap.
        let ordered = |kind| if kind == DependenceKind::Mutexinoutset { DependenceKind::Inout } else { kind };
        let dependences: SmallVec<[_; 8]> =
            dependences.iter().map(|&it| Dependence { kind: ordered(it.kind), ..it }).collect();
        self.await_dependences(point, stand_in, &dependences, site);
        if is_observed {
            EMIT.task_schedule(&stand_in.tool.data, TaskStatus::TaskwaitComplete, None);
        }
        if stand_in.has(Flags::HAS_NODE) {
            self.release_successors(stand_in, |ready| self.offer_sibling(ready));
        }
        self.free(stand_in);
    }
}
