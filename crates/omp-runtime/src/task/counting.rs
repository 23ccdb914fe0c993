//! Counting tasks in and out.
//!
//! A parent counts each child twice: as a `CHILD` until it completes, which is what `taskwait` waits for, and as a
//! `SUBTREE` until its record is freed. A record is freed when its task has completed and all its children's records
//! are gone. So a task can always reach its ancestors, and a task whose counts are settled has no descendant left.

use super::group::GroupRef;
use super::record::State;
use super::{Flags, Scheduler, TaskRef};
use crate::sync::counts::{CHILD, SUBTREE};
use crate::wait::channel;

/// Of the tasks that run deep in a tree, one in this many looks for finished ancestors.
pub(super) const PRUNING_INTERVAL: u32 = 512;

/// What finished tasks have to take off the counts of their parent and their group.
#[derive(Clone, Copy)]
pub(super) struct Decrement {
    parent: TaskRef,
    group: Option<GroupRef>,
    amount: u64,
    /// The thread that runs the parent or ran it, if that is known.
    parents_thread: Option<&'static Scheduler>,
}

impl Decrement {
    /// `SUBTREE` reaches the group too, which waits for whole subtrees.
    #[inline]
    fn of(task: TaskRef, amount: u64) -> Self {
        let group = if task.has(Flags::IN_GROUP) { task.group.get() } else { None };
        let parents_thread = if task.has(Flags::ADOPTED) { None } else { task.home.get() };
        Self { parent: parent_of(task), group, amount, parents_thread }
    }

    #[inline]
    fn subtrees(&self) -> u64 {
        self.amount & !(SUBTREE - 1)
    }

    #[inline]
    fn goes_with(&self, other: &Self) -> bool {
        self.parent == other.parent && self.group == other.group
    }
}

#[inline(always)]
fn parent_of(task: TaskRef) -> TaskRef {
    debug_assert!(task.has(Flags::EXPLICIT) && task.state() != State::Free);
    // SAFETY: every explicit task has a parent.
    let parent = unsafe { task.parent.get().unwrap_unchecked() };
    debug_assert!(matches!(parent.state(), State::Running | State::Closed), "a task has outlived its parent's record");
    parent
}

/// Makes `task`'s parent, which runs on this thread, and its group wait for it.
#[inline(always)]
pub(super) fn count_in(task: TaskRef) {
    let parent = parent_of(task);
    parent.near.add(CHILD | SUBTREE);
    if let Some(group) = task.group.get().filter(|group| group.owner == parent) {
        group.near.add(SUBTREE);
        task.add_flags(Flags::IN_GROUP);
    }
}

/// Ends the part of the thread that ran `task`. True if the record can be freed; if not, another thread may free it
/// at any moment.
#[inline(always)]
fn close(task: TaskRef) -> bool {
    task.advance_to(State::Closed);
    task.near.close(&task.far)
}

/// Closes a task that has yet to get its event. The event counts as one more subtree, and so keeps the record.
pub(super) fn close_until_event(task: TaskRef) {
    task.near.add(SUBTREE);
    close(task);
}

impl Scheduler {
    /// Counts out a task that this thread has just run or discarded. A thief that runs siblings in a row passes
    /// `held_back`, and writes to their parent once for all of them.
    #[inline(always)]
    pub(super) fn count_out(&self, task: TaskRef, held_back: Option<&mut Option<Decrement>>) {
        let mut decrement = Decrement::of(task, CHILD);
        if close(task) {
            decrement.amount |= SUBTREE;
            self.free(task);
        }
        if self.deliver_nearby(decrement) {
            return;
        }
        match held_back {
            Some(Some(total)) if total.goes_with(&decrement) => total.amount += decrement.amount,
            Some(slot @ None) => *slot = Some(decrement),
            _ => self.deliver(decrement),
        }
    }

    /// Counts out a task that `close_until_event` has closed, on any thread.
    pub(super) fn count_out_after_event(&self, task: TaskRef) {
        self.deliver(Decrement::of(task, CHILD));
        self.release(task, SUBTREE);
    }

