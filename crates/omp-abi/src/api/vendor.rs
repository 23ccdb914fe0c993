//! Intel's `kmp_*` routines, which MKL, PyTorch and others call.

use super::Call;
use super::queries::queries;
use crate::caller;
use crate::entry::text;
use omp_runtime::raw::{Asker, CpuSet, Library, MAX_CPUS, STACK_SIZES, Thread, message, process};
use omp_sys::ompt::CancelFlags;
use std::ffi::c_char;

queries! {
    kmp_get_stacksize = |_| process::stack_size().min(i32::MAX as usize);
    kmp_get_blocktime = |_| Some(process::spin_micros()).filter(|&micros| micros < u32::MAX).map_or(i32::MAX as u32, |micros| micros.div_ceil(1000));
    kmp_get_library = |thread| process::library(thread.settings());
    kmp_get_num_known_threads = |_| Thread::count();
    kmp_get_affinity_max_proc = |thread| thread.settings().cpus.iter().last().map_or(0, |cpu| cpu + 1);
}

pub fn kmp_set_thread_affinity_mask_initial(_: Call) -> i32 {
    if caller::thread().unbind() { 0 } else { -1 }
}

pub fn kmp_get_stacksize_s(_: Call) -> usize {
    Asker::ask(|_| process::stack_size())
}

pub fn kmp_set_stacksize(call: Call, bytes: i32) {
    kmp_set_stacksize_s(call, bytes.max(0) as usize);
}

pub fn kmp_set_stacksize_s(call: Call, bytes: usize) {
    let old = kmp_get_stacksize_s(call);
    process::set_stack_size(if STACK_SIZES.contains(&(bytes as u64)) { bytes } else { old });
}

pub fn kmp_set_blocktime(_: Call, milliseconds: i32) {
    caller::thread();
    process::set_spin_micros((milliseconds.max(0) as u32).saturating_mul(1000));
}

pub fn kmp_set_library(_: Call, mode: i32) {
    if let Some(library) =
        [Library::Serial, Library::Turnaround, Library::Throughput].into_iter().find(|&it| it as i32 == mode)
    {
        caller::thread().set_library(library);
    }
}

pub fn kmp_set_library_serial(call: Call) {
    kmp_set_library(call, Library::Serial as i32);
}

pub fn kmp_set_library_turnaround(call: Call) {
    kmp_set_library(call, Library::Turnaround as i32);
}

pub fn kmp_set_library_throughput(call: Call) {
    kmp_set_library(call, Library::Throughput as i32);
}

/// It raises how many `nowait` loops a thread may run ahead, and here there is no such limit.
pub fn kmp_set_disp_num_buffers(_: Call, _count: i32) {}

pub fn kmp_set_warnings_on(_: Call) {
    message::enable_warnings(true);
}

pub fn kmp_set_warnings_off(_: Call) {
    message::enable_warnings(false);
}

/// LLVM's numbers for the constructs that can be cancelled.
pub fn cancelled_construct(kind: i32) -> CancelFlags {
    match kind {
        2 => CancelFlags::LOOP,
        3 => CancelFlags::SECTIONS,
        4 => CancelFlags::TASKGROUP,
        _ => CancelFlags::PARALLEL,
    }
}

pub fn kmp_get_cancellation_status(_: Call, kind: i32) -> i32 {
    caller::thread().sync().is_cancelled(cancelled_construct(kind)).into()
}

/// Applies settings of the form `NAME=value|NAME=value`.
pub(super) fn set_defaults(settings: &[u8]) {
    let settings = String::from_utf8_lossy(settings);
    let pairs = settings.split(['|', '\n']).filter_map(|item| item.split_once('='));
    caller::thread()
        .override_settings(&pairs.map(|(name, value)| (name.trim().to_uppercase(), value.into())).collect::<Vec<_>>());
}

pub unsafe fn kmp_set_defaults(_: Call, settings: *const c_char) {
    // SAFETY: the API's contract.
    set_defaults(unsafe { text(settings) });
}

type Mask = *mut CpuSet;

pub fn kmp_create_affinity_mask(_: Call, mask: &mut Mask) {
    *mask = Box::into_raw(Box::default());
}

pub unsafe fn kmp_destroy_affinity_mask(_: Call, mask: &mut Mask) {
    // SAFETY: the API's contract.
    drop(unsafe { Box::from_raw(std::mem::take(mask)) });
}

pub unsafe fn kmp_set_affinity(_: Call, mask: &mut Mask) -> i32 {
    // SAFETY: the API's contract.
    if unsafe { &**mask }.bind_this_thread() { 0 } else { -1 }
}

pub unsafe fn kmp_get_affinity(_: Call, mask: &mut Mask) -> i32 {
    caller::thread().place();
    // SAFETY: the API's contract.
    unsafe { **mask = CpuSet::of_this_thread() };
    0
}

unsafe fn with_processor(cpu: i32, mask: &mut Mask, action: impl FnOnce(&mut CpuSet, u32) -> i32) -> i32 {
    // SAFETY: the API's contract.
    u32::try_from(cpu).ok().filter(|&cpu| cpu < MAX_CPUS).map_or(-1, |cpu| action(unsafe { &mut **mask }, cpu))
}

pub unsafe fn kmp_set_affinity_mask_proc(_: Call, cpu: i32, mask: &mut Mask) -> i32 {
    // SAFETY: the API's contract.
    unsafe {
        with_processor(cpu, mask, |set, cpu| {
            *set = set.iter().chain([cpu]).collect();
            0
        })
    }
}

pub unsafe fn kmp_unset_affinity_mask_proc(_: Call, cpu: i32, mask: &mut Mask) -> i32 {
    // SAFETY: the API's contract.
    unsafe {
        with_processor(cpu, mask, |set, cpu| {
            *set = set.filter(|kept| kept != cpu);
            0
        })
    }
}

pub unsafe fn kmp_get_affinity_mask_proc(_: Call, cpu: i32, mask: &mut Mask) -> i32 {
    // SAFETY: the API's contract.
    unsafe { with_processor(cpu, mask, |set, cpu| set.contains(cpu).into()) }
}

// glibc's allocator already has what these were made for: an arena for each thread.

pub fn kmp_malloc(_: Call, size: usize) -> *mut u8 {
    // SAFETY: no preconditions.
    unsafe { libc::malloc(size) }.cast()
}

pub fn kmp_aligned_malloc(_: Call, size: usize, alignment: usize) -> *mut u8 {
    // SAFETY: no preconditions.
    if alignment.is_power_of_two() { unsafe { libc::memalign(alignment, size) }.cast() } else { std::ptr::null_mut() }
}

pub fn kmp_calloc(_: Call, count: usize, size: usize) -> *mut u8 {
    // SAFETY: no preconditions.
    unsafe { libc::calloc(count, size) }.cast()
}

pub unsafe fn kmp_realloc(_: Call, block: *mut u8, size: usize) -> *mut u8 {
    // SAFETY: the API's contract.
    unsafe { libc::realloc(block.cast(), size) }.cast()
}

pub unsafe fn kmp_free(_: Call, block: *mut u8) {
    // SAFETY: the API's contract.
    unsafe { libc::free(block.cast()) }
}
