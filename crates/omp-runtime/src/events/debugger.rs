//! The functions that a debugger may break on, and where it finds the OMPD library.

use crate::config::process::VARIABLES;
use crate::os::loader;
use std::ffi::{CString, c_char};
use std::os::unix::ffi::OsStringExt;
use std::ptr;
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

/// The paths at which a debugger finds the OMPD library, ended by null.
#[unsafe(export_name = "ompd_dll_locations")]
static LIBRARY_PATHS: AtomicPtr<*const c_char> = AtomicPtr::new(ptr::null_mut());

macro_rules! breakpoints {
    ($($name:ident)*) => {$(
        #[unsafe(no_mangle)]
        #[inline(never)]
        pub extern "C" fn $name() {
            // A body of its own keeps the compiler from dropping the call or merging the functions.
            std::hint::black_box(stringify!($name));
        }
    )*};
}

// The host is the only device, and it begins and ends with the runtime.
breakpoints! {
    ompd_dll_locations_valid
    ompd_bp_thread_begin ompd_bp_thread_end ompd_bp_parallel_begin ompd_bp_parallel_end
    ompd_bp_teams_begin ompd_bp_teams_end ompd_bp_task_begin ompd_bp_task_end ompd_bp_device_begin ompd_bp_device_end
}

/// Passes a breakpoint function under `OMP_DEBUG=enabled`.
#[inline]
pub fn pass(breakpoint: extern "C" fn()) {
    // Relaxed: a setting.
    if VARIABLES.debug.load(Relaxed) {
        breakpoint();
    }
}

/// Tells debuggers where the OMPD library is: beside this one.
pub fn announce() {
    let beside = loader::facts().own_path.with_file_name("libompd.so");
    let beside = CString::new(beside.into_os_string().into_vec()).unwrap_or_default();
    // Relaxed: a debugger reads a stopped process.
    LIBRARY_PATHS.store(Box::leak(Box::new([beside.into_raw().cast_const(), ptr::null()])).as_mut_ptr(), Relaxed);
    ompd_dll_locations_valid();
    pass(ompd_bp_device_begin);
}
