//! Telling `ferromp tune` what it cannot see from outside.

use omp_sys::probe::{STARTED, USED_SCHEDULE};
use std::fs::File;
use std::io::Write;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

pub(super) fn note_start() {
    if let Some(path) = &super::get().probe {
        append(path, STARTED);
    }
}

#[inline]
pub fn note_schedule() {
    static IS_NOTED: AtomicBool = AtomicBool::new(false);
    // Relaxed: guards no data. The load keeps a team from writing the cache line in every loop.
    if let Some(path) = &super::get().probe
        && !IS_NOTED.load(Relaxed)
        && !IS_NOTED.swap(true, Relaxed)
    {
        append(path, USED_SCHEDULE);
    }
}

#[cold]
fn append(path: &str, fact: u8) {
    // The file is missing on another host, and the program must go on there as well.
    _ = crate::os::keeping_errno(|| File::options().append(true).open(path)?.write_all(&[fact]));
}
