//! The recording of this process.

use crate::discreet::discreetly;
use crate::mailbox::Mailbox;
use crate::pause::Pauses;
use crate::recording::{self, FIRST_LANE, FOLDER_VARIABLE, Header, LANE_STRIDE, Lane, OUTLINED, TAGS, now};
use crate::storage::{self, Mapped};
use crate::trail::Trail;
use crate::{clock, runtime};
use std::fs::{self, File};
use std::io::{self, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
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
    /// The identities of the libraries that have had a region.
    libraries: Vec<u64>,
}

/// Both are null until the first event, and again in the child of a fork, where the parent's may be locked.
static CURRENT: AtomicPtr<Mutex<Process>> = AtomicPtr::new(null_mut());
static MAILBOX: AtomicPtr<Mapped<Mailbox>> = AtomicPtr::new(null_mut());

fn with<T>(action: impl FnOnce(&mut Process) -> io::Result<T>) -> Option<T> {
    // Acquire and AcqRel: all threads see the one record whole.
    if CURRENT.load(Acquire).is_null() {
        let [cpu_before, runnable_before] = discreetly(clock::ask_scheduler).unwrap_or_default();
        let header = Header {
            pid: std::process::id().into(),
            began: now(),
            ended: 0,
            cpu_before,
            runnable_before,
            pauses: Pauses::current(),
            rank_plus_one: recording::rank().map_or(0, |rank| rank.saturating_add(1)),
            cores: runtime::cores(),
        };
        // Process ids repeat, between hosts and over time.
        let path = PathBuf::from(std::env::var_os(FOLDER_VARIABLE)?).join(format!("{}-{}", header.pid, header.began));
        let new = Box::new(Mutex::new(Process { path, header, lanes: 0, mapped: Vec::new(), libraries: Vec::new() }));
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

    /// Lets the command's sampler find the process's files.
    fn open_mailbox(&self) -> io::Result<()> {
        // SAFETY: the file lies in the folder that the command has made for this run alone.
        let mailbox = unsafe { Mapped::create(&self.path.with_extension("mailbox")) }?;
        // Release: pairs with `mailbox`.
        MAILBOX.store(Box::into_raw(Box::new(mailbox)), Release);
        let link = recording::current_link(self.path.parent().unwrap_or(Path::new("")), std::process::id());
        // The program before an `exec` may have left one.
        _ = fs::remove_file(&link);
        std::os::unix::fs::symlink(self.path.with_extension("recording"), link)
    }
}

pub struct NewLane {
    pub lane: &'static mut Lane,
    pub number: usize,
    /// None on a full disk.
    pub trail: Option<Mapped<Trail>>,
    /// What the process's files are named after.
    pub path: PathBuf,
}

pub fn add_lane() -> Option<NewLane> {
    with(|process| {
        let number = process.lanes;
        process.write_header()?;
        let map =
            storage::map(&process.path.with_extension("recording"), FIRST_LANE + number * LANE_STRIDE, LANE_STRIDE)?;
        process.lanes += 1;
        let lane: &mut Lane = bytemuck::from_bytes_mut(&mut Box::leak(Box::new(map))[..size_of::<Lane>()]);
        (lane.timeline.origin, lane.timeline.shift) = (process.header.began, 14);
        let complain = |error: &io::Error| storage::complain(&process.path, error);
        if number == 0 {
            _ = process.open_mailbox().inspect_err(complain);
        }
        // SAFETY: the file lies in the folder that the command has made for this run alone.
        let trail = unsafe { Mapped::create(&Trail::path(&process.path, number)) }.inspect_err(complain).ok();
        if let Some(mailbox) = mailbox() {
            // Release: the trail's file is there by now.
            mailbox.lanes.store(process.lanes as u32, Release);
            mailbox.wake();
        }
        Ok(NewLane { lane, number, trail, path: process.path.clone() })
    })
}

pub fn mailbox() -> Option<&'static Mailbox> {
    // SAFETY: it is never freed. Acquire: pairs with `open_mailbox`.
    unsafe { MAILBOX.load(Acquire).as_ref() }.map(|mapped| &**mapped)
}

/// Counts from 1.
#[cold]
pub fn library_number(identity: u64) -> u64 {
    let number = |Process { libraries, .. }: &mut Process| {
        if !libraries.contains(&identity) {
            libraries.push(identity);
        }
        Ok(libraries.iter().take_while(|&&known| known != identity).count() as u64 + 1)
    };
    with(number).unwrap_or(0)
}

/// Makes sure that the maps file covers `code`, with its tag. Unlike `dladdr` this takes no lock of the loader's, which another
/// thread may hold while it waits for this one.
pub fn note_code(code: u64) {
    with(|process| {
        if code == 0 || process.mapped.iter().any(|range| range.contains(&(code & !OUTLINED))) {
            return Ok(());
        }
        let (all, tag, mut maps) = (fs::read("/proc/self/maps")?, code & TAGS, Vec::new());
        for line in String::from_utf8_lossy(&all).lines().filter(|line| line.contains("xp ")) {
            let Some((range, (_, rest))) = recording::mapped_addresses(line).zip(line.split_once(' ')) else {
                continue;
            };
            let range = range.start | tag..range.end | tag;
            if !process.mapped.contains(&range) {
                writeln!(maps, "{:x}-{:x} {rest}", range.start, range.end)?;
                process.mapped.push(range);
            }
        }
        let mut file = File::options().append(true).create(true).open(process.path.with_extension("maps"))?;
        storage::check_size(file.metadata()?.len() + maps.len() as u64)?;
        file.write_all(&maps)
    });
}

pub fn note_pauses() {
    with(|process| {
        process.header.pauses = Pauses::current();
        process.write_header()
    });
}

pub fn end() {
    // Acquire: as in `with`. A forked child that had no events leaves no file.
    if !CURRENT.load(Acquire).is_null() {
        with(|process| {
            process.header.ended = Pauses::current().time(now());
            process.write_header()
        });
    }
}

pub fn forget_parent() {
    // Release: for the threads that the child will start.
    CURRENT.store(null_mut(), Release);
    MAILBOX.store(null_mut(), Release);
}
