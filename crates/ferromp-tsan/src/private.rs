//! A thread's stack and thread-local data, which the tasks that it runs use in turn.

use crate::imports::{self, File};
use crate::{backstage, sanitizer};
use std::mem::MaybeUninit;
use std::ops::Range;

/// More thread-local data than this takes too long to look through.
const MOST_THREAD_LOCAL_BYTES: usize = 1 << 20;

/// An address in the caller's frame, or just below it.
#[inline(never)]
pub fn stack_pointer() -> usize {
    let marker = 0u8;
    std::hint::black_box(&raw const marker) as usize
}

/// The calling thread's. Empty if the C library cannot tell.
pub fn stack() -> Range<usize> {
    let (mut attributes, mut start, mut size) = (MaybeUninit::uninit(), std::ptr::null_mut(), 0);
    // SAFETY: the attributes are used only once they are initialized, and then destroyed.
    backstage::run(|| unsafe {
        if libc::pthread_getattr_np(libc::pthread_self(), attributes.as_mut_ptr()) == 0 {
            libc::pthread_attr_getstack(attributes.as_ptr(), &raw mut start, &raw mut size);
            libc::pthread_attr_destroy(attributes.as_mut_ptr());
        }
    });
    start as usize..start as usize + size
}

/// Forgets who has used the calling thread's `stack` below `top`.
pub fn forget_stack(stack: &Range<usize>, top: usize) {
    let in_use = stack_pointer().min(top);
    backstage::run(|| {
        sanitizer::forget_unused(stack.start..in_use);
        sanitizer::forget(in_use..top.min(stack.end));
    });
}

/// Forgets who has used the calling thread's thread-local data. False if that is not enough, because the data leads to
/// more memory of the thread's own, whose extent nobody knows.
pub fn forget_thread_locals() -> bool {
    let is_library_at = |file: &File, address: usize| !file.is_program && file.holds(address);
    backstage::run(|| {
        imports::loaded_files().iter().all(|file| {
            let Some(block) = file.thread_locals() else { return true };
            if is_library_at(file, sanitizer::address()) || is_library_at(file, stack as *const () as usize) {
                return true;
            }
            if block.len() > MOST_THREAD_LOCAL_BYTES {
                return false;
            }
            sanitizer::forget(block.clone());
            // The C library has `errno`, and otherwise points only at what it alone uses.
            is_library_at(file, libc::gnu_get_libc_version as *const () as usize) || !points_into_heap(block)
        })
    })
}

fn points_into_heap(block: Range<usize>) -> bool {
    const WORD: usize = size_of::<usize>();
    const HEAP_ADDRESSES: Range<usize> = 1 << 32..1 << 48;
    let words = (block.start.next_multiple_of(WORD)..block.end / WORD * WORD).step_by(WORD);
    // SAFETY: the block is this thread's thread-local data. Volatile: the program owns it.
    let mut values = words.map(|address| unsafe { (address as *const usize).read_volatile() });
    values.any(|value| HEAP_ADDRESSES.contains(&value) && sanitizer::is_heap(value))
}
