//! Memory that is locked in RAM. A process may lock only a few megabytes, so small blocks share pages.

use crate::os::process_lock::ProcessLock;
use std::cell::Cell;
use std::ptr::{self, NonNull};

const PAGE: usize = 4096;
const SMALLEST: usize = 64;
/// Powers of two from `SMALLEST` to half a page.
const CLASSES: usize = (PAGE / SMALLEST).ilog2() as usize;

/// The addresses of free small blocks, by class.
static SPARE: ProcessLock<[Vec<usize>; CLASSES]> = ProcessLock::new([const { Vec::new() }; CLASSES]);

/// The block of each class that a thread freed last, which it gets back without a lock.
#[derive(Default)]
pub struct LastPinned([Cell<Option<NonNull<u8>>>; CLASSES]);

fn class_of(size: usize) -> Option<usize> {
    (0..CLASSES).find(|class| size <= SMALLEST << class)
}

fn map(size: usize) -> Option<NonNull<u8>> {
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_LOCKED;
    // SAFETY: a new mapping, at an address of the kernel's choice.
    let start = unsafe { libc::mmap(ptr::null_mut(), size, libc::PROT_READ | libc::PROT_WRITE, flags, -1, 0) };
    NonNull::new(start.cast()).filter(|_| start != libc::MAP_FAILED)
}

fn from_shared_pages(class: usize) -> Option<NonNull<u8>> {
    let spare = &mut SPARE.lock()[class];
    if spare.is_empty() {
        let page = map(PAGE)?.as_ptr() as usize;
        spare.extend((page..page + PAGE).step_by(SMALLEST << class));
    }
    NonNull::new(spare.pop()? as *mut u8)
}

impl LastPinned {
    pub(super) fn obtain(&self, size: usize, is_zeroed: bool) -> Option<NonNull<u8>> {
        let Some(class) = class_of(size) else { return map(size) };
        let block = self.0[class].take().or_else(|| from_shared_pages(class))?;
        if is_zeroed {
            // SAFETY: the block is free, and its class holds `size` bytes.
            unsafe { block.write_bytes(0, size) };
        }
        Some(block)
    }

    /// # Safety
    /// `block` came from `obtain` with this size, and is not used again.
    pub(super) unsafe fn release(&self, block: *mut u8, size: usize) {
        let Some(class) = class_of(size) else {
            // SAFETY: the caller's contract.
            unsafe { libc::munmap(block.cast(), size) };
            return;
        };
        if let Some(older) = self.0[class].replace(NonNull::new(block)) {
            SPARE.lock()[class].push(older.as_ptr() as usize);
        }
    }
}
