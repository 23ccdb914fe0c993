//! Lock routines.

use super::Call;
use omp_runtime::lock::{self, LockWord, NestLock};
use omp_runtime::thread::Thread;
use omp_runtime::tool;
use omp_sys::ompt::MutexKind;

fn initialize(call: Call, lock: &LockWord, kind: MutexKind, hint: u32) {
    lock.reset();
    tool::lock_initialized(Thread::current(), lock, kind, hint, call.site.into());
}

pub fn omp_init_lock(call: Call, lock: &LockWord) {
    initialize(call, lock, MutexKind::Lock, 0);
}

/// One kind of lock serves all hints.
pub fn omp_init_lock_with_hint(call: Call, lock: &LockWord, hint: u32) {
    initialize(call, lock, MutexKind::Lock, hint);
}

pub fn omp_destroy_lock(call: Call, lock: &LockWord) {
    tool::lock_destroyed(lock, MutexKind::Lock, call.site.into());
}

#[inline]
pub fn omp_set_lock(call: Call, lock: &LockWord) {
    lock::acquire(lock, MutexKind::Lock, 0, call.site.into());
}

#[inline]
pub fn omp_unset_lock(call: Call, lock: &LockWord) {
    lock::release(lock, MutexKind::Lock, call.site.into());
}

pub fn omp_test_lock(call: Call, lock: &LockWord) -> i32 {
    Thread::current().try_acquire(lock, call.site.into()).into()
}

pub fn omp_init_nest_lock(call: Call, lock: &NestLock) {
    initialize(call, &lock.word, MutexKind::NestLock, 0);
}

pub fn omp_init_nest_lock_with_hint(call: Call, lock: &NestLock, hint: u32) {
    initialize(call, &lock.word, MutexKind::NestLock, hint);
}

pub fn omp_destroy_nest_lock(call: Call, lock: &NestLock) {
    tool::lock_destroyed(lock, MutexKind::NestLock, call.site.into());
}

pub fn omp_set_nest_lock(call: Call, lock: &NestLock) {
    Thread::current().acquire_nested(lock, true, call.dialect, call.site.into());
}

pub fn omp_unset_nest_lock(call: Call, lock: &NestLock) {
    lock.release(call.site.into());
}

pub fn omp_test_nest_lock(call: Call, lock: &NestLock) -> i32 {
    Thread::current().acquire_nested(lock, false, call.dialect, call.site.into()) as i32
}
