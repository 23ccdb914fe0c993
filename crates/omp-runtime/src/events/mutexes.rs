//! The events of locks, critical sections and ordered regions. A mutex is named by its address.

use super::{Actor, CallSite, EMIT, Wait, allowances, enter_frame};
use ompt::{Endpoint, MutexKind};

/// The number of the runtime's one kind of lock, among those that a tool can list.
const LOCK_IMPLEMENTATION: u32 = 1;

/// Counts an attempt on a lock that looks free, if the tool allows that in place of its events.
#[inline(always)]
pub fn count_free_lock(actor: &impl Actor, id: usize, kind: MutexKind, site: CallSite) -> bool {
    allowances(actor).is_some_and(|it| EMIT.count_free_lock(it, kind, id as u64, site.return_address as u64))
}

/// False while the tool lets releases go unreported.
#[inline(always)]
pub fn wants_releases(actor: &impl Actor) -> bool {
    allowances(actor).is_none_or(|it| it.wants_releases.get())
}

/// Reports an attempt on a mutex, and its success, unless the tool only wants them counted.
#[cold]
#[inline(never)]
pub fn acquire(
    actor: &impl Actor,
    id: usize,
    kind: MutexKind,
    hint: u32,
    site: CallSite,
    attempt: impl FnOnce() -> bool,
) -> bool {
    if count_free_lock(actor, id, kind, site) {
        return attempt();
    }
    report_attempt(actor, id, kind, hint, site, attempt)
}

#[inline(never)]
fn report_attempt(
    actor: &impl Actor,
    id: usize,
    kind: MutexKind,
    hint: u32,
    site: CallSite,
    attempt: impl FnOnce() -> bool,
) -> bool {
    let (_entered, code) = (enter_frame(actor, site), site.code(actor));
    EMIT.mutex_acquire(kind, hint, LOCK_IMPLEMENTATION, id as u64, code);
    let outer = actor.current_wait().replace(Wait { state: Wait::state_at(kind), id, return_address: code });
    let is_acquired = attempt();
    actor.current_wait().set(outer);
    if is_acquired {
        EMIT.mutex_acquired(kind, id as u64, code);
    }
    is_acquired
}

#[cold]
#[inline(never)]
pub fn released(actor: &impl Actor, id: usize, kind: MutexKind, site: CallSite) {
    if wants_releases(actor) {
        EMIT.mutex_released(kind, id as u64, site.code(actor));
    }
}

#[cold]
pub fn nest_lock(actor: &impl Actor, id: usize, endpoint: Endpoint, site: CallSite) {
    EMIT.nest_lock(endpoint, id as u64, site.code(actor));
}

#[cold]
pub fn lock_initialized(actor: &impl Actor, id: usize, kind: MutexKind, hint: u32, site: CallSite) {
    EMIT.lock_init(kind, hint, LOCK_IMPLEMENTATION, id as u64, site.code(actor));
}

#[cold]
pub fn lock_destroyed(actor: &impl Actor, id: usize, kind: MutexKind, site: CallSite) {
    EMIT.lock_destroy(kind, id as u64, site.code(actor));
}
