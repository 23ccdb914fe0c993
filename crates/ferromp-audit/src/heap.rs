//! Memory that the program's `malloc` does not see. An ordinary start allocates none.

use core::alloc::{GlobalAlloc, Layout};
use core::ptr::null_mut;
use core::sync::atomic::{AtomicPtr, AtomicUsize, Ordering::Relaxed};
use rustix::mm::{MapFlags, ProtFlags};

const BATCH_BYTES: usize = 1 << 18;

// Relaxed: they are written only while the process has one thread.
static BATCH: AtomicPtr<u8> = AtomicPtr::new(null_mut());
static BATCH_USED: AtomicUsize = AtomicUsize::new(BATCH_BYTES);

/// Each block is a mapping of its own, which takes no lock, unless it is part of the batch.
#[cfg_attr(panic = "unwind", expect(dead_code, reason = "only the shipped libraries use it"))]
pub struct Pages;

fn map(size: usize) -> *mut u8 {
    // SAFETY: the kernel picks a free address.
    let pages =
        unsafe { rustix::mm::mmap_anonymous(null_mut(), size, ProtFlags::READ | ProtFlags::WRITE, MapFlags::PRIVATE) };
    pages.map_or(null_mut(), |pages| pages.cast())
}

/// Takes the blocks of `work` from one mapping, which is quicker, and is never freed.
///
/// # Safety
/// The process has one thread.
pub unsafe fn in_one_batch(work: impl FnOnce()) {
    if BATCH.load(Relaxed).is_null() {
        BATCH.store(map(BATCH_BYTES), Relaxed);
        BATCH_USED.store(if BATCH.load(Relaxed).is_null() { BATCH_BYTES } else { 0 }, Relaxed);
    }
    work();
    BATCH_USED.store(BATCH_BYTES, Relaxed);
}

// SAFETY: no two blocks overlap, and no type here is aligned to more than a page.
unsafe impl GlobalAlloc for Pages {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let start = BATCH_USED.load(Relaxed).next_multiple_of(layout.align());
        if start + layout.size() > BATCH_BYTES {
            return map(layout.size());
        }
        BATCH_USED.store(start + layout.size(), Relaxed);
        BATCH.load(Relaxed).wrapping_add(start)
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        let batch = BATCH.load(Relaxed);
        if batch.is_null() || !(batch..batch.wrapping_add(BATCH_BYTES)).contains(&block) {
            // SAFETY: the caller gives back what `alloc` has mapped.
            _ = unsafe { rustix::mm::munmap(block.cast(), layout.size()) };
        }
    }
}
