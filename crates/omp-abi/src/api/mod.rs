//! The `omp_*` and `kmp_*` routines. Their entry points for C and Fortran come from the table in `omp-sys`.
//!
//! Each routine is exported in two dialects: under its own name for clang and flang, and with the prefix `gnu_`, which
//! the link turns into libgomp's symbol versions. Every `unsafe` block here relies on "the API's contract": the
//! arguments are what the standard says.

mod affinity;
mod devices;

mod kinds;
mod limits;
pub mod locks;
pub mod memory;
pub mod offload;
mod partitions;
mod queries;
mod vendor;

pub use vendor::cancelled_construct;

use crate::entry::Site;
use kinds::*;
use omp_runtime::raw::Dialect;

/// What each routine is told of its caller.
#[derive(Clone, Copy)]
pub struct Call {
    pub site: Site,
    pub dialect: Dialect,
}

mod routines {
    pub use super::{affinity::*, devices::*, limits::*, locks::*, memory::*, partitions::*, queries::*, vendor::*};
}

macro_rules! entry_point {
    // No event comes of a routine that takes at most a number, so it is spared the trampoline.
    ($prefix:literal $suffix:literal $dialect:ident $read:ident, $name:ident($($argument:ident: Int)?) $(-> $Result:ident)?) => {
        const _: () = {
            #[allow(unused_unsafe, reason = "most of the routines are safe")]
            #[unsafe(export_name = concat!($prefix, stringify!($name), $suffix))]
            unsafe extern "C" fn entry($($argument: entry_point!(@type $read Int))?) $(-> <$Result as Kind>::Raw)? {
                // SAFETY: the API's contract.
                unsafe { routines::$name(Call { site: Site::UNKNOWN, dialect: Dialect::$dialect }, $(Int::$read($argument))?) }
            }
        };
    };
    ($prefix:literal $suffix:literal $dialect:ident $read:ident, $name:ident($($argument:ident: $Kind:ident),*) $(-> $Result:ident)?) => {
        const _: () = {
            #[allow(unused_unsafe, reason = "most of the routines are safe")]
            unsafe extern "C" fn entry(site: Site, $($argument: entry_point!(@type $read $Kind)),*) $(-> <$Result as Kind>::Raw)? {
                // SAFETY: the API's contract.
                unsafe { routines::$name(Call { site, dialect: Dialect::$dialect }, $($Kind::$read($argument)),*) }
            }
            trampoline!(concat!($prefix, stringify!($name), $suffix), entry);
        };
    };
    (@type from_c $Kind:ident) => { <$Kind as Kind>::Raw };
    (@type $read:ident $Kind:ident) => { usize };
}

macro_rules! entry_points {
    (
        fortran { $($name:ident $parameters:tt $(-> $Result:ident)?;)* }
        by_value { $($valued:ident $values:tt -> $Value:ident;)* }
        c { $($c:tt)* }
        text { $($text:tt)* }
    ) => {
        entry_points! { $($name $parameters $(-> $Result)?;)* $($valued $values -> $Value;)* $($c)* $($text)* }
        $(entry_point!("" "_" Llvm from_c, $valued $values -> $Value);)*
        $(
            entry_point!("" "_" Llvm from_fortran, $name $parameters $(-> $Result)?);
            entry_point!("gnu_" "_" Gnu from_fortran, $name $parameters $(-> $Result)?);
            entry_point!("gnu_" "_8_" Gnu from_wide_fortran, $name $parameters $(-> $Result)?);
        )*
    };
    ($($name:ident $parameters:tt $(-> $Result:ident)?;)*) => {$(
        entry_point!("" "" Llvm from_c, $name $parameters $(-> $Result)?);
        entry_point!("gnu_" "" Gnu from_c, $name $parameters $(-> $Result)?);
    )*};
}

omp_sys::routines!(entry_points);

// It uses the macros above.
mod fortran;

/// The names under which LLVM's and Intel's headers call some routines.
macro_rules! other_names {
    ($($other:literal = $name:ident($($argument:ident: $Kind:ident),*) $(-> $Result:ident)?;)*) => {$(
        const _: () = {
            use routines::$name as routine;
            #[allow(unused_unsafe, reason = "most of the routines are safe")]
            unsafe extern "C" fn entry(site: Site, $($argument: <$Kind as Kind>::Raw),*) $(-> <$Result as Kind>::Raw)? {
                // SAFETY: the API's contract.
                unsafe { routine(Call { site, dialect: Dialect::Llvm }, $($Kind::from_c($argument)),*) }
            }
            trampoline!($other, entry);
        };
    )*};
}

