//! Atomic access to an object of any size, with libatomic's parameters.
//!
//! Intel's runtime also has these as `__atomic_load` and so on, which MKL calls; the link adds those names. The memory
//! orders that follow the parameters here are ignored, since every access is SeqCst, the strongest.

use crate::caller;
use omp_runtime::raw::CallSite;
use omp_sys::ompt::MutexKind;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64};

/// Gives `$on_word` where the processor can access the object at once, as compiled code beside us will. Otherwise
/// gives `$locked`, under the lock of all larger atomics.
macro_rules! access {
    ($object:ident, $size:ident, |$word:ident| $on_word:expr, $locked:expr) => {{
        access!(@words $object, $size, $word, $on_word, AtomicU8 AtomicU16 AtomicU32 AtomicU64);
        caller::acquire(&caller::ATOMIC_LOCK.0, MutexKind::Atomic, 0, CallSite::NONE);
        let result = $locked;
        caller::release(&caller::ATOMIC_LOCK.0, MutexKind::Atomic, CallSite::NONE);
        result
    }};
    (@words $object:ident, $size:ident, $word:ident, $on_word:expr, $($Atomic:ty)*) => {$(
        if $size == size_of::<$Atomic>() && $object.cast::<$Atomic>().is_aligned() {
            let $word = <$Atomic>::from_ptr($object.cast());
            return $on_word;
        }
    )*};
}

unsafe fn read<T>(from: *const u8) -> T {
    // SAFETY: the caller has a value of that size there.
    unsafe { from.cast::<T>().read_unaligned() }
}

unsafe fn write<T>(to: *mut u8, value: T) {
    // SAFETY: the caller has room of that size there.
    unsafe { to.cast::<T>().write_unaligned(value) }
}

#[unsafe(export_name = "__kmpc___atomic_load_n")]
unsafe extern "C" fn load(size: usize, object: *mut u8, result: *mut u8) {
    // SAFETY: libatomic's contract: each pointer has `size` bytes.
    unsafe { access!(object, size, |word| write(result, word.load(SeqCst)), result.copy_from(object, size)) }
}

#[unsafe(export_name = "__kmpc___atomic_store_n")]
unsafe extern "C" fn store(size: usize, object: *mut u8, new: *const u8) {
    // SAFETY: as in `load`.
    unsafe { access!(object, size, |word| word.store(read(new), SeqCst), object.copy_from(new, size)) }
}

#[unsafe(export_name = "__kmpc___atomic_compare_exchange_n")]
unsafe extern "C" fn compare_exchange(size: usize, object: *mut u8, expected: *mut u8, new: *const u8) -> bool {
    // SAFETY: as in `load`.
    unsafe {
        access!(
            object,
            size,
            |word| word
                .compare_exchange(read(expected), read(new), SeqCst, SeqCst)
                .map_err(|found| write(expected, found))
                .is_ok(),
            if libc::memcmp(object.cast(), expected.cast(), size) == 0 {
                object.copy_from(new, size);
                true
            } else {
                expected.copy_from(object, size);
                false
            }
        )
    }
}
