//! A thread, and the tasks that it is running.

use crate::backstage::{self, Backstage};
use crate::key::Key;
use crate::lanes::{Lane, Lanes};
use crate::private;
use crate::region::Region;
use crate::sanitizer::{self, Clock};
use crate::task::{Parent, Task};
use ompt::{Frame, FrameFlags, TaskFlags};
use std::cell::{Cell, RefCell};
use std::sync::Arc;

static KEY: Key<Thread> = Key::new();

pub fn make_key() {
    KEY.make();
}

#[derive(Default)]
pub struct Thread {
    pub backstage: Backstage,
    /// It is in a reduction, whose critical sections stand in for atomic operations.
    pub is_combining: Cell<bool>,
    lanes: Lanes,
    /// The innermost is last.
    running: RefCell<Vec<Running>>,
    /// Whether the innermost implicit task, or a task on top of it, has used data that it picked by the thread.
    knows_thread: Cell<bool>,
}

struct Running {
    parent: Parent,
    /// Whether another thread could have run its children or sections.
    has_mates: bool,
    kind: Kind,
}

enum Kind {
    Explicit { task: Arc<Task>, lane: Option<Lane> },
    Implicit { sections: Option<Sections>, outer_blocks: usize, outer_knows_thread: bool },
}

/// A thread's share of a `sections` construct. Its first section needs no lane, since all later ones have one.
struct Sections {
    code: usize,
    /// On the heap, where the sanitizer drops them with their memory.
    start: Box<Clock>,
    finished: Box<Clock>,
    has_begun_one: bool,
    lane: Option<Lane>,
}

