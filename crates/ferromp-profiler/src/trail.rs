//! What a thread has done lately. The command gets its samples some milliseconds late, and looks their times up here.

use crate::storage::Shared;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicU64};

/// Enough for regions of 20 µs between two looks of the command's. Of shorter ones, some samples are lost.
const MARKS: u64 = 5120;
/// The thread may be writing over this many of the oldest marks while they are read.
const UNSAFE_MARKS: u64 = 64;
/// Marks a context as the serial code after a region, as opposed to that region.
pub const SERIAL: u64 = 1 << 62;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Doing {
    /// A worker between regions.
    #[default]
    Nothing,
    Serial,
    Work,
    /// The body of a `single`.
    Single,
    /// Waiting in the runtime.
    Waiting,
    /// The program has paused the measuring.
    Unmeasured,
}

/// Where a thread is in OpenMP's terms. Addresses are 0 for none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Mark {
    pub doing: Doing,
    /// For a thread of the program's own: its outermost region, or `SERIAL` and the last one that it left.
    pub context: u64,
    /// The innermost.
    pub region: u64,
    /// The loop or `single`, if the runtime was told of it.
    pub construct: u64,
}

impl Mark {
    /// Of the first thread, before the first region.
    pub const START: Self = Self { doing: Doing::Serial, context: SERIAL, region: 0, construct: 0 };
}

/// All but `count` is relaxed: a stale value misfiles one sample.
#[repr(C)]
pub struct Trail {
    /// The thread that has the lane, and since when.
    pub kernel_id: AtomicU32,
    pub pthread: AtomicU64,
    pub since: AtomicU64,
    count: AtomicU64,
    /// A ring. Each has its time, and then the fields of a mark.
    marks: [[AtomicU64; 5]; MARKS as usize],
}

// SAFETY: it has only atomic integers.
unsafe impl Shared for Trail {}

impl Trail {
    /// That of a lane, given any file of its process.
    pub fn path(process: &Path, lane: usize) -> PathBuf {
        process.with_extension(format!("{lane}.trail"))
    }

    /// Gives the lane to the calling thread.
    pub(crate) fn claim(&self, time: u64) {
        // SAFETY: both only ask.
        let (kernel_id, pthread) = unsafe { (libc::syscall(libc::SYS_gettid), libc::pthread_self()) };
        self.pthread.store(pthread, Relaxed);
        self.since.store(time, Relaxed);
        self.kernel_id.store(kernel_id as u32, Relaxed);
    }

    /// It changes with each mark.
    pub fn count(&self) -> u64 {
        // Acquire: pairs with `push`.
        self.count.load(Acquire)
    }

    fn slot(&self, index: u64) -> &[AtomicU64; 5] {
        &self.marks[(index % MARKS) as usize]
    }

    /// Only the lane's thread may call this. A mark replaces one of the same time.
    #[inline]
    pub(crate) fn push(&self, time: u64, Mark { doing, context, region, construct }: Mark) {
        let count = self.count.load(Relaxed);
        let index = count - u64::from(count > 0 && self.slot(count - 1)[0].load(Relaxed) == time);
        for (field, value) in self.slot(index).iter().zip([time, doing as u64, context, region, construct]) {
            field.store(value, Relaxed);
        }
        // Release: who sees the count sees the mark.
        self.count.store(index + 1, Release);
    }

    /// None if the trail no longer reaches back that far.
    pub fn at(&self, time: u64) -> Option<Mark> {
        let count = self.count();
        let oldest = count.saturating_sub(MARKS - UNSAFE_MARKS);
        let (mut low, mut high) = (oldest, count);
        while low < high {
            let middle = low.midpoint(high);
            if self.slot(middle)[0].load(Relaxed) <= time { low = middle + 1 } else { high = middle }
        }
        let index = low.checked_sub(1).filter(|&index| index >= oldest)?;
        let [since, doing, context, region, construct] = self.slot(index).each_ref().map(|field| field.load(Relaxed));
        use Doing::*;
        let doing = *[Nothing, Serial, Work, Single, Waiting, Unmeasured].get(doing as usize)?;
        (since <= time).then_some(Mark { doing, context, region, construct })
    }
}

#[test]
fn a_trail_knows_recent_times_and_admits_that_it_has_forgotten_others() {
    let (folder, mark) = (std::env::temp_dir(), |region| Mark { region, ..Mark::START });
    let path = folder.join(format!("ferromp-{}.trail", std::process::id()));
    // SAFETY: nothing else uses the file.
    let trail = unsafe { crate::Mapped::<Trail>::create(&path) }.unwrap();
    std::fs::remove_file(path).unwrap();
    (1..=10_000).for_each(|step| trail.push(10 * step, mark(step)));
    trail.push(100_000, mark(7));
    assert_eq!([95_005, 100_000, 500].map(|time| trail.at(time)), [Some(mark(9500)), Some(mark(7)), None]);
}
