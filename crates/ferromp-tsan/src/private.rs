//! A thread's stack and thread-local data, which the tasks that it runs use in turn.

use crate::files::{self, File};
use crate::{backstage, sanitizer};
use std::mem::MaybeUninit;
use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// More thread-local data than this takes too long to look through.
const MOST_THREAD_LOCAL_BYTES: usize = 1 << 20;

/// Relaxed: set before the region whose code has them begins.
static HAS_OWN_THREAD_LOCALS: AtomicBool = AtomicBool::new(false);

/// Whether code that the sanitizer checks has thread-local variables.
pub fn has_own_thread_locals() -> bool {
    HAS_OWN_THREAD_LOCALS.load(Relaxed)
}

/// For each file that the sanitizer checks.
pub fn note_thread_locals_of(file: &File) {
    let Some(segment) = file.thread_local_segment() else { return };
    let has_own =
        segment.p_filesz > 0 || sanitizers_bytes_in(file).is_none_or(|bytes| bytes < segment.p_memsz as usize);
    HAS_OWN_THREAD_LOCALS.fetch_or(has_own, Relaxed);
}

/// Where the sanitizer's thread-local variables end in the block of `file`, if that is known. clang links the sanitizer
/// into the program, where only variables with initial values lie before its own.
fn sanitizers_bytes_in(file: &File) -> Option<usize> {
    static END: OnceLock<Option<usize>> = OnceLock::new();
    let last = || files::program_symbol(c"_ZN6__tsan22cur_thread_placeholderE");
    let end = || last().map(|last| (last.st_value + last.st_size) as usize);
    if file.is_program && file.holds(sanitizer::address()) { *END.get_or_init(end) } else { Some(0) }
}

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

/// For a task whose frames end at `top`, and that has no descendants yet. What it has done to its variables comes before
/// all of those. The sanitizer remembers only four accesses to eight bytes, so these would crowd out the ones that race.
pub fn make_room_for_children(top: usize) {
    const NEAREST_BYTES: usize = 16 << 10;
    let in_use = stack_pointer();
    backstage::run(|| sanitizer::forget(in_use..top.min(in_use + NEAREST_BYTES)));
}

/// Forgets who has used the calling thread's thread-local data. False if that is not enough, because the data leads to
/// more memory of the thread's own, whose extent nobody knows.
pub fn forget_thread_locals(own_stack: &Range<usize>) -> bool {
    let is_library_at = |file: &File, address: usize| !file.is_program && file.holds(address);
    backstage::run(|| {
        let files = files::loaded();
        files.iter().all(|file| {
            let Some(block) = file.thread_locals() else { return true };
            if is_library_at(file, sanitizer::address()) || is_library_at(file, stack as *const () as usize) {
                return true;
            }
            if block.len() > MOST_THREAD_LOCAL_BYTES {
                return false;
            }
            sanitizer::forget(block.clone());
            // The C library has `errno`, and otherwise points only at what it alone uses.
            if is_library_at(file, libc::gnu_get_libc_version as *const () as usize) {
                return true;
            }
            let is_workspace = |address: usize| {
                !block.contains(&address)
                    && (own_stack.contains(&address) || files.iter().any(|it| it.has_variable_at(address)))
            };
            let initialized = file.thread_local_segment().map_or(0, |segment| segment.p_filesz as usize);
            let rest = sanitizers_bytes_in(file).map_or(block.end, |bytes| block.start + bytes.max(initialized));
            let mut programs = words(block.start..block.start + initialized).chain(words(rest..block.end));
            !(words(block.clone()).any(sanitizer::is_heap) || programs.any(is_workspace))
        })
    })
}

/// Those that are not zero, in a part of the calling thread's thread-local data.
fn words(part: Range<usize>) -> impl Iterator<Item = usize> {
    const WORD: usize = size_of::<usize>();
    let addresses = (part.start.next_multiple_of(WORD)..part.end / WORD * WORD).step_by(WORD);
    // SAFETY: the block is this thread's thread-local data. Volatile: the program owns it.
    addresses.map(|address| unsafe { (address as *const usize).read_volatile() }).filter(|&word| word != 0)
}
