//! What is kept of the samples of one program. Addresses of code are the lasting ones of `space`, except in marks.

use super::polled::Tally;
use super::writes::Write;
use crate::symbols::{Mapping, Place};
use ferromp_profiler::trail::Mark;
use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::path::PathBuf;

/// Further different stacks keep only their innermost frame, and past twice as many they are left out.
const MOST_STACKS: usize = 50_000;
const MOST_CACHE_LINES: usize = 1 << 15;
const MOST_WRITERS: usize = 1024;
const LINE_BYTES: u64 = 64;
/// Samples of two threads that are no more nanoseconds apart than this follow each other.
const SAME_TIME: u64 = 30_000_000;
/// For a thread that has not used OpenMP.
pub const NO_LANE: usize = usize::MAX;

/// Python's frames cannot be had at the moment of a sample, so they are sampled by themselves.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Origin {
    Native,
    /// It tells what code ran, and Python's samples tell who called it.
    UnderPython,
    Python,
    /// Python's frames at the end of a region.
    Post,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Stack {
    pub origin: Origin,
    pub mark: Mark,
    pub is_blocked: bool,
    /// Innermost first, each inside an instruction: the one that ran, and then the calls.
    pub native: Vec<u64>,
    /// Innermost first.
    pub python: Vec<Place>,
}

impl Stack {
    /// For the time in which a program is loaded.
    pub(super) fn starting() -> Self {
        Self { origin: Origin::Python, mark: Mark::START, is_blocked: false, native: Vec::new(), python: Vec::new() }
    }

    pub fn tells_callers(&self) -> bool {
        self.mark.context != 0 && self.origin != Origin::UnderPython
    }

    pub fn tells_code(&self) -> bool {
        matches!(self.origin, Origin::Native | Origin::UnderPython)
    }
}

#[derive(Clone, Default)]
pub struct Weight {
    pub count: u64,
    /// The time that the samples stand for, by lane.
    pub lanes: BTreeMap<usize, u64>,
    /// For the thread that has started a region: each sample's time, times the threads that then worked in that.
    pub working_nanos: u64,
}

impl Weight {
    pub fn nanos(&self) -> u64 {
        self.lanes.values().sum()
    }

    pub fn add(&mut self, other: &Self) {
        (self.count, self.working_nanos) = (self.count + other.count, self.working_nanos + other.working_nanos);
        other.lanes.iter().for_each(|(&lane, nanos)| *self.lanes.entry(lane).or_default() += nanos);
    }
}

/// One thread at one instruction.
#[derive(Clone)]
pub struct Writer {
    pub lane: usize,
    pub region: u64,
    /// As in a [`Stack`], from the instruction that writes.
    pub native: Vec<u64>,
    /// From that instruction to what it wrote.
    pub distance: u64,
    pub is_atomic: bool,
    /// A bit for each byte of the line that it was seen to write.
    pub bytes: u64,
    pub count: u64,
    pub nanos: u64,
}

#[derive(Clone, Default)]
pub struct CacheLine {
    pub writers: Vec<Writer>,
    /// How often a sample of one thread here followed that of another.
    pub turns: u64,
    /// The lane and the time of the last sample.
    last: (usize, u64),
}

#[derive(Clone, Default)]
pub struct Samples {
    pub pid: u32,
    pub command: Vec<String>,
    /// Whether its parent has the same command.
    pub is_fork: bool,
    /// From when it was first seen until it was last.
    pub lifetime: Range<u64>,
    pub has_ended: bool,
    /// Where the tool records; or without a tool, what polling has added up.
    pub recording: Option<PathBuf>,
    pub tally: Option<Tally>,
    pub stacks: HashMap<Stack, Weight>,
    pub cache_lines: HashMap<u64, CacheLine>,
    /// For the lasting addresses, and as in [`crate::symbols::Symbols`].
    pub mappings: Vec<Mapping>,
    pub moved: HashMap<PathBuf, Option<PathBuf>>,
    /// Why there are no Python frames.
    pub python_note: Option<&'static str>,
    /// How many threads were to be held for want of a counter, and how many of those could be.
    pub holds: [usize; 2],
    /// How long threads stood still to be sampled.
    pub paused_nanos: u64,
    /// How long the process was stopped or frozen, as by Ctrl-Z or a batch system.
    pub stopped_nanos: u64,
}

impl Samples {
    /// `working` is the number of threads that work in the stack's region.
    pub(super) fn add(&mut self, mut stack: Stack, lane: usize, nanos: u64, working: u64) {
        if self.stacks.len() >= MOST_STACKS && !self.stacks.contains_key(&stack) {
            stack.native.truncate(1);
            if self.stacks.len() >= 2 * MOST_STACKS && !self.stacks.contains_key(&stack) {
                return;
            }
        }
        let weight = self.stacks.entry(stack).or_default();
        (weight.count, weight.working_nanos) = (weight.count + 1, weight.working_nanos + nanos * working);
        *weight.lanes.entry(lane).or_default() += nanos;
    }

    /// `sampled` has the write's lane, region, stack and time.
    pub(super) fn add_write(&mut self, write: &Write, sampled: Writer, time: u64) {
        if self.cache_lines.len() >= MOST_CACHE_LINES {
            self.cache_lines.retain(|_, line| line.turns > 1);
            if self.cache_lines.len() >= MOST_CACHE_LINES / 2 {
                self.cache_lines.clear();
            }
        }
        let line = self.cache_lines.entry(write.address / LINE_BYTES).or_default();
        let (last_lane, last_time) = std::mem::replace(&mut line.last, (sampled.lane, time));
        line.turns += u64::from(last_lane != sampled.lane && time.abs_diff(last_time) < SAME_TIME);
        let bytes = (u64::MAX >> (LINE_BYTES - write.size.clamp(1, LINE_BYTES))) << (write.address % LINE_BYTES);
        let is_same =
            |it: &&mut Writer| (it.lane, it.region, it.native[0]) == (sampled.lane, sampled.region, sampled.native[0]);
        if let Some(writer) = line.writers.iter_mut().find(is_same) {
            (writer.bytes, writer.count) = (writer.bytes | bytes, writer.count + 1);
            writer.nanos += sampled.nanos;
        } else if line.writers.len() < MOST_WRITERS {
            line.writers.push(Writer { bytes, ..sampled });
        }
    }

    /// Why something could not be sampled.
    pub fn notes(&self) -> impl Iterator<Item = &'static str> {
        self.python_note.into_iter().chain((self.holds[0] > 2 && self.holds[1] == 0).then_some(super::held::REFUSED))
    }
}
