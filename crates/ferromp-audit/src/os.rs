//! Files and messages, without the C library.

use alloc::vec::Vec;
use core::ptr::null_mut;
use rustix::fd::{BorrowedFd, OwnedFd};
use rustix::fs::{Mode, OFlags};
use rustix::mm::{MapFlags, ProtFlags};
use rustix::path::Arg;

pub fn open(path: impl Arg) -> Option<OwnedFd> {
    // Without `NONBLOCK`, a named pipe would keep us waiting.
    rustix::fs::open(path, OFlags::RDONLY | OFlags::CLOEXEC | OFlags::NONBLOCK, Mode::empty()).ok()
}

/// The contents of a file that cannot be mapped, such as one in `/proc`.
pub fn read(path: impl Arg) -> Option<Vec<u8>> {
    let (file, mut contents, mut buffer) = (open(path)?, Vec::new(), [0; 1024]);
    loop {
        match rustix::io::read(&file, &mut buffer).ok()? {
            0 => return Some(contents),
            count => contents.extend_from_slice(&buffer[..count]),
        }
    }
}

/// The parts of a list that has a zero byte after each.
pub fn words(line: &[u8]) -> impl Iterator<Item = &[u8]> {
    line.strip_suffix(b"\0").unwrap_or(line).split(|&byte| byte == 0)
}

pub fn read_link(path: impl Arg) -> Option<Vec<u8>> {
    Some(rustix::fs::readlink(path, Vec::new()).ok()?.into_bytes())
}

pub fn is_same_file(first: impl Arg, second: impl Arg) -> bool {
    let files = rustix::fs::stat(first).ok().zip(rustix::fs::stat(second).ok());
    files.is_some_and(|(first, second)| (first.st_dev, first.st_ino) == (second.st_dev, second.st_ino))
}

pub fn file_name(path: &[u8]) -> &[u8] {
    path.rsplit(|&byte| byte == b'/').next().unwrap_or(path)
}

/// A file that is mapped for reading.
pub struct Mapped {
    start: *mut u8,
    size: usize,
}

impl Mapped {
    pub fn open(path: impl Arg) -> Option<Self> {
        let file = open(path)?;
        let size = rustix::fs::fstat(&file).ok()?.st_size as usize;
        // SAFETY: the kernel picks a free address.
        let start = unsafe { rustix::mm::mmap(null_mut(), size, ProtFlags::READ, MapFlags::PRIVATE, file, 0) };
        Some(Self { start: start.ok()?.cast(), size })
    }

    pub fn bytes(&self) -> &[u8] {
        // SAFETY: the mapping lives as long as `self`. Like the loader, we trust that nobody rewrites a library in use.
        unsafe { core::slice::from_raw_parts(self.start, self.size) }
    }
}

impl Drop for Mapped {
    fn drop(&mut self) {
        // SAFETY: no borrow of the bytes is left.
        _ = unsafe { rustix::mm::munmap(self.start.cast(), self.size) };
    }
}

/// Writes one line to standard error.
pub fn say(parts: &[&[u8]]) {
    let line = [b"ferromp: ", &parts.concat()[..], b"\n"].concat();
    // SAFETY: if the program has closed its standard error, the write fails and does no harm.
    _ = rustix::io::write(unsafe { BorrowedFd::borrow_raw(rustix::stdio::raw_stderr()) }, &line);
}
