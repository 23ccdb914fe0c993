//! Points some of a loaded file's imported functions at stand-ins.
//!
//! The sanitizer intercepts `malloc`, `memcpy` and their kin whoever calls them, but does not see the atomic
//! operations that order the runtime's calls. Only `TSAN_OPTIONS` can exempt a library. Rebinding does the same, and
//! costs a process without the sanitizer nothing.

use crate::files::{self, File};
use crate::thread::Thread;
use crate::{backstage, private, region, sanitizer};
use std::ffi::c_int;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{PoisonError, RwLock};

/// Any C function of up to four integers or pointers.
type Function = unsafe extern "C" fn(usize, usize, usize, usize) -> usize;

/// Relaxed: set before any other thread starts.
static HAS_STARTED: AtomicBool = AtomicBool::new(false);

/// Rebinds each named function in `$file` to one that calls it inside `$wrapper`.
macro_rules! wrap {
    ($file:expr, $wrapper:path: $($name:literal)*) => {$({
        /// Relaxed: a thread finds the stand-in only through a later store of the same thread, and a system call.
        static ORIGINAL: AtomicUsize = AtomicUsize::new(0);
        unsafe extern "C" fn stand_in(a: usize, b: usize, c: usize, d: usize) -> usize {
            // SAFETY: the caller means to call the original, which ignores the registers that it has no use for.
            $wrapper(|| unsafe { std::mem::transmute::<usize, Function>(ORIGINAL.load(Relaxed))(a, b, c, d) })
        }
        // Only at the start, because this takes the loader's lock. A library's constructor may hold that later.
        if !HAS_STARTED.load(Relaxed) {
            // SAFETY: the name is a C string.
            ORIGINAL.store(unsafe { libc::dlsym(libc::RTLD_DEFAULT, $name.as_ptr()) } as usize, Relaxed);
        }
        // A program that takes the function's address may define it, as a jump through the slot that this would change.
        if ORIGINAL.load(Relaxed) != 0 && !$file.holds(ORIGINAL.load(Relaxed)) {
            // SAFETY: the stand-in does what the original does.
            unsafe { $file.rebind($name, stand_in as *const () as usize) };
        }
    })*};
}

/// Hides from the sanitizer what the library at `address` does through the C library.
pub fn hide_calls_of(address: usize) {
    // A runtime that is linked into the program shares its imports with the user's code.
    let Some(file) = files::loaded().into_iter().find(|file| file.holds(address) && !file.is_program) else { return };
    wrap!(file, backstage::run: c"malloc" c"calloc" c"realloc" c"memalign" c"posix_memalign" c"free");
    wrap!(file, sanitizer::ignoring: c"memcpy" c"memmove" c"memset" c"memcmp" c"bcmp" c"strlen");
    wrap!(file, sanitizer::ignoring: c"open64" c"read" c"write" c"close");
    wrap!(file, sanitizer::ignoring: c"clock_gettime" c"sched_getaffinity" c"pthread_once");
}

/// The addresses of the files that `watch` has seen.
static WATCHED: RwLock<Vec<Range<usize>>> = RwLock::new(Vec::new());

pub fn watch_loaded_files() {
    backstage::run(|| files::loaded().iter().for_each(watch));
    HAS_STARTED.store(true, Relaxed);
}

/// For a library that may have been loaded since. Any other could still be in the loader's hands.
pub fn watch_file_at(code: usize) {
    if !WATCHED.read().unwrap_or_else(PoisonError::into_inner).iter().any(|file| file.contains(&code)) {
        backstage::run(|| files::loaded().iter().filter(|file| file.holds(code)).for_each(watch));
    }
}

/// Has the tool hear of what a file's checked code does without calling the runtime.
fn watch(file: &File) {
    /// gcc compiles `flush` to a fence, which the sanitizer carries out but takes for no order.
    extern "C" fn fence(_order: c_int) {
        region::flush();
    }
    fn revealing_thread(ask: impl FnOnce() -> usize) -> usize {
        Thread::known().into_iter().for_each(Thread::use_thread_data);
        ask()
    }
    /// It ends in a jump, so the sanitizer still sees the program's return address.
    #[inline(always)]
    fn counting(count: impl FnOnce() -> usize) -> usize {
        Thread::known().into_iter().for_each(Thread::may_draw_from_pool);
        count()
    }
    let mut watched = WATCHED.write().unwrap_or_else(PoisonError::into_inner);
    watched.push(file.extent());
    if file.is_program || file.imports(c"__tsan_init") {
        // SAFETY: a flush is the strongest of fences.
        unsafe { file.rebind(c"__tsan_atomic_thread_fence", fence as *const () as usize) };
        wrap!(file, counting: c"__tsan_atomic32_fetch_add" c"__tsan_atomic64_fetch_add");
        wrap!(file, counting: c"__tsan_atomic32_fetch_sub" c"__tsan_atomic64_fetch_sub");
        private::note_thread_locals_of(file);
        // The tool itself makes these calls.
        if !file.holds(watch as *const () as usize) {
            wrap!(file, revealing_thread: c"pthread_getspecific" c"tss_get" c"pthread_self" c"thrd_current" c"gettid");
        }
    }
}