other_names! {
    "ompc_set_num_threads" = omp_set_num_threads(count: Int);
    "ompc_set_dynamic" = omp_set_dynamic(enabled: Logical);
    "ompc_set_nested" = omp_set_nested(enabled: Logical);
    "ompc_set_max_active_levels" = omp_set_max_active_levels(levels: Int);
    "ompc_set_schedule" = omp_set_schedule(kind: Sched, chunk: Int);
    "ompc_get_ancestor_thread_num" = omp_get_ancestor_thread_num(level: Int) -> Int;
    "ompc_get_team_size" = omp_get_team_size(level: Int) -> Int;
    "ompc_set_affinity_format" = omp_set_affinity_format(format: Text);
    "ompc_get_affinity_format" = omp_get_affinity_format(buffer: Buffer, size: Size) -> Size;
    "ompc_display_affinity" = omp_display_affinity(format: Text);
    "ompc_capture_affinity" = omp_capture_affinity(buffer: Buffer, size: Size, format: Text) -> Size;
    "__kmpc_pause_resource" = omp_pause_resource_all(kind: PauseKind) -> Int;
    "__kmpc_get_uid_from_device" = omp_get_uid_from_device(device: Int) -> Text;
    "__kmpc_get_interop_ptr" = omp_get_interop_ptr(interop: Interop, property: Property, result: ResultOut) -> Pointer;
    "__kmpc_get_interop_str" = omp_get_interop_str(interop: Interop, property: Property, result: ResultOut) -> Text;
    "__kmpc_get_interop_name" = omp_get_interop_name(interop: Interop, property: Property) -> Text;
    "__kmpc_get_interop_type_desc" = omp_get_interop_type_desc(interop: Interop, property: Property) -> Text;
    "__kmpc_get_interop_rc_desc" = omp_get_interop_rc_desc(interop: Interop, result: Int) -> Text;
    "omp_target_memcpy_async_" = omp_target_memcpy_async(
        to: Pointer, from: ConstPointer, size: Size, to_offset: Size, from_offset: Size,
        to_device: Int, from_device: Int, count: Int, objects: Depends) -> Int;
    "omp_target_memcpy_rect_async_" = omp_target_memcpy_rect_async(
        to: Pointer, from: ConstPointer, element: Size, rank: Int, volume: Sizes,
        to_offsets: Sizes, from_offsets: Sizes, to_shape: Sizes, from_shape: Sizes,
        to_device: Int, from_device: Int, count: Int, objects: Depends) -> Int;
    "kmpc_malloc" = kmp_malloc(size: Size) -> Pointer;
    "kmpc_aligned_malloc" = kmp_aligned_malloc(size: Size, alignment: Size) -> Pointer;
    "kmpc_calloc" = kmp_calloc(count: Size, size: Size) -> Pointer;
    "kmpc_realloc" = kmp_realloc(block: Pointer, size: Size) -> Pointer;
    "kmpc_free" = kmp_free(block: Pointer);
    "kmpc_set_blocktime" = kmp_set_blocktime(milliseconds: Int);
    "kmpc_set_defaults" = kmp_set_defaults(settings: Text);
    "kmpc_set_disp_num_buffers" = kmp_set_disp_num_buffers(count: Int);
    "kmpc_set_library" = kmp_set_library(mode: Int);
    "kmpc_set_stacksize" = kmp_set_stacksize(bytes: Int);
    "kmpc_set_stacksize_s" = kmp_set_stacksize_s(bytes: Size);
    "kmpc_set_affinity_mask_proc" = kmp_set_affinity_mask_proc(cpu: Int, mask: MaskRef) -> Int;
    "kmpc_unset_affinity_mask_proc" = kmp_unset_affinity_mask_proc(cpu: Int, mask: MaskRef) -> Int;
    "kmpc_get_affinity_mask_proc" = kmp_get_affinity_mask_proc(cpu: Int, mask: MaskRef) -> Int;
}
