//! Memory for the settings and the records of new threads that does not come from `malloc`.
//!
//! A thread's first call may come from the program's own `malloc`, or from a signal handler that has interrupted one.

use super::process_lock::{self, this_thread};
use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::UnsafeCell;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::sync::atomic::{AtomicU64, AtomicUsize};

/// Enough for 256 places and as many application threads at once. Only the pages that are used cost anything, and `malloc` serves what goes beyond.
const BYTES: usize = 4 << 20;

struct Arena(UnsafeCell<[u8; BYTES]>);

// SAFETY: `USED` gives each byte to one owner at a time.
unsafe impl Sync for Arena {}

static ARENA: Arena = Arena(UnsafeCell::new([0; BYTES]));
/// Acquire and release throughout: bytes that one thread gives back may go to another.
static USED: AtomicUsize = AtomicUsize::new(0);
/// The thread that takes its memory from the arena, or 0. Relaxed: a thread only compares it with itself.
static USER: AtomicU64 = AtomicU64::new(0);

/// The system's allocator, except while the runtime or a thread starts. The shipped library makes it the global one.
pub struct StartHeap;

/// Runs `work` under the process lock, and without `malloc` if [`StartHeap`] is the global allocator. Little of what it
/// frees is used again.
pub(crate) fn without_malloc<T>(work: impl FnOnce() -> T) -> T {
    process_lock::held(|| {
        let outer = USER.swap(this_thread(), Relaxed);
        let result = work();
        USER.store(outer, Relaxed);
        result
    })
}

fn first_byte() -> *mut u8 {
    ARENA.0.get().cast()
}

#[inline]
fn offset_of(block: *mut u8) -> Option<usize> {
    Some(block.addr().wrapping_sub(first_byte().addr())).filter(|&offset| offset < BYTES)
}

#[inline]
fn take(layout: Layout) -> Option<*mut u8> {
    let user = USER.load(Relaxed);
    if user == 0 || user != this_thread() {
        return None;
    }
    let start = |used: usize| (first_byte().addr() + used).next_multiple_of(layout.align()) - first_byte().addr();
    let end = |used| start(used).checked_add(layout.size()).filter(|&end| end <= BYTES);
    USED.try_update(AcqRel, Acquire, end).ok().map(|used| first_byte().wrapping_add(start(used)))
}

/// Only the newest block can change its size. True if this is that block, and there was room.
#[cold]
fn resize(offset: usize, size: usize, new_size: usize) -> bool {
    new_size <= BYTES - offset && USED.compare_exchange(offset + size, offset + new_size, AcqRel, Acquire).is_ok()
}

// SAFETY: blocks of the arena do not overlap, and their addresses tell them from the system's.
unsafe impl GlobalAlloc for StartHeap {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's contract.
        take(layout).unwrap_or_else(|| unsafe { System.alloc(layout) })
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's contract; a block of the arena has the layout's size.
        unsafe {
            match take(layout) {
                Some(block) => {
                    block.write_bytes(0, layout.size());
                    block
                }
                None => System.alloc_zeroed(layout),
            }
        }
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        match offset_of(block) {
            Some(offset) => _ = resize(offset, layout.size(), 0),
            // SAFETY: the caller's contract.
            None => unsafe { System.dealloc(block, layout) },
        }
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, new_size: usize) -> *mut u8 {
        // SAFETY: the caller's contract; the copy is of no more than either block holds.
        unsafe {
            let Some(offset) = offset_of(block) else { return System.realloc(block, layout, new_size) };
            if resize(offset, layout.size(), new_size) {
                return block;
            }
            let moved = self.alloc(Layout::from_size_align_unchecked(new_size, layout.align()));
            if !moved.is_null() {
                moved.copy_from_nonoverlapping(block, layout.size().min(new_size));
            }
            moved
        }
    }
}

#[test]
fn blocks_keep_their_bytes_in_the_arena_and_beyond_it() {
    let (mut random, mut blocks) = (fastrand::Rng::with_seed(4), Vec::<(*mut u8, Layout, u8)>::new());
    // SAFETY: each block is used with its own layout, and not after it is freed.
    without_malloc(|| unsafe {
        for _ in 0..3000 {
            let layout = Layout::from_size_align(random.usize(1..9000), 1 << random.u32(..8)).unwrap();
            let mut new = (StartHeap.alloc_zeroed(layout), layout, 0);
            for _ in 0..random.u32(..3) {
                let size = random.usize(1..=new.1.size());
                new =
                    (StartHeap.realloc(new.0, new.1, size), Layout::from_size_align(size, layout.align()).unwrap(), 0);
            }
            assert!(new.0.addr().is_multiple_of(layout.align()) && *new.0 == 0);
            new.2 = random.u8(..);
            new.0.write_bytes(new.2, new.1.size());
            if random.u32(..4) == 0 { StartHeap.dealloc(new.0, new.1) } else { blocks.push(new) }
        }
        assert!(offset_of(blocks[0].0).is_some() && blocks.iter().any(|block| offset_of(block.0).is_none()));
        for (block, layout, byte) in blocks {
            assert!(std::slice::from_raw_parts(block, layout.size()).iter().all(|&it| it == byte));
            StartHeap.dealloc(block, layout);
        }
    });
}
