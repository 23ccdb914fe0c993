//! The files in which a process's measurements live.
//!
//! `NAME.recording` has a [`Header`], then a [`Lane`] for each thread. Each lane has lists of its own, which end at the
//! first record of zeros: `NAME.NUMBER.sites`, `.spans` and `.tasks`. `NAME.maps` has the lines of `/proc/self/maps`
//! that the addresses fall in, and `NAME.mailbox` and each `NAME.NUMBER.trail` are for the command's sampler, which
//! finds them through the link `PID.current`.

use crate::Pauses;
pub use crate::system_clocks::now;
use bytemuck::{Pod, Zeroable};
use std::io;
use std::path::{Path, PathBuf};

/// The folder for recordings. Without it the tool does not attach.
pub const FOLDER_VARIABLE: &str = "FERROMP_PROFILE_DIR";
/// If set, spans are kept too.
pub const SPANS_VARIABLE: &str = "FERROMP_PROFILE_SPANS";

/// Marks an address as that of a directive's outlined function. Any other is a return address.
pub const OUTLINED: u64 = 1 << 63;

/// The bits of a region's address that tell its library from any other that has lain there.
pub const TAGS: u64 = (1 << 61) - (1 << 48);

/// An address that was met inside a region, with that region's tag.
pub fn within(region: u64, code: u64) -> u64 {
    if code == 0 { 0 } else { code | region & TAGS }
}

/// The link to the recording of the program that a process runs now.
pub fn current_link(folder: &Path, pid: u32) -> PathBuf {
    folder.join(format!("{pid}.current"))
}

pub const BUCKETS: usize = 1024;
pub const SPANS: usize = 100_000;
/// Parts of the file start at multiples of this, which any page size divides.
const ALIGNMENT: usize = 1 << 16;
pub(crate) const LANE_STRIDE: usize = size_of::<Lane>().next_multiple_of(ALIGNMENT);
pub(crate) const FIRST_LANE: usize = ALIGNMENT;

/// This process's rank, if an MPI launcher started it.
pub fn rank() -> Option<u32> {
    let number = |name| std::env::var(name).ok()?.parse::<u32>().ok();
    // Slurm also numbers a batch script, which is no rank; only `srun` starts a step of several tasks.
    let from_slurm = || number("SLURM_PROCID").filter(|_| number("SLURM_STEP_NUM_TASKS") > Some(1));
    ["OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK"].into_iter().find_map(number).or_else(from_slurm)
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Header {
    pub pid: u64,
    pub began: u64,
    /// 0 unless the process ended in order.
    pub ended: u64,
    /// The first thread's CPU time before `began`, and how long it waited for a processor.
    pub cpu_before: u64,
    pub runnable_before: u64,
    pub pauses: Pauses,
    /// One more than its MPI rank; 0 for none.
    pub rank_plus_one: u32,
    /// How many processors the runtime found that it may use, by the mask and the quota; 0 if unknown.
    pub cores: u32,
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
    /// A task's own code; `code` is its directive.
    Task,
    /// At a barrier; `other` is the loop that it ends, if that is known.
    Barrier,
    /// At a barrier, while one thread ran the `single` construct at `other`.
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
    /// Addresses in the program; 0 for none.
    pub code: u64,
    pub region: u64,
    pub other: u64,
}

impl Key {
    pub fn new(kind: Kind, code: u64, region: u64, other: u64) -> Self {
        Self { kind: kind as u64, code, region, other }
    }

    #[inline]
    pub fn kind(self) -> Kind {
        use Kind::*;
        let kinds = [Idle, Serial, Work, Task, Barrier, BarrierAfterSingle, TaskWait, LockWait, Region, LockHeld];
        kinds.get(self.kind as usize).copied().unwrap_or(Idle)
    }

    /// With the region's tag on each address.
    pub fn tagged(self) -> Self {
        let other = if self.kind() == Kind::Region { self.other } else { within(self.region, self.other) };
        Self { code: within(self.region, self.code), other, ..self }
    }
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Site {
    pub key: Key,
    pub count: u64,
    pub nanos: u64,
    /// The same time, without that in which the thread waited for a processor.
    pub net_nanos: u64,
    /// For a barrier, the net time of the work before it, or of the `single` that it ends. For a held lock, how many of
    /// the holds were timed.
    /// For serial code and a region's or task's own, the time that it slept. For a region, the net time of its long
    /// runs in which one thread did all, though more were on offer.
    pub extra: u64,
}

impl Site {
    #[inline]
    pub(crate) fn add(&mut self, count: u64, nanos: u64, net_nanos: u64) {
        self.count += count;
        self.nanos += nanos;
        self.net_nanos += net_nanos;
    }
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Span {
    pub key: Key,
    pub start: u64,
    pub end: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    /// The thread's current task makes `task`, whose directive is `address`.
    Create,
    /// `task` has a clause of the kind `detail` on the variable at `address`.
    Depend,
    /// The thread starts `task`, in the region at `address`.
    Begin,
    End,
    /// The current task waits for other tasks.
    Pause,
    /// It goes on, after its children if `detail` is 1.
    Resume,
    Barrier,
}

/// What the graph of tasks is rebuilt from. A task's number is used again once the task has ended.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct TaskEvent {
    pub(crate) step: u32,
    pub detail: u32,
    pub task: u64,
    pub address: u64,
    pub time: u64,
    /// On a clock of the thread's own, which stands while it waits for a processor.
    pub net_time: u64,
}

impl TaskEvent {
    pub fn new(step: Step, task: u64, address: u64, detail: u32) -> Self {
        Self { step: step as u32, detail, task, address, time: 0, net_time: 0 }
    }

    pub fn step(&self) -> Step {
        use Step::*;
        [Create, Depend, Begin, End, Pause, Resume].get(self.step as usize).copied().unwrap_or(Barrier)
    }
}

/// What the kernel says of a lane's threads.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Usage {
    pub cpu_nanos: u64,
    pub runnable_nanos: u64,
    /// The affinity mask, a bit for each processor.
    pub allowed: [u64; 16],
    /// How often the kernel was asked, and how often the clock was read.
    pub queries: u64,
    pub clock_reads: u64,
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
    /// The region that the thread was in at the middle of each bucket.
    pub regions: [u64; BUCKETS],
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
    /// The serial time since the last region, which becomes a site when the next one is known.
    pub serial: Site,
    /// The most threads that were on offer to a region which it ran alone.
    pub offered_threads: u64,
    /// The size of the largest team that it has been in, and its latest number in a team of that size.
    pub largest_team: u32,
    pub thread_number: u32,
    pub usage: Usage,
    pub timeline: Timeline,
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
            if (start..stop).contains(&((2 * bucket + 1) << self.shift >> 1)) {
                self.regions[bucket as usize] = key.region;
            }
            start = stop;
        }
    }

    /// Widens the buckets until they reach `elapsed` past the origin.
    #[inline]
    pub fn reach(&mut self, elapsed: u64) {
        while elapsed >> self.shift >= BUCKETS as u64 {
            self.widen();
        }
    }

    /// Merges each pair of buckets.
    #[cold]
    pub fn widen(&mut self) {
        for index in 0..BUCKETS / 2 {
            let (first, second) = (2 * index, 2 * index + 1);
            self.buckets[index] = std::array::from_fn(|shade| self.buckets[first][shade] + self.buckets[second][shade]);
            self.regions[index] = if self.regions[first] == 0 { self.regions[second] } else { self.regions[first] };
        }
        self.buckets[BUCKETS / 2..].fill([0; SHADES]);
        self.regions[BUCKETS / 2..].fill(0);
        self.shift += 1;
    }
}

