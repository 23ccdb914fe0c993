//! Routines for memory partitioners and partitions. The handle of either is the address of a box.

use super::Call;
use omp_runtime::raw::memory::{Partition, Partitioner};

/// Every lifetime lets the runtime ask for a partition at each allocation.
pub unsafe fn omp_init_mempartitioner(
    _: Call,
    partitioner: *mut usize,
    _lifetime: i32,
    compute: usize,
    release: usize,
) {
    // SAFETY: the API's contract.
    unsafe { init_partitioner(partitioner, compute, release, false) }
}

pub(super) unsafe fn init_partitioner(handle: *mut usize, compute: usize, release: usize, is_fortran: bool) {
    // SAFETY: the API's contract, by which these are procedures of the standard's types.
    #[allow(clippy::missing_transmute_annotations, reason = "the fields' types say it")]
    unsafe {
        let (compute, release) = (std::mem::transmute(compute), std::mem::transmute(release));
        handle.write(Box::into_raw(Box::new(Partitioner { compute, release, is_fortran })) as usize);
    }
}

pub unsafe fn omp_destroy_mempartitioner(_: Call, partitioner: *mut usize) {
    // SAFETY: the API's contract: `init_partitioner` made it.
    drop(unsafe { Box::from_raw(*partitioner as *mut Partitioner) });
}

pub unsafe fn omp_init_mempartition(_: Call, partition: *mut usize, parts: usize, user_data: *const u8) {
    let made = Box::new(Partition { parts, user_data: user_data as usize });
    // SAFETY: the API's contract.
    unsafe { partition.write(Box::into_raw(made) as usize) }
}

pub unsafe fn omp_destroy_mempartition(_: Call, partition: *mut usize) {
    // SAFETY: the API's contract: `omp_init_mempartition` made it.
    drop(unsafe { Box::from_raw(*partition as *mut Partition) });
}

pub unsafe fn omp_mempartition_set_part(
    _: Call,
    partition: *mut usize,
    part: usize,
    resource: i32,
    size: usize,
) -> i32 {
    // SAFETY: as above.
    if unsafe { &*(*partition as *const Partition) }.allows(part, resource, size) { 0 } else { -1 }
}

pub unsafe fn omp_mempartition_get_user_data(_: Call, partition: *mut usize) -> *mut u8 {
    // SAFETY: as above.
    unsafe { &*(*partition as *const Partition) }.user_data as *mut u8
}
