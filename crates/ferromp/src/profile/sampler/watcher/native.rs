//! Samples of native stacks: of threads that run, and of those that sleep.

use super::{Source, Watcher};
use crate::inspect::live::{blocked_in, status};
use crate::inspect::tracer;
use crate::profile::sampler::counter::Event;
use crate::profile::sampler::{Origin, Samples, Snapshot, Stack, Writer, held};
use ferromp_profiler::mailbox::State;
use ferromp_profiler::recording::now;
use ferromp_profiler::trail::Doing;
use std::collections::HashMap;
use std::os::unix::fs::FileExt;

impl Watcher<'_> {
    fn origin(&self) -> Origin {
        if self.program.python.is_attached() { Origin::UnderPython } else { Origin::Native }
    }

    /// Gives whether there were any.
    pub(super) fn take_counted(&mut self, samples: &mut Samples) -> bool {
        let mut events = Vec::new();
        for (&id, thread) in &mut self.threads {
            if let Source::Counter(counter) = &mut thread.source {
                events.extend(counter.drain().into_iter().map(|event| (id, event)));
            }
        }
        events.sort_by_key(|(_, event)| event.time());
        let has_any = !events.is_empty();
        for (id, event) in events {
            match event {
                Event::Sample(snapshot) => self.add_running(id, &snapshot, samples),
                Event::Mapped(_, mapping) => self.space.map(mapping),
            }
        }
        has_any
    }

    /// Gives whether there were any.
    pub(super) fn take_held(&mut self, samples: &mut Samples) -> bool {
        let [_, pace, ..] = &mut self.paces;
        let Some(memory) = self.program.memory.as_ref().filter(|_| pace.due(now()).is_some()) else { return false };
        let mut due = HashMap::new();
        for (&id, thread) in &mut self.threads {
            if let Source::Held(usage) = &mut thread.source {
                let doing = self.program.guide.mark(thread.lane, now()).map(|mark| mark.doing);
                let is_in_region = matches!(doing, Some(Doing::Work | Doing::Single | Doing::Waiting));
                due.extend(usage.due(&thread.folder, is_in_region).map(|nanos| (id as i32, nanos)));
            }
        }
        // The command would take a stop of its own child for that child's end.
        let is_our_child = || status(&self.folder).is_none_or(|status| status.parent == std::process::id());
        due.retain(|&id, _| id as u32 != self.pid || !is_our_child());
        if due.is_empty() {
            return false;
        }
        let stopped = tracer::hold(&due.keys().copied().collect::<Vec<_>>(), memory);
        pace.done();
        samples.holds = [samples.holds[0] + due.len(), samples.holds[1] + stopped.len()];
        // Nothing tells of a library that has taken another's place.
        self.space.read_maps();
        for (id, held) in stopped {
            self.add_running(id as u32, &held::snapshot(held, due[&id]), samples);
        }
        true
    }

    fn add_running(&mut self, id: u32, snapshot: &Snapshot, samples: &mut Samples) {
        let Snapshot { time, nanos, registers, .. } = *snapshot;
        let (origin, guide) = (self.origin(), &self.program.guide);
        let Some(thread) = self.threads.get_mut(&id) else { return };
        let Some(mark) = guide.mark(thread.lane, time) else { return };
        let word =
            |address: u64| snapshot.stack.get(address.checked_sub(registers.sp)? as usize..)?.first_chunk().copied();
        let mut native = self.space.unwind(registers, |address| word(address).map(u64::from_ne_bytes));
        if let Some((general, memory)) = snapshot.general.as_ref().zip(self.program.memory.as_ref())
            && mark.region != 0
            && self.space.may_be_programs(registers.pc)
            && let Some(write) = self.stores.write(registers.pc, general, memory, self.space.version)
        {
            let writer = Writer {
                lane: thread.lane,
                region: mark.region,
                native: [self.space.lasting(write.code)].into_iter().chain(native.iter().skip(1).copied()).collect(),
                distance: write.address.wrapping_sub(write.code),
                is_atomic: write.is_atomic,
                bytes: 0,
                count: 1,
                nanos,
            };
            // The interrupt has waited for that write, so the time is its line's and not the next one's.
            if write.code < registers.pc {
                native.clone_from(&writer.native);
            }
            samples.add_write(&write, writer, time);
        }
        let stack = Stack { origin, mark, is_blocked: false, native, python: Vec::new() };
        thread.last_sample = Some((time, stack.clone()));
        samples.add(stack, thread.lane, nanos, guide.working(mark, time));
    }

    /// Threads that start regions matter wherever they sleep, and workers only in the midst of their work.
    pub(super) fn take_sleepers(&mut self, samples: &mut Samples) {
        let (time, origin) = (now(), self.origin());
        let ([pace, ..], guide) = (&mut self.paces, &self.program.guide);
        let Some((nanos, memory)) = pace.due(time).zip(self.program.memory.as_ref()) else { return };
        for thread in self.threads.values_mut() {
            let Some(mark) = guide.mark(thread.lane, time) else { continue };
            let has_run = thread.last_sample.as_ref().is_some_and(|(at, stack)| !stack.is_blocked && at + nanos > time);
            if mark.context == 0 && (has_run || !matches!(mark.doing, Doing::Work | Doing::Single)) {
                continue;
            }
            // A thread that has posted the mailbox sleeps for the sampler's sake.
            let has_posted = || guide.mailbox().is_some_and(|mailbox| mailbox.is(State::Posted));
            let Some((_, registers)) = blocked_in(&thread.folder).filter(|_| !has_posted()) else { continue };
            let read = |address| {
                let mut word = [0; 8];
                memory.read_exact_at(&mut word, address).ok().map(|()| u64::from_ne_bytes(word))
            };
            let mut native = self.space.unwind(registers, read);
            let is_unchanged = blocked_in(&thread.folder).is_some_and(|(_, again)| again == registers);
            // If it has woken, those frames may be of later code. For serial time it still matters that it slept.
            if !is_unchanged || guide.mark(thread.lane, now()) != Some(mark) {
                if mark.doing != Doing::Serial {
                    continue;
                }
                native.truncate(1);
            }
            let stack = Stack { origin, mark, is_blocked: true, native, python: Vec::new() };
            thread.last_sample = Some((time, stack.clone()));
            samples.add(stack, thread.lane, nanos, guide.working(mark, time));
        }
        pace.done();
    }
}