/// A record of one of a lane's lists.
pub trait Listed: Pod {
    const EXTENSION: &str;

    /// The list of a lane, given any file of its process.
    fn path(process: &Path, lane: usize) -> PathBuf {
        process.with_extension(format!("{lane}.{}", Self::EXTENSION))
    }
}

impl Listed for Site {
    const EXTENSION: &str = "sites";
}

impl Listed for Span {
    const EXTENSION: &str = "spans";
}

impl Listed for TaskEvent {
    const EXTENSION: &str = "tasks";
}

/// A lane with its sites.
pub struct Thread {
    pub lane: Box<Lane>,
    pub sites: Vec<Site>,
}

/// A copy of a process's files, which stays as it is while the process runs on.
pub struct Recording {
    pub header: Header,
    pub threads: Vec<Thread>,
}

impl Recording {
    pub fn read(path: &Path) -> io::Result<Self> {
        let bytes = std::fs::read(path)?;
        let lanes = bytes.get(FIRST_LANE..).ok_or(io::ErrorKind::UnexpectedEof)?.chunks_exact(LANE_STRIDE);
        let thread = |(number, bytes): (usize, &[u8])| {
            let mut sites: Vec<Site> = list(path, number);
            sites.iter_mut().for_each(|site| site.key = site.key.tagged());
            Thread { lane: Box::new(bytemuck::pod_read_unaligned(&bytes[..size_of::<Lane>()])), sites }
        };
        let header = bytemuck::pod_read_unaligned(&bytes[..size_of::<Header>()]);
        Ok(Self { header, threads: lanes.enumerate().map(thread).collect() })
    }

    pub fn lanes(&self) -> impl Iterator<Item = &Lane> {
        self.threads.iter().map(|thread| &*thread.lane)
    }
}

/// One of a lane's lists, given any file of its process. A thread that had nothing to put in it has made no file.
pub fn list<T: Listed>(process: &Path, lane: usize) -> Vec<T> {
    let bytes = std::fs::read(T::path(process, lane)).unwrap_or_default();
    let used = bytes.chunks_exact(size_of::<T>()).take_while(|record| record.iter().any(|&byte| byte != 0));
    used.map(bytemuck::pod_read_unaligned).collect()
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
