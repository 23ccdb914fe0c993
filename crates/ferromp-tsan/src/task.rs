//! The orders between tasks: creation, dependences, task waits, groups and events.

use crate::backstage;
use crate::dependences::{Access, Table};
use crate::region::{Phase, Region};
use crate::sanitizer::Clock;
use ompt::{Dependence, TaskFlags};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

/// What a task's children inherit.
#[derive(Clone, Default)]
struct Surroundings {
    region: Arc<Region>,
    phase: Phase,
    /// Only the innermost taskgroup. Its owner waits for it, and so passes its tasks on to the next.
    group: Option<Arc<Clock>>,
}

/// An explicit task, from its creation to its completion.
pub struct Task {
    /// The return address of the construct.
    pub code: usize,
    pub is_deferred: bool,
    creation: Clock,
    surroundings: Surroundings,
    /// What a `taskwait` of its parent acquires.
    siblings: Arc<Clock>,
    accesses: OnceLock<Vec<Access>>,
    is_half_done: AtomicBool,
}

impl Task {
    /// Orders the current fiber after all that the task has waited for. Gives the task as a parent.
    pub fn begin(&self) -> Parent {
        self.creation.acquire();
        self.accesses().iter().for_each(Access::begin);
        Parent::within(self.surroundings.clone())
    }

    /// Orders all that waits for the task after the current fiber: at the end of its code, and at its event.
    pub fn complete(&self) {
        let Surroundings { region, phase, group } = &self.surroundings;
        self.accesses().iter().for_each(Access::end);
        self.siblings.release();
        group.iter().for_each(|group| group.release());
        region.arrive(*phase);
    }

    /// Counts the end of a detached task's code, or its event. True for the second of the two.
    pub fn is_last_half(&self) -> bool {
        // Relaxed: it only picks one of two callers.
        self.is_half_done.swap(true, Relaxed)
    }

    fn accesses(&self) -> &[Access] {
        self.accesses.get().map_or(&[], Vec::as_slice)
    }
}

/// A running task, implicit or explicit, as it makes tasks and waits for them.
pub struct Parent {
    surroundings: Surroundings,
    /// The groups around the innermost one, as far as this task has begun it.
    outer_groups: Vec<Option<Arc<Clock>>>,
    children: Option<Arc<Clock>>,
    dependences: Table,
}

impl Parent {
    fn within(surroundings: Surroundings) -> Self {
        Self { surroundings, outer_groups: Vec::new(), children: None, dependences: Table::default() }
    }

    pub fn implicit(region: Arc<Region>) -> Self {
        Self::within(Surroundings { region, phase: Phase::default(), group: None })
    }

    pub fn region(&self) -> &Region {
        &self.surroundings.region
    }

    pub fn create(&mut self, flags: TaskFlags, code: usize) -> Arc<Task> {
        let task = Arc::new(Task {
            code,
            is_deferred: !flags.contains(TaskFlags::UNDEFERRED),
            creation: Clock::new(),
            surroundings: self.surroundings.clone(),
            siblings: Arc::clone(self.children.get_or_insert_with(backstage::new_clock)),
            accesses: OnceLock::new(),
            is_half_done: AtomicBool::new(false),
        });
        // An undeferred task runs as its parent's fiber.
        if task.is_deferred {
            backstage::prepare(&task.creation);
            task.creation.release();
        }
        task
    }

    pub fn add_dependences(&mut self, child: &Task, dependences: &[Dependence]) {
        child.accesses.get_or_init(|| self.dependences.enter(dependences));
    }

    pub fn end_taskwait(&mut self) {
        self.children.iter().for_each(|children| children.acquire());
        self.dependences = Table::default();
    }

    pub fn begin_group(&mut self) {
        self.outer_groups.push(self.surroundings.group.replace(backstage::new_clock()));
    }

    pub fn end_group(&mut self) {
        let group = std::mem::replace(&mut self.surroundings.group, self.outer_groups.pop().flatten());
        group.iter().for_each(|group| group.acquire());
    }

    pub fn begin_barrier(&self) {
        self.region().arrive(self.surroundings.phase);
    }

    pub fn end_barrier(&mut self) {
        self.surroundings.phase = self.region().leave_barrier(self.surroundings.phase);
        self.dependences = Table::default();
    }
}
