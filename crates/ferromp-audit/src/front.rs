//! A front has no code. It answers to the name of another runtime, and leaves all work to Ferromp. Without an auditor,
//! loading one first is how we keep the loader from searching for that name.

use crate::os::{self, Mapped};
use alloc::vec::Vec;
use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use omp_sys::switching::{BLANK_NAME, GNU_FRONT, LONGEST_NAME, NAMED_FRONT, USUAL_NAMES};
use rustix::fd::{AsRawFd, OwnedFd};
use rustix::fs::MemfdFlags;
use rustix::path::DecInt;

/// The name that the runtime itself answers to, and by which each front asks for it.
pub const RUNTIME_NAME: &[u8] = b"libomp.so.5";
/// Programs count on the low descriptors being free.
const LOWEST_DESCRIPTOR: i32 = 200;

/// A path, and the descriptor that must stay open for it. Debuggers read a library there for as long as it is loaded.
pub struct Place {
    pub path: Vec<u8>,
    pub descriptor: Option<OwnedFd>,
}

impl Place {
    pub fn of_descriptor(file: OwnedFd) -> Option<Self> {
        // The loader tells libraries apart by their paths, and a program may close a descriptor so that its number
        // comes up again. So each path has its own count of dots. Relaxed: it guards no data.
        static MADE: AtomicUsize = AtomicUsize::new(0);
        // Two threads may get one count, but not one descriptor. On aarch64, `fetch_add` would need the C library.
        let count = MADE.load(Relaxed) + 1;
        MADE.store(count, Relaxed);
        let dots = b"./".repeat(count);
        let file = rustix::io::fcntl_dupfd_cloexec(&file, LOWEST_DESCRIPTOR).unwrap_or(file);
        // For a debugger, `self` would be the debugger.
        let process = os::read_link(c"/proc/self")?;
        let path = [b"/proc/", &process[..], b"/fd/", &dots, DecInt::new(file.as_raw_fd()).as_bytes()].concat();
        Some(Self { path, descriptor: Some(file) })
    }
}

/// The front for a name, out of the prefix's `lib` at `folder`.
pub fn named(folder: &[u8], name: &[u8]) -> Option<Place> {
    if USUAL_NAMES.iter().any(|usual| usual.as_bytes() == name) {
        return Some(Place { path: [folder, NAMED_FRONT.as_bytes(), name].concat(), descriptor: None });
    }
    let mut copy = Mapped::open([folder, GNU_FRONT.as_bytes()].concat())?.bytes().to_vec();
    let start = copy.windows(BLANK_NAME.len()).position(|bytes| bytes == BLANK_NAME.as_bytes())?;
    let blank = copy.get_mut(start..start + LONGEST_NAME)?;
    blank.fill(0);
    blank.get_mut(..name.len())?.copy_from_slice(name);
    let file = rustix::fs::memfd_create(c"ferromp", MemfdFlags::CLOEXEC).ok()?;
    (rustix::io::write(&file, &copy) == Ok(copy.len())).then(|| Place::of_descriptor(file))?
}
