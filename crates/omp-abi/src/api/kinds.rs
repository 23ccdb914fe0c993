//! The kinds of parameter in the table of routines, and how each arrives from C and from Fortran.

use omp_runtime::raw::{CpuSet, LockWord, NestLock};
use omp_sys::omp::AllocatorTrait;
use std::ffi::c_char;

/// Each reader needs the API's contract.
pub trait Kind {
    /// As C passes it.
    type Raw;
    /// As the routine takes it.
    type Value;

    unsafe fn from_c(raw: Self::Raw) -> Self::Value;
    unsafe fn from_fortran(word: usize) -> Self::Value;

    /// From gfortran's `_8_` forms, whose default integers and logicals have eight bytes.
    #[inline]
    unsafe fn from_wide_fortran(word: usize) -> Self::Value {
        // SAFETY: the API's contract.
        unsafe { Self::from_fortran(word) }
    }
}

/// `by_reference` kinds come from Fortran as the address of the value; `alike` kinds come as they do from C.
macro_rules! kinds {
    ($($passing:ident $($Name:ident)+: $Raw:ty $(, $wide:expr)?;)*) => {
        $(kinds! { @each [$passing $Raw $(, $wide)?] $($Name)+ })*
    };
    (@each $shared:tt $($Name:ident)+) => { $(kinds! { @one $Name $shared })+ };
    (@one $Name:ident [$passing:ident $Raw:ty $(, $wide:expr)?]) => {
        pub struct $Name;

        impl Kind for $Name {
            type Raw = $Raw;
            type Value = $Raw;

            #[inline]
            unsafe fn from_c(raw: $Raw) -> $Raw {
                raw
            }

            #[inline]
            unsafe fn from_fortran(word: usize) -> $Raw {
                // SAFETY: the API's contract.
                unsafe { kinds!(@address $passing word).cast::<$Raw>().read() }
            }

            $(unsafe fn from_wide_fortran(word: usize) -> $Raw {
                // SAFETY: the API's contract.
                $wide(unsafe { *(word as *const i64) })
            })?
        }
    };
    (@address by_reference $word:ident) => { $word as *const usize };
    (@address alike $word:ident) => { std::ptr::from_ref(&$word) };
}

kinds! {
    by_reference Int: i32, |wide: i64| wide.clamp(i32::MIN.into(), i32::MAX.into()) as i32;
    by_reference Logical: i32, |wide| i32::from(wide != 0);
    by_reference Bind PauseKind Property Access Lifetime: i32;
    by_reference Sched Hint: u32;
    by_reference Size Allocator Memspace Interop: usize;
    by_reference IntPtr: isize;
    by_reference Double: f64;
    by_reference HeldPointer: *mut u8;
    alike Event ComputeProcedure ReleaseProcedure: usize;
    alike PartitionerOut PartitionerRef PartitionOut PartitionRef: *mut usize;
    alike Pointer Buffer: *mut u8;
    alike ConstPointer Depends: *const u8;
    alike Text: *const c_char;
    alike Ints: *const i32;
    alike Sizes: *const usize;
    alike Traits: *const AllocatorTrait;
    alike SchedOut: *mut u32;
    alike ResultOut: *mut i32;
    alike LockRef: &'static LockWord;
    alike NestLockRef: &'static NestLock;
    alike MaskRef: &'static mut *mut CpuSet;
}

/// Room for one integer or more, of four or eight bytes.
pub struct IntsOut {
    first: usize,
    is_wide: bool,
}

pub type IntOut = IntsOut;

impl Kind for IntsOut {
    type Raw = *mut i32;
    type Value = Self;

    unsafe fn from_c(raw: *mut i32) -> Self {
        Self { first: raw as usize, is_wide: false }
    }

    unsafe fn from_fortran(first: usize) -> Self {
        Self { first, is_wide: false }
    }

    unsafe fn from_wide_fortran(first: usize) -> Self {
        Self { first, is_wide: true }
    }
}

impl IntsOut {
    /// # Safety
    /// There is room for all of `values`.
    pub unsafe fn fill(self, values: impl IntoIterator<Item = u32>) {
        for (index, value) in values.into_iter().enumerate() {
            // SAFETY: the caller's contract.
            unsafe {
                if self.is_wide {
                    (self.first as *mut u64).add(index).write(value.into())
                } else {
                    (self.first as *mut u32).add(index).write(value)
                }
            }
        }
    }
}
