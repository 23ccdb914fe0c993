//! What OMPT does not tell, read from Ferromp's records by the layout that it exports for debuggers.

use crate::recording::OUTLINED;
use omp_sys::layout::{Field, LAYOUT_SYMBOL, Layout, ROOT_SYMBOL, VERSION};
use omp_sys::ompt::{Data, Lookup};
use std::ffi::{CStr, c_void};
use std::sync::atomic::{AtomicBool, AtomicIsize, AtomicU32, Ordering::Relaxed};

// Relaxed, all three: they are set before the first event.
/// From a task's tool data to its function; 0 if the runtime exports no layout, as inside a Rust program.
static TO_FUNCTION: AtomicIsize = AtomicIsize::new(0);
static CORES: AtomicU32 = AtomicU32::new(0);
static IS_FERROMP: AtomicBool = AtomicBool::new(false);

pub fn note_name(name: &CStr) {
    IS_FERROMP.store(name.to_bytes().starts_with(b"Ferromp"), Relaxed);
}

/// A symbol of the library that `lookup` is in, which need not be in the global scope.
fn symbol(lookup: Lookup, name: &CStr) -> *const c_void {
    // SAFETY: `dladdr` fills the record, with a C string for its name, if it succeeds.
    unsafe {
        let mut library: libc::Dl_info = std::mem::zeroed();
        if libc::dladdr(lookup as *const c_void, &mut library) == 0 {
            return std::ptr::null();
        }
        let handle = libc::dlopen(library.dli_fname, libc::RTLD_LAZY | libc::RTLD_NOLOAD);
        if handle.is_null() { handle } else { libc::dlsym(handle, name.as_ptr()) }
    }
}

pub fn find_layout(lookup: Lookup) {
    // SAFETY: that symbol is a layout, and any version of one begins with its version.
    let layout = unsafe { symbol(lookup, LAYOUT_SYMBOL).cast::<Layout>().as_ref() };
    let Some(layout) = layout.filter(|layout| layout.version == VERSION) else { return };
    let offset = |field: Field| layout.fields[field as usize].offset as isize;
    TO_FUNCTION.store(offset(Field::TaskFunction) - offset(Field::TaskToolData), Relaxed);
    // SAFETY: a runtime with a layout has a root, in which that field is an atomic of 32 bits.
    let cores = unsafe { &*symbol(lookup, ROOT_SYMBOL).byte_offset(offset(Field::RootProcessors)).cast::<AtomicU32>() };
    CORES.store(cores.load(Relaxed), Relaxed);
}

pub fn cores() -> u32 {
    CORES.load(Relaxed)
}

/// The address that stands for a task's directive. Compilers merge and move calls, but not the functions that they pass.
///
/// # Safety
/// `task` is the runtime's own pointer to the data of a live task.
#[inline]
pub unsafe fn directive(task: *const Data) -> Option<u64> {
    let distance = TO_FUNCTION.load(Relaxed);
    // SAFETY: both fields lie in the task's record, and the function does not change while the task lives.
    let function = if distance == 0 { 0 } else { unsafe { task.byte_offset(distance).cast::<u64>().read() } };
    (function != 0).then_some(function | OUTLINED)
}

/// Whether a lock is taken just now, if that can be told.
///
/// # Safety
/// `wait_id` is that of a lock or critical section which the thread is about to acquire.
#[inline]
pub unsafe fn is_taken(wait_id: u64) -> Option<bool> {
    // SAFETY: Ferromp's wait id is the address of the lock word, which is 0 when free. Relaxed: only a hint.
    IS_FERROMP.load(Relaxed).then(|| unsafe { &*(wait_id as *const AtomicU32) }.load(Relaxed) != 0)
}
