//! Tasks: their time, and a log of the first ones, from which the command rebuilds their graph.
//!
//! Reading the clock costs more than a tiny task does. So after a run of very short stretches a thread only counts
//! them, until the command's coarse clock ticks. All the time since then goes to what it was doing at the tick, which
//! is right on average, and for any stretch longer than a tick. Meanwhile the runtime has an allowance, and
//! itself counts the tasks that it runs at once.

use crate::pause::Pauses;
use crate::recorder::{Books, Recorder};
use crate::recording::{Key, Kind, Step, TaskEvent};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// In nanoseconds.
const SHORT_STRETCH: u64 = 1000;
const LONG_RUN: u32 = 64;
const EVENTS_IN_BLOCK: usize = 512;
/// For the whole process, so that all threads' logs end together.
const MOST_BLOCKS: usize = 256;

/// Relaxed: it only has to stop the threads at about the same time.
static FILLED_BLOCKS: AtomicUsize = AtomicUsize::new(0);

pub fn forget_parent() {
    FILLED_BLOCKS.store(0, Relaxed);
}

#[inline]
pub fn is_logging() -> bool {
    FILLED_BLOCKS.load(Relaxed) < MOST_BLOCKS && !Pauses::current().is_paused()
}

#[derive(Default)]
pub struct Tasks {
    short_stretches: u32,
    /// Whether the thread has made a task since its last barrier. Only then is the next one part of a graph.
    has_made_tasks: bool,
}

impl Tasks {
    #[inline]
    fn is_untimed(&self, recorder: &Recorder) -> bool {
        self.short_stretches > LONG_RUN && !recorder.books.grants.allowances.has_ticked()
    }

    #[inline(never)]
    fn note_stretch(&mut self, recorder: &mut Recorder, nanos: u64, event: TaskEvent) {
        recorder.end_allowances();
        let allowances = recorder.books.grants.allowances;
        // Relaxed: the clock guards no data. Until it has started, nothing would end an untimed run.
        allowances.tick.set(allowances.clock.load(Relaxed));
        let may_count = allowances.tick.get() != 0 && recorder.books.spans.is_full() && !is_logging();
        let is_short = nanos < SHORT_STRETCH && may_count;
        self.short_stretches = if is_short { self.short_stretches + 1 } else { 0 };
        log(recorder, event);
    }

    /// Begins a task, or a wait for tasks.
    #[inline]
    pub fn push(&mut self, recorder: &mut Recorder, key: Key, step: Step, task: u64) {
        if self.is_untimed(recorder) {
            return recorder.push_untimed(key);
        }
        let nanos = recorder.push(key);
        self.note_stretch(recorder, nanos, TaskEvent::new(step, task, key.region, 0));
    }

    #[inline]
    pub fn pop(&mut self, recorder: &mut Recorder, step: Step, detail: u32) {
        if self.is_untimed(recorder) {
            let key = recorder.pop_untimed();
            let Books { sites, grants, .. } = &mut recorder.books;
            sites.get(key).count += 1;
            if key.kind() == Kind::Task {
                grants.allow_task(key, sites);
            }
            return;
        }
        let nanos = recorder.pop();
        self.note_stretch(recorder, nanos, TaskEvent::new(step, 0, 0, detail));
    }

    pub fn create(&mut self, recorder: &mut Recorder, task: u64, directive: u64) {
        self.has_made_tasks = true;
        recorder.read_clock();
        log(recorder, TaskEvent::new(Step::Create, task, directive, 0));
    }

    /// Just after the thread has entered a barrier.
    #[inline]
    pub fn barrier(&mut self, recorder: &mut Recorder) {
        recorder.end_allowances();
        if std::mem::take(self).has_made_tasks {
            log(recorder, TaskEvent::new(Step::Barrier, 0, 0, 0));
        }
    }
}

/// Logs an event at the clock's last reading.
pub fn log(recorder: &mut Recorder, event: TaskEvent) {
    if !is_logging() {
        return;
    }
    let (moment, log) = (recorder.last_moment(), &mut recorder.books.tasks);
    if log.push(TaskEvent { time: moment.time, net_time: moment.net, ..event }).is_none() {
        FILLED_BLOCKS.store(MOST_BLOCKS, Relaxed);
    } else if log.length().is_multiple_of(EVENTS_IN_BLOCK) {
        FILLED_BLOCKS.fetch_add(1, Relaxed);
    }
}
