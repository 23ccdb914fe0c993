//! The entry points that clang, flang and Intel's compilers call.
//!
//! Most take a source location and the thread's number first. The number is not needed, since the thread's record is
//! in thread-local storage. Every `unsafe` block here relies on the same contract, which the comments call "LLVM's
//! contract": the arguments are what those compilers pass to libomp.

// Only Intel's compilers call these.
#[cfg(target_arch = "x86_64")]
mod atomics;
mod data;
mod intel;
mod loops;
mod reductions;
mod regions;
mod sync;
mod tasks;

use omp_runtime::raw::Dialect;

const LLVM: Dialect = Dialect::Llvm;

/// The start of `ident_t`.
#[repr(C)]
struct Ident {
    reserved: i32,
    flags: u32,
}

#[derive(Clone, Copy)]
#[repr(transparent)]
struct Location<'a>(Option<&'a Ident>);

bitflags::bitflags! {
    #[derive(Clone, Copy)]
    struct LocationFlags: u32 {
        const ATOMIC_REDUCE = 0x10;
        const EXPLICIT_BARRIER = 0x20;
        const IMPLICIT_BARRIER = 0x40;
        const SECTIONS = 0x400;
        const DISTRIBUTE = 0x800;
    }
}

impl Location<'_> {
    #[inline]
    fn has(self, flag: LocationFlags) -> bool {
        self.0.is_some_and(|ident| ident.flags & flag.bits() != 0)
    }
}

/// The caller's global thread number.
type Gtid = i32;
