//! The offloading library of LLVM's and Intel's compilers, libomptarget.
//!
//! It owns the devices, and defines the device routines a second time. Where a program has loaded it, ours pass their
//! calls on. It runs `target` regions itself, and asks us only for their tasks.

use super::Call;
use omp_runtime::raw::Dialect;
use std::ffi::{CStr, CString, c_int, c_void};
use std::ptr::NonNull;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicPtr};

/// The version of all of libomptarget's symbols. Without it, a look-up could come back to this library.
const VERSION: &CStr = c"VERS1.0";

/// Relaxed: it guards no data.
static HAS_STARTED: AtomicBool = AtomicBool::new(false);

pub fn note_start() {
    HAS_STARTED.store(true, Relaxed);
}

pub(super) fn has_started() -> bool {
    HAS_STARTED.load(Relaxed)
}

/// Returns from the calling routine with the result of libomptarget's routine, if there is one.
macro_rules! pass_on {
    ($call:expr, $name:ident($($argument:ident: $Type:ty),*) $(-> $Result:ty)?) => {
        if let Some(address) = super::offload::routine($call, concat!(stringify!($name), "\0")) {
            type Routine = unsafe extern "C" fn($($Type),*) $(-> $Result)?;
            // SAFETY: the name fixes the routine's type; then the API's contract.
            return unsafe { std::mem::transmute::<std::ptr::NonNull<std::ffi::c_void>, Routine>(address)($($argument),*) };
        }
    };
}
pub(super) use pass_on;

/// `name` ends with a zero byte. gcc's programs never reach libomptarget's devices.
pub(super) fn routine(call: Call, name: &str) -> Option<NonNull<c_void>> {
    if call.dialect == Dialect::Gnu {
        return None;
    }
    let name = CStr::from_bytes_until_nul(name.as_bytes()).ok()?;
    // SAFETY: the handle is never closed, and both names are C strings.
    NonNull::new(unsafe { libc::dlvsym(library()?.as_ptr(), name.as_ptr(), VERSION.as_ptr()) })
}

/// It is sought by name, because a plugin's copy is not in the global scope. A plugin may bring it at any time.
fn library() -> Option<NonNull<c_void>> {
    // Relaxed: the loader has its own lock for what a handle stands for.
    static HANDLE: AtomicPtr<c_void> = AtomicPtr::new(std::ptr::null_mut());
    if HANDLE.load(Relaxed).is_null() {
        let path = loaded_path()?;
        // SAFETY: the path is a C string, and the library is loaded already.
        HANDLE.store(unsafe { libc::dlopen(path.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD) }, Relaxed);
    }
    NonNull::new(HANDLE.load(Relaxed))
}

fn loaded_path() -> Option<CString> {
    unsafe extern "C" fn visit(object: *mut libc::dl_phdr_info, _: usize, found: *mut c_void) -> c_int {
        // SAFETY: the loader describes a loaded object, and `found` is the variable below.
        let (path, found) = unsafe { (CStr::from_ptr((*object).dlpi_name), &mut *found.cast::<Option<CString>>()) };
        let file = path.to_bytes().rsplit(|&byte| byte == b'/').next().unwrap_or_default();
        // Python wheels put a hash after the hyphen.
        if file.starts_with(b"libomptarget.so") || file.starts_with(b"libomptarget-") {
            *found = Some(path.into());
        }
        found.is_some().into()
    }
    let mut found: Option<CString> = None;
    // SAFETY: `visit` is given the type that it expects.
    unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut found).cast()) };
    found
}

/// The predefined allocators whose memory libomptarget provides. Their memory spaces have the same numbers.
pub(super) const HOST_MEMORY: usize = 100;
pub(super) const SHARED_MEMORY: usize = 101;
pub(super) const DEVICE_MEMORY: usize = 102;

pub(super) fn owns(allocator: usize) -> bool {
    (HOST_MEMORY..=DEVICE_MEMORY).contains(&allocator)
}

/// Null if there is no libomptarget.
pub(super) fn allocate(call: Call, size: usize, allocator: usize) -> *mut u8 {
    let device = super::devices::omp_get_default_device(call);
    match allocator {
        HOST_MEMORY => pass_on!(call, llvm_omp_target_alloc_host(size: usize, device: i32) -> *mut u8),
        SHARED_MEMORY => pass_on!(call, llvm_omp_target_alloc_shared(size: usize, device: i32) -> *mut u8),
        _ => pass_on!(call, llvm_omp_target_alloc_device(size: usize, device: i32) -> *mut u8),
    }
    std::ptr::null_mut()
}

/// # Safety
/// `block` came from [`allocate`] with the same allocator.
pub(super) unsafe fn free(call: Call, block: *mut u8, allocator: usize) {
    let device = super::devices::omp_get_default_device(call);
    match allocator {
        HOST_MEMORY => pass_on!(call, llvm_omp_target_free_host(block: *mut u8, device: i32)),
        SHARED_MEMORY => pass_on!(call, llvm_omp_target_free_shared(block: *mut u8, device: i32)),
        _ => pass_on!(call, llvm_omp_target_free_device(block: *mut u8, device: i32)),
    }
}
