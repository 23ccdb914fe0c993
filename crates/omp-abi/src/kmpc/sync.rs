//! Barriers, `single`, `masked`, `critical`, locks, cancellation and the `error` directive.

use super::{Gtid, LLVM, Location, LocationFlags};
use crate::api::{Call, cancelled_construct, locks};
use crate::blocks::{begin_single, end_masked, end_work};
use crate::caller;
use crate::entry::{Site, text};
use omp_runtime::raw::{LockWord, NestLock};
use omp_sys::ompt::{MutexKind, Severity, SyncKind, Work};
use std::sync::atomic::{Ordering::SeqCst, fence};

export! {
    __kmpc_barrier __kmpc_cancel_barrier = barrier;
    __kmpc_barrier_master = barrier_master;
    __kmpc_end_barrier_master = end_barrier_master;
    __kmpc_barrier_master_nowait = barrier_master_nowait;
    __kmpc_single = single;
    __kmpc_end_single __kmpc_end_scope __kmpc_for_static_fini __kmpc_dist_for_static_fini = end_work;
    __kmpc_scope = scope;
    __kmpc_copyprivate = copyprivate;
    __kmpc_copyprivate_light = broadcast;
    __kmpc_master = master;
    __kmpc_masked = masked;
    __kmpc_end_master __kmpc_end_masked = end_masked;
    __kmpc_critical = critical;
    __kmpc_critical_with_hint = critical_with_hint;
    __kmpc_end_critical = end_critical;
    __kmpc_flush __kmpc_flush_explicit = flush;
    __kmpc_cancel = cancel;
    __kmpc_cancellationpoint = cancellation_point;
    __kmpc_error = error;
}

#[inline]
extern "C" fn barrier(site: Site, location: Location) -> i32 {
    let kind = match location {
        _ if location.has(LocationFlags::EXPLICIT_BARRIER) => SyncKind::BarrierExplicit,
        _ if location.has(LocationFlags::IMPLICIT_BARRIER) => SyncKind::BarrierImplicitWorkshare,
        _ => SyncKind::BarrierImplementation,
    };
    caller::thread().sync().barrier(kind, site.into()).into()
}

/// The others go on only when the primary thread has called `end_barrier_master`.
extern "C" fn barrier_master(site: Site, location: Location) -> i32 {
    barrier(site, location);
    let is_primary = caller::thread().member().number() == 0;
    if !is_primary {
        end_barrier_master(site);
    }
    is_primary.into()
}

extern "C" fn end_barrier_master(site: Site) {
    caller::thread().sync().barrier(SyncKind::BarrierImplementation, site.into());
}

extern "C" fn barrier_master_nowait(site: Site, location: Location) -> i32 {
    barrier(site, location);
    (caller::thread().member().number() == 0).into()
}

extern "C" fn single(site: Site) -> i32 {
    begin_single(site).into()
}

extern "C" fn scope(site: Site) {
    caller::thread().loops().begin_work(Work::Scope, 1, site.into());
}

unsafe extern "C" fn copyprivate(
    site: Site,
    _: Location,
    _: Gtid,
    _size: usize,
    data: *mut u8,
    copy: unsafe extern "C" fn(*mut u8, *mut u8),
    has_run: i32,
) {
    let thread = caller::thread();
    let source = thread.sync().broadcast((has_run != 0).then_some(data), site.into());
    if has_run == 0 && !source.is_null() {
        // SAFETY: LLVM's contract; the source stays until the next barrier.
        unsafe { copy(data, source) };
    }
    thread.sync().barrier(SyncKind::BarrierImplementation, site.into());
}

extern "C" fn broadcast(site: Site, _: Location, _: Gtid, data: *mut u8) -> *mut u8 {
    caller::thread().sync().broadcast((!data.is_null()).then_some(data), site.into())
}

extern "C" fn master(site: Site) -> i32 {
    caller::thread().sync().masked(0, site.into()).into()
}

extern "C" fn masked(site: Site, _: Location, _: Gtid, filter: u32) -> i32 {
    caller::thread().sync().masked(filter, site.into()).into()
}

/// The name is a zeroed array in the program.
extern "C" fn critical(site: Site, location: Location, gtid: Gtid, name: &LockWord) {
    critical_with_hint(site, location, gtid, name, 0);
}

#[inline]
extern "C" fn critical_with_hint(site: Site, _: Location, _: Gtid, name: &LockWord, hint: u32) {
    caller::acquire(name, MutexKind::Critical, hint, site.into());
}

extern "C" fn end_critical(site: Site, _: Location, _: Gtid, name: &LockWord) {
    caller::release(name, MutexKind::Critical, site.into());
}

extern "C" fn flush(site: Site) {
    // SeqCst: what the directive means.
    fence(SeqCst);
    caller::thread().report_flush(site.into());
}

extern "C" fn cancel(site: Site, _: Location, _: Gtid, kind: i32) -> i32 {
    caller::thread().sync().cancel(cancelled_construct(kind), site.into()).into()
}

extern "C" fn cancellation_point(site: Site, _: Location, _: Gtid, kind: i32) -> i32 {
    caller::thread().sync().cancellation_point(cancelled_construct(kind), site.into()).into()
}

unsafe extern "C" fn error(site: Site, _: Location, severity: i32, message: *const std::ffi::c_char) {
    let severity = Severity::from_raw(severity).unwrap_or(Severity::Fatal);
    // SAFETY: LLVM's contract.
    caller::thread().error_directive(severity, unsafe { text(message) }, site.into());
}

/// Intel's compilers call the lock routines in this form.
macro_rules! lock_routines {
    ($($name:ident = $routine:ident($Lock:ty $(, $hint:ident)?) $(-> $Result:ty)?;)*) => {$(
        const _: () = {
            extern "C" fn adapter(site: Site, _: Location, _: Gtid, lock: &$Lock $(, $hint: u32)?) $(-> $Result)? {
                locks::$routine(Call { site, dialect: LLVM }, lock $(, $hint)?)
            }
            trampoline!(stringify!($name), adapter);
        };
    )*};
}

lock_routines! {
    __kmpc_init_lock = omp_init_lock(LockWord);
    __kmpc_init_lock_with_hint = omp_init_lock_with_hint(LockWord, hint);
    __kmpc_destroy_lock = omp_destroy_lock(LockWord);
    __kmpc_set_lock = omp_set_lock(LockWord);
    __kmpc_unset_lock = omp_unset_lock(LockWord);
    __kmpc_test_lock = omp_test_lock(LockWord) -> i32;
    __kmpc_init_nest_lock = omp_init_nest_lock(NestLock);
    __kmpc_init_nest_lock_with_hint = omp_init_nest_lock_with_hint(NestLock, hint);
    __kmpc_destroy_nest_lock = omp_destroy_nest_lock(NestLock);
    __kmpc_set_nest_lock = omp_set_nest_lock(NestLock);
    __kmpc_unset_nest_lock = omp_unset_nest_lock(NestLock);
    __kmpc_test_nest_lock = omp_test_nest_lock(NestLock) -> i32;
}
