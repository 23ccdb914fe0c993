//! The recording of this process.

use crate::discreet::discreetly;
use crate::mailbox::{Mailbox, Mapped};
use crate::recording::{self, FIRST_LANE, FOLDER_VARIABLE, Header, LANE_STRIDE, Lane, OUTLINED, now};
use crate::{runtime, storage};
use std::fs::{self, File};
use std::io::{self, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::ptr::null_mut;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};
use std::sync::{Mutex, PoisonError};

struct Process {
    /// Without its extension.
    path: PathBuf,
    header: Header,
    lanes: usize,
    /// The code that the maps file covers.
    mapped: Vec<Range<u64>>,
}

/// Both are null until the first event, and again in the child of a fork, where the parent's may be locked.
static CURRENT: AtomicPtr<Mutex<Process>> = AtomicPtr::new(null_mut());
static MAILBOX: AtomicPtr<Mapped> = AtomicPtr::new(null_mut());

fn with<T>(action: impl FnOnce(&mut Process) -> io::Result<T>) -> Option<T> {
    // Acquire and AcqRel: all threads see the one record whole.
    if CURRENT.load(Acquire).is_null() {
        let header = Header {
            pid: std::process::id().into(),
            began: now(),
            ended: 0,
            cpu_before: recording::read_clock(libc::CLOCK_THREAD_CPUTIME_ID),
            rank_plus_one: recording::rank().map_or(0, |rank| rank.saturating_add(1)),
            cores: runtime::cores(),
        };
        // Process ids repeat, between hosts and over time.
        let path = PathBuf::from(std::env::var_os(FOLDER_VARIABLE)?).join(format!("{}-{}", header.pid, header.began));
        let new = Box::new(Mutex::new(Process { path, header, lanes: 0, mapped: Vec::new() }));
        _ = CURRENT.compare_exchange(null_mut(), Box::into_raw(new), AcqRel, Acquire);
    }
    // SAFETY: set above, and never freed.
    let mut process = unsafe { &*CURRENT.load(Acquire) }.lock().unwrap_or_else(PoisonError::into_inner);
    discreetly(|| action(&mut process).inspect_err(|error| storage::complain(&process.path, error)).ok())
}

impl Process {
    fn write_header(&self) -> io::Result<()> {
        storage::check_size(size_of::<Header>() as u64)?;
        storage::open(&self.path.with_extension("recording"))?.write_all_at(bytemuck::bytes_of(&self.header), 0)
    }
}

/// A new lane, its number, and the path that the process's files are named after.
pub fn add_lane() -> Option<(&'static mut Lane, usize, PathBuf)> {
    with(|process| {
        let number = process.lanes;
        process.write_header()?;
        let map =
            storage::map(&process.path.with_extension("recording"), FIRST_LANE + number * LANE_STRIDE, LANE_STRIDE)?;
        process.lanes += 1;
        let lane: &mut Lane = bytemuck::from_bytes_mut(&mut Box::leak(Box::new(map))[..size_of::<Lane>()]);
        (lane.timeline.origin, lane.timeline.shift) = (process.header.began, 14);
        if number == 0 {
            // SAFETY: the file lies in the folder that the command has made for this run alone.
            match unsafe { Mapped::open(&process.path.with_extension("mailbox")) } {
                // Release: pairs with `mailbox`.
                Ok(mailbox) => MAILBOX.store(Box::into_raw(Box::new(mailbox)), Release),
                Err(error) => storage::complain(&process.path, &error),
            }
        }
        Ok((lane, number, process.path.clone()))
    })
}

/// Safe in a signal handler.
pub fn mailbox() -> Option<&'static Mailbox> {
    // SAFETY: it is never freed. Acquire: pairs with `add_lane`.
    unsafe { MAILBOX.load(Acquire).as_ref() }.map(|mapped| &**mapped)
}

/// Makes sure that the maps file covers `code`. Unlike `dladdr` this takes no lock of the loader's, which another
/// thread may hold while it waits for this one.
pub fn note_code(code: u64) {
    with(|process| {
        if code == 0 || process.mapped.iter().any(|range| range.contains(&(code & !OUTLINED))) {
            return Ok(());
        }
        let maps = fs::read("/proc/self/maps")?;
        process.mapped = String::from_utf8_lossy(&maps)
            .lines()
            .filter(|line| line.contains("xp "))
            .filter_map(recording::mapped_addresses)
            .collect();
        let mut file = File::options().append(true).create(true).open(process.path.with_extension("maps"))?;
        storage::check_size(file.metadata()?.len() + maps.len() as u64)?;
        file.write_all(&maps)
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
    CURRENT.store(null_mut(), Release);
    MAILBOX.store(null_mut(), Release);
}
