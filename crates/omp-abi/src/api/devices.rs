//! Device routines. The host is the only device, unless the program has loaded libomptarget.

use super::Call;
use super::offload::{self, pass_on};
use super::queries::queries;
use crate::caller;
use crate::dependences::{gnu_object, llvm_object};
use crate::entry::{items, text};
use omp_runtime::raw::{Asker, Dialect, Flags};
use omp_sys::omp::{HOST_UID, INITIAL_DEVICE, INVALID_DEVICE, InteropProperty, InteropResult};
use std::ffi::c_char;
use std::ptr;

const DEFAULT_DEVICE: i32 = -5;

/// Puts the default device in the place of `omp_default_device`.
pub(super) fn resolve(call: Call, device: i32) -> i32 {
    if device == DEFAULT_DEVICE { omp_get_default_device(call) } else { device }
}

pub(super) fn is_host(call: Call, device: i32) -> bool {
    let device = resolve(call, device);
    device == INITIAL_DEVICE || device == omp_get_initial_device(call)
}

queries! {
    omp_is_initial_device = |_| true;
}

pub fn omp_get_default_device(call: Call) -> i32 {
    let (device, settings) = Asker::ask(|thread| (thread.icvs().default_device, thread.settings()));
    if device != INVALID_DEVICE || settings.icvs.default_device != INVALID_DEVICE {
        device
    } else if settings.lacks_default_device && offload::has_started() && omp_get_num_devices(call) > 0 {
        // The settings know nothing of libomptarget's devices. Other programs are spared the loader's lock.
        0
    } else {
        call.dialect.conventions().invalid_device
    }
}

pub fn omp_get_num_devices(call: Call) -> i32 {
    pass_on!(call, omp_get_num_devices() -> i32);
    0
}

/// The host's number follows those of the devices.
pub fn omp_get_initial_device(call: Call) -> i32 {
    omp_get_num_devices(call)
}

pub fn omp_get_device_num(call: Call) -> i32 {
    omp_get_initial_device(call)
}

pub fn omp_set_default_device(_: Call, device: i32) {
    if device != DEFAULT_DEVICE {
        caller::thread().tasks().update_icvs(|icvs| icvs.default_device = device);
    }
}

pub(super) fn device_from_uid(call: Call, uid: &[u8]) -> i32 {
    let invalid = call.dialect.conventions().invalid_device;
    if uid == HOST_UID.to_bytes() { omp_get_initial_device(call) } else { invalid }
}

pub unsafe fn omp_get_device_from_uid(call: Call, uid: *const c_char) -> i32 {
    pass_on!(call, omp_get_device_from_uid(uid: *const c_char) -> i32);
    // SAFETY: the API's contract.
    device_from_uid(call, unsafe { text(uid) })
}

pub unsafe fn omp_get_uid_from_device(call: Call, device: i32) -> *const c_char {
    pass_on!(call, omp_get_uid_from_device(device: i32) -> *const c_char);
    if is_host(call, device) { HOST_UID.as_ptr() } else { ptr::null() }
}

pub unsafe fn omp_target_alloc(call: Call, size: usize, device: i32) -> *mut u8 {
    pass_on!(call, omp_target_alloc(size: usize, device: i32) -> *mut u8);
    // SAFETY: no preconditions.
    if is_host(call, device) { unsafe { libc::malloc(size) }.cast() } else { ptr::null_mut() }
}

pub unsafe fn omp_target_free(call: Call, block: *mut u8, device: i32) {
    pass_on!(call, omp_target_free(block: *mut u8, device: i32));
    if is_host(call, device) {
        // SAFETY: the API's contract.
        unsafe { libc::free(block.cast()) };
    }
}

pub unsafe fn omp_target_is_present(call: Call, address: *const u8, device: i32) -> i32 {
    pass_on!(call, omp_target_is_present(address: *const u8, device: i32) -> i32);
    (!address.is_null() && is_host(call, device)).into()
}

pub unsafe fn omp_target_is_accessible(call: Call, address: *const u8, size: usize, device: i32) -> i32 {
    pass_on!(call, omp_target_is_accessible(address: *const u8, size: usize, device: i32) -> i32);
    (!address.is_null() && size > 0 && is_host(call, device)).into()
}

pub unsafe fn omp_get_mapped_ptr(call: Call, address: *const u8, device: i32) -> *mut u8 {
    pass_on!(call, omp_get_mapped_ptr(address: *const u8, device: i32) -> *mut u8);
    if is_host(call, device) { address.cast_mut() } else { ptr::null_mut() }
}