    /// Whoever waits for a decrement also waits for a sibling, so only then may it be held back while that runs.
    #[inline]
    pub(super) fn deliver_unless_sibling(&self, held_back: &mut Option<Decrement>, next: TaskRef) {
        if let Some(total) = held_back.take_if(|total| !total.goes_with(&Decrement::of(next, 0))) {
            self.deliver(total);
        }
    }

    /// Delivers without atomic operations, if the parent is waiting further down this thread's stack.
    #[inline(always)]
    fn deliver_nearby(&self, decrement: Decrement) -> bool {
        // Only the thread that runs a task closes it, so this thread reads its own write.
        let is_own = decrement.parents_thread.is_some_and(|thread| std::ptr::eq(thread, self));
        if !is_own || decrement.parent.state() != State::Running {
            return false;
        }
        decrement.parent.near.subtract(decrement.amount);
        if let Some(group) = decrement.group {
            group.near.subtract(decrement.subtrees());
        }
        true
    }

    /// Delivers a decrement, and frees each closed ancestor that it was the last to keep.
    #[inline(never)]
    pub(super) fn deliver(&self, mut decrement: Decrement) {
        while !self.deliver_nearby(decrement) {
            // A subtree that is not yet counted out keeps the group from ending. One that is not due may have ended it.
            if let Some(group) = decrement.group.filter(|_| decrement.subtrees() > 0) {
                group.far.subtract(decrement.subtrees());
            }
            let parent = decrement.parent;
            if !parent.far.subtract(decrement.amount) {
                let waiter = decrement.parents_thread.map_or(channel::ALL_KEYED, |thread| channel::keyed(thread.id));
                return self.team().waits.signal.notify(waiter);
            }
            decrement = Decrement::of(parent, SUBTREE);
            self.free(parent);
        }
    }

    /// Takes `amount` off a closed task's counts, for which nobody waits.
    fn release(&self, task: TaskRef, amount: u64) {
        if task.far.subtract(amount) {
            let decrement = Decrement::of(task, SUBTREE);
            self.free(task);
            self.deliver(decrement);
        }
    }

    /// For a deep task that is about to run. Now and then it prunes its line of ancestors.
    #[cold]
    pub(super) fn tend_ancestors(&self, task: TaskRef) {
        match self.until_pruning.get() {
            0 => self.until_pruning.set(PRUNING_INTERVAL + self.prune_ancestors(task)),
            left => self.until_pruning.set(left - 1),
        }
    }

    /// For a task that ran at once and has left children, which keep its record until the next pruning.
    pub(super) fn note_lasting_ancestor(&self) {
        self.until_pruning.update(|left| left.saturating_sub(1));
    }

    /// Frees the ancestors that have completed and that only one finished child keeps, so that a chain of tasks which
    /// each start the next takes bounded memory. Gives how many ancestors are left.
    fn prune_ancestors(&self, task: TaskRef) -> u32 {
        // Others follow a line of ancestors only from a task in a queue that they hold. All lock in the same order.
        let members = (0..self.member().size()).map(|number| self.team().member(number));
        let _held: Vec<_> = members.map(|member| (member.ranked.lock(), member.queue.exclude_thieves())).collect();

        let mut line = vec![task];
        while let Some(&child) = line.last().filter(|child| child.depth.get() > self.member().implicit.depth.get()) {
            let parent = parent_of(child);
            // With no `CHILD` left the child has completed too, so it needs no node, and reads its parent no more.
            if parent.far.is_only(SUBTREE) {
                child.parent.set(parent.parent.get());
                child.add_flags(Flags::ADOPTED | parent.flags.get() & Flags::IN_GROUP);
                self.free(parent);
            } else {
                line.push(parent);
            }
        }
        // Depths must not grow with the chain either. A task that still runs elsewhere keeps its own.
        for pair in line.windows(2).rev().filter(|pair| pair[0] == task || pair[0].far.is_closed()) {
            pair[0].depth.set(pair[1].depth.get() + 1);
        }
        line.len() as u32
    }
}
