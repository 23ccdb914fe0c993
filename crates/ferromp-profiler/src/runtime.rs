//! What OMPT does not tell, read from Ferromp's records by the layout that it exports for debuggers.

use crate::recording::OUTLINED;
use object::{Object, ObjectSegment, ObjectSymbol};
use omp_sys::layout::{Field, LAYOUT_SYMBOL, Layout, ROOT_SYMBOL, VERSION};
use omp_sys::ompt::{Data, Lookup};
use std::ffi::{CStr, OsStr, c_void};
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::sync::atomic::{AtomicBool, AtomicIsize, AtomicU32, Ordering::Relaxed};

// Relaxed, all four: they are set before the first event.
/// From a task's tool data to its function; 0 if there is no layout, as in a stripped Rust program.
static TO_FUNCTION: AtomicIsize = AtomicIsize::new(0);
/// The same, to its number of threads.
static TO_THREADS: AtomicIsize = AtomicIsize::new(0);
static CORES: AtomicU32 = AtomicU32::new(0);
static IS_FERROMP: AtomicBool = AtomicBool::new(false);

pub fn note_name(name: &CStr) {
    IS_FERROMP.store(name.to_bytes().starts_with(b"Ferromp"), Relaxed);
}

/// Where the file that holds `address` is loaded, and its name.
fn module_at(address: *const c_void) -> Option<(u64, &'static CStr)> {
    // SAFETY: if `dladdr` succeeds it fills the record. The name is a C string, and neither file in question is unloaded.
    unsafe {
        let mut module: libc::Dl_info = std::mem::zeroed();
        (libc::dladdr(address, &mut module) != 0).then(|| (module.dli_fbase as u64, CStr::from_ptr(module.dli_fname)))
    }
}

/// The addresses of the layout and the root. They are read from the runtime's file, because a Rust program has the
/// runtime inside it and gives the loader no symbols.
fn find_symbols(lookup: Lookup) -> Option<[u64; 2]> {
    let (base, name) = module_at(lookup as *const c_void)?;
    // SAFETY: only asks.
    let (program, _) = module_at(unsafe { libc::getauxval(libc::AT_PHDR) } as *const c_void)?;
    let path = OsStr::from_bytes(if base == program { b"/proc/self/exe" } else { name.to_bytes() });
    // SAFETY: the process has that file mapped already.
    let bytes = unsafe { memmap2::Mmap::map(&File::open(path).ok()?) }.ok()?;
    let file = object::File::parse(&*bytes).ok()?;
    let address = |name: &CStr| {
        let mut symbols = file.dynamic_symbols().chain(file.symbols());
        let symbol = symbols.find(|symbol| symbol.is_definition() && symbol.name_bytes() == Ok(name.to_bytes()))?;
        Some(base + symbol.address() - file.segments().next()?.address())
    };
    Some([address(LAYOUT_SYMBOL)?, address(ROOT_SYMBOL)?])
}

pub fn find_layout(lookup: Lookup) {
    let Some([layout, root]) = find_symbols(lookup) else { return };
    // SAFETY: that symbol is a layout, and any version of one begins with its version.
    let layout = unsafe { &*(layout as *const Layout) };
    if layout.version != VERSION {
        return;
    }
    let offset = |field: Field| layout.fields[field as usize].offset;
    TO_FUNCTION.store(offset(Field::TaskFunction) as isize - offset(Field::TaskToolData) as isize, Relaxed);
    TO_THREADS.store(offset(Field::TaskThreads) as isize - offset(Field::TaskToolData) as isize, Relaxed);
    // SAFETY: that field of the root points to a static atomic of 32 bits.
    let cores = unsafe { &*((root + u64::from(offset(Field::RootProcessors))) as *const &AtomicU32) };
    CORES.store(cores.load(Relaxed), Relaxed);
}

pub fn cores() -> u32 {
    // That setting makes the runtime believe in a number of processors, and limits nothing.
    if std::env::var_os("FERROMP_CORES").is_some() { 0 } else { CORES.load(Relaxed) }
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

/// What `omp_get_max_threads` gives in a task; 1 if that cannot be told.
///
/// # Safety
/// `task` is the runtime's own pointer to the data of the calling thread's current task.
pub unsafe fn max_threads(task: *const Data) -> u32 {
    let distance = TO_THREADS.load(Relaxed);
    // SAFETY: both fields lie in the task's record, and only this thread changes that one.
    if distance == 0 { 1 } else { unsafe { task.byte_offset(distance).cast::<u16>().read() }.into() }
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
