//! Routines for allocators and memory spaces.

use super::{Call, devices, offload};
use crate::caller;
use crate::entry::items;
use omp_runtime::raw::memory::{self, Order};
use omp_runtime::raw::{Asker, Thread};
use omp_sys::omp::{AllocatorTrait, MemorySpace, PredefinedAllocator};

/// gcc's header numbers the default space 0, and LLVM's 99.
fn is_space(handle: usize) -> bool {
    handle == 0 || handle.try_into().ok().and_then(MemorySpace::from_raw).is_some()
}

pub unsafe fn omp_init_allocator(_: Call, space: usize, count: i32, traits: *const AllocatorTrait) -> usize {
    // SAFETY: the API's contract.
    is_space(space).then(|| unsafe { memory::create(space, items(traits, count)) }).flatten().unwrap_or_default()
}

pub unsafe fn omp_destroy_allocator(_: Call, allocator: usize) {
    // SAFETY: the API's contract.
    unsafe { memory::destroy(allocator) }
}

pub unsafe fn omp_set_default_allocator(_: Call, allocator: usize) {
    // SAFETY: the API's contract.
    unsafe { caller::thread().set_default_allocator(allocator) }
}

pub fn omp_get_default_allocator(_: Call) -> usize {
    Asker::ask(Asker::default_allocator)
}

pub unsafe fn omp_alloc(call: Call, size: usize, allocator: usize) -> *mut u8 {
    // SAFETY: the API's contract.
    unsafe { omp_aligned_alloc(call, 1, size, allocator) }
}

pub unsafe fn omp_aligned_alloc(call: Call, alignment: usize, size: usize, allocator: usize) -> *mut u8 {
    if offload::owns(allocator) {
        return offload::allocate(call, size, allocator);
    }
    // SAFETY: the API's contract.
    unsafe { memory::allocate::<Thread>(Order { size, alignment: alignment.max(1), is_zeroed: false, allocator }) }
}

pub unsafe fn omp_calloc(call: Call, count: usize, size: usize, allocator: usize) -> *mut u8 {
    // SAFETY: the API's contract.
    unsafe { omp_aligned_calloc(call, 1, count, size, allocator) }
}

pub unsafe fn omp_aligned_calloc(_: Call, alignment: usize, count: usize, size: usize, allocator: usize) -> *mut u8 {
    // SAFETY: the API's contract.
    unsafe {
        memory::allocate::<Thread>(Order {
            size: count.saturating_mul(size),
            alignment: alignment.max(1),
            is_zeroed: true,
            allocator,
        })
    }
}

/// A block remembers its allocator.
pub unsafe fn omp_realloc(_: Call, block: *mut u8, size: usize, allocator: usize, _old_allocator: usize) -> *mut u8 {
    // SAFETY: the API's contract.
    unsafe { memory::reallocate::<Thread>(block, size, allocator) }
}

pub unsafe fn omp_free(call: Call, block: *mut u8, allocator: usize) {
    if offload::owns(allocator) && !block.is_null() {
        // SAFETY: the API's contract.
        return unsafe { offload::free(call, block, allocator) };
    }
    // SAFETY: the API's contract.
    unsafe { memory::free::<Thread>(block) }
}

/// The space itself if the host is the only device named, or else the null handle.
fn host_space(call: Call, devices: &[i32], space: usize) -> Option<usize> {
    (is_space(space) && devices.iter().all(|&device| devices::is_host(call, device))).then_some(space)
}

fn allocator_in(space: usize) -> usize {
    MemorySpace::from_raw(space as i32).unwrap_or(MemorySpace::Default).allocator() as usize
}

macro_rules! for_devices {
    ($result:expr, $all:ident, [$($one:ident),*], [$($many:ident),*]) => {
        pub fn $all(call: Call, space: usize) -> usize {
            host_space(call, &[], space).map_or(0, $result)
        }
        $(pub fn $one(call: Call, device: i32, space: usize) -> usize {
            host_space(call, &[device], space).map_or(0, $result)
        })*
        $(pub unsafe fn $many(call: Call, count: i32, devices: *const i32, space: usize) -> usize {
            // SAFETY: the API's contract.
            host_space(call, unsafe { items(devices, count) }, space).map_or(0, $result)
        })*
    };
}

for_devices!(
    std::convert::identity,
    omp_get_devices_all_memspace,
    [omp_get_device_memspace, omp_get_device_and_host_memspace],
    [omp_get_devices_memspace, omp_get_devices_and_host_memspace]
);
for_devices!(
    allocator_in,
    omp_get_devices_all_allocator,
    [omp_get_device_allocator, omp_get_device_and_host_allocator],
    [omp_get_devices_allocator, omp_get_devices_and_host_allocator]
);

/// Each space has one resource: the host's memory.
pub fn omp_get_memspace_num_resources(_: Call, space: usize) -> i32 {
    is_space(space).into()
}

/// It does not read the handle, so Fortran may pass that by value or by reference.
pub fn omp_get_memspace_pagesize(_: Call, _space: usize) -> usize {
    memory::page_size()
}

pub unsafe fn omp_get_submemspace(_: Call, space: usize, count: i32, resources: *const i32) -> usize {
    // SAFETY: the API's contract.
    if is_space(space) && unsafe { items(resources, count) } == [0] { space } else { 0 }
}

/// libomp also exports the predefined handles as data.
macro_rules! handles {
    ($($name:ident = $value:expr;)*) => {$(
        const _: () = {
            #[unsafe(export_name = stringify!($name))]
            static HANDLE: usize = $value as usize;
        };
    )*};
}

handles! {
    omp_null_allocator = PredefinedAllocator::Null;
    omp_default_mem_alloc = PredefinedAllocator::Default;
    omp_large_cap_mem_alloc = PredefinedAllocator::LargeCap;
    omp_const_mem_alloc = PredefinedAllocator::Const;
    omp_high_bw_mem_alloc = PredefinedAllocator::HighBw;
    omp_low_lat_mem_alloc = PredefinedAllocator::LowLat;
    omp_cgroup_mem_alloc = PredefinedAllocator::Cgroup;
    omp_pteam_mem_alloc = PredefinedAllocator::Pteam;
    omp_thread_mem_alloc = PredefinedAllocator::Thread;
    omp_target_host_mem_alloc = offload::HOST_MEMORY;
    omp_target_shared_mem_alloc = offload::SHARED_MEMORY;
    omp_target_device_mem_alloc = offload::DEVICE_MEMORY;
    omp_target_host_mem_space = offload::HOST_MEMORY;
    omp_target_shared_mem_space = offload::SHARED_MEMORY;
    omp_target_device_mem_space = offload::DEVICE_MEMORY;
    omp_null_mem_space = 0u8;
    omp_default_mem_space = MemorySpace::Default;
    omp_large_cap_mem_space = MemorySpace::LargeCap;
    omp_const_mem_space = MemorySpace::Const;
    omp_high_bw_mem_space = MemorySpace::HighBw;
    omp_low_lat_mem_space = MemorySpace::LowLat;
    omp_cgroup_mem_space = 5u8;
}
