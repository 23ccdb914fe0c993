//! The file in which a process's measurements live: a [`Header`], then a [`Lane`] for each thread.
//!
//! Beside `NAME.recording` lies `NAME.maps`, with the lines of `/proc/self/maps` that its addresses fall in.

use bytemuck::{Pod, Zeroable};
use std::fs::File;
use std::io;
use std::path::Path;

/// The folder for recordings. Without it the tool does not attach.
pub const FOLDER_VARIABLE: &str = "FERROMP_PROFILE_DIR";
/// If set, spans are kept too.
pub const SPANS_VARIABLE: &str = "FERROMP_PROFILE_SPANS";

pub const SITES: usize = 4096;
pub const BUCKETS: usize = 1024;
pub const SPANS: usize = 100_000;
/// Parts of the file start at multiples of this, which any page size divides.
const ALIGNMENT: usize = 1 << 16;
pub(crate) const LANE_STRIDE: usize = size_of::<Lane>().next_multiple_of(ALIGNMENT);
pub(crate) const FIRST_LANE: usize = ALIGNMENT;

/// The monotonic clock in nanoseconds, which all times here are read from.
pub fn now() -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: writes one timespec.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Header {
    pub pid: u64,
    pub began: u64,
    /// 0 unless the process ended in order.
    pub ended: u64,
}

/// What a stretch of a thread's time was spent on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    /// A worker between regions.
    Idle,
    /// Outside any region. `other` is the region before, and `code` the one after.
    Serial,
    /// A region's own code.
    Work,
    /// A task's own code; `code` is where it was made.
    Task,
    /// At a barrier; `other` is the loop that it ends, if that is known.
    Barrier,
    /// At a barrier, while one thread ran the `single` or `masked` construct at `other`.
    BarrierAfterSingle,
    TaskWait,
    /// Waiting for a lock, a critical section or an ordered turn; `other` is where the last holder took it.
    LockWait,
    /// These overlap the others. A region from fork to join; `other` is its team's size.
    Region,
    /// From taking a lock at `code` to releasing it.
    LockHeld,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Pod, Zeroable)]
#[repr(C)]
pub struct Key {
    kind: u64,
    /// Return addresses in the program; 0 for none.
    pub code: u64,
    pub region: u64,
    pub other: u64,
}

impl Key {
    pub fn new(kind: Kind, code: u64, region: u64, other: u64) -> Self {
        Self { kind: kind as u64, code, region, other }
    }

    pub fn kind(self) -> Kind {
        use Kind::*;
        let kinds = [Idle, Serial, Work, Task, Barrier, BarrierAfterSingle, TaskWait, LockWait, Region, LockHeld];
        kinds.get(self.kind as usize).copied().unwrap_or(Idle)
    }
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Site {
    pub key: Key,
    pub count: u64,
    pub nanos: u64,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Span {
    pub key: Key,
    pub start: u64,
    pub end: u64,
}

impl Site {
    pub fn is_used(&self) -> bool {
        self.key.kind() != Kind::Idle
    }
}

/// The shades of a timeline: serial, work, task, barrier or task wait, and lock wait.
pub const SHADES: usize = 5;

/// The whole run in a fixed number of buckets, which double in width when it outgrows them.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Timeline {
    pub origin: u64,
    /// A bucket is `1 << shift` nanoseconds wide.
    pub shift: u64,
    pub buckets: [[u64; SHADES]; BUCKETS],
}

/// One thread's measurements. When a thread ends, the next new one goes on in its lane.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Lane {
    /// What the thread has been doing since `start`, and the outermost region that it leads.
    pub open: Span,
    pub open_region: Span,
    /// All spans so far, also those for which there was no room.
    pub span_count: u64,
    pub timeline: Timeline,
    /// A hash table.
    pub sites: [Site; SITES],
    pub spans: [Span; SPANS],
}

impl Timeline {
    #[inline]
    pub fn add(&mut self, Span { key, start, end }: Span) {
        let shade = match key.kind() {
            Kind::Serial => 0,
            Kind::Work => 1,
            Kind::Task => 2,
            Kind::Barrier | Kind::BarrierAfterSingle | Kind::TaskWait => 3,
            Kind::LockWait => 4,
            Kind::Idle | Kind::Region | Kind::LockHeld => return,
        };
        let (mut start, end) = (start.saturating_sub(self.origin), end.saturating_sub(self.origin));
        self.reach(end);
        while start < end {
            let bucket = start >> self.shift;
            let stop = end.min((bucket + 1) << self.shift);
            self.buckets[bucket as usize][shade] += stop - start;
            start = stop;
        }
    }

    /// Widens the buckets until they reach `elapsed` past the origin.
    #[inline]
    pub fn reach(&mut self, elapsed: u64) {
        while elapsed >> self.shift >= BUCKETS as u64 {
            for index in 0..BUCKETS {
                let part = |offset: usize, shade: usize| {
                    self.buckets.get(2 * index + offset).map_or(0, |bucket| bucket[shade])
                };
                self.buckets[index] = std::array::from_fn(|shade| part(0, shade) + part(1, shade));
            }
            self.shift += 1;
        }
    }
}

pub struct Recording(memmap2::Mmap);

impl Recording {
    pub fn open(path: &Path) -> io::Result<Self> {
        // SAFETY: the file holds plain integers, and a process that outlives the command can only change their values.
        let map = unsafe { memmap2::Mmap::map(&File::open(path)?) }?;
        if map.len() < FIRST_LANE { Err(io::ErrorKind::UnexpectedEof.into()) } else { Ok(Self(map)) }
    }

    pub fn header(&self) -> &Header {
        bytemuck::from_bytes(&self.0[..size_of::<Header>()])
    }

    pub fn lanes(&self) -> impl Iterator<Item = &Lane> {
        self.0[FIRST_LANE..].chunks_exact(LANE_STRIDE).map(|bytes| bytemuck::from_bytes(&bytes[..size_of::<Lane>()]))
    }
}

/// The addresses on a line of `/proc/PID/maps`, a copy of which lies beside each recording.
pub fn mapped_addresses(line: &str) -> Option<std::ops::Range<u64>> {
    let (start, end) = line.split(' ').next()?.split_once('-')?;
    Some(u64::from_str_radix(start, 16).ok()?..u64::from_str_radix(end, 16).ok()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_timeline_keeps_all_time_as_it_widens() {
        let mut timeline = Timeline::zeroed();
        for start in (0..3_000_000).step_by(1000) {
            timeline.add(Span { key: Key::new(Kind::Work, 1, 1, 0), start, end: start + 700 });
        }
        assert_eq!(timeline.buckets.iter().map(|bucket| bucket[1]).sum::<u64>(), 3000 * 700);
        assert_eq!(timeline.shift, 12);
    }
}
