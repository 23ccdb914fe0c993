//! `ompt_start_tool`.

use omp_sys::ompt::{StartTool, StartToolResult};
use std::ffi::{c_char, c_void};

/// The linker exports a program's own `ompt_start_tool` only if a library has that name too. This one passes the
/// question on to the libraries that were loaded after it.
#[unsafe(no_mangle)]
unsafe extern "C" fn ompt_start_tool(version: u32, runtime: *const c_char) -> *mut StartToolResult {
    // SAFETY: the standard fixes the type of the function of that name.
    unsafe {
        let next = std::mem::transmute::<*mut c_void, Option<StartTool>>(libc::dlsym(
            libc::RTLD_NEXT,
            c"ompt_start_tool".as_ptr(),
        ));
        next.map_or(std::ptr::null_mut(), |next| next(version, runtime))
    }
}
