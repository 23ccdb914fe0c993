//! Routines for places and affinity formats.

use super::queries::queries;
use super::{Call, IntsOut};
use crate::caller;
use crate::entry::text;
use omp_runtime::raw::{Asker, CpuSet, process};
use std::ffi::c_char;

queries! {
    omp_get_proc_bind = |thread| thread.icvs().bind();
    omp_get_num_places = |thread| thread.settings().places.len();
    omp_get_place_num = |thread| thread.place().map_or(-1, i64::from);
    omp_get_partition_num_places = |thread| thread.partition().len();
}

fn place(number: i32) -> Option<&'static CpuSet> {
    Asker::ask(Asker::settings).places.get(number as usize)
}

pub fn omp_get_place_num_procs(_: Call, number: i32) -> i32 {
    place(number).map_or(0, CpuSet::len) as i32
}

pub unsafe fn omp_get_place_proc_ids(_: Call, number: i32, ids: IntsOut) {
    // SAFETY: the API's contract.
    unsafe { ids.fill(place(number).into_iter().flat_map(CpuSet::iter)) }
}

pub unsafe fn omp_get_partition_place_nums(_: Call, places: IntsOut) {
    // SAFETY: the API's contract.
    unsafe { places.fill(Asker::ask(Asker::partition)) }
}

pub(super) fn set_format(format: &[u8]) {
    // Starting the runtime later would overwrite it.
    caller::thread();
    process::set_affinity_format(format);
}

pub(super) fn format(call: Call) -> Vec<u8> {
    caller::thread();
    process::affinity_format(call.dialect)
}

/// Writes as much of `text` as fits, as a C string, and gives its whole length.
unsafe fn give(text: &[u8], buffer: *mut u8, size: usize) -> usize {
    if let Some(room) = size.checked_sub(1).filter(|_| !buffer.is_null()) {
        let length = text.len().min(room);
        // SAFETY: the API's contract: the buffer has `size` bytes.
        unsafe {
            buffer.copy_from_nonoverlapping(text.as_ptr(), length);
            buffer.add(length).write(0);
        }
    }
    text.len()
}

pub unsafe fn omp_set_affinity_format(_: Call, format: *const c_char) {
    // SAFETY: the API's contract.
    set_format(unsafe { text(format) });
}

pub unsafe fn omp_get_affinity_format(call: Call, buffer: *mut u8, size: usize) -> usize {
    // SAFETY: the API's contract.
    unsafe { give(&format(call), buffer, size) }
}

pub unsafe fn omp_display_affinity(call: Call, format: *const c_char) {
    // SAFETY: the API's contract.
    caller::thread().display_affinity(unsafe { text(format) }, call.dialect);
}

pub unsafe fn omp_capture_affinity(call: Call, buffer: *mut u8, size: usize, format: *const c_char) -> usize {
    // SAFETY: the API's contract.
    unsafe { give(&caller::thread().capture_affinity(text(format), call.dialect), buffer, size) }
}
