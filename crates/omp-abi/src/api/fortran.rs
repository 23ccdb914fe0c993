//! Fortran's forms of the routines that the table cannot describe, such as those with strings or addresses. A string's
//! length follows all other arguments, and a string result is given through two arguments in front.

use super::kinds::*;
use super::{Call, affinity, devices, limits, partitions, queries, routines, vendor};
use crate::caller;
use crate::entry::{Site, items, text};
use omp_runtime::raw::Dialect;
use std::ffi::c_char;

macro_rules! export_in_both_dialects {
    ($($name:ident = $function:ident;)*) => {$(
        trampoline!(stringify!($name), $function::<false>);
        trampoline!(concat!("gnu_", stringify!($name)), $function::<true>);
    )*};
}

export_in_both_dialects! {
    omp_set_affinity_format_ = set_format;
    omp_get_affinity_format_ = get_format;
    omp_display_affinity_ = display;
    omp_capture_affinity_ = capture;
    omp_get_device_from_uid_ = device_from_uid;
    omp_get_uid_from_device_ = uid_from_device;
    omp_get_uid_from_device_8_ = uid_from_wide_device;
    omp_get_interop_str_ = interop_string;
    omp_get_interop_name_ = interop_name;
    omp_get_interop_type_desc_ = interop_type;
    omp_get_interop_rc_desc_ = interop_result;
    kmp_set_defaults_ = set_defaults;
    omp_control_tool_ = control_tool;
    omp_control_tool_8_ = control_tool_widely;
    omp_get_gprivate_limit_ = group_limit;
}

export! {
    omp_init_mempartitioner_ = init_partitioner;
}

entry_point!("" "_" Llvm from_fortran, kmp_malloc(size: Size) -> Pointer);
entry_point!("" "_" Llvm from_fortran, kmp_aligned_malloc(size: Size, alignment: Size) -> Pointer);
entry_point!("" "_" Llvm from_fortran, kmp_calloc(count: Size, size: Size) -> Pointer);
entry_point!("" "_" Llvm from_fortran, kmp_realloc(block: HeldPointer, size: Size) -> Pointer);
entry_point!("" "_" Llvm from_fortran, kmp_free(block: HeldPointer));
entry_point!("" "_" Llvm from_fortran, omp_alloc(size: Size, allocator: Allocator) -> Pointer);
entry_point!("" "_" Llvm from_fortran, omp_free(block: HeldPointer, allocator: Allocator));

fn call<const GNU: bool>(site: Site) -> Call {
    Call { site, dialect: if GNU { Dialect::Gnu } else { Dialect::Llvm } }
}

/// Fills a Fortran string with `text` and blanks, and gives the length of `text`.
unsafe fn pad(text: &[u8], buffer: *mut u8, size: usize) -> i32 {
    let padded = text.iter().copied().chain(std::iter::repeat(b' '));
    // SAFETY: the API's contract: the buffer has `size` bytes.
    padded.take(size).enumerate().for_each(|(index, byte)| unsafe { buffer.add(index).write(byte) });
    text.len() as i32
}

unsafe extern "C" fn set_format<const GNU: bool>(_: Site, format: *const u8, length: usize) {
    // SAFETY: the API's contract.
    affinity::set_format(unsafe { items(format, length) });
}

unsafe extern "C" fn get_format<const GNU: bool>(site: Site, buffer: *mut u8, size: usize) -> i32 {
    // SAFETY: the API's contract.
    unsafe { pad(&affinity::format(call::<GNU>(site)), buffer, size) }
}

unsafe extern "C" fn display<const GNU: bool>(site: Site, format: *const u8, length: usize) {
    // SAFETY: the API's contract.
    caller::thread().display_affinity(unsafe { items(format, length) }, call::<GNU>(site).dialect);
}

unsafe extern "C" fn capture<const GNU: bool>(
    site: Site,
    buffer: *mut u8,
    format: *const u8,
    size: usize,
    length: usize,
) -> i32 {
    // SAFETY: the API's contract.
    unsafe { pad(&caller::thread().capture_affinity(items(format, length), call::<GNU>(site).dialect), buffer, size) }
}

unsafe extern "C" fn set_defaults<const GNU: bool>(_: Site, settings: *const u8, length: usize) {
    // SAFETY: the API's contract.
    vendor::set_defaults(unsafe { items(settings, length) });
}

unsafe extern "C" fn device_from_uid<const GNU: bool>(site: Site, uid: *const u8, length: usize) -> i32 {
    // SAFETY: the API's contract.
    devices::device_from_uid(call::<GNU>(site), unsafe { items(uid, length) }.trim_ascii_end())
}

/// Defines functions whose result is a pointer to a string of deferred length.
macro_rules! string_results {
    ($($name:ident($($argument:ident: $Type:ty),*) = $routine:ident($($passed:expr),*);)*) => {$(
        #[allow(unused_unsafe, reason = "most of the routines are safe")]
        unsafe extern "C" fn $name<const GNU: bool>(site: Site, result: *mut *const c_char, length: *mut usize, $($argument: $Type),*) {
            // SAFETY: the API's contract; the routine gives null or a C string.
            unsafe {
                result.write(devices::$routine(call::<GNU>(site), $($passed),*));
                length.write(text(*result).len());
            }
        }
    )*};
}

string_results! {
    uid_from_device(device: i32) = omp_get_uid_from_device(device);
    uid_from_wide_device(device: i64) = omp_get_uid_from_device(device.try_into().unwrap_or(i32::MAX));
    interop_string(interop: usize, property: i32, code: *mut i32) = omp_get_interop_str(interop, property, code);
    interop_name(interop: usize, property: i32) = omp_get_interop_name(interop, property);
    interop_type(interop: usize, property: i32) = omp_get_interop_type_desc(interop, property);
    interop_result(interop: usize, code: i32) = omp_get_interop_rc_desc(interop, code);
}

extern "C" fn control_tool<const GNU: bool>(site: Site, command: &i32, modifier: &i32) -> i32 {
    queries::omp_control_tool(call::<GNU>(site), *command, *modifier, std::ptr::null_mut())
}

unsafe extern "C" fn control_tool_widely<const GNU: bool>(site: Site, command: &i32, modifier: usize) -> i32 {
    // SAFETY: the API's contract.
    control_tool::<GNU>(site, command, &unsafe { Int::from_wide_fortran(modifier) })
}

unsafe extern "C" fn group_limit<const GNU: bool>(site: Site, device: &i32, access: Option<&i32>) -> usize {
    // SAFETY: the API's contract.
    unsafe { limits::omp_get_gprivate_limit(call::<GNU>(site), *device, access.copied().unwrap_or_default()) }
}

unsafe extern "C" fn init_partitioner(_: Site, handle: *mut usize, _lifetime: &i32, compute: usize, release: usize) {
    // SAFETY: the API's contract.
    unsafe { partitions::init_partitioner(handle, compute, release, true) }
}
