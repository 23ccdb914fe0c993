//! The recording of this process.

use crate::recording::{FIRST_LANE, FOLDER_VARIABLE, Header, LANE_STRIDE, Lane, SPANS_VARIABLE, mapped_addresses, now};
use std::fs::{self, File};
use std::io::{self, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};
use std::sync::{Mutex, PoisonError};

/// The files are opened anew for each use, because programs close descriptors that they do not know.
struct Process {
    /// Without its extension.
    path: PathBuf,
    header: Header,
    lanes: usize,
    spare_lanes: Vec<&'static mut Lane>,
    /// The code that the maps file covers.
    mapped: Vec<Range<u64>>,
}

/// Null until the first event, and again in the child of a fork, where the parent's may be locked.
static CURRENT: AtomicPtr<Mutex<Process>> = AtomicPtr::new(std::ptr::null_mut());

fn with<T>(action: impl FnOnce(&mut Process) -> io::Result<T>) -> Option<T> {
    // Acquire and AcqRel: all threads see the one record whole.
    if CURRENT.load(Acquire).is_null() {
        let header = Header { pid: std::process::id().into(), began: now(), ended: 0 };
        // Process ids repeat, between hosts and over time.
        let path = PathBuf::from(std::env::var_os(FOLDER_VARIABLE)?).join(format!("{}-{}", header.pid, header.began));
        let new = Box::new(Mutex::new(Process { path, header, lanes: 0, spare_lanes: Vec::new(), mapped: Vec::new() }));
        _ = CURRENT.compare_exchange(std::ptr::null_mut(), Box::into_raw(new), AcqRel, Acquire);
    }
    // SAFETY: set above, and never freed.
    let mut process = unsafe { &*CURRENT.load(Acquire) }.lock().unwrap_or_else(PoisonError::into_inner);
    let result = action(&mut process);
    result.inspect_err(|error| eprintln!("ferromp: cannot record to {}: {error}", process.path.display())).ok()
}

impl Process {
    fn write_header(&self) -> io::Result<File> {
        let file = File::options()
            .read(true)
            .write(true)
            .create(true)
            .truncate(false)
            .open(self.path.with_extension("recording"))?;
        file.write_all_at(bytemuck::bytes_of(&self.header), 0).map(|()| file)
    }

    fn add_lane(&mut self) -> io::Result<&'static mut Lane> {
        let (file, offset) = (self.write_header()?, (FIRST_LANE + self.lanes * LANE_STRIDE) as u64);
        file.set_len(offset + LANE_STRIDE as u64)?;
        // SAFETY: no other mapping writes this part of the file.
        let map = unsafe { memmap2::MmapOptions::new().offset(offset).len(size_of::<Lane>()).map_mut(&file) }?;
        self.lanes += 1;
        let lane: &mut Lane = bytemuck::from_bytes_mut(&mut Box::leak(Box::new(map))[..]);
        (lane.timeline.origin, lane.timeline.shift) = (self.header.began, 14);
        Ok(lane)
    }
}

/// A lane for a new thread, and whether it is to keep spans.
pub fn take_lane() -> Option<(&'static mut Lane, bool)> {
    let lane = with(|process| process.spare_lanes.pop().map_or_else(|| process.add_lane(), Ok))?;
    Some((lane, std::env::var_os(SPANS_VARIABLE).is_some()))
}

pub fn return_lane(lane: &'static mut Lane) {
    with(|process| {
        process.spare_lanes.push(lane);
        Ok(())
    });
}

/// Makes sure that the maps file covers `code`. Unlike `dladdr` this takes no lock of the loader's, which another
/// thread may hold while it waits for this one.
pub fn note_code(code: u64) {
    with(|process| {
        if code == 0 || process.mapped.iter().any(|range| range.contains(&code)) {
            return Ok(());
        }
        let maps = fs::read("/proc/self/maps")?;
        process.mapped = String::from_utf8_lossy(&maps)
            .lines()
            .filter(|line| line.contains("xp "))
            .filter_map(mapped_addresses)
            .collect();
        File::options().append(true).create(true).open(process.path.with_extension("maps"))?.write_all(&maps)
    });
}

pub fn end() {
    // Acquire: as in `with`. A forked child that had no events leaves no file.
    if !CURRENT.load(Acquire).is_null() {
        with(|process| {
            process.header.ended = now();
            process.write_header()
        });
    }
}

pub fn forget_parent() {
    // Release: for the threads that the child will start.
    CURRENT.store(std::ptr::null_mut(), Release);
}
