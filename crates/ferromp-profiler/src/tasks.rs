//! Tasks: their time, and a log of the first ones, from which the command rebuilds their graph.
//!
//! Reading the clock costs more than a tiny task does. So after a run of very short stretches a thread only counts
//! them, until the kernel's coarse clock ticks. All the time since then goes to what it was doing at the tick, which
//! is right on average, and for any stretch longer than a tick.

use crate::recorder::Recorder;
use crate::recording::{Key, Step, TaskEvent, read_clock};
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
    FILLED_BLOCKS.load(Relaxed) < MOST_BLOCKS
}

#[derive(Default)]
pub struct Tasks {
    short_stretches: u32,
    /// While stretches are only counted: the coarse time at which that began.
    untimed_since: Option<u64>,
    /// Whether the thread has made a task since its last barrier. Only then is the next one part of a graph.
    has_made_tasks: bool,
}

impl Tasks {
    #[inline]
    fn is_untimed(&self) -> bool {
        self.untimed_since.is_some_and(|tick| tick == read_clock(libc::CLOCK_MONOTONIC_COARSE))
    }

    #[inline(never)]
    fn note_stretch(&mut self, recorder: &mut Recorder, nanos: u64, event: TaskEvent) {
        let is_short = nanos < SHORT_STRETCH && recorder.books.spans.is_full() && !is_logging();
        self.short_stretches = if is_short { self.short_stretches + 1 } else { 0 };
        self.untimed_since = (self.short_stretches > LONG_RUN).then(|| read_clock(libc::CLOCK_MONOTONIC_COARSE));
        log(recorder, event);
    }

    /// Begins a task, or a wait for tasks.
    #[inline]
    pub fn push(&mut self, recorder: &mut Recorder, key: Key, step: Step, task: u64) {
        if self.is_untimed() {
            return recorder.push_untimed(key);
        }
        let nanos = recorder.push(key);
        self.note_stretch(recorder, nanos, TaskEvent::new(step, task, key.region, 0));
    }

    #[inline]
    pub fn pop(&mut self, recorder: &mut Recorder, step: Step, detail: u32) {
        if self.is_untimed() {
            let key = recorder.pop_untimed();
            recorder.books.sites.get(key).count += 1;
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
