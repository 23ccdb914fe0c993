//! Lock routines.

use super::Call;
use crate::caller;
use omp_runtime::raw::{LockWord, NestLock};
use omp_sys::ompt::MutexKind;

fn initialize(call: Call, lock: &LockWord, kind: MutexKind, hint: u32) {
    caller::thread().locks().initialize(lock, kind, hint, call.site.into());
}

pub fn omp_init_lock(call: Call, lock: &LockWord) {
    initialize(call, lock, MutexKind::Lock, 0);
}

/// One kind of lock serves all hints.
pub fn omp_init_lock_with_hint(call: Call, lock: &LockWord, hint: u32) {
    initialize(call, lock, MutexKind::Lock, hint);
}

pub fn omp_destroy_lock(call: Call, lock: &LockWord) {
    caller::thread().locks().destroy(lock, MutexKind::Lock, call.site.into());
}

#[inline]
pub fn omp_set_lock(call: Call, lock: &LockWord) {
    caller::acquire(lock, MutexKind::Lock, 0, call.site.into());
}

#[inline]
pub fn omp_unset_lock(call: Call, lock: &LockWord) {
    caller::release(lock, MutexKind::Lock, call.site.into());
}

pub fn omp_test_lock(call: Call, lock: &LockWord) -> i32 {
    caller::thread().locks().try_acquire(lock, call.site.into()).into()
}

pub fn omp_init_nest_lock(call: Call, lock: &NestLock) {
    initialize(call, &lock.word, MutexKind::NestLock, 0);
}

pub fn omp_init_nest_lock_with_hint(call: Call, lock: &NestLock, hint: u32) {
    initialize(call, &lock.word, MutexKind::NestLock, hint);
}

pub fn omp_destroy_nest_lock(call: Call, lock: &NestLock) {
    caller::thread().locks().destroy(&lock.word, MutexKind::NestLock, call.site.into());
}

pub fn omp_set_nest_lock(call: Call, lock: &NestLock) {
    caller::thread().acquire_nested(lock, true, call.dialect, call.site.into());
}

pub fn omp_unset_nest_lock(call: Call, lock: &NestLock) {
    caller::thread().locks().release_nested(lock, call.site.into());
}

pub fn omp_test_nest_lock(call: Call, lock: &NestLock) -> i32 {
    caller::thread().acquire_nested(lock, false, call.dialect, call.site.into()) as i32
}
