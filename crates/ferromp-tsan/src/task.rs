//! The orders between tasks: creation, dependences, task waits, groups and events.

use crate::backstage;
use crate::dependences::{Access, Table};
use crate::region::{Phase, Region};
use crate::sanitizer::Clock;
use ompt::{Dependence, TaskFlags};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};

/// One member's hold on its region. Its tasks count on this, since the region's own count would pass from core to core.
#[derive(Default)]
#[repr(align(64))]
struct Seat(Arc<Region>);

/// What a task's children inherit.
#[derive(Clone, Default)]
struct Surroundings {
    seat: Arc<Seat>,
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
    /// A transparent task's children share the table of its siblings.
    family: Option<Arc<Mutex<Table>>>,
}

impl Task {
    /// Orders the current fiber after all that the task has waited for.
    pub fn begin(&self) {
        self.creation.acquire();
        self.accesses().iter().for_each(Access::begin);
    }

    /// The task as a parent, on a thread that has left `outer` for it.
    pub fn as_parent(&self, outer: &Parent) -> Parent {
        let Surroundings { seat, phase, group } = &self.surroundings;
        let seat = if Arc::ptr_eq(&seat.0, &outer.surroundings.seat.0) { &outer.surroundings.seat } else { seat };
        let surroundings = Surroundings { seat: Arc::clone(seat), phase: *phase, group: group.clone() };
        Parent { family: self.family.clone(), ..Parent::within(surroundings) }
    }

    /// Orders all that waits for the task after the current fiber: at the end of its code, and at its event.
    pub fn complete(&self) {
        let Surroundings { seat, phase, group } = &self.surroundings;
        self.accesses().iter().for_each(Access::end);
        self.siblings.release();
        group.iter().for_each(|group| group.release());
        seat.0.arrive(*phase);
    }

    /// The same where the explicit task `outer` goes on as this fiber. A clock can be left out if that task is the one
    /// to acquire it, or has yet to release it.
    pub fn complete_within(&self, outer: &Parent) {
        let is_outers = |clock, outers: &Option<_>| outers.as_ref().is_some_and(|outers| Arc::ptr_eq(clock, outers));
        self.accesses().iter().for_each(Access::end);
        if !is_outers(&self.siblings, &outer.children) {
            self.siblings.release();
        }
        if let Some(group) = &self.surroundings.group
            && !is_outers(group, &outer.surroundings.group)
        {
            group.release();
        }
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
    /// The barrier that it is in, or about to enter, is none to the program.
    is_only_meeting: bool,
    /// Replaces `dependences` in and beside transparent tasks, whose children outlast a `taskwait`.
    family: Option<Arc<Mutex<Table>>>,
}

impl Parent {
    fn within(surroundings: Surroundings) -> Self {
        Self {
            surroundings,
            outer_groups: Vec::new(),
            children: None,
            dependences: Table::default(),
            is_only_meeting: false,
            family: None,
        }
    }

    pub fn implicit(region: Arc<Region>) -> Self {
        Self::within(Surroundings { seat: Arc::new(Seat(region)), phase: Phase::default(), group: None })
    }

    pub fn region(&self) -> &Region {
        &self.surroundings.seat.0
    }

    /// Whether it has made a task since it began, or since its last barrier.
    pub fn has_had_children(&self) -> bool {
        self.children.is_some()
    }

    pub fn create(&mut self, flags: TaskFlags, code: usize) -> Arc<Task> {
        let found_family = || Arc::new(Mutex::new(std::mem::take(&mut self.dependences)));
        let is_transparent = flags.intersects(TaskFlags::IMPORTING | TaskFlags::EXPORTING);
        let family = is_transparent.then(|| self.family.get_or_insert_with(found_family).clone());
        let task = Arc::new(Task {
            family,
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
        child.accesses.get_or_init(|| match &self.family {
            Some(family) => family.lock().unwrap_or_else(|error| error.into_inner()).enter(dependences),
            None => self.dependences.enter(dependences),
        });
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

    pub fn skip_next_barrier(&mut self) {
        self.is_only_meeting = true;
    }

    pub fn begin_barrier(&self) {
        if !self.is_only_meeting {
            self.region().arrive(self.surroundings.phase);
        }
    }

    pub fn end_barrier(&mut self) {
        if !std::mem::take(&mut self.is_only_meeting) {
            self.surroundings.phase = self.region().leave_barrier(self.surroundings.phase);
            (self.children, self.dependences, self.family) = Default::default();
        }
    }
}
