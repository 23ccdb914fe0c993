//! Where a process's threads are, in OpenMP's terms.

use super::polled::Polled;
use super::samples::NO_LANE;
use super::tool::Tool;
use ferromp_profiler::mailbox::Mailbox;
use ferromp_profiler::trail::{Doing, Mark};
use std::sync::atomic::Ordering::Relaxed;

pub enum Guide {
    /// Before the first use of OpenMP. The process's first thread has the first lane.
    None,
    Tool(Tool),
    Polled(Box<Polled>),
}

impl Guide {
    pub fn mailbox(&self) -> Option<&Mailbox> {
        if let Self::Tool(tool) = self { Some(&tool.mailbox) } else { None }
    }

    /// Each lane's number and its thread's id.
    pub fn lanes(&self, pid: u32) -> Vec<(usize, u32)> {
        let lanes: Vec<_> = match self {
            Self::None => Vec::new(),
            Self::Tool(tool) => tool.lanes().filter(|&(_, id)| id != 0).collect(),
            Self::Polled(polled) => polled.threads.iter().map(|seen| seen.id).enumerate().collect(),
        };
        if lanes.is_empty() { vec![(0, pid)] } else { lanes }
    }

    /// None during a pause. Where the trail has forgotten that time, the thread is in no region, and not in serial code.
    pub fn mark(&self, lane: usize, time: u64) -> Option<Mark> {
        let mut mark = match self {
            _ if lane == NO_LANE => Mark::default(),
            Self::None => Mark::START,
            Self::Tool(tool) => tool.mark(lane, time).unwrap_or_default(),
            Self::Polled(polled) => polled.threads.get(lane)?.mark,
        };
        // Only the first thread's time outside regions counts as serial: the others may well be idle.
        if lane != 0 && mark.doing == Doing::Serial {
            mark = Mark::default();
        }
        let is_paused = lane == NO_LANE && self.mark(0, time).is_none();
        (mark.doing != Doing::Unmeasured && !is_paused).then_some(mark)
    }

    /// For a thread that has started a region, how many threads work in that. They are not counted for the others.
    pub fn working(&self, mark: Mark, time: u64) -> u64 {
        match self {
            Self::Tool(tool) if mark.context == mark.region && mark.region != 0 => tool.working(mark.region, time),
            Self::Polled(polled) if mark.context == mark.region => polled.working(mark.region),
            _ => 0,
        }
    }

    pub fn pthread(&self, lane: usize) -> Option<u64> {
        match self {
            Self::None => None,
            // Relaxed: a stale value misfiles one sample.
            Self::Tool(tool) => Some(tool.trail(lane)?.pthread.load(Relaxed)),
            Self::Polled(polled) => polled.threads.get(lane)?.pthread,
        }
    }

    /// It changes whenever a lane's thread is known to have moved on.
    pub fn steps(&self, lane: usize) -> u64 {
        if let Self::Tool(tool) = self { tool.trail(lane).map_or(0, |trail| trail.count()) } else { 0 }
    }
}
