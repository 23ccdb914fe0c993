//! Files that are mapped into the program.

use crate::discreet::discreetly;
use crate::recording::Listed;
use memmap2::{MmapMut, MmapOptions};
use std::fs::File;
use std::io::{self, Write};
use std::marker::PhantomData;
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// Files are opened anew for each use, because programs close descriptors that they do not know.
pub fn open(path: &Path) -> io::Result<File> {
    File::options().read(true).write(true).create(true).truncate(false).open(path)
}

/// Refuses a size for which the kernel would kill the program with SIGXFSZ.
pub fn check_size(size: u64) -> io::Result<()> {
    let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: 0 };
    // SAFETY: writes one rlimit.
    unsafe { libc::getrlimit(libc::RLIMIT_FSIZE, &mut limit) };
    if size > limit.rlim_cur { Err(io::ErrorKind::FileTooLarge.into()) } else { Ok(()) }
}

/// Maps part of a file that only the caller will write. Its blocks are claimed first: on a full disk, touching a hole
/// would kill the program with SIGBUS.
pub fn map(path: &Path, offset: usize, length: usize) -> io::Result<MmapMut> {
    check_size((offset + length) as u64)?;
    let file = open(path)?;
    let size = file.metadata()?.len();
    loop {
        // SAFETY: the descriptor is open.
        match unsafe { libc::posix_fallocate(file.as_raw_fd(), offset as i64, length as i64) } {
            0 => break,
            libc::EINTR => continue,
            error => return file.set_len(size).and(Err(io::Error::from_raw_os_error(error))),
        }
    }
    // SAFETY: the file is in the command's private folder, and never shrinks below a part that is mapped.
    unsafe { MmapOptions::new().offset(offset as u64).len(length).map_mut(&file) }
}

/// A record that the program and the command use at the same time.
///
/// # Safety
/// It consists of atomics, for which any bytes are valid.
pub unsafe trait Shared {}

/// Such a record in a file of its own.
pub struct Mapped<T>(MmapMut, PhantomData<T>);

impl<T: Shared> Mapped<T> {
    /// # Safety
    /// The file is not shortened while the result lives, and is written only through a `Mapped`.
    pub(crate) unsafe fn create(path: &Path) -> io::Result<Self> {
        map(path, 0, size_of::<T>()).map(|map| Self(map, PhantomData))
    }

    /// Fails until the tool has made the file whole.
    ///
    /// # Safety
    /// As for `create`.
    pub unsafe fn open(path: &Path) -> io::Result<Self> {
        // SAFETY: the caller's contract.
        let map = unsafe { MmapMut::map_mut(&File::options().read(true).write(true).open(path)?) }?;
        if map.len() < size_of::<T>() { Err(io::ErrorKind::UnexpectedEof.into()) } else { Ok(Self(map, PhantomData)) }
    }
}

impl<T: Shared> std::ops::Deref for Mapped<T> {
    type Target = T;

    fn deref(&self) -> &T {
        // SAFETY: the mapping has that size, is aligned to a page, and any bytes are valid.
        unsafe { &*self.0.as_ptr().cast() }
    }
}

/// Says once that something could not be recorded.
#[cold]
pub fn complain(path: &Path, error: &io::Error) {
    static HAS_COMPLAINED: AtomicBool = AtomicBool::new(false);
    // Relaxed: guards no data.
    if !HAS_COMPLAINED.swap(true, Relaxed) {
        let folder = path.parent().unwrap_or(path).display();
        let message = format!("ferromp: cannot record to {folder}: {error}; the profile will be incomplete\n");
        _ = io::stderr().write_all(message.as_bytes());
    }
}

/// A list in a file, which grows as it fills.
pub struct List<T> {
    path: PathBuf,
    map: Option<MmapMut>,
    length: usize,
    /// The most records that it takes; lowered if the disk fills.
    limit: usize,
    records: PhantomData<T>,
}

impl<T: Listed> List<T> {
    pub fn new(process: &Path, lane: usize, limit: usize) -> Self {
        Self { path: T::path(process, lane), map: None, length: 0, limit, records: PhantomData }
    }

    pub fn length(&self) -> usize {
        self.length
    }

    #[inline]
    pub fn is_full(&self) -> bool {
        self.length == self.limit
    }

    #[inline]
    pub fn get_mut(&mut self, index: usize) -> Option<&mut T> {
        let bytes = self.map.as_mut()?.get_mut(index * size_of::<T>()..(index + 1) * size_of::<T>())?;
        Some(bytemuck::from_bytes_mut(bytes))
    }

    fn grow(&mut self) {
        match map(&self.path, 0, (2 * self.length).max(64).min(self.limit) * size_of::<T>()) {
            Ok(larger) => self.map = Some(larger),
            Err(error) => {
                complain(&self.path, &error);
                self.limit = self.length;
            }
        }
    }

    /// Gives the record's index, if there is room for it.
    pub fn push(&mut self, record: T) -> Option<usize> {
        if !self.is_full() && self.get_mut(self.length).is_none() {
            discreetly(|| self.grow());
        }
        *self.get_mut(self.length)? = record;
        self.length += 1;
        Some(self.length - 1)
    }
}