impl Thread {
    /// The calling thread's record, if it has one. It is not to be kept beyond the current call into the tool.
    pub fn known() -> Option<&'static Self> {
        // SAFETY: the key's value is null or a record, which only this thread frees, in `end`.
        unsafe { KEY.get().as_ref() }
    }

    pub fn current() -> &'static Self {
        Self::known().unwrap_or_else(|| {
            let thread: &'static Self = Box::leak(Box::default());
            // For tasks that the thread runs or makes outside any implicit task that the tool has heard of.
            thread.push_implicit(Arc::default(), false);
            KEY.set(thread);
            backstage::attach(&thread.backstage);
            thread
        })
    }

    /// Gives up what the calling thread does not need now. It may go on to use OpenMP.
    pub fn end() {
        let Some(thread) = Self::known() else { return };
        thread.lanes.destroy_idle();
        thread.backstage.close();
        if thread.running.borrow().len() == 1 {
            let record = KEY.get();
            KEY.set(std::ptr::null());
            backstage::detach();
            // SAFETY: `current` leaked the record, and the keys were the only ways to it.
            drop(unsafe { Box::from_raw(record.cast_mut()) });
        }
    }

    fn with_innermost<T>(&self, work: impl FnOnce(&mut Running) -> T) -> T {
        work(self.running.borrow_mut().last_mut().expect("the outermost entry stays"))
    }

    pub fn with_task<T>(&self, work: impl FnOnce(&mut Parent) -> T) -> T {
        self.with_innermost(|running| work(&mut running.parent))
    }

    fn pop(&self) -> Option<Running> {
        let mut running = self.running.borrow_mut();
        if running.len() > 1 { running.pop() } else { None }
    }

    pub fn use_thread_data(&self) {
        self.knows_thread.set(true);
        self.lanes.bind();
        // A signal handler may ask while the list is in use.
        let is_implicit = |running: &Running| matches!(running.kind, Kind::Implicit { .. });
        if self.running.try_borrow().is_ok_and(|running| running.last().is_some_and(is_implicit)) {
            self.lanes.may_have_stored_number.set(true);
        }
    }

    /// The current task takes a lock or counts atomically. Before `sections`, that may give it a workspace from a pool.
    pub fn may_draw_from_pool(&self) {
        let is_before_sections = |running: &Running| matches!(running.kind, Kind::Implicit { sections: None, .. });
        if self.running.try_borrow().is_ok_and(|running| running.last().is_some_and(is_before_sections)) {
            self.knows_thread.set(true);
        }
    }

    /// `frame` is that of the current task, which makes the new one.
    pub fn create(&self, frame: &Frame, flags: TaskFlags, code: usize) -> Arc<Task> {
        self.backstage.open();
        self.with_innermost(|running| {
            // Most tiny tasks have no lane, and are not worth the time. An application's frame holds more than the task.
            let is_worth_it = running.has_mates && !matches!(running.kind, Kind::Explicit { lane: None, .. });
            let is_bounded = !frame.exit_flags.get().contains(FrameFlags::APPLICATION);
            if is_worth_it && is_bounded && !running.parent.has_had_children() {
                private::make_room_for_children(frame.exit.get());
            }
            running.parent.create(flags, code)
        })
    }

    fn push_implicit(&self, region: Arc<Region>, has_mates: bool) {
        let (outer_blocks, outer_knows_thread) = (self.backstage.restart_count(), self.knows_thread.take());
        let kind = Kind::Implicit { sections: None, outer_blocks, outer_knows_thread };
        self.running.borrow_mut().push(Running { parent: Parent::implicit(region), has_mates, kind });
    }

    pub fn begin_implicit(&self, region: Arc<Region>, team_size: u32) {
        region.fork.acquire();
        // A report then shows where a worker's region began.
        if region.code != 0 {
            sanitizer::push_frame(region.code);
        }
        self.push_implicit(region, team_size > 1);
    }

    pub fn end_implicit(&self) {
        let Some(Running { parent, kind: Kind::Implicit { outer_blocks, outer_knows_thread, .. }, .. }) = self.pop()
        else {
            return;
        };
        self.backstage.resume_count(outer_blocks);
        self.knows_thread.set(outer_knows_thread);
        if parent.region().code != 0 {
            sanitizer::pop_frame();
            parent.region().end_member();
        } else {
            // No `parallel_end` follows an initial task.
            parent.region().join();
        }
    }

    /// `stack_top` gives an address between the frames of the task and those of the tasks below it.
    pub fn begin_explicit(&self, task: Arc<Task>, stack_top: impl FnOnce() -> usize) {
        self.backstage.open();
        let (has_mates, parent) = self.with_innermost(|outer| (outer.has_mates, task.as_parent(&outer.parent)));
        let lane = if task.is_deferred && has_mates { self.lanes.enter(task.code, stack_top) } else { None };
        task.begin();
        // A report then shows where the task was made.
        sanitizer::push_frame(task.code);
        self.running.borrow_mut().push(Running { parent, has_mates, kind: Kind::Explicit { task, lane } });
    }

    pub fn end_explicit(&self) -> Option<Arc<Task>> {
        let Kind::Explicit { task, lane } = self.pop()?.kind else { return None };
        sanitizer::pop_frame();
        self.with_innermost(|outer| match (&lane, &outer.kind) {
            (None, Kind::Explicit { .. }) => task.complete_within(&outer.parent),
            _ => task.complete(),
        });
        if let Some(lane) = lane {
            self.lanes.leave(lane);
        }
        Some(task)
    }

    fn with_sections(&self, work: impl FnOnce(&mut Option<Sections>)) {
        self.with_innermost(|running| {
            if let (true, Kind::Implicit { sections, .. }) = (running.has_mates, &mut running.kind) {
                work(sections);
            }
        });
    }

    pub fn begin_sections(&self, code: usize) {
        self.with_sections(|sections| {
            let (start, finished) = Default::default();
            sections.insert(Sections { code, start, finished, has_begun_one: false, lane: None }).start.release();
        });
    }

    /// `stack_top` gives an address above the implicit task's frames, because its sections share its private variables.
    pub fn begin_section(&self, stack_top: impl FnOnce() -> usize) {
        self.with_sections(|sections| {
            let Some(sections) = sections else { return };
            self.end_section(sections);
            // Those variables may lead to more memory that the sections use in turn.
            let may_share_more = self.knows_thread.get() || self.backstage.may_program_hold_blocks();
            if std::mem::replace(&mut sections.has_begun_one, true) && !may_share_more {
                sections.lane = self.lanes.enter(sections.code, stack_top);
            }
            if sections.lane.is_some() {
                sections.start.acquire();
                sanitizer::push_frame(sections.code);
            } else {
                sections.finished.acquire();
            }
        });
    }

    fn end_section(&self, sections: &mut Sections) {
        if let Some(lane) = sections.lane.take() {
            sanitizer::pop_frame();
            sections.finished.release();
            self.lanes.leave(lane);
        }
    }

    pub fn end_sections(&self) {
        self.with_sections(|sections| {
            if let Some(mut sections) = sections.take() {
                self.end_section(&mut sections);
                sections.finished.acquire();
            }
        });
    }
}