/// Host memory cannot be mapped to other host memory.
pub unsafe fn omp_target_associate_ptr(
    call: Call,
    host: *const u8,
    mapped: *const u8,
    size: usize,
    offset: usize,
    device: i32,
) -> i32 {
    pass_on!(call, omp_target_associate_ptr(host: *const u8, mapped: *const u8, size: usize, offset: usize, device: i32) -> i32);
    libc::EINVAL
}

pub unsafe fn omp_target_disassociate_ptr(call: Call, host: *const u8, device: i32) -> i32 {
    pass_on!(call, omp_target_disassociate_ptr(host: *const u8, device: i32) -> i32);
    libc::EINVAL
}

/// When a routine does its work: at once, or as a task after some depend objects.
type After = Option<(i32, *const u8)>;

/// Does `work` if both devices are the host.
unsafe fn transfer(call: Call, devices: [i32; 2], after: After, work: impl FnOnce()) -> i32 {
    if !devices.into_iter().all(|device| is_host(call, device)) {
        return libc::EINVAL;
    }
    let Some((count, objects)) = after else {
        work();
        return 0;
    };
    let thread = caller::thread();
    // SAFETY: the API's contract, with the `omp_depend_t` of the caller's compiler.
    unsafe {
        let dependences: Vec<_> = match call.dialect {
            Dialect::Gnu => items(objects.cast(), count).iter().map(gnu_object).collect(),
            Dialect::Llvm => items(objects.cast(), count).iter().flat_map(|&object| llvm_object(object)).collect(),
        };
        thread.tasks().start_after(
            thread.tasks().new_closure_task(work, Flags::TARGET),
            &dependences,
            call.site.into(),
        );
    }
    0
}

pub unsafe fn omp_target_memset(call: Call, to: *mut u8, byte: i32, size: usize, device: i32) -> *mut u8 {
    pass_on!(call, omp_target_memset(to: *mut u8, byte: i32, size: usize, device: i32) -> *mut u8);
    if is_host(call, device) {
        // SAFETY: the API's contract.
        unsafe { to.write_bytes(byte as u8, size) };
    }
    to
}

pub unsafe fn omp_target_memset_async(
    call: Call,
    to: *mut u8,
    byte: i32,
    size: usize,
    device: i32,
    count: i32,
    objects: *const u8,
) -> *mut u8 {
    pass_on!(call, omp_target_memset_async(to: *mut u8, byte: i32, size: usize, device: i32, count: i32, objects: *const u8) -> *mut u8);
    // SAFETY: the API's contract.
    unsafe { transfer(call, [device; 2], Some((count, objects)), move || to.write_bytes(byte as u8, size)) };
    to
}

/// Defines a copying routine and its `_async` form. `$prepare` gives the work, or the result if there is none.
macro_rules! copies {
    ($($name:ident $async_name:ident($($argument:ident: $Type:ty),*) $prepare:path;)*) => {$(
        pub unsafe fn $name(call: Call, $($argument: $Type,)* to_device: i32, from_device: i32) -> i32 {
            pass_on!(call, $name($($argument: $Type,)* to_device: i32, from_device: i32) -> i32);
            // SAFETY: the API's contract.
            unsafe { $prepare($($argument),*).map_or_else(|result| result, |work| transfer(call, [to_device, from_device], None, work)) }
        }

        pub unsafe fn $async_name(call: Call, $($argument: $Type,)* to_device: i32, from_device: i32, count: i32, objects: *const u8) -> i32 {
            pass_on!(call, $async_name($($argument: $Type,)* to_device: i32, from_device: i32, count: i32, objects: *const u8) -> i32);
            let after = Some((count, objects));
            // SAFETY: the API's contract.
            unsafe { $prepare($($argument),*).map_or_else(|result| result, |work| transfer(call, [to_device, from_device], after, work)) }
        }
    )*};
}

copies! {
    omp_target_memcpy omp_target_memcpy_async(to: *mut u8, from: *const u8, size: usize, to_offset: usize, from_offset: usize) linear;
    omp_target_memcpy_rect omp_target_memcpy_rect_async(
        to: *mut u8, from: *const u8, element: usize, rank: i32, volume: *const usize, to_offsets: *const usize,
        from_offsets: *const usize, to_shape: *const usize, from_shape: *const usize) rectangular;
}

unsafe fn linear(
    to: *mut u8,
    from: *const u8,
    size: usize,
    to_offset: usize,
    from_offset: usize,
) -> Result<impl FnOnce(), i32> {
    // SAFETY: the API's contract.
    Ok(move || unsafe { to.wrapping_add(to_offset).copy_from(from.wrapping_add(from_offset), size) })
}

