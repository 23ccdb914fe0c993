//! What only Intel's compilers and libraries ask for, apart from atomics.

use crate::caller;
use crate::entry::{Site, nothing};
use omp_runtime::raw::clock;

export! {
    __kmpc_get_current_task = current_task;
    __kmpc_get_timestamp = nanoseconds;
    ompx_get_dyn_cgroup_mem = group_memory;
}

// Intel's Fortran compiler marks each module with an empty function.
trampoline!("omp_lib._", nothing);
trampoline!("omp_lib_kinds._", nothing);

// Objects refer to these so that a link with no runtime, or with two, fails.
#[unsafe(export_name = "_You_must_link_with_Intel_OpenMP_library")]
static IS_LINKED: i32 = 1;
#[unsafe(export_name = "_You_must_link_with_exactly_one_OpenMP_library")]
static IS_LINKED_ONCE: i32 = 1;

/// As `__kmpc_omp_task_alloc` gave it.
extern "C" fn current_task(_: Site) -> *mut u8 {
    caller::thread().tasks().task_data()
}

extern "C" fn nanoseconds(_: Site) -> u64 {
    clock::now().as_nanos() as u64
}

/// Only a device has such memory.
extern "C" fn group_memory(_: Site) -> *mut u8 {
    std::ptr::null_mut()
}
