//! Samples of Python's frames, for the threads that start regions.

use super::Watcher;
use crate::inspect::live::blocked_in;
use crate::profile::sampler::{Origin, Samples, Stack, held, lock};
use ferromp_profiler::mailbox::{PERIOD, State};
use ferromp_profiler::recording::now;
use ferromp_profiler::trail::{Doing, Mark};
use std::sync::atomic::Ordering::Relaxed;

impl Watcher<'_> {
    pub(super) fn take_python(&mut self, samples: &mut Samples) {
        let (time, [_, _, pace, _], program) = (now(), &mut self.paces, &mut self.program);
        let Some(nanos) = pace.due(time).filter(|_| program.python.is_attached()) else { return };
        let (guide, mut leaders) = (&program.guide, Vec::new());
        for thread in self.threads.values_mut() {
            if let Some(mark) = guide.mark(thread.lane, time).filter(|mark| mark.context != 0) {
                leaders.push((mark, guide.steps(thread.lane), blocked_in(&thread.folder).is_some(), thread));
            }
        }
        let frames = program.python.frames();
        pace.done();
        let Some(frames) = frames else { return };
        for (mark, steps, is_blocked, thread) in leaders {
            // A thread that does not sleep may only be waiting for a processor.
            let mut cpu_since_last = || {
                let [cpu, _] = held::scheduled(&thread.folder)?;
                Some(
                    cpu.saturating_sub(thread.python_cpu.replace(cpu).unwrap_or(cpu.saturating_sub(nanos.min(PERIOD)))),
                )
            };
            let weight = if is_blocked { nanos } else { cpu_since_last().unwrap_or(nanos) };
            let has_stayed = |later: Mark| match mark.doing {
                Doing::Serial => later.doing == Doing::Serial,
                _ => later.context == mark.context && guide.steps(thread.lane) == steps,
            };
            if !guide.mark(thread.lane, now()).is_some_and(has_stayed) {
                // Its regions are too short to be read in passing.
                if let Some(mailbox) = guide.mailbox().filter(|_| mark.doing != Doing::Serial) {
                    program.owed_nanos = weight;
                    mailbox.change(State::Closed, State::Open);
                }
                continue;
            }
            let python = frames.of(guide.pthread(thread.lane));
            // A native stack belongs below these frames only if they were the same before it was taken.
            let is_below = |(at, stack): &&(u64, Stack)| {
                python == thread.last_python
                    && at + nanos > time
                    && (stack.mark.context, stack.is_blocked) == (mark.context, is_blocked)
            };
            let native =
                thread.last_sample.as_ref().filter(is_below).map(|(_, stack)| stack.native.clone()).unwrap_or_default();
            thread.last_python.clone_from(&python);
            let stack = Stack { origin: Origin::Python, mark, is_blocked, native, python };
            samples.add(stack, thread.lane, weight, guide.working(mark, time));
        }
    }

    /// Reads the frames of a thread that stands still for that, if one does.
    pub(super) fn take_post(&mut self) {
        let program = &mut self.program;
        let Some(mailbox) = program.guide.mailbox().filter(|mailbox| mailbox.is(State::Posted)) else { return };
        // Relaxed: the state has ordered them.
        let [lane, region, nanos, posted_at] =
            [&mailbox.lane, &mailbox.region, &mailbox.nanos, &mailbox.posted_at].map(|field| field.load(Relaxed));
        let frames = program.python.frames();
        let has_waited = mailbox.posted_at.load(Relaxed) == posted_at && mailbox.change(State::Posted, State::Closed);
        mailbox.wake();
        let mut samples = lock(&program.samples);
        samples.paused_nanos += now().saturating_sub(posted_at).min(PERIOD);
        if let Some(frames) = frames.filter(|_| has_waited) {
            let mark = Mark { doing: Doing::Waiting, context: region, region, construct: 0 };
            let (lane, nanos) = (lane as usize, if nanos == 0 { program.owed_nanos } else { nanos });
            let python = frames.of(program.guide.pthread(lane));
            // How many threads work at the very end of a region says nothing.
            samples.add(
                Stack { origin: Origin::Post, mark, is_blocked: false, native: Vec::new(), python },
                lane,
                nanos,
                0,
            );
        }
    }
}