unsafe fn rectangular(
    to: *mut u8,
    from: *const u8,
    element: usize,
    rank: i32,
    volume: *const usize,
    to_offsets: *const usize,
    from_offsets: *const usize,
    to_shape: *const usize,
    from_shape: *const usize,
) -> Result<impl FnOnce(), i32> {
    match (to.is_null(), from.is_null()) {
        // This asks how many dimensions are supported.
        (true, true) => return Err(i32::MAX),
        (false, false) if rank > 0 => {}
        _ => return Err(libc::EINVAL),
    }
    // SAFETY: the API's contract.
    let [volume, to_offsets, from_offsets, to_shape, from_shape] =
        [volume, to_offsets, from_offsets, to_shape, from_shape].map(|list| unsafe { items(list, rank) }.to_vec());
    Ok(move || {
        let Some((&row_length, outer)) = volume.split_last() else { return };
        for row in 0..outer.iter().product() {
            let start = |offsets: &[usize], shape: &[usize]| {
                let (mut rest, mut stride, mut start) = (row, shape[outer.len()], offsets[outer.len()]);
                for dimension in (0..outer.len()).rev() {
                    start += (offsets[dimension] + rest % outer[dimension]) * stride;
                    (rest, stride) = (rest / outer[dimension], stride * shape[dimension]);
                }
                start * element
            };
            // SAFETY: the API's contract.
            unsafe {
                to.add(start(&to_offsets, &to_shape))
                    .copy_from(from.add(start(&from_offsets, &from_shape)), row_length * element)
            };
        }
    })
}

// The host has no foreign runtime, so without libomptarget every interop object is `omp_interop_none`, which has no properties.

pub unsafe fn omp_get_num_interop_properties(call: Call, interop: usize) -> i32 {
    pass_on!(call, omp_get_num_interop_properties(interop: usize) -> i32);
    0
}

pub unsafe fn omp_get_interop_int(call: Call, interop: usize, property: i32, result: *mut i32) -> isize {
    pass_on!(call, omp_get_interop_int(interop: usize, property: i32, result: *mut i32) -> isize);
    // SAFETY: the API's contract.
    if let Some(result) = unsafe { result.as_mut() } {
        *result =
            InteropProperty::from_raw(property).map_or(InteropResult::OutOfRange, |_| InteropResult::Empty) as i32;
    }
    0
}

pub unsafe fn omp_get_interop_ptr(call: Call, interop: usize, property: i32, result: *mut i32) -> *mut u8 {
    pass_on!(call, omp_get_interop_ptr(interop: usize, property: i32, result: *mut i32) -> *mut u8);
    // SAFETY: the API's contract.
    unsafe { omp_get_interop_int(call, interop, property, result) as *mut u8 }
}

pub unsafe fn omp_get_interop_str(call: Call, interop: usize, property: i32, result: *mut i32) -> *const c_char {
    pass_on!(call, omp_get_interop_str(interop: usize, property: i32, result: *mut i32) -> *const c_char);
    // SAFETY: the API's contract.
    unsafe { omp_get_interop_int(call, interop, property, result) as *const c_char }
}

pub unsafe fn omp_get_interop_name(call: Call, interop: usize, property: i32) -> *const c_char {
    pass_on!(call, omp_get_interop_name(interop: usize, property: i32) -> *const c_char);
    let name = InteropProperty::from_raw(property).map(|property| property.c_name());
    name.map_or(ptr::null(), |name| name["omp_ipr_".len()..].as_ptr())
}

pub unsafe fn omp_get_interop_type_desc(call: Call, interop: usize, property: i32) -> *const c_char {
    pass_on!(call, omp_get_interop_type_desc(interop: usize, property: i32) -> *const c_char);
    ptr::null()
}

pub unsafe fn omp_get_interop_rc_desc(call: Call, interop: usize, result: i32) -> *const c_char {
    pass_on!(call, omp_get_interop_rc_desc(interop: usize, result: i32) -> *const c_char);
    let description = match InteropResult::from_raw(result) {
        Some(InteropResult::NoValue) => c"the property has no value",
        Some(InteropResult::Success) => c"the call succeeded",
        Some(InteropResult::Empty) => c"the object is omp_interop_none",
        Some(InteropResult::OutOfRange) => c"there is no such property",
        Some(InteropResult::TypeInt) => c"the property is an integer",
        Some(InteropResult::TypePtr) => c"the property is a pointer",
        Some(InteropResult::TypeStr) => c"the property is a string",
        // The host never gives this result.
        Some(InteropResult::Other) | None => return ptr::null(),
    };
    description.as_ptr()
}
