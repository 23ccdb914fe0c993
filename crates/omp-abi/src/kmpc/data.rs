//! `threadprivate` and `allocate`.

use super::{Gtid, LLVM, Location};
use crate::api::{Call, memory};
use crate::caller;
use crate::entry::Site;
use omp_runtime::raw;
use omp_sys::omp::AllocatorTrait;

export! {
    __kmpc_threadprivate __kmpc_threadprivate_cached = own_copy;
    __kmpc_threadprivate_register = register;
}

unsafe extern "C" fn own_copy(_: Site, _: Location, _: Gtid, original: *mut u8, size: usize) -> *mut u8 {
    // SAFETY: LLVM's contract.
    unsafe { caller::thread().threadprivate(original, size) }
}

unsafe extern "C" fn register(
    _: Site,
    _: Location,
    original: *mut u8,
    construct: Option<unsafe extern "C" fn(*mut u8) -> *mut u8>,
    _copy: usize,
    destroy: Option<unsafe extern "C" fn(*mut u8)>,
) {
    // SAFETY: LLVM's contract.
    unsafe { raw::memory::register_threadprivate(original, raw::memory::Lifecycle { construct, destroy }) }
}

/// These are the API's routines with the thread's number in front.
macro_rules! memory_routines {
    ($($name:ident = $routine:ident($($argument:ident: $Type:ty),*) $(-> $Result:ty)?;)*) => {$(
        const _: () = {
            #[allow(unused_unsafe, reason = "some of the routines are safe")]
            unsafe extern "C" fn adapter(site: Site, _: Gtid, $($argument: $Type),*) $(-> $Result)? {
                // SAFETY: LLVM's contract.
                unsafe { memory::$routine(Call { site, dialect: LLVM }, $($argument),*) }
            }
            trampoline!(stringify!($name), adapter);
        };
    )*};
}

memory_routines! {
    __kmpc_alloc = omp_alloc(size: usize, allocator: usize) -> *mut u8;
    __kmpc_aligned_alloc = omp_aligned_alloc(alignment: usize, size: usize, allocator: usize) -> *mut u8;
    __kmpc_calloc = omp_calloc(count: usize, size: usize, allocator: usize) -> *mut u8;
    __kmpc_realloc = omp_realloc(block: *mut u8, size: usize, allocator: usize, old: usize) -> *mut u8;
    __kmpc_free = omp_free(block: *mut u8, allocator: usize);
    __kmpc_init_allocator = omp_init_allocator(space: usize, count: i32, traits: *const AllocatorTrait) -> usize;
    __kmpc_destroy_allocator = omp_destroy_allocator(allocator: usize);
    __kmpc_set_default_allocator = omp_set_default_allocator(allocator: usize);
    __kmpc_get_default_allocator = omp_get_default_allocator() -> usize;
}
